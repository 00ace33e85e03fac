"""Requests to a tracker and to no other host, with a cache of its answers."""

import hashlib
import json
import os
import re
import threading
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import parse_qs, urlencode, urljoin, urlsplit

import httpx2
import msgspec
import platformdirs

from selfmod import __version__
from selfmod.errors import SelfmodError
from selfmod.storage import replace_file
from selfmod.sweep.sources.answers import MISSHAPEN, text
from selfmod.sweep.sources.interface import SourceDown
from selfmod.sweep.sources.site import LONGEST_WAIT, Pace, Site

T = TypeVar("T")

MAX_CACHE_BYTES = 200_000_000  # for all tokens together, since each run of a workflow has a new one
MAX_PAGES = 5_000
MAX_BYTES = 32_000_000  # of one answer
_TIMEOUT = 30.0  # seconds of silence
_LONGEST_ANSWER = 120.0
_PAUSES = 0.5, 2.0  # before each retry
_DETOURS = 3
_BLOCK = 4096  # bytes that a file takes on the disk at least
_NEXT = re.compile(r'<([^<>]*)>[^<]*?\brel="?next\b')
_UNREACHABLE = httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError
_certificates = cache(httpx2.create_ssl_context)  # slow to load


class TrackerError(SelfmodError):
    """The tracker answered with an HTTP status that is not success."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class AnswerTooLarge(SelfmodError):
    """An answer was past MAX_BYTES, and so is not whole JSON."""


@dataclass(frozen=True)
class Answer:
    """An HTTP response."""

    status: int
    headers: Mapping[str, str]  # with names in lower case
    content: bytes
    is_cut: bool = False

    @property
    def message(self) -> str:
        """The tracker's own words on a failure, if it gave any."""
        with suppress(*MISSHAPEN):
            if self.status >= 400:
                return text(msgspec.convert(json.loads(self.content)["message"], str))
        return ""


@dataclass(frozen=True)
class Page:
    """One page of a list, with its entries not yet decoded."""

    entries: list[Any]
    total: int | None  # of all pages, where the server tells it
    may_shift: bool  # it was asked for by number, so a removal before it moves its start


class _Connection:
    def __init__(self, site: Site, pace: Pace, methods: tuple[str, ...]) -> None:
        def guard(request: httpx2.Request) -> None:
            if request.method not in methods or not site.owns(str(request.url)):
                raise SelfmodError(
                    f"This connection is only for {', '.join(methods)} to {site.host}."
                )

        self.site, self._pace = site, pace
        headers = {"User-Agent": f"selfmod/{__version__}", **dict(site.headers)}
        if site.token:
            headers["Authorization"] = f"Bearer {site.token}"
        try:
            self._client = httpx2.Client(
                headers=headers,
                timeout=_TIMEOUT,
                verify=_certificates(),
                event_hooks={"request": [guard]},
                trust_env=not site.is_loopback,  # a proxy would see the token over plain http
            )
        except (httpx2.InvalidURL, ValueError, ImportError, OSError):
            raise SourceDown(
                f"No connection to {site.name} can be set up. Check HTTPS_PROXY and SSL_CERT_FILE."
            ) from None

    def _ask(self, request: httpx2.Request, most: int | None = None) -> Answer:
        """The answer, with retries. A POST may have been done, so only a refusal repeats it."""
        pauses = [] if request.method == "POST" else list(_PAUSES)
        while True:
            try:
                answer = self._within_limits(request, most or MAX_BYTES)
                if answer.status < 500 or not pauses:
                    return answer
            except (httpx2.HTTPError, httpx2.InvalidURL) as error:
                if not pauses or isinstance(error, httpx2.TimeoutException):
                    raise self._unanswered(error) from None
            self._pace.clock.sleep(pauses.pop(0))

    def _within_limits(self, request: httpx2.Request, most: int) -> Answer:
        turn = self._pace.turn if request.method == "GET" else self._pace.turn_to_write
        deadline = self._pace.clock.now() + LONGEST_WAIT
        refusals = count()
        while True:
            with turn(deadline):
                answer = self._exchange(request, most)
                if not self._pace.heed(
                    answer.status, answer.headers, answer.message, next(refusals)
                ):
                    return answer

    def _exchange(self, request: httpx2.Request, most: int) -> Answer:
        deadline, content = time.monotonic() + _LONGEST_ANSWER, bytearray()
        response = self._client.send(request, stream=True)
        try:
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > most:
                    break
                if time.monotonic() > deadline:
                    raise httpx2.ReadTimeout("the answer came too slowly")
        finally:
            response.close()
        headers = dict(response.headers.items())
        return Answer(response.status_code, headers, bytes(content[:most]), len(content) > most)

    def _unanswered(self, error: Exception) -> SelfmodError:
        why = self.site.quote(error) or type(error).__name__
        if isinstance(error, _UNREACHABLE):
            return SourceDown(
                f"{self.site.host} cannot be reached ({why}). Check the source and the network."
            )
        return SelfmodError(f"{self.site.host} gave no whole answer ({why}). Try again later.")

    def _accepted(self, request: httpx2.Request, answer: Answer) -> Answer:
        site, status = self.site, answer.status
        if 200 <= status < 300:
            return answer
        if status == 401:
            raise SourceDown(
                f"{site.name} does not accept the token. Check or renew {site.variable}."
                if site.token
                else f"{site.name} asks for a token. Set {site.variable}."
            )
        said = f" ({site.quote(answer.message)})" if answer.message else ""
        cure = f" Check the rights of {site.variable}." if status in (403, 404) else ""
        cure = " Try again later." if status >= 500 else cure
        asked = site.quote(f"{request.method} {request.url.path}")
        raise TrackerError(f"{site.name} answered {status} to {asked}{said}.{cure}", status)


