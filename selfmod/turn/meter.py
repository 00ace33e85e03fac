"""Every call to a model passes here: it is checked for privacy, size and cost, and counted."""

import re
from collections.abc import Callable, Generator
from contextlib import closing
from typing import TypeVar

from selfmod.errors import SelfmodError, SetupError
from selfmod.models.attachments import require_can_see
from selfmod.models.interface import (
    Completion,
    Model,
    ModelChanged,
    ModelEvent,
    Notice,
    Prompt,
    Text,
    Usage,
    prompt_tokens,
)
from selfmod.models.local_only import require_may_send
from selfmod.models.prices import how_to_state_price
from selfmod.state.spending import Reservation, Spending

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
            yield Notice(str(change), restart=True)
    return (yield from work())


class OverCap(SelfmodError):
    """The next call could pass a spending cap, so it was not made."""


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

    def warm(self, prompt: Prompt) -> None:
        require_may_send(sorted(prompt.local_only), self.model.info)
        self.model.warm(prompt)

    def complete(self, prompt: Prompt) -> Generator[ModelEvent, None, Completion]:
        require_may_send(sorted(prompt.local_only), self.model.info)
        require_can_see(self.model.info, prompt.attachments)
        self._require_room(prompt)
        reservation, usage = self._reserve(prompt), Usage()
        try:
            completion = yield from self._unless_looping(prompt)
            self.calls.append(usage := completion.usage)
        except (KeyboardInterrupt, GeneratorExit):
            self.calls.append(usage := self._unfinished(prompt))
            raise
        except ModelChanged as change:
            if change.usage.input_tokens:
                self.calls.append(usage := change.usage)
            raise
        finally:
            reservation.settle(usage.cost)
        return completion

    def _unless_looping(self, prompt: Prompt) -> Generator[ModelEvent, None, Completion]:
        """The reply, cut off if a local model repeats a comment, as it would for minutes."""
        text = ""
        with closing(self.model.complete(prompt)) as events:
            while not _LOOP.search(text):
                try:
                    event = next(events)
                except StopIteration as end:
                    completion: Completion = end.value
                    return completion
                if isinstance(event, Text) and self.model.info.stays_local:
                    text = text[-1_500:] + event.text[-500:]
                yield event
        return Completion(text, "cut", self._unfinished(prompt))

    def _unfinished(self, prompt: Prompt) -> Usage:
        """The usage of a call that was cut off: its prompt is charged, and no count comes back."""
        return Usage(prompt_tokens(prompt), cost=self.model.most_cost(prompt), estimated=True)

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
        price = self.model.most_cost(prompt)
        if self.cap is not None and price is not None and self.total().cost is None:
            raise SetupError(
                "A spending cap is set, but the cost of an earlier call is not known. "
                "Remove the cap, or start again."
            )
        reservation = Reservation(self._spending, self.cap)
        if not (refusal := reservation.reserve(price)):
            return reservation
        if refusal.reason == "unpriced":
            name = self.model.info.name
            raise SetupError(
                f"A spending cap is set, but the price of {name} is not known. "
                f"{how_to_state_price(name)}"
            )
        raise OverCap(
            f"The next call could pass the spending cap of ${refusal.cap:g} "
            f"(${refusal.spent:.4f} spent). Raise the cap to go on."
        )
