import json
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest
from harness import ANYTHING, Chat, ScriptedPerson, answering, ask, git
from terminal import Terminal

import selfmod
from selfmod.errors import SelfmodError
from selfmod.turn.approval import Policy
from selfmod.turn.events import Approve, Asked, Reject, follow

SOURCE = "from datetime import date\nfrom decimal import Decimal\n\nbills = []\ntodos = []\n"
BILLS = "day,what,cost\n2025-01-31,coffee,4.50\n2025-02-01,rent,900.00\n2025-02-03,bus,2.80\n"
EITHER_WAY = "day,what,cost\n03/04/2025,coffee,4.50\n05/06/2025,rent,900.00\n"
DATED = SOURCE.replace("bills = []", 'bills = [{"day": date(2024, 1, 1), "what": "", "cost": 1.0}]')
IMPORT = 'import_file("bank.csv", into="bills")'
LONG = "what,cost\n" + "".join(f"shop {number},{number}.25\n" for number in range(1, 2_001))


def chat_with(tmp_path, content=BILLS, name="bank.csv", source=SOURCE, **info):
    chat = Chat(tmp_path / "memory" / "program.py", source, **info)
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    chat.notes = chat.session.attach(tmp_path / name)
    return chat


def told(chat):
    """All that the model is sent with a further request."""
    chat.say("Fine.", request="and?")
    return "\n".join(message.text for message in chat.model.prompts[-1].messages)


def test_it_is_the_same_import_as_the_commands_and_takes_one_call(tmp_path):
    chat = chat_with(tmp_path)
    outcome = chat.say(IMPORT, request="import this")
    assert (outcome.status, outcome.attempts, outcome.exit_status) == ("saved", 1, 0)
    first = {"day": date(2025, 1, 31), "what": "coffee", "cost": Decimal("4.50")}
    assert chat.value("bills")[0] == first and len(chat.value("bills")) == 3
    assert chat.subjects()[0] == "Import 3 rows from bank.csv into bills"
    assert next(chat.program.history().entries()).message.kind == "import"
    assert "Import 3 rows from bank.csv" in told(chat)
    again = chat.say(IMPORT)
    assert again.status == "unchanged" and "skipped 3" in again.hints[-1]
    assert "skipped 3" in told(chat)


def test_the_turns_own_change_is_saved_first_and_apart(tmp_path):
    chat = chat_with(tmp_path)
    make = "@dataclass\nclass Bill:\n    day: date\n    what: str\n    cost: float\n"
    first = "paid: list[Bill] = []"
    reply = f'```python\n{make}{first}\nimport_file("bank.csv", "paid")\n```'
    outcome = chat.say(reply, request="new kind", person=ScriptedPerson(Approve()))
    assert outcome.status == "saved" and chat.value("paid")[2].cost == 2.8
    assert chat.subjects()[:2] == ["Import 3 rows from bank.csv into paid", "new kind"]


@pytest.mark.parametrize("person", [None, ScriptedPerson(Reject())])
def test_nothing_is_imported_unless_the_turns_own_change_is_saved(tmp_path, person):
    chat = chat_with(tmp_path)
    outcome = chat.say(f'todos.append("x")\n{IMPORT}', policy=Policy(), person=person)
    assert outcome.status == ("rejected" if person else "pending") and chat.text == SOURCE
    assert outcome.hints[-1].startswith("Not done") and "Not done" in told(chat)


def test_a_step_that_fails_asks_for_nothing_and_one_that_prints_is_told_to_wait(tmp_path):
    chat = chat_with(tmp_path)
    assert chat.say(f"{IMPORT}\n1 / 0", "Sorry.").status == "unchanged"
    assert chat.say(f"{IMPORT}\nprint('done')", "It will be imported.").status == "saved"
    assert "Not imported yet" in chat.model.last_message


