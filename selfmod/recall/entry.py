"""What is searched, and what a search finds."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import NamedTuple, TypeVar

T = TypeVar("T")
MOST_OF_A_KIND = 3  # positions that are given for one entry


class Entry(NamedTuple):
    """A text that can be found, in a group that a search can be kept to.

    `labels` are words that it shares with its neighbours, such as names of fields. They count less.
    """

    group: str
    text: str
    labels: str = ""


@dataclass(frozen=True, eq=False)
class Batch:
    """Neighbouring entries of one group. An index reads a batch once, and knows it by identity."""

    group: str
    texts: list[str]
    labels: list[str]

    def entry(self, at: int) -> Entry:
        return Entry(self.group, self.texts[at], self.labels[at])


Position = tuple[Batch, int]
Hits = dict[Entry, list[Position]]  # the best first


def first_hits(ranked: Iterable[Position], most: int) -> Hits:
    """The first `most` different entries, each with the first few positions that have it."""
    hits: Hits = {}
    for batch, at in ranked:
        entry = batch.entry(at)
        if len(hits) == most and entry not in hits:
            break
        if len(positions := hits.setdefault(entry, [])) < MOST_OF_A_KIND:
            positions.append((batch, at))
    return hits


def in_turns(lists: Iterable[Iterable[T]]) -> Iterator[T]:
    """The first entry of each list, then the second of each, and so on."""
    return filter(None, chain.from_iterable(zip_longest(*lists)))
