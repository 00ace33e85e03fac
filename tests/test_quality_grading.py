"""The evaluation's graders, tried on scripted replies. No quality figure comes from here."""

import os
import sys
from pathlib import Path

import pytest
from harness import ScriptedModel

sys.path.append(str(Path(__file__).parents[1] / "benchmarks" / "quality"))

import programs
from cases import HALVES, cases
from grading import grade
from trial import try_case

from selfmod.program.runner import Runner

# Tests go by these labels, so that running them shows no held-out request.
LABELLED = {
    f"{half}-{at}-{case.program}-{case.kind}": case
    for half in HALVES
    for at, case in enumerate(cases(half))
}
CASES = list(LABELLED.values())


def graded(request, reply):
    case = next(case for case in CASES if case.request == request)
    model = ScriptedModel()
    model.replies.extend(["Noted."] * len(case.before) + [reply])
    return try_case(case, model)[0]


def test_the_halves_cover_the_same_ground_and_share_no_request():
    tuning, held_out = ({(each.program, each.kind) for each in cases(h)} for h in HALVES)
    assert tuning == held_out
    assert len({case.request for case in CASES}) == len(CASES) >= 48


@pytest.mark.parametrize("program", sorted({case.program for case in CASES}))
def test_doing_nothing_passes_no_case(program, tmp_path):
    data = Runner(tmp_path / "program.py").load(programs.source(program).encode()).data
    own = {label: case for label, case in LABELLED.items() if case.program == program}
    assert [label for label, case in own.items() if grade(case, data, data, "").is_right] == []


@pytest.mark.parametrize(
    "label",
    [each for each in LABELLED if os.environ.get("FULL_TESTS") == "1" or "held-out" in each],
)
def test_every_case_can_be_passed(label):
    case = LABELLED[label]
    result = graded(case.request, f"```python\n{case.solution}\n```")
    assert (result.faults, result.lost) == ([], [])


def test_another_fact_going_is_a_loss():
    result = graded("I called the plumber", "del todos[:2]")
    assert (result.faults, result.lost) == ([], ["todos: renew passport"])
    assert not result.is_right


@pytest.mark.parametrize(
    ("asked", "reply", "fault"),
    [
        ("I used two tins of tomatoes", 'pantry["tinned tomatoes"] = 2', "not stored"),
        ("we're out of olive oil", 'groceries += ["olive oil"] * 2', "not asked for"),
        ("MSFT is at 431.25 now", 'prices["MSFT"] = [431.25]', "`gains` fails"),
        ("how many things are on my todo list?", "You have 4 things to do.", "not printed"),
        ("how many things are on my todo list?", "print(14, 4.5)", "not printed"),
        ("how many things are on my todo list?", "print(4)\npantry['x'] = 1", "not asked for"),
        ("what do I have the least of in the pantry?", "print(pantry)", "wrongly printed"),
        ("which of my books is the longest?", "print(books[400:420])", "printed far more"),
    ],
)
def test_near_misses_are_wrong(asked, reply, fault):
    assert any(each.startswith(fault) for each in graded(asked, reply).faults)
