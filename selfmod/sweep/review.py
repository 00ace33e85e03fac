"""The sweep's side of one item's review: a model's decision, checked, and for a close a second."""

import json
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from selfmod.errors import SelfmodError, SetupError
from selfmod.models.command import WorkingFolder
from selfmod.models.interface import ModelError, as_data
from selfmod.models.local_only import is_local_only, marked
from selfmod.state.spending import Refusal, Reservation, Spending
from selfmod.sweep.audit import Audit, news_in
from selfmod.sweep.evidence import Evidence, Unproven
from selfmod.sweep.patches import Patch, patch_state, stated_patch
from selfmod.sweep.protocol import (
    Afford,
    Decision,
    Excerpt,
    Question,
    Read,
    Reviewers,
    ReviewRequest,
    ReviewResponse,
    Search,
    Verify,
    added_fields,
    validator,
)
from selfmod.sweep.records import Record, moment_of
from selfmod.sweep.snapshot import Snapshot
from selfmod.sweep.sources.interface import Item, SourceDown, digest
from selfmod.sweep.sweep import POLICY, PROMPT, Sweep
from selfmod.sweep.verdict import Review, ReviewedItem
from selfmod.text import count, shorten
from selfmod.turn.meter import OverCap, describe_refusal

_PROTOCOL = Path(__file__).with_name("protocol.txt")
_LONGEST_NOTES = 6_000
_SECOND = "Take the side of whoever opened it: look first for a reason why it must stay open."
_NO_COPY = "You can change nothing."
_IN_A_COPY = (
    "Your working folder is a throw-away copy of the project's files, where you may read, edit and "
    "run things. If you can fix the item, leave the fix there: it is kept as a patch for a person. "
    "Leave nothing else there. Your own change is no evidence, and no reason to close."
)
_LAST_PATCH = {
    "fits": "waits for a person, and is not in the files. Leave another only if it is better.",
    "conflicts": "no longer fits the files.",
    "applied": "has been applied.",
    "gone": "was deleted by a person. Unless its change is in the files, it was turned down.",
}
_KEEP_IT_HERE = "marked local-only. Use `--model local`, on this machine."
_ERRORS = {"model": ModelError, "cap": OverCap, "item": SelfmodError}  # by a response's fault


class Throttle:
    """Spaces out the starts of reviews, over all threads."""

    def __init__(self) -> None:
        self._lock, self._next_start = threading.Lock(), 0.0

    def wait(self, per_minute: int, stop: threading.Event) -> None:
        if per_minute:
            with self._lock:
                start = max(self._next_start, time.monotonic())
                self._next_start = start + 60 / per_minute
            stop.wait(start - time.monotonic())


@dataclass(frozen=True)
class ReviewSetup:
    """Who reviews, and within which limits. It lasts for all the rounds of a run."""

    reviewers: Reviewers
    models: list[str]  # their keys
    spending: Spending
    spending_cap: float | None
    workers: int
    retries: int
    limit: int | None  # of items in a round
    prices_file: str = ""  # where a price is stated, if not in this machine's config
    throttle: Throttle = field(default_factory=Throttle)


def require_reviewable(sweep: Sweep, reviewers: Reviewers) -> None:
    """Raise SetupError if the sweep's schema or instructions would fail every review."""
    validator(sweep.schema)
    if is_local_only(sweep.instructions) and not reviewers.stays_local:
        raise SetupError(f"{POLICY} or {PROMPT} is {_KEEP_IT_HERE}")


