"""Changing a literal's source from one value to another, touching only what differs.

`Patcher.patch` takes the literal as it is written, its value and a new value, and gives the new
source. Quotes, spacing and comments stay with their items:

    [                           [
        'tea',  # green             'tea',  # green
        'jam',            ->        "rice",
    ]                           ]

It cuts the literal into cells, one for each item (`LiteralCells`), keeps those that `align` finds
in the new value, and renders only the rest.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from selfmod.source.diff.facts import Sources, align, shared_ends, unused
from selfmod.source.syntax import parsing
from selfmod.source.syntax.chunks import Chunk, chunks_of, comma_end
from selfmod.source.values import WIDTH, Renderer, Value

_GAP = re.compile(r"(?:\s+|#[^\n]*|\\\n)*")
_BESIDE = re.compile(r"[ \t]*#[^\n]*|[ \t]+(?=\n)|")
_OPENING = re.compile(r"[\w.]*\s*[(\[{]")
_OPENINGS = {"list": "[", "tuple": "(", "dict": "{", "set": "{"}
_LONG = 100  # items, from which only the part that changes is cut into cells
_Entry = tuple[Value | None, Value]  # an item, after its key if it has one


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
        """The cell with a value of several lines shifted, so that it closes at this margin."""
        closing = re.search(r"\n([ \t]*)[)\]}]+\Z", self.value)
        if not closing:
            return self
        text_or_line = re.compile(
            rf"{parsing.STRING}|{parsing.COMMENT}|(\n{closing[1]})", re.DOTALL
        )
        shifted = text_or_line.sub(
            lambda found: f"\n{margin}" if found.lastindex else found[0], self.value
        )
        return self._replace(value=shifted)


@dataclass(frozen=True)
class LiteralCells:
    """The source of one list, set, dict, tuple or call, cut into cells that can be rearranged."""

    head: str  # up to the opening bracket, with the comment beside that
    cells: list[Cell]
    last_comma: bool
    tail: str  # from the last cell to the closing bracket

    @classmethod
    def read(cls, text: str) -> "LiteralCells | None":
        """The cells, or None unless the text is one pair of brackets, after at most a name."""
        opening = _OPENING.match(text)
        if not opening or text[-1] not in ")]}":
            return None
        head_end = start = _skip(_BESIDE, text, opening.end())
        close = len(text) - 1
        cells, divider, comment_starts = [], 0, []
        for first, last in parsing.tokens(text, start, close):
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
        """The source again. A line is broken wherever a comment would swallow what follows."""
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


class Patcher:
    """Patches literals, and lets an item's comments follow it from one to another.

    `removed` collects the cells with comments that patches took out. Given as `carried` to a second
    patcher, they are used for equal items that arrive.
    """

    def __init__(self, renderer: Renderer) -> None:
        self._renderer = renderer
        self.removed: defaultdict[_Entry, list[Cell]] = defaultdict(list)
        self.carried: dict[_Entry, list[Cell]] = {}

    def patch(
        self, text: str, old: Value, new: Value, indent: str = "", chunks: Sequence[Chunk] = ()
    ) -> str:
        """The source of `new`, made from `text`, which is the source of `old` with these chunks."""
        if old == new:
            return text
        if new.kind == "str" and text[:3] in ('"""', "'''") and _reads_plainly(new.text, text[0]):
            return f"{text[:3]}{new.text}{text[:3]}"
        if window := _window(text, old, new, chunks):
            start, end, old, new = window
            inner = self.patch(text[0] + text[start:end] + text[-1], old, new, indent)
            return "".join([text[:start], inner[1:-1], text[end:]])
        literal = _cells_of(text, old) if (old.kind, old.text) == (new.kind, new.text) else None
        if literal is None or (old.kind == "record" and old.keys != new.keys):
            return self.fresh(new, indent)
        if old.kind == "record":
            return self._record(literal, old, new, indent)
        if not literal.cells and "#" not in text:
            return self.fresh(new, indent)
        if old.kind == "set" or len(literal.cells) != len(old.items):
            return self._by_spelling(literal, old, new, indent)
        sources = align(old, new)
        for at in unused(sources, len(old.items)):
            self._remember(literal.cells[at], old, at)
        cells = [
            self._new_cell(literal, new, at, indent)
            if source is None
            else self._kept_cell(literal.cells[source], old, source, new, at, indent)
            for at, source in enumerate(sources)
        ]
        return self._assemble(literal, cells, sources, new, indent)

    def fresh(self, value: Value, indent: str = "") -> str:
        """The source of a value that has none yet, with any comments that its items carry."""
        places = range(len(value.items)) if self.carried and value.kind in _OPENINGS else ()
        if any(self.carried.get(_entry(value, at)) for at in places):
            opening = _OPENINGS[value.kind]
            empty = LiteralCells(opening, [], True, {"[": "]", "(": ")", "{": "}"}[opening])
            cells = [self._new_cell(empty, value, at, indent) for at in places]
            return self._assemble(empty, cells, [None] * len(cells), value, indent)
        return self._renderer.block(value, indent)

    def _kept_cell(
        self, cell: Cell, old: Value, source: int, new: Value, at: int, indent: str
    ) -> Cell:
        """The cell of the old item `source`, patched to be the new item `at`."""
        if old.keys and old.keys[source] != new.keys[at]:
            cell = cell._replace(label=self._renderer.label(new, new.keys[at]))
        if old.items[source] == new.items[at]:
            return cell
        inner = cell.lead.rpartition("\n")[2] if "\n" in cell.lead else indent
        value = self.patch(cell.value, old.items[source], new.items[at], inner or indent)
        return cell._replace(value=value)

    def _remember(self, cell: Cell, holder: Value, at: int) -> None:
        if cell.has_comments or "#" in cell.value:
            self.removed[_entry(holder, at)].append(cell)

    def _new_cell(self, literal: LiteralCells, holder: Value, at: int, indent: str) -> Cell:
        label = self._renderer.label(holder, holder.keys[at]) if holder.keys else ""
        separator = literal.separator
        inner = separator[1:] or indent + self._renderer.unit
        if self.carried and (waiting := self.carried.get(_entry(holder, at))):
            self._renderer.line(holder.items[at])  # notes the names that the item needs
            cell = waiting.pop()._replace(label=label)
            return cell.at(cell.lead.rpartition("\n")[2] if "\n" in cell.lead else inner)
        return Cell(separator, label, self._renderer.block(holder.items[at], inner))

    def _record(self, literal: LiteralCells, old: Value, new: Value, indent: str) -> str:
        """Patches a call such as `Book("Emma", read=True)`. A default stays unwritten."""
        fields = [at for at, key in enumerate(old.keys) if not key.text.startswith(".")]
        by_name = {old.keys[at].text: at for at in fields}
        cells, written = [], set()
        for position, cell in enumerate(literal.cells):
            at = by_name.get(cell.label.partition("=")[0].strip()) if cell.label else None
            if not cell.label and position < len(fields) and not cell.value.startswith("*"):
                at = fields[position]
            if at is None:
                return self.fresh(new, indent)
            written.add(at)
            cells.append(self._kept_cell(cell, old, at, new, at, indent))
        sources: Sources = list(range(len(cells)))
        for at in fields:
            if at not in written and old.items[at] != new.items[at]:
                cells.append(self._new_cell(literal, new, at, indent))
                sources.append(None)
        return self._assemble(literal, cells, sources, new, indent)

    def _by_spelling(self, literal: LiteralCells, old: Value, new: Value, indent: str) -> str:
        """Patches a set, or a dict that repeats a key, whose cells are in an order of their own."""
        if old.kind not in ("set", "dict") or (old.kind == "set" and not new.items):
            return self.fresh(new, indent)
        before, after = old.keys or old.items, new.keys or new.items
        spelled = {_spelling(self._renderer.line(key)): at for at, key in enumerate(before)}
        written = [cell.label.rpartition(":")[0] or cell.value for cell in literal.cells]
        origins = [spelled.get(_spelling(text), -1) for text in written]
        if -1 in origins:
            return self.fresh(new, indent)
        now = {key: at for at, key in enumerate(after)}
        in_force = {origin: place for place, origin in enumerate(origins)}
        cells: list[Cell] = []
        sources: Sources = []
        for place, (cell, origin) in enumerate(zip(literal.cells, origins, strict=True)):
            if before[origin] not in now:
                self._remember(cell, old, origin)
                continue
            if in_force[origin] == place:
                cell = self._kept_cell(cell, old, origin, new, now[before[origin]], indent)
            cells.append(cell)
            sources.append(place)
        known = set(before)
        added = [
            self._new_cell(literal, new, at, indent) for key, at in now.items() if key not in known
        ]
        return self._assemble(literal, cells + added, sources + [None] * len(added), new, indent)

    def _assemble(
        self, old: LiteralCells, cells: list[Cell], sources: Sources, value: Value, indent: str
    ) -> str:
        """The literal with these cells, one a line if they have outgrown a single line."""
        if not cells and "#" not in old.head + old.tail:
            return self._renderer.line(value)
        lone = value.kind == "tuple" and len(cells) == 1
        new = replace(old, cells=_respaced(old, cells, sources), last_comma=old.last_comma or lone)
        has_grown = None in sources and _outgrows_its_line(new, value, indent)
        if old.separator == " " and (has_grown or _multiline_cells(new) > _multiline_cells(old)):
            new = new.one_per_line(indent, self._renderer.unit)
        return new.text(indent)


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


