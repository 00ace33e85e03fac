"""A program on disk: loading its versions, saving a proposal, and rebuilding a stale one."""

from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from selfmod.errors import BadReply, SelfmodError, SetupError
from selfmod.git.command import require_git
from selfmod.git.message import CommitMessage
from selfmod.git.repository import Repository, author_if_shared, unsettled
from selfmod.git.tracked_file import Moves, TrackedFile
from selfmod.git.versions import History, LogEntry
from selfmod.program import grants
from selfmod.program.candidate import merge, require_no_new_faults
from selfmod.program.draft import ProgramDraft
from selfmod.program.interpreter import ProgramInterpreter
from selfmod.program.languages.interface import SUFFIXES
from selfmod.program.reminder_marks import marks_file, track
from selfmod.program.reminders import new_reminders
from selfmod.program.runner import Runner
from selfmod.program.step import ProgramStep
from selfmod.program.version import LoadedVersion
from selfmod.source.diff.code import strayed_comments
from selfmod.source.limits import MAX_PROGRAM_BYTES
from selfmod.source.merge.facts import Conflict, MergeRules, refuse
from selfmod.source.syntax.commands import Signature, ToolCall, argument_fault
from selfmod.state.records import Records
from selfmod.timing import real_clock
from selfmod.turn import overwritten, pending
from selfmod.turn.approval import Approver, CannotRebuild
from selfmod.turn.changes import ChangeSet, FileChange
from selfmod.turn.kinds import UNFINISHED
from selfmod.turn.proposal import Origin, Proposal

_MENDING = "Mend it in an editor; `selfmod show PROGRAM VERSION --file` prints an earlier version."


