"""selfmod in a pseudo-terminal."""

import io
import os

import pexpect
from harness import SELFMOD


class Terminal:
    def __init__(self, *arguments, **environment):
        environment = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"} | environment
        self.child = pexpect.spawn(
            SELFMOD[0],
            [*SELFMOD[1:], *map(str, arguments)],
            env=environment,
            encoding="utf-8",
            timeout=60,
            dimensions=(24, 80),
        )
        self.child.logfile_read = self.seen = io.StringIO()

    def expect(self, text):
        self.child.expect_exact(text)

    def type(self, keys):
        """Once a prompt is waiting: each one turns bracketed paste on."""
        self.expect("\x1b[?2004h")
        self.child.send(keys)

    def end(self):
        self.type("\x04")
        self.child.expect(pexpect.EOF)
        self.child.close()
        assert self.child.exitstatus == 0
        assert "Traceback" not in self.seen.getvalue()
        return self.seen.getvalue()
