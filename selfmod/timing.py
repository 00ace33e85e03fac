"""Clocks, time zones, and when something that repeats runs next.

A zone is always known by name, so that a schedule follows daylight saving. A moment is always in
UTC, because Python compares two datetimes of one zone by the wall clock.
"""

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from selfmod.errors import SetupError

Clock = Callable[[], datetime]
NEVER = datetime.max.replace(tzinfo=UTC)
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
    for known in available_timezones():
        if known.lower() == name.lower():
            return ZoneInfo(known)
    raise SetupError(f"There is no time zone `{name}`. Give one such as Europe/Paris or UTC.")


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
    """How a schedule repeats: by `cron`, every so many `seconds`, or with neither not at all."""

    zone: ZoneInfo
    cron: str = ""
    seconds: int = 0

    @property
    def repeats(self) -> bool:
        return bool(self.cron or self.seconds)

    def after(self, due: datetime, now: datetime) -> datetime | None:
        """The run that follows one that was `due`. Those missed until `now` are left out."""
        if self.seconds:
            step = timedelta(seconds=self.seconds)
            return due + step * (max(now - due, timedelta()) // step + 1)
        return next_by_cron(self.cron, self.zone, max(due, now)) if self.cron else None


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