class StoredProgram:
    """A program's file with its history, as the `Subject` of a proposal.

    First come the methods that read it, then those that propose a change, then those that
    `settle` calls to save one.
    """

    def __init__(self, path: Path) -> None:
        require_git()
        self.path = path
        self.records = Records(path)
        self.runner = _runner_for(path)
        self.saved: LoadedVersion | None = None  # the latest version known to be committed
        self.candidate: LoadedVersion | None = None  # spares loading what is about to be saved
        self.claimed: str | None = None  # the pending proposal being approved
        self._on_disk: LoadedVersion | None = None  # when the file was last read

    @cached_property
    def file(self) -> TrackedFile:
        repository = Repository.find(self.path) or Repository.create(self.path.parent)
        return TrackedFile(repository, self.path)

    def locked(self) -> AbstractContextManager[None]:
        return self.file.locked()

    def current(self, edited_from: LoadedVersion | None = None) -> LoadedVersion:
        """The file as it is now. Whatever was changed by hand is committed first.

        `edited_from` is the version that the user's editor was opened on, if that is known.
        """
        if self.on_disk() is not self.saved:
            with self.locked():
                self._commit_hand_edit(self.on_disk(), edited_from)
        assert self.saved
        self.runner.grants = grants.Grants.read(self.records).in_force(self.saved.outline)
        return self.saved

    def on_disk(self) -> LoadedVersion:
        """The file as it is now, whether or not that is committed."""
        try:
            with self.path.open("rb") as file:
                if self._on_disk and _holds(file, self._on_disk.content):
                    return self._on_disk
                file.seek(0)
                content = file.read(MAX_PROGRAM_BYTES + 1)
            self._on_disk = self._load(content)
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
        return self._on_disk

    def history(self) -> History:
        return History(self.file.repository, self.path)

    def speaker(self) -> str:
        """Who "I" is, where that may be more than one person."""
        return author_if_shared(self.file.repository)

    def has_saved(self, version: str) -> bool:
        """Whether the history has the version with this id."""
        self.current()
        with self.locked():
            return bool(self.history().commit_of(version))

    def submit(self, reply: str, request: str) -> Proposal:
        """The proposal for a reply that came from elsewhere. It is checked as a model's is."""
        interpreter = ProgramInterpreter(self.runner, self.current(), request, on_step=self.expect)
        return interpreter.submit(reply)

    def run(self, call: ToolCall, guarded: bool = False) -> Proposal:
        """The proposal for what a command changes. It is `guarded` unless the user typed it."""
        version = self.current()
        named = (command for command in version.commands if command.name == call.name)
        signature = next(named, Signature(""))
        if problem := argument_fault(signature, call.arguments, has_failed=False):
            raise BadReply(problem)
        step = ProgramStep(ProgramDraft(self.runner, version), call)
        try:
            step.run_call(guarded)
        except BadReply as error:
            if problem := argument_fault(signature, call.arguments, has_failed=True):
                raise BadReply(problem) from error
            raise
        step.draft.require_passing_tests("Nothing was saved.")
        return self._propose(step.draft, Origin(f"run {call}"))

    def becoming(self, version: LoadedVersion, origin: Origin) -> Proposal:
        """The proposal to go from the present version to this one."""
        draft = ProgramDraft(self.runner, self.current())
        draft.become(version)
        return self._propose(draft, origin)

    def restored(self, stored: Proposal) -> Proposal:
        self.current()
        proposal, self.candidate = _restore(self.runner, stored)
        return proposal

    def expect(self, candidate: LoadedVersion) -> None:
        """Keep a version that may be saved next, so that saving need not load it again."""
        self.candidate = candidate

    def rebuilt(self, proposal: Proposal) -> Proposal:
        base = self.current()
        if base.content == proposal.base and not proposal.unrun:
            if self.runner.grants and proposal.changes.new_code:
                return replace(proposal, needs=proposal.needs | {"code"})  # granted meanwhile
            return proposal
        proposal, self.candidate = _rebuild(self.runner, proposal, base)
        return proposal

    def revised(self, proposal: Proposal, content: bytes) -> Proposal:
        draft = ProgramDraft(self.runner, self._load(proposal.base), proposal.call)
        version = self.runner.load(content)
        require_no_new_faults(draft.base.outline, version.outline)
        draft.become(version)
        draft.is_effect = proposal.is_effect
        return replace(
            self._propose(draft, proposal.origin), notes=proposal.notes, wants=proposal.wants
        )

    def commit(self, proposal: Proposal) -> str | None:
        if self.claimed:
            pending.read(self.claimed)  # fails if another process approved it first
        commit = None
        if proposal.content != proposal.base:
            version = self._load(proposal.content)
            commit = self.file.save(proposal.base, proposal.content, proposal.message())
            self._note_saved(version)
        self._release_claim()
        return commit

    def move(self, old: bytes, new: bytes, moves: Moves, erases: bool) -> None:
        """Save `new` by moving refs to commits that exist already, as a sync or `forget` does."""
        version = self._load(new)
        self.file.move(old, new, moves, erases)
        self._note_saved(version, erases)

    def deliver(self, proposal: Proposal) -> Proposal:
        version, call = self.current(), proposal.call
        assert call
        if not self.runner.grants:
            raise SelfmodError(f"`{call}` was not run: the program no longer has its grants.")
        step = ProgramStep(ProgramDraft(self.runner, version))
        try:
            run = self.runner.deliver(version, call)
            if run.needs_grant:
                raise BadReply("It needs more than it was granted.")
            step.take(run)
        except BadReply as error:
            raise SelfmodError(
                f"`{call}` ran once and failed, and is not retried. {error}"
            ) from error
        origin = Origin(proposal.origin.request, model=proposal.origin.model)
        return replace(self._propose(step.draft, origin), call=call)

    def defer(self, proposal: Proposal) -> str:
        identifier = pending.add(self.path, proposal)
        self._release_claim()
        return identifier

    def approve_additions(self) -> None:
        self.records.approve_additions(True)

    def _load(self, content: bytes) -> LoadedVersion:
        for version in (self.candidate, self._on_disk):
            if version and version.content == content:
                return version
        return self.runner.load(content)

    def _commit_hand_edit(self, version: LoadedVersion, edited_from: LoadedVersion | None) -> None:
        status = self.file.status()
        if status[:1] in ("?", "!", "A") or status[:2] == " A":  # no commit has the file yet
            message = CommitMessage("new", f"Start keeping {self.path.name}")
            self.file.commit_as_it_is(version.content, message)
        elif status:
            last = self._last_committed()
            changes = version.since(last) if last else ChangeSet()
            is_complete = bool(last) and changes.is_summarised_in_full
            message = CommitMessage(
                "hand-edit", "Edited by hand", changes.summary(), is_complete=is_complete
            )
            is_current = edited_from and last and edited_from.content == last.content
            offer = self._offer_back(last, version) if last and changes and not is_current else None
            self.file.commit_as_it_is(version.content, message)
            if offer:
                overwritten.set_aside(self, offer)
        self.saved = version
        self.runner.cache.store(version.large.values())
        if status or self.runner.unconfined or not marks_file(self.path).exists():
            track(self.path, version, real_clock())

    def _last_committed(self) -> LoadedVersion | None:
        try:
            return self.runner.load(self.file.committed_content())
        except BadReply:
            return None

    def _offer_back(self, last: LoadedVersion, edited: LoadedVersion) -> Proposal | None:
        """If the edit was made to an older version: a proposal to bring back what came after."""
        history = self.history()
        if not (original := overwritten.older_original(history, edited.content)):
            return None
        draft, terms = (
            ProgramDraft(self.runner, edited),
            MergeRules(lambda clash: "mine", overlap=True),
        )
        content, restored = history.content(original.commit) or b"", last
        with suppress(BadReply):
            # A version that came by `sync` may hold code that nobody has approved.
            if not (self.runner.unconfined and self.runner.sketch(content).since(last).new_code):
                restored = merge(self.runner, self.runner.load(content), edited, last, terms)
        draft.become(restored)
        return draft.proposal(overwritten.origin_for(self.path.name, original))

    def _propose(self, draft: ProgramDraft, origin: Origin) -> Proposal:
        self.candidate = draft.version
        return draft.proposal(origin)

    def _note_saved(self, version: LoadedVersion, erases: bool = False) -> None:
        self._on_disk = self.saved = version
        self.runner.cache.store(version.large.values())
        track(self.path, version, real_clock(), erases)
        if self.runner.grants:
            grants.pin(self.records, self.runner.grants, version.outline)

    def _release_claim(self) -> None:
        if self.claimed:
            pending.remove(self.claimed)
            self.claimed = None


