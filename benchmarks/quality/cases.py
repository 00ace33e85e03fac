"""The requests, read from cases/HALF/PROGRAM.toml.

Whoever tunes the prompts, hints or seeds must not read cases/held-out/,
cases/people-held-out/ or held_out_program.py.
"""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from days import with_days

HALVES = ("tuning", "held-out", "people-tuning", "people-held-out")


@dataclass(frozen=True)
class Case:
    """The patterns are regular expressions, searched for without regard to case."""

    program: str
    kind: str  # add, remove, correct, follow-up, tool or question
    solution: str  # one right outcome, as a reply. It tests the grader, and no model sees it.
    id: str = ""  # PROGRAM-N, for the Nth case of its file
    request: str = ""  # empty where there is a source, until people.py has read it
    source: str = ""  # DATA SET/SPLIT/INDEX OR ID, for a request that a person wrote
    digest: str = ""  # of that request
    before: list[str] = field(default_factory=list)  # earlier requests of the same chat
    allow: list[str] = field(default_factory=list)  # approvals that the request itself calls for
    gone: list[str] = field(default_factory=list)  # one pattern for each fact that must go
    new: list[str] = field(default_factory=list)  # and for each that must appear
    command: list[str] = field(default_factory=list)  # run afterwards; it must succeed
    prints: list[str] = field(default_factory=list)  # in the answer, or the command's output
    omits: str = ""  # in neither

    @property
    def is_question(self) -> bool:
        return self.kind == "question"

    @property
    def names(self) -> set[str]:
        return {self.id, self.program, self.kind}


def cases(half: str) -> list[Case]:
    """Grouped by program, so that each prompt starts as the one before did."""
    return [
        Case(program=file.stem, id=f"{file.stem}-{number}", **fields)
        for file in sorted((Path(__file__).with_name("cases") / half).glob("*.toml"))
        for number, fields in enumerate(_read(file), 1)
    ]


def _read(file: Path) -> list[dict[str, Any]]:
    return tomllib.loads(with_days(file.read_text(encoding="utf-8")))["case"]
