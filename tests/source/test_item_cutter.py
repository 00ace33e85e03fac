"""Cutting by lines, and by stretches of an earlier version, gives what a scan does."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from selfmod.source.syntax import items
from selfmod.source.syntax.items import ItemCutter

ODD = [
    *('"a, b"', "'it\\'s ]'", '"\\\\"', '"# no comment"', '"a": [1, (2, 3)]', '"x" "y"', '"é\'"'),
    *('"""one,\n    2,\n    3,\n    4,\n    four"""', "(\n    1,\n    2,\n    3,\n    4,\n    )"),
    *("1, 2", '"a,\\\n    b"', "# a comment,\n    5", "6  # six,\n", '""', "Row(a=1, b='(')"),
]
ROWS = st.lists(st.sampled_from(ODD) | st.integers(0, 99).map(str), min_size=20, max_size=60)


def program(rows):
    lines = "".join(f"    {row},\n" for row in rows)
    return f"rows = [\n{lines}]\nother = [\n    1,\n    2,\n]\n"


@given(ROWS, ROWS, st.integers(5, 60))
def test_the_items_are_those_of_a_scan(first, more, at_once):
    cutter = ItemCutter()
    for text in map(program, (first, first + more, more + first)):
        scanned = ItemCutter().program(text)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(items, "_LINES_AT_ONCE", at_once)
            assert cutter.program(text) == scanned


def test_most_of_a_long_list_is_not_scanned(monkeypatch):
    rows, scans, scan = [f'Row("tea, {n}", {n})' for n in range(20_000)], [], items._item_end
    monkeypatch.setattr(items, "_item_end", lambda *place: scans.append(1) or scan(*place))
    assert ItemCutter().program(program(rows))["rows"].items == rows
    assert len(scans) < 2_000
