"""When a tracker may next be asked. All threads, reading or writing, share one of these."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

from selfmod.sweep.sources.interface import SourceDown

LONGEST_WAIT = 65.0  # seconds: enough for the minute that GitHub asks for
AT_ONCE = 8
_UNSTATED_WAIT = 60.0
_LONGEST_LIMIT = 86_400.0


@dataclass(frozen=True)
class Clock:
    now: Callable[[], float] = time.time
    sleep: Callable[[float], None] = time.sleep


REAL_CLOCK = Clock()


class Pace:
    def __init__(self, name: str, write_gap: float, clock: Clock) -> None:
        self.clock = clock
        self._name, self._write_gap = name, write_gap
        self._free_at = self._written_at = -math.inf
        self._lock, self._writing = threading.Lock(), threading.Lock()
        self._places = threading.Semaphore(AT_ONCE)

    @contextmanager
    def turn(self, deadline: float) -> Iterator[None]:
        self._wait(deadline)
        with self._places:
            self._wait(deadline)
            yield

    @contextmanager
    def turn_to_write(self, deadline: float) -> Iterator[None]:
        with self._writing:
            if (left := self._written_at + self._write_gap - self.clock.now()) > 0:
                self.clock.sleep(min(left, self._write_gap))
            with self.turn(deadline):
                try:
                    yield
                finally:
                    self._written_at = self.clock.now()

    def heed(self, status: int, headers: Mapping[str, str], message: str, refusals: int) -> bool:
        """Notes any limit that an answer tells of. True if the request was refused for it."""
        is_spent = headers.get("x-ratelimit-remaining") == "0"
        is_told = is_spent or "retry-after" in headers or "rate limit" in message.lower()
        is_refused = status == 429 or (status == 403 and is_told)
        if is_refused or is_spent:
            now = self.clock.now()
            stated = _stated_wait(headers, is_spent, now)
            unstated = _UNSTATED_WAIT * 2**refusals if is_refused else 0
            seconds = unstated if stated is None else max(stated, 2**refusals)
            with self._lock:
                self._free_at = max(self._free_at, now + min(seconds, _LONGEST_LIMIT))
        return is_refused

    def _wait(self, deadline: float) -> None:
        while (left := (free_at := self._free_at) - self.clock.now()) > 0:
            if free_at > deadline:
                end = time.strftime("%H:%M:%S %Z", time.localtime(free_at))
                raise SourceDown(
                    f"{self._name}'s rate limit is reached, and ends at {end}. Try again then."
                )
            self.clock.sleep(left)


def _stated_wait(headers: Mapping[str, str], is_spent: bool, now: float) -> float | None:
    now = _date(headers.get("date", "")) or now  # the server's clock is the one that counts
    after, reset = headers.get("retry-after", ""), headers.get("x-ratelimit-reset", "")
    waits = []
    if after.isdecimal():
        waits.append(float(after))
    elif when := _date(after):
        waits.append(when - now)
    if is_spent and reset.isdecimal():
        waits.append(float(reset) - now + 1)
    return max(waits, default=None)


def _date(text: str) -> float | None:
    try:
        return parsedate_to_datetime(text).timestamp()
    except (ValueError, OverflowError):
        return None
