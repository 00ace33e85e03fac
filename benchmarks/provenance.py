"""Asking who added 40 facts, in a program of 10,000 that 2,000 versions built up."""

import random
import subprocess
import time
from pathlib import Path
from statistics import median

import bench

from selfmod.program.provenance import Added, Provenance
from selfmod.program.subject import StoredProgram

FACTS, VERSIONS, ASKED, ROUNDS = 10_000, 2_000, 40, 7
AUTHORS = "Ann", "Bob", "Cy"
STEP = FACTS // VERSIONS


def built_up(folder: Path) -> Path:
    """Each version after the first adds five records, and one in ten also marks an old one."""
    program = bench.ledger(folder, 0)
    head, *rows = bench.ledger_text(FACTS).split("\n    {")
    rows[-1], closing, tail = rows[-1].partition("\n]")
    importer = ["git", "-C", str(folder), "fast-import", "--quiet"]
    with subprocess.Popen(importer, stdin=subprocess.PIPE, text=True) as process:
        assert process.stdin
        for number in range(VERSIONS):
            if number % 10 == 9:
                at = random.randrange(number * STEP)
                rows[at] = rows[at].replace("},", f', "paid{number}": True}},')
            text = "\n    {".join([head, *rows[: (number + 1) * STEP]]) + closing + tail
            process.stdin.write(
                f"commit refs/heads/main\ncommitter {AUTHORS[number % 3]} <b@example.com> "
                f"{2 * 10**9 + number} +0000\ndata 3\nadd\n"
                + ("" if number else "from refs/heads/main^0\n")
                + f"M 644 inline program.py\ndata {len(text)}\n{text}\n"
            )
    bench.run("git", "-C", folder, "reset", "-q", "--hard")
    return program


def unpack(folder: Path) -> None:
    """Makes the objects loose, as they are until git packs them."""
    for pack in list(folder.glob(".git/objects/pack/*.pack")):
        pack.with_suffix(".idx").unlink()
        with pack.open("rb") as stream:
            subprocess.run(["git", "-C", folder, "unpack-objects", "-q"], stdin=stream, check=True)
        pack.unlink()


def ask(program: StoredProgram, provenance: Provenance) -> tuple[float, list[Added | None]]:
    """The seconds and the answers for some facts at random. It stops at a wrong answer."""
    items = program.current().data["expenses"].items
    positions = random.sample(range(FACTS), ASKED)
    start = time.perf_counter()
    found = provenance.added([("expenses", items[at], at) for at in positions])
    seconds = time.perf_counter() - start
    for at, added in zip(positions, found, strict=True):
        told = AUTHORS[at // STEP % 3], at // STEP + 2
        assert added is None or (added.author, added.version) == told
    return seconds, found


def measure(program: StoredProgram) -> None:
    cold = [ask(program, Provenance(program))]
    while not all(cold[-1][1]):
        cold.append(ask(program, Provenance(program)))
    times = [seconds for seconds, _ in cold]
    print(
        f"  no cache: first call {times[0]:.2f} s, which knew {sum(map(bool, cold[0][1]))}; "
        f"all {ASKED} known after {len(cold)} calls, the longest {max(times):.2f} s"
    )
    chat = Provenance(program, seconds=60)
    ask(program, chat)
    rounds = []
    for _ in range(ROUNDS):
        anew, unchanged = ask(program, Provenance(program))[0], ask(program, chat)[0]
        program.commit(program.submit(f"expenses.append({bench.RECORD})", bench.REQUEST))
        rounds.append((anew, unchanged, ask(program, chat)[0]))
    anew, unchanged, saved = (round(1000 * median(times)) for times in zip(*rounds, strict=True))
    print(f"  cached: new instance {anew} ms; in a chat {unchanged} ms, after a save {saved} ms")


if __name__ == "__main__":
    random.seed(1)
    with bench.scratch() as home:
        path = built_up(home / "ledger")
        for storage in ("packed", "loose"):
            if storage == "loose":
                unpack(path.parent)
            for cache in path.parent.glob(".git/selfmod-provenance*"):
                cache.unlink()
            print(f"{storage} objects")
            measure(StoredProgram(path))
        print(f"cache: {cache.stat().st_size // 1000} kB")
