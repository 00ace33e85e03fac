"""A daemon whose clock a test moves."""

from datetime import UTC, datetime, timedelta

from selfmod.daemon.reminders import Delivery, ProgramSchedules


class Killed(BaseException):
    """As with kill -9, nothing handles it."""


def killed(*_):
    raise Killed


class ClockedDaemon:
    def __init__(self, delivery=None):
        self.delivery = delivery or Delivery(is_attended=True)
        self.now = datetime(2027, 1, 6, 13, 0, tzinfo=UTC)
        self.restart()

    def restart(self):
        self.scheduler = ProgramSchedules(lambda: self.now, self.delivery)

    def run_due(self, report):
        self.scheduler.run_due(report)

    def after(self, **time):
        """Move the clock on, run what is due, and return what is reported."""
        self.now += timedelta(**time)
        said = []
        self.run_due(lambda _, text, level: said.append(f"{level}: {text}"))
        return said
