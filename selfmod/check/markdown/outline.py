"""A document as nested blocks: headings hold paragraphs, which hold the lists that follow them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from selfmod.check.markdown import front_matter
from selfmod.check.markdown.document import Document

_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_HEADING = re.compile(r"(#{1,6})\s+")
_MARKER = re.compile(
    r"(?i)[-*+]\s+(?:\[.\]\s+)?|\||(?P<number>\**(?:step )?(?:\d+[a-z]?|[a-z])[.):]\**\s+)"
)
_LONGEST = 1000  # characters of a block: it bounds the work of every pattern that reads one
_PARAGRAPH, _LABEL, _ITEM = 7, 8, 9  # depths, which go on from the levels of headings
_DEEPEST_INDENT = 60


@dataclass(eq=False)
class OutlineBlock:
    """A heading, a paragraph or an item. A table's row and a fence's line are items too."""

    kind: Literal["heading", "paragraph", "item"]
    line: int
    text: str
    depth: int
    is_numbered: bool = False
    children: list["OutlineBlock"] = field(default_factory=list)

    @property
    def introduces(self) -> bool:
        """Whether its text is about the blocks below it."""
        ending = self.text.rstrip("*_ ")[-1:]
        return self.kind != "paragraph" or ending in (":", "\uff1a") or self.text.startswith("**")

    def walk(self) -> Iterator["OutlineBlock"]:
        yield self
        for child in self.children:
            yield from child.walk()


def outline(document: Document) -> OutlineBlock:
    """The block that holds all the others."""
    root = OutlineBlock("heading", 0, "", 0)
    stack = [root]
    for block in _blocks(document):
        if block.depth == _LABEL and not any(map(_holds_labels, stack)):
            block.depth = _PARAGRAPH
        while stack[-1].depth >= block.depth:
            stack.pop()
        stack[-1].children.append(block)
        stack.append(block)
    return root


def _holds_labels(block: OutlineBlock) -> bool:
    """Whether it is a line such as "At the start:", with nothing but bold labels below it."""
    is_lead = block.depth == _PARAGRAPH and block.introduces and not block.text.startswith("**")
    return is_lead and all(child.depth == _LABEL for child in block.children)


def _blocks(document: Document) -> list[OutlineBlock]:
    head = front_matter.end_of(document.text)
    text = "\n" * document.text.count("\n", 0, head) + document.text[head:].replace("\xa0", " ")
    lines = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text).split("\n")
    blocks: list[OutlineBlock] = []
    is_fenced = is_open = False
    for number, line in enumerate(lines, 1):
        said = line.strip().lstrip("> ")[:_LONGEST]
        item_depth = _ITEM + min(len(line) - len(line.lstrip()), _DEEPEST_INDENT)
        if said.startswith(("```", "~~~")):
            is_fenced, said = not is_fenced, ""
        elif is_open and blocks[-1].kind == "paragraph" and re.fullmatch("===+|---+", said):
            blocks[-1].kind, blocks[-1].depth = "heading", 1 if "=" in said else 2
            said = ""
        elif not re.search(r"\w", said):
            said = ""
        elif not is_fenced and (heading := _HEADING.match(said)):
            blocks.append(OutlineBlock("heading", number, said[heading.end() :], len(heading[1])))
            said = ""
        elif marker := _MARKER.match(said):
            rest = said[marker.end() :].strip()
            blocks.append(OutlineBlock("item", number, rest, item_depth, bool(marker["number"])))
        elif is_fenced:
            blocks.append(OutlineBlock("item", number, said, item_depth))
        elif is_open and (line[0].isspace() or _is_wrapped(blocks[-1], said)):
            blocks[-1].text = f"{blocks[-1].text} {said}"[:_LONGEST]
        else:
            depth = _LABEL if said.startswith("**") else _PARAGRAPH
            if line[0].isspace() and blocks and blocks[-1].depth >= _ITEM:
                depth = item_depth
            blocks.append(OutlineBlock("paragraph", number, said, depth))
        is_open = bool(said)
    return blocks


def _is_wrapped(last: OutlineBlock, line: str) -> bool:
    return last.kind == "paragraph" and not line.startswith("**")
