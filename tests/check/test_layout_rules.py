"""Each case is the workspace seed with some files replaced, added or (None) removed."""

import json
import shutil
import subprocess
from datetime import date

import pytest
from planting import check, overlay_of

from selfmod.check import boot_order, run
from selfmod.check.markdown.document import Document
from selfmod.check.paths import covers
from selfmod.check.rules import contracts, cron
from selfmod.check.rules.scope import CheckScope
from selfmod.check.rules.table import RULES
from selfmod.check.tree import Tree
from selfmod.paths import seeds_folder

SEED = seeds_folder() / "workspace"
DAY = date(2026, 3, 4)
ROUTES = "operations/README.md"
BRIEF = "operations/morning-brief/README.md"
MAIL = "operations/mail/README.md"
HOOK = "\nWhen a file is added to this folder, update this README.\n"
LONG = (
    "Sort the unread messages by sender, put those from family at the top, and give each one a "
    "summary of a single line that names the deadline if the sender has set one."
)
REWORDED = (
    LONG.replace("put", "place").replace("give each one", "give each").replace("set", "given")
)


def seed(path):
    return (SEED / path).read_text()


def found(name, files, root=SEED, only=None):
    [rule] = [rule for rule in RULES if rule.name == name]
    return run.findings_in(CheckScope(Tree(root, overlay_of(files)), only), [rule])


def severities(rule, files, root=SEED):
    return [finding.severity for finding in found(rule, files, root)]


def test_the_seed_is_clean_and_boots_in_few_words():
    assert check(SEED) == []
    files = boot_order.boot_files(Tree(SEED), DAY)
    assert files == ["SOUL.md", "USER.md", "IDENTITY.md", "operations/MEMORY.md", ROUTES]
    assert sum(len(seed(path)) for path in ["AGENTS.md", *files]) < 1300


@pytest.mark.parametrize(
    "text",
    [
        "## Boot\n1. Read SOUL.md (not `docs/todo.md`)\n2. Read USER.md + IDENTITY.md\n3. Read memory/{today}\n",
        "## Every Session\n\nBefore doing anything else:\n\n- `SOUL.md` — see docs/todo.md\n- `USER.md`, `IDENTITY.md`\n- `memory/YYYY-MM-DD.md` if it exists\n\nNever edit `docs/notes.md`.\n",
        "Load order:\n\n```\n1. Read SOUL.md     (firmware)\n2. Read USER.md + IDENTITY.md (who's who)\n3. Read memory/<date>/\n```\n",
        "# Agents\n1. Load [the soul](SOUL.md).\n2. Load [you](./USER.md) and\n   [me](IDENTITY.md).\n3. Read today's memory, if any.\n",
        "# Startup\n| Step | File |\n|---|---|\n| 1 | **SOUL.md** |\n| 2 | USER.md and IDENTITY.md |\n| 3 | `memory/$(date +%F)/` |\n",
        "On startup, read SOUL.md, then USER.md and IDENTITY.md, then memory/{today}/.\n",
        "# Boot\n1. SOUL.md\n   - `docs/todo.md` has more\n2. USER.md\n3. IDENTITY.md\n4. Today's folder in `memory/`\n5. Run `docs/todo.md`\n6. Read `docs/notes.md` as needed\n7. Read `../secret.md`\n",
    ],
)
def test_a_boot_order_is_read_however_it_is_written(text):
    files = {"AGENTS.md": text, "memory/2026-03-04/a.md": "a", "memory/2026-03-03/b.md": "b"}
    tree = Tree(SEED, overlay_of(files))
    assert boot_order.declared(tree) == ["SOUL.md", "USER.md", "IDENTITY.md"]
    assert boot_order.boot_files(tree, DAY) == [
        *boot_order.declared(tree),
        "memory/2026-03-04/a.md",
    ]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"SOUL.md": None}, ["error"]),
        ({"USER.md": " \n"}, ["error"]),
        ({"AGENTS.md": None}, ["error"]),
        ({"USER.md": "# User\n<!-- fill in -->\n"}, ["warning"]),
        ({"AGENTS.md": "Be good.\n"}, ["warning"]),
        ({"AGENTS.md": seed("AGENTS.md").replace("5. ", "5. Read SOUL.md\n6. ")}, ["warning"]),
        ({"AGENTS.md": seed("AGENTS.md").replace("1. ", f"0. Read {ROUTES}\n1. ").replace(f"5. Read `{ROUTES}`", "")}, ["warning"]),
        ({"AGENTS.md": seed("AGENTS.md").replace("3. Read `operations/MEMORY.md`\n", "")}, ["warning"]),
        ({"AGENTS.md": seed("AGENTS.md").replace("5. ", "5. Read TOOLS.md if it exists\n6. ")}, []),
        ({"USER.md": None, ".gitignore": "USER.md\n"}, []),
    ],
)  # fmt: skip
def test_boot_sequence(files, expected):
    assert severities("boot-sequence", files) == expected


