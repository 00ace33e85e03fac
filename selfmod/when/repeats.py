"""What repeats, such as "weekdays at 7", "every 3 days" or "the last day of every month"."""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from selfmod.errors import SetupError
from selfmod.timing import Timing, Unit, moment_of, wall_clock
from selfmod.when.days import days_meant, require_one_day
from selfmod.when.hours import Hour, hour_and_rest
from selfmod.when.once import moment_meant
from selfmod.when.spans import DAY, span_of
from selfmod.when.words import MONTH, TH, WEEKDAY, AmbiguousTime, Unreadable, month_of, weekday_of

_SYNONYMS = (
    (r"\b(?:daily|everyday|once a day)\b", "every day"),
    (r"\b(every (?:other|\d+\w*)) (morning|afternoon|evening|night)s?\b", r"\1 days \2"),
    (r"\bnightly\b", "every night"),
    (r"\b(hour|week|fortnight|month|year)ly\b", r"every \1"),
    (r"\bonce (?:an?|per|every) ", "every "),
    (r"\bannually\b", "every year"),
    (r"\bquarterly\b|\bevery quarter\b(?! (?:of|hour))", "every 3 months"),
    (r"\bevery fortnight\b", "every 2 weeks"),
    (r"\b(?:work|working|business|week) ?(days?)\b", r"week\1"),
    (r"\bweek ?night(s?)\b", r"weekday\1 night"),
)
_PLURAL = (
    r"\b(?:[a-z]{3,6}days|weekends|(?<!\d )(?:mornings|afternoons|evenings|nights))\b"
    r"|\bmon(?:day)?(?: to | through |-)fri(?:day)?\b"
)
_FROM = r"(.+?) (?:from|(?:starting|beginning)(?: from| on)?) (.+)"
_EVERY = (
    rf"(?:(?P<before>.+?) (?:of |in )?)?every (?:(?P<count>other|[1-9]\d{{0,2}}){TH}? )?"
    r"(?P<unit>day|week|month|year)s?(?: (?P<after>.+))?"
)
_DAY_AND_TIME = r"(.+?)(?: at |[ t](?=\d\d?:\d\d|\d\d? ?[ap]m))(.+)"
_WITH_YEAR = rf"\d{{4}}-\d\d-\d\d|(?:{MONTH} \d\w*|\d\w* (?:of )?{MONTH}) \d{{4}}"
_LONGEST_INTERVAL = 366 * DAY
_END_OF_FEBRUARY = "L 2 *"
_GROUPS = {"weekday": "1-5", "weekend": "6,0"}


class Repeat(NamedTuple):
    """Repeating words as read at some moment. `words` give the same runs whenever they are read."""

    timing: Timing
    first: datetime
    words: str


class _Rule(NamedTuple):
    days: str  # cron's last three fields, with ";" between several, or "" to go by the first day
    unit: Unit = "day"
    every: int = 1


def repeat_meant(text: str, zone: ZoneInfo, now: datetime) -> Repeat | None:
    """The repeat that respelled words name. None if they do not speak of repeating."""
    if unclear := re.search(r"\bbi-?(week|month)ly\b", text):
        raise AmbiguousTime(f"Do you mean twice a {unclear[1]} or every two {unclear[1]}s?")
    anchored = re.fullmatch(_FROM, text)
    words, start = (anchored[1], anchored[2]) if anchored else (text, "")
    plain = words
    for pattern, synonym in _SYNONYMS:
        plain = re.sub(pattern, synonym, plain)
    if not re.search(r"\bevery\b", plain) and not re.search(_PLURAL, plain):
        return None
    span = span_of(plain.replace("every other ", "2 ").removeprefix("every "))
    if span and 0 < span.seconds <= _LONGEST_INTERVAL:
        timing, first = _interval(span.seconds, start, zone, now)
        since = first.astimezone(zone).isoformat(" ", "seconds" if first.second else "minutes")
        is_lasting = re.match(r"\d{4}-\d\d-\d\d(?: at |[ t])\d\d:\d\d", start)
        return Repeat(timing, first, text if is_lasting else f"{words} from {since}")
    if timed := re.fullmatch(_DAY_AND_TIME, start):
        start, words, plain = timed[1], f"{words} at {timed[2]}", f"{plain} at {timed[2]}"
    for hour, rest in hour_and_rest(plain):
        if rule := _rule(rest, hour):
            timing = _by_calendar(rule, hour, start, zone, now)
            first = timing.next_after(now)
            if timing.start and not re.fullmatch(_WITH_YEAR, start):
                text = f"{words} from {_counts_from(rule, timing.start, first, zone)}"
            return Repeat(timing, first, text)
    raise Unreadable


def _counts_from(rule: _Rule, start: datetime, first: datetime, zone: ZoneInfo) -> date:
    """The day of the first run, unless a short month has moved it off the day that repeats."""
    start_day, first_day = wall_clock(start, zone).date(), wall_clock(first, zone).date()
    goes_by_date = not rule.days and rule.unit != "week"
    return start_day if goes_by_date and first_day.day != start_day.day else first_day


def _interval(seconds: int, start: str, zone: ZoneInfo, now: datetime) -> tuple[Timing, datetime]:
    if start in ("", "now"):
        since = now.replace(second=now.second if seconds % 60 else 0, microsecond=0)
        return Timing(zone, seconds=seconds), since + timedelta(seconds=seconds)
    since = moment_meant(start, zone, now)
    _require_in_reach(since)
    timing = Timing(zone, seconds=seconds, start=since)
    return timing, timing.next_after(now)


