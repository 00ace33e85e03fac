"""How a turn's time and memory follow a program's size, against py_compile + run + git commit.

python benchmarks/turn.py [turns] [small] [memory] [import] [year]
"""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import bench
import memory
import tables
import year


def plain_loop(program: Path) -> None:
    program.write_text(program.read_text().replace("\n]\n", f"\n    {bench.RECORD},\n]\n"))
    bench.run(sys.executable, "-m", "py_compile", program)
    bench.run(sys.executable, program, "count")
    commit(program)


def commit(program: Path) -> None:
    bench.run("git", "-C", program.parent, "commit", "-q", "-m", "add", "program.py")


@contextmanager
def chat(program: Path, reply: str) -> Iterator[Callable[[], None]]:
    """The function that takes a turn in an open chat, which has had two already."""
    command = [*bench.SELFMOD, "chat", str(program), "--yes", *bench.says(reply)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, text=True, **pipes) as process:

        def turn() -> None:
            """`/cost` answers only once the turn has wholly ended."""
            print(bench.REQUEST, "/cost", sep="\n", file=process.stdin, flush=True)
            lines = iter(process.stdout.readline, "")
            assert any(line.startswith("Saved as") for line in lines)
            assert any("spending cap" in line for line in lines)

        turn()
        turn()
        yield turn


def medians(rounds: int, *works: Callable[[], object]) -> list[float]:
    """Each one's seconds. They take turns, so that a slow spell slows all alike."""
    times = [list(map(bench.seconds, works)) for _ in range(rounds)]
    return list(map(median, zip(*times, strict=True)))


def turns(home: Path, records: int) -> None:
    plain, cold, warm = (bench.ledger(home / f"{name}{records}", records) for name in "abc")
    ask = bench.ask_command(cold, bench.ADD_AND_COUNT)
    first = bench.seconds(bench.run, *ask)
    with chat(warm, bench.ADD_AND_COUNT) as later_turn:
        base, *others = medians(
            9,
            lambda: plain_loop(plain),
            later_turn,
            lambda: bench.run(*ask),
            lambda: bench.run(*bench.SELFMOD, "run", cold, "add", "--yes"),
        )
    times = zip(("later turn", "cold ask", "cold run", "first ask"), [*others, first], strict=True)
    listed = "; ".join(f"{name} {took:.2f} s, {took / base:.2f}x" for name, took in times)
    print(f"{records:>7,} records: plain loop {base:.2f} s; {listed}", flush=True)


def small(home: Path) -> None:
    """git's own work is a plain commit of the same change to a copy."""
    sizes, reply = (1_000, 100_000), 'todos.append("tea")'
    chats, copies = ([bench.ledger(home / f"{n}{size}", size) for size in sizes] for n in "de")

    def change_copies() -> None:
        for copy in copies:
            copy.write_text(copy.read_text().replace('todos = ["', 'todos = ["tea", "'))

    with chat(chats[0], reply) as beside_few, chat(chats[1], reply) as beside_many:
        few, many, _, git_few, git_many = medians(
            31,
            beside_few,
            beside_many,
            change_copies,
            lambda: commit(copies[0]),
            lambda: commit(copies[1]),
        )
    print(
        f"a small list beside 1,000 records {few:.3f} s (git {git_few:.3f}), beside 100,000 "
        f"{many:.3f} s (git {git_many:.3f}); git aside, {(many - git_many) / (few - git_few):.2f}x",
        flush=True,
    )


def peak_memory(home: Path, records: int) -> None:
    program = bench.ledger(home / f"f{records}", records)
    base = memory.peak([sys.executable, "-m", "py_compile", str(program)])
    first, used = (memory.peak(bench.ask_command(program, bench.ADD_AND_COUNT)) for _ in range(2))
    print(
        f"{records:>7,} records: py_compile {base:.0f} MB; cold ask {used:.0f} MB, "
        f"{used / base:.2f}x; first ask {first:.0f} MB",
        flush=True,
    )


PARTS: dict[str, Callable[[Path], object]] = {
    "turns": lambda home: [turns(home, size) for size in bench.SIZES],
    "small": small,
    "memory": lambda home: [peak_memory(home, size) for size in bench.SIZES],
    "import": lambda home: print(
        "importing 100,000 rows: {:.1f} s of processor time, {:.0f} MB".format(
            *tables.import_cost(home, 100_000)
        )
    ),
    "year": year.measure,
}

if __name__ == "__main__":
    with bench.scratch() as home:
        for part in sys.argv[1:] or PARTS:
            PARTS[part](home)
