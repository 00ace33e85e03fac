"""Text, Markdown and folders of them as notes."""

import os
import re
from collections import Counter
from datetime import date, datetime

import pytest
from bringing_harness import Program, brought
from hypothesis import given, settings
from hypothesis import strategies as st

from selfmod.errors import SelfmodError
from selfmod.tables.personal import notes
from selfmod.tables.personal.note_splitting import LONGEST_NOTE, facts_in, sections_of


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    moment = datetime(2025, 5, 5, 12).timestamp()
    os.utime(path, (moment, moment))
    return path


def test_a_vault(tmp_path):
    vault = tmp_path / "vault"
    write(vault / "Food/Soup.md", "---\r\ndate: 2024-03-01\r\ntags: [quick]\r\n---\r\n# Soup\r\n- leek\r\n- salt\r\n")  # fmt: skip
    write(vault / "2024-06-07.md", "Met Bo.\n")
    write(vault / "Wifi v1.2.txt", "hunter2")
    for name in (".obsidian/x.md", "cat.png", "../outside/secret.md"):
        write(vault / name, "unwanted")
    write(vault / "Untitled.md", "\n")
    (vault / "link").symlink_to(tmp_path / "outside")
    (vault / "link.md").symlink_to(tmp_path / "outside/secret.md")
    os.mkfifo(vault / "pipe.md")
    program = Program()
    result = program.bring(vault, "notes")
    assert result.value == [
        ("2024-06-07: Met Bo.", date(2024, 6, 7)),
        ("Wifi v1.2: hunter2", date(2025, 5, 5)),
        ("Food/Soup:\n- leek\n- salt\n\ntags: [quick]", date(2024, 3, 1)),
    ]
    for name in (".obsidian", "cat.png", "link", "link.md", "Untitled.md", "pipe.md"):
        assert f'"{name}"' in result.notes
    os.utime(vault / "Wifi v1.2.txt")
    assert program.bring(vault, "notes").added == 0


def test_a_file_of_notes_that_cannot_be_read_is_a_loss(tmp_path):
    write(tmp_path / "in/a.md", b"\x89PNG\0")
    result = brought(write(tmp_path / "in/b.md", "fine").parent, "notes")
    assert len(result.value) == 1 and result.loses and '"a.md"' in result.notes


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("Ann likes tea\nthe wifi code is 1, 2, 3\n\nBo is 40\n", ["Ann likes tea", "the wifi code is 1, 2, 3", "Bo is 40"]),
        ("# Kin\n## Ann\n- likes tea\n  - green\n* is 40\n## Bo\n# Car\nTyres:\n- 2.4 bar\n", ["Kin > Ann:\nlikes tea\n  - green", "Kin > Ann: is 40", "Kin > Bo", "Car > Tyres: 2.4 bar"]),
        ("# Soup\n1. chop\n2. boil\n", ["f:\n# Soup\n1. chop\n2. boil"]),
        ("This sentence is long enough to have been wrapped by an editor, so it\ngoes on here.\n", ["f:\nThis sentence is long enough to have been wrapped by an editor, so it\ngoes on here."]),
    ],
)  # fmt: skip
def test_what_one_note_is(tmp_path, text, wanted):
    path = write(tmp_path / "f.md", text)
    assert [note[0] for note in brought(path, "notes").value] == wanted
    assert brought(path, "groceries").value == wanted


def test_a_long_file_is_cut_by_its_headings():
    text = "Intro.\n# One\n```\n# no heading\n```\n## Two\n" + "Some words go here. " * 80
    first, second, *rest = sections_of(text, "Book")
    assert (first, second) == ("Book: Intro.", "Book > One:\n```\n# no heading\n```")
    assert len(rest) == 2
    for note in rest:
        assert note.startswith("Book > One > Two: Some") and note.endswith("here.")
        assert len(note) <= LONGEST_NOTE


PIECES = ["# ", "## ", "- ", "1. ", "> ", "```", "---", ":", "\n", "\n", "\n\n", "    ", "[a]: b", "<div>", "\x0c", "word " * 150]  # fmt: skip


