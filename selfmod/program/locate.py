"""From what the user typed to a program's file, and making a new one."""

import os
from contextlib import suppress
from pathlib import Path

from selfmod.errors import SetupError
from selfmod.history.git import require_git
from selfmod.history.lock import exclusive
from selfmod.history.message import CommitMessage
from selfmod.history.repository import Repository, refuse_home
from selfmod.history.tracked import TrackedFile
from selfmod.places import runs_folder, seeds_folder
from selfmod.program.records import Records

DEFAULT = "assistant"


class AlreadyExists(SetupError):
    pass


def path_of(program: str) -> Path:
    """A path has a slash or a suffix. A link stands for the file that it points to."""
    if not program.strip(". "):
        raise SetupError("Give a program's name, or the path of its file.")
    if os.sep in program or Path(program).suffix:
        path = Path(os.path.realpath(os.path.expanduser(program)))
        return path / "program.py" if path.is_dir() else path
    return Path(os.path.realpath(runs_folder() / program / "program.py"))


def existing(program: str) -> Path:
    """The default program is made on first use."""
    path = path_of(program)
    if program == DEFAULT and not path.exists() and not (path.parent / ".git").exists():
        with suppress(AlreadyExists):  # another start was faster
            create(program, DEFAULT)
    if not path.exists():
        cure = f"Make it with `selfmod new {program}`."
        if (path.parent / ".git").exists():
            cure += (
                f" If it was deleted, `git -C {path.parent} restore {path.name}` brings it back."
            )
        raise SetupError(f"There is no program at {path}. {cure}")
    if not path.is_file():
        raise SetupError(f"{path} is not a regular file.")
    _require_python(path, may_lack_suffix=True)
    return path


def _require_python(path: Path, may_lack_suffix: bool = False) -> None:
    if path.suffix not in (".py", ".pyw") and (path.suffix or not may_lack_suffix):
        raise SetupError(f"{path} is not a Python file. A program's name ends in .py.")


def seed_names() -> list[str]:
    return sorted(path.stem for path in seeds_folder().glob("*.py"))


def new_path(program: str) -> Path:
    path = path_of(program)
    _require_python(path)
    require_git()
    refuse_home(path.parent)
    return path


def create(program: str, seed: str) -> Path:
    if seed not in seed_names():
        raise SetupError(f"There is no seed `{seed}`. The seeds are {', '.join(seed_names())}.")
    path = new_path(program)
    path.parent.mkdir(parents=True, exist_ok=True)
    content = (seeds_folder() / f"{seed}.py").read_bytes()
    draft = path.with_name(f".{path.name}.selfmod-seed")
    with exclusive(path.parent):
        if path.exists():
            raise AlreadyExists(f"{path} already exists. Choose another name.")
        Records(path).clear()  # a program that once had this path passes on none of its grants
        try:
            draft.write_bytes(content)
            draft.rename(path)
        finally:
            draft.unlink(missing_ok=True)
    file = TrackedFile(Repository.find(path) or Repository.create(path.parent), path)
    with file.locked():
        file.commit_as_it_is(content, CommitMessage("new", f"Start from the {seed} seed"))
    return path
