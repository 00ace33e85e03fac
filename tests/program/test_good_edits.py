"""Ordinary edits pass the first time, with a summary that a person would recognise."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from harness import YES, load

from selfmod.turn.approval import Policy

HOUSEHOLD = """# You keep my household.

from dataclasses import dataclass
from datetime import date
from decimal import Decimal


@dataclass
class Expense:
    day: date
    what: str
    amount: Decimal


name = "Ada"
visits = 3
groceries = ["apples", "milk", "rice", "soap"]
bought = []
tags = {"home", "work"}
position = (51.5, -0.1)
journal = "Monday: planted the beans along the south fence, then watered everything twice over."
stores = {"yogurt": "IGA", "bread": "Aldi"}
contacts = {
    "Bob": {"phone": "555-1234", "kids": ["Kim"]},
    "Eve": {"phone": "555-9876", "kids": []},
}
todos = [
    {"task": "call dentist", "done": False},
    {"task": "pay rent", "done": True},
    {"task": "fix tap", "done": False},
]
expenses = [
    Expense(date(2025, 1, 5), "coffee", Decimal("4.50")),
    Expense(date(2025, 1, 6), "train", Decimal("12.00")),
]


def drop(item):
    global groceries
    groceries = [each for each in groceries if each != item]


def count():
    print(len(groceries))