def test_a_file_can_be_named_for_a_few_requests_even_if_it_has_left_the_prompt(tmp_path):
    chat = chat_with(tmp_path)
    chat.say("A statement.")
    (tmp_path / "bank.csv").unlink()
    chat.session.start_afresh()
    assert chat.say(IMPORT, request="now import it").status == "saved"
    assert "import_file" in chat.model.last_message
    chat.say("One."), chat.say("Two.")
    chat.session.start_afresh()
    assert "import_file(" not in told(chat)
    assert chat.say(IMPORT).status == "failed"


def test_the_verb_is_explained_once_and_only_with_such_a_file(tmp_path):
    assert told(chat := chat_with(tmp_path)).count("`import_file(") == 1
    assert told(chat).count("`import_file(") == 1
    assert "import_file" not in told(chat_with(tmp_path, name="script.py"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ('"{folder}/other.csv", "bills"', "Only an attached file can be imported: bank.csv"),
        ('"bank.csv", bills', "Write it as import_file(name, into"),
        ('"bank.csv", "my bills"', "name of a collection"),
        ('"bank.csv", "bills", dates="uk"', '`dates` is one of: "dmy", "mdy"'),
        ('"bank.csv", "bills", columns=["what"]', "Write it as columns="),
        ('"bank.csv", "bills", all="no"', "True or False"),
    ],
)
def test_a_wrong_call_goes_back_to_the_model(tmp_path, arguments, cause):
    chat = chat_with(tmp_path)
    (tmp_path / "other.csv").write_text(BILLS)
    chat.say(f"import_file({arguments.format(folder=tmp_path)})", "Sorry.")
    assert cause in chat.causes[0] and chat.text == SOURCE


def test_the_models_options_are_used_and_named_as_flags(tmp_path):
    chat = chat_with(tmp_path, EITHER_WAY)
    options = 'dates="dmy", columns={"cost": None, "what": "shop"}'
    outcome = chat.say(f'import_file("bank.csv", "bills", {options})')
    assert chat.value("bills")[0] == {"day": date(2025, 4, 3), "shop": "coffee"}
    assert "with --column cost= --column what=shop --dates dmy" in "".join(outcome.hints)


def test_a_statement_goes_into_expenses_without_its_deposits(tmp_path):
    seed = (Path(__file__).parents[2] / "seeds" / "expenses.py").read_text()
    rows = "Date,Description,Withdrawals,Deposits\n2026-03-14,Cafe,4.50,\n2026-03-25,Pay,,900.00\n"
    chat = chat_with(tmp_path, rows, source=seed)
    chat.say('import_file("bank.csv", "expenses", columns={"Deposits": ""})')
    assert [expense.amount for expense in chat.value("expenses")] == [Decimal("4.50")]


@pytest.mark.parametrize("cancels", [False, True])
def test_the_person_is_asked_what_is_unclear(tmp_path, cancels):
    chat = chat_with(tmp_path, EITHER_WAY, source=DATED)
    chat.model.replies.append(IMPORT)

    def listen(event):
        answering(ScriptedPerson(Approve()))(event)
        if isinstance(event, Asked):
            event.answer, event.is_cancelled = None if cancels else 0, cancels

    outcome = follow(chat.session.turn("import this"), listen)
    assert (outcome.status, outcome.error) == ("rejected" if cancels else "saved", None)
    assert len(chat.value("bills")) == (1 if cancels else 3)


def test_with_nobody_to_ask_it_fails_and_the_model_learns_why(tmp_path):
    chat = chat_with(tmp_path, EITHER_WAY, source=DATED)
    outcome = chat.say(f'todos.append("x")\n{IMPORT}')
    assert outcome.commit and outcome.exit_status == 1 and "--dates dmy" in outcome.error
    assert "--dates dmy" in told(chat)
    chat.session.start_afresh()
    assert "--dates dmy" in told(chat)


