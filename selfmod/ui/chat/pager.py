"""Long output, a screen at a time."""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from selfmod.git.lock import uninterrupted
from selfmod.storage import user_umask
from selfmod.text import inert
from selfmod.ui.chat.screen import PlainScreen, Screen, Style, person_is_present

_CODES = {
    "added": 32,
    "removed": 31,
    "changed": 33,
    "note": 36,
    "faint": 2,
    "warning": 33,
    "bold": 1,
}


class _ColouredScreen(PlainScreen):
    def say(self, text: str, style: Style = "plain") -> None:
        code = 0 if os.getenv("NO_COLOR") else _CODES.get(style, 0)
        for line in inert(text).split("\n"):
            print(f"\x1b[{code}m{line}\x1b[m" if code else line, file=self._stream, flush=True)


@contextmanager
def paged() -> Iterator[Screen]:
    """Through `$PAGER` or less, if a person is reading. Leaving the pager ends the block."""
    if not person_is_present():
        yield PlainScreen(sys.stdout)
        return
    pager = _start()
    if pager is None:
        yield _ColouredScreen(sys.stdout)
        return
    stream: IO[str] | None = pager.stdin
    assert stream
    try:
        with suppress(BrokenPipeError):
            yield _ColouredScreen(stream)
    finally:
        with uninterrupted():
            with suppress(BrokenPipeError):
                stream.close()
            pager.wait()


def _start() -> "subprocess.Popen[str] | None":
    with suppress(OSError, ValueError):
        if command := shlex.split(os.environ.get("PAGER", "less")):
            return subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                errors="backslashreplace",
                env={**os.environ, "LESS": f"FX{os.environ.get('LESS', '')} -R"},
                umask=user_umask(),
            )
    return None
