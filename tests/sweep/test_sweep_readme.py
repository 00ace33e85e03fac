"""What a person reads: the README, and the start of a record."""

import json
import re

import pytest
from markdown_it import MarkdownIt
from sweeps import KEEP, Box, close

from selfmod.sweep.records import Record


@pytest.fixture
def box(tmp_path, monkeypatch):
    return Box(tmp_path, monkeypatch)


def sections(box):
    """The items that are linked under each heading."""
    parts = re.split(r"(?m)^#+ ([\w ,]+?)(?: \(.*\))?$", box.readme())
    found = (re.findall(r"\]\((?:items|closed)/(\w+)\.md\)", part) for part in parts[2::2])
    return {name: sorted(items) for name, items in zip(parts[1::2], found, strict=True) if items}


def test_the_readme_tells_what_waits_and_stays_current(box):
    box.put("ready", reply=close())
    box.put("unsure", reply=[close(), KEEP])
    box.put("failed", reply="no JSON")
    box.put("kept")
    box.put("broken")
    box.record("broken").write_text("junk")
    box.review()
    rest = {"Proposed, but not to be closed yet": ["unsure"], "Failed reviews": ["failed"]}
    opened = {"Open items": ["kept", "ready", "unsure"]}
    assert sections(box) == {"Ready to close": ["ready"], **rest, **opened}
    for words in ("one says keep_open", "no JSON object", "broken.md is broken", "Still open."):
        assert words in box.readme()
    assert "[kept.txt](items/kept.md) ([source](../inbox/kept.txt))" in box.readme()
    box.apply()
    assert sections(box) == {**rest, "Open items": ["kept", "unsure"], "Closed": ["ready"]}
    assert "closed 1 item " in box.readme() and "| all | 3 |" in box.readme()
    box.do("undo", "ready")
    assert sections(box) == {**rest, "On hold": ["ready"], **opened}


def test_a_markdown_file_is_listed_by_the_heading_that_it_starts_with(box):
    (box.inbox / "1.md").write_text("---\nby: Kim\n---\n\n# Export crashes\r\nOften.")
    (box.inbox / "2.md").write_text("It is slow.\n\n# Steps")
    box.put("3", "# a comment in a script")
    box.review()
    assert "[Export crashes](items/1.md) ([source](../inbox/1.md))" in box.readme()
    assert "[2.md](items/2.md)" in box.readme() and "[3.txt](items/3.md)" in box.readme()


def test_a_close_that_apply_refuses_is_not_called_ready(box):
    box.put("1", "Dark theme.", close("Night mode", "#2", reason="A duplicate."))
    box.put("2", "Night mode.", close("Dark theme", "#1", reason="A duplicate."))
    box.review()
    box.apply()
    assert "Ready to close" not in box.readme() and "may be duplicates" in box.readme()


def test_titles_and_reasons_are_only_text(box):
    said = "a | b\n# H <img src=x> ![i](http://e.com) `c` *d* <!-- end of status --> \x1b[2J"
    box.put("[x](y) <b> | _z_", reply=KEEP | {"reason": said, said: said})
    box.edit("README.md", "# A sweep\n", "# A sweep\n\nMy words.\n")
    for model in ("one", "two"):
        box.review("--model", model)
    page = MarkdownIt().enable("table").render(box.readme().partition("## Schedule")[0])
    assert (
        not re.search('<(img|b|em|code)\\b|href="(http|y)|\x1b', page) and page.count("<td>") == 3
    )
    assert "My words." in page and box.readme().count("<!-- end of status -->") == 1


def test_local_only_text_stays_out_of_it(box, monkeypatch):
    monkeypatch.setattr("selfmod.sweep.reviewer.LocalReviewers.stays_local", True)
    monkeypatch.setattr("selfmod.turn.meter.require_may_send", lambda *_: None)
    told = KEEP | {"reason": "Zelda pays late.", "who": "Zelda"}
    box.put("a", "selfmod: local-only\nZelda", told)
    box.put("b", reply=[{"read": "a"}, told])
    box.put("c")
    box.review()
    box.edit("items/c.md", "hold: false", "hold: true")
    box.edit("items/c.md", "## Notes\n", "## Notes\nselfmod: local-only\nZelda\n")
    box.apply()
    assert "Zelda" not in box.readme() and sections(box)["Open items"] == ["a", "b", "c"]
    assert all("Zelda pays" in box.record(item).read_text() for item in "ab")


def test_so_does_that_of_an_item_that_is_marked_after_its_review(box):
    box.put("a", "Zelda", KEEP | {"reason": "Zelda pays late."})
    box.review()
    box.put("a", "selfmod: local-only\nZelda")
    box.apply()
    assert "Zelda" not in box.readme()


def test_it_lists_a_limited_number(box, monkeypatch):
    monkeypatch.setattr("selfmod.sweep.readme._MOST_OPEN_ROWS", 2)
    for item in "abcdef":
        box.put(item)
    box.review("--limit", "5")
    assert len(sections(box)["Open items"]) == 2 and "And 3 more" in box.readme()
    assert "Not reviewed yet: 1 more item." in box.readme()


def test_a_record_leads_with_what_a_person_reads(box):
    box.put("a", reply=close())
    box.review()
    front, _, last = box.record("a").read_text().partition("\n---\n")
    assert re.findall(r"(?m)^\w+", front) == [
        *("title", "decision", "confidence", "confirmed", "hold"),
        *("reason", "evidence", "comment", "reviewed", "format"),
    ]
    assert re.search(r"\n<!-- .*verdict.* -->\n\Z", last)


def test_added_fields_are_kept_and_shown_whatever_their_names(box):
    schema = json.loads((path := box.root / "decision-schema.json").read_text())
    path.write_text(json.dumps(schema | {"required": [*schema["required"], "priority"]}))
    added = {"priority": 2, "hold": True, "title": "x", "read": "y", "risk": {"areas": ["ui"]}}
    long = "first\n\n" + "word " * 2_000
    quote = {"source": "item", "quote": "fixed now", "line": 7}
    box.put("a", reply=close(evidence=[quote], plan=long, **added))
    box.review()
    box.edit("items/a.md", "hold: false", "hold: no")
    record = Record.parse(box.record("a").read_text())
    assert record.head.added.items() >= (added | {"evidence[0].line": 7}).items()
    assert long in record.reviews[0].replace("    | ", "") and record.notes == ""
    assert "priority: 2" in box.readme() and box.apply() == ["a"]


def test_a_diff_in_a_field_called_patch_is_kept_as_the_patch(box):
    box.write({"app.py": "one\n"})
    diff = "--- a/app.py\n+++ b/app.py\n@@ -1 +1 @@\n-one\n+two"
    box.put("a", reply=KEEP | {"patch": diff})
    box.review()
    assert (box.root / "items/a.patch").read_text() == diff + "\n" and "git -C" in box.readme()
    box.write({"app.py": "other\n"})
    box.review()
    assert "does not fit the checkout" in box.readme()
