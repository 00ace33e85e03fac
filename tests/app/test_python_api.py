"""The Python API, as its users call it."""

import importlib.util
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ADD_EGGS, BASE, WITH_EGGS, git, load, says
from in_process import cli
from model_server import ScriptedServer

import selfmod
from selfmod.models.command import CommandModel
from selfmod.program.locate import create
from selfmod.turn import pending

CHECKOUT = Path(__file__).parents[2]
EXAMPLE = re.search(
    r"```python\n(.*?)```", (CHECKOUT / "docs/scripting.md").read_text(), re.DOTALL
)[1]
VALUES = """
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from zoneinfo import ZoneInfo

class Colour(Enum):
    RED = 1

@dataclass(frozen=True)
class Spot:
    x: int
    colour: Colour

same = [None, True, 1, 1.0, "1", b"\\x00", Decimal("4.50"), (1, [2]), {3}, frozenset({4}), {(5,): {}}]
times = [date(2025, 3, 31), time(18, 0), timedelta(days=-1, seconds=5), datetime(2025, 1, 2, tzinfo=timezone.utc)]
zoned = datetime(2025, 10, 26, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris"))
spots = {Spot(1, Colour.RED): Spot(2, Colour.RED)}
"""


def test_the_example_prints_what_it_says_and_nothing_else(monkeypatch, capfd):
    create("money", "expenses")
    reply = 'expenses.append(Expense(date.today(), Decimal("4.50"), "food", "coffee"))'
    with ScriptedServer(reply) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        exec(EXAMPLE, {})
    assert capfd.readouterr() == ("".join(re.findall(r"  # (.*\n)", EXAMPLE)), "")


