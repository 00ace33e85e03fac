"""The limits on one change are checked without parsing or encoding it."""

from dataclasses import dataclass

import pytest

from selfmod.errors import BadReply
from selfmod.source.limits import (
    MAX_NEW_VALUES,
    MAX_REPLY_STATEMENTS,
    Size,
    require_modest_growth,
    size_of,
)
from selfmod.source.syntax import parsing
from selfmod.source.syntax.outline import Outline

MANY = MAX_REPLY_STATEMENTS + 1


@dataclass(slots=True)
class Row:
    name: str
    amounts: list


@pytest.mark.parametrize(
    "reply",
    [
        "x = 1\n" * MANY,
        "pass;" * MANY,
        "xs.append('a')  # one more\n" * MANY,
        "Here (it's long:\n```python\ndef f():\n" + "    pass\n" * MANY + "```",
    ],
    ids=["lines", "semicolons", "calls", "nested"],
)
def test_too_many_statements(reply):
    with pytest.raises(BadReply, match="10,000 statements"):
        parsing.require_few_statements(reply)


@pytest.mark.parametrize(
    "reply",
    [
        "x = 1\n\n" * MAX_REPLY_STATEMENTS,
        "xs = [\n" + "    {'a': [(1,)]},\n" * MANY + "]",
        'text = """' + "a; b\n" * MANY + '"""',
        "# a comment\n" * MANY,
    ],
    ids=["at the limit", "literal", "string", "comments"],
)
def test_long_replies_with_few_statements(reply):
    parsing.require_few_statements(reply)


def test_size_counts_every_level():
    assert size_of([{"key": [Row("ab", [1, 2])]}, "c", 5]) == Size(6, 3)


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: [0] * (MAX_NEW_VALUES + 1), "1,000,000 values"),
        (lambda: [[[0] * 1000] * 1000] * 1000, "1,000,000 values"),
        (lambda: [Row("", [0] * MAX_NEW_VALUES)], "1,000,000 values"),
        (lambda: ["x" * 1000] * 33_000, "32 MB"),
    ],
)
def test_too_much_growth(make, named):
    with pytest.raises(OverflowError, match=named):
        require_modest_growth(Size(0, 0), [make()])


def test_data_that_is_large_already_may_still_grow():
    numbers = [0] * (MAX_NEW_VALUES + 1)
    require_modest_growth(size_of([numbers]), [[*numbers, 1]])


def test_a_program_may_have_more_statements_than_a_reply():
    assert len(Outline("".join(f"x{at} = 1\n" for at in range(MANY))).data) == MANY


def test_a_deep_decorator_is_refused_above_a_short_definition():
    with pytest.raises(SyntaxError, match="nested too deeply"):
        parsing.parse(f"@{'-' * 300}x\ndef f(): pass")
