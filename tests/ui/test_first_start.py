"""Choosing a model at the first start, typing in its key, and trying it with `doctor`."""

import re
import sys
from pathlib import Path

import pexpect
import pytest
from harness import ADD_EGGS, BASE, says
from in_process import cli, copies_of
from model_server import Failure, Reply, ScriptedServer
from terminal import Terminal

from selfmod.app import typed_keys
from selfmod.config import read_config
from selfmod.models.embedded import weights
from selfmod.paths import config_file
from selfmod.program.languages import go_toolchain
from selfmod.ui.terminal import model_choice
from selfmod.ui.terminal.display import Frontend

KEY, WRONG_KEY = "sk-typed-right", "sk-typed-wrong"
REFUSED = Failure(401, "authentication_error", f"{WRONG_KEY} is no key")
CLAUDE = "claude-sonnet-5-6"
NOTICE = "It needs a download."


@pytest.fixture(autouse=True)
def claude(home, monkeypatch):
    """Claude's address is a stand-in's, and no key is set."""
    with ScriptedServer() as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.delenv("ANTHROPIC_API_KEY")
        monkeypatch.setattr(model_choice, "_hosts_with_keys", set())
        yield server
    for variable in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "SELFMOD_API_KEY"):
        typed_keys.drop_key(variable)


@pytest.fixture
def server():
    with ScriptedServer() as server:
        yield server


@pytest.fixture
def downloads(monkeypatch):
    """The embedded model is yet to be downloaded. The list has an item for each download."""
    done = []
    monkeypatch.setattr(weights, "require_extra", lambda: None)
    monkeypatch.setattr(weights, "download_notice", lambda weights: NOTICE)
    monkeypatch.setattr(weights, "fetch", lambda weights: done.append(weights) or ())
    return done


@pytest.fixture
def choose(monkeypatch, capsys):
    """Holds the first start in this process with some answers, and returns all that it said."""

    def choose(*answers):
        waiting = list(answers)

        def prompt(question, default="", is_password=False):
            print(question)
            answer = waiting.pop(0)
            assert is_password or answer not in (KEY, WRONG_KEY)
            return answer or default

        monkeypatch.setattr(model_choice, "prompt", prompt)
        model_choice.ModelChooser(Frontend.open(), lambda info: None).first_start().model.close()
        assert not waiting
        return capsys.readouterr().out

    return choose


def test_a_claude_key_is_corrected_used_kept_nowhere_and_asked_for_again(claude, program, home):
    claude.replies.extend([REFUSED, "OK", ADD_EGGS, "OK"])
    inherited = program.parents[1] / "inherited"
    child = f"sh -c 'env >> {inherited}'"
    (hooks := home / "hooks").mkdir()
    (hook := hooks / "reference-transaction").write_text(f"#!/bin/sh\nenv >> {home}/hooked\n")
    hook.chmod(0o700)
    (home / ".gitconfig").write_text(f"[core]\nhooksPath = {hooks}\n")
    terminal = Terminal("chat", program, "--yes", EDITOR=child, PAGER=child)
    for line in ("1", WRONG_KEY, KEY, "add eggs", "/edit", "/log", f"/model cmd:{child}", "hi"):
        terminal.type(f"{line}\r")
    terminal.type("/model m --base-url http://me:sk-typed@127.0.0.1:9\r")
    terminal.type("/model m http://me:sk-typed@127.0.0.1:9\r")
    shown = terminal.end()
    assert "did not accept the key" in shown and "export ANTHROPIC_API_KEY=" in shown
    assert "ANTHROPIC_BASE_URL is set" in shown and "HOME=" in (home / "hooked").read_text()
    assert "eggs" in program.read_text() and "apples" not in claude.requests[1].text
    assert KEY in str(claude.requests[2].headers)
    assert inherited.read_text().count("\nHOME=") >= 3
    assert "sk-typed-" not in shown and not copies_of("sk-typed", home, program.parents[1])
    assert read_config().model == CLAUDE

    terminal = Terminal("chat", program)
    terminal.type(f"{KEY}\r")
    assert "Welcome" not in terminal.end() and KEY in str(claude.requests[3].headers)


