"""The daemon with an instant model (Linux): idle, latency, a burst, and kill -9 at random."""

import itertools
import os
import random
import runpy
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import bench
from memory import resident_megabytes

SETTLE = 1
FILE_IT = bench.says('move(FILE, "done/")')
ROUTER = r"""
import sys
prompt = sys.stdin.read()
request = prompt.rpartition("Request: ")[2]
if "You are the inbox" in prompt:
    print('move(FILE, "../receipts/")')
elif "You are receipts" in prompt:
    print('ask("../books", FILE); call("tell", FILE); move(FILE, "entered/")')
else:
    print(f"entries.append({request.strip()!r})")
"""


def agent(folder: Path, text: str = "Sort.\n") -> Path:
    folder.mkdir(parents=True)
    (folder / "AGENT.md").write_text(text)
    bench.run(*bench.SELFMOD, "folder", "trust", folder)
    return folder


def drop(folder: Path, numbers: range) -> None:
    for number in numbers:
        (folder / f"{number:05}.txt").write_text(f"receipt {number}\n")


def start(top: Path, *options: str) -> subprocess.Popen[str]:
    command = [*bench.SELFMOD, "watch", top, "--rate", "100000", *options]
    command += ["--daily-tokens", str(10**12)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True)


def wait_for(daemon: subprocess.Popen[str], words: str) -> str:
    seen = ""
    for line in daemon.stdout:
        seen += line
        if words in line:
            return seen
    raise RuntimeError(f"The daemon ended:\n{seen}")


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def idle(home: Path, window: int = 125) -> None:
    """The files are finished as an agent's own writes, which is quicker than a turn for each."""
    folder = agent(home / "idle")
    writes = 'for n in range(1000):\n    write(f"{FILE[:5]}/{n}.txt", "x")'
    drop(folder, range(10))
    bench.run(*bench.SELFMOD, "watch", folder, "--once", "--settle", "0", *bench.says(writes))
    assert len(list(folder.glob("*/*.txt"))) == 10_000
    numbers = itertools.count(100)  # so that no file is a copy of another
    for options in (["--poll"], []):
        with start(folder, "--settle", str(SETTLE), *FILE_IT, *options) as daemon:
            time.sleep(10)
            before = cpu_seconds(daemon.pid)
            time.sleep(window)
            share = (cpu_seconds(daemon.pid) - before) / window
            kind = "polling" if options else "listening"
            print(f"Idle over 10,000 files, {kind}: {share:.2%} ({bench.verdict(share < 0.01)})")
            delays = [latency(daemon, folder, next(numbers)) for _ in range(5)]
            (folder / "done").rename(folder / f"done-{kind}")
            verdict = bench.verdict(max(delays) < 1)
            print(
                f"  work starts {min(delays):.2f} to {max(delays):.2f} s after settling ({verdict})"
            )
            daemon.terminate()


def latency(daemon: subprocess.Popen[str], folder: Path, number: int) -> float:
    time.sleep(random.random())
    drop(folder, range(number, number + 1))
    began = time.monotonic()
    wait_for(daemon, "Handling")
    delay = time.monotonic() - began - SETTLE
    wait_for(daemon, "Saved")
    return delay


def burst(home: Path) -> None:
    for size in (100, 1_000):
        folder = agent(home / f"burst{size}")
        with start(folder, "--settle", str(SETTLE), *FILE_IT) as daemon:
            wait_for(daemon, "Ready")
            drop(folder, range(size))
            began, most = time.monotonic() + SETTLE, 0.0
            for _ in range(size):
                wait_for(daemon, "Handling")
                time.sleep(random.random() * 0.03)
                most = max(most, resident_megabytes(daemon.pid))
                wait_for(daemon, "Saved")
            took = time.monotonic() - began
            daemon.terminate()
        assert len(list(folder.glob("done/*"))) == size
        print(
            f"Burst of {size:,}: {took:.1f} s, {took / size * 1000:.0f} ms a file, "
            f"{most:.0f} MB ({bench.verdict(most <= 150)})"
        )


def kills(home: Path, times: int = 100) -> None:
    """Every other kill takes the daemon's git with it."""
    top = home / "kills"
    (top / "books").mkdir(parents=True)
    (top / "books" / "program.py").write_text("entries = []\n")
    (top / "model.py").write_text(ROUTER)
    (top / "tell.sh").write_text('basename "$1" >> ../told.log\n')
    inbox = agent(top / "inbox", "---\nsend_to: [../receipts]\n---\nYou are the inbox.\n")
    front = "---\nask: [../books]\ncalls: {tell: sh ../tell.sh}\n---\n"
    agent(top / "receipts", f"{front}You are receipts.\n")
    options = "--once", "--settle", "0", "--model", f"cmd:{sys.executable} -S {top}/model.py"
    dropped, said = 0, ""
    for number in range(times):
        if len(list(inbox.glob("*.txt"))) < 20:
            drop(inbox, range(dropped, dropped := dropped + 20))
        with start(top, *options) as daemon:
            said += wait_for(daemon, "Ready")
            time.sleep(random.random() * 1.2)
            (os.killpg if number % 2 else os.kill)(daemon.pid, signal.SIGKILL)
            said += daemon.stdout.read()
        assert daemon.returncode == -signal.SIGKILL
    with start(top, *options) as daemon:
        said += daemon.stdout.read()
    wanted = {f"{number:05}.txt": f"receipt {number}\n" for number in range(dropped)}
    found = {str(file.relative_to(top)): file.read_text() for file in top.rglob("*.txt")}
    right = {f"receipts/entered/{name}": text for name, text in wanted.items()}
    entries = Counter(runpy.run_path(str(top / "books" / "program.py"))["entries"])
    told = Counter((top / "told.log").read_text().split())
    cut = [line for line in said.splitlines() if "may have happened" in line]
    unexplained = [name for name in wanted if not (told[name] or name in "".join(cut))]
    faults = {
        "files lost or astray": len(found.items() ^ right.items()),
        "entries missing": len(wanted.keys() - entries.keys()),
        "entries made twice": entries.total() - len(entries),
        "calls made twice": told.total() - len(told),
        "calls missed and not reported": len(unexplained),
    }
    print(f"{times} kills, {dropped} files, {len(cut)} calls reported as interrupted:")
    print(f"  {faults} ({bench.verdict(not any(faults.values()))})")


if __name__ == "__main__":
    with bench.scratch() as home:
        for part in (idle, burst, kills):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(home)
