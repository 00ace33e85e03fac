"""From `KIND:WHERE` to a source, and the tokens that only a source is given."""

import os
from pathlib import Path

from selfmod.errors import SetupError
from selfmod.models.endpoint import KEY_VARIABLES
from selfmod.sweep.sources.interface import Source

_KINDS = "github:OWNER/REPO, gitea:URL, folder:PATH or program:PROGRAM:LIST"
_NAMES = "GITHUB_TOKEN", "GH_TOKEN", "GITEA_TOKEN"
_KEYS = *KEY_VARIABLES, "TEMPORAL_API_KEY"
_SHORTEST = 6  # hiding a shorter one would garble text and protect nothing


class TrackerTokens:
    """The trackers' tokens, held out of the environment so that no model's command inherits one."""

    def __init__(self) -> None:
        self._held = {name: os.environ.pop(name).strip() for name in _NAMES if name in os.environ}
        secrets = {**self._held, **{name: os.environ.get(name, "").strip() for name in _KEYS}}
        self._hidden = {value: name for name, value in secrets.items() if len(value) >= _SHORTEST}

    def close(self) -> None:
        os.environ.update(self._held)

    def of(self, *names: str) -> str:
        """The token in the first of these variables that has one."""
        return next(filter(None, map(self._held.get, names)), "")

    def scrub(self, text: str) -> str:
        """The text with each token or key replaced by the name of its variable."""
        for secret, name in self._hidden.items():
            text = text.replace(secret, f"${name}")
        return text


def spelled_out(written: str) -> str:
    """The source with whole paths, so that it means the same from any folder."""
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
    """The program's path, if the source is a program's list."""
    kind, _, where = source.partition(":")
    return Path(where.rpartition(":")[0]) if kind == "program" else None


def choose_source(source: str, tokens: TrackerTokens) -> Source:
    """The source that is named. Only its own module is loaded."""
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
    raise SetupError(f"A source is {_KINDS}.")