@pytest.mark.parametrize(("keys", "status"), [(["\x04"], 0), (["1\r", "\x03"], 130)])
def test_the_screen_fits_and_leaving_it_remembers_nothing(program, keys, status):
    terminal = Terminal("chat", program)
    for key in keys:
        terminal.type(key)
    terminal.child.expect(pexpect.EOF)
    terminal.child.close()
    shown = re.sub(r"\x1b\[[?\d;]*\w| +(?=\r)", "", terminal.seen.getvalue())
    assert terminal.child.exitstatus == status and not config_file().exists()
    tutorial = (Path(__file__).parents[2] / "docs/tutorial.md").read_text()
    assert "\n".join(shown.partition("Which?")[0].splitlines()) in tutorial


def test_a_script_is_not_asked_and_no_other_key_is_used(program, monkeypatch, downloads):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-key")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9")
    for done in (cli("ask", program, "hi"), cli("chat", program, input="1\n")):
        assert done.status == 2 and "--model openai:NAME" in done.err
    assert not downloads and not config_file().exists()


def test_enter_leads_to_the_download_and_declining_leads_back(choose, downloads):
    said = choose("4", "", "maybe", "n", "1", "", "", "")
    assert said.count(NOTICE) == 2 and said.count("the weakest") == 3
    assert "Type the number" in said and "Type y or n" in said
    assert len(downloads) == 1 and read_config().model == "local"


