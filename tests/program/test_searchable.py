"""Which facts a program's data has, and how each is reached."""

import pytest
from harness import load
from hypothesis import given
from hypothesis import strategies as st

from selfmod.program import searchable as searchable_module
from selfmod.program.runner import Runner
from selfmod.program.searchable import LONGEST, Searchable, close_matches, passages
from selfmod.recall.words import WordIndex
from selfmod.source.values import Value

LEASE = "Rent is due monthly. " * 40 + "The tenant may keep one cat. " + "No smoking. " * 40
GIFTS = [f"book {n}" for n in range(30)] + ["teapot"]
DAYS = [{"day": n, "saw": "Vatican" if n == 50 else "ruins"} for n in range(51)]
PROGRAM = f"""
from dataclasses import dataclass
from datetime import date

@dataclass
class Person:
    name: str
    born: date
    gifts: list

people = [Person("Ann", date(1990, 3, 7), {GIFTS})]
shops = {{"milk": "Aldi", "nails": "Wickes"}}
trips = {{"Rome": {DAYS}}}
tags = {{"urgent", "garden"}}
wifi_password = "hunter2"
lease = {LEASE!r}
"""


@pytest.fixture(scope="module")
def search(tmp_path_factory):
    data = Runner(tmp_path_factory.mktemp("facts") / "program.py").load(PROGRAM.encode()).data
    searchable, index = Searchable(), WordIndex()
    searchable.update(data)
    index.update(searchable.batches)
    return lambda query: [searchable.fact(*at) for [at] in index.search(query, data, 5).values()]


@pytest.mark.parametrize(
    ("query", "line"),
    [
        ("March", 'people[0] is Person(name="Ann", born=date(1990, 3, 7), gifts=...)'),
        ("teapot", 'people[0].gifts[30] (of "Ann") is "teapot"'),
        ("nails", 'shops["nails"] is "Wickes"'),
        ("aldi", 'shops["milk"] is "Aldi"'),
        ("vatican", 'trips["Rome"][50] is {"day": 50, "saw": "Vatican"}'),
        ("garden", '"garden" is in tags'),
        ("the wifi?", 'wifi_password is "hunter2"'),
    ],
)
def test_a_fact_is_shown_with_the_expression_that_reaches_it(search, query, line):
    assert list(map(str, search(query))) == [line]


def test_a_key_is_part_of_a_fact_unless_every_row_has_it():
    row = Value("dict", "", (Value("str", "555"),), (Value("str", "work"),))
    by_name = Value("dict", "", (row,), (Value("str", "Ann"),))
    data = {"phones": by_name, "rows": Value.list_of([row])}
    assert [fact.where for fact in close_matches("at work", data)] == ['phones["Ann"]']


def test_close_matches_are_of_the_data_given_whatever_was_searched_before():
    notes = [text(f"note {number}") for number in range(2_000)]
    for items, places in (
        ([*notes, text("tea")], ["notes[2000]"]),
        ([*notes[5:], text("tea")], ["notes[1995]"]),
        (notes, []),
    ):
        found = close_matches("tea", {"notes": Value.list_of(items)})
        assert [fact.where for fact in found] == places


def facts_of(searchable):
    return [
        (batch.entry(at), searchable.fact(batch, at))
        for batch in searchable.batches
        for at in range(len(batch.texts))
    ]


def text(words):
    return Value("str", words)


FIELDS = st.sampled_from(
    [*map(text, ["tea", "", "x" * 300, LEASE]), Value("date", "2025-03-07"), Value("None", "None")]
)
FIELDS |= FIELDS.map(lambda field: Value("dict", "", (field,), (text("inner"),)))
ITEMS = (
    FIELDS
    | st.lists(FIELDS, max_size=2).map(Value.list_of)
    | st.tuples(FIELDS, FIELDS).map(lambda row: Value("dict", "", row, (text("a"), text("b"))))
)
SHAPES = {
    "list": Value.list_of,
    "set": lambda items: Value("set", "", tuple(items)),
    "dict": lambda items: Value("dict", "", tuple(items), tuple(map(text, map(str, items)))),
    "nested": lambda items: Value("dict", "", (Value.list_of(items),), (text("Ann"),)),
}


@given(
    st.sampled_from(list(SHAPES.values())),
    st.lists(st.tuples(st.integers(0, 60), st.integers(0, 9), st.lists(ITEMS)), max_size=4),
)
def test_after_any_edits_the_slices_have_the_facts_of_the_whole(shape, edits):
    items, sliced = [text(f"note {number}") for number in range(60)], Searchable()
    for at, gone, new in [(0, 0, []), *edits]:
        items[at : at + gone] = new
        data, whole = {"notes": shape(items)}, Searchable()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(searchable_module, "_SLICE", 8)
            sliced.update(data)
            patch.setattr(searchable_module, "_is_long", lambda value: False)
            whole.update(data)
        assert facts_of(sliced) == facts_of(whole)


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_only_the_slices_that_changed_are_new(shape):
    items, searchable = [text(f"note {number}") for number in range(5_000)], Searchable()
    searchable.update({"notes": shape(items)})
    before = set(searchable.batches)
    searchable.update({"notes": shape([*items[1:], text("new")])})
    assert sum(len(batch.texts) for batch in searchable.batches if batch not in before) < 1_100


def test_a_long_text_is_found_by_the_passage(search):
    (fact,) = search("cats")
    passage = eval(fact.where, load(PROGRAM))
    assert "keep one cat" in passage and len(passage) <= LONGEST
    assert eval(fact.source) == passage


@given(st.lists(st.sampled_from(["word ", "End. ", "\n\n", "字" * 90, "x" * 500])).map("".join))
def test_passages_cover_the_text(text):
    parts = [text[start:end] for start, end in passages(text)]
    assert "".join(parts) == text and max(map(len, parts)) <= LONGEST
