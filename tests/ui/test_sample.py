import pytest
from rich.cells import cell_len

from selfmod.ui.terminal.sample import sample_lines


def lines(rows, width):
    return [line for line, _ in sample_lines(rows, width)]


def test_columns_line_up_even_if_a_row_is_short():
    assert lines([["day", "what"], ["3/4", "tea"], ["15/4"]], 80) == [
        "  day   what",
        "  3/4   tea",
        "  15/4",
        "",
    ]
    assert lines([], 80) == []


@pytest.mark.parametrize("width", [20, 40, 80])
def test_every_column_is_shown_within_the_width(width):
    rows = [[f"column{number}" for number in range(12)], ["東京" * 30] * 11 + ["-1,234,567.89"]]
    shown = lines(rows, width)
    assert max(map(cell_len, shown)) <= width
    assert {*rows[0], "-1,234,567.89"} <= set(" ".join(shown).split())


def test_the_files_text_is_inert():
    assert lines([["\x1b[2J\u202e", "two\nlines"]], 80)[0] == r"  \x1b[2J\u202e  two lines"