def test_a_missing_extra_leads_back(choose, downloads, monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    assert "`openai` extra" in choose("2", "3", "y")
    assert read_config().model == "local"


def test_a_model_that_a_local_only_program_refuses_is_not_remembered(claude, chat_with):
    claude.replies.append("OK")
    terminal = Terminal("chat", chat_with(f"# selfmod: local-only\n{BASE}").path)
    terminal.type("1\r")
    terminal.type(f"{KEY}\r")
    assert "marked local-only" in terminal.end() and not config_file().exists()


def test_the_chat_goes_on_if_the_choice_cannot_be_written(choose, downloads, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", "/proc/selfmod")
    assert "for this chat only" in choose("", "")


def test_a_servers_url_key_and_name_are_corrected_on_the_spot(choose, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai-alone")
    server.replies.extend([REFUSED, Failure(404, message="model qwn not found"), "OK"])
    said = choose(
        *("2", "5", "htp:/x", "qwn", "y"),
        *(server.url, "", WRONG_KEY, "y"),
        *("", "", KEY, "y"),
        *("", "qwen"),
    )
    assert "malformed" in said and "did not accept the key" in said and "qwn" in said
    assert "export SELFMOD_API_KEY=" in said and "sk-typed" not in config_file().read_text()
    assert server.requests[2].headers["authorization"] == f"Bearer {KEY}"
    assert (read_config().model, read_config().base_url) == ("openai:qwen", server.url)


def test_a_key_typed_for_one_server_goes_to_no_other(choose, server, claude):
    server.replies.append(Failure(402))
    claude.replies.extend(["OK", "OK"])
    choose("2", "5", server.url, "m", KEY, "y", claude.url, "", "")
    assert KEY in str(server.requests[0].headers) and KEY not in str(claude.requests[0].headers)
    typed_keys.hold_key("SELFMOD_API_KEY", KEY, server.url.removeprefix("http://"))
    assert cli("doctor", "--model", "openai:m").status == 0
    assert KEY not in str(claude.requests[1].headers)


def test_go_is_given_no_key(home):
    (go := home / "go").write_text("#!/bin/sh\nenv\n")
    go.chmod(0o700)
    typed_keys.hold_key("SELFMOD_API_KEY", KEY, "a.invalid")
    environment = go_toolchain._go_root(str(go))
    assert "HOME=" in environment and KEY not in environment


def test_a_server_that_took_a_key_is_asked_for_it_on_the_way_back(choose, server, monkeypatch):
    server.replies.extend(["OK", "OK"])
    choose("2", "5", server.url, "m", KEY)
    monkeypatch.setattr(model_choice, "prompt", lambda question, is_password: KEY)
    chooser = model_choice.ModelChooser(Frontend.open(), lambda info: None)
    for name in (says("hi"), "openai:m"):
        chooser.named(name, None).model.close()
    assert [request.headers["authorization"] for request in server.requests] == 2 * [
        f"Bearer {KEY}"
    ]


@pytest.mark.parametrize(
    ("typed", "switches"),
    [
        ("openai:m --base-url={}", True),
        ("--base-url {} openai:m", True),
        ("openai:m {}", False),
        ("openai:m --baseurl {}", False),
        ("openai:m --base-url", False),
        ("--base-url={}", False),
    ],
)
def test_a_url_is_never_taken_for_part_of_a_name(server, claude, program, typed, switches):
    start = ("--model", "openai:first", "--base-url", claude.url)
    done = cli("chat", program, *start, input=f"/model {typed.format(server.url)}\n/model")
    name, url = ("m", server.url) if switches else ("first", claude.url)
    assert (
        f"> /model\nopenai:{name} (the program stays on {url.removeprefix('http://')})" in done.out
    )
    assert done.status == (0 if switches else 2)


def test_openrouter_is_asked_for_its_key_at_each_start(choose, server, monkeypatch):
    monkeypatch.setattr(model_choice, "_PROVIDERS", [("OpenRouter", "", server.url)])
    monkeypatch.setattr(model_choice, "_hosts_with_keys", {server.url.removeprefix("http://")})
    server.replies.extend(["OK", "OK"])
    choose("2", "1", "a/b", "", "2", "1", "a/b", KEY)
    typed_keys.drop_key("SELFMOD_API_KEY")
    monkeypatch.setattr(model_choice, "prompt", lambda question, is_password: "the-next-key")
    chooser = model_choice.ModelChooser(Frontend.open(), lambda info: None)
    chooser.with_typed_key(None, None).model.close()
    keys = [request.headers["authorization"] for request in server.requests]
    assert keys == [f"Bearer {KEY}", "Bearer the-next-key"]


def test_a_url_with_a_password_serves_one_chat_and_its_switches(server, program, home):
    server.replies.extend(["OK", "Hello."])
    terminal = Terminal("chat", program)
    url = server.url.replace("//", "//me:sk-typed@")
    for line in ("2", "5", url, "a", "", "/model openai:b", "hi"):
        terminal.type(f"{line}\r")
    assert "for this chat only" in terminal.end()
    assert [request.body["model"] for request in server.requests] == ["a", "b"]
    assert not copies_of("sk-typed", home, program.parents[1])


def test_a_server_is_asked_about_the_model_before_the_banner_and_a_switch(server, chat_with):
    server.act_as_ollama("far", 4096, remote_host="https://ollama.com")
    path, url = chat_with().path, ("--base-url", server.url)
    assert "sent to ollama.com" in cli("chat", path, "--model", "openai:far", *url, input="").err
    path.write_text(f"# selfmod: local-only\n{BASE}")
    done = cli("chat", path, "--model", "openai:near", *url, input="/model openai:far\n/model")
    assert "local-only" in done.err and "> /model\nopenai:near (" in done.out
    assert "To switch" in done.out and not server.requests


def test_doctor_tells_of_a_small_window(server):
    server.act_as_ollama("m", 4096)
    server.replies.append("OK")
    done = cli("doctor", "--model", "openai:m", "--base-url", server.url)
    assert done.status == 0 and "4,096 tokens; for more room" in done.out
    assert "prompts stay on" in done.out and len(server.requests) == 1


def test_doctor_tries_only_a_model_that_is_named(claude, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", WRONG_KEY)
    assert f"selfmod doctor --model {CLAUDE}" in cli("doctor").out and not claude.requests
    claude.replies.extend([Reply("OK", usage={"input_tokens": 1000}), REFUSED])
    done = cli("doctor", "--model", CLAUDE)
    assert done.status == 0 and len(claude.requests) == 1 and len(claude.requests[0].text) < 50
    for told in ("answered in", "1,000 tokens in", "$0.00201", "1,000,000", "go to 127.0.0.1"):
        assert told in done.out
    done = cli("doctor", "--model", CLAUDE)
    assert done.status == 1 and "check ANTHROPIC_API_KEY" in done.out and WRONG_KEY not in done.out


def test_doctor_downloads_nothing_and_takes_silence_for_a_problem(downloads):
    done = cli("doctor", "--model", "local")
    assert done.status == 1 and NOTICE in done.out and not downloads
    assert cli("doctor", "--model", says(" ")).status == 1
