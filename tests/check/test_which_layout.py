"""Which workspaces the layout rules apply to."""

import pytest

from selfmod.check.tree import Tree

FLAT = "Keep notes in `memory/YYYY-MM-DD.md`.\n"
FOLDERS = "Keep notes in `memory/YYYY-MM-DD/notes.md`.\n"


@pytest.mark.parametrize(
    ("agents", "others", "expected"),
    [
        ("", ["operations/crontab", "operations/.gitkeep"], False),
        (FLAT, ["operations/README.md", "operations/runbook.md"], False),
        ("", ["MEMORY.md", "operations/runbook.md"], False),
        ("", ["operations/runbook.md"], True),
        (FOLDERS, ["MEMORY.md", "operations/README.md"], True),
        ("Read operations/README.md\n", ["MEMORY.md", "operations/README.md"], True),
        (FLAT, ["operations/MEMORY.md"], True),
    ],
)
def test_an_operations_folder_alone_is_not_the_layout(tmp_path, agents, others, expected):
    for path in ("SOUL.md", *others):
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text("Text.\n")
    (tmp_path / "AGENTS.md").write_text(agents)
    assert Tree(tmp_path).has_layout is expected
