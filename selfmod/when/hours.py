"""Times of day, such as "half past six" or "in the evening", and parting them from the day."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import NamedTuple

from selfmod.errors import SetupError
from selfmod.when.words import AmbiguousTime


class _Part(NamedTuple):
    hour: int  # that it stands for
    ends: int
    half: str


_PARTS = {
    "": _Part(9, 24, ""),
    "morning": _Part(9, 12, "am"),
    "lunchtime": _Part(12, 14, ""),
    "afternoon": _Part(15, 18, "pm"),
    "end of day": _Part(17, 24, "pm"),
    "evening": _Part(18, 24, "pm"),
    "night": _Part(20, 24, "pm"),
    "tonight": _Part(20, 24, "pm"),
}
_PART = (
    r"\b(?:(?:in|during) the |(?P<today>(?:later )?this )|at |by |around |later (?=tonight))?"
    r"(?:(?!(?<=\d )\w+s\b)(?P<name>morning|afternoon|evening|night|tonight)s?"
    r"|(?P<lunch>lunch(?: ?time)?)"
    r"|(?:the )?end of (?:the )?day|eod)\b"
)
_CLOCK = (
    r"(?P<at>(?:at |by |for )?(?:around |about |approximately )|at |by )?"
    r"(?:(?:a )?(?P<by>half|quarter|\d\d?)(?P<unit> min(?:ute)?s?)? (?P<way>past|after|to|till) "
    r"|(?P<half_past>half ))?"
    r"(?:(?:12 (?:oclock )?)?(?P<named>noon|midday|midnight)|(?P<hour>\d\d?)"
    r"(?:(?P<mark>[:. ]?)(?P<minute>\d\d)(?:(?<=:\d\d):(?P<second>\d\d))?)?"
    r"(?P<oclock> oclock|[ -]?ish)? ?(?P<half>[ap]m)?)(?: sharp)?"
)
_LONGEST_CLOCK = 8  # words


@dataclass(frozen=True)
class Hour:
    """What the words say of the time of day: a clock's reading, a part of the day, or nothing."""

    clock: re.Match[str] | None = None
    part: str = ""

    @property
    def is_given(self) -> bool:
        return bool(self.clock or self.part)

    @property
    def is_midnight(self) -> bool:
        return bool(self.clock and self.clock["named"] == "midnight" and not self.clock["by"])

    @property
    def is_after_midnight(self) -> bool:
        """Whether it is an hour of the night that falls on the next day, as "1 at night" does."""
        return self.part.endswith(("evening", "night")) and self.readings()[0].hour < 6

    @property
    def ends(self) -> timedelta:
        """How long after midnight the part of the day is over."""
        return timedelta(hours=_PARTS[self.part].ends)

    def readings(self) -> list[time]:
        """The time, or else the morning's and the evening's if the words do not say which."""
        if not (clock := self.clock):
            return [time(_PARTS[self.part].hour)]
        minute, second = int(clock["minute"] or 0), int(clock["second"] or 0)
        if int(clock["hour"] or 0) > (12 if clock["half"] else 23) or minute > 59 or second > 59:
            raise SetupError(f"`{clock[0]}` is no time of day. Write one such as 17:30 or 5:30pm.")
        shift = timedelta(minutes=_minutes_past(clock))
        times = (datetime(2000, 1, 2, hour, minute, second) for hour in self._hours(clock))
        return [(reading + shift).time() for reading in times]

    def likeliest(self) -> time:
        """The time meant. From 7 to 11 that is the morning's, and from 1 to 6 nobody can tell."""
        first, *later = self.readings()
        if later and self.clock and int(self.clock["hour"]) < 7 and first.hour:
            raise AmbiguousTime(f"Do you mean {spoken(first)} or {spoken(later[0])}?")
        return first if first.hour or not later else later[0]

    def _hours(self, clock: re.Match[str]) -> list[int]:
        if clock["named"]:
            return [0 if clock["named"] == "midnight" else 12]
        hour = int(clock["hour"])
        if half := clock["half"] or self._half(hour, _minutes_past(clock)):
            return [hour if hour > 12 else hour % 12 + (12 if half == "pm" else 0)]
        return [hour] if clock["hour"][0] == "0" or hour >= 12 else [hour, hour + 12]

    def _half(self, hour: int, minutes_past: int) -> str:
        """Whether the part of the day makes this hour "am" or "pm". Empty if it does not say."""
        if self.part.endswith("night") and hour in (12, 0, 1, 2, 3, 4, 5):
            return "" if hour == 5 else "am"
        if self.part == "evening" and hour in (12, 0, 1, 2):
            return "am"
        if self.part == "lunchtime" and hour in (1, 2, 3):
            return "pm"
        if self.part == "morning" and hour == 12 and minutes_past < 0:  # "quarter to twelve"
            return "pm"
        return _PARTS[self.part].half


