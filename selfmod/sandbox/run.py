"""Running a task in a confined child, and holding it to its limits."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass

from selfmod.errors import SelfmodError
from selfmod.sandbox.access import MAX_OUTPUT_BYTES, Access, Limits
from selfmod.sandbox.child import Child, kill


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
    executes: bool = False  # it may become a binary in its folder


@dataclass(frozen=True)
class Result:
    """In `report` the first line with a key counts, so later code cannot take it back."""

    output: str
    report: dict[str, str]
    stopped: str  # why it did not end by itself, if so
    unconfined: str  # why confinement is not available, if so
    product: bytes
    status: int


def run_confined(
    task: Task, meanwhile: Callable[[], object] | None = None, started: Child | None = None
) -> Result:
    """`meanwhile` is work for this process to do. `started` has the task's module and access."""
    is_alive = started is not None and started.process.poll() is None and started.folder.is_dir()
    child = started if started and is_alive else Child(task.module, task.access, task.executes)
    with closing(child):
        for name, content in task.files.items():
            (child.folder / name).write_bytes(content)
        limits = task.limits
        child.begin(
            {"memory": limits.memory_bytes, "seconds": limits.seconds, "trusted": task.trusted}
        )
        if meanwhile:
            meanwhile()
        output, raw_report, stopped = _collect(child.process, child.report, limits)
        product = child.folder / task.product
        made = product.read_bytes() if product.is_file() else b""
    report = _read_report(raw_report)
    text = output.decode(errors="replace")
    if "confinement" not in report and not stopped.startswith(("it ran", "it printed")):
        cause = text.strip().rpartition("\n")[2] or stopped
        raise SelfmodError(f"The process that runs programs did not start: {cause}")
    return Result(
        text, report, stopped, report.get("confinement", ""), made, child.process.returncode
    )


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
    kill(child)
    status = child.wait()
    if status == -signal.SIGXCPU:
        stopped = too_slow
    elif not stopped and status < 0 and status != -signal.SIGKILL:
        stopped = f"it crashed ({signal.strsignal(-status)})"
    return received[output], received[report], stopped


def _read_report(raw: bytearray) -> dict[str, str]:
    report: dict[str, str] = {}
    for line in raw.split(b"\n")[:-1]:
        with suppress(UnicodeError):
            key, _, text = line.decode(errors="surrogatepass").partition("\t")
            report.setdefault(key, text)
    return report
