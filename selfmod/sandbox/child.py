"""A Python process that has started with the means to confine itself, and waits for its task."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import weakref
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from selfmod.sandbox.access import MAX_FILE_BYTES, Access

_BOOT = Path(__file__).with_name("boot.py")
_INHERITED = ("TZ", "LD_LIBRARY_PATH")


class Child:
    """Starting Python takes longer than most tasks, so one can be started ahead of need."""

    def __init__(self, module: str, access: Access, executes: bool = False) -> None:
        stack = ExitStack()
        self.close = weakref.finalize(self, stack.close)
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="selfmod-")))
        self.folder, canary = root / "task", root / "canary"
        self.folder.mkdir()
        canary.touch()
        self.report, writer = os.pipe()
        stack.callback(os.close, self.report)
        settings = {"task": module, "report": writer, "canary": str(canary), "executes": executes}
        try:
            self.process = stack.enter_context(_start(access, self.folder, settings))
        finally:
            os.close(writer)
        stack.callback(kill, self.process)

    def begin(self, order: dict[str, Any], keep_open: bool) -> None:
        assert self.process.stdin
        with suppress(BrokenPipeError):  # its output says why
            os.write(self.process.stdin.fileno(), f"{json.dumps(order)}\n".encode())
        if not keep_open:
            self.process.stdin.close()


def kill(process: "subprocess.Popen[bytes]") -> None:
    if process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


def _start(access: Access, folder: Path, settings: dict[str, Any]) -> "subprocess.Popen[bytes]":
    settings |= {
        "file_bytes": MAX_FILE_BYTES if access.folders else 0,
        "network": access.network,
        "problem": "",
    }
    passed = (*_INHERITED, *access.variables)
    environment = {name: os.environ[name] for name in passed if name in os.environ}
    # A fixed hash seed gives sets one order, so that an edit run again does the same.
    environment |= {"PYTHONHASHSEED": "0", "MALLOC_ARENA_MAX": "1"}
    with ExitStack() as stack:
        wrapper = _confinement(access, folder, settings, stack)
        python = [sys.executable, "-S", "-P", "-X", "utf8"]
        return subprocess.Popen(
            [*wrapper, *python, str(_BOOT), json.dumps(settings)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=folder,
            env=environment,
            pass_fds=[settings[key] for key in ("report", "ruleset") if key in settings],
            start_new_session=True,
        )


def _confinement(
    access: Access, folder: Path, settings: dict[str, Any], stack: ExitStack
) -> list[str]:
    """Add this system's means to `settings`, and return any command to run the child under."""
    system: str = sys.platform
    if system == "linux":
        from selfmod.sandbox import linux

        try:
            executes = settings["executes"]
            calls = linux.system_call_filter(bool(access.folders), access.network, executes)
            rules = stack.enter_context(linux.ruleset(access, str(folder) if executes else ""))
            settings |= {"filter": calls.hex(), "ruleset": rules.fileno()}
        except OSError as error:
            settings["problem"] = f"this system does not offer Landlock and seccomp ({error})"
        return []
    if system == "darwin":
        from selfmod.sandbox import macos

        command = macos.wrapper(access, str(_BOOT.parent.parent), str(folder), settings["executes"])
        settings["problem"] = macos.problem(command)
        return [] if settings["problem"] else command
    settings["problem"] = f"selfmod cannot confine code on {system}"
    return []
