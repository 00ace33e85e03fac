"""The child process: await a task, set limits, prepare it, confine itself, test that, and run it.

It runs as a script, with nothing but the standard library and this package on its path. Given
settings it is such a child. Given a task's module and a socket, it is a server that forks them.
"""

import _socket
import ctypes
import gc
import importlib
import json
import os
import resource
import select
import signal
import sys
import time
from array import array
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

_PR_SET_PDEATHSIG, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 1, 22, 38
_SECCOMP_MODE_FILTER = 2
_LANDLOCK_RESTRICT_SELF = 446  # on every processor
_CTL_KERN, _KERN_PROCARGS2 = 1, 49
_COMMON = "dataclasses", "datetime", "decimal", "py_compile"  # modules that many tasks import


def main() -> None:
    _find_package()
    if len(sys.argv) == 2:
        _run_task(json.loads(sys.argv[1]))
    else:
        _run_task(serve(sys.argv[1], _socket.socket(fileno=int(sys.argv[2]))))


def _run_task(settings: dict[str, Any]) -> NoReturn:
    task = importlib.import_module(settings["task"])
    settings |= json.loads(sys.stdin.buffer.readline() or _abandoned(settings["canary"]))
    _limit(resource.RLIMIT_AS, settings["memory"])
    _limit(resource.RLIMIT_CPU, settings["seconds"] + 2, grace=1)
    _limit(resource.RLIMIT_CORE, 0)
    _limit(resource.RLIMIT_NOFILE, 64)

    def report(key: str, text: str) -> None:
        line = memoryview(f"{key}\t{text}\n".encode(errors="surrogatepass"))
        while line:
            line = line[os.write(settings["report"], line) :]

    run = task.prepare(report)
    _limit(resource.RLIMIT_FSIZE, settings["file_bytes"])
    problem = settings["problem"] or _confine(settings) or _self_test(settings)
    report("confinement", problem)
    if not problem or settings["trusted"]:
        run()
    os._exit(0)


def serve(module: str, requests: _socket.socket) -> dict[str, Any]:
    """Fork a child for each request, until selfmod ends. Only a child returns, with its settings.

    A request holds descriptors. The first is a socket on which to be told to kill that child.
    """
    _import_ahead(module)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if it were ignored, no status would be kept
    children: dict[int, int] = {}
    while True:
        sockets = select.poll()
        for descriptor in (requests.fileno(), *children):
            sockets.register(descriptor, select.POLLIN)
        ready = dict(sockets.poll())
        for control in children.keys() & ready:
            _end(children.pop(control), control)
        if requests.fileno() in ready:
            _, rights, *_ = requests.recvmsg(1, _socket.CMSG_SPACE(64))
            if not rights:
                os._exit(0)
            control, *descriptors = array("i", rights[0][2])
            try:
                child = os.fork()
            except OSError as error:
                os.write(descriptors[1], str(error).encode())  # as the child's output
                raise
            if not child:
                requests.close()  # through which a child could have unconfined code run
                for descriptor in (control, *children):
                    os.close(descriptor)
                return _become_child(*descriptors)
            children[control] = child
            for descriptor in descriptors:
                os.close(descriptor)


def _import_ahead(module: str) -> None:
    """Import the task and the modules beside it. A child that needs one reports its failure."""
    with suppress(Exception):
        package = module.rpartition(".")[0]
        files = os.listdir(importlib.import_module(package).__path__[0])
        own = (f"{package}.{name[:-3]}" for name in files if name[0] != "_" and name[-3:] == ".py")
        for name in (module, *_COMMON, *sorted(own)):
            importlib.import_module(name)
    gc.freeze()  # a child's collector then copies none of these pages


