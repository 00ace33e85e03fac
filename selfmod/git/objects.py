"""git's objects: reading, making and rewriting commits, and dropping them. No branch moves here."""

import os
import re
import shutil
import tempfile
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import IO

from selfmod.git import packing
from selfmod.git.command import GitError, damage_cure
from selfmod.git.message import CommitMessage
from selfmod.git.repository import Repository, stand_in_identity

_SCRATCH_REF = b"refs/selfmod/rewriting"
QUARANTINE = "selfmod-incoming"  # in .git: fetched objects that are not admitted yet
PROVENANCE = "selfmod-provenance"  # in .git: how the names of the files of that cache start
_LEFTOVERS = (
    "ORIG_HEAD FETCH_HEAD AUTO_MERGE REBASE_HEAD *_EDITMSG *_MSG fast_import_crash_* gc.log "
    f"rr-cache lost-found {QUARANTINE} objects/info/commit-graph* objects/pack/multi-pack-index* "
    f"{PROVENANCE}*"
)


@dataclass(frozen=True)
class Commit:
    """A commit as git stores it. `author` and `committer` are each a name, address and time."""

    hash: str
    parents: tuple[str, ...]
    author: bytes
    committer: bytes
    text: str

    @cached_property
    def message(self) -> CommitMessage:
        return CommitMessage.parse(self.text)


def contents(repository: Repository, names: Iterable[str] | None) -> Generator[bytes, None, None]:
    """The bytes of these objects in turn, or with None of every object in the repository."""
    feed = "".join(f"{name}\n" for name in names or ()).encode()
    options = ["--batch-all-objects", "--unordered"] if names is None else []
    with repository.process("cat-file", "--batch", "--buffer", *options, feed=feed) as process:
        assert process.stdout
        while header := process.stdout.readline().split():
            if not header[-1].isdigit():
                name, cure = header[0].decode(), damage_cure(repository.root)
                raise GitError(f"The repository is damaged: {name} is missing. {cure}")
            yield process.stdout.read(int(header[-1]) + 1)[:-1]


def blobs(repository: Repository, names: Iterable[str]) -> Generator[bytes, None, None]:
    """The bytes of each `commit:path` in turn, or nothing where there is no such file."""
    feed = os.fsencode("".join(f"{name}\n" for name in names))
    listed = repository.git("cat-file", "--batch-check=%(objectname)", feed=feed)
    found = [line if line.isalnum() else "" for line in listed.splitlines()]
    with closing(contents(repository, filter(None, found))) as stored:
        yield from (next(stored) if blob else b"" for blob in found)


def commits(repository: Repository, *selection: str) -> list[Commit]:
    """The commits that `git rev-list` would select, parents before their children."""
    listed = repository.git("rev-list", "--parents", "--date-order", "--reverse", *selection)
    families = [line.split() for line in listed.splitlines()]
    with closing(contents(repository, (family[0] for family in families))) as raw:
        return [_read(family, body) for family, body in zip(families, raw, strict=True)]


def _read(family: list[str], raw: bytes) -> Commit:
    head, _, body = raw.partition(b"\n\n")
    fields = dict(line.partition(b" ")[::2] for line in head.split(b"\n"))
    try:
        text = body.decode(fields.get(b"encoding", b"utf-8").decode(), "surrogateescape")
    except (LookupError, UnicodeError):
        text = body.decode(errors="surrogateescape")
    return Commit(family[0], tuple(family[1:]), fields[b"author"], fields[b"committer"], text)


def files(
    repository: Repository, pathspec: str, listed: list[Commit]
) -> dict[str, tuple[str, str]]:
    """For each commit that has the file: its mode and its blob. Parents must be listed first."""
    feed = "".join(" ".join([commit.hash, *commit.parents[:1]]) + "\n" for commit in listed)
    options = "--stdin", "-r", "--root", "--no-renames", "--no-abbrev"
    lines = repository.git("diff-tree", *options, "--", pathspec, feed=feed.encode()).split("\n")
    changed: dict[str, tuple[str, str]] = {}
    name = ""
    for line in lines:
        if line.startswith(":"):
            _, mode, _, blob, _ = line.split(" ", 4)
            changed[name] = mode, blob
        else:
            name = line
    found: dict[str, tuple[str, str]] = {}
    for commit in listed:
        inherited = found.get(commit.parents[0]) if commit.parents else None
        file = changed.get(commit.hash) or inherited
        if file and int(file[0]):  # a deleted file has mode 0
            found[commit.hash] = file
    return found


def merge_bases(repository: Repository, one: str, *others: str) -> list[str]:
    return repository.ask("merge-base", "--all", one, *others).split()


