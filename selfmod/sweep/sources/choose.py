"""From `KIND:WHERE` to a source."""

import os
from pathlib import Path
from typing import Protocol

from selfmod.errors import SetupError
from selfmod.sweep.settings import TrackerTokens
from selfmod.sweep.sources.interface import Reader, Writer

KINDS = "github:OWNER/REPO, gitea:URL, folder:PATH or program:PROGRAM:LIST"


class Source(Protocol):
    def reader(self) -> Reader: ...

    def writer(self) -> Writer: ...


def spelled_out(written: str) -> str:
    """With whole paths, so that it means the same from any folder."""
    kind, _, where = written.partition(":")
    if kind == "folder" and where:
        if not os.path.isdir(path := os.path.realpath(os.path.expanduser(where))):
            raise SetupError(f"There is no folder {path}.")
        return f"folder:{path}"
    if kind == "program" and where:
        from selfmod.program.locate import existing

        program, _, name = where.rpartition(":") if ":" in where else (where, "", "todos")
        return f"program:{existing(program)}:{name}"
    return written


def program_of(source: str) -> Path | None:
    kind, _, where = source.partition(":")
    return Path(where.rpartition(":")[0]) if kind == "program" else None


def choose_source(source: str, tokens: TrackerTokens) -> Source:
    kind, _, where = source.partition(":")
    if kind == "github":
        from selfmod.sweep.sources.github import GitHub

        return GitHub(where, tokens.of("GITHUB_TOKEN", "GH_TOKEN"))
    if kind == "gitea":
        from selfmod.sweep.sources.gitea import Gitea

        return Gitea(where, tokens.of("GITEA_TOKEN"))
    if kind == "folder" and where:
        from selfmod.sweep.sources.folder import FolderSource

        return FolderSource(Path(where))
    if where and (program := program_of(source)):
        from selfmod.sweep.sources.program import ProgramSource

        return ProgramSource(program, where.rpartition(":")[2])
    raise SetupError(f"A source is {KINDS}.")
