"""An issue or a pull request, with its thread."""

import re
from collections.abc import Iterator
from dataclasses import replace

from selfmod.errors import SelfmodError
from selfmod.sweep.sources import interface
from selfmod.sweep.sources.interface import Item, Listing
from selfmod.sweep.sources.tracker import answers
from selfmod.sweep.sources.tracker.answers import (
    AnswerTooLarge,
    Json,
    Remark,
    TrackerError,
    text,
    understood,
)
from selfmod.sweep.sources.tracker.connection import Getter
from selfmod.sweep.sources.tracker.dialect import MAX_DIFF, PULL_REQUEST, Dialect
from selfmod.sweep.sources.tracker.listing import check_repository, list_open
from selfmod.sweep.sources.tracker.paging import entries, pages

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