def make_commit(
    repository: Repository,
    parents: Sequence[str],
    message: CommitMessage,
    file: tuple[Path, bytes] | None = None,
) -> str:
    """Make a commit with chosen parents, which `git commit` cannot do, and return its hash.

    It holds what its first parent does, but for `file`.
    """
    tree = _tree(repository, parents[0], *file) if file else f"{parents[0]}^{{tree}}"
    signs = repository.ask("config", "--bool", "commit.gpgSign") == "true"
    return repository.git(
        *("-c", "i18n.commitEncoding=UTF-8", *stand_in_identity(repository)),
        *("commit-tree", tree, *["-S"] * signs),
        *(part for parent in parents for part in ("-p", parent)),
        feed=message.text().encode(),
    )


def _tree(repository: Repository, parent: str, path: Path, content: bytes) -> str:
    relative = repository.relative(path)
    blob = repository.git("hash-object", "-w", "--stdin", f"--path={relative}", feed=content)
    mode = "100755" if path.stat().st_mode & 0o100 else "100644"
    with tempfile.TemporaryDirectory(prefix="selfmod-") as folder:
        variables = {**repository.variables, "GIT_INDEX_FILE": f"{folder}/index"}
        aside = replace(repository, variables=variables)
        aside.git("read-tree", parent)
        aside.git("update-index", "--add", "--cacheinfo", mode, blob, relative)
        return aside.git("write-tree")


class Rewriter:
    """Writes commits anew through `git fast-import`, each holding only the one file.

    Once `rewriting` has ended, `hashes` has the new hash for each old one.
    """

    def __init__(self, stream: IO[bytes], relative: str) -> None:
        self._stream = stream
        self._path = b'"%s"' % re.sub(
            rb'["\\\n]', lambda found: b"\\%03o" % found[0][0], os.fsencode(relative)
        )
        self.marks: dict[str, str] = {}
        self.hashes: dict[str, str] = {}

    def blob(self, old: str, content: bytes) -> None:
        """Write content that stands for the blob `old` in the commits that follow."""
        self._stream.write(b"blob\nmark %s\n%s" % (self._mark(old), _data(content)))

    def commit(self, old: Commit, text: str, file: tuple[str, str] | None) -> None:
        """Write `old` again with this message, and the file's mode and blob if it has the file."""
        lines = [b"reset %s\n\ncommit %s" % (_SCRATCH_REF, _SCRATCH_REF)]
        lines += [b"mark " + self._mark(old.hash), b"author " + old.author]
        lines += [b"committer " + old.committer, _data(text.encode(errors="surrogateescape"))[:-1]]
        for at, parent in enumerate(old.parents):
            lines.append((b"merge " if at else b"from ") + self._name(parent))
        lines.append(b"deleteall")
        if file:
            lines.append(b"M %s %s %s" % (file[0].encode(), self._name(file[1]), self._path))
        self._stream.write(b"\n".join(lines) + b"\n\n")

    def _mark(self, old: str) -> bytes:
        self.marks[old] = f":{len(self.marks) + 1}"
        return self.marks[old].encode()

    def _name(self, old: str) -> bytes:
        return self.marks.get(old, old).encode()


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)


@contextmanager
def rewriting(repository: Repository, relative: str) -> Iterator[Rewriter]:
    with tempfile.TemporaryDirectory(prefix="selfmod-") as folder:
        marks = Path(folder, "marks")
        options = "--quiet", "--done", "--date-format=raw-permissive", f"--export-marks={marks}"
        with repository.process("fast-import", *options) as process:
            assert process.stdin
            rewriter = Rewriter(process.stdin, relative)
            yield rewriter
            process.stdin.write(b"reset %s\n\ndone\n" % _SCRATCH_REF)
        written = dict(line.split() for line in marks.read_text().splitlines())
    rewriter.hashes = {old: written[mark] for old, mark in rewriter.marks.items()}


def purge(repository: Repository, keep_open: Sequence[int]) -> None:
    """Make git drop all that no branch or tag reaches. Safe to stop at any point and run again."""
    folder = repository.git_folder
    for path in [path for pattern in _LEFTOVERS.split() for path in folder.glob(pattern)]:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    with packing.paused(repository):
        packing.remove_unfinished(repository)
        for command in (
            "update-index --clear-resolve-undo",
            "reflog expire --expire=now --expire-unreachable=now --all",
            "repack -a -d -l -q",
            "prune --expire=now",
        ):
            repository.git(*command.split(), keep_open=keep_open)
    # A git that was killed while it renamed or deleted a pack left part, which no git reads again.
    for file in list(folder.glob("objects/pack/pack-*")):
        if not (file.with_suffix(".pack").exists() and file.with_suffix(".idx").exists()):
            file.unlink(missing_ok=True)
