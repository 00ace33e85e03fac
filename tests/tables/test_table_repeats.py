"""Each real row ends up once: in one file, across files, and through pending, sync, undo and forget."""

import json
import random
import re
from collections import Counter
from dataclasses import replace
from decimal import Decimal
from itertools import chain

import pytest
from harness import FULL, Chat, ScriptedPerson, answering, git
from in_process import ALLOW_ALL, assert_sound, cli, copies_of, tell
from tables_harness import EXPENSES, imported, names_of

from selfmod.git.message import CommitMessage
from selfmod.program.import_log import ImportRecord
from selfmod.program.importing import import_file
from selfmod.tables.adding import ImportRequest
from selfmod.tables.fingerprints import Fingerprint, pair
from selfmod.tables.input_file import InputFile
from selfmod.tables.reading import Reading
from selfmod.turn import pending
from selfmod.turn.approval import Policy
from selfmod.turn.events import Approve, Edited, follow

PEOPLE = 'rows = [{"id": 1, "name": "Ann", "fee": Decimal("4.5")}]'
HEAD = "day,amount,category,what\n"
RENT, BUS, CLINIC, TEA, SHOES = (
    "2026-03-01,900.00,home,Rent\n",
    "2026-03-14,2.80,travel,Bus\n",
    "2026-03-15,60.00,health,Clinic\n",
    "2026-03-20,3.10,food,Tea\n",
    "2026-04-02,45.00,clothes,Shoes\n",
)
FIRST, SECOND = (RENT, BUS, CLINIC), (BUS, BUS, CLINIC, TEA)
BOTH = ["Bus", "Bus", "Clinic", "Rent", "Tea"]
RECATEGORISE = "[row for row in expenses if row.what == '{}'][0].category = 'other'"
DELETE = "expenses.remove([row for row in expenses if row.what == '{}'][0])"


def take(chat, rows, *options, status=0, head=HEAD, into="expenses"):
    file = chat.path.parent.parent / "bank.csv"
    file.write_text(head + "".join(rows))
    ran = cli("import", chat.path, file, "--into", into, *options, *["--yes"] * (not status))
    assert ran.status == status, ran.said
    return ran.said


def expenses(chat):
    return names_of(chat.text)["expenses"]


def whats(chat):
    return sorted(row.what for row in expenses(chat))


def do(command, chat, *options):
    ran = cli(command, chat.path, *options, *ALLOW_ALL)
    assert ran.status == 0, ran.said
    return ran.said


def approve_all():
    for identifier in pending.identifiers():
        ran = cli("pending", "approve", identifier)
        assert ran.status == 0, ran.said
    assert not pending.identifiers()


def in_step(ada, ben):
    for chat in (ada, ben, ada):
        do("sync", chat)
    assert ada.text == ben.text


def records(chat):
    found = re.findall(r"^Selfmod-Import: (.*)", git(chat.path.parent, "log", "--format=%B"), re.M)
    return [json.loads(text) for text in reversed(found)]


def imports(chat, rows=""):
    """The commits of the imports, or of those with that many rows."""
    return git(chat.path.parent, "log", "--format=%H", f"--grep=^Import {rows}").split()


@pytest.fixture
def ada(chat_with):
    return chat_with(EXPENSES)


@pytest.fixture
def ben(ada, tmp_path):
    git(tmp_path, "init", "--bare", "remote.git")
    other = tmp_path / "other" / "program.py"
    for path in (ada.path, other):
        assert cli("sync", path, tmp_path / "remote.git", *ALLOW_ALL).status == 0
    return Chat(other)


@pytest.mark.parametrize("keys", [(), ("--key", "day", "--key", "what")])
def test_twins_are_kept_and_an_overlap_adds_only_what_is_new(ada, keys):
    for rows in (FIRST, SECOND, SECOND, FIRST):
        take(ada, rows, *keys)
    assert whats(ada) == BOTH
    assert sum(row.amount for row in expenses(ada)) == Decimal("968.70")


