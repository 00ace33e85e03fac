"""`sweep`."""

import gc
import json
import shlex
import signal
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from selfmod.config import read_config
from selfmod.errors import SetupError
from selfmod.models.choose import DEFAULT_CLAUDE
from selfmod.state.jobs import Level
from selfmod.state.spending import DailyCap, HourlyWindow, Spending
from selfmod.sweep import run as running
from selfmod.sweep.apply import Applier
from selfmod.sweep.audit import audit
from selfmod.sweep.protocol import Reviewers
from selfmod.sweep.records import moment_of
from selfmod.sweep.review import ReviewSetup
from selfmod.sweep.reviewer import LocalReviewers, model_key, model_names
from selfmod.sweep.schedule import queue, schedule, status_table
from selfmod.sweep.sources.choose import TrackerTokens
from selfmod.sweep.sources.interface import digest
from selfmod.sweep.sweep import Settings, Sweep, lay_out
from selfmod.text import count, one_line, shorten
from selfmod.ui.chat.screen import screen_for
from selfmod.ui.cli.invocation import Invocation

JSON_SCHEMA = 1
_MOST_LISTED = 20


def sweep(call: Invocation) -> int:
    gc.set_threshold(50_000)  # this process may live long
    with closing(TrackerTokens()) as tokens:
        command = _Command(call, tokens)
        getattr(command, call.arguments.action)()
        return int(command.has_errors)


class _Command:
    """A method for each action."""

    def __init__(self, call: Invocation, tokens: TrackerTokens) -> None:
        self._call, self._arguments, self._tokens = call, call.arguments, tokens
        self._root = Path(call.arguments.folder).expanduser().resolve()
        self._is_json = getattr(call.arguments, "json", False)
        self._screen = screen_for(sys.stderr if self._is_json else sys.stdout)
        self.has_errors = False

    def _say(self, text: str, level: Level = "plain") -> None:
        self.has_errors |= level == "error"
        clock = time.strftime("%H:%M:%S ") if self._arguments.action in ("run", "worker") else ""
        self._screen.say(clock + one_line(self._tokens.scrub(text)), level)

    def _print(self, **fields: object) -> None:
        print(self._tokens.scrub(json.dumps({"schema": JSON_SCHEMA, **fields})))

    def _open(self) -> Sweep:
        return Sweep(self._root, self._tokens)

    def init(self) -> None:
        made = lay_out(self._root, self._arguments.source, self._arguments.checkout, self._tokens)
        self._say(f"In {self._root}: made {', '.join(made) or 'nothing new'}.")
        self._say(f"Next: selfmod sweep review {shlex.quote(self._arguments.folder)} --limit 5")

    def audit(self) -> None:
        found = audit(self._open())
        running.tell_problems(found, self._say)
        if self._is_json:
            problems = [{"item": key, "message": text} for key, text in found.problems.items()]
            return self._print(complete=not found.fault, **found.found, problems=problems)
        self._say(f"{count(len(found.listed), 'open item')}{' seen' * bool(found.fault)}.")
        for name, items in found.found.items():
            if items or not found.fault:
                some = ", ".join([*items[:_MOST_LISTED], *["..."] * (len(items) > _MOST_LISTED)])
                self._say(f"{name.replace('_', ' ')}: {len(items):,}" + f" ({some})" * bool(some))
        return None

    def schedule(self) -> None:
        sweep, models = self._open(), [*map(model_key, model_names(self._arguments.model))]
        found, now = audit(sweep), time.time()
        running.tell_problems(found, self._say)
        slots = schedule(found, sweep.recipe, models, now)
        due = queue(slots, now)
        if self._is_json:
            items = [
                {"item": x.item, "cadence": x.cadence, "time": moment_of(x.due), "why": x.why}
                for x in (*due, *(each for each in slots if each.due > now))
            ]
            return self._print(
                complete=not found.fault, due=items[: len(due)], later=items[len(due) :]
            )
        self._screen.table(status_table(slots, now))
        for each in due[:_MOST_LISTED]:
            self._say(f"{each.item}: {each.why}; {shorten(found.listed[each.item].title, 60)}")
        if slots and not due:
            self._say(f"Nothing is due until {moment_of(slots[0].due)}.")
        return None

    def review(self) -> None:
        with (sweep := self._open()).as_only_reviewer(), self._setup(sweep) as setup:
            running.review_round(sweep, setup, self._say)

    def apply(self) -> None:
        done = running.apply_closes(self._open(), self._arguments.yes, self._say)
        tally = Counter(each.outcome for each in done)
        if self._is_json:
            self._print(dry_run=not self._arguments.yes, items=[*map(asdict, done)])
        elif self._arguments.yes:
            self._say(f"Closed {count(tally['closed'], 'item')}.")
        else:
            self._say(f"A dry run. --yes would close {count(tally['would close'], 'item')}.")

    def undo(self) -> None:
        with (sweep := self._open()).locked():
            Applier(sweep, for_real=True).undo(self._arguments.item.removeprefix("#"))
        self._say("It is open again, and its record has `hold: true`.")

    def run(self) -> None:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        sweep, for_real = self._open(), self._arguments.yes
        with suppress(KeyboardInterrupt), sweep.as_only_reviewer(), self._setup(sweep) as setup:
            self._say(
                f"Sweeping {sweep.settings.source}."
                + " With no --yes, nothing is closed." * (not for_real)
            )
            running.for_ever(sweep, setup, for_real, self._say)
        self.has_errors = False

    def worker(self) -> None:
        with _needing_temporal():
            from selfmod.sweep.temporal.worker import serve
        name, arguments = digest(Settings.read(self._root).source), self._arguments
        with closing(self._local()) as reviewers:
            serve(arguments.temporal, name, reviewers, arguments.workers, self._say)

    def _local(self) -> LocalReviewers:
        reviewers = LocalReviewers(self._arguments.model, self._arguments.base_url)
        for key, model in reviewers.models.items():
            self._say(f"{key} reviews, so items go to {model.traits.destination}.")
            if model.download_notice():
                self._call.front.fetch(model)
        return reviewers

    @contextmanager
    def _setup(self, sweep: Sweep) -> Iterator[ReviewSetup]:
        arguments = self._arguments
        reviewers: Reviewers
        if arguments.temporal:
            with _needing_temporal():
                from selfmod.sweep.temporal.coordinator import TemporalReviewers
            name = digest(sweep.settings.source)
            reviewers = TemporalReviewers(arguments.temporal, name, self._say)
        else:
            reviewers = self._local()
        models = [*map(model_key, model_names(arguments.model) or [DEFAULT_CLAUDE])]
        cap = arguments.spending_cap or read_config().spending_cap
        with closing(reviewers):
            spending = Spending(DailyCap(arguments.daily_cap, HourlyWindow(sweep.state)))
            yield ReviewSetup(
                reviewers,
                models,
                spending,
                cap,
                arguments.workers,
                arguments.retries,
                arguments.limit,
            )


@contextmanager
def _needing_temporal() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise SetupError("--temporal needs an extra: pip install 'selfmod[temporal]'") from error
