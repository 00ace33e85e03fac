"""From what the user typed to a program's file, and making a new one."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from selfmod.errors import SetupError
from selfmod.git.command import require_git
from selfmod.git.lock import exclusive
from selfmod.git.message import CommitMessage
from selfmod.git.repository import (
    Repository,
    is_home,
    is_meant_private,
    refuse_home,
    tighten_repository,
)
from selfmod.git.tracked_file import TrackedFile
from selfmod.paths import (
    cache_folder,
    data_folder,
    default_runs_folder,
    real_path,
    runs_folder,
    seeds_folder,
)
from selfmod.program.languages.interface import SUFFIXES
from selfmod.state.records import Records
from selfmod.storage import is_exposed, make_folder, tighten, tighten_tree, write_private
from selfmod.timing import real_clock

DEFAULT = "assistant"


class AlreadyExists(SetupError):
    """There is a file where the new program would go."""


def path_of(program: str, suffix: str = ".py") -> Path:
    """The file that a program's name, folder or path stands for, whether or not it exists.

    A path has a slash or a suffix, and a link stands for the file that it points to. A name or a
    folder stands for the program that is there, or else for one with this `suffix`.
    """
    if not program.strip(". "):
        raise SetupError("Give a program's name, or the path of its file.")
    is_path = not is_name(program)
    path = real_path(os.path.expanduser(program)) if is_path else runs_folder() / program
    if is_path and not path.is_dir():
        return path
    files = (path / f"program{known}" for known in (".py", *SUFFIXES))
    found = next((file for file in files if file.exists()), path / f"program{suffix}")
    return real_path(found)


def is_name(program: str) -> bool:
    """Whether it names a program among the runs, as against being a path."""
    return os.sep not in program and not Path(program).suffix


def existing(program: str) -> Path:
    """The file of a program that must exist. The default program is made on first use."""
    tighten_own_folders()
    path = path_of(program)
    if program == DEFAULT and not path.exists() and not (path.parent / ".git").exists():
        with suppress(AlreadyExists):  # another start was faster
            create(program, DEFAULT)
    if not path.exists():
        cure = f"Make it with `selfmod new {program}`."
        if (path.parent / "AGENT.md").exists() or any(path.parent.glob("*/AGENT.md")):
            cure = "That folder holds agents, which `selfmod watch` runs."
        elif agent := next((up for up in path.parents if (up / "AGENT.md").exists()), None):
            cure = f"For the agent that it is in, name {agent}."
        elif (path.parent / ".git").exists():
            cure += (
                f" If it was deleted, `git -C {path.parent} restore {path.name}` brings it back."
            )
        raise SetupError(f"There is no program at {path}. {cure}")
    if not path.is_file():
        raise SetupError(f"{path} is not a regular file.")
    if path.suffix:
        _require_a_language(path)
    return path


def create(program: str, seed: str | None = None) -> Path:
    """Make a program from a seed and commit it. Returns its file."""
    seed = seed or SUFFIXES.get(Path(program).suffix, DEFAULT)
    if seed not in seeds():
        names = ", ".join([*seeds(), *folder_seeds()])
        raise SetupError(f"There is no seed `{seed}`. The seeds are {names}.")
    path = new_path(program, seeds()[seed].suffix)
    start(path, seeds()[seed].read_bytes(), f"Start from the {seed} seed")
    return path


def start(path: Path, content: bytes, request: str) -> None:
    """Write a new program at a path from `new_path`, and commit it as the first version."""
    from selfmod.program.reminder_marks import track

    if repository := Repository.find(path):
        repository.commit_named("HEAD")  # so that git's refusal leaves no file behind
    make_folder(path.parent)
    draft = path.with_name(f".{path.name}.selfmod-seed")
    with exclusive(path.parent):
        if path.exists():
            raise AlreadyExists(f"{path} already exists. Choose another name.")
        Records(path).clear()  # a program that once had this path passes on none of its grants
        try:
            write_private(draft, content)
            draft.rename(path)
        finally:
            draft.unlink(missing_ok=True)
    file = TrackedFile(repository or Repository.create(path.parent), path)
    with file.locked():
        file.commit_as_it_is(content, CommitMessage("new", request))
    track(path, None, real_clock())


def new_path(program: str, suffix: str) -> Path:
    """Where a new program goes, in the language that has this suffix."""
    path = path_of(program, suffix)
    _require_a_language(path)
    if SUFFIXES.get(path.suffix) != SUFFIXES.get(suffix) and not path.exists():
        raise SetupError(f"That makes a {suffix} program, so {path.name} should end in {suffix}.")
    require_git()
    refuse_home(path.parent)
    return path


def seeds() -> dict[str, Path]:
    """The files that a new program can start from, by name."""
    files = sorted(seeds_folder().iterdir())
    return {path.stem: path for path in files if path.suffix in (".py", *SUFFIXES)}


def folder_seeds() -> dict[str, Path]:
    """The folders that a new workspace or agent can start from, by name."""
    folders = sorted(seeds_folder().iterdir())
    return {folder.name: folder for folder in folders if any(folder.glob("AGENT*.md"))}


def _require_a_language(path: Path) -> None:
    if path.suffix not in (".py", ".pyw", *SUFFIXES):
        raise SetupError(f"{path} is not a program. A program's name ends in .py, .md or .go.")


def tighten_own_folders() -> None:
    """Make private the folders that an earlier release, or a copy, left open to others."""
    tighten_tree(cache_folder())
    if tighten(data_folder()):
        for folder in set(data_folder().iterdir()) - {default_runs_folder(), runs_folder()}:
            tighten_tree(folder)
    if is_exposed(runs_folder()):
        with suppress(OSError):  # the command itself reports a folder that it cannot use
            _tighten_runs(runs_folder())


def _tighten_runs(folder: Path) -> None:
    """Make the runs private, and their folder too unless it holds the user's other work."""
    entries = [path for path in folder.iterdir() if path.name not in ("README.md", ".DS_Store")]
    runs = [path for path in entries if _is_run(path)]
    for run in runs:
        if is_meant_private(run / ".git") and not run.is_symlink():
            tighten(run)
            tighten_repository(run)
    is_dedicated = runs == entries and not (is_home(folder.resolve()) or _is_sticky(folder))
    if is_dedicated or folder == default_runs_folder():
        tighten(folder)


def _is_run(folder: Path) -> bool:
    if os.path.lexists(folder / ".git") and not is_meant_private(folder / ".git"):
        return False
    return any(any(folder.glob(name)) for name in ("program.*", "AGENT*.md", "sweep.toml"))


def _is_sticky(folder: Path) -> bool:
    """Whether it is like /tmp, which everyone shares."""
    return bool(folder.stat().st_mode & stat.S_ISVTX)
