"""Child processes that print nothing to the terminal and never outlive selfmod.

The parent writes one line of settings to the child's stdin and then holds it open. The child
answers with lines of JSON, and exits as soon as its stdin closes or its parent is gone.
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
from typing import Any

from selfmod.errors import SelfmodError, SetupError
from selfmod.models.interface import ModelError
from selfmod.storage import PRIVATE_UMASK

Json = dict[str, Any]
Send = Callable[[Json], None]


class ModelProcess:
    """The parent's end."""

    def __init__(self, module: str, settings: Json) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (open until `stop`)
        environment = {k: v for k, v in os.environ.items() if not k.startswith("ANTHROPIC_")}
        environment.pop("SELFMOD_API_KEY", None)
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
            self._stdin.write(json.dumps({**settings, "parent": os.getpid()}).encode() + b"\n")

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def receive(self) -> Json | None:
        """The next message, or None if the child has ended. A failure it reports is raised."""
        if not (line := self._stdout.readline()):
            return None
        message: Json = json.loads(line)
        if "error" in message:
            raise (SetupError if message["setup"] else ModelError)(message["error"])
        return message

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
        return " ".join(cause.rpartition("error loading model:")[2].split())[:300]

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        for file in (self._stdin, self._stdout, self._log):
            file.close()


def serve_parent(work: Callable[[Json, Send], None]) -> None:
    """The child's end."""
    channel = os.dup(1)
    os.dup2(2, 1)  # whatever a library prints goes to the log
    settings = json.loads(sys.stdin.buffer.readline())
    threading.Thread(target=_exit_with, args=(settings["parent"],), daemon=True).start()

    def send(message: Json) -> None:
        os.write(channel, json.dumps(message).encode() + b"\n")

    try:
        work(settings, send)
    except SelfmodError as error:
        send({"error": str(error), "setup": isinstance(error, SetupError)})


def _exit_with(parent: int) -> None:
    # A fork of the parent may keep the pipe open, hence the second test.
    while not select.select([0], [], [], 0.5)[0] and os.getppid() == parent:
        pass
    os._exit(0)
