"""Which losses must be declared, and which need approval even then."""

import ast

import pytest
from in_memory import data, value

from selfmod.source.diff.code import diff_code, diff_comments
from selfmod.source.diff.facts import diff_data
from selfmod.source.diff.guard import Losses, loses_much, written_unread
from selfmod.source.syntax.outline import Outline

ROWS = [{"what": f"thing {n}", "cost": n + 1} for n in range(12)]
DIARY = "".join(f"Entry{day}\n" for day in range(12))


def losses(old, new, of=Losses.of):
    outlines = Outline(old), Outline(new)
    return of(diff_data(data(old), data(new)), diff_code(*outlines) + diff_comments(*outlines))


def changes(old, new):
    return diff_data({"x": value(old)}, {"x": value(new)})


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("x = [1, 2]", "x = [1]", "x"),
        ("x = 1", "x = 2", "x"),
        ("def f(): pass", "", "f"),
        ("# Be kind.", "", "instructions"),
        ("x = 1  # hers", "x = 1", "x"),
        ("x = 1  # hers", "x = 1", "comments"),
    ],
)
def test_a_loss_must_be_declared_by_its_name(old, new, name):
    assert losses(old, new).undeclared({"other"})
    assert not losses(old, new).undeclared({name})


@pytest.mark.parametrize(
    ("old", "new", "a_rewrite_loses"),
    [
        ("x = [1]", "x = [2, 1]", False),
        ("import re", "", False),
        ("x = [1]", "y = [1]", False),
        ("a = [1]\nb = []", "a = []\nb = [1]", False),
        ("pin = 1234", "code = 1234", True),
        ('x = {"Ann": ["nuts"], "Bo": []}', 'x = {"Ann": [], "Bo": ["nuts"]}', True),
    ],
)
def test_what_an_edit_may_do_undeclared(old, new, a_rewrite_loses):
    assert not losses(old, new)
    assert bool(losses(old, new, Losses.of_rewrite)) == a_rewrite_loses


@pytest.mark.parametrize(
    ("old", "new", "advice"),
    [
        ('x = ["a"]', "x = []", "`x.append(item)` adds, `x.remove(item)` removes."),
        ('x = [{"a": 1}]', "x = []", "set only the field that is wrong."),
        ('x = {"a": 1}', "x = {}", "as in `x[key] = value`."),
        ("x = 1", "x = 2", "as in `x += ...`, or use a new name."),
        ("def f(): pass", "", "give a new command a new name."),
    ],
)
def test_a_refusal_ends_with_the_way_to_lose_nothing(old, new, advice):
    refusal = losses(old, new).refusal(is_rewrite=False, edits_allowed=True)
    assert refusal.startswith("That would lose:\n") and refusal.endswith(advice)


def test_the_offer_names_all_that_would_lose():
    assert "`// CHANGES: x, f`" in losses("x = [1, 2]\ndef f(): pass", "").offer("// ")


@pytest.mark.parametrize(
    ("old", "new", "is_much"),
    [
        pytest.param(["a"], [], False, id="the only item"),
        pytest.param(["a", "b"], [], True, id="all of several"),
        pytest.param(ROWS, ROWS[6:], False, id="half"),
        pytest.param(ROWS, ROWS[7:], True, id="most"),
        pytest.param(list(range(300)), list(range(200)), True, id="a hundred"),
        pytest.param({"a": ROWS, "b": 1}, {"b": 1}, True, id="one large item"),
        pytest.param(["a", "b"], "a, b", True, id="flattened"),
        pytest.param(ROWS, [{"what": row["what"]} for row in ROWS], True, id="a field removed"),
        pytest.param(ROWS, [row | {"cost": 0} for row in ROWS], True, id="a field blanked"),
        pytest.param(ROWS, [row | {"cost": 99} for row in ROWS], True, id="a field levelled"),
        pytest.param(
            ROWS, [row | {"cost": row["cost"] * 2} for row in ROWS], False, id="a field doubled"
        ),
        pytest.param(DIARY, DIARY[:20], True, id="most of a text"),
        pytest.param(DIARY, DIARY[20:], False, id="a little of a text"),
    ],
)
def test_what_is_a_large_loss(old, new, is_much):
    assert loses_much(changes(old, new), []) == is_much


@pytest.mark.parametrize(
    ("code", "unread"), [('row["cost"] = guess()', 12), ('row["cost"] = row["cost"] + 100', 0)]
)
def test_a_field_that_is_set_without_being_read_is_overwritten(code, unread):
    facts = changes(ROWS, [row | {"cost": row["cost"] + 100} for row in ROWS])
    overwrites = written_unread(facts, [ast.parse(code)])
    assert (len(overwrites), loses_much(facts, overwrites)) == (unread, bool(unread))
