"""Reading which past days are meant."""

from datetime import UTC, date, datetime

import pytest

from selfmod.errors import SetupError
from selfmod.when import day_gone, read_since

NOW = datetime(2027, 1, 6, 13, 0, 20, tzinfo=UTC)  # a Wednesday, 14:00 in Paris


@pytest.fixture(autouse=True)
def in_paris(monkeypatch):
    monkeypatch.setenv("TZ", "Europe/Paris")


@pytest.mark.parametrize(
    ("since", "start"),
    [
        ("today", "2027-01-06 00:00"),
        ("Yesterday", "2027-01-05 00:00"),
        ("this week", "2027-01-04 00:00"),
        ("last week", "2026-12-28 00:00"),
        ("this month", "2027-01-01 00:00"),
        ("last month", "2026-12-01 00:00"),
        ("this year", "2027-01-01 00:00"),
        ("last year", "2026-01-01 00:00"),
        ("thursday", "2026-12-31 00:00"),
        ("2 weeks ago", "2026-12-23 00:00"),
        ("1 day, 2:00:00", "2027-01-05 10:30"),
        ("2026-05-01", "2026-05-01 00:00"),
    ],
)
def test_where_a_past_stretch_begins(since, start):
    assert f"{read_since(since, datetime(2027, 1, 6, 12, 30)):%Y-%m-%d %H:%M}" == start


def test_the_future_is_no_past_stretch():
    with pytest.raises(SetupError, match="as a time in the past"):
        read_since("next week", NOW)


def test_a_day_is_gone_only_beyond_doubt():
    written = "Yesterday", "3 May 2026", "3 May", "2027-01-07"
    gone = [day_gone(text, NOW.date()) for text in written]
    assert gone == [date(2027, 1, 5), date(2026, 5, 3), None, None]