@pytest.mark.parametrize("keys", [(), ("--key", "day,what")])
def test_a_row_that_was_changed_or_deleted_does_not_come_back(ada, keys):
    take(ada, FIRST, *keys)
    tell(ada, RECATEGORISE.format("Rent"), DELETE.format("Clinic"), "expenses[1].what = 'Tram'")
    assert "--all takes every row" in take(ada, (*FIRST, TEA), *keys)
    assert whats(ada) == ["Rent", "Tea", "Tram"]
    assert expenses(ada)[0].category == "other"


def test_all_takes_every_row_and_a_later_twin_is_still_new(ada):
    take(ada, [BUS])
    tell(ada, DELETE.format("Bus"))
    take(ada, [BUS], "--all")
    take(ada, [BUS, BUS])
    assert whats(ada) == ["Bus", "Bus"]
    take(ada, [BUS, BUS], "--all")
    assert whats(ada) == ["Bus"] * 4


def test_a_row_that_was_typed_is_not_doubled(ada):
    assert cli("run", ada.path, "spend", "2026-03-14", "2.8", "fares", "Bus").status == 0
    take(ada, [BUS, BUS])
    take(ada, [BUS, BUS])
    assert whats(ada) == ["Bus", "Bus"]


def test_statements_of_two_accounts_and_one_that_overlaps(ada):
    head = "Date,Details,Paid out,Paid in,Balance\n"
    his = ["14/03/2026,Fee,5.00,,95.00\n", "15/03/2026,Bus,2.80,,92.20\n"]
    take(ada, his, head=head)
    said = take(ada, ["14/03/2026,Fee,5.00,,20.00\n"], head=head)
    assert "Taken as new: 1 row" in said
    take(
        ada, [his[1], "15/03/2026,Bus,2.80,,89.40\n", "01/04/2026,Refund,,1.00,90.40\n"], head=head
    )
    take(ada, ["01/04/2026,Refund,,1.00,90.40\n"], head=head)  # the day comes first, as last time
    assert whats(ada) == ["Bus", "Bus", "Fee", "Fee", "Refund"]


def test_a_month_of_money_in_does_not_turn_the_lists_signs_round(ada):
    head = "Date,Details,Paid out,Paid in\n"
    take(ada, [f"2026-03-0{day},From Ann,,5.00\n" for day in range(1, 6)], head=head)
    tell(ada, "for row in expenses:\n    row.category = 'gifts'")
    take(ada, ["2026-04-01,Bus,2.80,\n"], head=head)
    assert expenses(ada)[-1].amount == Decimal("2.80")


def test_each_collection_has_its_own_imports(ada):
    take(ada, FIRST)
    take(ada, FIRST, into="copy")
    assert len(ada.value("copy")) == 3


def test_undo_takes_the_memory_of_the_rows_with_them(ada):
    take(ada, FIRST)
    take(ada, SECOND)
    assert "If a later import skipped any of these rows" in do("undo", ada, "2")
    assert whats(ada) == ["Bus", "Tea"]
    take(ada, SECOND)
    assert whats(ada) == ["Bus", "Bus", "Clinic", "Tea"]
    do("undo", ada, "--to", "1")
    take(ada, FIRST)
    do("undo", ada, "2")
    assert whats(ada) == ["Bus", "Clinic", "Rent"]


def test_redoing_an_import_doubles_nothing_that_came_meanwhile(ada):
    take(ada, FIRST)
    do("undo", ada)
    take(ada, SECOND)
    do("undo", ada, "3")
    assert whats(ada) == BOTH
    tell(ada, DELETE.format("Rent"))
    take(ada, FIRST)
    assert "Rent" not in whats(ada)


@pytest.mark.parametrize("keys", [(), ("--key", "day,what")])
def test_pending_imports_that_overlap(ada, keys):
    for rows in (FIRST, SECOND, SECOND):
        take(ada, rows, *keys, status=3)
    approve_all()
    assert whats(ada) == BOTH
    assert ada.subjects()[0] == "Import 2 rows from bank.csv into expenses"
    tell(ada, DELETE.format("Tea"))
    take(ada, SECOND, *keys)
    assert "Tea" not in whats(ada)


def test_a_pending_import_knows_what_was_imported_and_changed_meanwhile(ada):
    take(ada, [BUS])
    take(ada, SECOND, status=3)
    take(ada, [CLINIC, TEA])
    tell(ada, RECATEGORISE.format("Tea"), DELETE.format("Clinic"))
    approve_all()
    assert whats(ada) == ["Bus", "Bus", "Tea"]


