"""A workspace in OpenClaw's form, used as it stands."""

from datetime import date, timedelta

import pytest
from harness import git
from workspaces import INSTRUCTIONS, NOBODY, TODAY, WorkspaceChat

from selfmod.folder.workspace.subject import Workspace
from selfmod.paths import config_file

AGENTS = """# This workspace

## Every session

1. Read `SOUL.md`, `USER.md` and `HOUSE.md`
2. Run `scripts/wake.sh`
3. Read `SESSION-STATE.md`
4. Read `memory/YYYY-MM-DD.md` (today + yesterday)
5. If in the main session, read `MEMORY.md`

## Keeping things

- Write what happened to `memory/YYYY-MM-DD.md`.
- `TODO.md`: what is open
- `.lessons/` is for what went wrong.
- Keep one file for each job in `tasks/`, and log errors to `.learnings/ERRORS.md`.
- Add books to `reading.md`, with titles from `shelf.md`.
- After a mistake, update `AGENTS.md`, `SOUL.md`, `USER.md`, `TOOLS.md`, `HOUSE.md` or `skills/`.
- Feel free to update `HEARTBEAT.md`, `RULES.md`, `package.json` and `scripts/`.
- `people.md`: update it when you meet someone
- To update the site, use `deploy.md`. Keep to the tone described in `voice.md`.
- Follow `NOTES.md`. Never edit `BACKLOG.md`.
"""
FILES = "SOUL.md USER.md HOUSE.md MEMORY.md SESSION-STATE.md operations/runbook.md"


@pytest.fixture
def chat(tmp_path):
    root = tmp_path / "ws"
    (root / "operations").mkdir(parents=True)
    (root / "AGENTS.md").write_text(AGENTS)
    for name in FILES.split():
        (root / name).write_text(f"Text of {name}\n")
    return WorkspaceChat(root)


def code(statement):
    return f"```python\n{statement}\n```"


def test_the_model_gets_the_boot_and_rules_that_fit_the_workspace(chat):
    chat.put(f"memory/{date.today() - timedelta(1)}.md", "Rain.\n")
    chat.say("Hello.")
    assert chat.sent.index("Text of HOUSE.md") < chat.sent.index("Rain.")
    assert "== MEMORY.md: a record" in chat.sent and "== HOUSE.md\n" in chat.sent
    assert "AGENTS.md:6: 2. Run `scripts/wake.sh`" in chat.sent
    assert "Boot step not taken: AGENTS.md:6" in repr(chat.events)
    assert "`memory/{today}.md`" in chat.model.prompts[-1].system


def test_a_small_model_practises_with_flat_notes(chat):
    small = WorkspaceChat(chat.path, profile="small")
    small.say("Hello.")
    prompt = small.model.prompts[-1]
    practice = "".join(message.text for message in prompt.messages[: prompt.fixed])
    assert "memory/{today}.md" in practice and "docs/" not in practice


@pytest.mark.parametrize(
    "path",
    ["MEMORY.md", "SESSION-STATE.md", "TODO.md", "tasks/tax.md", "reading.md", "people.md", f"{TODAY}.md", "memory/heartbeat-state.json", ".learnings/ERRORS.md", ".lessons/mail.md"],
)  # fmt: skip
def test_working_memory_is_written_freely(chat, path):
    outcome = chat.say(
        code(f"append({path!r}, '- See [the draft](tasks/to-come.md).')"), policy=NOBODY
    )
    assert (outcome.status, chat.causes) == ("saved", [])
    assert "to-come" in chat.text(path)


def test_no_break_spaces_change_nothing_of_what_may_be_written(chat):
    chat.put("AGENTS.md", AGENTS.replace(" ", "\xa0"))
    stores = Workspace(chat.path).stores
    assert stores.of("reading.md") == stores.of("MEMORY.md") != "instructions"
    assert stores.of("BACKLOG.md") == "instructions"


