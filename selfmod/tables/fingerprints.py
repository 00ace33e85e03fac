"""Fingerprints: digests by which a row is known again, whatever has become of its record.

Equal rows need not be one. Two bus fares on one day are told apart by counting, and in a statement
also by what the bank gives beside them, such as an id or the balance.
"""

import base64
import hashlib
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from selfmod.tables.table import loose_name

_RUN = 3  # different rows in a row, which two accounts do not share by chance


class Fingerprint(NamedTuple):
    """The digests of one row. Each is empty where the row has no such thing."""

    content: str = ""
    key: str = ""
    reference: str = ""
    balance: str = ""
    source: str = ""
    layout: str = ""  # of its statement: references and balances compare only within one

    def __str__(self) -> str:
        return ".".join(self[:-1]).rstrip(".") or "."

    @classmethod
    def parse(cls, text: str, layout: str) -> "Fingerprint":
        return cls._make([*f"{text}....".split(".")[:5], layout])


def digest(text: str, length: int = 10) -> str:
    """A digest with six bits in each character, or nothing for no text."""
    if not text:
        return ""
    raw = hashlib.sha256(text.encode(errors="surrogatepass")).digest()
    return base64.urlsafe_b64encode(raw)[:length].decode()


def layout_of(columns: Iterable[str]) -> str:
    """The digest of a header, whatever its order, case and punctuation."""
    return digest("\0".join(sorted(map(loose_name, columns))))


def pair(new: Sequence[Fingerprint], known: Sequence[Fingerprint]) -> dict[int, int]:
    """For each new row that is one of the known: the position of that. None is used twice."""
    pairs: dict[int, int] = {}
    if not known:
        return pairs
    for group, agree in (
        (lambda row: row.content and row, _always),
        (lambda row: row.source, _always),
        (lambda row: row.content, _agree),
        (lambda row: row.key, _have_one_reference),
    ):
        pairs |= _more_pairs(new, known, pairs, group, agree)
    doubtful = _more_pairs(new, known, pairs, lambda row: row.content, _have_one_reference)
    return pairs | _within_overlaps(new, known, pairs, doubtful) if doubtful else pairs


def _always(one: Fingerprint, other: Fingerprint) -> bool:
    return True


def _differ(one: str, other: str) -> bool:
    return bool(one and other) and one != other


def _have_one_reference(one: Fingerprint, other: Fingerprint) -> bool:
    return one.layout != other.layout or not _differ(one.reference, other.reference)


def _agree(one: Fingerprint, other: Fingerprint) -> bool:
    """Whether nothing tells two rows of equal content apart."""
    if not (one.layout and other.layout):
        return True
    marks = ("layout", "reference", "balance")
    return not any(_differ(getattr(one, mark), getattr(other, mark)) for mark in marks)


def _more_pairs(
    new: Sequence[Fingerprint],
    known: Sequence[Fingerprint],
    pairs: dict[int, int],
    group: Callable[[Fingerprint], Hashable],
    agree: Callable[[Fingerprint, Fingerprint], bool],
) -> dict[int, int]:
    """Pairs of the rows that are left, which are in one group and agree."""
    names = {at: name for at, row in enumerate(new) if at not in pairs and (name := group(row))}
    if not names:
        return {}
    taken, found = set(pairs.values()), {}
    waiting: dict[Hashable, list[int]] = {name: [] for name in names.values()}
    for at in reversed(range(len(known))):
        if at not in taken and (others := waiting.get(group(known[at]))) is not None:
            others.append(at)
    for at, name in names.items():
        row, others = new[at], waiting[name]
        for back in range(1, min(len(others), 100) + 1):  # more would make it quadratic
            if agree(row, known[others[-back]]):
                found[at] = others.pop(-back)
                break
    return found


def _within_overlaps(
    new: Sequence[Fingerprint],
    known: Sequence[Fingerprint],
    pairs: dict[int, int],
    doubtful: dict[int, int],
) -> dict[int, int]:
    """Of the pairs with another balance or layout, those that are no coincidence.

    A late booking shifts every balance after it, and banks change their columns. But two accounts
    also pay the same fee on the same day, and such a row stands alone.
    """
    kept = {}
    for is_paired, group in groupby(range(len(new)), lambda at: at in pairs or at in doubtful):
        run = list(group) if is_paired else []
        is_long = len({new[at].content for at in run}) >= _RUN
        for at in filter(doubtful.__contains__, run):
            is_at_an_end = run[0] == 0 or run[-1] == len(new) - 1
            if is_long or (is_at_an_end and new[at].layout != known[doubtful[at]].layout):
                kept[at] = doubtful[at]
    return kept