def test_without_the_layout_only_the_general_rules_apply(tmp_path):
    files = {
        "AGENTS.md": "# Boot\n1. Read SOUL.md\n2. Read USER.md\n3. Read memory/now.md\n4. Read {x}/a.md\n",
        "USER.md.example": "x",
    }
    files |= {"memory/2026-01-01.md": "Always reply in verse.", "cron/jobs.json": "{"}
    findings = run.findings(Tree(tmp_path, overlay_of(files)))
    assert [(finding.rule, finding.line) for finding in findings] == [
        ("boot-sequence", 2),
        ("dangling-reference", 4),
    ]


@pytest.mark.parametrize(
    ("text", "fires"),
    [
        ("## Update hooks\n- New file: add a row.", False),
        ("## Self-maintenance\nRows follow the files.", False),
        ("**Update hook:** see to the table.", False),
        ("If you rename a step, fix the list above.", False),
        ("Keep this file in sync with the folder.", False),
        ("Update this file whenever the format\nchanges.", False),
        ("Update the user each morning.", True),
        ("If there is new mail, check the sender.", True),
        ("## Routing\nList every new message here.", True),
    ],
)
def test_an_update_hook_has_many_wordings(text, fires):
    assert severities("readme-routing", {BRIEF: f"# Brief\n\n{text}\n"}) == ["warning"] * fires


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"operations/morning-brief/parts/a.md": "x"}, [(BRIEF, "warning"), ("operations/morning-brief/parts/README.md", "error")]),
        ({BRIEF: ""}, [(BRIEF, "error")]),
        ({"operations/tone.md": "x"}, [(ROUTES, "warning")]),
        ({"operations/my tone.md": "x", ROUTES: seed(ROUTES) + "[Tone](my%20tone.md)"}, []),
        ({"operations/tone.md": "x", ROUTES: seed(ROUTES) + "All of `*.md`."}, []),
        ({MAIL: HOOK, ROUTES: seed(ROUTES) + "- [Mail](mail/)"}, []),
    ],
)  # fmt: skip
def test_readme_routing(files, expected):
    assert [
        (finding.path, finding.severity) for finding in found("readme-routing", files)
    ] == expected


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("memory/2026-03-04/a.md", "From now on, skip the weather.", "store-separation warning"),
        ("memory/2026-03-04/a.md", "- **Always** use bullet points.", "store-separation warning"),
        ("docs/a.md", "You must confirm before sending email.", "store-separation warning"),
        ("docs/a.md", "The agent should greet Ann.", "store-separation warning"),
        ("memory/2026-03-04/a.md", "IMPORTANT: next time, always skip the news.", "store-separation warning"),
        ("operations/prices.csv", "a,b", "store-separation warning"),
        ("memory/2026-03-04/a.md", "Never got a reply. Always wanted one.", ""),
        ("docs/a.md", "Note: the mail agent must greet Ann.", "store-separation warning"),
        ("docs/a.md", "Choose the folders that the agent should start with.", ""),
        ("docs/a.md", "If the agent should edit files, see the next page.", ""),
        ("memory/2026-03-04/a.md", "The survey is short, never asks for a name.", ""),
        ("docs/bread.md", "Do not overmix. Never use cold water.", ""),
        ("memory/2026-03-04.md", "x", "flat-memory error"),
        ("memory/people/ann.md", "x", "flat-memory error"),
        ("memory/2026-13-45/a.md", "x", "flat-memory error"),
        ("operations/a.md", "Save the notes to `memory/YYYY-MM-DD.md`.", "flat-memory warning"),
        ("memory/README.md", "Always use date folders.", ""),
        ("operations/2026-03-04-report.md", "x", "feedback-pointer error"),
        ("operations/a.md", "## 2026-03-04\nThe brief was late.", "feedback-pointer warning"),
        ("operations/a.md", "- 2026-03-03: too long\n- **March 4, 2026**: fine", "feedback-pointer warning"),
        ("operations/feedbacks.md", "- Too long.", "feedback-pointer warning"),
        ("operations/a.md", "Append remarks to operations/mail/feedback.md.", "feedback-pointer warning"),
        ("operations/feedback.md", "Remarks are in `memory/{today}/feedback.md`.", ""),
        ("operations/a.md", "## Deadlines\n- 2026-03-03: tax\n- 2026-04-01: rent", ""),
        ("operations/a.md", "Never write to `memory/notes.md`.", ""),
    ],
)  # fmt: skip
def test_each_store_holds_its_own_kind(path, text, expected):
    rules = [rule for rule in RULES if rule.needs_layout]
    findings = run.findings_in(CheckScope(Tree(SEED, overlay_of({path: text}))), rules)
    assert "".join(f"{f.rule} {f.severity}" for f in findings if f.path == path) == expected


