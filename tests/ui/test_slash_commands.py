"""The slash commands, in a chat that reads a pipe, and what the Tab key offers for them."""

import pytest
from harness import ADD_EGGS, BASE, WITH_EGGS, git, says
from in_process import cli

from selfmod.program.locate import create
from selfmod.ui.chat.commands import COMMANDS, Chat, available
from selfmod.ui.cli.parser import subcommands
from selfmod.ui.terminal.display import Frontend


def piped(program, *lines):
    """A chat with a model that fails, so that nothing can lean on it."""
    return cli("chat", program, "--model", "cmd:false", "--yes", input="\n".join(lines))


def chat(program, lines, reply="Fine.", *options):
    return cli("chat", program, "--model", says(reply), *options, input=lines)


def test_context_names_what_is_folded(program):
    assert "All of its data" in chat(program, "/context").out
    program.write_text(BASE.replace('"milk"', ", ".join(f'"item {n}"' for n in range(5_000))))
    shown = chat(program, "/context").out
    assert "Folded: groceries" in shown and "rules" in shown


def test_tidy_is_an_ordinary_guarded_proposal(program):
    program.write_text(BASE.replace('"milk"', '"milk", "milk"'))
    assert chat(program, "/tidy", 'groceries = ["milk"]', "--yes").status == 1
    done = chat(program, "/tidy", "groceries = list(dict.fromkeys(groceries))", "--yes")
    assert '- groceries: "milk"' in done.out
    assert program.read_text() == BASE
    assert git(program.parent, "log", "-1", "--format=%s").startswith("Tidy the program.")


def test_a_cap_needs_a_known_price(program):
    done = chat(program, "/cost 0.50\nhello\n/cost off\nhello")
    assert "Spending cap: $0.5" in done.out and "price" in done.err
    assert done.out.count("Fine.") == 1


def test_always_can_be_turned_off_again(program):
    reply = 'todos.append("mow")'
    assert chat(program, "/always on\nadd", reply).status == 0
    assert chat(program, "/always off\nadd", reply).status == 3


def test_an_unknown_command_is_not_sent_but_a_path_is(program):
    done = chat(program, "/nope\n/etc/hosts is a file\n/quit\nnever read")
    assert "There is no command /nope" in done.err
    assert done.out.count("Fine.") == 1


def test_the_programs_commands_are_slash_commands():
    program = create("money", "expenses")
    done = piped(
        program,
        "/spend 2025-01-05 4.50 food Trader Joe's",
        "/total food",
        "/help spend",
        "/help",
        "/data",
        "/cost",
    )
    assert done.status == 0
    assert "> /total food\n4.50\n" in done.out and "0 calls" in done.out
    assert "> /help spend\n/spend DAY AMOUNT CATEGORY [WHAT]\nRecord " in done.out
    assert (
        "day         amount  category  what\n2025-01-05  4.50    food      Trader Joe's\n"
        in done.out
    )
    assert git(program.parent, "log", "-1", "--format=%s").startswith("run spend")
    for wrong in ("/spend 4.50", "/spend Friday 4.50 food"):
        assert "Usage: /spend DAY AMOUNT" in piped(program, wrong).err


def test_a_new_command_is_there_at_once_and_a_taken_name_is_reached_by_run(program):
    reply = 'def twice_2(n: int):\n    print(2 * n)\ndef log():\n    """Mine."""\n    print("own")'
    done = piped(
        program,
        f"/model {says(reply)}".replace("\n", "\\n").replace("%s", "%b"),
        "make them",
        "/twice_2 21",
        "/run log",
        "/help",
    )
    assert "> /twice_2 21\n42\n> /run log\nown\n" in done.out
    assert [line.split() for line in done.out.splitlines() if "Mine." in line][-1] == [
        "/run",
        "log",
        "Mine.",
    ]


