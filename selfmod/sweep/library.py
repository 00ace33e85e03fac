"""What a review may look at besides its item, and where its quotes are looked for."""

import heapq
import re
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from selfmod.errors import SelfmodError
from selfmod.sweep.checkout import Checkout, Excerpt
from selfmod.sweep.sources.interface import Item, Listed
from selfmod.sweep.sweep import Sweep
from selfmod.text import count, one_line, shorten

_MOST_ITEMS = 8
_LINES = 150
_ITEM = re.compile(r"(?i:(?:item|issue|pr|pull request)s?[ :/]*)?#?(.+)", re.DOTALL)
_PLACE = re.compile(r"^(?:\./|(?:path|file): ?)|(?::|#L)\d+(?:-L?\d+)?$")


class Evidence:
    def __init__(self, sweep: Sweep, listed: dict[str, Listed], may_show_private: bool) -> None:
        self.listed, self._may_show_private = listed, may_show_private
        self._fetch, self.scrub = sweep.reader.fetch, sweep.tokens.scrub
        self._checkout = Checkout(sweep, may_show_private) if sweep.settings.checkout else None
        self._starts: dict[str, Excerpt] = {}
        self._indexing = threading.Lock()

    def find(self, name: str) -> Item | str | None:
        """An item, or the text of a file."""
        name = name.strip()
        if self._checkout and (text := self._checkout.text(_path(name))) is not None:
            return text
        plain = found[1] if (found := _ITEM.fullmatch(name)) else ""
        for each in dict.fromkeys((name, plain, plain.rpartition(".")[0])):
            if each and (each in self.listed or re.fullmatch(r"\w[\w .-]{0,99}", each)):
                item = self._fetch(each)
                if item and (self._may_show_private or not item.is_local_only):
                    return item
        return None

    def read(self, name: str, line: int) -> Excerpt:
        found = self.find(name)
        if found is None:
            return Excerpt(
                f"There is no item or file {shorten(name, 200)} that you may read. It may be "
                "missing, hidden, untracked, local-only or not text. Search for it."
            )
        if isinstance(found, Item):
            text = f"{found.kind} {found.id}, which is {found.state}:\n{found.text}"
            return Excerpt(text, found.is_local_only)
        lines, start = found.split("\n"), max(line - 20, 0)
        more = [f"[it has {len(lines):,} lines]"] * (len(lines) > _LINES)
        is_private = self._checkout is not None and self._checkout.is_local_only(_path(name))
        return Excerpt("\n".join([*lines[start : start + _LINES], *more]), is_private)

    def search(self, text: str, own: str) -> Excerpt:
        if not (words := re.findall(r"\w[\w.-]*", text.lower())[:8]):
            return Excerpt("Give some words to search for.")
        starts = self._index()
        scores = ((sum(word in x.text for word in words), item) for item, x in starts.items())
        matches = [each for each in scores if each[0] and each[1] != own]
        found = [
            replace(starts[item], text=f"item {item}: {shorten(starts[item].text, 200)}")
            for _, item in heapq.nlargest(_MOST_ITEMS, matches)
        ]
        if more := len(matches) - len(found):
            found.append(Excerpt(f"[{count(more, 'more item')} with some of the words]"))
        found += self._checkout.search(words) if self._checkout else []
        lines = "\n".join(each.text for each in found) or "Nothing was found."
        return Excerpt(lines, any(each.is_local_only for each in found))

    def _index(self) -> dict[str, Excerpt]:
        with self._indexing:
            if not self._starts:
                self._starts = dict(self._beginnings())
        return self._starts

    def _beginnings(self) -> Iterable[tuple[str, Excerpt]]:
        for each in self.listed.values():
            start, is_private = each.start, False
            with suppress(SelfmodError):
                if start is None and (item := self._fetch(each.id)):
                    start, is_private = item.body, item.is_local_only
            if start is not None and (self._may_show_private or not is_private):
                text = one_line(self.scrub(f"{each.title} {start[:2_000]}")).lower()
                yield each.id, Excerpt(text, is_private)


def _path(name: str) -> str:
    return _PLACE.sub("", name.strip())
