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
    """An open item. Times are seconds since 1970."""

    id: str
    title: str
    version: str  # it changes whenever the item may have, and is the same as `Item.version`
    created: float
    updated: float
    start: str | None = None  # of its text, for searches; None where fetching is cheap


@dataclass(frozen=True)
class Listing:
    items: dict[str, Listed]
    fault: str = ""  # why it is incomplete, if it is


@dataclass(frozen=True)
class Comment:
    author: str
    text: str


@dataclass(frozen=True)
class Item:
    """`comments` are other people's. The sweeper's own is no part of an item."""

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
        return digest([(each.author, each.text) for each in self.comments])

    @property
    def text(self) -> str:
        """All that may be quoted from it."""
        comments = (f"Comment by {each.author}:\n{each.text}" for each in self.comments)
        return "\n\n".join([self.title, self.body, *comments])


class Reader(Protocol):
    """It has no way to write. Several threads may use it at once."""

    def listing(self) -> Listing:
        """Never raises: what went wrong is its `fault`."""

    def fetch(self, item: str) -> Item | None:
        """As it is now, open or closed. None if there is no such item. Raises SelfmodError."""

    def reopened_since(self, item: str, moment: float) -> bool:
        """By the source's own clock. False where it keeps no such events. Raises SelfmodError."""


class Writer(Protocol):
    """Each method may be repeated, and raises SelfmodError."""

    def comment(self, item: Item, text: str, may_add: bool = True) -> None:
        """Makes this the sweeper's one comment on the item, where the source has comments."""

    def close(self, item: Item, reason: str) -> str:
        """Returns whatever `reopen` will need."""

    def reopen(self, item: str, kept: str) -> None: ...


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]
