"""The points on which GitHub and Gitea differ, and lists that come a page at a time."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar
from urllib.parse import parse_qs, urlencode, urlsplit

from selfmod.errors import SelfmodError
from selfmod.sweep.sources.interface import Item
from selfmod.sweep.sources.tracker.site import Json, Remark, TrackerError, author, is_marked, text

if TYPE_CHECKING:
    from selfmod.sweep.sources.tracker.connection import Getter


# PART: Lists that come a page at a time. Each is fetched only when it is wanted.

MAX_PAGES = 5_000
_NEXT = re.compile(r'<([^<>]*)>[^<]*?\brel="?next\b')


@dataclass(frozen=True)
class Page:
    entries: list[Json]
    total: int | None  # of all pages, where the server tells it
    may_shift: bool  # it was asked for by number, so a removal before it moves its start


def pages(http: "Getter", path: str, **query: str) -> Iterator[Page]:
    site = http.site
    first = url = f"{site.url(path)}?{urlencode({**query, site.size_word: site.page_size})}"
    asked: set[str] = set()
    seen = 0
    while url not in asked and len(asked) < MAX_PAGES:
        asked.add(url)
        answer = http.get(url)
        entries, link = http.decode(answer), answer.headers.get("link", "")
        if not isinstance(entries, list):
            raise TypeError("not a list")
        total = int(told) if (told := answer.headers.get("x-total-count")) else None
        yield Page(entries, total, url != first and "after" not in parse_qs(urlsplit(url).query))
        seen += len(entries)
        if following := _NEXT.search(link):
            url = http.follow(url, following[1])
        elif "next" in re.sub(r"<[^<>]*>", "", link):
            raise ValueError("a broken link")
        elif entries and not link and seen < (total or 0):  # Gitea's reviews have no Link
            url = f"{first}&page={len(asked) + 1}"
        else:
            return
    raise SelfmodError(f"The pages of {site.name}'s {path} never end. Try again later.")


def entries(http: "Getter", path: str) -> Iterator[Json]:
    seen = set()
    for page in pages(http, path):
        for entry in page.entries:
            if entry["id"] not in seen:
                seen.add(entry["id"])
                yield entry


# PART: The points on which GitHub and Gitea differ. A dialect holds no connection.

MAX_DIFF = 40_000  # characters
PULL_REQUEST = "pull request"


class Dialect(ABC):
    order: ClassVar[dict[str, str]] = {}  # of the listing
    _login = ""

    def login(self, http: "Getter") -> str:
        """The token's user, in lower case."""
        self._login = self._login or self._ask_login(http).lower()
        return self._login

    def _ask_login(self, http: "Getter") -> str:
        try:
            return text(http.json(f"{http.site.api}/user")["login"])
        except TrackerError as error:
            if error.status != 403:
                raise
        return self.untold_login()

    @abstractmethod
    def untold_login(self) -> str:
        """For a token that may not ask whose it is."""

    def is_own(self, http: "Getter", comment: Json) -> bool:
        is_candidate = bool(http.site.token) and is_marked(comment)
        return is_candidate and author(comment).lower() == self.login(http)

    def doubt(self, comment: Json) -> str:
        """Why a comment that does not count as the sweeper's may be so all the same."""
        return ""

    def closing(self, item: Item) -> Json:
        return {"state": "closed"}

    @abstractmethod
    def shows_issues(self, http: "Getter") -> bool: ...

    @abstractmethod
    def diff(self, http: "Getter", item: str, files: list[Json]) -> str:
        """Longer than MAX_DIFF if there is more than that."""

    def lacks_patches(self, files: list[Json]) -> bool:
        """Whether `diff` leaves out the changed lines of any of these."""
        return False

    @abstractmethod
    def reopenings(self, http: "Getter", item: str) -> Iterator[Json]:
        """The events in which it was reopened."""

    @abstractmethod
    def reviews(self, http: "Getter", item: str) -> Iterator[Remark]: ...
