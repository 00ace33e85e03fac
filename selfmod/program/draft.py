"""A program as the steps of a turn would leave it, and the proposal that this amounts to."""

import ast
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TYPE_CHECKING

from selfmod.errors import BadReply
from selfmod.program import candidate
from selfmod.program.reminders import new_reminders
from selfmod.program.runner import Runner
from selfmod.program.verbs import Scope, Verb
from selfmod.program.version import LoadedVersion
from selfmod.sandbox.access import Access
from selfmod.source.diff.guard import Loss, Losses, written_unread
from selfmod.source.edit.statements import Preamble
from selfmod.source.edit.writeback import reshaped, reshaped_part
from selfmod.source.syntax import parsing
from selfmod.source.syntax.commands import ToolCall, commands
from selfmod.source.syntax.outline import Outline
from selfmod.source.values import Value, show
from selfmod.text import one_line
from selfmod.timing import real_clock
from selfmod.turn.changes import ChangeSet
from selfmod.turn.proposal import Origin, Proposal

if TYPE_CHECKING:
    from selfmod.tables.adding import ImportRequest

_ID = Value("str", "id")


@dataclass(frozen=True)
class Workings:
    """The names that a turn's earlier steps bound and the program does not keep."""

    packed: str = ""  # their values, which only the sandbox can open
    version: LoadedVersion | None = None  # whose data they may be part of
    preamble: Preamble = field(default_factory=Preamble)
    sources: dict[str, set[str]] = field(default_factory=dict)  # the data that each was made from


class ProgramDraft:
    """The way from a saved version, `base`, to an unsaved `version`. It writes nothing to disk.

    No attribute is changed in place, so a shallow copy is a draft of its own: see `ProgramStep`.
    """

    def __init__(self, runner: Runner, base: LoadedVersion, call: ToolCall | None = None) -> None:
        self.runner = runner
        self.base = self.version = base
        self.changes = ChangeSet()
        self.output = ""
        self.remarks: tuple[str, ...] = ()  # for the person
        self.tool_call = call
        self.is_effect = False  # the call reaches outside, so it runs only once it is approved
        self.wants = Access()  # beyond what is granted
        self.imports: tuple[ImportRequest, ...] = ()  # to be made once the draft is saved

        self.workings = Workings()
        self.overwritten = Losses([], [])  # what the steps replaced without reading it
        self.code_run: tuple[ast.AST, ...] = ()
        self.undone_ids: tuple[str, ...] = ()
        # Each of these holds only while the draft stays at the version beside it.
        self.only_undo: tuple[str, LoadedVersion] = "", base  # the id that gives it, if undone
        self.only_reply: tuple[str, LoadedVersion] = "", base  # the reply that gives it, if run
        self._failing_tests: tuple[list[str], LoadedVersion] = [], base

    def become(self, version: LoadedVersion) -> None:
        """Move on to this version. One that differs from the base only in layout is no change."""
        if version is not self.version:
            self.changes = version.since(self.base)
            self.version = version if self.changes else self.base

    def defer_call(self, call: ToolCall, needed: Access) -> None:
        """Make the call an effect, which the person will be asked to grant what it needs."""
        self.tool_call, self.is_effect, self.only_reply = call, True, ("", self.base)
        self.wants = (self.wants | needed) - self.runner.grants

    def ask_for_imports(self, orders: "Iterable[ImportRequest]") -> None:
        """Note the imports. Of two from one table into one collection, the later stands."""
        latest = {
            (order.file.name, order.reading.sheet, order.into): order
            for order in (*self.imports, *orders)
        }
        self.imports = tuple(latest.values())

    def scope(self, verbs: Mapping[str, Verb]) -> Scope:
        """What the next statements get besides the program: these verbs, and the workings."""
        return Scope(verbs, {}, self.workings.packed, self.workings.version is self.version)

    @property
    def undoes(self) -> str:
        """The id of a version, if the draft is that version's undo and nothing more."""
        identifier, version = self.only_undo
        return identifier if self.changes and version is self.version else ""

    @property
    def failing_tests(self) -> list[str]:
        """A sentence for each of the program's own tests that the draft breaks."""
        if self._failing_tests[1] is not self.version:
            failing = candidate.newly_failing(self.runner, self.base, self.version)
            self._failing_tests = list(map(one_line, failing)), self.version
        return self._failing_tests[0]

    def require_passing_tests(self, advice: str) -> None:
        if self.failing_tests:
            raise BadReply(f"With that change, {'; '.join(self.failing_tests[:5])}. {advice}")

    def proposal(
        self, origin: Origin, refused: Collection[Loss] = (), now: datetime | None = None
    ) -> Proposal:
        """The draft, for approval. `refused` are the losses that the guard turned down earlier."""
        effects = (self.tool_call,) if self.tool_call and self.is_effect else ()
        unread = written_unread(self.changes.facts, self.code_run)
        overwrites = (*self.overwritten.data, *unread)
        reminders = new_reminders(self.base, self.version, now or real_clock())
        changes = replace(self.changes, effects=effects, overwrites=overwrites, reminders=reminders)
        needs = set(changes.needs(has_grants=bool(self.runner.grants)))
        if not (changes.losses | self.overwritten.marks()).isdisjoint(refused):
            needs.add("loss")
        if self.failing_tests:
            needs.add("code")
        reply, replied_version = self.only_reply
        return Proposal(
            origin,
            changes,
            self.base.content,
            self.version.content,
            reply=reply if replied_version is self.version else "",
            call=self.tool_call,
            wants=self.wants,
            needs=frozenset(needs),
            output=self.output,
            warnings=tuple(self.failing_tests),
            hints=tuple(dict.fromkeys([*self.remarks, *self.stale_commands()])),
        )

    def repeated_ids(self) -> Iterator[str]:
        """A remark on each id that a new record shares with another, where all had differed."""
        names = (
            change.place.name
            for change in self.changes.facts
            if change.action == "added" and change.new and _ID in change.new.keys
        )
        for name in dict.fromkeys(names):
            old, new = _ids(self.base.data.get(name)), _ids(self.version.data.get(name))
            if len(old) == old.total():
                for number in [number for number in old if new[number] > 1][:10]:
                    yield f"{name} now has more than one record with the id {show(number)}."

    def stale_commands(self) -> Iterator[str]:
        """A remark on the commands that were written for data whose shape the draft changes."""
        old, new = self.base.data, self.version.data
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
            users = _commands_using(name, self.version.outline)
            if stale := ", ".join(f"`{user}`" for user in users if user not in rewritten):
                turns = f"`{where}` turns from {shapes[0]} into {shapes[1]}."
                yield f"{turns} These commands use it, and may need mending: {stale}."


def _ids(records: Value | None) -> Counter[Value]:
    items = records.items if records else ()
    return Counter(item.items[item.keys.index(_ID)] for item in items if _ID in item.keys)


def _commands_using(name: str, outline: Outline) -> Iterator[str]:
    """The commands that use this data, in their own code or in what they call."""
    for command in commands(outline):
        reached = (used for used in outline.reachable([command.name]) if used in outline.named)
        code = (outline.named[used].node for used in reached if used not in outline.data)
        if name in parsing.free_names(code):
            yield command.name
