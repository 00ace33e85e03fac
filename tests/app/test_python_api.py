import importlib.util
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ADD_EGGS, BASE, WITH_EGGS, load, says
from messages_server import MessagesServer

import selfmod
from selfmod.models.command import CommandModel
from selfmod.program.locate import create

CHECKOUT = Path(__file__).parents[2]
EXAMPLE = re.search(r"```python\n(.*?)```", (CHECKOUT / "docs/api.md").read_text(), re.DOTALL)[1]
VALUES = """
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from zoneinfo import ZoneInfo

class Colour(Enum):
    RED = 1

@dataclass(frozen=True)
class Spot:
    x: int
    colour: Colour

same = [None, True, 1, 1.0, "1", b"\\x00", Decimal("4.50"), (1, [2]), {3}, frozenset({4}), {(5,): {}}]
times = [date(2025, 3, 31), time(18, 0), timedelta(days=-1, seconds=5), datetime(2025, 1, 2, tzinfo=timezone.utc)]
zoned = datetime(2025, 10, 26, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris"))
spots = {Spot(1, Colour.RED): Spot(2, Colour.RED)}
"""


def test_the_example_prints_what_it_says_and_nothing_else(monkeypatch, capfd):
    create("money", "expenses")
    reply = 'expenses.append(Expense(date.today(), Decimal("4.50"), "food", "coffee"))'
    with MessagesServer(reply) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        exec(EXAMPLE, {})
    assert capfd.readouterr() == ("".join(re.findall(r"  # (.*\n)", EXAMPLE)), "")


@pytest.mark.skipif(not importlib.util.find_spec("mypy"), reason="needs the lint extra")
def test_the_example_type_checks_and_a_mistake_does_not(tmp_path):
    (tmp_path / "example.py").write_text(EXAMPLE + "money.ask(1)\n")
    # Only the API's own modules are read: all that they import would take a minute.
    (tmp_path / "mypy.ini").write_text(
        f"[mypy]\nstrict = True\nmypy_path = {CHECKOUT}\n"
        "[mypy-selfmod.*]\nfollow_imports = skip\n"
        "[mypy-selfmod,selfmod.api.*,selfmod.errors]\nfollow_imports = silent\n"
    )
    command = [sys.executable, "-m", "mypy", "example.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    [error] = re.findall("error: (.*)", done.stdout)
    assert error.startswith('Argument 1 to "ask" of "Program"')


def test_importing_selfmod_loads_none_of_it():
    check = "import selfmod, sys; print([m for m in sys.modules if m.startswith('selfmod.')])"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "[]\n"
    assert all(getattr(selfmod, name) for name in selfmod.__all__)
    assert not hasattr(selfmod, "Session")


def test_data_is_plain(chat_with):
    data, real = selfmod.Program(chat_with(VALUES).path).data(), load(VALUES)
    for name in ("same", "times", "zoned"):
        assert repr(data[name]) == repr(real[name])
    assert data["spots"] == {(1, "Colour.RED"): {"x": 2, "colour": "Colour.RED"}}


def test_nothing_is_approved_by_default(program):
    program.write_text(BASE.replace("print(len(groceries))", "groceries.clear()"))
    with selfmod.Program(program, model=says(ADD_EGGS)) as memory:
        assert memory.history() == []
        asked = memory.ask("add eggs")
        assert (asked.status, asked.commit, bool(asked.pending)) == ("pending", None, True)
    assert selfmod.Program(program, yes=True).run("count").status == "pending"
    assert memory.data()["groceries"] == ["apples", "milk"]
    cleared = selfmod.Program(program, allow=["loss"]).run("count")
    [last] = memory.history(limit=1)
    assert (last.number, last.commit, last.request) == (2, cleared.commit, "run count")
    assert memory.data()["groceries"] == []


def test_closing_stops_the_model_and_the_waiting_processes(program, monkeypatch):
    closed = []
    monkeypatch.setattr(CommandModel, "close", lambda model: closed.append(model))
    with selfmod.Program(program, model=says(ADD_EGGS), yes=True) as memory:
        assert memory.ask("add eggs").changes[0] == '+ groceries: "eggs"'
        memory._loaded.runner.get_ready()
        waiting = [child.process for child in memory._loaded.runner._started]
    assert (len(closed), program.read_text()) == (1, WITH_EGGS)
    assert None not in [process.poll() for process in waiting]


def test_errors(program):
    memory = selfmod.Program(program, model="cmd:false")
    for work, cause in [
        (lambda: selfmod.Program("missing"), "no program at"),
        (lambda: selfmod.Program(program, allow="loss"), "a list of these kinds"),
        (lambda: memory.run("nothing"), "no command `nothing`"),
        (lambda: memory.ask(" "), "empty"),
    ]:
        with pytest.raises(selfmod.SetupError, match=cause):
            work()
    with memory, pytest.raises(selfmod.SelfmodError, match="exited with status 1"):
        memory.ask("add eggs")


def test_without_confinement_the_program_is_not_even_loaded(program, tmp_path, monkeypatch):
    program.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\n")
    memory = selfmod.Program(program)
    monkeypatch.setattr(sys, "platform", "plan9")
    with pytest.raises(selfmod.SetupError, match="no confinement"):
        memory.data()
    assert not (tmp_path / "ran").exists()
