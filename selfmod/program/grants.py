"""What a program may reach outside the sandbox, and masking the secrets that it is given.

Grants are pinned to the program's path and to its code, and not to its data.
"""

import base64
import json
import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote, quote_plus

from selfmod import paths
from selfmod.errors import SetupError
from selfmod.program.version import LoadedVersion
from selfmod.sandbox.access import Access
from selfmod.source.diff.code import import_lines
from selfmod.source.diff.facts import shared_ends
from selfmod.source.syntax.outline import Outline
from selfmod.source.values import NUMBERS, SETS, Value
from selfmod.state.records import Records
from selfmod.state.trust import Pin, TrustStore, digest

_NETWORK = re.compile(
    r"\b(urlopen|urlretrieve|HTTPS?Connection|create_connection|SMTP\w*|IMAP4\w*)\("
)
_VARIABLE = re.compile(r"""\b(?:environ\[|environ\.get\(|getenv\()\s*["']([A-Za-z_]\w*)["']""")
_PATH = re.compile(r"""\b(?:open|Path|listdir|scandir|walk|connect)\(\s*f?["'](/[^"'{*\n]+)""")
_SHORTEST = 4  # anything shorter, such as `1` or `EUR`, is a setting and stands everywhere
_SHORTEST_WITHIN_A_WORD = 8


@dataclass(frozen=True)
class Grants(Pin):
    """The access that a program was granted, whether or not it still has that code."""

    folders: tuple[str, ...] = ()
    network: bool = False
    variables: tuple[str, ...] = ()

    @classmethod
    def read(cls, records: Records) -> "Grants":
        return _store(records).read()

    @property
    def access(self) -> Access:
        return Access(self.folders, self.network, self.variables)

    def in_force(self, outline: Outline) -> Access:
        """What the program with this outline may reach."""
        return (
            self.access if self.access and self.covers(lambda: code_digest(outline)) else Access()
        )


def pin(records: Records, access: Access, outline: Outline) -> None:
    """Grant exactly this access, to the code of this outline."""
    _store(records).give(Grants(**vars(access), code=code_digest(outline)))


def revoke(records: Records, named: Access) -> None:
    """Take back what is named, or everything if nothing is."""
    held = Grants.read(records).access
    if missing := named - held:
        raise SetupError(f"The program was never granted {describe(missing)}.")
    _store(records).narrow(Grants(**vars(held - named)) if named else Grants())


def _store(records: Records) -> TrustStore[Grants]:
    return TrustStore(records, "grants", Grants)


def code_texts(outline: Outline) -> list[str]:
    """The program's imports and other code, without its data and instructions."""
    code = [outline.text[part.start : part.end] for part in outline.code() if part.kind != "import"]
    return [*import_lines(outline), *code]


def code_digest(outline: Outline) -> str:
    return digest(code_texts(outline))


def whole_code_digest(version: LoadedVersion) -> str:
    """Like `code_digest`, for a program in any language."""
    other = [block.source for block in version.blocks if block.kind not in ("data", "instructions")]
    return digest([*code_texts(version.outline), *other])


def real_folder(written: str) -> str:
    return str(paths.real_path(os.path.expanduser(written)))


def wanted_by(code: Iterable[str]) -> Access:
    """The access that code seems to need. The rest comes out when it is first called."""
    text = "\n".join(code)
    folders = [
        path if os.path.isdir(path) else os.path.dirname(path) for path in _PATH.findall(text)
    ]
    found = Access(tuple(map(real_folder, folders)), bool(_NETWORK.search(text)))
    return found | Access(variables=tuple(_VARIABLE.findall(text)))


def grantable(access: Access, program: Path, git_folder: Path) -> Access:
    """The access, less the folders that may not be granted."""
    folders = []
    for folder in map(real_folder, access.folders):
        with suppress(SetupError):
            require_grantable(folder, program, git_folder)
            folders.append(folder)
    return replace(access, folders=tuple(folders))


def require_grantable(real: str, program: Path, git_folder: Path) -> None:
    """Refuse a folder through which a program could change grants, or unconfined code."""
    folder = Path(real)
    if not folder.is_dir():
        raise SetupError(f"{folder} is not a folder. Make it first.")
    if what := _protected_part(folder, program, git_folder):
        raise SetupError(f"{folder} would let it change {what}. Grant a narrower folder.")


