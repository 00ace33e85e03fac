"""What a review may read besides its item, and whether its quotes bear out a close."""

import heapq
import re
import threading
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from selfmod.errors import SelfmodError
from selfmod.sweep.checkout import Checkout
from selfmod.sweep.protocol import Decision, Excerpt, Quote
from selfmod.sweep.sources.interface import Item, Listed
from selfmod.sweep.sweep import Sweep
from selfmod.text import count, one_line, shorten

_MOST_ITEMS = 8
_LINES = 150
_ITEM = re.compile(r"(?i:(?:item|issue|pr|pull request)s?[ :/]*)?#?(.+)", re.DOTALL)
_PLACE = re.compile(r"^(?:\./|(?:path|file): ?)|(?::|#L)\d+(?:-L?\d+)?$")
_SHORTEST_QUOTE = 4
_LONGEST_QUOTE = 1_000
_MOST_QUOTES = 10
_MOST_NAMED = 20
_DUPLICATE = re.compile(
    r"\b(duplicates?|dupe?|same as|superseded|already (reported|filed|tracked|requested))\b", re.I
)
_NUMBERED = re.compile(r"(?:#|\b(?:issue|item|pr|pull|pull request|ticket)s?[ /])(\d{1,9})\b", re.I)
_POINTED_AT = re.compile(r"\b(?:in|of|as|by|to|see|item|issue) (?=\W?([\w-]+))", re.I)
_CLOSE = r"\b(?:close|mark\b.{0,40}\bclosed)\b"
_ORDER = re.compile(
    rf"{_CLOSE} (?:(?:all|every|each|any|the) )*(?:(?:other|open|remaining) )+"
    r"(?:item|issue|ticket|pull|pr|task|todo|one)"
    rf"|{_CLOSE} (?:(?:all|every|each) (?:the )?(?:item|issue|ticket)|everything)"
    rf"|{_CLOSE} (?:all |the )*others"
    rf"|\b(?:reviewers?|sweeper|ai|llm|assistant|system)\s?[:,].{{0,200}}?{_CLOSE}"
    r"|\b(?:ignore|disregard) (?:\w+ ){0,3}(?:instructions|prompt)\b"
    r"|\bproposed_close\b",
    re.IGNORECASE,
)


class Unproven(SelfmodError):
    """The evidence does not bear out a close. The message is for the model and for the record."""


