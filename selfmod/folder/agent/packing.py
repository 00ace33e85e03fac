"""Agents as a zip: what makes them work, and none of what they were given or have done.

A program that an agent asks by name is kept elsewhere, so a copy without its data goes in the
agent's hidden folder `COPIES`. Trusting the agent makes the program from that, if there is none.
"""

import os
import re
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

from selfmod.check.calls import is_script
from selfmod.errors import BadReply, SetupError
from selfmod.folder.agent.manifest import PROGRAM, Manifest
from selfmod.folder.files import is_local_only_file
from selfmod.folder.verbs import AGENT_FILE
from selfmod.models.conversion.run import document_text
from selfmod.models.local_only import is_local_only
from selfmod.program.languages.interface import SUFFIXES
from selfmod.program.locate import is_name, new_path
from selfmod.program.without_data import SharedProgram, without_data, without_gathered_data
from selfmod.source.limits import MAX_PROGRAM_BYTES

COPIES = ".programs"


@dataclass
class Packed:
    """What went into an archive, and what did not, in words for a person."""

    names: dict[str, str] = field(default_factory=dict)  # in the archive, each with any remark
    left_out: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class ArrivedProgram:
    """A copy that came with an agent, of a program that it asks and this computer lacks."""

    name: str
    copy: Path
    path: Path  # where it will be made
    content: bytes


def pack(top: Path, agents: list[Path], archive: Path) -> Packed:
    """Write the agents, which are at or below `top`, to a new zip."""
    packer = _Packer(top, [*map(Manifest.read, agents)])
    for manifest in packer.manifests:
        packer.add(manifest)
    packer.write(archive)
    return packer.packed


def arrived_programs(manifest: Manifest) -> list[ArrivedProgram]:
    """The programs to make so that an agent from a zip can work."""
    missing = (name for name, path in manifest.ask.items() if is_name(name) and not path.exists())
    copies = (
        (name, manifest.folder / COPIES / f"{name}{suffix}")
        for name in missing
        for suffix in (".py", *SUFFIXES)
    )
    return [
        ArrivedProgram(name, copy, new_path(name, copy.suffix), copy.read_bytes())
        for name, copy in copies
        if copy.is_file() and _is_plain(copy) and copy.stat().st_size <= MAX_PROGRAM_BYTES
    ]


