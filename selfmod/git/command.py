"""Running git: the one place that builds its command line and turns its failures into errors.

`transfer` fetches and pushes through GitPython. The rest start git themselves, because importing
GitPython takes longer than a whole turn.
"""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from selfmod.errors import SelfmodError, SetupError
from selfmod.storage import PRIVATE_UMASK, user_umask
from selfmod.subprocesses import before_typed_keys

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
# Packing removes each empty folder of objects, even one that another git has just made to write in.
_LOST_FOLDER = b"unable to create temporary file: No such file or directory"
_MOST_TRIES = 4
_NEARLY_FULL_BYTES = 1_000_000
_QUIET = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
_ENGLISH = {"LANGUAGE": "C", "LC_ALL": "C"}  # since its errors are told apart by their words
_DOES_NOT_RUN = "git is on the PATH but does not run. Reinstall git."
# The settings of a repository that may be anyone's can name programs to run, and remotes to fetch.
_QUERY_SETTINGS = "core.fsmonitor=false", "core.hooksPath=/dev/null", "log.showSignature=false"
_QUERY_VARIABLES = {
    "GIT_ALLOW_PROTOCOL": "none",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_DISCOVERY_ACROSS_FILESYSTEM": "1",
}
_QUERY_SECONDS = 300

Variables = Mapping[str, str]
_NONE: Variables = {}


class GitError(SelfmodError):
    """git failed. `output` is what it had printed by then."""

    def __init__(self, message: str, status: int | None = None, output: bytes = b"") -> None:
        super().__init__(message)
        self.status, self.output = status, output

    @property
    def means_no(self) -> bool:
        """git answers a question with status 1, and gives up with 128 or more."""
        return self.status == 1


class GitKilled(GitError):
    """git was ended by a signal, such as Ctrl-C, so it may have stopped at any step."""


def require_git() -> None:
    if not shutil.which("git"):
        raise SetupError(
            "git is not installed, and selfmod keeps every version in it. "
            "Install git (https://git-scm.com/downloads) and try again."
        )


def git(folder: Path, *arguments: str, **options: Any) -> str:
    """What `git_bytes` returns, as text without its last newline."""
    return os.fsdecode(git_bytes(folder, *arguments, **options)).removesuffix("\n")


def git_bytes(
    folder: Path,
    *arguments: str,
    keep_open: Sequence[int] = (),
    variables: Variables = _NONE,
    feed: bytes | None = None,
    umask: int | None = None,
) -> bytes:
    """The output of git in the repository whose root is `folder`. Raises GitError."""
    command = _command_line(folder, arguments, variables, umask)
    for _ in range(_MOST_TRIES):
        with (
            _as_file(feed) as source,
            _start(command, source or subprocess.DEVNULL, keep_open) as process,
        ):
            try:
                output, errors = process.communicate()
            except BaseException:
                process.terminate()
                raise
        if process.returncode <= 0 or _LOST_FOLDER not in errors:
            break
    _require_success(folder, process.returncode, os.fsdecode(errors), output)
    return output


def transfer(
    folder: Path, *arguments: str, variables: Variables = _NONE, umask: int | None = None
) -> None:
    """Fetch or push. Keep it off threads: Ctrl-C while two of them import can deadlock Python."""
    try:
        from git import Git
    except ImportError as error:
        raise SetupError(_DOES_NOT_RUN) from error
    command = _command_line(folder, arguments, variables, umask)
    # GitPython can add variables but not remove them, and it expands `$` in its own folder.
    stray = os.environ.keys() - command.environment().keys()
    unset = ["env", *(part for name in stray for part in ("-u", name))] if stray else []
    options: dict[str, Any] = {"with_exceptions": False, "with_extended_output": True}
    status, _, errors = Git().execute(
        [*unset, *command.words], umask=command.umask, env=command.variables, **options
    )
    _require_success(folder, status, errors)


@contextmanager
def git_process(
    folder: Path, *arguments: str, variables: Variables = _NONE, feed: bytes | None = None
) -> Iterator["subprocess.Popen[bytes]"]:
    """A running git, for more output (or, without `feed`, input) than memory should hold."""
    with _as_file(feed) as source:
        command = _command_line(folder, arguments, variables)
        with _start(command, source or subprocess.PIPE) as process:
            try:
                yield process
            except BrokenPipeError:  # git has ended, and says why
                pass
            except BaseException:
                process.terminate()
                raise
            errors = process.communicate()[1]
        _require_success(folder, process.returncode, os.fsdecode(errors))


