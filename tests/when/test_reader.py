"""Reading a time to come, and the runs that follow it."""

import time
from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from selfmod.errors import BadReply, SetupError
from selfmod.program import verbs
from selfmod.when import AmbiguousTime, read_repeat, read_spoken, read_when, time_named

NOW = datetime(2027, 1, 6, 13, 0, 20, tzinfo=UTC)  # a Wednesday, 14:00 in Paris


@pytest.fixture(autouse=True, scope="module")
def in_paris():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "Europe/Paris")
        time.tzset()
        yield
    time.tzset()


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
        ("20 minutes", "01-06 14:20"),
        ("10pm tonight", "01-06 22:00"),
        ("ten tonight", "01-06 22:00"),
        ("tonight at 1", "01-07 01:00"),
        ("midnight tonight", "01-07 00:00"),
        ("this evening at 12", "01-07 00:00"),
        ("quarter to 12 tomorrow morning", "01-07 11:45"),
        ("tomorrow lunchtime at 1", "01-07 13:00"),
        ("friday 17", "01-08 17:00"),
        ("in one second", "01-06 14:00"),
        ("today at 5", "01-06 17:00"),
        ("half past six this evening", "01-06 18:30"),
        ("quarter to nine tomorrow", "01-07 08:45"),
        ("quarter to one", "01-07 12:45"),
        ("ten to midnight", "01-06 23:50"),
        ("tomorrow nine thirty", "01-07 09:30"),
        ("seven oh five pm", "01-06 19:05"),
        ("9.30 tomorrow", "01-07 09:30"),
        ("at 1700", "01-06 17:00"),
        ("around 6pm", "01-06 18:00"),
        ("in a couple of hours", "01-06 16:00"),
        ("an hour and a half", "01-06 15:30"),
        ("in two weeks' time", "01-20 14:00"),
        ("in 2 months", "03-06 14:00"),
        ("in 2 days in the evening", "01-08 18:00"),
        ("this time tomorrow", "01-07 14:00"),
        ("tomorrow", "01-07 09:00"),
        ("tomorrow afternoon", "01-07 15:00"),
        ("first thing monday", "01-11 09:00"),
        ("tonight", "01-06 20:00"),
        ("end of the day", "01-06 17:00"),
        ("by friday", "01-08 09:00"),
        ("this weekend", "01-09 09:00"),
        ("end of the week", "01-08 09:00"),
        ("next week", "01-11 09:00"),
        ("friday next week", "01-15 09:00"),
        ("next month", "02-01 09:00"),
        ("end of the month", "01-31 09:00"),
        ("the first of next month", "02-01 09:00"),
        ("the second monday of march", "03-08 09:00"),
        ("friday 8 january", "01-08 09:00"),
        ("march twenty second", "03-22 09:00"),
        ("march 4 10 am", "03-04 10:00"),
        ("may 5 6 in the evening", "05-05 18:00"),
        ("25/12", "12-25 09:00"),
        ("a week from friday", "01-15 09:00"),
        ("2 days before march 4", "03-02 09:00"),
        ("the night before march 4", "03-03 20:00"),
        ("10 minutes before 3pm tomorrow", "01-07 14:50"),
        ("Friday, January 8, 2027 at 3:00 PM", "01-08 15:00"),
        ("2027-01-08", "01-08 09:00"),
        ("2027-01-08 09:00:00.000 +00:00", "01-08 10:00"),
        ("PT20M", "01-06 14:20"),
        ("every morning", "01-07 09:00, 01-08 09:00, 01-09 09:00"),
        ("every monday", "01-11 09:00, 01-18 09:00, 01-25 09:00"),
        ("weekdays at 7", "01-07 07:00, 01-08 07:00, 01-11 07:00"),
        ("every year on march 4", "03-04 09:00, 03-04 09:00, 03-04 09:00"),
        ("the last day of every month", "01-31 09:00, 02-28 09:00, 03-31 09:00"),
        ("first monday of every month", "02-01 09:00, 03-01 09:00, 04-05 09:00"),
        ("last friday of every month at 5pm", "01-29 17:00, 02-26 17:00, 03-26 17:00"),
        ("the 1st and 15th of every month", "01-15 09:00, 02-01 09:00, 02-15 09:00"),
        ("weekly", "01-13 09:00, 01-20 09:00, 01-27 09:00"),
        ("every other tuesday", "01-12 09:00, 01-26 09:00, 02-09 09:00"),
        ("every 2 weeks on monday and thursday", "01-07 09:00, 01-18 09:00, 01-21 09:00"),
        ("every 2 weeks starting monday at 10", "01-11 10:00, 01-25 10:00, 02-08 10:00"),
        ("every 3 days at 6pm", "01-06 18:00, 01-09 18:00, 01-12 18:00"),
        ("every 3 months", "04-06 09:00, 07-06 09:00, 10-06 09:00"),
        ("every day at 8:30", "01-07 08:30, 01-08 08:30, 01-09 08:30"),
        ("daily at 5pm", "01-06 17:00, 01-07 17:00, 01-08 17:00"),
        ("every morning at 6", "01-07 06:00, 01-08 06:00, 01-09 06:00"),
        ("every weekday at 7", "01-07 07:00, 01-08 07:00, 01-11 07:00"),
        ("every mon, thu and sun at 9", "01-07 09:00, 01-10 09:00, 01-11 09:00"),
        ("mondays at 9", "01-11 09:00, 01-18 09:00, 01-25 09:00"),
        ("every month on the 1st at 9", "02-01 09:00, 03-01 09:00, 04-01 09:00"),
        ("monthly at 10", "02-06 10:00, 03-06 10:00, 04-06 10:00"),
        ("every month at the end", "01-31 09:00, 02-28 09:00, 03-31 09:00"),
        ("every 2nd", "02-02 09:00, 03-02 09:00, 04-02 09:00"),
        ("every mon/wed/fri at 8", "01-08 08:00, 01-11 08:00, 01-13 08:00"),
        ("every day at midnight", "01-07 00:00, 01-08 00:00, 01-09 00:00"),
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
        ("next friday at 9", "2027-01-08 or 2027-01-15"),
        ("every day at 9:00:30", "whole minute"),
        ("today at 9am", "is past"),
        ("jan 6 at 9", "is past"),
        ("2020-01-01 09:00", "is past"),
        ("feb 30 at 9", "no such day"),
        ("tomorrow at 25:00", "no time of day"),
        ("every year on 30 february", "no such day"),
        ("0 9 * * *;0 10 * * *", "Cannot read"),
        ("61 * * * *", "bad minute"),
        ("* * * * * *", "no cron expression"),
        ("@reboot", "no cron expression"),
        ("9am Mars/Olympus", "no time zone"),
        *[
            (when, "Cannot read")
            for when in (
                *("", "soon", "9am EST", "every 0 minutes", "in 999999 weeks"),
                *("every 2 hours in the morning", "every day at 9 and 5pm", "in 2 hours at 9"),
                *("tomorrow 10 to 11", "in 3 days on friday", "3 nights", "2 mondays from now"),
                *(
                    "last friday",
                    "every day until friday",
                    "every 15",
                    "1/2 hour",
                    "every day 30 minutes",
                    "9 to 5",
                    "next one week",
                ),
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
    ("when", "question"),
    [
        ("at 5", "Do you mean 5am or 5pm?"),
        ("half past six", "Do you mean 6:30am or 6:30pm?"),
        ("at 9", "Do you mean 9pm today or 9am tomorrow?"),
        ("next friday", "Do you mean Friday 8 January or Friday 15 January?"),
        ("next weekend", "Do you mean Saturday 9 January or Saturday 16 January?"),
        ("wednesday", "Do you mean Wednesday 6 January or Wednesday 13 January?"),
        ("03/02", "Do you mean Wednesday 3 February or Tuesday 2 March?"),
        ("friday 9 january", "Do you mean Saturday 9 January or Friday 8 January?"),
        ("jan 5", "Do you mean Tuesday 5 January 2027 or Wednesday 5 January 2028?"),
        (
            "every 2 weeks from jan 5",
            "Do you mean Tuesday 5 January 2027 or Wednesday 5 January 2028?",
        ),
        (
            "friday at midnight",
            "Do you mean midnight in the night before Friday, or in the night after?",
        ),
        (
            "every friday at midnight",
            "Do you mean midnight at the start of the day, or at its end?",
        ),
        ("friday 15", "Is 15 a time of day or a date?"),
        ("13.02", "Is 13.02 a time of day or a date?"),
        ("17h30", "Is 17h30 a time of day, or that long from now?"),
        ("in a few days", "In how many days?"),
        ("every second tuesday", "Do you mean every 2 weeks, or the 2nd tuesday of every month?"),
        ("tomorrow after work", 'What time do you mean by "after work"?'),
    ],
)
def test_what_is_ambiguous_is_a_question(when, question):
    with pytest.raises(AmbiguousTime) as raised:
        read_when(when, NOW)
    assert raised.value.question == question


def in_paris_at(wall):
    return datetime.fromisoformat(wall).astimezone(UTC)


@pytest.mark.parametrize(
    ("when", "now", "expected"),
    [
        ("this weekend", "2027-01-09 12:00", "01-09 13:00"),
        ("this weekend", "2027-01-09 22:00", "01-10 09:00"),
        ("this weekend", "2027-01-10 12:50", "01-10 14:00"),
        ("end of the month", "2027-01-31 15:10", "01-31 16:00"),
        ("today", "2027-01-06 23:30", "01-06 23:45"),
        ("this morning", "2027-01-06 11:20", "01-06 11:40"),
        ("in the evening", "2027-01-06 19:00", "01-06 20:00"),
        ("in the morning", "2027-01-06 10:00", "01-07 09:00"),
        ("tonight at 1", "2027-01-06 00:30", "01-06 01:00"),
        ("in a month", "2027-01-31 15:10", "02-28 15:10"),
    ],
)
def test_a_period_that_has_begun(when, now, expected):
    assert runs(when, in_paris_at(now)) == expected


def test_the_verb_asks_about_tomorrow_after_midnight_and_a_script_gets_the_next_day():
    night = in_paris_at("2027-01-06 00:30")
    with pytest.raises(BadReply, match="ask the user: Do you mean Wednesday 6 January or Thursday"):
        verbs.when(night, "tomorrow at 9")
    assert verbs.when(night, "tomorrow at 00:15") == datetime(2027, 1, 7, 0, 15)
    assert runs("tomorrow at 9", night) == "01-07 09:00"


def test_the_verb_gives_due_days():
    assert verbs.when(NOW, "today") == date(2027, 1, 6)
    assert verbs.when(NOW, "friday") == datetime(2027, 1, 8, 9)


def test_the_verb_tells_the_two_passings_of_a_repeated_hour_apart():
    assert verbs.when(AUTUMN, "in 20 minutes").isoformat() == "2027-10-31T02:05:00"
    assert verbs.when(AUTUMN, "in 80 minutes").isoformat() == "2027-10-31T02:05:00+01:00"
    assert verbs.when(SPRING, "in 80 minutes").isoformat() == "2027-03-28T03:05:00"


@pytest.mark.parametrize(
    ("when", "stored"),
    [
        ("Every Monday at nine", "Every Monday at nine"),
        ("every 2 weeks at 9", "every 2 weeks at 9 from 2027-01-20"),
        ("every other tuesday", "every other tuesday from 2027-01-12"),
        ("every three days Asia/Tokyo", "every 3 days from 2027-01-09 Asia/Tokyo"),
        ("monthly", "monthly from 2027-02-06"),
        ("every day starting friday", "every day from 2027-01-08"),
        ("every 2 weeks from 2027-01-05 at 9", "every 2 weeks from 2027-01-05 at 9"),
        ("every 7 hours", "every 7 hours from 2027-01-06 21:00+01:00"),
    ],
)
def test_stored_words_mean_the_same_on_any_day(when, stored):
    assert verbs.when(NOW, when) == stored
    timing = read_repeat(stored, NOW)
    assert timing.next_after(NOW) == read_when(when, NOW)[1]
    assert all(read_repeat(stored, NOW + timedelta(days)) == timing for days in (1, 10, 200, 999))


@pytest.mark.parametrize(
    ("when", "today", "expected"),
    [
        ("the 29th of every month", "2027-01-06", "27-01-29 27-02-28 27-03-29 27-04-29"),
        ("the 29th of every month", "2028-01-06", "28-01-29 28-02-29 28-03-29 28-04-29"),
        ("the 30th of every month", "2028-01-06", "28-01-30 28-02-29 28-03-30 28-04-30"),
        ("every month on the 31st", "2027-01-06", "27-01-31 27-02-28 27-03-31 27-04-30"),
        ("every 15th and 30th", "2027-02-06", "27-02-15 27-02-28 27-03-15 27-03-30"),
        ("every other month on the 30th", "2027-02-06", "27-02-28 27-04-30 27-06-30 27-08-30"),
        ("monthly", "2027-01-30", "27-02-28 27-03-30 27-04-30 27-05-30"),
        ("every 3 months", "2027-01-31", "27-04-30 27-07-31 27-10-31 28-01-31"),
        ("every year on 29 february", "2027-01-06", "27-02-28 28-02-29 29-02-28 30-02-28"),
        ("yearly", "2028-02-29", "29-02-28 30-02-28 31-02-28 32-02-29"),
    ],
)
def test_a_month_that_is_too_short_has_its_last_day(when, today, expected):
    now = in_paris_at(f"{today} 14:00")
    for words in (when, verbs.when(now, when)):
        assert runs(words, now, 4, "%y-%m-%d").split(", ") == expected.split()


def test_an_interval_that_divides_a_day_needs_no_start():
    timing = read_repeat("every 2 hours", NOW + timedelta(minutes=77))
    assert timing.next_after(NOW) == datetime(2027, 1, 6, 14, tzinfo=UTC)


@pytest.mark.parametrize(
    "words", ["every 2 weeks", "weekly", "every 7 hours", "every day from tomorrow", "friday", "x"]
)
def test_words_whose_meaning_would_move_are_no_stored_repeat(words):
    with pytest.raises(SetupError, match=r"when\(words\)"):
        read_repeat(words, NOW)


@pytest.mark.parametrize(
    "words",
    [
        *("every day at 02:30", "@hourly", "every 90 seconds", "every 3 days from 2027-01-01"),
        *("every 2 weeks on sat and sun from 2027-01-02", "every 5 months from 2026-01-28"),
        "the 30th of every month",
    ],
)
@pytest.mark.parametrize("now", [SPRING, AUTUMN])
def test_the_latest_run_is_the_one_before_the_next(words, now):
    timing = read_repeat(words, now)
    run = timing.next_after(now)
    for _ in range(3):
        following = timing.next_after(run)
        assert timing.latest_by(run) == run
        assert timing.latest_by(following - timedelta(microseconds=1)) == run
        run = following


def test_there_is_no_run_before_the_start():
    assert read_repeat("every day from 2027-02-01", NOW).latest_by(NOW) is None


def test_long_text_is_refused_unread_and_not_repeated():
    with pytest.raises(SetupError, match="up to 200 characters") as raised:
        read_when("in " + "1 hour and " * 100_000, NOW)
    assert len(str(raised.value)) < 300


WORDS = (
    "every other in at on of the a and from before after to past half quarter next this last end "
    "0 1 2 5 9 12 29 30 31 99 1st 4th 31st 0000 2028 9999 999999 9.30 9:30 24:00 5pm 12am 3/4 "
    "2027-03-28 9999-12-31 0001-01-01 second minutes hours day days week weeks month year feb may "
    "monday fridays weekend today tomorrow tonight morning night midnight utc"
)
PHRASES = st.lists(st.sampled_from(WORDS.split()), max_size=5).map(" ".join)
MOMENTS = st.datetimes(datetime(2027, 1, 1), datetime(2029, 1, 1), timezones=st.just(UTC))


@settings(deadline=None, max_examples=300)
@given(PHRASES | PHRASES.map("every {}".format) | st.text(), MOMENTS | st.just(AUTUMN))
def test_any_text_gives_a_time_to_come_or_a_refusal(text, now):
    time_named(text, now)
    try:
        first, meant = read_when(text, now)[1], read_spoken(text, now)
    except SetupError:
        return
    assert first > now
    if isinstance(meant, str):
        assert read_repeat(meant, now + timedelta(days=45)).next_after(now) == first
