"""From a model's reply to a proposal."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from selfmod.errors import Unusable
from selfmod.program import apply
from selfmod.program.base_session import Declined, ReplyFormat
from selfmod.program.draft import Draft
from selfmod.program.failures import NotFound, Undefined
from selfmod.program.records import Exchange
from selfmod.program.runner import Runner
from selfmod.program.version import Version
from selfmod.source import syntax
from selfmod.source.commands import UnknownCommand
from selfmod.source.doubts import Review
from selfmod.source.edit import is_rewrite, searches
from selfmod.source.fit import misfits
from selfmod.source.guard import Loss
from selfmod.source.lint import literal_faults
from selfmod.source.matches import matching
from selfmod.source.outline import Outline
from selfmod.source.reply import Reply, parse_reply
from selfmod.text import shorten
from selfmod.turn.attempt import Looked
from selfmod.turn.policy import Person
from selfmod.turn.proposal import Origin, Proposal

MAX_LOOKS = 3
LOOK_CHARACTERS = 3_000


class LossRefused(Unusable):
    pass


@dataclass
class Builder:
    """One for each turn: it remembers which losses the guard has refused."""

    runner: Runner
    base: Version
    request: str
    reply_format: ReplyFormat = "auto"
    is_folded: bool = False
    person: Person | None = None
    may_run: bool = False  # without confinement too
    may_nudge: bool = False
    recent: list[Exchange] = field(default_factory=list)
    retract: Callable[[], None] = lambda: None  # takes the reply out of the conversation
    doubted: dict[str, bytes] = field(default_factory=dict)  # by kind, the candidate sent back
    refused: set[Loss] = field(default_factory=set)
    looks: int = 0
    draft: Draft | None = None  # behind the latest proposal

    def build(self, text: str) -> Proposal:
        try:
            return self._build(text)
        except UnknownCommand as error:
            raise Unusable(f"{error} Leave out the TOOL_CALL, and write statements.") from error
        except NotFound as error:
            raise Unusable(f"{error}{self._likely_items()}") from error
        except Undefined as error:
            names = shorten(", ".join(self.base.data), 300) or "nothing yet"
            raise Unusable(f"{error} Its data is in: {names}.") from error
        except SyntaxError as error:
            raise Unusable(syntax.describe(error)) from error

    def _build(self, text: str) -> Proposal:
        reply = parse_reply(text, self.base.outline.named, self.base.outline.skeleton)
        statements = Outline(reply.code, literals={})
        rewrite = reply.has_statements and (
            self.reply_format == "whole" or is_rewrite(statements, self.base.outline)
        )
        if not self._may_run(reply):
            return self._unrun(text)
        if reply.looks:
            raise Looked(self._look(reply.looks))
        draft = self.draft = Draft(self.runner, self.base, reply.tool_call)
        if rewrite:
            self._rewrite(draft, reply, statements)
        else:
            lists = [name for name, value in self.base.data.items() if value.kind == "list"]
            apply.require_none(literal_faults(reply.code, self.request, lists), [])
            draft.edit(reply, statements)
        draft.call()
        draft.remarks += draft.repeated_ids()
        self._guard(draft, reply, rewrite)
        if self.may_nudge and not rewrite:
            self._nudge_if_nothing_matched(draft, reply, statements)
        apply.require_none(misfits(draft.version.outline, self.base.data, draft.version.data), [])
        draft.require_passing_tests("Keep the program's tests passing, or say why you cannot.")
        if self.may_nudge and not rewrite:
            self._nudge_if_in_doubt(draft, reply)
        if self.may_nudge:
            self._nudge_if_commands_are_stale(draft)
            self._nudge_if_workings_would_be_saved(draft)
        return replace(
            draft.proposal(Origin(self.request), self.refused),
            notes=tuple(filter(None, (reply.prose, *reply.notes))),
            reply="" if rewrite else text,
        )

    def _unrun(self, text: str) -> Proposal:
        content = self.base.content
        return Proposal(Origin(self.request), base=content, content=content, reply=text, unrun=True)

    def _rewrite(self, draft: Draft, reply: Reply, statements: Outline) -> None:
        if self.is_folded:
            raise Unusable(
                "Parts of the program are folded, so it cannot be retyped. "
                "Reply with only the statements that make the change."
            )
        named = self.base.outline.named.keys()
        if self.reply_format == "whole" and named and named.isdisjoint(statements.named):
            raise Unusable("That is not the whole program. Reply with the complete new file.")
        if faults := literal_faults(reply.code, self.request):
            apply.require_none(faults, literal_faults(self.base.outline.text, self.request))
        apply.require_no_new_faults(self.base.outline, statements)
        draft.rewrite(reply)

    def _guard(self, draft: Draft, reply: Reply, rewrite: bool) -> None:
        if unmeant := draft.unmeant.undeclared(reply.declared):
            hint = unmeant.refusal(rewrite, self.reply_format != "whole")
            # A small model takes up any offer, so an edit that retyped data gets none at first.
            if rewrite or unmeant.text or self.refused:
                hint += unmeant.offer(self.base.language.COMMENT if self.base.language else "# ")
            self.refused |= unmeant.marks()
            raise LossRefused(hint)

    def _nudge_if_nothing_matched(self, draft: Draft, reply: Reply, statements: Outline) -> None:
        is_silent = not (draft.output or reply.notes or draft.is_effect)
        is_first = "nothing" not in self.doubted
        if is_first and is_silent and draft.version is self.base and searches(statements):
            self.doubted["nothing"] = self.base.content
            if found := self._likely_items():
                self.retract()
                raise Looked(f"{found.strip()}\nIf so, use no loop: reach the item as named here.")
            raise Looked(
                "No item met that condition, so nothing happened. Match by one word of the "
                "request alone, with no date."
            )

    def _nudge_if_in_doubt(self, draft: Draft, reply: Reply) -> None:
        """Each kind of doubt is raised once, and a change that the model repeats stands."""
        base, new = self.base, draft.version
        if new is base or new.content in self.doubted.values():
            return
        earlier = " ".join(f"{each.request} {each.outcome}" for each in self.recent[-2:])
        review = Review(
            self.request,
            earlier,
            base.data,
            base.wires,
            new.data,
            reply.code,
            draft.output,
            draft.changes.facts,
            draft.changes.text,
            draft.changes.only_adds_data,
        )
        if doubts := {kind: hint for kind, hint in review.doubts() if kind not in self.doubted}:
            self.doubted |= dict.fromkeys(doubts, new.content)
            self.retract()
            raise Looked("\n".join(doubts.values()))

    def _nudge_if_commands_are_stale(self, draft: Draft) -> None:
        if "shape" not in self.doubted and (stale := list(draft.stale_commands())):
            self.doubted["shape"] = draft.version.content
            again = (
                "Nothing is saved yet. Send the change again, with a new def for each of these "
                "that needs one, and their names after `# CHANGES:`."
            )
            raise Looked("\n".join([*stale, again]))

    def _nudge_if_workings_would_be_saved(self, draft: Draft) -> None:
        """Only the model knows whether `limit = 100` is the user's or its own."""
        is_first = (
            "workings" not in self.doubted and draft.version.content not in self.doubted.values()
        )
        if draft.inputs and is_first:
            self.doubted["workings"] = draft.version.content
            self.retract()
            names = ", ".join(f"`{name}`" for name in draft.inputs)
            raise Looked(
                f"A name such as {names} is saved as a fact. If the user did not ask to have it "
                f"remembered, call it `_{draft.inputs[0]}`, which is not saved."
            )

    def _likely_items(self) -> str:
        base = self.base
        found = matching(self.request, base.outline, base.data, base.wires, base.data, 600)
        return "\n".join(["", "These may be what the user means:", *found]) if found else ""

    def _may_run(self, reply: Reply) -> bool:
        runs_code = reply.has_statements or reply.tool_call or reply.looks
        if self.may_run or not self.runner.unconfined or not runs_code:
            return True
        if self.person is None:
            return False
        extra = [*reply.looks, f"# TOOL_CALL: {reply.tool_call}" if reply.tool_call else ""]
        if not self.person.lets_run(
            "\n".join([reply.code, *extra]).strip(), self.runner.unconfined
        ):
            raise Declined("The code was not run.")
        return True

    def _look(self, expressions: tuple[str, ...]) -> str:
        self.looks += 1
        if self.looks > MAX_LOOKS:
            raise Unusable("There are no more LOOKs in this turn. Act on what you have seen.")
        seen = []
        for expression in expressions[:3]:
            result = self._evaluate(expression).strip() or "None"
            if len(result) > LOOK_CHARACTERS:
                more = len(result) - LOOK_CHARACTERS
                result = f"{result[:LOOK_CHARACTERS]}\n[{more:,} more characters: look at less]"
            seen.append(f"LOOK {expression}\n{result}")
        return "\n".join([*seen, "Nothing else in that reply was run."])

    def _evaluate(self, expression: str) -> str:
        outline = self.base.outline
        statement = outline.named.get(expression)
        if statement and statement.kind in ("function", "class"):
            return outline.source(statement)
        return self.runner.look(self.base, f"print(repr(({expression}\n))[:200_000])")
