"""What came of an item's review, and how that is entered in its record."""

import time
from dataclasses import dataclass, replace

from selfmod.folder.local_only import MARK
from selfmod.sweep import proof
from selfmod.sweep.audit import news_in
from selfmod.sweep.decision import Decision
from selfmod.sweep.records import Record, moment_of, review_section
from selfmod.sweep.sources.interface import Item
from selfmod.text import one_line, shorten

NOT_READ_WHOLE = "It is too large, or not text, so it was not read whole."
_LONGEST_COMMENT = 2_000
_WITHHELD = "The reasons draw on local-only text, and are kept in the sweep's record."


@dataclass(frozen=True)
class Verdict:
    model: str
    decision: Decision
    proof: proof.Proof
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
class Judgement:
    item: Item
    verdicts: list[Verdict]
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
            evidence=[
                [*pair] for pair in dict.fromkeys(p for x in agreed for p in x.decision.evidence)
            ],
        )
        head = replace(head, verdict=head.verdict_mark)
        lines = [self.summary, *(line for each in self.verdicts for line in each.lines())]
        lines += [MARK] * any(each.saw_local_only for each in self.verdicts)
        return replace(record, head=head, reviews=(review_section(now, lines), *record.reviews))
