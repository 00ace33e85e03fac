"""Between iCalendar's RRULE and the repeating words that a `remind` holds.

Either is offered only if it gives the same days as the other, which is checked by running both.
"""

import re
from calendar import monthrange
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, time, timedelta
from itertools import islice, takewhile
from typing import Any
from zoneinfo import ZoneInfo

from selfmod.errors import MissingExtra, SetupError
from selfmod.timing import Timing, machine_zone, moment_of, wall_clock

_UNITS = {"DAILY": "day", "WEEKLY": "week", "MONTHLY": "month", "YEARLY": "year"}
_CODES = "MO", "TU", "WE", "TH", "FR", "SA", "SU"
_ENDS = "COUNT", "UNTIL"
_COMPARED = 30  # runs, which is enough to meet a short month and a leap year
_TRIAL_YEAR = 9971  # leaves dateutil 28 years or more, in which every kind of year comes


class RepeatRule:
    """An RRULE with its start. Times are by the wall clock of the event's zone."""

    def __init__(self, text: str, start: datetime) -> None:
        pairs = (part.partition("=") for part in text.upper().removeprefix("RRULE:").split(";"))
        self.parts = {name: value for name, _, value in pairs if name}
        if self.parts.get("UNTIL", "").startswith("9999"):  # which stands for no end
            del self.parts["UNTIL"]
        self.start = start

    @property
    def ends(self) -> bool:
        return any(name in self.parts for name in _ENDS)

    def runs(self, until: datetime | None = None, is_endless: bool = False) -> Iterator[datetime]:
        """Its times. Raises ValueError if it is faulty, never comes, or repeats within a day.

        UNTIL may be in another zone, so the caller reads that and gives it as `until`.
        """
        try:
            from dateutil.rrule import rrulestr
        except ImportError as error:
            raise MissingExtra("Reading a rule for repeats", "files") from error

        if self.parts.get("FREQ") not in _UNITS or int(self.parts.get("INTERVAL", 1)) < 1:
            raise ValueError("it does not repeat by days")
        text = ";".join(f"{name}={part}" for name, part in self.parts.items() if name not in _ENDS)
        count = None if is_endless or "COUNT" not in self.parts else int(self.parts["COUNT"])
        try:
            # dateutil looks for 30 February until the year 9999, so it is first tried near there.
            if not any(rrulestr(text, dtstart=_in_late_year(self.start))):
                raise ValueError("it never comes")
            runs = rrulestr(text, dtstart=self.start).replace(count=count)
            yield from takewhile(lambda run: until is None or run <= until, runs)
        except IndexError as error:  # as for the ninth Monday of a month
            raise ValueError("it names a day that there is not") from error

    def days_in_words(self) -> str:
        """As in "every 2 weeks on monday". It may say less than the rule does."""
        from selfmod.when.words import MONTHS, WEEKDAYS

        parts, start = self.parts, self.start
        unit, interval = _UNITS[parts["FREQ"]], int(parts.get("INTERVAL", 1))
        every = f"every {unit}" if interval == 1 else f"every {interval} {unit}s"
        days = re.findall(rf"([-+]?\d*)({'|'.join(_CODES)})", parts.get("BYDAY", ""))
        names = [WEEKDAYS[_CODES.index(code)] for _, code in days] or [WEEKDAYS[start.weekday()]]
        if unit == "week" or (unit == "day" and days):
            which = "weekday" if set(names) == set(WEEKDAYS[:5]) else " and ".join(names)
            return f"every {which}" if interval == 1 else f"{every} on {which}"
        if unit == "month" and days:
            nth = int(days[0][0] or parts.get("BYSETPOS", "1").split(",")[0])
            return f"{every} on the {'last' if nth < 0 else _ordinal(nth)} {names[0]}"
        if unit == "month":
            numbers = [int(day) for day in parts.get("BYMONTHDAY", str(start.day)).split(",")]
            numbers = numbers[-1:] if "BYSETPOS" in parts else numbers
            which = " and ".join("last day" if day < 0 else _ordinal(day) for day in numbers)
            return f"{every} on the {which}"
        return every if unit == "day" else f"{every} on {start.day} {MONTHS[start.month - 1]}"

    def in_words(self, clock: time, zone: ZoneInfo, now: datetime) -> str | None:
        """Words that remind at `clock` on each of its days to come, whatever end it has."""
        from selfmod.when import read_repeat

        today = wall_clock(now, zone).date()
        runs = (run for run in self.runs(is_endless=True) if run.date() >= today)
        wanted = [datetime.combine(run, clock) for run in islice(runs, _COMPARED)]
        if not wanted:
            return None
        named = f" {zone.key}" * (zone.key != machine_zone().key)
        since = moment_of(datetime.combine(today, time()), zone) - timedelta(seconds=1)
        for start in ("", f" from {wanted[0].date()}"):
            words = f"{self.days_in_words()} at {clock:%H:%M}{start}{named}"
            try:
                if _agree(read_repeat(words, now), since, wanted):
                    return words
            except SetupError:
                continue
        return None


