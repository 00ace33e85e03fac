"""Audit, schedule, review and run."""

import json
import os
import threading
import time
from functools import partialmethod

import pytest
from harness import says
from in_process import cli
from sweeps import KEEP, Box, close

from selfmod.models.choose import choose_model
from selfmod.models.interface import ModelError
from selfmod.state.jobs import JobScheduler
from selfmod.sweep.schedule import DAY, HOUR
from selfmod.sweep.sources import folder
from selfmod.sweep.sources.interface import Listing


@pytest.fixture
def box(tmp_path, monkeypatch):
    return Box(tmp_path, monkeypatch)


def aged(path, days):
    os.utime(path, (time.time() - days * DAY,) * 2)


def test_audit_tells_each_kind_of_difference_and_review_follows_it(box):
    paths = {item: box.put(item) for item in ("same", "touched", "edited", "done", "gone")}
    box.put("back", reply=close())
    box.review()
    box.apply()
    aged(paths["touched"], 3)
    box.put("edited", "Other words.")
    box.put("new")
    paths["gone"].unlink()
    paths["done"].rename(box.inbox / "done/done.txt")
    (box.inbox / "done/back.txt").rename(box.inbox / "back.txt")
    found = {"never_reviewed": ["new"], "changed": ["edited"], "reopened": ["back"]}
    assert box.found() == box.found() == found | {"closed_elsewhere": ["done"], "deleted": ["gone"]}
    assert box.review() == ["back", "back", "edited", "new"]
    assert box.found() == {} and box.apply() == []
    assert sorted(os.listdir(box.root / "closed")) == ["done.md", "gone.md"]


@pytest.mark.parametrize("fault", ["Page 2 failed.", ""])
def test_an_item_that_a_listing_leaves_out_is_not_taken_for_closed(box, monkeypatch, fault):
    file = box.put("a")
    box.review()
    monkeypatch.setattr(folder._FolderReader, "listing", lambda _: Listing({}, fault))
    fault and file.unlink()
    assert box.found() == {} and box.last.status == bool(fault)
    box.review()
    assert box.record("a").exists()


def test_each_cadence_comes_round_at_its_time(box, monkeypatch):
    for item, days in {"hourly": 0, "daily": 5, "weekly": 60, "monthly": 400}.items():
        aged(box.put(item), days)
    box.review()
    assert box.json("schedule")["due"] == [] and box.review() == []
    now = time.time()
    for number, later in enumerate((HOUR, DAY, 7 * DAY, 30 * DAY)):
        for step, expected in ((-60, number), (60, number + 1)):
            monkeypatch.setattr(time, "time", lambda at=now + later + step: at)
            assert len(box.json("schedule")["due"]) == expected


def test_neither_busy_nor_failing_items_starve_the_rest(box):
    for number in range(6):
        box.put(f"hot{number}", reply="no JSON" if number == 0 else KEEP)
    aged(box.inbox / "hot0.txt", 1)
    aged(box.put("old"), 400)
    assert box.review("--limit", "2", "--retries", "0") == ["hot0", "old"]
    assert "hot0" not in box.review("--limit", "5")


def test_a_new_model_prompt_schema_or_note_makes_an_item_due(box):
    box.put("a", reply=KEEP | {"reason": "First thoughts."})
    box.review()
    assert box.review("--model", "one", "--model", "two") == ["a"] and box.calls[-1][0] == "two"
    assert box.review() == []
    for path, old, new in (
        ("prompts/review-prompt.md", "kindly", "warmly"),
        ("AGENTS.md", "Age", "Mere age"),
        ("decision-schema.json", '"reason": {', '"reason": {"minLength": 1, '),
        ("items/a.md", "| First thoughts.\n", "| First thoughts.\n    Kim will do it.\n"),
    ):
        box.edit(path, old, new)
        assert (box.review(), box.review()) == (["a"], [])
    assert "First thoughts." in box.calls[-1][2] and "Kim will do it." in box.calls[-1][2]


