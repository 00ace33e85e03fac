"""The real local model: the parts of a cold `ask`, and a chat's later turns."""

import json
import subprocess
import sys
import time
from argparse import ArgumentParser
from contextlib import closing
from pathlib import Path
from statistics import median

import bench

from selfmod.config import Config
from selfmod.models.choose import choose_model
from selfmod.program.assistant import ProgramAssistant
from selfmod.program.interpreter import ReplyFormat
from selfmod.program.subject import StoredProgram
from selfmod.turn.approval import Policy
from selfmod.turn.events import follow
from selfmod.turn.meter import Meter
from selfmod.turn.session import Options, Session

PROGRAM = """# You keep my lists.

import sys

groceries = ["apples", "milk", "rice", "soap", "bread", "olive oil"]
todos = ["call the dentist", "pay the rent", "fix the tap"]
stores = {"yogurt": "IGA", "bread": "the market"}


def count():
    print(len(groceries))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
"""
ITEMS = "eggs", "tea", "lemons", "flour"
LONGER_PROGRAM = PROGRAM.replace(
    "\n\ndef count",
    """notes = [
    "the spare key is with Ana",
    "the boiler was serviced in May",
]
expenses = [
    {"what": "coffee", "amount": 3.2, "day": "2026-01-02"},
    {"what": "train ticket", "amount": 14, "day": "2026-01-03"},
    {"what": "stamps", "amount": 6.5, "day": "2026-01-05"},
    {"what": "lunch", "amount": 11, "day": "2026-01-08"},
]


def spent():
    print(sum(expense["amount"] for expense in expenses))


def count""",
)
EARLIER_TODOS = "wash the car", "book a haircut", "return the drill", "water the ferns"
PARTS = "start", "load", "restore", "read", "write", "save"


def cold_asks(home: Path, model: str) -> None:
    """`ask`s in a row, each in a new process, on a program with 20 recent exchanges."""
    path = home / "cold" / "program.py"
    path.parent.mkdir()
    path.write_text(LONGER_PROGRAM)
    columns = "total", *PARTS, "rest"
    print(f"{'seconds':28}", *(f"{name:>7}" for name in columns), " tokens read, written")
    cold_ask("first, on a new program", path, "add salt to my groceries", model)
    for todo in EARLIER_TODOS * 2 + EARLIER_TODOS[:2]:
        for request, method in (f"I have to {todo}", "append"), (f"done: {todo}", "remove"):
            reply = bench.says(f'todos.{method}("{todo}")')
            bench.run(*bench.SELFMOD, "ask", path, request, "--yes", *reply)
    cold_ask("after other use", path, "add pepper to my groceries", model)
    for item in ITEMS[:3]:
        cold_ask("following, an addition", path, f"add {item} to my groceries", model)
    cold_ask("following, a question", path, "what is on my grocery list?", model)


def cold_ask(title: str, path: Path, request: str, model: str) -> None:
    timed_ask = Path(__file__).with_name("timed_ask.py")
    command = [sys.executable, timed_ask, path, request, "--model", model, "--yes", "--json"]
    began = time.time()
    done = subprocess.run(command, input="", capture_output=True, text=True)
    total = time.time() - began
    outcome, spent = map(json.loads, done.stdout.splitlines())
    if "load" not in spent:
        sys.exit(outcome["error"])
    spent["start"] -= began
    parts = [spent.get(part, 0) for part in PARTS]
    figures = (f"{figure:7.1f}" for figure in (total, *parts, total - sum(parts)))
    tokens = f"{spent['tokens read']:6}, {spent['tokens written']:3}"
    print(f"{title:28}", *figures, tokens, f"({outcome['status']})", flush=True)


def later_turn(home: Path, model_name: str, reply_format: ReplyFormat) -> float:
    """With no retries, so that a failed reply costs one call, as a good one does."""
    path = home / reply_format / "program.py"
    path.parent.mkdir()
    path.write_text(PROGRAM)
    with closing(choose_model(model_name, None, Config())) as model:
        session = Session(
            ProgramAssistant(StoredProgram(path)),
            Meter(model),
            Options(reply_format, 0, Policy(yes=True)),
        )
        times = [
            bench.seconds(follow, session.turn(f"add {item} to my groceries")) for item in ITEMS
        ]
    saved = sum(item in path.read_text() for item in ITEMS)
    first, later = times[0], median(times[1:])
    print(f"{reply_format}: first {first:.1f} s, later {later:.1f} s; {saved}/{len(ITEMS)} saved")
    return later


def later_turns(home: Path, model: str) -> None:
    edit, whole = later_turn(home, model, "edit"), later_turn(home, model, "whole")
    print(f"an edit is {whole / edit:.1f}x faster ({bench.verdict(whole >= 5 * edit)})")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", choices=["ask", "chat"])
    parser.add_argument("--model", default="local", help="an embedded model")
    arguments = parser.parse_args()
    with bench.scratch() as home:
        if arguments.only != "chat":
            cold_asks(home, arguments.model)
        if arguments.only != "ask":
            later_turns(home, arguments.model)
