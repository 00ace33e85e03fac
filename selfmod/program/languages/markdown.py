"""Markdown: each `## DATA: Name` section is a list of facts, and the rest is instructions."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

from markdown_it import MarkdownIt

from selfmod.errors import BadReply
from selfmod.program.languages.interface import Block, BlockItem, line_items
from selfmod.source.reply import WITHIN
from selfmod.source.syntax.commands import ToolCall
from selfmod.source.values import Value

COMMENT = ""
RUNS = False
_DATA = re.compile(r"\**DATA\s*:\**\s*(.*)", re.IGNORECASE)
_BULLET = re.compile(r"[ \t]*([-*+]|\d+[.)])[ \t]+")
_PARSER = MarkdownIt("commonmark").disable(["inline", "lheading"])


def blocks(text: str) -> list[Block]:
    """The file cut at its headings."""
    lines = re.findall(r"[^\n]*\n", text if text.endswith("\n") else text + "\n")
    headings = [(0, "", False), *_sections(text)]
    starts = [0, *(_with_blank_lines_above(lines, at) for at, _, _ in headings[1:]), len(lines)]
    seen: Counter[str] = Counter()
    found = []
    for (at, title, is_data), (start, end) in zip(headings, pairwise(starts), strict=True):
        name = title if is_data else f"# {title}"
        seen[name] += 1
        name += f" ({seen[name]})" if seen[name] > 1 else ""
        if is_data:
            found.append(_data(name, "".join(lines[start : at + 1]), lines[at + 1 : end]))
        else:
            source = "".join(lines[start:end])
            words = tuple(filter(None, map(str.strip, source.split("\n"))))
            found.append(Block("instructions", name, source, words, items=line_items(source)))
    return found


def _sections(text: str) -> Iterator[tuple[int, str, bool]]:
    """Each heading's line and name, and whether it is data, as a lesser one inside data is."""
    around: list[tuple[str, str]] = []  # the level and name of each open heading of data
    for token, inline in pairwise(_PARSER.parse(text)):
        if token.type == "heading_open" and token.level == 0 and token.map:
            around, name = [heading for heading in around if heading[0] < token.tag], inline.content
            if data := _DATA.fullmatch(name):
                name = data[1].strip("* ") or "DATA"
            elif around:
                name = f"{around[-1][1]}{WITHIN}{name}"
            if data or around:
                around.append((token.tag, name))
            yield token.map[0], name, bool(around)


def _with_blank_lines_above(lines: list[str], at: int) -> int:
    while at and not lines[at - 1].strip():
        at -= 1
    return at


def _data(name: str, heading: str, lines: list[str]) -> Block:
    """A section of data. An item is a line, with whatever is indented below it."""
    pieces: list[list[str]] = []
    blank, margin = "", 0
    for line in lines:
        indent = _indent(line)
        if not line.strip():
            blank += line
        elif pieces and indent > margin + 1:
            pieces[-1].append(blank + line)
            blank = ""
        else:
            heading += "" if pieces else blank
            pieces.append([(blank if pieces else "") + line])
            blank, margin = "", indent
    items = tuple(BlockItem("".join(piece), _fact(piece)) for piece in pieces)
    value = Value.list_of(item.value for item in items)
    return Block(
        "data",
        name,
        heading.rstrip() + "\n" + "".join(lines),
        value=value,
        head=heading,
        items=items,
        tail=blank,
    )


def _indent(line: str) -> int:
    return len(line.expandtabs(4)) - len(line.expandtabs(4).lstrip())


def _fact(lines: list[str]) -> Value:
    """An item's value. How deep a line is nested counts; bullets and a table's padding do not."""
    said, margins = [], list[int]()
    for line in (raw.strip("\n") for raw in lines):
        margins = [*(margin for margin in margins if margin < _indent(line)), _indent(line)]
        bare = line[bullet.end() if (bullet := _BULLET.match(line)) else 0 :].strip()
        if bare.startswith("|"):
            bare = re.sub(r"-{3,}", "---", re.sub(r"\s*\|\s*", " | ", bare)).strip()
        said.append("  " * (len(margins) - 1) + bare)
    return Value("str", "\n".join(said))


def directive_spans(text: str) -> Iterator[tuple[int, int]]:
    """The spans of the lines outside fences."""
    fenced = [token.map for token in _PARSER.parse(text) if token.type == "fence" and token.map]
    for at, line in enumerate(re.finditer(r"^.*$", text, re.MULTILINE)):
        if not any(first <= at < last for first, last in fenced):
            yield line.span()


def file_in(reply: str, program: str) -> tuple[int, int] | None:
    """The span of the file, without sentences above its first line or below its last list."""
    first_line = program.strip().partition("\n")[0].strip()
    opening = (
        re.search(rf"^{re.escape(first_line)}[ \t]*$", reply, re.MULTILINE) if first_line else None
    )
    found = blocks(reply)
    if not opening and not any(block.kind == "data" for block in found):
        return None
    items = found[-1].items or () if found[-1].kind == "data" else ()
    chatter = list(takewhile(lambda item: _is_chatter(item, program), reversed(items)))[::-1]
    follows_a_list = chatter and len(chatter) < len(items) and chatter[0].text.startswith("\n")
    end = len(reply.rstrip())
    if follows_a_list and _BULLET.match(items[-len(chatter) - 1].text.lstrip("\n")):
        end -= len("".join(item.text for item in chatter).rstrip())
    return opening.start() if opening else 0, end


def _is_chatter(item: BlockItem, program: str) -> bool:
    return not _BULLET.match(item.text.strip()) and item.text.strip() not in program


def commands(blocks: Sequence[Block]) -> list[str]:
    """None: a Markdown program has no code."""
    return []


def build(text: str) -> bytes:
    return b""


def run(built: bytes, call: ToolCall, may_be_unconfined: bool) -> str:
    raise BadReply("A Markdown program has no commands.")


def remarks(blocks: Sequence[Block], command: str) -> Iterator[str]:
    yield from ()
