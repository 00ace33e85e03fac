"""The one moment that words such as "ten tonight" or "in 20 minutes" name."""

import re
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from selfmod.timing import moment_of, wall_clock
from selfmod.when.days import days_meant, require_one_day
from selfmod.when.hours import Hour, hour_and_rest, spoken
from selfmod.when.spans import Span, span_of
from selfmod.when.words import WEEKDAY, AmbiguousTime, Unreadable, weekday_of

_STAMP = r"\d{4}-\d\d-\d\d(t\d\d.*| \d\d:[\d:]+(\.\d+|(\.\d+)? ?(z|[+-][\d:]+)))|\d{8}t\d{4}.*"
_FROM_NOW = (
    r"(?:(?:in|after|within) |\+ ?)?(?:about |around |another )?"
    r"(.+?)(?: from now| later|'?s?'? time)?"
)
_ISO_SPAN = r"p(\d+[dw])|pt((?:\d+[hms])+)"
_VAGUE = (
    r"\b(?:(?:after|before|at) (?:breakfast|dinner|supper|work|school|bed|bedtime)"
    r"|(?:after|before) lunch|in a (?:bit|while)|^later(?: on)?$)\b"
)
_LATE = 20  # from this hour, the next morning is better than later today


def moment_meant(text: str, zone: ZoneInfo, now: datetime) -> datetime:
    """The moment that respelled words name, which may be past."""
    if re.fullmatch(_STAMP, text):
        return _stamped(text, zone)
    wall = wall_clock(now, zone).replace(microsecond=0)
    _require_clear(text, wall.date())
    for hour, rest in hour_and_rest(text):
        if span := _span_from_now(rest):
            if not span.seconds:
                return moment_of(_at_hour(span.added_to(wall), hour), zone)
            if not hour.is_given:
                return now.replace(microsecond=0) + timedelta(seconds=span.seconds)
        elif not rest and (hour.clock or hour.part == "morning"):
            return _next_such(hour, zone, now)
        elif not rest and hour.part:
            return _first_to_come([wall.date(), wall.date() + timedelta(1)], hour, zone, now)
        elif hour.clock and rest == "today":
            return _today_at(hour, zone, now)
        elif days := days_meant(rest, wall.date()):
            if not hour.clock:
                require_one_day(rest, days, wall.date())
            return _first_to_come(days, hour, zone, now)
    if shifted := re.fullmatch(r"(.+?) (before|after) (.+)", text):
        span = span_of(shifted[1])
        if span and span.seconds and any(hour.clock for hour, _ in hour_and_rest(shifted[3])):
            seconds = span.seconds if shifted[2] == "after" else -span.seconds
            return moment_meant(shifted[3], zone, now) + timedelta(seconds=seconds)
    raise Unreadable


def _require_clear(text: str, today: date) -> None:
    """Ask about words that are too vague, or that are written alike for two kinds of time."""
    if found := re.fullmatch(r"(?:on )?((?:0?[1-9]|[12]\d|3[01])\.(?:0[1-9]|1[0-2]))", text):
        question = f"Is {found[1]} a time of day or a date?"
        raise AmbiguousTime(question, "Write it like 17:30 or 2027-01-31.")
    if found := re.fullmatch(rf"(?:on )?({WEEKDAY}) (\d\d)", text):
        later = (today + timedelta(days) for days in range(7, 31))
        if (weekday_of(found[1]), int(found[2])) in ((day.weekday(), day.day) for day in later):
            question = f"Is {found[2]} a time of day or a date?"
            raise AmbiguousTime(question, "Write it like 17:30 or 2027-01-31.")
    if re.fullmatch(r"(?:0?[7-9]|1\d|2[0-3])h(?:\d\d)?", text):
        question = f"Is {text} a time of day, or that long from now?"
        raise AmbiguousTime(question, 'Write it like 17:30 or "in 8h".')
    if found := re.fullmatch(r"(?:in )?(?:a few|several) (minutes|hours|days|weeks|months)", text):
        raise AmbiguousTime(f"In how many {found[1]}?", "Write a number.")
    if found := re.search(_VAGUE, text):
        day = " ".join(text.replace(found[0], "").split())
        if day in ("", "tonight") or days_meant(day, today):
            raise AmbiguousTime(f'What time do you mean by "{found[0]}"?', "Write it like 17:30.")