def test_a_pending_import_is_not_hidden_by_a_later_one(tmp_path):
    chat = chat_with(tmp_path)
    for name, content in [("more.csv", "what\ntea\njam\n"), ("none.json", "[]")]:
        (tmp_path / name).write_text(content)
        chat.session.attach(tmp_path / name)
    reply = f'{IMPORT}\nimport_file("more.csv", "todos")\nimport_file("none.json", "todos")'
    outcome = chat.say(reply, policy=Policy())
    with selfmod.Program(chat.path) as program:
        waiting = [proposal.id for proposal in program.pending()]
    assert (outcome.status, outcome.exit_status, len(waiting)) == ("pending", 3, 2)
    assert all(id in "".join([outcome.pending, *outcome.hints]) for id in waiting)


def test_scripts_are_told_the_truth(tmp_path):
    chat = chat_with(tmp_path, EITHER_WAY, source=DATED)
    attach, known = ("--attach", tmp_path / "bank.csv"), IMPORT.replace(")", ', dates="mdy")')
    failed = ask(chat.path, IMPORT, "--yes", *attach)
    assert (failed["status"], failed["exit"]) == ("failed", 1) and "--dates mdy" in failed["error"]
    with (
        selfmod.Program(chat.path, model=f"cmd:echo '{IMPORT}'", yes=True) as program,
        pytest.raises(SelfmodError, match="--dates mdy"),
    ):
        program.ask("import this", attach=attach[1:])
    waiting = ask(chat.path, known, *attach)
    assert (waiting["status"], waiting["exit"], chat.text) == ("pending", 3, DATED)
    saved = ask(chat.path, known, "--yes", *attach)
    assert saved["commit"] == git(chat.path.parent, "rev-parse", "HEAD").strip()
    assert saved["exit"] == 0 and "Added 2 rows to bills, skipped 0." in saved["notes"]


COFFEE = '{"day": date(2025, 1, 31), "what": "Coffee", "cost": 4.5}'
RENT = '{"day": date(2025, 2, 1), "what": "the flat", "cost": 900.0}'
BY_CODE = """import csv
for _row in list(csv.DictReader(attachment_text().splitlines()))[:2]:
    bills.append({"what": _row["what"], "kind": "rent", "cost": 900})"""


@pytest.mark.parametrize(
    ("reply", "is_refused"),
    [
        (f"bills += [{COFFEE}, {RENT}]", True),
        ('costs = {"coffee": 4.5, "rent": 900.0, "bus": 2.8}', True),
        ('for _a, _b in [("bus", 2.8), ("coffee", 4.5)]:\n    bills.append([_a, _b])', True),
        (f"bills.append({COFFEE})", False),
        ('todos += ["pay rent", "buy coffee", "bus pass"]', False),
        ("print(sum([4.50, 900.00, 2.80]))", False),
        (BY_CODE, False),
    ],
)
def test_retyped_rows_go_back_with_the_advice(tmp_path, reply, is_refused):
    chat = chat_with(tmp_path)
    chat.say(reply, "Fine.")
    assert ['import_file("bank.csv", into=' in cause for cause in chat.causes] == [
        True
    ] * is_refused
    assert chat.text == SOURCE or not is_refused


def test_a_large_table_is_shown_in_part_and_used_whole(tmp_path):
    chat = chat_with(tmp_path, LONG)
    assert "2,000 rows" in chat.notes[0]
    assert chat.say("print(len(attachment_text()))", "Long.").output == f"{len(LONG)}\n"
    shown = chat.model.prompts[0].messages[-1].full_text
    assert "shop 1,1.25\n" in shown and "shop 900," not in shown and "has 2,000 rows" in shown
    chat.say(IMPORT)
    assert len(chat.value("bills")) == 2_000


def test_a_table_past_the_limit_for_text_attaches(tmp_path):
    chat = chat_with(tmp_path, json.dumps([{"note": "word " * 20_000}] * 60), "big.json")
    assert "60 rows" in chat.notes[0] and chat.session.attached[0].tokens < 1_500


