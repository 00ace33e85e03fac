"""The source of one list, set, dict, tuple or call, cut into cells that can be rearranged."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from selfmod.source import scan

_GAP = re.compile(r"(?:\s+|#[^\n]*|\\\n)*")
_BESIDE = re.compile(r"[ \t]*#[^\n]*|[ \t]+(?=\n)|")
_OPENING = re.compile(r"[\w.]*\s*[(\[{]")


class Cell(NamedTuple):
    """One item, as written: `lead` `label` `value` `gap` , `beside`.

    `lead` has the comments above it and `beside` the one after. `label` is `key: ` or `field=`.
    """

    lead: str
    label: str
    value: str
    gap: str = ""
    beside: str = ""

    @property
    def has_comments(self) -> bool:
        return "#" in self.lead or "#" in self.beside or "#" in self.gap

    def at(self, margin: str) -> "Cell":
        """With a value of several lines shifted, so that its closing bracket is at this margin."""
        closing = re.search(r"\n([ \t]*)[)\]}]+\Z", self.value)
        if not closing:
            return self
        text_or_line = re.compile(rf"{scan.STRING}|{scan.COMMENT}|(\n{closing[1]})", re.DOTALL)
        shifted = text_or_line.sub(
            lambda found: f"\n{margin}" if found.lastindex else found[0], self.value
        )
        return self._replace(value=shifted)


@dataclass(frozen=True)
class LiteralCells:
    head: str
    cells: list[Cell]
    last_comma: bool
    tail: str

    @classmethod
    def read(cls, text: str) -> "LiteralCells | None":
        """None unless the text is one pair of brackets, with at most a name before it."""
        opening = _OPENING.match(text)
        if not opening or text[-1] not in ")]}":
            return None
        head_end = start = _skip(_BESIDE, text, opening.end())
        close = len(text) - 1
        cells, divider, comment_starts = [], 0, []
        for first, last in scan.tokens(text, start, close):
            mark = text[first]
            if mark in ")]}":
                return None
            if mark == "#" and first >= start:
                comment_starts.append(first)
            elif mark in ":=":
                divider = divider or last
            elif mark == ",":
                cell, _ = _cell(text, start, first, divider, comment_starts)
                start = _skip(_BESIDE, text, last)
                cells.append(cell._replace(beside=text[last:start]) if start > last else cell)
                divider, comment_starts = 0, []
        last_comma = _skip(_GAP, text, start) >= close
        if not last_comma:
            cell, end = _cell(text, start, close, divider, comment_starts)
            start = _skip(_BESIDE, text, end)
            cells.append(cell._replace(gap="", beside=text[end:start]))
        return cls(text[:head_end], cells, last_comma, text[start:])

    @property
    def opening(self) -> str:
        return self.head[: _skip(_OPENING, self.head, 0)]

    @property
    def separator(self) -> str:
        """What goes before a new item: a space, or a newline and the items' indent."""
        lead = next((cell.lead for cell in reversed(self.cells) if "\n" in cell.lead), None)
        return " " if lead is None else lead[lead.rfind("\n") :]

    def one_per_line(self, indent: str, unit: str) -> "LiteralCells":
        cells = [
            cell if "\n" in cell.lead else cell.at(indent + unit)._replace(lead=f"\n{indent}{unit}")
            for cell in self.cells
        ]
        tail = self.tail if "\n" in self.tail else f"\n{indent}{self.tail.lstrip()}"
        return replace(self, cells=cells, last_comma=True, tail=tail)

    def text(self, indent: str) -> str:
        pieces, after_comment = [self.head], "#" in self.head
        last = len(self.cells) - 1
        for at, (lead, label, value, gap, beside) in enumerate(self.cells):
            if after_comment and not lead.startswith("\n"):
                lead = f"\n{indent}    {lead.lstrip(' ')}"
            comma = "," if at < last or self.last_comma else ""
            pieces.append(f"{lead}{label}{value}{gap}{comma}{beside}")
            after_comment = "#" in beside
        broken = after_comment and not self.tail.startswith("\n")
        return "".join([*pieces, f"\n{indent}" if broken else "", self.tail])


def _skip(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start


def _cell(
    text: str, start: int, stop: int, divider: int, comment_starts: list[int]
) -> tuple[Cell, int]:
    """The cell between two commas, and where its value ends."""
    begin = _skip(_GAP, text, start)
    trailing = (at for at in comment_starts if at > begin and _skip(_GAP, text, at) >= stop)
    end = begin + len(text[begin : next(trailing, stop)].rstrip(" \t\n\f\\"))
    middle = _skip(_GAP, text, divider) if divider else begin
    return Cell(text[start:begin], text[begin:middle], text[middle:end], text[end:stop]), end
