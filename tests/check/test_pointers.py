"""What the layout's routes name, and what settings and front matter name, has to exist."""

import pytest
from harness import git, says
from in_process import cli
from planting import brief, commit, found, overlay_of, plant, workspace

from selfmod.check.overlay import Overlay
from selfmod.check.run import added_by

ROUTES = "operations/README.md"
SPEC = "operations/morning-brief/README.md"


@pytest.mark.parametrize("source", [ROUTES, "AGENTS.md", "memory/README.md"])
@pytest.mark.parametrize(
    "line",
    [
        "- Reports: `docs/reports/README.md`",
        "Write reports to docs/reports/README.md.",
        "| Old reports | docs/reports/README.md |",
        "Append feedback to `operations/secretary/feedbacks.md`.",
        "```\ndocs/reports/README.md\n```",
    ],
)
def test_a_broken_route_is_an_error_in_the_layout(tmp_path, source, line):
    path = workspace(tmp_path) / source
    text = f"{path.read_text() if path.exists() else ''}\n## More\n\n{line}\n"
    added = added_by(tmp_path, overlay_of({source: text}))
    assert [finding.path for finding in added if finding.severity == "error"] == [source]
    path.write_text(text)
    assert cli("check", tmp_path).status == 1


@pytest.mark.parametrize(
    "line", ["Save it to `docs/weekly.md`. Read `docs/weekly.md`.", "Read `docs/a.md` if present."]
)
def test_a_file_that_a_run_makes_or_can_do_without_is_no_broken_route(tmp_path, line):
    text = (workspace(tmp_path) / SPEC).read_text()
    assert brief(added_by(tmp_path, overlay_of({SPEC: f"{text}\n{line}\n"}))) == []


def test_a_note_in_docs_only_draws_a_warning(tmp_path):
    added = added_by(workspace(tmp_path), overlay_of({"docs/a.md": "Bo wrote `docs/api.md`."}))
    assert brief(added) == ["docs/a.md:1 warning dangling-reference"]


def test_a_models_broken_route_is_sent_back(tmp_path):
    commit(workspace(tmp_path))
    reply = f"```python\nappend('{ROUTES}', '- Reports: `docs/reports/README.md`')\n```"
    ran = cli("ask", tmp_path, "Route reports", "--allow", "instructions", "--model", says(reply))
    assert ran.status == 1
    assert "`docs/reports/README.md` does not exist" in ran.out + ran.err
    assert "docs/reports" not in (tmp_path / ROUTES).read_text()


POINTERS = {
    "scenarios.toml": '[[scenario]]\nspec = "jobs/a b.md"\n',
    "operations/crontab": "# Jobs\n@daily jobs/a.md\n",
    "cron/jobs.json": '[\n{"message": "Read\\njobs/a.md\\nand follow it"}]',
    "settings.yaml": "first:\n  - jobs/a.md\n".encode("utf-16"),
    "run.sh": "#!/bin/sh\ncat jobs/a.md\n",
    "caller.md": "---\nthen: [jobs/a.md]\n---\n",
    "writer.md": "---\nmodifies: jobs/*.md\n---\n",
    "AGENTS.md": "```\ncat jobs/a.md\n```\n",
}


@pytest.mark.parametrize("is_moved", [True, False])
@pytest.mark.parametrize("source", POINTERS)
def test_taking_away_what_a_pointer_names_is_an_error(tmp_path, source, is_moved):
    plant(tmp_path, {"jobs/a.md": "a", "jobs/a b.md": "b", source: POINTERS[source]})
    change = Overlay()
    for name in ("a.md", "a b.md"):
        change.move(f"jobs/{name}", f"work/{name}") if is_moved else change.remove(f"jobs/{name}")
    assert brief(added_by(tmp_path, change)) == [f"{source}:2 error stale-reference"]


def test_a_symbolic_link_is_a_pointer_and_a_record_is_not(tmp_path):
    plant(tmp_path, {"jobs/a.md": "a", "memory/2026-01-05/run.json": '["jobs/a.md"]'})
    (tmp_path / "today.md").symlink_to("jobs/a.md")
    assert brief(added_by(tmp_path, overlay_of({"jobs/a.md": None}))) == [
        "today.md:1 error stale-reference"
    ]


def test_a_scenarios_spec_is_checked_and_mended_after_a_move_by_hand(tmp_path):
    files = {"AGENTS.md": "Hello.", "scenarios.toml": '[[scenario]]\nspec = "jobs/a.md"\n'}
    assert found(plant(tmp_path, files)) == ["scenarios.toml:2 error dangling-reference"]
    commit(plant(tmp_path, {"jobs/a.md": "Words."}))
    git(tmp_path, "mv", "jobs/a.md", "jobs/b.md")
    commit(tmp_path)
    assert found(tmp_path) == ["scenarios.toml:2 error stale-reference"]
    assert cli("check", tmp_path, "--fix", "--allow", "instructions").status == 0
    assert '"jobs/b.md"' in (tmp_path / "scenarios.toml").read_text()
