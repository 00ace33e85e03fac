"""One step of a turn, tried on a copy of the draft: undos, an edit or a rewrite, then a call."""

import ast
import copy
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from selfmod.errors import BadReply
from selfmod.program import candidate
from selfmod.program.draft import ProgramDraft, Workings
from selfmod.program.runner import Run, Runnable
from selfmod.program.verbs import Scope, Verb
from selfmod.program.version import LoadedVersion
from selfmod.source.diff.code import TextChange, strayed_comments
from selfmod.source.diff.facts import Change
from selfmod.source.diff.guard import Losses
from selfmod.source.edit.layout import with_instructions
from selfmod.source.edit.statements import Edit
from selfmod.source.edit.temporaries import consumed, made_from, rebuilt_from
from selfmod.source.merge.facts import Conflict, MergeRules, refuse
from selfmod.source.reply import Reply
from selfmod.source.syntax import parsing
from selfmod.source.syntax.commands import ToolCall
from selfmod.source.syntax.outline import Outline
from selfmod.source.values import Value
from selfmod.text import shorten


@dataclass(frozen=True)
class Undone:
    """The present version without what an earlier one did. `id` and `title` name that one."""

    version: LoadedVersion
    id: str
    title: str
    notes: tuple[str, ...] = ()


class ProgramStep:
    """Leads from the `earlier` draft, which stays as it is, to a new `draft`.

    The methods stand in the order in which a step uses them. If one raises, drop the step.
    """

    def __init__(self, earlier: ProgramDraft, call: ToolCall | None = None) -> None:
        self.earlier = earlier
        self.draft = copy.copy(earlier)
        self.draft.tool_call = call
        self.output = ""
        self.remarks: list[str] = []  # for the model, on what was left out or refused
        self.overwritten = Losses([], [])  # which only a CHANGES line allows
        self.edit: Edit | None = None
        self.possible_workings: list[str] = []  # new names that the user may not want kept
        self._runner = earlier.runner
        self.start = earlier.version  # after this step's undos, and before its code
        self._called: tuple[LoadedVersion, Run] | None = None  # as a candidate was loaded

    @property
    def has_changed(self) -> bool:
        return self.draft.version is not self.earlier.version

    @property
    def _is_first_change(self) -> bool:
        return self.start is self.draft.base and not self.draft.undone_ids

    def undos_asked(self, reply: Reply, verbs: Mapping[str, Verb]) -> list[str | None]:
        """The argument of each `undo()` in the reply, found by running the lines up to the last.

        The undos are made before the statements run, so nothing may use the data ahead of them.
        """
        draft = self.draft
        program_names = draft.version.outline.named.keys()
        if "undo" in program_names or "undo" not in reply.code:
            return []
        body = parsing.parse(reply.code).body
        calls = [at for at, node in enumerate(body) if "undo" in parsing.mentioned([node])]
        if not calls:
            return []
        lead = body[: calls[-1] + 1]
        if not program_names.isdisjoint(parsing.mentioned(lead)):
            raise BadReply("Call undo() before anything in the step that uses the program's names.")
        asked: list[str | None] = []
        scope = draft.scope({**verbs, "undo": lambda version=None: asked.append(version)})
        code = draft.workings.preamble.before("\n".join(map(ast.unparse, lead)))
        self._runner.look(draft.version, code, scope)
        return asked

    def take_back(self, undone: Undone) -> None:
        """Merge the undo of a saved version into the draft."""
        draft = self.draft
        if undone.id in draft.undone_ids:
            raise BadReply(f"This turn has undone {undone.title} already. Give another's number.")
        sides = draft.base, draft.version, undone.version
        try:
            draft.become(candidate.merge(self._runner, *sides, MergeRules(refuse)))
        except Conflict as error:
            raise BadReply(f"That undo clashes with this turn's changes. {error}") from error
        if self._is_first_change:
            draft.only_undo = undone.id, draft.version
        draft.undone_ids += (undone.id,)
        draft.remarks += (f"This takes back {undone.title}.", *undone.notes)
        self.start = draft.version

    def run_edit(self, reply: Reply, verbs: Mapping[str, Verb]) -> None:
        """Run the reply's statements on the data, and write its values and code into the text."""
        draft = self.draft
        before, scope = draft.version, draft.scope(verbs)
        changed_earlier = {change.owner for change in draft.changes.text}

        code = draft.workings.preamble.before(reply.code)
        edit = Edit.plan(Outline(code, is_whole=True), before.outline, reply.declared)
        outline = with_instructions(edit.placed(), reply.instructions, reply.dropped_instructions)
        run = Run(data=before.data)
        if reply.has_statements:
            run = self._runner.run(before, edit, scope)
        if workings := consumed(edit.inputs, before.data, run.data):
            edit, run = replace(edit, ignored=edit.ignored | workings), run.without(workings)
        draft.become(candidate.written_back(self._load, before, run, outline, edit.decorations))

        self.edit = edit
        self.possible_workings = sorted(edit.inputs & draft.version.data.keys())
        self._note_code_run(edit.reply.tree)
        self._note_output(run, list(_left_out(edit, draft.version.outline)))

        # Data that is rebuilt from an earlier step's workings was read in that step.
        statements = edit.reply.tree.body
        sources = made_from(statements, before.data.keys(), draft.workings.sources)
        uses_workings = not parsing.mentioned(statements).isdisjoint(draft.workings.sources)
        rebuilt = rebuilt_from(statements, sources) if uses_workings else set()
        lost = self._traced_losses(before, edit, run, scope)
        replaced = [change for change in draft.changes.text if change.action == "replaced"]
        self._note_overwritten(
            [change for change in lost if change.place.name not in rebuilt],
            [change for change in replaced if change.owner not in changed_earlier],
        )
        self._keep_workings(edit, run, sources)

        if reply.tool_call or draft.version is not before:
            needs_context = code != reply.code or uses_workings or scope.used
            stands_alone = self._is_first_change and not needs_context
            draft.only_reply = reply.text if stands_alone else "", draft.version

    def rewrite(self, text: str) -> None:
        """Take this text for the whole program."""
        draft = self.draft
        base, before = draft.base, draft.version
        content = base.encode(parsing.reindent(text, base.outline.indent))
        version = self._load(content, is_whole=True)
        for name in version.altered - base.altered:
            raise BadReply(f"That file alters `{name}` as it loads. Put the values in its literal.")
        draft.become(version)
        changes = draft.changes if before is base else version.since(before)
        losses = Losses.of_rewrite(changes.facts, changes.text)
        strayed = list(strayed_comments(before.outline, version.outline))
        self._note_overwritten(losses.data, losses.text + strayed)
        if draft.version is version:
            draft.changes = replace(draft.changes, text=(*draft.changes.text, *strayed))

    def run_call(self, guarded: bool = True) -> None:
        """Run the tool call, if there is one. Unless `guarded`, it may overwrite anything."""
        draft = self.draft
        before, call = draft.version, draft.tool_call
        if call is None:
            return
        if self._called and self._called[0] is before:
            run = self._called[1]
        else:
            run = self._runner.run(before, call)
        draft.is_effect = run.needs_grant
        self._require_not_done_twice(run)
        self.take(run)
        reply, replied_version = draft.only_reply
        if self.edit and replied_version is before:
            draft.only_reply = reply, draft.version
        self._note_code_run(ast.Name(call.name))
        if guarded:
            self._note_overwritten(self._traced_losses(before, call, run))

    def take(self, run: Run) -> None:
        """Write the data that a command left into the text."""
        self.draft.become(candidate.written_back(self._runner.load, self.draft.version, run))
        self._note_output(run)

    def finish(self) -> None:
        """Note what shows only once all of the step's code has run."""
        self.draft.remarks += tuple(self.draft.repeated_ids())
        # A collection that an earlier step emptied, and this one partly wrote again.
        gone, still_gone = (
            Counter((change.place.name, change.old) for change in _lost(draft))
            for draft in (self.earlier, self.draft)
        )
        names = {name for name, _ in gone - still_gone}
        missing = [change for change in _lost(self.draft) if change.place.name in names]
        self._note_overwritten(missing)

    def added_again(self) -> list[Change]:
        """The additions that an earlier step made, and this one made once more."""
        once, now = (
            Counter((change.place.label, change.new) for change in _added(draft))
            for draft in (self.earlier, self.draft)
        )
        again = (now - once).keys() & once.keys()
        return [
            change for change in _added(self.draft) if (change.place.label, change.new) in again
        ]

    def _load(
        self, content: bytes, outline: Outline | None = None, is_whole: bool = False
    ) -> LoadedVersion:
        """Load a candidate. The same process makes the tool call, which saves starting one."""
        call = self.draft.tool_call
        self._called = self._runner.load_and_call(content, outline, call, is_whole)
        return self._called[0]

    def _require_not_done_twice(self, run: Run) -> None:
        start, edited = self.start.data, self.draft.version.data
        twice = candidate.changed_names(start, edited) & candidate.changed_names(edited, run.data)
        is_new = twice.isdisjoint(start)
        if twice and not (is_new and _are_initial_values([edited[name] for name in twice])):
            raise BadReply(
                f"Both the statements and the TOOL_CALL change `{min(twice)}`, which would do it "
                "twice. Make the whole change by statements, and leave out the TOOL_CALL."
            )

    def _traced_losses(
        self, before: LoadedVersion, code: Runnable, run: Run, scope: Scope | None = None
    ) -> list[Change]:
        """What the code replaced without reading it.

        Tracing takes a second run, so it is done only when something is lost.
        """
        draft = self.draft
        facts = (draft.changes if before is draft.base else draft.version.since(before)).facts
        if not any(change.loses and change.place.name in run.wires for change in facts):
            return []
        routes = self._runner.overwritten(before, code, run.data, scope)
        moved = {(change.place.name, change.old) for change in facts if change.action == "moved"}
        losses = candidate.losses_at(routes, before.data, run.data)
        return [change for change in losses if (change.place.name, change.old) not in moved]

    def _keep_workings(self, edit: Edit, run: Run, sources: dict[str, set[str]]) -> None:
        """Keep the workings for the next step, less their links to data that has changed."""
        version = self.draft.version
        changed = candidate.changed_names(self.start.data, version.data)
        bound = version.outline.vocabulary.bound
        preamble = self.draft.workings.preamble.after(edit.reply.tree, bound)
        current = {name: used - changed for name, used in sources.items()}
        self.draft.workings = Workings(run.workings, version, preamble, current)

    def _note_output(self, run: Run, left_out: Sequence[str] = ()) -> None:
        """What a mere question leaves out is told to the model, but is no news to the person."""
        is_question = run.output and self.draft.version is self.start
        self.output += run.output
        self.remarks += [*run.remarks, *left_out]
        self.draft.output += run.output
        self.draft.remarks += (*run.remarks, *(() if is_question else left_out))

    def _note_code_run(self, node: ast.AST) -> None:
        """Add it to the draft's `code_run`, with the program's code that it can reach."""
        outline = self.draft.version.outline
        reached = outline.reachable(parsing.mentioned([node]))
        called = (statement.node for statement in outline.code() if statement.name in reached)
        self.draft.code_run += (node, *called)

    def _note_overwritten(self, data: Sequence[Change], text: Sequence[TextChange] = ()) -> None:
        for holder in (self, self.draft):
            so_far = holder.overwritten
            holder.overwritten = Losses([*so_far.data, *data], [*so_far.text, *text])


