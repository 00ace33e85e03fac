"""Committing some of the files of a folder, and leaving every other file as it is."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from selfmod.git.command import GitError, GitKilled, git_bytes, literal
from selfmod.git.lock import exclusive
from selfmod.git.message import CommitMessage
from selfmod.git.repository import Repository, stand_in_identity
from selfmod.storage import write_private

OWN_COMMIT = "SELFMOD_OWN_COMMIT"  # tells `check`, as a git hook, not to stand in the way
_FROM_INPUT = "--pathspec-from-file=-", "--pathspec-file-nul"


class TrackedFolder:
    """A folder in a repository. Paths are relative to it. Change it only inside `locked()`."""

    def __init__(self, repository: Repository, path: Path) -> None:
        self.repository, self.path = repository, path
        self.prefix = "" if path == repository.root else f"{repository.relative(path)}/"
        self.held: tuple[int, ...] = ()
        self._identity: tuple[str, ...] | None = None

    @contextmanager
    def locked(self) -> Iterator[None]:
        with exclusive(self.repository.git_folder / "selfmod-lock") as descriptor:
            self.held = (descriptor,)
            try:
                yield
            finally:
                self.held = ()

    def beside(self, path: Path) -> "TrackedFolder":
        """Another folder of the same repository, under the same lock."""
        other = TrackedFolder(self.repository, path)
        other.held = self.held
        return other

    def head(self) -> str:
        return self.repository.commit_named("HEAD")

    def has_since(self, head: str, version: str) -> bool:
        """Whether a commit after `head` has this id."""
        after = [f"^{head}"] if head else []
        grep = f"--grep=^Selfmod-Id: {version}$"
        return bool(self.head() and self._git("rev-list", "-1", grep, "HEAD", *after, "--"))

    def out_of_reach(self, paths: Collection[str]) -> set[str]:
        """The paths that git ignores, or that belong to another repository inside this one."""
        nested = {path for path in paths if self._is_nested(path)}
        feed = _joined(f"./{self.prefix}{path}" for path in paths if path not in nested)
        try:
            ignored = self._git("check-ignore", "--stdin", "-z", feed=feed).split("\0")
        except GitError as error:
            if error.means_no:
                return nested
            raise
        return nested | {name.removeprefix(f"./{self.prefix}") for name in ignored if name}

    def _is_nested(self, path: str) -> bool:
        folders = Path(path).parents[:-1]
        return any(os.path.lexists(self.path / folder / ".git") for folder in folders)

    def unsaved(self, paths: Collection[str]) -> dict[str, str]:
        """The files at or under these paths that differ from the last commit, each with a sign."""
        pathspecs = [literal(self.prefix + path) for path in paths]
        if len(pathspecs) > 100:
            pathspecs = [literal(self.prefix or ".")]
        options = "--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules"
        listed = self._git("status", *options, "--", *pathspecs) if paths else ""
        signs = {}
        for entry in filter(None, listed.split("\0")):
            path = entry[3:].removeprefix(self.prefix)
            is_meant = path in paths or any(str(folder) in paths for folder in Path(path).parents)
            if is_meant and not path.endswith("/") and entry[:2] != "AD":
                is_there = os.path.lexists(self.path / path)
                signs[path] = "-" if not is_there else "+" if {*entry[:2]} & {*"?A"} else "~"
        return signs

    def content(self, commit: str, path: str) -> bytes:
        repository, name = self.repository, f"{commit}:{self.prefix}{path}"
        return git_bytes(
            repository.root, "cat-file", "--filters", name, variables=repository.variables
        )

    def differences(self, older: str, newer: str) -> list[tuple[str, str]]:
        """Each file's path before and after. It is empty where the file is not there."""
        options = "-r", "-z", "-M", "--name-status", "--ignore-submodules"
        within = [f"--relative={self.prefix}"] if self.prefix else []
        words = iter(self._git("diff-tree", *options, *within, older, newer).split("\0")[:-1])
        pairs = []
        for status in words:
            before = next(words)
            after = next(words) if status[0] == "R" else before
            pairs.append(("" if status == "A" else before, "" if status == "D" else after))
        return pairs

    def commit(self, paths: Collection[str], message: CommitMessage) -> str:
        """Commit these files as they are on disk. Whatever else is staged stays staged."""
        if self._identity is None:
            self._identity = stand_in_identity(self.repository)
        file = self.repository.git_folder / "selfmod-message"
        write_private(file, message.text().encode())
        options = "--quiet", "--only", "--allow-empty", "--cleanup=verbatim", f"--file={file}"
        settings = "-c", "i18n.commitEncoding=UTF-8", *self._identity
        head = self.head()
        try:
            if present := [path for path in paths if os.path.lexists(self.path / path)]:
                self._git(
                    "add", "--force", "--intent-to-add", *_FROM_INPUT, feed=self._specs(present)
                )
            named = _FROM_INPUT if paths else ()
            own = replace(self.repository, variables={**self.repository.variables, OWN_COMMIT: "1"})
            own.git(
                *settings, "commit", *options, *named, keep_open=self.held, feed=self._specs(paths)
            )
        except GitError as error:
            if isinstance(error, GitKilled):
                self.repository.clear_locks(since=file)
            if not self.has_since(head, message.id):
                raise GitError(
                    f"git refused the commit in {self.repository.root}, so nothing was saved. "
                    f"Mend what it reports and try again:\n{error}"
                ) from error
        finally:
            file.unlink(missing_ok=True)
        return self.head()

    def reset_index(self, paths: Collection[str]) -> None:
        """Match the index to HEAD. git moves the branch first, and may be stopped after that."""
        files = ((path, self.path / path) for path in paths)
        empty = [path for path, file in files if os.path.isfile(file) and not file.stat().st_size]
        with suppress(GitError):
            if empty:  # `reset` leaves these intent-to-add, and the next commit would drop them
                options = "--cached", "--force", "--quiet", "--ignore-unmatch"
                self._git("rm", *options, *_FROM_INPUT, feed=self._specs(empty))
            if paths:
                self._git("reset", "--quiet", *_FROM_INPUT, feed=self._specs(paths))

    def _specs(self, paths: Iterable[str]) -> bytes:
        return _joined(literal(self.prefix + path) for path in paths)

    def _git(self, *arguments: str, feed: bytes | None = None) -> str:
        return self.repository.git(*arguments, keep_open=self.held, feed=feed)


def _joined(words: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(word) + b"\0" for word in words)