def test_a_pending_import_says_that_the_rows_it_skipped_may_be_gone(ada):
    take(ada, FIRST)
    take(ada, SECOND, status=3)
    do("undo", ada)
    assert "undone meanwhile" in cli("pending", "approve", *pending.identifiers()).said


def test_a_pending_import_with_all_takes_every_row(ada):
    take(ada, [BUS], "--all", status=3)
    take(ada, [BUS])
    approve_all()
    assert whats(ada) == ["Bus", "Bus"]


def test_an_import_that_is_edited_before_it_is_saved(ada):
    def edit():
        lines = person.shown[0].content.decode().splitlines(keepends=True)
        return Edited("".join(line for line in lines if '"Bus"' not in line).encode())

    person = ScriptedPerson(edit, Approve())
    order = ImportRequest(InputFile("a.csv", (HEAD + "".join(FIRST)).encode()), "csv", "expenses")
    follow(import_file(ada.program, order, Policy()), answering(person))
    tell(ada, DELETE.format("Rent"), DELETE.format("Clinic"))
    take(ada, FIRST)
    assert whats(ada) == ["Bus"]


def test_two_laptops_import_statements_that_overlap(ada, ben):
    take(ada, FIRST)
    take(ben, SECOND)
    in_step(ada, ben)
    assert whats(ada) == BOTH
    take(ada, [BUS, BUS, BUS])
    assert whats(ada).count("Bus") == 3
    assert_sound(ada.path)


def test_what_one_laptop_did_to_a_shared_row_holds_on_both(ada, ben):
    take(ada, (*FIRST, TEA))
    take(ben, SECOND)
    tell(ada, RECATEGORISE.format("Clinic"))
    tell(ben, DELETE.format("Tea"))
    in_step(ada, ben)
    for chat in (ada, ben):
        take(chat, (RENT, *SECOND))
        assert whats(chat) == ["Bus", "Bus", "Clinic", "Rent"]
        assert [row.what for row in expenses(chat) if row.category == "other"] == ["Clinic"]


def test_a_shared_row_stays_until_both_imports_are_undone(ada, ben):
    take(ada, FIRST)
    take(ben, SECOND)
    in_step(ada, ben)
    do("undo", ada, *imports(ada, 3))
    assert whats(ada) == ["Bus", "Bus", "Clinic", "Tea"]
    do("undo", ada, *imports(ada, 4))
    assert whats(ada) == []
    take(ada, FIRST)
    assert len(whats(ada)) == 3


def test_one_file_that_two_laptops_imported_can_be_undone(ada, ben):
    take(ada, FIRST)
    take(ben, FIRST)
    take(ben, [TEA])
    take(ada, [TEA, SHOES])
    in_step(ada, ben)
    do("undo", ada, imports(ada, 3)[0])
    assert whats(ada) == ["Shoes", "Tea"]
    assert "Undo that import first" in do("undo", ada, *imports(ada, 1))
    take(ada, FIRST)
    assert len(whats(ada)) == 5


def test_an_undo_does_not_take_the_rows_of_an_import_that_it_did_not_know(ada, ben):
    take(ada, FIRST)
    do("sync", ada)
    take(ben, SECOND)
    do("sync", ben)
    do("undo", ada)
    in_step(ada, ben)
    assert whats(ada) == ["Bus", "Bus", "Clinic", "Tea"]


def test_a_shared_row_goes_when_each_laptop_undoes_one_import(ada, ben):
    take(ada, FIRST)
    take(ben, SECOND)
    in_step(ada, ben)
    do("undo", ada, *imports(ada, 3))
    do("undo", ben, *imports(ben, 4))
    in_step(ada, ben)
    assert whats(ada) == []


def test_syncs_that_cross(ada, ben, tmp_path):
    take(ada, FIRST)
    take(ben, SECOND)
    for name, chat in (("a.git", ada), ("b.git", ben), ("b.git", ada), ("a.git", ben)):
        git(tmp_path, "init", "--bare", name)
        do("sync", chat, tmp_path / name)
    tell(ada, RECATEGORISE.format("Clinic"))
    tell(ben, DELETE.format("Rent"))
    for chat in (ada, ben):
        do("sync", chat, tmp_path / "remote.git")
    assert whats(ben) == ["Bus", "Bus", "Clinic", "Tea"]