def _lost(draft: ProgramDraft) -> list[Change]:
    return [change for change in draft.changes.facts if change.loses]


def _added(draft: ProgramDraft) -> list[Change]:
    return [change for change in draft.changes.facts if change.action == "added"]


def _are_initial_values(values: list[Value]) -> bool:
    """Whether they only set things up for a call, as `trips = []` and `next_id = 1` do."""
    filled = [value for value in values if not value.is_blank]
    return len(filled) < len(values) and all(value == Value("int", "1") for value in filled)


def _left_out(edit: Edit, saved: Outline) -> Iterator[str]:
    """Remarks on the names and comments of a reply that the program does not keep."""
    loops = [node.target for node in ast.walk(edit.reply.tree) if isinstance(node, ast.For)]
    throwaway = {name for name in parsing.mentioned(loops) if name.startswith("_")}
    if names := [name for name in edit.left_out if name not in throwaway]:
        listed = shorten(", ".join(f"`{name}`" for name in names), 300)
        yield f"Not kept, as only workings: {listed}."
    comments = dict.fromkeys(found[0].strip() for found in parsing.comments(edit.reply.text))
    if lost := [comment for comment in comments if comment.lstrip("# ") not in saved.text]:
        yield f"Comments that are not kept: {shorten(' '.join(lost), 300)}"
