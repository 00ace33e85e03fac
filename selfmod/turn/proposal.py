"""What a turn would do, and how it ended."""

from dataclasses import dataclass, field
from typing import Literal

from selfmod.errors import SelfmodError, SetupError, explain
from selfmod.models.interface import Usage

Status = Literal["saved", "unchanged", "rejected", "pending", "failed"]


@dataclass(frozen=True)
class Proposal:
    """`content` is exactly what approval writes over `base`. The runtime computes the rest.

    A folder's has `actions` instead, and has a `content` only where one file is written.
    """

    request: str
    base: bytes = field(repr=False)
    content: bytes = field(repr=False)
    changes: tuple[str, ...] = ()
    new_code: tuple[str, ...] = ()
    needs: frozenset[str] = frozenset()  # of KINDS
    losses: frozenset[str] = frozenset()
    only_adds: bool = False
    notes: tuple[str, ...] = ()
    output: str = ""
    tool_call: str = ""
    is_effect: bool = False  # the tool call reaches outside, and runs after approval
    reply: str = ""  # run again if the base moves; without one, the changes are merged
    unrun: bool = False  # there is no confinement, and nobody has let `reply` run
    model: str = ""
    usage: Usage = field(default_factory=Usage)
    kind: str = ""  # of its commit, if that is neither a turn nor a run
    remote: str = ""  # whose history comes with it
    actions: str = field(default="", repr=False)
    diff: tuple[str, ...] = field(default=(), repr=False)  # of the actions
    is_free: bool = False  # it needs nobody's approval
    hints: tuple[str, ...] = ()  # shown like notes, and not kept
    scenarios: int = 0  # how many reach what it changes
    id: str = ""  # of its version, for whoever must know after a crash whether it was saved

    @property
    def is_idle(self) -> bool:
        does_more = self.is_effect or self.unrun or self.remote or self.actions
        return self.content == self.base and not does_more

    def shows_the_same_as(self, other: "Proposal") -> bool:
        return (
            (self.changes, self.new_code, self.is_effect)
            == (other.changes, other.new_code, other.is_effect)
        ) and self.needs <= other.needs


@dataclass(frozen=True)
class Outcome:
    status: Status
    commit: str | None = None
    pending: str | None = None
    attempts: int = 0
    changes: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    output: str = ""
    error: str | None = None
    usage: Usage = field(default_factory=Usage)
    comment: str = ""  # given with a rejection
    wrong_setup: bool = False

    @classmethod
    def of_error(cls, error: SelfmodError | OSError) -> "Outcome":
        return cls("failed", error=explain(error), wrong_setup=isinstance(error, SetupError))

    @property
    def exit_status(self) -> int:
        if self.error:
            return 2 if self.wrong_setup else 1
        return {"rejected": 1, "pending": 3}.get(self.status, 0)
