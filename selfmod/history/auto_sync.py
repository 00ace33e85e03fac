"""A chat's automatic sync: starting and stopping its worker, and the records that it leaves.

The records hold hashes and fixed words, never the user's text, so `forget` has none to erase.
"""

import fcntl
import glob
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from selfmod.git.lock import claimed, exclusive
from selfmod.git.objects import commits
from selfmod.git.remote import Remote
from selfmod.history.merge_base import Branch
from selfmod.program.subject import Loader, StoredProgram
from selfmod.state.records import Records
from selfmod.storage import make_folder, private_opener, user_umask
from selfmod.subprocesses import environment_without_keys

Problem = Literal[
    "unreachable",
    "failed",
    "code",
    "instructions",
    "loss",
    "conflict",
    "forgotten here",
    "forgotten there",
    "rewritten",
]

RESULT, ARRIVALS = "sync-result", "sync-arrivals"
_WORKER_LOCK, _PAUSE_LOCK = "sync-worker.lock", "sync-pause.lock"
_MOST_ARRIVALS = 10
# The worker has no terminal. These keep ssh, git and gpg from finding one, or opening a window.
_NO_PROMPTS = {
    "GIT_ASKPASS": "",
    "SSH_ASKPASS": "false",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GPG_TTY": os.devnull,
}


@dataclass(frozen=True)
class _LastAttempt:
    problem: Problem | None = None


@dataclass(frozen=True)
class Arrival:
    """A merge that the worker made: the head `before` it, the remote's `tip`, the head `after`."""

    before: str
    tip: str
    after: str


@dataclass(frozen=True)
class _Arrivals:
    unshown: tuple[Arrival, ...] = ()


@dataclass(frozen=True)
class ArrivalSummary:
    """What an arrival changed here, who made it, and the merge's remarks."""

    authors: str
    changes: tuple[str, ...]
    notes: tuple[str, ...]


def start_worker(program: Path) -> "subprocess.Popen[bytes]":
    """Start `sync_worker` in a session of its own, so that it outlives the chat."""
    variables = {**_NO_PROMPTS, "PYTHONPATH": os.pathsep.join(sys.path)}
    return subprocess.Popen(
        [sys.executable, "-P", "-m", f"{__package__}.sync_worker", program],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=environment_without_keys() | variables,
        start_new_session=True,
        umask=user_umask(),
    )


def as_only_worker(records: Records) -> AbstractContextManager[bool]:
    """Hold the worker's lock if it is free, and give whether it was."""
    return claimed(records.folder / _WORKER_LOCK)


@contextmanager
def paused(records: Records) -> Iterator[None]:
    """Stop any worker, even one that waits for the network, and let none work meanwhile."""
    make_folder(records.folder)
    with open(records.folder / _PAUSE_LOCK, "a+b", opener=private_opener) as pause:
        fcntl.flock(pause, fcntl.LOCK_SH)
        with exclusive(records.folder / _WORKER_LOCK):
            _remove_scratch(records)  # the worker has seen the pause and gone, or was killed
        yield


def is_paused(records: Records) -> bool:
    with claimed(records.folder / _PAUSE_LOCK) as is_free:
        return not is_free


@contextmanager
def scratch_folder(records: Records) -> Iterator[None]:
    """Keep the worker's temporary files in one folder, which the next can find if it is killed."""
    _remove_scratch(records)
    with tempfile.TemporaryDirectory(prefix=_scratch_prefix(records)) as folder:
        usual, tempfile.tempdir = tempfile.tempdir, folder
        try:
            yield
        finally:
            tempfile.tempdir = usual


def _remove_scratch(records: Records) -> None:
    top = tempfile.gettempdir()
    for name in glob.glob(f"{_scratch_prefix(records)}*", root_dir=top):
        shutil.rmtree(Path(top, name), ignore_errors=True)


def _scratch_prefix(records: Records) -> str:
    return f"selfmod-sync-{records.folder.name}-"


def has_unsent(program: StoredProgram) -> bool:
    """Whether the program has moved on since it was last in step with its usual remote."""
    repository = program.file.repository
    synced = Remote.choose(repository, None).synced_ref
    return repository.commit_named("HEAD") != repository.commit_named(synced)


def note_result(records: Records, problem: Problem | None) -> None:
    records.save(RESULT, _LastAttempt(problem))


def last_problem(records: Records) -> Problem | None:
    return records.load(RESULT, _LastAttempt).problem


def note_arrival(records: Records, arrival: Arrival) -> None:
    with records.editing(ARRIVALS, _Arrivals) as arrivals:
        records.save(ARRIVALS, _Arrivals((*arrivals.unshown, arrival)[-_MOST_ARRIVALS:]))


def take_arrivals(program: StoredProgram) -> list[ArrivalSummary]:
    """What has arrived and not been shown, oldest first. Each is given once."""
    records, repository = program.records, program.file.repository
    if not records.file(ARRIVALS).exists():
        return []
    with records.editing(ARRIVALS, _Arrivals) as arrivals:
        records.file(ARRIVALS).unlink(missing_ok=True)
    return [
        _summary(program, arrival)
        for arrival in arrivals.unshown
        if repository.is_ancestor(arrival.after, "HEAD")  # unless a `forget` has replaced it
    ]


def _summary(program: StoredProgram, arrival: Arrival) -> ArrivalSummary:
    """The changes are worked out from the files, since a commit's message may say anything."""
    history, loader = program.history(), Loader(program, None)
    before = loader.load(history.content(arrival.before), "the version before the sync")
    after = loader.load(history.content(arrival.after), "the version after the sync")
    arrived = commits(history.repository, arrival.tip, f"^{arrival.before}")
    edits = [commit for commit in arrived if len(commit.parents) < 2]
    notes: tuple[str, ...] = ()
    if arrival.after != arrival.tip:  # a merge commit, whose first note only names the authors
        notes = commits(history.repository, "-1", arrival.after)[0].message.notes[1:]
    return ArrivalSummary(Branch(edits or arrived).authors, after.since(before).summary(), notes)
