"""Who gives an opinion on an item. All that passes is plain data, so they may be elsewhere."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

Channel = Callable[[str], str]  # a reviewer's only way out: a question to the sweep, and its answer


@dataclass(frozen=True)
class Assignment:
    model: str  # its key
    system: str
    opening: str
    text: str  # the item's, which is cut to fit the model
    schema: str
    retries: int


@dataclass(frozen=True)
class Opinion:
    """`reply` is the decision as JSON. Without one, `fault` says whose `error` it is."""

    model: str
    reply: str = ""
    saw_all: bool = True
    cost: float = 0.0
    error: str = ""
    fault: Literal["", "item", "model", "cap"] = ""


class Reviewers(Protocol):
    @property
    def stays_local(self) -> bool: ...

    def opinion(self, assignment: Assignment, channel: Channel) -> Opinion:
        """Waits for it. Many threads call this at once. Raises only KeyboardInterrupt."""

    def close(self) -> None:
        """Whatever is still waiting gives up."""
