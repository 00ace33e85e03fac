"""Markdown as lines of rich `Text`, and the wrapping and tables that those are made with.

Only plain markup is read. HTML, entities, images and link definitions stay as they were written.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from rich.cells import cell_len, chop_cells
from rich.text import Text

from selfmod.text import inert

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_inline import StateInline
    from markdown_it.tree import SyntaxTreeNode as Node

_MOST_PARSED = 60_000  # characters; a longer text is only wrapped
_MOST_TOKENS = 30_000
_MOST_HIGHLIGHTED = 8_000
_DEEPEST = 20  # the parser drops what lies deeper
_NARROWEST_COLUMN = 14
_FENCE = re.compile(r"^ *(`{3,}|~{3,})([^`\n]*)$", re.MULTILINE)
_EMPHASIS = {"strong": "bold", "em": "italic", "link": "underline"}


def render(text: str, width: int, styled: bool) -> list[Text]:
    """Markdown as lines. Code or a long word stays wider than `width`, so it is copied whole."""
    from markdown_it.tree import SyntaxTreeNode

    text = inert(text.replace("\r\n", "\n")).strip("\n")
    tokens = _parser().parse(text) if len(text) <= _MOST_PARSED else []
    levels = (part.level for token in tokens for part in (token, *(token.children or ())))
    if len(tokens) > _MOST_TOKENS or max(levels, default=_DEEPEST) >= _DEEPEST - 1:
        return wrap(Text(text), width) if text.strip() else []
    return list(_Renderer(text.split("\n"), styled).blocks(SyntaxTreeNode(tokens), width))


def tail(text: str, size: int) -> str:
    """About the last `size` characters, from the start of a block, with an open fence reopened."""
    if len(text) <= 2 * size:
        return text
    breaks = (text.rfind(gap, -2 * size, -size) for gap in ("\n\n", "\n", " "))
    start = next((at + 1 for at in breaks if at >= 0), len(text) - size)
    opening = None
    for fence in _FENCE.finditer(text, 0, start):
        if not opening:
            opening = fence
        elif fence[1].startswith(opening[1]) and not fence[2].strip():
            opening = None
    return (f"{opening[0].strip()}\n" if opening else "") + text[start:]


def wrap(text: Text, width: int, fold: bool = False) -> list[Text]:
    """Break between words. With `fold`, also within a word that is wider than a line."""
    rows: list[Text] = []
    for line in text.split(allow_blank=True):
        line.expand_tabs(4)
        breaks, used = [], 0
        for word in re.finditer(r" *[^ ]+ *| +", line.plain):
            at = word.start()
            is_folded = (fold or not word[0].isascii()) and cell_len(word[0]) > width
            for part in chop_cells(word[0], width) if is_folded else [word[0]]:
                if used and part.strip() and used + cell_len(part.rstrip()) > width:
                    breaks.append(at)
                    used = 0
                used += cell_len(part)
                at += len(part)
        rows += line.divide(breaks)
    for row in rows:
        row.rstrip()
    return rows


def hang(lines: Sequence[Text], first: Text, rest: Text | None = None) -> Iterator[Text]:
    """Put `first` before the first line and indent the others, but leave code at the margin."""
    rest = rest or Text(" " * first.cell_len)
    if not lines or lines[0].no_wrap:
        lines = [Text(), *lines]
    for at, line in enumerate(lines):
        if not line.no_wrap:
            line = Text.assemble(rest if at else first, line)
            line.rstrip()
        yield line


def grid(rows: list[list[Text]], width: int) -> list[list[Text]]:
    """The lines of each row; the first is the header. Too many columns become labelled values."""
    columns = list(zip(*rows, strict=True))
    widths = [min(max(1, *(cell.cell_len for cell in column)), width) for column in columns]
    room = width - 2 * (len(widths) - 1)
    if len(rows) > 1 and sum(min(size, _NARROWEST_COLUMN) for size in widths) > room:
        return [[], *(_labelled(rows[0], row, width) for row in rows[1:])]
    while sum(widths) > room and max(widths) > _NARROWEST_COLUMN:
        widths[widths.index(max(widths))] -= 1
    amounts = [
        all(re.fullmatch(r"([-+]?[$€£]?\d[\d,]*(\.\d+)?%?)?", cell.plain) for cell in column[1:])
        for column in columns
    ]
    return [list(_row(row, widths, amounts)) for row in rows]


def _row(row: list[Text], widths: list[int], amounts: list[bool]) -> Iterator[Text]:
    cells = [wrap(cell, size, fold=True) for cell, size in zip(row, widths, strict=True)]
    for at in range(max(map(len, cells))):
        line = Text()
        for cell, size, is_amount in zip(cells, widths, amounts, strict=True):
            part = cell[at] if at < len(cell) else Text()
            gap = " " * (size - part.cell_len)
            line.append(Text.assemble(*((gap, part) if is_amount else (part, gap)), "  "))
        line.rstrip()
        yield line


def _labelled(header: list[Text], row: list[Text], width: int) -> list[Text]:
    lines: list[Text] = []
    for name, cell in zip(header, row, strict=True):
        pair = Text.assemble(name, ": " if name else "", cell)
        if cell and lines and lines[-1].cell_len + 3 + pair.cell_len <= width - 2:
            lines[-1].append(Text.assemble((" · ", "dim"), pair))
        elif cell:
            lines += wrap(pair, width - 2, fold=True)
    return list(hang(lines, Text(), Text("  ")))


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt
    from markdown_it.rules_inline import emphasis, escape

    class Parser(MarkdownIt):
        def validateLink(self, url: str) -> bool:
            return url.startswith(("https://", "http://", "mailto:"))  # not handlers[0](event)

        def normalizeLink(self, url: str) -> str:
            return url

    def around_words(state: "StateInline", silent: bool) -> bool:
        """Read emphasis, but not in `__init__`, `2*3*4` or `src/*.py`."""
        start, known = state.pos, len(state.delimiters)
        if not emphasis.tokenize(state, silent):
            return False
        before, after = state.src[start - 1 : start], state.src[state.pos : state.pos + 1]
        opens = not re.match(r"[A-Za-z0-9/.)\]]", before) and after not in (".", "/", ",")
        closes = not re.match(r"[A-Za-z0-9]", after) and before != "/"
        for delimiter in state.delimiters[known:]:
            delimiter.open &= opens and not state.src.startswith("__", start)
            delimiter.close &= closes
        return True

    def before_markup(state: "StateInline", silent: bool) -> bool:
        """Read an escape only before markup: other backslashes belong to paths and patterns."""
        return state.src.startswith(("\\*", "\\_", "\\`"), state.pos) and escape(state, silent)

    parser = Parser("zero", {"maxNesting": _DEEPEST})
    parser.enable(["blockquote", "code", "fence", "heading", "hr", "list", "table"])
    parser.enable(["backticks", "emphasis", "escape", "link", "newline"])
    parser.inline.ruler.at("emphasis", around_words)
    parser.inline.ruler.at("escape", before_markup)
    return parser


class _Renderer:
    def __init__(self, source: list[str], styled: bool) -> None:
        self._source, self._styled = source, styled

    def blocks(self, parent: "Node", width: int) -> Iterator[Text]:
        for at, node in enumerate(parent.children):
            if at and node.map and not self._source[node.map[0] - 1].strip("> \t"):
                yield Text()
            yield from self._block(node, max(width, 10))

    def _block(self, node: "Node", width: int) -> Iterator[Text]:
        match node.type:
            case "paragraph":
                yield from wrap(self._inline(node), width)
            case "heading":
                yield from (lines := wrap(self._inline(node, "bold"), width))
                if not self._styled:
                    yield Text("─" * min(max(line.cell_len for line in lines), width))
            case "list_item":
                mark = f"{node.info}{node.markup} ".replace("*", "-")
                yield from hang(list(self.blocks(node, width - len(mark))), Text(mark))
            case "blockquote":
                bar = Text("> ", "dim")
                yield from hang(list(self.blocks(node, width - 2)), bar, bar)
            case "fence" | "code_block":
                yield from _code(node.content.removesuffix("\n"), node.info.strip(), width)
            case "hr":
                yield Text("─" * width, "dim")
            case "table":
                yield from self._table(node, width)
            case _:
                yield from self.blocks(node, width)

    def _table(self, node: "Node", width: int) -> Iterator[Text]:
        rows = [
            [self._inline(cell, "bold" if cell.type == "th" else "") for cell in row.children]
            for part in node.children
            for row in part.children
        ]
        written = self._source[slice(*node.map or (0, 0))]
        bars = (re.findall(r"(?<!\\)\|", line.lstrip("> ").strip()[1:-1]) for line in written)
        if max(map(len, bars)) >= len(rows[0]):  # the parser has dropped the extra cells
            yield from wrap(Text("\n".join(written)), width)
            return
        header, *body = grid(rows, width)
        if header:
            yield from header
            widest = max(line.cell_len for row in (header, *body) for line in row)
            yield Text("─" * min(widest, width), "dim")
        for row in body:
            yield from row

    def _inline(self, parent: "Node", style: str = "") -> Text:
        text = Text(style=style)
        for node in parent.children:
            if node.type == "code_inline":
                ticks = "" if self._styled else node.markup
                text.append(f"{ticks}{node.content}{ticks}", "cyan")
            elif node.type in ("softbreak", "hardbreak"):
                text.append("\n")
            elif node.type == "text":
                text.append(node.content)
            else:
                text.append(inner := self._inline(node, _EMPHASIS.get(node.type, "")))
                target = inert(" ".join(map(str, node.attrs.values())))
                if target and target != inner.plain:
                    text.append(f" ({target})")
        return text


def _code(source: str, tag: str, width: int) -> Iterator[Text]:
    code = Text(source)
    if tag and len(source) <= _MOST_HIGHLIGHTED:
        from rich.syntax import Syntax

        language = "python" if tag == "example" else tag.split()[0]
        syntax = Syntax("", language, theme="ansi_dark", tab_size=0)
        if (coloured := syntax.highlight(source)).plain.removesuffix("\n") == source:
            code = coloured[: len(source)]
    rule = min(width, 40)
    opening = Text((f"── {tag} " if tag else "").ljust(rule, "─"), "dim")
    for line in (opening, *code.split(allow_blank=True), Text("─" * rule, "dim")):
        line.no_wrap = True
        yield line
