"""Reviewing one item."""

import json
import threading
import time
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from selfmod.errors import SelfmodError
from selfmod.models.interface import ModelError, as_data
from selfmod.models.local_only import MARK, is_local_only
from selfmod.state.records import Records
from selfmod.sweep import evidence
from selfmod.sweep.audit import news_in
from selfmod.sweep.evidence import Evidence, Excerpt
from selfmod.sweep.protocol import Decision
from selfmod.sweep.records import Record, moment_of, review_section
from selfmod.sweep.reviewer import Reviewers, ReviewRequest
from selfmod.sweep.sources.interface import Item, SourceDown, digest
from selfmod.sweep.sweep import Sweep
from selfmod.text import count, one_line, shorten
from selfmod.turn.meter import OverCap

# PART: One item's verdict: an opinion, its proof, and for a close a second opinion.

# PART: What came of an item's review, and how that is entered in its record.

NOT_READ_WHOLE = "It is too large, or not text, so it was not read whole."
_LONGEST_COMMENT = 2_000
_WITHHELD = "The reasons draw on local-only text, and are kept in the sweep's record."


@dataclass(frozen=True)
class Review:
    model: str
    decision: Decision
    proof: evidence.Proof
    saw_all: bool
    saw_local_only: bool  # besides the item itself, so its words must stay on this machine

    @property
    def obstacle(self) -> str:
        """To closing, where that is proposed."""
        if not self.decision.is_a_sure_close:
            return f"{self.model} says {self.decision.decision}, {self.decision.confidence}."
        if not self.saw_all:
            return NOT_READ_WHOLE
        return self.proof.doubt

    def lines(self) -> list[str]:
        said = self.decision
        quotes = (f"{source}: {one_line(quote)}" for source, quote in said.evidence[:10])
        lines = [f"{self.model}: {said.decision}, {said.confidence}", shorten(said.reason, 1_000)]
        return lines + [f"Evidence from {shorten(each, 300)}" for each in quotes]


@dataclass(frozen=True)
class ReviewedItem:
    item: Item
    verdicts: list[Review]
    notes: str  # the mark of those that were seen
    title: str  # with no token in it

    @property
    def obstacle(self) -> str:
        return next(filter(None, (each.obstacle for each in self.verdicts)), "")

    @property
    def summary(self) -> str:
        first = self.verdicts[0]
        said = f"{first.decision.decision}, {first.decision.confidence}"
        if not first.decision.is_a_sure_close:
            return f"{said}." + " Only a part of it could be read." * (not first.saw_all)
        return (
            f"{said}, but not confirmed: {self.obstacle}"
            if self.obstacle
            else f"{said}, confirmed."
        )

    def entered_in(self, record: Record, recipe: str, models: list[str]) -> Record:
        record = record.with_amendment_kept()
        item, old, first, now = self.item, record.head, self.verdicts[0], moment_of(time.time())
        is_confirmed = len(self.verdicts) == 2 and not self.obstacle
        agreed = self.verdicts if is_confirmed else []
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
            leans_on={key: state for each in agreed for key, state in each.proof.leans_on.items()},
            evidence=[*dict.fromkeys(pair for x in agreed for pair in x.decision.evidence)],
        )
        head = replace(head, verdict=head.verdict_mark)
        lines = [self.summary, *(line for each in self.verdicts for line in each.lines())]
        lines += [MARK] * any(each.saw_local_only for each in self.verdicts)
        return replace(record, head=head, reviews=(review_section(now, lines), *record.reviews))


# PART: One item's review: an opinion, its proof, and for a close a second opinion.

_PROTOCOL = Path(__file__).with_name("protocol.txt")
_LONGEST_NOTES = 6_000
_SECOND = "Take the side of whoever opened it: look first for a reason why it must stay open."


# PART: What a sweep may still spend, and how fast it may ask.

_HOUR = 3_600