def _in_late_year(start: datetime) -> datetime:
    """The same time, in a year shortly before 9999 that has the same calendar."""
    february = monthrange(start.year, 2)
    years = range(_TRIAL_YEAR, 0, -1)
    return start.replace(year=next(year for year in years if monthrange(year, 2) == february))


def _ordinal(number: int) -> str:
    suffixes = {} if 10 < number < 14 else {1: "st", 2: "nd", 3: "rd"}
    return f"{number}{suffixes.get(number % 10, 'th')}"


def _agree(timing: Timing, since: datetime, walls: Iterable[datetime]) -> bool:
    """Whether these are the timing's runs after `since`."""
    for wall in walls:
        since = timing.next_after(since)
        if since != moment_of(wall, timing.zone):
            return False
    return True


def rule_for(timing: Timing, first: datetime) -> str | None:
    """The RRULE for a repeat from its run at `first`. None if it comes more than once a day."""
    from cronsim import CronSim

    if not timing.cron:
        return None
    cron, *in_february = timing.cron.split(";")
    start = wall_clock(first, timing.zone)
    if cron.startswith("@"):
        rules = [f"FREQ={frequency}" for frequency in _UNITS]
    else:
        rules = [_rule_of(CronSim(cron, start), timing, bool(in_february))]
        minute, hour = cron.split()[:2]
        if minute.isdigit() and hour.isdigit():  # the first run may be one that the clocks moved
            start = start.replace(hour=int(hour), minute=int(minute))
    for rule in rules:
        with suppress(ValueError):
            runs = list(islice(RepeatRule(rule, start).runs(), _COMPARED))
            if runs and _agree(timing, first - timedelta(seconds=1), runs):
                return rule
    return None


def _rule_of(cron: Any, timing: Timing, has_short_february: bool) -> str:
    """The rule that a parsed cron expression suggests."""
    parts: dict[str, list[Any]] = {}
    if len(cron.months) < 12:
        parts["BYMONTH"] = sorted(cron.months)
    if len(cron.days) < 31:
        parts["BYMONTHDAY"] = sorted(-1 if day == cron.LAST else day for day in cron.days)
    if has_short_february and len(cron.days) == 1:
        parts |= {"BYMONTHDAY": list(range(28, max(cron.days) + 1)), "BYSETPOS": [-1]}
    weekdays = {day if isinstance(day, tuple) else (day, "") for day in cron.weekdays}
    codes = {(-1 if nth == cron.LAST else nth, (day - 1) % 7) for day, nth in weekdays}
    if len(codes) < 7:
        ordered = sorted(codes, key=lambda code: code[1])
        parts["BYDAY"] = [f"{nth}{_CODES[day]}" for nth, day in ordered]
    frequency = "WEEKLY" if parts else "DAILY"
    if "BYMONTHDAY" in parts or any(nth for nth, _ in codes):
        frequency = "YEARLY" if len(cron.months) == 1 else "MONTHLY"
    if timing.every > 1:
        frequency = next(name for name, unit in _UNITS.items() if unit == timing.unit)
        parts["INTERVAL"] = [timing.every]
    written = (f";{name}={','.join(map(str, values))}" for name, values in parts.items())
    return f"FREQ={frequency}{''.join(written)}"
