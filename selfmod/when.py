"""Reading times as people say them: when something is due, and which past days are meant.

Whatever could mean two things is refused, with both.
"""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from selfmod.errors import SetupError
from selfmod.timing import (
    Timing,
    machine_zone,
    moment_of,
    next_by_cron,
    shown,
    wall_clock,
    zone_named,
)

# Days and times of day, in lower case.
_WEEKDAYS = "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_NO_TIME = 'That has no time of day. Add one, all in quotes, as in "friday at 9".'
_HALVES = {"morning": "am", "afternoon": "pm", "evening": "pm", "night": "pm", "tonight": "pm"}
_PART_OF_DAY = re.compile(rf"\b(?:in the |this |at )?({'|'.join(_HALVES)})\b")
_WHOLE_DATE = re.compile(r"\b(?:\d{4}-\d\d-\d\d|(?:[a-z]+ \d\w*|\d\w* (?:of )?[a-z]+) \d{4})\b")
_AHEAD = {"last": -1, "this": 0, "next": 1, "a": -1, "one": -1, "two": -2, "three": -3, "four": -4}
# Not "the last week of june", "this month last year" or "twenty two weeks ago".
_PERIOD = re.compile(
    r"(?<!the )\b(last|this|next) (?:week|month)\b(?! (?:of|last|next)\b)"
    r"|(?<!ty[ -])(?<!half )(?<![\w./])(a|one|two|three|four|\d\d?) (?:week|month)s? ago\b"
)
_HOUR = r"(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d))?)?"
_TIMES = (
    rf"(?:\bat )?(?<![\w:./-]){_HOUR} ?(?P<half>[ap]m)\b",
    rf"(?:\bat |(?<![\w:./-])(?=\d\d?:)){_HOUR}(?: o'?clock)?(?![\w:./-])(?P<half>)",
    rf"^(?:(?:today|tomorrow|every day|\w+day) )?(?=\d\d?$)\b{_HOUR}(?P<half>)",
)

# When something is due.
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

# Where a past stretch begins.
_DAYS = {"day": 1, "week": 7}
_AGO = re.compile(r"(?:(?:the )?(?:last|past) )?(\d{1,5}|an?) (day|week)s?(?: ago)?")
_TIMEDELTA = re.compile(r"(?:(\d{1,5}) days?, )?(\d+):(\d\d):[\d.]+")


class _Unreadable(Exception):
    """The text is none of the forms that WHEN takes."""


def read_when(written: str, now: datetime) -> tuple[Timing, datetime]:
    """How a WHEN such as "every friday at 9" repeats, and its first run."""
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


def read_since(written: str, now: datetime) -> datetime:
    """The moment, in local time, at which a past stretch such as "last month" begins."""
    text, now = " ".join(written.lower().split()), now.astimezone().replace(tzinfo=None)
    with suppress(ValueError, OverflowError):
        return (_since_in_words(text, now) or datetime.fromisoformat(text.upper())).astimezone()
    raise SetupError(
        f'Cannot read `{written}` as a time in the past. Give a date, or "today", "this week", '
        '"last month", "monday" or "3 days ago".'
    )


def day_gone(written: str, today: date) -> date | None:
    """Today or an earlier day, if the words name one beyond doubt."""
    text = " ".join(written.lower().replace(",", " ").split())
    if text in ("today", "yesterday"):
        return today - timedelta(text == "yesterday")
    days = _days_meant(text, today) if re.search(r"\d{4}", text) else []
    return days[0] if days and days[0] <= today else None


def days_named(text: str, today: date) -> dict[str, date]:
    """The days that a sentence names from today. A weekday gives both the last and the next."""
    days = {}
    for word in re.findall(r"[a-z]+", text):
        if word in ("yesterday", "tomorrow"):
            days[word] = today + timedelta(1 if word == "tomorrow" else -1)
        elif word in _WEEKDAYS:
            ahead = (_WEEKDAYS.index(word) - today.weekday()) % 7
            days[f"last {word}"] = today + timedelta(ahead - 7)
            days[f"this coming {word}"] = today + timedelta(ahead or 7)
    return days


def periods_named(text: str, today: date) -> dict[str, tuple[date, date]]:
    """The first and last day of each week or month that a sentence names from today."""
    periods = {}
    for found in _PERIOD.finditer(text):
        word, unit = found[1] or found[2], "week" if "week" in found[0] else "month"
        ahead = _AHEAD[word] if word in _AHEAD else -int(word)
        last = _start_of(unit, ahead + 1, today) - timedelta(days=1)
        periods[found[0]] = _start_of(unit, ahead, today), last
    return periods


def whole_dates(text: str) -> list[date]:
    """The dates that a sentence gives with their year."""
    dates = []
    for written in _WHOLE_DATE.findall(" ".join(text.replace(",", " ").split())):
        with suppress(SetupError):
            dates += _days_meant(written, date.min)
    return dates


def _repeating(text: str, zone: ZoneInfo, now: datetime) -> tuple[Timing, datetime]:
    times, rest = _take_time(text)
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
    """The last three fields of a cron expression, for the days that the text names."""
    if monthly := re.fullmatch(r"month on the (\d\d?)(?:st|nd|rd|th)?", text):
        if int(monthly[1]) > 28:
            raise SetupError('Not every month has that day. For the last, write "0 9 L * *".')
        return f"{monthly[1]} * *"
    if group := _GROUPS.get(text.removesuffix("s")):
        return f"* * {group}"
    days = [_weekday(word) for word in text.removeprefix("week on ").split() if word != "and"]
    if None in days or not days:
        raise _Unreadable
    return "* * " + ",".join(str(day + 1) for day in days if day is not None)


def _once(text: str, zone: ZoneInfo, now: datetime) -> datetime:
    wall = wall_clock(now, zone).replace(microsecond=0)
    if stamp := re.fullmatch(r"\d{4}-\d\d-\d\d(t\d\d:.*| \d\d:[\d:]+(z|[+-][\d:]+))", text):
        return _stamped(stamp[0], zone)
    times, rest = _take_time(text)
    span = re.fullmatch(r"in (.+)|(.+) from now", rest)
    if seconds := _seconds(span[1] or span[2]) if span else 0:
        if span and re.search(r"(d|days?|w|weeks?)$", span[1] or span[2]) and not seconds % _DAY:
            later = wall + timedelta(seconds=seconds)
            return moment_of(datetime.combine(later, times[0]) if times else later, zone)
        if not times:
            return now.replace(microsecond=0) + timedelta(seconds=seconds)
    if not (days := _days_meant(rest, wall.date())) or not text:
        raise _Unreadable
    if rest and "midnight" in text:
        raise SetupError("Midnight could start or end that day. Write 00:00 or 23:59.")
    first, *evening = (datetime.combine(days[0], clock) for clock in _required(times))
    if evening and not rest and first <= wall < evening[0]:
        raise SetupError(
            f"That could be {evening[0]:%H:%M} today or {first:%H:%M} tomorrow. Write one of them."
        )
    moments = [moment_of(datetime.combine(day, times[0]), zone) for day in days]
    return next((moment for moment in moments if moment > now), moments[-1])


def _stamped(text: str, zone: ZoneInfo) -> datetime:
    try:
        stamp = datetime.fromisoformat(text.upper())
    except ValueError:
        raise _Unreadable from None
    return stamp.astimezone(UTC) if stamp.tzinfo else moment_of(stamp, zone)


def _required(times: list[time]) -> list[time]:
    if not times:
        raise SetupError(_NO_TIME)
    return times


def _seconds(text: str) -> int:
    """The length of time that the whole text spells, or else 0."""
    total, at = 0.0, 0
    while found := _SPAN.match(text, at):
        amount = found[1] or "a"
        if found[2] not in _UNITS or (not found[1] and found[2].endswith("s")):
            return 0
        number = float(amount) if amount[0].isdigit() else 0.5 if "half" in amount else 1
        total, at = total + number * _UNITS[found[2]], found.end()
    return round(total) if at == len(text) else 0


def _since_in_words(text: str, now: datetime) -> datetime | None:
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    if text in ("today", "yesterday"):
        return today - timedelta(text == "yesterday")
    if period := re.fullmatch(r"(this|last) (week|month|year)", text):
        return datetime.combine(_start_of(period[2], _AHEAD[period[1]], now.date()), time())
    if ago := _AGO.fullmatch(text):
        return today - timedelta(_DAYS[ago[2]] * (int(ago[1]) if ago[1].isdigit() else 1))
    if span := _TIMEDELTA.fullmatch(text):
        return now - timedelta(int(span[1] or 0), hours=int(span[2]), minutes=int(span[3]))
    if (day := _weekday(text)) is not None:
        return today - timedelta((today.weekday() - day) % 7)
    return None


def _start_of(unit: str, ahead: int, today: date) -> date:
    """The first day of the week, month or year that is `ahead` of today's. Weeks start Monday."""
    if unit == "week":
        return today + timedelta(weeks=ahead, days=-today.weekday())
    if unit == "month":
        year, month = divmod(today.year * 12 + today.month - 1 + ahead, 12)
        return date(year, month + 1, 1)
    return date(today.year + ahead, 1, 1)


def _take_time(text: str) -> tuple[list[time], str]:
    """Each time that the text could mean, the likeliest first, and the text without it."""
    half = ""
    text = re.sub(r"\bnoon\b|\bmidday\b", "12pm", text).replace("midnight", "12am")
    if part := _PART_OF_DAY.search(text):
        half, is_today = _HALVES[part[1]], part[0].startswith(("this", "tonight"))
        text = " ".join(text.replace(part[0], "today" if is_today else "").split())
    for pattern in _TIMES:
        if found := re.search(pattern, text):
            before = re.sub(r"\bat $", "", text[: found.start("hour")])
            if part and part[1].endswith("night") and not 6 <= int(found["hour"]) % 12 <= 11:
                raise SetupError("That may be after midnight. Give the day and, say, 01:00.")
            return _readings(found, half), " ".join([*before.split(), *text[found.end() :].split()])
    if part:
        raise SetupError(_NO_TIME)
    return [], text


def _readings(found: re.Match[str], part_of_day: str) -> list[time]:
    hour, minute, second = (int(found[name] or 0) for name in ("hour", "minute", "second"))
    if hour > (12 if found["half"] else 23) or minute > 59 or second > 59:
        raise SetupError(f"`{found[0]}` is no time of day. Write one such as 17:30 or 5:30pm.")
    if half := found["half"] or part_of_day:
        hours = [hour if hour > 12 else hour % 12 + (12 if half == "pm" else 0)]
    elif found["hour"][0] == "0" or hour >= 12:
        hours = [hour]
    elif hour < 7:
        written = f"{hour}:{minute:02}" if minute else hour
        raise SetupError(f"{written} could be early or late. Write {written}am or {written}pm.")
    else:
        hours = [hour, hour + 12]
    return [time(reading, minute, second) for reading in hours]


def _weekday(word: str) -> int | None:
    """The number of a weekday's name, abbreviation or plural. Monday is 0."""
    return _position(word, _WEEKDAYS) if word[-4:] != "days" else _position(word[:-1], _WEEKDAYS)


def _position(word: str, names: tuple[str, ...]) -> int | None:
    return next((at for at, name in enumerate(names) if word[2:] and name.startswith(word)), None)


def _days_meant(text: str, today: date) -> list[date]:
    """The days that the text could mean, in order: the first that is not past is meant."""
    text = text.removeprefix("on ").removeprefix("the ")
    ahead = {"today": [0], "tomorrow": [1], "day after tomorrow": [2], "": [0, 1]}.get(text)
    if ahead is None and (day := _weekday(re.sub("^(this|next) ", "", text))) is not None:
        ahead = _days_until(day, today, text.startswith("next "))
    if ahead:
        return [today + timedelta(days=days) for days in ahead]
    if found := re.fullmatch(r"(\d{4})[-/](\d\d?)[-/](\d\d?)", text):
        return _dates(text, [int(found[1])], int(found[2]), int(found[3]))
    if re.fullmatch(r"\d\d?[./-]\d\d?([./-]\d*)?", text):
        raise SetupError(f"In {text} the day or the month could be first. Write it as 2027-01-31.")
    number = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
    if found := re.fullmatch(r"(\d\d?)(?:st|nd|rd|th)", text):
        return _days_numbered(int(found[1]), today)
    for order in (rf"(?P<month>[a-z]+) {number}", rf"{number} (?:of )?(?P<month>[a-z]+)"):
        found = re.fullmatch(rf"{order}(?: (?P<year>\d{{4}}))?", text)
        if found and (month := _position(found["month"], _MONTHS)) is not None:
            years = [int(found["year"])] if found["year"] else [today.year, today.year + 1]
            dates = _dates(text, years, month + 1, int(found["day"]))
            return [today] if today in dates else dates
    return []


def _days_until(day: int, today: date, says_next: bool) -> list[int]:
    ahead = (day - today.weekday()) % 7
    if says_next and day > today.weekday():
        first, second = (today + timedelta(days=ahead + week) for week in (0, 7))
        name = _WEEKDAYS[day].title()
        raise SetupError(f"Next {name} could be {first} or {second}. Write the date.")
    return [ahead or 7] if says_next else [ahead, ahead + 7]


def _days_numbered(day: int, today: date) -> list[date]:
    coming = (today + timedelta(days=ahead) for ahead in range(63))
    return [later for later in coming if later.day == day]


def _dates(text: str, years: list[int], month: int, day: int) -> list[date]:
    dates = []
    for year in years:
        with suppress(ValueError):
            dates.append(date(year, month, day))
    if not dates:
        raise SetupError(f"There is no such day as {text}. Check the calendar.")
    return dates