class SweepBudget:
    """The daily cap outlasts a restart. It passes over a model whose price is not known."""

    def __init__(self, records: Records, daily_cap: float, run_cap: float | None) -> None:
        self._records, self._daily_cap, self._run_cap = records, daily_cap, run_cap
        self._by_hour = spending(records)
        self._lock = threading.Lock()
        self._reserved = self._next_start = self.spent = 0.0

    def reserve(self, price: float | None) -> str:
        """Returns why not, if so."""
        with self._lock:
            if price is None:
                unknown = "A spending cap is set, but the model's price is not known."
                return unknown if self._run_cap else ""
            needed = self._reserved + price
            if self._run_cap and self.spent + needed > self._run_cap:
                return f"The next call could pass the spending cap of ${self._run_cap:g}."
            if price and sum(_recent(self._by_hour).values()) + needed > self._daily_cap:
                return f"The next call could pass the cap of ${self._daily_cap:g} in 24 hours."
            self._reserved = needed
            return ""

    def settle(self, reserved: float, cost: float) -> None:
        with self._lock:
            self._reserved -= reserved
            self.spent += cost
            if cost:
                hour, self._by_hour = str(int(time.time() // _HOUR)), _recent(self._by_hour)
                self._by_hour[hour] = self._by_hour.get(hour, 0) + cost
                self._records.write("spending", by_hour=self._by_hour)

    def wait_for_a_turn(self, per_minute: int, stop: threading.Event) -> None:
        if per_minute:
            with self._lock:
                start = max(self._next_start, time.monotonic())
                self._next_start = start + 60 / per_minute
            stop.wait(start - time.monotonic())


def spending(records: Records) -> dict[str, float]:
    return _recent(records.read("spending").get("by_hour", {}))


def _recent(by_hour: dict[str, float]) -> dict[str, float]:
    return {hour: cost for hour, cost in by_hour.items() if int(hour) >= time.time() // _HOUR - 24}


@dataclass
class ReviewRunner:
    """Many threads use one. Its methods raise SelfmodError."""

    sweep: Sweep
    reviewers: Reviewers
    models: list[str]
    budget: SweepBudget
    library: Evidence
    retries: int
    stop: threading.Event = field(default_factory=threading.Event)

    @cached_property
    def _system(self) -> str:
        schema = json.dumps(json.loads(self.sweep.schema))
        protocol = _PROTOCOL.read_text(encoding="utf-8").replace("SCHEMA", schema)
        return self.sweep.tokens.scrub(f"{self.sweep.instructions}\n\n{protocol}")

    def judge(self, name: str) -> ReviewedItem | None:
        """None if it is no longer open."""
        record, item = self.sweep.records.read(name) or Record(), self.sweep.reader.fetch(name)
        record = record.with_amendment_kept()
        if item is None or item.state != "open":
            return None
        if not self.reviewers.stays_local and (item.is_local_only or is_local_only(record.notes)):
            marked = "It is" if item.is_local_only else "Its notes are"
            raise SelfmodError(f"{marked} marked local-only. Use `--model local`, on this machine.")
        turn = int(digest(name, record.head.reviewed), 16) % len(self.models)
        models = self.models[turn:] + self.models[:turn]
        models.sort(key=record.head.models.__contains__)  # a new one has the first look
        opening = _opening(item, record, self.reviewers.stays_local)
        verdicts = [self._verdict(item, opening, models)]
        if not verdicts[0].obstacle and self._is_a_mere_flip(item, record, verdicts[0]):
            doubt = "Nothing is new since a review that kept it open."
            verdicts = [replace(verdicts[0], proof=evidence.Proof(doubt))]
        if not verdicts[0].obstacle:
            others = [each for each in models if each != verdicts[0].model]
            verdicts.append(self._verdict(item, f"{opening}\n\n{_SECOND}", others or models))
        if len(record.notes) > _LONGEST_NOTES:
            verdicts = [replace(each, saw_all=False) for each in verdicts]
        given = self.sweep.instructions, record.notes, *record.reviews
        if self.reviewers.stays_local and any(map(is_local_only, given)):
            verdicts = [replace(each, saw_local_only=True) for each in verdicts]
        return ReviewedItem(item, verdicts, record.notes_mark, self.sweep.tokens.scrub(item.title))

    def _is_a_mere_flip(self, item: Item, record: Record, verdict: Review) -> bool:
        """Asked the same often enough, a model says anything once."""
        head, sources = record.head, {source.lower() for source, _ in verdict.decision.evidence}
        was_kept = bool(head.reviewed) and not head.confirmed and not news_in(item, head)
        is_asked_the_same = (head.recipe, head.notes) == (self.sweep.recipe, record.notes_mark)
        knows_no_more = sources <= {"item", item.id} and set(self.models) <= set(head.models)
        return was_kept and is_asked_the_same and knows_no_more

    def _verdict(self, item: Item, opening: str, models: list[str]) -> Review:
        """From the first of these models that answers."""
        sweep, scrub = self.sweep, self.sweep.tokens.scrub
        system, opening, text = self._system, scrub(opening), scrub(item.text)
        for model in models:
            self.budget.wait_for_a_turn(sweep.settings.reviews_per_minute, self.stop)
            if self.stop.is_set():
                raise KeyboardInterrupt
            counter, cost = _Questions(item, self.library, self.budget), 0.0
            try:
                assignment = ReviewRequest(model, system, opening, text, sweep.schema, self.retries)
                opinion = self.reviewers.opinion(assignment, counter.answer)
                cost = opinion.cost
            finally:
                self.budget.settle(counter.reserved, cost)
            if counter.outage:
                raise counter.outage
            if opinion.fault != "model":
                break
        if opinion.fault:
            kinds = {"model": ModelError, "cap": OverCap, "item": SelfmodError}
            raise kinds[opinion.fault](opinion.error)
        decision = Decision.of(json.loads(scrub(opinion.reply)))
        found = (
            evidence.of_decision(decision, item, self.library) if decision.is_a_sure_close else None
        )
        saw_all = opinion.saw_all and not item.is_cut
        return Review(model, decision, found or evidence.Proof(), saw_all, counter.saw_local_only)


@dataclass
class _Questions:
    """Where one reviewer's questions are answered."""

    item: Item
    library: Evidence
    budget: SweepBudget
    reserved: float = 0.0
    outage: SourceDown | None = None
    saw_local_only: bool = False

    def answer(self, question: str) -> str:
        try:
            match json.loads(question):
                case {"afford": price}:
                    refusal = self.budget.reserve(price)
                    self.reserved += 0 if refusal else price or 0
                    return refusal
                case {"verify": reply}:
                    return evidence.of_decision(Decision.of(reply), self.item, self.library).doubt
                case {"read": name, **rest}:
                    line = rest.get("line")
                    line = line if isinstance(line, int) else 0
                    return self._shown(self.library.read(str(name), line))
                case {"search": words}:
                    return self._shown(self.library.search(str(words), self.item.id))
        except (SelfmodError, OSError) as error:
            self.outage = error if isinstance(error, SourceDown) else self.outage
            return self.library.scrub(f"That could not be looked up. {error}")
        return "That is no question."

    def _shown(self, excerpt: Excerpt) -> str:
        self.saw_local_only |= excerpt.is_local_only
        return self.library.scrub(excerpt.text)


def _opening(item: Item, record: Record, stays_local: bool) -> str:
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
    reviews = [each for each in record.reviews if stays_local or not is_local_only(each)]
    if withheld := len(record.reviews) - len(reviews):
        parts.append(f"Left out, as local-only: {count(withheld, 'earlier review')}.")
    if reviews:
        earlier = as_data("\n".join(shorten(each, 700) for each in reviews))
        parts.append(f"Earlier reviews, which may be wrong and are no evidence:\n{earlier}")
    return "\n\n".join(parts)
