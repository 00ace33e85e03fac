"""A candidate in the making: each step runs, is checked, and passes the guard."""

import ast
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property

from selfmod.errors import Unusable
from selfmod.program import apply
from selfmod.program.runner import Run, Runner, Step
from selfmod.program.testing import newly_failing
from selfmod.program.version import Version
from selfmod.source import scan, syntax
from selfmod.source.annotation import reshaped, reshaped_part
from selfmod.source.commands import commands
from selfmod.source.comments import strayed_comments
from selfmod.source.diff import Change
from selfmod.source.edit import Edit
from selfmod.source.guard import Loss, Losses, written_unread
from selfmod.source.instructions import with_instructions
from selfmod.source.outline import Outline
from selfmod.source.render import show
from selfmod.source.reply import Reply
from selfmod.source.scratch import spent
from selfmod.source.toolcall import ToolCall
from selfmod.source.values import Value
from selfmod.text import one_line, shorten
from selfmod.turn.changes import ChangeSet
from selfmod.turn.proposal import Origin, Proposal

_ID = Value("str", "id")


class Draft:
    """`unmeant` collects the losses that only CHANGES can allow."""

    def __init__(self, runner: Runner, base: Version, call: ToolCall | None = None) -> None:
        self._runner = runner
        self._ran: tuple[Version, Run] | None = None
        self._code: list[ast.AST] = []  # that has run
        self.base = self.version = base
        self.changes = ChangeSet()
        self.unmeant = Losses([], [])
        self.output = ""
        self.inputs: list[str] = []  # new names that are kept, and may be only workings
        self.remarks: list[str] = []  # on what was left out or refused
        self.tool_call = call
        self.is_effect = False

    def become(self, version: Version) -> None:
        """A version that differs only in layout is no change."""
        if version is not self.version:
            self.changes = version.since(self.base)
            self.version = version if self.changes else self.base

    def rewrite(self, reply: Reply) -> None:
        base = self.base
        content = base.form.encode(scan.reindent(reply.code, base.outline.indent))
        version = self._load_and_call(content)
        for name in version.altered - base.altered:
            raise Unusable(f"That file alters `{name}` as it loads. Put the values in its literal.")
        self.become(version)
        losses = Losses.of_rewrite(self.changes.facts, self.changes.text)
        strayed = list(strayed_comments(base.outline, version.outline))
        self.unmeant = Losses(losses.data, losses.text + strayed)
        if self.version is version:
            self.changes = replace(self.changes, text=(*self.changes.text, *strayed))

    def edit(self, reply: Reply, statements: Outline) -> None:
        base = self.base
        edit = Edit.plan(statements, base.outline, reply.declared)
        outline = with_instructions(edit.placed(), reply.instructions, reply.dropped_instructions)
        run = self._runner.run(base, edit) if reply.has_statements else Run(data=base.data)
        if workings := spent(edit.inputs, base.data, run.data):
            edit, run = replace(edit, ignored=edit.ignored | workings), run.without(workings)
        self.become(apply.written_back(self._load_and_call, base, run, outline, edit.wording))
        self.inputs = sorted(edit.inputs & self.version.data.keys())
        self._note_run([edit.reply.tree])
        self.output = run.output
        self.remarks += [*run.remarks, *_left_out(edit, self.version.outline)]
        replaced = [each for each in self.changes.text if each.action == "replaced"]
        self.unmeant = Losses(self._overwritten(base, edit, run), replaced)

    def _note_run(self, nodes: list[ast.AST]) -> None:
        outline = self.version.outline
        reached = outline.reachable(syntax.mentioned(nodes))
        self._code += [*nodes, *(each.node for each in outline.code() if each.name in reached)]

    def _load_and_call(
        self, content: bytes, outline: Outline | None = None, known: Run | None = None
    ) -> Version:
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
        earlier = apply.changed_names(self.base.data, before.data)
        twice = earlier & apply.changed_names(before.data, run.data)
        is_new = twice.isdisjoint(self.base.data)
        if twice and not (is_new and _only_begun([before.data[name] for name in twice])):
            raise Unusable(
                f"Both the statements and the TOOL_CALL change `{min(twice)}`, which would do it "
                "twice. Make the whole change by statements, and leave out the TOOL_CALL."
            )
        self.take(run)
        self._note_run([ast.Name(call.name)])
        if guarded:
            self.unmeant.data.extend(self._overwritten(before, call, run))

    def take(self, run: Run) -> None:
        self.become(apply.written_back(self._runner.load, self.version, run))
        self.output += run.output
        self.remarks += run.remarks

    def _overwritten(self, before: Version, step: Step, run: Run) -> list[Change]:
        """Tracing takes a second run, so it is done only when something is lost."""
        if not any(each.loses and each.place.name in run.wires for each in self.changes.facts):
            return []
        places = self._runner.overwritten(before, step)
        moved = {
            (each.place.name, each.old) for each in self.changes.facts if each.action == "moved"
        }
        losses = apply.losses_at(places, before.data, run.data)
        return [each for each in losses if (each.place.name, each.old) not in moved]

    @cached_property
    def failing_tests(self) -> list[str]:
        """Ask once the candidate is final."""
        if self.version is self.base:
            return []
        return [one_line(each) for each in newly_failing(self._runner, self.base, self.version)]

    def require_passing_tests(self, advice: str) -> None:
        if self.failing_tests:
            raise Unusable(f"With that change, {'; '.join(self.failing_tests[:5])}. {advice}")

    def proposal(self, origin: Origin, refused: Collection[Loss] = ()) -> Proposal:
        """`refused` are the losses that the guard turned down earlier in this turn."""
        effects = (self.tool_call,) if self.tool_call and self.is_effect else ()
        overwrites = (*self.unmeant.data, *written_unread(self.changes.facts, self._code))
        changes = replace(self.changes, effects=effects, overwrites=overwrites)
        needs = set(changes.needs(has_grants=bool(self._runner.grants)))
        if not (changes.losses | self.unmeant.marks()).isdisjoint(refused):
            needs.add("loss")
        if self.failing_tests:
            needs.add("code")
        return Proposal(
            origin,
            changes,
            self.base.content,
            self.version.content,
            call=self.tool_call,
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
                in syntax.free_names(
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
    if names := edit.left_out:
        listed = shorten(", ".join(f"`{name}`" for name in names), 300)
        yield f"Not kept, as only workings: {listed}."
    comments = dict.fromkeys(found[0].strip() for found in scan.comments(edit.reply.text))
    if lost := [comment for comment in comments if comment.lstrip("# ") not in saved.text]:
        yield f"Comments that are not kept: {shorten(' '.join(lost), 300)}"
