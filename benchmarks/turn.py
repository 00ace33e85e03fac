"""A cold turn and a later turn in a chat, against py_compile + run + git commit."""

import subprocess
import sys
from pathlib import Path
from statistics import median

import bench

ROUNDS = 5


def plain_loop(program: Path) -> None:
    program.write_text(program.read_text().replace("\n]\n", f"\n    {bench.RECORD},\n]\n"))
    bench.run(sys.executable, "-m", "py_compile", program)
    bench.run(sys.executable, program, "count")
    bench.run("git", "-C", program.parent, "commit", "-q", "-m", "add", "program.py")


def chat_turn(chat: "subprocess.Popen[str]") -> None:
    """`/cost` answers only once the turn has wholly ended."""
    assert chat.stdin and chat.stdout
    print(bench.REQUEST, "/cost", sep="\n", file=chat.stdin, flush=True)
    lines = iter(chat.stdout.readline, "")
    assert any(line.startswith("Saved as") for line in lines)
    assert any("spending cap" in line for line in lines)


def measure(home: Path, records: int) -> None:
    plain, cold, warm = (bench.ledger(home / f"{name}{records}", records) for name in "abc")
    command = [*bench.SELFMOD, "chat", str(warm), "--yes", *bench.says(bench.ADD_AND_COUNT)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, text=True, **pipes) as chat:
        chat_turn(chat)
        rounds = [
            (
                bench.seconds(plain_loop, plain),
                bench.seconds(bench.run, *bench.ask_command(cold, bench.ADD_AND_COUNT)),
                bench.seconds(chat_turn, chat),
            )
            for _ in range(ROUNDS)
        ]
    base, first, later = map(median, zip(*rounds, strict=True))
    print(
        f"{records:>7,} records: plain {base:.2f} s; "
        f"cold {first:.2f} s, {first / base:.2f}x ({bench.verdict(first <= 2 * base + 0.2)}); "
        f"later {later:.2f} s, {later / base:.2f}x ({bench.verdict(later <= base + 0.1)})"
    )


if __name__ == "__main__":
    with bench.scratch() as home:
        for size in map(int, sys.argv[1:]) if sys.argv[1:] else bench.SIZES:
            measure(home, size)
