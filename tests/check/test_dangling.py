import pytest
from planting import check, commit, found, plant

from selfmod.check.markdown.document import Document

GUIDE = "# Guide\n## Set-up & *use* 🚀\n## Twice\n## Twice\nUnder\n---\n<a id='own'></a>\n## Named {#short}\n"
BASE = {
    "docs/guide.md": GUIDE,
    "docs/my notes.md": "x",
    "docs/cafe\u0301.md": "x",
    "docs/keys.md.example": "x",
    "src/deep/tool.py": "save('counts.json')",
    ".kit/a.txt": "",
    ".gitignore": "docs/private/\n[\n",
}

ERRORS = [
    "[a](docs/lost.md)", "![a](docs/lost.png)", '[a](docs/lost.md "title")', "[a]: docs/lost.md", "[a](<docs/lost notes.md>)",
    "[`docs/guide.md`](lost.md)", '<a href="docs/lost.md">a</a>', "[a](docs/Guide.md)", "[a](/docs/lost.md)", "@docs/lost.md",
    "[a](docs/guide.md#lost)", "[a](#lost)", "[a](docs/guide.md#twice-2)", "See `docs/guide.md#lost`.",
    "If the key is missing, see [a](docs/lost.md).", "[docs/lost.md](docs/lost.md)", "[a](docs/bar-chart.md)", "[`docs/lost.md`](docs/lost.md)",
]  # fmt: skip
WARNINGS = [
    "See `docs/lost.md`.", "See docs/lost.md.", "See **docs/lost.md**.", "Run `python src/lost.py --now`.", "See `src/lost.py:12`.",
    "Read `docs/lost notes.md`.", "Read `STYLE.md` first.", "Follow `guides/lost.md`.", "| Lost | `docs/lost/` |",
    "Write the brief as described in `docs/lost.md`.", "If the key is missing, see `docs/lost.md`.", "If the brief was late, see `docs/lost.md`.",
    "Use `a` and ``b ` c`` with `docs/lost.md`.", "詳見 `docs/lost.md`。", "- [ ] Read `docs/lost.md`", "Tools are in `.kit/tools/`.",
    "Use the old template in `docs/lost.md`.", "The missing steps are in `docs/lost.md`.", "Keep `docs/lost.md` current.", "## Output\n`docs/lost.md` has the format.",
    "Add new items from `docs/lost.md`.", "If you like, `docs/lost.md` has more.", "`docs/lost.md` lists what was removed.", "Create a brief with `src/lost.py`.",
    "When the server is not available, `docs/lost.md` applies.", "Die Regeln stehen in docs/lost.md.", "- [ ] Check `docs/lost.md`", "Limits: `docs/lost.json`",
    "```sh\npython3 src/lost.py --now\n```", "Run `scripts/lost.sh`.", "Write the brief in the format given in `docs/lost.md`.", "The log format is in `docs/lost.md`.",
    "Output rules are in `docs/lost.md`.", "Before you save anything, look at `docs/lost.md`.", "Never skip `docs/lost.md`.", "Do not edit `docs/lost.md`.",
    "If it is Monday, use `docs/lost.md` to see what is available.", "Write in the style of the samples in `docs/lost.md`.",
    "[docs/lost.md](docs/guide.md)", "Read `Team Notes.md`.",
]  # fmt: skip
SOUND = [
    "[a](docs/guide.md#set-up--use-)", "[a](docs/guide.md#twice-1)", "[a](docs/guide.md#under)", "[a](docs/guide.md#own)",
    "[a](docs/guide.md#short)", "[a](docs/guide.md#L3)", "[a](#)", "[a](docs/guide.md?plain=1)", "[a](docs/)", "[[guide#Twice]]",
    "[a](docs/my%20notes.md)", "[a](<docs/my notes.md>)", "[a](docs/my notes.md)", "See `docs/my notes.md`.", "See docs/my notes.md.",
    "[a](docs/café.md)", "[a](https://example.com/lost.md)", "[a](mailto:a@example.com)", "See https://example.com/docs/lost.md.",
    "See `deep/tool.py` and `guide.md`.", "Answer yes/no, and/or `true/false`.", "Built with Node.js, by me@example.md.",
    "See `docs/<name>.md`, `docs/{topic}.md`, `docs/YYYY-MM-DD.md`, `docs/*.md`, `$HOME/a.md` and `docs/your-topic.md`.",
    "[a](url), [b](path/to/file.md), [c]({{ link }}), [d](/pricing), ![e](image.url)", "Name it well, e.g. `docs/lost.md`.", "Examples:\n- `docs/lost.md`",
    "If `docs/lost.md` exists, read it.", "Read `docs/lost.md` if present.", "Read [a](docs/lost.md), if it exists.",
    "Write the result to `docs/lost.md`. Later, read `docs/lost.md`.", "Keep state in `memory/beat.json`.", "See `docs/private/a.md`.",
    "`docs/lost.md` was removed.", "See `~/notes/a.md` and `/etc/a.md`.", "See `docs/lost.md` in that repo.",
    "```\n[a](lost.md)\n```", "- a\n  ````\n  ```\n  [a](lost.md)\n  ````", "<!--\n[a](lost.md)\n-->", "Write `[a](lost.md)`.", r"\[a](lost.md)",
    "Call handlers[name](event).", "[^1]: docs/lost", "[a](lost.md) <!-- selfmod-ignore -->", "<!-- selfmod-ignore dangling-reference -->\n[a](lost.md)",
    "[a](lost.md)\n\n<!-- selfmod-ignore-file unreachable, dangling-reference: on purpose -->",
    "Start from the root, as `src/x.sh` does.", "These are tests, not a shipped `src/jobs/` package.", "`docs/lost.md` のように書く。",
    "`docs/lost.md` を作成する。", "- ❌ Bad: `See docs/lost.md`", "**Good**: `docs/lost.md`", "- [ ] Add `docs/lost.md`", "| Notes | `src/memory/` |",
    "Tools are in `~/.kit/tools/`, and `.kit/tools/` wins.", "```markdown\n# Title\n```sh\nmake\n```\n![a](shot.png)\n```",
    "```sh\nmake > docs/lost.md\ncat docs/data.json\n```", "```\n├── docs/lost.md\n```", "Counts are in `docs/counts.json`.", "Read `docs/keys.md`.",
    "- 2026-01-05: wrote up `docs/lost.md`", "- [x] Read `docs/lost.md`", "Output: `docs/lost.md`", "把结果保存到 `docs/lost.md`",
    "Log your reasons in `docs/lost.md`.", "Results are saved in `docs/lost.md`.", "Do not use `docs/lost.md`.",
    "Use React/Vue.js and @solana/web3.js.", "Run `npm install @solana/web3.js`.", "读取每日回顾guide.md", "```ts\n// src/lost.ts\nexport {}\n```",
]  # fmt: skip


