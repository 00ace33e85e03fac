"""The hints with which a small model is asked again. No sandbox runs here."""

from datetime import date, datetime
from pathlib import Path

import pytest

from selfmod.program import small_model
from selfmod.program.confined.wire import encode
from selfmod.program.draft import ProgramDraft
from selfmod.program.runner import Runner
from selfmod.program.small_model import SecondTries, closing_reminder, dates_named
from selfmod.program.small_reminders import ReminderHints
from selfmod.program.step import ProgramStep
from selfmod.program.version import LoadedVersion
from selfmod.source.edit.statements import Edit
from selfmod.source.reply import Reply
from selfmod.source.syntax.encoding import FileEncoding
from selfmod.source.syntax.outline import Outline
from selfmod.source.values import decode

PROGRAM = """from datetime import date

groceries = ["apples", "milk"]
todos = ["call dentist"]
expenses = [{"what": "tea", "amount": 3, "day": date(2025, 1, 2)}]
birthday = date(1990, 5, 17)
"""
NOW = datetime(2025, 1, 2, 12).astimezone()
SEARCH = 'print([item for item in groceries if item == "Milk"])'
PRINT_IT_ALL = "Read it all first, so write exactly: print(groceries)"


def loaded(text=PROGRAM, after=""):
    """The version with this text, and with its data as the code `after` leaves it."""
    outline, names = Outline(text), {}
    exec(f"{text}\n{after}", names)
    wires = {name: encode(names[name], "program") for name in outline.data}
    data = {name: decode(wire) for name, wire in wires.items()}
    return LoadedVersion(FileEncoding.read(text.encode()), outline, data, wires)


def tries_for(request):
    return SecondTries(request, ReminderHints(request, NOW))


def hint_for(tries, code, output="", program=PROGRAM):
    base, statements = loaded(program), Outline(code)
    step = ProgramStep(ProgramDraft(Runner(Path("program.py")), base))
    step.edit, step.output = Edit.plan(statements, base.outline, ()), output
    step.draft.become(loaded(step.edit.placed().text, code))
    return tries.for_step(Reply(code), statements, step)


def expense(amount, day):
    return f'expenses.append({{"what": "bus", "amount": {amount}, "day": date{day}}})'


@pytest.mark.parametrize(
    ("mistaken", "fitting", "code", "hint"),
    [
        ("how do I boil eggs", "add eggs", 'groceries.append("eggs")', "This is not about the user's data."),
        ("remind me to run", "add run", 'groceries.append("run")', 'write exactly: todos.append("run")'),
        ("add a command called tally", "add a command called count", "def count():\n    print(1)", "write `def tally`"),
        ("I took the bus", "the bus was seven", expense(7, (2025, 1, 3)), "The user names no amount, so leave `expenses` alone"),
        ("it is on June 3", "it is on June 3 2025", "birthday = date(2025, 6, 3)", "birthday = birthday.replace(month=6, day=3)"),
        ("bus 7 on 4 March 2025", "bus 7 on 3 April 2025", expense(7, (2025, 4, 3)), "Write it as date(2025, 3, 4)."),
    ],
)  # fmt: skip
def test_a_step_gets_a_hint_only_if_it_does_not_fit_the_request(mistaken, fitting, code, hint):
    assert hint in hint_for(tries_for(mistaken), code)
    assert hint_for(tries_for(fitting), code) == ""


def test_a_search_that_changes_nothing_is_shown_the_likely_item():
    code = 'for item in todos:\n    if item == "dentist":\n        todos.remove(item)'
    assert '"call dentist"' in hint_for(tries_for("I rang the dentist"), code)
    assert "No item met that condition" in hint_for(tries_for("I rang mum"), code)


def test_a_printed_search_gets_a_hint_only_if_it_found_nothing():
    assert hint_for(tries_for("is there milk?"), SEARCH, "[]\n") == PRINT_IT_ALL
    assert hint_for(tries_for("is there milk?"), SEARCH, "['Milk']\n") == ""


def test_a_kind_of_hint_is_given_once_in_a_turn():
    tries = tries_for("is there milk?")
    assert tries.for_failure(Reply(SEARCH), Outline(SEARCH), loaded()) == PRINT_IT_ALL
    assert tries.for_failure(Reply(SEARCH), Outline(SEARCH), loaded()) == ""
    assert hint_for(tries, SEARCH, "[]\n") == ""


def test_a_model_that_has_read_something_is_not_told_to_print():
    tries = tries_for("is there milk?")
    tries.stop_asking_for_prints()
    assert hint_for(tries, SEARCH, "[]\n") == ""


@pytest.mark.parametrize(("length", "hint"), [(1_496, PRINT_IT_ALL), (1_497, "")])
def test_only_short_data_is_to_be_printed_whole(length, hint):
    program = f'groceries = ["{"x" * length}"]\n'
    assert hint_for(tries_for("is there milk?"), SEARCH, "[]\n", program) == hint


def test_a_large_collection_is_not_rendered_to_learn_its_size(monkeypatch):
    monkeypatch.delattr(small_model, "show")
    program = f"groceries = {list(range(2_000))}\n"
    assert hint_for(tries_for("is there milk?"), SEARCH, "[]\n", program) == ""


def test_the_reminder_lists_the_programs_names():
    assert closing_reminder(loaded("a = 1\nb = []\n")).endswith("names (`a`, `b`).")
    assert closing_reminder(loaded("")).endswith("this program's names.")


def test_the_days_that_a_request_names_are_worked_out():
    assert dates_named("Call Ann Tomorrow", date(2024, 2, 28)) == (
        "Tomorrow is date(2024, 2, 29).",
    )
    assert dates_named("Call Ann", date(2024, 2, 28)) == ()
