"""Saving a file and committing it as one step, which a crash cannot split for long.

A journal in `.git` names the step before it starts. Whoever next takes the lock finishes it.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from selfmod.errors import SelfmodError
from selfmod.git import packing
from selfmod.git.command import GitError, GitKilled, git_bytes
from selfmod.git.lock import exclusive, uninterrupted
from selfmod.git.message import CommitMessage
from selfmod.git.objects import purge
from selfmod.git.repository import Repository, require_settled, stand_in_identity
from selfmod.storage import load_record, replace_file, save_record, write_private

_JOURNAL_FORMAT = 1
Moves = dict[str, tuple[str, str]]  # for each ref, its old and new hash. No new hash deletes it.


class Stale(SelfmodError):
    """The file is no longer what the change was built on."""


class Unfinished(SelfmodError):
    """A step got only part of the way. The journal stays, so that the next start goes on."""


@dataclass(frozen=True)
class _SaveStep:
    """The journal's record: a commit to make with `message`, or refs to move."""

    file: str
    sha256: str  # of the file's new content
    message: str | None = None
    moves: Moves | None = None
    erases: bool | None = None


class TrackedFile:
    """A file in a repository. Call the methods that change either inside `locked()`."""

    def __init__(self, repository: Repository, path: Path) -> None:
        self.repository = repository
        self.path = path
        self._relative = repository.relative(path)
        self._journal = repository.git_folder / "selfmod-journal"
        self._draft = path.with_name(f".{path.name}.selfmod-new")
        self._backup = path.with_name(f".{path.name}.selfmod-old")
        self._held: tuple[int, ...] = ()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the repository's lock, and first finish any step that was interrupted."""
        if self._held:
            yield
            return
        with exclusive(self.repository.git_folder / "selfmod-lock") as descriptor:
            self._held = (descriptor,)
            try:
                self._recover()
                yield
            finally:
                self._held = ()

    def status(self) -> str:
        """git's status line: empty if it is as last committed, `?` or `!` if git lacks it."""
        pathspec = self.repository.pathspec(self.path)
        return self._git("status", "--porcelain", "--ignored", "-uall", "--", pathspec)

    def committed_content(self) -> bytes:
        return git_bytes(self.repository.root, "cat-file", "blob", f"HEAD:{self._relative}")

    def commit_as_it_is(self, content: bytes, message: CommitMessage) -> str:
        """Commit the file, which holds `content` already, and return the commit."""
        self.repository.commit_named("HEAD")  # a lost branch must not start again from nothing
        with self._journalled(content, message.text()):
            self._add("--intent-to-add")
            self._commit(message.text())
            return self._git("rev-parse", "HEAD")

    def save(self, old: bytes, new: bytes, message: CommitMessage) -> str:
        """Replace `old` by `new` and return the commit. If there is none, it is `old` again."""
        with self._journalled(new, message.text()):
            with self._replaced(old, new):
                self._commit(message.text())
            return self._git("rev-parse", "HEAD")

    def move(self, old: bytes, new: bytes, moves: Moves, erases: bool = False) -> None:
        """Write `new`, and move refs to commits that exist, of which HEAD's holds `new`.

        With `erases`, git drops whatever the refs leave behind.
        """
        with self._journalled(new, moves=moves, erases=erases):
            with self._replaced(old, new):
                self._move_refs(moves)
            self._finish_move(erases)

    def finish_interrupted(self) -> None:
        if self._journal.exists():
            with self.locked():
                pass

    @contextmanager
    def _replaced(self, old: bytes, new: bytes) -> Iterator[None]:
        """Put `new` in the file's place, and `old` back if what follows fails."""
        if not os.access(self.path, os.W_OK):
            raise SelfmodError(f"{self.path} is read-only. Make it writable to save changes.")
        self._keep_backup()
        if self.path.read_bytes() != old:
            raise Stale(f"{self.path} changed while it was being saved.")
        replace_file(self.path, new, self._draft)
        try:
            yield
        except (GitError, OSError):
            if self.path.read_bytes() == new:
                os.replace(self._backup, self.path)
            raise

    def _move_refs(self, moves: Moves) -> None:
        """Move them in one transaction. A ref that has moved already is left out."""
        now = {ref: self._git("for-each-ref", "--format=%(objectname)", ref) for ref in moves}
        orders = [
            f"update {ref} {new} {old}\n" if new else f"delete {ref} {old}\n"
            for ref, (old, new) in moves.items()
            if now[ref] != new
        ]
        try:
            self._git_once(
                "update-ref", "-m", "selfmod", "--stdin", feed=os.fsencode("".join(orders))
            )
        except GitKilled:
            self._move_refs(moves)

    def _finish_move(self, erases: bool) -> None:
        try:
            self._git("reset", "--quiet", "HEAD", "--", self.repository.pathspec(self.path))
            if erases:
                self._backup.unlink(missing_ok=True)
                purge(self.repository, self._held)
        except (SelfmodError, OSError) as error:
            self.repository.clear_locks(since=self._journal)
            raise Unfinished(
                f"The new history is in place, but git could not clear away the old: {error}\n"
                "Once that is mended, the next selfmod command on this program finishes the work."
            ) from error

    def _keep_backup(self) -> None:
        """Keep the old file, since renaming it back works on a full disk and writing does not."""
        try:
            os.link(self.path, self._backup)
        except OSError:
            shutil.copy2(self.path, self._backup)

    @contextmanager
    def _journalled(
        self,
        content: bytes,
        message: str | None = None,
        moves: Moves | None = None,
        erases: bool | None = None,
    ) -> Iterator[None]:
        require_settled(self.repository)
        step = _SaveStep(
            self._relative, hashlib.sha256(content).hexdigest(), message, moves, erases
        )
        fields = {name: value for name, value in vars(step).items() if value is not None}
        with uninterrupted():
            save_record(self._journal, _JOURNAL_FORMAT, fields)
            try:
                yield
            except Unfinished:
                raise
            except BaseException:
                self._tidy()
                raise
            self._tidy()
            packing.start_if_due(self.repository, len(content))

    def _tidy(self) -> None:
        message = self.repository.git_folder / "selfmod-message"
        for leftover in (self._draft, self._backup, message, self._journal):
            leftover.unlink(missing_ok=True)

    def _recover(self) -> None:
        step = load_record(self._journal, _JOURNAL_FORMAT, _SaveStep)
        if step is None:
            return
        interrupted = TrackedFile(self.repository, self.repository.root / step.file)
        interrupted._held = self._held
        self.repository.commit_named("HEAD")  # while git cannot read it, the journal must stay
        with uninterrupted():
            self.repository.clear_locks(since=self._journal)
            with suppress(FileNotFoundError, GitError):  # what is left is then a hand edit
                interrupted._resume(step)
            interrupted._tidy()

    def _resume(self, step: _SaveStep) -> None:
        is_written = hashlib.sha256(self.path.read_bytes()).hexdigest() == step.sha256
        if step.moves is not None:
            moved = (
                self.repository.commit_named(ref) == new for ref, (_, new) in step.moves.items()
            )
            if is_written or any(moved):
                self._move_refs(step.moves)
                self._finish_move(bool(step.erases))
        elif is_written and step.message is not None:
            self._add()
            self._commit(step.message)

    def _add(self, *options: str) -> None:
        self._git("add", "--force", *options, "--", self.repository.pathspec(self.path))

    def _commit(self, message: str, identity: tuple[str, ...] = ()) -> None:
        file = self.repository.git_folder / "selfmod-message"
        write_private(file, message.encode())
        options = "--quiet", "--only", "--cleanup=verbatim", f"--file={file}"
        pathspec = self.repository.pathspec(self.path)
        try:
            settings = "-c", "i18n.commitEncoding=UTF-8", *identity
            self._git_once(*settings, "commit", *options, "--", pathspec)
        except GitKilled as error:
            if not self._is_in_head():
                raise GitError(f"{error} Nothing was saved.") from error
            with suppress(GitError):
                self._add()  # git moves the branch first, and the index after it
        except GitError as error:
            if not identity and (stand_in := stand_in_identity(self.repository)):
                self._commit(message, stand_in)
            elif not self._is_in_head():
                raise GitError(
                    f"git refused the commit in {self.repository.root}, so nothing was saved. "
                    f"Mend what it reports and try again:\n{error}"
                ) from error

    def _is_in_head(self) -> bool:
        """Whether HEAD has the file. git can fail after committing, or with nothing to commit."""
        with suppress(GitError):
            committed = self._git("rev-parse", f"HEAD:{self._relative}")
            return committed == self._git("hash-object", "--", self._relative)
        return False

    def _git(self, *arguments: str) -> str:
        """Run git, again if it is killed: Ctrl-C may stop a commit, but not the tidying up."""
        with suppress(GitKilled):
            return self._git_once(*arguments)
        return self._git_once(*arguments)

    def _git_once(self, *arguments: str, feed: bytes | None = None) -> str:
        try:
            return self.repository.git(*arguments, keep_open=self._held, feed=feed)
        except GitKilled:
            self.repository.clear_locks(since=self._journal)
            raise
