"""Cutting a program's data into its items as they are written, without running or parsing it.

    todo = ["call Ann", Task("pay", 3)]     is     {"todo": ['"call Ann"', 'Task("pay", 3)']}

It is for reading many versions of one file. They share most of a large literal's chunks, and a
chunk is cut only if an item in it is asked for.
"""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, chain, takewhile
from typing import Any, NamedTuple

from selfmod.source.limits import MAX_PROGRAM_BYTES
from selfmod.source.syntax import parsing
from selfmod.source.syntax.chunks import CHUNK_CHARACTERS, Chunk, Span, large_literals

_BINDING = re.compile(
    rf"^(?P<name>[^\W\d]\w*)[ \t]*(?::[^=\n#]*)?=(?!=)[ \t]*(?:\\\n\s*)?"
    rf"|{parsing.STRING}|{parsing.COMMENT}",
    re.MULTILINE | re.DOTALL,
)
_OPENING = re.compile(r"(?:(?:frozenset|set|list|tuple)\(\s*)?[(\[{]|([^\W\d][\w.]*)\s*\(")
_SCALAR_CALL = re.compile(r"(\w+\.)*(date|datetime|time|timedelta|Decimal|fromisoformat|float)")
_GAP = re.compile(r"(?:\s+|#[^\n]*)*")
LargeLiterals = Mapping[Span, Sequence[Chunk]]


class CutLiteral(NamedTuple):
    """The text of each item of a literal, with its key. A scalar is its own one item."""

    brackets: str  # "[", "{", "(", the class of a record, or nothing for a scalar
    items: Sequence[str]


class ChunkedItems(Sequence[str]):
    """The items of a large literal."""

    def __init__(self, chunks: Sequence[Chunk]) -> None:
        self.chunks = chunks
        sizes = [*(chunk.commas for chunk in chunks[:-1]), len(_chunk_items(chunks[-1].text))]
        self.starts = [0, *accumulate(sizes)]  # of each chunk's items, and then their number

    def __len__(self) -> int:
        return self.starts[-1]

    def __getitem__(self, at: Any) -> Any:
        """The item at a position that is not negative."""
        number = bisect(self.starts, at) - 1
        return _chunk_items(self.chunks[number].text)[at - self.starts[number]]

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(_chunk_items(chunk.text) for chunk in self.chunks)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and len(other) == len(self) == shared_items(self, other)

    def chunk_has(self, number: int, items: Iterable[str]) -> bool:
        """Whether this chunk has any of these items."""
        text = self.chunks[number].text
        return any(item in text and item in _chunk_items(text) for item in items)


def shared_items(old: Sequence[str], new: Sequence[str], at_end: bool = False) -> int:
    """How many items are the same at the start, or at the end."""
    done, shorter = 0, min(len(old), len(new))
    if isinstance(old, ChunkedItems) and isinstance(new, ChunkedItems):
        step = -1 if at_end else 1
        pairs = zip(old.chunks[::step], new.chunks[::step], strict=False)
        same = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        done = len(old) - old.starts[-1 - same] if at_end else old.starts[same]
    for at in range(done, shorter):
        old_at, new_at = (len(old) - 1 - at, len(new) - 1 - at) if at_end else (at, at)
        if old[old_at] != new[new_at]:
            return at
    return shorter


class ItemCutter:
    """Cuts programs into items. It raises SyntaxError where a bracket is not closed."""

    def __init__(self) -> None:
        self._known: list[Chunk] = []  # the last program's

    def chunked(self, text: str, large: LargeLiterals | None = None) -> dict[str, CutLiteral]:
        """`program`, with each large literal in chunks. Those are found, unless they are given."""
        large = large_literals(text, self._known) if large is None else large
        self._known = list(chain.from_iterable(large.values())) or self._known
        return self.program(text, large)

    def program(self, text: str, large: LargeLiterals | None = None) -> dict[str, CutLiteral]:
        """What each top-level name is bound to. Only the `large` literals' items are no list."""
        large = large or {}
        ends = dict(large.keys())
        named, at = {}, 0
        while found := _BINDING.search(text, at):
            at = found.end()
            if found["name"] and at in ends:
                named[found["name"]] = CutLiteral(text[at], ChunkedItems(large[at, ends[at]]))
                at = ends[at]
            elif found["name"]:
                named[found["name"]], at = cut_literal(text, at)
        return named


def cut_literal(text: str, start: int = 0) -> tuple[CutLiteral, int]:
    """The literal that starts here, and where it ends. Raises SyntaxError."""
    opening = _OPENING.match(text, start)
    if not opening or _SCALAR_CALL.fullmatch(opening[1] or ""):
        end = _scalar_end(text, start)
        return CutLiteral("", [text[start:end].rstrip()]), end
    items, end = _items(text, opening.end())
    return CutLiteral(opening[1] or opening[0][-1], items), end


@lru_cache(maxsize=MAX_PROGRAM_BYTES // CHUNK_CHARACTERS)
def _chunk_items(text: str) -> list[str]:
    return _items(text + "]", 0)[0]


def _items(text: str, start: int) -> tuple[list[str], int]:
    """The items from here to the closing bracket, and where that ends."""
    items: list[str] = []
    for at, end in parsing.item_ends(text, start):
        item, start = text[gap_end(text, start) : at].rstrip(), end
        if text[at] != ",":
            return [*items, item] if item else items, end
        items.append(item)
    raise SyntaxError("a bracket is not closed")


def gap_end(text: str, at: int) -> int:
    """Where the spaces and comments that start here end."""
    gap = _GAP.match(text, at)
    return gap.end() if gap else at


def _scalar_end(text: str, start: int) -> int:
    end = parsing.line_end(text, start)
    for first, last in parsing.tokens(text, start, len(text)):
        if first >= end or text[first] == "#":
            return min(first, end)
        end = parsing.line_end(text, last)
    return end
