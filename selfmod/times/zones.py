"""Time zones, always by name, so that a schedule follows daylight saving."""

import os
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from selfmod.errors import SetupError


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
    """In UTC. A time that repeats is its first, and one that is skipped is the end of the gap."""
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
