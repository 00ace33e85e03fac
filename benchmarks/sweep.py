"""The sweeper over a folder: 20,000 records, and 32 workers with a model that takes 1 s."""

import json
import os
import shlex
import subprocess
import time
from pathlib import Path

import bench

QUOTE = {"source": "item", "quote": "crashes when the list is empty"}
KEEP = {
    "reason": "Nothing in the thread or the code shows that this was mended. " * 5,
    "evidence": [QUOTE, QUOTE],
    "decision": "keep_open",
    "confidence": "medium",
    "comment": "Thank you. This stays open.",
}


def model(calls: Path, pause: int) -> list[str]:
    script = f'echo >> {shlex.quote(str(calls))}; sleep {pause}; printf %s "$0"'
    return ["--model", "cmd:" + shlex.join(["sh", "-c", script, json.dumps(KEEP)])]


def start(top: Path, items: int) -> Path:
    (top / "inbox").mkdir(parents=True)
    for number in range(items):
        (top / "inbox" / f"{number}.txt").write_text("The export crashes when the list is empty.\n")
    bench.run(*bench.SELFMOD, "sweep", "init", top / "sweep", "--source", f"folder:{top}/inbox")
    return top / "sweep"


def measured(*arguments: str | Path) -> tuple[float, float, str]:
    """Seconds, peak megabytes and output."""
    if arguments[0] == "review":
        arguments += ("--daily-tokens", str(10**12))
    began = time.perf_counter()
    child = subprocess.Popen([*bench.SELFMOD, "sweep", *arguments], stdout=subprocess.PIPE)
    output = child.stdout.read().decode()
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, output
    return time.perf_counter() - began, usage.ru_maxrss / 1000, output


def records(home: Path, size: int = 20_000) -> None:
    """One record gets its full six reviews. The others are copies, of files that look the same."""
    root, calls = start(home / "large", 1), home / "large" / "calls"
    for round_ in range(6):
        with (root / "AGENTS.md").open("a") as policy:
            policy.write(f"Rule {round_}.\n")
        measured("review", root, *model(calls, 0))
    record, first = (root / "items" / "0.md").read_text(), root.parent / "inbox" / "0.txt"
    for number in range(1, size):
        (root / "items" / f"{number}.md").write_text(record)
        os.link(first, first.with_stem(str(number)))
    audit, schedule = measured("audit", root, "--json"), measured("schedule", root, "--json")
    assert len(json.loads(schedule[2])["later"]) == size
    took, peak = audit[0] + schedule[0], max(audit[1], schedule[1])
    print(
        f"{size:,} records of {len(record):,} bytes: audit {audit[0]:.1f} s, schedule "
        f"{schedule[0]:.1f} s, {peak:.0f} MB ({bench.verdict(took <= 5 and peak <= 300)})"
    )
    calls.write_text("")
    took, made = measured("review", root, *model(calls, 0))[0], len(calls.read_text())
    print(f"With nothing due: {took:.1f} s, {made} calls ({bench.verdict(not made)})")


def throughput(home: Path, workers: int = 32, size: int = 640) -> None:
    root, calls = start(home / "busy", size), home / "busy" / "calls"
    took = measured("review", root, "--workers", str(workers), *model(calls, 1))[0]
    assert len(calls.read_text()) == len(os.listdir(root / "items")) == size
    share = size / workers / took
    print(
        f"{size} items, {workers} workers: {took:.1f} s, {share:.0%} of the ideal "
        f"({bench.verdict(share >= 0.85)})"
    )


if __name__ == "__main__":
    with bench.scratch() as home:
        records(home)
        throughput(home)