class Getter(_Connection):
    """A connection that reads. Its client refuses any method but GET."""

    def __init__(self, site: Site, pace: Pace) -> None:
        super().__init__(site, pace, ("GET",))
        self._etags = ETags(site.token)

    def get(self, url: str, most: int | None = None) -> Answer:
        """The answer. A permanent redirect leads to another name, so it raises TrackerError."""
        for _ in range(_DETOURS):
            cached = self._etags.get(url)
            headers = {"If-None-Match": cached.etag} if cached else {}
            request = self._client.build_request("GET", url, headers=headers)
            answer = self._ask(request, most)
            if cached and answer.status == 304:
                return Answer(200, {"link": cached.link}, cached.content)
            if answer.status not in (302, 307) or "location" not in answer.headers:
                break
            url = self._follow(url, answer.headers["location"])
        self._keep(url, self._accepted(request, answer))
        return answer

    def read(self, url: str, kind: type[T]) -> T:
        """The answer's JSON, as `kind`."""
        return self._decode(self.get(url), kind)

    def entries(self, path: str, kind: type[T]) -> Iterator[T]:
        """A list's entries, each once, though its pages may overlap."""
        seen = set()
        for page in self.pages(path):
            for entry in page.entries:
                if entry["id"] not in seen:
                    seen.add(entry["id"])
                    yield msgspec.convert(entry, kind)

    def pages(self, path: str, **query: str) -> Iterator[Page]:
        """A list's pages. Each is fetched only when it is wanted."""
        site = self.site
        first = url = f"{site.url(path)}?{urlencode({**query, site.size_word: site.page_size})}"
        asked: set[str] = set()
        seen = 0
        while url not in asked and len(asked) < MAX_PAGES:
            asked.add(url)
            answer = self.get(url)
            entries, link = self._decode(answer, list[Any]), answer.headers.get("link", "")
            total = int(told) if (told := answer.headers.get("x-total-count")) else None
            may_shift = url != first and "after" not in parse_qs(urlsplit(url).query)
            yield Page(entries, total, may_shift)
            seen += len(entries)
            if following := _NEXT.search(link):
                url = self._follow(url, following[1])
            elif "next" in re.sub(r"<[^<>]*>", "", link):
                raise ValueError("a broken link")
            elif entries and not link and seen < (total or 0):  # Gitea's reviews have no Link
                url = f"{first}&page={len(asked) + 1}"
            else:
                return
        raise SelfmodError(f"The pages of {site.name}'s {path} never end. Try again later.")

    def _decode(self, answer: Answer, kind: type[T]) -> T:
        if answer.is_cut:
            raise AnswerTooLarge(
                f"An answer of {self.site.name}'s is past {MAX_BYTES // 10**6} MB."
            )
        # json does the text, since msgspec refuses a lone surrogate.
        return msgspec.convert(json.loads(answer.content), kind)

    def _follow(self, url: str, target: str) -> str:
        if not self.site.owns(target := urljoin(url, target)):
            parts = urlsplit(target)
            other = self.site.quote(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}")
            raise SelfmodError(
                f"{self.site.host} points to {other}, where selfmod does not follow. "
                "If that is the server's own name, use it in the source."
            )
        return target

    def _keep(self, url: str, answer: Answer) -> None:
        if "etag" not in answer.headers or answer.is_cut:
            return
        try:
            found = json.loads(answer.content)
        except ValueError:
            return
        link = answer.headers.get("link", "")
        # A last page that is full keeps its ETag when another page appears after it.
        is_full = isinstance(found, list) and len(found) >= self.site.page_size
        if not is_full or 'rel="next"' in link:
            self._etags.put(url, CachedAnswer(answer.headers["etag"], link, answer.content))


