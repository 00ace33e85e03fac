"""The size of the prompt as the program grows, and how much of it repeats over a chat."""

import shlex
import subprocess
from itertools import pairwise
from pathlib import Path

import bench

from selfmod.models.interface import estimate_tokens

TURNS = 50
# Keeps each prompt in a numbered file, and answers with an edit or a question in turn.
RECORDER = """n=$(ls "$0" | wc -l); cat > "$0/$n"
if [ $((n % 3)) = 2 ]; then printf %s "$2"; else printf %s "$1"; fi"""
REQUESTS = bench.REQUEST, "lunch was 12 today", "how much went on travel?", "add 2 stamps"
QUESTION = 'print(sum(each["amount"] for each in expenses))'


def prompts(program: Path, turns: int) -> list[str]:
    kept = program.parent / "prompts"
    kept.mkdir()
    model = shlex.join(["sh", "-c", RECORDER, str(kept), bench.ADD_AND_COUNT, QUESTION])
    subprocess.run(
        [*bench.SELFMOD, "chat", program, "--yes", "--model", f"cmd:{model}"],
        input="".join(f"{REQUESTS[turn % len(REQUESTS)]}\n" for turn in range(turns)),
        text=True,
        check=True,
        capture_output=True,
    )
    return [(kept / str(turn)).read_text() for turn in range(turns)]


def shared_start(first: str, second: str) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(first), len(second)))


if __name__ == "__main__":
    with bench.scratch() as home:
        sizes = [
            estimate_tokens(prompts(bench.ledger(home / f"one{size}", size), 1)[0])
            for size in bench.SIZES
        ]
        growth = max(sizes) / sizes[0] - 1
        met = growth <= 0.2 and max(sizes) < 8_000
        print(f"tokens at {bench.SIZES} records: {sizes}, {growth:+.1%} ({bench.verdict(met)})")
        for size in (20, 10_000):
            sent = prompts(bench.ledger(home / f"chat{size}", size), TURNS)
            share = sum(shared_start(*pair) for pair in pairwise(sent)) / sum(map(len, sent))
            print(
                f"{size:,} records, {TURNS} turns: {share:.1%} repeats "
                f"({bench.verdict(share >= 0.9)}); "
                f"largest prompt {max(map(estimate_tokens, sent)):,} tokens"
            )
