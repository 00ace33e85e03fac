"""Clocks, time zones, and when something that repeats runs next.

A zone is always known by name, so that a schedule follows daylight saving. A moment is always in
UTC, because Python compares two datetimes of one zone by the wall clock.
"""

import os
import re
import time
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from selfmod.errors import SetupError

Clock = Callable[[], datetime]
Unit = Literal["day", "week", "month", "year"]
NEVER = datetime.max.replace(tzinfo=UTC)
_SHORTEST = {"day": 1, "week": 7, "month": 28, "year": 365}  # days
_LONGEST_CRON_GAP = timedelta(days=8 * 366)  # from one 29 February to the next
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def real_clock() -> datetime:
    return datetime.now(UTC)


def steady_clock() -> datetime:
    """A clock for intervals, which nobody can set. Its dates mean nothing."""
    return datetime.fromtimestamp(time.monotonic(), UTC)


def zone_named(name: str) -> ZoneInfo:
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        return ZoneInfo(name)
    for known in _zone_names():
        if known.lower() == name.lower():
            return ZoneInfo(known)
    raise SetupError(f"There is no time zone `{name}`. Give one such as Europe/Paris or UTC.")


@cache
def _zone_names() -> set[str]:
    return available_timezones()


def machine_zone() -> ZoneInfo:
    import tzlocal

    chosen = os.environ.get("TZ", "").removeprefix(":")
    with suppress(SetupError, ZoneInfoNotFoundError, ValueError):
        name = chosen if chosen and chosen[0] != "/" else tzlocal.get_localzone_name()
        return zone_named(name or "")
    if not (time.timezone or time.daylight):
        return ZoneInfo("UTC")
    raise SetupError("This machine's time zone has no name. Set TZ to one such as Europe/Paris.")


def moment_of(wall: datetime, zone: ZoneInfo) -> datetime:
    """The moment of a wall-clock time: the first of two, or the end of a gap that skips it."""
    while True:
        moment = wall.replace(tzinfo=zone, fold=0).astimezone(UTC)
        if wall_clock(moment, zone) == wall:
            return moment
        wall += timedelta(minutes=1)


def wall_clock(moment: datetime, zone: ZoneInfo) -> datetime:
    return moment.astimezone(zone).replace(tzinfo=None, fold=0)


def shown(moment: datetime, zone: ZoneInfo) -> str:
    local = moment.astimezone(zone)
    seconds = f":{local:%S}" if local.second else ""
    return f"{local:%a %Y-%m-%d %H:%M}{seconds} {zone.key}"


@dataclass(frozen=True)
class Timing:
    """How a schedule repeats: by `cron`, every so many `seconds`, or with neither not at all.

    `cron` may be several expressions with ";" between them, and then it runs by each.
    Nothing comes before `start`. Counted from there, `cron` holds only in `every` such `unit`.
    """

    zone: ZoneInfo
    cron: str = ""
    seconds: int = 0
    start: datetime | None = None
    every: int = 1
    unit: Unit = "day"

    @property
    def repeats(self) -> bool:
        return bool(self.cron or self.seconds)

    def after(self, due: datetime, now: datetime) -> datetime | None:
        """The run that follows one that was `due`. Those missed until `now` are left out."""
        if not self.repeats:
            return None
        return (replace(self, start=due) if self.seconds else self).next_after(max(due, now))

    def next_after(self, moment: datetime) -> datetime:
        """The first run of a repeat after `moment`. An interval with no start counts from there."""
        if self.start and moment < self.start:
            return self.start
        start = self.start or moment
        if self.seconds:
            step = timedelta(seconds=self.seconds)
            return start + step * ((moment - start) // step + 1)
        while True:
            moment = min(next_by_cron(cron, self.zone, moment) for cron in self.cron.split(";"))
            early = (self._period(start) - self._period(moment)) % self.every
            if not early:
                return moment
            moment += timedelta(days=max(0, (early - 1) * _SHORTEST[self.unit] - 1))

    def latest_by(self, moment: datetime) -> datetime | None:
        """The last run of a repeat at or before `moment`. None if there has been none."""
        start = self.start or moment - _LONGEST_CRON_GAP
        if start > moment or (self.seconds and not self.start):
            return None
        # Bisecting keeps to what `next_after` does at a change of the clocks.
        end = moment.replace(microsecond=0)
        seconds = range(int((end - start).total_seconds()) + 2)
        back = bisect_left(
            seconds, True, key=lambda ago: self.next_after(end - timedelta(seconds=ago)) <= moment
        )
        return self.next_after(end - timedelta(seconds=back)) if back in seconds else None

    def _period(self, moment: datetime) -> int:
        """The number of the day, week, month or year that holds the moment. Weeks start Monday."""
        wall = wall_clock(moment, self.zone)
        days, months = wall.toordinal() - 1, wall.year * 12 + wall.month
        return {"day": days, "week": days // 7, "month": months, "year": wall.year}[self.unit]


def next_by_cron(expression: str, zone: ZoneInfo, now: datetime) -> datetime:
    """The first moment after `now` that a cron expression names."""
    from cronsim import CronSim, CronSimError

    fields = _NICKNAMES.get(expression.lower(), expression).split()
    if len(fields) != 5:
        raise SetupError(
            f"`{expression}` is no cron expression. Write MIN HOUR DAY MONTH WEEKDAY, or @daily."
        )
    try:
        # Within a repeated hour, cronsim first offers the times of its first passing.
        for found in CronSim(_by_wall_clock(*fields), now.astimezone(zone)):
            if found.astimezone(UTC) > now:
                return found.astimezone(UTC)
    except CronSimError as error:
        raise SetupError(f"`{expression}` is no cron expression: {str(error).lower()}.") from error
    raise SetupError(f"`{expression}` never comes. Check its day and month.")


def _by_wall_clock(minute: str, hour: str, *days: str) -> str:
    """The expression with no star first in these fields, or cronsim ignores daylight saving."""
    if hour != "*":
        minute, hour = re.sub(r"^\*", "0-59", minute), re.sub(r"^\*", "0-23", hour)
    return " ".join([minute, hour, *days])
