"""What a reply or a command stores is kept, and whatever is left out or refused is named."""

import pytest
from harness import ANYTHING, BASE, YES, Chat, ScriptedPerson, git, says
from in_process import ALLOW_ALL, cli, tell

from selfmod.turn.approval import Policy
from selfmod.turn.events import Approve, Reject

TRADE = '{"symbol": "SPY", "price": 500}'
TOTAL = '\nprint(sum(t["price"] for t in trades))'


@pytest.mark.parametrize(
    ("reply", "name", "value"),
    [
        (f"trades = [{TRADE}]{TOTAL}", "trades", [eval(TRADE)]),
        (f"trades = []\ntrades.append({TRADE}){TOTAL}", "trades", [eval(TRADE)]),
        (f"trades: list = []\ntrades += [{TRADE}]{TOTAL}", "trades", [eval(TRADE)]),
        (f"_t = {TRADE}\ntrades = [_t]{TOTAL}", "trades", [eval(TRADE)]),
        (
            f'trades = []\nfor s, p in [("SPY", 500)]:\n    trades.append(dict(symbol=s, price=p)){TOTAL}',
            "trades",
            [eval(TRADE)],
        ),
        (
            f'trades = [dict(symbol=s, price=p) for s, p in [("SPY", 500)]]{TOTAL}',
            "trades",
            [eval(TRADE)],
        ),
        ("budget = 500\nprint(budget - len(groceries))", "budget", 500),
        ("savings = 1500 + 250\nprint(savings)", "savings", 1750),
        ('pets = ["Rex"]\nfor pet in pets:\n    todos.append(f"feed {pet}")', "pets", ["Rex"]),
        ("pets = 0\nprint(pets + 1)", "pets", 0),
        ("low, high = 3, 9\nprint(high - low)", "high", 9),
        ('stock = {}\nstock["tea"] = 1\nprint(sum(stock.values()))', "stock", {"tea": 1}),
        ('pets = "Rex Tom".split()\nprint(sorted(pets))', "pets", ["Rex", "Tom"]),
        ('wanted = groceries + ["tea"]\nprint(wanted[-1])', "wanted", ["apples", "milk", "tea"]),
        ("bought = []\nbought.append(groceries.pop())\nprint(*bought)", "bought", ["milk"]),
    ],
)
def test_data_that_a_reply_writes_out_is_kept_whatever_else_uses_it(chat, reply, name, value):
    assert chat.say(reply).status == "saved"
    assert chat.value(name) == value


@pytest.mark.parametrize(
    ("reply", "left_out"),
    [
        ("total = len(groceries)\ntodos.append(str(total))", "`total`"),
        ('_pin = "1234"', "`_pin`"),
        ("def _half(n):\n    return n / 2", "`_half`"),
        ("for thing in groceries:\n    todos.append(thing)", "`thing`"),
        ('item = "tea"\ngroceries.append(item)', "`item`"),
        ('items = ["Tea", "jam"]\ngroceries += [name.lower() for name in items]', "`items`"),
        ('gone = "milk"\ngroceries = [name for name in groceries if name != gone]', "`gone`"),
        ('groceries.append("tea")  # green, not black', "green, not black"),
    ],
)
def test_what_is_not_kept_is_named_to_the_person_and_the_model(chat, tmp_path, reply, left_out):
    assert left_out in " ".join(chat.say(reply).hints)
    assert left_out.strip("`") not in chat.text
    chat.say("Fine.")
    assert left_out in chat.model.last_message
    fresh = Chat(tmp_path / "fresh" / "program.py", BASE).path
    assert left_out in cli("ask", fresh, "again", "--yes", "--model", says(reply)).said


def test_the_model_says_whether_a_value_used_on_the_data_is_a_fact(chat):
    search = '{0} = "mil"\nprint([name for name in groceries if {0} in name])'
    outcome = chat.say(search.format("query"), "del query", retries=1)
    assert "`del query`" in chat.model.last_message
    assert (outcome.status, outcome.output) == ("unchanged", "['milk']\n")
    assert chat.say(*[search.format("query")] * 2).changes == ('+ query: "mil"',)


