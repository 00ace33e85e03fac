"""Which facts a program's data has, and how each is reached."""

import pytest
from harness import load
from hypothesis import given
from hypothesis import strategies as st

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
    index.update(searchable.entries)
    return lambda query: searchable.facts(index.search(query, data, 5))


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


def test_a_long_text_is_found_by_the_passage(search):
    (fact,) = search("cats")
    passage = eval(fact.where, load(PROGRAM))
    assert "keep one cat" in passage and len(passage) <= LONGEST
    assert eval(fact.source) == passage


@given(st.lists(st.sampled_from(["word ", "End. ", "\n\n", "字" * 90, "x" * 500])).map("".join))
def test_passages_cover_the_text(text):
    parts = [text[start:end] for start, end in passages(text)]
    assert "".join(parts) == text and max(map(len, parts)) <= LONGEST