def _end(child: int, control: int) -> None:
    """Kill the child and send its status. If selfmod has died, the child is left to tidy up."""
    with suppress(ConnectionError):
        if os.read(control, 1):
            os.kill(child, signal.SIGKILL)
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child, signal.SIGKILL)
            os.write(control, b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    os.close(control)


def _become_child(stdin: int, output: int, *passed: int) -> dict[str, Any]:
    """Make this fork like a process that was started afresh, and return its settings."""
    os.setsid()
    for source, target in ((stdin, 0), (output, 1), (output, 2)):
        os.dup2(source, target)
    os.close(stdin)
    os.close(output)
    settings: dict[str, Any] = json.loads(sys.stdin.buffer.readline())
    os.chdir(settings["folder"])
    time.tzset()
    return settings | dict(zip(("report", "ruleset"), passed, strict=False))


def _abandoned(canary: str) -> NoReturn:
    """Remove the folder and exit, because the parent died before it gave a task."""
    import shutil

    shutil.rmtree(os.path.dirname(canary), ignore_errors=True)
    os._exit(0)


def _find_package() -> None:
    """Import selfmod without putting its neighbours, such as site-packages, on the path."""
    package = type(sys)("selfmod")
    package.__path__ = [os.path.dirname(os.path.dirname(os.path.abspath(__file__)))]
    sys.modules["selfmod"] = package


def _limit(which: int, amount: int, grace: int = 0) -> None:
    """Set a limit. Without `grace`, the processor's kills by a signal that names no cause."""
    hard, ceiling = amount + grace, resource.getrlimit(which)[1]
    hard = hard if ceiling == resource.RLIM_INFINITY else min(hard, ceiling)
    try:
        resource.setrlimit(which, (min(amount, hard), hard))
    except (ValueError, OSError):
        if sys.platform == "linux":  # macOS refuses a limit on memory
            raise


def _confine(settings: dict[str, Any]) -> str:
    """Apply Landlock and seccomp, if the parent built them. Returns the problem, or nothing."""
    if "ruleset" not in settings:
        return ""

    class Program(ctypes.Structure):
        _fields_ = (("length", ctypes.c_ushort), ("filter", ctypes.c_char_p))

    libc = ctypes.CDLL(None, use_errno=True)
    instructions = bytes.fromhex(settings["filter"])
    program = Program(len(instructions) // 8, instructions)
    steps = [
        ("prctl", libc.prctl, _PR_SET_PDEATHSIG, signal.SIGKILL, 0),
        ("prctl", libc.prctl, _PR_SET_NO_NEW_PRIVS, 1, 0),
        ("Landlock", libc.syscall, _LANDLOCK_RESTRICT_SELF, settings["ruleset"], 0),
        ("seccomp", libc.prctl, _PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, ctypes.addressof(program)),
    ]
    for name, function, *arguments in steps:
        if function(*map(ctypes.c_ulong, [*arguments, 0, 0])) != 0:
            return f"the kernel refused {name}: {os.strerror(ctypes.get_errno())}"
    os.close(settings["ruleset"])
    return ""


def _self_test(settings: dict[str, Any]) -> str:
    """Try what confinement must stop. Returns the problem if one succeeds, or nothing."""
    canary = settings["canary"]
    probes: dict[str, Callable[[], object]] = {
        "read a file": lambda: os.close(os.open(canary, os.O_RDONLY)),
        "write a file": lambda: os.close(os.open(canary, os.O_WRONLY)),
        "read selfmod's environment": lambda: _open_environment(settings["parent"]),
        "start a process": _fork,
    }
    if not settings["network"]:
        probes["use the network"] = _bind
    for what, probe in probes.items():
        try:
            probe()
        except OSError:
            continue
        return f"in the self-test, confined code could {what}"
    return ""


def _open_environment(process: int) -> None:
    """Raises OSError unless that process's variables, and so its keys, are within reach."""
    if sys.platform == "darwin":
        name = (ctypes.c_int * 3)(_CTL_KERN, _KERN_PROCARGS2, process)
        buffer = ctypes.create_string_buffer(64)
        size = ctypes.byref(ctypes.c_size_t(len(buffer)))
        if ctypes.CDLL(None).sysctl(name, 3, buffer, size, None, ctypes.c_size_t(0)) != 0:
            raise PermissionError
    else:
        os.close(os.open(f"/proc/{process}/environ", os.O_RDONLY))


def _fork() -> None:
    if child := os.fork():
        os.waitpid(child, 0)
    else:
        os._exit(0)


def _bind() -> None:
    listener = _socket.socket()
    try:
        listener.bind(("127.0.0.1", 0))
    finally:
        listener.close()


if __name__ == "__main__":
    main()
