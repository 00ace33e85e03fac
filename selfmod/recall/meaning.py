"""Search by meaning: the entries whose vectors are nearest to the query's."""

import os
import time
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO

import numpy as np

from selfmod.recall import indexer, model, vectors
from selfmod.recall.embedder import Embedder, Vectors
from selfmod.recall.entry import Batch, Hits, Position, first_hits, in_turns

MOST_ENTRIES = 20_000
CHARACTERS_AT_ONCE = 3_000  # of new entries that a search embeds itself. More go to the indexer
_SECONDS_BETWEEN_INDEXERS = 60  # so that one which keeps failing is not started at each search
_LEAST_TO_CENTRE = 50
_SHORT = 24  # bytes


class MeaningIndex:
    """The entries' vectors, as far as they are known. No search waits for the indexer.

    `may_store` says whether the entries may be cached. It is asked once the cache is open.
    """

    def __init__(self, cache: Path, may_store: Callable[[], bool]) -> None:
        self._cache, self._may_store = cache, may_store
        self._embedder: Embedder | None = None
        self._tables: dict[Position, _Table] = {}  # by their first entries, the latest first
        self._known: dict[bytes, bytes] = {}  # vectors, by key
        self._stored: set[bytes] = set()  # the keys in the cache, as of `_stamp`
        self._stamp: tuple[int, ...] | None = None
        self._next_indexer = 0.0
        self.covered = 0  # how many entries the last search compared

    def update(self, batches: Sequence[Batch]) -> None:
        """Make these the entries, oldest first. Only new batches are read."""
        known = self._tables
        self._tables = {first: known.get(first) or _Table(*first) for first in _latest(batches)}

    def search(self, query: str, groups: Collection[str], most: int) -> Hits:
        """The entries of these groups that are nearest in meaning, best first."""
        self.covered = 0
        self._read_cache()
        self._catch_up()
        self._store_new()
        if not (tables := [table for table in self._tables.values() if table.positions]):
            return {}
        nearest = _nearest(tables, self._embed([query])[0], groups)
        self.covered = sum(len(table.positions) for table in tables)
        return first_hits(nearest, most)

    def download_model(self) -> None:
        """Have the indexer download the model, and then fill the cache if that can be written."""
        model.note_try("The model for search by meaning is being downloaded.")
        try:
            self._start_indexer(may_download=True)
        except OSError:
            with suppress(OSError), open(os.devnull, "ab") as no_cache:
                indexer.start([], no_cache, may_download=True)

    def _catch_up(self) -> None:
        """Embed the entries that have no vector yet or, if they are many, have that done."""
        self._fill_tables()
        waiting = [table for table in self._tables.values() if table.missing]
        is_much = any(table.missing_characters > CHARACTERS_AT_ONCE for table in waiting)
        missing = {} if is_much else self._missing()
        if is_much or sum(map(len, missing.values())) > CHARACTERS_AT_ONCE:
            if time.monotonic() >= self._next_indexer:
                with suppress(OSError):
                    self._start_indexer(may_download=False)
        elif missing:
            made = self._embed(list(missing.values())).astype(vectors.NUMBER)
            self._known.update(zip(missing, map(bytes, made), strict=True))
            self._fill_tables()

    def _fill_tables(self) -> None:
        for table in self._tables.values():
            table.fill(self._known)

    def _start_indexer(self, may_download: bool) -> None:
        with self._writing() as file:
            indexer.start(list(self._missing().values()), file, may_download)
        self._next_indexer = time.monotonic() + _SECONDS_BETWEEN_INDEXERS

    def _missing(self) -> dict[bytes, str]:
        """The texts that have no vector, by key: the latest first, from each group in turn."""
        groups: dict[str, list[tuple[bytes, str]]] = {}
        for table in self._tables.values():
            groups.setdefault(table.batch.group, []).extend(table.missing.items())
        return {key: text for key, text in in_turns(groups.values()) if key not in self._known}

    def _embed(self, texts: list[str]) -> Vectors:
        self._embedder = self._embedder or Embedder(model.folder())
        return self._embedder.embed(texts)

    def _read_cache(self) -> None:
        if (stamp := _stamp_of(self._cache)) != self._stamp:
            stored = vectors.read(self._cache)
            self._known |= stored
            self._stored, self._stamp = set(stored), stamp
            for table in self._tables.values():
                table.is_stored = False

    def _store_new(self) -> None:
        """Add what the cache lacks. Once most of it is of entries that have gone, write it anew."""
        tables = self._tables.values()
        for table in tables:
            table.is_stored = table.is_stored or self._stored.issuperset(table.keys)
        if all(table.is_stored for table in tables):
            return
        with suppress(OSError), self._writing() as file:
            is_stale = vectors.record_count(file) > 2 * sum(table.size for table in tables) + 100
            if is_stale:
                file.truncate(0)
                self._stored.clear()
            ready = {
                key for table in tables if is_stale or not table.is_stored for key in table.keys
            }
            is_as_read = _stamp_of(self._cache) == self._stamp
            vectors.append(file, {key: self._known[key] for key in ready - self._stored})
            self._stored |= ready
            self._stamp = _stamp_of(self._cache) if is_as_read else None

    @contextmanager
    def _writing(self) -> Iterator[BinaryIO]:
        with vectors.writing(self._cache) as file:
            if not self._may_store():
                raise PermissionError("these entries are not to be cached")
            yield file


