"""Agents as a zip: what makes them work, and none of what they were given or have done."""

import os
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from selfmod.errors import BadReply, SetupError
from selfmod.folder.agent.manifest import PROGRAM, Manifest
from selfmod.folder.files import is_local_only_file
from selfmod.folder.verbs import AGENT_FILE
from selfmod.git.command import git_bytes
from selfmod.git.repository import Repository
from selfmod.git.versions import History
from selfmod.program.candidate import written_back
from selfmod.program.runner import Run, Runner
from selfmod.source.values import Value

_SCRIPTS = ".py .sh .bash .zsh .js .mjs .ts .rb .pl .php .lua .go .awk .sed .jq .applescript"


@dataclass(frozen=True)
class Packed:
    """What went into an archive, and what did not."""

    names: list[str]  # in the archive; they start with that of the top folder
    left_out: list[str]  # what an agent uses but did not go, in words for a person


def pack(top: Path, agents: list[Path], archive: Path) -> Packed:
    """Write the agents, which are at or below `top`, to a new zip."""

    def name_of(file: Path) -> str:
        return str(top.name / file.relative_to(top))

    contents: dict[Path, bytes] = {}
    left_out = []
    manifests = [*map(Manifest.read, agents)]
    asked = {program for manifest in manifests for program in manifest.ask.values()}
    for manifest in manifests:
        parts = _parts(manifest)
        for file in parts:
            if is_local_only_file(file):
                raise SetupError(f"{file} is marked local-only, so nothing was packed.")
            contents[file] = file.read_bytes()
        if (program := manifest.folder / PROGRAM) in parts:
            kinds = {"run", "turn"} if program in asked else {"run"}
            contents[program], names = _without_gathered_data(program, contents[program], kinds)
            if names:
                left_out.append(f"{name_of(program)}: what was gathered in {', '.join(names)}")
        named = (manifest.folder / name for name in manifest.named_by_calls)
        left_out += [f"{name_of(file)}, which a call names" for file in named if file not in parts]
    _write(archive, {file: (name_of(file), content) for file, content in contents.items()})
    return Packed([*map(name_of, contents)], left_out)


def _write(archive: Path, files: dict[Path, tuple[str, bytes]]) -> None:
    try:
        packed = zipfile.ZipFile(archive, "x")
    except FileExistsError:
        raise SetupError(f"{archive} already exists. Give another name.") from None
    try:
        with packed:
            for file, (name, content) in files.items():
                entry = zipfile.ZipInfo.from_file(file, name, strict_timestamps=False)
                packed.writestr(entry, content, zipfile.ZIP_DEFLATED)
    except BaseException:
        archive.unlink()
        raise


def _parts(manifest: Manifest) -> list[Path]:
    """An agent's files to pack. AGENT.md is last, so that a watcher finds the agent whole."""
    folder = manifest.folder
    program = [PROGRAM] if (folder / PROGRAM).is_file() else []
    pinned = (
        name
        for name in manifest.pinned
        if name in manifest.include or _is_script(manifest, folder / name)
    )
    return [folder / name for name in dict.fromkeys([*program, *pinned, AGENT_FILE])]


def _is_script(manifest: Manifest, file: Path) -> bool:
    """Whether a file that a call names is code. Any other may hold a key or a password."""
    if Path(os.path.realpath(file)) != file:
        return False
    commands = (manifest.folder / words[0] for words in manifest.calls.values())
    with file.open("rb") as stream:
        return file in commands or file.suffix in _SCRIPTS.split() or stream.read(2) == b"#!"


def _without_gathered_data(
    program: Path, content: bytes, kinds: set[str]
) -> tuple[bytes, list[str]]:
    """The program less what versions of these kinds have stored, and the names that held it."""
    runner, first = Runner(program), dict[str, Value | None]()
    try:
        for before, after in _series(program, kinds):
            old, new = runner.load(before).data, runner.load(after).data
            first = {name: old.get(name) for name in new if old.get(name) != new[name]} | first
        if not first:
            return content, []
        now = runner.load(content)
        data = {name: value for name, value in now.data.items() if name not in first}
        for name, value in first.items():
            if value is not None and name in now.data:
                data[name] = _still_there(value, now.data[name])
        names = [name for name, value in now.data.items() if data.get(name) != value]
        return written_back(runner.load, now, Run(data=data)).content, names
    except BadReply as error:
        raise SetupError(f"{program} cannot be packed without its data. {error}") from error


def _series(program: Path, kinds: set[str]) -> Iterator[tuple[bytes, bytes]]:
    """The program before and after each unbroken series of such versions, the oldest first."""
    if not (repository := Repository.find(program)):
        return
    history = History(repository, program)

    def content(commit: str) -> bytes:
        """The program at a commit, read with no filter: the repository may not be trusted."""
        return git_bytes(repository.root, "cat-file", "blob", f"{commit}:{history.relative}")

    entries = history.entries(oldest_first=True)
    for is_wanted, group in groupby(entries, lambda entry: entry.message.kind in kinds):
        if is_wanted and (series := list(group))[0].parents:
            yield content(series[0].parents[0]), content(series[-1].commit)


def _still_there(first: Value, now: Value) -> Value:
    """The first value, less any item that has been removed since."""
    if first.kind == now.kind == "dict":
        present = now.entries()
        kept = {
            key: _still_there(value, present[key])
            for key, value in first.entries().items()
            if key in present
        }
        return first._replace(keys=tuple(kept), items=tuple(kept.values()))
    if first.kind == now.kind and first.kind in ("list", "set"):
        return first._replace(items=tuple(filter(set(now.items).__contains__, first.items)))
    return first
