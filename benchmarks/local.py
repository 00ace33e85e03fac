"""Later turns on the real local model, asked for edits and asked for rewrites."""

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


def later_turn(home: Path, reply_format: ReplyFormat) -> float:
    """With no retries, so that a failed reply costs one call, as a good one does."""
    path = home / reply_format / "program.py"
    path.parent.mkdir()
    path.write_text(PROGRAM)
    with closing(choose_model("local", None, Config())) as model:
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


if __name__ == "__main__":
    with bench.scratch() as home:
        edit, whole = later_turn(home, "edit"), later_turn(home, "whole")
    print(f"an edit is {whole / edit:.1f}x faster ({bench.verdict(whole >= 5 * edit)})")
