"""What the kernel tells a front end while it works, and what it asks.

Work is a generator of these events. A front end answers a question by setting a field of the event
before it takes the next one. It may take its time, or not answer at all.
"""

import re
from collections.abc import Callable, Generator
from contextlib import closing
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
    """A reply failed, and the model is being asked again."""

    cause: str
    retry: int
    retries: int


@dataclass(frozen=True)
class Approve:
    """Save it."""

    always: bool = False  # and every later addition


@dataclass(frozen=True)
class Reject:
    """Do not save it. A comment becomes the next request."""

    comment: str = ""


@dataclass(frozen=True)
class Edited:
    """Propose this content instead."""

    content: bytes


Decision = Approve | Reject | Edited


@dataclass
class Proposed:
    """What would be saved. If it `needs_decision` and gets none, it is stored as pending."""

    proposal: Proposal
    needs_decision: bool
    decision: Decision | None = None


@dataclass
class GrantOffered:
    """Code that was just saved needs this `access` outside the sandbox, from now on."""

    access: str
    is_granted: bool = False


@dataclass
class Asked:
    """A file can be read in several ways. The `answer` is the index of one of the `choices`."""

    question: str
    choices: list[str]
    sample: list[list[str]]  # a few rows of cells, the header first
    answer: int | None = None
    is_cancelled: bool = False  # the person was asked, and would rather stop


@dataclass(frozen=True)
class Reported:
    """selfmod's own words on the work: what it starts on, or a result."""

    text: str
    is_result: bool = True


@dataclass(frozen=True)
class Saved:
    """A version has been committed."""

    commit: str


@dataclass(frozen=True)
class Delivered:
    """An effect has run."""

    output: str
    hints: tuple[str, ...] = ()


Question = Proposed | GrantOffered | Asked
Event = ModelEvent | Replied | Said | Ran | Retrying | Question | Reported | Saved | Delivered
T = TypeVar("T")
Events = Generator[Event, None, T]  # work that yields events, and then returns a T


def follow(steps: Events[T], listener: Callable[[Event], None] = lambda event: None) -> T:
    """Run to the end, passing on each event. With no listener, no question is answered."""
    try:
        while True:
            listener(next(steps))
    except StopIteration as end:
        result: T = end.value
        return result
    finally:
        steps.close()


def unless_cancelled(steps: Events[T]) -> Events[T | None]:
    """The same work, which ends with None if the person cancels a question."""
    with closing(steps):
        while True:
            try:
                event = next(steps)
            except StopIteration as end:
                result: T = end.value
                return result
            yield event
            if isinstance(event, Asked) and event.is_cancelled:
                return None
