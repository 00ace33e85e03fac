"""One state of a program, loaded: its text, its outline and its data."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from selfmod.program.literals import LargeLiteral
from selfmod.source.syntax.commands import (
    Parameter,
    Signature,
    entry_for,
    signatures,
    unknown_command,
)
from selfmod.source.syntax.encoding import FileEncoding
from selfmod.source.syntax.outline import Outline
from selfmod.source.values import Data
from selfmod.turn.changes import ChangeSet

if TYPE_CHECKING:
    from selfmod.program.languages.interface import Block, Language
    from selfmod.program.searchable import StoredFact


@dataclass(frozen=True, eq=False, repr=False)
class LoadedVersion:
    """A program's file, and what loading it gave. Two are equal only if they are one object.

    In a `language` other than Python, `blocks` are the file and `outline` only its instructions.
    """

    encoding: FileEncoding
    outline: Outline
    data: Data
    wires: dict[str, str] = field(default_factory=dict)  # `data` as the sandbox encoded it
    computed: dict[str, str] = field(default_factory=dict)  # wires of what the file works out
    altered: frozenset[str] = frozenset()  # data that the file changes while it loads
    bytecode: bytes = b""  # opaque: only the sandbox opens it
    language: "Language | None" = None
    blocks: "tuple[Block, ...]" = ()
    large: dict[str, LargeLiteral] = field(default_factory=dict)  # not in `wires` or `bytecode`

    @property
    def content(self) -> bytes:
        return self.encoding.content

    @property
    def text(self) -> str:
        return self.encoding.text

    def encode(self, text: str) -> bytes:
        """Another text as a file's content, with this version's encoding and line endings."""
        return self.encoding.encode(text)

    @property
    def commands(self) -> list[Signature]:
        if self.language is None:
            return signatures(self.outline)
        words = Parameter("words", "str", is_required=False, takes_many=True)
        return [Signature(name, "", (words,)) for name in self.language.commands(self.blocks)]

    def require_command(self, name: str) -> None:
        """Raise UnknownCommand unless the program has this command."""
        if self.language is None:
            entry_for(self.outline, name)
        elif name not in (names := self.language.commands(self.blocks)):
            raise unknown_command(name, names)

    def since(self, old: "LoadedVersion") -> ChangeSet:
        """The changes that lead from `old` to this version."""
        changes = ChangeSet.between(old.outline, old.data, self.outline, self.data)
        if self.language is None:
            return changes
        from selfmod.program.languages.blocks import text_changes

        return replace(changes, text=(*changes.text, *text_changes(old.blocks, self.blocks)))

    def close_matches(self, request: str) -> "list[StoredFact]":
        """The few facts that have the request's rarer words."""
        from selfmod.program.searchable import close_matches

        return close_matches(request, self.data)

    def likely_items(self, request: str, most: int | None = None) -> str:
        """Lines to append to a message for the model, naming items that the request may mean."""
        from selfmod.program.searchable import fitting, named_lines

        named = named_lines(request, self.outline, self.data, self.data)
        items = [str(fact) for fact in self.close_matches(request) if fact.name not in named]
        found = fitting([*named.values(), *items], 600)[:most]
        return "\n".join(["", "These may be what the user means:", *found]) if found else ""