def test_data_shows_the_latest_and_keeps_text_inert(chat_with):
    rows = "".join(f"    {{'n': {n}}},\n" for n in range(40))
    path = chat_with(
        f"rows = [\n{rows}]\nwho = {{'Bo': {{'age': 3, 'tags': ['a', 'b']}}}}\nmotto = '\\x1b[2J'\n"
    ).path
    overview, whole = piped(path, "/data", "/data rows", "/data nope").out.split("> /data rows")
    assert "rows (40 items)\nn\n25\n" in overview and "\nn\n0\n1\n" in whole
    assert "    age  tags\nBo  3    a, b\n" in overview and "motto  \\x1b[2J" in overview


def test_model_switches_but_keeps_a_local_only_program_at_home(chat_with):
    path = chat_with(BASE).path
    done = piped(path, "/model nonsense", f"/model {says(ADD_EGGS)}", "add eggs")
    assert "no model called" in done.err and "eggs" in path.read_text()
    path.write_text(f"# selfmod: local-only\n{BASE}")
    options = "--model", "m", "--base-url", "http://127.0.0.1:9"
    done = cli("chat", path, *options, input="/model claude-sonnet-5-6\n/model")
    assert "local-only" in done.err and "> /model\nm (" in done.out


def test_a_wrong_argument_is_named_and_quotes_in_the_last_are_kept():
    program = create("money", "expenses")
    lines = [
        "/spend today 4,50 food",
        "/spend today NaN food",
        "/import f.csv",
        '/spend today 1 food a "big" tea',
    ]
    said = piped(program, *lines).err
    assert said.count("AMOUNT takes a number") == 2 and "/import: the following" in said
    assert 'a "big" tea' in program.read_text() and "NaN" not in program.read_text()


def test_every_history_command_is_a_slash_command(program, tmp_path, home):
    for reply in (ADD_EGGS, 'todos.append("call O\'Neil at home")'):
        assert chat(program, "remember", reply, "--yes").status == 0
    git(tmp_path, "init", "--bare", "remote.git")
    typed = {
        "/log --fact O'Neil at": '+ todos: "call O\'Neil at home"',
        "/show 2": '+groceries = ["apples", "milk", "eggs"]',
        "/replay 3": " bytes\n",
        "/run --at 1 count": "2\n",
        "/new copy --from @2": "Made ",
        "/test": "Nothing to test",
        "/undo 2 --yes": '- groceries: "eggs"',
        "/forget O'Neil at home --allow loss": "Forgotten.",
        f"/sync {tmp_path}/remote.git": "Sent 5 versions",
        "/undo --bogus": "",
        "/help": "/forget TEXT",
    }
    done = cli("chat", program, "--model", says("x"), input="\n".join(typed))
    answers = f"\n{done.out}".split("\n> /")[1:]
    for answer, expected in zip(answers, typed.values(), strict=True):
        assert expected in answer.partition("\n")[2] + "\n"
    assert done.status == 2 and "--bogus" in done.err
    assert (program.read_text(), (home / "runs/copy/program.py").read_text()) == (BASE, WITH_EGGS)


def test_a_row_with_no_function_is_a_command_of_the_command_line():
    assert {row.name[1:] for row in COMMANDS if not row.function} <= subcommands().keys()


def test_a_workspace_has_its_own_commands(tmp_path):
    cli("new", tmp_path / "desk", "--seed", "workspace")
    done = piped(tmp_path / "desk", "/help", "/data")
    names = [line.split()[0] for line in done.out.splitlines() if line.startswith("/")]
    assert (
        " ".join(names)
        == "/help /steps /context /cost /quit /attach /model /check /log /show /undo /test"
    )
    assert "There is no command /data" in done.err


@pytest.mark.parametrize(
    ("typed", "offered", "not_offered"),
    [
        ("/data", "todos", "count"),
        ("/model", "local", "todos"),
        ("/run", "count", "todos"),
        ("/undo", "2", "@2"),
        ("/undo 2", "--to", "2"),
        ("/new copy --from", "@2", "--seed"),
        ("/import a.csv --into", "todos", "count"),
    ],
)
def test_what_tab_offers(chat_with, typed, offered, not_offered):
    (scripted := chat_with()).say(ADD_EGGS)
    state, (name, *earlier) = Chat(scripted.session, Frontend.silent()), typed.split()
    words = [word for word, _ in available(state)[name].suggestions(state, earlier)]
    assert offered in words and not_offered not in words
