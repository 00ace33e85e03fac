"""One state of a program, loaded."""

from dataclasses import dataclass

from selfmod.source.commands import Signature, signatures
from selfmod.source.form import Form
from selfmod.source.outline import Outline
from selfmod.source.values import Data


@dataclass(frozen=True, eq=False, repr=False)
class Version:
    form: Form
    outline: Outline
    data: Data
    wires: dict[str, str]  # `data` as it left the sandbox: equal text needs no decoding
    computed: dict[str, str]  # the same for names that the file works out
    altered: frozenset[str]  # data that the file changes while it loads
    bytecode: bytes  # opaque: only the sandbox opens it

    @property
    def content(self) -> bytes:
        return self.form.content

    @property
    def commands(self) -> list[Signature]:
        return signatures(self.outline)
