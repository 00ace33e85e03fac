"""What is exported is safe to open, and comes back as it was."""

import csv
import io
import json
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables_harness import IMPORTS, WRITTEN, assert_same, exported, imported, names_of

from selfmod.errors import SelfmodError

FORMULAS = [
    "=1+1",
    "+1",
    "-1",
    "@SUM(A1)",
    "\t=1",
    "\r=1",
    " =1",
    "\uff1d1",
    "a;=1",
    '="007"',
    "'=1",
]
CLASSES = """
class Mood(Enum):
    GOOD = 1

class Place(NamedTuple):
    town: str
    since: date

@dataclass
class All:
    text: str
    amount: Decimal
    ratio: float
    done: bool
    at: datetime
    alarm: time
    took: timedelta
    mood: Mood
    raw: bytes
    places: list[Place]
    sizes: dict[int, set[str]]
    pair: tuple[str, Decimal]
    maybe: int | None = 5
"""
ALL = """[
    All("007", Decimal("-1.250"), 1e-07, True, datetime(2025, 7, 1, 9, tzinfo=ZoneInfo("Europe/Paris")), time(7, 30),
        timedelta(days=-2, seconds=5), Mood.GOOD, b"\\0a", [Place("Ely", date(2020, 1, 2))], {1: {"a"}}, ("1", Decimal("2.0")), None),
    All("", Decimal("1E+3"), float("-inf"), False, datetime(2025, 1, 1, 0, 0, 1, 5), time(0), timedelta(0), Mood.GOOD, b"", [], {}, ("", Decimal(0))),
]"""


@pytest.mark.parametrize("format", WRITTEN)
@pytest.mark.parametrize(
    ("annotation", "literal"),
    [
        ("list[All]", ALL),
        ("list[str]", repr([*FORMULAS, "", "'", "12", "a,b", "a;b", 'say "hi"', "two\r\nlines", "end ", "rows", "N/A"])),
        ("list[int]", "[-1, 0, 10000000000000000000000]"),
        ("set[int]", "{1, 2}"),
        ("list[tuple[str, int]]", "[('a', 1), ('2', -2)]"),
        ("list[list[int]]", "[[1], [], [2, 3]]"),
        ("dict[str, Decimal]", "{'=a': Decimal('-4.50'), '7': Decimal('1.234')}"),
        ("dict[date, list[str]]", "{date(2025, 1, 2): ['a', 'b'], date(2025, 1, 3): ['c', 'd']}"),
        ("dict[int, Place]", "{1: Place('Ely', date(2020, 1, 2))}"),
        ("dict[tuple[int, int], str]", "{(1, 2): 'a'}"),
        ("list[dict[str, str]]", "[{'a': 'a', 'b': 'b'}, {'a': '', 'b': ''}, {'a': 'Total', 'b': 'c'}]"),
        ("list[str]", "[]"),
    ],
    ids=lambda text: text[:24],
)  # fmt: skip
def test_a_collection_comes_back_as_it_was(annotation, literal, format):
    declared = f"{CLASSES}\nrows: {annotation} = "
    empty = {"dict": "{}", "set": "set()"}.get(annotation.partition("[")[0], "[]")
    back = imported(exported(declared + literal, format), declared + empty, format=format)
    assert_same(back.value, names_of(IMPORTS + declared + literal)["rows"])


@pytest.mark.parametrize("format", WRITTEN)
def test_and_into_a_new_collection(format):
    source = f"""rows = [
        {{"=text": text, "zip": "01234", "n": -3, "sum": Decimal("-4.50"), "day": date(2025, 1, 2), "tags": ["a"], "ok": True}}
        for text in {FORMULAS}
    ]"""
    rows = names_of(IMPORTS + source)["rows"]
    literal = repr(rows).replace("datetime.date", "date")
    assert_same(imported(exported(f"rows = {literal}", format), format=format).value, rows)


TEXT = st.text(st.sampled_from("ab1 ,;|\t\r\n\"'=-#é\x1b\u2028"), max_size=5)


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(TEXT, TEXT), max_size=5), st.sampled_from(WRITTEN), st.booleans())
def test_any_text_comes_back(pairs, format, has_one_column):
    rows = [a for a, _ in pairs] if has_one_column else [{"x": a, "y": b} for a, b in pairs]
    source = f"rows: list[{'str' if has_one_column else 'dict[str, str]'}] = []"
    assert imported(exported(f"rows = {rows!r}", format), source, format=format).value == rows


@pytest.mark.parametrize(("format", "delimiter"), [("csv", ","), ("csv", ";"), ("tsv", "\t")])
def test_no_cell_is_a_formula(format, delimiter):
    rows = [{"n": 1, "=head": text} for text in FORMULAS if "\r" not in text]
    text = io.StringIO(exported(f"rows = {rows!r}", format), newline="")
    cells = [cell for row in csv.reader(text, delimiter=delimiter) for cell in row]
    assert not [cell for cell in cells if cell.startswith(tuple("=+-@\t\r \uff1d"))]


def test_csv_as_a_spreadsheet_wants_it():
    source = (
        'rows = [{"ID": -1, "sum": Decimal("-4.50"), "at": datetime(2025, 1, 2, 9)}, {"x": "-1"}]'
    )
    assert exported(source) == '"ID",sum,at,x\r\n-1,-4.50,2025-01-02 09:00:00,\r\n,,,\'-1\r\n'


def test_json_has_exact_numbers_and_unmarked_inert_text():
    text = exported('rows = [Decimal("0.10"), "=1", "\\x9b\\u202e\\ud800é"]', "json")
    assert json.loads(text, parse_float=Decimal) == [Decimal("0.10"), "=1", "\x9b\u202e\ud800é"]
    assert "0.10" in text and r'"\u009b\u202e\ud800é"' in text


def test_what_a_table_cannot_hold():
    with pytest.raises(SelfmodError, match=r"Row 2 .* JSON"):
        exported('rows = ["a", "\\ud800"]')


@pytest.mark.parametrize(
    ("literal", "format", "text"),
    [
        ("[]", "json", "[]\n"),
        ("{}", "json", "{}\n"),
        ("[1, [2]]", "json", "[\n  1,\n  [2]\n]\n"),
        ("{'a': 1}", "json", '{\n  "a": 1\n}\n'),
        ("{'a': 1}", "jsonl", '{"key": "a", "value": 1}\n'),
        ("{'a': 1}", "tsv", "key\tvalue\r\na\t1\r\n"),
        ("[]", "csv", ""),
    ],
)
def test_the_layout_of_each_format(literal, format, text):
    assert exported(f"rows = {literal}", format) == text