def _reads_plainly(text: str, mark: str) -> bool:
    """Whether it can stand between triple quotes as it is."""
    printable = text.replace("\n", "").isprintable()
    return printable and "\\" not in text and mark * 3 not in text and not text.endswith(mark)


def shared_entries(old: Value, new: Value) -> tuple[int, int]:
    """How many items, with their keys, are the same at the start, and then at the end."""
    head, tail = shared_ends(old.items, new.items)
    if old.keys:
        head, tail = map(min, (head, tail), shared_ends(old.keys, new.keys))
    return head, tail


def _window(
    text: str, old: Value, new: Value, chunks: Sequence[Chunk]
) -> tuple[int, int, Value, Value] | None:
    """The span of a long literal that changes, with an item on each side, and its two values.

    None unless the literal has one item a line, and most of them stay.
    """
    size = len(old.items)
    if size < _LONG or not old.kind == new.kind == {"[": "list", "{": "dict"}.get(text[0]):
        return None
    first, spared = (max(shared - 1, 0) for shared in shared_entries(old, new))
    if first + spared < size // 2:
        return None
    chunks = chunks or chunks_of(text)
    if sum(chunk.newlines for chunk in chunks) < size:
        return None
    if sum(chunk.commas for chunk in chunks) not in (size - 1, size):
        return None
    start = 1 + comma_end(chunks, first) if first else 1
    end = 1 + comma_end(chunks, size - spared) if spared else len(text) - 1
    return start, end, old.without_ends(first, spared), new.without_ends(first, spared)


