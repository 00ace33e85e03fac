"""What a reply means for the turn: words to show, a look, a step, a repeat, or the end."""

import ast
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Protocol

from selfmod.errors import BadReply
from selfmod.source.known_names import mutation, root_name
from selfmod.source.reply import Reply, words_so_far
from selfmod.source.syntax import parsing
from selfmod.source.syntax.commands import ToolCall
from selfmod.text import one_line, shorten
from selfmod.turn.events import Events, Ran, Said
from selfmod.turn.loop import Done, Failed, Observed, Result
from selfmod.turn.proposal import Proposal
from selfmod.turn.transcript import Transcript

_NOT_RUN = "Nothing else in that reply was run, because it had a LOOK."
_NO_RESULT = "That printed nothing, and changed nothing."
_REPEATED = "The model repeated a step, which was not run again."
_MOST_SALVAGED = 10_000  # characters of a reply that cannot be read


@dataclass(frozen=True)
class StepResult:
    """What an interpreter made of one reply."""

    output: str = ""
    report: tuple[str, ...] = ()  # for the model, beside the output
    advice: str = ""  # calls for another reply, even if nothing was printed
    is_trusted: bool = False  # the output is the user's own instructions
    has_changed: bool = False  # the draft, or it has an effect
    is_last: bool = False


class Interpreter(Protocol):
    """Runs replies on one draft, of a program or of a folder.

    A method that raises BadReply leaves the draft as it was.
    """

    def parse(self, text: str) -> Reply: ...

    def look(self, reply: Reply) -> Events[StepResult]: ...

    def run(self, reply: Reply) -> Events[StepResult | Observed]:
        """Run the reply's code. `Observed` sends it back with a hint instead, changing nothing."""

    def proposal(self) -> Proposal:
        """What saving the draft as it stands would do."""


@dataclass
class Builder:
    """Builds one turn's proposal, a reply at a time. Its `step` is what the loop calls."""

    interpreter: Interpreter
    transcript: Transcript
    may_advise: bool = False
    words: list[str] = field(default_factory=list)
    output: str = ""
    unseen: str = ""  # output that the model has not been shown
    has_repeated: bool = False
    _repeats: "_Repeats" = field(default_factory=lambda: _Repeats())
    _looked: dict[tuple[str, ...], str] = field(default_factory=dict)  # since the last change

    def step(self, text: str) -> Events[Result[None]]:
        try:
            reply = self.interpreter.parse(text)
        except BadReply as error:
            yield from self._say([words_so_far(text[:_MOST_SALVAGED])])
            return Failed(str(error))
        try:
            return (yield from self._take(reply))
        except BadReply as error:
            return Failed(str(error))

    def _take(self, reply: Reply) -> Events[Observed | Done[None]]:
        yield from self._say(reply.words)
        if reply.looks and reply.looks not in self._looked:
            return (yield from self._look(reply))
        if not reply.acts:
            if reply.looks:  # a look that is repeated is taken for the answer
                self.output += self._looked[reply.looks]
                yield Ran(_code(reply), self._looked[reply.looks], "answer")
            return Done(None)
        if self._repeats.is_repeat(reply):
            self.has_repeated = True
            return Done(None)
        self._repeats.require_no_part_repeated(reply)
        return (yield from self._run(reply))

    def _say(self, passages: Iterable[str]) -> Events[None]:
        for words in filter(None, passages):
            if words in self.words:
                self.words.remove(words)
            else:
                yield Said(words)
            self.words.append(words)

    def _look(self, reply: Reply) -> Events[Observed | Done[None]]:
        result = yield from self.interpreter.look(reply)
        if result.is_last:
            return Done(None)
        self._looked[reply.looks] = result.output
        yield Ran(_code(reply), result.output, "look")
        if reply.acts:
            result = replace(result, report=(*result.report, _NOT_RUN))
        return replace(self._observed(result), kind="look")

    def _run(self, reply: Reply) -> Events[Observed | Done[None]]:
        result = yield from self.interpreter.run(reply)
        if isinstance(result, Observed):
            return result
        self._repeats.remember(reply, result.has_changed)
        if result.has_changed:
            self._looked.clear()
        self.output += result.output
        is_silent = not result.output.strip()
        if is_silent and self.may_advise and not (result.has_changed or result.is_last):
            self.may_advise, result = False, replace(result, advice=_NO_RESULT)
        is_last = result.is_last or is_silent
        yield Ran(_code(replace(reply, looks=())), result.output, "answer" if is_last else "step")
        if is_last and not result.advice:
            self.unseen = result.output
            return Done(None)
        is_whole = self.transcript.fitted(result.output) == result.output
        found_nothing = result.advice == _NO_RESULT and "print(" in reply.code
        is_result = found_nothing or (is_whole and not result.advice)
        return replace(self._observed(result), is_result=is_result)

    def _observed(self, result: StepResult) -> Observed:
        if result.is_trusted:
            seen = (
                f"{self.transcript.fitted(result.output).strip()}\n\nThose are your instructions."
            )
        else:
            seen = self.transcript.as_output(result.output) if result.output.strip() else ""
        lines = "\n".join(filter(None, (seen, *result.report, result.advice)))
        return Observed(lines or "That gave nothing.")

    def proposal(self) -> Proposal:
        proposal = self.interpreter.proposal()
        notes = (*proposal.notes, *self.words)
        hints = (*proposal.hints, _REPEATED) if self.has_repeated else proposal.hints
        return replace(proposal, notes=notes, hints=hints, output=self.output)

    def go_on(self, interpreter: Interpreter) -> None:
        """Continue the turn on a new draft, once the last one has been saved."""
        self.interpreter, self.words, self.output, self.unseen = interpreter, [], "", ""