def spoken(clock: time) -> str:
    """A time as a person would say it, such as 5pm or 9:30am."""
    minutes = f":{clock:%M}" if clock.minute else ""
    return f"{clock.hour % 12 or 12}{minutes}{'am' if clock.hour < 12 else 'pm'}"


def hour_and_rest(text: str) -> Iterator[tuple[Hour, str]]:
    """Each way of taking a time of day out of the text, with what is left. The likeliest is first.

    Only the reader of what is left can tell "march 4 10 am" from "tomorrow 4 10 am".
    """
    part = ""
    if found := re.search(_PART, text):
        part = found["name"] or ("lunchtime" if found["lunch"] else "end of day")
        day = "today" if found["today"] or part == "tonight" else ""
        text = f"{text[: found.start()]} {day} {text[found.end() :]}"
    words = re.sub(r"\btoday +today\b", "today", text).split()
    yield Hour(None, part), " ".join(words)
    for length in range(min(len(words), _LONGEST_CLOCK), 0, -1):
        for start in range(len(words) - length + 1):
            if clock := re.fullmatch(_CLOCK, " ".join(words[start : start + length])):
                before, after = " ".join(words[:start]), " ".join(words[start + length :])
                if _is_marked(clock) or _may_be_clock(clock, part, before, after):
                    yield Hour(clock, part), f"{before} {after}".strip()


def _is_marked(clock: re.Match[str]) -> bool:
    """Whether its own form makes it a time of day, wherever it stands."""
    if clock["by"] or clock["half_past"]:
        minutes, hour = _minutes_past(clock), int(clock["hour"] or 0)
        may_be_range = -minutes < hour or minutes % 5 or clock["half"]  # "10 to 11", "9 to 5"
        is_range = -12 <= minutes < 0 and not clock["unit"] and may_be_range
        return not (clock["minute"] or is_range) and abs(minutes) < 60
    if clock["named"] or clock["half"] or clock["oclock"] or clock["mark"] in (":", "."):
        return True
    return clock["at"] == "at " or bool(clock["at"] and clock["mark"] != "")


def _may_be_clock(clock: re.Match[str], part: str, before: str, after: str) -> bool:
    """Whether bare numbers, as in "ten tonight", are no part of a date, a year or a count."""
    if clock["by"] or clock["half_past"] or (clock["minute"] and int(clock["hour"]) > 12):
        return False
    if before and after:
        return False
    if part:
        return True
    if before == "every" or (after.endswith("days") and not clock["minute"]):
        return False
    if clock["mark"] == "":
        return False
    return bool(clock["minute"]) or not re.search(r"\d|\b(month|year|on|the)$", before + after)


def _minutes_past(clock: re.Match[str]) -> int:
    by = clock["by"] or ("half" if clock["half_past"] else "0")
    minutes = {"half": 30, "quarter": 15}.get(by) or int(by)
    return -minutes if clock["way"] in ("to", "till") else minutes