@pytest.mark.skipif(not importlib.util.find_spec("mypy"), reason="needs the lint extra")
def test_the_example_type_checks_and_a_mistake_does_not(tmp_path):
    (tmp_path / "example.py").write_text(EXAMPLE + "money.ask(1)\n")
    # Only the API's own modules are read: all that they import would take a minute.
    (tmp_path / "mypy.ini").write_text(
        f"[mypy]\nstrict = True\nmypy_path = {CHECKOUT}\n"
        "[mypy-selfmod.*]\nfollow_imports = skip\n"
        "[mypy-selfmod,selfmod.app.api,selfmod.errors]\nfollow_imports = silent\n"
    )
    command = [sys.executable, "-m", "mypy", "example.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    [error] = re.findall("error: (.*)", done.stdout)
    assert error.startswith('Argument 1 to "ask" of "Program"')


def test_importing_selfmod_loads_none_of_it():
    check = "import selfmod, sys; print([m for m in sys.modules if m.startswith('selfmod.')])"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "[]\n"
    assert all(getattr(selfmod, name) for name in selfmod.__all__)
    assert not hasattr(selfmod, "Session")


def test_data_is_plain(chat_with):
    data, real = selfmod.Program(chat_with(VALUES).path).data(), load(VALUES)
    for name in ("same", "times", "zoned"):
        assert repr(data[name]) == repr(real[name])
    assert data["spots"] == {(1, "Colour.RED"): {"x": 2, "colour": "Colour.RED"}}


def test_nothing_is_approved_by_default(program):
    program.write_text(BASE.replace("print(len(groceries))", "groceries.clear()"))
    with selfmod.Program(program, model=says(ADD_EGGS)) as memory:
        assert memory.history() == []
        asked = memory.ask("add eggs")
        assert (asked.status, asked.commit, bool(asked.pending)) == ("pending", None, True)
    assert selfmod.Program(program, yes=True).run("count").status == "pending"
    assert memory.data()["groceries"] == ["apples", "milk"]
    cleared = selfmod.Program(program, allow=["loss"]).run("count")
    [last] = memory.history(limit=1)
    assert (last.number, last.commit, last.request) == (2, cleared.commit, "run count")
    assert memory.data()["groceries"] == []


def test_closing_stops_the_model_and_the_waiting_processes(program, monkeypatch):
    closed = []
    monkeypatch.setattr(CommandModel, "close", lambda model: closed.append(model))
    with selfmod.Program(program, model=says(ADD_EGGS), yes=True) as memory:
        assert memory.ask("add eggs").changes[0] == '+ groceries: "eggs"'
        memory._loaded.runner.get_ready()
        waiting = [child.process for child in memory._loaded.runner._started]
    assert (len(closed), program.read_text()) == (1, WITH_EGGS)
    assert None not in [process.poll() for process in waiting]


def test_errors(program):
    memory = selfmod.Program(program, model="cmd:false")
    for work, cause in [
        (lambda: selfmod.Program("missing"), "no program at"),
        (lambda: selfmod.Program(program, allow="loss"), "a list of these kinds"),
        (lambda: memory.run("nothing"), "no command `nothing`"),
        (lambda: memory.ask(" "), "empty"),
    ]:
        with pytest.raises(selfmod.SetupError, match=cause):
            work()
    with memory, pytest.raises(selfmod.SelfmodError, match="exited with status 1"):
        memory.ask("add eggs")


def test_without_confinement_the_program_is_not_even_loaded(program, tmp_path, monkeypatch):
    program.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\n")
    memory = selfmod.Program(program)
    monkeypatch.setattr(sys, "platform", "plan9")
    for work in (
        memory.data,
        memory.undo,
        memory.sync,
        memory.pending,
        lambda: memory.approve("a"),
    ):
        with pytest.raises(selfmod.SetupError, match="no confinement"):
            work()
    assert not (tmp_path / "ran").exists()


def proposed(program, reply):
    """The ID of a proposal that is left pending."""
    with selfmod.Program(program, model=says(reply)) as memory:
        return memory.ask("change it").pending


def recording(prompt, reply="Fine."):
    """A model that keeps its latest prompt in a file."""
    return f"cmd:sh -c 'cat > {prompt}; echo {reply}'"


@pytest.fixture
def remote(tmp_path):
    git(tmp_path, "init", "--bare", "remote.git")
    return tmp_path / "remote.git"


def test_attachments_go_with_one_request(program, tmp_path, home):
    (home / "list.txt").write_text("quinces")
    (note := tmp_path / "note.txt").write_text("medlars")
    with selfmod.Program(program, model=recording(prompt := tmp_path / "prompt")) as memory:
        assert memory.ask("read these", attach=["~/list.txt", note]).notes == ("Fine.",)
    assert "quinces" in prompt.read_text() and "medlars" in prompt.read_text()


def test_with_an_attachment_flags_approve_only_data(program, tmp_path):
    (note := tmp_path / "note.txt").write_text("Add a command.")
    model = says("def hello():\n    print('hi')")
    with selfmod.Program(program, model=model, allow=["code"]) as memory:
        assert memory.ask("do as it says", attach=[note]).status == "pending"


def test_a_bad_attachment_sends_nothing_then_or_later(program, tmp_path):
    (note := tmp_path / "note.txt").write_text("medlars")
    (private := tmp_path / "diary.md").write_text("selfmod: local-only\nsecret")
    with selfmod.Program(program, model=recording(prompt := tmp_path / "prompt")) as memory:
        for attach, cause in [
            (str(note), "a list of paths"),
            (note, "a list of paths"),
            ([note, tmp_path / "missing"], "No such file"),
            ([note, tmp_path], "it is a folder"),
            ([note, private], "local-only"),
        ]:
            with pytest.raises(selfmod.SetupError, match=cause):
                memory.ask("read it", attach=attach)
        assert not prompt.exists()
        memory.ask("hello")
    assert "medlars" not in prompt.read_text()


def test_undo_takes_a_version_in_any_form(chat):
    for item in "abcd":
        chat.say(f"todos.append({item!r})")
    with selfmod.Program(chat.path, allow=["loss"]) as memory:
        _, c, b, _, _ = memory.history()
        assert memory.undo().changes == ('- todos: "d"',)
        assert memory.undo(2).changes == ('- todos: "a"',)
        assert memory.undo(b).changes == ('- todos: "b"',)
        assert memory.undo(c.commit[:12]).status == "saved"
        assert chat.text == BASE
        again = memory.undo(b)
        assert again.status == "unchanged" and "Nothing is left to undo" in again.notes[0]
        assert memory.undo(to=b).commit == memory.history(1)[0].commit
        assert memory.data()["todos"] == ["call dentist", "a", "b"]


def test_an_undo_needs_approval_like_any_change(chat):
    chat.say(ADD_EGGS)
    with selfmod.Program(chat.path) as memory:
        waiting = memory.undo()
        assert (waiting.status, chat.text) == ("pending", WITH_EGGS)
        assert (memory.approve(waiting.pending).status, chat.text) == ("saved", BASE)


def test_an_undo_that_cannot_be_made(chat):
    chat.say("rent = 900")
    chat.say("rent += 50")
    with selfmod.Program(chat.path, allow=["loss"]) as memory:
        for arguments, cause in [
            ({"version": 2, "to": 1}, "not both"),
            ({"version": 0}, "no version 0"),
            ({"to": 9}, "no version 9"),
            ({"version": None}, "not None"),
            ({"to": None}, "not None"),
            ({"version": ""}, "not a version"),
            ({"version": -1}, "not a version"),
        ]:
            with pytest.raises(selfmod.SetupError, match=cause):
                memory.undo(**arguments)
        with pytest.raises(selfmod.SelfmodError, match="Later work depends on"):
            memory.undo(2)
        assert len(memory.history()) == 3


def test_sync_sends_and_takes_in_and_leaves_a_loss_pending(program, remote):
    with selfmod.Program(program) as here:
        first = here.sync(remote)
        assert (first.status, first.sent, first.remote) == ("unchanged", 1, str(remote))
        cli("sync", "there", remote, "--allow", "code,instructions")
        with selfmod.Program("there", model=says(ADD_EGGS), yes=True) as there:
            there.ask("add eggs")
            assert there.sync().sent == 1
            assert (here.sync().status, program.read_text()) == ("saved", WITH_EGGS)
            there.approve(proposed(there.path, "groceries.clear()"))
            there.sync()
        waiting = here.sync()
        assert (waiting.status, program.read_text()) == ("pending", WITH_EGGS)
        assert isinstance(here.approve(waiting.pending), selfmod.SyncResult)
        assert (here.data()["groceries"], here.pending()) == ([], [])


def test_a_sync_that_cannot_be_made(chat_with, remote, tmp_path):
    chat = chat_with("rent = 900\n")
    with selfmod.Program(chat.path) as here:
        for named in (None, "", "--upload-pack=x"):
            with pytest.raises(selfmod.SetupError, match="Say where to sync"):
                here.sync(named)
        with pytest.raises(selfmod.SelfmodError, match="nowhere"):
            here.sync(tmp_path / "nowhere")
        here.sync(remote)
        cli("sync", "there", remote)
        with selfmod.Program("there") as there:
            there.path.write_text("rent = 950\n")
            there.sync()
        chat.path.write_text("rent = 800\n")
        with pytest.raises(selfmod.SelfmodError, match="here 800, there 950"):
            here.sync()
    assert chat.text == "rent = 800\n"


def test_after_a_sync_the_model_is_not_sent_what_was_forgotten_elsewhere(chat, remote, tmp_path):
    chat.say('todos.append("call Quimby")')
    chat.say("todos.pop()")
    model = recording(prompt := tmp_path / "prompt")
    with selfmod.Program(chat.path, model=model, allow=["loss"]) as here:
        here.sync(remote)
        here.ask("who is Quimby?")
        cli("sync", "there", remote, "--allow", "code,instructions")
        cli("forget", "there", "Quimby", "--allow", "loss")
        with selfmod.Program("there", allow=["loss"]) as there:
            assert there.sync().replaced
        here.sync()
        here.ask("hello")
    assert "Quimby" not in prompt.read_text()


def test_what_is_pending_is_listed_approved_and_rejected(program):
    code = "def count():\n    print(0)"
    identifiers = proposed(program, ADD_EGGS), proposed(program, f"{code}\n# CHANGES: count")
    with selfmod.Program(program) as memory:
        eggs, command = memory.pending()
        assert (eggs.id, command.id) == identifiers
        assert (eggs.request, eggs.changes, eggs.needs) == (
            "change it",
            ('+ groceries: "eggs"',),
            set(),
        )
        assert (command.code, command.needs, command.unrun) == ((code,), {"code"}, False)
        memory.reject(command)
        assert memory.approve(eggs).commit == memory.history(1)[0].commit
        assert (memory.pending(), program.read_text()) == ([], WITH_EGGS)
        for decide in (memory.approve, memory.reject):
            for wrong, cause in [
                (eggs, "is pending"),
                ("../config", "is pending"),
                (None, "its ID"),
            ]:
                with pytest.raises(selfmod.SetupError, match=cause):
                    decide(wrong)


def test_another_programs_proposal_is_neither_listed_nor_decided(program):
    identifier = proposed(program, ADD_EGGS)
    create("other")
    with selfmod.Program("other", yes=True) as other:
        assert other.pending() == []
        for decide in (other.approve, other.reject):
            with pytest.raises(selfmod.SetupError, match=re.escape(f"is for {program}")):
                decide(identifier)
    assert (pending.identifiers(), program.read_text()) == ([identifier], BASE)


def test_a_proposal_that_would_do_something_else_by_now_waits_again(program):
    identifier = proposed(program, "del groceries[0]")
    program.write_text(BASE.replace('["apples"', '["tea", "apples"'))
    with selfmod.Program(program, allow=["loss"]) as memory:
        again = memory.approve(identifier)
        assert (again.status, again.changes) == ("pending", ('- groceries: "tea"',))
        assert [waiting.id for waiting in memory.pending()] == [again.pending] != [identifier]


def test_a_failed_approval_stays_listed_whatever_is_saved_next(program):
    identifier = proposed(program, 'groceries.remove("milk")')
    program.write_text(BASE.replace(', "milk"', ""))
    with selfmod.Program(program, model=says(ADD_EGGS), yes=True) as memory:
        with pytest.raises(selfmod.SelfmodError, match=f"Reject {identifier}"):
            memory.approve(identifier)
        assert memory.ask("add eggs").status == "saved"
        assert [waiting.id for waiting in memory.pending()] == [identifier]


def test_an_interrupted_approval_is_not_saved_twice(program):
    entry = pending.read(proposed(program, ADD_EGGS))
    with selfmod.Program(program) as memory:
        memory.approve(entry.id)
        pending.add(entry.program, entry.proposal, entry.id)
        assert memory.approve(entry.id).notes == ("That was saved already.",)
        assert (memory.pending(), program.read_text()) == ([], WITH_EGGS)


def test_approving_unrun_code_runs_it_and_its_changes_wait_in_turn(program, monkeypatch):
    with monkeypatch.context() as unconfined:
        unconfined.setattr(sys, "platform", "plan9")
        assert cli("ask", program, "add eggs", "--model", says(ADD_EGGS), "--yes").status == 3
    with selfmod.Program(program, yes=True) as memory:
        [unrun] = memory.pending()
        assert (unrun.unrun, unrun.code, unrun.changes) == (True, (ADD_EGGS,), ())
        ran = memory.approve(unrun)
        assert (ran.status, program.read_text()) == ("pending", BASE)
        assert (memory.approve(ran.pending).status, program.read_text()) == ("saved", WITH_EGGS)


def test_an_effect_is_listed_with_its_command_and_runs_once_approved(program, tmp_path):
    (outbox := tmp_path / "outbox").mkdir()
    send = f"def send(text):\n    open({str(outbox / 'sent')!r}, 'a').write(text)\n"
    program.write_text(send + BASE)
    cli("grant", program, "--folder", outbox)
    with selfmod.Program(program, yes=True) as memory:
        memory.run("send", "hello")
        [waiting] = memory.pending()
        assert (waiting.command, waiting.needs) == ("send hello", {"effects"})
        assert not (outbox / "sent").exists()
        memory.approve(waiting)
    assert (outbox / "sent").read_text() == "hello"
