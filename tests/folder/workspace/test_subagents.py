import threading
from dataclasses import replace

import pytest
from harness import ANYTHING, YES, says
from in_process import cli
from workspaces import INSTRUCTIONS, TODAY, WorkspaceChat

from selfmod.folder.workspace.assistant import run_spec
from selfmod.models.interface import ModelChanged, Notice
from selfmod.turn.events import follow
from selfmod.turn.session import Options


@pytest.fixture
def workspace(tmp_path):
    return WorkspaceChat(tmp_path / "ws")


def test_only_the_task_goes_in_and_only_the_result_comes_out(workspace):
    workspace.spec(
        "sum", 'secret = "private thought"\nprint("total: 7")', "expects: [items]\nreturns: [total]"
    )
    outcome = workspace.say(
        'r = delegate("operations/sum.md", {"items": "3 and 4"})\nappend("docs/notes.md", r.upper())',
        request="my own words",
    )
    assert (
        outcome.commit and "TOTAL: 7" in workspace.text("docs/notes.md") and outcome.attempts == 2
    )
    seen = "".join(message.text for message in workspace.model.spec_prompts[0].messages)
    assert "items: 3 and 4" in seen and "Do the sum work" in seen
    assert "my own words" not in seen and "Be brief" not in seen
    workspace.say("Hello.")
    assert "private thought" not in workspace.sent


@pytest.mark.parametrize("is_scheduled", [False, True])
def test_a_window_that_a_subagent_learns_starts_the_turn_again(workspace, is_scheduled):
    model = workspace.model

    def reply(prompt):
        if model.info.context_tokens > 100_000:
            model.info = replace(model.info, context_tokens=100_000)
            raise ModelChanged("The window is smaller.")
        return 'append("docs/notes.md", "once")'

    workspace.spec("note", reply, "modifies: [docs/]")
    if is_scheduled:
        session, options = workspace.session, Options(policy=YES)
        run = run_spec(session.subject, session.meter, options, "operations/note.md", "go")
        outcome = follow(run, workspace.events.append)
    else:
        outcome = workspace.say('delegate("operations/note.md", "go")')
    assert (outcome.status, workspace.text("docs/notes.md").count("once")) == ("saved", 1)
    assert Notice("The window is smaller.", restart=True) in workspace.events


def test_several_run_at_once_and_their_appends_combine(workspace):
    together = threading.Barrier(3, timeout=60)

    def note(prompt):
        together.wait()
        return f'append("{TODAY}/log.md", "{prompt.messages[-1].text[-1]}")\nprint("done")'

    workspace.spec("note", note)
    outcome = workspace.say('for letter in "abc":\n    delegate("operations/note.md", letter)')
    assert outcome.commit and workspace.text(f"{TODAY}/log.md") == "a\nb\nc\n"


def test_they_cannot_overwrite_each_other(workspace):
    workspace.spec("one", f'write("{TODAY}/out.md", "one")')
    workspace.spec("two", f'write("{TODAY}/out.md", "two")')
    outcome = workspace.say(
        'delegate("operations/one.md", "go")\ndelegate("operations/two.md", "go")'
    )
    assert (
        "operations/two.md would overwrite" in outcome.error
        and not (workspace.path / TODAY).exists()
    )


def test_a_later_one_sees_the_work_of_an_earlier(workspace):
    workspace.spec("one", f'write("{TODAY}/out.md", "first")\nprint("ok")')
    workspace.spec("two", f'print(read("{TODAY}/out.md") + "!")')
    assert (
        workspace.say(
            'if "ok" in delegate("operations/one.md", "go"):\n    print(delegate("operations/two.md", "go"))'
        ).output
        == "first!\n"
    )


@pytest.mark.parametrize(
    ("front", "reply", "cause"),
    [
        (
            "modifies: [docs/reports/]",
            'append("docs/todo.md", "x")',
            "may modify only docs/reports/",
        ),
        ("", 'append("SOUL.md", "x")', "may modify only memory/"),
        ("expects: [topic]", "print(1)", "expects a line `topic: ...`"),
        ("returns: [total]", "print(1)", "returns a line `total: ...`"),
        ("budget: {tokens: 50}", "print(1)", "more than the 50 tokens"),
        ("budget: {depth: 0}", 'delegate("operations/job.md", "again")', "allows a depth of 0"),
        ("", 'delegate("operations/job.md", "again")', "allows a depth of 2"),
        ("modifies: [docs/reports/]", 'move("docs/todo.md", "docs/reports/")', "may modify only"),
        ("modifies: [docs/reports/]", 'write("docs/reports/../x.md", "x")', "may modify only"),
        ("budget: lots", "print(1)", "`budget` takes"),
        ("modifies: [", "print(1)", "front matter"),
        ("", 'write("memory/flat.md", "x")', "flat-memory"),
    ],
)
def test_scope_contract_and_budget_are_enforced(workspace, front, reply, cause):
    workspace.spec("job", reply, front)
    outcome = workspace.say('delegate("operations/job.md", "go")', policy=ANYTHING)
    assert outcome.status == "failed" and cause in outcome.error and workspace.is_clean()


