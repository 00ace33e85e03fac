"""A tracker's issues and pull requests as a source."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar
from urllib.parse import parse_qs, urlencode, urlsplit

from selfmod.errors import SelfmodError
from selfmod.sweep.sources import interface
from selfmod.sweep.sources import site as answers
from selfmod.sweep.sources.connection import Getter, Sender
from selfmod.sweep.sources.interface import Item, Listed, Listing, Reader, SourceDown, Writer
from selfmod.sweep.sources.site import (
    MARKER,
    AnswerTooLarge,
    Json,
    Pace,
    Remark,
    Site,
    TrackerError,
    author,
    is_marked,
    listed,
    text,
    understood,
)

if TYPE_CHECKING:
    from selfmod.sweep.sources.connection import Getter


# PART: The points on which GitHub and Gitea differ, and lists that come a page at a time.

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


# PART: A tracker as a source. Nothing is loaded or asked until it is read or written.


class Tracker:
    def __init__(self, site: Site, dialect: Dialect, pace: Pace) -> None:
        self._site, self._dialect, self._pace = site, dialect, pace

    def reader(self) -> Reader:
        from selfmod.sweep.sources.connection import Getter

        return TrackerReader(self._dialect, Getter(self._site, self._pace))

    def writer(self) -> Writer:
        from selfmod.sweep.sources.connection import Getter, Sender

        site, pace = self._site, self._pace
        return TrackerWriter(self._dialect, Getter(site, pace), Sender(site, pace))


# PART: Listing, reading, closing and reopening a tracker's issues and pull requests.

# PART: All open items, or the reason why some may be missing.

_PASSES = 4


def list_open(http: Getter, order: dict[str, str]) -> Listing:
    """Closing an item on a page that has been read pulls an unread one onto that page.

    So a pass that may have skipped one counts only if the next still finds all of its items.
    """
    before: dict[str, Listed] = {}
    found: dict[str, Listed] = {}
    try:
        for _ in range(_PASSES):
            before, found = found, {}
            with understood(http.site):
                is_whole = _one_pass(http, order, found)
            if is_whole or (before and before.keys() <= found.keys()):
                return Listing(found)
    except SelfmodError as error:
        return Listing(before | found, str(_explained(http, error)))
    fault = f"Items kept being closed while {http.site.name}'s pages were read. Try again later."
    return Listing(before | found, fault)


def check_repository(http: Getter) -> None:
    site = http.site
    try:
        http.get(site.url(f"/issues?{site.size_word}=1"))
    except TrackerError as error:
        if error.status in (301, 308):
            raise SourceDown(
                f"{site.repository} has a new name or address. Put it in the sweep's source."
            ) from None
        if error.status in (404, 410):
            cure = f"that {site.variable} may read it" if site.token else f"set {site.variable}"
            raise SourceDown(
                f"{site.name} shows no issues or pull requests of {site.repository}. "
                f"Check its name, and {cure}."
            ) from None
        raise SourceDown(str(error)) from None


def _one_pass(http: Getter, order: dict[str, str], found: dict[str, Listed]) -> bool:
    """True if it is plain that nothing was skipped."""
    totals, may_shift = set(), False
    for page in pages(http, "/issues", state="open", **order):
        found.update((each.id, each) for each in map(listed, page.entries))
        totals.add(page.total)
        may_shift |= page.may_shift
    return not may_shift if totals == {None} else totals == {len(found)}


def _explained(http: Getter, error: SelfmodError) -> SelfmodError:
    if isinstance(error, TrackerError) and error.status < 500:
        try:
            with understood(http.site):
                check_repository(http)
        except SelfmodError as cause:
            return cause
    return error


# PART: An issue or a pull request, with its thread.

NUMBER = re.compile(r"[1-9][0-9]{0,9}")
_GONE = 301, 404, 410  # transferred; hidden or never there; deleted
_HEADING = len("\n\nComment by :\n")


class TrackerReader:
    def __init__(self, dialect: Dialect, http: Getter) -> None:
        self._dialect, self._http = dialect, http

    def listing(self) -> Listing:
        return list_open(self._http, self._dialect.order)

    def fetch(self, item: str) -> Item | None:
        """The version is read first, so a change in the middle leaves it stale, not the text."""
        with understood(self._http.site):
            if not NUMBER.fullmatch(item) or (issue := self._issue(item)) is None:
                return None
            found = _item(issue)
            if found.id != item:
                raise ValueError("another item")
            return self._with_thread(self._as_pull(found) if issue.get("pull_request") else found)

    def reopened_since(self, item: str, moment: float) -> bool:
        with understood(self._http.site):
            events = self._dialect.reopenings(self._http, item)
            return any(answers.moment(each["created_at"]) >= moment for each in events)

    def _issue(self, item: str) -> Json | None:
        site = self._http.site
        try:
            return {**self._http.json(site.url(f"/issues/{item}"))}
        except TrackerError as error:
            if error.status < 500:
                check_repository(self._http)
            if error.status not in _GONE:
                raise
        if not self._dialect.shows_issues(self._http):
            raise SelfmodError(
                f"Item {item} may only be hidden: the issues of {site.repository} are switched "
                f"off, or {site.variable} may not read them. Check both."
            )
        return None

    def _as_pull(self, item: Item) -> Item:
        pull = self._http.json(self._http.site.url(f"/pulls/{item.id}"))
        changes, is_cut = self._changes(item.id)
        return replace(
            item,
            kind=PULL_REQUEST,
            state="merged" if pull["merged"] else item.state,
            revision=text(pull["head"]["sha"]),
            body=f"{item.body}\n\n{changes}".lstrip(),
            is_cut=is_cut,
        )

    def _changes(self, item: str) -> tuple[str, bool]:
        """Also whether any are left out."""
        try:
            page = next(pages(self._http, f"/pulls/{item}/files"))
            diff = self._dialect.diff(self._http, item, page.entries)
        except (TrackerError, AnswerTooLarge) as error:
            if isinstance(error, TrackerError) and error.status not in (406, 422):
                raise
            return "(The changes cannot be shown.)", True
        lines = [
            f"{text(each['filename'])} ({text(each['status'])}, "
            f"+{each.get('additions', 0)} -{each.get('deletions', 0)})"
            for each in page.entries
        ]
        if has_more_files := len(lines) >= self._http.site.page_size:
            lines.append("(There may be more files.)")
        is_cut = has_more_files or len(diff) > MAX_DIFF or self._dialect.lacks_patches(page.entries)
        if len(diff) > MAX_DIFF:
            diff = f"{diff[:MAX_DIFF]}\n(The rest of the diff is left out.)"
        return "\n".join(["Changed files:", *lines, "", diff]).rstrip(), is_cut

    def _with_thread(self, item: Item) -> Item:
        room = interface.MAX_CHARACTERS - len(item.text)
        if room < 0:
            return replace(item, body=item.body[:room], is_cut=True)
        kept: list[Remark] = []
        is_cut = False
        try:
            for each in self._remarks(item):
                room -= _HEADING + len(each.comment.author) + len(each.comment.text)
                if is_cut := room < 0 or len(kept) == interface.MAX_COMMENTS:
                    break
                kept.append(each)
        except AnswerTooLarge:
            is_cut = True
        kept.sort(key=lambda each: each.made)
        comments = tuple(each.comment for each in kept)
        return replace(item, comments=comments, is_cut=item.is_cut or is_cut)

    def _remarks(self, item: Item) -> Iterator[Remark]:
        for comment in entries(self._http, f"/issues/{item.id}/comments"):
            if not self._dialect.is_own(self._http, comment):
                yield answers.remark(comment)
        if item.kind == PULL_REQUEST:
            yield from self._dialect.reviews(self._http, item.id)


def _item(issue: Json) -> Item:
    listed = answers.listed(issue)
    if issue["state"] not in ("open", "closed"):
        raise ValueError("an unknown state")
    return Item(
        listed.id,
        listed.title,
        text(issue.get("body")),
        listed.version,
        listed.created,
        listed.updated,
        state=issue["state"],
        kind="issue",
        url=text(issue["html_url"]),
        author=answers.author(issue),
        labels=answers.labels(issue),
        is_locked=answers.is_locked(issue),
    )


# PART: The sweeper's one comment on an item, and closing and reopening it.


class TrackerWriter:
    def __init__(self, dialect: Dialect, http: Getter, sender: Sender) -> None:
        self._dialect, self._http, self._sender = dialect, http, sender
        self._site = http.site

    def comment(self, item: Item, text: str, may_add: bool = True) -> None:
        path, body = f"{self._path(item.id)}/comments", f"{MARKER}\n{text}".rstrip()
        with understood(self._site):
            if self._site.token:
                self._dialect.login(self._http)  # without it, the comment could not be found again
            if (own := self._own(path)) is None and may_add:
                self._post(path, body)
            elif own and own["body"] != body:
                self._send("PATCH", f"/issues/comments/{own['id']:d}", {"body": body})

    def close(self, item: Item, reason: str) -> str:
        self._change(item.id, self._dialect.closing(item))
        return ""

    def reopen(self, item: str, kept: str) -> None:
        self._change(item, {"state": "open"})

    def _own(self, path: str) -> Json | None:
        doubt = ""
        for comment in entries(self._http, path):
            if self._dialect.is_own(self._http, comment):
                return comment
            doubt = doubt or self._dialect.doubt(comment)
        if doubt:
            raise SelfmodError(doubt)
        return None

    def _post(self, path: str, body: str) -> None:
        try:
            with understood(self._site):
                made = self._send("POST", path, {"body": body})
        except SelfmodError as error:
            is_refused = isinstance(error, TrackerError) and error.status < 500
            if is_refused or isinstance(error, SourceDown) or self._own(path) is None:
                raise
            return  # only the answer was lost
        if not self._dialect.is_own(self._http, made) and (doubt := self._dialect.doubt(made)):
            raise SourceDown(doubt)

    def _change(self, item: str, fields: Json) -> None:
        site = self._site
        with understood(site):
            if self._send("PATCH", self._path(item), fields)["state"] != fields["state"]:
                raise SelfmodError(
                    f"{site.name} left item {item} as it was. Check the rights of {site.variable}."
                )

    def _send(self, method: str, path: str, fields: Json) -> Json:
        try:
            return {**self._sender.send(method, self._site.url(path), fields)}
        except TrackerError as error:
            if error.status < 500:
                check_repository(self._http)
            raise

    def _path(self, item: str) -> str:
        if not NUMBER.fullmatch(item):
            raise SelfmodError(f"{self._site.name} has no item {item!r}. Give its number.")
        return f"/issues/{item}"