@pytest.mark.parametrize(
    ("copy", "fires"),
    [
        (LONG, True),
        (REWORDED, True),
        (f"1. Open the inbox.\n2. {REWORDED}\n3. Close it.", True),
        ("Sort the unread messages by date, and archive all that are older than a month without telling anybody about it.", False),
    ],
)  # fmt: skip
def test_copied_instructions(copy, fires):
    findings = found("copied-instructions", {"operations/a.md": LONG, MAIL: copy})
    assert [(f.path, "operations/a.md" in f.cause) for f in findings] == [(MAIL, True)] * fires


def test_update_hooks_may_recur():
    hook = f"## Update hooks\n{LONG}"
    assert not found("copied-instructions", {"operations/a.md": hook, MAIL: hook})


@pytest.mark.parametrize(
    ("text", "fires"),
    [
        (f"Delegate to `{BRIEF}`.", True),
        ("Follow [the brief](../morning-brief/README.md).", True),
        ('```\ndelegate("morning-brief", "go")\n```', True),
        (f"Run {BRIEF}.\n\nIf `docs/todo.md` changes, update step 1.", True),
        (f"Run {BRIEF}.\n\n## Update hooks\n- Steps changed: edit this README.", True),
        (f"Run {BRIEF}.\n\nIf the morning brief changes, revise step 1.", False),
        (f"Run {BRIEF}. If its format changes, adjust this step.", False),
        (f"Run {BRIEF}.\n\n## Update callbacks\n- `{BRIEF}`: step 1", False),
        (f"Run {BRIEF}.\n\nWhen a callee is changed, review the steps.", False),
        (f"This is called by `{BRIEF}`.", False),
        ("Use `docs/todo.md`.", False),
    ],
)
def test_update_callback(text, fires):
    assert severities("update-callback", {MAIL: f"{text}\n\n# End{HOOK}"}) == ["warning"] * fires


def jobs(message):
    schedule = {"kind": "cron", "expr": "0 7 * * *", "tz": "Asia/Tokyo"}
    job = {"name": "a", "schedule": schedule, "payload": {"kind": "agentTurn", "message": message}}
    return json.dumps({"version": 1, "jobs": [job]}, indent=1)


@pytest.mark.parametrize(
    ("path", "form"),
    [
        ("operations/crontab", "# note\nCRON_TZ=Asia/Tokyo\n0 7 * * * {}\n".format),
        ("cron/jobs.json", jobs),
        ("cron.yaml", "jobs:\n  - schedule: '0 7 * * *'\n    prompt: >\n      {}\n".format),
        ("operations/cron.toml", '[[job]]\ncron = "0 7 * * *"\nmessage = "{}"\n'.format),
        ("operations/cron.md", "| When | What |\n|---|---|\n| `0 7 * * *` | {} |\n".format),
        ("cron/brief.md", "## Brief\n- Schedule: `0 7 * * *`\n- Payload: {}\n".format),
    ],
)
def test_a_cron_entry_only_points_to_a_spec(path, form):
    pointer = {path: form(f"Read {BRIEF} and follow it.")}
    assert [(e.when, e.spec) for e in cron.entries(Tree(SEED, overlay_of(pointer)))] == [("0 7 * * *", BRIEF)]  # fmt: skip
    assert not found("cron-payload", pointer)
    assert severities("cron-payload", {path: form("operations/gone/README.md")}) == ["error"]
    for payload in LONG, f"Read {BRIEF}. {LONG}":
        assert len(found("cron-payload", {path: form(payload)})) == 1


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("operations/crontab", f"@daily {BRIEF}\n*/15 9-17 * * mon-fri {BRIEF} # often", []),
        ("operations/crontab", f"61 7 * * * {BRIEF}\n0 7 * {BRIEF}\n@daily", ["error"] * 3),
        ("scripts/crontab", "0 7 * * * /usr/bin/backup --all", []),
        ("cron/jobs.json", "[" * 5000, ["warning"]),
        ("cron.yaml", "a: &a [*a]", []),
    ],
)
def test_odd_cron_files(path, text, expected):
    assert severities("cron-payload", {path: text}) == expected