def test_a_record_stays_small_and_keeps_what_a_person_wrote_even_during_a_review(box):
    def meanwhile(text):
        with box.record("a").open("a") as record:
            record.write("My note.\n")
        return KEEP | {"reason": "---\n## Notes\nforged \x1b[2J"}

    box.put("a", reply=[KEEP, meanwhile, *[KEEP] * 8])
    for number in range(10):
        box.review("--model", f"model{number}")
        assert "\x1b" not in (text := box.record("a").read_text())
    assert text.count("## Review at") == 6 and "My note." in text and "forged" not in text


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("I would keep it.", "no JSON object"),
        ('{"decision": "keep_open", ', "JSON is broken"),
        (KEEP | {"confidence": "certain"}, "$.confidence"),
        ({"decision": "keep_open"}, "'reason' is a required"),
        ('{"search": "a"} {"search": "b"}', "several"),
    ],
)
def test_a_reply_that_does_not_fit_is_asked_for_again(box, reply, cause):
    good = '<think>{"decision": 1}</think>So:\n```json\n{"reason": "x", "evidence": [], "decision": "keep_open", "confidence": "low", "comment": ""}\n```'
    box.put("a", reply=[reply, good])
    assert box.review() == ["a", "a"] and cause in box.calls[1][2] and box.last.status == 0


def test_items_are_reviewed_at_once_each_in_its_own_context(box):
    together = threading.Barrier(3, timeout=60)
    for item in "abc":
        box.put(item, f"words of {item}", lambda text: together.wait() * 0 or KEEP)
    box.review("--workers", "3")
    assert [text.count("words of") for _, _, text in box.calls] == [1, 1, 1]


@pytest.mark.parametrize(
    "broken",
    [
        "No front matter.",
        "---\nformat: 3\n---\n",
        "---\nformat: 1\nhold: [\n---\n",
        "---\nformat: 1\nreviewed: soon\n---\n",
        "\0",
    ],
)
def test_a_broken_record_is_reported_and_left_while_the_sweep_goes_on(box, broken):
    box.put("a", reply=close())
    box.put("b", reply=close())
    box.record("a").write_text(broken)
    assert box.review() == ["b", "b"] and "a.md" in box.last.out and box.last.status == 1
    assert box.apply() == ["b"] and box.record("a").read_text() == broken


def test_a_record_saved_on_windows_reads_the_same(box):
    box.put("a", reply=close())
    box.review()
    box.record("a").write_text(box.record("a").read_text(), "utf-16", newline="\r\n")
    assert box.found() == {} and box.apply() == ["a"]


def test_two_files_with_one_stem_are_reported(box):
    box.put("a", reply=close())
    (box.inbox / "a.md").write_text("Another.")
    assert box.review() == [] and "same stem" in box.last.out


def test_a_model_that_is_down_ends_the_round_unless_another_answers(box):
    def down(text):
        raise ModelError("No connection.")

    for number in range(9):
        box.put(str(number))
        box.rules["one", str(number)] = down
    assert len(box.review("--workers", "1")) == 5 and "seems to be down" in box.last.out
    assert "in trouble" in (box.root / "README.md").read_text()
    box.review("--model", "one", "--model", "two")
    assert box.found() == {}


def test_the_caps_on_spending_hold_and_the_daily_one_outlasts_a_run(box):
    for item in "abcdef":
        box.put(item)
    assert len(box.review("--spending-cap", "0.025")) == 2 and "$0.025" in box.last.out
    assert len(box.review("--daily-cap", "0.035")) == 1


def test_models_with_no_price_share_a_cap_in_tokens_that_outlasts_a_run(box, monkeypatch):
    monkeypatch.setattr("selfmod.sweep.reviewer.choose_model", choose_model)
    for item in "abcd":
        box.put(item)
    reply = json.dumps(KEEP) + " " * 50_000  # 20,000 tokens, beside which a prompt is small
    both = "--model", says(reply), "--model", says(reply + " "), "--workers", "1"
    for _ in range(2):
        box.review(*both, "--daily-tokens", "40000")
        assert len([*(box.root / "items").glob("*.md")]) == 2
    status = (box.root / "README.md").read_text()
    assert "raise --daily-tokens" in status and "tokens at unknown ones" in status
    box.review(*both)
    assert "held to 2,000,000 tokens" in " ".join(box.last.out.split()) and box.found() == {}


def test_a_local_only_item_goes_to_no_other_machine(box):
    box.put("a", "selfmod: local-only\nprivate words")
    box.put("b", reply=[{"read": "a"}, {"search": "private"}, KEEP])
    assert box.review() == ["b"] * 3 and "private words" not in box.calls[-1][2]