def test_a_list_of_things_to_remove_does_not_disguise_their_loss(chat):
    reply = (
        'gone = {"apples", "milk"}\ngroceries = [name for name in groceries if name not in gone]'
    )
    assert chat.say(reply).status == "pending"


def test_words_beside_code_are_shown(chat):
    reply = 'I took that for green tea.\n```python\ngroceries.append("tea")\n```'
    assert chat.say(reply).notes == ("I took that for green tea.",)


ADDS = 'if sys.argv[1] == "add":\n{0}    items.append(sys.argv[2])\n{0}    print("Added!")\n'
MAIN = 'if __name__ == "__main__":\n    '


@pytest.mark.parametrize(
    "script",
    [
        f'def main():\n    items = ["a"]\n    {ADDS.format("    ")}{MAIN}main()\n',
        f"def main():\n    items = []\n    {ADDS.format('    ')}    sys.exit(0)\n{MAIN}main()\n",
        f"def main():\n    items = list('a')\n    {ADDS.format('    ')}{MAIN}main()\n",
        f"{MAIN}items = []\n    {ADDS.format('    ')}",
        'def add(item):\n    items = []\n    items.append(item)\n    print("Added!")\n',
        'def add(item, items=[]):\n    items.append(item)\n    print("Added!")\n',
        'def add(item):\n    add.items = [item]\n    print("Added!")\n',
        'def add(item):\n    globals()["items"] = [item]\n    print("Added!")\n',
        "def _store():\n    items = []\n    return lambda item: items.append(item)\n"
        '_put = _store()\ndef add(item):\n    _put(item)\n    print("Added!")\n',
        'def add(item):\n    global items\n    items = [item]\n    print("Added!")\n',
    ],
)
def test_a_change_to_data_that_is_made_anew_each_run_is_named(chat_with, script):
    ran = cli("run", chat_with(f"import sys\n{script}").path, "add", "tea")
    assert ran.out == "Added!\n"
    assert "`items` is not kept" in ran.err and "at the top level" in ran.err


@pytest.mark.parametrize(
    ("body", "is_named"),
    [
        ("budget = amount", True),
        ("budget = amount\n    print(f'Set to {budget}')", True),
        ("budget = 600 + amount\n    print(f'{budget} would do')", False),
        ("budget = amount\n    print(f'{budget - 5} would be left')", False),
        ("global budget\n    budget = amount", False),
        ("budget = amount * 2\n    return budget + 1", False),
    ],
)
def test_a_command_that_forgets_global_is_named(chat_with, body, is_named):
    chat = chat_with(f"budget = 100\ndef limit(amount: int):\n    {body}\n")
    assert ("needs `global budget`" in cli("run", chat.path, "limit", "5").err) is is_named


def test_a_call_fills_a_collection_that_its_reply_begins(chat):
    add = "def add(to):\n    global next_id\n    trips[next_id] = to\n    next_id += 1\n"
    tell(chat, f"trips = {{}}\nnext_id = 1\n{add}# TOOL_CALL: add Oslo")
    assert (chat.value("trips"), chat.value("next_id")) == ({1: "Oslo"}, 2)


def test_a_call_does_not_repeat_what_its_reply_began_a_collection_with(chat):
    reply = 'trips = ["Oslo"]\ndef add(to):\n    trips.append(to)\n# TOOL_CALL: add Oslo'
    assert "would do it twice" in chat.say(reply).error


def test_looking_for_such_data_runs_nothing_twice(chat_with):
    serve = "def main():\n    entry = {'who': queue.pop(0)}\n    served.append(entry)\n"
    script = (
        f"import sys\nqueue = [1, 2]\nserved = []\n{serve}{MAIN}sys.argv[1] == 'go' and main()\n"
    )
    chat = chat_with(script)
    assert "not kept" not in cli("run", chat.path, "go").err
    assert (chat.value("queue"), chat.value("served")) == ([2], [{"who": 1}])


