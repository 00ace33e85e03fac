"""Days gone by: where a stretch such as "last month" begins, and days such as "yesterday"."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta

from selfmod.errors import SetupError
from selfmod.when.days import days_meant, start_of
from selfmod.when.reader import MAX_CHARACTERS
from selfmod.when.words import WEEKDAY, respelled, weekday_of

_DAYS = {"day": 1, "week": 7}
_AGO = r"(?:(?:the )?(?:last|past) )?(\d{1,5}|an?) (day|week)s?(?: ago)?"
_TIMEDELTA = r"(?:(\d{1,5}) days?, )?(\d+):(\d\d):[\d.]+"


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
    text = respelled(written) if len(written) <= MAX_CHARACTERS else ""
    if text in ("today", "yesterday"):
        return today - timedelta(text == "yesterday")
    with suppress(OverflowError):
        days = days_meant(text, today) if re.search(r"\d{4}", text) else []
        return days[0] if days and days[0] <= today else None
    return None


def _since_in_words(text: str, now: datetime) -> datetime | None:
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    if text in ("today", "yesterday"):
        return today - timedelta(text == "yesterday")
    if period := re.fullmatch(r"(this|last) (week|month|year)", text):
        return datetime.combine(start_of(period[2], -(period[1] == "last"), now.date()), time())
    if ago := re.fullmatch(_AGO, text):
        return today - timedelta(_DAYS[ago[2]] * (int(ago[1]) if ago[1].isdigit() else 1))
    if span := re.fullmatch(_TIMEDELTA, text):
        return now - timedelta(int(span[1] or 0), hours=int(span[2]), minutes=int(span[3]))
    if re.fullmatch(WEEKDAY, text):
        return today - timedelta((today.weekday() - weekday_of(text)) % 7)
    return None