def _cells_of(text: str, value: Value) -> LiteralCells | None:
    """The cells of a literal, or None unless it spells out this value item by item."""
    opening = f"{value.text}(" if value.kind == "record" else _OPENINGS.get(value.kind)
    literal = LiteralCells.read(text) if opening and text.startswith(opening) else None
    if literal and value.kind == "tuple" and len(literal.cells) == 1 and not literal.last_comma:
        return None
    if literal and any(cell.value.startswith("*") for cell in literal.cells):
        return None
    return literal


def _entry(holder: Value, at: int) -> _Entry:
    return holder.key_at(at), holder.items[at]


def _spelling(text: str) -> str:
    """A text that is equal for expressions that differ only in quotes and spacing."""
    try:
        return ast.dump(parsing.parse(f"({text}\n)"))
    except SyntaxError:
        return text


def _respaced(old: LiteralCells, cells: list[Cell], sources: Sources) -> list[Cell]:
    """The cells, where each that has a new neighbour has the spacing that suits its position."""
    separator = old.separator
    first = old.cells[0].lead if old.cells else ""
    spaced, previous = [], -1
    for at, (cell, source) in enumerate(zip(cells, sources, strict=True)):
        if source != previous + 1 and "\n" not in cell.lead:
            lead = separator if at or "\n" in first else first
            cell = cell._replace(lead=lead)
        spaced.append(cell)
        previous = -2 if source is None else source
    return spaced


def _multiline_cells(literal: LiteralCells) -> int:
    """How many of its items are collections of several lines."""
    return sum("\n" in cell.value and cell.value[-1] in ")]}" for cell in literal.cells)


def _outgrows_its_line(literal: LiteralCells, value: Value, indent: str) -> bool:
    if "#" in literal.head + literal.tail or any(cell.has_comments for cell in literal.cells):
        return True
    is_record = bool(indent) and value.kind in ("dict", "record", "tuple")
    width = sum(len(cell.label) + len(cell.value) + 2 for cell in literal.cells)
    return not is_record and width > WIDTH - 20
