"""Taking back what a version did to a folder. Later changes to the same files stay."""

import json
import os
from collections.abc import Callable
from contextlib import closing
from difflib import SequenceMatcher
from itertools import takewhile

from selfmod.errors import BadReply, SelfmodError
from selfmod.folder.draft import FolderDraft
from selfmod.folder.files import OWN, TextFile, mark_of
from selfmod.folder.saving import trash_path
from selfmod.folder.subject import Folder
from selfmod.git.versions import LogEntry, undoer_of, version_to_undo
from selfmod.turn.changes import Action
from selfmod.turn.proposal import Origin, Proposal

_ADVICE = "Undo the later work first, newest first, in the folder where it was done."
Listed = tuple[str, str, str]  # a file's path before a version, its path after, and its mark after


def undo(folder: Folder, version: str | None) -> Proposal:
    """The proposal that takes back one version, by default the latest that can be."""
    history = folder.history()
    entry = version_to_undo(history, version)
    origin = Origin(f"Undo {entry}", "undo", undoes=entry.id)
    if undoer := undoer_of(history, entry):
        return Proposal(origin, notes=(f"Nothing is left to undo: {undoer} took it back.",))
    return _proposal(folder, [entry], entry.parents[0], origin)


def back_to(folder: Folder, version: str) -> Proposal:
    """The proposal that takes back every version after this one."""
    history = folder.history()
    entry = history.find(version)
    with closing(history.entries()) as entries:
        later = list(takewhile(lambda newer: newer != entry, entries))
    origin = Origin(f"Go back to {entry}", "undo", restores=entry.id)
    return _proposal(folder, later, entry.commit, origin)


def _proposal(folder: Folder, entries: list[LogEntry], older: str, origin: Origin) -> Proposal:
    """Takes back the `entries`, which are newest first and follow the commit `older`."""
    draft, newer = folder.draft(), entries[0].commit if entries else older
    try:
        moved = {path for entry in entries for path in restore_private(folder, draft, entry)}
        for before, after in folder.tracked.differences(older, newer):
            if moved.isdisjoint({before, after} - {""}):
                old = folder.tracked.content(older, before) if before else None
                new = folder.tracked.content(newer, after) if after else None
                _restore(draft, before, after, old, new)
    except BadReply as error:
        raise SelfmodError(
            f"{origin.request}: refused, and nothing changed. {error} {_ADVICE}"
        ) from error
    outside = [line for entry in entries for line in entry.message.changes if line.startswith("! ")]
    notes = [f"This stays done: {line[2:]}" for line in outside]
    if not draft.changes():
        notes.append("Nothing that it did to the files is left to undo.")
    return folder.propose(draft, Proposal(origin, notes=tuple(notes)))


def private_files(entry: LogEntry) -> list[Listed]:
    """What a version did to the files that git does not hold."""
    try:
        return [(str(a), str(b), str(c)) for a, b, c in json.loads(entry.message.files or "[]")]
    except (ValueError, TypeError) as error:
        raise SelfmodError(f"The record of {entry} is damaged.") from error


def restore_private(
    folder: Folder,
    draft: FolderDraft,
    entry: LogEntry,
    adjusted: Callable[[FolderDraft, Listed], Listed] = lambda _, listed: listed,
) -> set[str]:
    """Brings back the files that git does not hold, from the trash or from where they went.

    Returns their paths. `adjusted` may give a file other places than those on record.
    """
    listed = private_files(entry)
    for before, after, mark in reversed(listed):
        for path in filter(None, (before, after)):
            folder.require_within_reach(path)
        trash = trash_path(entry.message.id, before)
        was_kept = bool(before) and draft.is_file(trash)
        before, after, mark = adjusted(draft, (before, after, mark))
        is_edit = after and before in ("", after) and draft.is_file(after)
        if is_edit and draft.mark(after) != mark and (new := _kept_with(draft, after, mark)):
            old = draft.content(trash) if before else b""
            draft.put(after, without(old, new, draft.content(after), after))
            continue
        if after and draft.mark(after) != mark:
            raise BadReply(f"{after} has {'changed' if draft.mark(after) else 'gone'} since.")
        if after and was_kept and before == after:
            draft.put(before, draft.content(trash))
        elif after and before and not was_kept and before != after:
            draft.do(Action("move", (after, before)))
        else:
            if after:
                draft.do(Action("remove", (after,)))
            if before and not was_kept:
                raise BadReply(f"{before} is no longer in the trash.")
            if before:
                draft.do(Action("move", (trash, before)))
    return {path for before, after, _ in listed for path in (before, after)}


def _kept_with(draft: FolderDraft, path: str, mark: str) -> bytes | None:
    """The content that had this mark. The next version to change the file put it in the trash."""
    versions = (name.rstrip("/") for name in draft.names_in(f"{OWN}/trash"))
    kept = (trash_path(version, path) for version in versions)
    return next((draft.content(copy) for copy in kept if mark_of(draft.root / copy) == mark), None)


def _restore(
    draft: FolderDraft, before: str, after: str, old: bytes | None, new: bytes | None
) -> None:
    """Takes back git's change of one file, from `old` at `before` to `new` at `after`."""
    if os.path.islink(draft.root / (after or before)):
        raise BadReply(f"{after or before} is a link, which only git can restore.")
    now = draft.content(after) if after and draft.is_file(after) else None
    if not after and draft.is_file(before) and draft.content(before) != old:
        raise BadReply(f"Another {before} has been made since.")
    if after and now is None:
        if before:
            raise BadReply(f"{after} has been moved or removed since.")
        return
    if now is not None and new is not None and now != new:
        old = without(old or b"", new, now, after)
        before = before or after
    if after and after != before:
        draft.do(Action("move", (after, before)) if before else Action("remove", (after,)))
    if old is not None:
        draft.put(before, old)


def without(old: bytes, new: bytes, now: bytes, path: str) -> bytes:
    """`now`, less the change from `old` to `new`. Lines added beside it are no obstacle."""
    files = [file for file in map(TextFile.of, (old, new, now)) if file]
    if len(files) < 3:
        raise BadReply(f"{path} has changed since.")
    if now == old:
        return old
    first, second, third = (file.text.splitlines(keepends=True) for file in files)
    places = {
        start + step: at + step
        for start, at, size in SequenceMatcher(None, second, third, False).get_matching_blocks()
        for step in range(size)
    }
    for tag, start, end, first_start, first_end in reversed(
        SequenceMatcher(None, second, first, False).get_opcodes()
    ):
        if tag == "equal":
            continue
        lines = [places.get(at) for at in range(start, end)]
        at = lines[0] if lines else places.get(start - 1, -1 if start == 0 else None)
        at = at if lines or at is None else at + 1
        at = places.get(end) if at is None and not lines else at
        if at is None or lines != list(range(at, at + len(lines))):
            raise BadReply(f"The same lines of {path} have changed since.")
        third[at : at + len(lines)] = first[first_start:first_end]
    return files[2].rewritten("".join(third))
