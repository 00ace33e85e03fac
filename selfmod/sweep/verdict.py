"""An item's reviews once they are checked, and how they go into its record."""

import json
import os
import re
import time
from dataclasses import dataclass, field, replace
from typing import Any

from selfmod.check.markdown import front_matter
from selfmod.models.local_only import MARK
from selfmod.sweep.audit import news_in
from selfmod.sweep.patches import Patch, apply_command
from selfmod.sweep.protocol import Decision
from selfmod.sweep.records import Record, moment_of, review_section
from selfmod.sweep.sources.interface import Item
from selfmod.sweep.sweep import Settings, Sweep
from selfmod.text import one_line, shorten

NOT_READ_WHOLE = "It is too large, or not text, so it was not read whole."
_LONGEST_COMMENT = _LONGEST_REASON = 2_000
_MOST_ADDED, _LONGEST_ADDED = 20, 200  # in the front matter; the review has them whole
_HEADING = re.compile(r"\s*#+ +(\S.*)")
_WITHHELD = "The reasons draw on local-only text, and are kept in the sweep's record."


@dataclass(frozen=True)
class Review:
    """One model's decision on an item, with what the sweep found when it checked that."""

    model: str
    decision: Decision
    saw_all: bool
    saw_local_only: bool  # besides the item itself, so its words must stay on this machine
    doubt: str = ""  # why its evidence does not bear out a close
    leans_on: dict[str, str] = field(default_factory=dict)  # other items, each with its state
    added: dict[str, Any] = field(default_factory=dict)  # the fields that the user's schema adds
    patch: Patch = field(default_factory=Patch)
    read: tuple[str, ...] = ()  # what it asked to read

    @property
    def obstacle(self) -> str:
        """Why the item may not be closed on this review, if it may not."""
        if not self.decision.is_a_sure_close:
            return f"{self.model} says {self.decision.decision}, {self.decision.confidence}."
        return self.doubt if self.saw_all else NOT_READ_WHOLE

    def lines(self) -> list[str]:
        """What the record says of it."""
        said = self.decision
        quotes = (f"{given.source}: {one_line(given.quote)}" for given in said.evidence[:10])
        lines = [
            f"{self.model}: {said.decision}, {said.confidence}",
            shorten(said.reason, _LONGEST_REASON),
        ]
        lines += [f"Evidence from {shorten(quote, 300)}" for quote in quotes]
        for key, value in self.added.items():
            text = _as_text(value)
            lines += [f"{key}:", text.removesuffix("\n")] if "\n" in text else [f"{key}: {text}"]
        return list(filter(None, lines))

    @property
    def words(self) -> str:
        """All that it says, in which files may be named."""
        return "\n".join([*self.lines()[1:], self.decision.comment])


