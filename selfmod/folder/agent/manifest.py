"""An AGENT.md: the instructions, and in its front matter what the agent asks to be allowed."""

import os
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from pathspec import GitIgnoreSpec

from selfmod.check.calls import Command, read_calls
from selfmod.check.markdown import front_matter
from selfmod.errors import SetupError
from selfmod.folder.calls import files_named, has_data_suffix
from selfmod.folder.files import TextFile, joined
from selfmod.folder.verbs import AGENT_FILE
from selfmod.paths import as_on_disk, real_path
from selfmod.program.locate import is_name, path_of
from selfmod.text import folded

PROGRAM = "program.py"
MAX_BYTES = 100_000
_KEYS = "send_to", "ask", "calls", "include", "ignore"


@dataclass(frozen=True)
class Manifest:
    """An AGENT.md, as read. `send_to` and `ask` map each written name to where it really leads."""

    folder: Path
    text: str
    send_to: dict[str, Path]
    ask: dict[str, Path]
    calls: dict[str, Command]
    include: tuple[str, ...]
    ignore: GitIgnoreSpec
    compared: Callable[[str], str]  # gives a name as the folder's disk compares it

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        try:
            text = _text(folder / AGENT_FILE)
            fields = _fields(text)
            compared = folded if os.path.lexists(folder / AGENT_FILE.swapcase()) else _composed
            return cls(
                folder,
                text,
                {name: _real(folder, name) for name in _words(fields, "send_to")},
                {name: program_path(folder, name) for name in _words(fields, "ask")},
                read_calls(fields.get("calls") or {}),
                tuple(_included(folder, name) for name in _words(fields, "include")),
                GitIgnoreSpec.from_lines(map(compared, _words(fields, "ignore"))),
                compared,
            )
        except OSError as error:
            raise SetupError(f"{folder / AGENT_FILE} cannot be read: {error.strerror}.") from error
        except ValueError as error:
            raise SetupError(f"{folder / AGENT_FILE} is broken: {error}.") from error

    @property
    def instructions(self) -> str:
        return self.text[front_matter.end_of(self.text) :].strip()

    @property
    def named_by_calls(self) -> list[str]:
        """The files of the folder that its commands name."""
        return files_named(self.folder, (word for words in self.calls.values() for word in words))

    @property
    def pinned(self) -> list[str]:
        """The files that count as its code, besides the program."""
        scripts = (name for name in self.named_by_calls if not has_data_suffix(name))
        return sorted({*scripts, *self.include})

    def handles(self, name: str) -> bool:
        """Whether a file of this name, within the folder, sets the agent off."""
        return not (self.is_equipment(name) or self.ignore.match_file(self.compared(name)))

    def is_equipment(self, name: str) -> bool:
        """Whether the file is a part of the agent, as against one for it to handle."""
        words = (os.path.normpath(word) for command in self.calls.values() for word in command)
        spellings = self.compared(name), self.compared(f"{self.folder}/{name}")
        parts = AGENT_FILE, PROGRAM, *self.include, *words
        return any(self.compared(part) in spellings for part in parts)


def is_agent(folder: Path) -> bool:
    return os.path.lexists(folder / AGENT_FILE)


def owner_of(file: Path) -> Path | None:
    """The nearest agent above a file."""
    return next(filter(is_agent, file.parents), None)


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES or not path.is_file():
        raise ValueError(f"it must be a plain file of at most {MAX_BYTES // 1000} kB")
    if (file := TextFile.of(path.read_bytes())) is None:
        raise ValueError("it is not text")
    return file.text.replace("\r", "\n").lstrip()


def _fields(text: str) -> dict[str, object]:
    head = front_matter.read(text)
    if head.fault:
        raise ValueError(f"in its front matter, at line {head.line}, {head.fault}")
    for key in head.fields.keys() - set(_KEYS):
        for meant in get_close_matches(key.lower(), _KEYS, 1, 0.75):
            raise ValueError(f"`{key}` should be `{meant}`")
    return dict(head.fields)


def _words(fields: dict[str, object], key: str) -> list[str]:
    value = fields.get(key) or []
    words = value if isinstance(value, list) else [value]
    if not all(type(word) in (str, int) and str(word).strip() for word in words):
        raise ValueError(f"`{key}` must be a list of names, as in `{key}: [one, two]`")
    return [str(word).strip() for word in words]


def _real(folder: Path, written: str) -> Path:
    return real_path(folder / os.path.expanduser(written))


def program_path(folder: Path, written: str) -> Path:
    """The program that an agent knows, or once knew, by this name."""
    return path_of(written if is_name(written) else str(_real(folder, written)))


def _included(folder: Path, written: str) -> str:
    path = as_on_disk(joined(folder, written))
    if folder not in path.parents or _real(folder, written) != path or not path.is_file():
        raise ValueError(f"`include` names {written}, which is not a file in the folder")
    return str(path.relative_to(folder))
