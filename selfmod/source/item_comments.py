"""Carrying one side's comments on the items of a literal over to the other side's."""

from dataclasses import replace

from selfmod.source.display import Cell, LiteralCells
from selfmod.source.values import Value

Literal = tuple[str, Value]  # as written, and its value
_Cells = dict[Value, Cell]


def with_comments_of(other: Literal, base: Literal, frame: Literal) -> str:
    """The frame's text, with the comments that `other` has changed since the base."""
    display = _display(*frame) if "#" in other[0] + base[0] else None
    if display is None:
        return frame[0]
    before, theirs = _cells(*base), _cells(*other)
    cells = [
        _merged(before[fact], cell, theirs[fact]) if fact in before and fact in theirs else cell
        for fact, cell in zip(frame[1].keys or frame[1].items, display.cells, strict=True)
    ]
    return replace(display, cells=cells).text("") if cells != display.cells else frame[0]


def comments_on_items(literal: Literal) -> dict[Value, str]:
    """Of those that have any, above or beside them."""
    cells = _cells(*literal) if "#" in literal[0] else {}
    return {fact: said for fact, cell in cells.items() if "#" in (said := cell.lead + cell.beside)}


def _display(text: str, value: Value) -> LiteralCells | None:
    display = LiteralCells.read(text) if value.kind in ("list", "dict") else None
    return display if display and len(display.cells) == len(value.items) else None


def _cells(text: str, value: Value) -> _Cells:
    display = _display(text, value)
    return dict(zip(value.keys or value.items, display.cells, strict=True)) if display else {}


def _merged(base: Cell, frame: Cell, other: Cell) -> Cell:
    """Where both sides wrote beside one item, both comments stay."""
    if other.beside not in (base.beside, frame.beside):
        own = "" if frame.beside == base.beside else frame.beside
        frame = frame._replace(beside=own + other.beside)
    if "#" in other.lead + base.lead and frame.lead == base.lead:
        frame = frame._replace(lead=other.lead)
    return frame