def _stamped(text: str, zone: ZoneInfo) -> datetime:
    try:
        stamp = datetime.fromisoformat(re.sub(r" (?=[z+-])", "", text).upper())
    except ValueError:
        raise Unreadable from None
    return stamp.astimezone(UTC) if stamp.tzinfo else moment_of(stamp, zone)


def _span_from_now(text: str) -> Span | None:
    if iso := re.fullmatch(_ISO_SPAN, text):
        return span_of(iso[1] or iso[2])
    found = re.fullmatch(_FROM_NOW, text)
    if not found or (" " not in text and not re.search(r"\d", text)):  # "day" is no "in a day"
        return None
    return span_of(found[1]) or span_of(f"{found[1]}s" if text.endswith("time") else "")


def _at_hour(wall: datetime, hour: Hour) -> datetime:
    """The wall-clock time, moved to the hour if the words give one."""
    if hour.is_after_midnight:
        return _on(wall, hour)
    return datetime.combine(wall, hour.likeliest()) if hour.is_given else wall


def _on(day: date, hour: Hour) -> datetime:
    """The wall-clock time of that hour on a day that the words name."""
    if hour.is_midnight or hour.is_after_midnight:
        clock = "midnight" if hour.is_midnight else spoken(hour.likeliest())
        raise AmbiguousTime(
            f"Do you mean {clock} in the night before {day:%A}, or in the night after?",
            "Write the day and a time such as 01:00 or 23:59.",
        )
    return datetime.combine(day, hour.likeliest())


def _next_such(hour: Hour, zone: ZoneInfo, now: datetime) -> datetime:
    """The next time that it is this hour, when no day is named."""
    wall = wall_clock(now, zone)
    clock, (_, *evening) = hour.likeliest(), hour.readings()
    if evening and clock <= wall.time() < evening[0]:
        raise AmbiguousTime(f"Do you mean {spoken(evening[0])} today or {spoken(clock)} tomorrow?")
    today, tomorrow = (datetime.combine(wall + timedelta(days), clock) for days in (0, 1))
    return moment_of(today if moment_of(today, zone) > now else tomorrow, zone)


def _today_at(hour: Hour, zone: ZoneInfo, now: datetime) -> datetime:
    wall = wall_clock(now, zone)
    first, *evening = (moment_of(datetime.combine(wall, at), zone) for at in hour.readings())
    if hour.is_after_midnight:
        return _next_such(hour, zone, now)
    return evening[0] if evening and first <= now else moment_of(_on(wall, hour), zone)


def _first_to_come(days: list[date], hour: Hour, zone: ZoneInfo, now: datetime) -> datetime:
    """That hour on the first of the days. If it is a default that is past, later today will do."""
    wall = wall_clock(now, zone)
    moments = [moment_of(_on(day, hour), zone) for day in days]
    coming = next((moment for moment in moments if moment > now), moments[-1])
    if hour.clock or wall.date() not in days or moments[days.index(wall.date())] > now:
        return coming
    if not hour.part and wall.hour >= _LATE and wall.date() + timedelta(1) in days:
        return coming
    end = moment_of(datetime.combine(wall, time()) + hour.ends, zone)
    return _soon(now, wall, end) or coming


def _soon(now: datetime, wall: datetime, end: datetime) -> datetime | None:
    """The next whole hour that is not too near, or else halfway to `end`. None if that is past."""
    minutes = 60 - wall.minute if wall.minute <= 45 else 120 - wall.minute
    hour = now.replace(second=0, microsecond=0) + timedelta(minutes=minutes)
    halfway = now + (end - now) / 2
    choices = hour, halfway.replace(second=0, microsecond=0), halfway
    return next((moment for moment in choices if now < moment < end), None)
