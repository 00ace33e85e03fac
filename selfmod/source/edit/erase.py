"""Taking whatever mentions a text out of a program's source, without running it.

To forget "Ann", `guests = ["Ann Lee", "Bo"]` becomes `guests = ["Bo"]`: an item, record or comment
goes whole. In code, and in a file that does not parse, only the words go, so that `print("Hi Ann")`
becomes `print("Hi forgotten")`.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Literal

from selfmod.source.edit.layout import Layout
from selfmod.source.edit.patch import Cell, LiteralCells
from selfmod.source.syntax import parsing
from selfmod.source.syntax.encoding import FileEncoding
from selfmod.source.syntax.outline import Outline, Statement
from selfmod.text import one_line

_SPACE = r"""(?:[\s_]|\\[nrt]|(?<=\n)[ \t]*[#>]|["']\s*["'])+"""  # also a wrapped line
_DAY = re.compile(r"(\d{4})-0?(\d\d?)-0?(\d\d?)")
_DECIMAL = re.compile(r"\d\.\d")
_BREAK = r"[^\w.]|\.(?!\d)"
_ESCAPES = ("\\n", "\\r", "\\t")
_SHORTEST_STUMP = 4
_PLACEHOLDER = "forgotten"
_Role = Literal["top", "item", "value"]  # of a literal: bound to a name, in a list, or under a key
_EMPTY = {"[": "[]", "{": "{}", "(": "()", '"': '""', "'": '""'}


class Mention:
    """A text to look for, however it is escaped, wrapped or capitalised.

    With `whole_words`, "Ann" is not found in "planning".
    """

    def __init__(self, text: str, whole_words: bool) -> None:
        self.text = one_line(text)
        self._whole_words = whole_words
        forms = {unicodedata.normalize(form, self.text) for form in ("NFC", "NFD")}
        patterns = ["".join(map(_spellings, form)) for form in sorted(forms)]
        if day := _DAY.fullmatch(self.text):
            patterns.append(r"{},\s*0?{},\s*0?{}".format(*day.groups()))
        self._pattern = re.compile("|".join(patterns), re.IGNORECASE)

    def spans(self, text: str) -> list[tuple[int, int]]:
        found = (match.span() for match in self._pattern.finditer(text))
        return [span for span in found if not (self._whole_words and _is_inside(text, *span))]

    def is_in(self, text: str) -> bool:
        return bool(self.spans(text))

    def is_cut_off_in(self, line: str) -> bool:
        """Whether its start stands before an ellipsis, as in a shortened subject."""
        wanted = self.text.casefold()
        stumps = tuple(wanted[:size] for size in range(_SHORTEST_STUMP, len(wanted)))
        return any(part.endswith(stumps) for part in line.casefold().split("…")[:-1])

    def longer_words(self, text: str) -> Iterator[str]:
        """The words in `text` that hold it, and so do not count as mentions."""
        for found in self._pattern.finditer(text):
            start, end = found.span()
            if _is_inside(text, start, end):
                before = re.split(_BREAK, text[max(start - 30, 0) : start])[-1]
                yield before + found[0] + re.split(_BREAK, text[end : end + 30])[0]

    def replaced(self, text: str, stand_in: str) -> str:
        return parsing.splice(text, ((start, end, stand_in) for start, end in self.spans(text)))


class Eraser:
    """Erases one mention from any number of versions of a file."""

    def __init__(self, mention: Mention, without_items: Callable[[str], str] | None = None) -> None:
        """`without_items` does the work for a language other than Python."""
        self._mention = mention
        self._without_items = without_items or self._from_python
        self._whole_lines: set[str] = set()  # known to be items, which spares most versions a scan

    def finds(self, content: bytes) -> bool:
        try:
            return self._mention.is_in(FileEncoding.read(content).text)
        except SyntaxError:
            return self._from_unreadable(content) != content

    def erase(self, content: bytes) -> bytes:
        try:
            file = FileEncoding.read(content)
        except SyntaxError:
            return self._from_unreadable(content)
        spans = self._mention.spans(file.text)
        if not spans:
            return content
        lines, text = _without_lines(file.text, spans)
        if not lines <= self._whole_lines:
            quick, text = text, self._mention.replaced(self._without_items(file.text), _PLACEHOLDER)
            self._whole_lines |= {line for line in lines if line[0] in " \t" and text == quick}
        return file.encode(text)

    def _from_unreadable(self, content: bytes) -> bytes:
        wide = {b"\xff\xfe": ["utf-16-le"], b"\xfe\xff": ["utf-16-be"]}.get(content[:2], [])
        for encoding in (*wide, "utf-8", "latin-1"):
            with suppress(UnicodeError):
                text = content.decode(encoding, "surrogateescape")
                text = self._mention.replaced(text, _PLACEHOLDER)
                content = text.encode(encoding, "surrogateescape")
        return content

    def _from_python(self, text: str) -> str:
        with suppress(SyntaxError):
            outline = Outline(text)
            layout = Layout(outline)
            for statement in outline.data.values():
                self._from_data(layout, statement)
            text = layout.outline().text
        return self._from_comments(text)

    def _from_data(self, layout: Layout, statement: Statement) -> None:
        """Takes the mentions out of one name's literal. A name that code uses stays, emptied."""
        literal = layout.base.literal(statement)
        rest = None if self._mention.is_in(statement.name) else self._remainder(literal, "top")
        if rest is None and statement.name not in layout.base.free_names:
            layout.remove(statement)
        elif rest != literal:
            layout.replace(statement.value, rest or _EMPTY.get(literal[0], "None"))

    def _remainder(self, literal: str, role: _Role) -> str | None:
        """The literal without the items that mention it, or None if it must go whole.

        A scalar goes whole, and so does a record that has the mention in a field.
        """
        if not self._mention.is_in(literal) or not self._mention.is_in(_without_comments(literal)):
            return literal
        parsed = LiteralCells.read(literal)
        if parsed is None:
            return self._other_lines(literal)
        is_record = _is_record(parsed, role)
        inner: _Role = "value" if is_record or _is_dict(parsed) else "item"
        cells = [self._cell(cell, inner) for cell in parsed.cells]
        if None in cells and is_record:
            return None
        rest = _with_cells(parsed, [cell for cell in cells if cell])
        return None if self._mention.is_in(_without_comments(rest)) else rest

    def _cell(self, cell: Cell, role: _Role) -> Cell | None:
        rest = None if self._mention.is_in(cell.label) else self._remainder(cell.value, role)
        return None if rest is None else cell._replace(value=rest)

    def _other_lines(self, literal: str) -> str | None:
        """A text of several lines without those that mention it, or None for any other scalar."""
        quotes, inside = literal[:3], literal[3:-3]
        if (
            not re.fullmatch(parsing.TRIPLE_QUOTED, literal, re.DOTALL)
            or "\n" not in inside.strip()
        ):
            return None
        return quotes + _without_lines(inside, self._mention.spans(inside))[1] + quotes

    def _from_comments(self, text: str) -> str:
        spans = self._mention.spans(text)
        for comment in reversed(parsing.comments(text) if spans else []):
            if any(start < comment.end() and comment.start() < end for start, end in spans):
                before = text[: comment.start()].rstrip(" \t")
                stands_alone = not before or before[-1] == "\n"
                text = before + text[comment.end() + stands_alone :]
        return text


def _spellings(character: str) -> str:
    """A pattern for the ways in which source may write this character."""
    if character == " ":
        return _SPACE
    if character in "\"'\\":
        return rf"\\?{re.escape(character)}"
    if character.isascii():
        return re.escape(character)
    forms = {character, character.lower(), character.upper()}
    escapes = {ascii(form)[1:-1] for form in forms}
    escapes |= {f"\\u{ord(form):04x}" for form in forms if len(form) == 1}
    return f"(?:{'|'.join(map(re.escape, sorted(forms | escapes)))})"


def _is_inside(text: str, start: int, end: int) -> bool:
    """Whether the span is part of a longer word, or of a longer number such as 4.50."""
    if _DECIMAL.match(text, max(start - 2, 0), start + 1) or _DECIMAL.match(text, end - 1):
        return True
    joins_before = start > 0 and _joins(text[start - 1], text[start])
    return (joins_before and not text.endswith(_ESCAPES, 0, start)) or (
        end < len(text) and _joins(text[end - 1], text[end])
    )


def _joins(first: str, second: str) -> bool:
    """Whether two characters are in one word. Chinese, with no capitals, has no spaces either."""
    return all(
        character.isdigit() or character.lower() != character.upper()
        for character in (first, second)
    )


def _without_comments(source: str) -> str:
    if "#" not in source:
        return source
    return parsing.STRING_OR_COMMENT.sub(
        lambda found: "" if found[0][0] == "#" else found[0], source
    )


def _is_dict(parsed: LiteralCells) -> bool:
    return parsed.opening == "{" and any(cell.label for cell in parsed.cells)


def _is_record(parsed: LiteralCells, role: _Role) -> bool:
    """Whether its items are the fields of one thing, and not things of their own."""
    if parsed.opening == "(":
        return role != "top" or (len(parsed.cells) == 1 and not parsed.last_comma)
    if parsed.opening in ("[", "{"):
        return role == "item" and _is_dict(parsed)
    return parsed.opening not in ("set(", "frozenset(", "list(", "tuple(", "dict(")


def _with_cells(parsed: LiteralCells, cells: list[Cell]) -> str:
    """The literal's source with only these cells, and still of the same type."""
    opening = parsed.opening
    if not cells:
        return "set()" if opening == "{" and not _is_dict(parsed) else opening + parsed.tail[-1]
    if "\n" not in cells[0].lead + parsed.cells[0].lead:
        cells[0] = cells[0]._replace(lead=parsed.cells[0].lead)
    is_lone = opening == "(" and len(cells) == 1 < len(parsed.cells)
    return replace(parsed, cells=cells, last_comma=parsed.last_comma or is_lone).text("")


def _without_lines(text: str, spans: list[tuple[int, int]]) -> tuple[set[str], str]:
    """The lines that the spans touch, and the text without them."""
    cuts = [
        (parsing.line_start(text, start), parsing.line_end(text, end) + 1, "")
        for start, end in spans
    ]
    return {text[start:end] for start, end, _ in cuts}, parsing.splice(text, cuts)
