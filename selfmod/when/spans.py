"""Lengths of time, such as "an hour and a half" or "2 months"."""

import re
from calendar import monthrange
from datetime import date, timedelta
from typing import NamedTuple, TypeVar

D = TypeVar("D", bound=date)
DAY = 86_400


class Span(NamedTuple):
    """Months and days go by the calendar. Seconds are elapsed time, whatever the clocks do."""

    months: int = 0
    days: int = 0
    seconds: int = 0

    def added_to(self, start: D, sign: int = 1) -> D:
        """`start`, moved by the months and days. A 31st becomes the last day of a short month."""
        year, month = divmod(start.year * 12 + start.month - 1 + sign * self.months, 12)
        if not date.min.year <= year <= date.max.year:
            raise OverflowError
        day = min(start.day, monthrange(year, month + 1)[1])
        return start.replace(year, month + 1, day) + timedelta(days=sign * self.days)


_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), Span(seconds=1)),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), Span(seconds=60)),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), Span(seconds=3_600)),
    **dict.fromkeys(("d", "day", "days"), Span(days=1)),
    **dict.fromkeys(("w", "wk", "wks", "week", "weeks"), Span(days=7)),
    **dict.fromkeys(("fortnight", "fortnights"), Span(days=14)),
    **dict.fromkeys(("mo", "month", "months"), Span(months=1)),
    **dict.fromkeys(("y", "yr", "yrs", "year", "years"), Span(months=12)),
}
_FRACTIONS = (
    (r"\ban? (?=[a-z]+ and a half)", "1 "),
    (r"(\d+) and a half ([a-z]+)", r"\1.5 \2"),
    (r"(\d+) ([a-z]+) and a half", r"\1.5 \2"),
    (r"\b(?:a )?half(?: an?)?[ -]", "0.5 "),
    (r"\b3 quarters of an? ", "0.75 "),
    (r"\b(?:a )?quarter(?: of)?(?: an?)? ", "0.25 "),
    (r"(?<=\d)(h| hours?) ?([0-5]\d)$", r"h\2m"),
)
_TERM = re.compile(r"(\d{1,6}(?:\.\d+)?|an?\b)? ?([a-z]+)(?: and | |$|(?=\d))")


def span_of(text: str) -> Span | None:
    """The length of time that the whole text spells, if it is more than none."""
    for pattern, decimal in _FRACTIONS:
        text = re.sub(pattern, decimal, text)
    months, days, seconds, at = 0.0, 0.0, 0.0, 0
    while found := _TERM.match(text, at):
        amount, unit = found[1], _UNITS.get(found[2])
        # "every hour" leaves out the amount. In "every day 30 minutes", nothing is added up.
        stands_alone = not at and (found[0] == text or found[0].endswith(" and "))
        if not unit or not (amount or (stands_alone and not found[2].endswith("s"))):
            return None
        count = float(amount) if amount and amount[0].isdigit() else 1
        months, days = months + count * unit.months, days + count * unit.days
        seconds, at = seconds + count * unit.seconds, found.end()
    seconds += days * DAY
    is_by_calendar = not seconds % DAY and re.search(r"(d|days?|w|wks?|weeks?|nights?)$", text)
    days, seconds = (seconds // DAY, 0) if is_by_calendar else (0, seconds)
    span = Span(int(months), int(days), round(seconds))
    is_exact = not months % 1 and not (months and seconds)
    return span if at == len(text) and is_exact and any(span) else None