@pytest.mark.parametrize(
    "work",
    ["from statistics import *", "[twice for n in [1] if (twice := 2 * n)]", "_remember(1)"],
)
def test_a_dispatchers_own_names_are_not_taken_for_data(chat_with, work):
    helper = "def _remember(n, memo={}):\n    memo[n] = n\n    return memo\n"
    script = f"import sys\n{helper}{MAIN}{work}\n    print(sys.argv[1] == 'go')\n"
    assert cli("run", chat_with(script).path, "go").said == "True\n"


def test_a_commands_own_workings_are_not_taken_for_data(chat_with):
    source = "def show(word):\n    lines = []\n    lines.append(word)\n    print(*lines)\n"
    assert cli("run", chat_with(source).path, "show", "tea").said == "tea\n"


@pytest.mark.parametrize(
    ("work", "named"),
    [
        ("len(open(FOLDER + '/a.txt').read())", "a.txt"),
        ("len(os.listdir(FOLDER))", "papers"),
        ("len(glob.glob(FOLDER + '/*'))", "papers"),
        ("sum(1 for _ in os.walk(FOLDER))", "papers"),
        ("open(FOLDER + '/new.txt', 'w').write('x')", "new.txt"),
        ("len(open('papers/a.txt').read())", "papers/a.txt"),
        ("int(os.path.exists('papers/a.txt'))", "papers/a.txt"),
        ("len(os.getenv('PAPERS', ''))", "the variable PAPERS"),
    ],
)
def test_a_denial_that_the_code_swallows_is_named(chat_with, tmp_path, monkeypatch, work, named):
    (tmp_path / "papers").mkdir()
    (tmp_path / "papers" / "a.txt").write_text("text")
    monkeypatch.setenv("PAPERS", "some")
    monkeypatch.chdir(tmp_path)
    body = f"    try:\n        print({work})\n    except OSError:\n        print(0)\n"
    chat = chat_with(f"import glob, os\nFOLDER = '{tmp_path}/papers'\ndef size():\n{body}")
    ran = cli("run", chat.path, "size")
    assert ran.out == "0\n" and "was denied" in ran.err and named in ran.err
    chat.say("# TOOL_CALL: size")
    chat.say("Fine.")
    assert "was denied" in chat.model.last_message


def test_ordinary_use_of_the_library_is_denied_nothing(chat):
    reply = "import argparse, json, sqlite3\nsqlite3.connect(':memory:')\n"
    reply += "argparse.ArgumentParser().format_help()\nprint(ZoneInfo('Europe/Paris'))"
    assert chat.say(reply, "It is there.").hints == ()


DIARY = 'diary = """' + "".join(f"Day {n}: a walk by the river\n" for n in range(500)) + '"""\n'
ROWS = (
    "rows = [\n" + "".join(f'    {{"id": {n}, "amount": AMOUNT}},\n' for n in range(1, 501)) + "]\n"
)


@pytest.mark.parametrize(
    "reply",
    [
        'diary = diary[:20] + "rain"',
        "diary = diary[: len(diary) * 2 // 3]",
        'diary = diary.split("\\n")[0]',
        "del diary",
    ],
)
def test_cutting_a_long_text_is_a_large_loss_and_is_shown_by_lines(chat_with, reply):
    outcome = chat_with(DIARY).say(reply)
    assert outcome.status == "pending"
    assert "500 lines" in outcome.changes[0] and len(outcome.changes) < 40
    assert max(map(len, outcome.changes)) < 100


def test_a_long_text_that_becomes_its_lines_loses_nothing(chat_with):
    outcome = chat_with(DIARY).say("diary = diary.splitlines()")
    assert outcome.status == "saved" and len(outcome.changes[0]) < 500


