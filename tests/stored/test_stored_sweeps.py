"""A sweep that the first release began goes on."""

import json
import time

import pytest
from harness import git, says
from in_process import cli
from scenes import Scene, ok
from sweep.github_server import TOKEN, serving
from sweep.sweeps import KEEP

MADE = 1798611172  # the time of its journal


@pytest.fixture
def box(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: MADE + 60)
    return Scene("sweep", tmp_path)


@pytest.fixture
def hub(monkeypatch):
    with serving() as hub:
        monkeypatch.setenv("GITHUB_API_URL", hub.url)
        monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
        yield hub


@pytest.fixture
def tracked(tmp_path, hub):
    scene = Scene("sweep-tracker", tmp_path, TRACKER=hub.url)
    for name, by_number in json.loads(scene.text("tracker.json")).items():
        getattr(hub, name).update({int(number): each for number, each in by_number.items()})
    return scene


def found(scene):
    audit = json.loads(cli("sweep", "audit", scene / "sweep", "--json").out)
    assert audit["complete"]
    return {name: items for name, items in audit.items() if items and isinstance(items, list)}


def closed(scene):
    items = json.loads(cli("sweep", "apply", scene / "sweep", "--yes", "--json").out)["items"]
    return [each["item"] for each in items if each["outcome"] == "closed"]


def test_the_records_still_match_their_items(box):
    assert found(box) == {}
    (box / "inbox/3.txt").write_text("It fails in a new way.")
    assert found(box) == {"changed": ["3"]}


def test_what_was_confirmed_is_closed_and_what_was_reopened_is_not(box):
    assert closed(box) == ["4"]
    assert sorted(each.name for each in (box / "inbox").glob("*.txt")) == ["2.txt", "3.txt"]


def test_the_readme_has_the_old_records_reasons_and_keeps_its_own_text(box):
    ok("sweep", "apply", box / "sweep", "--yes")
    readme = box.text("sweep/README.md")
    assert "keep_open, medium | Still open. |" in readme and "\n## Status\n" in readme


@pytest.mark.parametrize(("late", "due"), [(-5, {}), (5, {"touched_by_commit": ["3"]})])
def test_only_a_commit_after_an_old_review_makes_it_due(box, monkeypatch, late, due):
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"{MADE + late} +0000")
    git(box / "code", "init")
    git(box / "code", "add", ".")
    git(box / "code", "-c", "user.name=K", "-c", "user.email=k@x", "commit", "-m", "Fixes #3")
    assert found(box) == due and closed(box) == ["4"]


def test_a_close_is_undone(box):
    ok("sweep", "undo", box / "sweep", "1")
    assert box.text("inbox/1.txt") == "It is fixed now."
    assert "hold: true" in box.text("sweep/items/1.md")


def test_a_programs_entry_comes_back_from_the_journal(tmp_path):
    scene = Scene("sweep-program", tmp_path)
    [record] = (scene / "sweep/closed").glob("*.md")
    ok("sweep", "undo", scene / "sweep", record.stem)
    assert scene.value("lists/program.py", "todos") == [{"what": "export is fixed now", "hours": 2}]


def test_the_days_closes_and_spending_still_count(box):
    (box / "sweep/README.md").unlink()
    ok("sweep", "review", box / "sweep", "--model", says(json.dumps(KEEP)))
    assert "closed 2 items and spent $0.09" in box.text("sweep/README.md")


def test_the_source_is_still_pinned(box):
    (box / "sweep/sweep.toml").write_text(box.text("sweep/sweep.toml").replace("/inbox", "/code"))
    ran = cli("sweep", "audit", box / "sweep")
    assert ran.status == 2 and "not set on this computer" in ran.said


def test_a_trackers_kept_answers_are_used(tracked, hub):
    assert found(tracked) == {}
    assert {each.status for each in hub.asked if "/events" not in each.path} == {304}


def test_a_close_that_was_begun_is_finished_with_its_one_comment(tracked, hub):
    assert closed(tracked) == ["1"]
    assert [each["state"] for each in hub.issues.values()] == ["closed", "open"]
    assert len(hub.threads[1]) == 1
