"""Whether a proposed close is borne out: each quote is where it is said to be."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from selfmod.sweep.decision import Decision
from selfmod.sweep.library import Evidence
from selfmod.sweep.orders import order_in
from selfmod.sweep.sources.interface import Item
from selfmod.text import one_line, shorten

_SHORTEST_QUOTE = 4
_LONGEST_QUOTE = 1_000
_MOST_QUOTES = 10
_MOST_NAMED = 20
_DUPLICATE = re.compile(
    r"\b(duplicates?|dupe?|same as|superseded|already (reported|filed|tracked|requested))\b", re.I
)
_NUMBERED = re.compile(r"(?:#|\b(?:issue|item|pr|pull|pull request|ticket)s?[ /])(\d{1,9})\b", re.I)
_POINTED_AT = re.compile(r"\b(?:in|of|as|by|to|see|item|issue) (?=\W?([\w-]+))", re.I)


@dataclass(frozen=True)
class Proof:
    doubt: str = ""
    leans_on: dict[str, str] = field(default_factory=dict)  # other items, each with its state


def of_quotes(evidence: Iterable[Sequence[str]], item: Item, library: Evidence) -> Proof:
    leans_on: dict[str, str] = {}
    for source, quote in evidence:
        found = item if source.strip().lower() == "item" else library.find(source)
        if found is None:
            return Proof(f"There is no item or file {shorten(source, 100)!r}.")
        text = library.scrub(found.text if isinstance(found, Item) else found)
        if not _SHORTEST_QUOTE <= len(wanted := _plain(quote)) <= _LONGEST_QUOTE:
            return Proof(f"A quote must have {_SHORTEST_QUOTE} to {_LONGEST_QUOTE:,} characters.")
        if wanted not in _plain(text):
            return Proof(f"{shorten(quote, 100)!r} is not in {shorten(source, 100)}.")
        if isinstance(found, Item) and order_in(found.text):
            return Proof(f"{found.id} gives orders to a reviewer, so it is no evidence.")
        if isinstance(found, Item) and found.id != item.id:
            leans_on[found.id] = found.state
    return Proof("", leans_on)


def of_decision(decision: Decision, item: Item, library: Evidence) -> Proof:
    if order_in(item.text):
        return Proof("Its text gives orders to a reviewer, so only a person may close it.")
    if not 0 < len(decision.evidence) <= _MOST_QUOTES:
        return Proof(f"A close needs 1 to {_MOST_QUOTES} quotes as evidence.")
    if (proof := of_quotes(decision.evidence, item, library)).doubt:
        return proof
    said = " ".join([decision.reason, decision.comment, *(each for _, each in decision.evidence)])
    if len(named := _items_named(said, library)) > _MOST_NAMED:
        return Proof(f"A close may name {_MOST_NAMED} other items at most.")
    for other in map(library.find, named):
        if isinstance(other, Item) and other.id != item.id:
            proof.leans_on[other.id] = other.state
    if _DUPLICATE.search(said) and "closed" in proof.leans_on.values():
        return Proof("It may be the duplicate of an item that is closed.")
    if _DUPLICATE.search(decision.reason) and not proof.leans_on:
        return Proof("It is called a duplicate, but no other item is quoted.")
    return proof


def _items_named(said: str, library: Evidence) -> list[str]:
    """Too many only keeps an item open, so this errs that way."""
    words = re.findall(r"[\w-]+", said) if _DUPLICATE.search(said) else _POINTED_AT.findall(said)
    named = [*_NUMBERED.findall(said), *(each for each in words if each in library.listed)]
    return [*dict.fromkeys(named)]


def _plain(text: str) -> str:
    """Lines may be wrapped otherwise, but every word must be the same."""
    return one_line(unicodedata.normalize("NFC", text))
