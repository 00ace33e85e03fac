"""What the daemon says, on its screen and in a file."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from selfmod.state.jobs import Level
from selfmod.state.records import Records
from selfmod.text import inert

_LARGEST = 5_000_000
_QUIET_SECONDS = 600


class Log:
    """The log of the daemon that watches `top`. Any thread may report to it."""

    def __init__(self, top: Path, say: Callable[[str, Level], None]) -> None:
        self._top, self._say = top, say
        self.path = Records(top).folder / "watch-1.log"
        self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        self.has_errors = False
        self._lock = threading.Lock()
        self._said: dict[tuple[Path, str], float] = {}

    def report(self, subject: Path, text: str, level: Level = "plain") -> None:
        is_inside = self._top in subject.parents
        name = subject.relative_to(self._top) if is_inside else subject.name
        name = name if is_inside or subject == self._top else subject
        # Only the first line starts at the margin, so no text can pass for another entry.
        line = inert(f"{name}: {text.strip()}").replace("\n", "\n    ")
        with self._lock:
            self.has_errors |= level == "error"
            with suppress(OSError):  # neither a full disk nor a closed terminal stops the work
                self._keep(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {line}\n")
            with suppress(OSError):
                self._say(f"{time.strftime('%H:%M:%S')} {line}", level)

    def seldom(self, subject: Path, text: str, level: Level) -> None:
        """Report at most once in ten minutes what would otherwise be said of many files."""
        now = time.monotonic()
        self._said = {key: at for key, at in self._said.items() if at > now - _QUIET_SECONDS}
        if (subject, text) not in self._said:
            self._said[subject, text] = now
            self.report(subject, text, level)

    def _keep(self, line: str) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(line)
            if file.tell() > _LARGEST:
                os.replace(self.path, self.path.with_suffix(".old.log"))
