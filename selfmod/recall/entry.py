"""What a search finds."""

from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from typing import NamedTuple


class Entry(NamedTuple):
    """A text that can be found, in a group that a search can be kept to.

    `labels` are words that it shares with its neighbours, such as names of fields. They count less.
    """

    group: str
    text: str
    labels: str = ""


def in_turns(lists: Iterable[list[Entry]]) -> Iterator[Entry]:
    """The first entry of each list, then the second of each, and so on."""
    return filter(None, chain.from_iterable(zip_longest(*lists)))
