"""selfmod in a pseudo-terminal."""

import io
import os

import pexpect
from harness import SELFMOD


class Terminal:
    """A running selfmod, with all that it has shown in `seen`."""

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
        """Send keys once a prompt is waiting, which it shows by turning bracketed paste on."""
        self.expect("\x1b[?2004h")
        self.child.send(keys)

    def end(self):
        """Leave the chat, and return all that it showed."""
        self.type("\x04")
        return self.wait()

    def wait(self):
        """Wait for a clean exit, and return all that was shown."""
        self.child.expect(pexpect.EOF)
        self.child.close()
        assert self.child.exitstatus == 0
        assert "Traceback" not in self.seen.getvalue()
        return self.seen.getvalue()
