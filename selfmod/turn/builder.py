"""What a reply means for the turn: words to show, a look, a step on the draft, or the end."""

import ast
from dataclasses import dataclass, field, replace
from typing import Protocol

from selfmod.source import syntax
from selfmod.source.reply import Reply
from selfmod.turn.events import Ran, Said, Steps
from selfmod.turn.loop import Done, Observed
from selfmod.turn.proposal import Proposal
from selfmod.turn.transcript import Transcript

_NOT_RUN = "Nothing else in that reply was run, because it had a LOOK."


@dataclass(frozen=True)
class StepResult:
    output: str = ""
    report: tuple[str, ...] = ()  # for the model, beside the output
    advice: str = ""  # calls for another reply, even if nothing was printed
    is_trusted: bool = False  # the output is the user's own instructions
    is_last: bool = False


class Interpreter(Protocol):
    """It runs replies on one draft. A method that raises Unusable leaves the draft as it was."""

    def parse(self, text: str) -> Reply: ...

    def look(self, reply: Reply) -> Steps[StepResult]: ...

    def run(self, reply: Reply) -> Steps[StepResult | Observed]:
        """`Observed` sends the reply back with a hint, and leaves the draft as it was."""

    def proposal(self) -> Proposal:
        """For the draft as it stands."""


@dataclass
class Builder:
    """One for each turn. If `output_is_answer`, nothing that is printed goes back to the model."""

    interpreter: Interpreter
    transcript: Transcript
    output_is_answer: bool = False
    words: list[str] = field(default_factory=list)
    output: str = ""
    unseen: str = ""  # output that the model has not been shown
    _hints: tuple[str, ...] = ()
    _ran: list[Reply] = field(default_factory=list)
    _looked: dict[tuple[str, ...], str] = field(default_factory=dict)

    def step(self, text: str) -> Steps[Observed | Done[None]]:
        reply = self.interpreter.parse(text)
        yield from self._say(reply)
        if reply.looks and reply.looks not in self._looked:
            return (yield from self._look(reply))
        if not reply.acts:
            if reply.looks:  # a look that is repeated is taken for the answer
                self.output += self._looked[reply.looks]
                yield Ran(_code(reply), self._looked[reply.looks], "answer")
            return Done(None)
        if any(_does(reply) == _does(earlier) for earlier in self._ran):
            self._hints = ("The model repeated a step, which was not run again.",)
            return Done(None)
        return (yield from self._run(reply))

    def _say(self, reply: Reply) -> Steps[None]:
        for words in reply.words:
            if words in self.words:
                self.words.remove(words)
            else:
                yield Said(words)
            self.words.append(words)

    def _look(self, reply: Reply) -> Steps[Observed | Done[None]]:
        result = yield from self.interpreter.look(reply)
        if result.is_last:
            return Done(None)
        self._looked[reply.looks] = result.output
        yield Ran(_code(reply), result.output, "look")
        report = (*result.report, *[_NOT_RUN] * reply.acts)
        return replace(self._observed(replace(result, report=report)), kind="look")

    def _run(self, reply: Reply) -> Steps[Observed | Done[None]]:
        result = yield from self.interpreter.run(reply)
        if isinstance(result, Observed):
            return result
        self._ran.append(reply)
        self.output += result.output
        is_last = result.is_last or self.output_is_answer or not result.output.strip()
        yield Ran(_code(replace(reply, looks=())), result.output, "answer" if is_last else "step")
        if is_last and not result.advice:
            self.unseen = result.output
            return Done(None)
        return replace(self._observed(result), is_result=not result.advice)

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
        notes, hints = (*proposal.notes, *self.words), proposal.hints + self._hints
        return replace(proposal, notes=notes, hints=hints, output=self.output)

    def go_on(self, interpreter: Interpreter) -> None:
        """On a new draft, once the last one has been saved."""
        self.interpreter, self.words, self.output, self.unseen = interpreter, [], "", ""


def _does(reply: Reply) -> object:
    """The same for two replies that differ only in their words, comments and layout."""
    try:
        code = ast.dump(syntax.parse(reply.code))
    except SyntaxError:
        code = reply.code
    return code, reply.tool_call, reply.instructions, reply.dropped_instructions


def _code(reply: Reply) -> str:
    call = [str(reply.tool_call)] if reply.tool_call else []
    return "\n".join(reply.looks or [reply.code.strip(), *call]).strip()
