"""The size of the prompt as the program grows, and how much of it repeats over a chat."""

import shlex
import subprocess
from itertools import pairwise
from pathlib import Path

import bench

from selfmod.models.interface import estimate_tokens

TURNS = 50
# Keeps each prompt in a numbered file, and gives its arguments as the replies, round and round.
RECORDER = 'n=$(ls "$0" | wc -l); cat > "$0/$n"; shift $((n % $#)); printf %s "$1"'
REQUESTS = bench.REQUEST, "lunch was 12 today", "how much have I spent?"
REPLIES = (
    bench.ADD_AND_COUNT,
    bench.ADD_AND_COUNT,
    'print(sum(each["amount"] for each in expenses))',
    "That is the total of all that you have recorded.",
)


def prompts(program: Path, turns: int, profile: str) -> list[str]:
    config = Path.home() / ".config" / "selfmod" / "config.toml"
    config.parent.mkdir(parents=True, exist_ok=True)
    config.write_text(f'prompt = "{profile}"\n')
    kept = program.parent / "prompts"
    kept.mkdir()
    model = shlex.join(["sh", "-c", RECORDER, str(kept), *REPLIES])
    subprocess.run(
        [*bench.SELFMOD, "chat", program, "--yes", "--model", f"cmd:{model}"],
        input="".join(f"{REQUESTS[turn % len(REQUESTS)]}\n" for turn in range(turns)),
        text=True,
        check=True,
        capture_output=True,
    )
    return [file.read_text() for file in sorted(kept.iterdir(), key=lambda file: int(file.name))]


def shared_start(first: str, second: str) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(first), len(second)))


def report(home: Path, profile: str) -> None:
    sizes = [
        estimate_tokens(prompts(bench.ledger(home / f"one{size}", size), 1, profile)[0])
        for size in bench.SIZES
    ]
    growth = max(sizes) / sizes[0] - 1
    met = growth <= 0.2 and max(sizes) < 8_000
    print(f"tokens at {bench.SIZES} records: {sizes}, {growth:+.1%} ({bench.verdict(met)})")
    for size in (20, 10_000):
        sent = prompts(bench.ledger(home / f"chat{size}", size), TURNS, profile)
        share = sum(shared_start(*pair) for pair in pairwise(sent)) / sum(map(len, sent))
        print(
            f"{size:,} records, {TURNS} turns, {len(sent)} calls: {share:.1%} repeats "
            f"({bench.verdict(share >= 0.9)}); "
            f"largest prompt {max(map(estimate_tokens, sent)):,} tokens"
        )


if __name__ == "__main__":
    for profile in ("full", "small"):
        print(f"The {profile} profile")
        with bench.scratch() as home:
            report(home, profile)