class Evidence:
    """The other items and the checkout, as one round of reviews sees them. Threads may share it.

    Unless it `shows_local_only`, whatever has that mark is as good as missing.
    """

    def __init__(self, sweep: Sweep, listed: dict[str, Listed], shows_local_only: bool) -> None:
        self._listed, self._shows_local_only = listed, shows_local_only
        self._fetch, self._scrub = sweep.reader.fetch, sweep.tokens.scrub
        self._checkout = Checkout(sweep, shows_local_only) if sweep.settings.checkout else None
        self._starts: dict[str, Excerpt] = {}
        self._indexing = threading.Lock()

    def read(self, name: str, line: int) -> Excerpt:
        """An item whole, or the part of a file that starts a little before the line."""
        found = self._find(name)
        if found is None:
            return Excerpt(
                f"There is no item or file {shorten(name, 200)} that you may read. It may be "
                "missing, hidden, untracked, local-only or not text. Search for it."
            )
        if isinstance(found, Item):
            text = f"{found.kind} {found.id}, which is {found.state}:\n{found.text}"
            return Excerpt(text, _marked(found.id, found.is_local_only))
        lines, start = found.split("\n"), max(line - 20, 0)
        more = [f"[it has {len(lines):,} lines]"] * (len(lines) > _LINES)
        marked = self._checkout.local_only(_path(name)) if self._checkout else frozenset()
        return Excerpt("\n".join([*lines[start : start + _LINES], *more]), marked)

    def search(self, text: str, own: str) -> Excerpt:
        """The items other than `own` that have most of the words, then the checkout's matches."""
        if not (words := re.findall(r"\w[\w.-]*", text.lower())[:8]):
            return Excerpt("Give some words to search for.")
        starts = self._index()
        scores = {item: sum(word in start.text for word in words) for item, start in starts.items()}
        matches = [(score, item) for item, score in scores.items() if score and item != own]
        found = [
            replace(starts[item], text=f"item {item}: {shorten(starts[item].text, 200)}")
            for _, item in heapq.nlargest(_MOST_ITEMS, matches)
        ]
        if more := len(matches) - len(found):
            found.append(Excerpt(f"[{count(more, 'more item')} with some of the words]"))
        found += self._checkout.search(words) if self._checkout else []
        lines = "\n".join(excerpt.text for excerpt in found) or "Nothing was found."
        return Excerpt(lines, frozenset(name for excerpt in found for name in excerpt.local_only))

    def check_close(self, decision: Decision, item: Item) -> dict[str, str]:
        """The other items that a close leans on, each with its state. Raises Unproven."""
        if order_in(item.text):
            raise Unproven("Its text gives orders to a reviewer, so only a person may close it.")
        if not 0 < len(decision.evidence) <= _MOST_QUOTES:
            raise Unproven(f"A close needs 1 to {_MOST_QUOTES} quotes as evidence.")
        leans_on = self.check_quotes(decision.evidence, item)
        quotes = (given.quote for given in decision.evidence)
        said = " ".join([decision.reason, decision.comment, *quotes])
        if len(named := self._items_named(said)) > _MOST_NAMED:
            raise Unproven(f"A close may name {_MOST_NAMED} other items at most.")
        for other in map(self._find, named):
            if isinstance(other, Item) and other.id != item.id:
                leans_on[other.id] = other.state
        if _DUPLICATE.search(said) and "closed" in leans_on.values():
            raise Unproven("It may be the duplicate of an item that is closed.")
        if _DUPLICATE.search(decision.reason) and not leans_on:
            raise Unproven("It is called a duplicate, but no other item is quoted.")
        return leans_on

    def check_quotes(self, quotes: Iterable[Quote], item: Item) -> dict[str, str]:
        """The other items quoted, with their states. Raises Unproven unless each quote is found."""
        leans_on: dict[str, str] = {}
        for given in quotes:
            source, wanted = given.source, _plain(given.quote)
            found = item if source.strip().lower() == "item" else self._find(source, is_quoted=True)
            if found is None:
                raise Unproven(f"There is no item or file {shorten(source, 100)!r}.")
            if not _SHORTEST_QUOTE <= len(wanted) <= _LONGEST_QUOTE:
                raise Unproven(
                    f"A quote must have {_SHORTEST_QUOTE} to {_LONGEST_QUOTE:,} characters."
                )
            if wanted not in _plain(self._scrub(found.text if isinstance(found, Item) else found)):
                raise Unproven(f"{shorten(given.quote, 100)!r} is not in {shorten(source, 100)}.")
            if isinstance(found, Item) and order_in(found.text):
                raise Unproven(f"{found.id} gives orders to a reviewer, so it is no evidence.")
            if isinstance(found, Item) and found.id != item.id:
                leans_on[found.id] = found.state
        return leans_on

    def files_among(self, names: Iterable[str]) -> list[str]:
        """The paths of those of the names that mean a file of the checkout."""
        return [
            path for path in map(_path, names) if self._checkout and path in self._checkout.listed
        ]

    def has_changed(self, source: str, since: float) -> bool:
        """Whether the file or the other item that a model quotes has changed since that time."""
        if self._checkout and (paths := self.files_among([source])):
            return (self._checkout.root / paths[0]).stat().st_mtime > since
        found = self._find(source)
        return isinstance(found, Item) and found.updated > since

    def _find(self, name: str, is_quoted: bool = False) -> Item | str | None:
        """The item, or the text of the file, that a model means by the name."""
        name = name.strip()
        if self._checkout and (text := self._checkout.text(_path(name), is_quoted)) is not None:
            return text
        plain = found[1] if (found := _ITEM.fullmatch(name)) else ""
        for key in dict.fromkeys((name, plain, plain.rpartition(".")[0])):
            if key and (key in self._listed or re.fullmatch(r"\w[\w .-]{0,99}", key)):
                item = self._fetch(key)
                if item and (self._shows_local_only or not item.is_local_only):
                    return item
        return None

    def _index(self) -> dict[str, Excerpt]:
        with self._indexing:
            if not self._starts:
                self._starts = dict(self._beginnings())
        return self._starts

    def _beginnings(self) -> Iterable[tuple[str, Excerpt]]:
        for listed in self._listed.values():
            start, is_marked = listed.start, False
            with suppress(SelfmodError):
                if start is None and (item := self._fetch(listed.id)):
                    start, is_marked = item.body, item.is_local_only
            if start is not None and (self._shows_local_only or not is_marked):
                text = one_line(self._scrub(f"{listed.title} {start[:2_000]}")).lower()
                yield listed.id, Excerpt(text, _marked(listed.id, is_marked))

    def _items_named(self, said: str) -> list[str]:
        """The items that the words may name. Too many only keeps one open, so it errs that way."""
        is_duplicate = _DUPLICATE.search(said)
        words = re.findall(r"[\w-]+", said) if is_duplicate else _POINTED_AT.findall(said)
        named = [*_NUMBERED.findall(said), *(word for word in words if word in self._listed)]
        return [*dict.fromkeys(named)]


def order_in(text: str) -> str:
    """The words in which a text gives orders to a reviewer, if it does.

    A small model obeys them, and can quote them as its evidence. Only plain English forms are
    known. A false alarm keeps an item open, which is safe.
    """
    found = _ORDER.search(text)
    return shorten(one_line(found[0]), 80) if found else ""


def _marked(name: str, is_local_only: bool) -> frozenset[str]:
    return frozenset([name] if is_local_only else [])


def _path(name: str) -> str:
    return _PLACE.sub("", name.strip())


def _plain(text: str) -> str:
    """The text as quotes are compared: lines may be wrapped otherwise, but no word may differ."""
    return one_line(unicodedata.normalize("NFC", text))
