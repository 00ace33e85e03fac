"""A program on disk, as the subject that `settle` works on."""

from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from selfmod.errors import BadReply, SelfmodError, SetupError
from selfmod.history.git import git_client, require_git
from selfmod.history.identity import author_if_shared
from selfmod.history.message import CommitMessage
from selfmod.history.repository import Repository
from selfmod.history.state import unsettled
from selfmod.history.tracked import Moves, TrackedFile
from selfmod.history.versions import History
from selfmod.program import apply, grants, overwritten, pending
from selfmod.program.draft import ProgramDraft
from selfmod.program.interpreter import ProgramInterpreter
from selfmod.program.merging import merge
from selfmod.program.other_languages import runner_for
from selfmod.program.rebuild import rebuild, restore
from selfmod.program.records import Records
from selfmod.program.runner import Run
from selfmod.program.version import LoadedVersion
from selfmod.source.arguments import misfit
from selfmod.source.commands import Signature
from selfmod.source.limits import MAX_PROGRAM_BYTES
from selfmod.source.merge import Terms
from selfmod.source.toolcall import ToolCall
from selfmod.turn.changes import ChangeSet
from selfmod.turn.proposal import Origin, Proposal

_MENDING = "Mend it in an editor; `selfmod show PROGRAM VERSION --file` prints an earlier version."


