"""Recognising a file whose content an agent has handled before."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from selfmod.folder.agent.ledger import FileRecord, JourneyStep, Ledger
from selfmod.folder.files import joined
from selfmod.text import shown_path

# Not a touch, which cannot be told from the same file being saved over the copy.
_AGAIN = "(again)"
HANDLE_ANYWAY = f'To have it handled anyway, give it a new name with "{_AGAIN}" in it.'
_BLOCK, _MOST_BLOCKS = 1_000_000, 256


def digest_of(path: Path, mark: str) -> str:
    """What a file's content is known by. That is its mark, unless the mark is a size and a time.

    Past 256 MB, only that much is read, in blocks from the file's start to its end.
    """
    if ":" not in mark:
        return mark
    size = path.stat().st_size
    digest, last = hashlib.sha256(str(size).encode()), max(size - _BLOCK, 0)
    with path.open("rb") as file:
        for start in (*range(0, last, max(_BLOCK, size // _MOST_BLOCKS)), last):
            digest.update(os.pread(file.fileno(), _BLOCK, start))
    return digest.hexdigest()[:32]


def recognised(
    ledger: Ledger, agent: Path, path: Path, digest: str, entry: FileRecord, old: FileRecord | None
) -> FileRecord:
    """The entry for a file's turn, with the state `copy` if the agent is to leave the file."""
    if entry.is_exempt:
        return entry
    earlier = list(earlier_steps(ledger, agent, digest, entry.journey))
    is_edit = old is not None and old.mark != entry.mark
    is_edited_back = is_edit and any(joined(agent, step.place) == path for step in earlier)
    is_asked_for = says_again(path) and all(agent / step.file != path for step in earlier)
    if is_edited_back or is_asked_for:
        return replace(entry, is_exempt=True)
    if not earlier:
        return entry
    first = min(earlier, key=lambda step: step.time)
    when = f"{datetime.fromtimestamp(first.time):%Y-%m-%d %H:%M}"
    reason = f"It is a copy of {first.file}, which {agent.name} handled on {when}, so it is left."
    return replace(entry, state="copy", reason=shown_path(reason))


def says_again(path: Path) -> bool:
    """Whether a file's name asks for it to be handled, though its content has been."""
    return _AGAIN in path.name.lower()


def earlier_steps(ledger: Ledger, agent: Path, digest: str, own: str) -> Iterator[JourneyStep]:
    """The agent's turns at this content that were not undone, on journeys other than `own`."""
    for journey in ledger.journeys_with(agent, digest):
        steps = ledger.steps_of(journey) if journey != own else []
        if not is_undone(steps):
            yield from (step for step in steps if step.agent == agent and not step.is_undone)


def is_undone(steps: list[JourneyStep]) -> bool:
    """Whether a journey has versions, and all of them were taken back."""
    return {step.is_undone for step in steps if step.is_saved} == {True}
