"""The boot of workspaces that have OpenClaw's files, as people write it."""

from datetime import date

import pytest
from planting import check, plant

from selfmod.check import boot_order
from selfmod.check.tree import Tree

DAY = date(2026, 3, 4)
NAMES = (
    "SOUL.md USER.md IDENTITY.md TOOLS.md MEMORY.md STATE.md old.md desk/plan.md .vault/keys.json"
)
NOTES = "03-04 03-03 03-03-trip 03-02 02-20"
TWO_DAYS = "03-04 03-03"
INJECTED = f"SOUL IDENTITY USER TOOLS MEMORY {TWO_DAYS} 03-03-trip"
IN_PARTS = """## Starting up

**Always:**
1. Read `STATE.md`
2. Read `memory/YYYY-MM-DD.md` (today + yesterday)

**In a direct chat, also:**
3. Read `SOUL.md`, `USER.md`

**On demand only:**
4. Read `old.md` when something from last year comes up
"""


def planted(root, agents):
    notes = [f"memory/2026-{day}.md" for day in NOTES.split()]
    files = dict.fromkeys([*NAMES.split(), *notes], "Text.\n")
    return Tree(plant(root, files | {"AGENTS.md": agents}))


def booted(tree):
    paths = boot_order.boot_files(tree, DAY)
    return " ".join(path.removeprefix("memory/2026-").removesuffix(".md") for path in paths)


@pytest.mark.parametrize(
    ("agents", "expected"),
    [
        (IN_PARTS, f"STATE {TWO_DAYS} SOUL USER"),
        (IN_PARTS.replace("\n", "\r\n").encode("utf-16"), f"STATE {TWO_DAYS} SOUL USER"),
        (IN_PARTS.replace("## Starting up", "At the start of each session:"), f"STATE {TWO_DAYS} SOUL USER"),
        (IN_PARTS.replace("\n**", "\n### ").replace(":**", ""), f"STATE {TWO_DAYS} SOUL USER"),
        ("# Boot\n## Who\n- `SOUL.md`\n## What\n- `STATE.md`\n## In group chats\n- `old.md`\n## As needed\n- `TOOLS.md`\n", "SOUL STATE"),
        ("## Boot, part 1\n1. Read `STATE.md`\n## Tone\nBe brief.\n## Main session\n- Read `SOUL.md`\n- Read `STATE.md`\n", "STATE SOUL"),
        ("## Startup\n1. Read `SOUL.md`\n### Other files\n- `old.md`: last year\n## End of each session\n1. Read `STATE.md`\n", "SOUL"),
        ("## Startup\n1. Context:\n   a. Read `SOUL.md`\n   b. Check `desk/plan.md`\n2. Read `USER.md` and update `STATE.md`\n", "SOUL desk/plan USER"),
        ("## Startup\n- `SOUL.md`\n\n**Files to update afterwards:**\n- `STATE.md`\n", "SOUL"),
        ("## Startup\n1. Read `SOUL.md`. Then read `USER.md`.\n2. **If in the main session** (with me): also read `MEMORY.md`\n", "SOUL USER MEMORY"),
        ("## Startup\n1. Read `MEMORY.md` (never in group chats)\n2. In a group chat, read `old.md`\n3. Read `TOOLS.md` (cron runs only)\n", "MEMORY"),
        ("## Startup\n1. Read `SOUL.md` (always), `old.md` (as needed)\n2. Read `STATE.md` - if it is stale, ignore it\n", "SOUL STATE"),
        ("## Startup\nRead `SOUL.md` and `USER.md` first.\nThen read the notes for today and yesterday in `memory/`.\n", f"SOUL USER {TWO_DAYS} 03-03-trip"),
        ("## Startup\n1. Read `memory/YYYY-MM-DD.md` (last 3 days)\n", f"{TWO_DAYS} 03-02"),
        ("## Startup\n1. Read the last two days of daily notes\n", f"{TWO_DAYS} 03-03-trip"),
        ("## Startup\n1. Read the 4 most recent `memory/YYYY-MM-DD.md`\n", f"{TWO_DAYS} 03-02 02-20"),
        ("## Startup\n1. Read `memory/{yesterday}.md`\n2. Read `memory/{today}.md`\n", "03-03 03-04"),
        ("## Startup\n1. Read `memory/YYYY-MM-DD-trip.md` (today and yesterday)\n", "03-03-trip"),
        ("## 会话启动\n1. 读取 `SOUL.md`\u3001`USER.md`\n2. 读取 `memory/YYYY-MM-DD.md`\uff08今天和昨天\uff09\n3. 需要时读取 `old.md`\n", f"SOUL USER {TWO_DAYS}"),
        ("## Session startup\nThe runtime-provided context has your files.\n\nDo not reread them unless:\n1. I ask\n", INJECTED),
        ("## Session startup\nYour files are injected, among them `STATE.md`.\n\n1. Read `desk/plan.md`\n", f"{INJECTED} STATE desk/plan"),
        ("Be kind.\n", INJECTED),
        ("Read `STATE.md` in every session.\n", f"{INJECTED} STATE"),
        ("## Startup\nLoad `USER.md`, `MEMORY.md` and `memory/` on demand.\n", "SOUL IDENTITY TOOLS"),
        ("Don't load daily logs at startup; don't load MEMORY.md in group chats.\n", "SOUL IDENTITY USER TOOLS MEMORY"),
        ("Read `MEMORY.md` in every session.\n", INJECTED),
        ("## Startup\nSubagents read only `SOUL.md`.\n", INJECTED),
        ("## Startup\nRead SOUL.md -> USER.md \u2192 desk/plan.md. A main session also reads MEMORY.md.\n", "SOUL USER desk/plan MEMORY"),
        ("## Startup\n1. Read `SOUL.md`\n## Desk\n- `desk/plan.md` - the plan (read at session start)\n- `old.md` - last year\n", "SOUL desk/plan"),
        ("## Startup\n1. Never skip `SOUL.md`\n2. Do not forget to read `STATE.md`\n3. Never send `old.md`\n4. Skip `TOOLS.md`\n", "SOUL STATE"),
    ],
)  # fmt: skip
def test_the_boot_is_read_as_written(tmp_path, agents, expected):
    tree = planted(tmp_path, agents)
    assert booted(tree) == expected
    assert boot_order.untaken(tree) == []
    assert [finding for finding in check(tmp_path) if finding.rule == "boot-sequence"] == []


