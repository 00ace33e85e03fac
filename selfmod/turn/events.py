"""What the kernel tells a front end while it works."""

import re
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Literal, TypeVar

from selfmod.models.interface import ModelEvent, Usage
from selfmod.turn.proposal import Proposal


@dataclass(frozen=True)
class Replied:
    """The reply has ended, and is being checked."""

    usage: Usage


@dataclass(frozen=True)
class Said:
    """The model's words for the person."""

    text: str


@dataclass(frozen=True)
class Ran:
    """A step has run. An `answer` ends the turn, and a `look` is only for the model."""

    code: str
    output: str
    kind: Literal["step", "answer", "look"]

    @property
    def title(self) -> str:
        code = re.sub(r"(?m)^\s*#.*", "", self.code[:2_000]).strip()
        return " ".join(re.sub(r"\n+(?=\w)", "; ", code).split())[:200]


@dataclass(frozen=True)
class Retrying:
    cause: str
    retry: int
    retries: int


@dataclass(frozen=True)
class Proposed:
    proposal: Proposal
    will_ask: bool


@dataclass(frozen=True)
class Saved:
    commit: str


@dataclass(frozen=True)
class Delivered:
    """An effect has run."""

    output: str
    hints: tuple[str, ...] = ()


Event = ModelEvent | Replied | Said | Ran | Retrying | Proposed | Saved | Delivered
T = TypeVar("T")
Steps = Generator[Event, None, T]


def follow(steps: Steps[T], listener: Callable[[Event], None]) -> T:
    """Run to the end, passing on each event."""
    try:
        while True:
            listener(next(steps))
    except StopIteration as end:
        result: T = end.value
        return result
    finally:
        steps.close()