def test_a_local_only_mark_counts_even_past_the_part_that_is_shown(tmp_path):
    marked = f"{LONG}# selfmod: local-only,1\n"
    with pytest.raises(SelfmodError, match="local-only"):
        chat_with(tmp_path, marked)
    chat = chat_with(tmp_path, marked, stays_local=True)
    chat.say(IMPORT, "Sorry.", policy=ANYTHING)
    assert "local-only" in chat.causes[0] and chat.text == SOURCE


@pytest.mark.parametrize(
    ("asked", "into"),
    [
        ("import this", "bank"),
        ("put all of these in my bills", "bills"),
        ("could you load this as receipts?", "receipts"),
        ("just import it, the day comes first", "bank"),
        ("these are paid, get them into the books", "bank"),
        ("what is the total here?", None),
        ("add just the coffee from this", None),
        ("add it up", None),
        ("don't import this", None),
    ],
)
def test_a_small_model_gets_the_call_if_the_request_seems_to_want_it(tmp_path, asked, into):
    chat = chat_with(tmp_path, profile="small")
    chat.say("Fine.", request=asked)
    hint = chat.model.last_message.partition("import_file")[2].partition("\n")[0]
    assert hint == (f'("bank.csv", into="{into}")' if into else "")


def test_a_guessed_code_page_is_named_to_the_person(tmp_path):
    chat = chat_with(tmp_path, "Call Michał".encode("cp1250"), "short.log")
    assert 'short.log is not UTF-8, and was read as cp1252, as in "Micha³"' in chat.notes[0]
    result = ask(chat.path, "Fine.", "--attach", tmp_path / "short.log")
    assert result["notes"] == [*chat.notes, "Fine."]


def test_a_terminal_asks_in_a_turn_and_in_the_commands(tmp_path):
    file = tmp_path / "bank.csv"
    chat = chat_with(tmp_path, EITHER_WAY, source=DATED)
    terminal = Terminal("chat", chat.path, "--yes", "--model", f"cmd:echo '{IMPORT}'")
    terminal.type(f"/import {file} --into bills\r")
    terminal.expect("Which?")
    terminal.child.send("\r")
    terminal.expect("Cancelled: nothing was imported.")
    terminal.type(f"/attach {file}\r")
    terminal.type("import this\r")
    terminal.expect("Which?")
    terminal.child.send("\x03")
    terminal.expect("Stopped.")
    assert chat.text == DATED
    terminal.type("try again\r")
    terminal.expect("05/06/2025")
    terminal.type("7\r")
    terminal.expect("Type the number")
    terminal.type("2\r")
    terminal.expect("Added 2 rows to bills")
    terminal.end()
    assert chat.value("bills")[1]["day"] == date(2025, 3, 4)


def test_nobody_is_asked_if_the_keyboard_is_the_file(tmp_path):
    chat = chat_with(tmp_path, source=DATED)
    terminal = Terminal("import", chat.path, "-", "--into", "bills", "--yes")
    terminal.child.send(f"{EITHER_WAY}\x04")
    terminal.expect("--dates dmy")
    assert terminal.child.wait() == 1 and "Which?" not in terminal.seen.getvalue()


def test_two_files_of_one_name_are_both_imported(tmp_path):
    chat = chat_with(tmp_path)
    (tmp_path / "bank.csv").write_text("day,what,cost\n2025-03-01,tea,2.00\n")
    chat.session.attach(tmp_path / "bank.csv")
    chat.say(f'{IMPORT}\nimport_file("bank (2).csv", into="bills")')
    assert [bill["what"] for bill in chat.value("bills")] == ["coffee", "rent", "bus", "tea"]


def test_a_format_that_the_model_chose_is_shown_and_the_file_may_be_gone(tmp_path):
    chat = chat_with(tmp_path)
    (tmp_path / "bank.csv").unlink()
    outcome = chat.say('import_file("bank.csv", into="todos", format="notes")')
    assert outcome.status == "saved"
    assert "Import bank.csv into todos with --format notes." in outcome.hints
