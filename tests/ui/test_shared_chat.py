"""The chat of a shared program, through a pseudo-terminal and through a pipe."""

import sys
from contextlib import closing

import pytest
from harness import ADD_EGGS, says, selfmod
from in_process import cli, tell
from shared_program import URL, SharedProgram, wait_until
from terminal import Terminal

from selfmod.history import auto_sync
from selfmod.state.records import Records
from selfmod.ui.chat import sharing
from selfmod.ui.chat.commands import Chat
from selfmod.ui.terminal.display import Frontend

ADD_TEA = 'groceries.append("tea")'
OFFER = "Turn that on?"


@pytest.fixture
def shared(tmp_path, monkeypatch):
    with closing(SharedProgram(tmp_path, monkeypatch)) as shared:
        yield shared


@pytest.fixture
def start(shared):
    terminals = []

    def start(*arguments):
        terminals.append(Terminal(*arguments))
        return terminals[-1]

    yield start
    for terminal in terminals:
        terminal.child.close(force=True)


@pytest.fixture
def open_chat(shared, start):
    def open_chat(model=None):
        shared.records.set_auto_sync(True)
        return start("chat", shared.ada.path, "--yes", "--model", model or says(ADD_EGGS))

    return open_chat


def test_it_is_offered_once_and_not_to_a_script(shared, start):
    assert OFFER not in start("sync", shared.ada.path, "--yes").wait()
    terminal = start("sync", shared.ada.path)
    terminal.type("n\r")
    assert OFFER in terminal.wait() and shared.records.auto_sync is False
    assert OFFER not in start("sync", shared.ada.path).wait()


def test_it_is_offered_with_a_first_copy(shared, start):
    copy = shared.folder / "copy" / "program.py"
    terminal = start("sync", copy, URL)
    terminal.type("y\r")
    terminal.expect("can sync with")
    terminal.type("\r")
    terminal.wait()
    assert Records(copy).auto_sync


def test_the_chat_syncs_only_once_it_is_turned_on(shared, start):
    shared.ben_sends(ADD_TEA)
    terminal = start("chat", shared.ada.path, "--yes", "--model", says(ADD_EGGS))
    terminal.type("add eggs\r")
    terminal.expect("Saved as")
    assert "tea" not in shared.ada.text and "eggs" not in shared.at_remote()
    terminal.type("/sync --auto on\r")
    terminal.expect("From Ben:")
    wait_until(lambda: shared.remote_has("eggs", "tea"))
    terminal.end()


def test_what_arrives_is_shown_and_is_in_the_next_prompt(shared, open_chat):
    shared.ben_sends(ADD_TEA)
    shared.set_network("hang-fetch")
    prompt = shared.folder / "prompt"
    terminal = open_chat(f"cmd:sh -c 'cat > {prompt}; echo Fine.'")
    terminal.type("what do I ")
    shared.set_network()
    terminal.expect("From Ben:")
    terminal.expect("tea")
    terminal.type("need?\r")
    terminal.expect("Nothing saved")
    assert '"milk", "tea"' in prompt.read_text() and "what do I need?" in prompt.read_text()
    terminal.end()


def test_a_hanging_network_holds_up_nothing_and_the_save_is_sent_after_the_exit(shared, open_chat):
    shared.ben_sends(ADD_TEA)
    shared.set_network("hang-fetch")
    terminal = open_chat()
    shared.hung_transport()
    terminal.type("add eggs\r")
    terminal.expect("Saved as")
    terminal.end()
    assert "eggs" not in shared.at_remote()
    shared.set_network()
    wait_until(lambda: shared.remote_has("eggs", "tea"))
    terminal = open_chat()
    terminal.expect("From Ben:")
    terminal.end()


def test_a_password_is_not_asked_for_and_the_next_chat_sends(shared, open_chat):
    shared.set_network("asks")
    terminal = open_chat()
    terminal.expect("Cannot reach")
    terminal.type("add eggs\r")
    terminal.expect("Saved as")
    seen = terminal.end()
    assert "Password" not in seen and "Not all is sent" in seen
    shared.set_network()
    terminal = open_chat()
    wait_until(lambda: "eggs" in shared.at_remote())
    terminal.type("/undo\r")
    wait_until(lambda: "eggs" not in shared.at_remote())
    terminal.end()


def test_code_waits_for_sync(shared, open_chat):
    shared.ben_sends("def hello():\n    print('hi')")
    terminal = open_chat()
    terminal.expect("there is new code")
    assert "hello" not in shared.ada.text
    terminal.type("/sync\r")
    terminal.expect("Needs approval for")
    terminal.type("y\r")
    terminal.expect("In step with")
    assert "hello" in shared.ada.text
    terminal.end()


def test_nothing_is_taken_in_under_an_open_editor(shared, open_chat, monkeypatch):
    editor = shared.folder / "editor"
    editor.write_text(
        f"""cd {shared.folder}; sed s/apples/pears/ "$1" > buffer; rm down
        {sys.executable} -m selfmod.history.sync_worker "$1"; cat buffer > "$1"
        """
    )
    monkeypatch.setenv("VISUAL", f"sh {editor}")
    shared.ben_sends(ADD_TEA)
    shared.set_network("down")
    terminal = open_chat()
    terminal.expect("Cannot reach")
    terminal.type("/edit\r")
    terminal.expect("From Ben:")
    wait_until(lambda: shared.remote_has("pears"))
    assert shared.remote_has("tea")
    terminal.end()


def test_a_piped_chat_sends_too(shared):
    cli("sync", shared.ada.path, "--auto", "on")
    shared.set_network("hang-fetch")
    done = selfmod("chat", shared.ada.path, "--yes", "--model", says(ADD_EGGS), input="add eggs\n")
    assert done.returncode == 0
    shared.set_network()
    wait_until(lambda: "eggs" in shared.at_remote())


def test_an_open_chat_says_once_that_it_is_offline_and_keeps_trying(shared, capsys, monkeypatch):
    shared.records.set_auto_sync(True)
    shared.set_network("down")
    start_worker = auto_sync.start_worker

    def run_worker(path):
        worker = start_worker(path)
        worker.wait(60)
        return worker

    monkeypatch.setattr(auto_sync, "start_worker", run_worker)
    monkeypatch.setattr(sharing, "INTERVAL_SECONDS", 0)
    work = sharing.AutoSync(Chat(shared.ada.session, Frontend.silent()), shared.ada.program)
    work.open()
    work.catch_up()
    work.catch_up()
    assert capsys.readouterr().err.count("Cannot reach") == 1
    shared.set_network()
    shared.ben_sends("groceries += list('abcdefgh')")
    tell(shared.ada, 'todos.append("mow")')
    assert work.has_news()
    work.catch_up()
    work.catch_up()
    said = capsys.readouterr().err
    assert "From Ben:" in said and "2 more lines" in said and said.count("In step") == 1
    assert "mow" in shared.at_remote()
