"""What was asked of a folder, in a form that can be stored and done again on a later version."""

import json
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from typing import Literal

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


def stored(actions: Iterable[Action]) -> str:
    return json.dumps([astuple(each) for each in actions])


def restored(text: str) -> list[Action]:
    return [Action(verb, tuple(words), seen) for verb, words, seen in json.loads(text or "[]")]