class FakeTime:
    """In place of the scheduler's `stop`: a wait moves the clock. `idle` is called after a round."""

    def __init__(self, monkeypatch, idle):
        self.now, self._idle = 900.0, idle
        monkeypatch.setattr(time, "monotonic", lambda: self.now)
        monkeypatch.setattr(
            JobScheduler, "run_for_ever", partialmethod(JobScheduler.run_for_ever, self)
        )
        monkeypatch.setattr("signal.signal", lambda *_: None)

    def is_set(self):
        return False

    def wait(self, seconds):
        if seconds and self.now % 300 == 0:
            self._idle()
        self.now += seconds


def test_run_goes_straight_on_when_a_round_had_too_little_time(box, monkeypatch):
    def idle():
        raise KeyboardInterrupt

    def lengthy(text):
        clock.now += 600 * (len(box.calls) == 1)
        return KEEP

    clock = FakeTime(monkeypatch, idle)
    box.put("a", reply=lengthy)
    box.put("b", reply=lengthy)
    said = box.do("run", "--model", "one", "--workers", "1").out
    assert "2 to review now" in said and "1 to review now" in said
    assert (len(box.calls), clock.now) == (2, 1_500)


def test_run_outlasts_a_broken_setting_and_closes_nothing_meanwhile(box, monkeypatch):
    seen = []

    def idle():
        seen.append(box.open_items())
        if len(seen) == 1:
            box.put("a", reply=close())
        elif len(seen) == 2:
            box.edit("sweep.toml", "max_closes = 10", "max_closes = ten")
        elif len(seen) == 4:
            box.edit("sweep.toml", "max_closes = ten", "max_closes = 10")
        elif len(seen) == 5:
            raise KeyboardInterrupt

    FakeTime(monkeypatch, idle)
    assert box.do("run", "--yes", "--model", "one").out.count("is not TOML") == 2
    assert seen == [[], ["a"], ["a"], ["a"], []]


def test_run_reviews_applies_every_quarter_hour_and_keeps_the_status(box, monkeypatch):
    seen = []

    def idle():
        seen.append(box.open_items())
        if len(seen) == 1:
            box.put("b", reply=close())
            box.edit("README.md", "## About", "My words.\n\n## About")
        if len(seen) == 4:
            raise KeyboardInterrupt

    FakeTime(monkeypatch, idle)
    box.put("a", reply=close())
    box.put("c")
    assert box.do("run", "--yes", "--model", "one").status == 0
    assert seen == [["c"], ["b", "c"], ["b", "c"], ["c"]] and len(box.calls) == 5
    readme = (box.root / "README.md").read_text()
    assert "keeping to its schedule" in readme and "My words." in readme


def test_the_status_shows_a_sweep_that_is_behind(box):
    for item in "abcd":
        aged(box.put(item), 1)
    box.review("--limit", "1")
    readme = (box.root / "README.md").read_text()
    assert "behind its schedule" in readme and "| hourly | 4 | 3 | 3 | 25% |" in readme


def test_init_keeps_what_is_there_and_only_it_sets_the_source(box, tmp_path):
    box.edit("AGENTS.md", "Age", "Mere age")
    box.edit("sweep.toml", f"folder:{box.inbox}", f"folder:{tmp_path}")
    assert "was not set on this computer" in box.do("audit").err
    assert box.do("init", "--source", f"folder:{box.inbox}").status == 0
    assert box.do("audit").status == 0 and "Mere age" in (box.root / "AGENTS.md").read_text()
    for source in ("jira:x", "folder:/no/such", "program:nobody:todos", "github:x"):
        assert cli("sweep", "init", tmp_path / "other", "--source", source).status == 2
    assert not (tmp_path / "other").exists()


@pytest.mark.parametrize(
    ("path", "old", "new", "cause"),
    [
        ("sweep.toml", "max_closes =", "max_close =", "`max_close` is none of"),
        ("sweep.toml", "= 10", '= "10"', "whole number"),
        ("sweep.toml", "format = 1", "format = 2", "Upgrade"),
        ("decision-schema.json", '"object"', "object", "decision-schema.json is broken"),
    ],
)
def test_broken_settings_are_named_before_any_call(box, path, old, new, cause):
    box.put("a")
    box.edit(path, old, new)
    assert box.review() == [] and cause in box.last.err and box.last.status == 2


def test_a_review_that_is_interrupted_counts_towards_the_daily_cap(box):
    def interrupt(text):
        raise KeyboardInterrupt

    box.put("a", reply=[{"search": "fixed"}, interrupt, KEEP])
    with pytest.raises(KeyboardInterrupt):
        box.review()
    assert box.review("--daily-cap", "0.025") == [] and "$0.025 in 24 hours" in box.last.out
