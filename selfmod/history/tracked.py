"""Saving a file and committing it as one step, which a crash cannot split for long.

A journal in `.git` names the step before it starts. Whoever next takes the lock finishes it.
"""

import getpass
import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from selfmod.errors import SelfmodError
from selfmod.history.git import GitError, GitKilled, git, git_bytes
from selfmod.history.lock import exclusive, uninterrupted
from selfmod.history.message import CommitMessage
from selfmod.history.repository import Repository
from selfmod.storage import read_record, replace_file, write_record

_JOURNAL_FORMAT = 1


class Stale(SelfmodError):
    """The file is no longer what the change was built on."""


class TrackedFile:
    """Call the other methods inside `locked()`."""

    def __init__(self, repository: Repository, path: Path) -> None:
        self.repository = repository
        self.path = path
        self._relative = path.relative_to(repository.root).as_posix()
        self._journal = repository.git_folder / "selfmod-journal"
        self._draft = path.with_name(f".{path.name}.selfmod-new")
        self._backup = path.with_name(f".{path.name}.selfmod-old")
        self._held: tuple[int, ...] = ()
        self._identity: tuple[str, ...] = ()

    @contextmanager
    def locked(self) -> Iterator[None]:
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
        """Empty if the file is as last committed. `?` or `!` means that git does not know it."""
        pathspec = self.repository.pathspec(self.path)
        return self._git("status", "--porcelain", "--ignored", "-uall", "--", pathspec)

    def committed_content(self) -> bytes:
        return git_bytes(self.repository.root, "cat-file", "blob", f"HEAD:{self._relative}")

    def commit_as_it_is(self, content: bytes, message: CommitMessage) -> str:
        with self._journalled(content, message):
            self._add("--intent-to-add")
            self._commit(message.text())
            return self._git("rev-parse", "HEAD")

    def save(self, old: bytes, new: bytes, message: CommitMessage) -> str:
        """Returns the commit. If there is none, the file is `old` again."""
        if not os.access(self.path, os.W_OK):
            raise SelfmodError(f"{self.path} is read-only. Make it writable to save changes.")
        with self._journalled(new, message):
            self._keep_backup()
            if self.path.read_bytes() != old:
                raise Stale(f"{self.path} changed while it was being saved.")
            replace_file(self.path, new, self._draft)
            try:
                self._commit(message.text())
            except (GitError, OSError):
                if self.path.read_bytes() == new:
                    os.replace(self._backup, self.path)
                raise
            return self._git("rev-parse", "HEAD")

    def _keep_backup(self) -> None:
        """Renaming a backup into place works on a full disk, where writing would not."""
        try:
            os.link(self.path, self._backup)
        except OSError:
            shutil.copy2(self.path, self._backup)

    @contextmanager
    def _journalled(self, content: bytes, message: CommitMessage) -> Iterator[None]:
        step = {
            "file": self._relative,
            "sha256": hashlib.sha256(content).hexdigest(),
            "message": message.text(),
        }
        with uninterrupted():
            write_record(self._journal, _JOURNAL_FORMAT, step)
            try:
                yield
            finally:
                self._tidy()

    def _tidy(self) -> None:
        message = self.repository.git_folder / "selfmod-message"
        for leftover in (self._draft, self._backup, message, self._journal):
            leftover.unlink(missing_ok=True)

    def _recover(self) -> None:
        step = read_record(self._journal, _JOURNAL_FORMAT)
        if step is None:
            return
        interrupted = TrackedFile(self.repository, self.repository.root / step["file"])
        interrupted._held = self._held
        with uninterrupted():
            self._clear_git_locks()
            with suppress(FileNotFoundError, GitError):  # what is left is then a hand edit
                if hashlib.sha256(interrupted.path.read_bytes()).hexdigest() == step["sha256"]:
                    interrupted._add()
                    interrupted._commit(step["message"])
            interrupted._tidy()

    def _clear_git_locks(self) -> None:
        """Those made since the journal. Our git shared our lock, so it is dead by now."""
        with suppress(FileNotFoundError):
            since = self._journal.stat().st_mtime_ns
            for lock in self.repository.git_locks():
                with suppress(FileNotFoundError):
                    if lock.stat().st_mtime_ns >= since:
                        lock.unlink()

    def _add(self, *options: str) -> None:
        self._git("add", "--force", *options, "--", self.repository.pathspec(self.path))

    def _commit(self, message: str) -> None:
        file = self.repository.git_folder / "selfmod-message"
        file.write_text(message, encoding="utf-8")
        options = "--quiet", "--only", "--cleanup=verbatim", f"--file={file}"
        pathspec = self.repository.pathspec(self.path)
        try:
            settings = "-c", "i18n.commitEncoding=UTF-8", *self._identity
            self._git_once(*settings, "commit", *options, "--", pathspec)
        except GitKilled as error:
            if not self._is_in_head():
                raise GitError(f"{error} Nothing was saved.") from error
            with suppress(GitError):
                self._add()  # git moves the branch first, and the index after it
        except GitError as error:
            if not self._identity and (identity := self._stand_in_identity()):
                self._identity = identity
                self._commit(message)
            elif not self._is_in_head():
                raise GitError(
                    f"git refused the commit in {self.repository.root}, so nothing was saved. "
                    f"Mend what it reports and try again:\n{error}"
                ) from error

    def _stand_in_identity(self) -> tuple[str, ...]:
        """For someone who has never told git their name."""
        with suppress(GitError):
            self._git("var", "GIT_AUTHOR_IDENT")
            self._git("var", "GIT_COMMITTER_IDENT")
            return ()
        login = "selfmod"
        with suppress(KeyError, OSError):
            login = getpass.getuser()
        settings: list[str] = []
        for key, stand_in in (("user.name", login), ("user.email", f"{login}@localhost")):
            value = self._git("config", "--default", "", "--get", key)
            settings += ["-c", f"{key}={value or stand_in}"]
        return tuple(settings)

    def _is_in_head(self) -> bool:
        """git can fail after it has committed, or because there is nothing to commit."""
        with suppress(GitError):
            committed = self._git("rev-parse", f"HEAD:{self._relative}")
            return committed == self._git("hash-object", "--", self._relative)
        return False

    def _git(self, *arguments: str) -> str:
        """Ctrl-C may stop a commit, but not the steps that learn or tidy what came of it."""
        with suppress(GitKilled):
            return self._git_once(*arguments)
        return self._git_once(*arguments)

    def _git_once(self, *arguments: str) -> str:
        try:
            return git(self.repository.root, *arguments, keep_open=self._held)
        except GitKilled:
            self._clear_git_locks()
            raise
