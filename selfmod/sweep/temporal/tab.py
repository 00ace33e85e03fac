"""What one review has cost. A try that never reports counts as the most that it was allowed."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from selfmod.sweep.temporal.wire import unpack

Ask = Callable[[bytes], Awaitable[bytes]]


@dataclass
class ReviewCost:
    channel: Ask
    cost: float = 0.0

    async def ask(self, question: bytes) -> bytes:
        answer = await self.channel(question)
        match json.loads(unpack(question)), unpack(answer):
            case {"afford": float(price) | int(price)}, "":
                self.cost += price
        return answer