def test_laptops_that_started_apart_from_one_seed(tmp_path):
    git(tmp_path, "init", "--bare", "remote.git")
    paths = [tmp_path / name / "program.py" for name in ("ada", "ben")]
    assert not any(cli("new", path, "--seed", "expenses").status for path in paths)
    ada, ben = map(Chat, paths)
    take(ada, FIRST)
    tell(ada, DELETE.format("Clinic"))
    take(ben, SECOND)
    tell(ben, RECATEGORISE.format("Tea"))
    for chat in (ada, ben):
        do("sync", chat, tmp_path / "remote.git")
    assert whats(ben) == ["Bus", "Bus", "Rent", "Tea"]


def test_the_key_of_a_dict_need_not_be_a_field(chat):
    tell(chat, "rows = {}")
    for _ in range(2):
        take(chat, ["Ann,a7,1\n"], "--key", "code", head="name,code,n\n", into="rows")
    assert chat.value("rows") == {"a7": {"name": "Ann", "n": 1}}


@pytest.mark.parametrize(
    ("start", "removal", "left"),
    [
        ("", "del rows[0]", [{"k": "b", "n": 2}, {"k": "c", "n": 3}]),
        ("rows: dict[str, int] = {}", "del rows['a']", {"b": 2, "c": 3}),
        ("rows = {('z', 0)}", "rows.remove(('a', 1))", {("b", 2), ("c", 3), ("z", 0)}),
    ],
)
def test_other_collections_on_two_laptops(ada, ben, start, removal, left):
    if start:
        tell(ada, start)
        in_step(ada, ben)
    take(ada, ["a,1\n", "b,2\n"], head="k,n\n", into="rows")
    take(ben, ["a,1\n", "b,2\n", "c,3\n"], head="k,n\n", into="rows")
    tell(ada, removal)
    in_step(ada, ben)
    take(ben, ["a,1\n", "b,2\n"], head="k,n\n", into="rows")
    assert ben.value("rows") == left


def test_forget_leaves_no_fingerprint_of_a_row_and_keeps_the_others(ada, ben, tmp_path):
    take(ada, (*FIRST, TEA), "--key", "day,what")
    in_step(ada, ben)
    rent, bus, clinic, tea = records(ada)[0]["rows"].split()
    do("forget", ada, "Clinic")
    in_step(ada, ben)
    assert records(ben)[0]["rows"].split() == [rent, bus, tea]
    git(tmp_path / "remote.git", "gc", "-q", "--prune=now")
    assert not [copy for part in clinic.split(".") for copy in copies_of(part, tmp_path)]
    tell(ben, DELETE.format("Rent"), DELETE.format("Tea"))
    take(ben, (RENT, BUS, TEA))
    assert whats(ben) == ["Bus"]
    do("forget", ben, "Rent")
    assert records(ben)[0]["rows"].split() == [bus, tea]


def test_imports_overlap_while_one_laptop_forgets(ada, ben):
    take(ada, FIRST)
    in_step(ada, ben)
    take(ben, [TEA, SHOES])
    take(ada, [TEA])
    do("forget", ada, "Rent")
    in_step(ada, ben)
    take(ben, [BUS, CLINIC, TEA, SHOES])
    assert whats(ben) == ["Bus", "Clinic", "Shoes", "Tea"]


def test_a_forgotten_row_stays_away_although_another_laptop_imported_it_too(ada, ben):
    take(ada, FIRST)
    do("sync", ada)
    take(ben, SECOND)
    do("sync", ben)
    do("forget", ada, "Clinic")
    in_step(ada, ben)
    assert whats(ben) == ["Bus", "Bus", "Rent", "Tea"]


def test_forget_takes_the_right_fingerprint_from_a_dict_of_equal_values(chat):
    tell(chat, "rows: dict[str, int] = {}")
    take(chat, ["a,1\n", "secret,1\n", "c,1\n"], head="k,n\n", into="rows")
    first, _, last = records(chat)[0]["rows"].split()
    do("forget", chat, "secret")
    assert records(chat)[0]["rows"].split() == [first, last]


