"""What a terminal of 80 columns shows of words, steps and changes, with and without colour."""

import io
import re
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal

import pytest
from harness import FULL
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from selfmod.models.interface import Progress
from selfmod.program.confined.wire import encode
from selfmod.source.diff.facts import diff_data
from selfmod.source.values import decode
from selfmod.turn.changes import ChangeSet, FileChange
from selfmod.ui.terminal import markdown
from selfmod.ui.terminal.rich_screen import TerminalScreen
from selfmod.ui.terminal.screen import PlainScreen
from selfmod.ui.terminal.values import plain

SIZE = 5_000 if FULL else 500
TODOS = [{"title": f"Task {n}", "due": date(2025, 1, n), "done": False} for n in range(1, 13)]


@dataclass
class Expense:
    what: str
    amount: Decimal


class Tty(io.StringIO):
    def isatty(self):
        return True


def value(held):
    return decode(encode(held, __name__))


def between(old, new):
    before, after = ({name: value(held) for name, held in data.items()} for data in (old, new))
    return ChangeSet(tuple(diff_data(before, after)))


@pytest.fixture(params=["", "1"], ids=["colour", "NO_COLOR"])
def no_color(request, monkeypatch):
    for name, setting in {
        "NO_COLOR": request.param,
        "COLUMNS": "80",
        "LINES": "24",
        "TERM": "xterm",
    }.items():
        monkeypatch.setenv(name, setting)
    return bool(request.param)


@pytest.fixture
def shown(no_color):
    def call(method, *arguments):
        getattr(TerminalScreen(tty := Tty()), method)(*arguments)
        text = tty.getvalue() if no_color else re.sub(r"\x1b\[[\d;]*m", "", tty.getvalue())
        assert "\x1b" not in text
        return text.splitlines()

    return call


@pytest.fixture
def changed(shown):
    def call(old, new):
        lines = shown("changes", between(old, new))
        assert max(map(cell_len, lines)) <= 80
        return lines

    return call


def test_words_are_rendered(shown, no_color):
    text = "## Plan\n\nBe **bold** and _kind_ with `x`.\nNext\n\n3. three\n7. seven\n   * inner\n\n> said\n\n| what | cost |\n|---|---|\n| tea | $4.50 |\n| rent | $900.00 |"
    assert shown("words", text) == [
        *(["Plan", "────"] if no_color else ["Plan"]),
        "",
        "Be bold and kind with `x`." if no_color else "Be bold and kind with x.",
        "Next",
        "",
        "3. three",
        "7. seven",
        "   - inner",
        "",
        "> said",
        "",
        "what     cost",
        "─────────────",
        "tea     $4.50",
        "rent  $900.00",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "<b>tags</b> <!-- note --> __init__ a_b_c list[int] [/x] :smile: $5 and $6",
        "2*3*4, (a+b)*(c+d)*(e), 2 * 3 * 4, f(*args, **kwargs), src/*.py and tests/*.py",
        r"&#27; &amp; C:\dir\.git \\server handlers[0](event)",
        "[name]: https://example.org",
        "| a |\n|---|\n| b | extra |",
        "> " * 30 + "deep",
    ],
)
def test_words_are_not_eaten(shown, text):
    assert shown("words", text) == text.split("\n")


def test_words_are_inert(shown):
    text = "\x1b[2J \u202e [safe](https://example.org/&#x202e;) ![cat](https://example.org/c)"
    assert shown("words", text) == [
        r"\x1b[2J \u202e safe (https://example.org/\u202e) !cat (https://example.org/c)"
    ]


def test_words_wrap_between_words_but_code_and_addresses_stay_whole(shown):
    url, code = "https://example.org/" + "a" * 90, "\tprint(" + "1 + " * 30 + "1)"
    lines = shown("words", f"- {'apples ' * 12}{url}\n  ```example\n  {code}\n\n  x\n  ```")
    assert lines[:3] == ["-" + " apples" * 11, "  apples", f"  {url}"]
    assert lines[3].startswith("── example ─") and lines[4:7] == [code, "", "x"]


