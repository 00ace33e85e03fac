"""What a language other than Python provides, so that a program can be written in it.

A language cuts a file into named `Block`s. From those, the guard, the summary, merging and erasing
work as they do for Python. To add one, write a module beside this with all that `Language` lists,
and name it in `SUFFIXES`. It also needs a seed, a prompt in `program/prompts` and one in
`ui/mcp/prompts`, and its fence's tag in `source.fences`.
"""

import importlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from selfmod.source.fences import FileSyntax
from selfmod.source.merge.facts import LINE
from selfmod.source.syntax.commands import ToolCall
from selfmod.source.values import Value

SUFFIXES = {".md": "markdown", ".go": "go"}


@dataclass(frozen=True)
class BlockItem:
    """One item of a block, whose `text` can stand anywhere among the others."""

    text: str
    value: Value
    key: Value | None = None
    comments: tuple[str, ...] = ()


@dataclass(frozen=True)
class Block:
    """A part of the file with a name of its own. In order, the sources are the whole file.

    `words` are what instructions or code say, or the type of data, layout aside. With `items`, the
    block could also be written as `head`, the items and `tail`.
    """

    kind: Literal["instructions", "data", "import", "command", "class", "code", "glue"]
    name: str
    source: str
    words: tuple[str, ...] = ()
    comments: tuple[str, ...] = ()
    value: Value | None = None
    head: str = ""
    items: tuple[BlockItem, ...] | None = None
    tail: str = ""
    acts_by_itself: bool = False  # code that runs though nobody calls it

    def holding(self, items: Sequence[BlockItem]) -> str:
        """The block's source with these items in place of its own."""
        return "".join([self.head, *(item.text for item in items), self.tail])


class Language(FileSyntax, Protocol):
    """What a language's module defines. For a fault in a file, each raises BadReply."""

    COMMENT: str  # what a directive starts with
    RUNS: bool  # whether it has commands to run

    def blocks(self, text: str) -> list[Block]:
        """The whole file, cut into blocks."""

    def commands(self, blocks: Sequence[Block]) -> list[str]:
        """The names of the commands that the program has."""

    def build(self, text: str) -> bytes:
        """What `run` needs, made without running the program."""

    def run(self, built: bytes, call: ToolCall, may_be_unconfined: bool) -> str:
        """What the command prints, when it is run confined."""

    def remarks(self, blocks: Sequence[Block], command: str) -> Iterator[str]:
        """Notes on what the command's code tries that cannot work, though it may end well."""


def language_of(path: Path) -> Language | None:
    """The language of a program's file, or None for Python."""
    name = SUFFIXES.get(path.suffix)
    language: Language | None = importlib.import_module(f"{__package__}.{name}") if name else None
    return language


def line_items(source: str) -> tuple[BlockItem, ...]:
    """An item for each line, for a block that merges line by line."""
    return tuple(
        BlockItem(line, Value(LINE, line.strip())) for line in source.splitlines(keepends=True)
    )