@pytest.mark.parametrize(
    "step",
    [
        "2. Run `scripts/wake.sh`",
        "- Sync with `python3 sync.py --all`",
        "2. Look at the calendar",
        "2. Read everything in `desk/`",
        "2. Read `{name}/SOUL.md`",
        "2. Read `~/shared/rules.md`",
        "2. Read `.vault/keys.json`",
        "2. Read `linked.md`",
    ],
)
def test_a_step_that_is_not_taken_is_named(tmp_path, step):
    tree = planted(tmp_path / "ws", f"## Startup\n1. Read `SOUL.md`\n{step}\n3. Read `USER.md`\n")
    (tmp_path / "outside.md").write_text("Text.\n")
    (tmp_path / "ws/linked.md").symlink_to(tmp_path / "outside.md")
    assert booted(tree) == "SOUL USER"
    assert boot_order.untaken(tree) == [3]


@pytest.mark.parametrize(
    "opening",
    [
        "## Startup\n**Do not skip these:**",
        "## Startup\nNever answer before you do this:",
        "## Startup\nRun these steps in order:",
        "## Startup\nOn every session or heartbeat:",
        "## Session start and end",
    ],
)
def test_the_words_above_the_steps_drop_none_of_them(tmp_path, opening):
    assert booted(planted(tmp_path, f"{opening}\n1. `SOUL.md`\n2. `STATE.md`\n")) == "SOUL STATE"


@pytest.mark.parametrize(
    "step",
    [
        "2. If a deploy is under way, read `old.md` and `absent.md`",
        "2. Read `old.md` and `absent.md` (only if I sound upset)",
        "\n**When I am travelling:**\n- Read `old.md`\n- Read `absent.md`",
    ],
)
def test_a_step_with_a_condition_is_loaded_and_its_file_may_be_missing(tmp_path, step):
    tree = planted(tmp_path, f"## Startup\n1. Read `SOUL.md`\n{step}\n")
    assert (booted(tree), boot_order.untaken(tree)) == ("SOUL old", [])
    assert [finding for finding in check(tmp_path) if finding.rule == "boot-sequence"] == []


def test_the_first_run_file_is_loaded_where_it_is_named(tmp_path):
    order = "## Startup\n1. Read `SOUL.md`\n"
    (tmp_path / "BOOTSTRAP.md").write_text("Text.\n")
    assert booted(planted(tmp_path, order)) == "SOUL"
    named = f"## First run\nFollow `BOOTSTRAP.md` while it is there.\n{order}"
    assert booted(planted(tmp_path, named)) == "BOOTSTRAP SOUL"


def test_a_file_named_in_passing_adds_to_the_boot_of_the_layout(tmp_path):
    plant(tmp_path, {"operations/MEMORY.md": "Text.\n"})
    tree = planted(tmp_path, "Read `STATE.md` in every session.\n")
    assert booted(tree) == "SOUL USER IDENTITY operations/MEMORY 03-04 STATE"
    causes = [finding.cause for finding in check(tmp_path) if finding.rule == "boot-sequence"]
    assert causes == ["AGENTS.md gives no boot order."]


def test_a_whole_path_into_the_workspace_is_followed(tmp_path):
    assert booted(planted(tmp_path, f"## Startup\n1. Read `{tmp_path}/SOUL.md`\n")) == "SOUL"
