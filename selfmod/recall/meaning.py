"""Search by meaning: the entries whose vectors are nearest to the query's."""

import os
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from selfmod.recall import indexer, model, vectors
from selfmod.recall.embedder import Embedder, Vectors, unit
from selfmod.recall.entry import Entry, in_turns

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
        self._keys: dict[Entry, bytes] = {}
        self._known: dict[bytes, bytes] = {}  # vectors, by key
        self._stored: set[bytes] = set()  # the keys in the cache, as of `_stamp`
        self._stamp: tuple[int, ...] | None = None
        self._table: _Table | None = None
        self._next_indexer = 0.0
        self.covered = 0  # how many entries the last search compared

    def update(self, entries: Collection[Entry]) -> None:
        """Make these the entries, oldest first."""
        known, chosen = self._keys, islice(_latest_of_each_group(entries), MOST_ENTRIES)
        self._keys = {entry: known.get(entry) or vectors.key_of(_text(entry)) for entry in chosen}
        self._table = None

    def search(self, query: str, groups: Collection[str], most: int) -> list[Entry]:
        """The entries of these groups that are nearest in meaning, best first."""
        self.covered = 0
        self._read_cache()
        self._catch_up()
        self._store_new()
        if self._table is None:
            ready = {entry: key for entry, key in self._keys.items() if key in self._known}
            if not ready:
                return []
            self._table = _Table(list(ready), [self._known[key] for key in ready.values()])
        nearest = self._table.nearest(self._embed([query])[0])
        self.covered = len(self._table.entries)
        return list(islice((entry for entry in nearest if entry.group in groups), most))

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
        missing = self._missing()
        if sum(len(_text(entry)) for entry in missing) > CHARACTERS_AT_ONCE:
            if time.monotonic() >= self._next_indexer:
                with suppress(OSError):
                    self._start_indexer(may_download=False)
        elif missing:
            made = self._embed(list(map(_text, missing))).astype(vectors.NUMBER)
            for entry, vector in zip(missing, made, strict=True):
                self._known[self._keys[entry]] = bytes(vector)
            self._table = None

    def _start_indexer(self, may_download: bool) -> None:
        with self._writing() as file:
            indexer.start(list(map(_text, self._missing())), file, may_download)
        self._next_indexer = time.monotonic() + _SECONDS_BETWEEN_INDEXERS

    def _missing(self) -> list[Entry]:
        return [entry for entry, key in self._keys.items() if key not in self._known]

    def _embed(self, texts: list[str]) -> Vectors:
        self._embedder = self._embedder or Embedder(model.folder())
        return self._embedder.embed(texts)

    def _read_cache(self) -> None:
        if (stamp := _stamp_of(self._cache)) != self._stamp:
            stored = vectors.read(self._cache)
            self._known |= stored
            self._stored, self._stamp, self._table = set(stored), stamp, None

    def _store_new(self) -> None:
        """Add what the cache lacks. Once most of it is of entries that have gone, write it anew."""
        ready = {key for key in self._keys.values() if key in self._known}
        if ready <= self._stored:
            return
        with suppress(OSError), self._writing() as file:
            if vectors.record_count(file) > 2 * len(self._keys) + 100:
                file.truncate(0)
                self._stored.clear()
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
    """Entries with their vectors as one matrix."""

    def __init__(self, entries: list[Entry], rows: list[bytes]) -> None:
        self.entries = entries
        numbers = np.frombuffer(b"".join(rows), vectors.NUMBER)
        matrix = numbers.reshape(len(rows), -1).astype(np.float32)
        # Without what all the entries have in common, no bland one is near to every query.
        self._mean = matrix.mean(axis=0) * (len(rows) >= _LEAST_TO_CENTRE)
        self._centred = unit(matrix - self._mean)

    def nearest(self, query: Vectors) -> Iterator[Entry]:
        """All the entries, nearest first. No threshold tells a paraphrase from a stray note."""
        # Not `@`, whose threads take far longer than the sum when the cores are busy.
        scores = np.einsum("ij,j->i", self._centred, query - self._mean)
        return (self.entries[at] for at in np.argsort(-scores, kind="stable"))


def _text(entry: Entry) -> str:
    """What is embedded. A short text, such as "peanuts" in `allergies`, needs its group's name."""
    name = entry.group.replace("_", " ")
    is_short = len(entry.text.encode(errors="replace")) <= _SHORT
    return f"{name}: {entry.text}" if is_short and not entry.text.startswith(name) else entry.text


def _latest_of_each_group(entries: Collection[Entry]) -> Iterator[Entry]:
    """The entries, latest first and from each group in turn, so a huge one crowds out no other."""
    groups: dict[str, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(entry.group, []).append(entry)
    return in_turns(group[::-1] for group in groups.values())


def _stamp_of(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns
