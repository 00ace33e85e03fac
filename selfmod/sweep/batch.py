"""Reviewing what is due, several items at once. One thread writes the records."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace

from selfmod.errors import SelfmodError, explain
from selfmod.models.interface import ModelError
from selfmod.state.jobs import Level
from selfmod.sweep.evidence import order_in
from selfmod.sweep.records import Broken, Record, moment_of
from selfmod.sweep.sources.interface import SourceDown
from selfmod.sweep.verdict import Judge, Judgement
from selfmod.turn.meter import OverCap

Say = Callable[[str, Level], None]
_OUTAGES = 5  # in a row, after which the model is taken to be down


class Batch:
    """`halted` says why it ended before its queue did, where that was not the time."""

    def __init__(self, judge: Judge, workers: int, say: Say) -> None:
        self._judge, self._sweep, self._workers, self._say = judge, judge.sweep, workers, say
        self.tally = Counter[str]()
        self.reviewed: set[str] = set()
        self.halted = ""
        self._outages = self._total = 0

    def run(self, items: Iterable[str], until: float = float("inf")) -> None:
        waiting, running = deque(items), dict[Future[Judgement | None], str]()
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

    def _enter(self, item: str, future: Future[Judgement | None]) -> None:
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
            if not (sweep.shelf.closed / f"{item}.md").exists():
                sweep.shelf.write(item, change(sweep.shelf.read(item) or Record()))

    def _failed(self, item: str, error: SelfmodError | OSError) -> None:
        self._tell("failed", item, f"The review failed. {explain(error)}", "error")
        if not isinstance(error, Broken):
            now = moment_of(time.time())
            try:
                self._amend(item, lambda old: replace(old, head=replace(old.head, failed=now)))
            except Broken as broken:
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
