"""The four steps put together: once, for `review` and `apply`, or for ever."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace

from selfmod.errors import SelfmodError, SetupError, explain
from selfmod.models.interface import ModelError
from selfmod.models.local_only import is_local_only
from selfmod.state.jobs import Level
from selfmod.sweep import protocol
from selfmod.sweep import schedule as status
from selfmod.sweep.apply import Applied, Applier
from selfmod.sweep.audit import Audit, audit, reconcile
from selfmod.sweep.evidence import Evidence, order_in
from selfmod.sweep.records import BrokenRecord, Record, moment_of
from selfmod.sweep.review import ReviewedItem, ReviewRunner, SweepBudget
from selfmod.sweep.reviewer import Reviewers
from selfmod.sweep.schedule import HOUR, Slot, queue, schedule
from selfmod.sweep.sources.interface import SourceDown
from selfmod.sweep.sweep import POLICY, PROMPT, Sweep
from selfmod.text import count, one_line, shorten
from selfmod.turn.meter import OverCap

Say = Callable[[str, Level], None]
APPLY_SECONDS = 900
ROUND_SECONDS = 300


@dataclass(frozen=True)
class ReviewSetup:
    reviewers: Reviewers
    models: list[str]
    budget: SweepBudget
    workers: int
    retries: int
    limit: int | None


def tell_problems(found: Audit, say: Say) -> None:
    for item, problem in found.problems.items():
        say(f"{item}: {problem}", "error")
    if found.fault:
        say(f"The listing is incomplete, so nothing is taken for closed. {found.fault}", "error")


def review(sweep: Sweep, setup: ReviewSetup, say: Say, is_endless: bool = False) -> bool:
    """Returns whether it ran out of time with work to do."""
    protocol.validator(sweep.schema)
    if is_local_only(sweep.instructions) and not setup.reviewers.stays_local:
        raise SetupError(
            f"{POLICY} or {PROMPT} is marked local-only. Use `--model local`, on this machine."
        )
    found, now = audit(sweep), time.time()
    reconcile(sweep, found)
    tell_problems(found, say)
    for name in ("reopened", "closed_elsewhere", "deleted"):
        for item in found.found[name]:
            say(f"{item}: It was {name.replace('_', ' ')}.", "warning")
    slots = schedule(found, sweep.recipe, setup.models, now)
    due = [each for each in queue(slots, now) if not (is_endless and each.failed > now - HOUR)]
    due = due[: setup.limit]
    say(f"{count(len(slots), 'open item')}, and {len(due):,} to review now.", "plain")
    library = Evidence(sweep, found.listed, setup.reviewers.stays_local)
    judge = ReviewRunner(sweep, setup.reviewers, setup.models, setup.budget, library, setup.retries)
    until = time.monotonic() + (ROUND_SECONDS if is_endless else float("inf"))
    (done := Batch(judge, setup.workers, say)).run((each.item for each in due), until)
    if tally := done.tally:
        say(
            f"{tally['confirmed']:,} ready to close, {tally['kept']:,} kept open, "
            f"{tally['failed']:,} failed. ${setup.budget.spent:.2f} spent at known prices.",
            "plain",
        )
    broken = f"{count(len(found.problems), 'item')} cannot be read." * bool(found.problems)
    slots, troubles = _after(slots, done.reviewed), [found.fault, done.halted, broken]
    try:
        with sweep.locked():
            status.write(sweep, slots, time.time(), troubles)
    except (SelfmodError, OSError) as error:
        say(f"The status was not written. {explain(error)}", "error")
    return tally.total() < len(due) and not done.halted


def _after(slots: list[Slot], reviewed: set[str]) -> list[Slot]:
    return [each.reviewed_at(time.time()) if each.item in reviewed else each for each in slots]


def apply(sweep: Sweep, for_real: bool) -> Iterator[Applied]:
    with sweep.locked():
        yield from Applier(sweep, for_real).apply()


def tell_applied(applied: Applied, say: Say) -> None:
    text = f"{applied.item}: {applied.outcome}. {shorten(one_line(applied.reason), 300)}"
    say(text, "error" if applied.outcome == "failed" else "plain")


def for_ever(sweep: Sweep, setup: ReviewSetup, for_real: bool, say: Say) -> None:
    """Its files are read again for each round, so a new prompt or setting needs no restart."""
    next_apply = 0.0
    while True:
        began, has_more = time.monotonic(), False
        try:
            sweep = Sweep(sweep.root, sweep.tokens, sweep)
            has_more = review(sweep, setup, say, is_endless=True)
            if time.monotonic() >= next_apply:
                next_apply = began + APPLY_SECONDS
                for each in apply(sweep, for_real):
                    tell_applied(each, say)
        except (SelfmodError, OSError) as error:
            say(explain(error), "error")
        if not has_more:
            time.sleep(max(began + ROUND_SECONDS - time.monotonic(), 0))


# PART: Reviewing what is due, several items at once. One thread writes the records.

_OUTAGES = 5  # in a row, after which the model is taken to be down


class Batch:
    """`halted` says why it ended before its queue did, where that was not the time."""

    def __init__(self, judge: ReviewRunner, workers: int, say: Say) -> None:
        self._judge, self._sweep, self._workers, self._say = judge, judge.sweep, workers, say
        self.tally = Counter[str]()
        self.reviewed: set[str] = set()
        self.halted = ""
        self._outages = self._total = 0

    def run(self, items: Iterable[str], until: float = float("inf")) -> None:
        waiting, running = deque(items), dict[Future[ReviewedItem | None], str]()
        self._total = len(waiting)
        pool = ThreadPoolExecutor(self._workers)
        try:
            while True:
                while waiting and len(running) < self._workers:
                    if self.halted or time.monotonic() > until:
                        waiting.clear()
                    else:
                        item = waiting.popleft()
                        running[pool.submit(self._judge.judge, item)] = item
                if not running:
                    return
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    self._enter(running.pop(future), future)
        finally:
            if running:
                self._judge.stop.set()
            pool.shutdown(wait=False, cancel_futures=True)

    def _enter(self, item: str, future: Future[ReviewedItem | None]) -> None:
        try:
            if not (judgement := future.result()):
                return self._tell("gone", item, "It was closed or deleted meanwhile.", "warning")
            recipe, models = self._sweep.recipe, self._judge.models
            self._amend(item, lambda record: judgement.entered_in(record, recipe, models))
        except (OverCap, SourceDown) as error:
            return self._halt(str(error))
        except (SelfmodError, OSError) as error:
            return self._failed(item, error)
        self._outages = 0
        self.reviewed.add(item)
        if order := order_in(self._sweep.tokens.scrub(judgement.item.text)):
            self._say(f"{item}: Its text gives orders to a reviewer: {order!r}", "warning")
        return self._tell(
            "kept" if judgement.obstacle else "confirmed", item, judgement.summary, "plain"
        )

    def _amend(self, item: str, change: Callable[[Record], Record]) -> None:
        """On the record as it is now, which a person may have edited during the review."""
        sweep = self._sweep
        with sweep.locked():
            if not (sweep.records.closed / f"{item}.md").exists():
                sweep.records.write(item, change(sweep.records.read(item) or Record()))

    def _failed(self, item: str, error: SelfmodError | OSError) -> None:
        self._tell("failed", item, f"The review failed. {explain(error)}", "error")
        if not isinstance(error, BrokenRecord):
            now = moment_of(time.time())
            try:
                self._amend(item, lambda old: replace(old, head=replace(old.head, failed=now)))
            except BrokenRecord as broken:
                self._say(f"{item}: {broken}", "error")
        self._outages = self._outages + 1 if isinstance(error, ModelError) else 0
        if self._outages >= _OUTAGES:
            self._halt("The model seems to be down.")

    def _halt(self, reason: str) -> None:
        if not self.halted:
            self.halted = reason
            self._say(f"{reason} The other items stay due.", "error")

    def _tell(self, outcome: str, item: str, text: str, level: Level) -> None:
        self.tally[outcome] += 1
        self._say(f"[{self.tally.total()}/{self._total}] {item}: {text}", level)
