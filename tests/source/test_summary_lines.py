"""The lines that the user reads about changes to data."""

import pytest
from in_memory import data

from selfmod.source.diff.facts import diff_data
from selfmod.source.diff.summary import describe_facts, differing_lines, is_complete, unified

RUNS = [{"day": day, "km": 5} for day in ("Mon", "Tue")]
DIARY = "".join(f"Day {day} was fine.\n" for day in range(20))


def changes(old, new):
    return diff_data(data(old), data(new))


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        ('x = ["tea"]', 'x = ["rice"]', ['- x: "tea"', '+ x: "rice"']),
        ("rent = 900", "rent = 950", ["~ rent: 900 → 950"]),
        ("x = {}", 'x = {"Ann": 1}', ['+ x["Ann"]: 1']),
        (f"x = {RUNS}", f"x = {[RUNS[0], RUNS[1] | {'km': 6}]}", ['~ x ("Tue")["km"]: 5 → 6']),
        ('a = ["t"]\nb = []', 'a = []\nb = ["t"]', ['~ "t" moved from a to b']),
        ("a = [1]", "b = [1]", ["~ a renamed to b"]),
        ("x = [1, 2]", "x = (2, 1)", ["~ x turned from list into tuple", "~ x reordered"]),
        ("a = []", "b = {}", ["- a: the list itself", "+ b: a new dict"]),
    ],
)
def test_each_change_has_a_line(old, new, lines):
    assert list(describe_facts(changes(old, new))) == lines
    assert is_complete(changes(old, new), [])


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        (
            RUNS,
            [run | {"shoes": None} for run in RUNS],
            ['+ x: field "shoes" = None added to all 2 records'],
        ),
        (
            RUNS,
            [{"day": run["day"]} for run in RUNS],
            ['- x: field "km" (such as 5) removed from all 2 records'],
        ),
        (
            RUNS,
            [{"day": run["day"], "far": 5} for run in RUNS],
            ['~ x: field "km" renamed to "far" in all 2 records'],
        ),
        ([], list(range(32)), [*(f"+ x: {n}" for n in range(30)), "+ x: and 2 more added"]),
        (DIARY, DIARY + "Rain.\n", ["~ x: a text of 20 lines → 21 lines", "+   Rain."]),
        ("a" * 300 + "X", "a" * 300 + "Y", [f'~ x: …"{"a" * 30}X" → …"{"a" * 30}Y"']),
    ],
    ids=["new field", "lost field", "renamed field", "many items", "long text", "long line"],
)
def test_many_or_long_changes_are_cut_short(old, new, lines):
    found = changes(f"x = {old!r}", f"x = {new!r}")
    assert list(describe_facts(found)) == lines
    assert not is_complete(found, [])


def test_a_diff_has_the_files_own_line_numbers():
    lines = list(unified(DIARY, DIARY.replace("Day 10", "Day ten")))
    assert (lines[0], lines[4:6]) == (
        "@@ -8,7 +8,7 @@",
        ["-Day 10 was fine.", "+Day ten was fine."],
    )


def test_a_large_diff_only_lists_the_lines():
    middle = "same\n" * 1_500
    lines = list(unified(f"a\n{middle}", f"{middle}b\n"))
    assert lines == ["@@ from line 1: the lines that differ, order aside @@", "-a", "+b"]


def test_lines_past_the_most_are_counted():
    lines = list(differing_lines("a\nb\n", "c\n", 1))
    assert lines == ["-   a", "    and 1 line more added, 1 removed"]