@dataclass
class ReviewRunner:
    """Has items reviewed, and trusts nothing that comes back. Many threads use one."""

    sweep: Sweep
    setup: ReviewSetup
    evidence: Evidence
    audit: Audit
    snapshot: Snapshot | None  # if there is a checkout
    early: Collection[str] = ()  # the items that were asked for before they are due
    stop: threading.Event = field(default_factory=threading.Event)

    def review_item(self, name: str) -> ReviewedItem | None:
        """The item with its reviews, or None if it is not open. Raises SelfmodError."""
        began = time.time()
        record, item = self.sweep.records.read(name) or Record(), self.sweep.reader.fetch(name)
        if item is None or item.state != "open":
            return None
        record = record.with_amendment_kept()
        request, models = self._request(item, record), self._models_in_turn(name, record)
        first = self._review(item, request, models)
        if not first.obstacle and self._is_a_mere_flip(item, record, first):
            first = replace(first, doubt="Nothing is new since a review that kept it open.")
        reviews = [first]
        if not first.obstacle:
            others = [model for model in models if model != first.model]
            request = replace(request, opening=f"{request.opening}\n\n{_SECOND}")
            reviews.append(self._review(item, request, others or models))
        if len(record.notes) > _LONGEST_NOTES:
            reviews = [replace(review, saw_all=False) for review in reviews]
        return self._with_names(ReviewedItem(item, reviews, record.notes_mark, began), record.notes)

    def _with_names(self, reviewed: ReviewedItem, notes: str) -> ReviewedItem:
        """The same, with the files that it names and their state, so that a commit makes it due."""
        if not (log := self.audit.log):
            return reviewed
        paths, texts = list[str](), [reviewed.item.text, notes]
        for review in reviewed.reviews:
            sources = [given.source for given in review.decision.evidence]
            paths += [*self.evidence.files_among([*sources, *review.read]), *review.patch.paths]
            texts.append(review.words)
        names = log.names_in(self.sweep.tokens.scrub("\n".join(texts)), paths)
        return replace(reviewed, commit=log.head, names=names, files=log.mark_of(names))

    @cached_property
    def _protocol(self) -> str:
        return _PROTOCOL.read_text(encoding="utf-8")

    def _system(self, reach: str) -> str:
        schema = json.dumps(json.loads(self.sweep.schema))
        protocol = self._protocol.replace("REACH", reach).replace("SCHEMA", schema)
        return self.sweep.tokens.scrub(f"{self.sweep.instructions}\n\n{protocol}")

    def _request(self, item: Item, record: Record) -> ReviewRequest:
        """The request, as yet for no model, with each local-only text in it named.

        For reviewers elsewhere, a marked review is left out, and a marked item or note is refused.
        """
        sweep, scrub, shown = self.sweep, self.sweep.tokens.scrub, list(record.reviews)
        if not self.setup.reviewers.stays_local:
            if item.is_local_only or is_local_only(record.notes):
                subject = "It is" if item.is_local_only else "Its notes are"
                raise SelfmodError(f"{subject} {_KEEP_IT_HERE}")
            shown = [review for review in shown if not is_local_only(review)]
        texts = [(f"{POLICY} or {PROMPT}", sweep.instructions)]
        texts += [(f"The record of {item.id}", text) for text in (record.notes, *shown)]
        opening = _opening(item, record, shown, self.audit.commits.get(item.id, []))
        if record.head.patch:
            state = patch_state(sweep.settings.checkout, sweep.records.patch(item.id))
            opening += f"\n\nAn earlier review's patch {_LAST_PATCH[state]}"
        return ReviewRequest(
            model="",
            system=self._system(_NO_COPY),
            opening=scrub(opening),
            text=scrub(item.text),
            schema=sweep.schema,
            retries=self.setup.retries,
            local_only=frozenset(marked(texts) + [item.id] * item.is_local_only),
        )

    def _models_in_turn(self, name: str, record: Record) -> list[str]:
        """The models in an order that shares the items out, with any that is new to it first."""
        models = self.setup.models
        turn = int(digest(name, record.head.reviewed), 16) % len(models)
        return sorted(models[turn:] + models[:turn], key=record.head.models.__contains__)

    def _is_a_mere_flip(self, item: Item, record: Record, review: Review) -> bool:
        """Whether nothing is new since it was kept open. Asked enough, a model says anything."""
        head, sources = record.head, {given.source for given in review.decision.evidence}
        was_kept = bool(head.reviewed) and not head.confirmed and not news_in(item, head)
        is_asked_the_same = (head.recipe, head.notes) == (self.sweep.recipe, record.notes_mark)
        if not (was_kept and is_asked_the_same) or item.id in self.audit.commits:
            return False
        elsewhere = [name for name in sources if name.strip().lower() not in ("item", item.id)]
        if item.id in self.early:  # a person can ask far more often than the schedule does
            elsewhere = [
                name for name in elsewhere if self.evidence.has_changed(name, head.seen_at)
            ]
        return not elsewhere and set(self.setup.models) <= set(head.models)

    def _review(self, item: Item, request: ReviewRequest, models: list[str]) -> Review:
        """The checked decision of the first of these models that is not down."""
        for model in models:
            response, channel, patch = self._ask(item, replace(request, model=model))
            if response.fault != "model":
                break
        if response.fault:
            raise _ERRORS[response.fault](response.error)
        reply = json.loads(self.sweep.tokens.scrub(response.reply))
        decision, added = Decision.of(reply), added_fields(reply)
        review = Review(
            model,
            decision,
            saw_all=response.saw_all and not item.is_cut,
            saw_local_only=bool(channel.local_only or request.local_only - {item.id}),
            added=added,
            patch=patch if patch.content or patch.note else stated_patch(added.get("patch")),
            read=tuple(channel.read),
        )
        if not decision.is_a_sure_close:
            return review
        try:
            return replace(review, leans_on=self.evidence.check_close(decision, item))
        except Unproven as doubt:
            return replace(review, doubt=str(doubt))

    def _ask(
        self, item: Item, request: ReviewRequest
    ) -> tuple[ReviewResponse, "_SweepChannel", Patch]:
        """One model's response, the channel that it used, and what it changed in its copy."""
        self.setup.throttle.wait(self.sweep.settings.reviews_per_minute, self.stop)
        if self.stop.is_set():
            raise KeyboardInterrupt
        reservation = Reservation(self.setup.spending, self.setup.spending_cap)
        worded = partial(describe_refusal, model=request.model, config_file=self.setup.prices_file)
        channel = _SweepChannel(self.sweep, item, self.evidence, reservation, worded)
        reviewers, patch = self.setup.reviewers, Patch()
        try:
            if self.snapshot and reviewers.works_in_a_folder(request.model):
                request = replace(request, system=self._system(_IN_A_COPY))
                with self.snapshot.copy() as copy:
                    folder = WorkingFolder(copy.folder, copy.checkout.root)
                    response = reviewers.review(request, channel.answer, reservation, folder)
                    patch = patch if response.fault else copy.patch()
            else:
                response = reviewers.review(request, channel.answer, reservation)
        finally:
            reservation.forfeit()  # for any calls whose cost was never reported
        if channel.outage:
            raise channel.outage
        return response, channel, patch


