"""Who decides on a proposal: the flags, a person, or nobody yet."""

from dataclasses import dataclass
from typing import Protocol

from selfmod.errors import SelfmodError
from selfmod.source.merge import Clash, Side
from selfmod.turn.proposal import Proposal


@dataclass(frozen=True)
class Approve:
    always: bool = False  # and every later addition


@dataclass(frozen=True)
class Reject:
    comment: str = ""


@dataclass(frozen=True)
class Edited:
    content: bytes


Decision = Approve | Reject | Edited


class Declined(SelfmodError):
    """The person would not let unconfined code run."""


class Approver(Protocol):
    def decide(self, proposal: Proposal) -> Decision:
        """On the proposal that was just shown."""

    def lets_run(self, code: str, problem: str) -> bool:
        """Whether this code may run with no confinement, which `problem` explains."""

    def grants(self, access: str) -> bool:
        """Whether the program may have this from now on."""

    def chooses(self, clash: Clash) -> Side: ...


@dataclass(frozen=True)
class Policy:
    yes: bool = False
    allow: frozenset[str] = frozenset()
    additions: bool = False
    approved: Proposal | None = None  # by a person, beforehand

    def covers(self, proposal: Proposal) -> bool:
        if proposal.unrun:
            return False
        if proposal.is_free and not proposal.needs:
            return True
        if proposal is self.approved or (self.yes and proposal.needs <= self.allow):
            return True
        if self.approved and proposal.origin.remote and proposal.is_covered_by(self.approved):
            return True  # a sync is made anew when it is approved
        return self.additions and proposal.changes.only_adds_data and not proposal.needs
