"""What a turn would do, and how it ended."""

from dataclasses import dataclass, field, replace
from typing import Literal

from selfmod.errors import SelfmodError, SetupError, explain
from selfmod.git.message import CommitMessage, new_id
from selfmod.models.interface import Usage
from selfmod.sandbox.access import Access
from selfmod.source.syntax.commands import ToolCall
from selfmod.turn.changes import Action, ChangeSet

Status = Literal["saved", "unchanged", "rejected", "pending", "failed"]


@dataclass(frozen=True)
class Origin:
    """Where a proposal came from. It stays the same however often the proposal is made again."""

    request: str
    kind: str = ""  # of its commit, if that is neither a turn nor a run
    model: str = ""
    usage: Usage = field(default_factory=Usage)
    id: str = field(default_factory=new_id)  # tells, after a crash, whether it was saved
    remote: str = ""  # of a sync
    undoes: str = ""  # the version that an undo takes back
    restores: str = ""  # or the one that it goes back to
    is_local_only: bool = False  # the model had seen local-only text
    imported: str = ""  # an import's record of its rows
    knew: tuple[str, ...] | None = None  # the imports that it was checked against, unless `--all`


@dataclass(frozen=True)
class Proposal:
    """A new version that waits for approval. `changes` says what it does.

    A program's is saved by writing `content` over `base`.
    A folder's is done by its `actions`, and has a `content` only where one file is written.
    """

    origin: Origin
    changes: ChangeSet = field(default_factory=ChangeSet)
    base: bytes = field(default=b"", repr=False)
    content: bytes = field(default=b"", repr=False)
    actions: tuple[Action, ...] = field(default=(), repr=False)
    reply: str = ""  # run again if the base moves; without one, the changes are merged
    call: ToolCall | None = None
    unrun: bool = False  # there is no confinement, and nobody has let `reply` run
    needs: frozenset[str] = frozenset()  # of KINDS
    wants: Access = field(default_factory=Access)  # to offer the person, once it is saved
    is_free: bool = False  # it needs nobody's approval
    output: str = ""
    warnings: tuple[str, ...] = ()  # shown and kept with the summary
    notes: tuple[str, ...] = ()
    hints: tuple[str, ...] = ()  # selfmod's own remarks, which no commit keeps
    scenarios: int = 0  # how many reach what it changes

    @property
    def is_effect(self) -> bool:
        """Whether its call reaches outside, and so runs only after approval."""
        return self.call in self.changes.effects

    @property
    def is_idle(self) -> bool:
        """Whether there is nothing to save or run."""
        does_more = self.changes or self.unrun or self.origin.remote
        return self.content == self.base and not does_more

    def summary(self, is_kept: bool = False) -> tuple[str, ...]:
        return (*(f"! {warning}" for warning in self.warnings), *self.changes.summary(is_kept))

    def is_covered_by(self, approved: "Proposal") -> bool:
        """Whether approving that one approved this one too."""
        return (
            self.changes.does_the_same_as(approved.changes)
            and self.needs <= approved.needs
            and set(self.warnings) <= set(approved.warnings)
        )

    def message(self) -> CommitMessage:
        origin, usage = self.origin, self.origin.usage
        return CommitMessage(
            origin.kind or ("turn" if origin.model or self.actions else "run"),
            origin.request,
            self.summary(is_kept=True),
            self.notes,
            origin.model,
            str(self.call or ""),
            (usage.input_tokens, usage.output_tokens) if usage.input_tokens else None,
            origin.id,
            undoes=origin.undoes,
            restores=origin.restores,
            imported=origin.imported,
            is_complete=self.changes.is_summarised_in_full,
            is_local_only=origin.is_local_only,
        )


@dataclass(frozen=True)
class Outcome:
    """How a request ended, for a front end to show."""

    status: Status
    commit: str | None = None
    pending: str | None = None
    attempts: int = 0
    changes: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    hints: tuple[str, ...] = ()  # selfmod's own, such as what it left out
    output: str = ""
    error: str | None = None
    usage: Usage = field(default_factory=Usage)
    comment: str = ""  # given with a rejection
    wrong_setup: bool = False
    delivered: str | None = None  # the output of the effect that ran
    is_local_only: bool = False  # set for a spec's run, if its output may quote such text

    @classmethod
    def of_error(cls, error: SelfmodError | OSError) -> "Outcome":
        return cls("failed", error=explain(error), wrong_setup=isinstance(error, SetupError))

    def then(self, later: "Outcome") -> "Outcome":
        """The outcome of a turn that went on after this one, to `later`."""
        has_acted = self.commit or self.delivered is not None  # so to ask again would do it twice
        stands = has_acted and later.status in ("unchanged", "failed")
        return replace(
            later,
            status=("saved" if self.commit else "unchanged") if stands else later.status,
            commit=later.commit or self.commit,
            changes=self.changes + later.changes,
            notes=self.notes + later.notes,
            hints=self.hints + later.hints,
            output=self.output + later.output,
        )

    @property
    def exit_status(self) -> int:
        if self.status == "pending":
            return 3
        return 2 if self.wrong_setup else int(bool(self.error) or self.status == "rejected")
