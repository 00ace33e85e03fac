"""The child process: await a task, set limits, prepare it, confine itself, test that, and run it.

It runs as a script, with nothing but the standard library and this package on its path.
"""

import _socket
import ctypes
import importlib
import json
import os
import resource
import sys
from collections.abc import Callable
from typing import Any, NoReturn

_PR_SET_PDEATHSIG, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 1, 22, 38
_SECCOMP_MODE_FILTER = 2
_LANDLOCK_RESTRICT_SELF = 446  # on every processor
_SIGKILL = 9
_CTL_KERN, _KERN_PROCARGS2 = 1, 49


def main() -> None:
    settings = json.loads(sys.argv[1])
    _find_package()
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
        ("prctl", libc.prctl, _PR_SET_PDEATHSIG, _SIGKILL, 0),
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
        "read selfmod's environment": _open_parent_environment,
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


def _open_parent_environment() -> None:
    """Raises OSError unless the parent's variables, and so its keys, are within reach."""
    if sys.platform == "darwin":
        name = (ctypes.c_int * 3)(_CTL_KERN, _KERN_PROCARGS2, os.getppid())
        buffer = ctypes.create_string_buffer(64)
        size = ctypes.byref(ctypes.c_size_t(len(buffer)))
        if ctypes.CDLL(None).sysctl(name, 3, buffer, size, None, ctypes.c_size_t(0)) != 0:
            raise PermissionError
    else:
        os.close(os.open(f"/proc/{os.getppid()}/environ", os.O_RDONLY))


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