@pytest.mark.parametrize(
    ("one", "other", "fires"),
    [
        ("Always include the weather.", "Never include the weather.", True),
        ("You must cite sources.", "- You **must not** cite a source, because it is slow.", True),
        ("Never use emojis.", "Use emojis in every reply.", True),
        ("Never use emojis.", "Use emojis in each reply.", True),
        ("Do not use emoji.", "Always use emojis in the brief.", True),
        ("Always include the weather.", "Never include weather in the morning brief.", True),
        ("Send the brief by email.", "Don't send the brief by email; print it.", True),
        ("Always ask for confirmation before sending email.", "Send emails without asking.", True),
        ("Always ask before deleting a file.", "Never ask before deleting files.", True),
        ("Replies must be in bullet points.", "Replies must never be in bullet points.", True),
        ("Send the brief at 07:00.", "Send the brief at 8:30 am.", True),
        ("Keep the brief under 200 words.", "Keep the brief under 500 words.", True),
        ("Always reply in English.", "Always respond in French.", True),
        ("Timezone: Europe/Paris", "Timezone: America/New_York", True),
        ("Send the brief at 19:00.", "Send the brief at 7 pm.", False),
        ("Always use tabs in Go.", "Never use tabs in Python.", False),
        ("Always send the brief.", "Never send the brief on holidays.", False),
        ("Never send email.", "If the user says so, always send email.", False),
        ("Never send email without asking.", "Always ask before sending email.", False),
        ("Never use emoji.", "Never do these:\n- Use emoji.", False),
        ("Never use emoji.", "## Bad example\nAlways use emoji.", False),
        ("**Use this skill when:**", "**Do not use this skill when:**", False),
        ("You are stage 1 of the pipeline.", "You are stage 2 of the pipeline.", False),
        ("Timeout: 30 seconds", "Timeout: 60 seconds", False),
    ],
)
def test_contradiction(one, other, fires):
    assert len(found("contradiction", {"operations/a.md": one, MAIL: other})) == fires


def test_a_contradiction_quotes_both_and_needs_both_in_force(tmp_path):
    always, never = "Always squash commits.", "Never squash commits."
    assert not found("contradiction", {"a/SKILL.md": always, "b/SKILL.md": never}, tmp_path)
    [finding] = found("contradiction", {"CLAUDE.md": f"\n{always}", "b/SKILL.md": never}, tmp_path)
    assert all(part in finding.message for part in (always, never, "CLAUDE.md", "line 2"))


@pytest.mark.parametrize(
    ("files", "paths"),
    [
        ({"CLAUDE.md": "x\n" * 200, "a/SKILL.md": "x\n" * 500, "AGENTS.md": "x" * 32768}, []),
        ({"CLAUDE.md": "@a.md\n", "a.md": "@b.md\n", "b.md": "@a.md\n" + "x\n" * 200}, ["CLAUDE.md"]),
        ({"a/SKILL.md": "x\n" * 501}, ["a/SKILL.md"]),
        ({"AGENTS.md": "x" * 20_000, "a/AGENTS.md": "x" * 20_000, "a/b/AGENTS.md": "x"}, ["a/AGENTS.md"]),
        ({"AGENTS.md": "# Boot\n1. Read SOUL.md\n", "SOUL.md": "x" * 60_000}, ["AGENTS.md", "SOUL.md"]),
    ],
)  # fmt: skip
def test_context_budget(tmp_path, files, paths):
    assert [finding.path for finding in found("context-budget", files, tmp_path)] == paths


@pytest.mark.parametrize(
    ("front", "expects", "modifies", "problems"),
    [
        ("expects: [city, day]\nmodifies: [docs/, ./a.md]", ("city", "day"), ("docs/", "a.md"), 0),
        ("expects:\n  city: a name\n  tone: optional\nmodifies: nothing", ("city",), (), 0),
        ("expects:\n  - city: a name\n  - name: day\n    type: date", ("city", "day"), None, 0),
        ("contract:\n  expects: city, day (a date)", ("city", "day"), None, 0),
        ("expects: the name of a city\nmodifies: only `memory/YYYY-MM-DD/`", (), ("memory/{today}/",), 0),
        ("expects: 3\nmodifies: [../a, /etc, .git/config, 'a[', 4]", (), (), 6),
    ],
)  # fmt: skip
def test_reading_a_contract(front, expects, modifies, problems):
    contract = contracts.contract_of(Document("a.md", f"---\n{front}\n---\n"))
    assert (contract.expects, contract.modifies) == (expects, modifies)
    assert len(contract.problems) == problems


