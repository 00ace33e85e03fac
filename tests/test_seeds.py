"""Every seed's commands, by plain Python and by `selfmod run`."""

import subprocess
import sys
from datetime import date

import pytest
from harness import selfmod

from selfmod.paths import seeds_folder
from selfmod.program.locate import create, seeds
from selfmod.source.syntax.commands import commands
from selfmod.source.syntax.outline import Outline

# For each seed: commands that change data, then commands and what they print afterwards.
TOURS = {
    "assistant": (
        ["remember Jo likes green tea", "remember the teapot leaks"],
        {
            "show": f"groceries:\nshops:\ntodos:\nnotes:\n  Jo likes green tea, day {date.today()}\n  the teapot leaks, day {date.today()}\npeople:\nmoney:\n",
            "shopping": "Nothing to buy.\n",
            "search GREEN tea": f"Jo likes green tea, day {date.today()}\n",
            "search coffee": "Nothing found.\n",
            "agenda": "Nothing is due.\n",
            "owed": "Nobody owes anything.\n",
        },
    ),
    "reminders": ([], {"upcoming": "No reminders.\n", "say call XYZ": "call XYZ\n", "due": ""}),
    "blank": ([], {"show": "", "search tea": ""}),
    "expenses": (
        ["spend today 4.10 food green tea", "spend today 0.20 food", "spend 2001-01-31 30 travel"],
        {
            "total": "34.30\n",
            "total food": "4.30\n",
            "month": f"food: 4.30\n{date.today():%Y-%m} in all: 4.30\n",
            "month 2001-01": "travel: 30\n2001-01 in all: 30\n",
        },
    ),
    "portfolio": (
        [
            "trade 2024-05-06 abc 3 10",
            "trade today ABC -1 12",
            "trade today xyz 1 5",
            "set_price abc 11.50",
        ],
        {"holdings": "ABC: 2\nXYZ: 1\n", "gains": "ABC: +5.00\nXYZ: no price yet\n"},
    ),
}
each_seed = pytest.mark.parametrize(
    "seed", [name for name, file in seeds().items() if file.suffix == ".py"]
)


def python(program, *words):
    """With no site-packages, so with no selfmod."""
    command = [sys.executable, "-I", "-S", program, *words]
    return subprocess.run(command, capture_output=True, text=True)


def command_names(seed):
    return [each.name for each in commands(Outline((seeds_folder() / f"{seed}.py").read_text()))]


@each_seed
def test_the_tour_visits_every_command(seed):
    changing, printing = TOURS[seed]
    visited = {line.split()[0] for line in [*changing, *printing]}
    assert visited == set(command_names(seed)) - {"finish"}  # see test_assistant_seed.py


@each_seed
def test_commands_work_both_ways_and_only_selfmod_saves(seed):
    program = create("mine", seed)
    changing, printing = TOURS[seed]
    for line in changing:
        before = program.read_text()
        plain = python(program, *line.split())
        assert (plain.returncode, program.read_text()) == (0, before)
        assert "Not saved" in plain.stderr
        saved = selfmod("run", program, *line.split())
        assert saved.returncode == 0, saved.stderr
        assert "Not saved" not in saved.stdout + saved.stderr
        assert program.read_text() != before
    for line, expected in printing.items():
        plain = python(program, *line.split())
        assert (plain.returncode, plain.stdout, plain.stderr) == (0, expected, "")
        assert selfmod("run", program, *line.split()).stdout == expected


@each_seed
def test_a_new_function_is_a_command(seed):
    program = create("mine", seed)
    tool = "def twice(number: int):\n    return 2 * number\n\n\ndef _main("
    program.write_text(program.read_text().replace("def _main(", tool))
    assert python(program, "twice", "21").stdout == "42\n"
    assert selfmod("run", program, "twice", "21").stdout == "42\n"


@each_seed
def test_anything_else_lists_the_commands(seed):
    program = seeds_folder() / f"{seed}.py"
    expected = f"Commands: {', '.join(command_names(seed))}\n"
    for words in ([], ["_main"], ["dataclass"]):
        done = python(program, *words)
        assert (done.returncode, done.stderr) == (1, expected)
