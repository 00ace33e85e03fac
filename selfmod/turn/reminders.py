"""The reminders that a proposal sets, and their times in words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime

from selfmod.text import count, one_line, shorten

_MOST_LINES = 10
_NEAR_DAYS = {-1: "yesterday", 0: "today", 1: "tomorrow"}


@dataclass(frozen=True)
class NewReminder:
    """A reminder that a proposal would set. Its times are by this computer's wall clock."""

    text: str
    first: datetime | None  # None if its time cannot be read
    repeat: str  # the words, if it repeats
    now: datetime

    @property
    def is_coming(self) -> bool:
        return self.first is not None and self.first >= self.now.replace(second=0, microsecond=0)

    def line(self, is_kept: bool) -> str:
        """When it comes. A line that `is_kept` is read on another day, so it has no "tomorrow"."""
        if self.first is None:
            return "Does not remind you, since its time cannot be read"
        when = time_in_words(self.first, None if is_kept else self.now.date())
        if self.repeat:
            return f"Reminds you {one_line(self.repeat)}, first {when}"
        return f"Reminds you {when}" if self.is_coming else f"Was to remind you {when}"


def describe_reminders(reminders: Sequence[NewReminder], is_kept: bool) -> Iterator[str]:
    """A line for each. A kept one quotes no text, of which `forget` might miss a shortened form."""
    for reminder in reminders[:_MOST_LINES]:
        needs_name = len(reminders) > 1 and not is_kept
        yield reminder.line(is_kept) + f": {shorten(reminder.text, 60)}" * needs_name
    if (more := len(reminders) - _MOST_LINES) > 0:
        yield f"And {count(more, 'more reminder')}"


def time_in_words(wall: datetime, today: date | None) -> str:
    """As in "tomorrow, Sunday 3 January, at 09:00" or "on Sunday 3 January 2027 at 09:00"."""
    day, clock = day_in_words(wall.date(), today), f"{wall:%H:%M}"
    near = _NEAR_DAYS.get((wall.date() - today).days) if today else None
    return f"{near}, {day}, at {clock}" if near else f"on {day} at {clock}"


def day_in_words(day: date, today: date | None) -> str:
    """As in "Sunday 3 January", with the year unless it is today's."""
    year = "" if today and today.year == day.year else f" {day.year}"
    return f"{day:%A} {day.day} {day:%B}{year}"
