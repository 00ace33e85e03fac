"""Cutting a program's data into its items as they are written, without running or parsing it.

    todo = ["call Ann", Task("pay", 3)]     is     {"todo": ['"call Ann"', 'Task("pay", 3)']}

It is for reading many versions of one file: a stretch of items that an earlier version had is
recognised whole, and not scanned again. Nor are lines that are one item each: with all but their
punctuation taken out, thousands of them are alike, and only one is scanned.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from selfmod.source.limits import MAX_PROGRAM_BYTES
from selfmod.source.syntax import parsing

_BINDING = re.compile(
    rf"^(?P<name>[^\W\d]\w*)[ \t]*(?::[^=\n#]*)?=(?!=)[ \t]*(?:\\\n\s*)?"
    rf"|{parsing.STRING}|{parsing.COMMENT}",
    re.MULTILINE | re.DOTALL,
)
_OPENING = re.compile(r"(?:(?:frozenset|set|list|tuple)\(\s*)?[(\[{]|([^\W\d][\w.]*)\s*\(")
_SCALAR_CALL = re.compile(r"(\w+\.)*(date|datetime|time|timedelta|Decimal|fromisoformat|float)")
_GAP = re.compile(r"(?:\s+|#[^\n]*)*")
_SHORTEST_STRETCH, _LONGEST_STRETCH = 8, 64  # items
_MOST_KEPT = MAX_PROGRAM_BYTES  # characters of stretches
_LINES_AT_ONCE = 8_000  # characters
_NOT_PUNCTUATION = bytes(set(range(256)) - set(b"\"'#\\()[]{},:\n"))
_SHORT_STRING = re.compile(r""""[^"]*"|'[^']*'""")
_PAIR = re.compile(r"[(\[{][,:]*[)\]}]")
_ESCAPE = re.compile(r"\\.")


class CutLiteral(NamedTuple):
    """The text of each item of a literal, with its key. A scalar is its own one item."""

    brackets: str  # "[", "{", "(", the class of a record, or nothing for a scalar
    items: list[str]


class ItemCutter:
    """Cuts literals into items. Its methods raise SyntaxError where a bracket is not closed."""

    def __init__(self) -> None:
        self._stretches: dict[str, tuple[str, list[str]]] = {}  # text and items, by the first item
        self._kept = 0  # characters

    def program(self, text: str) -> dict[str, CutLiteral]:
        """What each top-level name is bound to."""
        named, at = {}, 0
        while found := _BINDING.search(text, at):
            at = found.end()
            if found["name"]:
                named[found["name"]], at = self.literal(text, at)
        return named

    def literal(self, text: str, start: int = 0) -> tuple[CutLiteral, int]:
        """The literal that starts here, and where it ends."""
        opening = _OPENING.match(text, start)
        if not opening or _SCALAR_CALL.fullmatch(opening[1] or ""):
            end = _scalar_end(text, start)
            return CutLiteral("", [text[start:end].rstrip()]), end
        items, end = self._items(text, opening.end())
        return CutLiteral(opening[1] or opening[0][-1], items), end

    def _items(self, text: str, at: int) -> tuple[list[str], int]:
        items: list[str] = []
        scanned: list[tuple[int, int]] = []  # the spans of the latest items, with their commas
        # Cutting by lines starts late, since it would pass over the start of a known stretch.
        by_lines_from = at + 2 * _LINES_AT_ONCE
        while True:
            start = gap_end(text, at)
            at = _item_end(text, start) + 1
            item = text[start : at - 1].rstrip()
            if text[at - 1] != ",":
                self._remember(text, scanned, items)
                return [*items, item] if item else items, at
            stretch, known = self._stretches.get(item, ("", []))
            if known and text.startswith(stretch, start):
                by_lines_from = start + len(stretch) + 2 * _LINES_AT_ONCE
            elif start < by_lines_from:
                known = []
            else:
                stretch = text[start : text.rfind(",\n", start, start + _LINES_AT_ONCE) + 1]
                if known := _line_items(stretch):
                    self._keep(stretch, known)
                else:
                    by_lines_from = start + _LINES_AT_ONCE
            if known:
                self._remember(text, scanned, items)
                items += known
                at = start + len(stretch)
            else:
                items.append(item)
                scanned.append((start, at))
                if len(scanned) == _LONGEST_STRETCH:
                    self._remember(text, scanned, items)

    def _remember(self, text: str, scanned: list[tuple[int, int]], items: list[str]) -> None:
        if len(scanned) >= _SHORTEST_STRETCH:
            self._keep(text[scanned[0][0] : scanned[-1][1]], items[-len(scanned) :])
        scanned.clear()

    def _keep(self, stretch: str, items: list[str]) -> None:
        self._kept += len(stretch)
        if self._kept > _MOST_KEPT:
            self._stretches.clear()
            self._kept = len(stretch)
        self._stretches[items[0]] = stretch, items


def _line_items(stretch: str) -> list[str]:
    """The items of some lines if each is one item and a comma, or else none."""
    lines = stretch[:-1].split(",\n")
    punctuation = (
        _ESCAPE.sub("", stretch).encode(errors="replace").translate(None, _NOT_PUNCTUATION)
    )
    shapes = punctuation.split(b"\n")
    if len(shapes) == len(lines) and all(map(_is_one_item, set(shapes))):
        return list(map(str.strip, lines))
    return []


@lru_cache(maxsize=1_000)
def _is_one_item(shape: bytes) -> bool:
    """Whether a line with this punctuation is an item and a comma, with no string left open."""
    line = shape.decode()
    if '"""' in line or "'''" in line:
        return False
    code = _SHORT_STRING.sub("", line)
    while (inner := _PAIR.sub("", code)) != code:
        code = inner
    return code.replace(":", "") == ","


def gap_end(text: str, at: int) -> int:
    """Where the spaces and comments that start here end."""
    gap = _GAP.match(text, at)
    return gap.end() if gap else at


def _item_end(text: str, start: int) -> int:
    for first, _ in parsing.tokens(text, start, len(text)):
        if text[first] in ",)]}":
            return first
    raise SyntaxError("a bracket is not closed")


def _scalar_end(text: str, start: int) -> int:
    end = parsing.line_end(text, start)
    for first, last in parsing.tokens(text, start, len(text)):
        if first >= end or text[first] == "#":
            return min(first, end)
        end = parsing.line_end(text, last)
    return end
