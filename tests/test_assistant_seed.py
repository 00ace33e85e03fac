"""The default seed's commands, on the data of a life."""

from datetime import date, datetime
from decimal import Decimal
from types import SimpleNamespace

import pytest
from harness import ANYTHING, Chat, load

from selfmod.paths import seeds_folder

SOURCE = (seeds_folder() / "assistant.py").read_text()
DAY = date(2027, 2, 25)


@pytest.fixture
def seed():
    return SimpleNamespace(**load(SOURCE.encode()))


@pytest.fixture
def printed(capsys):
    return lambda: capsys.readouterr().out.splitlines()


def test_the_agenda_has_what_is_due_and_nothing_done_or_later(seed, printed):
    seed.todos += [
        seed.Todo("gym", remind=datetime(2027, 2, 25, 18)),
        seed.Todo("rent", DAY),
        seed.Todo("tax return", date(2027, 2, 20)),
        seed.Todo("dentist", remind=datetime(2027, 2, 25, 9)),
        seed.Todo("bins", remind="every monday at 7"),
        seed.Todo("passport", date(2027, 2, 26), datetime(2027, 2, 26, 9)),
        seed.Todo("plumber", DAY, done=DAY),
        seed.Todo("some day"),
    ]
    seed.agenda(DAY)
    assert printed() == [
        "Due since 2027-02-20: tax return",
        "Due: rent",
        "2027-02-25 09:00: dentist",
        "2027-02-25 18:00: gym",
        "Repeats every monday at 7: bins",
    ]


@pytest.mark.parametrize(
    ("day", "birthday", "shown"),
    [
        (DAY, (2, 25), "Thu 25 Feb"),
        (DAY, (3, 4), "Thu 04 Mar"),
        (DAY, [3, 4], "Thu 04 Mar"),
        (DAY, (3, 5), None),
        (DAY, None, None),
        (DAY, (2, 29), "Mon 01 Mar"),
        (date(2028, 2, 25), (2, 29), "Tue 29 Feb"),
        (date(2027, 12, 30), (1, 2), "Sun 02 Jan"),
    ],
)
def test_a_birthday_shows_for_the_week_before(seed, printed, day, birthday, shown):
    seed.people.append(seed.Person("Ana", birthday=birthday))
    seed.agenda(day)
    assert printed() == [f"Birthday on {shown}: Ana" if shown else "Nothing is due."]


def test_finishing_marks_one_todo_and_a_repeat_stays_open(seed):
    seed.todos += [seed.Todo("call Mum back"), seed.Todo("call mum")]
    seed.todos.append(seed.Todo("bins", remind="every monday at 7"))
    for words, cause in (("call", "call Mum back; call mum"), ("dentist", "No open todo")):
        with pytest.raises(SystemExit, match=cause):
            seed.finish(words)
    seed.finish("Call Mum")
    seed.finish("bins")
    assert [(todo.what, bool(todo.remind), todo.done) for todo in seed.todos] == [
        ("call Mum back", False, None),
        ("call mum", False, date.today()),
        ("bins", True, None),
        ("bins", False, date.today()),
    ]


@pytest.mark.parametrize("remind", ["2027-02-25 18:00", DAY])
def test_a_time_written_as_text_or_a_day_is_no_repeat(seed, printed, remind):
    seed.todos.append(seed.Todo("dentist", remind=remind))
    seed.agenda(DAY)
    assert printed() == [f"{remind}: dentist"]
    seed.finish("dentist")
    assert [todo.done for todo in seed.todos] == [date.today()]


def test_the_shopping_list_goes_by_shop(seed, printed):
    seed.groceries += ["Yogurt", "milk", "nails", "eggs"]
    seed.shops |= {"yogurt": "IGA", "nails": "Hardware", "tofu": "IGA"}
    seed.shopping()
    assert printed() == ["milk", "eggs", "nails (Hardware)", "Yogurt (IGA)"]
    seed.shopping("iga")
    assert printed() == ["milk", "eggs", "Yogurt (IGA)"]


@pytest.mark.parametrize(
    ("payments", "lines"),
    [
        ([("4.50", "me", [])], []),
        ([("4.50", "me", None), ("2", "A", ["B"], None), ("1", "A", ["B"])], ["B owes A 3.00"]),
        ([("200", "A", ["A", "B", "C"]), ("66.67", "B", ["A"]), ("66.67", "C", ["A"])], []),
        ([("30", "me", ["me", "Sam"])], ["Sam owes me 15.00"]),
        ([("20", "Sam", ["me"]), ("5", "me", ["Sam"])], ["I owe Sam 15.00"]),
        ([("20", "me", ["Sam"]), ("20", "Sam", ["me"])], []),
        ([("30", "me", ["me", "Sam"]), ("-10", "me", ["me", "Sam"])], ["Sam owes me 10.00"]),
        ([("20", "me", ["Sam"]), ("5", "sam", ["Me"])], ["Sam owes me 15.00"]),
        ([("10", "A", ["B"]), ("10", "B", ["C"])], ["C owes A 10.00"]),
        ([("10", "A", ["A", "B", "C"])] * 3, ["B owes A 10.00", "C owes A 10.00"]),
        ([("10", "A", ["B"]), ("10", "B", ["A"], "EUR")], ["B owes A 10.00", "A owes B 10.00 EUR"]),
    ],
)
def test_who_owes_whom(seed, printed, payments, lines):
    seed.money += [seed.Payment("x", Decimal(amount), DAY, *rest) for amount, *rest in payments]
    seed.owed()
    assert printed() == (lines or ["Nobody owes anything."])


def test_search_and_show_reach_a_collection_that_is_added_later(printed):
    seed = SimpleNamespace(**load(f"{SOURCE}\nfilms = [{{'title': 'Up'}}, 'Heat']".encode()))
    seed.search("up")
    assert printed() == ["{'title': 'Up'}"]
    seed.show()
    assert printed()[-3:] == ["films:", "  {'title': 'Up'}", "  Heat"]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ('todos.append("rent")', "takes Todo(what, due, remind, done)"),
        ('todos.append(Todo("rent", datetime(2027, 3, 1, 9)))', "`Todo.due` takes date"),
        ('todos.append(Todo("rent", done=True))', "`Todo.done` takes date"),
        ('people.append(Person("Ana", birthday=date(1990, 3, 1)))', "self.birthday"),
        ('people.append(Person("Ana", birthday=(21, 3)))', "month must be"),
        ('money.append(Payment("tea", 4.5, date(2027, 3, 1)))', "takes Decimal"),
    ],
)
def test_what_would_break_a_command_goes_back_to_the_model(tmp_path, reply, cause):
    chat = Chat(tmp_path / "memory" / "program.py", SOURCE)
    assert chat.say(reply, 'todos.append(Todo("rent"))').status == "saved"
    assert cause in chat.causes[0]


def test_records_become_plain_text_when_the_reply_says_so(tmp_path):
    chat = Chat(tmp_path / "memory" / "program.py", SOURCE)
    chat.say('todos.append(Todo("rent"))')
    reply = "todos: list[str] = [todo.what for todo in todos]\n# CHANGES: todos"
    chat.say(reply, policy=ANYTHING)
    assert "todos: list[str] = [" in chat.text and chat.value("todos") == ["rent"]
