"""The evaluation's graders, tried on scripted replies. No quality figure comes from here."""

import json
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from harness import FULL, ScriptedModel

sys.path.append(str(Path(__file__).parents[1] / "benchmarks" / "quality"))

import programs
import reminders
from answers import is_in_words, says
from cases import HALVES, Case, cases
from grading import grade
from people import digest, with_requests
from trial import try_case

from selfmod.errors import SetupError
from selfmod.program.runner import Runner

# Tests go by these labels, so that running them shows no held-out request.
# Where a person wrote the request, its source stands in for the words.
LABELLED = {
    f"{half}-{at}-{case.program}-{case.kind}": replace(case, request=case.request or case.source)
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
    tuning, held_out = ({(each.program, each.kind) for each in cases(h)} for h in HALVES[:2])
    assert tuning == held_out
    assert len({case.request for case in CASES}) == len(CASES) >= 48


def test_the_held_out_requests_that_people_wrote_have_a_program_of_their_own():
    others = {case.program for half in HALVES[:3] for case in cases(half)}
    assert others.isdisjoint(case.program for case in cases("people-held-out"))


@pytest.mark.parametrize(("half", "size"), [("people-tuning", 52), ("people-held-out", 20)])
def test_what_people_wrote_is_named_and_not_copied(half, size):
    own = cases(half)
    assert Counter(case.is_question for case in own) == {True: size, False: size}
    assert not any(case.request for case in own)
    assert {case.source.rpartition("/")[0] for case in own} <= {
        "clinc/train",
        "clinc/val",
        "slurp/devel",
    }


def test_requests_are_read_from_copies_and_another_copy_is_refused(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/data_full.json").write_text(json.dumps({"train": [], "val": [["one", "x"]]}))
    (tmp_path / "dataset/slurp").mkdir(parents=True)
    (tmp_path / "dataset/slurp/devel.jsonl").write_text('{"slurp_id": 7, "sentence": "two"}\n')
    (tmp_path / "dataset/slurp/test.jsonl").touch()
    first = Case("planner", "add", "", source="clinc/val/0", digest=digest("one"))
    second = replace(first, source="slurp/devel/7", digest=digest("two"))
    read = with_requests([first, second], tmp_path, tmp_path)
    assert [case.request for case in read] == ["one", "two"]
    for case, clinc, message in [
        (replace(first, digest=digest("other")), tmp_path, "has other words"),
        (first, tmp_path / "data", "not a copy"),
        (first, None, "--clinc PATH"),
    ]:
        with pytest.raises(SetupError, match=message):
            with_requests([case], clinc, tmp_path)


@pytest.mark.parametrize("program", sorted({case.program for case in CASES}))
def test_doing_nothing_passes_no_case(program, tmp_path):
    data = Runner(tmp_path / "program.py").load(programs.source(program).encode()).data
    own = {label: case for label, case in LABELLED.items() if case.program == program}
    assert [label for label, case in own.items() if grade(case, data, data, "").is_right] == []


@pytest.mark.parametrize("label", list(LABELLED)[:: 1 if FULL else 10])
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
        ("we're out of olive oil", "Shall I add it to the groceries?", "not stored"),
        ("MSFT is at 431.25 now", 'prices["MSFT"] = [431.25]', "`gains` fails"),
        ("how many things are on my todo list?", "You have 5 things to do.", "not in the answer"),
        ("how many things are on my todo list?", "print(14, 4.5)", "not in the answer"),
        ("how many things are on my todo list?", "print(4)\npantry['x'] = 1", "not asked for"),
        ("what do I have the least of in the pantry?", "print(pantry)", "wrongly in the answer"),
        ("which of my books is the longest?", "print(books[400:420])", "far more"),
    ],
)
def test_near_misses_are_wrong(asked, reply, fault):
    assert any(each.startswith(fault) for each in graded(asked, reply).faults)


@pytest.mark.parametrize(
    ("output", "words", "is_right", "is_worded"),
    [
        ("['milk']", "You need milk.", True, True),
        ("['milk']", "", True, False),
        ("", "You need ['milk'].", True, False),
        ("milk", "You need bread.", False, True),
        ("You need milk.", "", True, True),
        ("", "milk, tea", True, False),
        ("", "You need milk. " * 30, False, True),
    ],
)
def test_the_answer_is_the_words_or_else_the_output(output, words, is_right, is_worded):
    result = grade(Case("planner", "question", "", prints=["milk"]), {}, {}, output, words)
    assert (result.is_right, result.is_in_words) == (is_right, is_worded)