def _by_calendar(rule: _Rule, hour: Hour, start: str, zone: ZoneInfo, now: datetime) -> Timing:
    clock, today = hour.likeliest(), wall_clock(now, zone).date()
    if clock.second:
        raise SetupError(f"What repeats by the calendar runs on a whole minute: {clock:%H:%M}.")
    if hour.is_after_midnight and rule.days != "* * *":
        raise AmbiguousTime("After midnight it is the next day. Which day and time do you mean?")
    if hour.is_midnight and rule.days not in ("", "* * *"):
        question = "Do you mean midnight at the start of the day, or at its end?"
        raise AmbiguousTime(question, "Write 00:00 or 23:59.")
    days = [today] if start in ("", "now") else days_meant(start, today)
    if not days:
        raise Unreadable
    require_one_day(start, days, today)
    day = next((day for day in days if day >= today), days[-1])
    _require_in_reach(day)
    cron_days = (rule.days or _days_like(day, rule)).split(";")
    cron = ";".join(f"{clock.minute} {clock.hour} {fields}" for fields in cron_days)
    if rule.days and rule.every == 1 and not start:
        return Timing(zone, cron)
    midnight = moment_of(datetime.combine(day, time()), zone) - timedelta(seconds=1)
    since = now if not start and rule.days and rule.unit != "day" else midnight
    timing = Timing(zone, cron, start=Timing(zone, cron).next_after(since))
    return replace(timing, every=rule.every, unit=rule.unit) if rule.every > 1 else timing


def _require_in_reach(start: date) -> None:
    if not 1900 <= start.year < 3000:
        raise SetupError("A repeat can start in the years 1900 to 2999. Check the year.")


def _days_like(day: date, rule: _Rule) -> str:
    """The days of "every week", "every month" or "every year" that starts on this day."""
    if rule.unit == "week":
        return f"* * {day.isoweekday()}"
    return _yearly(day.day, day.month) if rule.unit == "year" else _monthly(day.day)


def _rule(text: str, hour: Hour) -> _Rule | None:
    if text in ("every", "") and hour.is_given:
        return _Rule("* * *")
    if found := re.fullmatch(_EVERY, text):
        every = 2 if found["count"] == "other" else int(found["count"] or 1)
        which = " ".join(filter(None, (found["before"], found["after"])))
        which = re.sub(r"^(?:on |at (?!\d+$))?(?:the )?", "", which)
        if found["unit"] == "day":
            return None if which else _Rule("* * *", "day", every)
        unit, read = _UNITS[found["unit"]]
        days = read(which) if which else ""
        return None if days is None else _Rule(days, unit, every)
    text = re.sub(r"^(?:on |every )*", "", text)
    if alternate := re.fullmatch(rf"(other|alternate|[2-4]{TH}) ({WEEKDAY}|weekend)", text):
        if alternate[1][0].isdigit():
            raise AmbiguousTime(
                f"Do you mean every {alternate[1][0]} weeks, or the {text} of every month?"
            )
        return _Rule(_in_week(alternate[2]) or "", "week", 2)
    in_month = text.removesuffix(" of the month")
    is_monthly = in_month != text or re.fullmatch(rf"\d\d?{TH}(?: and (?:the )?\d\d?{TH})?", text)
    days = _in_month(in_month) if is_monthly else _in_week(text) or _in_year(text)
    return _Rule(days) if days else None


def _in_week(text: str) -> str | None:
    if group := _GROUPS.get(text.removesuffix("s")):
        return f"* * {group}"
    if stretch := re.fullmatch(f"({WEEKDAY})(?: to | through |-)({WEEKDAY})", text):
        first, last = weekday_of(stretch[1]), weekday_of(stretch[2])
        days = [(first + ahead) % 7 for ahead in range((last - first) % 7 + 1)]
    else:
        words = [word for word in text.split() if word not in ("and", "every")]
        if not words or not all(re.fullmatch(WEEKDAY, word) for word in words):
            return None
        days = [weekday_of(word) for word in words]
    return "* * " + ",".join(str(day + 1) for day in days)


def _in_month(text: str) -> str | None:
    if text in ("last day", "last", "end"):
        return "L * *"
    if text in ("start", "beginning"):
        return "1 * *"
    if found := re.fullmatch(rf"([1-4]{TH}|last) ({WEEKDAY})", text):
        nth = "L" if found[1] == "last" else f"#{found[1][0]}"
        return f"* * {weekday_of(found[2]) + 1}{nth}"
    if re.fullmatch(
        rf"(?:day )?\d\d?{TH}?(?: day)?|\d\d?{TH}(?: (?:and )?(?:the )?\d\d?{TH})+", text
    ):
        return _monthly(*map(int, re.findall(r"\d+", text)))
    return None


def _in_year(text: str) -> str | None:
    number, month = rf"(?P<day>\d\d?){TH}?", f"(?P<month>{MONTH})"
    for order in (f"{month} (?:the )?{number}", f"{number} (?:of )?{month}"):
        if found := re.fullmatch(order, text):
            return _yearly(int(found["day"]), month_of(found["month"]))
    return None


def _monthly(*days: int) -> str:
    """These days of every month. A month that is too short for one has its last day instead."""
    if not all(1 <= day <= 31 for day in days):
        raise Unreadable
    fields = ",".join("L" if day == 31 else str(day) for day in days) + " * *"
    return f"{fields};{_END_OF_FEBRUARY}" if max(days) in (29, 30) else fields


def _yearly(day: int, month: int) -> str:
    if (day, month) == (29, 2):
        return _END_OF_FEBRUARY
    try:
        date(2001, month, day)
    except ValueError:
        raise SetupError("There is no such day in that month. Check the calendar.") from None
    return f"{day} {month} *"


_UNITS: dict[str, tuple[Unit, Callable[[str], str | None]]] = {
    "week": ("week", _in_week),
    "month": ("month", _in_month),
    "year": ("year", _in_year),
}
