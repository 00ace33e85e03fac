"""The chunks that a program's versions have been loaded from, in memory and on disk.

On disk each is a file, named by a digest of its content and of the Python and selfmod that wrote
it. So one that is damaged or out of date is simply not used, and its chunk is compiled again.
"""

import hashlib
import marshal
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from weakref import WeakKeyDictionary, WeakSet

from selfmod.program.literals import CompiledChunk, LargeLiteral
from selfmod.source.syntax.chunks import Chunk
from selfmod.state.records import Records
from selfmod.storage import make_folder, write_private

_PACKAGE = Path(__file__).parents[1]
_FORMAT_FILES = (
    "program/chunk_cache.py program/literals.py program/confined/wire.py "
    "source/values.py source/syntax/chunks.py source/syntax/parsing.py"
)


class ChunkCache:
    """One program's chunks. Those in memory last as long as a version that has them."""

    def __init__(self, path: Path) -> None:
        self._records = Records(path)
        self._folder = self._records.cache / "chunks"
        self._literals: WeakSet[LargeLiteral] = WeakSet()
        self._read: list[CompiledChunk] | None = None  # from disk, until the next `store`
        self._stored: list[CompiledChunk] = []
        self._files: WeakKeyDictionary[CompiledChunk, str] = WeakKeyDictionary()

    def known(self) -> list[CompiledChunk]:
        if self._read is None:
            self._read = list(filter(None, map(self._load, self._listed())))
        return [*(chunk for literal in self._literals for chunk in literal.chunks), *self._read]

    def literal(self, chunks: tuple[CompiledChunk, ...]) -> LargeLiteral:
        """The literal with these chunks, as one object for all versions. Raises ValueError."""
        same = (literal for literal in self._literals if literal.chunks == chunks)
        literal = next(same, None) or LargeLiteral.of(chunks)
        self._literals.add(literal)
        return literal

    def store(self, literals: Iterable[LargeLiteral]) -> None:
        """Leave just these on disk. They are the saved file's, and the caller holds its lock.

        So nothing is written of a draft, or of a version that a `forget` has overtaken.
        """
        chunks = [chunk for literal in literals for chunk in literal.chunks]
        if chunks and chunks == self._stored:
            return
        present, self._read, self._stored = set(self._listed()), self._read and [], chunks
        with suppress(OSError):  # such as a full disk
            for name in present - set(map(self._files.get, chunks)):
                (self._folder / name).unlink(missing_ok=True)
                present.remove(name)
            if chunks and not present:
                self._records.make_cache()
                make_folder(self._folder)
            for chunk in chunks:
                if self._files.get(chunk) not in present:
                    self._save(chunk)

    def _listed(self) -> list[str]:
        try:
            return os.listdir(self._folder)
        except OSError:
            return []

    def _save(self, chunk: CompiledChunk) -> None:
        fields = *chunk.chunk, chunk.bracket, chunk.bytecode, chunk.context, chunk.wire
        content = marshal.dumps(fields)
        self._files[chunk] = name = _name_for(content)
        write_private(self._folder / name, content)

    def _load(self, name: str) -> CompiledChunk | None:
        with suppress(OSError, ValueError):
            if _name_for(content := (self._folder / name).read_bytes()) == name:
                *source, bracket, bytecode, context, wire = marshal.loads(content)
                chunk = CompiledChunk(Chunk(*source), bracket, bytecode, context).holding(wire)
                self._files[chunk] = name
                return chunk
        return None


def _name_for(content: bytes) -> str:
    return hashlib.sha256(_writer() + content).hexdigest()


@cache
def _writer() -> bytes:
    """A digest of this Python, and of the code that decides what a chunk's file holds."""
    sources = [(_PACKAGE / name).read_bytes() for name in _FORMAT_FILES.split()]
    return hashlib.sha256(b"".join([sys.version.encode(), *sources])).digest()
