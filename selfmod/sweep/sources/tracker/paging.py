"""Lists that come a page at a time. Each is fetched only when it is wanted."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import parse_qs, urlencode, urlsplit

from selfmod.errors import SelfmodError
from selfmod.sweep.sources.tracker.answers import Json

if TYPE_CHECKING:
    from selfmod.sweep.sources.tracker.connection import Getter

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
