"""How much the daemon may ask of the model, and what it does while that is down."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from selfmod.errors import SelfmodError
from selfmod.folder.agent.ledger import Ledger
from selfmod.models.choose import NoModel
from selfmod.models.interface import Model, ModelError
from selfmod.paths import data_folder
from selfmod.state.records import Records
from selfmod.state.spending import DailyCap, HourlyWindow, Spending
from selfmod.turn.meter import Meter, OverCap

_OUTAGES_BEFORE_A_PAUSE = 3
_PAUSE_SECONDS = 60


class Unavailable(SelfmodError):
    """The model cannot be asked just now, through no fault of the file's."""


class CapReached(Unavailable):
    """The work has to wait for room under a cap."""


@dataclass(frozen=True)
class DailyLimits:
    """The limits that `watch` is given. The caps are in dollars."""

    settle: float  # seconds for which a file must be unchanged
    rate: int  # files in an hour, for each agent
    daily_cap: float
    daily_tokens: int  # for a model whose price is not known
    run_cap: float | None
    retries: int


class DaemonBudget:
    """The daemon's way to the model, within its rate and its caps, with a pause after outages."""

    def __init__(self, model: Model | NoModel, ledger: Ledger, limits: DailyLimits) -> None:
        self._model, self._ledger, self._limits = model, ledger, limits
        self._meter: Meter | None = None
        self._window = _LedgerWindow(ledger)
        self._spending = Spending(
            DailyCap(limits.daily_cap, self._window),
            DailyCap(limits.daily_tokens, HourlyWindow(Records(data_folder()), "tokens")),
        )
        self._outages, self._last_outage, self._paused_until = 0, "", 0.0
        self._has_answered = False

    def meter(self) -> Meter:
        """The meter for the current `spending`. Raises Unavailable."""
        if isinstance(self._model, NoModel):
            raise Unavailable(str(self._model))
        if time.monotonic() < self._paused_until:
            raise Unavailable(self._last_outage)
        self._meter = self._meter or Meter(self._model, self._limits.run_cap, self._spending)
        return self._meter

    def is_over_rate(self, agent: Path) -> bool:
        return self._ledger.uses(agent, 3_600) >= self._limits.rate

    @contextmanager
    def spending(self, folder: Path, counts: bool = True) -> Iterator[None]:
        """Account for one piece of work, which `counts` against the rate. Raises Unavailable."""
        self._meter, is_deferred = None, False
        try:
            yield
        except OverCap as error:
            is_deferred = True
            raise CapReached(str(error)) from error
        except ModelError as error:
            is_deferred, had_answered = True, self._has_answered and not self._outages
            self._note_outage(error)
            if had_answered:  # so it may be this file that the model cannot take
                raise
            raise Unavailable(str(error)) from error
        except Unavailable:
            is_deferred = True
            raise
        finally:
            self._account(folder, counts, is_deferred)

    def _note_outage(self, error: ModelError) -> None:
        self._outages, self._last_outage = self._outages + 1, str(error)
        if self._outages >= _OUTAGES_BEFORE_A_PAUSE:
            self._paused_until = time.monotonic() + _PAUSE_SECONDS

    def _account(self, folder: Path, counts: bool, is_deferred: bool) -> None:
        if self._meter and self._meter.calls and not is_deferred:
            self._outages, self._has_answered = 0, True
        cost, self._window.unrecorded = self._window.unrecorded, 0.0
        if cost or (counts and not is_deferred):
            self._ledger.used(folder, cost)


@dataclass
class _LedgerWindow:
    """The day's spending. The ledger has a row for a piece of work, written when that ends."""

    ledger: Ledger
    unrecorded: float = 0.0

    def total(self) -> float:
        return self.ledger.spent_in_a_day() + self.unrecorded

    def add(self, cost: float) -> None:
        self.unrecorded += cost
