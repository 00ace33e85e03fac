"""Equal facts are not taken for one, nor one fact for two: in `pending`, `undo` and `sync`."""

import shutil

import pytest
from harness import ADD_EGGS, BASE, YES, Chat, ScriptedPerson, answering, git
from in_process import ALLOW_ALL, cli, head, tell

from selfmod.history.sync import sync
from selfmod.turn import pending
from selfmod.turn.approval import Policy
from selfmod.turn.events import follow

COFFEE = {"what": "coffee", "amount": 4.5}
BILLS = 'due = [{"what": "rent", "n": 5}, {"what": "gas", "n": 7}]\npaid = []\n'
MONEY = f'{BILLS}owed = {{"bob": 100}}\nnext_id = 7\n'
RENT, GAS = {"what": "rent", "n": 5}, {"what": "gas", "n": 7}


def waiting(chat, reply):
    return chat.say(reply, policy=Policy()).pending


@pytest.mark.parametrize(
    ("source", "reply"),
    [
        ("spent = []\n", f"spent.append({COFFEE})"),
        ("other = 1\n", f"spent = [{COFFEE}]"),
        ("# Mine.\nspent = []\n", f"# Mine.\nspent = [{COFFEE}]\n"),
    ],
)
def test_two_pending_coffees_are_both_added(chat_with, source, reply):
    chat = chat_with(source)
    for identifier in [waiting(chat, reply), waiting(chat, reply)]:
        while (ran := cli("pending", "approve", identifier)).status == 3:
            identifier = ran.out.split()[-1]
    assert chat.value("spent") == [COFFEE, COFFEE]


def test_two_pending_records_with_one_id_are_named(chat_with):
    chat = chat_with('tasks = [{"id": 1, "do": "a"}]\n')
    first, second = (waiting(chat, f'tasks.append({{"id": 2, "do": "{do}"}})') for do in "bc")
    assert "with the id" not in cli("pending", "approve", first).said
    assert "more than one record with the id 2" in cli("pending", "approve", second).said


def test_a_proposal_that_was_saved_just_before_a_crash_is_not_saved_again(chat, tmp_path):
    identifier = waiting(chat, ADD_EGGS)
    shutil.copytree(pending.folder(), tmp_path / "kept")
    cli("pending", "approve", identifier)
    shutil.copytree(tmp_path / "kept", pending.folder(), dirs_exist_ok=True)
    assert "saved already" in cli("pending", "approve", identifier).out
    assert chat.value("groceries").count("eggs") == 1


def test_two_pending_undos_of_one_removal_bring_it_back_once(chat):
    tell(chat, "groceries.pop()", 'todos.append("mow")')
    for identifier in [cli("undo", chat.path, "2").out.split()[-1] for _ in range(2)]:
        cli("pending", "approve", identifier)
    assert chat.value("groceries") == ["apples", "milk"]


@pytest.fixture
def laptops(chat_with, tmp_path):
    def start(source, suffix=".py"):
        first = Chat(tmp_path / "first" / f"program{suffix}", source)
        second = tmp_path / "second" / f"program{suffix}"
        git(tmp_path, "init", "--bare", "remote.git")
        for path in (first.path, second):
            assert cli("sync", path, tmp_path / "remote.git", *ALLOW_ALL).status == 0
        return first, Chat(second)

    return start


def synced(first, second, *decisions):
    assert cli("sync", first.path).status == 0
    person = ScriptedPerson(*decisions)
    outcome = follow(sync(second.program, None, YES, person), answering(person)).outcome
    assert outcome.exit_status == 0 and not person.decisions
    return outcome


@pytest.mark.parametrize(
    ("reply", "name", "value"),
    [
        ('owed["bob"] -= 20', "owed", {"bob": 60}),
        ('owed["ann"] = owed.get("ann", 0) + 5', "owed", {"bob": 100, "ann": 10}),
        ("next_id += 1", "next_id", 9),
        ('due[0]["n"] += 1', "due", [RENT | {"n": 7}, GAS]),
    ],
)
def test_one_change_to_a_number_on_each_side_is_asked_about(laptops, reply, name, value):
    first, second = laptops(MONEY)
    tell(first, reply)
    tell(second, reply)
    cli("sync", first.path)
    ran = cli("sync", second.path, *ALLOW_ALL)
    assert ran.status == 1 and "or with both changes" in ran.err
    synced(first, second, "both")
    assert second.value(name) == value