@pytest.mark.parametrize(
    ("price", "change", "status"),
    [
        ('{{"amount": {}, "in": "EUR"}}', '["amount"] = 5', "pending"),
        ('{{"amount": {}, "in": "EUR"}}', '["amount"] = 0', "pending"),
        ('{{"amount": {}, "in": "EUR"}}', '["amount"] *= 2', "saved"),
        ('[{}, "EUR"]', "[0] = 5", "pending"),
        ('[{}, "EUR"]', "[0] *= 2", "saved"),
    ],
)
def test_a_nested_field_is_guarded_as_any_other(chat_with, price, change, status):
    rows = "".join(f'{{"what": "x{n}", "price": {price.format(n)}}},\n' for n in range(1, 41))
    chat = chat_with(f"rows = [\n{rows}]\n")
    assert chat.say(f'for row in rows:\n    row["price"]{change}').status == status


CHINESE = "".join(map(chr, range(0x4E00, 0x4F00)))


@pytest.mark.parametrize(
    ("text", "change", "status"),
    [
        (CHINESE, "note[:20]", "pending"),
        (CHINESE, "note[:100] + note[105:]", "saved"),
        (",".join(map(str, range(200))), "note[:20]", "pending"),
        ("ab12" * 500, "note[:20]", "pending"),
        ("ab12" * 500, "note + 'cd'", "saved"),
    ],
    ids=["chinese cut", "chinese mended", "commas cut", "one word cut", "one word longer"],
)
def test_a_text_without_spaces_is_guarded_too(chat_with, text, change, status):
    outcome = chat_with(f'note = "{text}"\n').say(f"note = {change}")
    assert outcome.status == status


def test_adding_to_a_long_text_shows_only_the_new_line(chat_with):
    assert chat_with(DIARY).say('diary += "Rain.\\n"').changes == (
        "~ diary: a text of 500 lines → 501 lines",
        "+   Rain.",
    )


@pytest.mark.parametrize(
    ("amounts", "change", "status"),
    [
        ("{n}", 'row["amount"] = 5', "pending"),
        ("{n}", 'row["amount"] = rows[0]["amount"]', "pending"),
        ("{n}", 'row["amount"] = row["id"] * 3', "pending"),
        ("'a{n}'", 'row["amount"] = f"b{row[\'id\']}"', "pending"),
        ("'open'", 'row["amount"] = "paid"', "saved"),
        ("7", 'row["amount"] = 5', "pending"),
        ("7", "row.update(amount=5)", "pending"),
        ("{n}", 'row["amount"] *= 2', "saved"),
        ("7", 'row["amount"] = row["amount"] + 1', "saved"),
        ("{n}", 'row["paid"] = True', "saved"),
    ],
)
def test_writing_over_a_field_of_every_record_is_a_large_loss(chat_with, amounts, change, status):
    lines = (
        line.replace("AMOUNT", amounts.format(n=n + 9)) for n, line in enumerate(ROWS.split("\n"))
    )
    assert chat_with("\n".join(lines)).say(f"for row in rows:\n    {change}").status == status


@pytest.mark.parametrize(
    ("row", "doubled"),
    [
        (lambda n: n, "row * 2"),
        (lambda n: ("tea", n), "(row[0], row[1] * 2)"),
        (lambda n: {"what": "tea", "amount": n}, 'row | {"amount": row["amount"] * 2}'),
    ],
)
def test_arithmetic_is_no_loss_where_one_result_equals_another_old_value(chat_with, row, doubled):
    chat = chat_with(f"rows = {[row(n) for n in range(1, 501)]}\n")
    outcome = chat.say(f"rows = [{doubled} for row in rows]")
    assert outcome.status == "saved" and all(line[0] == "~" for line in outcome.changes)


def with_an_old_copy_saved(chat):
    tell(chat, 'todos.append("mow")')
    old = chat.text
    tell(chat, *(f'groceries.append("fact {n}")' for n in range(5)))
    chat.path.write_text(old.replace("apples", "pears"))


NEWER = ["pears", "milk", *(f"fact {n}" for n in range(5))]