@pytest.mark.parametrize(
    "text",
    ["word " * 40 * SIZE, "x" * 200 * SIZE, "[" * 10 * SIZE, "*a " * 3 * SIZE, "*" * 4 * SIZE + "a" + "*" * 4 * SIZE, "- " * 4 * SIZE, "[a](" * 2 * SIZE, "|a" * SIZE + "\n" + "|-" * SIZE + "\n" + "a\n" * SIZE],
    ids=range(8),
)  # fmt: skip
def test_huge_or_tangled_words_are_shown_to_their_end(text):
    assert markdown.render(text + " END", 80, styled=True)[-1].plain.endswith("END")


@settings(deadline=None, max_examples=SIZE // 4)
@given(
    st.lists(st.sampled_from([*"*_`>-|#\n\n []()\\\t", "```", "1. ", "    ", "|-|\n", "Q", "語"]))
)
def test_no_markup_hides_a_letter(parts):
    text = "".join(parts)
    lines = markdown.render(text, 20, styled=False)
    assert "".join(line.plain for line in lines).count("Q") == text.count("Q")


def test_a_long_reply_streams_as_its_rendered_tail(no_color):
    screen = TerminalScreen(tty := Tty())
    code = "".join(f"# **{n}**\n" for n in range(50_000))
    screen.busy(Progress("Replying"), f"Start\n```python\n{code}```\nThe **end**")
    frame = re.sub(r"\x1b\[[\d;?]*\w", "", tty.getvalue()).split("Replying")[0].splitlines()
    screen.words("Done")
    assert len(frame) < 24 and (frame[-4], frame[-2]) == ("# **49999**", "The end")
    assert tty.getvalue().endswith("\x1b[2KDone\n")


def test_a_step_is_a_line_and_its_shortened_output(shown):
    numbers = "".join(f"{n}\n" for n in range(100))
    assert shown("step", "x" * 200, numbers, "/steps shows all") == [
        f"• {'x' * 77}…",
        *(f"  │ {n}" for n in range(6)),
        "  │ … 94 more lines (/steps shows all)",
    ]
    assert len(shown("step", "count()", numbers)) == 101
    assert shown("step", "x = 1", " \n") == ["• x = 1"]
    assert shown("step", "f()", "x" * 760, "more")[-1] == "  │ … 4 more lines (more)"
    assert max(map(cell_len, shown("step", "f()", "語" * 100 + "\x1b[2J"))) == 80


def test_a_pipe_gets_plain_text():
    screen = PlainScreen(out := io.StringIO())
    changes = between({"todos": TODOS}, {"todos": TODOS[1:]})
    screen.words("**a**\x1b")
    screen.step("f()", "1\n" * 10, "all")
    screen.changes(changes)
    step = ["* f()", *["  | 1"] * 6, "  | ... 4 more lines (all)"]
    assert out.getvalue().splitlines() == ["**a**\\x1b", *step, *changes.summary()]


def test_one_change_is_one_line(changed):
    assert changed({"groceries": []}, {"groceries": ["apples"]}) == ["+ groceries: apples"]
    done = [{**TODOS[0], "done": True}, *TODOS[1:]]
    assert changed({"todos": TODOS}, {"todos": done}) == [
        "~ todos (Task 1, 2025-01-01) done: False → True"
    ]


def test_records_are_a_table(changed):
    old = [Expense("tea", Decimal("4.50")), Expense("bus", Decimal("2.00"))]
    new = [Expense("bus", Decimal("2.20")), Expense("rent", Decimal("900.00"))]
    assert changed({"spent": old}, {"spent": new}) == [
        "spent: 1 removed, 1 added, 1 changed",
        "  what  amount",
        "- tea     4.50",
        "+ rent  900.00",
        "~ bus  amount: 2.00 → 2.20",
    ]


def test_a_field_that_every_record_leaves_empty_has_no_column(changed):
    assert changed({"spent": []}, {"spent": [Expense("tea", None)]})[1:] == ["  what", "+ tea"]
    some = [Expense("tea", None), Expense("bus", 0)]
    assert changed({"spent": []}, {"spent": some})[1].split() == ["what", "amount"]
    plain_dict = [{"what": "tea", "amount": None}]
    assert changed({"spent": []}, {"spent": plain_dict})[1].split() == ["what", "amount"]


def test_merging_twelve_todos_is_short(changed):
    merged = {"title": "All", "due": date(2025, 2, 1), "done": None}
    assert len(changed({"todos": TODOS}, {"todos": [merged]})) == 15
    tagged = [{**todo, "list": "home"} for todo in TODOS]
    lines = changed({"a": TODOS[:6], "b": TODOS[6:]}, {"todos": tagged})
    assert len(lines) == 19 and lines[0] == "~ a: 6 records moved to todos, as below"


def test_a_migration_is_its_rule_and_a_sample(changed):
    texts = [{**todo, "due": str(todo["due"])} for todo in TODOS]
    assert changed({"todos": texts}, {"todos": TODOS}) == [
        "~ todos: field due turned from str into date in all 12 records",
        *(f'    Task {n}, 2025-01-0{n}: "2025-01-0{n}" → 2025-01-0{n}' for n in (1, 2, 3)),
        "    … and 9 more (d shows the diff)",
    ]


def test_texts_that_become_records_are_a_rule_and_a_sample(changed):
    texts = [f"t{n}" for n in range(12)]
    records = [{"task": text, "done": False} for text in texts]
    assert changed({"todos": texts}, {"todos": records}) == [
        "~ todos: all 12 items turned from str into records",
        *(f'    "t{n}" → (task: t{n}, done: False)' for n in range(3)),
        "    … and 9 more (d shows the diff)",
    ]


def test_the_same_change_to_many_records_is_a_rule_and_a_sample(changed):
    before, after = ([{**todo, "done": done} for todo in TODOS] for done in (False, True))
    lines = changed({"todos": before}, {"todos": after})
    assert lines[0] == "~ todos: field done changed in all 12 records" and len(lines) == 4
    assert lines[1].endswith("False → True")


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("5", 5, '"5" → 5'),
        ("a", "a ", 'a → "a "'),
        ("None", None, '"None" → None'),
        ("a", ["a"], '"a" → [a]'),
        (5, Decimal(5), '5 → Decimal("5")'),
        ("\xe9", "e\u0301", r'"\xe9" → "e\u0301"'),
        (12.5, 12.75, "12.50 → 12.75"),
    ],
)
def test_different_values_look_different(changed, old, new, line):
    assert changed({"x": old}, {"x": new}) == [f"~ x: {line}"]