def test_forget_reaches_a_column_name_in_a_pending_import(chat):
    take(chat, ["a,1\n"], "--column", "Zelda=n", head="k,Zelda\n", into="rows", status=3)
    do("forget", chat, "Zelda")
    assert not pending.identifiers()


@pytest.mark.parametrize("name", ["two  or   three", "a\x7f\x85\u2028", "\udcff"])
def test_a_record_comes_back_from_its_trailer_as_it_was(name):
    record = ImportRecord("rows", "layout", Reading((("n", name),), sheet=name), "a b")
    text = CommitMessage("import", "Import", imported=str(record)).text()
    assert ImportRecord.parse(CommitMessage.parse(text).imported) == record


def test_a_damaged_record_is_ignored():
    assert ImportRecord.parse('{"odd":' + "[" * 100_000) is None
    assert ImportRecord.parse('{"into":1}') is None
    record = ImportRecord("rows", "layout", Reading(decimal="dash"), "a b")
    assert ImportRecord.parse(str(record)) == replace(record, reading=Reading())


def test_forget_reaches_a_row_that_lost_only_a_part_and_a_column_name(chat, tmp_path):
    file = tmp_path / "a.json"
    file.write_text('[{"Zelda": "a", "tags": ["x", "secret"]}, {"Zelda": "b", "tags": ["y"]}]')
    do("import", chat, file, "--into", "rows", "--column", "Zelda=name")
    second = records(chat)[0]["rows"].split()[1]
    do("forget", chat, "secret")
    assert records(chat)[0]["rows"].split() == [".", second]
    do("forget", chat, "Zelda")
    assert not copies_of("Zelda", chat.path.parent / ".git")


def test_column_names_are_remembered_for_that_header_until_the_import_is_undone(chat):
    take(chat, ["a,1\n"], "--column", "N=count", head="K,N\n", into="rows")
    assert "As last time: --column N=count" in take(chat, ["2,b\n"], head="n,k\n", into="rows")
    assert [row["count"] for row in chat.value("rows")] == [1, 2]
    do("undo", chat, "--to", "1")
    take(chat, ["a,1\n"], head="K,N\n", into="rows")
    assert chat.value("rows") == [{"K": "a", "N": 1}]


@pytest.mark.parametrize("seed", range(6 if FULL else 1))
def test_two_laptops_at_random(ada, ben, seed):
    """Days hold twins, and each statement is some whole days of one account."""
    chance = random.Random(seed)
    days = [[f"2026-03-{day:02},2.80,bus,Day {day}\n"] * (1 + day % 2) for day in range(1, 15)]
    seen, deleted = set(), set()
    for _ in range(12):
        chat, action = chance.choice([ada, ben]), chance.random()
        singles = [row.what for row in expenses(chat) if row.day.day % 2 == 0]
        if action < 0.5 or not singles:
            start, waits = chance.randrange(12), chance.random() < 0.3
            rows = [row for day in days[start : start + 4] for row in day]
            seen.update(range(start, min(start + 4, 14)))
            file = chat.path.parent.parent / "bank.csv"
            file.write_text(HEAD + "".join(rows))
            ran = cli("import", chat.path, file, "--into", "expenses", *["--yes"] * (not waits))
            assert ran.status in (0, 3), ran.said
        elif action < 0.65:
            deleted.add(what := chance.choice(singles))
            tell(chat, DELETE.format(what))
        else:
            do("sync", chat)
    approve_all()
    in_step(ada, ben)
    wanted = [f"Day {at + 1}" for at in seen for _ in days[at] if f"Day {at + 1}" not in deleted]
    assert Counter(whats(ada)) == Counter(wanted)


@pytest.mark.parametrize("seed", range(6 if FULL else 1))
def test_undos_on_two_laptops_at_random(ada, ben, seed):
    """Whatever is undone or redone, no row is doubled, and none is taken for deleted."""
    chance = random.Random(seed)
    days = [[f"2026-03-{day:02},2.80,bus,Day {day}\n"] * (1 + day % 2) for day in range(1, 8)]
    for _ in range(12):
        chat, action = chance.choice([ada, ben]), chance.random()
        if action < 0.35 or not imports(chat):
            start = chance.randrange(5)
            take(chat, chain(*days[start : start + 3]))
        elif action < 0.65:
            versions = range(2, chat.program.history().size + 1)
            cli("undo", chat.path, chance.choice(versions), *ALLOW_ALL)  # it may be refused
        else:
            do("sync", chat)
    in_step(ada, ben)
    take(ada, chain(*days))
    assert Counter(whats(ada)) == {f"Day {at + 1}": len(day) for at, day in enumerate(days)}


