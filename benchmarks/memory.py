"""The memory of a command, all its processes together (Linux)."""

import subprocess
import time
from contextlib import suppress
from pathlib import Path


def resident_megabytes(pid: int | str, alone: bool = False) -> float:
    """Of a process and its descendants. A page that several share is counted once."""
    with suppress(OSError, IndexError):
        own = int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) / 1000
        lists = Path(f"/proc/{pid}/task").glob("*/children")
        children = " ".join(each.read_text() for each in lists).split()
        # Until it starts its program, a child of `vfork` reports its parent's memory as its own.
        children = [child for child in children if _pages(child) != _pages(pid)]
        return own if alone else own + sum(map(resident_megabytes, children))
    return 0


def _pages(pid: int | str) -> str:
    with suppress(OSError):
        return Path(f"/proc/{pid}/statm").read_text()
    return ""


def peak(command: list[str], alone: bool = False) -> float:
    most = 0.0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        while child.poll() is None:
            most = max(most, resident_megabytes(child.pid, alone))
            time.sleep(0.002)
    assert child.returncode == 0
    return most
