"""What a sweep may still spend, and how fast it may ask."""

import threading
import time

from selfmod.state.records import Records

_HOUR = 3_600


class SweepBudget:
    """The daily cap outlasts a restart. It passes over a model whose price is not known."""

    def __init__(self, records: Records, daily_cap: float, run_cap: float | None) -> None:
        self._records, self._daily_cap, self._run_cap = records, daily_cap, run_cap
        self._by_hour = spending(records)
        self._lock = threading.Lock()
        self._reserved = self._next_start = self.spent = 0.0

    def reserve(self, price: float | None) -> str:
        """Returns why not, if so."""
        with self._lock:
            if price is None:
                unknown = "A spending cap is set, but the model's price is not known."
                return unknown if self._run_cap else ""
            needed = self._reserved + price
            if self._run_cap and self.spent + needed > self._run_cap:
                return f"The next call could pass the spending cap of ${self._run_cap:g}."
            if price and sum(_recent(self._by_hour).values()) + needed > self._daily_cap:
                return f"The next call could pass the cap of ${self._daily_cap:g} in 24 hours."
            self._reserved = needed
            return ""

    def settle(self, reserved: float, cost: float) -> None:
        with self._lock:
            self._reserved -= reserved
            self.spent += cost
            if cost:
                hour, self._by_hour = str(int(time.time() // _HOUR)), _recent(self._by_hour)
                self._by_hour[hour] = self._by_hour.get(hour, 0) + cost
                self._records.write("spending", by_hour=self._by_hour)

    def wait_for_a_turn(self, per_minute: int, stop: threading.Event) -> None:
        if per_minute:
            with self._lock:
                start = max(self._next_start, time.monotonic())
                self._next_start = start + 60 / per_minute
            stop.wait(start - time.monotonic())


def spending(records: Records) -> dict[str, float]:
    return _recent(records.read("spending").get("by_hour", {}))


def _recent(by_hour: dict[str, float]) -> dict[str, float]:
    return {hour: cost for hour, cost in by_hour.items() if int(hour) >= time.time() // _HOUR - 24}