def test_the_fingerprint_of_a_row_is_a_stored_format(ada):
    take(ada, [BUS], "--key", "day", into="rows")
    [record] = records(ada)
    assert (record["layout"], record["rows"]) == ("DD4bbMVFOF", "k1XUv5GUKU.tiafoPb0bY")


def statement(*rows, layout="A"):
    return [Fingerprint.parse(row, layout) for row in rows]


@pytest.mark.parametrize(
    ("new", "known", "pairs"),
    [
        pytest.param(statement("fare..2"), statement("fare..1"), {}, id="another id"),
        pytest.param(statement("fare..2", "fare..1"), statement("fare..1"), {1: 0}, id="twins by id"),
        pytest.param(statement("fee...9", "b"), statement("a", "fee...8"), {}, id="another balance"),
        pytest.param(statement("fee...9"), statement("fee"), {0: 0}, id="no balance yet"),
        pytest.param(statement("late", "a...1", "b...2", "c...3"), statement("a...4", "b...5", "c...6"), {1: 0, 2: 1, 3: 2}, id="shifted balances"),
        pytest.param(statement("a..1", "b..2", "c..3"), statement("a..4", "b..5", "c..6"), {}, id="another account"),
        pytest.param(statement("b..1", "c", layout="B"), statement("a", "b..2"), {0: 1}, id="new layout"),
        pytest.param(statement("x", "fee", "y", layout="B"), statement("fee"), {}, id="another bank"),
    ],
)  # fmt: skip
def test_equal_rows_of_statements(new, known, pairs):
    assert pair(new, known) == pairs


def test_rows_are_skipped_by_key():
    text = "id,name,fee\n1,Ann,5\n2,Bo,1\n2,Bob,1\n,Cy,1\n,Di,1\n"
    result = imported(text, PEOPLE, keys=("ID",))
    assert [row["name"] for row in result.value] == ["Ann", "Bo", "Bob", "Cy", "Di"]
    assert result.notes.splitlines()[1:] == [
        "Skipped line 2, which has the key 1 but differs from the row that is there already: `fee` is 5, not 4.5.",
        "Kept 1 row whose key is repeated within the file, from line 4.",
    ]


def test_of_rows_with_one_key_it_is_the_equal_one_that_is_skipped():
    result = imported("id,name,fee\n1,Ann,5\n1,Ann,4.50\n", PEOPLE, keys=("id",))
    assert [row["fee"] for row in result.value] == [Decimal("4.5"), 5]


def test_rows_are_compared_by_the_columns_that_the_file_has():
    assert imported("name,id\nAnn,1\n", PEOPLE).added == 0
    assert imported("name,id\n1,Ann\n", 'rows = [{"id": "1", "name": "Ann"}]').added == 1


def test_a_dict_that_has_no_room_for_a_row_is_a_loss():
    assert imported("k,n\na,1\na,2\n", "rows: dict[str, int] = {}").loses
    assert not imported("k,n\na,1\na,1\n", "rows: dict[str, int] = {}").loses


def test_a_few_rows_are_found_among_many_items():
    items = [{"fee": number, "name": f"person {number}"} for number in range(20)]
    items += [{"name": "Ann", "fee": 4.5}, {"fee": None, "name": "Bo"}, {"name": "Cy"}]
    result = imported("fee,name\n4.50,Ann\n,Bo\n,Cy\n3,Di\n", f"rows = {items}")
    assert (result.skipped, result.value[len(items) :]) == (3, [{"fee": 3, "name": "Di"}])


def test_a_key_is_found_among_many_items_whatever_else_differs():
    items = [{"fee": number, "id": number} for number in range(20)]
    result = imported("fee,id\n99,3\n", f"rows = {items}", keys=("id",))
    assert (result.added, result.skipped) == (0, 1)