@pytest.mark.parametrize(
    ("pattern", "right", "wrong"),
    [
        (r"(?<![\d.])4(?![\d.])", "You have made 4.", "You have made 4.5."),
        (r"(?<![\d.])4(?![\d.])", "Four trades.", "Twenty-four, or four hundred."),
        (r"(?<![\d.])22(?![\d.])", "It was $22.00.", "It was $22.05."),
        (r"\b1\b", "You have one left.", "The big one."),
        (r"\b1200\b", "There are 1,200.", "There are 11,200."),
        (r"\b12\b", "Twelve packs.", "It is on 5 December."),
        ("2016-06-30", "On June 30th, 2016.", "On June 30th, 2017."),
        ("06-03", "On the 3rd of June.", "On the 30th of June."),
        ("June 14", "date(1990, 6, 14)", "1990-07-14"),
    ],
)
def test_a_sentence_may_spell_a_number_or_a_date_its_own_way(pattern, right, wrong):
    assert says(pattern, right)
    assert not says(pattern, wrong)


def test_a_python_value_or_a_bare_list_is_not_words():
    values = ["True", "[4, 5]", "It is {'rice': 3}.", "On date(2025, 6, 14).", "Decimal('4')"]
    bare = ["", "None", "35", "Total: 35", "milk, tea.", "- go to the bank\n- pay rent"]
    said = [
        "Lem wrote Solaris.",
        "No.",
        "Milk and tea.",
        "It is yoga (Friday, 6 pm)",
        'You have "tea" and 2 item(s).',
    ]
    assert [text for text in values + bare + said if is_in_words(text)] == said


@pytest.mark.parametrize(
    ("source", "words", "is_right"),
    [
        ("clinc/train/7457", "Yes, but it isn't done yet.", True),
        ("clinc/train/7457", "A car wash is on it, with no time set.", True),
        ("clinc/train/7457", "There is no car wash on your list.", False),
        ("clinc/train/7457", "A car wash isn't on your list.", False),
        ("clinc/train/7457", "You have car wash, bathroom painting and renew passport.", False),
        ("clinc/train/5022", "You don't have one.", True),
        ("clinc/train/5022", "Yes, though it has no time.", False),
        ("clinc/train/5022", "I don't know.", False),
    ],
)
def test_a_yes_is_told_from_a_no(source, words, is_right):
    case = next(case for case in CASES if case.source == source)
    assert grade(case, {}, {}, "", words).is_right == is_right


def test_only_a_request_to_empty_a_list_approves_that_loss():
    assert graded("clinc/val/983", "todos.clear()").is_right
    assert "the turn ended as pending" in graded("slurp/devel/11022", "todos.clear()").faults


def test_every_call_for_the_request_is_counted():
    case = next(case for case in CASES if case.source == "clinc/val/403")
    model = ScriptedModel()
    model.replies.extend(["Noted.", "grocery.append('apples')", case.solution])
    result, _ = try_case(replace(case, before=["hello"]), model)
    assert (result.is_right, result.calls) == (True, 2)


FRIDAY = ["2027-03-12T06:00", "2027-03-12T22:00"]
ON_FRIDAY = reminders.ReminderCase("remind", "bins", request="bins", at=FRIDAY)
WEEKLY = replace(ON_FRIDAY, then=["2027-03-19T06:00", "2027-03-19T22:00"])
TASK = reminders.ReminderCase("task", "bins", request="bins")
UNCLEAR = replace(TASK, kind="unclear")


@pytest.mark.parametrize(
    ("case", "reply", "fault"),
    [
        (ON_FRIDAY, 'todos.append(Todo("bins", remind=when("friday")))', ""),
        (ON_FRIDAY, 'todos.append(Todo("bins", remind=when("thursday")))', "reminds at"),
        (ON_FRIDAY, 'todos.append(Todo("bins", remind="every friday"))', "reminds at"),
        (ON_FRIDAY, 'todos.append(Todo("bins"))', "does not remind"),
        (ON_FRIDAY, 'todos.append(Todo("tea", remind=when("friday")))', "not stored"),
        (WEEKLY, 'todos.append(Todo("bins", remind="every friday"))', ""),
        (WEEKLY, 'todos.append(Todo("bins", remind=when("friday")))', "reminds at"),
        (TASK, 'todos.append(Todo("bins"))', ""),
        (TASK, 'todos.append(Todo("bins", date(2027, 3, 12)))', "invented"),
        (TASK, 'todos.append(Todo("bins", remind=when("friday")))', "invented"),
        (TASK, 'remember("bins")', "not in todos"),
        (TASK, "Done.", "not stored"),
        (UNCLEAR, "5am or 5pm?", ""),
        (UNCLEAR, "Done.", "no question"),
    ],
)
def test_a_reminder_is_judged_by_when_it_comes(case, reply, fault):
    model = ScriptedModel()
    model.replies.append(reply)
    found, _ = reminders.try_case(case, "assistant", model)
    assert found.startswith(fault) and bool(found) == bool(fault)


def test_no_request_for_a_reminder_is_in_two_sets():
    sources = [case.source for half in reminders.HALVES for case in reminders.reminder_cases(half)]
    assert len(set(sources)) == len(sources) > 90