class _Table:
    """A batch's entries from `first` on, the latest first.

    Those that have a vector are in `positions`, `keys` and `matrix`, and the others in `missing`.
    """

    def __init__(self, batch: Batch, first: int) -> None:
        self.batch, self.size = batch, len(batch.texts) - first
        texts = [_text(batch.group, text) for text in reversed(batch.texts[first:])]
        self._all_keys = list(map(vectors.key_of, texts))
        self.missing = dict(zip(self._all_keys, texts, strict=True))
        self.missing_characters = sum(map(len, self.missing.values()))
        self.positions: list[int] = []
        self.keys: list[bytes] = []
        self.is_stored = False  # whether the cache is known to have all of `keys`
        self._known_count = 0  # at the last `fill`

    def fill(self, known: dict[bytes, bytes]) -> None:
        """Take the vectors that were missing. `known` only ever grows."""
        if self._known_count != len(known) and not known.keys().isdisjoint(self.missing):
            keys = [key for key in self._all_keys if key in known]
            numbers = np.frombuffer(b"".join([known[key] for key in keys]), vectors.NUMBER)
            matrix: Vectors = numbers.reshape(len(keys), -1).astype(np.float32)
            total, squares = matrix.sum(axis=0), np.einsum("ij,ij->i", matrix, matrix)
            last = len(self.batch.texts) - 1
            positions = [last - at for at, key in enumerate(self._all_keys) if key in known]
            # All at once, since a chat goes on after Ctrl-C.
            self.matrix, self.total, self._squares = matrix, total, squares
            self.positions, self.keys, self.is_stored = positions, keys, False
            self.missing = {key: text for key, text in self.missing.items() if key not in known}
            self.missing_characters = sum(map(len, self.missing.values()))
        self._known_count = len(known)

    def scores(self, query: Vectors, mean: Vectors) -> Vectors:
        """How near each vector is to the query, once the mean is taken from both."""
        # Not `@`, whose threads take far longer than the sum when the cores are busy.
        products = np.einsum("ij,j->i", self.matrix, query - mean) - (mean * (query - mean)).sum()
        squares = self._squares - 2 * np.einsum("ij,j->i", self.matrix, mean) + (mean**2).sum()
        scores: Vectors = products / np.sqrt(np.maximum(squares, 1e-6))
        return scores


def _nearest(tables: list[_Table], query: Vectors, groups: Collection[str]) -> Iterator[Position]:
    """These groups' entries, nearest first. No threshold tells a paraphrase from a stray note."""
    count = sum(len(table.positions) for table in tables)
    # Without what all the entries have in common, no bland one is near to every query.
    mean = np.sum([table.total for table in tables], axis=0) / count * (count >= _LEAST_TO_CENTRE)
    if not (tables := [table for table in tables if table.batch.group in groups]):
        return
    scores = np.concatenate([table.scores(query, mean) for table in tables])
    starts = [0, *accumulate(len(table.positions) for table in tables)]
    for at in map(int, np.argsort(-scores, kind="stable")):
        number = bisect(starts, at) - 1
        yield tables[number].batch, tables[number].positions[at - starts[number]]


def _text(group: str, text: str) -> str:
    """What is embedded. A short text, such as "peanuts" in `allergies`, needs its group's name."""
    if len(text.encode(errors="replace")) > _SHORT:
        return text
    name = group.replace("_", " ")
    return text if text.startswith(name) else f"{name}: {text}"


def _latest(batches: Sequence[Batch]) -> Iterator[Position]:
    """The first entry to search of each batch, the latest batch first.

    The groups have equal shares of `MOST_ENTRIES`, so a huge one crowds out no other.
    """
    shares: Counter[str] = Counter()
    for batch in batches:
        shares[batch.group] += len(batch.texts)
    room = MOST_ENTRIES
    for done, (group, size) in enumerate(reversed(shares.most_common())):
        shares[group] = min(size, room // (len(shares) - done))
        room -= shares[group]
    for batch in reversed(batches):
        if taken := min(shares[batch.group], len(batch.texts)):
            shares[batch.group] -= taken
            yield batch, len(batch.texts) - taken


def _stamp_of(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns
