"""Days and times of day, as people type them in lower case."""

import re
from calendar import monthrange
from contextlib import suppress
from datetime import date, time, timedelta

from selfmod.errors import SetupError

WEEKDAYS = "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
NO_TIME = 'That has no time of day. Add one, all in quotes, as in "friday at 9".'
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


def take_time(text: str) -> tuple[list[time], str]:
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
        raise SetupError(NO_TIME)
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
    return [time(each, minute, second) for each in hours]


def weekday(word: str) -> int | None:
    """Monday is 0."""
    return _position(word, WEEKDAYS) if word[-4:] != "days" else _position(word[:-1], WEEKDAYS)


def _position(word: str, names: tuple[str, ...]) -> int | None:
    return next((at for at, name in enumerate(names) if word[2:] and name.startswith(word)), None)


def days_meant(text: str, today: date) -> list[date]:
    """In order: the first that is not past is meant. None, if the text names no day."""
    text = text.removeprefix("on ").removeprefix("the ")
    ahead = {"today": [0], "tomorrow": [1], "day after tomorrow": [2], "": [0, 1]}.get(text)
    if ahead is None and (day := weekday(re.sub("^(this|next) ", "", text))) is not None:
        ahead = _days_until(day, today, text.startswith("next "))
    if ahead:
        return [today + timedelta(days=each) for each in ahead]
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


def days_named(text: str, today: date) -> dict[str, date]:
    """The days that a sentence names from today. A weekday gives both the last and the next."""
    days = {}
    for word in re.findall(r"[a-z]+", text):
        if word in ("yesterday", "tomorrow"):
            days[word] = today + timedelta(1 if word == "tomorrow" else -1)
        elif word in WEEKDAYS:
            ahead = (WEEKDAYS.index(word) - today.weekday()) % 7
            days[f"last {word}"] = today + timedelta(ahead - 7)
            days[f"this coming {word}"] = today + timedelta(ahead or 7)
    return days


def periods_named(text: str, today: date) -> dict[str, tuple[date, date]]:
    """The first and last day of each week or month that a sentence names from today."""
    periods = {}
    for found in _PERIOD.finditer(text):
        word = found[1] or found[2]
        ahead = _AHEAD[word] if word in _AHEAD else -int(word)
        if "week" in found[0]:
            first = today + timedelta(weeks=ahead, days=-today.weekday())
            periods[found[0]] = first, first + timedelta(days=6)
        else:
            year, month = divmod(today.year * 12 + today.month - 1 + ahead, 12)
            first = date(year, month + 1, 1)
            periods[found[0]] = first, first.replace(day=monthrange(year, month + 1)[1])
    return periods


def whole_dates(text: str) -> list[date]:
    """Those that a sentence gives with their year."""
    dates = []
    for written in _WHOLE_DATE.findall(" ".join(text.replace(",", " ").split())):
        with suppress(SetupError):
            dates += days_meant(written, date.min)
    return dates


def _days_until(day: int, today: date, says_next: bool) -> list[int]:
    ahead = (day - today.weekday()) % 7
    if says_next and day > today.weekday():
        first, second = (today + timedelta(days=ahead + week) for week in (0, 7))
        name = WEEKDAYS[day].title()
        raise SetupError(f"Next {name} could be {first} or {second}. Write the date.")
    return [ahead or 7] if says_next else [ahead, ahead + 7]


def _days_numbered(day: int, today: date) -> list[date]:
    coming = (today + timedelta(days=ahead) for ahead in range(63))
    return [each for each in coming if each.day == day]


def _dates(text: str, years: list[int], month: int, day: int) -> list[date]:
    dates = []
    for year in years:
        with suppress(ValueError):
            dates.append(date(year, month, day))
    if not dates:
        raise SetupError(f"There is no such day as {text}. Check the calendar.")
    return dates
