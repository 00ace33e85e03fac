"""Putting the recorded requests to another model, to see where the data comes out differently."""

from collections import deque
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from selfmod.errors import SelfmodError, SetupError
from selfmod.git.versions import LogEntry
from selfmod.history.redact import FORGOTTEN
from selfmod.program.scenarios import scratch_session
from selfmod.program.subject import Loader, StoredProgram
from selfmod.source.diff.facts import diff_data
from selfmod.source.diff.summary import describe_facts
from selfmod.state.records import RECENT_EXCHANGES, Exchange
from selfmod.turn.events import Events
from selfmod.turn.meter import Meter
from selfmod.turn.proposal import Outcome
from selfmod.turn.session import Options
from selfmod.turn.transcript import exchange


@dataclass(frozen=True)
class Rerun:
    """One request, made again. `differences` lead from the recorded data to the new model's."""

    entry: LogEntry
    status: str  # same, different, failed or skipped
    differences: tuple[str, ...] = ()
    error: str | None = None


class Rerunner:
    """Makes a program's recorded requests again, on scratch copies.

    Each starts from the version that it had then, so one difference causes no others.
    """

    def __init__(self, program: StoredProgram, meter: Meter, options: Options) -> None:
        self._program, self._meter, self._options = program, meter, options
        self._loader = Loader(program, None)
        self._history = program.history()
        self._is_shared = bool(program.speaker())

    def run(self, start: str | None, report: Callable[[Rerun], None]) -> Events[None]:
        first = self._history.find(start).number if start else 1
        recent: deque[Exchange] = deque(maxlen=RECENT_EXCHANGES)
        with closing(self._history.entries(oldest_first=True)) as entries:
            for entry in entries:
                message = entry.message
                if message.kind != "turn" or message.request == FORGOTTEN:
                    continue
                if message.is_local_only and not self._meter.model.info.stays_local:
                    continue
                if entry.number >= first and not message.undoes:  # a rerun has no history
                    report((yield from self._again(entry, list(recent))))
                outcome = Outcome("saved", changes=message.changes, notes=message.notes)
                recent.append(exchange(message.request, outcome))

    def _again(self, entry: LogEntry, recent: list[Exchange]) -> Events[Rerun]:
        try:
            before = self._loader.before(self._history, entry)
            recorded = self._loader.at(self._history, entry)
        except SelfmodError as error:
            return Rerun(entry, "skipped", error=str(error))
        speaker = entry.author if self._is_shared else ""
        with scratch_session(self._program, before, self._meter, self._options, speaker) as session:
            for earlier in recent:
                session.subject.records.remember(earlier)
            session.moment = entry.time
            outcome = yield from session.turn(entry.message.request)
        if outcome.wrong_setup:
            raise SetupError(outcome.error)
        if outcome.error:
            return Rerun(entry, "failed", error=outcome.error)
        lines = tuple(describe_facts(diff_data(recorded.data, session.subject.current().data)))
        return Rerun(entry, "different" if lines else "same", lines)
