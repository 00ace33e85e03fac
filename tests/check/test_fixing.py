from dataclasses import replace

import pytest
from harness import git
from planting import apply, check, commit, plant, workspace

from selfmod.check.fixes.fix import fixing
from selfmod.check.fixes.move import pruning
from selfmod.check.tree import Repair


def fixed(root, layout=False):
    """Every fix must add no finding, and leave nothing for a second."""
    before = {replace(finding, line=0) for finding in check(root, layout)}
    apply(root, fixing(root, layout))
    assert fixing(root, layout) == Repair()
    left = check(root, layout)
    assert {replace(finding, line=0) for finding in left} <= before
    return left


def test_references_follow_what_git_shows_as_moved(tmp_path):
    text = "Read `docs/a.md` and [a.md](docs/a.md#top).\n\n```\ncat docs/a.md\n```\n"
    kept = "Read `docs/a.md`. <!-- selfmod-ignore -->\n"
    commit(plant(tmp_path, {"AGENTS.md": text + kept, "docs/a.md": "# Top\n"}))
    git(tmp_path, "mv", "docs/a.md", "docs/b.md")
    commit(tmp_path)
    assert fixed(tmp_path) == []
    assert (tmp_path / "AGENTS.md").read_text() == text.replace("a.md", "b.md") + kept


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Docs/guide.md", "docs/Guide.md"),
        ("docs/guide.md#instalation", "docs/Guide.md#installation"),
        ("docs/Guide.md#limits", "docs/Guide.md#known-limits"),
        ("#rules", "#house-rules"),
        ("docs/Guide.md#setup", None),
        ("docs/Guide.md#chapter-2", None),
        ("docs/Guide.md#uninstallation", None),
        ("docs/none.md", None),
    ],
)
def test_only_obvious_links_are_mended(tmp_path, old, new):
    guide = "# Installation\n# Known limits\n# Linux setup\n# Mac setup\n# Chapter 1\n"
    plant(tmp_path, {"AGENTS.md": f"# House rules\n\n[x]({old})\n", "docs/Guide.md": guide})
    assert len(fixed(tmp_path)) == (new is None)
    assert f"({new or old})" in (tmp_path / "AGENTS.md").read_text()


def test_flat_memory_is_migrated_only_where_the_layout_applies(tmp_path):
    agents = (
        "# Every session\n\n1. Read `SOUL.md`\n2. Read `memory/YYYY-MM-DD.md` (today)\n\n"
        "# Notes\n\nWrite what happened to `memory/YYYY-MM-DD.md`.\n"
        "The plan is in [the notes](memory/2026-01-05-plan.md).\n"
    )
    live = "Who is who is in `memory/people.md`. Search `memory/*.md` for a name.\n"
    files = {
        "memory/2026-01-05.md": "See [plan](2026-01-05-plan.md) and [soul](../SOUL.md).\n",
        "memory/2026-01-05-plan.md": "plan\n",
        "memory/2026-01-06.md": "flat\n",
        "memory/2026-01-06/notes.md": "there\n",
        "memory/daily/20260107.md": "daily\n",
        "memory/ideas/old.md": "idea\n",
        "memory/people.md": "people\n",
    }
    commit(plant(tmp_path, {"AGENTS.md": agents + live, "SOUL.md": "Be kind.\n", **files}))
    assert fixing(tmp_path) == Repair()
    assert {*fixing(tmp_path, layout=True).moves.values()} == {
        "memory/2026-01-05/notes.md",
        "memory/2026-01-05/plan.md",
        "memory/2026-01-06/notes-2.md",
        "memory/2026-01-07/daily.md",
    }
    apply(tmp_path, fixing(tmp_path, layout=True))
    assert fixing(tmp_path, layout=True) == Repair(
        notes=("Left in memory/, with no date in the name: 2 files.",)
    )
    left = [finding for finding in check(tmp_path, True) if finding.rule != "boot-sequence"]
    assert [finding.path for finding in left] == ["memory/ideas/old.md", "memory/people.md"]
    assert all("`--fix` leaves it" in finding.cure for finding in left)
    assert (tmp_path / "AGENTS.md").read_text().endswith(live)
    notes = (tmp_path / "memory/2026-01-05/notes.md").read_text()
    assert notes == "See [plan](plan.md) and [soul](../../SOUL.md).\n"
    agents = (tmp_path / "AGENTS.md").read_text()
    assert "Read `memory/YYYY-MM-DD/` (today)" in agents
    assert "to `memory/YYYY-MM-DD/notes.md`" in agents
    assert "(memory/2026-01-05/plan.md)" in agents


def test_readmes_routes_hooks_and_callbacks_are_added(tmp_path):
    files = {
        "operations/mail/sort.md": "# Run the sorter\n\nSort by sender.\n",
        "operations/mail/deep/my spec (2).md": "Delegate to `operations/mail/sort.md`.\n",
        "operations/bills/README.md": b"# Bills\r\n\r\nPay on time.\r\n",
        "operations/bills/rent.md": "# Rent\n\nIt is due monthly.\n",
    }
    assert fixed(workspace(tmp_path, files)) == []
    assert "- `operations/mail/sort.md`: Run the sorter\n" in (tmp_path / "operations/mail/README.md").read_text()  # fmt: skip
    assert "- `operations/mail/README.md`: Mail\n" in (tmp_path / "operations/README.md").read_text()  # fmt: skip
    assert b"\n" not in (tmp_path / "operations/bills/README.md").read_bytes().replace(b"\r\n", b"")


def test_pruning_archives_without_overwriting_or_breaking_anything(tmp_path):
    files = {
        "operations/old/README.md": "# Old\n\n[a](a.md), [todo](../../docs/todo.md)\n",
        "operations/old/a.md": "# A\n",
        "operations/tool/README.md": "# Tool\n",
        "operations/tool/run.sh": "true\n",
        "archive/operations/old/a.md": "earlier\n",
    }
    workspace(tmp_path, files)
    repair = apply(tmp_path, pruning(tmp_path))
    assert repair.moves == {
        "operations/old/README.md": "archive/operations/old/README.md",
        "operations/old/a.md": "archive/operations/old/a-2.md",
    }
    assert "operations/tool/README.md stays" in repair.notes[0]
    archived = (tmp_path / "archive/operations/old/README.md").read_text()
    assert "[a](a-2.md), [todo](../../../docs/todo.md)" in archived
    assert [finding for finding in check(tmp_path) if finding.severity == "error"] == []
    assert not pruning(tmp_path).moves
