"""What a reply means for the turn: words to show, a look, a step on the draft, or the end."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Protocol

from selfmod.errors import BadReply
from selfmod.source.fences import words_so_far
from selfmod.source.reply import Reply
from selfmod.turn.events import Ran, Said, Steps
from selfmod.turn.loop import Done, Observed
from selfmod.turn.proposal import Proposal
from selfmod.turn.repeats import Repeats
from selfmod.turn.transcript import Transcript

_NOT_RUN = "Nothing else in that reply was run, because it had a LOOK."
_NO_RESULT = "That printed nothing, and changed nothing."
_REPEATED = "The model repeated a step, which was not run again."
_MOST_SALVAGED = 10_000  # characters of a reply that cannot be read


@dataclass(frozen=True)
class StepResult:
    output: str = ""
    report: tuple[str, ...] = ()  # for the model, beside the output
    advice: str = ""  # calls for another reply, even if nothing was printed
    is_trusted: bool = False  # the output is the user's own instructions
    has_changed: bool = False  # the draft, or it has an effect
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
    may_advise: bool = False
    words: list[str] = field(default_factory=list)
    output: str = ""
    unseen: str = ""  # output that the model has not been shown
    has_repeated: bool = False
    _repeats: Repeats = field(default_factory=Repeats)
    _looked: dict[tuple[str, ...], str] = field(default_factory=dict)  # since the last change

    def step(self, text: str) -> Steps[Observed | Done[None]]:
        try:
            reply = self.interpreter.parse(text)
        except BadReply:
            yield from self._say([words_so_far(text[:_MOST_SALVAGED])])
            raise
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

    def _say(self, passages: Iterable[str]) -> Steps[None]:
        for words in filter(None, passages):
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
        if reply.acts:
            result = replace(result, report=(*result.report, _NOT_RUN))
        return replace(self._observed(result), kind="look")

    def _run(self, reply: Reply) -> Steps[Observed | Done[None]]:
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
        is_last = result.is_last or self.output_is_answer or is_silent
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
        """On a new draft, once the last one has been saved."""
        self.interpreter, self.words, self.output, self.unseen = interpreter, [], "", ""


def _code(reply: Reply) -> str:
    call = [str(reply.tool_call)] if reply.tool_call else []
    return "\n".join(reply.looks or [reply.code.strip(), *call]).strip()
