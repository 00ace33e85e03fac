"""Writing commits anew, and making git drop the old ones."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from selfmod.git.objects import Commit
from selfmod.git.repository import Repository

# PART: Writing commits anew, with `git fast-import`. No branch moves here.

_SCRATCH_REF = b"refs/selfmod/rewriting"


class Rewriter:
    """Each commit holds the one file. Once it is closed, `hashes` has the new for each old."""

    def __init__(self, stream: IO[bytes], relative: str) -> None:
        self._stream = stream
        self._path = b'"%s"' % re.sub(
            rb'["\\\n]', lambda found: b"\\%03o" % found[0][0], os.fsencode(relative)
        )
        self.marks: dict[str, str] = {}
        self.hashes: dict[str, str] = {}

    def blob(self, old: str, content: bytes) -> None:
        """Stands for `old` in the commits that follow."""
        self._stream.write(b"blob\nmark %s\n%s" % (self._mark(old), _data(content)))

    def commit(self, old: Commit, text: str, file: tuple[str, str] | None) -> None:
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


# PART: Making git drop everything that no branch or tag reaches.

QUARANTINE = "selfmod-incoming"
_LEFTOVERS = (
    "ORIG_HEAD FETCH_HEAD AUTO_MERGE REBASE_HEAD *_EDITMSG *_MSG fast_import_crash_* gc.log "
    f"rr-cache lost-found {QUARANTINE} objects/info/commit-graph* objects/pack/multi-pack-index*"
)


def purge(repository: Repository, keep_open: Sequence[int]) -> None:
    """Safe to stop at any point, and to run again."""
    for path in [path for each in _LEFTOVERS.split() for path in repository.git_folder.glob(each)]:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    for command in (
        "update-index --clear-resolve-undo",
        "reflog expire --expire=now --expire-unreachable=now --all",
        "repack -a -d -l -q",
        "prune --expire=now",
    ):
        repository.git(*command.split(), keep_open=keep_open)
