"""A year of three saves a day: the repository's size throughout, and what packing costs a save.

python benchmarks/year.py [RECORDS [DAYS]]
"""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

import bench

from selfmod.git import packing
from selfmod.git.lock import claimed
from selfmod.git.message import CommitMessage
from selfmod.git.repository import Repository
from selfmod.git.tracked_file import TrackedFile

SAVES_A_DAY = 3


def disk_bytes(folder: Path) -> int:
    """As `du` counts them, in whole blocks."""
    total = 0
    for parent, folders, files in os.walk(folder):
        for name in (*folders, *files):
            with suppress(FileNotFoundError):
                total += os.lstat(f"{parent}/{name}").st_blocks * 512
    return total


def is_packing(repository: Repository) -> bool:
    with claimed(repository.git_folder / packing.LOCK) as is_free:
        return not is_free


def edited(content: bytes, number: int) -> tuple[bytes, CommitMessage]:
    """The next version: a record is added, or one time in ten an old one is corrected."""
    if number % 10:
        record = bench.RECORD.replace("coffee", f"coffee {number}")
        new = content.replace(b"\n]\n", f"\n    {record},\n]\n".encode(), 1)
    else:
        record = f"expense {number}"
        at = content.index(b'"amount": ', number * 7_919 % (len(content) - 1_000))
        new = content[:at] + content[at:].replace(b": ", b": 1", 1)
    changes = (f"+ expenses: {record}",)
    return new, CommitMessage("edit", bench.REQUEST, changes, model="a model", tokens=(3_400, 45))


def measure(home: Path, records: int = 10_000, days: int = 365) -> Path:
    """Print the figures, and return the program.

    The save after one that starts the packing follows at once, so that the two always meet.
    """
    (folder := home / f"year{records}").mkdir()
    repository, program = Repository.create(folder), folder / "program.py"
    file, content = TrackedFile(repository, program), bench.ledger_text(records).encode()
    program.write_bytes(content)
    with file.locked():
        file.commit_as_it_is(content, CommitMessage("new", "Start keeping program.py"))
    peak = 0.0
    saves: dict[bool, list[float]] = {False: [], True: []}  # by whether they met the packing
    for number in range(1, days * SAVES_A_DAY + 1):
        new, message = edited(content, number)
        with file.locked():
            meets_packing = is_packing(repository)
            saves[meets_packing].append(bench.seconds(file.save, content, new, message))
        content = new
        peak = max(peak, disk_bytes(repository.git_folder) / len(content))
        while (meets_packing or number == days * SAVES_A_DAY) and is_packing(repository):
            peak = max(peak, disk_bytes(repository.git_folder) / len(content))
            time.sleep(0.01)
    size = disk_bytes(repository.git_folder)
    print(
        f"{records:,} records, {days} days: the file is {len(content) / 1e6:.1f} MB; .git is "
        f"{size / len(content):.1f}x that at the end and {peak:.1f}x at its peak"
    )
    for met_packing, times in saves.items():
        if times:
            print(
                f"  {len(times):,} saves {'during' if met_packing else 'without'} packing: "
                f"median {median(times):.3f} s, slowest {max(times):.3f} s"
            )
    return program


if __name__ == "__main__":
    with bench.scratch() as home:
        measure(home, *map(int, sys.argv[1:]))
