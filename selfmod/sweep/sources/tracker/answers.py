"""A tracker's answers, whose shape is never taken on trust."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from selfmod.errors import SelfmodError
from selfmod.sweep.sources.interface import Comment, Listed, digest
from selfmod.sweep.sources.tracker.site import Site

MARKER = "<!-- selfmod-sweep -->"
_START = 1_000  # characters
_MISSHAPEN = KeyError, TypeError, ValueError, AttributeError, OverflowError, RecursionError
Json = dict[str, Any]


class TrackerError(SelfmodError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class AnswerTooLarge(SelfmodError):
    pass


@dataclass(frozen=True)
class Answer:
    status: int
    headers: Mapping[str, str]  # with names in lower case
    content: bytes
    is_cut: bool = False

    @property
    def message(self) -> str:
        try:
            return text(json.loads(self.content)["message"]) if self.status >= 400 else ""
        except _MISSHAPEN:
            return ""


@dataclass(frozen=True)
class Remark:
    """A comment, a review, or a review's comment on a line."""

    made: float
    comment: Comment


@contextmanager
def understood(site: Site) -> Iterator[None]:
    try:
        yield
    except _MISSHAPEN:
        raise SelfmodError(
            f"{site.host} gave an answer that is not {site.name}'s. "
            "Check the source's URL, or try again later."
        ) from None


def text(value: Any) -> str:
    """Without the lone surrogates that JSON allows."""
    return "" if value is None else str.encode(value, errors="replace").decode()


def moment(value: Any) -> float:
    return datetime.fromisoformat(value).timestamp()


def author(thing: Json) -> str:
    return text(thing["user"]["login"]) if thing["user"] else "ghost"


def labels(issue: Json) -> tuple[str, ...]:
    named = issue["labels"] or ()
    return tuple(sorted(text(each if isinstance(each, str) else each["name"]) for each in named))


def is_locked(issue: Json) -> bool:
    return bool(issue.get("locked") or issue.get("is_locked"))


def is_marked(comment: Json) -> bool:
    """Only at the start, so that a reply which quotes the sweeper is not taken for its own."""
    return text(comment["body"]).startswith(MARKER)


def listed(issue: Json) -> Listed:
    """`updated_at` counts whole seconds, so the version covers all else that a listing tells."""
    title, body, updated = (
        text(issue["title"]),
        text(issue.get("body")),
        moment(issue["updated_at"]),
    )
    version = digest(
        updated, title, body, labels(issue), issue["state"], issue["comments"], is_locked(issue)
    )
    number = f"{issue['number']:d}"
    return Listed(number, title, version, moment(issue["created_at"]), updated, body[:_START])


def remark(comment: Json) -> Remark:
    place = f"On {text(comment['path'])}:\n" if comment.get("path") else ""
    said = Comment(author(comment), place + text(comment["body"]))
    return Remark(moment(comment["created_at"]), said)


def verdict(review: Json) -> Iterator[Remark]:
    state, body = text(review["state"]), text(review["body"])
    if state == "PENDING" or (not body and state in ("COMMENT", "COMMENTED", "REQUEST_REVIEW")):
        return
    state = "dismissed" if review.get("dismissed") else state.lower().replace("_", " ")
    said = Comment(author(review), f"Review ({state}):\n{body}".rstrip())
    yield Remark(moment(review["submitted_at"]), said)