@pytest.mark.parametrize(
    ("texts", "severity"), [(ERRORS, "error"), (WARNINGS, "warning"), (SOUND, None)]
)
def test_each_way_of_writing_a_path_gets_its_severity(tmp_path, texts, severity):
    for text in texts:
        plant(tmp_path, BASE | {"AGENTS.md": f"# Rules\n\n{text}\n"})
        line = 3 + (severity == "warning" and "\n" in text)
        expected = [f"AGENTS.md:{line} {severity} dangling-reference"] * bool(severity)
        assert found(tmp_path) == expected, text


@pytest.mark.parametrize(
    "comment",
    [
        "<!-- selfmod-ignore unreachable -->",
        "a <!-- selfmod-ignore -->",
        "`<!-- selfmod-ignore-file -->`",
    ],
)
def test_a_comment_silences_no_more_than_it_says(tmp_path, comment):
    assert found(plant(tmp_path, {"AGENTS.md": f"{comment}\n[a](lost.md)"})) == [
        "AGENTS.md:2 error dangling-reference"
    ]


def test_only_records_of_the_past_may_have_broken_links(tmp_path):
    records = "memory/a.md", "notes/2026-01-02.md", "CHANGELOG.md", "archive/a.md", "backups/a.md"
    live = "backup-guide/a.md", "docs/history/a.md", "memory/README.md", "src/memory/a.md"
    samples = "templates/a.md", "examples/a.md"
    plant(tmp_path, dict.fromkeys([*records, *live, *samples], "[a](lost.md)"))
    assert sorted(found(tmp_path)) == sorted(
        [
            *(f"{path}:1 error dangling-reference" for path in live),
            "examples/a.md:1 warning dangling-reference",
            "templates/a.md:1 warning dangling-reference",
        ]
    )


