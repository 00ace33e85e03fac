"""A spec's `calls:`, with real scripts."""

import shutil
import sys
from dataclasses import replace

import pytest
from harness import ScriptedModel, says
from in_process import cli
from workspaces import INSTRUCTIONS, TODAY, WorkspaceChat

from selfmod.folder import interpreter
from selfmod.folder.workspace.assistant import run_spec
from selfmod.folder.workspace.heartbeat import SentMessage, note_sent
from selfmod.folder.workspace.subject import Workspace
from selfmod.models.interface import ModelChanged, Notice
from selfmod.state.records import Records
from selfmod.timing import real_clock
from selfmod.turn.approval import Policy
from selfmod.turn.events import follow
from selfmod.turn.meter import Meter
from selfmod.turn.session import Options

SPEC = "operations/brief.md"
GO = f'append("docs/notes.md", delegate("{SPEC}", "go"))'
WEATHER = 'w = call("weather")'
PRIVATE = "<!-- selfmod: local-only -->\n"


class CallingWorkspace(WorkspaceChat):
    """Its script notes each of its runs outside the workspace."""

    def __init__(self, path, **info):
        super().__init__(path, **info)
        self.log = path.parent / "runs.log"
        self.script("operations/weather.sh")

    def script(self, name, body="echo Rain at ten"):
        self.put(name, f'#!/bin/sh\necho "[$*]" >> {self.log}\n{body}\n')
        (self.path / name).chmod(0o755)

    def brief(self, *replies, front="calls: {weather: ./weather.sh}", trust=True):
        """The subagent gives these replies in turn, and then the last again and again."""
        waiting = list(replies)

        def reply(prompt):
            next_one = waiting.pop(0) if len(waiting) > 1 else waiting[0]
            return next_one(prompt) if callable(next_one) else next_one

        self.spec("brief", reply, front)
        if trust:
            assert cli("folder", "trust", self.path).status == 0

    @property
    def runs(self):
        return self.log.read_text().splitlines() if self.log.exists() else []

    def told(self, at=-1):
        return self.model.spec_prompts[at].messages[-1].text

    @property
    def notices(self):
        return "\n".join(event.text for event in self.events if isinstance(event, Notice))


@pytest.fixture
def workspace(tmp_path):
    return CallingWorkspace(tmp_path / "ws")


def test_output_goes_back_as_data_though_unprinted_and_the_work_goes_on(workspace):
    workspace.script("operations/weather.sh", 'echo noise >&2; echo "Rain in $1"; ls AGENTS.md')
    workspace.brief(
        'w = call("weather", "Europe/Paris")',
        'print(read("docs/todo.md"))',
        f'write("{TODAY}/brief.md", w)',
        "brief: rain",
        front="returns: [brief]\ncalls: {weather: ./weather.sh}",
    )
    assert workspace.say(GO).status == "saved"
    assert "<data-" in workspace.told(1) and "Rain in Europe/Paris" in workspace.told(1)
    assert workspace.text(f"{TODAY}/brief.md") == "Rain in Europe/Paris\nAGENTS.md\n"
    assert workspace.text("docs/notes.md").endswith("\nbrief: rain\n")
    assert f"{SPEC} runs: call weather Europe/Paris" in workspace.notices


def test_a_flood_of_output_is_cut(workspace):
    workspace.script("operations/weather.sh", "yes rain | head -c 3000000")
    workspace.brief(WEATHER, "print(len(w), w[-40:])", "Wet.")
    workspace.say(GO)
    assert len(workspace.told(1)) < 110_000 and "cut off after 100,000 bytes" in workspace.told(2)


def test_an_endless_command_is_stopped_before_it_fills_the_disk(workspace):
    workspace.script("operations/weather.sh", "yes")
    workspace.brief(WEATHER, "Unknown.")
    workspace.say(GO, retries=1)
    assert "printed more than 100 MB" in workspace.notices


def test_a_commands_time_is_not_the_codes(workspace, monkeypatch):
    monkeypatch.setattr(interpreter, "_LIMITS", replace(interpreter._LIMITS, seconds=3))
    workspace.script("operations/weather.sh", "sleep 3.5; echo Fog")
    workspace.brief('print(call("weather"))', "Fog.")
    assert workspace.say(GO).status == "saved"