def _code(reply: Reply) -> str:
    call = [str(reply.tool_call)] if reply.tool_call else []
    return "\n".join(reply.looks or [reply.code.strip(), *call]).strip()


@dataclass
class _Repeats:
    """What the steps of one turn have run, so that no work is done twice."""

    _work: set[Hashable] = field(default_factory=set)  # of the steps that changed something
    _questions: set[Hashable] = field(default_factory=set)  # the other steps, since the last change
    _statements: set[Hashable] = field(default_factory=set)  # that would do more if run again
    _calls: set[ToolCall] = field(default_factory=set)
    _bindings: dict[str, str] = field(default_factory=dict)  # each name's latest assignment

    def is_repeat(self, reply: Reply) -> bool:
        return _meaning(reply) in self._questions or _work(reply) in self._work

    def require_no_part_repeated(self, reply: Reply) -> None:
        for key, node in _cumulative(reply, dict(self._bindings)):
            if key in self._statements:
                raise BadReply(
                    f"An earlier step ran `{shorten(one_line(ast.unparse(node)), 200)}`, and its "
                    "change stands. Leave it out. If the user wants it twice, word it another way."
                )
        if (call := reply.tool_call) in self._calls and call.name not in reply.declared:
            raise BadReply(
                f"`{call}` has run already. Leave out the TOOL_CALL. "
                f"Only if it must run again, add the line `# CHANGES: {call.name}`."
            )

    def remember(self, reply: Reply, has_changed: bool) -> None:
        statements = {key for key, _ in _cumulative(reply, self._bindings)}
        if not has_changed:
            self._questions.add(_meaning(reply))
            return
        self._questions = {_meaning(reply)}
        self._work |= {_work(reply), _work(Reply(tool_call=reply.tool_call))} - {_work(Reply())}
        self._statements |= statements
        self._calls.update(filter(None, [reply.tool_call]))


@lru_cache(maxsize=2)  # a step's code, and the empty code of its tool call alone
def _parsed(code: str) -> tuple[ast.stmt, ...] | None:
    try:
        return tuple(parsing.parse(code).body)
    except SyntaxError:
        return None


def _meaning(reply: Reply, with_prints: bool = True) -> Hashable:
    """The same for two replies that differ only in their words, comments and layout."""
    if (body := _parsed(reply.code)) is not None:
        code = tuple(ast.dump(node) for node in body if with_prints or not _only_prints(node))
    else:
        code = (reply.code,)
    return code, reply.tool_call, reply.instructions, reply.dropped_instructions


def _work(reply: Reply) -> Hashable:
    return _meaning(reply, with_prints=False)


def _only_prints(node: ast.stmt) -> bool:
    calls = {parsing.called_name(part) for part in ast.walk(node) if isinstance(part, ast.Call)}
    return isinstance(node, ast.Expr) and "print" in calls and calls <= {"print", "len"}


def _cumulative(reply: Reply, bindings: dict[str, str]) -> Iterator[tuple[Hashable, ast.stmt]]:
    """The statements that build on what is there. Updates `bindings` as it goes.

    Two have the same key if they are written alike, and so were the names that they use.
    """
    fresh: set[str] = set()
    for node in _parsed(reply.code) or ():
        names = parsing.mentioned([node])
        if isinstance(node, parsing.Definition) or "__name__" in names:
            continue
        if any(_builds_on(part, fresh) for part in ast.walk(node)):
            yield (ast.dump(node), *map(bindings.get, sorted(names))), node
        elif isinstance(node, ast.Assign):
            bound = {target.id for target in node.targets if isinstance(target, ast.Name)}
            bindings |= dict.fromkeys(bound, ast.dump(node.value))
            fresh |= bound


def _builds_on(node: ast.AST, fresh: set[str]) -> bool:
    """A name that this step has just bound starts anew each time, as a running total does."""
    match node:
        case ast.AugAssign(ast.Name(name)) | ast.Call(ast.Attribute(ast.Name(name))) if (
            name in fresh
        ):
            return False
        case ast.Assign([target], value):
            name = root_name(target) or ""
            is_reset = isinstance(target, ast.Name) and name in fresh
            return name in parsing.mentioned([value]) and not is_reset
        case ast.Expr(ast.Call(ast.Name(function))):  # a command, or a verb such as `append`
            return function not in ("print", "write", "undo")
        case ast.Delete(targets):
            return not all(isinstance(target, ast.Name) for target in targets)
    return mutation(node)[0] is not None