@dataclass(frozen=True)
class ReviewedItem:
    """An item with its review, and with a second one if the first would close it."""

    item: Item
    reviews: list[Review]
    notes: str  # the mark of those that were seen
    began: float
    commit: str = ""  # these three are as in `Head`
    names: list[str] = field(default_factory=list)
    files: str = ""

    @property
    def patch(self) -> bytes:
        """The patch that is kept, which is the first one."""
        return next(filter(None, (review.patch.content for review in self.reviews)), b"")

    @property
    def patch_notes(self) -> list[str]:
        """What is to be said of the changes that the reviewers left."""
        notes = [review.patch.note for review in self.reviews if review.patch.note]
        if len({review.patch.content for review in self.reviews} - {b""}) > 1:
            notes.append("The second review left another patch, which was not kept.")
        return ["It left a patch."] * bool(self.patch) + [*dict.fromkeys(notes)]

    @property
    def obstacle(self) -> str:
        return next(filter(None, (review.obstacle for review in self.reviews)), "")

    @property
    def summary(self) -> str:
        first = self.reviews[0]
        said = f"{first.decision.decision}, {first.decision.confidence}"
        if not first.decision.is_a_sure_close:
            return f"{said}." + " Only a part of it could be read." * (not first.saw_all)
        if self.obstacle:
            return f"{said}, but not confirmed: {self.obstacle}"
        return f"{said}, confirmed."

    def entered_in(self, record: Record, sweep: Sweep, models: list[str]) -> Record:
        """The item's record, with these reviews as its latest. Their patch is written already."""
        record = record.with_amendment_kept()
        item, old, first, now = self.item, record.head, self.reviews[0], moment_of(time.time())
        is_confirmed = len(self.reviews) == 2 and not self.obstacle
        agreed = self.reviews if is_confirmed else []
        quotes = dict.fromkeys(given for review in agreed for given in review.decision.evidence)
        is_active = not old.reviewed or bool(news_in(item, old))
        comment = _WITHHELD if first.saw_local_only else first.decision.comment
        is_marked = any(review.saw_local_only for review in self.reviews)
        obstacle = self.obstacle or obstacle_in_item(sweep.settings, item)
        has_patch = os.path.exists(patch := sweep.records.patch(item.id))
        head = replace(
            old,
            title=shorten(sweep.tokens.scrub(_title(item)), 300),
            url=item.url,
            decision=first.decision.decision,
            confidence=first.decision.confidence,
            confirmed=is_confirmed,
            obstacle=obstacle if first.decision.is_a_sure_close else "",
            reason=shorten(first.decision.reason, _LONGEST_REASON),
            added=_in_short(first.added),
            patch=apply_command(sweep.settings.checkout, patch) if has_patch else "",
            patched=bool(self.patch),
            comment=shorten(comment or first.decision.reason, _LONGEST_COMMENT),
            reviewed=now,
            active=moment_of(item.updated) if is_active else old.active,
            failed="",
            error="",
            version=item.version,
            content=item.content_mark,
            thread=item.thread_mark,
            notes=self.notes,
            recipe=sweep.recipe,
            began=self.began,
            commit=self.commit,
            names=self.names,
            files=self.files,
            local_only=is_marked or item.is_local_only,
            models=models,
            leans_on={key: state for review in agreed for key, state in review.leans_on.items()},
            evidence=[(given.source, given.quote) for given in quotes],
        )
        head = replace(head, verdict=head.verdict_mark)
        lines = [self.summary, *[MARK] * is_marked, *self.patch_notes]
        if has_patch and old.patch:
            lines.append(
                "Its patch replaces the last." if self.patch else "The last patch is kept."
            )
        lines += [line for review in self.reviews for line in review.lines()]
        return replace(record, head=head, reviews=(review_section(now, lines), *record.reviews))


def obstacle_in_item(settings: Settings, item: Item) -> str:
    """Why the item may not be closed whatever its reviews say, if it may not."""
    labels = {label.casefold() for label in settings.protected_labels}
    authors = {author.casefold().lstrip("@") for author in settings.protected_authors}
    if protected := [label for label in item.labels if label.casefold() in labels]:
        return f"It has the protected label {protected[0]}."
    if item.author.casefold() in authors:
        return f"Its author {item.author} is protected."
    if item.obstacle:
        return item.obstacle
    if item.is_locked:
        return "It is locked."
    return NOT_READ_WHOLE if item.is_cut else ""


def _title(item: Item) -> str:
    """The item's title. That of a Markdown file is the heading that it starts with, if any."""
    is_markdown = item.kind == "file" and item.title.lower().endswith(".md")
    heading = is_markdown and _HEADING.match(item.body, front_matter.end_of(item.body))
    return heading[1].strip() if heading else item.title


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _in_short(added: dict[str, Any]) -> dict[str, Any]:
    short = {}
    for key, value in [*added.items()][:_MOST_ADDED]:
        is_long = len(text := _as_text(value)) > _LONGEST_ADDED
        short[shorten(key, _LONGEST_ADDED)] = shorten(text, _LONGEST_ADDED) if is_long else value
    return short
