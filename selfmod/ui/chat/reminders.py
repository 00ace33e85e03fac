"""Reminders in a chat: what is due when it opens, and each one as its time comes."""

from collections.abc import Iterator
from datetime import date, datetime

from selfmod.app.reminders import DayPlan, Outstanding, ReminderFeed, day_plan
from selfmod.errors import SelfmodError, explain
from selfmod.text import shorten
from selfmod.timing import real_clock
from selfmod.turn.reminders import day_in_words
from selfmod.ui.chat.commands import Chat

_MOST_LINES = 4  # of what is overdue, and of what is due today


class ChatReminders:
    """Shows a chat's reminders beside its notices, so a pipe's output stays as it is."""

    def __init__(self, chat: Chat) -> None:
        self._program, self._screen = chat.program, chat.front.display.status
        self._feed = ReminderFeed(chat.program or chat.session.path)
        self._fault = ""

    def open(self) -> None:
        shown = self._show_news()
        try:
            if self._program:
                for line in _lines(day_plan(self._program.current(), real_clock()), shown):
                    self._screen.say(line, "note")
        except (SelfmodError, OSError) as error:
            self._complain(error)

    def has_news(self) -> bool:
        return self._feed.has_news()

    def catch_up(self) -> None:
        self._show_news()

    def close(self) -> None:
        pass

    def _show_news(self) -> set[str]:
        """Returns the lines of text that it has shown."""
        shown = set()
        try:
            for reminder in self._feed.news():
                text = reminder.said(real_clock()).replace("\n", "\n            ")
                self._screen.say(f"reminder    {text}", "bold")
                shown.update(reminder.text.split("\n"))
        except (SelfmodError, OSError) as error:
            self._complain(error)
        return shown

    def _complain(self, error: SelfmodError | OSError) -> None:
        if (fault := explain(error)) != self._fault:
            self._fault = fault
            self._screen.say(f"Reminders cannot be shown. {fault}", "warning")


def _lines(plan: DayPlan, shown: set[str]) -> Iterator[str]:
    overdue = [entry for entry in plan.overdue if entry.text not in shown]
    coming = [
        entry
        for entry in plan.coming
        if isinstance(entry.wall, datetime) or entry.text not in shown
    ]
    for label, entries in (("overdue", overdue), ("today", coming)):
        lines = [_describe(entry, plan.today) for entry in entries[:_MOST_LINES]]
        if more := len(entries) - len(lines):
            lines.append(f"and {more:,} more")
        yield from (f"{'' if at else label:<12}{line}" for at, line in enumerate(lines))
    if plan.unreadable:
        first, more = plan.unreadable[0], len(plan.unreadable) - 1
        yield (
            f"`{shorten(first.remind.text, 40)}` is no date or repeat, so "
            f'"{shorten(first.text, 40)}"{f" and {more:,} more" * bool(more)} will not remind you. '
            "Say when it should."
        )


def _describe(entry: Outstanding, today: date) -> str:
    wall, text = entry.wall, shorten(entry.text, 60)
    day, clock = (wall.date(), f"{wall:%H:%M}") if isinstance(wall, datetime) else (wall, "")
    when = clock if day == today else day_in_words(day, today)
    return f"{text} ({when})" if when else text
