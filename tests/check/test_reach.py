import pytest
from planting import brief, found, overlay_of, plant

from selfmod.check import run
from selfmod.check.tree import Disk, Repair, Tree

FILES = {
    "AGENTS.md": "Start at `operations/README.md`.\n",
    "operations/README.md": "- [a](a.md#steps)\n- `mail/`\n- `operations/jobs/<name>.md`\n- `docs/index.md`\n\nAll of `operations/**` is guarded.\n",
    "operations/a.md": "# Steps\n```\ncat operations/b.md\n```\nSee [old](lost.md).\n",
    "operations/b.md": "Back to `a.md`.\n",
    "operations/c.md": "Be brief.\n",
    "operations/jobs/x.md": "Be kind.\n",
    "operations/mail/README.md": "See `my rules.md`.\n",
    "operations/mail/my rules.md": "Be quick.\n",
    "docs/index.md": "See `operations/c.md`.\n".encode("utf-16"),
    "memory/2026-01-02/a.md": "Read `operations/new.md`.\n",
    "s/SKILL.md": "See `references/a.md`.\n",
    "s/references/a.md": "",
}
OLD = ["operations/a.md:5 error dangling-reference"]


def write(path, text):
    return overlay_of({path: text})


def move(moves):
    return Repair(moves).overlay()


def test_a_circle_or_a_journal_is_no_route(tmp_path):
    assert found(plant(tmp_path, FILES)) == OLD
    lost = {
        "operations/new.md": "`other.md`",
        "operations/other.md": "`new.md`",
        "s/references/b.md": "",
    }
    assert found(plant(tmp_path, lost)) == OLD + [f"{path}:1 warning unreachable" for path in lost]


CHANGES = [
    (write("operations/a.md", "\n\n" + FILES["operations/a.md"]), 0),
    (write("operations/a.md", FILES["operations/a.md"] + "See [old](lost.md).\n"), 1),
    (write("operations/a.md", "# Other\n"), 2),
    (write("operations/new.md", "---\na: [\n---\n"), 2),
    (write("operations/jobs/y.md", "Be fair."), 0),
    (write("operations/README.md", "Nothing."), 6),
    (write("operations/c.md", None), 1),
    (write("operations/mail/my rules.md", None), 1),
    (write("docs/index.md", None), 2),
    (write("s/SKILL.md", "Nothing."), 1),
    (move({"operations/c.md": "archive/operations/c.md"}), 1),
    (
        move(
            {f"operations/mail/{n}": f"operations/post/{n}" for n in ("README.md", "my rules.md")}
        ),
        3,
    ),
]


@pytest.mark.parametrize(("change", "count"), CHANGES)
def test_one_change_adds_what_a_whole_check_would(tmp_path, change, count):
    plant(tmp_path, FILES)
    added, whole = (
        brief(run.added_by(tmp_path, change)),
        brief(run.findings(Tree(tmp_path, change))),
    )
    assert len(added) == count
    assert set(added) <= set(whole)
    assert all(finding.startswith("operations/a.md") for finding in set(whole) - set(added))


def test_a_move_that_leaves_a_reference_behind_names_the_new_place(tmp_path):
    added = run.added_by(plant(tmp_path, FILES), move({"operations/c.md": "operations/jobs/c.md"}))
    (stale,) = [finding for finding in added if finding.rule == "stale-reference"]
    assert (stale.path, stale.severity) == ("docs/index.md", "error")
    assert "`operations/jobs/c.md`" in stale.cause


def test_a_sound_edit_looks_at_no_distant_folder(tmp_path, monkeypatch):
    plant(tmp_path, FILES | {"SOUL.md": "Be calm.", "operations/a.md": "# Steps\nSee `b.md`."})
    asked, entries = set(), Disk.entries
    monkeypatch.setattr(Disk, "entries", lambda disk, at: asked.add(at) or entries(disk, at))
    assert run.added_by(tmp_path, write("operations/a.md", "# Steps\nRead `b.md` twice.")) == []
    assert asked.isdisjoint({"memory/2026-01-02", "s/references"})


def test_a_spec_that_only_cron_runs_is_reached(tmp_path):
    plant(tmp_path, FILES | {"SOUL.md": "x", "operations/crontab": "@daily operations/night.md"})
    assert brief(run.added_by(tmp_path, write("operations/night.md", "Be quiet."))) == []
