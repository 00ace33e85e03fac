"""A process that has done a task's imports, and forks the children that run it. For Linux.

Starting Python takes 50 ms and a fork takes 1. The server, which is `boot.serve`, is given nothing
but descriptors, so a child inherits no program, no secret, and nothing of another child.
"""

import _socket
import json
import os
import select
import signal
import subprocess
import sys
import weakref
from array import array
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

BOOT = Path(__file__).with_name("boot.py")
_INHERITED = ("TZ", "LD_LIBRARY_PATH")
_servers: dict[tuple[str, ...], "ForkServer"] = {}


def boot_command(*arguments: str) -> list[str]:
    return [sys.executable, "-S", "-P", "-X", "utf8", str(BOOT), *arguments]


def environment(granted: Iterable[str] = ()) -> dict[str, str]:
    """The variables of a confined process."""
    passed = {name: os.environ[name] for name in (*_INHERITED, *granted) if name in os.environ}
    # A fixed hash seed gives sets one order, so that an edit run again does the same.
    return passed | {"PYTHONHASHSEED": "0", "MALLOC_ARENA_MAX": "1"}


def server_for(module: str) -> "ForkServer":
    """The server for this task, started if need be. This does not wait for its imports."""
    key = module, *map("=".join, environment().items())
    if key not in _servers or not _servers[key].is_running:
        _servers[key] = ForkServer(module)
    return _servers[key]


class ForkServer:
    """The parent's end of a server, which lasts as long as this process. Threads may share it."""

    def __init__(self, module: str) -> None:
        self._requests, theirs = _socket.socketpair(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
        with closing(theirs):
            self.process = subprocess.Popen(
                boot_command(module, str(theirs.fileno())),
                # Pipes, as its forks will have: Python's streams remember whether they can seek.
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd="/",
                env=environment(),
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._requests.setblocking(True)
        weakref.finalize(self, _stop, self.process, self._requests)

    @property
    def is_running(self) -> bool:
        return self.process.poll() is None

    def send(self, descriptors: list[int]) -> None:
        rights = _socket.SOL_SOCKET, _socket.SCM_RIGHTS, array("i", descriptors)
        with suppress(ConnectionError):  # the child will seem to have been killed
            self._requests.sendmsg([b"."], [rights], _socket.MSG_NOSIGNAL)


def _stop(server: "subprocess.Popen[bytes]", requests: _socket.socket) -> None:
    with closing(requests), server:
        server.kill()


class Forked:
    """A child of the server, with as much of `Popen` as the sandbox uses.

    The server reaps it only when it is told to kill it, so no other process can have its id.
    """

    def __init__(self, server: ForkServer, folder: Path, settings: dict[str, Any]) -> None:
        self._server = server
        self.returncode: int | None = None
        self._control, control = _socket.socketpair()
        self._control.setblocking(True)
        (child_input, stdin), (stdout, child_output) = os.pipe(), os.pipe()
        self.stdin, self.stdout = os.fdopen(stdin, "wb"), os.fdopen(stdout, "rb")
        passed = [settings[key] for key in ("report", "ruleset") if key in settings]
        try:
            server.send([control.fileno(), child_input, child_output, *passed])
            os.write(stdin, f"{json.dumps({**settings, 'folder': str(folder)})}\n".encode())
        finally:
            control.close()
            os.close(child_input)
            os.close(child_output)

    def poll(self) -> int | None:
        if self.returncode is None:
            hangups = select.poll()
            hangups.register(self.stdout, select.POLLHUP)
            if self._server.is_running and not hangups.poll(0):
                return None
        return self.wait()

    def wait(self) -> int:
        """Kill it if it still runs, and return its status."""
        if self.returncode is None:
            status = b""
            with suppress(ConnectionError):  # the server was killed, and its children with it
                self._control.send(b".", _socket.MSG_NOSIGNAL)
                status = self._control.recv(16)
            self.returncode = int(status or -signal.SIGKILL)
        return self.returncode

    def __enter__(self) -> "Forked":
        return self

    def __exit__(self, *_: object) -> None:
        with closing(self._control), closing(self.stdin), closing(self.stdout):
            self.wait()
