"""One item's review: an opinion, its proof, and for a close a second opinion."""

import json
import threading
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from selfmod.errors import SelfmodError
from selfmod.models.interface import ModelError, as_data
from selfmod.sweep import proof
from selfmod.sweep.audit import news_in
from selfmod.sweep.budget import Budget
from selfmod.sweep.decision import Decision
from selfmod.sweep.library import Library
from selfmod.sweep.records import Record, moment_of, review_section
from selfmod.sweep.reviewers import Assignment, Reviewers
from selfmod.sweep.sources.interface import Item, SourceDown, digest
from selfmod.sweep.sweep import Sweep
from selfmod.text import one_line, shorten
from selfmod.turn.meter import OverCap

_PROTOCOL = Path(__file__).with_name("protocol.txt")
_SECOND = "Take the side of whoever opened it: look first for a reason why it must stay open."
_LONGEST_COMMENT = 2_000


@dataclass(frozen=True)
class Verdict:
    model: str
    decision: Decision
    proof: proof.Proof
    saw_all: bool

    @property
    def obstacle(self) -> str:
        """To closing, where that is proposed."""
        if not self.decision.is_a_sure_close:
            return f"{self.model} says {self.decision.decision}, {self.decision.confidence}."
        return (
            self.proof.doubt
            if self.saw_all
            else "It is too large, or not text, so it was not read whole."
        )

    def lines(self) -> list[str]:
        said = self.decision
        quotes = (f"{source}: {one_line(quote)}" for source, quote in said.evidence[:10])
        lines = [f"{self.model}: {said.decision}, {said.confidence}", shorten(said.reason, 1_000)]
        return lines + [f"Evidence from {shorten(each, 300)}" for each in quotes]


@dataclass(frozen=True)
class Judgement:
    item: Item
    verdicts: list[Verdict]
    notes: str  # the mark of those that were seen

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
        item, old, first, now = self.item, record.head, self.verdicts[0], moment_of(time.time())
        is_confirmed = len(self.verdicts) == 2 and not self.obstacle
        agreed = self.verdicts if is_confirmed else []
        is_active = not old.reviewed or bool(news_in(item, old))
        head = replace(
            old,
            title=shorten(item.title, 300),
            url=item.url,
            decision=first.decision.decision,
            confidence=first.decision.confidence,
            confirmed=is_confirmed,
            comment=shorten(first.decision.comment or first.decision.reason, _LONGEST_COMMENT),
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
            evidence=[
                [*pair] for pair in dict.fromkeys(p for x in agreed for p in x.decision.evidence)
            ],
        )
        lines = [self.summary, *(line for each in self.verdicts for line in each.lines())]
        return replace(record, head=head, reviews=(review_section(now, lines), *record.reviews))


@dataclass
class Judge:
    """Many threads use one. Its methods raise SelfmodError."""

    sweep: Sweep
    reviewers: Reviewers
    models: list[str]
    budget: Budget
    library: Library
    retries: int
    stop: threading.Event = field(default_factory=threading.Event)

    def judge(self, name: str) -> Judgement | None:
        """None if it is no longer open."""
        record, item = self.sweep.shelf.read(name) or Record(), self.sweep.reader.fetch(name)
        if item is None or item.state != "open":
            return None
        if item.is_local_only and not self.reviewers.stays_local:
            raise SelfmodError("It is marked local-only. Use `--model local`, on this machine.")
        turn = int(digest(name, record.head.reviewed), 16) % len(self.models)
        models = self.models[turn:] + self.models[:turn]
        models.sort(key=record.head.models.__contains__)  # a new one has the first look
        opening = _opening(item, record)
        verdicts = [self._verdict(item, opening, models)]
        if not verdicts[0].obstacle:
            others = [each for each in models if each != verdicts[0].model]
            verdicts.append(self._verdict(item, f"{opening}\n\n{_SECOND}", others or models))
        return Judgement(item, verdicts, record.notes_mark)

    def _verdict(self, item: Item, opening: str, models: list[str]) -> Verdict:
        """From the first of these models that answers."""
        sweep, scrub = self.sweep, self.sweep.tokens.scrub
        schema = json.dumps(json.loads(sweep.schema))
        protocol = _PROTOCOL.read_text(encoding="utf-8").replace("SCHEMA", schema)
        texts = map(scrub, (f"{sweep.instructions}\n\n{protocol}", opening, item.text))
        system, opening, text = texts
        for model in models:
            self.budget.wait_for_a_turn(sweep.settings.reviews_per_minute, self.stop)
            if self.stop.is_set():
                raise KeyboardInterrupt
            counter, cost = _Counter(item, self.library, self.budget), 0.0
            try:
                assignment = Assignment(model, system, opening, text, sweep.schema, self.retries)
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
            proof.of_decision(decision, item, self.library) if decision.is_a_sure_close else None
        )
        return Verdict(model, decision, found or proof.Proof(), opinion.saw_all and not item.is_cut)


@dataclass
class _Counter:
    """Where one reviewer's questions are answered."""

    item: Item
    library: Library
    budget: Budget
    reserved: float = 0.0
    outage: SourceDown | None = None

    def answer(self, question: str) -> str:
        try:
            match json.loads(question):
                case {"afford": price}:
                    refusal = self.budget.reserve(price)
                    self.reserved += 0 if refusal else price or 0
                    return refusal
                case {"verify": reply}:
                    return proof.of_decision(Decision.of(reply), self.item, self.library).doubt
                case {"read": name, **rest}:
                    line = rest.get("line")
                    return self.library.read(str(name), line if isinstance(line, int) else 0)
                case {"search": words}:
                    return self.library.search(str(words), self.item.id)
        except (SelfmodError, OSError) as error:
            self.outage = error if isinstance(error, SourceDown) else self.outage
            return self.library.scrub(f"That could not be looked up. {error}")
        return "That is no question."


def _opening(item: Item, record: Record) -> str:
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
        parts.append(f"A maintainer's notes on it:\n{shorten(record.notes, 6_000)}")
    if record.reviews:
        earlier = as_data("\n".join(shorten(each, 700) for each in record.reviews))
        parts.append(f"Earlier reviews, which may be wrong and are no evidence:\n{earlier}")
    return "\n\n".join(parts)