class Loader:
    """Loads versions other than the present one.

    Loading runs code, and an old or received version may hold code that nobody approved. With no
    confinement, the approver is asked about that code first.
    """

    def __init__(self, program: StoredProgram, approver: Approver | None) -> None:
        self._present = self._latest = program.current()
        self._approver = approver
        self._approved: set[str] = set()
        self.runner: Runner = program.runner

    def load(self, content: bytes | None, what: str) -> LoadedVersion:
        """The version with this content. `what` names it in a message."""
        if content is None:
            raise SelfmodError(f"The program's file is not in {what}.")
        if content == self._present.content:
            return self._present
        try:
            if self.runner.unconfined:
                self._require_approval(content, what)
            self._latest = self.runner.load(content)  # kept for the chunks that the next shares
            return self._latest
        except BadReply as error:
            raise SelfmodError(f"{what[0].upper()}{what[1:]} cannot be used. {error}") from error

    def at(self, history: History, entry: LogEntry) -> LoadedVersion:
        return self.load(history.content(entry.commit), str(entry))

    def before(self, history: History, entry: LogEntry) -> LoadedVersion:
        return self.load(history.content_before(entry), f"the version before {entry}")

    def _require_approval(self, content: bytes, what: str) -> None:
        changes = self.runner.sketch(content).since(self._present).text
        code = [change.source for change in changes if change.source not in {"", *self._approved}]
        problem = self.runner.unconfined
        if code and not (self._approver and self._approver.lets_run("\n\n".join(code), problem)):
            raise SelfmodError(
                f"There is other code in {what}, and {problem}. "
                "It is loaded only once you have approved it in a terminal."
            )
        self._approved.update(code)