@dataclass
class _SweepChannel:
    """Answers one reviewer's questions, and notes what came of them."""

    sweep: Sweep
    item: Item
    evidence: Evidence
    reservation: Reservation
    worded: Callable[[Refusal], str]
    outage: SourceDown | None = None
    local_only: set[str] = field(default_factory=set)
    read: list[str] = field(default_factory=list)

    def answer(self, question: Question) -> Excerpt:
        try:
            found = self._look_up(question)
        except Unproven as doubt:
            found = Excerpt(str(doubt))
        except (SelfmodError, OSError) as error:
            self.outage = error if isinstance(error, SourceDown) else self.outage
            found = Excerpt(f"That could not be looked up. {error}")
        self.local_only |= found.local_only
        return replace(found, text=self.sweep.tokens.scrub(found.text))

    def _look_up(self, question: Question) -> Excerpt:
        match question:
            case Afford(price, tokens):
                refusal = self.reservation.reserve(price, tokens)
                return Excerpt(self.worded(refusal) if refusal else "")
            case Verify(decision):
                self.evidence.check_close(decision, self.item)
                return Excerpt("")
            case Read(name, line):
                self.read.append(name)
                return self.evidence.read(name, line)
            case Search(words):
                return self.evidence.search(words, self.item.id)


def _opening(item: Item, record: Record, reviews: list[str], commits: list[str]) -> str:
    """What a model is told before the item's text, with these of the earlier reviews."""
    facts = {
        "id": item.id,
        "kind": item.kind,
        "author": item.author,
        "labels": item.labels,
        "opened": moment_of(item.created)[:10],
        "last changed": moment_of(item.updated)[:10],
    }
    shown = json.dumps({key: value for key, value in facts.items() if value}, ensure_ascii=False)
    parts = [f"The item: {shown}"]
    if record.notes:
        parts.append(f"A maintainer's notes on it:\n{shorten(record.notes, _LONGEST_NOTES)}")
    if commits:
        listed = as_data("\n".join(commits))
        parts.append(f"Commits since its last review, which may bear on it:\n{listed}")
    if withheld := len(record.reviews) - len(reviews):
        parts.append(f"Left out, as local-only: {count(withheld, 'earlier review')}.")
    if reviews:
        earlier = as_data("\n".join(shorten(review, 700) for review in reviews))
        parts.append(f"Earlier reviews, which may be wrong and are no evidence:\n{earlier}")
    return "\n\n".join(parts)
