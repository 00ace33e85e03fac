"""Changing several files and committing them as one step.

A journal lists the steps before the first is taken. If there is then no commit, whoever next takes
the lock takes them all back. What a step displaces goes to the trash, and stays there unless git
holds it.
"""

import json
import os
import shutil
import stat
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from selfmod.errors import SelfmodError
from selfmod.folder import files as disk
from selfmod.folder.draft import DraftChange, FolderDraft
from selfmod.git.lock import uninterrupted
from selfmod.git.message import CommitMessage
from selfmod.git.repository import require_settled
from selfmod.git.tracked_file import Stale
from selfmod.git.tracked_folder import TrackedFolder
from selfmod.storage import (
    copy_permissions,
    load_record,
    make_folder,
    private_opener,
    replace_file,
    save_record,
    tighten,
    write_private,
)

_JOURNAL_FORMAT = 1
_STAGE = f"{disk.OWN}/new"


@dataclass(frozen=True)
class _FileOperation:
    """One move of a file. With `kept`, it replaces `target`, which is first linked there."""

    source: str
    target: str
    kept: str = ""
    mark: str = ""  # of the new content


@dataclass(frozen=True)
class _Journal:
    """A save that is under way: the version's id, the commit before it, and its steps."""

    folder: str
    id: str
    head: str
    in_git: list[str]
    steps: list[_FileOperation]


def trash_path(version: str, path: str) -> str:
    """Where a version keeps the file that it displaced."""
    return f"{disk.OWN}/trash/{version}/{path.replace('../', '__/')}"


