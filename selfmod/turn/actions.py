"""What was asked of a folder, in a form that can be stored and done again on a later version."""

import shlex
from dataclasses import dataclass
from typing import Literal

from selfmod.text import one_line, shorten

Verb = Literal["write", "append", "replace", "move", "remove", "put", "ask", "call", "run"]
EFFECTS = "ask", "call", "run"


@dataclass(frozen=True)
class Action:
    """`seen` is the mark of the file that a write, move or removal was meant for.

    `put` is the runtime's own: it writes exact bytes, held here as Latin-1. So is `run`, which
    saves what an agent's `on_file` did to its program.
    """

    verb: Verb
    arguments: tuple[str, ...]
    seen: str = ""

    def __str__(self) -> str:
        name, *words = self.arguments
        match self.verb:
            case "run":
                told = f"save the data of {name}"
            case "ask":
                told = f"ask {name}: {words[0]}"
            case "put":
                told = shlex.join(
                    ["write", name, words[0].encode("latin-1").decode(errors="replace")]
                )
            case _:
                told = shlex.join([self.verb, name, *words])
        return shorten(one_line(told), 500)
