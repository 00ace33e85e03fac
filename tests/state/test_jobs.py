"""The scheduler, with a clock that the test moves."""

import threading
from datetime import UTC, datetime, timedelta

import pytest

from selfmod.errors import SetupError
from selfmod.state.jobs import Backoff, Complaints, Job, JobScheduler, cause_of, file_version
from selfmod.timing import NEVER

START = datetime(2027, 1, 6, tzinfo=UTC)


def at(seconds):
    return START + timedelta(seconds=seconds)


class Bench:
    def __init__(self):
        self.now, self.ran = START, []
        self.scheduler = JobScheduler(lambda: self.now)

    def job(self, key, then=None, takes=0, **fields):
        def run():
            self.ran.append(key)
            self.now += timedelta(seconds=takes)
            if isinstance(then, Exception):
                raise then
            return then

        return Job(key, run, **fields)

    def offer(self, *arguments, **fields):
        self.scheduler.offer(self.job(*arguments, **fields))

    def run_at(self, seconds):
        """The keys of the jobs that run then."""
        self.now, self.ran = at(seconds), []
        self.scheduler.run_due()
        return self.ran


@pytest.fixture
def bench():
    return Bench()


def test_jobs_run_at_their_time_the_earliest_first_and_are_then_forgotten(bench):
    bench.offer("late", due=at(20))
    bench.offer("early", due=at(10))
    bench.offer("first")
    bench.offer("second")
    assert bench.run_at(9) == ["first", "second"]
    assert bench.scheduler.seconds_to_wait() == 1
    assert bench.run_at(30) == ["early", "late"]
    assert bench.scheduler.next_time() == NEVER and not bench.scheduler.waiting()


def test_an_interval_counts_from_the_start_of_a_run_and_a_backoff_from_its_end(bench):
    bench.offer("interval", timedelta(seconds=60), takes=10)
    bench.offer("backoff", Backoff(60), takes=10)
    bench.run_at(0)
    assert [place.due for place in bench.scheduler.waiting()] == [at(60), at(80)]


def test_a_job_that_is_always_due_runs_once_a_round(bench):
    bench.offer("busy", timedelta())
    bench.offer("other")
    assert (bench.run_at(0), bench.run_at(0)) == (["busy", "other"], ["busy"])


def test_a_known_job_keeps_its_time_until_its_version_changes(bench):
    bench.offer("record", NEVER, version=1)
    assert bench.run_at(0) == ["record"]
    bench.offer("record", NEVER, version=1)
    assert bench.run_at(1_000) == []
    bench.offer("record", NEVER, version=2)
    assert bench.run_at(1_000) == ["record"]


def test_the_function_last_offered_is_the_one_that_runs(bench):
    bench.offer("job", due=at(5))
    bench.scheduler.offer(Job("job", lambda: bench.ran.append("newer")))
    assert (bench.run_at(4), bench.run_at(5)) == ([], ["newer"])


def test_jobs_that_are_no_longer_offered_are_cancelled(bench):
    bench.scheduler.offer_only([bench.job("a"), bench.job("b")])
    bench.scheduler.offer_only([bench.job("b")])
    assert bench.run_at(0) == ["b"]


def test_a_job_may_cancel_another_and_offer_itself(bench):
    def first():
        bench.scheduler.cancel("second")
        bench.offer("first", due=at(5))
        return NEVER

    bench.scheduler.offer(Job("first", first))
    bench.offer("second")
    assert (bench.run_at(0), bench.run_at(5)) == ([], ["first"])


@pytest.mark.parametrize(("gives_up", "last"), [(False, at(135)), (True, NEVER)])
def test_pauses_grow_and_then_repeat_or_end(bench, gives_up, last):
    bench.offer("job", Backoff(15, 60, gives_up=gives_up))
    for now, then in ((0, at(15)), (15, at(75)), (75, last)):
        assert bench.run_at(now) == ["job"]
        assert bench.scheduler.next_time() == then
    assert bench.scheduler.get("job").failures == 3


def test_a_success_starts_the_pauses_afresh(bench):
    results = [Backoff(1, 50), timedelta(seconds=1), Backoff(1, 50)]
    bench.scheduler.offer(Job("job", results.pop))
    for now in range(3):
        bench.run_at(now)
    assert bench.scheduler.next_time() == at(3)


def test_an_error_goes_to_its_handler_and_the_job_waits_a_minute(bench):
    errors = []
    bench.offer("broken", ValueError("no"), on_error=errors.append)
    bench.offer("sound")
    assert bench.run_at(0) == ["broken", "sound"]
    assert (bench.run_at(59), bench.run_at(60)) == ([], ["broken"])
    assert cause_of(errors[0]) == "selfmod itself failed, with ValueError('no')."


def test_an_error_with_no_handler_is_raised_and_loses_no_other_job(bench):
    bench.offer("broken", SetupError("No."))
    bench.offer("sound")
    with pytest.raises(SetupError):
        bench.run_at(0)
    assert bench.run_at(0) == ["sound"]


def test_lanes_take_turns_and_one_that_is_left_out_waits(bench):
    for key in ("a1", "a2", "a3", "b1", "c1"):
        bench.offer(key, lane=key[0])
    while bench.scheduler.run_next({"a", "b"}):
        pass
    assert bench.ran == ["a1", "b1", "a2", "a3"]
    assert (bench.scheduler.next_time({"a", "b"}), bench.scheduler.next_time()) == (NEVER, START)


def test_replaced_jobs_do_not_pile_up(bench):
    for version in range(100):
        bench.offer("job", due=at(1_000 + version), version=version)
    assert len(bench.scheduler._lanes[None]) <= 2
    assert bench.scheduler.next_time() == at(1_099)


def test_it_runs_until_it_is_stopped():
    scheduler, stop, rounds = JobScheduler(), threading.Event(), []

    def count():
        rounds.append("ran")
        return stop.set() if len(rounds) == 3 else timedelta(milliseconds=1)

    scheduler.offer(Job("count", count))
    scheduler.run_for_ever(stop)
    assert len(rounds) == 3


def test_a_fault_is_reported_only_when_it_appears_or_comes_back(tmp_path):
    complaints, said = Complaints(), []
    for faults in (["a", "a"], ["a", "b"], [], ["a"]):
        complaints.update(faults, tmp_path, lambda _, text, level: said.append(text))
    assert said == ["a", "b", "a"]


def test_a_files_version_follows_its_content(tmp_path):
    file = tmp_path / "record"
    assert file_version(file) is None
    file.write_text("one")
    first = file_version(file)
    assert file_version(file) == first
    file.write_text("three")
    assert file_version(file) not in (first, None)
