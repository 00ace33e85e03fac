"""Doing something once, though the process may be killed at any point.

The intent is noted on disk, the deed is done, and the note is confirmed. A note that is found
unconfirmed tells of a crash, and the evidence decides what follows:

    it happened         finish: confirm the note, and do nothing again
    it did not happen   repeat
    there is none       report that it may have happened, and never repeat it

A commit leaves evidence, and an outside command leaves none. Each user keeps its note in its own
record, and holds whatever lock keeps another process from taking a live note for a crash's.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from selfmod.subprocesses import Unanswered

T = TypeVar("T")


@dataclass(frozen=True)
class Attempt(Generic[T]):
    """What came of a deed. After a crash it has neither a `result` nor an `error`."""

    fate: Literal["done", "failed", "in doubt"]
    result: T | None = None
    error: Exception | None = None


@dataclass(frozen=True)
class Once(Generic[T]):
    """One deed's way through the protocol.

    `confirm` takes the note away. It should report before it does, since a crash between the two
    then repeats the report and does not lose it. `evidence` says whether the deed happened. An
    error among `failures` ends the deed for good, and any other leaves the note as a crash would.
    """

    confirm: Callable[[Attempt[T]], None]
    evidence: Callable[[], bool] | None = None
    failures: tuple[type[Exception], ...] = ()

    def run(
        self, note: Callable[[], None], act: Callable[[], T], was_noted: bool = False
    ) -> Attempt[T]:
        """Note, act and confirm, unless an earlier try `was_noted` and that settles it."""
        if was_noted and (recovered := self.recover()):
            return recovered
        try:
            note()
            attempt = Attempt("done", act())
        except self.failures as error:
            fate: Literal["failed", "in doubt"]
            fate = "in doubt" if isinstance(error, Unanswered) else "failed"
            attempt = Attempt(fate, error=error)
        self.confirm(attempt)
        return attempt

    def recover(self) -> Attempt[T] | None:
        """Confirm a note that a crash left. None, and the note stays, if nothing happened."""
        if self.evidence and not self.evidence():
            return None
        attempt = Attempt[T]("done" if self.evidence else "in doubt")
        self.confirm(attempt)
        return attempt
