"""`log` and `log --fact` on long histories, in which each version adds a record (Linux)."""

import subprocess
import time
from pathlib import Path
from statistics import median

import bench
import memory

from selfmod.git.message import CommitMessage

SIZES = (1_000, 10_000)
ROUNDS = 5
PAGE_LINES = 50


def with_versions(folder: Path, versions: int) -> Path:
    """git fast-import writes them packed, as git's own upkeep would have by then."""
    program = bench.ledger(folder, 0)
    start, _, rest = bench.ledger_text(versions).partition("[\n")
    rows, _, end = rest.partition("]\n")
    importer = ["git", "-C", str(folder), "fast-import", "--quiet"]
    with subprocess.Popen(importer, stdin=subprocess.PIPE, text=True) as git:
        assert git.stdin
        so_far = ""
        for number, row in enumerate(rows.splitlines(keepends=True)[1:]):
            so_far += row
            change = f"+ expenses: {row.strip().removesuffix(',')}"
            message = CommitMessage(
                "turn", bench.REQUEST, (change,), model="instant", is_complete=True
            ).text()
            text = f"{start}[\n{so_far}]\n{end}"
            git.stdin.write(
                f"commit refs/heads/main\ncommitter B <b@example.com> {2 * 10**9 + number} +0000\n"
                f"data {len(message)}\n{message}" + "from refs/heads/main^0\n" * (number == 0)
            )
            git.stdin.write(f"M 644 inline program.py\ndata {len(text)}\n{text}\n")
    bench.run("git", "-C", folder, "reset", "-q", "--hard")
    return program


def first_page(command: list[str]) -> float:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as log:
        assert log.stdout
        assert all(log.stdout.readline() for _ in range(PAGE_LINES))
        return time.perf_counter() - start


def measure(home: Path, versions: int) -> None:
    program = with_versions(home / str(versions), versions)
    log = [*bench.SELFMOD, "log", str(program)]
    fact = [*log, "--fact", "books 703"]
    assert b"books 703" in subprocess.run(fact, capture_output=True).stdout
    page = median(first_page(log) for _ in range(ROUNDS))
    found = median(bench.seconds(bench.run, *fact) for _ in range(ROUNDS))
    plain = bench.seconds(bench.run, "git", "-C", program.parent, "log", "-S", "books 703")
    print(
        f"{versions:>6,} versions: first page {page:.2f} s ({bench.verdict(page <= 0.5)}); "
        f"--fact {found:.2f} s ({bench.verdict(found <= 2)}), git log -S {plain:.2f} s"
    )
    for name, command in (("log", log), ("--fact", fact)):
        own, whole = memory.peak(command, alone=True), memory.peak(command)
        print(f"  {name}: peak {own:.0f} MB, and {whole:.0f} MB with git")


if __name__ == "__main__":
    with bench.scratch() as home:
        for size in SIZES:
            measure(home, size)
