"""A tracker as a source. Nothing is loaded or asked until it is read or written."""

from selfmod.sweep.sources.interface import Reader, Writer
from selfmod.sweep.sources.tracker.dialect import Dialect
from selfmod.sweep.sources.tracker.site import Pace, Site


class Tracker:
    def __init__(self, site: Site, dialect: Dialect, pace: Pace) -> None:
        self._site, self._dialect, self._pace = site, dialect, pace

    def reader(self) -> Reader:
        from selfmod.sweep.sources.tracker.connection import Getter
        from selfmod.sweep.sources.tracker.issues import TrackerReader

        return TrackerReader(self._dialect, Getter(self._site, self._pace))

    def writer(self) -> Writer:
        from selfmod.sweep.sources.tracker.connection import Getter, Sender
        from selfmod.sweep.sources.tracker.issues import TrackerWriter

        site, pace = self._site, self._pace
        return TrackerWriter(self._dialect, Getter(site, pace), Sender(site, pace))
