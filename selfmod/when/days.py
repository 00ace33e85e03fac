"""Days to come, such as "friday", "the first of next month" or "2 days before march 4"."""

import re
from calendar import monthrange
from collections.abc import Callable
from contextlib import suppress
from datetime import date, timedelta

from selfmod.errors import SetupError
from selfmod.when.spans import Span, span_of
from selfmod.when.words import MONTH, TH, WEEKDAY, AmbiguousTime, month_of, weekday_of

_FRIDAY, _SATURDAY = 4, 5
_LATELY = timedelta(days=31)
_YEAR = r"(?: (?:of )?(?P<year>\d{4}|this year|next year))?"
_A_MONTH = rf"(?:(?P<which>the|this|next) month|month|(?P<month>{MONTH}){_YEAR})"
_NUMBER = rf"(?P<day>\d\d?){TH}?"
_START, _END = "(?:start|beginning|1st day) of", "(?:end|last day) of"


def days_meant(text: str, today: date) -> list[date]:
    """The days that the text could mean, in order: the first that is not past is meant."""
    text = re.sub(r"^(?:(?:on|by|for|due|over|at|around|some ?time) )*(?:the )?", "", text)
    for pattern, read in _FORMS:
        if (found := re.fullmatch(pattern, text)) and (days := read(found, today)):
            return days
    return []


def start_of(unit: str, ahead: int, today: date) -> date:
    """The first day of the week, month or year that is `ahead` of today's. Weeks start Monday."""
    if unit == "week":
        return today + timedelta(weeks=ahead, days=-today.weekday())
    if unit == "month":
        return Span(months=ahead).added_to(today.replace(day=1))
    return date(today.year + ahead, 1, 1)


def which_day(first: date, second: date) -> AmbiguousTime:
    """The question that asks which of two days is meant."""
    both = [
        f"{day:%A} {day.day} {day:%B}" + (f" {day.year}" if first.year != second.year else "")
        for day in (first, second)
    ]
    return AmbiguousTime(f"Do you mean {both[0]} or {both[1]}?", f"Write {first} or {second}.")


def require_one_day(text: str, days: list[date], today: date) -> None:
    """Ask about a day, given with no time, if it may as well be today or a day just gone."""
    if days[0] == today and re.fullmatch(f"(on )?{WEEKDAY}", text):
        raise which_day(today, days[1])
    if len(days) == 2 and today - _LATELY <= days[0] < today and re.search(rf"\b{MONTH}\b", text):
        raise which_day(*days)


def _near(found: re.Match[str], today: date) -> list[date]:
    ahead = 0 if "today" in found[0] else 2 if "after" in found[0] else 1
    return [today + timedelta(ahead)]


def _weekday(found: re.Match[str], today: date) -> list[date]:
    day = weekday_of(found["weekday"])
    first = today + timedelta((day - today.weekday()) % 7)
    second = first + timedelta(7)
    if found["which"] == "next" and day > today.weekday():
        raise which_day(first, second)
    return [second] if found["which"] in ("next", "coming") and first == today else [first, second]


def _weekday_of_week(found: re.Match[str], today: date) -> list[date]:
    monday = start_of("week", found["which"] == "next", today)
    return [monday + timedelta(weekday_of(found["weekday"]))]


def _weekend(found: re.Match[str], today: date) -> list[date]:
    saturday = start_of("week", 0, today) + timedelta(_SATURDAY)
    if found["which"] == "next":
        if today < saturday:
            raise which_day(saturday, saturday + timedelta(7))
        saturday += timedelta(7)
    return [saturday, saturday + timedelta(1)]


def _week(found: re.Match[str], today: date) -> list[date]:
    is_next = found["which"] == "next"
    at_end = found["edge"].startswith(("end", "later")) if found["edge"] else not is_next
    monday = start_of("week", is_next or not (at_end or found["which"] == "this"), today)
    return [monday + timedelta(day) for day in (range(_FRIDAY, 7) if at_end else [0])]


def _year(found: re.Match[str], today: date) -> list[date]:
    year = today.year + (found["which"] == "next")
    return [date(year, 12, 31) if found[0].startswith(("end", "last")) else date(year, 1, 1)]


def _months(found: re.Match[str], today: date) -> list[date]:
    """The first day of each month that a match of _A_MONTH could mean."""
    named = found.groupdict()
    if not named.get("month"):
        ahead = {"next": [1], "this": [0]}.get(named.get("which") or "", [0, 1, 2])
        return [start_of("month", months, today) for months in ahead]
    ahead = {None: [0, 1], "this year": [0], "next year": [1]}.get(named["year"], [])
    years = [today.year + more for more in ahead] or [int(named["year"]) or 1]
    return [date(year, month_of(named["month"]), 1) for year in years]


def _in_month(found: re.Match[str], today: date) -> list[date]:
    months = _months(found, today)
    if found[0].startswith(("end", "last", "this", "later")):
        return _to_come([_last_of(month) for month in months], today)
    if found[0].startswith("mid"):
        return _to_come([month.replace(day=15) for month in months], today)
    if found[0].startswith("in ") and months[0] < today <= _last_of(months[0]):
        raise AmbiguousTime(f"Which day in {today:%B} do you mean?", "Write the date.")
    return _to_come(months, today)