def _protected_part(folder: Path, program: Path, git_folder: Path) -> str:
    settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    protected = [
        ("the program", program),
        ("the program's history", git_folder),
        ("selfmod's own records", paths.data_folder() / "programs"),
        ("selfmod's pending proposals", paths.data_folder() / "pending"),
        ("selfmod's settings", paths.config_file()),
        ("selfmod itself", Path(paths.__file__).parent),
        ("git's settings", settings / "git"),
        ("git's settings", Path.home() / ".gitconfig"),
        ("Python itself", Path(sys.prefix, "lib")),
        ("Python itself", Path(sys.base_prefix, "lib")),
        ("Python itself", Path(sys.executable).parent),
    ]
    for what, path in protected:
        real = paths.real_path(path)
        if real.is_relative_to(folder) or folder.is_relative_to(real):
            return what
    if paths.real_path(paths.runs_folder()).is_relative_to(folder):
        return "your other programs"
    if found := next(_git_folders(folder), None):
        return f"the git repository at {found}, whose hooks and settings run unconfined"
    return ""


def _git_folders(folder: Path) -> Iterator[Path]:
    """The repositories that a folder lies in or holds. Every other program has one too."""
    yield from filter(_is_git_folder, folder.parents)
    for parent, folders, files in os.walk(folder):
        names = {name.lower() for name in folders + files}
        if ".git" in names or ("head" in names and _is_git_folder(Path(parent))):
            yield Path(parent)


def _is_git_folder(folder: Path) -> bool:
    return os.path.isfile(folder / "HEAD") and os.path.isdir(folder / "refs")


def describe(access: Access) -> str:
    parts = [
        *(["the network"] if access.network else []),
        *(f"the folder {folder}" for folder in access.folders),
        *(f"the variable {name}" for name in access.variables),
    ]
    return ", ".join(parts) or "nothing"


class Secrets:
    """Masks the values of granted variables in whatever a command gives back.

    A value that is in the `known` text is no secret.
    """

    def __init__(self, variables: Collection[str], known: str = "") -> None:
        values = {name: os.environ.get(name, "").strip() for name in variables}
        self._names = {
            spelling: name
            for name, value in values.items()
            if len(value) >= _SHORTEST and value not in known
            for spelling in _spellings(value)
        }
        patterns = [
            re.escape(text)
            if len(text) >= _SHORTEST_WITHIN_A_WORD
            else rf"(?<![^\W_]){re.escape(text)}(?![^\W_])"
            for text in sorted(self._names, key=len, reverse=True)
        ]
        self._pattern = re.compile("|".join(patterns) or "(?!)")

    def masked(self, text: str) -> str:
        return self._pattern.sub(lambda found: f"[{self._names[found[0]]}]", text)

    def masked_error(self, message: str) -> str:
        """Like `masked`, for a message that may have been cut in the middle of a value."""
        message = self.masked(message)
        for spelling in self._names:
            start = spelling[:_SHORTEST_WITHIN_A_WORD]
            while len(start) < len(spelling) and (at := message.find(start)) >= 0:
                size = shared_ends(message[at:], spelling)[0]
                message = f"{message[:at]}[…]{message[at + size :]}"
        return message

    def masked_value(self, value: Value) -> Value:
        if not self._names:
            return value
        if value.is_collection:
            items = [self.masked_value(item) for item in value.items]
            return value._replace(
                items=tuple(sorted(set(items)) if value.kind in SETS else items),
                keys=tuple(map(self.masked_value, value.keys))
                if value.kind == "dict"
                else value.keys,
            )
        if value.kind == "bytes":
            text = self.masked(bytes.fromhex(value.text).decode(errors="surrogateescape"))
            return Value("bytes", text.encode(errors="surrogateescape").hex())
        is_text = value.kind == "str" or (value.kind in NUMBERS and value.text in self._names)
        return Value("str", self.masked(value.text)) if is_text else value


def _spellings(value: str) -> set[str]:
    """The value, as it is and as Python, JSON, a URL or a header has it, and a URL's password."""
    raw = os.fsencode(value)
    escaped = repr(value)[1:-1], repr(raw)[2:-1], json.dumps(value)[1:-1]
    encoded = quote(raw), quote(raw, safe=""), quote_plus(raw), base64.b64encode(raw).decode()
    lines = (line for line in value.splitlines() if len(line) >= _SHORTEST_WITHIN_A_WORD)
    passwords = re.findall(rf"^\w+://[^:/]*:([^@]{{{_SHORTEST},}})@", value)
    return {value, *escaped, *encoded, *lines, *passwords}
