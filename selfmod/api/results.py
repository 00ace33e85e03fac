"""What the API returns. These fields are kept for good, unlike those they are made from."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from selfmod.errors import SelfmodError, SetupError
from selfmod.history.versions import LogEntry
from selfmod.turn.proposal import Outcome


@dataclass(frozen=True, kw_only=True)
class Result:
    """How a request or a command ended. `error` says what cut it short, or failed after a save."""

    status: Literal["saved", "unchanged", "pending"]
    commit: str | None
    pending: str | None
    changes: tuple[str, ...]
    notes: tuple[str, ...]
    output: str
    error: str | None


@dataclass(frozen=True, kw_only=True)
class Version:
    """One commit of a program. The oldest is number 1."""

    number: int
    commit: str
    time: datetime
    author: str
    request: str
    changes: tuple[str, ...]


def result_of(outcome: Outcome) -> Result:
    if outcome.status == "failed" and outcome.output and not outcome.wrong_setup:
        outcome = replace(outcome, status="unchanged")  # raising would lose the output
    if outcome.status == "failed" or outcome.status == "rejected":
        raise (SetupError if outcome.wrong_setup else SelfmodError)(outcome.error)
    return Result(
        status=outcome.status,
        commit=outcome.commit,
        pending=outcome.pending,
        changes=outcome.changes,
        notes=outcome.hints + outcome.notes,
        output=outcome.output,
        error=outcome.error,
    )


def version_of(entry: LogEntry) -> Version:
    return Version(
        number=entry.number,
        commit=entry.commit,
        time=entry.time,
        author=entry.author,
        request=entry.message.request,
        changes=entry.message.changes,
    )
