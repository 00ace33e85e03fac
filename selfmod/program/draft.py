"""A program as the steps of a turn would leave it. Nothing here writes to the disk."""

import ast
import copy
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Set
from dataclasses import dataclass, field, replace

from selfmod.errors import BadReply
from selfmod.program import candidate
from selfmod.program.candidate import merge, newly_failing
from selfmod.program.runner import Run, Runner, Step
from selfmod.program.verbs import Scope, Verb
from selfmod.program.version import LoadedVersion
from selfmod.sandbox.access import Access
from selfmod.source.diff.code import strayed_comments
from selfmod.source.diff.facts import Change
from selfmod.source.diff.guard import Loss, Losses, written_unread
from selfmod.source.edit.layout import with_instructions
from selfmod.source.edit.statements import Edit, Preamble
from selfmod.source.edit.workings import made_from, rebuilt_from, spent
from selfmod.source.edit.writeback import reshaped, reshaped_part
from selfmod.source.merge.facts import Conflict, Terms, refuse
from selfmod.source.reply import Reply
from selfmod.source.syntax import parsing
from selfmod.source.syntax.commands import ToolCall, commands
from selfmod.source.syntax.outline import Outline
from selfmod.source.values import Value, show
from selfmod.text import one_line, shorten
from selfmod.turn.changes import ChangeSet
from selfmod.turn.proposal import Origin, Proposal

_ID = Value("str", "id")


@dataclass(frozen=True)
class Undone:
    """The present version, without what an earlier one did."""

    version: LoadedVersion
    id: str
    title: str
    notes: tuple[str, ...] = ()


@dataclass
class LatestStep:
    output: str = ""
    remarks: list[str] = field(default_factory=list)  # on what was left out or refused
    unmeant: Losses = field(default_factory=lambda: Losses([], []))  # which only CHANGES allows
    inputs: list[str] = field(default_factory=list)  # new names that may be only workings
    edit: Edit | None = None


@dataclass(frozen=True)
class _Workings:
    """The names that earlier steps bound and the program does not keep."""

    packed: str = ""
    version: LoadedVersion | None = None  # whose data they may be part of
    preamble: Preamble = field(default_factory=Preamble)
    sources: dict[str, set[str]] = field(default_factory=dict)  # the data that each was made from