def _nth_weekday(found: re.Match[str], today: date) -> list[date]:
    days = []
    for month in _months(found, today):
        whole = (month + timedelta(day) for day in range(_last_of(month).day))
        such = [day for day in whole if day.weekday() == weekday_of(found["weekday"])]
        days.append(such[-1 if found["nth"] == "last" else int(found["nth"][0]) - 1])
    return _to_come(days, today)


def _numbered(found: re.Match[str], today: date) -> list[date]:
    day = int(found["day"])
    months = [month for month in _months(found, today) if 1 <= day <= _last_of(month).day]
    days = _existing([month.replace(day=day) for month in months], found[0])
    return [today] if today in days and found.groupdict().get("month") else days


def _iso(found: re.Match[str], today: date) -> list[date]:
    return _existing(_dates([int(found[1])], int(found[2]), int(found[3])), found[0])


def _in_figures(found: re.Match[str], today: date) -> list[date]:
    one, other, year = int(found["one"]), int(found["other"]), found["year"]
    years = [int(year) + 2000 * (len(year) == 2)] if year else [today.year, today.year + 1]
    day_first, month_first = _dates(years, other, one), _dates(years, one, other)
    if day_first and month_first and one != other:
        raise which_day(_to_come(day_first, today)[0], _to_come(month_first, today)[0])
    return _to_come(_existing(day_first or month_first, found[0]), today)


def _weekday_and_date(found: re.Match[str], today: date) -> list[date]:
    if not (days := _to_come(days_meant(found["date"], today), today)):
        return []
    if off := (weekday_of(found["weekday"]) - days[0].weekday() + 3) % 7 - 3:
        raise which_day(days[0], days[0] + timedelta(off))
    return days[:1]


def _counted(found: re.Match[str], today: date) -> list[date]:
    span = span_of(found["span"])
    if not span or span.seconds:
        return []
    days = _to_come(days_meant(found["day"], today), today)
    if found["way"] == "after" and re.search("(week|month|year|weekend)$", found["day"]):
        return []  # after its first day, or its last?
    return [span.added_to(day, -1 if found["way"] == "before" else 1) for day in days[:1]]


def _last_of(month: date) -> date:
    return month.replace(day=monthrange(month.year, month.month)[1])


def _to_come(days: list[date], today: date) -> list[date]:
    """The first of the days that is not past, or else the last."""
    return [day for day in days if day >= today][:1] or days[-1:]


def _dates(years: list[int], month: int, day: int) -> list[date]:
    dates = []
    for year in years:
        with suppress(ValueError):
            dates.append(date(year, month, day))
    return dates


def _existing(days: list[date], text: str) -> list[date]:
    if not days:
        raise SetupError(f"There is no such day as {text}. Check the calendar.")
    return days


_FORMS: tuple[tuple[str, Callable[[re.Match[str], date], list[date]]], ...] = (
    (r"(?:later )?today|tomorrow|day after tomorrow", _near),
    (rf"(?:(?P<which>this|next|coming) )?(?P<weekday>{WEEKDAY})", _weekday),
    (rf"(?P<weekday>{WEEKDAY}) (?:of )?(?P<which>this|next) week", _weekday_of_week),
    (rf"(?P<which>this|next) week (?:on )?(?P<weekday>{WEEKDAY})", _weekday_of_week),
    (r"(?:(?P<which>this|next|coming) )?weekend", _weekend),
    (r"(?:(?P<edge>later|early) )?(?P<which>this|next) week", _week),
    (rf"(?P<edge>{_START}|end of) (?:(?P<which>the|this|next) )?week", _week),
    (r"week after next", lambda _, today: [start_of("week", 2, today)]),
    (rf"(?:{_END} (?:the |this )?|(?:{_END} |{_START} )?(?P<which>next) )year", _year),
    (r"(?:later (?=this))?(?P<which>this|next) month", _in_month),
    (rf"(?:{_START} |{_END} |middle of |mid[ -]){_A_MONTH}", _in_month),
    (rf"in (?P<month>{MONTH}){_YEAR}", _in_month),
    (rf"(?P<nth>[1-4]{TH}|last) (?P<weekday>{WEEKDAY}) (?:of|in) {_A_MONTH}", _nth_weekday),
    (rf"(?P<day>\d\d?){TH}", _numbered),
    (rf"(?P<day>\d\d?){TH} (?:of )?(?P<which>the|this|next) month", _numbered),
    (rf"(?P<which>this|next) month on the {_NUMBER}", _numbered),
    (rf"{_NUMBER} (?:of )?(?P<month>{MONTH}){_YEAR}", _numbered),
    (rf"(?P<month>{MONTH}) (?:the )?{_NUMBER}{_YEAR}", _numbered),
    (r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", _iso),
    (
        r"(?P<one>\d\d?)(?=/|.*[.-].*[.-])[./-](?P<other>\d\d?)(?:[./-](?P<year>\d\d|\d{4})?)?",
        _in_figures,
    ),
    (rf"(?:this |next |coming )?(?P<weekday>{WEEKDAY}) (?P<date>.*\d.*)", _weekday_and_date),
    (r"(?:in )?(?P<span>.+?) (?P<way>before|after|from) (?P<day>.+)", _counted),
    (
        rf"(?P<span>\w+ (?:weeks?|fortnight)) (?P<way>on |)(?P<day>today|tomorrow|{WEEKDAY})",
        _counted,
    ),
)
