"""Reading where a stretch of the past begins."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta

from selfmod.errors import SetupError
from selfmod.times.days import days_meant, weekday

_DAYS = {"day": 1, "week": 7}
_AGO = re.compile(r"(?:(?:the )?(?:last|past) )?(\d{1,5}|an?) (day|week)s?(?: ago)?")
_TIMEDELTA = re.compile(r"(?:(\d{1,5}) days?, )?(\d+):(\d\d):[\d.]+")


def read_since(written: str, now: datetime) -> datetime:
    """In local time. A week starts on Monday."""
    text, now = " ".join(written.lower().split()), now.astimezone().replace(tzinfo=None)
    with suppress(ValueError, OverflowError):
        return (_in_words(text, now) or datetime.fromisoformat(text.upper())).astimezone()
    raise SetupError(
        f'Cannot read `{written}` as a time in the past. Give a date, or "today", "this week", '
        '"last month", "monday" or "3 days ago".'
    )


def day_gone(written: str, today: date) -> date | None:
    """Today or an earlier day, if the words name one beyond doubt."""
    text = " ".join(written.lower().replace(",", " ").split())
    if text in ("today", "yesterday"):
        return today - timedelta(text == "yesterday")
    days = days_meant(text, today) if re.search(r"\d{4}", text) else []
    return days[0] if days and days[0] <= today else None


def _in_words(text: str, now: datetime) -> datetime | None:
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    week, month = today - timedelta(today.weekday()), today.replace(day=1)
    named = {
        "today": today,
        "yesterday": today - timedelta(1),
        "this week": week,
        "last week": week - timedelta(7),
        "this month": month,
        "last month": (month - timedelta(1)).replace(day=1),
        "this year": month.replace(month=1),
        "last year": month.replace(year=now.year - 1, month=1),
    }
    if ago := _AGO.fullmatch(text):
        return today - timedelta(_DAYS[ago[2]] * (int(ago[1]) if ago[1].isdigit() else 1))
    if span := _TIMEDELTA.fullmatch(text):
        return now - timedelta(int(span[1] or 0), hours=int(span[2]), minutes=int(span[3]))
    if (day := weekday(text)) is not None:
        return today - timedelta((today.weekday() - day) % 7)
    return named.get(text)