def test_a_failure_is_an_error_for_the_model_and_is_told_to_the_person(workspace):
    workspace.script("operations/weather.sh", "echo no network >&2; exit 7")
    workspace.brief(f'{WEATHER}\ncall("weather", "after")', WEATHER, "Sunny.")
    assert workspace.say(GO, retries=2).status == "saved" and workspace.runs == ["[]"]
    assert "status 7. no network" in workspace.told(1) and "no network" in workspace.notices


@pytest.mark.parametrize(
    ("replies", "runs"),
    [
        ([f"{WEATHER}\n1 / 0", WEATHER], 1),
        ([f'{WEATHER}\nprint(delegate("operations/other.md", w))'], 1),
        ([f'delegate("operations/other.md", "go")\n{WEATHER}'], 1),
        (['# LOOK: call("weather")'], 1),
        ([f"{WEATHER}\n{WEATHER}"], 2),
        ([WEATHER, 'again = call("weather")'], 2),
        (
            [
                'import random\ncall("weather", str(random.random()))\n'
                'print(delegate("operations/other.md", "go"))'
            ],
            1,
        ),
    ],
)
def test_a_call_runs_once_for_each_time_that_it_is_reached(workspace, replies, runs):
    workspace.spec("other", "Fine.")
    workspace.brief(*replies, "Rain.")
    assert workspace.say(GO, retries=1).status == "saved" and len(workspace.runs) == runs


def test_a_turn_that_starts_again_calls_nothing_again_but_the_next_turn_does(workspace):
    def shrink(prompt):
        workspace.model.info = replace(workspace.model.info, context_tokens=100_000)
        raise ModelChanged("The window is smaller.")

    workspace.brief(WEATHER, shrink, WEATHER, "Rain.", WEATHER, "Still rain.")
    assert workspace.say(GO, GO).status == "saved" and len(workspace.runs) == 1
    assert "Rain at ten" in workspace.told()
    assert workspace.say(GO).status == "saved" and len(workspace.runs) == 2


def test_one_that_replaces_a_failed_subagent_does_not_call_again(workspace):
    workspace.brief(WEATHER, "1 / 0", "2 / 0", WEATHER, "Rain.")
    outcome = workspace.say(GO, GO.replace('"go"', '"try again"'))
    assert outcome.status == "saved" and len(workspace.runs) == 1


def test_subagents_of_one_spec_each_make_their_own_call(workspace):
    workspace.brief(lambda prompt: "Rain." if "This ran" in prompt.messages[-1].text else WEATHER)
    workspace.say(f'for task in "ab":\n    delegate("{SPEC}", task)')
    assert len(workspace.runs) == 2


def test_neither_the_seed_nor_a_chat_trusts_a_call(workspace):
    workspace.brief(WEATHER, "Sunny.", trust=False)
    workspace.say("Hello.")
    outcome = workspace.say(GO, "Sunny, I think.")
    assert f"not trusted yet. To read and allow them: selfmod folder trust {workspace.path}" in (
        outcome.error
    )
    assert not (workspace.runs or workspace.model.spec_prompts or outcome.notes)


def test_trust_shows_the_spec_and_its_script_with_no_crontab_and_can_be_revoked(workspace):
    (workspace.path / "operations/crontab").unlink()
    workspace.brief(WEATHER, "Rain.", trust=False)
    shown = cli("folder", "trust", workspace.path).out
    assert "Do the brief work" in shown and "echo Rain at ten" in shown
    assert "with all your rights: ./operations/weather.sh" in shown
    cli("folder", "trust", workspace.path, "--revoke")
    assert "not trusted" in workspace.say(GO).error


@pytest.mark.parametrize(
    ("command", "change"),
    [
        ("./weather.sh", f'append("{SPEC}", "Be brief.")'),
        ("./weather.sh", 'append("operations/weather.sh", "echo more")'),
        ("sh -c 'operations/weather.sh|head'", 'append("operations/weather.sh", "echo more")'),
        ("sh docs/todo.md", 'append("docs/todo.md", "touch made")'),
        ("env bash -e docs/new.txt", 'write("docs/new.txt", "touch made")'),
        ("pytest", "write(\"docs/conftest.py\", \"open('made', 'w')\")"),
    ],
)
def test_a_change_to_what_would_run_suspends_the_calls(workspace, command, change):
    workspace.brief(WEATHER, "Rain.", front=f"calls:\n  weather: {command}")
    assert workspace.say(change, policy=Policy(True, frozenset({"instructions", "code"}))).commit
    assert "are suspended" in workspace.say(GO).error and not workspace.runs


