"""One state of a program, loaded."""

from dataclasses import dataclass, field, replace

from selfmod.program.languages.blocks import text_changes
from selfmod.program.languages.interface import Block, Language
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


@dataclass(frozen=True, eq=False, repr=False)
class LoadedVersion:
    """`wires` are `data` as it left the sandbox, and `computed` the names that the file works out.

    In a `language` other than Python, `blocks` are the file and `outline` only its instructions.
    """

    form: FileEncoding
    outline: Outline
    data: Data
    wires: dict[str, str] = field(default_factory=dict)  # equal text needs no decoding
    computed: dict[str, str] = field(default_factory=dict)
    altered: frozenset[str] = frozenset()  # data that the file changes while it loads
    bytecode: bytes = b""  # opaque: only the sandbox opens it
    language: Language | None = None
    blocks: tuple[Block, ...] = ()

    @property
    def content(self) -> bytes:
        return self.form.content

    @property
    def commands(self) -> list[Signature]:
        if self.language is None:
            return signatures(self.outline)
        words = Parameter("words", "str", is_required=False, takes_many=True)
        return [Signature(name, "", (words,)) for name in self.language.commands(self.blocks)]

    def require_command(self, name: str) -> None:
        """Raises UnknownCommand."""
        if self.language is None:
            entry_for(self.outline, name)
        elif name not in (names := self.language.commands(self.blocks)):
            raise unknown_command(name, names)

    def since(self, old: "LoadedVersion") -> ChangeSet:
        changes = ChangeSet.between(old.outline, old.data, self.outline, self.data)
        return replace(changes, text=(*changes.text, *text_changes(old.blocks, self.blocks)))
