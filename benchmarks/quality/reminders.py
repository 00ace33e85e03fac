"""Put people's requests for reminders, and for plain tasks, to a model, and count the right ones.

Each goes to the default seed, and to an assistant that keeps its todos as plain text.
"""

import re
import sys
import tomllib
from argparse import ArgumentParser
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import indent

from grading import facts
from people import with_requests
from trial import listener, scratch_program

from selfmod.config import read_config
from selfmod.errors import SelfmodError
from selfmod.models.choose import choose_model
from selfmod.models.interface import Model
from selfmod.program.assistant import ProgramAssistant
from selfmod.program.reminders import TimeReader, timed_records
from selfmod.program.version import LoadedVersion
from selfmod.turn.approval import Policy
from selfmod.turn.events import follow
from selfmod.turn.meter import Meter
from selfmod.turn.session import Options, Session

NOW = datetime(2027, 3, 10, 11, 20).astimezone()  # a Wednesday
HALVES = "tuning", "second-tuning", "held-out"
PROGRAMS = "assistant", "plain_lists"


@dataclass(frozen=True)
class ReminderCase:
    kind: str  # remind, task or unclear
    about: str  # a pattern that the stored text must have
    source: str = ""
    digest: str = ""
    request: str = ""
    at: list[str] = field(default_factory=list)  # the earliest and latest right moment
    then: list[str] = field(default_factory=list)  # the same for a repeat's second time


def reminder_cases(half: str) -> list[ReminderCase]:
    file = Path(__file__).with_name("cases") / "reminders" / f"{half}.toml"
    return [ReminderCase(**fields) for fields in tomllib.loads(file.read_text("utf-8"))["case"]]


def fault(case: ReminderCase, before: LoadedVersion, after: LoadedVersion, words: str) -> str:
    """What is wrong with the turn's result, or nothing."""
    added, reminders = facts(after.data) - facts(before.data), timed_records(after)
    if case.kind == "unclear":
        return "" if "?" in words and not reminders else "no question"
    if case.kind == "task" and (reminders or "due=2" in " ".join(added)):
        return "invented a time"
    if added.total() != 1 or not re.search(case.about, next(iter(added)), re.IGNORECASE):
        return "not stored once"
    if case.kind == "task":
        return "" if next(iter(added)).startswith("todos:") else "not in todos"
    if len(reminders) != 1 or reminders[0].is_done:
        return "does not remind"
    moments = _moments(after)
    windows = [window for window in (case.at, case.then) if window]
    pairs = zip(moments, windows, strict=False)
    is_right = len(moments) == len(windows) and all(low <= at <= high for at, (low, high) in pairs)
    return "" if is_right else f"reminds at {' and '.join(moments)}"


def _moments(version: LoadedVersion) -> list[str]:
    """When the only reminder comes, and when again if it repeats."""
    reader, value = TimeReader(NOW), timed_records(version)[0].remind
    moments = [reader.first(value)]
    if not isinstance(reader.read(value), datetime):
        moments.append(TimeReader(moments[0]).first(value))
    return [f"{reader.wall(moment):%Y-%m-%dT%H:%M}" for moment in moments]


def try_case(case: ReminderCase, name: str, model: Model) -> tuple[str, str]:
    """The fault, if any, and a transcript."""
    transcript: list[str] = []
    with TemporaryDirectory() as folder:
        program = scratch_program(name, Path(folder).resolve())
        before = program.current()
        session = Session(ProgramAssistant(program), Meter(model), Options(policy=Policy(yes=True)))
        session.moment = NOW
        outcome = follow(session.turn(case.request), listener(transcript))
        transcript.append(f"\n{outcome.status}: {outcome.error or '; '.join(outcome.changes)}")
        return fault(case, before, program.current(), " ".join(outcome.notes)), "".join(transcript)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True, help="as for selfmod")
    parser.add_argument("--base-url", help="as for selfmod")
    parser.add_argument("--half", choices=HALVES, default="held-out")
    parser.add_argument("--program", choices=PROGRAMS, nargs="+", default=PROGRAMS)
    parser.add_argument("--clinc", type=Path, metavar="PATH", help="a clone of clinc/oos-eval")
    parser.add_argument("--slurp", type=Path, metavar="PATH", help="a clone of pswietojanski/slurp")
    parser.add_argument("--verbose", action="store_true", help="show right replies too")
    arguments = parser.parse_args()
    tried, right = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    try:
        half = with_requests(reminder_cases(arguments.half), arguments.clinc, arguments.slurp)
        with closing(choose_model(arguments.model, arguments.base_url, read_config())) as model:
            for name, case in ((name, case) for name in arguments.program for case in half):
                problem, transcript = try_case(case, name, model)
                tried[name, case.kind] += 1
                right[name, case.kind] += not problem
                print(f"{'WRONG' if problem else 'right'}  {name}: {case.request}", flush=True)
                if problem or arguments.verbose:
                    print(indent(f"{transcript.strip()}\n{problem}", "       "), flush=True)
    except SelfmodError as error:
        sys.exit(str(error))
    for (name, kind), total in sorted(tried.items()):
        print(f"{name:<12}{kind:<8}{right[name, kind]:>3} of {total}")


if __name__ == "__main__":
    main()
