"""Running a task in a confined child process, and holding it to its limits."""

import json
import os
import selectors
import signal
import subprocess
import sys
import tempfile
import time
import weakref
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from selfmod.errors import SelfmodError
from selfmod.sandbox.access import MAX_FILE_BYTES, MAX_OUTPUT_BYTES, Access, Limits
from selfmod.sandbox.fork_server import BOOT, Forked, boot_command, environment, server_for

_Process = subprocess.Popen[bytes] | Forked


@dataclass(frozen=True)
class Task:
    """Code to run confined, with its files, access and limits.

    `module.prepare(report)` runs before confinement, in a folder that holds `files`. It must run no
    untrusted code, and returns the function that does. Only a `trusted` task goes on where
    confinement is not available. With `answer`, each line that it reports under the key `question`
    gets a line back on its standard input. `excused` gives the seconds, of those spent on answers
    so far, that do not count against its time.
    """

    module: str
    files: Mapping[str, bytes]
    limits: Limits
    access: Access
    trusted: bool = False
    product: str = ""  # a file that `prepare` makes
    executes: bool = False  # it may become a binary in its folder
    answer: Callable[[str], str] | None = None
    excused: Callable[[], float] = lambda: 0


@dataclass(frozen=True)
class TaskResult:
    """What a task printed and reported, and how it ended.

    In `report` the first line with a key counts, so later code cannot take it back.
    """

    output: str
    report: dict[str, str]
    stopped: str  # why it did not end by itself, if so
    unconfined: str  # why confinement is not available, if so
    product: bytes
    status: int

    def section(self, prefix: str) -> dict[str, str]:
        """The report's lines whose keys are `prefix/NAME`, by name."""
        entries = ((key.partition("/"), text) for key, text in self.report.items())
        return {name: text for (head, _, name), text in entries if head == prefix}


class Child:
    """A Python process that has the means to confine itself, and waits for its task.

    Starting Python takes longer than most tasks, so one can be started ahead of need.
    """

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
            self.process = _start(access, self.folder, settings)
        finally:
            os.close(writer)
        stack.push(self.process)
        stack.callback(_kill, self.process)

    def begin(self, settings: dict[str, Any], keep_open: bool) -> None:
        """Send the rest of its settings, upon which it prepares and runs the task."""
        assert self.process.stdin
        with suppress(BrokenPipeError):  # its output says why
            os.write(self.process.stdin.fileno(), f"{json.dumps(settings)}\n".encode())
        if not keep_open:
            self.process.stdin.close()


def run_confined(task: Task, started: Child | None = None) -> TaskResult:
    """Run the task in a child, and wait until it ends or passes a limit.

    `started` is a child that was started ahead, with the task's module and access.
    """
    is_alive = started is not None and started.process.poll() is None and started.folder.is_dir()
    child = started if started and is_alive else Child(task.module, task.access, task.executes)
    with closing(child):
        for name, content in task.files.items():
            (child.folder / name).write_bytes(content)
        limits = task.limits
        settings = {
            "memory": limits.memory_bytes,
            "seconds": limits.seconds,
            "trusted": task.trusted,
        }
        child.begin(settings, keep_open=task.answer is not None)
        output, raw_report, stopped = _collect(child.process, child.report, task)
        status = child.process.wait()
        product = child.folder / task.product
        made = product.read_bytes() if product.is_file() else b""
    report = _read_report(raw_report)
    text = output.decode(errors="replace")
    if "confinement" not in report and not stopped.startswith(("it ran", "it printed")):
        cause = text.strip().rpartition("\n")[2] or stopped or "it was killed"
        raise SelfmodError(f"The process that runs programs did not start: {cause}")
    return TaskResult(text, report, stopped, report.get("confinement", ""), made, status)


def _collect(process: _Process, report: int, task: Task) -> tuple[bytearray, bytearray, str]:
    """Read until the child ends or passes a limit. Returns its output, report and `stopped`."""
    assert process.stdout
    limits, answered = task.limits, 0
    output = process.stdout.fileno()
    received = {output: bytearray(), report: bytearray()}
    began = time.monotonic()

    def seconds_left() -> float:
        return began + limits.seconds + task.excused() - time.monotonic()

    too_slow = f"it ran past the time limit of {limits.seconds} seconds"
    stopped = ""
    with selectors.DefaultSelector() as selector:
        for descriptor in received:
            selector.register(descriptor, selectors.EVENT_READ)
        while selector.get_map() and not stopped:
            for key, _ in selector.select(seconds_left()):
                chunk = os.read(key.fd, 1 << 20)
                received[key.fd] += chunk
                if not chunk:
                    selector.unregister(key.fd)
                elif task.answer and key.fd == report and b"\n" in chunk:
                    end = received[report].rindex(b"\n")
                    _answer(process, received[report][answered:end], task.answer, seconds_left)
                    answered = end + 1
            if len(received[output]) > MAX_OUTPUT_BYTES:
                stopped = f"it printed past the output limit of {MAX_OUTPUT_BYTES // 10**6} MB"
            elif len(received[report]) > limits.report_bytes:
                stopped = f"its data grew past the size limit of {limits.report_bytes // 10**6} MB"
            elif seconds_left() <= 0:
                stopped = too_slow
    _kill(process)
    status = process.wait()
    if status == -signal.SIGXCPU:
        stopped = too_slow
    elif not stopped and status < 0 and status != -signal.SIGKILL:
        stopped = f"it crashed ({signal.strsignal(-status)})"
    return received[output], received[report], stopped


def _answer(
    process: _Process,
    lines: bytearray,
    answer: Callable[[str], str],
    seconds_left: Callable[[], float],
) -> None:
    """Answer the questions in these lines. A child that does not read gets only the time left."""
    assert process.stdin
    pipe = process.stdin.fileno()
    os.set_blocking(pipe, False)
    with selectors.DefaultSelector() as selector, suppress(BrokenPipeError):
        selector.register(pipe, selectors.EVENT_WRITE)
        for line in lines.split(b"\n"):
            if line.startswith(b"question\t") and seconds_left() > 0:
                question = line.partition(b"\t")[2].decode(errors="replace")
                unsent = memoryview(f"{answer(question)}\n".encode())
                while unsent and selector.select(seconds_left()):
                    unsent = unsent[os.write(pipe, unsent) :]


def _read_report(raw: bytearray) -> dict[str, str]:
    report: dict[str, str] = {}
    for line in raw.split(b"\n")[:-1]:
        with suppress(UnicodeError):
            key, _, text = line.decode(errors="surrogatepass").partition("\t")
            report.setdefault(key, text)
    return report


def _start(access: Access, folder: Path, settings: dict[str, Any]) -> _Process:
    """The child. One with grants is started afresh, so that no server holds their variables."""
    settings |= {
        "file_bytes": MAX_FILE_BYTES if access.folders else 0,
        "network": access.network,
        "problem": "",
        "parent": os.getpid(),
    }
    with ExitStack() as stack:
        wrapper = _confinement(access, folder, settings, stack)
        if sys.platform == "linux" and not (access or settings["executes"]):
            return Forked(server_for(settings["task"]), folder, settings)
        return subprocess.Popen(
            [*wrapper, *boot_command(json.dumps(settings))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=folder,
            env=environment(access.variables),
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

        command = macos.wrapper(access, str(BOOT.parent.parent), str(folder), settings["executes"])
        settings["problem"] = macos.problem(command)
        return [] if settings["problem"] else command
    settings["problem"] = f"selfmod cannot confine code on {system}"
    return []


def _kill(process: _Process) -> None:
    if isinstance(process, Forked):
        process.wait()
    elif process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