def test_a_long_text_shows_its_changed_lines(changed):
    text = "".join(f"line {n}\n" for n in range(50))
    assert changed({"notes": text}, {"notes": text.replace("line 7\n", "line 7 \n")}) == [
        "~ notes: a text of 50 lines → 50 lines",
        "-   line 7",
        '+   "line 7 "',
    ]


def test_what_is_left_out_is_counted(changed):
    rows = [{"n": n} for n in range(100)]
    for held in (rows, list(range(100))):
        assert changed({"x": held}, {"x": []})[-1] == "- … and 70 more removed (d shows the diff)"


def test_a_wide_record_is_labelled_values(changed):
    record = {f"field_{n}": f"the value {n}" for n in range(12)}
    text = "\n".join(changed({"x": []}, {"x": [record]}))
    assert all(f"{name}: {held}" in text for name, held in record.items())


def test_files_are_shown_as_their_summary(shown):
    changes = ChangeSet(files=(FileChange("a.md", "a.md", "old\n", "new\n"),))
    assert shown("changes", changes) == list(changes.summary())


def test_plain_values():
    held = [datetime(2025, 1, 5, 9), datetime(2025, 1, 5, 9, 0, 7), timedelta(hours=1), "a, b"]
    assert plain(value(held)) == '2025-01-05 09:00, 2025-01-05 09:00:07, 1 hour, "a, b"'