def test_one_whose_model_never_answers_is_dropped(workspace):
    released = threading.Event()
    workspace.spec(
        "job",
        lambda prompt: released.wait(60) and f'write("{TODAY}/late.md", "x")',
        "budget: {seconds: 1}",
    )
    outcome = workspace.say('delegate("operations/job.md", "go")')
    released.set()
    assert "past the 1 second" in outcome.error and workspace.is_clean()


def test_delegating_lends_no_authority(workspace):
    workspace.spec(
        "wide",
        'append("docs/todo.md", "- x")\nappend("SOUL.md", "x")',
        "modifies: [docs/, SOUL.md]",
    )
    workspace.spec("narrow", 'delegate("operations/wide.md", "go")', "modifies: [memory/]")
    assert (
        "narrow.md may modify only memory/"
        in workspace.say('delegate("operations/narrow.md", "go")').error
    )
    assert workspace.say('delegate("operations/wide.md", "go")').status == "pending"
    assert "is not a spec" in workspace.say('delegate("docs/todo.md", "go")').error


BRIEF = 'write(f"memory/{today}/brief.md", "name")\nprint("brief: your name")'


def test_scenarios_run_on_a_scratch_copy(workspace):
    ran = cli("test", workspace.path, "--runs", "1", "--retries", "0", "--model", says(BRIEF))
    assert (
        ran.status == 1
        and "0/1     I have to renew" in ran.out
        and "1/1     Give today's" in ran.out
    )
    assert "`'passport' in read('docs/todo.md').lower()` does not hold" in ran.out
    assert (
        workspace.is_clean()
        and len(workspace.subjects()) == 1
        and not (workspace.path / TODAY).exists()
    )


def test_a_scenario_fails_on_a_change_that_it_does_not_list(workspace):
    ran = cli(
        "test",
        workspace.path,
        "--runs",
        "1",
        "--reaching",
        "SOUL.md",
        "--model",
        says('append("docs/todo.md", "passport")\nappend("USER.md", "x")'),
    )
    assert "`USER.md` changed" in ran.out and "0 of 1 scenario run" in ran.out


def test_a_change_to_a_spec_offers_the_scenarios_that_reach_it(workspace):
    brief = "operations/morning-brief/README.md"
    (hint,) = workspace.say(f'append("{brief}", "Be cheerful.")', policy=INSTRUCTIONS).hints
    assert hint.startswith("2 scenarios") and hint.endswith(f"--reaching {brief}")
    (hint,) = workspace.say('append("SOUL.md", "Smile.")', policy=INSTRUCTIONS).hints
    assert hint.startswith("1 scenario ")
    assert workspace.say('append("docs/todo.md", "- tea")').hints == ()


@pytest.mark.parametrize(
    ("front", "replies"),
    [
        ("", ['print(read("docs/todo.md"))', f'append("{TODAY}/a.md", "x")\nprint(1)', "sum: 7"]),
        ("", [f'I note it.\n```python\nappend("{TODAY}/a.md", "x")\n```', "sum: 7"]),
        ("returns: [sum]", [f'append("{TODAY}/a.md", "x")', "It is 7.", "sum: 7"]),
        ("returns: [sum]", [f'append("{TODAY}/a.md", "x")\nprint("sum:", 7)']),
        (
            "returns: [sum]",
            [f'append("{TODAY}/a.md", "x")\nprint(read("docs/old.md"))', "Seven.", "sum: 7"],
        ),
    ],
)
def test_a_subagent_takes_steps_until_it_gives_its_result(workspace, front, replies):
    waiting = list(replies)
    workspace.put("docs/old.md", "sum: 6\n")
    workspace.spec("job", lambda _: waiting.pop(0), front)
    outcome = workspace.say('print(delegate("operations/job.md", "go"))', "Ok.")
    assert (outcome.output, waiting) == ("sum: 7\n", [])
    assert workspace.text(f"{TODAY}/a.md") == "x\n"


def test_a_long_result_is_not_cut(workspace):
    replies = ["short", "word " * 5_000]
    workspace.spec("report", lambda _: replies.pop())
    workspace.say('append("docs/notes.md", delegate("operations/report.md", "go"))', retries=1)
    assert workspace.text("docs/notes.md").endswith("short\n")
    assert "20,000 characters" in workspace.model.spec_prompts[-1].messages[-1].text