@pytest.mark.parametrize(
    "stray", ["docs.json", "mkdocs.yml", "docs/conf.py", "docs/pyvenv.cfg", "docs/.gitignore"]
)
def test_no_stray_file_silences_a_folder(tmp_path, stray):
    links = "[a](lost.md)\n![b](lost.png)\n[c](#lost)\n"
    plant(tmp_path, {stray: "*", "docs/a.mdx": links})
    assert found(tmp_path) == [f"docs/a.mdx:{n} error dangling-reference" for n in (1, 2, 3)]


def test_what_a_sites_generator_resolves_is_no_fault(tmp_path):
    links = (
        "[a](/guide/b), [b](../b/), ![c](../../img/c.png), [d](../api.md#pkg.Thing), [e](b.html)"
    )
    files = {"docs/guide/a.md": links, "docs/guide/b.md": "", "docs/img/c.png": ""}
    assert found(plant(tmp_path, files | {"docs/api.md": "::: pkg.Thing\n"})) == []


@pytest.mark.parametrize(
    ("text", "is_reported"),
    [
        ("Run `/root/clawd/tools/lost.py`.", True),
        ("Run `/Users/ann/.openclaw/workspace-pm/lost.py`.", True),
        ("Run `$WORKSPACE/tools/lost.py`.", True),
        ("Run `/root/clawd/tools/a.py`.", False),
        ("Run `~/Workspace/site/lost.py`.", False),
        ("Ours is `~/workspace-a/tools/a.py`, and Bo has `~/workspace-b/tools/lost.py`.", False),
        ("The site is in `~/projects/site/`. Run `tools/lost.py`.", False),
    ],
)
def test_a_workspace_knows_its_own_address(tmp_path, text, is_reported):
    plant(tmp_path, {"SOUL.md": "Be kind.", "TOOLS.md": text, "tools/a.py": ""})
    assert found(tmp_path) == ["TOOLS.md:1 warning dangling-reference"] * is_reported


def test_a_page_whose_other_paths_have_no_place_here_is_about_another_project(tmp_path):
    pages = {
        "notes/ours.md": "`tools/a.py` calls `tools/lost.py`.",
        "notes/theirs.md": "`app/main.py` and `app/db.py` call `tools/lost.py`.",
    }
    plant(tmp_path, pages | {"tools/a.py": ""})
    assert found(tmp_path) == ["notes/ours.md:1 warning dangling-reference"]


@pytest.mark.parametrize("rest", ["", "```\n"])
def test_links_count_again_after_a_sample_with_a_fence_inside(tmp_path, rest):
    text = f"```md\n```sh\nmake\n```\n{rest}{rest}[a](lost.md)\n"
    assert len(found(plant(tmp_path, {"AGENTS.md": text}))) == 1


def test_a_skill_names_files_from_its_own_folder(tmp_path):
    skill = "See `references/a.md`. Run `{baseDir}/scripts/lost.py`."
    plant(
        tmp_path,
        {
            "s/SKILL.md": skill,
            "s/references/a.md": "See `references/b.md`.",
            "s/references/b.md": "",
        },
    )
    assert found(tmp_path) == ["s/SKILL.md:1 warning dangling-reference"]


