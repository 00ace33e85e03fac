"""A daemon whose clock a test moves."""

from datetime import UTC, datetime, timedelta

from selfmod.daemon.reminders import Scheduler


class Killed(BaseException):
    """As with kill -9, nothing handles it."""


def killed(*_):
    raise Killed


class Daemon:
    def __init__(self):
        self.now = datetime(2027, 1, 6, 13, 0, tzinfo=UTC)
        self.restart()

    def restart(self):
        self.scheduler = Scheduler(lambda: self.now)

    def attend(self, report):
        self.scheduler.run_due(report)

    def after(self, **time):
        """What it then reports."""
        self.now += timedelta(**time)
        said = []
        self.attend(lambda _, text, level: said.append(f"{level}: {text}"))
        return said
