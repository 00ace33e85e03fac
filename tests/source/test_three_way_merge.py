"""Following facts through versions, and merging two versions of data or of a program."""

import pytest
from in_memory import data

from selfmod.source.merge.facts import Clash, Conflict, MergeRules, interleave, merge_facts, refuse
from selfmod.source.merge.identity import Facts
from selfmod.source.merge.programs import TracedVersion, combine
from selfmod.source.syntax.outline import Outline

ANN = '[{"name": "Ann", "age": 30, "city": "Oslo"}]'
F, G = "def f():\n    return 1\n", "def g():\n    return 2\n"


def followed(base, side, *versions):
    facts = Facts.of(data(base))
    for at, text in enumerate(versions):
        facts = facts.then(data(text), (side, at))
    return facts


def merged(base, mine, theirs, terms):
    sides = followed(base, "mine", mine), followed(base, "theirs", theirs)
    return merge_facts(Facts.of(data(base)), *sides, terms).data


def combined(base, mine, theirs, choose=refuse):
    versions = (
        TracedVersion(Outline(text), followed(base, side, text))
        for side, text in enumerate((base, mine, theirs))
    )
    return combine(*versions, MergeRules(choose))[0].text


@pytest.mark.parametrize(
    ("base", "versions", "is_kept"),
    [
        ('x = ["tea", "jam"]', ['x = ["jam", "tea"]'], True),
        ('x = ["call Ann"]', ['x = ["call Anna"]'], True),
        ('x = ["tea"]\ny = []', ['x = []\ny = ["tea"]'], True),
        ('x = ["tea"]', ['y = ["tea"]'], True),
        (f"x = {ANN}", [f"x = {ANN.replace('30', '31')}"], True),
        (f"x = {ANN}\ny = []", [f"x = []\ny = {ANN.replace('30', '31')}"], True),
        (f"x = {ANN}", ['x = [{"name": "Bo", "age": 30, "city": "Rome"}]'], False),
        ('x = ["tea"]', ["x = []", 'x = ["tea"]'], False),
        ('x = ["tea", "tea"]', ['x = ["tea"]'], False),  # of equals, it is the first that goes
    ],
)
def test_whether_the_first_item_keeps_its_identity(base, versions, is_kept):
    first = Facts.of(data(base)).named["x"].parts[0]
    later = followed(base, "mine", *versions).named.values()
    assert (first.id in [item.id for fact in later for item in fact.parts]) == is_kept


@pytest.mark.parametrize(
    ("base", "mine", "theirs", "result"),
    [
        ('x = ["tea", "jam"]', 'x = ["tea", "jam", "rice"]', 'x = ["jam"]', 'x = ["jam", "rice"]'),
        ('x = ["a"]', 'x = ["a", "b"]', 'x = ["a", "c"]', 'x = ["a", "c", "b"]'),
        ("x = set()", "x = {1, 2}", "x = {2, 3}", "x = {1, 2, 3}"),
        ('x = {"a": 1}', 'x = {"a": 2}', 'x = {"a": 1, "b": 3}', 'x = {"a": 2, "b": 3}'),
        ('x = ["a", "b"]', 'x = ["b", "a"]', 'x = ["a", "b", "c"]', 'x = ["b", "a", "c"]'),
        ('x = ["a"]', "", 'x = ["a", "b"]', 'x = ["b"]'),
        (
            f"x = {ANN}",
            f"x = {ANN.replace('30', '31')}",
            f"x = {ANN.replace('Oslo', 'Rome')}",
            'x = [{"name": "Ann", "age": 31, "city": "Rome"}]',
        ),
        (
            'x = ["call Ann"]\ny = []',
            'x = []\ny = ["call Ann"]',
            'x = ["call Anna"]\ny = []',
            'x = []\ny = ["call Anna"]',
        ),
        ('x = [{"a": "b"}]', "x = []", 'x = [{"a": "b", "note": None}]', "x = []"),
    ],
)
def test_changes_that_merge_without_a_question(base, mine, theirs, result):
    assert merged(base, mine, theirs, MergeRules(refuse)) == data(result)


