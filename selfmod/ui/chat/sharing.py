"""Keeping a shared program's chat in step with its remote.

A worker process does the syncing. The chat starts it, and shows what it has recorded.
"""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from subprocess import Popen

from selfmod.errors import SelfmodError, explain
from selfmod.git.remote import Remote
from selfmod.history import auto_sync
from selfmod.program.subject import StoredProgram
from selfmod.state.jobs import file_version
from selfmod.text import count, one_line, shorten
from selfmod.ui.chat.commands import Chat
from selfmod.ui.terminal.screen import show_lines

INTERVAL_SECONDS = 120  # between syncs, while nothing is saved
_MOST_LINES = 6
_MOST_CHARACTERS = 200
_PROBLEMS: dict[auto_sync.Problem, str] = {
    "unreachable": "Cannot reach {}. What you save is kept here, and sent later.",
    "failed": "The sync with {} failed. Type /sync to see why.",
    "code": "Syncing waits: there is new code at {}. Type /sync to see it.",
    "instructions": "Syncing waits: the instructions changed at {}. Type /sync to see how.",
    "loss": "Syncing waits: much was removed at {}. Type /sync to see what.",
    "conflict": "Syncing waits: the same thing changed here and at {}. Type /sync to choose.",
    "forgotten here": "Syncing waits: {} may hold what you forgot. Type /sync to go on.",
    "forgotten there": "Syncing waits: something was forgotten at {}. Type /sync to go on.",
    "rewritten": "Syncing waits: the history was rewritten here or at {}. Type /sync to go on.",
}


class AutoSync:
    """The `Background` that syncs as the chat opens, after each save, and now and then."""

    def __init__(self, chat: Chat, program: StoredProgram) -> None:
        self._chat, self._program, self._records = chat, program, program.records
        self._screen = chat.front.display.status
        self._settings = _WatchedFile(self._records.file("settings"))
        self._result = _WatchedFile(self._records.file(auto_sync.RESULT))
        self._arrivals = _WatchedFile(self._records.file(auto_sync.ARRIVALS))
        self._index = _WatchedFile(program.file.repository.git_folder / "index")  # any commit's
        self._workers: list[Popen[bytes]] = []
        self._next_sync: float | None = None  # while the setting is on
        self._problem: auto_sync.Problem | None = None  # that the user has been told of
        self._error = ""

    def open(self) -> None:
        with self._reporting_errors():
            self._follow_setting()
            self._show_arrivals()

    def has_news(self) -> bool:
        if self._next_sync is None:
            return self._settings.has_changed()
        files = self._settings, self._result, self._arrivals, self._index
        return self._is_due() or any(file.has_changed() for file in files)

    def catch_up(self) -> None:
        files = self._settings, self._result, self._arrivals, self._index
        changed = [file for file in files if file.take_change()]
        with self._reporting_errors():
            if self._settings in changed:
                self._follow_setting()
            if self._next_sync is None:
                return
            if self._is_due():
                self._start_worker()
            elif self._index in changed:
                self._after_commit()
            self._show_arrivals()
            if self._result in changed:
                self._show_problem(auto_sync.last_problem(self._records))
            self._reap_workers()

    def close(self) -> None:
        with self._reporting_errors():
            if self._records.auto_sync and auto_sync.has_unsent(self._program):
                self._start_worker()
                if self._problem:
                    self._screen.say(f"Not all is sent to {self._remote()} yet.", "faint")

    def _is_due(self) -> bool:
        return self._next_sync is not None and time.monotonic() >= self._next_sync

    def _follow_setting(self) -> None:
        if not self._records.auto_sync:
            self._next_sync = self._problem = None
        elif self._next_sync is None:
            self._start_worker()

    def _after_commit(self) -> None:
        if auto_sync.has_unsent(self._program):
            self._start_worker()
        elif self._problem != "unreachable":  # /sync has settled it
            self._problem = None

    def _start_worker(self) -> None:
        self._next_sync = time.monotonic() + INTERVAL_SECONDS
        self._workers.append(auto_sync.start_worker(self._program.path))

    def _reap_workers(self) -> None:
        ended = [worker for worker in self._workers if worker.poll() is not None]
        self._workers = [worker for worker in self._workers if worker not in ended]
        if any(worker.returncode > 0 for worker in ended):  # it could not even record why
            self._show_problem("failed")

    def _show_arrivals(self) -> None:
        for arrival in auto_sync.take_arrivals(self._program):
            self._chat.session.start_afresh()
            self._screen.say(f"From {_brief(arrival.authors)}:", "note")
            lines = *arrival.changes, *arrival.notes
            show_lines(self._screen, map(_brief, lines[:_MOST_LINES]))
            if more := len(lines[_MOST_LINES:]):
                self._screen.say(f"{count(more, 'more line')}: /log shows all.", "faint")

    def _show_problem(self, problem: auto_sync.Problem | None) -> None:
        """Say what stops the sync, once for as long as it lasts."""
        told, self._problem = self._problem, problem
        if problem and problem != told:
            line = _PROBLEMS[problem].format(self._remote())
            self._screen.say(line, "faint" if problem == "unreachable" else "warning")
        elif not problem and told in ("unreachable", "failed"):
            self._screen.say(f"In step with {self._remote()} again.", "faint")

    def _remote(self) -> Remote:
        return Remote.choose(self._program.file.repository, None)

    @contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except (SelfmodError, OSError) as error:
            if explain(error) != self._error:
                self._error = explain(error)
                self._screen.say(f"Automatic sync: {self._error}", "warning")


def held_for_editor(chat: Chat) -> AbstractContextManager[None]:
    """Take nothing in meanwhile, since an editor would save its older copy over it."""
    program = chat.program
    if program and program.records.auto_sync:
        return auto_sync.paused(program.records)
    return nullcontext()


class _WatchedFile:
    """Tells whether a file has been replaced, made or removed, without reading it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._seen = file_version(self._path)

    def has_changed(self) -> bool:
        return file_version(self._path) != self._seen

    def take_change(self) -> bool:
        """Whether it has changed since this was last called."""
        earlier, self._seen = self._seen, file_version(self._path)
        return self._seen != earlier


def _brief(line: str) -> str:
    return shorten(one_line(line), _MOST_CHARACTERS)
