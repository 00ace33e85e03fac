"""What the benchmarks share: a scratch home, a ledger of any size, and an instant model."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

SELFMOD = [sys.executable, "-m", "selfmod"]
SIZES = (1_000, 10_000, 100_000)
REQUEST = "I spent 3.20 on coffee at the station today"
RECORD = '{"day": "2026-01-02", "what": "coffee", "category": "food", "amount": 3.2}'
ADD_AND_COUNT = f"expenses.append({RECORD})\n# TOOL_CALL: count"
_THINGS = "coffee", "train ticket", "groceries", "books", "lunch", "stamps", "cinema"
_CATEGORIES = "food", "travel", "home", "fun", "work"


@contextmanager
def scratch() -> Iterator[Path]:
    """No key, setting or program of the user's is seen. Model downloads stay where they are."""
    os.environ.setdefault("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "SELFMOD_", "XDG_", "GIT_", "PYTHONDONTWRITE")):
            del os.environ[name]
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"HOME": home, "SELFMOD_RUNS": f"{home}/runs", "SELFMOD_RECALL": "words"}
        os.environ |= {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9", "ANTHROPIC_API_KEY": "dummy"}
        Path(home, ".gitconfig").write_text("[user]\nname = B\nemail = b@example.com\n")
        yield Path(home)


def ledger_text(records: int) -> str:
    rows = "".join(
        f'    {{"day": "{2000 + n // 4000}-{n // 336 % 12 + 1:02}-{n // 12 % 28 + 1:02}", '
        f'"what": "{_THINGS[n % 7]} {n}", "category": "{_CATEGORIES[n % 5]}", '
        f'"amount": {n * 37 % 9000 / 100}}},\n'
        for n in range(records)
    )
    return (
        f"# You keep my expenses.\n\nimport sys\n\nexpenses = [\n{rows}]\n"
        'todos = ["call Ann"]\n\n\n'
        "def count():\n    print(len(expenses))\n\n\n"
        f"def add():\n    expenses.append({RECORD})\n\n\n"
        'if __name__ == "__main__":\n    globals()[sys.argv[1]]()\n'
    )


def ledger(folder: Path, records: int) -> Path:
    """Committed in a repository of its own."""
    folder.mkdir()
    program = folder / "program.py"
    program.write_text(ledger_text(records))
    for command in ("init -q -b main", "add program.py", "commit -q -m start"):
        run("git", "-C", folder, *command.split())
    return program


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def says(reply: str) -> list[str]:
    return ["--model", "cmd:" + shlex.join(["printf", "%s", reply])]


def ask_command(program: Path, reply: str) -> list[str]:
    return [*SELFMOD, "ask", str(program), REQUEST, "--yes", "--retries", "0", *says(reply)]


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"