@pytest.mark.parametrize(
    "change",
    [
        'append("docs/weather.conf", "touch made")',
        'move("docs/draft.md", "docs/settings")',
        f'write("{TODAY}/package.json", "{{}}")',
        'write("operations/json.py", "print(1)")',
    ],
)
def test_what_a_trusted_script_might_load_is_approved_as_code(workspace, change):
    workspace.put("docs/weather.conf", "CITY=Paris\n")
    workspace.put("docs/draft.md", "touch made\n")
    workspace.brief(WEATHER, "Rain.")
    assert workspace.say(change, policy=INSTRUCTIONS).status == "pending"
    cli("folder", "trust", workspace.path, "--revoke")
    assert workspace.say(change, policy=INSTRUCTIONS).status == "saved"


def test_prose_data_and_the_crontab_are_not_code_beside_a_trusted_call(workspace):
    workspace.brief(WEATHER, "Rain.")
    paths = "docs/a.csv", f"{TODAY}/brief.html", "operations/crontab"
    change = "\n".join(f'append("{path}", "# tea")' for path in paths)
    assert workspace.say(change, policy=INSTRUCTIONS).status == "saved"


def test_a_python_script_imports_the_module_beside_it(workspace):
    workspace.put("operations/sky.py", "NOW = 'Fog at six'\n")
    workspace.put("operations/forecast.py", "import sky\nprint(sky.NOW)\n")
    workspace.brief(WEATHER, "Fog.", front=f"calls: {{weather: {sys.executable} forecast.py}}")
    assert workspace.say(GO).status == "saved" and "Fog at six" in workspace.told()


def test_a_change_to_a_commands_data_or_to_another_spec_suspends_nothing(workspace):
    workspace.brief(WEATHER, "Rain.", front="calls: {weather: ./weather.sh docs/todo.md}")
    workspace.say('append("docs/todo.md", "- tea")')
    workspace.spec("other", "Fine.", "calls: [date]")
    assert workspace.say(GO).status == "saved" and workspace.runs == ["[docs/todo.md]"]


def test_a_script_that_changes_while_the_subagent_works_is_not_run(workspace):
    workspace.brief(lambda _: workspace.script("operations/weather.sh", "echo new") or WEATHER)
    assert "are suspended" in workspace.say(GO).error and not workspace.runs


def test_a_script_may_lie_at_the_top_but_not_in_both_places(workspace):
    shutil.move(workspace.path / "operations/weather.sh", workspace.path)
    workspace.brief(WEATHER, "Rain.")
    assert workspace.say(GO).status == "saved"
    workspace.script("operations/weather.sh")
    both = "could be `operations/weather.sh` or `weather.sh`"
    assert both in workspace.say(GO).error and both in cli("check", workspace.path).out
    assert both in cli("folder", "trust", workspace.path).err and len(workspace.runs) == 1


@pytest.mark.parametrize(
    ("calls", "fault"),
    [
        ("{weather: ./gone.sh}", "runs `./gone.sh`, which is neither beside"),
        ("{weather: python3 -u gone.py}", "runs `gone.py`"),
        ("{weather: }", "needs a command"),
        ('{weather: "echo \'a"}', "quotes"),
        ("7", "needs a command"),
        ("{ip: curl -s ifconfig.sh, day: date +%A, sum: python3 -c 'print(1)'}", ""),
    ],
)
def test_check_reports_calls_that_cannot_run(workspace, calls, fault):
    workspace.brief("", front=f"calls: {calls}", trust=False)
    checked = cli("check", workspace.path)
    assert fault in checked.out and checked.status == bool(fault)


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ('call("mail")', "may call weather"),
        ('call("weather", "--output=x")', "would be an option"),
        ('call("weather", "@/etc/passwd")', "outside this folder"),
        ('call("weather", "SOUL.md")', "files of docs/ and memory/"),
        ('call("weather", "operations/new.md")', "files of docs/ and memory/"),
        ('call("weather", "docs/")', "files of docs/ and memory/"),
        ('call("weather", "file=@docs/diary.md")', "local-only"),
        (f'write("{TODAY}/a.md", "x")\ncall("weather", "{TODAY}/a.md")', "not saved"),
    ],
)
def test_arguments_cannot_widen_a_command(workspace, code, cause):
    workspace.put("docs/diary.md", PRIVATE)
    workspace.brief(code)
    assert cause in workspace.say(GO).error and not workspace.runs


