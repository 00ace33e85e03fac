"""Running git, through GitPython's command interface."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from selfmod.errors import SelfmodError, SetupError

if TYPE_CHECKING:
    from git import Git

# Set when selfmod runs from a hook or an alias. They would send the commit to another repository.
_REDIRECTS = (
    "GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR GIT_OBJECT_DIRECTORY GIT_NAMESPACE "
    "GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_QUARANTINE_PATH "
    "GIT_GLOB_PATHSPECS GIT_ICASE_PATHSPECS GIT_NOGLOB_PATHSPECS GIT_LITERAL_PATHSPECS"
)
_NEARLY_FULL_BYTES = 1_000_000
_QUIET = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}


class GitError(SelfmodError):
    pass


class GitKilled(GitError):
    """By a signal, such as Ctrl-C, so it may have stopped at any step."""


def require_git() -> None:
    if not shutil.which("git"):
        raise SetupError(
            "git is not installed, and selfmod keeps every version in it. "
            "Install git (https://git-scm.com/downloads) and try again."
        )


def git_client() -> "Git":
    """Slow to import, but not in a thread: Ctrl-C while two threads import can deadlock Python."""
    try:
        from git import Git
    except ImportError as error:
        raise SetupError("git is on the PATH but does not run. Reinstall git.") from error
    return Git()


def _command(folder: Path, arguments: Sequence[str]) -> list[str]:
    # GitPython can add variables but not remove them, and it expands `$` in its own folder.
    unset = [part for name in _REDIRECTS.split() if name in os.environ for part in ("-u", name)]
    return [*(["env", *unset] if unset else []), "git", "-C", str(folder), *arguments]


def git_bytes(folder: Path, *arguments: str, keep_open: Sequence[int] = ()) -> bytes:
    """`folder` is a repository's root. If that is damaged, git must not settle for one above."""
    variables = _QUIET | {"GIT_CEILING_DIRECTORIES": str(folder.parent)}
    options: dict[str, Any] = {"env": variables, "pass_fds": keep_open, "with_exceptions": False}
    options |= {"stdout_as_string": False, "strip_newline_in_stdout": False}
    status, output, errors = git_client().execute(
        _command(folder, arguments), with_extended_output=True, **options
    )
    if status < 0:
        raise GitKilled(f"git was stopped by signal {-status}.")
    if status != 0:
        said = (errors or os.fsdecode(output)).strip() or f"git ended with status {status}"
        raise GitError(said + _full_disk_hint(folder))
    return bytes(output)


def _full_disk_hint(folder: Path) -> str:
    """git often says only that it could not write."""
    with suppress(OSError):
        if shutil.disk_usage(folder).free < _NEARLY_FULL_BYTES:
            return "\nThe disk is nearly full. Free some space."
    return ""


def git(folder: Path, *arguments: str, keep_open: Sequence[int] = ()) -> str:
    return os.fsdecode(git_bytes(folder, *arguments, keep_open=keep_open)).removesuffix("\n")


def literal(path: str) -> str:
    """A pathspec in which `*` and `[` are ordinary characters."""
    return f":(literal){path}"
