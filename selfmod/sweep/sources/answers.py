"""The JSON that GitHub and Gitea answer with, as far as a sweep reads it.

No shape is taken on trust: read an answer within `understood`. Any text may be null, or hold a lone
surrogate, so it passes through `text` before it is used.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import msgspec

from selfmod.errors import SelfmodError
from selfmod.sweep.sources.interface import Comment, Item, Listed, digest
from selfmod.sweep.sources.site import Site

MARKER = "<!-- selfmod-sweep -->"
MISSHAPEN = msgspec.ValidationError, KeyError, TypeError, ValueError, OverflowError, RecursionError
_START = 1_000  # characters of an issue that its listing keeps for searches


@contextmanager
def understood(site: Site) -> Iterator[None]:
    """Turn whatever an answer of the wrong shape raises into one SelfmodError."""
    try:
        yield
    except MISSHAPEN:
        raise SelfmodError(
            f"{site.host} gave an answer that is not {site.name}'s. "
            "Check the source's URL, or try again later."
        ) from None


def text(value: str | None) -> str:
    """The text without the lone surrogates that JSON allows, and "" for null."""
    return (value or "").encode(errors="replace").decode()


def seconds(moment: str | None) -> float:
    """Seconds since 1970. Raises ValueError unless it is a time in ISO form."""
    return datetime.fromisoformat(moment or "").timestamp()


@dataclass(frozen=True)
class User:
    """An account."""

    login: str | None = None


@dataclass(frozen=True)
class Label:
    """A label on an issue."""

    name: str | None


@dataclass(frozen=True, kw_only=True)
class ListedIssue:
    """An issue or a pull request, with the fields that a listing needs."""

    number: int
    title: str | None
    body: str | None = None
    state: str
    labels: list[str | Label] | None
    comments: int | None
    locked: bool | None = None  # GitHub's word
    is_locked: bool | None = None  # Gitea's
    created_at: str
    updated_at: str

    def listed(self) -> Listed:
        """Its entry in a listing. `updated_at` counts whole seconds, so the version has more."""
        title, body, updated = text(self.title), text(self.body), seconds(self.updated_at)
        marked = updated, title, body, self._labels, self.state, self.comments, self._has_lock
        created = seconds(self.created_at)
        return Listed(str(self.number), title, digest(*marked), created, updated, body[:_START])

    @property
    def _labels(self) -> tuple[str, ...]:
        names = (label.name if isinstance(label, Label) else label for label in self.labels or ())
        return tuple(sorted(map(text, names)))

    @property
    def _has_lock(self) -> bool:
        return bool(self.locked or self.is_locked)


@dataclass(frozen=True, kw_only=True)
class Issue(ListedIssue):
    """An issue or a pull request that was fetched by its number."""

    state: Literal["open", "closed"]
    html_url: str | None
    user: User | None
    pull_request: dict[str, Any] | None = None

    def item(self) -> Item:
        """The item, as yet without its thread or a pull request's changes."""
        listed = self.listed()
        return Item(
            listed.id,
            listed.title,
            text(self.body),
            listed.version,
            listed.created,
            listed.updated,
            state=self.state,
            kind="issue",
            url=text(self.html_url),
            author=_name(self.user),
            labels=self._labels,
            is_locked=self._has_lock,
        )


@dataclass(frozen=True)
class PullHead:
    """The commit at the tip of a pull request."""

    sha: str | None


@dataclass(frozen=True)
class Pull:
    """What a pull request has that an issue lacks."""

    merged: bool | None
    head: PullHead


@dataclass(frozen=True)
class PullFile:
    """A file that a pull request changes. Only GitHub gives its patch here."""

    filename: str | None
    status: str | None
    additions: int | None = 0
    deletions: int | None = 0
    patch: str | None = None


@dataclass(frozen=True)
class Remark:
    """A part of an item's thread, with the time at which it was made."""

    made: float
    comment: Comment


@dataclass(frozen=True)
class IssueComment:
    """A comment on an issue, or on a line of the file at `path` in a pull request."""

    id: int
    body: str | None
    user: User | None
    created_at: str
    path: str | None = None

    @property
    def author(self) -> str:
        return _name(self.user)

    @property
    def is_marked(self) -> bool:
        """Whether it starts with the sweeper's marker, as a reply that quotes that does not."""
        return text(self.body).startswith(MARKER)

    def remark(self) -> Remark:
        place = f"On {text(self.path)}:\n" if self.path else ""
        return Remark(seconds(self.created_at), Comment(self.author, place + text(self.body)))


@dataclass(frozen=True)
class PullReview:
    """A person's review of a pull request."""

    id: int
    state: str | None
    body: str | None
    user: User | None
    submitted_at: str | None = None  # a pending one has none
    dismissed: bool | None = None  # Gitea's
    comments_count: int | None = None  # Gitea's

    def remarks(self) -> Iterator[Remark]:
        """Its remark, unless it is a draft or says nothing."""
        state, body = text(self.state), text(self.body)
        if state == "PENDING" or (not body and state in ("COMMENT", "COMMENTED", "REQUEST_REVIEW")):
            return
        state = "dismissed" if self.dismissed else state.lower().replace("_", " ")
        said = Comment(_name(self.user), f"Review ({state}):\n{body}".rstrip())
        yield Remark(seconds(self.submitted_at), said)


def _name(user: User | None) -> str:
    return text(user.login) if user and user.login else "ghost"
