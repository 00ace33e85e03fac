"""A tracker's site: where it is, who may be given its token, and when it may next be asked."""

import math
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from urllib.parse import SplitResult, urlsplit

from selfmod.errors import SetupError
from selfmod.models import endpoint
from selfmod.sweep.sources.interface import SourceDown

LONGEST_WAIT = 65.0  # seconds: enough for the minute that GitHub asks for
_AT_ONCE = 8  # requests
_UNSTATED_WAIT = 60.0
_LONGEST_LIMIT = 86_400.0
_NAME = re.compile(r"(?!\.\.?$)[\w.-]+", re.ASCII)
_PRINTABLE = re.compile(r"[!-~]*")
_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class Site:
    """A repository on a tracker, with its token, which leaves this machine only encrypted."""

    name: str  # "GitHub" or "Gitea"
    api: str
    repository: str  # OWNER/REPO
    variable: str  # from which the token came
    token: str = field(repr=False)
    headers: tuple[tuple[str, str], ...]
    size_word: str  # the parameter that asks for a page's size
    page_size: int

    def __post_init__(self) -> None:
        if not _PRINTABLE.fullmatch(self.token):
            raise SetupError(f"{self.variable} holds a character that no token has. Set it again.")
        if self.token and urlsplit(self.api).scheme != "https" and not self.is_loopback:
            raise SetupError(
                f"{self.variable} would travel to {self.host} unencrypted. Use an https:// URL."
            )

    @property
    def host(self) -> str:
        return urlsplit(self.api).netloc

    @property
    def is_loopback(self) -> bool:
        return endpoint.is_loopback(urlsplit(self.api).hostname or "")

    def url(self, path: str = "") -> str:
        return f"{self.api}/repos/{self.repository}{path}"

    def owns(self, url: str) -> bool:
        """Whether the URL has the API's own origin, and so may be sent the token."""
        try:
            parts = urlsplit(url)
            is_plain = bool(_PRINTABLE.fullmatch(url)) and "@" not in parts.netloc
            return is_plain and _origin(parts) == _origin(urlsplit(self.api))
        except ValueError:
            return False

    def quote(self, said: object) -> str:
        """Another's words, made fit for an error message: short, printable, with no token."""
        text = str(said).replace(self.token, "(the token)") if self.token else str(said)
        return " ".join("".join(c if c.isprintable() else " " for c in text[:200]).split())


def is_repository(text: str) -> bool:
    """Whether it has the form OWNER/REPO."""
    names = text.split("/")
    return len(names) == 2 and all(map(_NAME.fullmatch, names))


def plain_url(url: str, what: str, variable: str) -> str:
    """The URL, checked. No message repeats it, since a wrong one may hold a secret."""
    wrong = SetupError(f"{what} must be a URL that starts with https:// and has no ? or #.")
    try:
        parts = urlsplit(url)
        scheme, host, _ = _origin(parts)
    except ValueError:
        raise wrong from None
    if "@" in url:
        raise SetupError(
            f"{what} holds a user's name or password. Take it out, and put a token in {variable}."
        )
    if scheme not in _PORTS or not host or not _PRINTABLE.fullmatch(url) or set(url) & set("?#\\"):
        raise wrong
    return url.rstrip("/")


def _origin(parts: SplitResult) -> tuple[str, str | None, int | None]:
    return parts.scheme, parts.hostname, parts.port or _PORTS.get(parts.scheme)


@dataclass(frozen=True)
class Clock:
    """The time and a way to wait, which a test can replace."""

    now: Callable[[], float] = time.time
    sleep: Callable[[float], None] = time.sleep


REAL_CLOCK = Clock()


class Pace:
    """A tracker's rate limits. All threads, reading or writing, share one."""

    def __init__(self, name: str, write_gap: float, clock: Clock) -> None:
        self.clock = clock
        self._name, self._write_gap = name, write_gap
        self._free_at = self._written_at = -math.inf
        self._lock, self._writing = threading.Lock(), threading.Lock()
        self._places = threading.Semaphore(_AT_ONCE)

    @contextmanager
    def turn(self, deadline: float) -> Iterator[None]:
        """Wait until a request may be made. Raises SourceDown if that is past the deadline."""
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
        """Note any limit that an answer tells of. True if the request was refused for it."""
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
