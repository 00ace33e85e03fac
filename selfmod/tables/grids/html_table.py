"""The rows of the tables in a web page, which is what many banks save under the name .xls."""

import re
from html.parser import HTMLParser

from selfmod.tables.grids.grid import require_few_cells
from selfmod.tables.grids.line import trimmed
from selfmod.text import one_line

_MOST_SPANNED = 1_000  # as in browsers


def html_rows(text: str) -> list[tuple[int, list[str]]]:
    """The numbered rows of every table, with an empty one between two. Empty if not HTML."""
    if not re.match(r"\s*<", text) or not re.search(r"<tr\b", text, re.IGNORECASE):
        return []
    parser = _RowParser()
    parser.feed(text)
    parser.close()
    cells = ([one_line(trimmed("".join(parts))) for parts in row] for row in parser.rows)
    return list(zip(parser.lines, cells, strict=True))


class _RowParser(HTMLParser):
    """Collects each cell's pieces of text. The places that a spanning cell covers are empty."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[list[list[str]]] = [[]]
        self.lines = [1]
        self._cell: list[str] | None = None
        self._covered: dict[int, int] = {}  # by column, the last row that a cell above reaches
        self._size = 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in ("tr", "table"):
            self.rows.append([])
            self.lines.append(self.getpos()[0])
        if tag in ("td", "th"):
            self._start_cell(dict(attrs))
        elif tag in ("tr", "table", "style", "script"):
            self._cell = None
        elif tag in ("br", "p", "div"):
            self.handle_data(" ")

    def _start_cell(self, attributes: dict[str, str | None]) -> None:
        row, before = self.rows[-1], len(self.rows[-1])
        while self._covered.get(len(row), 0) >= len(self.rows):
            row.append([])
        self._cell = []
        for at in range(_span(attributes.get("colspan"))):
            self._covered[len(row)] = len(self.rows) + _span(attributes.get("rowspan")) - 1
            row.append([] if at else self._cell)
        self._size += len(row) - before
        require_few_cells(self._size)

    def handle_endtag(self, tag: str) -> None:
        if tag in ("td", "th", "tr", "table"):
            self._cell = None
        if tag == "table":
            self._covered.clear()

    def handle_data(self, data: str) -> None:
        if self._cell is not None:
            self._cell.append(data)


def _span(written: str | None) -> int:
    digits = re.fullmatch(r"\s*([1-9][0-9]{0,5})\s*", written or "")
    return min(int(digits[1]), _MOST_SPANNED) if digits else 1
