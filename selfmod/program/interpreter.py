"""Running a model's replies on a draft of a program."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from selfmod.errors import BadReply
from selfmod.program import candidate, grants
from selfmod.program.draft import ProgramDraft, Undone
from selfmod.program.hints import Hints, likely_items
from selfmod.program.languages.reply import read_reply
from selfmod.program.runner import NeedsGrant, NotFound, Runner, Undefined
from selfmod.program.verbs import UNDO_AFTER_CHANGES, Verb
from selfmod.program.version import LoadedVersion
from selfmod.sandbox.access import Access
from selfmod.source.diff.guard import Loss
from selfmod.source.diff.summary import describe
from selfmod.source.edit.statements import is_rewrite
from selfmod.source.edit.writeback import misfits
from selfmod.source.fold import with_dispatcher
from selfmod.source.reply import Reply, parse_reply
from selfmod.source.syntax import parsing
from selfmod.source.syntax.commands import UnknownCommand
from selfmod.source.syntax.lint import literal_faults
from selfmod.source.syntax.outline import Outline
from selfmod.text import shorten
from selfmod.turn.approval import Approver, Declined
from selfmod.turn.builder import StepResult
from selfmod.turn.events import Steps, follow
from selfmod.turn.loop import Observed
from selfmod.turn.proposal import Origin, Proposal
from selfmod.turn.session import ReplyFormat
from selfmod.turn.transcript import landed

_MOST_LOOKS = 3  # in one reply
_WRITE_STATEMENTS = "Leave out the TOOL_CALL, and write statements."
_ONLY_EDITS = "Reply with only the statements that make the change."


class LossRefused(BadReply):
    pass


@dataclass
class ProgramInterpreter:
    """Each step is tried on a copy of the draft, which takes its place once every check passes."""

    runner: Runner
    base: LoadedVersion
    request: str
    reply_format: ReplyFormat = "auto"
    is_folded: bool = False
    person: Approver | None = None
    may_run: bool = False  # without confinement too
    verbs: Mapping[str, Verb] = field(default_factory=dict)
    undo: Callable[[str | None], Undone] | None = None
    hints: Hints | None = None
    on_step: Callable[[LoadedVersion], None] = lambda version: None
    refused: set[Loss] = field(default_factory=set)  # by the guard, in this turn
    _unrun: str = ""

    def __post_init__(self) -> None:
        self.draft = ProgramDraft(self.runner, self.base)
        self.reply_format = "whole" if self.base.language else self.reply_format

    def parse(self, text: str) -> Reply:
        version = self.draft.version
        if version.language:
            names = [block.name.removeprefix("command ") for block in version.blocks]
            reply = read_reply(version.language, text, version.form.text, list(filter(None, names)))
            return replace(reply, text=text)
        return parse_reply(text, version.outline.named, version.outline.skeleton)

    def submit(self, text: str) -> Proposal:
        """For one reply by itself, with no model to read what it prints."""
        reply = self.parse(text)
        if reply.looks:
            raise BadReply("There is no LOOK here. Print what you want to see.")
        if reply.acts:
            follow(self.run(reply))
        return replace(self.proposal(), notes=reply.words)

    def proposal(self) -> Proposal:
        origin, content = Origin(self.request, undoes=self.draft.undoes), self.base.content
        if self._unrun:
            return Proposal(origin, base=content, content=content, reply=self._unrun, unrun=True)
        return self.draft.proposal(origin, self.refused)

    def look(self, reply: Reply) -> Steps[StepResult]:
        yield from ()
        if not self._may_run(reply):
            return StepResult(is_last=True)
        seen = [self._evaluate(expression) for expression in reply.looks[:_MOST_LOOKS]]
        left_out = [f"Only the first {_MOST_LOOKS} LOOKs of a reply are answered."]
        return StepResult(
            "".join(f"{text.strip() or 'None'}\n" for text in seen),
            tuple(left_out * (len(reply.looks) > _MOST_LOOKS)),
        )

    def _evaluate(self, expression: str) -> str:
        version = self.draft.version
        statement = version.outline.named.get(expression)
        if statement and statement.kind in ("function", "class", "entry"):
            return version.outline.source(statement)
        code = f"print(repr(({expression}\n))[:200_000])"
        return self.runner.look(version, code, self.draft.scope(self.verbs))

    def run(self, reply: Reply) -> Steps[StepResult | Observed]:
        yield from ()
        try:
            return self._run(reply)
        except UnknownCommand as error:
            is_whole = self.reply_format == "whole"
            cure = "Add it, or leave out the TOOL_CALL." if is_whole else _WRITE_STATEMENTS
            raise BadReply(f"{error} {cure}") from error
        except NotFound as error:
            raise BadReply(f"{error}{likely_items(self.request, self.draft.version)}") from error
        except Undefined as error:
            names = ", ".join(self.draft.version.data)[:300] or "nothing yet"
            found = likely_items(self.request, self.draft.version)
            raise BadReply(f"{error} Its data is in: {names}.{found}") from error
        except SyntaxError as error:
            raise BadReply(parsing.describe(error)) from error

    def _run(self, reply: Reply) -> StepResult | Observed:
        if not self._may_run(reply):
            return StepResult(is_last=True)
        try:
            draft = self._tried(reply)
        except NeedsGrant as need:
            if not (self.person and reply.tool_call and self._would_help(need.access)):
                raise
            draft = self._tried(replace(reply, tool_call=None))
            draft.put_off(reply.tool_call, need.access)
        except BadReply:
            if self.hints and (hint := self.hints.instead_of_failure(self.draft.version, reply)):
                return Observed(hint, "hint")
            raise
        if self.hints and (hint := self.hints.instead(self.draft.version, draft, reply)):
            return Observed(hint, "hint")
        if not draft.base.language:
            candidate.require_none(
                misfits(draft.version.outline, self.base.data, draft.version.data), []
            )
        draft.require_passing_tests("Keep the program's tests passing, or say why you cannot.")
        before, self.draft = self.draft, draft
        self.on_step(draft.version)
        changes = [f"Changes so far, not saved yet: {landed(draft.changes)}"] * bool(draft.changes)
        return StepResult(
            draft.step.output,
            (*changes, *draft.step.remarks),
            "" if draft.is_effect or not self.hints else self.hints.advice(draft),
            has_changed=draft.version is not before.version or draft.is_effect,
            is_last=bool(reply.tool_call) or not (draft.step.edit or draft.step.output),
        )

    def _would_help(self, access: Access) -> bool:
        return not self.base.language and bool(access - self.runner.grants)

    def _tried(self, reply: Reply) -> ProgramDraft:
        draft = self.draft.next_step(reply.tool_call)
        statements = None if self.base.language else Outline(reply.code, literals={})
        rewrite = bool(reply.code) if not statements else self._is_rewrite(reply, statements)
        if rewrite:
            self._rewrite(draft, reply, statements)
        elif statements:
            self._edit(draft, reply)
        draft.call()
        draft.remarks += draft.repeated_ids()
        draft.step.unmeant.data.extend(draft.retyped_since(self.draft))
        self._guard(draft, reply, rewrite or not statements)
        self._require_nothing_twice(draft, reply)
        if self.person and not self.base.language:
            draft.wants = grants.wanted_by(draft.changes.new_code) - self.runner.grants
        return draft

    def _is_rewrite(self, reply: Reply, statements: Outline) -> bool:
        is_whole = self.reply_format == "whole"
        return reply.has_statements and (
            is_whole or is_rewrite(statements, self.draft.version.outline)
        )

    def _edit(self, draft: ProgramDraft, reply: Reply) -> None:
        lists = [name for name, value in draft.version.data.items() if value.kind == "list"]
        candidate.require_none(literal_faults(reply.code, self.request, lists), [])
        undos = draft.undos_asked(reply, draft.scope(self.verbs))
        for version in undos:
            if self.undo is None:
                raise BadReply("There is no `undo` here. Write the statements that take it back.")
            if version is None and draft.changes and not draft.undoes:
                raise BadReply(UNDO_AFTER_CHANGES)
            draft.take_back(self.undo(version))
        draft.edit(reply, draft.scope({**self.verbs, "undo": _made_already(undos)}))

    def _rewrite(self, draft: ProgramDraft, reply: Reply, statements: Outline | None) -> None:
        old = draft.version.outline
        if self.is_folded:
            raise BadReply(
                f"Parts of the program are folded, so it cannot be retyped. {_ONLY_EDITS}"
            )
        if statements:
            named = old.named.keys()
            if self.reply_format == "whole" and named and named.isdisjoint(statements.named):
                raise BadReply("That is not the whole program. Reply with the complete new file.")
            if faults := literal_faults(reply.code, self.request):
                candidate.require_none(faults, literal_faults(old.text, self.request))
            if self.reply_format != "whole":
                statements = with_dispatcher(statements, old, reply.declared)
            candidate.require_no_new_faults(old, statements)
        draft.rewrite(statements.text if statements else reply.code)
        for change in draft.changes.facts if not statements else ():
            if change.action == "added" and change.new and change.new.text in ("...", "…"):
                raise BadReply("`...` does not stand for existing items. Leave it out.")

    def _guard(self, draft: ProgramDraft, reply: Reply, rewrite: bool) -> None:
        if unmeant := draft.step.unmeant.undeclared(reply.declared):
            hint = unmeant.refusal(rewrite, self.reply_format != "whole")
            # A small model takes up any offer, so an edit that retyped data gets none at first.
            if rewrite or unmeant.text or self.refused:
                hint += unmeant.offer(self.base.language.COMMENT if self.base.language else "# ")
            self.refused |= unmeant.marks()
            raise LossRefused(hint)

    def _require_nothing_twice(self, draft: ProgramDraft, reply: Reply) -> None:
        for change in draft.added_again_since(self.draft):
            if (name := change.place.name) not in reply.declared:
                raise BadReply(
                    f"An earlier step did that already: {shorten(describe(change), 200)}\n"
                    f"Only if the user wants it twice, add the line `# CHANGES: {name}`."
                )

    def _may_run(self, reply: Reply) -> bool:
        code = "" if self.base.language or not reply.has_statements else reply.code
        call = f"# TOOL_CALL: {reply.tool_call}" if reply.tool_call else ""
        if self.may_run or not self.runner.unconfined or not (code or call or reply.looks):
            return True
        if self.person is None:
            self._unrun = reply.text
            return False
        shown = "\n".join([reply.code, *reply.looks, call]).strip()
        if not self.person.lets_run(shown, self.runner.unconfined):
            raise Declined("The code was not run.")
        return True


def _made_already(undos: list[str | None]) -> Verb:
    def undo(version: str | None = None) -> None:
        if version not in undos:
            raise BadReply("Call undo() in a statement of its own, at the start of the step.")

    return undo