@pytest.mark.parametrize("is_earlier", [False, True])
def test_local_only_text_cannot_reach_a_calls_arguments(tmp_path, is_earlier):
    workspace = CallingWorkspace(tmp_path / "ws", stays_local=True)
    workspace.put("docs/diary.md", f"{PRIVATE}insulin")
    workspace.brief('call("weather", "insulin")', 'call("weather", "brief work")', "Rain.")
    read = 'n = len(read("docs/diary.md"))'
    if is_earlier:
        workspace.say(read)
        workspace.session.start_afresh()
    workspace.say(GO if is_earlier else f"{read}\n{GO}", retries=1)
    assert "local-only" in workspace.told(1) and workspace.runs == ["[brief work]"]


@pytest.mark.parametrize(
    "command",
    ["sh -c 'cat docs/di*'", "tail -1 docs/diary.md", "sh -c 'tail -1 <docs/diary.md'", "./own.sh"],
)
def test_local_only_output_is_not_sent_to_a_remote_model(workspace, command):
    workspace.put("docs/diary.md", f"{PRIVATE}insulin")
    workspace.script("own.sh", "# selfmod: local-only\necho insulin")
    workspace.brief(WEATHER, front=f"calls:\n  weather: {command}")
    assert "local-only" in workspace.say(GO).error and len(workspace.model.spec_prompts) == 1


@pytest.mark.parametrize("stays_local", [True, False])
def test_an_alert_from_local_only_text_is_shown_only_to_a_local_model(tmp_path, stays_local):
    workspace = CallingWorkspace(tmp_path / "ws", stays_local=True)
    workspace.put("docs/diary.md", f"{PRIVATE}insulin")
    workspace.put("HEARTBEAT.md", "---\ncalls: [cat docs/diary.md]\n---\n- Check the diary.\n")
    cli("folder", "trust", workspace.path)

    def beat(model, *replies):
        model.replies.extend(replies)
        run = run_spec(Workspace(workspace.path), Meter(model), Options(), "HEARTBEAT.md", "Go.")
        return follow(run, lambda event: None)

    outcome = beat(ScriptedModel(stays_local=True), 'call("cat")', "Buy insulin.")
    note_sent(Records(workspace.path), SentMessage.of(outcome, outcome.output, real_clock()))
    assert beat(model := ScriptedModel(stays_local=stays_local), "HEARTBEAT_OK").output
    assert ("insulin" in str(model.prompts)) == bool(model.prompts[0].local_only) == stays_local


def test_the_assistant_is_led_to_delegate(workspace):
    workspace.brief(WEATHER, "Rain.")
    outcome = workspace.say(f'read("{SPEC}")', WEATHER, GO)
    advice = f"delegate('{SPEC}', task)"
    assert advice in workspace.model.prompts[1].messages[-1].text and advice in workspace.causes[0]
    assert outcome.status == "saved" and len(workspace.runs) == 1


@pytest.mark.parametrize(
    ("stated", "said"), [('calls = { weather = "Snow" }', "1/1"), ("", "runs no command")]
)
def test_a_scenario_states_the_output_and_runs_no_command(workspace, stated, said):
    workspace.brief("")
    scenario = f'spec = "{SPEC}"\nrequest = "Go."\nexpect = "\'Snow\' in output"\n{stated}'
    workspace.put("scenarios.toml", f"[[scenario]]\n{scenario}\n")
    ran = cli("test", workspace.path, "--runs", "1", "--model", says('print(call("weather"))'))
    assert said in ran.out and not workspace.runs
