"""A large literal's items, which are cut a chunk at a time, are those of a plain scan."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from selfmod.source.diff.lineage import trace
from selfmod.source.syntax import chunks, items
from selfmod.source.syntax.items import ItemCutter

ODD = [
    *('"a, b"', "'it\\'s ]'", '"\\\\"', '"# no comment"', '"a": [1, (2, 3)]', '"x" "y"', '"é\'"'),
    *('"""one,\n    2,\n    3,\n    4,\n    four"""', "(\n    1,\n    2,\n    3,\n    4,\n    )"),
    *("1, 2", '"a,\\\n    b"', "# a comment,\n    5", "6  # six,\n", '""', "Row(a=1, b='(')"),
]
ROW = st.sampled_from(ODD) | st.integers(0, 3).map(str) | st.integers(0, 999).map(str)


def program(rows):
    lines = "".join(f"    {row},\n" for row in rows)
    return f"rows = [\n{lines}]\nother = [\n    1,\n    2,\n]\n"


EDITS = st.lists(
    st.tuples(st.integers(0, 60), st.integers(0, 3), st.lists(ROW, max_size=3)), max_size=4
)


@given(st.lists(ROW, min_size=20, max_size=60), EDITS, st.integers(5, 60))
def test_items_and_links_are_those_of_a_plain_scan(rows, edits, size):
    texts = [program(rows)]
    for at, gone, new in edits:
        rows[at : at + gone] = new
    texts.append(program(rows))
    scanned = [ItemCutter().program(text) for text in texts]
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (("CHUNK_CHARACTERS", size), ("LARGE_LITERAL", 30), ("_START", 2)):
            patch.setattr(chunks, name, value)
        chunked = list(map(ItemCutter().chunked, texts))
    assert isinstance(chunked[0]["rows"].items, items.ChunkedItems)
    assert [list(cut["rows"].items) for cut in chunked] == [cut["rows"].items for cut in scanned]
    assert trace(*chunked) == trace(*scanned)


@pytest.mark.parametrize("places", [[0], [9_000], [20_000], [50, 9_000, 20_000]])
def test_only_the_chunks_around_a_change_are_cut(places):
    rows, cutter = [f'Row("tea, {n}", {n})' for n in range(20_000)], ItemCutter()
    old = cutter.chunked(program(rows))
    for at in places:
        rows[at : at + 1] = [f'Row("new", {at})']
    items._chunk_items.cache_clear()
    assert trace(old, cutter.chunked(program(rows)))
    assert items._chunk_items.cache_info().misses <= 1 + 3 * len(places)
