"""A cold turn after 10,000 versions, against one after 10, on a program of the same size."""

import subprocess
from pathlib import Path
from statistics import median

import bench

RECORDS = 100
ROUNDS = 15


def with_versions(folder: Path, versions: int) -> Path:
    """git fast-import writes them packed, as git's own upkeep would have by then."""
    program = bench.ledger(folder, RECORDS)
    stream = []
    for number in range(1, versions):
        text = f"{bench.ledger_text(RECORDS)}# version {number}\n"
        stream.append(
            f"commit refs/heads/main\ncommitter B <b@example.com> {10**9 + number} +0000\n"
            "data 3\nadd\n" + ("from refs/heads/main^0\n" if number == 1 else "")
        )
        stream.append(f"M 644 inline program.py\ndata {len(text)}\n{text}\n")
    importer = ["git", "-C", str(folder), "fast-import", "--quiet"]
    subprocess.run(importer, input="".join(stream), text=True, check=True)
    bench.run("git", "-C", folder, "reset", "-q", "--hard")
    return program


if __name__ == "__main__":
    with bench.scratch() as home:
        programs = [with_versions(home / str(count), count) for count in (10, 10_000)]
        commands = [bench.ask_command(each, bench.ADD_AND_COUNT) for each in programs]
        rounds = [[bench.seconds(bench.run, *each) for each in commands] for _ in range(ROUNDS)]
    few, many = map(median, zip(*rounds, strict=True))
    print(
        f"10 versions {few:.3f} s, 10,000 versions {many:.3f} s, "
        f"{many / few:.2f}x ({bench.verdict(many <= 1.2 * few)})"
    )