@settings(max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.integers(0, 999).map("w{} ".format), max_size=30))
def test_no_word_is_lost(pieces):
    text = "".join(pieces)
    for found in (facts_in(text), sections_of(text, "t")):
        if found is not None:
            kept = Counter(re.findall(r"\w+", " ".join(found)))
            assert not Counter(re.findall(r"\w+", text)) - kept


@pytest.mark.parametrize(
    ("text", "into", "wanted"),
    [
        ("item\neggs\nmilk\n", "groceries", ["eggs", "milk"]),
        ("- eggs\n- milk\n", "groceries", ["eggs", "milk"]),
        ("Statement of the account of Ann Lee\nwhat;n\ntea;1\nbun;2\n", "new", [{"what": "tea", "n": 1}, {"what": "bun", "n": 2}]),
        ("Statement of the account of Ann Lee\nwhat, n\ntea, 1\nbun, 2\n", "new", [{"what": "tea", "n": 1}, {"what": "bun", "n": 2}]),
        ("Tea, not coffee\nBo, her son\n", "notes", [(text, date(2025, 5, 5)) for text in ("Tea, not coffee", "Bo, her son")]),
        ("text,day\nAnn likes tea,2024-03-01\n", "notes", [("Ann likes tea", date(2024, 3, 1))]),
        ("Buy milk\nAnn, my sister, likes tea\nBo, her son, is 4\n", "notes", [(text, date(2025, 5, 5)) for text in ("Buy milk", "Ann, my sister, likes tea", "Bo, her son, is 4")]),
        ("[2024-03-01] met Bo\n", "notes", [("[2024-03-01] met Bo", date(2025, 5, 5))]),
        ("The spare key is under the pot\nBo is 4\n", "new", [{"text": text, "day": date(2025, 5, 5)} for text in ("The spare key is under the pot", "Bo is 4")]),
    ],
)  # fmt: skip
def test_a_txt_is_a_table_or_notes_by_content_and_destination(tmp_path, text, into, wanted):
    assert brought(write(tmp_path / "f.txt", text), into).value == wanted


def test_the_format_settles_it():
    assert brought("item\neggs\n", "groceries", format="notes").value == ["item", "eggs"]


def test_a_checklist_into_todos(tmp_path):
    result = brought(write(tmp_path / "f.md", "- [ ] call\n- [x] pay\n"), "todos")
    assert result.value == [("call", None, None, None), ("pay", None, None, date(2025, 5, 5))]


def test_a_table_of_notes_with_no_day():
    result = brought("Title,Note\nTea,Ann likes it\n", "notes")
    assert result.value == [("Ann likes it; title: Tea", date.today())] and "today" in result.notes
    assert brought("Note,Date\nx,31/01/2024\n", "notes").value == [("x", date(2024, 1, 31))]


@pytest.mark.parametrize("limit", ["MAX_FILES", "MAX_ENTRIES", "MAX_NOTE_BYTES"])
def test_limits(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(notes, limit, 2)
    for name in "abc":
        write(tmp_path / f"in/{name}.md", "x")
    with pytest.raises(SelfmodError, match="limit"):
        brought(tmp_path / "in", "notes")


def test_an_underline_is_no_note_and_a_no_break_space_is_a_space():
    result = brought("Ann\n===\n- likes\xa0tea\n", "notes", format="notes")
    assert [text for text, _ in result.value] == ["Ann", "likes tea"]


def test_a_ticked_bullet_with_an_open_step_is_not_done():
    result = brought("- [x] move\n  - [ ] return the keys\n- [x] pay\n", "todos", format="notes")
    assert [bool(todo[3]) for todo in result.value] == [False, True]


def test_a_notes_timestamp_gives_the_local_day(monkeypatch):
    monkeypatch.setenv("TZ", "America/Los_Angeles")
    result = brought("Note,Created\nmet Bo,2026-04-01T02:30:00Z\n", "notes")
    assert result.value == [("met Bo; dated: 2026-04-01T02:30:00Z", date(2026, 3, 31))]


def test_the_same_words_on_another_day_are_another_note(tmp_path):
    program = Program()
    for day in ("2026-05-01", "2026-05-02"):
        assert program.bring(write(tmp_path / f"{day}.md", "- went to the gym"), "notes").added == 1
        assert program.bring(f"Note,Date\nwent for a swim,{day}\n", "notes").added == 1
