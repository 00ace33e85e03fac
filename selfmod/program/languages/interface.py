"""What a language provides. The guard, the summary, merging and erasing are then the same."""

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
    """`text` can stand anywhere among the items of its block."""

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
        return "".join([self.head, *(item.text for item in items), self.tail])


class Language(FileSyntax, Protocol):
    """A module. Where something is wrong with a file, it raises Unusable."""

    NAME: str
    COMMENT: str  # what a directive starts with
    RUNS: bool

    def blocks(self, text: str) -> list[Block]: ...

    def commands(self, blocks: Sequence[Block]) -> list[str]: ...

    def build(self, text: str) -> bytes: ...

    def run(self, built: bytes, call: ToolCall, may_be_unconfined: bool) -> str: ...

    def remarks(self, blocks: Sequence[Block], command: str) -> Iterator[str]:
        """What the command's code tries that cannot work, though it may end well."""


def language_of(path: Path) -> Language | None:
    """None for Python."""
    name = SUFFIXES.get(path.suffix)
    language: Language | None = importlib.import_module(f"{__package__}.{name}") if name else None
    return language


def line_items(source: str) -> tuple[BlockItem, ...]:
    return tuple(
        BlockItem(line, Value(LINE, line.strip())) for line in source.splitlines(keepends=True)
    )
