"""Reading a time to come: from the command line, from a person's request, or from stored words."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from selfmod.errors import SetupError
from selfmod.timing import Timing, machine_zone, next_by_cron, shown, wall_clock, zone_named
from selfmod.when.days import which_day
from selfmod.when.once import moment_meant
from selfmod.when.repeats import repeat_meant
from selfmod.when.spans import DAY
from selfmod.when.words import WEEKDAY, Unreadable, respelled

MAX_CHARACTERS = 200
_NIGHT_ENDS = 4  # until this hour, a person who has not slept may call today "tomorrow"
_ZONE = rf"(?i)(?:\bin )?(?<!\S)\(?((?!{WEEKDAY}/)[a-z]+/[a-z][\w/+-]*|utc|gmt)\)?(?!\S)"
_CRON = r"@[a-z]+|([\d*][\d*/,-]* ){2}[\d*l][\d*/,lw-]*( \S+){1,3}"
_EXAMPLES = (
    'Write it in quotes, like "tomorrow at 9", "in 20 minutes", "2027-01-03 09:00", '
    '"every weekday at 7", "every 15 minutes" or "30 8 * * 1-5". A zone is named like Europe/Paris.'
)


def read_when(written: str, now: datetime) -> tuple[Timing, datetime]:
    """How a WHEN such as "every friday at 9" repeats, and its first run."""
    timing, first, _ = _read(written, now)
    return timing, first


def read_spoken(written: str, now: datetime) -> datetime | str:
    """The moment that a person's words name, or else the words to store for their repeat.

    Unlike `read_when`, which scripts rely on at any hour, it asks about "tomorrow" after midnight.
    """
    timing, first, words = _read(written, now)
    wall, meant = wall_clock(now, timing.zone), wall_clock(first, timing.zone)
    if wall.hour < _NIGHT_ENDS and "tomorrow" in respelled(written) and meant - wall > timedelta(1):
        raise which_day(meant.date() - timedelta(1), meant.date())
    return words if timing.repeats else first


def read_repeat(words: str, now: datetime) -> Timing:
    """The repeat that stored words name, whose moments are the same whenever they are read."""
    try:
        timing, _, lasting = _read(words, now)
    except SetupError as error:
        raise SetupError(f"{error} Store what when(words) returns.") from error
    if not timing.repeats:
        raise SetupError(
            f"`{words}` does not repeat. For one time, store the datetime from when(words)."
        )
    if timing.seconds and not timing.start and DAY % timing.seconds == 0:
        return replace(timing, start=datetime.fromtimestamp(0, UTC))
    if lasting != " ".join(words.split()):
        raise SetupError(
            f"`{words}` needs the date from which it counts. Store what when(words) returns, "
            f"such as `{lasting}`."
        )
    return timing


def _read(written: str, now: datetime) -> tuple[Timing, datetime, str]:
    """The timing, its first run, and the words with the start that a repeat counts from."""
    if len(written) > MAX_CHARACTERS:
        raise SetupError(f"A time may have up to {MAX_CHARACTERS} characters. {_EXAMPLES}")
    words, named = " ".join(written.split()), re.search(_ZONE, written)
    zone = zone_named(named[1]) if named else machine_zone()
    text = " ".join(re.sub(_ZONE, "", written, count=1).lower().split())
    if re.fullmatch(_CRON, text):
        return Timing(zone, text), next_by_cron(text, zone, now), words
    text = respelled(text)
    try:
        if repeat := repeat_meant(text, zone, now):
            if repeat.words != text:
                words = f"{repeat.words} {zone.key}" if named else repeat.words
            return repeat.timing, repeat.first, words
        moment = moment_meant(text, zone, now)
        if moment <= now:
            raise SetupError(f"{shown(moment, zone)} is past. Give a later time.")
        wall_clock(moment, zone)  # which overflows late in the year 9999
    except (Unreadable, OverflowError):
        raise SetupError(f"Cannot read `{written}` as a time. {_EXAMPLES}") from None
    return Timing(zone), moment, words
