"""Every call to a model passes here: it is checked for privacy, size and cost, and counted."""

import re
import threading
from collections.abc import Generator
from contextlib import closing

from selfmod.errors import SelfmodError, SetupError
from selfmod.models.attachments import require_can_see
from selfmod.models.interface import (
    Completion,
    Model,
    ModelEvent,
    Prompt,
    Text,
    Usage,
    prompt_tokens,
)
from selfmod.models.local_only import require_may_send

_LOOP = re.compile(r"^(#[^\n]*[a-z][^\n]*\n)\1{5}", re.MULTILINE)
_COUNTING = threading.Lock()


class OverCap(SelfmodError):
    pass


class Meter:
    def __init__(self, model: Model, cap: float | None = None) -> None:
        self.model = model
        self.cap = cap
        self.calls: list[Usage] = []
        self._reserved: list[float] = []  # for the calls that are under way

    def using(self, model: Model, cap: float | None) -> "Meter":
        """Its calls count here too. `cap` is on top of what has been spent."""
        own = None if cap is None else cap + (self.total().cost or 0)
        meter = Meter(model, min(filter(None, (own, self.cap)), default=None))
        meter.calls, meter._reserved = self.calls, self._reserved
        return meter

    def total(self, since: int = 0) -> Usage:
        return sum(self.calls[since:], Usage())

    def warm(self, prompt: Prompt) -> None:
        require_may_send(sorted(prompt.local_only), self.model.traits)
        self.model.warm(prompt)

    def complete(self, prompt: Prompt) -> Generator[ModelEvent, None, Completion]:
        require_may_send(sorted(prompt.local_only), self.model.traits)
        require_can_see(self.model.traits, prompt.attachments)
        self._require_room(prompt)
        price = self._reserve(prompt)
        try:
            completion = yield from self._unless_looping(prompt)
            self.calls.append(completion.usage)
        except (KeyboardInterrupt, GeneratorExit):
            self.calls.append(self._unfinished(prompt))
            raise
        finally:
            self._reserved.remove(price)
        return completion

    def _unless_looping(self, prompt: Prompt) -> Generator[ModelEvent, None, Completion]:
        """A small model that starts repeating a comment goes on to its limit, for minutes."""
        text = ""
        with closing(self.model.complete(prompt)) as events:
            while not _LOOP.search(text):
                try:
                    event = next(events)
                except StopIteration as end:
                    completion: Completion = end.value
                    return completion
                if isinstance(event, Text) and self.model.traits.stays_local:
                    text = text[-1_500:] + event.text[-500:]
                yield event
        return Completion(text, "cut", self._unfinished(prompt))

    def _unfinished(self, prompt: Prompt) -> Usage:
        """The prompt is charged for, though no count comes back."""
        return Usage(prompt_tokens(prompt), cost=self.model.most_cost(prompt), estimated=True)

    def _require_room(self, prompt: Prompt) -> None:
        traits = self.model.traits
        needed, room = prompt_tokens(prompt), traits.prompt_room
        if needed > room:
            cure = (
                "Attach less" if prompt.attachments else "Shorten the request or the instructions"
            )
            raise SelfmodError(
                f"The prompt needs about {needed:,} tokens, and {traits.name} has room for "
                f"{room:,}. {cure}, or use a larger model."
            )

    def _reserve(self, prompt: Prompt) -> float:
        with _COUNTING:
            price = 0.0 if self.cap is None else self._affordable(prompt, self.cap)
            self._reserved.append(price)
        return price

    def _affordable(self, prompt: Prompt, cap: float) -> float:
        reserved, spent, price = (
            sum(self._reserved),
            self.total().cost,
            self.model.most_cost(prompt),
        )
        if spent is None or price is None:
            raise SetupError(
                f"A spending cap is set, but the price of {self.model.traits.name} is not known. "
                "Remove the cap to use this model."
            )
        if spent + reserved + price > cap:
            raise OverCap(
                f"The next call could pass the spending cap of ${cap:g} "
                f"(${spent:.4f} spent). Raise the cap to go on."
            )
        return price
