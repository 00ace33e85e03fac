"""When something runs next. Every moment is in UTC: two in one zone compare by the wall clock."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from selfmod.errors import SetupError

Clock = Callable[[], datetime]
NEVER = datetime.max.replace(tzinfo=UTC)
AGAIN = timedelta(minutes=1)  # after something that may mend itself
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


@dataclass(frozen=True)
class Timing:
    """It repeats by `cron` or every so many `seconds`. With neither, it runs once."""

    zone: ZoneInfo
    cron: str = ""
    seconds: int = 0

    @property
    def repeats(self) -> bool:
        return bool(self.cron or self.seconds)

    def after(self, due: datetime, now: datetime) -> datetime | None:
        """What follows a run that was `due`. Those missed until `now` are left out."""
        if self.seconds:
            step = timedelta(seconds=self.seconds)
            return due + step * (max(now - due, timedelta()) // step + 1)
        return next_by_cron(self.cron, self.zone, max(due, now)) if self.cron else None


def next_by_cron(expression: str, zone: ZoneInfo, now: datetime) -> datetime:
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
    """cronsim allows for daylight saving only if neither of these fields starts with a star."""
    if hour != "*":
        minute, hour = re.sub(r"^\*", "0-59", minute), re.sub(r"^\*", "0-23", hour)
    return " ".join([minute, hour, *days])