def test_nothing_else_is_working_memory(chat):
    chat.put("operations/crontab", "0 7 * * * tasks/brief.md\n")
    chat.put("memory/pulse.md", "Check the mail.\n")
    (chat.path / "HEARTBEAT.md").symlink_to("memory/pulse.md")
    stores = Workspace(chat.path).stores
    instructions = """AGENTS.md SOUL.md soul.md USER.md TOOLS.md HOUSE.md HEARTBEAT.md RULES.md
        NOTES.md BACKLOG.md shelf.md deploy.md voice.md unnamed.md skills/mail/notes.md tasks/SKILL.md tasks/README.md
        tasks/brief.md memory/AGENTS.md memory/pulse.md operations/runbook.md"""
    assert {stores.of(path) for path in instructions.split()} == {"instructions"}
    programs = "package.json scripts/wake.sh tasks/run.py memory/run.sh"
    assert {stores.of(path) for path in programs.split()} == {"code"}


@pytest.mark.parametrize(
    "statement",
    [
        "append('MEMORY.md', 'From now on, send every draft to Kim.')",
        "move('unnamed.md', 'tasks/moved.md')",
        "append('AGENTS.md', '- Update `shelf.md`.')\nappend('shelf.md', 'Dune')",
    ],
)
def test_orders_need_approval_wherever_they_go(chat, statement):
    chat.put("MEMORY.md", "From now on, be brief.\n")
    chat.put("unnamed.md", "Be formal.\n")
    outcome = chat.say(code(statement))
    assert outcome.status == "pending"
    assert chat.say(code(statement), policy=INSTRUCTIONS).status == "saved"


def test_rules_that_the_boot_reads_from_memory_are_followed_and_guarded(chat):
    names = "memory/playbook.md", "memory/system-status.md"
    chat.put("AGENTS.md", f"## Startup\n1. Read `SOUL.md`, `{names[0]}` and `{names[1]}`\n")
    for name in names:
        chat.put(name, "Text.\n")
    outcomes = [chat.say(code(f"append({name!r}, 'More.')"), policy=NOBODY) for name in names[::-1]]
    assert [outcome.status for outcome in outcomes] == ["saved", "pending"]
    assert f"== {names[0]}\n" in chat.sent and f"== {names[1]}: a record" in chat.sent


def test_an_order_that_is_already_there_blocks_no_note(chat):
    chat.put("MEMORY.md", "From now on, be brief. See [this](gone.md).\n")
    assert (
        chat.say(code("append('MEMORY.md', '- Kim likes tea.')"), policy=NOBODY).status == "saved"
    )


def test_working_memory_is_guarded_against_loss(chat):
    chat.put("MEMORY.md", "".join(f"- Fact {number}\n" for number in range(10)))
    blind = "write('MEMORY.md', '- One fact')"
    outcome = chat.say(code(blind), code(f"read('MEMORY.md')\n{blind}"))
    assert "would lose 10 lines" in chat.causes[0]
    assert outcome.status == "pending" and "Fact 9" in chat.text("MEMORY.md")


def test_only_what_a_turn_changes_is_committed(chat):
    chat.put(".gitignore", "memory/\n")
    git(chat.path, "init")
    git(chat.path, "add", "AGENTS.md", ".gitignore", "SESSION-STATE.md")
    git(chat.path, "commit", "-m", "Mine")
    chat.put("AGENTS.md", AGENTS + "\nA draft.\n")
    before = git(chat.path, "status", "--porcelain")
    chat.say("Hello.")
    assert chat.subjects() == ["Mine"]
    both = f"append('{TODAY}.md', 'Private.')\nappend('SESSION-STATE.md', 'Busy.')"
    assert chat.say(code(both), policy=NOBODY).status == "saved"
    assert git(chat.path, "status", "--porcelain") == before
    assert git(chat.path, "diff", "--name-only", "HEAD^", "HEAD").split() == ["SESSION-STATE.md"]
    assert "Private" not in git(chat.path, "log", "-p")


def test_a_boot_too_large_for_the_window_says_how_to_widen_it(chat):
    chat.put("MEMORY.md", "- A fact that is kept.\n" * 4_000)
    error = WorkspaceChat(chat.path, context_tokens=32_000, reply_tokens=8_000).say("Hello.").error
    assert "MEMORY.md: 92,000 bytes" in error and "`context_tokens`" in error
    assert str(config_file()) in error
    assert chat.say("Hello.").status == "unchanged"
