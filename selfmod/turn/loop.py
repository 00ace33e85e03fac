"""The loop of a turn: ask the model, take its reply as a step, and tell it what came of that."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Generic, Literal, Protocol

from selfmod.errors import SelfmodError
from selfmod.models.interface import Completion, Prompt
from selfmod.text import count
from selfmod.turn.events import Events, Replied, Retrying, T
from selfmod.turn.meter import Meter

DEFAULT_STEPS = 8
_START_OF_A_CUT_REPLY = 300


@dataclass(frozen=True)
class Observed:
    """The model has something to read. A hint takes the place of the reply that caused it."""

    text: str
    kind: Literal["step", "look", "hint"] = "step"
    is_result: bool = False  # the output may already answer the request


@dataclass(frozen=True)
class Failed:
    """Nothing of the reply was kept. The model is told the cause, and it costs a retry."""

    cause: str


@dataclass(frozen=True)
class Done(Generic[T]):
    """The turn needs no further reply."""

    answer: T


Result = Observed | Failed | Done[T]
Step = Callable[[str], Events[Result[T]]]


class Dialogue(Protocol):
    """What the loop needs of a transcript."""

    def prompt(self) -> Prompt: ...

    def replied(self, reply: str) -> None: ...

    def answer(self, result: Observed | Failed) -> None: ...

    def shorter(self) -> str | None:
        """How to make a reply fit that ran out of tokens, if there is a way."""


@dataclass
class Loop:
    """Asks the model, for one turn, until a step is done.

    It raises SelfmodError when its retries or its steps run out.
    Looks and hints are counted apart from steps, each up to the same limit.
    """

    meter: Meter
    dialogue: Dialogue
    retries: int
    steps: int = DEFAULT_STEPS
    before_call: Callable[[Prompt], None] = lambda prompt: None
    _failures: int = 0
    _taken: Counter[str] = field(default_factory=Counter)

    def run(self, step: Step[T]) -> Events[T]:
        while True:
            prompt = self.dialogue.prompt()
            self.before_call(prompt)
            completion = yield from self.meter.complete(prompt)
            yield Replied(completion.usage)
            match (yield from self._take(completion, step)):
                case Observed() as observed:
                    self.observe(observed)
                case Failed() as failed:
                    yield self._retry(failed)
                case Done(answer):
                    return answer

    def _take(self, completion: Completion, step: Step[T]) -> Events[Result[T]]:
        if completion.ending == "refused":
            raise SelfmodError(f"The model declined this request. {completion.detail}".strip())
        if completion.ending != "complete":
            return self._cut_off(completion)
        self.dialogue.replied(completion.text)
        return (yield from step(completion.text))

    def _cut_off(self, completion: Completion) -> Failed:
        self.dialogue.replied(f"{completion.text[:_START_OF_A_CUT_REPLY]}\n[cut off]")
        if completion.ending == "cut":
            cause = f" ({completion.detail})" if completion.detail else ""
            return Failed(f"The reply was cut off before its end{cause}.")
        if way := self.dialogue.shorter():
            return Failed(f"The reply ran past the limit on its length. {way}")
        cause = completion.detail or "the reply ran past the limit on its length"
        raise SelfmodError(
            f"The model could not finish: {cause}. "
            "Ask for less at a time. If it retypes the program, use `--reply-format edit`."
        )

    def observe(self, observed: Observed) -> None:
        kind = observed.kind
        self._taken[kind] += 1
        if (left := self.steps + (kind != "step") - self._taken[kind]) <= 0:
            raise SelfmodError(f"The model had not finished after {count(self.steps, kind)}.")
        last = "\nYour next reply is the last of this turn, so finish with it." * (left == 1)
        self.dialogue.answer(replace(observed, text=observed.text + last))

    def _retry(self, failed: Failed) -> Retrying:
        self._failures += 1
        if self._failures > self.retries:
            raise GaveUp(f"Gave up after {count(self._failures, 'attempt')}. {failed.cause}")
        self.dialogue.answer(Failed(f"That failed, and nothing from it was kept. {failed.cause}"))
        return Retrying(failed.cause, self._failures, self.retries)


class GaveUp(SelfmodError):
    """The model answered, but never with something that could be used."""


def without_events(step: Callable[[str], Result[T]]) -> Step[T]:
    """A plain function as a step."""

    def steps(reply: str) -> Events[Result[T]]:
        yield from ()
        return step(reply)

    return steps