@pytest.mark.parametrize(
    ("base", "mine", "theirs", "clash"),
    [
        ('x = "a"', 'x = "b"', 'x = "c"', Clash("x", '"b"', '"c"')),
        ("x = 1", "", "x = 2", Clash("x", None, "2")),
        ("x = 10", "x = 11", "x = 15", Clash("x", "11", "15", "16")),
        ("x = 10", "x = 11", "x = 11", Clash("x", "11", "11", "12")),
        (
            "x = [1, 2, 3]",
            "x = [2, 1, 3]",
            "x = [1, 3, 2]",
            Clash("the order of x", "2, 1, 3", "1, 3, 2"),
        ),
        (
            "x = [1]\ny = []\nz = []",
            "x = []\ny = [1]\nz = []",
            "x = []\ny = []\nz = [1]",
            Clash("x: 1", "moved to y", "moved to z"),
        ),
    ],
)
@pytest.mark.parametrize("side", ["mine", "theirs"])
def test_a_clash_is_asked_once_and_the_answer_holds(base, mine, theirs, clash, side):
    asked = []
    result = merged(base, mine, theirs, MergeRules(lambda clash: asked.append(clash) or side))
    assert (asked, result) == ([clash], data(mine if side == "mine" else theirs))


@pytest.mark.parametrize(("answer", "result"), [("both", "x = 16"), (None, "x = 10")])
def test_a_clash_may_take_both_changes_or_neither(answer, result):
    assert merged("x = 10", "x = 11", "x = 15", MergeRules(lambda clash: answer)) == data(result)


def test_with_nobody_to_ask_a_clash_is_a_conflict():
    with pytest.raises(Conflict, match="`x` was changed meanwhile too"):
        merged("x = 1", "x = 2", "x = 3", MergeRules(refuse))


@pytest.mark.parametrize(
    ("overlap", "result", "notes"),
    [
        (False, "x = [1, 1]", ("x got 1 twice, and both are kept.",)),
        (True, "x = [1]", ("x got 1 twice, which counts once.",)),
    ],
)
def test_an_item_that_both_added_counts_once_only_if_the_sides_overlap(overlap, result, notes):
    terms = MergeRules(refuse, overlap=overlap)
    assert (merged("x = []", "x = [1]", "x = [1]", terms), terms.notes()) == (data(result), notes)


@pytest.mark.parametrize(
    ("base", "side", "twice"),
    [
        ('x = ["tea"]\ny = []', 'x = []\ny = ["run"]', 'x = []\ny = ["run", "run"]'),
        ('x = ["tea", "tea", "tea"]', 'x = ["tea", "tea"]', 'x = ["tea"]'),
    ],
)
def test_one_change_in_two_copies_may_have_been_two_events(base, side, twice):
    assert merged(base, side, side, MergeRules(refuse)) == data(side)
    assert merged(base, side, side, MergeRules(lambda clash: "mine", apart=True)) == data(side)
    assert merged(base, side, side, MergeRules(lambda clash: "both", apart=True)) == data(twice)


@pytest.mark.parametrize(
    ("mine", "theirs", "result"),
    [("aXb", "abY", "aXbY"), ("ba", "abY", "baY"), ("abX", "ba", "baX")],
)
def test_interleave(mine, theirs, result):
    assert "".join(interleave("ab", mine, theirs)) == result


@pytest.mark.parametrize(
    ("base", "mine", "theirs", "result"),
    [
        ("x = [1]\n", f"x = [1]\n{F}", f"x = [1, 2]\n{G}", f"x = [1, 2]\n{G}{F}"),
        (
            "# A.\n\nx = 1\n",
            "# A.\n# B.\n\nx = 1\n",
            "# C.\n# A.\n\nx = 1\n",
            "# C.\n# A.\n# B.\n\nx = 1\n",
        ),
        (F, F.replace("1", "(1)"), F.replace("1", "2"), F.replace("1", "2")),
        ("x = [1]\n", "y = [1]\n", "x = [1, 2]\n", "y = [1, 2]\n"),
        (
            "x = [\n 1,\n 2,\n]\n",
            "x = [\n 1,  # a\n 2,\n]\n",
            "x = [\n 1,\n 2,  # b\n]\n",
            "x = [\n 1,  # a\n 2,  # b\n]\n",
        ),
        (
            "import re\nx = 1\n",
            "x = 1\n",
            "import re\nx = 1\ndef f(): re.purge()\n",
            "import re\nx = 1\ndef f(): re.purge()\n",
        ),
    ],
    ids=["code and data", "instructions", "layout yields", "rename", "comments", "needed import"],
)
def test_programs_merge_with_their_layout_and_comments(base, mine, theirs, result):
    assert combined(base, mine, theirs) == result


def test_a_function_that_both_changed_is_chosen_whole():
    mine, theirs = F.replace("1", "2"), F.replace("1", "3")
    assert combined(F, mine, theirs, lambda clash: "mine" if clash.label == "f" else None) == mine
