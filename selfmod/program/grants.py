"""What a program may reach, pinned to its path and its approved code."""

import hashlib
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from selfmod import places
from selfmod.errors import SetupError
from selfmod.program.records import Records
from selfmod.sandbox.access import Access
from selfmod.source.codediff import import_lines
from selfmod.source.outline import Outline

_NETWORK = re.compile(
    r"\b(urlopen|urlretrieve|HTTPS?Connection|create_connection|SMTP\w*|IMAP4\w*)\("
)
_VARIABLE = re.compile(r"""\b(?:environ\[|environ\.get\(|getenv\()\s*["']([A-Za-z_]\w*)["']""")
_PATH = re.compile(r"""\b(?:open|Path|listdir|scandir|walk|connect)\(\s*f?["'](/[^"'{*\n]+)""")


@dataclass(frozen=True)
class Grants:
    access: Access
    code: str  # a digest of the code that they were given to

    @classmethod
    def read(cls, records: Records) -> "Grants":
        fields = records.read("grants")
        access = Access(
            tuple(fields.get("folders", ())),
            fields.get("network") is True,
            tuple(fields.get("variables", ())),
        )
        return cls(access, fields.get("code", ""))

    def in_force(self, outline: Outline) -> Access:
        return self.access if self.access and self.code == code_digest(outline) else Access()


def pin(records: Records, access: Access, outline: Outline) -> None:
    records.write("grants", **asdict(access), code=code_digest(outline))


def revoke(records: Records, named: Access) -> None:
    """Everything, if nothing is named. What remains stays pinned to the same code."""
    held = Grants.read(records)
    if named and (missing := named - held.access):
        raise SetupError(f"The program was never granted {describe(missing)}.")
    records.write("grants", **asdict(held.access - named if named else Access()), code=held.code)


def code_texts(outline: Outline) -> list[str]:
    code = [outline.text[each.start : each.end] for each in outline.code() if each.kind != "import"]
    return [*import_lines(outline), *code]


def code_digest(outline: Outline) -> str:
    return hashlib.sha256("\0".join(code_texts(outline)).encode()).hexdigest()


def real_folder(written: str) -> str:
    return os.path.realpath(os.path.expanduser(written))


def wanted_by(code: Iterable[str]) -> Access:
    """As far as its text shows. What else it needs comes out when it is first called."""
    text = "\n".join(code)
    folders = [
        path if os.path.isdir(path) else os.path.dirname(path) for path in _PATH.findall(text)
    ]
    found = Access(tuple(map(real_folder, folders)), bool(_NETWORK.search(text)))
    return found | Access(variables=tuple(_VARIABLE.findall(text)))


def grantable(access: Access, program: Path, git_folder: Path) -> Access:
    folders = []
    for folder in map(real_folder, access.folders):
        with suppress(SetupError):
            require_grantable(folder, program, git_folder)
            folders.append(folder)
    return replace(access, folders=tuple(folders))


def require_grantable(real: str, program: Path, git_folder: Path) -> None:
    """Not one through which the program could change grants, or code that runs unconfined."""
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
        ("selfmod's own records", places.data_folder() / "programs"),
        ("selfmod's pending proposals", places.data_folder() / "pending"),
        ("selfmod's settings", places.config_file()),
        ("selfmod itself", Path(places.__file__).parent),
        ("git's settings", settings / "git"),
        ("git's settings", Path.home() / ".gitconfig"),
        ("Python itself", Path(sys.prefix, "lib")),
        ("Python itself", Path(sys.base_prefix, "lib")),
        ("Python itself", Path(sys.executable).parent),
    ]
    for what, path in protected:
        if path.resolve().is_relative_to(folder) or folder.is_relative_to(path.resolve()):
            return what
    if places.runs_folder().resolve().is_relative_to(folder):
        return "your other programs"
    if found := next(_git_folders(folder), None):
        return f"the git repository at {found}, whose hooks and settings run unconfined"
    return ""


def _git_folders(folder: Path) -> Iterator[Path]:
    """Those that it lies in or holds. Every other program has one too."""
    yield from filter(_is_git_folder, folder.parents)
    for parent, folders, files in os.walk(folder):
        if ".git" in folders + files or ("HEAD" in files and _is_git_folder(Path(parent))):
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
