"""Running git, through GitPython's command interface."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from selfmod.errors import SelfmodError, SetupError
from selfmod.storage import PRIVATE_UMASK, user_umask

if TYPE_CHECKING:
    from git import Git

# Set when selfmod runs from a hook or an alias. They would send the commit to another repository.
_REDIRECTS = (
    "GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR GIT_OBJECT_DIRECTORY GIT_NAMESPACE "
    "GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_QUARANTINE_PATH "
    "GIT_GLOB_PATHSPECS GIT_ICASE_PATHSPECS GIT_NOGLOB_PATHSPECS GIT_LITERAL_PATHSPECS"
)
_DAMAGE = re.compile(
    r"corrupt|bad (object|tree|file|index)|index file|unable to (read|unpack)|packed-refs"
    r"|could not (read [0-9a-f]{40}|parse HEAD)|object file .* is empty|invalid (object|gitfile)"
    r"|broken|no such ref|not a git repository",
    re.IGNORECASE,
)
_NEARLY_FULL_BYTES = 1_000_000
_QUIET = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
Variables = Mapping[str, str]
_NONE: Variables = {}


class GitError(SelfmodError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def means_no(self) -> bool:
        """git answers a question with status 1, and gives up with 128 or more."""
        return self.status == 1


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


def _start(
    folder: Path,
    arguments: Sequence[str],
    variables: Variables,
    umask: int | None = None,
    **options: Any,
) -> Any:
    """`folder` is a repository's root. If that is damaged, git must not settle for one above."""
    # GitPython can add variables but not remove them, and it expands `$` in its own folder.
    stray = [name for name in _REDIRECTS.split() if name in os.environ and name not in variables]
    unset = ["env", *(part for name in stray for part in ("-u", name))] if stray else []
    owner = _private_owner(folder / ".git")
    is_ours = owner == os.geteuid()
    # Root at work in a user's private repository must leave objects that the user can read.
    settings = [] if is_ours or owner is None else ["-c", "core.sharedRepository=umask"]
    if umask is None:
        umask = PRIVATE_UMASK if is_ours else user_umask()
    return git_client().execute(
        [*unset, "git", "-C", str(folder), *settings, *arguments],
        umask=umask,
        env={**_QUIET, "GIT_CEILING_DIRECTORIES": str(folder.parent), **variables},
        **options,
    )


def _private_owner(git_folder: Path) -> int | None:
    """The user id of the only one who may enter it. None if others may too."""
    with suppress(OSError):
        status = git_folder.stat()
        if not status.st_mode & PRIVATE_UMASK:
            return status.st_uid
    return None


def git_bytes(
    folder: Path,
    *arguments: str,
    keep_open: Sequence[int] = (),
    variables: Variables = _NONE,
    feed: bytes | None = None,
    umask: int | None = None,
) -> bytes:
    with _as_file(feed) as source:
        status, output, errors = _start(
            folder,
            arguments,
            variables,
            umask,
            istream=source,
            pass_fds=keep_open,
            with_exceptions=False,
            with_extended_output=True,
            stdout_as_string=False,
            strip_newline_in_stdout=False,
        )
    _require_success(folder, status, errors or os.fsdecode(output))
    return bytes(output)


@contextmanager
def git_process(
    folder: Path, *arguments: str, variables: Variables = _NONE, feed: bytes | None = None
) -> Iterator["subprocess.Popen[bytes]"]:
    """For more output, or without `feed` more input, than should be held in memory."""
    with _as_file(feed) as source:
        handle = _start(
            folder, arguments, variables, as_process=True, istream=source or subprocess.PIPE
        )
        with handle.proc as process:
            try:
                yield process
            except BrokenPipeError:  # git has ended, and says why
                pass
            except BaseException:
                process.terminate()
                raise
            errors = process.communicate()[1]
        _require_success(folder, process.returncode, os.fsdecode(errors))


@contextmanager
def _as_file(feed: bytes | None) -> Iterator[IO[bytes] | None]:
    if feed is None:
        yield None
        return
    with tempfile.TemporaryFile() as file:
        file.write(feed)
        file.seek(0)
        yield file


def _require_success(folder: Path, status: int, said: str) -> None:
    if status < 0:
        raise GitKilled(f"git was stopped by signal {-status}.")
    if status != 0:
        raise GitError(refusal(folder, status, said), status)


def refusal(folder: Path, status: int, said: str) -> str:
    """What git said as it failed, with a cure where git gives none."""
    return (said.strip() or f"git ended with status {status}") + _cure(folder, status, said)


def damage_cure(folder: Path) -> str:
    return (
        f"`git -C {shlex.quote(str(folder))} fsck` lists the damage. "
        "Restore .git from a backup or another copy."
    )


def _cure(folder: Path, status: int, said: str) -> str:
    if "bad config" in said:
        return "\nMend that setting, and try again."
    if "Permission denied" in said and ".git" in said and "remote" not in said:
        return f"\nCheck the owner and permissions of {folder / '.git'}."
    # Status 1 is a hook's, and a remote's fault is no damage here.
    if status > 1 and _DAMAGE.search(said) and "remote" not in said:
        return f"\nThe repository may be damaged: {damage_cure(folder)}"
    with suppress(OSError):  # git often says only that it could not write
        if shutil.disk_usage(folder).free < _NEARLY_FULL_BYTES:
            return "\nThe disk is nearly full. Free some space."
    return ""


def git(folder: Path, *arguments: str, **options: Any) -> str:
    return os.fsdecode(git_bytes(folder, *arguments, **options)).removesuffix("\n")


def literal(path: str) -> str:
    """A pathspec in which `*` and `[` are ordinary characters."""
    return f":(literal){path}"
