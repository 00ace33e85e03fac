"""Reading WHEN. Whatever could mean two things is refused, with both."""

import re
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

from selfmod.errors import SetupError
from selfmod.times.days import NO_TIME, days_meant, take_time, weekday
from selfmod.times.timing import Timing, next_by_cron
from selfmod.times.zones import machine_zone, moment_of, shown, wall_clock, zone_named

_ZONE = re.compile(r"(?:\bin )?(?<!\S)\(?([a-z]+/[a-z][\w/+-]*|utc|gmt)\)?(?!\S)", re.IGNORECASE)
_CRON = re.compile(r"@\w+|([\d*][\d*/,-]* ){2}[\d*l]\S*( \S+){1,3}")
_SPAN = re.compile(r"(\d{1,6}(?:\.\d+)?|an?\b|one\b|half an?\b)? ?([a-z]+)(?: and | |$|(?=\d))")
_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3_600),
    **dict.fromkeys(("d", "day", "days"), 86_400),
    **dict.fromkeys(("w", "week", "weeks"), 604_800),
}
_DAY = _UNITS["day"]
_GROUPS = {"": "*", "day": "*", "weekday": "1-5", "weekend": "6,0"}
_EXAMPLES = (
    'Write it in quotes, like "tomorrow at 9", "in 20 minutes", "2027-01-03 09:00", '
    '"every weekday at 7", "every 15 minutes" or "30 8 * * 1-5". A zone is named like Europe/Paris.'
)


class _Unreadable(Exception):
    pass


def read_when(written: str, now: datetime) -> tuple[Timing, datetime]:
    """How it repeats, and its first run."""
    named = _ZONE.search(written)
    zone = zone_named(named[1]) if named else machine_zone()
    text = " ".join(_ZONE.sub("", written, count=1).lower().split())
    if _CRON.fullmatch(text):
        return Timing(zone, text), next_by_cron(text, zone, now)
    text = re.sub(r"([ap])\.m\.?", r"\1m", " ".join(text.replace(",", " ").split()))
    text = re.sub(r"^(daily|everyday)\b", "every day", re.sub("^hourly$", "every hour", text))
    text = re.sub(r"^(?:on )?(?=(?:\w+days|weekends)\b)", "every ", text)
    try:
        if re.search(r"\b(every|each)\b", text):
            return _repeating(text, zone, now)
        moment = _once(text, zone, now)
    except (_Unreadable, OverflowError):
        raise SetupError(f"Cannot read `{written}` as a time. {_EXAMPLES}") from None
    if moment <= now:
        raise SetupError(f"{shown(moment, zone)} is past. Give a later time.")
    return Timing(zone), moment


def _repeating(text: str, zone: ZoneInfo, now: datetime) -> tuple[Timing, datetime]:
    times, rest = take_time(text)
    rest = re.sub(r"^(every|each)\b ?", "", rest)
    if not times and 0 < (seconds := _seconds(rest)) < _DAY:
        start = now.replace(second=now.second if seconds % 60 else 0, microsecond=0)
        return Timing(zone, seconds=seconds), start + timedelta(seconds=seconds)
    days = _cron_days(rest)
    clock = _required(times)[0]
    if clock.second:
        raise SetupError(f"What repeats by the calendar runs on a whole minute: {clock:%H:%M}.")
    cron = f"{clock.minute} {clock.hour} {days}"
    return Timing(zone, cron), next_by_cron(cron, zone, now)


def _cron_days(text: str) -> str:
    if monthly := re.fullmatch(r"month on the (\d\d?)(?:st|nd|rd|th)?", text):
        if int(monthly[1]) > 28:
            raise SetupError('Not every month has that day. For the last, write "0 9 L * *".')
        return f"{monthly[1]} * *"
    if group := _GROUPS.get(text.removesuffix("s")):
        return f"* * {group}"
    days = [weekday(word) for word in text.removeprefix("week on ").split() if word != "and"]
    if None in days or not days:
        raise _Unreadable
    return "* * " + ",".join(str(day + 1) for day in days if day is not None)


def _once(text: str, zone: ZoneInfo, now: datetime) -> datetime:
    wall = wall_clock(now, zone).replace(microsecond=0)
    if stamp := re.fullmatch(r"\d{4}-\d\d-\d\d(t\d\d:.*| \d\d:[\d:]+(z|[+-][\d:]+))", text):
        return _stamped(stamp[0], zone)
    times, rest = take_time(text)
    span = re.fullmatch(r"in (.+)|(.+) from now", rest)
    if seconds := _seconds(span[1] or span[2]) if span else 0:
        if span and re.search(r"(d|days?|w|weeks?)$", span[1] or span[2]) and not seconds % _DAY:
            later = wall + timedelta(seconds=seconds)
            return moment_of(datetime.combine(later, times[0]) if times else later, zone)
        if not times:
            return now.replace(microsecond=0) + timedelta(seconds=seconds)
    if not (days := days_meant(rest, wall.date())) or not text:
        raise _Unreadable
    if rest and "midnight" in text:
        raise SetupError("Midnight could start or end that day. Write 00:00 or 23:59.")
    first, *evening = (datetime.combine(days[0], each) for each in _required(times))
    if evening and not rest and first <= wall < evening[0]:
        raise SetupError(
            f"That could be {evening[0]:%H:%M} today or {first:%H:%M} tomorrow. Write one of them."
        )
    moments = [moment_of(datetime.combine(day, times[0]), zone) for day in days]
    return next((each for each in moments if each > now), moments[-1])


def _stamped(text: str, zone: ZoneInfo) -> datetime:
    try:
        stamp = datetime.fromisoformat(text.upper())
    except ValueError:
        raise _Unreadable from None
    return stamp.astimezone(UTC) if stamp.tzinfo else moment_of(stamp, zone)


def _required(times: list[time]) -> list[time]:
    if not times:
        raise SetupError(NO_TIME)
    return times


def _seconds(text: str) -> int:
    """0 unless all of it is a length of time."""
    total, at = 0.0, 0
    while found := _SPAN.match(text, at):
        amount = found[1] or "a"
        if found[2] not in _UNITS or (not found[1] and found[2].endswith("s")):
            return 0
        number = float(amount) if amount[0].isdigit() else 0.5 if "half" in amount else 1
        total, at = total + number * _UNITS[found[2]], found.end()
    return round(total) if at == len(text) else 0
