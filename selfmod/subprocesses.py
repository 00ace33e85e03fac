"""Running a command of the user's, with no shell and for a limited time."""

import atexit
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from selfmod.errors import SelfmodError
from selfmod.storage import user_umask
from selfmod.text import one_line, shorten

MOST_OUTPUT_BYTES = 100_000  # that are read
_FLOOD_BYTES = 100_000_000  # at which a command is stopped, before it fills the disk
_MODEL_KEYS = "ANTHROPIC_", "OPENAI_", "SELFMOD_API_KEY"
# What each variable held before a typed key took its place in `os.environ`. A child that gets a
# copy of that environment is given these instead.
before_typed_keys: dict[str, str] = {}


class CommandFailed(SelfmodError):
    """The command did not start, or said that it failed."""


class Unanswered(SelfmodError):
    """The command was stopped, and may have done its work."""


def run_command(words: Sequence[str], folder: Path, seconds: float, feed: str = "") -> str:
    """Run a command as `output_of` does, and return the start of what it printed, on one line."""
    return shorten(one_line(output_of(words, folder, seconds, feed)), 200)


def output_of(
    words: Sequence[str],
    folder: Path,
    seconds: float,
    feed: str = "",
    variables: Mapping[str, str] | None = None,
) -> str:
    """Run a command with `feed` as its input. Returns its standard output, or else its errors.

    It gets the user's environment, less model keys, and `variables`.
    """
    with TemporaryFile() as stdin, TemporaryFile() as stdout, TemporaryFile() as stderr:
        stdin.write(feed.encode())
        stdin.seek(0)
        try:
            child = subprocess.Popen(
                words,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                cwd=folder,
                env={**environment_without_keys(), **(variables or {})},
                start_new_session=True,
                umask=user_umask(),
            )
        except OSError as error:
            raise CommandFailed(f"{words[0]} did not start: {error.strerror}") from error
        status = _wait(child, words[0], seconds, (stdout, stderr))
        output, errors = _text_in(stdout), _text_in(stderr)
    if status < 0:
        raise Unanswered(f"{words[0]} was stopped by signal {-status}")
    if status:
        said = shorten(one_line(f"{errors} {output}"), 200)
        raise CommandFailed(f"{words[0]} ended with status {status}. {said}".rstrip(". "))
    return output or errors


def _text_in(file: IO[bytes]) -> str:
    file.seek(0)
    text = file.read(MOST_OUTPUT_BYTES).decode("utf-8-sig", errors="replace")
    return f"{text}\n[cut off after {MOST_OUTPUT_BYTES:,} bytes]" if file.read(1) else text


def _wait(
    child: "subprocess.Popen[bytes]", name: str, seconds: float, outputs: Sequence[IO[bytes]]
) -> int:
    """The child's exit status. It is killed if it passes a limit, or this process ends first."""
    stop, deadline = partial(kill_group, child), time.monotonic() + seconds
    atexit.register(stop)
    try:
        excess = f"took more than {seconds:g} seconds"
        while (left := deadline - time.monotonic()) > 0:
            with suppress(subprocess.TimeoutExpired):
                return child.wait(min(left, 0.2))
            if sum(os.fstat(file.fileno()).st_size for file in outputs) > _FLOOD_BYTES:
                excess = f"printed more than {_FLOOD_BYTES // 10**6} MB"
                break
        stop()
        child.wait()
        raise Unanswered(f"{name} {excess}")
    finally:
        atexit.unregister(stop)


def environment_without_keys() -> dict[str, str]:
    """This process's environment, less the credentials of every model back end."""
    return {name: value for name, value in os.environ.items() if not name.startswith(_MODEL_KEYS)}


def kill_group(child: "subprocess.Popen[bytes]") -> None:
    """Kill a child that was started in a new session, and whatever it started."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