class Sender(_Connection):
    """A connection that writes. It follows no redirect, so a transferred item is left alone."""

    def __init__(self, site: Site, pace: Pace) -> None:
        super().__init__(site, pace, ("POST", "PATCH"))

    def send(self, method: str, url: str, fields: dict[str, str], kind: type[T]) -> T:
        """Send the fields as JSON, and return the answer as `kind`."""
        if not self.site.token:
            raise SourceDown(
                f"Writing to {self.site.name} takes a token. Set {self.site.variable}."
            )
        request = self._client.build_request(method, url, json=fields)
        answer = self._accepted(request, self._ask(request))
        return msgspec.convert(json.loads(answer.content), kind)


@dataclass(frozen=True)
class CachedAnswer:
    """An answer's body, with the two headers that are needed again."""

    etag: str
    link: str
    content: bytes


def cache_folder() -> Path:
    return platformdirs.user_cache_path("selfmod") / "etags-1"


class ETags:
    """Answers cached with their ETags. One is used only when the server says that it still holds.

    A cache that is damaged or cannot be written is no worse than none.
    """

    def __init__(self, token: str) -> None:
        self._folder, self._token = cache_folder(), token
        self._unpruned = MAX_CACHE_BYTES
        self._lock = threading.Lock()

    def get(self, url: str) -> CachedAnswer | None:
        path = self._path(url)
        try:
            head, _, content = zlib.decompress(path.read_bytes()).partition(b"\n")
            etag, link = json.loads(head)
            os.utime(path)
        except (OSError, ValueError, TypeError, zlib.error):
            return None
        return CachedAnswer(etag, link, content)

    def put(self, url: str, cached: CachedAnswer) -> None:
        whole = json.dumps([cached.etag, cached.link]).encode() + b"\n" + cached.content
        if not cached.etag.isascii() or (self._token and self._token.encode() in whole):
            return
        packed = zlib.compress(whole)
        with self._lock, suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            replace_file(self._path(url), packed)
            self._unpruned += len(packed) + _BLOCK
            if self._unpruned > MAX_CACHE_BYTES // 10:
                self._unpruned = 0
                self._prune()

    def _path(self, url: str) -> Path:
        return self._folder / hashlib.sha256(f"{self._token}\n{url}".encode()).hexdigest()[:32]

    def _prune(self) -> None:
        room = MAX_CACHE_BYTES - MAX_CACHE_BYTES // 10
        files = {path: path.stat() for path in self._folder.iterdir()}
        for path in sorted(files, key=lambda path: -files[path].st_mtime_ns):
            room -= files[path].st_size + _BLOCK
            if room < 0:
                path.unlink(missing_ok=True)
