"""Which versions stand, after the undos and redos that came later."""

from collections.abc import Iterator
from contextlib import closing
from itertools import takewhile

from selfmod.errors import SetupError
from selfmod.history.identity import author_if_shared
from selfmod.history.state import shallowness
from selfmod.history.versions import History, LogEntry


def version_to_undo(history: History, version: str | None) -> LogEntry:
    """With none named, the latest change that stands, so that undoing twice steps further back."""
    entry = history.find(version) if version is not None else _latest_change(history)
    if len(entry.parents) > 1:
        raise SetupError(
            f"Two histories meet in {entry}, and it has no change of its own to undo. "
            "Give the number of a version from either side: `log` lists them."
        )
    if not entry.parents:
        raise nothing_before(history, entry)
    if version is None and author_if_shared(history.repository) not in ("", entry.author):
        raise SetupError(
            f"The last version is {entry.author}'s: {entry}. "
            "To undo that one, or an earlier one of yours, give its number."
        )
    return entry


def nothing_before(history: History, entry: LogEntry) -> SetupError:
    first = f"There is nothing before {entry}, so it cannot be undone."
    return SetupError(f"{first} {shallowness(history.repository)}".strip())


def undoer_of(history: History, entry: LogEntry) -> LogEntry | None:
    """The undo that has taken this version back, if it stands and no `undo --to` came after it."""
    later = takewhile(
        lambda other: other.number > entry.number and not other.message.restores, _standing(history)
    )
    return next((undo for undo in later if entry.is_named(undo.message.undoes)), None)


def _standing(history: History) -> Iterator[LogEntry]:
    """Newest first. A version that was undone does not count, even if it is an undo itself."""
    undone: list[str] = []
    with closing(history.entries()) as entries:
        for entry in entries:
            if not any(map(entry.is_named, undone)):
                undone += filter(None, [entry.message.undoes])
                yield entry


def _latest_change(history: History) -> LogEntry:
    changes = (
        entry
        for entry in _standing(history)
        if entry.message.kind != "forget" and not _takes_back(history, entry)
    )
    return next(changes, None) or history.find(None)


def _takes_back(history: History, entry: LogEntry) -> bool:
    """An undo does. An undo of an undo is a change again."""
    commit = history.commit_of(entry.message.undoes)
    target = history.find(commit) if commit else entry
    return target.number < entry.number and not _takes_back(history, target)
