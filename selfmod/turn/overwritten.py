"""Offering back what went when an editor saved an older copy over newer versions."""

import re
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Protocol

from selfmod.errors import SelfmodError
from selfmod.git.versions import History, LogEntry
from selfmod.models.interface import Notice
from selfmod.state.records import Records
from selfmod.turn import pending
from selfmod.turn.approval import Policy, Subject, settle
from selfmod.turn.events import Events
from selfmod.turn.proposal import Origin, Proposal

_MOST_LINES = 40
_MOST_VERSIONS = 200
_MOST_BYTES = 200_000_000  # of all the versions that are compared


@dataclass(frozen=True)
class _Offers:
    untold: tuple[str, ...] = ()  # IDs of pending proposals


class Restorable(Subject, Protocol):
    """A subject whose pending proposals can be made whole again."""

    path: Path
    records: Records
    claimed: str | None

    def restored(self, stored: Proposal) -> Proposal: ...


def older_original(history: History, content: bytes) -> LogEntry | None:
    """The version that `content` differs least from, unless that is the latest."""
    most = max(min(_MOST_VERSIONS, _MOST_BYTES // (len(content) + 1)), 2)
    with closing(history.entries()) as listed:
        entries = list(islice(listed, most))
    lines = Counter(content.splitlines())
    with closing(history.blobs([entry.commit for entry in entries])) as blobs:
        distances = [_distance(lines, Counter(blob.splitlines())) for blob in blobs]
    nearest = min(range(len(entries)), key=distances.__getitem__, default=0)
    return entries[nearest] if nearest else None


def _distance(one: Counter[bytes], other: Counter[bytes]) -> int:
    """How many words only one of two files has."""
    first, second = (
        Counter(re.findall(rb"[\w\x80-\xff]+", b"\n".join(lines.elements())))
        for lines in (one - other, other - one)
    )
    return (first - second).total() + (second - first).total()


def origin_for(name: str, original: LogEntry) -> Origin:
    return Origin(f"Bring back what {name} got after {original.time:%Y-%m-%d %H:%M}", "repair")


def set_aside(subject: Restorable, proposal: Proposal) -> None:
    """Store an offer as pending, since any process may be the one that commits the edit."""
    if not proposal.is_idle:
        untold = subject.records.load("overwritten", _Offers).untold
        identifier = pending.add(subject.path, proposal)
        subject.records.save("overwritten", _Offers((*untold, identifier)))


def offer_back(subject: Restorable, can_ask: bool) -> Events[tuple[str, ...]]:
    """Make each stored offer, once. Returns what was said, where nobody could be asked."""
    if not (untold := subject.records.load("overwritten", _Offers).untold):
        return ()
    said = []
    for entry in [entry for entry in pending.of_program(subject.path) if entry.id in untold]:
        cause = "An edit by hand undid recent changes, as an editor's old copy would."
        try:
            proposal = subject.restored(entry.proposal)
            if can_ask:
                yield Notice(f"{cause} Approve this to bring them back:")
                yield from _ask(subject, entry.id, proposal)
                continue
        except SelfmodError as error:
            yield Notice(f"{cause} {error}")
            continue
        lines = proposal.summary()
        more = ["and more"] * (len(lines) > _MOST_LINES)
        offer = f"{cause} `selfmod pending approve {entry.id}` brings them back:"
        said.append("\n".join([offer, *lines[:_MOST_LINES], *more]))
        yield Notice(said[-1])
    subject.records.save("overwritten", _Offers())
    return tuple(said)


def _ask(subject: Restorable, identifier: str, proposal: Proposal) -> Events[None]:
    subject.claimed = identifier
    try:
        outcome = yield from settle(subject, replace(proposal, is_free=False), Policy())
    finally:
        subject.claimed = None
    pending.remove(identifier)
    yield Notice("They are back." if outcome.commit else "They stay in the history only.")
