"""A tracker's issues and pull requests as a source: all that GitHub and Gitea share."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, TypeVar

import msgspec

from selfmod.errors import SelfmodError
from selfmod.sweep.sources import interface
from selfmod.sweep.sources.answers import (
    MARKER,
    Issue,
    IssueComment,
    ListedIssue,
    Pull,
    PullFile,
    Remark,
    User,
    text,
    understood,
)
from selfmod.sweep.sources.connection import AnswerTooLarge, Getter, Sender, TrackerError
from selfmod.sweep.sources.interface import Item, Listed, Listing, SourceDown
from selfmod.sweep.sources.site import Pace, Site

T = TypeVar("T")

MAX_DIFF = 40_000  # characters
PULL_REQUEST = "pull request"
_NUMBER = re.compile(r"[1-9][0-9]{0,9}")
_GONE = 301, 404, 410  # transferred; hidden or never there; deleted
_HEADING = len("\n\nComment by :\n")
_PASSES = 4  # over a listing's pages


class Tracker(ABC):
    """A source on a tracker. A subclass has the points on which its kind differs from others."""

    order: ClassVar[dict[str, str]] = {}  # of the listing

    def __init__(self, site: Site, pace: Pace) -> None:
        self._site, self._pace, self._login = site, pace, ""

    def reader(self) -> "TrackerReader":
        return TrackerReader(self, Getter(self._site, self._pace))

    def writer(self) -> "TrackerWriter":
        return TrackerWriter(self, Getter(self._site, self._pace), Sender(self._site, self._pace))

    def login(self, http: Getter) -> str:
        """The token's user, in lower case."""
        self._login = self._login or self._ask_login(http).lower()
        return self._login

    def _ask_login(self, http: Getter) -> str:
        try:
            return text(http.read(f"{http.site.api}/user", User).login)
        except TrackerError as error:
            if error.status != 403:
                raise
        return self.untold_login()

    def is_own(self, http: Getter, comment: IssueComment) -> bool:
        """Whether the sweeper wrote it: it has the marker, and is by the token's user."""
        is_candidate = bool(http.site.token) and comment.is_marked
        return is_candidate and comment.author.lower() == self.login(http)

    def doubt(self, comment: IssueComment) -> str:
        """Why a comment that does not count as the sweeper's may be so all the same."""
        return ""

    def closing(self, item: Item) -> dict[str, str]:
        """The fields that close it."""
        return {"state": "closed"}

    def lacks_patches(self, files: list[PullFile]) -> bool:
        """Whether `diff` leaves out the changed lines of any of these."""
        return False

    @abstractmethod
    def untold_login(self) -> str:
        """The user to assume for a token that may not ask whose it is."""

    @abstractmethod
    def shows_issues(self, http: Getter) -> bool:
        """Whether the repository has issues switched on, and the token may read them."""

    @abstractmethod
    def diff(self, http: Getter, item: str, files: list[PullFile]) -> str:
        """A pull request's diff, or a start of it that is longer than MAX_DIFF."""

    @abstractmethod
    def reopenings(self, http: Getter, item: str) -> Iterator[float]:
        """The times at which it was reopened."""

    @abstractmethod
    def reviews(self, http: Getter, item: str) -> Iterator[Remark]:
        """A pull request's reviews, and their comments on lines."""


class TrackerReader:
    """Lists a tracker's open items, and fetches one with its thread."""

    def __init__(self, tracker: Tracker, http: Getter) -> None:
        self._tracker, self._http = tracker, http

    def listing(self) -> Listing:
        return _list_open(self._http, self._tracker.order)

    def fetch(self, item: str) -> Item | None:
        """The item. Its version is read first, so a change meanwhile leaves only that stale."""
        with understood(self._http.site):
            if not _NUMBER.fullmatch(item) or (issue := self._issue(item)) is None:
                return None
            found = issue.item()
            if found.id != item:
                raise ValueError("another item")
            return self._with_thread(self._as_pull(found) if issue.pull_request else found)

    def reopened_since(self, item: str, moment: float) -> bool:
        with understood(self._http.site):
            return any(time >= moment for time in self._tracker.reopenings(self._http, item))

    def _issue(self, item: str) -> Issue | None:
        site = self._http.site
        try:
            return self._http.read(site.url(f"/issues/{item}"), Issue)
        except TrackerError as error:
            if error.status < 500:
                _check_repository(self._http)
            if error.status not in _GONE:
                raise
        if not self._tracker.shows_issues(self._http):
            raise SelfmodError(
                f"Item {item} may only be hidden: the issues of {site.repository} are switched "
                f"off, or {site.variable} may not read them. Check both."
            )
        return None

    def _as_pull(self, item: Item) -> Item:
        pull = self._http.read(self._http.site.url(f"/pulls/{item.id}"), Pull)
        changes, is_cut = self._changes(item.id)
        return replace(
            item,
            kind=PULL_REQUEST,
            state="merged" if pull.merged else item.state,
            revision=text(pull.head.sha),
            body=f"{item.body}\n\n{changes}".lstrip(),
            is_cut=is_cut,
        )

    def _changes(self, item: str) -> tuple[str, bool]:
        """A pull request's files and diff as text, and whether any of that is left out."""
        try:
            page = next(self._http.pages(f"/pulls/{item}/files"))
            files = msgspec.convert(page.entries, list[PullFile])
            diff = self._tracker.diff(self._http, item, files)
        except (TrackerError, AnswerTooLarge) as error:
            if isinstance(error, TrackerError) and error.status not in (406, 422):
                raise
            return "(The changes cannot be shown.)", True
        lines = [
            f"{text(file.filename)} ({text(file.status)}, +{file.additions} -{file.deletions})"
            for file in files
        ]
        if has_more_files := len(lines) >= self._http.site.page_size:
            lines.append("(There may be more files.)")
        is_cut = has_more_files or len(diff) > MAX_DIFF or self._tracker.lacks_patches(files)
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
            for remark in self._remarks(item):
                room -= _HEADING + len(remark.comment.author) + len(remark.comment.text)
                if is_cut := room < 0 or len(kept) == interface.MAX_COMMENTS:
                    break
                kept.append(remark)
        except AnswerTooLarge:
            is_cut = True
        kept.sort(key=lambda remark: remark.made)
        comments = tuple(remark.comment for remark in kept)
        return replace(item, comments=comments, is_cut=item.is_cut or is_cut)

    def _remarks(self, item: Item) -> Iterator[Remark]:
        for comment in self._http.entries(f"/issues/{item.id}/comments", IssueComment):
            if not self._tracker.is_own(self._http, comment):
                yield comment.remark()
        if item.kind == PULL_REQUEST:
            yield from self._tracker.reviews(self._http, item.id)