class Saver:
    """Saves drafts of one folder. Call its methods while the folder is locked."""

    def __init__(self, tracked: TrackedFolder) -> None:
        self._tracked, self._root = tracked, tracked.path
        self._journal_file = tracked.repository.git_folder / "selfmod-folder-journal"

    def save(self, draft: FolderDraft, message: CommitMessage, in_git: Collection[str]) -> str:
        """Makes the draft's changes and returns their commit. git is to hold the paths `in_git`."""
        require_settled(self._tracked.repository)
        changes = draft.changes()
        private = [change for change in changes if not all(path in in_git for path in change.paths)]
        listed = [
            [change.before, change.after, change.after and draft.mark(change.after)]
            for change in private
        ]
        files = json.dumps(listed, separators=(",", ":")).replace(" ", "\\u0020")
        message = replace(message, files=files if private else "")
        with uninterrupted():
            steps = self._staged(changes, message.id)
            journal = _Journal(
                str(self._root), message.id, self._tracked.head(), sorted(in_git), steps
            )
            self._require_as_seen(draft, changes)
            renamed = self._renamed_folders(changes)
            with self._journalled(journal):
                for number, step in enumerate(steps):
                    self._take(step)
                    self._done(number).touch(0o600)
                for folder, mode in renamed.items():
                    folder.chmod(mode)
                return self._tracked.commit(in_git, message)

    def commit_as_they_are(self, paths: Collection[str], message: CommitMessage) -> None:
        """Commits files without changing them. The journal is for git's locks and its index."""
        journal = _Journal(str(self._root), message.id, self._tracked.head(), sorted(paths), [])
        with uninterrupted(), self._journalled(journal):
            self._tracked.commit(paths, message)

    @contextmanager
    def _journalled(self, journal: _Journal) -> Iterator[None]:
        save_record(self._journal_file, _JOURNAL_FORMAT, journal)
        try:
            yield
        except BaseException:
            self._end_interrupted(journal)
            raise
        self._end(journal, is_saved=True)

    def _staged(self, changes: list[DraftChange], version: str) -> list[_FileOperation]:
        """Stages new content. Returns the steps: what leaves a name, takes one, then replaces."""
        self._clear_stage()
        make_folder(self._root / _STAGE)
        if not (ignore := self._root / disk.OWN / ".gitignore").exists():
            write_private(ignore, b"*\n")
        vacated = {change.before for change in changes if change.before != change.after}
        leaving, arriving, swaps = [], [], []
        for number, change in enumerate(changes):
            before, after, trash = change.before, change.after, trash_path(version, change.before)
            staged = f"{_STAGE}/{number}"
            if change.content is not None:
                self._stage(staged, change.content, before)
                mark = disk.mark_of_content(change.content)
                if before == after:
                    swaps.append(_FileOperation(staged, after, trash, mark))
                    continue
                leaving += [_FileOperation(before, trash)] if before else []
                arriving.append(_FileOperation(staged, after, mark=mark))
            elif after and after in vacated:
                leaving.append(_FileOperation(before, staged))
                arriving.append(_FileOperation(staged, after))
            else:
                leaving.append(_FileOperation(before, after or trash))
        return [*leaving, *arriving, *swaps]

    def _stage(self, staged: str, content: bytes, like: str) -> None:
        path, old = self._root / staged, self._root / like
        if like and not os.access(old, os.W_OK):
            raise SelfmodError(f"{old} is read-only. Make it writable to save changes.")
        with open(path, "xb", opener=private_opener) as file:
            file.write(content)
            file.flush()
            if like:
                copy_permissions(old, file.fileno())
            os.fsync(file.fileno())

    def _renamed_folders(self, changes: list[DraftChange]) -> dict[Path, int]:
        """Each new folder that takes all of an old one's files, with the old one's mode."""
        moves = [
            (change.before, change.after) for change in changes if change.before and change.after
        ]
        pairs = {
            (self._root / old, self._root / new)
            for before, after in moves
            for old, new in zip(Path(before).parents[:-1], Path(after).parents[:-1], strict=False)
        }
        leaving = {
            self._root / change.before for change in changes if change.before != change.after
        }
        return {
            new: stat.S_IMODE(old.stat().st_mode)
            for old, new in sorted(pairs)
            if not new.exists() and all(path in leaving or path.is_dir() for path in old.rglob("*"))
        }

    def _require_as_seen(self, draft: FolderDraft, changes: list[DraftChange]) -> None:
        for path in (path for change in changes for path in change.paths):
            if disk.mark_of(self._root / path) != draft.marks.get(path, ""):
                raise Stale(f"{path} changed while it was being saved.")

    def _take(self, step: _FileOperation) -> None:
        source, target = self._root / step.source, self._root / step.target
        if not step.kept:
            make_folder(target.parent)
            return disk.move(source, target)
        kept = self._root / step.kept
        make_folder(kept.parent)
        try:
            os.link(target, kept)
        except OSError:
            replace_file(kept, target.read_bytes())
        return os.replace(source, target)

    def _done(self, number: int) -> Path:
        return self._root / _STAGE / f"done-{number}"

    def recover(self) -> None:
        """Ends the save that the journal tells of, if there is one."""
        if not (own := self._root / disk.OWN).is_symlink():
            tighten(own)  # the trash may have been made open to others
        if journal := load_record(self._journal_file, _JOURNAL_FORMAT, _Journal):
            folder = Path(journal.folder)  # another in the same repository, unless that has moved
            is_shared = folder.is_relative_to(self._tracked.repository.root)
            saver = Saver(self._tracked.beside(folder)) if is_shared else self
            with uninterrupted():
                self._tracked.repository.clear_locks(since=self._journal_file)
                saver._end_interrupted(journal)

    def _end_interrupted(self, journal: _Journal) -> None:
        is_saved = self._tracked.has_since(journal.head, journal.id)
        if not is_saved:
            self._take_back(journal.steps)
        self._tracked.reset_index(journal.in_git)
        self._end(journal, is_saved)

    def _take_back(self, steps: list[_FileOperation]) -> None:
        begun = next((at for at in range(len(steps)) if not self._done(at).exists()), len(steps))
        for number in reversed(range(min(begun + 1, len(steps)))):
            self._done(number).unlink(missing_ok=True)
            self._reverse(steps[number])

    def _reverse(self, step: _FileOperation) -> None:
        """Takes back a step that is done, half done or not begun. A later edit is left alone."""
        source, target = self._root / step.source, self._root / step.target
        is_ours = not step.mark or disk.mark_of(target) == step.mark
        if step.kept:
            if is_ours and (self._root / step.kept).exists():
                os.replace(self._root / step.kept, target)
            return
        with suppress(OSError):
            disk.partial_copy(target).unlink()
        if os.path.lexists(source):
            if disk.are_identical(source, target):
                target.unlink()
        elif is_ours and os.path.lexists(target):
            disk.move(target, source)

    def _end(self, journal: _Journal, is_saved: bool) -> None:
        for step in journal.steps:
            is_trashed = step.kept or step.target == trash_path(journal.id, step.source)
            trash = self._root / (step.kept or step.target)
            is_in_git = (step.target if step.kept else step.source) in journal.in_git
            is_unused = step.kept and disk.are_identical(trash, self._root / step.target)
            if is_trashed and (is_in_git if is_saved else is_unused):
                trash.unlink(missing_ok=True)
            if is_trashed:
                self._drop_empty_folders(step.kept or step.target)
            if is_in_git or not is_saved:
                self._drop_empty_folders(step.source if is_saved else step.target)
        self._journal_file.unlink()
        self._clear_stage()

    def _drop_empty_folders(self, path: str) -> None:
        """Removes the empty folders above a path, but for the one at the top."""
        if not path.startswith(("../", _STAGE)):
            top = self._root / path.partition("/")[0]
            disk.remove_empty_folders((self._root / path).parent, top)

    def _clear_stage(self) -> None:
        shutil.rmtree(self._root / _STAGE, ignore_errors=True)