def test_what_an_editors_old_copy_took_is_named_once_and_offered_back(chat):
    with_an_old_copy_saved(chat)
    cli("grant", chat.path)  # any command may be the one that commits the edit
    [said] = chat.say("Fine.").hints
    assert all(f'+ groceries: "fact {n}"' in said for n in range(5))
    assert "fact 4" in chat.model.last_message and not chat.say("Fine.").hints
    assert cli("pending", "approve", said.split("approve ")[1][:8]).status == 0
    assert chat.value("groceries") == NEWER


@pytest.mark.parametrize(("answer", "kept"), [(Approve(), NEWER), (Reject(), NEWER[:2])])
def test_a_person_is_asked_about_it_at_once(chat, answer, kept):
    with_an_old_copy_saved(chat)
    chat.say("print(1)", policy=YES, person=ScriptedPerson(answer))
    assert chat.value("groceries") == kept and "Nothing is pending" in cli("pending").out


def test_a_sync_names_it_too(chat, tmp_path):
    with_an_old_copy_saved(chat)
    git(tmp_path, "init", "--bare", "remote.git")
    assert '+ groceries: "fact 4"' in cli("sync", chat.path, tmp_path / "remote.git").said


def test_the_offer_outlives_a_forget(chat):
    with_an_old_copy_saved(chat)
    assert cli("forget", chat.path, "milk", *ALLOW_ALL).status == 0
    [said] = chat.say("Fine.").hints
    assert cli("pending", "approve", said.split("approve ")[1][:8]).status == 0
    assert chat.value("groceries") == [name for name in NEWER if name != "milk"]
    assert "milk" not in git(chat.path.parent, "log", "--all", "-p")


def test_an_edit_of_the_present_version_is_left_in_peace(chat):
    tell(chat, 'groceries.append("tea")', 'todos.append("mow")')
    chat.path.write_text(chat.text.replace('"apples", ', ""))
    assert chat.say("Fine.").hints == ()


@pytest.mark.parametrize(
    ("source", "reply", "result"),
    [
        ('x: list[str] = ["a"]', "x = {k: 1 for k in x}", 'x: dict[str, int] = {"a": 1}'),
        ('x: list[str] = ["a"]', "x = [{'n': k} for k in x]", "x: list[dict[str, str]] = ["),
        (
            'x: list[str] = ["a"]',
            "x: dict[str, float] = {k: 1 for k in x}",
            "x: dict[str, float] =",
        ),
        ('x: list[str] = ["a"]', "x.append(date(2025, 1, 1))", "x: list[str | date] ="),
        ('x: str = "a"', "x = None", "x: str | None = None"),
        ('x: "str" = "a"', "x = None", 'x: "str | None" = None'),
        ('x: "list[str]" = ["a"]', "x = {k: 1 for k in x}", "x: dict[str, int] ="),
        ('from typing import Optional\nx: Optional[str] = "a"', "x = [x]", "x: list[str] ="),
        ('from typing import Optional\nx: Optional[str] = "a"', "x = None", "x: Optional[str] ="),
        ('x: list[str]  =  ["a"]', 'x.append("b")', 'x: list[str]  =  ["a", "b"]'),
        ("x: list[float] = [1.5]", "x.append(2)", "x: list[float] ="),
    ],
)
def test_an_annotation_follows_its_data(chat_with, source, reply, result):
    chat = chat_with(f"{source}\n")
    tell(chat, reply)
    assert result in chat.text


CONTACT = "@dataclass\nclass Contact:\n    phone: TYPE\n"
CALL = 'def call():\n    print("Call " + contacts[0].phone)\n'


def test_a_field_changes_shape_only_with_its_class(chat_with):
    old, new = (CONTACT.replace("TYPE", kind) for kind in ("str", "list[str]"))
    chat = chat_with(f'from dataclasses import dataclass\n{old}contacts = [Contact("1")]\n{CALL}')
    reshape = "contacts[0].phone = [contacts[0].phone]"
    assert "`Contact.phone` takes str" in chat.say(reshape).error
    both = f"{new}{reshape}\n# CHANGES: Contact"
    hints = " ".join(chat.say(both, both, policy=ANYTHING).hints)
    assert "`contacts[*].phone` turns from str into list" in hints and "`call`" in hints