class StoredProgram:
    def __init__(self, path: Path) -> None:
        require_git()
        self.path = path
        self.records = Records(path)
        self.runner = runner_for(path, during_first_run=git_client)
        self.candidate: LoadedVersion | None = None  # spares loading what is about to be saved
        self.claimed: str | None = None  # the pending proposal being approved
        self._version: LoadedVersion | None = None
        self.saved: LoadedVersion | None = None

    @cached_property
    def file(self) -> TrackedFile:
        repository = Repository.find(self.path) or Repository.create(self.path.parent)
        return TrackedFile(repository, self.path)

    def locked(self) -> AbstractContextManager[None]:
        return self.file.locked()

    def current(self, edited_from: LoadedVersion | None = None) -> LoadedVersion:
        """The file as it is now. Whatever was changed by hand is committed first."""
        if self._read() is not self.saved:
            with self.locked():
                self._commit_hand_edit(self._read(), edited_from)
        assert self.saved
        self.runner.grants = grants.Grants.read(self.records).in_force(self.saved.outline)
        return self.saved

    def _read(self) -> LoadedVersion:
        try:
            with self.path.open("rb") as file:
                content = file.read(MAX_PROGRAM_BYTES + 1)
            if self._version is None or self._version.content != content:
                self._version = self._load(content)
        except OSError as error:
            if error.filename != str(self.path):
                raise
            raise SetupError(f"Cannot read {self.path}: {error.strerror}.") from error
        except BadReply as error:
            repository = Repository.find(self.path)
            cure = (repository and unsettled(repository)) or _MENDING
            raise SelfmodError(
                f"{self.path} cannot be used, and was left as it is. {error}\n{cure}"
            ) from error
        return self._version

    def _load(self, content: bytes) -> LoadedVersion:
        for version in (self.candidate, self._version):
            if version and version.content == content:
                return version
        old = self._version
        return self.runner.load(content, known=Run(data=old.data, wires=old.wires) if old else None)

    def _commit_hand_edit(self, version: LoadedVersion, edited_from: LoadedVersion | None) -> None:
        status = self.file.status()
        if status[:1] in ("?", "!", "A") or status[:2] == " A":
            message = CommitMessage("new", f"Start keeping {self.path.name}")
            self.file.commit_as_it_is(version.content, message)
        elif status:
            last = self._last_committed()
            changes = version.since(last) if last else ChangeSet()
            message = CommitMessage("hand-edit", "Edited by hand", changes.summary())
            is_current = edited_from and last and edited_from.content == last.content
            offer = self._offer_back(last, version) if last and changes and not is_current else None
            complete = bool(last) and changes.is_summarised_in_full
            self.file.commit_as_it_is(version.content, replace(message, is_complete=complete))
            if offer:
                overwritten.set_aside(self, offer)
        self.saved = version

    def _last_committed(self) -> LoadedVersion | None:
        try:
            return self.runner.load(self.file.committed_content())
        except BadReply:
            return None

    def _offer_back(self, last: LoadedVersion, edited: LoadedVersion) -> Proposal | None:
        """If the edit was made to an older version: the edit, with all that came after that."""
        history = self.history()
        if not (original := overwritten.older_original(history, edited.content)):
            return None
        draft, terms = ProgramDraft(self.runner, edited), Terms(lambda clash: "mine", overlap=True)
        content, restored = history.content(original.commit) or b"", last
        with suppress(BadReply):
            # A version that came by `sync` may hold code that nobody has approved.
            if not (self.runner.unconfined and self.runner.sketch(content).since(last).new_code):
                restored = merge(self.runner, self.runner.load(content), edited, last, terms)
        draft.become(restored)
        return draft.proposal(overwritten.origin_for(self.path.name, original))

    def history(self) -> History:
        return History(self.file.repository, self.path)

    def expect(self, candidate: LoadedVersion) -> None:
        self.candidate = candidate

    def _propose(self, draft: ProgramDraft, origin: Origin) -> Proposal:
        self.candidate = draft.version
        return draft.proposal(origin)

    def submit(self, reply: str, request: str) -> Proposal:
        """What a reply would change that came from elsewhere. It is checked as a model's is."""
        interpreter = ProgramInterpreter(self.runner, self.current(), request, on_step=self.expect)
        return interpreter.submit(reply)

    def run(self, call: ToolCall, guarded: bool = False) -> Proposal:
        """What a command would change. It is `guarded` unless the user typed it."""
        draft = ProgramDraft(self.runner, self.current(), call)
        signature = next(
            (each for each in draft.base.commands if each.name == call.name), Signature("")
        )
        if problem := misfit(signature, call.arguments, has_failed=False):
            raise BadReply(problem)
        try:
            draft.call(guarded)
        except BadReply as error:
            if problem := misfit(signature, call.arguments, has_failed=True):
                raise BadReply(problem) from error
            raise
        draft.require_passing_tests("Nothing was saved.")
        return self._propose(draft, Origin(f"run {call}"))

    def becoming(self, version: LoadedVersion, origin: Origin) -> Proposal:
        draft = ProgramDraft(self.runner, self.current())
        draft.become(version)
        return self._propose(draft, origin)

    def speaker(self) -> str:
        """Who "I" is, where that may be more than one person."""
        return author_if_shared(self.file.repository)

    def restored(self, stored: Proposal) -> Proposal:
        self.current()
        return restore(self.runner, stored)

    def has_saved(self, version: str) -> bool:
        """By its id."""
        self.current()
        with self.locked():
            return bool(self.history().commit_of(version))

    def rebuilt(self, proposal: Proposal) -> Proposal:
        base = self.current()
        if base.content == proposal.base and not proposal.unrun:
            if self.runner.grants and proposal.changes.new_code:
                return replace(proposal, needs=proposal.needs | {"code"})  # granted meanwhile
            return proposal
        proposal, self.candidate = rebuild(self.runner, proposal, base)
        return proposal

    def revised(self, proposal: Proposal, content: bytes) -> Proposal:
        draft = ProgramDraft(self.runner, self._load(proposal.base), proposal.call)
        version = self.runner.load(content)
        apply.require_no_new_faults(draft.base.outline, version.outline)
        draft.become(version)
        draft.is_effect = proposal.is_effect
        return replace(
            self._propose(draft, proposal.origin), notes=proposal.notes, wants=proposal.wants
        )

    def commit(self, proposal: Proposal) -> str | None:
        if self.claimed:
            pending.read(self.claimed)  # fails if another process approved it first
        commit = self._save(proposal) if proposal.content != proposal.base else None
        self._release_claim()
        return commit

    def _release_claim(self) -> None:
        if self.claimed:
            pending.remove(self.claimed)
            self.claimed = None

    def _save(self, proposal: Proposal) -> str:
        version = self._load(proposal.content)
        commit = self.file.save(proposal.base, proposal.content, proposal.message())
        self._now_is(version)
        return commit

    def move(self, old: bytes, new: bytes, moves: Moves, erases: bool) -> None:
        """To commits that exist already."""
        version = self._load(new)
        self.file.move(old, new, moves, erases)
        self._now_is(version)

    def _now_is(self, version: LoadedVersion) -> None:
        self._version = self.saved = version
        if self.runner.grants:
            grants.pin(self.records, self.runner.grants, version.outline)

    def deliver(self, proposal: Proposal) -> Proposal:
        version, call = self.current(), proposal.call
        assert call
        if not self.runner.grants:
            raise SelfmodError(f"`{call}` was not run: the program no longer has its grants.")
        draft = ProgramDraft(self.runner, version)
        try:
            run = self.runner.deliver(version, call)
            if run.needs_grant:
                raise BadReply("It needs more than it was granted.")
            draft.take(run)
        except BadReply as error:
            raise SelfmodError(
                f"`{call}` ran once and failed, and is not retried. {error}"
            ) from error
        origin = Origin(proposal.origin.request, model=proposal.origin.model)
        return replace(self._propose(draft, origin), call=call)

    def defer(self, proposal: Proposal) -> str:
        identifier = pending.add(self.path, proposal)
        self._release_claim()
        return identifier

    def approve_additions(self) -> None:
        self.records.approve_additions(True)