def start_detached(folder: Path, *arguments: str, under: Sequence[str], lock: IO[bytes]) -> None:
    """Start git `under` another command, in a group that may outlive this process with the lock."""
    command = _command_line(folder, arguments, _NONE)
    process = subprocess.Popen(
        [*under, *command.words],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=command.environment(),
        pass_fds=[lock.fileno()],
        process_group=0,  # not a session, to which Linux would give a full share of the processor
        umask=command.umask,
    )
    threading.Thread(target=process.wait, daemon=True).start()


def query(folder: Path, *arguments: str) -> bytes:
    """Like `git_bytes`, for reading a repository that may be anyone's.

    It runs no hook and fetches nothing. The caller must not compare the work tree (filters) or
    show content (diff drivers).
    """
    settings = [part for setting in _QUERY_SETTINGS for part in ("-c", setting)]
    command = _command_line(folder, ["--no-pager", *settings, *arguments], _QUERY_VARIABLES)
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith("GIT_CONFIG_")  # CI sets safe.directory
    }
    try:
        done = subprocess.run(
            command.words,
            env=inherited | command.variables,
            umask=command.umask,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_QUERY_SECONDS,
        )
    except OSError as error:
        cause = f"it does not start ({error.strerror}). Install git, and try again."
        raise GitError(cause) from error
    except subprocess.TimeoutExpired:
        cause = f"it took over {_QUERY_SECONDS} seconds. Try again, or in a shallow clone."
        raise GitError(cause) from None
    _require_success(folder, done.returncode, os.fsdecode(done.stderr), done.stdout)
    return done.stdout


def damage_cure(folder: Path) -> str:
    return (
        f"`git -C {shlex.quote(str(folder))} fsck` lists the damage. "
        "Restore .git from a backup or another copy."
    )


def literal(path: str) -> str:
    """A pathspec in which `*` and `[` are ordinary characters."""
    return f":(literal){path}"


class _CommandLine(NamedTuple):
    words: list[str]
    variables: dict[str, str]  # to add to the environment
    umask: int

    def environment(self) -> dict[str, str]:
        redirects = _REDIRECTS.split()
        kept = {name: value for name, value in os.environ.items() if name not in redirects}
        return kept | self.variables


def _command_line(
    folder: Path, arguments: Sequence[str], variables: Variables, umask: int | None = None
) -> _CommandLine:
    owner = _private_owner(folder / ".git")
    is_ours = owner == os.geteuid()
    # Root at work in a user's private repository must leave objects that the user can read.
    settings = [] if is_ours or owner is None else ["-c", "core.sharedRepository=umask"]
    if umask is None:
        umask = PRIVATE_UMASK if is_ours else user_umask()
    # If this repository is damaged, git must not settle for one above it.
    ceiling = {"GIT_CEILING_DIRECTORIES": str(folder.parent)}
    words = ["git", "-C", str(folder), *settings, *arguments]
    added = {**before_typed_keys, **_QUIET, **_ENGLISH, **ceiling, **variables}
    return _CommandLine(words, added, umask)


def _start(
    command: _CommandLine, stdin: IO[bytes] | int, keep_open: Sequence[int] = ()
) -> "subprocess.Popen[bytes]":
    try:
        return subprocess.Popen(
            command.words,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=command.environment(),
            pass_fds=keep_open,
            umask=command.umask,
        )
    except OSError as error:
        if error.filename != "git":
            raise
        raise SetupError(_DOES_NOT_RUN) from error


def _private_owner(git_folder: Path) -> int | None:
    """The id of the only user who may enter the folder. None if others may too."""
    with suppress(OSError):
        status = git_folder.stat()
        if not status.st_mode & PRIVATE_UMASK:
            return status.st_uid
    return None


@contextmanager
def _as_file(feed: bytes | None) -> Iterator[IO[bytes] | None]:
    if feed is None:
        yield None
        return
    with tempfile.TemporaryFile() as file:
        file.write(feed)
        file.seek(0)
        yield file


def _require_success(folder: Path, status: int, errors: str, output: bytes = b"") -> None:
    if status < 0:
        raise GitKilled(f"git was stopped by signal {-status}.")
    if status != 0:
        said = errors or os.fsdecode(output)
        message = said.strip() or f"git ended with status {status}"
        raise GitError(message + _cure(folder, status, said), status, output)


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
