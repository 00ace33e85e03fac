"""Running a command of the user's, with no shell and for a limited time."""

import atexit
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from selfmod.errors import SelfmodError
from selfmod.storage import user_umask
from selfmod.text import one_line, shorten

_MODEL_KEYS = "ANTHROPIC_", "OPENAI_", "SELFMOD_API_KEY"
# What each variable held before a typed key took its place in `os.environ`. A child that gets a
# copy of that environment is given these instead.
before_typed_keys: dict[str, str] = {}


class CommandFailed(SelfmodError):
    """The command did not start, or said that it failed."""


class Unanswered(SelfmodError):
    """The command was stopped, and may have done its work."""


def run_command(
    words: Sequence[str],
    folder: Path,
    seconds: float,
    feed: str = "",
    variables: Mapping[str, str] | None = None,
) -> str:
    """Run a command with `feed` as its input, and return the start of what it printed.

    It gets the user's environment, less model keys, and `variables`.
    """
    with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as stdout:
        stdin.write(feed.encode())
        stdin.seek(0)
        try:
            child = subprocess.Popen(
                words,
                stdin=stdin,
                stdout=stdout,
                stderr=stdout,
                cwd=folder,
                env={**environment_without_keys(), **(variables or {})},
                start_new_session=True,
                umask=user_umask(),
            )
        except OSError as error:
            raise CommandFailed(f"{words[0]} did not start: {error.strerror}") from error
        status = _wait(child, words[0], seconds)
        stdout.seek(0)
        output = shorten(one_line(stdout.read(2_000).decode(errors="replace")), 200)
    if status < 0:
        raise Unanswered(f"{words[0]} was stopped by signal {-status}")
    if status:
        raise CommandFailed(f"{words[0]} ended with status {status}. {output}".rstrip(". "))
    return output


def _wait(child: "subprocess.Popen[bytes]", name: str, seconds: float) -> int:
    """The child's exit status. It is killed if its time runs out, or this process ends first."""
    stop = partial(kill_group, child)
    atexit.register(stop)
    try:
        return child.wait(seconds)
    except subprocess.TimeoutExpired:
        stop()
        child.wait()
        raise Unanswered(f"{name} took more than {seconds:g} seconds") from None
    finally:
        atexit.unregister(stop)


def environment_without_keys() -> dict[str, str]:
    """This process's environment, less the credentials of every model back end."""
    return {name: value for name, value in os.environ.items() if not name.startswith(_MODEL_KEYS)}


def kill_group(child: "subprocess.Popen[bytes]") -> None:
    """Kill a child that was started in a new session, and whatever it started."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
