"""Every call to a model passes here: it is checked for privacy, size and cost, and counted."""

import re
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, field
from typing import TypeVar

from selfmod.errors import SelfmodError, SetupError
from selfmod.models.attachments import require_can_see
from selfmod.models.interface import (
    Completion,
    Model,
    ModelChanged,
    ModelError,
    ModelEvent,
    Notice,
    Prompt,
    Text,
    Usage,
    estimate_tokens,
    prompt_tokens,
)
from selfmod.models.local_only import require_may_send
from selfmod.models.prices import BilledTokens, how_to_state_price
from selfmod.state.spending import Refusal, Reservation, Spending

_LOOP = re.compile(r"^(#[^\n]*[a-z][^\n]*\n)\1{5}", re.MULTILINE)
_MOST_CHANGES = 5
E = TypeVar("E")
T = TypeVar("T")


def retrying_if_changed(
    work: Callable[[], Generator[E, None, T]],
) -> Generator[E | Notice, None, T]:
    """Do the work, from its start again whenever a call shows that the model's `info` was wrong."""
    for _ in range(_MOST_CHANGES):
        try:
            return (yield from work())
        except ModelChanged as change:
            if not change.is_routine:
                yield Notice(str(change), restart=True)
    return (yield from work())


class OverCap(SelfmodError):
    """The next call could pass a spending cap, so it was not made."""


@dataclass
class _Streamed:
    """What has been seen of a call, by which it is charged if no count comes back."""

    tries: int = 1
    pieces: list[str] = field(default_factory=list)

    def note(self, event: ModelEvent) -> None:
        if isinstance(event, Text):
            self.pieces.append(event.text)
        elif isinstance(event, Notice):
            self.tries += event.restart


class Meter:
    """A model, with a cap in dollars and the usage of each call that was made to it."""

    def __init__(
        self, model: Model, cap: float | None = None, spending: Spending | None = None
    ) -> None:
        self.model = model
        self.cap = cap
        self.calls: list[Usage] = []
        self._spending = spending or Spending()

    def using(self, model: Model, cap: float | None) -> "Meter":
        """A meter for `model` whose calls count here too. `cap` is on top of what is spent."""
        own = None if cap is None else cap + self._spending.spent
        meter = Meter(model, min(filter(None, (own, self.cap)), default=None), self._spending)
        meter.calls = self.calls
        return meter

    def total(self, since: int = 0) -> Usage:
        """The usage of all calls, from the one with that index on."""
        return sum(self.calls[since:], Usage())

    @property
    def unpriced_tokens(self) -> int:
        """The tokens of all calls with no known price, failed ones included."""
        return self._spending.tokens

    def warm(self, prompt: Prompt) -> None:
        require_may_send(sorted(prompt.local_only), self.model.info)
        self.model.warm(prompt)

    def complete(self, prompt: Prompt) -> Generator[ModelEvent, None, Completion]:
        require_may_send(sorted(prompt.local_only), self.model.info)
        require_can_see(self.model.info, prompt.attachments)
        self._require_room(prompt)
        reservation, usage, streamed = self._reserve(prompt), Usage(), _Streamed()
        try:
            completion = yield from self._unless_looping(prompt, streamed)
            self.calls.append(usage := completion.usage)
        except (KeyboardInterrupt, GeneratorExit):
            self.calls.append(usage := self._unfinished(prompt, streamed))
            raise
        except ModelChanged as change:
            if change.usage.input_tokens:
                self.calls.append(usage := change.usage)
            raise
        except SelfmodError as error:
            if streamed.pieces or (isinstance(error, ModelError) and error.may_be_billed):
                usage = self._unfinished(prompt, streamed)
            if streamed.pieces or usage.cost:
                self.calls.append(usage)
            raise
        finally:
            tokens = usage.input_tokens + usage.output_tokens
            reservation.settle(usage.cost, tokens if usage.cost is None else 0)
        return completion

    def _unless_looping(
        self, prompt: Prompt, streamed: _Streamed
    ) -> Generator[ModelEvent, None, Completion]:
        """The reply, cut off if a local model repeats a comment, as it would for minutes."""
        text = ""
        with closing(self.model.complete(prompt)) as events:
            while not _LOOP.search(text):
                try:
                    event = next(events)
                except StopIteration as end:
                    completion: Completion = end.value
                    return completion
                streamed.note(event)
                if isinstance(event, Text) and self.model.info.stays_local:
                    text = text[-1_500:] + event.text[-500:]
                yield event
        return Completion(text, "cut", self._unfinished(prompt, streamed))

    def _unfinished(self, prompt: Prompt, streamed: _Streamed) -> Usage:
        """The usage of a call that was cut off: its prompt for each try, and the text that came."""
        one_try = Usage(prompt_tokens(prompt), cost=self.model.most_cost(prompt), estimated=True)
        output = estimate_tokens("".join(streamed.pieces))
        cost = self.model.info.cost(BilledTokens(output=output)) or 0
        return sum([one_try] * streamed.tries, Usage(output_tokens=output, cost=cost))

    def _require_room(self, prompt: Prompt) -> None:
        info = self.model.info
        needed, room = prompt_tokens(prompt), info.prompt_room
        if needed > room:
            cure = (
                "Attach less" if prompt.attachments else "Shorten the request or the instructions"
            )
            raise SelfmodError(
                f"The prompt needs about {needed:,} tokens, and {info.name} has room for "
                f"{room:,}. {cure}, or {info.larger_window or 'use a larger model'}."
            )

    def _reserve(self, prompt: Prompt) -> Reservation:
        price = price_to_reserve(self.model, prompt)
        if self.cap is not None and price is not None and self.total().cost is None:
            raise SetupError(
                "A spending cap is set, but the cost of an earlier call is not known. "
                "Remove the cap, or start again."
            )
        reservation = Reservation(self._spending, self.cap)
        if not (refusal := reservation.reserve(price, prompt_tokens(prompt))):
            return reservation
        error = SetupError if refusal.reason == "unpriced" else OverCap
        raise error(describe_refusal(refusal, self.model.info.name))


def has_price(model: Model) -> bool:
    return model.most_cost(Prompt("", ())) is not None


def price_to_reserve(model: Model, prompt: Prompt) -> float | None:
    """The prompt's price and a token of reply's, so that only a free model reserves nothing."""
    price = model.most_cost(prompt)
    return None if price is None else price + (model.info.cost(BilledTokens(output=1)) or 0)


def announce_token_cap(model: str, tokens: float) -> str:
    """What unattended work says at its start about a model with no price."""
    return f"{_token_cap(model, tokens)} {how_to_state_price(model)}"


def _token_cap(model: str, tokens: float) -> str:
    return (
        f"The price of {model} is not known, so it is held to {int(tokens):,} tokens in 24 hours "
        "(--daily-tokens)."
    )


def describe_refusal(refusal: Refusal, model: str, config_file: str = "") -> str:
    """Why no call was made, and the cure."""
    state_it = how_to_state_price(model, config_file)
    return {
        "unpriced": f"A spending cap is set, but the price of {model} is not known. {state_it}",
        "tokens": f"{_token_cap(model, refusal.cap)} The next call could pass that. "
        f"Wait, or raise --daily-tokens. {state_it}",
        "session": f"The next call could pass the spending cap of ${refusal.cap:g} "
        f"(${refusal.spent:.4f} spent). Raise the cap to go on.",
        "daily": f"The next call could pass the spending cap of ${refusal.cap:g} in 24 hours. "
        "Wait, or raise --daily-cap.",
    }[refusal.reason]
