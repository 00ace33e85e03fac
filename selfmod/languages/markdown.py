"""Markdown: each `## DATA: Name` section is a list of facts, and the rest is instructions."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from markdown_it import MarkdownIt

from selfmod.errors import Unusable
from selfmod.languages.interface import Block, Item, line_items
from selfmod.source.toolcall import ToolCall
from selfmod.source.values import Value

NAME, COMMENT, RUNS = "markdown", "", False
_DATA = re.compile(r"\**DATA\s*:\**\s*(.*)", re.IGNORECASE)
_BULLET = re.compile(r"[ \t]*([-*+]|\d+[.)])[ \t]+")
_PARSER = MarkdownIt("commonmark").disable(["inline", "lheading"])


def blocks(text: str) -> list[Block]:
    lines = re.findall(r"[^\n]*\n", text if text.endswith("\n") else text + "\n")
    headings = [(0, ""), *_sections(text), (len(lines), "")]
    starts = [0, *(_with_blank_lines_above(lines, at) for at, _ in headings[1:-1]), len(lines)]
    seen: Counter[str] = Counter()
    found = []
    for (at, title), (start, end) in zip(headings, pairwise(starts), strict=False):
        data = _DATA.fullmatch(title)
        name = (data[1].strip("* ") or "DATA") if data else f"# {title}"
        seen[name] += 1
        name += f" ({seen[name]})" if seen[name] > 1 else ""
        if data:
            found.append(_data(name, "".join(lines[start : at + 1]), lines[at + 1 : end]))
        else:
            source = "".join(lines[start:end])
            words = tuple(filter(None, map(str.strip, source.split("\n"))))
            found.append(Block("instructions", name, source, words, items=line_items(source)))
    return found


def _sections(text: str) -> Iterator[tuple[int, str]]:
    """Each heading's line and title. A lesser heading inside data is one of its items."""
    data_level = ""
    for token, inline in pairwise(_PARSER.parse(text)):
        if token.type == "heading_open" and token.level == 0 and token.map:
            is_data = _DATA.fullmatch(inline.content)
            if is_data or not data_level or token.tag <= data_level:
                data_level = token.tag if is_data else ""
                yield token.map[0], inline.content


def _with_blank_lines_above(lines: list[str], at: int) -> int:
    while at and not lines[at - 1].strip():
        at -= 1
    return at


def _data(name: str, heading: str, lines: list[str]) -> Block:
    """An item is a line, with whatever is indented below it."""
    pieces: list[list[str]] = []
    blank, margin = "", 0
    for line in lines:
        indent = len(line.expandtabs(4)) - len(line.expandtabs(4).lstrip())
        if not line.strip():
            blank += line
        elif pieces and indent > margin + 1:
            pieces[-1].append(blank + line)
            blank = ""
        else:
            heading += "" if pieces else blank
            pieces.append([(blank if pieces else "") + line])
            blank, margin = "", indent
    items = tuple(Item("".join(piece), _fact(piece)) for piece in pieces)
    value = Value("list", "", tuple(item.value for item in items))
    return Block(
        "data",
        name,
        heading.rstrip() + "\n" + "".join(lines),
        value=value,
        head=heading,
        items=items,
        tail=blank,
    )


def _fact(lines: list[str]) -> Value:
    """The kind of bullet, or its number, is only layout."""
    bare = (
        line[found.end() if (found := _BULLET.match(line)) else 0 :]
        for line in map(str.strip, lines)
    )
    return Value("str", "\n".join(bare))


def asides(text: str) -> Iterator[tuple[int, int]]:
    fenced = [token.map for token in _PARSER.parse(text) if token.type == "fence" and token.map]
    for at, line in enumerate(re.finditer(r"^.*$", text, re.MULTILINE)):
        if not any(first <= at < last for first, last in fenced):
            yield line.span()


def file_in(reply: str, program: str) -> tuple[int, int] | None:
    """A sentence before its first line, or after a list that ends it, is no part of it."""
    first_line = program.strip().partition("\n")[0].strip()
    opening = (
        re.search(rf"^{re.escape(first_line)}[ \t]*$", reply, re.MULTILINE) if first_line else None
    )
    found = blocks(reply)
    if not opening and not any(each.kind == "data" for each in found):
        return None
    *others, last = found[-1].items or [Item("", Value("str"))]
    is_chatter = (
        found[-1].kind == "data"
        and last.text.startswith("\n")
        and last.text.strip() not in program
        and [bool(_BULLET.match(each.text.strip())) for each in (*others[-1:], last)]
        == [True, False]
    )
    end = reply.rindex(last.text.strip()) if is_chatter else len(reply)
    return opening.start() if opening else 0, end


def commands(blocks: Sequence[Block]) -> list[str]:
    return []


def build(text: str) -> bytes:
    return b""


def run(built: bytes, call: ToolCall, may_be_unconfined: bool) -> str:
    raise Unusable("A Markdown program has no commands.")