def test_a_skill_may_write_its_folder_as_a_plain_word(tmp_path):
    text = "```sh\nbash SKILL_DIR/scripts/a.sh\n```\n`SKILL_DIR/scripts/lost.sh`\n"
    plant(tmp_path, {"skills/a/SKILL.md": text, "skills/a/scripts/a.sh": ""})
    assert found(tmp_path) == ["skills/a/SKILL.md:4 warning dangling-reference"]


def test_a_workspace_inside_a_tree_has_instructions_too(tmp_path):
    text = "Read `skills/card/SKILL.md` for the format."
    plant(tmp_path, {"team/relay/SOUL.md": text, "memory/old/SOUL.md": text})
    assert found(tmp_path) == ["team/relay/SOUL.md:1 warning dangling-reference"]


def test_a_name_in_the_memory_may_be_of_a_file_that_has_gone(tmp_path):
    memory = (
        "| `ux_monitor.py` | unused |\n\nRun `tools/sync.py` daily. The rules are in\n`RULES.md`.\n"
    )
    files = {"SOUL.md": "x", "MEMORY.md": memory, "ux_monitor.py": "a", "tools/sync.py": "b"}
    commit(plant(tmp_path, files | {"RULES.md": "Be brief."}))
    (tmp_path / "RULES.md").rename(tmp_path / "POLICY.md")
    for name in "ux_monitor.py", "tools/sync.py":
        (tmp_path / name).unlink()
    commit(tmp_path)
    assert found(tmp_path) == [f"MEMORY.md:{n} error stale-reference" for n in (3, 4)]


def test_a_page_at_the_top_of_a_workspace_is_followed_only_if_a_route_leads_to_it(tmp_path):
    plan = "Edit `src/chat/gateway.ts`.\n```sh\nbash scripts/deploy.sh\n```\n"
    files = {"SOUL.md": "x", "AGENTS.md": "Read `MEMORY.md` and `INDEX.md`.", "INDEX.md": "x"}
    plant(tmp_path, files | {"CHAT_SPEC.md": plan, "src/main.ts": ""})
    assert found(tmp_path) == []
    for route in "See `CHAT_SPEC.md`.", "```sh\ncat /root/clawd/CHAT_SPEC.md\n```":
        plant(tmp_path, {"INDEX.md": route})
        assert found(tmp_path) == [f"CHAT_SPEC.md:{n} warning dangling-reference" for n in (1, 3)]


def test_a_file_that_another_instruction_makes_is_not_missed(tmp_path):
    plant(
        tmp_path,
        BASE | {"AGENTS.md": "Read `docs/news.md`.", "s/SKILL.md": "Save it to `docs/news.md`."},
    )
    assert found(tmp_path) == []


def test_a_package_called_operations_is_no_layout(tmp_path):
    plant(
        tmp_path,
        {
            "AGENTS.md": "Be brief.",
            "operations/add.py": "",
            "operations/notes.md": "",
            "memory/pool.py": "",
        },
    )
    assert check(tmp_path) == []


def test_references_know_their_offsets():
    document = Document("a.md", "[a](b%20c.md#d) `run e/f.py`\n\n(g/h.md), @i.md")
    spans = [
        (reference.line, document.text[reference.start : reference.end], reference.kind)
        for reference in document.references
    ]
    assert spans == [
        (1, "b%20c.md", "link"),
        (1, "e/f.py", "code"),
        (3, "g/h.md", "bare"),
        (3, "i.md", "import"),
    ]


def test_a_broken_symbolic_link_is_reported_once(tmp_path):
    plant(tmp_path, BASE | {"AGENTS.md": "Run `src/run.py`."})
    (tmp_path / "src/run.py").symlink_to("lost.py")
    assert found(tmp_path) == ["src/run.py:1 warning unreadable"]
