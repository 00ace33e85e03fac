"""Peak memory of a cold turn, all its processes together, against compiling the file (Linux)."""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import bench


def resident_megabytes(pid: int | str, alone: bool = False) -> float:
    """Of a process and its descendants. A page that several share is counted once."""
    with suppress(OSError, IndexError):
        own = int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) / 1000
        lists = Path(f"/proc/{pid}/task").glob("*/children")
        children = " ".join(each.read_text() for each in lists).split()
        return own if alone else own + sum(map(resident_megabytes, children))
    return 0


def peak(command: list[str], alone: bool = False) -> float:
    most = 0.0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        while child.poll() is None:
            most = max(most, resident_megabytes(child.pid, alone))
            time.sleep(0.002)
    assert child.returncode == 0
    return most


if __name__ == "__main__":
    with bench.scratch() as home:
        for size in bench.SIZES:
            program = bench.ledger(home / str(size), size)
            base = peak([sys.executable, "-m", "py_compile", str(program)])
            turn = peak(bench.ask_command(program, bench.ADD_AND_COUNT))
            print(
                f"{size:>7,} records: compile {base:.0f} MB, turn {turn:.0f} MB, "
                f"{turn / base:.2f}x ({bench.verdict(turn <= 1.5 * base)})"
            )