@pytest.mark.parametrize(
    ("here", "there", "paid"),
    [
        ("paid.append(due.pop(0))", "paid.append(due.pop(0))", [RENT]),
        ('paid.append(due.pop(0)["what"])', 'paid.append(due.pop(0)["what"])', ["rent"]),
        ("paid.append(due.pop(0))", 'due[0]["n"] = 6', [RENT | {"n": 6}]),
        (
            'paid.append(due.pop(0) | {"by": "card"})',
            "paid.append(due.pop(0))",
            [RENT | {"by": "card"}],
        ),
    ],
)
def test_a_moved_record_is_in_one_place_with_both_sides_changes(laptops, here, there, paid):
    first, second = laptops(BILLS)
    tell(first, there)
    tell(second, here)
    synced(first, second)
    assert (second.value("due"), second.value("paid")) == ([GAS], paid)


@pytest.mark.parametrize(("side", "paid"), [("mine", [RENT]), ("theirs", [])])
def test_a_move_against_a_removal_is_asked_about(laptops, side, paid):
    first, second = laptops(BILLS)
    tell(first, "due.pop(0)")
    tell(second, "paid.append(due.pop(0))")
    synced(first, second, side)
    assert (second.value("due"), second.value("paid")) == ([GAS], paid)


@pytest.mark.parametrize(("answer", "times"), [("both", 2), ("mine", 1)])
@pytest.mark.parametrize(
    ("source", "reply", "name", "after"),
    [
        ('tickets = ["t", "t", "t"]', "tickets.pop()", "tickets", lambda n: ["t"] * (3 - n)),
        (
            'buy = ["milk"]\nspent = []',
            f"buy.pop()\nspent.append({COFFEE})",
            "spent",
            lambda n: [COFFEE] * n,
        ),
    ],
)
def test_what_may_have_happened_twice_is_asked_about(
    laptops, source, reply, name, after, answer, times
):
    first, second = laptops(f"{source}\nnotes = []\n")
    tell(first, reply)
    tell(second, reply)
    synced(first, second, answer)
    assert second.value(name) == after(times)
    tell(first, 'notes.append("later")')
    synced(first, second)
    assert second.value(name) == after(times)


def test_two_different_orders_are_asked_about(laptops):
    first, second = laptops("rota = [1, 2, 3]\n")
    tell(first, "rota.reverse()")
    tell(second, "rota.append(rota.pop(0))")
    synced(first, second, "mine")
    assert second.value("rota") == [2, 3, 1]


def test_what_counts_once_is_named(laptops):
    first, second = laptops('state = {"door": "open"}\n')
    tell(first, 'state["door"] = "shut"')
    tell(second, 'state["door"] = "shut"')
    assert 'state["door"] became "shut" twice, which counts once.' in synced(first, second).notes


def test_durations_add_up_and_equal_ids_are_named(laptops):
    first, second = laptops("from datetime import timedelta\nworked = timedelta(1)\ntasks = []\n")
    for chat, what in ((first, "a"), (second, "b")):
        tell(chat, f"worked += timedelta(1)\ntasks.append(dict(id=2, what={what!r}))")
    assert "tasks got two records with the id 2." in synced(first, second, "both").notes
    assert second.value("worked").days == 3


def test_markdown_keeps_both_of_two_equal_additions(laptops):
    first, second = laptops("# Me\n\n## DATA: Drinks\n- tea\n", ".md")
    for chat in (first, second):
        tell(chat, f"{chat.text}- coffee\n")
    synced(first, second)
    assert second.text.endswith("- tea\n- coffee\n- coffee\n")


def test_copies_that_were_started_apart_do_not_double_what_both_have(tmp_path):
    git(tmp_path, "init", "--bare", "remote.git")
    for name, rows in (("first", [RENT]), ("second", [RENT, GAS])):
        chat = Chat(tmp_path / name / "program.py", f"due = {rows}\nn = 3\n")
        assert cli("sync", chat.path, tmp_path / "remote.git", *ALLOW_ALL).status == 0
    assert (chat.value("due"), chat.value("n")) == ([RENT, GAS], 3)


def test_an_item_that_moves_twice_makes_two_events(laptops):
    first, second = laptops('shelf = ["Dune"]\nlent = []\nfees = []\n')
    lend = "lent.append(shelf.pop()); fees.append(5)"
    tell(first, lend, "shelf.append(lent.pop())", lend)
    tell(second, "fees.append(7)")
    synced(first, second)
    assert second.value("fees") == [5, 5, 7]


