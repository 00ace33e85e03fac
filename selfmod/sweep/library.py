"""What a review may look at besides its item, and where its quotes are looked for."""

import heapq
import re
import threading
from collections.abc import Iterable
from contextlib import suppress

from selfmod.errors import SelfmodError
from selfmod.sweep.checkout import Checkout
from selfmod.sweep.sources.interface import Item, Listed
from selfmod.sweep.sweep import Sweep
from selfmod.text import one_line, shorten

_MOST_ITEMS = 8
_LINES = 150
_ITEM = re.compile(r"(?i:(?:item|issue|pr|pull request)s?[ :/]*)?#?(.+)", re.DOTALL)
_PLACE = re.compile(r"^(?:\./|(?:path|file): ?)|(?::|#L)\d+(?:-L?\d+)?$")


class Library:
    def __init__(self, sweep: Sweep, listed: dict[str, Listed], may_show_private: bool) -> None:
        self.listed, self._may_show_private = listed, may_show_private
        self._fetch, self.scrub = sweep.reader.fetch, sweep.tokens.scrub
        self._checkout = Checkout(sweep, may_show_private) if sweep.settings.checkout else None
        self._starts: dict[str, str] = {}
        self._indexing = threading.Lock()

    def find(self, name: str) -> Item | str | None:
        """An item, or the text of a file."""
        name = name.strip()
        if self._checkout and (text := self._checkout.text(_PLACE.sub("", name))) is not None:
            return text
        plain = found[1] if (found := _ITEM.fullmatch(name)) else ""
        for each in dict.fromkeys((name, plain, plain.rpartition(".")[0])):
            if each and (each in self.listed or re.fullmatch(r"\w[\w .-]{0,99}", each)):
                item = self._fetch(each)
                if item and (self._may_show_private or not item.is_local_only):
                    return item
        return None

    def read(self, name: str, line: int) -> str:
        found = self.find(name)
        if found is None:
            return f"There is no item or file {shorten(name, 200)}. Search for it."
        if isinstance(found, Item):
            return self.scrub(f"{found.kind} {found.id}, which is {found.state}:\n{found.text}")
        lines, start = found.split("\n"), max(line - 20, 0)
        more = [f"[it has {len(lines):,} lines]"] * (len(lines) > _LINES)
        return self.scrub("\n".join([*lines[start : start + _LINES], *more]))

    def search(self, text: str, own: str) -> str:
        if not (words := re.findall(r"\w[\w.-]*", text.lower())[:8]):
            return "Give some words to search for."
        starts = self._index().items()
        scores = ((sum(word in start for word in words), item) for item, start in starts)
        best = heapq.nlargest(_MOST_ITEMS, (each for each in scores if each[0] and each[1] != own))
        items = [f"item {item}: {shorten(self._starts[item], 200)}" for _, item in best]
        files = self._checkout.search(words) if self._checkout else []
        return self.scrub("\n".join([*items, *files])) or "Nothing was found."

    def _index(self) -> dict[str, str]:
        with self._indexing:
            if not self._starts:
                self._starts = dict(self._beginnings())
        return self._starts

    def _beginnings(self) -> Iterable[tuple[str, str]]:
        for each in self.listed.values():
            start = each.start
            with suppress(SelfmodError):
                if start is None and (item := self._fetch(each.id)):
                    start = item.body if self._may_show_private or not item.is_local_only else None
            if start is not None:
                yield each.id, one_line(self.scrub(f"{each.title} {start[:2_000]}")).lower()
