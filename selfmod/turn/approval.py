"""Getting a proposal approved by a flag or a person, committing it, and delivering its effect."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Protocol

from selfmod.errors import SelfmodError
from selfmod.git.tracked_file import Stale
from selfmod.models.interface import Notice
from selfmod.sandbox.access import Access
from selfmod.source.merge.facts import Clash, Side
from selfmod.turn.events import Approve, Delivered, Edited, Events, Proposed, Reject, Saved
from selfmod.turn.proposal import Outcome, Proposal, Status


class Declined(SelfmodError):
    """The person would not let unconfined code run."""


class Approver(Protocol):
    """A person, for the two questions that come up while a proposal is still being worked out."""

    def lets_run(self, code: str, problem: str) -> bool:
        """Whether this code may run with no confinement, which `problem` explains."""

    def chooses(self, clash: Clash) -> Side:
        """Which side of a merge to keep."""


@dataclass(frozen=True)
class Policy:
    """What is approved without asking."""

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
        if self.approved and proposal.origin.imported and proposal.needs <= self.approved.needs:
            return True  # made again, a pending import can only have fewer rows
        return self.additions and proposal.changes.only_adds_data and not proposal.needs


class CannotRebuild(SelfmodError):
    """The proposal does not apply to the subject's present version."""


class Subject(Protocol):
    """What a proposal is saved to: a program, a folder, or a merge into one."""

    def locked(self) -> AbstractContextManager[None]: ...

    def rebuilt(self, proposal: Proposal) -> Proposal:
        """The proposal made again on the present version, or itself if that is its base."""

    def revised(self, proposal: Proposal, content: bytes) -> Proposal:
        """The proposal with the content that a person wrote instead."""

    def commit(self, proposal: Proposal) -> str | None:
        """Save it, and return the commit's hash if there was anything to commit."""

    def deliver(self, proposal: Proposal) -> Proposal:
        """Run the effect, once. Returns what that changed in turn."""

    def defer(self, proposal: Proposal) -> str:
        """Store it as pending, and return its ID."""

    def approve_additions(self) -> None: ...


def settle(
    subject: Subject,
    proposal: Proposal,
    policy: Policy,
    offer_grant: Callable[[Access], Events[bool]] | None = None,
) -> Events[Outcome]:
    """Get the proposal approved, rebuild it if its base is stale, commit it, and run its effect."""
    while True:
        undecided = not proposal.is_idle and not policy.covers(proposal)
        yield (question := Proposed(proposal, needs_decision=undecided and not proposal.unrun))
        if proposal.is_idle:
            return _outcome("unchanged", proposal)
        if undecided:
            match question.decision if question.needs_decision else None:
                case None:
                    return replace(_outcome("pending", proposal), pending=subject.defer(proposal))
                case Reject(comment):
                    return replace(_outcome("rejected", proposal), comment=comment)
                case Edited(content):
                    proposal = yield from _revised(subject, proposal, content)
                    continue
                case Approve(always=True):
                    subject.approve_additions()
        shown = proposal.notes + proposal.hints
        proposal, outcome = _commit(subject, proposal, policy)
        if outcome:
            yield from (
                Notice(text) for text in proposal.notes + proposal.hints if text not in shown
            )
            break
        changed = "folder" if proposal.actions else "program"
        yield Notice(f"The {changed} changed meanwhile, so the proposal was rebuilt on it.")
    if outcome.commit:
        yield Saved(outcome.commit)
    if proposal.wants and not (offer_grant and (yield from offer_grant(proposal.wants))):
        hint = "Nothing was granted, so the code cannot reach outside. `/grant` can do that later."
        yield Notice(hint)
        return replace(outcome, hints=(*outcome.hints, hint))
    if proposal.is_effect:
        return (yield from _deliver(subject, proposal, outcome, policy))
    return outcome


def _outcome(status: Status, proposal: Proposal) -> Outcome:
    return Outcome(
        status,
        changes=proposal.summary(),
        notes=proposal.notes,
        hints=proposal.hints,
        output=proposal.output,
    )


def _revised(subject: Subject, proposal: Proposal, content: bytes) -> Events[Proposal]:
    try:
        return subject.revised(proposal, content)
    except SelfmodError as error:
        yield Notice(f"Your edit cannot be used; edit again to mend it. {error}")
        return proposal


def _commit(
    subject: Subject, approved: Proposal, policy: Policy
) -> tuple[Proposal, Outcome | None]:
    """Save the proposal. There is no outcome if, once rebuilt, it needs approving again.

    Rebuilding under the lock means that no number of other writers can starve this one.
    """
    with subject.locked():
        while True:
            fresh = subject.rebuilt(approved)
            if not (fresh.is_covered_by(approved) or policy.covers(fresh)):
                return fresh, None
            try:
                commit = subject.commit(fresh)
            except Stale:  # an editor, which takes no lock, saved just now
                continue
            return fresh, replace(
                _outcome("saved" if commit else "unchanged", fresh), commit=commit
            )


def _deliver(
    subject: Subject, proposal: Proposal, saved: Outcome, policy: Policy
) -> Events[Outcome]:
    try:
        result = subject.deliver(proposal)
        yield Delivered(output := result.output, result.hints)
        saved = saved.then(Outcome("unchanged", output=result.output, hints=result.hints))
        if not result.is_idle:
            result = replace(result, output="", hints=())
            saved = saved.then((yield from settle(subject, result, policy)))
    except SelfmodError as error:
        return saved.then(Outcome("failed", error=str(error)))
    return replace(saved, delivered=output)
