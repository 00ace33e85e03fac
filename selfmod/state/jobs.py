"""The scheduler: when each piece of unattended work runs, and what follows a failure.

A job is a function that does what is due and returns when it should run next:

    def poll() -> Next:
        return timedelta(minutes=5) if fetch() else Backoff(15, 60, 240)

    scheduler = JobScheduler()
    scheduler.offer(Job("poll", poll))
    scheduler.run_for_ever(stop)

The scheduler stores nothing. Work that must outlast a restart has a record of its own, from which
its jobs are offered again and again: a job that is already known keeps its time until its `version`
changes. So with `version=file_version(path)` a job sleeps until it is due or that file is written.
"""

import heapq
import itertools
import os
import threading
from collections.abc import Callable, Container, Hashable, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal

from selfmod.errors import SelfmodError, explain
from selfmod.timing import NEVER, Clock, steady_clock

Level = Literal["plain", "warning", "error"]
Report = Callable[[Path, str, Level], None]  # the subject's path, a sentence, its level

AFTER_AN_ERROR = timedelta(minutes=1)
_LONGEST_SLEEP = 1.0  # seconds, since the wall clock jumps when a laptop wakes


class Backoff:
    """The pauses after each failure in a row, in seconds. The last repeats, unless it gives up."""

    def __init__(self, *seconds: float, gives_up: bool = False) -> None:
        self._seconds, self._gives_up = seconds, gives_up

    def next_try(self, now: datetime, failures: int) -> datetime | None:
        """When to try again after that many `failures`, or None to give up."""
        if self._gives_up and failures > len(self._seconds):
            return None
        return now + timedelta(seconds=self._seconds[:failures][-1])


# What a job returns:
#   datetime   run then, by the scheduler's clock. NEVER waits for a new version.
#   timedelta  run that long after this run began.
#   Backoff    it failed, so run after the next of these pauses.
#   None       it is finished, and is forgotten.
Next = datetime | timedelta | Backoff | None


@dataclass(frozen=True, slots=True)
class Job:
    """A piece of work, known by its `key`.

    If `run` raises, `on_error` is given the error and the job runs again in a minute. With no
    `on_error`, the job is forgotten and the error reaches the scheduler's caller.
    """

    key: Hashable
    run: Callable[[], Next]
    due: datetime | None = None  # its first run, which is otherwise at once
    version: object = None  # whatever it was made from
    lane: Hashable = None  # see `JobScheduler.run_next`
    on_error: Callable[[Exception], None] | None = None


@dataclass(order=True, slots=True)
class WaitingJob:
    """A job's place in the scheduler."""

    due: datetime
    arrival: int
    job: Job = field(compare=False)
    failures: int = field(compare=False)


class JobScheduler:
    """Jobs that wait for their time. They run one by one, in the thread that asks.

    Give it `timing.real_clock` for times that a person named. The default suits intervals.
    """

    def __init__(self, clock: Clock = steady_clock) -> None:
        self._clock = clock
        self._waiting: dict[Hashable, WaitingJob] = {}
        self._lanes: dict[Hashable, list[WaitingJob]] = {}  # heaps, with stale places left in
        self._arrivals = itertools.count()

    def offer(self, job: Job) -> None:
        """Add a job. If its key, version and lane are known, it keeps its time and its failures."""
        known = self._waiting.get(job.key)
        if known and (known.job.version, known.job.lane) == (job.version, job.lane):
            known.job = job
        else:
            self._put(job, job.due or self._clock(), failures=0)

    def offer_only(self, jobs: Iterable[Job]) -> None:
        """Offer these, and cancel all others."""
        offered = {job.key: job for job in jobs}
        for key in self._waiting.keys() - offered.keys():
            self.cancel(key)
        for job in offered.values():
            self.offer(job)

    def cancel(self, key: Hashable) -> None:
        self._waiting.pop(key, None)

    def get(self, key: Hashable) -> WaitingJob | None:
        return self._waiting.get(key)

    def waiting(self) -> list[WaitingJob]:
        return list(self._waiting.values())

    def next_time(self, lanes: Container[Hashable] | None = None) -> datetime:
        """When the first job is due, of all or of those in `lanes`. NEVER if none is."""
        times = (self._first_time(lane) for lane in self._lanes if lanes is None or lane in lanes)
        return min(times, default=NEVER)

    def seconds_to_wait(self, lanes: Container[Hashable] | None = None) -> float:
        return max((self.next_time(lanes) - self._clock()).total_seconds(), 0)

    def run_due(self) -> None:
        """Run each job that is due at this moment, once, and the earliest first."""
        now = self._clock()
        for place in sorted(place for place in self._waiting.values() if place.due <= now):
            if self._is_current(place):
                self._run(place)

    def run_next(self, lanes: Container[Hashable]) -> bool:
        """Run one due job of `lanes`, if there is one. Lanes take turns, so none starves."""
        now = self._clock()
        for lane in self._lanes:
            if lane in lanes and self._first_time(lane) <= now:
                heap = self._lanes[lane] = self._lanes.pop(lane)  # to the back of the line
                self._run(heap[0])
                return True
        return False

    def run_for_ever(self, stop: threading.Event | None = None) -> None:
        """Run jobs as they fall due, until `stop` is set or one raises."""
        stop = stop or threading.Event()
        while not stop.is_set():
            self.run_due()
            stop.wait(min(self.seconds_to_wait(), _LONGEST_SLEEP))

    def _run(self, place: WaitingJob) -> None:
        job, began = place.job, self._clock()
        self.cancel(job.key)
        try:
            then = job.run()
        except Exception as error:
            if not job.on_error:
                raise
            self._put(job, self._clock() + AFTER_AN_ERROR, place.failures + 1)
            job.on_error(error)
            return
        if then is None or job.key in self._waiting:  # it may have been offered while it ran
            return
        if isinstance(then, Backoff):
            failures = place.failures + 1
            self._put(job, then.next_try(self._clock(), failures) or NEVER, failures)
        else:
            self._put(job, began + then if isinstance(then, timedelta) else then, failures=0)

    def _put(self, job: Job, due: datetime, failures: int) -> None:
        place = self._waiting[job.key] = WaitingJob(due, next(self._arrivals), job, failures)
        heap = self._lanes.setdefault(job.lane, [])
        heapq.heappush(heap, place)
        if len(heap) > 2 * len(self._waiting):  # or stale places would pile up in a long run
            heap[:] = sorted(filter(self._is_current, heap))

    def _first_time(self, lane: Hashable) -> datetime:
        heap = self._lanes[lane]
        while heap and not self._is_current(heap[0]):
            heapq.heappop(heap)
        return heap[0].due if heap else NEVER

    def _is_current(self, place: WaitingJob) -> bool:
        return self._waiting.get(place.job.key) is place


class Complaints:
    """What is wrong with one job, so that each fault is reported once for as long as it lasts."""

    def __init__(self) -> None:
        self.standing: list[str] = []

    def update(self, faults: Iterable[str], subject: Path, report: Report) -> None:
        """Note that these are all the faults at present, and report those that are new."""
        before, self.standing = self.standing, list(dict.fromkeys(faults))
        for fault in self.standing:
            if fault not in before:
                report(subject, fault, "error")


def file_version(file: str | Path) -> tuple[int, int, int] | None:
    """A value that changes whenever the file is written or replaced. None if there is no file."""
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns, status.st_size


def cause_of(error: Exception) -> str:
    """A sentence for any error that a job may raise."""
    if isinstance(error, SelfmodError | OSError):
        return explain(error)
    return f"selfmod itself failed, with {error!r}."
