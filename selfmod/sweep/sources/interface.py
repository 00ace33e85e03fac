"""What a sweep needs of a source. Reading and writing are separate objects."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Literal, Protocol

from selfmod.errors import SelfmodError

MAX_COMMENTS = 1_000
MAX_CHARACTERS = 2_000_000  # of an item with its thread
State = Literal["open", "closed", "merged"]


class SourceDown(SelfmodError):
    """No item can be reached just now: a wrong token, no connection, or a long rate limit."""


@dataclass(frozen=True, slots=True)
class Listed:
    """An open item, as a listing shows it. Times are seconds since 1970."""

    id: str
    title: str
    version: str  # it changes whenever the item may have, and is the same as `Item.version`
    created: float
    updated: float
    start: str | None = None  # of its text, for searches; None where fetching is cheap


@dataclass(frozen=True)
class Listing:
    """A source's open items, by id."""

    items: dict[str, Listed]
    fault: str = ""  # why it is incomplete, if it is


@dataclass(frozen=True)
class Comment:
    """What one person said in an item's thread."""

    author: str
    text: str


@dataclass(frozen=True)
class Item:
    """An issue, a pull request, a file or an entry. The sweeper's own comment is no part of it."""

    id: str
    title: str
    body: str
    version: str
    created: float
    updated: float
    state: State = "open"
    kind: str = "item"  # such as "issue" or "pull request"
    url: str = ""
    author: str = ""
    labels: tuple[str, ...] = ()
    comments: tuple[Comment, ...] = field(default=(), repr=False)
    revision: str = ""  # a pull request's head commit, or the mark of a file
    is_locked: bool = False
    is_cut: bool = False  # it is past a limit above, or not text, so some is missing
    is_local_only: bool = False
    obstacle: str = ""  # why only a person may close it, where the source has a reason of its own

    @property
    def content_mark(self) -> str:
        return digest(self.title, self.body, sorted(self.labels), self.revision)

    @property
    def thread_mark(self) -> str:
        return digest([(comment.author, comment.text) for comment in self.comments])

    @property
    def text(self) -> str:
        """All that may be quoted from it."""
        comments = (f"Comment by {comment.author}:\n{comment.text}" for comment in self.comments)
        return "\n\n".join([self.title, self.body, *comments])


class Reader(Protocol):
    """Reads a source, and has no way to write. Several threads may use it at once."""

    def listing(self) -> Listing:
        """The open items. It never raises: what went wrong is the listing's `fault`."""

    def fetch(self, item: str) -> Item | None:
        """The item, open or closed, or None if there is no such item. Raises SelfmodError."""

    def reopened_since(self, item: str, moment: float) -> bool:
        """Whether the source's events, if it keeps any, show a reopening. Raises SelfmodError."""


class Writer(Protocol):
    """Changes a source. Each method may be repeated, and raises SelfmodError."""

    def comment(self, item: Item, text: str, may_add: bool = True) -> None:
        """Make this the sweeper's one comment on the item, where the source has comments."""

    def close(self, item: Item, reason: str) -> str:
        """Close it, and return whatever `reopen` will need."""

    def reopen(self, item: str, kept: str) -> None: ...


class Source(Protocol):
    """An inbox of items."""

    def reader(self) -> Reader: ...

    def writer(self) -> Writer: ...


def digest(*parts: object) -> str:
    """A short hash of anything that JSON can hold. Records store these, so it must not change."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]
