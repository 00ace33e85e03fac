"""The steps put together: a round of reviews, an apply, and both of them for ever."""

import re
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Protocol

from selfmod.errors import SelfmodError, SetupError, explain
from selfmod.models.interface import ModelError
from selfmod.state.jobs import Job, JobScheduler, Level, Next
from selfmod.sweep.apply import Applied, Applier
from selfmod.sweep.audit import Audit, audit, reconcile
from selfmod.sweep.checkout import Checkout
from selfmod.sweep.evidence import Evidence, order_in
from selfmod.sweep.readme import SweepStatus, write_readme
from selfmod.sweep.records import BrokenRecord, Record, moment_of
from selfmod.sweep.review import ReviewRunner, ReviewSetup, require_reviewable
from selfmod.sweep.schedule import HOUR, queue, schedule
from selfmod.sweep.snapshot import Snapshot
from selfmod.sweep.sources.interface import SourceDown
from selfmod.sweep.sweep import Sweep
from selfmod.sweep.verdict import ReviewedItem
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
            has_more, status = review_round(sweep, setup, say, is_endless=True)
            if steady_clock() >= next_apply:
                next_apply = began + _APPLY_EVERY
                apply_closes(sweep, for_real, say, status)
        except (SelfmodError, OSError) as error:
            say(explain(error), "error")
        return timedelta() if has_more else _ROUND

    scheduler = JobScheduler()
    scheduler.offer(Job("round", one_round))
    scheduler.run_for_ever()


def review_round(
    sweep: Sweep, setup: ReviewSetup, say: Say, only: Sequence[str] = (), is_endless: bool = False
) -> tuple[bool, SweepStatus]:
    """Audit, review what is due or `only` those items, and write the README.

    Returns whether time ran out with work to do, and the status. A round of an endless run has
    limited time, and leaves an item that failed for an hour.
    """
    require_reviewable(sweep, setup.reviewers)
    found, now = audit(sweep), time.time()
    asked = [*dict.fromkeys(_open_item(sweep, found, name) for name in only)]
    reconcile(sweep, found)
    tell_problems(found, say)
    for name in ("reopened", "closed_elsewhere", "deleted"):
        for item in found.found[name]:
            say(f"{item}: It was {name.replace('_', ' ')}.", "warning")
    slots = schedule(found, sweep.recipe, setup.models, now)
    due = [slot.item for slot in queue(slots, now) if not (is_endless and slot.failed > now - HOUR)]
    early = set(asked).difference(due)
    due = ([item for item in asked if item in found.heads] if asked else due)[: setup.limit]
    say(f"{count(len(slots), 'open item')}, and {len(due):,} to review now.")
    evidence = Evidence(sweep, found.listed, shows_local_only=setup.reviewers.stays_local)
    snapshot = Snapshot(Checkout(sweep)) if sweep.settings.checkout else None
    batch = Batch(ReviewRunner(sweep, setup, evidence, found, snapshot, early), say)
    try:
        batch.run(due, until=steady_clock() + _ROUND if is_endless else NEVER)
    finally:
        if snapshot:
            snapshot.close()
        now = time.time()
        slots = [slot.reviewed_at(now) if slot.item in batch.reviewed else slot for slot in slots]
        update_readme(sweep, say, status := SweepStatus(found, slots, batch.halted))
    if tally := batch.tally:
        say(
            f"{tally['confirmed']:,} ready to close, {tally['kept']:,} kept open, "
            f"{tally['failed']:,} failed. ${setup.spending.spent:.2f} spent at known prices."
            + f" {setup.spending.tokens:,} tokens at unknown ones."
            * bool(setup.spending.tokens)
        )
    return tally.total() < len(due) and not batch.halted, status


def _open_item(sweep: Sweep, found: Audit, name: str) -> str:
    """The id of the open item that a person means by the name. Raises SetupError."""
    plain = name.removeprefix("#")
    if item := next((item for item in (name, plain) if item in found.listed), None):
        return item
    if found.fault:
        raise SetupError(f"{name} is not in the listing, which is incomplete. {found.fault}")
    if re.fullmatch(r"\w[\w .-]*", plain) and sweep.reader.fetch(plain):
        raise SetupError(f"{name} is not open, so nothing was reviewed.")
    raise SetupError(
        f"There is no item {name}. An id is the name of a record in items/, without `.md`, "
        "or one that `selfmod sweep audit` shows."
    )


def apply_closes(
    sweep: Sweep, for_real: bool, say: Say, status: SweepStatus | None = None
) -> list[Applied]:
    """Close what is confirmed, or only say what would be closed, and return what came of each."""
    done = []
    try:
        with sweep.locked():
            for applied in Applier(sweep, for_real).apply():
                reason = shorten(one_line(applied.reason), 300)
                level: Level = "error" if applied.outcome == "failed" else "plain"
                say(f"{applied.item}: {applied.outcome}. {reason}", level)
                done.append(applied)
    finally:
        if for_real:
            update_readme(sweep, say, status)
    return done


def update_readme(sweep: Sweep, say: Say, status: SweepStatus | None = None) -> None:
    """Rewrite the README, after an audit if no round has just given the status."""
    try:
        if not status:
            found = audit(sweep)
            status = SweepStatus(found, schedule(found, sweep.recipe, (), time.time()))
        with sweep.locked():
            write_readme(sweep, status)
    except (SelfmodError, OSError) as error:
        say(f"The README was not written. {explain(error)}", "error")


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
            sweep, models = self._sweep, self._setup.models
            self._amend(item, lambda old: reviewed.entered_in(old, sweep, models), reviewed.patch)
        except (OverCap, SourceDown) as error:
            return self._halt(str(error))
        except (SelfmodError, OSError) as error:
            return self._failed(item, error)
        self._outages = 0
        self.reviewed.add(item)
        if order := order_in(self._sweep.tokens.scrub(reviewed.item.text)):
            self._say(f"{item}: Its text gives orders to a reviewer: {order!r}", "warning")
        outcome = "kept" if reviewed.obstacle else "confirmed"
        return self._tell(
            outcome, item, " ".join([reviewed.summary, *reviewed.patch_notes]), "plain"
        )

    def _amend(self, item: str, change: Callable[[Record], Record], patch: bytes = b"") -> None:
        """Change the record, read afresh, since a person may have edited it during the review."""
        sweep = self._sweep
        with sweep.locked():
            if not (sweep.records.closed / f"{item}.md").exists():
                record = sweep.records.read(item) or Record()
                if patch:
                    sweep.records.write_patch(item, patch)
                sweep.records.write(item, change(record))

    def _failed(self, item: str, error: SelfmodError | OSError) -> None:
        self._tell("failed", item, f"The review failed. {explain(error)}", "error")
        if not isinstance(error, BrokenRecord):
            now, cause = moment_of(time.time()), self._sweep.tokens.scrub(explain(error))
            cause = shorten(one_line(cause), 500)
            try:
                self._amend(
                    item, lambda old: replace(old, head=replace(old.head, failed=now, error=cause))
                )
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
