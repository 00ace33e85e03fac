"""The checkout as a repository of its own, from which each `cmd:` review gets a copy.

It shares nothing with the real repository, and holds only what a model elsewhere may read.
"""

import os
import shutil
import stat
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO

from selfmod.git.command import GitError, git, git_bytes, git_process
from selfmod.models.conversion.run import document_text
from selfmod.models.local_only import is_local_only
from selfmod.sweep.checkout import Checkout, is_private
from selfmod.sweep.patches import ISOLATED, LARGEST_FILE, WorkingCopy
from selfmod.sweep.scratch import scratch_folder

_DEPTH = 200  # commits
_MOST_HISTORY_BYTES = 200_000_000
_CHUNK = 1 << 20
_LEFT_OUT = b"[left out of this copy]\n"
_USER = "Reviewer <reviewer@selfmod.invalid>"
_SETTINGS = {
    "config": "[user]\nname = Reviewer\nemail = reviewer@selfmod.invalid\n[gc]\nauto = 0\n",
    "info/attributes": "* -text -filter -ident -working-tree-encoding\n",  # bytes stay as they are
    "info/exclude": "__pycache__/\nnode_modules/\n.DS_Store\n",
}
_NO_FETCH = {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1", "GIT_NO_REPLACE_OBJECTS": "1"}


class Snapshot:
    """The checkout as it is when the first copy is asked for. Threads may share it."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout, self._stack, self._lock = checkout, ExitStack(), threading.Lock()
        self._folder: Path | None = None
        self._is_closed = False

    @contextmanager
    def copy(self) -> Iterator[WorkingCopy]:
        """A throw-away copy. Raises GitError or OSError, and KeyboardInterrupt once closed."""
        with self._lock:
            if self._is_closed:
                raise KeyboardInterrupt
            if not self._folder:
                folder = self._stack.enter_context(scratch_folder())
                _build(folder, self._checkout)
                self._folder = folder
        with scratch_folder() as scratch:
            folder, index = scratch / "checkout", scratch / "index"
            shutil.copytree(self._folder / ".git", folder / ".git")
            git(folder, "read-tree", "--reset", "-u", "HEAD", variables=ISOLATED)
            shutil.copy2(folder / ".git/index", index)
            yield WorkingCopy(self._checkout, folder, self._folder / ".git", index)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._stack.close()


def _build(folder: Path, checkout: Checkout) -> None:
    """Make the repository: the files as they are on disk, on top of any history that may go."""
    kind = "sha256" if len(checkout.head) == 64 else "sha1"
    options = "--template=", "--initial-branch=main", f"--object-format={kind}"
    git(folder, "init", *options, variables=ISOLATED)
    (folder / ".git/info").mkdir()
    for name, text in _SETTINGS.items():
        with (folder / ".git" / name).open("a") as file:
            file.write(text)
    with git_process(
        folder, "fast-import", "--quiet", "--date-format=now", variables=ISOLATED
    ) as process:
        assert process.stdin
        paths, has_private = _write_files(process.stdin, checkout)
    left_out: set[str] | None = None
    if not has_private:
        with suppress(GitError):  # a partial clone lacks old versions
            left_out = _copy_history(folder, checkout, paths)
    if left_out is not None:
        _join_history(folder, checkout.head, left_out)


def _write_files(stream: IO[bytes], checkout: Checkout) -> tuple[set[str], bool]:
    """Write a commit for `git fast-import`. Returns its paths, and whether any file was private."""

    def write_data(header: str, content: bytes) -> None:
        stream.write(f"{header}\ndata {len(content)}\n".encode() + content + b"\n")

    write_data("blob", b"")  # `git add -N` would write it, while another review copies the folder
    write_data(f"commit refs/heads/main\ncommitter {_USER} now", b"The files under review\n")
    paths, has_private = set(), False
    for path in sorted(checkout.listed):
        mode, content = _entry(checkout.root, path)
        if is_private(content, checkout.scrub) or (mode and _is_marked(checkout.root / path)):
            has_private = True
        elif mode:
            quoted = "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
            write_data(f'M {mode} inline "{quoted}"', content)
            paths.add(path)
    return paths, has_private


def _is_marked(file: Path) -> bool:
    """Whether it is a PDF or a Word document that is local-only, which its bytes do not show."""
    is_document = file.suffix.lower() in (".pdf", ".docx")
    return is_document and _has_mark(file, file.lstat().st_ctime_ns)


@cache
def _has_mark(document: Path, version: int) -> bool:
    return is_local_only(document_text(document))


def _entry(root: Path, path: str) -> tuple[str, bytes]:
    """A file's mode in git and its content. There is no mode for what a copy leaves out."""
    file = root / path
    with suppress(OSError):
        status, real = file.lstat(), os.path.realpath(file)
        if stat.S_ISLNK(status.st_mode):
            target = os.readlink(file)
            first = os.path.normpath(os.path.join(os.path.dirname(path), target)).split("/")[0]
            if first not in ("", "..") and Path(real).is_relative_to(root):
                return "120000", os.fsencode(target)
        elif stat.S_ISREG(status.st_mode) and status.st_size <= LARGEST_FILE and real == str(file):
            return "100755" if status.st_mode & stat.S_IXUSR else "100644", file.read_bytes()
    return "", b""


def _copy_history(folder: Path, checkout: Checkout, paths: set[str]) -> set[str] | None:
    """Copy the latest commits with their versions of `paths`, and return the blobs left out.

    None if the history is too large, reaches outside the checkout, or has anything private. In
    that case even a message, or a version from before the mark, may tell too much.
    """
    if not checkout.head or checkout.prefix:
        return None

    def ask(*arguments: str, feed: bytes = b"") -> bytes:
        return git_bytes(checkout.root, *arguments, variables=_NO_FETCH, feed=feed)

    latest = f"--max-count={_DEPTH}", checkout.head
    columns = "--batch-check=%(objectname) %(objecttype) %(objectsize) %(rest)"
    listing = os.fsdecode(ask("cat-file", columns, feed=ask("rev-list", "--objects", *latest)))
    objects = [line.split(" ", 3) for line in listing.split("\n") if line]
    if sum(int(size) for _, _, size, _ in objects) > _MOST_HISTORY_BYTES:
        return None
    names = {name for name, *_ in objects}
    if _holds_private(checkout, names):
        return None
    left_out = {name for name, kind, _, path in objects if kind == "blob" and path not in paths}
    pack = ask("pack-objects", "--stdout", "--window=0", feed=_lines(names - left_out))
    git(folder, "index-pack", "--stdin", variables=ISOLATED, feed=pack)
    commits = map(str.split, ask("rev-list", "--parents", *latest).decode().splitlines())
    oldest = {name for name, *parents in commits if not parents or not names.issuperset(parents)}
    (folder / ".git/shallow").write_bytes(_lines(oldest))
    return left_out


def _holds_private(checkout: Checkout, objects: set[str]) -> bool:
    feed, found = _lines(objects), False
    with git_process(checkout.root, "cat-file", "--batch", variables=_NO_FETCH, feed=feed) as batch:
        assert batch.stdout
        while chunk := batch.stdout.read(_CHUNK) + batch.stdout.readline(_CHUNK):
            found = found or is_private(chunk, checkout.scrub)
    return found


def _join_history(folder: Path, parent: str, left_out: set[str]) -> None:
    """Put the files' commit on top of the history, and a stand-in for each blob left out."""

    def run(*arguments: str, feed: bytes = b"") -> str:
        return git(folder, *arguments, variables=ISOLATED, feed=feed)

    commit = run("commit-tree", "HEAD^{tree}", "-p", parent, "-m", "The files under review")
    run("update-ref", "HEAD", commit)
    stand_in = run("hash-object", "-w", "--stdin", feed=_LEFT_OUT)
    found = run("cat-file", "--batch-check", feed=_lines(left_out)).splitlines()
    missing = (line.split()[0] for line in found if line.endswith(" missing"))
    refs = {f"{stand_in} refs/replace/{name}" for name in missing}
    (folder / ".git/packed-refs").write_bytes(_lines(refs))


def _lines(texts: set[str]) -> bytes:
    return "".join(f"{text}\n" for text in sorted(texts)).encode()
