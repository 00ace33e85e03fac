"""`selfmod sweep`: its arguments in, and its lines or JSON out. The work is in app/sweep.py."""

import gc
import json
import shlex
import signal
import sys
import time
from collections import Counter
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path

from selfmod.app import sweep as app
from selfmod.models.interface import Model
from selfmod.state.jobs import Level
from selfmod.sweep.records import moment_of
from selfmod.sweep.schedule import Slot, status_table
from selfmod.sweep.sources.choose import TrackerTokens
from selfmod.text import count, one_line, shorten
from selfmod.ui.cli.invocation import Invocation
from selfmod.ui.terminal.screen import screen_for

JSON_SCHEMA = 1
_MOST_LISTED = 20


def sweep(call: Invocation) -> int:
    """Run the action. The status is 1 if it reported an error, having done all that it could."""
    gc.set_threshold(50_000)  # this process may live long
    with closing(TrackerTokens()) as tokens:
        command = _Command(call, tokens)
        getattr(command, call.arguments.action)()
        return int(command.has_errors)


class _Command:
    """One run of the command, with a method for each action."""

    def __init__(self, call: Invocation, tokens: TrackerTokens) -> None:
        self._call, self._arguments, self._tokens = call, call.arguments, tokens
        self._root = Path(call.arguments.folder).expanduser().resolve()
        self._is_json = getattr(call.arguments, "json", False)
        self._screen = screen_for(sys.stderr if self._is_json else sys.stdout)
        self.has_errors = False

    def init(self) -> None:
        arguments = self._arguments
        made = app.init_sweep(self._root, self._tokens, arguments.source, arguments.checkout)
        self._say(f"In {self._root}: made {', '.join(made) or 'nothing new'}.")
        self._say(f"Next: selfmod sweep review {shlex.quote(arguments.folder)} --limit 5")

    def audit(self) -> None:
        audit = app.audit_sweep(self._root, self._tokens, self._say)
        if self._is_json:
            problems = [{"item": item, "message": text} for item, text in audit.problems.items()]
            self._print(
                complete=not audit.fault, **audit.found, commits=audit.commits, problems=problems
            )
            return
        self._say(f"{count(len(audit.listed), 'open item')}{' seen' * bool(audit.fault)}.")
        for name, items in audit.found.items():
            if items or not audit.fault:
                some = ", ".join([*items[:_MOST_LISTED], *["..."] * (len(items) > _MOST_LISTED)])
                self._say(f"{name.replace('_', ' ')}: {len(items):,}" + f" ({some})" * bool(some))
        for item, commits in [*audit.commits.items()][:_MOST_LISTED]:
            self._say(f"{item}: commit {commits[0]}")

    def schedule(self) -> None:
        timetable = app.schedule_sweep(self._root, self._tokens, self._arguments.model, self._say)
        audit, due, slots = timetable.audit, timetable.due, timetable.slots
        if self._is_json:
            self._print(
                complete=not audit.fault, due=_as_json(due), later=_as_json(timetable.later)
            )
            return
        self._screen.table(status_table(slots, timetable.now))
        for slot in due[:_MOST_LISTED]:
            self._say(f"{slot.item}: {slot.why}; {shorten(audit.listed[slot.item].title, 60)}")
        if slots and not due:
            self._say(f"Nothing is due until {moment_of(slots[0].due)}.")

    def review(self) -> None:
        choice, limits, only = self._choice(), self._limits(), self._arguments.items
        app.review_sweep(self._root, self._tokens, choice, limits, self._say, only)

    def apply(self) -> None:
        done = app.apply_sweep(self._root, self._tokens, self._arguments.yes, self._say)
        tally = Counter(applied.outcome for applied in done)
        if self._is_json:
            self._print(dry_run=not self._arguments.yes, items=[*map(asdict, done)])
        elif self._arguments.yes:
            self._say(f"Closed {count(tally['closed'], 'item')}.")
        else:
            self._say(f"A dry run. --yes would close {count(tally['would close'], 'item')}.")

    def undo(self) -> None:
        app.undo_close(self._root, self._tokens, self._arguments.item, self._say)
        self._say("It is open again, and its record has `hold: true`.")

    def run(self) -> None:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        choice, limits, for_real = self._choice(), self._limits(), self._arguments.yes
        with suppress(KeyboardInterrupt):
            app.run_sweep(self._root, self._tokens, choice, limits, for_real, self._say)
        self.has_errors = False

    def worker(self) -> None:
        app.work_for_sweep(self._root, self._tokens, self._choice(), self._say)

    def _say(self, text: str, level: Level = "plain") -> None:
        self.has_errors |= level == "error"
        clock = time.strftime("%H:%M:%S ") if self._arguments.action in ("run", "worker") else ""
        self._screen.say(clock + one_line(self._tokens.scrub(text)), level)

    def _print(self, **fields: object) -> None:
        print(self._tokens.scrub(json.dumps({"schema": JSON_SCHEMA, **fields})))

    def _choice(self) -> app.ReviewerChoice:
        given = self._arguments
        return app.ReviewerChoice(
            given.model, given.base_url, given.temporal, given.workers, self._fetch
        )

    def _limits(self) -> app.ReviewLimits:
        given = self._arguments
        return app.ReviewLimits(
            given.limit, given.retries, given.spending_cap, given.daily_cap, given.daily_tokens
        )

    def _fetch(self, model: Model) -> None:
        self._call.front.fetch(model)


def _as_json(slots: list[Slot]) -> list[dict[str, str]]:
    return [
        {"item": slot.item, "cadence": slot.cadence, "time": moment_of(slot.due), "why": slot.why}
        for slot in slots
    ]
