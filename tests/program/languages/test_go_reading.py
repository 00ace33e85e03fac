"""Reading Go programs and replies, which needs no toolchain."""

import shutil

import pytest
from go_programs import BASE, WITH_EGGS, with_command
from harness import Chat

from selfmod.errors import BadReply
from selfmod.program.languages import go
from selfmod.program.languages.blocks import text_changes
from selfmod.source.diff.facts import diff_data
from selfmod.source.diff.guard import Losses
from selfmod.source.reply import parse_reply
from selfmod.source.syntax.commands import ToolCall
from selfmod.source.values import show


def data(text):
    return {block.name: block.value for block in go.blocks(text) if block.value}


def remarks(text, command):
    return " ".join(go.remarks(go.blocks(text), command))


def test_the_blocks_are_the_whole_file():
    blocks = go.blocks(BASE)
    assert "".join(block.source for block in blocks) == BASE
    assert blocks[0].words == ("You are my assistant.", "Never forget a birthday.")
    assert (list(data(BASE)), go.commands(blocks)) == (["groceries", "trades", "memory"], ["count"])


@pytest.mark.parametrize(
    ("declaration", "value"),
    [
        ("var x = -1.5", "-1.5"),
        (r'const x = "a\tb"', r'"a\tb"'),
        ("var x []string", "[]"),
        ("var x = make(map[string]int)", "{}"),
        ("var x = map[string][]bool{`a`: {true}}", '{"a": [True]}'),
        ('var x = []Trade{{Symbol: "KO"}}', '[{"Symbol": "KO"}]'),
        ("var x = time.Duration( 2*3 )", "time.Duration(2*3)"),
        ("var x = load()", None),
    ],
)
def test_a_variable_bound_to_a_literal_is_data(declaration, value):
    found = data(f"package main\n{declaration}\n").get("x")
    assert (found and show(found)) == value


@pytest.mark.parametrize(
    "wrapper",
    [
        "{}",
        "Here:\n```go\n{}```",
        "Here:\n\n{}",
        "<think>no</think>```\n{}```",
        "```sh\nls\n```\n```go\n{}```",
    ],
)
def test_a_reply_in_any_wrapping(wrapper):
    directives = "// HEY USER: One\n// dozen.\n// CHANGES: trades\n// TOOL_CALL: count\n"
    reply = parse_reply(wrapper.format(WITH_EGGS + directives), ["trades"], BASE, go)
    assert (reply.code, reply.notes) == (WITH_EGGS, ("One dozen.",))
    assert (reply.declared, reply.tool_call) == ({"trades"}, ToolCall("count"))


def test_a_reply_has_one_call_at_most():
    with pytest.raises(BadReply, match=r"only one TOOL_CALL\.$"):
        parse_reply("// TOOL_CALL: a\n// TOOL_CALL: b", [], BASE, go)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("var first = groceries[0]", "var first = groceries[1]"),
        ("var slots = make([]int, 3)", "var slots = make([]int, 9)"),
        ("var rent int32 = 5", "var rent int64 = 5"),
        ("const (\n\tMon = iota\n\tTue\n)", "const (\n\tTue = iota\n\tMon\n)"),
        (
            'var a = []string{\n\t"x", // hers\n\t"y",\n}',
            'var a = []string{\n\t"x",\n\t"y", // hers\n}',
        ),
    ],
    ids=range(5),
)
def test_a_change_of_meaning_is_a_loss(old, new):
    old, new = f"{BASE}\n{old}\n", f"{WITH_EGGS}\n{new}\n"
    assert Losses.of(diff_data(data(old), data(new)), text_changes(go.blocks(old), go.blocks(new)))


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ('groceries = append(groceries, "tea")', "to `groceries` is not kept"),
        ("trades[0].Price += 1", "to `trades` is not kept"),
        ('memory[groceries[0]] += "x"', "to `memory` is not kept"),
        ("switch len(os.Args) { case 9: default: groceries = nil }", "to `groceries` is not kept"),
        ("var groceries []int; groceries = append(groceries, 1); _ = groceries", None),
        ('delete(memory, "poem")', "to `memory` is not kept"),
        ('text, _ := os.ReadFile("notes.txt"); fmt.Println(len(text))', "`os.ReadFile`"),
        ('fmt.Println(groceries[0] == "x", "groceries = 1", trades[0].Price >= 1)', None),
    ],
)
def test_what_a_command_does_in_vain_is_named(body, named):
    text = with_command("x", body)
    assert named in remarks(text, "x") if named else remarks(text, "x") == ""
    assert remarks(text, "count") == ""


@pytest.mark.parametrize(
    "main",
    [
        'switch os.Args[1] {\ncase "drop":\nswitch {\ndefault:\ndrop()\n}\ncase "look":\nlook(nil)\n}',
        'if os.Args[1] == "drop" {\ndrop()\n} else if os.Args[1] == "look" {\nlook(nil)\n}',
    ],
)
def test_only_the_branch_that_runs_is_looked_at(main):
    helpers = "func drop() { groceries = nil }\n"
    helpers += "func look(groceries []int) { groceries = nil; fmt.Println(1) }\n"
    text = f"{BASE[: BASE.index('var commands')]}{helpers}func main() {{\n{main}\n}}\n"
    assert "`groceries` is not kept" in remarks(text, "drop")
    assert remarks(text, "look") == ""


def test_without_a_toolchain_the_user_is_told_how_to_get_one(tmp_path, monkeypatch):
    real = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name: None if name == "go" else real(name))
    outcome = Chat(tmp_path / "memory" / "program.go", BASE).say(WITH_EGGS)
    assert outcome.exit_status == 2 and "https://go.dev/dl" in outcome.error
