"""Days counted from today, since a program reads the real clock. A run must not cross midnight."""

import re
from datetime import date, timedelta
from itertools import count

_FIELD = re.compile(r"\{day ([^:}]+)(?::([^}]+))?\}")


def with_days(text: str) -> str:
    """The text with a date for each field: `{day -3}`, `{day Friday}`, `{day 12}`, `{day 05-01}`.

    A format may follow, as in `{day +1:%A}`, or `args` for the arguments of `date`.
    """

    def written(field: re.Match[str]) -> str:
        day = _day(field[1])
        if field[2] == "args":
            return f"{day.year}, {day.month}, {day.day}"
        return format(day, field[2] or "")

    return _FIELD.sub(written, text)


def _day(name: str) -> date:
    """So many days from today, or the next day after today that has this name."""
    today = date.today()
    if name[0] in "+-":
        return today + timedelta(int(name))
    later = (today + timedelta(days) for days in count(1))
    return next(day for day in later if name in f"{day:%A %d %m-%d}".split())