class ProgramDraft:
    def __init__(self, runner: Runner, base: LoadedVersion, call: ToolCall | None = None) -> None:
        self._runner = runner
        self._ran: tuple[LoadedVersion, Run] | None = None
        self._tested: tuple[LoadedVersion, list[str]] = base, []
        self._code: list[ast.AST] = []  # that has run
        self._workings = _Workings()
        self._earlier_unmeant = Losses([], [])
        self._undone: list[tuple[Undone, LoadedVersion]] = []  # each with what the draft became
        self._reply: tuple[str, LoadedVersion] = "", base  # that gives this version by itself
        self.base = self.version = self._before = base
        self.changes = ChangeSet()
        self.step = LatestStep()
        self.output = ""
        self.remarks: list[str] = []  # for the person
        self.tool_call = call
        self.is_effect = False
        self.wants = Access()

    def next_step(self, call: ToolCall | None) -> "ProgramDraft":
        """A copy, so that a step that fails leaves this one as it is."""
        draft = copy.copy(self)
        draft._earlier_unmeant = self._unmeant
        draft._code, draft.remarks, draft._undone = [*self._code], [*self.remarks], [*self._undone]
        draft._before, draft._ran, draft.step, draft.tool_call = (
            self.version,
            None,
            LatestStep(),
            call,
        )
        return draft

    @property
    def _unmeant(self) -> Losses:
        earlier, latest = self._earlier_unmeant, self.step.unmeant
        return Losses(earlier.data + latest.data, earlier.text + latest.text)

    def scope(self, verbs: Mapping[str, Verb]) -> Scope:
        workings = self._workings
        return Scope(verbs, {}, workings.packed, workings.version is self.version)

    def become(self, version: LoadedVersion) -> None:
        """A version that differs only in layout is no change."""
        if version is not self.version:
            self.changes = version.since(self.base)
            self.version = version if self.changes else self.base

    def take_back(self, undone: Undone) -> None:
        if any(undone.id == earlier.id for earlier, _ in self._undone):
            raise BadReply(f"This turn has undone {undone.title} already. Give another's number.")
        try:
            self.become(merge(self._runner, self.base, self.version, undone.version, Terms(refuse)))
        except Conflict as error:
            raise BadReply(f"That undo clashes with this turn's changes. {error}") from error
        self._undone.append((undone, self.version if self._is_untouched else self.base))
        self._before = self.version
        self.remarks += [f"This takes back {undone.title}.", *undone.notes]

    @property
    def _is_untouched(self) -> bool:
        return self._before is self.base and not self._undone

    @property
    def undoes(self) -> str:
        """The id of a version, if the draft is that version's undo and nothing more."""
        alone = (undone.id for undone, version in self._undone if version is self.version)
        return next(alone, "") if self.changes else ""

    def put_off(self, call: ToolCall, needed: Access) -> None:
        """The call is an effect, which the person will be asked to grant what it needs."""
        self.tool_call, self.is_effect, self._reply = call, True, ("", self.base)
        self.wants = (self.wants | needed) - self._runner.grants

    def rewrite(self, text: str) -> None:
        base, before = self.base, self.version
        version = self._load_and_call(base.form.encode(parsing.reindent(text, base.outline.indent)))
        for name in version.altered - base.altered:
            raise BadReply(f"That file alters `{name}` as it loads. Put the values in its literal.")
        self.become(version)
        changes = self.changes if before is base else version.since(before)
        losses = Losses.of_rewrite(changes.facts, changes.text)
        strayed = list(strayed_comments(before.outline, version.outline))
        self.step.unmeant = Losses(losses.data, losses.text + strayed)
        if self.version is version:
            self.changes = replace(self.changes, text=(*self.changes.text, *strayed))

    def undos_asked(self, reply: Reply, scope: Scope) -> list[str | None]:
        """They are made before the statements run, so nothing may use the data before them."""
        own = self.version.outline.named.keys()
        if "undo" in own or "undo" not in reply.code:
            return []
        body = parsing.parse(reply.code).body
        calls = [at for at, node in enumerate(body) if "undo" in parsing.mentioned([node])]
        lead = body[: calls[-1] + 1] if calls else []
        if not own.isdisjoint(parsing.mentioned(lead)):
            raise BadReply("Call undo() before anything in the step that uses the program's names.")
        asked: list[str | None] = []
        if lead:
            noting = {**scope.verbs, "undo": lambda version=None: asked.append(version)}
            code = self._workings.preamble.before("\n".join(map(ast.unparse, lead)))
            self._runner.look(self.version, code, replace(scope, verbs=noting))
        return asked

    def edit(self, reply: Reply, scope: Scope) -> None:
        before, earlier = self.version, self._workings
        code = earlier.preamble.before(reply.code)
        edit = Edit.plan(Outline(code, literals={}), before.outline, reply.declared)
        outline = with_instructions(edit.placed(), reply.instructions, reply.dropped_instructions)
        run = (
            self._runner.run(before, edit, scope) if reply.has_statements else Run(data=before.data)
        )
        if workings := spent(edit.inputs, before.data, run.data):
            edit, run = replace(edit, ignored=edit.ignored | workings), run.without(workings)
        known = {change.owner for change in self.changes.text}
        self.become(candidate.written_back(self._load_and_call, before, run, outline, edit.wording))
        self._note_run([edit.reply.tree])
        self._note_output(run, list(_left_out(edit, self.version.outline)))
        self.step.edit, self.step.inputs = edit, sorted(edit.inputs & self.version.data.keys())

        steps = edit.reply.tree.body
        sources = made_from(steps, before.data.keys(), earlier.sources)
        carried = parsing.mentioned(steps) & earlier.sources.keys()
        rebuilt = rebuilt_from(steps, sources) if carried else set()
        overwritten = self._overwritten(before, edit, run, scope)
        replaced = [change for change in self.changes.text if change.action == "replaced"]
        self.step.unmeant = Losses(
            [loss for loss in overwritten if loss.place.name not in rebuilt],
            [change for change in replaced if change.owner not in known],
        )
        self._carry(edit, run, sources, candidate.changed_names(before.data, self.version.data))
        stands_alone = code == reply.code and not (carried or scope.used) and self._is_untouched
        if reply.tool_call or self.version is not before:
            self._reply = reply.text if stands_alone else "", self.version

    def _carry(self, edit: Edit, run: Run, sources: dict[str, set[str]], changed: Set[str]) -> None:
        """A working no longer stands for data that has changed since it was made."""
        bound = self.version.outline.vocabulary.bound
        preamble = self._workings.preamble.after(edit.reply.tree, bound)
        current = {name: used.difference(changed) for name, used in sources.items()}
        self._workings = _Workings(run.workings, self.version, preamble, current)

    def retyped_since(self, earlier: "ProgramDraft") -> list[Change]:
        """What is still missing from a collection that was emptied, and partly written again."""
        gone, still_gone = (
            Counter((each.place.name, each.old) for each in draft.changes.facts if each.loses)
            for draft in (earlier, self)
        )
        names = {name for name, _ in gone - still_gone}
        return [each for each in self.changes.facts if each.loses and each.place.name in names]

    def added_again_since(self, earlier: "ProgramDraft") -> list[Change]:
        def added(draft: ProgramDraft) -> list[Change]:
            return [each for each in draft.changes.facts if each.action == "added"]

        once, now = (
            Counter((each.place.label, each.new) for each in added(draft))
            for draft in (earlier, self)
        )
        again = (now - once).keys() & once.keys()
        return [each for each in added(self) if (each.place.label, each.new) in again]

    def _note_output(self, run: Run, left_out: list[str] | None = None) -> None:
        """What a mere question leaves out is no news to the person."""
        is_question = run.output and self.version is self._before
        self.step.output += run.output
        self.step.remarks += [*run.remarks, *(left_out or ())]
        self.output += run.output
        self.remarks += [*run.remarks, *(() if is_question else left_out or ())]

    def _note_run(self, nodes: list[ast.AST]) -> None:
        outline = self.version.outline
        reached = outline.reachable(parsing.mentioned(nodes))
        self._code += [*nodes, *(each.node for each in outline.code() if each.name in reached)]

    def _load_and_call(
        self, content: bytes, outline: Outline | None = None, known: Run | None = None
    ) -> LoadedVersion:
        """The process that loads the candidate makes the tool call too, which saves one."""
        self._ran = self._runner.load_and_call(content, outline, known, self.tool_call)
        return self._ran[0]

    def call(self, guarded: bool = True) -> None:
        before, call = self.version, self.tool_call
        if call is None:
            return
        run = (
            self._ran[1] if self._ran and self._ran[0] is before else self._runner.run(before, call)
        )
        self.is_effect = run.needs_grant
        earlier = candidate.changed_names(self._before.data, before.data)
        twice = earlier & candidate.changed_names(before.data, run.data)
        is_new = twice.isdisjoint(self._before.data)
        if twice and not (is_new and _only_begun([before.data[name] for name in twice])):
            raise BadReply(
                f"Both the statements and the TOOL_CALL change `{min(twice)}`, which would do it "
                "twice. Make the whole change by statements, and leave out the TOOL_CALL."
            )
        self.take(run)
        if self._reply[1] is before and self.step.edit:
            self._reply = self._reply[0], self.version
        self._note_run([ast.Name(call.name)])
        if guarded:
            self.step.unmeant.data.extend(self._overwritten(before, call, run))

    def take(self, run: Run) -> None:
        self.become(candidate.written_back(self._runner.load, self.version, run))
        self._note_output(run)

    def _overwritten(
        self, before: LoadedVersion, step: Step, run: Run, scope: Scope | None = None
    ) -> list[Change]:
        """Tracing takes a second run, so it is done only when something is lost."""
        facts = (self.changes if before is self.base else self.version.since(before)).facts
        if not any(each.loses and each.place.name in run.wires for each in facts):
            return []
        places = self._runner.overwritten(before, step, scope)
        moved = {(each.place.name, each.old) for each in facts if each.action == "moved"}
        losses = candidate.losses_at(places, before.data, run.data)
        return [each for each in losses if (each.place.name, each.old) not in moved]

    @property
    def failing_tests(self) -> list[str]:
        if self._tested[0] is not self.version:
            failing = newly_failing(self._runner, self.base, self.version)
            self._tested = self.version, list(map(one_line, failing))
        return self._tested[1]

    def require_passing_tests(self, advice: str) -> None:
        if self.failing_tests:
            raise BadReply(f"With that change, {'; '.join(self.failing_tests[:5])}. {advice}")

    def proposal(self, origin: Origin, refused: Collection[Loss] = ()) -> Proposal:
        """`refused` are the losses that the guard turned down earlier in this turn."""
        effects = (self.tool_call,) if self.tool_call and self.is_effect else ()
        unmeant = self._unmeant
        overwrites = (*unmeant.data, *written_unread(self.changes.facts, self._code))
        changes = replace(self.changes, effects=effects, overwrites=overwrites)
        needs = set(changes.needs(has_grants=bool(self._runner.grants)))
        if not (changes.losses | unmeant.marks()).isdisjoint(refused):
            needs.add("loss")
        if self.failing_tests:
            needs.add("code")
        return Proposal(
            origin,
            changes,
            self.base.content,
            self.version.content,
            reply=self._reply[0] if self._reply[1] is self.version else "",
            call=self.tool_call,
            wants=self.wants,
            needs=frozenset(needs),
            output=self.output,
            warnings=tuple(self.failing_tests),
            hints=tuple(dict.fromkeys([*self.remarks, *self.stale_commands()])),
        )

    def repeated_ids(self) -> Iterator[str]:
        """Names each id that a new record shares with another, in a list where all differed."""
        added = (change for change in self.changes.facts if change.action == "added")
        for name in {
            change.place.name for change in added if change.new and _ID in change.new.keys
        }:
            old, new = (_ids(version.data.get(name)) for version in (self.base, self.version))
            if len(old) == old.total():
                for number in [number for number in old if new[number] > 1][:10]:
                    yield f"{name} now has more than one record with the id {show(number)}."

    def stale_commands(self) -> Iterator[str]:
        """Names those that were written for data that now has another shape."""
        outline, old, new = self.version.outline, self.base.data, self.version.data
        rewritten = {change.owner for change in self.changes.text if change.is_code}
        parts = {
            change.place.name: (change.place.pattern, part)
            for change in self.changes.facts
            if (part := reshaped_part(change))
        }
        for name in dict.fromkeys(change.place.name for change in self.changes.facts):
            whole = reshaped(old[name], new[name]) if name in old and name in new else None
            where, shapes = (name, whole) if whole else parts.get(name, ("", None))
            if not shapes:
                continue
            users = [
                f"`{command.name}`"
                for command in commands(outline)
                if command.name not in rewritten
                and name
                in parsing.free_names(
                    outline.named[used].node
                    for used in outline.reachable([command.name])
                    if used in outline.named and used not in outline.data
                )
            ]
            if users:
                turns = f"`{where}` turns from {shapes[0]} into {shapes[1]}."
                yield f"{turns} These commands use it, and may need mending: {', '.join(users)}."


def _ids(records: Value | None) -> Counter[Value]:
    items = records.items if records else ()
    return Counter(item.items[item.keys.index(_ID)] for item in items if _ID in item.keys)


def _only_begun(values: list[Value]) -> bool:
    """As by `trips = []` and `next_id = 1`, which leave the work itself to the call."""
    filled = [value for value in values if not value.is_blank]
    return len(filled) < len(values) and all(value == Value("int", "1") for value in filled)


def _left_out(edit: Edit, saved: Outline) -> Iterator[str]:
    loops = [node.target for node in ast.walk(edit.reply.tree) if isinstance(node, ast.For)]
    passing = {name for name in parsing.mentioned(loops) if name.startswith("_")}
    if names := [name for name in edit.left_out if name not in passing]:
        listed = shorten(", ".join(f"`{name}`" for name in names), 300)
        yield f"Not kept, as only workings: {listed}."
    comments = dict.fromkeys(found[0].strip() for found in parsing.comments(edit.reply.text))
    if lost := [comment for comment in comments if comment.lstrip("# ") not in saved.text]:
        yield f"Comments that are not kept: {shorten(' '.join(lost), 300)}"