class TrackerWriter:
    """Keeps the sweeper's one comment on an item, and closes and reopens it."""

    def __init__(self, tracker: Tracker, http: Getter, sender: Sender) -> None:
        self._tracker, self._http, self._sender = tracker, http, sender
        self._site = http.site

    def comment(self, item: Item, text: str, may_add: bool = True) -> None:
        path, body = f"{self._path(item.id)}/comments", f"{MARKER}\n{text}".rstrip()
        with understood(self._site):
            if self._site.token:
                self._tracker.login(self._http)  # without it, the comment could not be found again
            if (own := self._own(path)) is None and may_add:
                self._post(path, body)
            elif own and own.body != body:
                self._send("PATCH", f"/issues/comments/{own.id}", {"body": body}, IssueComment)

    def close(self, item: Item, reason: str) -> str:
        self._change(item.id, self._tracker.closing(item))
        return ""

    def reopen(self, item: str, kept: str) -> None:
        self._change(item, {"state": "open"})

    def _own(self, path: str) -> IssueComment | None:
        doubt = ""
        for comment in self._http.entries(path, IssueComment):
            if self._tracker.is_own(self._http, comment):
                return comment
            doubt = doubt or self._tracker.doubt(comment)
        if doubt:
            raise SelfmodError(doubt)
        return None

    def _post(self, path: str, body: str) -> None:
        try:
            with understood(self._site):
                made = self._send("POST", path, {"body": body}, IssueComment)
        except SelfmodError as error:
            is_refused = isinstance(error, TrackerError) and error.status < 500
            if is_refused or isinstance(error, SourceDown) or self._own(path) is None:
                raise
            return  # only the answer was lost
        if not self._tracker.is_own(self._http, made) and (doubt := self._tracker.doubt(made)):
            raise SourceDown(doubt)

    def _change(self, item: str, fields: dict[str, str]) -> None:
        site = self._site
        with understood(site):
            if self._send("PATCH", self._path(item), fields, _Changed).state != fields["state"]:
                raise SelfmodError(
                    f"{site.name} left item {item} as it was. Check the rights of {site.variable}."
                )

    def _send(self, method: str, path: str, fields: dict[str, str], kind: type[T]) -> T:
        try:
            return self._sender.send(method, self._site.url(path), fields, kind)
        except TrackerError as error:
            if error.status < 500:
                _check_repository(self._http)
            raise

    def _path(self, item: str) -> str:
        if not _NUMBER.fullmatch(item):
            raise SelfmodError(f"{self._site.name} has no item {item!r}. Give its number.")
        return f"/issues/{item}"


@dataclass(frozen=True)
class _Changed:
    state: str


def _list_open(http: Getter, order: dict[str, str]) -> Listing:
    """All open items, or the reason why some may be missing.

    Closing an item on a page that has been read pulls an unread one onto that page. So a pass that
    may have skipped one counts only if the next still finds all of its items.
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


def _check_repository(http: Getter) -> None:
    """Raise SourceDown if the whole repository is out of reach, and not just one item."""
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
    """Add each page's items to `found`. True if it is plain that none was skipped."""
    totals, may_shift = set(), False
    for page in http.pages("/issues", state="open", **order):
        for entry in page.entries:
            listed = msgspec.convert(entry, ListedIssue).listed()
            found[listed.id] = listed
        totals.add(page.total)
        may_shift |= page.may_shift
    return not may_shift if totals == {None} else totals == {len(found)}


def _explained(http: Getter, error: SelfmodError) -> SelfmodError:
    if isinstance(error, TrackerError) and error.status < 500:
        try:
            with understood(http.site):
                _check_repository(http)
        except SelfmodError as cause:
            return cause
    return error
