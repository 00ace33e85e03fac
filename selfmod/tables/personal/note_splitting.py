"""Cutting Markdown or plain text into notes that are small enough to recall. No word is lost."""

import re
from collections.abc import Iterator
from itertools import filterfalse, groupby, pairwise
from typing import NamedTuple

LONGEST_NOTE = 1_000  # characters, which is about what `recall` reads of one
_LONGEST_TRAIL = 200  # of the headings that a note is put under
_LONGEST_FACT = 300
_BULLET = re.compile(r"[ \t]*[-*+•][ \t]+")
_UNDERLINE = re.compile(r"={3,}\s*")
_BREAKS = r"\n\s*\n", r"\n", r"(?<=[.!?])\s|(?<=[。])", r"\s"


class _Block(NamedTuple):
    """A paragraph, a list's item or the like, with the headings that it is under."""

    kind: str
    text: str
    trail: tuple[str, ...]


def facts_in(text: str) -> list[str] | None:
    """A note for each bullet or line, if the text is a list of short facts. None if it is not."""
    facts, lead_in = [], ""
    blocks = list(_blocks(text))
    for block, following in pairwise([*blocks, None]):
        assert block is not None
        if block.kind == "paragraph":
            lines, lead_in = block.text.strip("\n").rstrip().split("\n"), ""
            if any(map(_runs_on, lines, lines[1:])):
                return None
            if lines[-1].rstrip().endswith(":") and following and following.kind == "bullet":
                lead_in = lines.pop().strip().removesuffix(":")
            trail = block.trail
        elif block.kind in ("bullet", "heading"):
            lines = [block.text]
            trail = (*block.trail, lead_in) if lead_in and block.text else block.trail
        else:
            return None
        if block.kind == "paragraph" and any(len(line) > _LONGEST_FACT for line in lines):
            return None
        for line in filterfalse(_UNDERLINE.fullmatch, lines):
            bullet = _BULLET.match(line)
            facts += _under(trail, line[bullet.end() :] if bullet else line)
        if not following or following.trail != block.trail:
            lead_in = ""
    return facts


def _runs_on(line: str, following: str) -> bool:
    """Whether a sentence was wrapped at the end of the line, or something hangs below it."""
    is_wrapped = len(line) >= 60 and line.rstrip()[-1:] not in ".!?:" and following[:1].islower()
    return is_wrapped or following[:1].isspace() or line.startswith("|")


def sections_of(text: str, title: str) -> list[str]:
    """The text as one note under its title or, if that is too long, as one for each heading."""
    if not text.strip():
        return []
    name = title.rpartition("/")[2]
    top = re.match(rf"\s*# +{re.escape(name)}[ \t]*(\n|$)", text) if name else None
    text = text[top.end() :] if top else text
    trail = (title,) if title else ()
    if len(title) + len(text.strip()) + 2 <= LONGEST_NOTE:
        return _under(trail, text)
    notes = []
    for headings, blocks in groupby(_blocks(text), key=lambda block: block.trail):
        notes += _under((*trail, *headings), "\n".join(block.text for block in blocks))
    return notes


def _blocks(text: str) -> Iterator[_Block]:
    """Every line that is not a heading, in blocks. A heading with nothing under it is one too."""
    from markdown_it import MarkdownIt

    lines = text.split("\n")
    tokens = MarkdownIt("commonmark").disable(["inline", "reference", "lheading"]).parse(text)
    starts = {0: "paragraph"}
    for token in tokens:
        if token.map and token.level == 0:
            starts[token.map[0]] = token.type.removesuffix("_open")
        elif token.map and token.level == 1 and token.type == "list_item_open":
            starts[token.map[0]] = "numbered" if token.info else "bullet"
    trail: dict[int, str] = {}
    is_bare = False  # the last heading has had nothing under it
    for start, end in pairwise([*starts, len(lines)]):
        kind, words = starts[start], "\n".join(lines[start:end])
        if kind == "heading" and len(words) <= _LONGEST_TRAIL:
            marks, title = re.findall(r"(#+)(.*)", words)[0]
            if is_bare and len(marks) <= max(trail):
                yield _Block("heading", "", tuple(trail.values()))
            trail = {level: above for level, above in trail.items() if level < len(marks)}
            trail[len(marks)], is_bare = title.strip(), True
        elif words.strip() and kind != "hr":
            is_bare = False
            yield _Block(kind, words, tuple(trail.values()))
    if is_bare:
        yield _Block("heading", "", tuple(trail.values()))


def _under(trail: tuple[str, ...], text: str) -> list[str]:
    """The text as notes that each start with its headings."""
    heading, text = " > ".join(filter(None, trail)), text.strip("\n").rstrip()
    if not text.strip():
        return [heading] if heading else []
    room = max(LONGEST_NOTE - len(heading) - 2, LONGEST_NOTE // 2)
    pieces = [piece.strip("\n").rstrip() for piece in _pieces(text, room)]
    return [
        (f"{heading}:" + ("\n" if "\n" in piece else " ")) * bool(heading) + piece
        for piece in pieces
        if piece
    ]


def _pieces(text: str, room: int) -> Iterator[str]:
    """The text cut to fit: between paragraphs if it can be, else lines, sentences or words."""
    at = 0
    while len(text) - at > room:
        window = text[at : at + room]
        cuts = ([found.end() for found in re.finditer(pattern, window)] for pattern in _BREAKS)
        cut = next((ends[-1] for ends in cuts if ends and ends[-1] > room // 4), None)
        if cut is None:  # a long word, such as a link, stays whole if a note can hold it
            cut = max(window.rfind(" "), window.rfind("\n")) + 1 or room
        yield text[at : at + cut]
        at += cut
    yield text[at:]
