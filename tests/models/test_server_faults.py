"""The retries that back ends share, on a clock that only sleeping moves."""

import pytest

from selfmod.models.interface import ModelError, Notice
from selfmod.models.server import faults
from selfmod.models.server.faults import Retries, TransientError, in_brackets, retry_after_seconds


class FakeTime:
    now = 0.0

    def monotonic(self):
        return self.now

    time = monotonic

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(faults, "time", clock := FakeTime())
    return clock


def fail_for_ever(error, notices):
    retries = Retries()
    for _ in range(9):
        notices += retries.wait_after(error, restart=True)


def test_each_wait_is_announced_and_longer_than_the_last(clock):
    notices = []
    with pytest.raises(ModelError, match=r"^It is down, after 4 tries; start it\.$"):
        fail_for_ever(TransientError("It is down", "start it"), notices)
    assert notices[-1] == Notice("It is down; trying again in 5 s (3 of 3).", restart=True)
    assert (len(notices), clock.now) == (3, 7.5)


@pytest.mark.parametrize(("asked", "waited", "cure"), [(25, 50, "25 s"), (600, 0, "10 minutes")])
def test_the_waits_add_up_to_a_minute_at_most(clock, asked, waited, cure):
    with pytest.raises(ModelError, match=f"try again in {cure}"):
        fail_for_ever(TransientError("It is busy", retry_after=asked), [])
    assert clock.now == waited


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("2.5", 2.5), ("-1", 0), ("Thu, 01 Jan 1970 00:01:00 GMT", 60), ("nan", None), ("", None)],
)
def test_retry_after(clock, header, seconds):
    assert retry_after_seconds(header) == seconds


def test_a_server_is_quoted_on_one_line_and_without_keys():
    assert in_brackets("bad\nkey dummy-key.") == " (bad key $ANTHROPIC_API_KEY)"
    assert in_brackets(None) == ""