@pytest.mark.parametrize(
    ("here", "there"),
    [
        ("rows.pop(0)", "rows[0]['owes'] = rows[1]['owes'] = 50"),
        ("rows[0]['what'] = 'dentist on Friday'", "rows[0]['what'] = 'dentist on Tuesday'"),
    ],
)
def test_work_on_one_record_from_both_sides_is_asked_about(laptops, here, there):
    rows = [{"what": what, "done": False} for what in ("dentist on Monday", "b", "c")]
    first, second = laptops(f"rows = {rows}\n")
    tell(first, there)
    tell(second, here)
    synced(first, second, "theirs")
    assert second.value("rows") == first.value("rows")


def test_a_version_that_came_back_with_undo_to_can_be_undone_again(chat):
    tell(chat, ADD_EGGS)
    for arguments in (["2"], ["--to", "2"], ["2"]):
        cli("undo", chat.path, *arguments, "--yes")
    assert chat.text == BASE


def added_anew(size):
    return "groceries.clear()", f"groceries += {[*map(str, range(size)), 'eggs']}"


@pytest.mark.parametrize("size", [0, 5, 40, 250])
def test_undo_spares_an_item_that_was_added_anew_at_any_size(chat, size):
    tell(chat, ADD_EGGS, *added_anew(size))
    ran = cli("undo", chat.path, "2", *ALLOW_ALL)
    assert ran.status == 1 and "  version 4 (" in ran.err and "eggs" in chat.value("groceries")


@pytest.mark.parametrize("size", [0, 5, 40, 250])
def test_sync_spares_it_too(laptops, size):
    first, second = laptops('groceries = ["eggs"]\n')
    tell(first, *added_anew(size))
    tell(second, 'groceries.remove("eggs")')
    synced(first, second)
    assert second.value("groceries") == [*map(str, range(size)), "eggs"]


def test_undo_steps_further_back_and_undoing_an_undo_redoes(chat):
    tell(chat, ADD_EGGS, "groceries.remove('eggs')", 'groceries.append("tea")')
    seen = []
    for version in ([], [], [], ["7"], []):
        assert cli("undo", chat.path, *version, "--yes").status == 0
        seen.append(chat.value("groceries")[2:])
    assert seen == [[], ["eggs"], [], ["eggs"], []]
    before = head(chat.path)
    assert "nothing before version 1" in cli("undo", chat.path, "--yes").err
    assert (head(chat.path), chat.text) == (before, BASE)


def test_undoing_a_move_keeps_a_later_change_to_the_item(chat_with):
    chat = chat_with(BILLS)
    tell(chat, "paid.append(due.pop(0))", 'paid[0]["n"] = 6')
    assert cli("undo", chat.path, "2", "--yes").status == 0
    assert (chat.value("due"), chat.value("paid")) == ([RENT | {"n": 6}, GAS], [])


def test_a_number_that_later_work_brought_back_is_not_taken_for_undone(chat_with):
    chat = chat_with(MONEY)
    tell(chat, 'owed["bob"] -= 20', 'owed["bob"] += 20')
    assert "Later work depends" in cli("undo", chat.path, "2", "--yes").err


def test_undoing_a_removal_keeps_an_equal_item_that_came_later(chat_with):
    chat = chat_with(f"spent = [{COFFEE}]\n")
    tell(chat, "spent.pop()", f"spent.append({COFFEE})")
    assert "both are kept" in cli("undo", chat.path, "2", "--yes").out
    assert chat.value("spent") == [COFFEE, COFFEE]


RECORD = "@dataclass\nclass Bill:\n    what: str\n"


@pytest.mark.parametrize(
    ("row", "widening"),
    [
        ('Bill("{}")', f"{RECORD}    state: str = 'open'\n"),
        ('Bill("{}")', f"{RECORD}    tags: list = field(default_factory=list)\n"),
        ('dict(what="{}")', "for bill in bills:\n    bill['state'] = 'open'"),
    ],
)
def test_a_field_with_a_default_blocks_no_undo(chat_with, row, widening):
    chat = chat_with(f"from dataclasses import dataclass\n{RECORD}bills = []\n")
    tell(chat, *(f"bills.append({row.format(what)})" for what in ("rent", "gas")), widening)
    assert cli("undo", chat.path, "3", "--yes").status == 0
    assert "gas" not in chat.text and "rent" in chat.text


def test_a_value_that_was_given_to_that_field_does(chat_with):
    chat = chat_with(f"from dataclasses import dataclass\n{RECORD}bills = []\n")
    tell(chat, 'bills.append(Bill("gas"))', f"{RECORD}    n: int = 1\n", "bills[0].n = 5")
    assert "  version 4 (" in cli("undo", chat.path, "2", "--yes").err
