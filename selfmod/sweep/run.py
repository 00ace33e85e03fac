"""The steps put together: a round of reviews, an apply, and both of them for ever."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Protocol

from selfmod.errors import SelfmodError, explain
from selfmod.models.interface import ModelError
from selfmod.state.jobs import Job, JobScheduler, Level, Next
from selfmod.sweep.apply import Applied, Applier
from selfmod.sweep.audit import Audit, audit, reconcile
from selfmod.sweep.evidence import Evidence, order_in
from selfmod.sweep.records import BrokenRecord, Record, moment_of
from selfmod.sweep.review import ReviewedItem, ReviewRunner, ReviewSetup, require_reviewable
from selfmod.sweep.schedule import HOUR, queue, schedule, write_status
from selfmod.sweep.sources.interface import SourceDown
from selfmod.sweep.sweep import Sweep
from selfmod.text import count, one_line, shorten
from selfmod.timing import NEVER, steady_clock
from selfmod.turn.meter import OverCap

_ROUND = timedelta(minutes=5)
_APPLY_EVERY = timedelta(minutes=15)
_OUTAGES = 5  # in a row, after which the model is taken to be down


class Say(Protocol):
    """Tells the user a line of progress."""

    def __call__(self, text: str, level: Level = "plain", /) -> None: ...


def for_ever(sweep: Sweep, setup: ReviewSetup, for_real: bool, say: Say) -> None:
    """Review in rounds, and apply after one whenever that is due, until KeyboardInterrupt.

    The sweep is opened again for each round, so a new prompt or setting needs no restart.
    """
    next_apply = steady_clock()

    def one_round() -> Next:
        nonlocal sweep, next_apply
        began, has_more = steady_clock(), False
        try:
            sweep = Sweep(sweep.root, sweep.tokens, earlier=sweep)
            has_more = review_round(sweep, setup, say, is_endless=True)
            if steady_clock() >= next_apply:
                next_apply = began + _APPLY_EVERY
                apply_closes(sweep, for_real, say)
        except (SelfmodError, OSError) as error:
            say(explain(error), "error")
        return timedelta() if has_more else _ROUND

    scheduler = JobScheduler()
    scheduler.offer(Job("round", one_round))
    scheduler.run_for_ever()


def review_round(sweep: Sweep, setup: ReviewSetup, say: Say, is_endless: bool = False) -> bool:
    """Audit, review what is due, and write the status. True if time ran out with work to do.

    A round of an endless run has limited time, and leaves an item that failed for an hour.
    """
    require_reviewable(sweep, setup.reviewers)
    found, now = audit(sweep), time.time()
    reconcile(sweep, found)
    tell_problems(found, say)
    for name in ("reopened", "closed_elsewhere", "deleted"):
        for item in found.found[name]:
            say(f"{item}: It was {name.replace('_', ' ')}.", "warning")
    slots = schedule(found, sweep.recipe, setup.models, now)
    due = [slot.item for slot in queue(slots, now) if not (is_endless and slot.failed > now - HOUR)]
    due = due[: setup.limit]
    say(f"{count(len(slots), 'open item')}, and {len(due):,} to review now.")
    evidence = Evidence(sweep, found.listed, shows_local_only=setup.reviewers.stays_local)
    batch = Batch(ReviewRunner(sweep, setup, evidence), say)
    batch.run(due, until=steady_clock() + _ROUND if is_endless else NEVER)
    if tally := batch.tally:
        say(
            f"{tally['confirmed']:,} ready to close, {tally['kept']:,} kept open, "
            f"{tally['failed']:,} failed. ${setup.spending.spent:.2f} spent at known prices."
            + f" {setup.spending.tokens:,} tokens at unknown ones."
            * bool(setup.spending.tokens)
        )
    now = time.time()
    slots = [slot.reviewed_at(now) if slot.item in batch.reviewed else slot for slot in slots]
    broken = f"{count(len(found.problems), 'item')} cannot be read." * bool(found.problems)
    try:
        with sweep.locked():
            write_status(sweep, slots, now, [found.fault, batch.halted, broken])
    except (SelfmodError, OSError) as error:
        say(f"The status was not written. {explain(error)}", "error")
    return tally.total() < len(due) and not batch.halted


def apply_closes(sweep: Sweep, for_real: bool, say: Say) -> list[Applied]:
    """Close what is confirmed, or only say what would be closed, and return what came of each."""
    done = []
    with sweep.locked():
        for applied in Applier(sweep, for_real).apply():
            text = f"{applied.item}: {applied.outcome}. {shorten(one_line(applied.reason), 300)}"
            say(text, "error" if applied.outcome == "failed" else "plain")
            done.append(applied)
    return done


def tell_problems(found: Audit, say: Say) -> None:
    for item, problem in found.problems.items():
        say(f"{item}: {problem}", "error")
    if found.fault:
        say(f"The listing is incomplete, so nothing is taken for closed. {found.fault}", "error")


class Batch:
    """Reviews items, several at once. Only the thread that runs it writes the records.

    `halted` says why it ended before its queue did, unless that was for lack of time.
    """

    def __init__(self, runner: ReviewRunner, say: Say) -> None:
        self._runner, self._sweep, self._setup, self._say = runner, runner.sweep, runner.setup, say
        self.tally = Counter[str]()
        self.reviewed: set[str] = set()
        self.halted = ""
        self._outages = self._total = 0

    def run(self, items: Iterable[str], until: datetime) -> None:
        """Review them in order, and start none after `until`, by the steady clock."""
        waiting, running = deque(items), dict[Future[ReviewedItem | None], str]()
        self._total = len(waiting)
        pool = ThreadPoolExecutor(self._setup.workers)
        try:
            while True:
                while waiting and len(running) < self._setup.workers:
                    if self.halted or steady_clock() > until:
                        waiting.clear()
                    else:
                        item = waiting.popleft()
                        running[pool.submit(self._runner.review_item, item)] = item
                if not running:
                    return
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    self._enter(running.pop(future), future)
        finally:
            if running:
                self._runner.stop.set()
            pool.shutdown(wait=False, cancel_futures=True)

    def _enter(self, item: str, future: Future[ReviewedItem | None]) -> None:
        try:
            if not (reviewed := future.result()):
                return self._tell("gone", item, "It was closed or deleted meanwhile.", "warning")
            recipe, models = self._sweep.recipe, self._setup.models
            self._amend(item, lambda record: reviewed.entered_in(record, recipe, models))
        except (OverCap, SourceDown) as error:
            return self._halt(str(error))
        except (SelfmodError, OSError) as error:
            return self._failed(item, error)
        self._outages = 0
        self.reviewed.add(item)
        if order := order_in(self._sweep.tokens.scrub(reviewed.item.text)):
            self._say(f"{item}: Its text gives orders to a reviewer: {order!r}", "warning")
        outcome = "kept" if reviewed.obstacle else "confirmed"
        return self._tell(outcome, item, reviewed.summary, "plain")

    def _amend(self, item: str, change: Callable[[Record], Record]) -> None:
        """Change the record, read afresh, since a person may have edited it during the review."""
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
            self._say(f"The other items stay due. {reason}", "error")

    def _tell(self, outcome: str, item: str, text: str, level: Level) -> None:
        self.tally[outcome] += 1
        self._say(f"[{self.tally.total()}/{self._total}] {item}: {text}", level)
