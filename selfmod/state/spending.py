"""Dollars spent on models: reserve what a call may cost, settle what it did, refuse past a cap.

Chats, the daemon and sweeps all count here. Each words a `Refusal` for its own user.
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
    """A cap over a stored window. It passes over a call that is free, or has no known price."""

    dollars: float
    window: Window


@dataclass(frozen=True)
class Refusal:
    """Why a call may not be made: which cap it could pass, or that a cap cannot cover it."""

    reason: Literal["session", "daily", "unpriced"]
    cap: float
    spent: float


@dataclass
class Spending:
    """What one session has spent at known prices, and has reserved. Only reservations change it."""

    daily: DailyCap | None = None
    spent: float = 0.0
    reserved: dict["Reservation", float] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)


class Reservation:
    """Money set aside for calls that are under way, so that calls at once cannot pass a cap.

    `cap` is on all that the session spends. Once settled, it may be used for further calls.
    """

    def __init__(self, spending: Spending, cap: float | None) -> None:
        self._spending, self._cap = spending, cap

    def reserve(self, price: float | None) -> Refusal | None:
        """Set aside the most that one more call can cost, or return why it may not be made."""
        with self._spending.lock:
            refusal, reserved = self._refusal(price), self._spending.reserved
            if price and not refusal:
                reserved[self] = reserved.get(self, 0) + price
            return refusal

    def settle(self, cost: float | None) -> None:
        """Release what is set aside, and count what the calls did cost, where that is known."""
        with self._spending.lock:
            self._spending.reserved.pop(self, 0)
            self._count(cost or 0)

    def forfeit(self) -> None:
        """Count all that is set aside as spent, for calls whose cost will never be reported."""
        with self._spending.lock:
            self._count(self._spending.reserved.pop(self, 0))

    def _refusal(self, price: float | None) -> Refusal | None:
        cap, daily, spent = self._cap, self._spending.daily, self._spending.spent
        if price is None:
            return None if cap is None else Refusal("unpriced", cap, spent)
        needed = sum(self._spending.reserved.values()) + price
        if cap is not None and spent + needed > cap:
            return Refusal("session", cap, spent)
        if price and daily and (spent := daily.window.total()) + needed > daily.dollars:
            return Refusal("daily", daily.dollars, spent)
        return None

    def _count(self, cost: float) -> None:
        self._spending.spent += cost
        if cost and (daily := self._spending.daily):
            daily.window.add(cost)


@dataclass(frozen=True)
class _Hours:
    by_hour: dict[str, float] = field(default_factory=dict)  # by the hours since 1970


class HourlyWindow:
    """A `Window` in a folder's records, as a total for each hour. One process may add to it."""

    def __init__(self, records: Records) -> None:
        self._records = records
        self._by_hour = records.load("spending", _Hours).by_hour

    def total(self) -> float:
        return sum(self._recent().values())

    def add(self, cost: float) -> None:
        hour, self._by_hour = str(int(time.time() // _HOUR)), self._recent()
        self._by_hour[hour] = self._by_hour.get(hour, 0) + cost
        self._records.save("spending", _Hours(self._by_hour))

    def _recent(self) -> dict[str, float]:
        oldest = time.time() // _HOUR - 24
        return {hour: cost for hour, cost in self._by_hour.items() if int(hour) >= oldest}
