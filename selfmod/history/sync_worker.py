"""The process that syncs a program for its chat: `python -m selfmod.history.sync_worker PATH`.

`auto_sync.start_worker` makes it the leader of a process group, which holds git and its transport.
"""

import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from selfmod.errors import SelfmodError
from selfmod.git.remote import Unreachable
from selfmod.history import auto_sync
from selfmod.history.sync import NeedsPerson, sync_unattended
from selfmod.program.subject import StoredProgram
from selfmod.state.records import Records
from selfmod.storage import use_private_umask

LIMIT_SECONDS = 180  # for one attempt, since ssh may wait for ever
_CHECK_SECONDS = 0.1


def work(program: StoredProgram) -> None:
    """Sync, and again if something was saved meanwhile, whose own worker found this one busy."""
    records, repository = program.records, program.file.repository
    while True:
        with auto_sync.as_only_worker(records) as is_only:
            if not is_only or auto_sync.is_paused(records) or not records.auto_sync:
                return
            head = repository.commit_named("HEAD")
            problem = _attempt(program)
            if auto_sync.is_paused(records):
                return
            auto_sync.note_result(records, problem)
        if repository.commit_named("HEAD") == head or not auto_sync.has_unsent(program):
            return


def _attempt(program: StoredProgram) -> auto_sync.Problem | None:
    try:
        with auto_sync.scratch_folder(program.records), _interruptible(program.records):
            sync_unattended(program)
    except NeedsPerson as stop:
        return stop.problem
    except (Unreachable, KeyboardInterrupt):
        return "unreachable"
    except (SelfmodError, OSError):
        return "failed"
    return None


@contextmanager
def _interruptible(records: Records) -> Iterator[None]:
    """Raise KeyboardInterrupt once the time is up or a pause is wanted.

    It goes by way of SIGINT, which a save ignores until it is whole.
    """
    deadline = time.monotonic() + LIMIT_SECONDS

    def check(*_: object) -> None:
        if time.monotonic() > deadline or auto_sync.is_paused(records):
            signal.raise_signal(signal.SIGINT)

    def interrupt(*_: object) -> None:
        signal.setitimer(signal.ITIMER_REAL, 0)
        _stop_children()
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    signal.signal(signal.SIGALRM, check)
    signal.setitimer(signal.ITIMER_REAL, _CHECK_SECONDS, _CHECK_SECONDS)
    try:
        yield
    except Unreachable:
        _stop_children()  # a transport outlives a git that was given up on
        raise
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _stop_children() -> None:
    """End the rest of this process group."""
    previous = signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(os.getpid(), signal.SIGTERM)
    signal.signal(signal.SIGTERM, previous)


if __name__ == "__main__":
    use_private_umask()
    work(StoredProgram(Path(sys.argv[1])))
