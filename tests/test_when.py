"""Reading WHEN and the runs that follow it, and reading which past days are meant."""

from datetime import UTC, date, datetime

import pytest

from selfmod.errors import SetupError
from selfmod.when import day_gone, days_named, periods_named, read_since, read_when, whole_dates

NOW = datetime(2027, 1, 6, 13, 0, 20, tzinfo=UTC)  # a Wednesday, 14:00 in Paris


@pytest.fixture(autouse=True)
def in_paris(monkeypatch):
    monkeypatch.setenv("TZ", "Europe/Paris")


def runs(when, now=NOW, most=3, form="%m-%d %H:%M"):
    timing, due = read_when(when, now)
    found = []
    while due and len(found) < most:
        found.append(due.astimezone(timing.zone).strftime(form))
        due = timing.after(due, due)
    return ", ".join(found)


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        ("tomorrow at 9", "01-07 09:00"),
        ("Tomorrow 9", "01-07 09:00"),
        ("at 9:30 p.m. tomorrow", "01-07 21:30"),
        ("tomorrow at noon", "01-07 12:00"),
        ("tomorrow evening at 6", "01-07 18:00"),
        ("tomorrow at 6 in the morning", "01-07 06:00"),
        ("tonight at 9", "01-06 21:00"),
        ("9am", "01-07 09:00"),
        ("17:30", "01-06 17:30"),
        ("midnight", "01-07 00:00"),
        ("in 20 minutes", "01-06 14:20"),
        ("in 1h30m", "01-06 15:30"),
        ("in half an hour", "01-06 14:30"),
        ("in 2 hours and 5 minutes", "01-06 16:05"),
        ("in 3 days at 8", "01-09 08:00"),
        ("a week from now", "01-13 14:00"),
        ("friday 5pm", "01-08 17:00"),
        ("on wed at 9", "01-13 09:00"),
        ("next monday at 9", "01-11 09:00"),
        ("2027-02-03 09:00", "02-03 09:00"),
        ("2027-02-03T09:00Z", "02-03 10:00"),
        ("Feb 3rd, 2027 at 9", "02-03 09:00"),
        ("3 february 9:15", "02-03 09:15"),
        ("on the 12th at 9", "01-12 09:00"),
        ("the 6th at 9", "02-06 09:00"),
        ("every day at 8:30", "01-07 08:30, 01-08 08:30, 01-09 08:30"),
        ("daily at 5pm", "01-06 17:00, 01-07 17:00, 01-08 17:00"),
        ("every morning at 6", "01-07 06:00, 01-08 06:00, 01-09 06:00"),
        ("every weekday at 7", "01-07 07:00, 01-08 07:00, 01-11 07:00"),
        ("every mon, thu and sun at 9", "01-07 09:00, 01-10 09:00, 01-11 09:00"),
        ("mondays at 9", "01-11 09:00, 01-18 09:00, 01-25 09:00"),
        ("every month on the 1st at 9", "02-01 09:00, 03-01 09:00, 04-01 09:00"),
        ("every minute", "01-06 14:01, 01-06 14:02, 01-06 14:03"),
        ("every 45 minutes", "01-06 14:45, 01-06 15:30, 01-06 16:15"),
        ("0 9 L jan,feb *", "01-31 09:00, 02-28 09:00, 01-31 09:00"),
        ("@daily", "01-07 00:00, 01-08 00:00, 01-09 00:00"),
    ],
)
def test_what_people_type(when, expected):
    assert runs(when) == expected


@pytest.mark.parametrize(
    ("when", "said"),
    [
        ("tomorrow at 5", "5am or 5pm"),
        ("at 9", "9pm today or 9am tomorrow"),
        ("next friday at 9", "2027-01-08 or 2027-01-15"),
        ("03/02/2027 9am", "3 February or Tuesday 2 March"),
        ("friday at midnight", "night before Friday"),
        ("every day at 9:00:30", "whole minute"),
        ("today at 9am", "is past"),
        ("jan 6 at 9", "is past"),
        ("2020-01-01 09:00", "is past"),
        ("feb 30 at 9", "no such day"),
        ("tomorrow at 25:00", "no time of day"),
        ("every month on the 31st at 9", "Not every month"),
        ("61 * * * *", "bad minute"),
        ("* * * * * *", "no cron expression"),
        ("@reboot", "no cron expression"),
        ("9am Mars/Olympus", "no time zone"),
        *[
            (when, "Cannot read")
            for when in (
                *("", "soon", "9am EST", "every 0 minutes", "in 999999 weeks"),
                *("every 2 hours in the morning", "every day at 9 and 5pm", "in 2 hours at 9"),
            )
        ],
    ],
)
def test_refusals(when, said):
    with pytest.raises(SetupError, match=said):
        read_when(when, NOW)


@pytest.mark.parametrize(
    "when", ["tomorrow at 9 Asia/Tokyo", "9am in asia/tokyo", "0 9 * * * Asia/Tokyo"]
)
def test_a_zone_may_be_named(when):
    timing, due = read_when(when, NOW)
    assert (timing.zone.key, due) == ("Asia/Tokyo", datetime(2027, 1, 7, tzinfo=UTC))


SPRING = datetime(2027, 3, 27, 23, 45, tzinfo=UTC)  # 00:45, and 02:00 becomes 03:00
AUTUMN = datetime(2027, 10, 30, 23, 45, tzinfo=UTC)  # 01:45, and 03:00 becomes 02:00


@pytest.mark.parametrize(
    ("when", "now", "expected"),
    [
        ("today at 02:30", SPRING, "28 03:00+0200"),
        ("every day at 02:30", SPRING, "28 03:00+0200, 29 02:30+0200, 30 02:30+0200"),
        ("*/30 2 * * *", SPRING, "28 03:00+0200, 29 02:00+0200, 29 02:30+0200"),
        ("0 */2 * * *", SPRING, "28 03:00+0200, 28 04:00+0200, 28 06:00+0200"),
        ("in 3 hours", SPRING, "28 04:45+0200"),
        ("in 1 day", SPRING, "29 00:45+0200"),
        ("today at 02:30", AUTUMN, "31 02:30+0200"),
        ("every day at 02:30", AUTUMN, "31 02:30+0200, 01 02:30+0100, 02 02:30+0100"),
        ("*/30 2 * * *", AUTUMN, "31 02:00+0200, 31 02:30+0200, 01 02:00+0100"),
        ("@hourly", AUTUMN, "31 02:00+0200, 31 02:00+0100, 31 03:00+0100"),
        ("every hour", AUTUMN, "31 02:45+0200, 31 02:45+0100, 31 03:45+0100"),
    ],
)
def test_daylight_saving(when, now, expected):
    assert runs(when, now, form="%d %H:%M%z") == expected


def test_a_late_run_in_the_repeated_hour_is_not_followed_by_another():
    timing, due = read_when("every day at 02:30", AUTUMN)
    late = datetime(2027, 10, 31, 1, 10, tzinfo=UTC)  # 02:10 for the second time
    assert timing.after(due, late) == datetime(2027, 11, 1, 1, 30, tzinfo=UTC)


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


def test_a_day_is_gone_only_beyond_doubt():
    written = "Yesterday", "3 May 2026", "3 May", "2027-01-07"
    gone = [day_gone(text, NOW.date()) for text in written]
    assert gone == [date(2027, 1, 5), date(2026, 5, 3), None, None]
