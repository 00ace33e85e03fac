"""A real Temporal development server on loopback, and worker processes for it."""

import importlib.util
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest
from harness import FULL


def require_temporal():
    if not importlib.util.find_spec("temporalio"):
        reason = "needs the `temporal` extra"
    elif not shutil.which("temporal"):
        reason = "needs the `temporal` program (temporalio-cli on conda-forge)"
    else:
        return
    (pytest.fail if FULL else pytest.skip)(reason)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def until(condition, seconds=120):
    """The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


@contextmanager
def running(command, log, **options):
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options
        )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def temporal_server(home):
    """Yields HOST:PORT. The update check is the UI's, which is off, and there is no telemetry."""
    require_temporal()
    port, log = free_port(), home / "server.log"
    address, environment = f"127.0.0.1:{port}", {"PATH": os.environ["PATH"], "HOME": str(home)}
    start = f"temporal server start-dev --headless --ip 127.0.0.1 --port {port}"
    probe = f"temporal task-queue describe --task-queue probe --address {address}"

    def is_ready():
        assert server.poll() is None, log.read_text()
        return not subprocess.run(probe.split(), env=environment, capture_output=True).returncode

    with running(start.split(), log, env=environment) as server:
        until(is_ready)
        yield address