"""
CLASS = "@dataclass\nclass Expense:\n    day: date\n    {}: str\n    amount: Decimal\n"
NO_MILK = ["apples", "rice", "soap"]

# fmt: off
DATA_EDITS = [
    ('groceries.append("eggs")', "groceries[-1]", "eggs", ['+ groceries: "eggs"']),
    ('groceries += ["eggs", "tea"]', "len(groceries)", 6, ['+ groceries: "eggs"', '+ groceries: "tea"']),
    ('groceries.insert(0, "eggs")', "groceries[0]", "eggs", ['+ groceries: "eggs"']),
    ('groceries = groceries + ["eggs"]', "groceries[-1]", "eggs", ['+ groceries: "eggs"']),
    ('groceries = ["apples", "milk", "rice", "soap", "eggs"]', "len(groceries)", 5, ['+ groceries: "eggs"']),
    ('if "eggs" not in groceries:\n    groceries.append("eggs")', "groceries[-1]", "eggs", ['+ groceries: "eggs"']),
    ('for item in ("eggs",):\n    groceries.append(item)', "'item' in globals()", False, ['+ groceries: "eggs"']),
    ('groceries.remove("milk")', "groceries", NO_MILK, ['- groceries: "milk"']),
    ("del groceries[1]", "groceries", NO_MILK, ['- groceries: "milk"']),
    ("groceries.pop(1)", "groceries", NO_MILK, ['- groceries: "milk"']),
    ('groceries = [g for g in groceries if g != "milk"]', "groceries", NO_MILK, ['- groceries: "milk"']),
    ('groceries[:] = [g for g in groceries if g != "milk"]', "groceries", NO_MILK, ['- groceries: "milk"']),
    ('groceries = list(filter(lambda g: g != "milk", groceries))', "groceries", NO_MILK, ['- groceries: "milk"']),
    ('kept = []\nfor g in groceries:\n    if g != "milk":\n        kept.append(g)\ngroceries = kept', "groceries", NO_MILK, ['- groceries: "milk"']),
    ("groceries = groceries[:1] + groceries[2:]", "groceries", NO_MILK, ['- groceries: "milk"']),
    ('drop("milk")', "groceries", NO_MILK, ['- groceries: "milk"']),
    ("# TOOL_CALL: drop milk", "groceries", NO_MILK, ['- groceries: "milk"']),
    ('groceries[groceries.index("milk")] = "oat milk"', "groceries[1]", "oat milk", ['~ groceries: "milk" → "oat milk"']),
    ('groceries[1] = "tea"', "groceries[1]", "tea", ['- groceries: "milk"', '+ groceries: "tea"']),
    ("groceries.sort(reverse=True)", "groceries[0]", "soap", ["~ groceries reordered"]),
    ('todos = sorted(todos, key=lambda t: t["task"])', "todos[1]['task']", "fix tap", ["~ todos reordered"]),
    ('groceries.remove("milk")\nbought.append("milk")', "bought", ["milk"], ['~ "milk" moved from groceries to bought']),
    ("bought += groceries\ngroceries = []", "len(bought)", 4, [f'~ "{each}" moved from groceries to bought' for each in ("apples", "milk", "rice", "soap")]),
    ("shopping = groceries\ndel groceries\ndel drop, count", "shopping[0]", "apples", None),
    ("shops = stores\ndel stores", "shops['bread']", "Aldi", ["~ stores renamed to shops"]),
    ('stores["tea"] = "Lidl"', "stores['tea']", "Lidl", ['+ stores["tea"]: "Lidl"']),
    ('stores["bread"] = "Lidl"', "stores['bread']", "Lidl", ['~ stores["bread"]: "Aldi" → "Lidl"']),
    ('stores |= {"tea": "Lidl"}', "len(stores)", 3, ['+ stores["tea"]: "Lidl"']),
    ('del stores["bread"]', "stores", {"yogurt": "IGA"}, ['- stores["bread"]: "Aldi"']),
    ('stores = {k: v for k, v in stores.items() if v != "Aldi"}', "len(stores)", 1, ['- stores["bread"]: "Aldi"']),
    ('contacts["Rob"] = contacts.pop("Bob")', "contacts['Rob']['kids']", ["Kim"], ['~ contacts["Bob"] renamed to contacts["Rob"]']),
    ('contacts["Bob"]["phone"] = "555-0000"', "contacts['Bob']['phone']", "555-0000", ['~ contacts["Bob"]["phone"]: "555-1234" → "555-0000"']),
    ('contacts["Bob"] = {**contacts["Bob"], "phone": "1"}', "contacts['Bob']['kids']", ["Kim"], ['~ contacts["Bob"]["phone"]: "555-1234" → "1"']),
    ('bob = contacts["Bob"]\nbob["kids"].append("Lee")', "'bob' in globals()", False, ['+ contacts["Bob"]["kids"]: "Lee"']),
    ('for c in contacts.values():\n    c["kids"] = [k for k in c["kids"] if k != "Kim"]', "contacts['Bob']['kids']", [], ['- contacts["Bob"]["kids"]: "Kim"']),
    ('import copy\nnew = copy.deepcopy(contacts)\nnew["Bob"]["kids"].pop()\ncontacts = new', "contacts['Bob']['kids']", [], ['- contacts["Bob"]["kids"]: "Kim"']),
    ('contacts.setdefault("Al", {})["phone"] = "7"', "contacts['Al']", {"phone": "7"}, ['+ contacts["Al"]: {"phone": "7"}']),
    ('todos[0]["done"] = True', "todos[0]['done']", True, ['~ todos ("call dentist")["done"]: False → True']),
    ('todos = [t for t in todos if not t["done"]]', "len(todos)", 2, ['- todos: {"task": "pay rent", "done": True}']),
    ('todos.pop(0)\ntodos.append({"task": "mow", "done": False})', "todos[2]['task']", "mow", ['- todos: {"task": "call dentist", "done": False}', '+ todos: {"task": "mow", "done": False}']),
    ('for t in todos:\n    t["priority"] = 2', "todos[2]['priority']", 2, ['+ todos: field "priority" = 2 added to all 3 records']),
    ('todos = [{"title": t["task"], "done": t["done"]} for t in todos]', "todos[0]['title']", "call dentist", ['~ todos: field "task" renamed to "title" in all 3 records']),
    ("@dataclass\nclass Todo:\n    task: str\n    done: bool\ntodos = [Todo(**t) for t in todos]", "todos[1].done", True, ["~ todos: all 3 records turned from dict into Todo", "+ class Todo"]),
    ('tags.add("garden")', "tags", {"home", "work", "garden"}, ['+ tags: "garden"']),
    ('tags.discard("work")', "tags", {"home"}, ['- tags: "work"']),
    ('tags = tags - {"work"}', "tags", {"home"}, ['- tags: "work"']),
    ("groceries = set(groceries)", "'milk' in groceries", True, ["~ groceries turned from list into set"]),
    ("seen = set()", "seen", set(), ["+ seen: a new set"]),
    ('pets = []\npets.append("Rex")', "pets", ["Rex"], ["+ pets: a new list", '+ pets: "Rex"']),
    ('eaten = []\neaten.append(groceries.pop(0))\nprint(eaten)', "eaten", ["apples"], ['~ "apples" moved from groceries to eaten', "+ eaten: a new list"]),
    ('books = ["Dune"]\nprint(f"You have {len(books)} books")', "books", ["Dune"], None),
    ('wifi = "hunter2"\nprint(f"Saved {wifi}")', "wifi", "hunter2", ['+ wifi: "hunter2"']),
    ("born = datetime.date(1990, 1, 2)", "born", date(1990, 1, 2), ["+ born: date(1990, 1, 2)"]),
    ('# You keep my household.\ngroceries.append("eggs")', "len(groceries)", 5, ['+ groceries: "eggs"']),
    ("def item():\n    print(datetime.date(2025, 1, 1))\n# TOOL_CALL: item", "item()", None, ["+ import datetime", "+ command item"]),
    ("@dataclass\nclass Trip:\n    stops: list = field(default_factory=list)\ntrips = [Trip()]", "trips[0].stops", [], None),
    ('name = "Ada L."', "name", "Ada L.", ['~ name: "Ada" → "Ada L."']),
    ("visits += 1", "visits", 4, ["~ visits: 3 → 4"]),
    ("position = (position[0], 2.5)", "position", (51.5, 2.5), ["~ position: -0.1 → 2.5"]),
    ('journal += " Tuesday: rain."', "journal[-5:]", "rain.", None),
    ('journal = journal.replace("beans", "peas")', "'peas' in journal", True, None),
    ('expenses[0].amount = Decimal("5.10")', "expenses[0].amount", Decimal("5.10"), ['~ expenses (2025-01-05, "coffee").amount: Decimal("4.50") → Decimal("5.10")']),
    ("expenses[1].day += timedelta(days=1)", "expenses[1].day", date(2025, 1, 7), ['~ expenses (2025-01-06, "train").day: date(2025, 1, 6) → date(2025, 1, 7)']),
    ('import dataclasses\nexpenses[0] = dataclasses.replace(expenses[0], what="tea")', "expenses[0].what", "tea", ['~ expenses (2025-01-05, "coffee").what: "coffee" → "tea"']),
    ('expenses.append(Expense(date(2025, 2, 1), "book", Decimal("9")))', "expenses[2].what", "book", ['+ expenses: Expense(day=date(2025, 2, 1), what="book", amount=Decimal("9"))']),
    ("import datetime\nmeeting = datetime.datetime(2025, 3, 1, 9, 30)", "meeting", datetime(2025, 3, 1, 9, 30), ["+ meeting: datetime(2025, 3, 1, 9, 30)"]),
    ("flight = datetime(2025, 3, 1, 9, 0, tzinfo=timezone.utc)", "flight", datetime(2025, 3, 1, 9, tzinfo=UTC), ["+ flight: datetime(2025, 3, 1, 9, 0, tzinfo=timezone.utc)"]),
    ('call = datetime(2025, 3, 1, 9, 0, tzinfo=ZoneInfo("Europe/Paris"))', "call.tzinfo", ZoneInfo("Europe/Paris"), None),
    ("alarm = time(7, 15)\nnap = timedelta(minutes=20)", "alarm, nap", (time(7, 15), timedelta(minutes=20)), ["+ alarm: time(7, 15)", "+ nap: timedelta(minutes=20)"]),
    ('import statistics\ndef average():\n    print(statistics.mean(e.amount for e in expenses))', "statistics.__name__", "statistics", ["+ import statistics", "+ command average"]),
]
CODE_EDITS = [
    (CLASS.format("what") + '    category: str = "other"', "expenses[1].category", "other", ['+ expenses: field category = "other" added to all 2 records', "~ class Expense extended"]),
    (CLASS.format("what") + '    tag: str = ""\nexpenses[0].tag = "food"\nexpenses.append(Expense(date(2025, 2, 1), "pen", Decimal(1), "work"))', "[e.tag for e in expenses]", ["food", "", "work"], None),
    (CLASS.format("item") + "expenses = [Expense(e.day, e.what, e.amount) for e in expenses]\n# CHANGES: Expense", "expenses[0].item", "coffee", ["~ expenses: field what renamed to item in all 2 records", "~ class Expense replaced"]),
    ('def count():\n    print(len(groceries), "items")\n# CHANGES: count', "callable(count)", True, ["~ command count replaced"]),
    ('import re\nWORD = re.compile("a")\ndef grep():\n    print(WORD.findall(name))', "WORD.pattern", "a", ["+ import re", "+ code WORD", "+ command grep"]),
    ("del drop", "'drop' in globals()", False, ["- command drop"]),
]
# fmt: on


def check(chat, reply, expression, expected, summary, policy):
    outcome = chat.say(reply, "Done.", policy=policy, retries=0)
    assert (outcome.status, outcome.error) == ("saved", None)
    assert outcome.attempts == 1 + bool(outcome.output and "TOOL_CALL" not in reply)
    assert eval(expression, load(chat.text)) == expected
    if summary is not None:
        assert list(outcome.changes) == summary
    assert chat.text.startswith("# You keep my household.\n")


@pytest.mark.parametrize(("reply", "expression", "expected", "summary"), DATA_EDITS)
def test_an_edit_of_data(chat_with, reply, expression, expected, summary):
    policy = Policy(True, frozenset({"code"})) if "del drop" in reply else YES
    check(chat_with(HOUSEHOLD), reply, expression, expected, summary, policy)


@pytest.mark.parametrize(("reply", "expression", "expected", "summary"), CODE_EDITS)
def test_an_edit_of_code(chat_with, reply, expression, expected, summary):
    policy = Policy(True, frozenset({"code"}))
    check(chat_with(HOUSEHOLD), reply, expression, expected, summary, policy)


@pytest.mark.parametrize(
    ("old", "new", "declared", "summary"),
    [
        ('"soap"]', '"soap", "eggs"]', "", ['+ groceries: "eggs"']),
        ('"milk", ', "", "# CHANGES: groceries", ['- groceries: "milk"']),
        ('"milk", "rice", "soap"]\nbought = []', '"rice", "soap"]\nbought = ["milk"]', "", ['~ "milk" moved from groceries to bought']),
        ("stores =", "shops =", "", ["~ stores renamed to shops"]),
        ("twice over.", "twice over. Then rain.", "", None),
        ('"soap"]', "'soap',\n    'eggs']", "", ['+ groceries: "eggs"']),
    ],
)  # fmt: skip
def test_a_rewrite(chat_with, old, new, declared, summary):
    chat, rewritten = chat_with(HOUSEHOLD), HOUSEHOLD.replace(old, new)
    check(chat, f"```python\n{rewritten}{declared}\n```", "name", "Ada", summary, YES)
    assert chat.text == rewritten