def test_the_model_is_told_which_commands_use_data_that_changes_shape(chat):
    reshape = "groceries = {name: 1 for name in groceries}"
    outcome = chat.say(reshape, reshape, policy=ANYTHING)
    assert "turns from list into dict" in chat.model.last_message
    assert "`count`" in chat.model.last_message and "`count`" in outcome.hints[0]


INIT = "class Trade:\n    def __init__(self, price):\n        self.price = price\n"
STORES = "def add(price: int):\n    trade = Trade(price)\n    todos.append(trade)\n"


@pytest.mark.parametrize(
    "reply",
    [
        INIT,
        "class Trade:\n    price: int\n",
        f"{INIT}    def doubled(self):\n        return 2 * self.price\n{STORES}",
        f'from collections import namedtuple\nTrade = namedtuple("Trade", "price")\n{STORES}',
    ],
)
def test_a_class_for_records_that_cannot_be_stored_is_sent_back(chat, reply):
    assert "Write it with `@dataclass`" in chat.say(reply, policy=Policy()).error
    assert chat.text == BASE


LIBRARY = "import uuid\nfrom collections import Counter, defaultdict\nfrom pathlib import Path\n"


@pytest.mark.parametrize(
    ("reply", "named"),
    [
        ("@dataclass\nclass Scan:\n    file: Path | None", "`Scan.file` is a Path"),
        ("def add(text):\n    todos.append({'id': uuid.uuid4(), 'text': text})", "`uuid4`"),
        ("def add(text):\n    file = Path(text)\n    todos.extend([file])", "`Path`"),
        ("def add():\n    todos.append(Path.home())", "`Path`"),
        ("seen = Counter()\ndef see(bird):\n    seen[bird] += 1", "`seen` is a Counter"),
        ("by = defaultdict(list)\ndef add(a, b):\n    by[a].append(b)", "Make it a dict"),
    ],
)
def test_a_library_object_that_cannot_be_stored_is_sent_back(chat, reply, named):
    assert named in chat.say(LIBRARY + reply, policy=Policy()).error
    assert chat.text == BASE


@pytest.mark.parametrize(
    "body",
    [
        "todos.append(str(uuid.uuid4()))",
        "todos.append(uuid.uuid4().hex)",
        "todos.extend(Counter(groceries))",
        "file = 'a'\n    todos.append(file)\n    file = Path(file)",
        "seen = Counter(groceries)\n    todos.extend(seen)",
        "seen = Counter(groceries)\n    todos.append(dict(seen))",
    ],
)
def test_plain_values_made_with_the_library_are_taken(chat, body):
    tell(chat, f"{LIBRARY}def add():\n    {body}\n# TOOL_CALL: add")


def test_a_class_that_only_does_work_is_taken(chat):
    tell(chat, f"{INIT}    def doubled(self):\n        return 2 * self.price\n")
    tell(chat, f"{INIT.replace('Trade', 'Row')}def size():\n    print(len([Row(1)]))\n")
    assert "class Trade" in chat.text and "class Row" in chat.text


@pytest.mark.parametrize("line", ["import urllib.request", "import os.path as paths"])
def test_an_import_is_shown_as_written(chat, line):
    name = line.split()[-1]
    assert f"+ {line}" in chat.say(f"{line}\ndef where():\n    print({name})").changes


def test_a_record_that_outgrows_its_line_is_indented(chat_with):
    chat = chat_with(f'rows = [{{"what": "{"x" * 90}", "tags": []}}]\n')
    tell(chat, f'rows[0]["tags"] += ["{"y" * 50}", "{"z" * 50}"]', 'rows.append({"what": "b"})')
    assert all(line.startswith("    ") for line in chat.text.splitlines()[1:-1])


def test_a_word_that_is_neither_yes_nor_no_is_not_taken_for_no(chat_with):
    chat = chat_with("flags = []\ndef flag(on: bool):\n    flags.append(on)\n")
    assert "neither yes nor no" in cli("run", chat.path, "flag", "sure").err
