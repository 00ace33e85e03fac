"""Which old item each new one is, and the changes that follow from that."""

import sys

import pytest
from in_memory import BOOK, data, value

from selfmod.source.diff.facts import align, diff_data, queues, shared_ends

ANN, BO = {"name": "Ann", "age": 30}, {"name": "Bo", "age": 40}
DIARY = "Monday: rain.\nTuesday: sun."


@pytest.mark.parametrize(
    ("old", "new", "sources"),
    [
        (["a", "b"], ["b", "a", "c"], [1, 0, None]),
        (["a", "a"], ["a", "a", "a"], [0, 1, None]),
        (["tea", "jam", "call Ann"], ["jam", "call Anna", "rice"], [1, 2, None]),
        (["tea"], ["rice"], [None]),
        ([ANN, BO], [BO | {"age": 41}, ANN], [1, 0]),
        ([ANN], [{"name": "Cy", "age": 7}], [None]),
        ([1, 2, 5, 9], [2, 3, 6, 10], [0, 1, 2, 3]),  # all grew by one, so the two 2s are chance
        (("a", "b"), ("b", "a"), [0, 1]),
        ({"call Ann"}, {"call Anna"}, [None]),
        ({"a": 1, "b": 2}, {"b": 3, "a": 1}, [1, 0]),
        ({"Ann": 5551234}, {"Mum": 5551234}, [0]),
        ({"Ann": 0, "Bo": 0}, {"Cy": 0, "Bo": 0}, [None, 1]),
    ],
)
def test_align(old, new, sources):
    assert align(value(old), value(new)) == sources


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("x = [1]", "x = [ 1, ]", []),
        ("x = [1]", "x = [1, 2]", [("added", "x[1]", False)]),
        ("x = [1, 2]", "x = [2]", [("removed", "x[0]", True)]),
        ("x = 1", "x = 1.0", [("changed", "x", True)]),
        ('x = "a"', 'x = ["a", "b"]', [("changed", "x", False)]),
        (f"x = {DIARY!r}", f"x = {DIARY + ' Hot.'!r}", [("changed", "x", False)]),
        (f"x = {DIARY!r}", f"x = {DIARY[1:]!r}", [("changed", "x", True)]),
        ("x = [1, 2]", "x = [2, 1]", [("reordered", "x", False)]),
        ("x = [1, 2]", "x = {1, 2}", [("converted", "x", False)]),
        ("x = [1]", "y = [1, 2]", [("renamed", "x", False), ("added", "y[1]", False)]),
        ('x = {"a": 7}', 'x = {"b": 7}', [("renamed", 'x["a"]', True)]),
        ("x = [1]\ny = []", "x = []\ny = [1]", [("moved", "x[0]", False)]),
        (
            'x = ["call Ann", "pay rent"]\ny = []',
            'x = ["call Anna"]\ny = ["pay rent"]',
            [("moved", "x[1]", False), ("changed", "x[0]", True)],
        ),
        ("", "x = [1]", [("created", "x", False), ("added", "x[0]", False)]),
        ("x = [1]", "", [("removed", "x[0]", True), ("deleted", "x", True)]),
        (
            BOOK + 'x = [Book("Emma")]',
            BOOK + 'x = [Book("Emma", True)]',
            [("changed", "x[0].read", True)],
        ),
    ],
)
def test_each_change_with_its_place_and_whether_it_loses(old, new, changes):
    found = diff_data(data(old), data(new))
    assert [(change.action, change.place.path, change.loses) for change in found] == changes


def test_the_place_of_a_field():
    [change] = diff_data({"people": value([BO, ANN])}, {"people": value([BO, ANN | {"age": 31}])})
    place = change.place
    assert (place.label, place.path) == ('people ("Ann")["age"]', 'people[1]["age"]')
    assert (place.pattern, place.among, place.holder.path) == ('people[*]["age"]', 2, "people[1]")


@pytest.mark.parametrize(
    ("old", "new", "ends"), [("abXc", "abYYc", (2, 1)), ("aa", "aaa", (2, 0)), ("", "a", (0, 0))]
)
def test_shared_ends_never_overlap(old, new, ends):
    assert shared_ends(old, new) == ends


def test_queues_keep_the_order_under_each_key():
    found = queues([("a", 1), ("b", 2), ("a", 3)])
    assert {key: list(items) for key, items in found.items()} == {"a": [1, 3], "b": [2]}


def lines_run(work):
    lines, earlier = [], sys.gettrace()

    def trace(frame, event, argument):
        lines.append(event)
        return trace

    sys.settrace(trace)
    try:
        return work(), len(lines)
    finally:
        sys.settrace(earlier)


@pytest.mark.parametrize(
    ("edit", "changes"),
    [
        (lambda rows: [*rows, ANN], [("added", "x[2000]")]),
        (lambda rows: rows[:700] + rows[701:], [("removed", "x[700]")]),
        (
            lambda rows: [*rows[:700], rows[700] | {"age": 0}, *rows[701:]],
            [("changed", 'x[700]["age"]')],
        ),
        (
            lambda rows: [*rows[:700], "other", *rows[701:]],
            [("removed", "x[700]"), ("added", "x[700]")],
        ),
    ],
)
def test_one_edit_of_a_long_list_takes_no_step_for_each_item(edit, changes):
    rows = [{"name": f"person {number}", "age": number} for number in range(2_000)]
    old, new = {"x": value(rows)}, {"x": value(edit(rows))}
    found, lines = lines_run(lambda: diff_data(old, new))
    assert [(change.action, change.place.path) for change in found] == changes
    assert lines < 1_000


def test_a_value_that_changes_beside_a_key_that_goes():
    old, new = {"a": 1, "b": 2, "c": 3, "d": 4}, {"a": 5, "c": 3, "d": 6}
    found = diff_data({"x": value(old)}, {"x": value(new)})
    assert [(change.action, change.place.path) for change in found] == [
        ("removed", 'x["b"]'),
        ("changed", 'x["a"]'),
        ("changed", 'x["d"]'),
    ]
