"""Starting a confined child, and holding it to its limits."""

import json
import os
import selectors
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from selfmod.errors import SelfmodError
from selfmod.sandbox.access import MAX_FILE_BYTES, MAX_OUTPUT_BYTES, Access, Limits

_BOOT = Path(__file__).with_name("boot.py")
_INHERITED = ("TZ", "LD_LIBRARY_PATH")


@dataclass(frozen=True)
class Task:
    """`module.prepare(report)` runs before confinement, in a folder that holds `files`.

    It must run no untrusted code, and returns the function that does. Only a `trusted` task goes
    on where confinement is not available.
    """

    module: str
    files: Mapping[str, bytes]
    limits: Limits
    access: Access
    trusted: bool = False
    product: str = ""  # a file that `prepare` makes


@dataclass(frozen=True)
class Result:
    """In `report` the first line with a key counts, so later code cannot take it back."""

    output: str
    report: dict[str, str]
    stopped: str  # why it did not end by itself, if so
    unconfined: str  # why confinement is not available, if so
    product: bytes


def run_confined(task: Task, meanwhile: Callable[[], object] | None = None) -> Result:
    """`meanwhile` is work for this process to do while the child starts."""
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="selfmod-")))
        folder, canary = root / "task", root / "canary"
        folder.mkdir()
        canary.touch()
        for name, content in task.files.items():
            (folder / name).write_bytes(content)
        reader, writer = os.pipe()
        stack.callback(os.close, reader)
        try:
            child = stack.enter_context(_start(task, folder, canary, writer))
        finally:
            os.close(writer)
        stack.callback(_kill, child)
        if meanwhile:
            meanwhile()
        output, raw_report, stopped = _collect(child, reader, task.limits)
        product = folder / task.product
        made = product.read_bytes() if product.is_file() else b""
    report = _read_report(raw_report)
    text = output.decode(errors="replace")
    if "confinement" not in report and not stopped.startswith(("it ran", "it printed")):
        cause = text.strip().rpartition("\n")[2] or stopped
        raise SelfmodError(f"The process that runs programs did not start: {cause}")
    return Result(text, report, stopped, report.get("confinement", ""), made)


def _start(task: Task, folder: Path, canary: Path, report: int) -> "subprocess.Popen[bytes]":
    settings: dict[str, Any] = {
        "task": task.module,
        "report": report,
        "canary": str(canary),
        "memory": task.limits.memory_bytes,
        "seconds": task.limits.seconds,
        "file_bytes": MAX_FILE_BYTES if task.access.folders else 0,
        "network": task.access.network,
        "trusted": task.trusted,
        "problem": "",
    }
    passed = (*_INHERITED, *task.access.variables)
    environment = {name: os.environ[name] for name in passed if name in os.environ}
    # A fixed hash seed gives sets one order, so that an edit run again does the same.
    environment |= {"PYTHONHASHSEED": "0", "MALLOC_ARENA_MAX": "1"}
    with ExitStack() as stack:
        wrapper = _confinement(task.access, folder, settings, stack)
        python = [sys.executable, "-S", "-P", "-X", "utf8"]
        return subprocess.Popen(
            [*wrapper, *python, str(_BOOT), json.dumps(settings)],
            stdin=subprocess.DEVNULL,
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
            settings["filter"] = linux.system_call_filter(
                bool(access.folders), access.network
            ).hex()
            settings["ruleset"] = stack.enter_context(linux.ruleset(access)).fileno()
        except OSError as error:
            settings["problem"] = f"this system does not offer Landlock and seccomp ({error})"
        return []
    if system == "darwin":
        from selfmod.sandbox import macos

        command = macos.wrapper(access, str(_BOOT.parent.parent), str(folder))
        settings["problem"] = macos.problem(command)
        return [] if settings["problem"] else command
    settings["problem"] = f"selfmod cannot confine code on {system}"
    return []


def _collect(
    child: "subprocess.Popen[bytes]", report: int, limits: Limits
) -> tuple[bytearray, bytearray, str]:
    assert child.stdout
    output = child.stdout.fileno()
    received = {output: bytearray(), report: bytearray()}
    deadline = time.monotonic() + limits.seconds
    too_slow = f"it ran past the time limit of {limits.seconds} seconds"
    stopped = ""
    with selectors.DefaultSelector() as selector:
        for descriptor in received:
            selector.register(descriptor, selectors.EVENT_READ)
        while selector.get_map() and not stopped:
            for key, _ in selector.select(deadline - time.monotonic()):
                chunk = os.read(key.fd, 1 << 20)
                received[key.fd] += chunk
                if not chunk:
                    selector.unregister(key.fd)
            if len(received[output]) > MAX_OUTPUT_BYTES:
                stopped = f"it printed past the output limit of {MAX_OUTPUT_BYTES // 10**6} MB"
            elif len(received[report]) > limits.report_bytes:
                stopped = f"its data grew past the size limit of {limits.report_bytes // 10**6} MB"
            elif time.monotonic() >= deadline:
                stopped = too_slow
    _kill(child)
    status = child.wait()
    if status == -signal.SIGXCPU:
        stopped = too_slow
    elif not stopped and status < 0 and status != -signal.SIGKILL:
        stopped = f"it crashed ({signal.strsignal(-status)})"
    return received[output], received[report], stopped


def _kill(child: "subprocess.Popen[bytes]") -> None:
    if child.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)


def _read_report(raw: bytearray) -> dict[str, str]:
    report: dict[str, str] = {}
    for line in raw.split(b"\n")[:-1]:
        with suppress(UnicodeError):
            key, _, text = line.decode(errors="surrogatepass").partition("\t")
            report.setdefault(key, text)
    return report