def preview(runner: Runner, stored: Proposal, name: str) -> Proposal:
    """A stored proposal, to be shown. New code that would load unconfined is only a diff."""
    base, sketch = runner.load(stored.base), runner.sketch(stored.content)
    if not (runner.unconfined and sketch.since(base).new_code):
        return _restore(runner, stored)[0]
    file = FileChange(name, name, base.text, sketch.text, "full")
    return replace(stored, changes=replace(stored.changes, files=(file,)))


def _holds(file: BinaryIO, content: bytes) -> bool:
    """Whether the file has this content. Reading it in blocks spares a copy of all of it."""
    while block := file.read(1 << 18):
        if not content.startswith(block, file.tell() - len(block)):
            return False
    return file.tell() == len(content)


def _runner_for(path: Path) -> Runner:
    if path.suffix not in SUFFIXES:
        return Runner(path)
    from selfmod.program.language_runner import runner_for

    return runner_for(path)


def _restore(runner: Runner, stored: Proposal) -> tuple[Proposal, LoadedVersion | None]:
    """A stored proposal with its changes worked out again, and the version that it leads to."""
    if stored.content == stored.base:
        return stored, None
    base, version = runner.load(stored.base), runner.load(stored.content)
    changes = replace(version.since(base), reminders=new_reminders(base, version, real_clock()))
    if stored.origin.model and not stored.reply:
        strayed = strayed_comments(base.outline, version.outline)
        changes = replace(changes, text=(*changes.text, *strayed))
    return replace(stored, changes=replace(changes, effects=stored.changes.effects)), version


def _rebuild(runner: Runner, old: Proposal, base: LoadedVersion) -> tuple[Proposal, LoadedVersion]:
    """The proposal made again on a later base, and the version that it then leads to.

    An edit runs again. Anything else would undo what came between, so it is merged by fact.
    """
    # Run again, `expenses = [coffee]` would take the place of what was added meanwhile.
    is_made_twice = any(
        change.action == "created" and change.place.name in base.data
        for change in old.changes.facts
    )
    remake = _run_again if old.reply and not is_made_twice else _merge
    try:
        new, draft = remake(runner, old, base)
    except (BadReply, Conflict) as error:
        raise CannotRebuild(
            f"The program changed meanwhile, and this no longer applies. {error}"
        ) from error
    # `del todos[0]` may now name another item.
    loses_more = not new.changes.losses <= old.changes.losses and not old.unrun
    needs = new.needs | (old.needs & {"loss", UNFINISHED}) | ({"loss"} if loses_more else set())
    notes = (*(note for note in new.notes if note not in old.notes), *old.notes)
    new = replace(new, output=new.output if old.call or old.unrun else old.output)
    return replace(new, origin=old.origin, needs=needs, notes=notes, wants=old.wants), draft.version


def _run_again(runner: Runner, old: Proposal, base: LoadedVersion) -> tuple[Proposal, ProgramDraft]:
    """A reminder whose time has passed while the proposal waited comes late, and is no fault."""
    interpreter = ProgramInterpreter(
        runner, base, old.origin.request, may_run_unconfined=True, checks_reminders=False
    )
    return interpreter.submit(old.reply), interpreter.draft


def _merge(runner: Runner, old: Proposal, theirs: LoadedVersion) -> tuple[Proposal, ProgramDraft]:
    base, mine = runner.load(old.base), runner.load(old.content)
    draft = ProgramDraft(runner, theirs, old.call)
    # Two imports of one file, or two returns to one version, bring the same facts.
    terms = MergeRules(refuse, overlap=old.origin.kind in ("import", "undo", "repair"))
    draft.become(merge(runner, base, mine, theirs, terms))
    draft.output, draft.is_effect = old.output, old.is_effect
    return replace(draft.proposal(old.origin), notes=terms.notes(), hints=old.hints), draft
