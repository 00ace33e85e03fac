"""Finding times in whole sentences."""

from datetime import UTC, date, datetime

import pytest

from selfmod.when import days_named, periods_named, time_named, whole_dates

NOW = datetime(2027, 1, 6, 13, 0, 20, tzinfo=UTC)  # a Wednesday, 14:00 in Paris


@pytest.fixture(autouse=True)
def in_paris(monkeypatch):
    monkeypatch.setenv("TZ", "Europe/Paris")


@pytest.mark.parametrize(
    ("sentence", "named"),
    [
        ("remind me tomorrow at 9 to call the dentist", "tomorrow at 9"),
        ("call mum on friday, remind me at 6pm", "on friday at 6pm"),
        ("Remind me in 20 minutes.", "in 20 minutes"),
        ("remind me at 5 to go", "at 5"),
        ("remind me next friday about the keys", "next friday"),
        ("pay rent on the first of every month", "on the first of every month"),
        ("remind me every morning to take 2 pills", "every morning"),
        ("remind me tomorrow, 5 people are coming", "tomorrow"),
        ("remind me to stretch daily", "daily"),
        ("remind me to buy milk and/or eggs tomorrow", "tomorrow"),
        ("set a reminder for the thirteenth that I have lunch", "for the thirteenth"),
        ("a reminder for the first of my talks", ""),
        ("remind me to buy 2 lemons", ""),
        ("remind me that May likes tea", ""),
        ("remind me to boil the eggs for 10 minutes", ""),
        ("remind me that she lives at 5 Mill Lane", ""),
        ("remind me to buy the daily paper and 1/2 a loaf", ""),
        ("we sat in the sun on the 2nd floor", ""),
        ("I paid 9.30 last friday, and ran yesterday at 6pm", ""),
        ("it was due on 2020-01-01", ""),
    ],
)
def test_the_time_that_a_request_names(sentence, named):
    assert time_named(sentence, NOW) == named


def test_only_the_start_of_a_long_request_is_searched():
    assert time_named("tomorrow " + "word " * 100_000 + "at 6pm", NOW) == "tomorrow"


@pytest.mark.parametrize(
    ("sentence", "periods"),
    [
        ("spent last week", ["2027-12-27 2028-01-02"]),
        ("this week or next month", ["2028-01-03 2028-01-09", "2028-02-01 2028-02-29"]),
        ("two months ago", ["2027-11-01 2027-11-30"]),
        ("13 months ago", ["2026-12-01 2026-12-31"]),
        ("the last week of june", []),
    ],
)
def test_the_periods_that_a_sentence_names(sentence, periods):
    named = periods_named(sentence, date(2028, 1, 5))
    assert [f"{first} {last}" for first, last in named.values()] == periods


def test_the_days_that_a_sentence_names():
    assert days_named("yesterday or wednesday", NOW.date()) == {
        "yesterday": date(2027, 1, 5),
        "last wednesday": date(2026, 12, 30),
        "this coming wednesday": date(2027, 1, 13),
    }
    assert whole_dates("on may 3, 2026, may 4 and 2026-02-30") == [date(2026, 5, 3)]