class _Packer:
    """Gathers an archive's entries, by the path that each would have below `top`."""

    def __init__(self, top: Path, manifests: list[Manifest]) -> None:
        self.manifests, self.packed = manifests, Packed()
        self._top = top
        self._entries: dict[Path, tuple[Path, bytes]] = {}  # each with the file that gives its mode
        self._asked = [pair for manifest in manifests for pair in manifest.ask.items()]
        self._names = {path: written for written, path in self._asked if is_name(written)}

    def add(self, manifest: Manifest) -> None:
        """Add an agent, after what it needs."""
        for folder in manifest.send_to.values():
            if not folder.is_relative_to(self._top):
                self._leave_out(f"{folder}, to which {self._name(manifest.folder)} sends files")
            elif folder.is_dir() and all(folder != other.folder for other in self.manifests):
                self._put(folder, folder, b"")
        renamed = {written: self._add_asked(manifest, written) for written in manifest.ask}
        for written, folder in manifest.send_to.items():
            if written[0] in "/~" and folder.is_relative_to(self._top):
                renamed[written.rstrip("/")] = os.path.relpath(folder, manifest.folder)
        parts = _parts(manifest)
        for file in parts:
            if is_local_only_file(file) or is_local_only(document_text(file)):
                raise SetupError(f"{file} is marked local-only, so nothing was packed.")
            if file == manifest.folder / PROGRAM:
                content, remark = self._own_program(file), "with the data that you gave it"
            elif any(file == path for _, path in self._asked):
                continue  # a call runs it too, but its data must not go for that
            else:
                content, remark = file.read_bytes(), ""
            self._put(file, file, _renamed(content, renamed), remark)
        for file in (manifest.folder / name for name in manifest.named_by_calls):
            if file not in parts:
                self._leave_out(f"{self._name(file)}, which a call names")

    def _own_program(self, program: Path) -> bytes:
        try:
            shared = without_gathered_data(program, any(program == path for _, path in self._asked))
        except BadReply as error:
            raise SetupError(f"{program} cannot be packed without its data. {error}") from error
        if shared.emptied:
            names = ", ".join(shared.emptied)
            self._leave_out(f"{self._name(program)}: what was gathered in {names}")
        return shared.content

    def _add_asked(self, manifest: Manifest, written: str) -> str:
        """Add a program that the agent asks. Returns what the agent must call it on arrival."""
        program = manifest.ask[written]
        if program.is_relative_to(self._top) and not is_name(written):
            place = program
            name = os.path.relpath(program, manifest.folder) if written[0] in "/~" else written
        else:
            name = written if is_name(written) else self._name_for(program)
            place = manifest.folder / COPIES / f"{name}{program.suffix}"
        if any(place == other.folder / PROGRAM for other in self.manifests):
            return name
        what = f"the program `{name}`, which {self._name(manifest.folder)} asks"
        try:
            shared = _without_data(program)
        except BadReply as error:
            self._leave_out(f"{what}. {str(error).rstrip('.')}")
        else:
            kept = f" but {', '.join(shared.kept)}" if shared.kept else ""
            self._put(place, program, shared.content, f"{what}, with no data{kept}")
            if shared.to_set:
                values = f"the values of {', '.join(shared.to_set)} in `{name}`"
                self._leave_out(f"{values}. Its code reads them, so they may need setting again")
        return name

    def _name_for(self, program: Path) -> str:
        """A name for a program outside the archive, whose path would mean nothing elsewhere."""
        if program not in self._names:
            stem = program.parent.name if program.stem == "program" else program.stem
            name = re.sub(r"\W", "-", stem)
            while name in self._names.values():
                name += "-2"
            self._names[program] = name
        return self._names[program]

    def _put(self, place: Path, source: Path, content: bytes, remark: str = "") -> None:
        self._entries[place] = source, content
        self.packed.names[self._name(place) + "/" * source.is_dir()] = remark

    def _leave_out(self, what: str) -> None:
        self.packed.left_out.append(what)

    def _name(self, path: Path) -> str:
        return str(self._top.name / path.relative_to(self._top))

    def write(self, archive: Path) -> None:
        try:
            packed = zipfile.ZipFile(archive, "x")
        except FileExistsError:
            raise SetupError(f"{archive} already exists. Give another name.") from None
        try:
            with packed:
                for place, (source, content) in self._entries.items():
                    name = self._name(place)
                    entry = zipfile.ZipInfo.from_file(source, name, strict_timestamps=False)
                    packed.writestr(entry, content, zipfile.ZIP_DEFLATED)
        except BaseException:
            archive.unlink()
            raise


def _without_data(program: Path) -> SharedProgram:
    if not program.is_file():
        raise BadReply("It is missing.")
    if is_local_only_file(program):
        raise BadReply("It is marked local-only.")
    return without_data(program)


def _renamed(content: bytes, names: dict[str, str]) -> bytes:
    """The file with each of these paths, where it stands as a word, under its new name."""
    for old, new in names.items():
        if old != new:
            word = rb"(?<![\w./~-])%s(?![\w-]|[/.]\w)" % re.escape(old.encode())
            content = new.encode().join(re.split(word, content))
    return content


def _is_plain(file: Path) -> bool:
    """Whether no link leads to it."""
    return Path(os.path.realpath(file)) == file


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
    if not _is_plain(file):
        return False
    commands = (manifest.folder / words[0] for words in manifest.calls.values())
    with file.open("rb") as stream:
        return file in commands or is_script(file.name) or stream.read(2) == b"#!"
