"""`ask`s in a row with the real llama.cpp server, which reads each prompt. Replies are scripted."""

import json
from dataclasses import replace

import pytest
from harness import ADD_EGGS, BASE, says
from in_process import cli, copies_of
from stand_in_hub import tiny_gguf

from selfmod.models.embedded.model import EmbeddedModel
from selfmod.models.embedded.prompting import PromptRunner
from selfmod.models.embedded.weights import prompts_folder
from selfmod.paths import data_folder
from selfmod.program import assistant, resuming
from selfmod.program.resuming import SavedConversation
from selfmod.state.records import Records

pytest.importorskip("xllamacpp", reason="needs the `local` extra")
pytest.importorskip("gguf", reason="needs the `local` extra")

ADD_TEA = 'groceries.append("tea")'


class Asker:
    """Asks a made-up model, whose tokens are bytes, about a program."""

    def __init__(self, model, path):
        self.model, self.path = model, path
        self.prompts, self.reply, self.meanwhile = [], "", lambda: None

    def __call__(self, request, reply="Noted.", *options):
        """How many tokens the model had to read."""
        self.reply = reply
        done = cli("ask", self.path, request, "--model", self.model, "--yes", "--json", *options)
        assert done.status == 0, done.said
        usage = json.loads(done.out)["usage"]
        return usage["input_tokens"] - usage["cached_tokens"]

    @property
    def said(self):
        """The messages of the last prompt, without the practice."""
        return [message.text for message in self.prompts[-1].messages[self.prompts[-1].fixed :]]

    @property
    def folder(self):
        return SavedConversation(Records(self.path)).folder


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return tiny_gguf(tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def ask(tiny, program, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_ASSETS_CACHE", str(tmp_path / "assets"))
    rules = tmp_path / "short.txt"
    rules.write_text("Keep lists.\n=== user\nexample\n=== assistant\nanswer\n")
    read_rules = assistant.read_rules
    monkeypatch.setattr(assistant, "read_rules", lambda _, **how: read_rules(rules, **how))
    asker, real_reply = Asker(f"gguf:{tiny}", program.resolve()), PromptRunner.reply

    def reply(runner, prompt, most_tokens):
        asker.prompts.append(prompt)
        completion = yield from real_reply(runner, prompt, 3)
        asker.meanwhile()
        return replace(completion, text=asker.reply, ending="complete")

    monkeypatch.setattr(PromptRunner, "reply", reply)
    return asker


def test_a_following_ask_reads_only_what_is_new(ask, program):
    assert ask("add eggs", ADD_EGGS) > len(BASE)
    (opening,) = ask.said
    assert ask("add tea", ADD_TEA) < len(ask.said[-1]) + 20
    assert ask("thanks") < len(ask.said[-1]) + 20
    assert (ask.said[0], ask.said[1::2]) == (opening, [ADD_EGGS, ADD_TEA])
    assert ask.said[-1].startswith('Saved: groceries[3] is "tea"\n')
    assert '"eggs", "tea"' in program.read_text()


def test_the_users_text_is_private_and_only_in_the_programs_cache(ask):
    ask("my secret")
    (state,) = ask.folder.glob("*.kv")
    assert "my secret".encode("utf-32-le") in state.read_bytes()
    assert not any(path.stat().st_mode & 0o077 for path in (ask.folder, *ask.folder.iterdir()))
    (shared,) = prompts_folder().iterdir()
    assert "my secret".encode("utf-32-le") not in shared.read_bytes()


@pytest.mark.parametrize(
    "happen",
    [
        lambda path: path.write_text(path.read_text().replace("milk", "oat milk")),
        lambda path: cli("undo", path, "--yes"),
        lambda path: cli("ask", path, "hello", "--model", says("Hello.")),
    ],
    ids=["an edit by hand", "undo", "another model's turn"],
)
def test_whatever_happens_in_between_gives_a_new_snapshot(ask, program, happen):
    ask("add eggs", ADD_EGGS)
    happen(program)
    ask("thanks")
    (opening,) = ask.said
    assert program.read_text().splitlines()[5] in opening


def test_an_edit_during_the_turn_gives_a_new_snapshot(ask, program):
    ask.meanwhile = lambda: program.write_text(BASE.replace("milk", "oat milk"))
    ask("hello")
    ask("thanks")
    (opening,) = ask.said
    assert "oat milk" in opening


def test_a_long_conversation_gives_way_to_a_new_snapshot(ask):
    ask("hello", "Some words. " * 300)
    read = ask("thanks")
    (opening,) = ask.said
    assert read < len(opening) - BASE.index("if __name__")  # the program has not changed


def test_an_attachment_is_not_kept(ask, tmp_path):
    (tmp_path / "letter.txt").write_text("Dear Zanzibar")
    ask("hello")
    ask("read this", "Noted.", "--attach", tmp_path / "letter.txt")
    assert not ask.folder.exists()


@pytest.mark.parametrize("name", ["*.kv", "*.json"])
def test_damage_costs_only_time(ask, name):
    ask("add eggs", ADD_EGGS)
    (file,) = ask.folder.glob(name)
    file.write_bytes(file.read_bytes()[:-200] + bytes(200))
    read = ask("add tea", ADD_TEA)
    assert read > len(ask.said[0]) if name == "*.kv" else len(ask.said) == 1
    assert ask("thanks") < len(ask.said[-1]) + 20


def test_a_state_that_cannot_be_saved_leaves_nothing(ask, program):
    ask.meanwhile = lambda: prompts_folder().rename(prompts_folder().with_name("gone"))
    ask("add eggs", ADD_EGGS)
    assert "eggs" in program.read_text()
    assert not ask.folder.exists()


def test_a_model_that_has_died_does_not_fail_a_saved_turn(ask, program, monkeypatch):
    def save_state(model, *arguments):
        model._server.stop()
        return real_save_state(model, *arguments)

    real_save_state = EmbeddedModel.save_state
    monkeypatch.setattr(EmbeddedModel, "save_state", save_state)
    ask("add eggs", ADD_EGGS)
    assert "eggs" in program.read_text()
    assert not ask.folder.exists()


def test_forget_finds_what_only_the_conversation_still_has(ask, program):
    ask("where is Zanzibar?")
    Records(ask.path).forget_recent()
    assert "Nothing that" in cli("forget", program, "Timbuktu").said
    assert "Forgotten" in cli("forget", program, "Zanzibar", "--yes", "--allow", "loss").said
    assert not ask.folder.exists()
    assert copies_of("Zanzibar", data_folder()) == []


def test_a_forget_during_the_turn_is_not_undone(ask, program):
    ask("where is Zanzibar?")
    ask.meanwhile = lambda: cli("forget", program, "Zanzibar", "--yes", "--allow", "loss")
    ask("thanks")
    assert "Zanzibar" in ask.said[0]
    assert not ask.folder.exists()


def test_only_the_latest_programs_keep_a_conversation(ask, program, monkeypatch):
    monkeypatch.setattr(resuming, "KEPT", 1)
    ask("hello")
    earlier, ask.path = ask.folder, ask.path.with_name("other.py")
    ask.path.write_text(BASE)
    ask("hello")
    assert (earlier.exists(), ask.folder.exists()) == (False, True)