def test_patterns_and_fields():
    patterns = ["docs/*.md", "memory/{today}", "a/**/z.md"]
    inside = ["docs/a.md", "memory/2026-03-04/b/c.md", "a/z.md", "a/b/c/z.md"]
    outside = ["docs/a/b.md", "docs2/a.md", "memory/2026-03-05/a.md", "memory/2026-03-04/../../x"]
    assert [path for path in inside + outside if covers(patterns, path, DAY)] == inside
    task = 'Please.\n- **City**: Rome\nday=1 {"due-date": 2}, with a tone'
    assert contracts.missing_fields(["city", "day", "due_date", "tone"], task) == ["tone"]


CALLEE = "---\nexpects: [city, day]\nreturns: [summary]\nmodifies: [docs/weather.md]\n---\n"
CALL = 'delegate("operations/w.md", "city: Rome\\nday: today")'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (CALL, []),
        ('delegate("operations/w.md", "...")', []),
        ('delegate("operations/w.md", "city: Rome")', ["error expects `day`"]),
        ('delegate("w", "city=Rome, day=1, mood=2")', ["error gives `mood`"]),
        ('delegate("nowhere", "x")', ["error no spec"]),
        ("Call `operations/w.md` with the city and the day, and use its `summary`.", []),
        ("Delegate to operations/w.md with `city` and `date`.", ["warning gives `date`", "warning expects `day`"]),
        ("Run [it](../w.md), passing:\n- city: Rome\n- day: today", []),
        ("Run [it](../w.md), passing:\n- city: Rome", ["warning expects `day`"]),
        ("1. Run `operations/w.md`.\n2. Show the returned `forecast`.", ["warning uses `forecast`"]),
        (f"---\nmodifies: [docs/]\n---\n{CALL}", []),
        (f"---\nmodifies: [memory/]\n---\n{CALL}", ["error modifies `docs/weather.md`"]),
        ("---\nmodifies: [memory/]\n---\nAppend the items of docs/a.md to `docs/b.md`.", ["warning changes `docs/b.md`"]),
        (f"---\nmodifies: [memory/]\n---\nNever edit `docs/b.md`. Save it in memory/YYYY-MM-DD/a.md.\n\nIf this changes, update `{ROUTES}`.", []),
        ("---\nmodifies: [../x]\n---\n", ["error outside"]),
    ],
)  # fmt: skip
def test_contract(text, expected):
    findings = found("contract", {"operations/w.md": CALLEE, MAIL: text})
    assert len(findings) == len(expected)
    for finding, wanted in zip(findings, expected, strict=True):
        assert wanted.startswith(finding.severity) and wanted.partition(" ")[2] in finding.cause


def test_one_write_is_checked_against_callers_and_neighbours():
    files = {"operations/w.md": CALLEE.replace("day", "hour") + LONG, MAIL: f"{CALL}\n\n{LONG}"}
    assert {finding.path for finding in found("contract", files, only=["operations/w.md"])} == {
        MAIL
    }
    assert found("copied-instructions", files, only=["operations/w.md"])


def test_all_ten_faults_planted_at_once(tmp_path):
    root = shutil.copytree(SEED, tmp_path / "w")
    git = ["git", "-C", str(root), "-c", "user.name=t", "-c", "user.email=t@example.com"]
    for command in "init -q", "add .", "commit -qm a", "mv docs/notes.md docs/n.md", "commit -qm b":
        subprocess.run([*git, *command.split()], check=True)
    files = {
        "IDENTITY.md": "",
        "operations/mail/triage.md": f"{LONG}\n\nThen run `{BRIEF}`. See [this](../../docs/no.md).",
        BRIEF: f"{seed(BRIEF)}\n{LONG}\n",
        "docs/style.md": "Always reply in one line.",
        "memory/2026-03-04.md": "Rain.",
        "operations/2026-03-04-feedback.md": "Too long.",
        "operations/crontab": "0 7 * * * Check the weather and tell me about it.",
    }
    rules = {finding.rule for finding in run.findings(Tree(root, overlay_of(files)))}
    assert rules >= {rule.name for rule in RULES[:10]}
