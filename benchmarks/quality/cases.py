"""The requests, read from cases/HALF/PROGRAM.toml.

Whoever tunes the prompts, hints or seeds must not read cases/held-out/.
"""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path

HALVES = ("tuning", "held-out")


@dataclass(frozen=True)
class Case:
    """The patterns are regular expressions, searched for without regard to case."""

    program: str
    kind: str  # add, remove, correct, follow-up, tool or question
    request: str
    solution: str  # one right outcome, as a reply. It tests the grader, and no model sees it.
    before: list[str] = field(default_factory=list)  # earlier requests of the same chat
    gone: list[str] = field(default_factory=list)  # one pattern for each fact that must go
    new: list[str] = field(default_factory=list)  # and for each that must appear
    command: list[str] = field(default_factory=list)  # run afterwards; it must succeed
    prints: list[str] = field(default_factory=list)  # in the answer, or the command's output
    omits: str = ""  # in neither

    @property
    def is_question(self) -> bool:
        return self.kind == "question"


def cases(half: str) -> list[Case]:
    """Grouped by program, so that each prompt starts as the one before did."""
    return [
        Case(program=file.stem, **fields)
        for file in sorted((Path(__file__).with_name("cases") / half).glob("*.toml"))
        for fields in tomllib.loads(file.read_text(encoding="utf-8"))["case"]
    ]
