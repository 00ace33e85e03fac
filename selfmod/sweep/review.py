"""The sweep's side of one item's review: a model's decision, checked, and for a close a second."""

import json
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from selfmod.errors import SelfmodError, SetupError
from selfmod.models.interface import ModelError, as_data
from selfmod.models.local_only import MARK, is_local_only, marked
from selfmod.state.spending import Refusal, Reservation, Spending
from selfmod.sweep.audit import news_in
from selfmod.sweep.evidence import Evidence, Unproven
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
    validator,
)
from selfmod.sweep.records import Record, moment_of, review_section
from selfmod.sweep.sources.interface import Item, SourceDown, digest
from selfmod.sweep.sweep import POLICY, PROMPT, Sweep
from selfmod.text import count, one_line, shorten
from selfmod.turn.meter import OverCap, describe_refusal

NOT_READ_WHOLE = "It is too large, or not text, so it was not read whole."
_PROTOCOL = Path(__file__).with_name("protocol.txt")
_LONGEST_COMMENT = 2_000
_LONGEST_NOTES = 6_000
_SECOND = "Take the side of whoever opened it: look first for a reason why it must stay open."
_WITHHELD = "The reasons draw on local-only text, and are kept in the sweep's record."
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


@dataclass(frozen=True)
class Review:
    """One model's decision on an item, with what the sweep found when it checked that."""

    model: str
    decision: Decision
    saw_all: bool
    saw_local_only: bool  # besides the item itself, so its words must stay on this machine
    doubt: str = ""  # why its evidence does not bear out a close
    leans_on: dict[str, str] = field(default_factory=dict)  # other items, each with its state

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
        lines = [f"{self.model}: {said.decision}, {said.confidence}", shorten(said.reason, 1_000)]
        return lines + [f"Evidence from {shorten(quote, 300)}" for quote in quotes]


@dataclass(frozen=True)
class ReviewedItem:
    """An item with its review, and with a second one if the first would close it."""

    item: Item
    reviews: list[Review]
    notes: str  # the mark of those that were seen
    title: str  # with no token in it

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

    def entered_in(self, record: Record, recipe: str, models: list[str]) -> Record:
        """The item's record, with these reviews as its latest."""
        record = record.with_amendment_kept()
        item, old, first, now = self.item, record.head, self.reviews[0], moment_of(time.time())
        is_confirmed = len(self.reviews) == 2 and not self.obstacle
        agreed = self.reviews if is_confirmed else []
        quotes = dict.fromkeys(given for review in agreed for given in review.decision.evidence)
        is_active = not old.reviewed or bool(news_in(item, old))
        comment = _WITHHELD if first.saw_local_only else first.decision.comment
        head = replace(
            old,
            title=shorten(self.title, 300),
            url=item.url,
            decision=first.decision.decision,
            confidence=first.decision.confidence,
            confirmed=is_confirmed,
            comment=shorten(comment or first.decision.reason, _LONGEST_COMMENT),
            reviewed=now,
            active=moment_of(item.updated) if is_active else old.active,
            failed="",
            version=item.version,
            content=item.content_mark,
            thread=item.thread_mark,
            notes=self.notes,
            recipe=recipe,
            models=models,
            leans_on={key: state for review in agreed for key, state in review.leans_on.items()},
            evidence=[(given.source, given.quote) for given in quotes],
        )
        head = replace(head, verdict=head.verdict_mark)
        lines = [self.summary, *(line for review in self.reviews for line in review.lines())]
        lines += [MARK] * any(review.saw_local_only for review in self.reviews)
        return replace(record, head=head, reviews=(review_section(now, lines), *record.reviews))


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
    stop: threading.Event = field(default_factory=threading.Event)

    def review_item(self, name: str) -> ReviewedItem | None:
        """The item with its reviews, or None if it is not open. Raises SelfmodError."""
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
        return ReviewedItem(item, reviews, record.notes_mark, self.sweep.tokens.scrub(item.title))

    @cached_property
    def _system(self) -> str:
        schema = json.dumps(json.loads(self.sweep.schema))
        protocol = _PROTOCOL.read_text(encoding="utf-8").replace("SCHEMA", schema)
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
        return ReviewRequest(
            model="",
            system=self._system,
            opening=scrub(_opening(item, record, shown)),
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
        head, sources = record.head, {given.source.lower() for given in review.decision.evidence}
        was_kept = bool(head.reviewed) and not head.confirmed and not news_in(item, head)
        is_asked_the_same = (head.recipe, head.notes) == (self.sweep.recipe, record.notes_mark)
        knows_no_more = sources <= {"item", item.id} and set(self.setup.models) <= set(head.models)
        return was_kept and is_asked_the_same and knows_no_more

    def _review(self, item: Item, request: ReviewRequest, models: list[str]) -> Review:
        """The checked decision of the first of these models that is not down."""
        for model in models:
            response, looked_up = self._ask(item, replace(request, model=model))
            if response.fault != "model":
                break
        if response.fault:
            raise _ERRORS[response.fault](response.error)
        decision = Decision.of(json.loads(self.sweep.tokens.scrub(response.reply)))
        saw_local_only = bool(looked_up or request.local_only - {item.id})
        review = Review(model, decision, response.saw_all and not item.is_cut, saw_local_only)
        if not decision.is_a_sure_close:
            return review
        try:
            return replace(review, leans_on=self.evidence.check_close(decision, item))
        except Unproven as doubt:
            return replace(review, doubt=str(doubt))

    def _ask(self, item: Item, request: ReviewRequest) -> tuple[ReviewResponse, set[str]]:
        """One model's response, and the names of the local-only texts that it looked up."""
        self.setup.throttle.wait(self.sweep.settings.reviews_per_minute, self.stop)
        if self.stop.is_set():
            raise KeyboardInterrupt
        reservation = Reservation(self.setup.spending, self.setup.spending_cap)
        worded = partial(describe_refusal, model=request.model, config_file=self.setup.prices_file)
        channel = _SweepChannel(self.sweep, item, self.evidence, reservation, worded)
        try:
            response = self.setup.reviewers.review(request, channel.answer, reservation)
        finally:
            reservation.forfeit()  # for any calls whose cost was never reported
        if channel.outage:
            raise channel.outage
        return response, channel.local_only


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
                return self.evidence.read(name, line)
            case Search(words):
                return self.evidence.search(words, self.item.id)


def _opening(item: Item, record: Record, reviews: list[str]) -> str:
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
    if withheld := len(record.reviews) - len(reviews):
        parts.append(f"Left out, as local-only: {count(withheld, 'earlier review')}.")
    if reviews:
        earlier = as_data("\n".join(shorten(review, 700) for review in reviews))
        parts.append(f"Earlier reviews, which may be wrong and are no evidence:\n{earlier}")
    return "\n\n".join(parts)
