"""Child processes that print nothing to the terminal and never outlive selfmod.

The parent writes one line of settings to the child's stdin and then holds it open. The child
answers with a line for each message, and exits as soon as its stdin closes or its parent is gone.
Settings and messages are flat dataclasses, sent as JSON.
"""

import json
import os
import select
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from typing import Any, TypeVar

from selfmod.errors import SelfmodError, SetupError
from selfmod.models.interface import ModelError
from selfmod.storage import PRIVATE_UMASK
from selfmod.subprocesses import environment_without_keys
from selfmod.text import one_line

Send = Callable[[Any], None]
T = TypeVar("T")


class ChildDied(Exception):
    """The child ended before its work did. The message is the likeliest cause."""


class ModelProcess:
    """The parent's end: a module of this package, running as a child."""

    def __init__(self, module: str, settings: Any) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (open until `stop`)
        environment = environment_without_keys()
        environment["PYTHONPATH"] = os.pathsep.join(sys.path)
        # Threads that spin while they wait write a third slower on a busy machine.
        environment.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.{module}"],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=environment,
            start_new_session=True,  # out of reach of the terminal's Ctrl-C
            umask=PRIVATE_UMASK,
        )
        assert self._process.stdin and self._process.stdout
        self._stdin, self._stdout = self._process.stdin, self._process.stdout
        with suppress(BrokenPipeError):
            self._stdin.write(json.dumps([os.getpid(), asdict(settings)]).encode() + b"\n")

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def receive(self, kind: type[T]) -> T | None:
        """The next message, or None once the work is done. A failure that it reports is raised."""
        if not (line := self._stdout.readline()):
            raise ChildDied(self.last_words())
        fields = json.loads(line)
        if fields and "error" in fields:
            raise (SetupError if fields["setup"] else ModelError)(fields["error"])
        return None if fields is None else kind(**fields)

    def last_words(self) -> str:
        """The likeliest cause of a failure, from the child's log or exit status."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        if (status := self._process.returncode) and status < 0:
            return f"killed by signal {-status}"
        log = self._log.fileno()
        tail = os.pread(log, 8192, max(0, os.fstat(log).st_size - 8192))
        lines = tail.decode("utf-8", "replace").strip().splitlines() or ["no reason given"]
        cause = next((line for line in lines if "error loading model" in line), lines[-1])
        return one_line(cause.rpartition("error loading model:")[2])[:300]

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        for file in (self._stdin, self._stdout, self._log):
            file.close()


def serve_parent(work: Callable[[T, Send], None], kind: type[T]) -> None:
    """The child's end: do the work, with the parent's settings of this kind."""
    channel = os.dup(1)
    os.dup2(2, 1)  # whatever a library prints goes to the log
    parent, settings = json.loads(sys.stdin.buffer.readline())
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()

    def send(message: object) -> None:
        os.write(channel, json.dumps(message, default=asdict).encode() + b"\n")

    try:
        work(kind(**settings), send)
        send(None)
    except SelfmodError as error:
        send({"error": str(error), "setup": isinstance(error, SetupError)})


def _exit_with(parent: int) -> None:
    # A fork of the parent may keep the pipe open, hence the second test.
    while not select.select([0], [], [], 0.5)[0] and os.getppid() == parent:
        pass
    os._exit(0)
