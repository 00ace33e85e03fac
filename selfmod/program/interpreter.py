"""Running a model's replies on a draft of a program, and refusing those that would do harm."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TYPE_CHECKING, Protocol

from selfmod.errors import BadReply
from selfmod.program import candidate, grants
from selfmod.program.draft import ProgramDraft
from selfmod.program.reminders import reminder_faults
from selfmod.program.report import NeedsGrant, NotFound, Undefined
from selfmod.program.runner import Runner
from selfmod.program.step import ProgramStep, Undone
from selfmod.program.verbs import UNDO_AFTER_CHANGES, Verb
from selfmod.program.version import LoadedVersion
from selfmod.source.diff.guard import Loss
from selfmod.source.diff.summary import describe
from selfmod.source.edit.statements import is_rewrite
from selfmod.source.edit.writeback import type_faults
from selfmod.source.fold import with_dispatcher
from selfmod.source.reply import Reply, parse_reply
from selfmod.source.syntax import parsing
from selfmod.source.syntax.commands import UnknownCommand
from selfmod.source.syntax.lint import literal_faults
from selfmod.source.syntax.outline import Outline
from selfmod.text import shorten
from selfmod.timing import real_clock
from selfmod.turn.approval import Approver, Declined
from selfmod.turn.builder import StepResult
from selfmod.turn.events import Events, follow
from selfmod.turn.loop import Observed
from selfmod.turn.proposal import Origin, Proposal
from selfmod.turn.session import ReplyFormat
from selfmod.turn.transcript import landed

if TYPE_CHECKING:
    from selfmod.program.small_model import SecondTries
    from selfmod.tables.adding import ImportRequest

_MOST_LOOKS = 3  # in one reply
_WRITE_STATEMENTS = "Leave out the TOOL_CALL, and write statements."
_ONLY_EDITS = "Reply with only the statements that make the change."


class LossRefused(BadReply):
    """The reply would lose something, and has no CHANGES line that names it."""


class Importer(Protocol):
    """What a turn has if the user has attached a file that can be imported."""

    def verb(self, asked: "list[ImportRequest]") -> Verb:
        """The `import_file` verb for one step, which adds to `asked`."""

    def require_not_retyped(self, step: ProgramStep) -> None: ...


def wants_whole_file(version: LoadedVersion, reply_format: ReplyFormat) -> bool:
    """Whether the model must retype the file to change it. Only Python can be edited in part."""
    return reply_format == "whole" or version.language is not None


@dataclass
class ProgramInterpreter:
    """Takes one turn's replies. Each is tried as a step, and kept only if every check passes."""

    runner: Runner
    base: LoadedVersion
    request: str
    reply_format: ReplyFormat = "auto"
    is_folded: bool = False  # the model was not shown all of the program
    approver: Approver | None = None
    may_run_unconfined: bool = False
    verbs: Mapping[str, Verb] = field(default_factory=dict)
    undo: Callable[[str | None], Undone] | None = None
    may_advise: bool = False
    second_tries: "SecondTries | None" = None
    on_step: Callable[[LoadedVersion], None] = lambda version: None
    refused: set[Loss] = field(default_factory=set)  # by the guard, in this turn
    now: datetime = field(default_factory=real_clock)  # of the request
    checks_reminders: bool = True
    importer: Importer | None = None

    def __post_init__(self) -> None:
        self.draft = ProgramDraft(self.runner, self.base)
        self._language = self.base.language  # None for Python
        self._is_whole = wants_whole_file(self.base, self.reply_format)
        self._advised: set[str] = set()
        self._unrun_reply = ""  # which waits for approval, since there is no confinement

    def parse(self, text: str) -> Reply:
        version = self.draft.version
        if self._language is None:
            return parse_reply(text, version.outline.named, version.outline.skeleton)
        names = [block.name.removeprefix("command ") for block in version.blocks]
        reply = parse_reply(text, list(filter(None, names)), version.text, self._language)
        return replace(reply, text=text)

    def look(self, reply: Reply) -> Events[StepResult]:
        """Answer the reply's LOOK lines. Nothing that they change is kept."""
        yield from ()
        if not self._may_run(reply):
            return StepResult(is_last=True)
        seen = [self._evaluate(expression) for expression in reply.looks[:_MOST_LOOKS]]
        output = "".join(f"{text.strip() or 'None'}\n" for text in seen)
        if len(reply.looks) <= _MOST_LOOKS:
            return StepResult(output)
        return StepResult(output, (f"Only the first {_MOST_LOOKS} LOOKs of a reply are answered.",))

    def run(self, reply: Reply) -> Events[StepResult | Observed]:
        """Run the reply as the next step. Raises BadReply, worded so that the model can mend it."""
        yield from ()
        if not self._may_run(reply):
            return StepResult(is_last=True)
        version = self.draft.version
        try:
            return self._run(reply)
        except UnknownCommand as error:
            cure = "Add it, or leave out the TOOL_CALL." if self._is_whole else _WRITE_STATEMENTS
            raise BadReply(f"{error} {cure}") from error
        except NotFound as error:
            raise BadReply(f"{error}{version.likely_items(self.request)}") from error
        except Undefined as error:
            names = ", ".join(version.data)[:300] or "nothing yet"
            found = version.likely_items(self.request)
            raise BadReply(f"{error} Its data is in: {names}.{found}") from error
        except SyntaxError as error:
            if self.second_tries and (hint := self.second_tries.for_syntax_error(reply)):
                return Observed(hint, "hint")
            raise BadReply(parsing.describe(error)) from error

    def proposal(self) -> Proposal:
        origin = Origin(self.request, undoes=self.draft.undoes)
        if reply := self._unrun_reply:
            content = self.base.content
            return Proposal(origin, base=content, content=content, reply=reply, unrun=True)
        return self.draft.proposal(origin, self.refused, self.now)

    def submit(self, text: str) -> Proposal:
        """The proposal for one reply by itself, with no model to read what it prints."""
        reply = self.parse(text)
        if reply.looks:
            raise BadReply("There is no LOOK here. Print what you want to see.")
        if reply.acts:
            follow(self.run(reply))
        return replace(self.proposal(), notes=reply.words)

    def _run(self, reply: Reply) -> StepResult | Observed:
        code = None if self._language else Outline(reply.code, is_whole=True)
        version, second_tries = self.draft.version, self.second_tries
        try:
            step = self._try(reply, code)
        except NeedsGrant as need:
            if not (self.approver and reply.tool_call and need.access - self.runner.grants):
                raise
            step = self._try(replace(reply, tool_call=None), code)
            step.draft.defer_call(reply.tool_call, need.access)
        except BadReply:
            if second_tries and code and (hint := second_tries.for_failure(reply, code, version)):
                return Observed(hint, "hint")
            raise
        if second_tries and code and (hint := second_tries.for_step(reply, code, step)):
            return Observed(hint, "hint")
        return self._accept(step, reply)

    def _try(self, reply: Reply, code: Outline | None) -> ProgramStep:
        """The reply as a step that has passed the guard. `code` is None unless it is Python."""
        step = ProgramStep(self.draft, reply.tool_call)
        is_edit = code is not None and not self._is_rewrite(reply, code)
        if is_edit:
            self._edit(step, reply)
        elif code:
            self._rewrite_python(step, reply, code)
        elif reply.code:
            self._rewrite_other_language(step, reply)
        step.run_call()
        step.finish()
        self._guard(step, reply, is_edit)
        _require_nothing_twice(step, reply)
        if self.approver and code:
            step.draft.wants = grants.wanted_by(step.draft.changes.new_code) - self.runner.grants
        return step

    def _is_rewrite(self, reply: Reply, code: Outline) -> bool:
        outline = self.draft.version.outline
        return reply.has_statements and (self._is_whole or is_rewrite(code, outline))

    def _edit(self, step: ProgramStep, reply: Reply) -> None:
        lists = [name for name, value in step.draft.version.data.items() if value.kind == "list"]
        candidate.require_no_faults(literal_faults(reply.code, self.request, lists))
        undos = step.undos_asked(reply, self.verbs)
        for version in undos:
            if self.undo is None:
                raise BadReply("There is no `undo` here. Write the statements that take it back.")
            if version is None and step.draft.changes and not step.draft.undoes:
                raise BadReply(UNDO_AFTER_CHANGES)
            step.take_back(self.undo(version))
        verbs = {**self.verbs, "undo": _undo_made_already(undos)}
        if self.importer is None:
            return step.run_edit(reply, verbs)
        asked: list[ImportRequest] = []
        step.run_edit(reply, verbs | {"import_file": self.importer.verb(asked)})
        step.draft.ask_for_imports(asked)
        return self.importer.require_not_retyped(step)

    def _rewrite_python(self, step: ProgramStep, reply: Reply, new: Outline) -> None:
        old = step.draft.version.outline
        if self.is_folded:
            raise BadReply(
                f"Parts of the program are folded, so it cannot be retyped. {_ONLY_EDITS}"
            )
        if self._is_whole and old.named and old.named.keys().isdisjoint(new.named):
            raise BadReply("That is not the whole program. Reply with the complete new file.")
        if faults := literal_faults(reply.code, self.request):
            candidate.require_no_faults(faults, excused=literal_faults(old.text, self.request))
        if not self._is_whole:
            new = with_dispatcher(new, old, reply.declared)
        candidate.require_no_new_faults(old, new)
        step.rewrite(new.text)

    def _rewrite_other_language(self, step: ProgramStep, reply: Reply) -> None:
        step.rewrite(reply.code)
        for change in step.draft.changes.facts:
            if change.action == "added" and change.new and change.new.text in ("...", "…"):
                raise BadReply("`...` does not stand for existing items. Leave it out.")

    def _guard(self, step: ProgramStep, reply: Reply, is_edit: bool) -> None:
        """Refuse a step that overwrites anything which its CHANGES line does not name."""
        if losses := step.overwritten.undeclared(reply.declared):
            refusal = losses.refusal(not is_edit, not self._is_whole)
            # A small model takes up any offer, so an edit that retyped data gets none at first.
            if not is_edit or losses.text or self.refused:
                refusal += losses.offer(self._language.COMMENT if self._language else "# ")
            self.refused |= losses.marks()
            raise LossRefused(refusal)

    def _accept(self, step: ProgramStep, reply: Reply) -> StepResult:
        """Make the step's draft the present one, if its types, reminders and tests are sound."""
        draft = step.draft
        if self._language is None:
            outline, data = draft.version.outline, draft.version.data
            candidate.require_no_faults(type_faults(outline, self.base.data, data))
        if self.checks_reminders and (faults := self._reminder_faults(step)):
            raise BadReply(" ".join(faults))
        draft.require_passing_tests("Keep the program's tests passing, or say why you cannot.")
        self.draft = draft
        self.on_step(draft.version)
        if self.second_tries and step.output:
            self.second_tries.stop_asking_for_prints()
        so_far = (
            [f"Changes so far, not saved yet: {landed(draft.changes)}"] if draft.changes else []
        )
        so_far += [
            f"Not imported yet, but after your last reply: {order.file.name} into {order.into}."
            for order in draft.imports
        ]
        return StepResult(
            step.output,
            (*so_far, *step.remarks),
            self._advice(step) if self.may_advise and not draft.is_effect else "",
            has_changed=step.has_changed
            or draft.is_effect
            or draft.imports != step.earlier.imports,
            is_last=bool(reply.tool_call) or not (step.edit or step.output),
        )

    def _reminder_faults(self, step: ProgramStep) -> list[str]:
        """What an undo brought back is not new, and nor is what an earlier step took away."""
        version = step.draft.version
        faults = reminder_faults(step.start, version, self.now)
        if faults and step.start is not self.base:
            return faults if reminder_faults(self.base, version, self.now) else []
        return faults

    def _advice(self, step: ProgramStep) -> str:
        """What the model may want to mend in a further step. Each kind is said once a turn."""
        lines = []
        if "shape" not in self._advised and (stale := list(step.draft.stale_commands())):
            self._advised.add("shape")
            lines += [*stale, "Send a new def for each that needs one, with `# CHANGES: name`."]
        if "workings" not in self._advised and (names := step.possible_workings):
            self._advised.add("workings")
            listed = ", ".join(f"`{name}`" for name in names)
            lines.append(
                f"{listed} will be saved as a fact. If the user did not ask to have it "
                f"remembered, `del {', '.join(names)}`."
            )
        return "\n".join(lines)

    def _evaluate(self, expression: str) -> str:
        version = self.draft.version
        statement = version.outline.named.get(expression)
        if statement and statement.kind in ("function", "class", "entry"):
            return version.outline.source(statement)
        code = f"print(repr(({expression}\n))[:200_000])"
        return self.runner.look(version, code, self.draft.scope(self.verbs))

    def _may_run(self, reply: Reply) -> bool:
        """Whether to run it now. With no confinement, that takes a person's consent."""
        runs_code = reply.tool_call or reply.looks or (reply.has_statements and not self._language)
        if self.may_run_unconfined or not (self.runner.unconfined and runs_code):
            return True
        if self.approver is None:
            self._unrun_reply = reply.text
            return False
        call = f"# TOOL_CALL: {reply.tool_call}" if reply.tool_call else ""
        shown = "\n".join([reply.code, *reply.looks, call]).strip()
        if not self.approver.lets_run(shown, self.runner.unconfined):
            raise Declined("The code was not run.")
        return True


def _require_nothing_twice(step: ProgramStep, reply: Reply) -> None:
    for change in step.added_again():
        if (name := change.place.name) not in reply.declared:
            raise BadReply(
                f"An earlier step did that already: {shorten(describe(change), 200)}\n"
                f"Only if the user wants it twice, add the line `# CHANGES: {name}`."
            )


def _undo_made_already(undos: list[str | None]) -> Verb:
    """`undo` as the statements get it: these undos were made ahead of them, and no others."""

    def undo(version: str | None = None) -> None:
        if version not in undos:
            raise BadReply("Call undo() in a statement of its own, at the start of the step.")

    return undo
