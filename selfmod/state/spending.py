"""Dollars spent on models: reserve what a call may cost, settle what it did, refuse past a cap.

A model whose price is not known is counted in tokens instead. Chats, the daemon and sweeps all
count here. Each words a `Refusal` for its own user.
"""

import threading
import time
from dataclasses import dataclass, field
from typing import Literal, Protocol

from selfmod.state.records import Records

_HOUR = 3_600


class Window(Protocol):
    """What was spent in the last 24 hours, stored so that it outlasts the process."""

    def total(self) -> float: ...

    def add(self, cost: float) -> None: ...


@dataclass(frozen=True)
class DailyCap:
    """A cap over a stored window, in dollars or in tokens."""

    most: float
    window: Window


@dataclass(frozen=True)
class Refusal:
    """Why a call may not be made: which cap it could pass, or that a cap cannot cover it."""

    reason: Literal["session", "daily", "tokens", "unpriced"]
    cap: float
    spent: float


@dataclass
class Spending:
    """What one session has spent and has reserved. Only reservations change it."""

    daily: DailyCap | None = None  # in dollars; it lets a free call by
    daily_tokens: DailyCap | None = None  # for calls with no known price
    spent: float = 0.0
    tokens: int = 0  # of calls with no known price
    reserved: dict["Reservation", float] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)


class Reservation:
    """Money set aside for calls that are under way, so that calls at once cannot pass a cap.

    `cap` is on all that the session spends. Once settled, it may be used for further calls.
    Tokens are counted at once and corrected on settling, so not even a crash loses a call.
    """

    def __init__(self, spending: Spending, cap: float | None) -> None:
        self._spending, self._cap = spending, cap
        self._tokens = 0  # counted, and not yet settled

    def reserve(self, price: float | None, tokens: int = 0) -> Refusal | None:
        """Set aside one more call's price, or with none its tokens, or return why not."""
        with self._spending.lock:
            if refusal := self._refusal(price, tokens):
                return refusal
            if price is None:
                self._count_tokens(tokens)
                self._tokens += tokens
            elif price:
                self._spending.reserved[self] = self._spending.reserved.get(self, 0) + price
            return None

    def settle(self, cost: float | None, tokens: int | None = None) -> None:
        """Release what is set aside, and count what the calls did cost, where that is known.

        `tokens` is what those with no price used. Without it, what they reserved stays counted.
        """
        with self._spending.lock:
            self._spending.reserved.pop(self, 0)
            self._count(cost or 0)
            counted, self._tokens = self._tokens, 0
            self._count_tokens(0 if tokens is None else tokens - counted)

    def forfeit(self) -> None:
        """Count all that is set aside as spent, for calls whose cost will never be reported."""
        with self._spending.lock:
            self._tokens = 0
            self._count(self._spending.reserved.pop(self, 0))

    def _refusal(self, price: float | None, tokens: int) -> Refusal | None:
        cap, daily, spent = self._cap, self._spending.daily, self._spending.spent
        if price is None:
            if cap is not None:
                return Refusal("unpriced", cap, spent)
            daily = self._spending.daily_tokens
            if daily and (spent := daily.window.total()) + tokens > daily.most:
                return Refusal("tokens", daily.most, spent)
            return None
        needed = sum(self._spending.reserved.values()) + price
        if cap is not None and spent + needed > cap:
            return Refusal("session", cap, spent)
        if price and daily and (spent := daily.window.total()) + needed > daily.most:
            return Refusal("daily", daily.most, spent)
        return None

    def _count(self, cost: float) -> None:
        self._spending.spent += cost
        if cost and (daily := self._spending.daily):
            daily.window.add(cost)

    def _count_tokens(self, tokens: int) -> None:
        self._spending.tokens += tokens
        if tokens and (daily := self._spending.daily_tokens):
            daily.window.add(tokens)


@dataclass(frozen=True)
class _Hours:
    by_hour: dict[str, float] = field(default_factory=dict)  # by the hours since 1970

    def recent(self) -> dict[str, float]:
        oldest = time.time() // _HOUR - 24
        return {hour: cost for hour, cost in self.by_hour.items() if int(hour) >= oldest}


@dataclass(frozen=True)
class HourlyWindow:
    """A `Window` in a folder's records, as a total for each hour. Processes may share it."""

    records: Records
    name: Literal["spending", "tokens"] = "spending"

    def total(self) -> float:
        return max(0, sum(self.records.load(self.name, _Hours).recent().values()))

    def add(self, cost: float) -> None:
        with self.records.editing(self.name, _Hours) as hours:
            hour, by_hour = str(int(time.time() // _HOUR)), hours.recent()
            by_hour[hour] = by_hour.get(hour, 0) + cost
            self.records.save(self.name, _Hours(by_hour))
