"""Finding the times, days and periods that a whole sentence names."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from itertools import permutations

from selfmod.errors import SetupError
from selfmod.when.days import days_meant, start_of
from selfmod.when.reader import MAX_CHARACTERS, read_when
from selfmod.when.words import MONTH, TH, WEEKDAY, WEEKDAYS, AmbiguousTime, respelled

_WHOLE_DATE = r"\b(?:\d{4}-\d\d-\d\d|(?:[a-z]+ \d\w*|\d\w* (?:of )?[a-z]+) \d{4})\b"
_AHEAD = {"last": -1, "this": 0, "next": 1, "a": -1, "one": -1, "two": -2, "three": -3, "four": -4}
# Not "the last week of june", "this month last year" or "twenty two weeks ago".
_PERIOD = (
    r"(?<!the )\b(last|this|next) (?:week|month)\b(?! (?:of|last|next)\b)"
    r"|(?<!ty[ -])(?<!half )(?<![\w./])(a|one|two|three|four|\d\d?) (?:week|month)s? ago\b"
)

_MAX_WORDS, _LONGEST_TIME, _MAX_PIECES = 300, 14, 6
_WORD = re.compile(r"[^\s,;!?()\"]+")
# What is a time wherever it stands. "may", "sat", "2" and "20 minutes" are not.
_CERTAIN = (
    rf"\b(?:today|tonight|tomorrow|noon|midday|midnight|oclock|every|{'s?|'.join(WEEKDAYS)}s?)\b"
    rf"|\d ?[ap]m\b|\d:\d\d|\d-\d\d-\d|\b(?:this|next|coming|in the|end of|start of|half past) "
    rf"|\b(?:in|within|after) .*\b(?:sec|min|h|day|week|fortnight|month|year)|^in \d+[a-z]"
    rf"|\b(?:from now|quarter (?:to|past)|(?:on|at) (?:the )?(?:weekend|weekday))"
    rf"|\d{TH}? (?:of )?(?!may|mar\b){MONTH}\b|\b{MONTH} (?:the )?\d|\d{TH} (?:of )?may"
)
# What is a time only where a clause ends: "at 5", but not "at 5 Mill Lane" or "the daily paper".
_LIKELY = (
    rf"^(?:at|around|by|on|in|before|after) |^for \d+ \d\d$|^for the \d+{TH}$|^later$"
    rf"|ly\b|^week(?:day|end)s|\d (?:past|may)\b|\b{WEEKDAY} at "
)
# As in "tomorrow, 5 people are coming".
_COUNT = r"(?:day|tomorrow|tonight|morning|afternoon|evening|night|week) \d+$"
_CLAUSE = re.compile(
    r"(?:to|that|about|and|so|for|of|on|in|at|with|if|when|please|remind|i|we|every|this|next)\b"
    r"|today|tonight|tomorrow|[a-z]+day\b|[^\w\s$%]|$",
    re.IGNORECASE,
)


def time_named(sentence: str, now: datetime) -> str:
    """The longest part of a request that names a time to come, even an ambiguous one, or "".

    A day and an hour that stand apart are joined. Only the first 300 words are searched.
    """
    pieces = sorted(_pieces(sentence, now), key=len, reverse=True)[:_MAX_PIECES]
    pieces.sort(key=sentence.find)
    joined = [" ".join(pair) for pair in permutations(pieces, 2)]
    return max((text for text in pieces + joined if _is_time(text, now)), key=len, default="")


def _pieces(sentence: str, now: datetime) -> list[str]:
    """Each run of words that is a time by itself, taken as long as it goes."""
    words = [word for word, _ in zip(_WORD.finditer(sentence), range(_MAX_WORDS), strict=False)]
    pieces, start = [], 0
    while start < len(words):
        for end in range(min(len(words), start + _LONGEST_TIME), start, -1):
            text = sentence[words[start].start() : words[end - 1].end()].rstrip(".:")
            after = sentence[words[start].start() + len(text) :][:40].lstrip(" ")
            if _looks_like_time(text, after) and _is_time(text, now):
                if not start or words[start - 1][0].lower() not in ("last", "yesterday"):
                    pieces.append(" ".join(text.split()))
                start = end - 1
                break
        start += 1
    return pieces


def _looks_like_time(written: str, after: str) -> bool:
    text = respelled(written[:MAX_CHARACTERS])
    if re.search(rf"\d{TH}$", text) and after.startswith("of "):  # "for the first of my talks"
        return False
    if _CLAUSE.match(after):
        return bool(re.search(_CERTAIN, text) or re.search(_LIKELY, text))
    return bool(re.search(_CERTAIN, text)) and not re.search(_COUNT, text)


def _is_time(text: str, now: datetime) -> bool:
    try:
        read_when(text, now)
    except SetupError as error:
        return isinstance(error, AmbiguousTime)
    return True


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
    for found in re.finditer(_PERIOD, text):
        word, unit = found[1] or found[2], "week" if "week" in found[0] else "month"
        ahead = _AHEAD[word] if word in _AHEAD else -int(word)
        last = start_of(unit, ahead + 1, today) - timedelta(days=1)
        periods[found[0]] = start_of(unit, ahead, today), last
    return periods


def whole_dates(text: str) -> list[date]:
    """The dates that a sentence gives with their year."""
    dates = []
    for written in re.findall(_WHOLE_DATE, " ".join(text.replace(",", " ").split())):
        with suppress(SetupError):
            dates += days_meant(written, date.min)
    return dates
