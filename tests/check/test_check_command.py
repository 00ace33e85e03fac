import json
import os
import subprocess
import sys

import pytest
from harness import git, says
from in_process import cli
from planting import plant, workspace

BROKEN = {"AGENTS.md": "# Rules\n\nRead [this](gone.md).\n"}


def test_text_json_and_status(tmp_path):
    assert cli("check", workspace(tmp_path / "clean")).status == 0
    root = plant(tmp_path / "broken", BROKEN)
    ran = cli("check", root)
    assert ran.status == 1
    assert ran.out.startswith("AGENTS.md:3: error: ")
    assert ran.out.endswith("1 error and 0 warnings.\n")
    report = json.loads(cli("check", root, "--json").out)
    assert "gone.md" in report["findings"][0].pop("message")
    finding = {"rule": "dangling-reference", "severity": "error", "path": "AGENTS.md", "line": 3}
    assert report == {"schema": 1, "findings": [finding]}


def test_a_name_with_accents_is_found_in_an_ascii_locale(tmp_path):
    plant(tmp_path, {"AGENTS.md": "[a](café.md)", "café.md": "x"})
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "selfmod", "check", str(tmp_path)]
    assert b"No findings" in subprocess.check_output(command, env=env)


def test_warnings_alone_pass_unless_strict(tmp_path):
    ran = cli("check", workspace(tmp_path, {"operations/stray.md": "Be quick.\n"}))
    assert (ran.status, "warning: " in ran.out) == (0, True)
    for form in ([], ["--json"], ["--sarif"]):
        assert cli("check", tmp_path, "--strict", *form).status == 1
    assert cli("check", tmp_path, "--strict", "--write-baseline").status == 0
    assert cli("check", tmp_path, "--strict").status == 0


def test_sarif_encodes_its_paths(tmp_path):
    plant(tmp_path, {"my café #1/AGENTS.md": BROKEN["AGENTS.md"]})
    [run] = json.loads(cli("check", tmp_path, "--sarif").out)["runs"]
    [result] = run["results"]
    place = result["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == "my%20caf%C3%A9%20%231/AGENTS.md"
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"]


def test_sarif_paths_count_from_the_repository(tmp_path):
    root = plant(tmp_path / "agents" / "desk", BROKEN)
    git(tmp_path, "init")
    for checked in (tmp_path, root, root / "AGENTS.md"):
        [run] = json.loads(cli("check", checked, "--sarif").out)["runs"]
        place = run["results"][0]["locations"][0]["physicalLocation"]
        assert place["artifactLocation"]["uri"] == "agents/desk/AGENTS.md"
        assert run["originalUriBaseIds"]["SRCROOT"]["uri"] == f"{tmp_path.as_uri()}/"


def test_a_name_or_one_file(home):
    root = workspace(home / "runs" / "desk", {"docs/a.md": "[x](no.md) [y](docs/todo.md)\n"})
    assert cli("check", "desk").status == 1
    assert cli("check", root / "AGENTS.md").status == 0
    [finding] = json.loads(cli("check", root / "docs/a.md", "--json").out)["findings"]
    assert finding["path"] == "docs/a.md"


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["nowhere"], "There is no folder"),
        (["p/program.py"], "selfmod test"),
        (["p"], "selfmod test"),
        (["AGENTS.md", "--fix"], "whole folder"),
        ([".", "--base-url", "http://127.0.0.1:9"], "needs --model"),
    ],
)
def test_wrong_usage(tmp_path, monkeypatch, words, said):
    monkeypatch.chdir(plant(tmp_path, {**BROKEN, "p/program.py": "x = 1\n"}))
    ran = cli("check", *words)
    assert (ran.status, said in ran.err) == (2, True)


def test_a_baseline_outlasts_moved_lines_and_hides_nothing_new(tmp_path):
    assert cli("check", plant(tmp_path, BROKEN), "--write-baseline").status == 0
    plant(tmp_path, {"AGENTS.md": "More.\n\n" + BROKEN["AGENTS.md"]})
    ran = cli("check", tmp_path)
    assert (ran.status, "hides 1 finding" in ran.out) == (0, True)
    plant(tmp_path, {"AGENTS.md": BROKEN["AGENTS.md"] + "\nAnd [again](gone.md).\n"})
    assert len(json.loads(cli("check", tmp_path, "--json").out)["findings"]) == 1


@pytest.mark.parametrize("text", ["<<<<<<<", "[]", '{"format": 1}', '{"format": 1, "findings": [1]}'])  # fmt: skip
def test_a_damaged_baseline_is_named_and_can_be_replaced(tmp_path, text):
    ran = cli("check", plant(tmp_path, {**BROKEN, ".selfmod-baseline.json": text}))
    assert (ran.status, "baseline.json is damaged" in ran.err) == (2, True)
    assert cli("check", tmp_path, "--write-baseline").status == 0


def test_plain_check_needs_no_git_and_no_model_and_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("SELFMOD_MODEL", "cmd:false")
    monkeypatch.setenv("PATH", "")
    script = "import sys; from selfmod.ui.cli.main import main; print(main(), *sys.modules)"
    command = [sys.executable, "-c", script, "check", plant(tmp_path, BROKEN)]
    status, *modules = subprocess.check_output(command, text=True).splitlines()[-1].split()
    assert status == "1"
    heavy = {"selfmod.turn.loop", "selfmod.turn.approval", "selfmod.models.choose", "git", "rich"}
    assert heavy.isdisjoint(modules)
    assert [file.name for file in tmp_path.iterdir()] == ["AGENTS.md"]


@pytest.mark.parametrize("form", ["--json", "--sarif"])
def test_fix_is_a_proposal_and_stdout_is_only_the_report(tmp_path, form):
    workspace(tmp_path, {"memory/2026-01-05.md": "It rained.\n", "operations/x/a.md": "Wait.\n"})
    git(tmp_path, "init", "-q")
    git(tmp_path, "add", "-A")
    git(tmp_path, "commit", "-qm", "Start")
    waiting = cli("check", tmp_path, "--fix", form)
    assert (waiting.status, "pending approve" in waiting.err) == (3, True)
    assert "not in a date folder" in json.dumps(json.loads(waiting.out))
    done = cli("check", tmp_path, "--fix", form, "--allow", "instructions")
    assert done.status == 0
    assert "not in a date folder" not in json.dumps(json.loads(done.out))
    assert (tmp_path / "memory/2026-01-05/notes.md").exists()


def test_a_named_model_adds_warnings(tmp_path):
    plant(tmp_path, {"AGENTS.md": "Keep replies to a line.\n\nExplain each step at length.\n"})
    claim = {"file_a": "AGENTS.md", "quote_a": "Keep replies to a line.", "file_b": "AGENTS.md", "quote_b": "Explain each step at length."}  # fmt: skip
    ran = cli("check", tmp_path, "--json", "--model", says(json.dumps([claim])))
    [finding] = json.loads(ran.out)["findings"]
    assert (ran.status, finding["rule"], finding["severity"]) == (0, "contradiction", "warning")
    assert cli("check", tmp_path, "--model", says("Hello"), "--retries", 0).status == 1


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_baseline_holds_a_name_that_is_not_utf8(tmp_path):
    plant(tmp_path, {os.fsdecode(b"caf\xe9.md"): BROKEN["AGENTS.md"]})
    assert cli("check", tmp_path, "--write-baseline").status == 0
    ran = cli("check", tmp_path)
    assert (ran.status, "hides 1 finding" in ran.out) == (0, True)
