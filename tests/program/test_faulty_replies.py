"""A faulty reply is refused with its cause, and a retry can repair the turn."""

import pytest
from harness import ADD_EGGS, ANYTHING, BASE, HEADER, WITH_EGGS

TODOS = 'todos = ["call dentist"]'
COUNT = "def count():\n    print(len(groceries))\n"


def damaged(old, new):
    assert old in WITH_EGGS
    return WITH_EGGS.replace(old, new)


# fmt: off
REWRITES = {
    "elided in English": (damaged(TODOS, "# ... keep existing code"), "call dentist"),
    "elided in German": (damaged(TODOS, "# Rest bleibt unverändert"), "call dentist"),
    "elided inside a list": (damaged(TODOS, "todos = [\n    # 同上\n]"), "call dentist"),
    "elided by a string": (damaged('"apples", "milk"', '"(existing items)"'), "apples"),
    "an ellipsis": (damaged('"apples", "milk"', "..."), "`...`"),
    "an ellipsis for a value": (damaged(TODOS, "todos = ..."), "`...`"),
    "an elided body": (damaged("print(len(groceries))", "..."), "command count"),
    "a dropped command": (damaged(COUNT, ""), "command count"),
    "no header": (damaged(HEADER, ""), "instruction"),
    "a reworded header": (damaged("Never forget", "Try not to forget"), "Never forget a birthday"),
    "a constant answer": (damaged("len(groceries)", "3"), "command count"),
    "a respelled fact": (damaged("dentist", "doctor"), "call dentist"),
    "a changed case": (damaged('"milk"', '"Milk"'), "milk"),
    "a missing comma": (damaged('"milk", "eggs"', '"milk" "eggs"'), "comma is missing"),
    "a second binding": (damaged(COUNT, f'todos = ["x"]\n{COUNT}'), "defined 2 times"),
    "a second function": (damaged(COUNT, COUNT + COUNT.replace("len(groceries)", "0")), "defined 2 times"),
    "a repeated key": (damaged(TODOS, TODOS + '\nshops = {"tea": "IGA", "tea": "Aldi"}'), "twice"),
    "cleared while loading": (damaged(TODOS, f"{TODOS}\ntodos.clear()"), "alters `todos`"),
    "a computed wipe": (damaged(TODOS, 'todos = [t for t in ["call dentist"] if False]'), "call dentist"),
    "an undefined name": (damaged(COUNT, COUNT + "def total():\n    print(prices)\n"), "`prices`"),
    "a hidden builtin": (damaged(COUNT, COUNT + "def len(x):\n    return 0\n"), "hides"),
    "a command below the dispatcher": (WITH_EGGS + "def late():\n    pass\n", "must stand above"),
    "a syntax error": (damaged('"eggs"]', '"eggs"'), "does not compile"),
    "what only compiling finds": (damaged(TODOS, f"{TODOS}\nreturn 1"), "outside function"),
    "a crash while loading": (damaged(TODOS, f"{TODOS}\nx = 1 / 0"), "ZeroDivisionError"),
}
EDITS = {
    "a wipe": ('groceries = ["eggs"]', '"apples"'),
    "a retyped list": ('groceries = ["apples", "eggs"]', '"milk"'),
    "an emptied list": ("groceries = []", '"milk"'),
    "an ellipsis": ('groceries = [..., "eggs"]', "`...`"),
    "a slice": ('groceries[:] = ["eggs"]', '"apples"'),
    "clear and refill": ('groceries.clear()\ngroceries.append("eggs")\nprint(groceries)', '"apples"'),
    "del and refill": ('del groceries[:]\ngroceries += ["eggs"]', '"apples"'),
    "del and rebind": ('del groceries\ngroceries = ["eggs"]', '"apples"'),
    "a helper name": ('new = ["eggs"]\ngroceries = new', '"apples"'),
    "globals": ('globals()["groceries"] = ["eggs"]', '"apples"'),
    "exec": ("exec('groceries = [\"eggs\"]')", '"apples"'),
    "unpacking": ('groceries, todos = ["eggs"], todos', '"apples"'),
    "after a test": ('if "eggs" not in groceries:\n    groceries = ["eggs"]', '"apples"'),
    "after printing": ('print(groceries, len(groceries))\ngroceries = ["eggs"]', '"apples"'),
    "after appending": ('groceries.append("eggs")\ngroceries = ["eggs"]', '"apples"'),
    "the result of append": ('groceries = groceries.append("eggs")', "None"),
    "after a real use": ('first = sorted(groceries)[0]\nprint(first)\ngroceries = ["apples", "eggs"]', '"milk"'),
    "a report for CHANGES": ('groceries = ["apples", "eggs"]\n# CHANGES: added eggs to groceries', '"milk"'),
    "an aside in CHANGES": ("todos = []\n# CHANGES: groceries (todos unchanged)", "call dentist"),
    "letters": ('groceries += "eggs"', "each letter"),
    "a date in a tuple": ('todos.append(("dentist", 2026-12-25))', "arithmetic"),
    "a phone number as an argument": ("phones = dict(bob=str(555-1234))", "arithmetic"),
    "an alternative": (f"```python\n{ADD_EGGS}\n```\nTo undo:\n```python\ngroceries.pop(0)\n```", "several code blocks"),
    "a relative import": ("from . import x\ndef f():\n    x()", "import"),
    "a second dispatcher": ('def f():\n    pass\nif __name__ == "__main__":\n    f()', "TOOL_CALL"),
    "part of an instruction": ("# DROP INSTRUCTION: Never", "whole sentence"),
    "a value of the wrong type": ('@dataclass\nclass Bill:\n    due: date\nbills = [Bill("2026-01-03")]', "`Bill.due` takes date"),
    "a scalar": ('groceries = "eggs"', '"apples"'),
    "another list": ('groceries = todos + ["eggs"]', '"apples"'),
    "a new command": ('def add():\n    global groceries\n    groceries = ["eggs"]\n# TOOL_CALL: add', '"apples"'),
    "a called function": ('def _add():\n    global groceries\n    groceries = ["eggs"]\n_add()', '"apples"'),
    "a replaced function": (f"{ADD_EGGS}\ndef count():\n    print(3)", "command count"),
    "data over a function": ("count = 3", "name of code"),
    "a function over data": ("def todos():\n    pass", "holds data"),
    "a used name deleted": ("del groceries", "code uses `groceries`"),
    "empty": ("", "empty"),
    "an empty fence": ("```python\n```", "empty"),
    "an open fence": (f"```python\n{ADD_EGGS}\n", "not closed"),
    "open reasoning": (f"<think>\n```python\n{ADD_EGGS}\n```", "reasoning"),
    "a repeated key": ('shops = {"tea": "IGA", "tea": "Aldi"}', "twice"),
    "a date as arithmetic": ("due = 2025-12-25", "arithmetic"),
    "a float too long": ("pi = 3.14159265358979323846", "does not fit"),
    "an inexact Decimal": ("price = Decimal(0.1)", "not exact"),
    "an object": ("thing = object()", "cannot be saved"),
    "a cycle": ("groceries.append(groceries)", "itself"),
    "an exception": (f'{ADD_EGGS}\ngroceries.remove("tea")', 'ValueError: list.remove(x): x not in list at `groceries.remove("tea")`'),
    "an unknown command": (f"{ADD_EGGS}\n# TOOL_CALL: total", "The commands are: count"),
    "a shell line": ("# TOOL_CALL: count; touch x", "no command `count;`"),
    "two calls": ("# TOOL_CALL: count\n# TOOL_CALL: count 2", "only one"),
    "a change made twice": (f"{ADD_EGGS}\ndef add():\n    {ADD_EGGS}\n# TOOL_CALL: add", "Both"),
    "an unknown instruction": ("# DROP INSTRUCTION: Be rude.", "matches 0"),
    "deep nesting": ("x = " + "[" * 60 + "]" * 60, "40 deep"),
    "absurd nesting": ("x = " + "[" * 5000 + "]" * 5000, "does not compile"),
    "a null byte": ('groceries.append("\0")', "does not compile"),
}
# fmt: on


def check(chat, reply, cause):
    outcome = chat.say(reply, ADD_EGGS, policy=ANYTHING)
    assert cause in chat.causes[0]
    assert cause in chat.model.last_message
    assert chat.model.last_message.endswith("Request: add eggs")
    assert (outcome.status, outcome.attempts, outcome.output) == ("saved", 2, "")
    assert chat.text == WITH_EGGS


@pytest.mark.parametrize("fault", REWRITES)
def test_a_faulty_rewrite(chat, fault):
    check(chat, *REWRITES[fault])


@pytest.mark.parametrize("fault", EDITS)
def test_a_faulty_edit(chat, fault):
    check(chat, *EDITS[fault])


@pytest.mark.parametrize("reply_format", ["auto", "edit", "whole"])
def test_a_wipe_is_never_saved(chat_with, reply_format):
    chat = chat_with(reply_format=reply_format)
    outcome = chat.say('groceries = ["eggs"]', policy=ANYTHING, retries=3)
    assert (outcome.status, outcome.attempts) == ("failed", 4)
    assert '"apples"' in outcome.error
    assert chat.text == BASE
    assert len(chat.subjects()) == 1


NESTED = """people = {"Bob": {"phone": "1", "kids": ["Kim", "Lee"]}}
rows = [{"id": 1, "tags": ["a", "b"]}, {"id": 2, "tags": ["c"]}]
letter = "Dear Bob,\\nthe key is under the mat."
"""


@pytest.mark.parametrize(
    ("reply", "lost"),
    [
        ('people["Bob"] = {"phone": "2"}', "Kim"),
        ('people.update(Bob={"phone": "2"})', "Kim"),
        ('people = {**people, "Bob": {"phone": "2"}}', "Kim"),
        ('people |= {"Bob": {"phone": "2"}}', "Kim"),
        ('people["Bob"]["kids"] = ["Max"]', "Kim"),
        ('bob = people["Bob"]\nbob["kids"] = ["Max"]', "Kim"),
        ('people["Bob"] = {**people["Bob"], "kids": ["Max"]}', "Kim"),
        ('for row in rows:\n    if row["id"] == 1:\n        row["tags"] = ["z"]', '"a"'),
        ('rows[0]["tags"] = ["z"]\nrows.append({"id": 3})', '"a"'),
        ('rows[1]["tags"] = ["z"]\ndel rows[0]', '"c"'),
        ('rows[0]["tags"] = ["z"]\nrows.reverse()', '"a"'),
        ('rows[0] = {"id": 1}', '"a"'),
        ('rows[0] = {"id": 1}\nrows.append({"id": 3})', '"a"'),
        ('rows = [{"id": r["id"], "tags": ["z"]} for r in rows]', '"a"'),
        ('letter = "PS: feed the cat."', "under the mat"),
    ],
)
def test_replacing_needs_changes_at_any_depth(chat_with, reply, lost):
    chat = chat_with(NESTED)
    declared = f"{reply}\n# CHANGES: people, rows, letter"
    assert chat.say(reply, declared, policy=ANYTHING).status == "saved"
    assert lost in chat.causes[0]


def test_the_hint_gives_the_lossless_way_first(chat):
    chat.say('groceries = ["eggs"]', 'groceries = ["eggs"]', ADD_EGGS)
    assert "groceries.append" in chat.causes[0] and "CHANGES" not in chat.causes[0]
    assert chat.causes[1].index("groceries.append") < chat.causes[1].index("CHANGES")


def test_a_search_that_matches_nothing_gets_one_more_try(chat_with):
    chat = chat_with(profile="small")
    misses = 'groceries = [g for g in groceries if g != "Milk"]'
    assert chat.say(misses, misses.lower()).changes == ('- groceries: "milk"',)
    outcome = chat.say(misses, retries=3)
    assert (outcome.status, outcome.attempts) == ("unchanged", 3)


@pytest.mark.parametrize("claim", ["Saved!", "Done", "I added eggs to your list.", "Note: saved"])
def test_a_false_claim_is_shown_with_nothing_changed(chat, claim):
    outcome = chat.say(claim)
    assert (outcome.status, outcome.notes, chat.text) == ("unchanged", (claim,), BASE)


def test_a_reply_that_was_cut_is_asked_for_again(chat):
    outcome = chat.say((f"{ADD_EGGS}\ntodos.clear()\n", "cut"), ADD_EGGS)
    assert (outcome.attempts, chat.text) == (2, WITH_EGGS)


def test_a_rewrite_past_the_limit_is_asked_for_as_an_edit(chat):
    chat.say((WITH_EGGS[:120], "limit"), ADD_EGGS)
    assert "only the statements" in chat.model.last_message
    assert chat.text == WITH_EGGS


@pytest.mark.parametrize(("reply_format", "attempts"), [("whole", 1), ("auto", 2)])
def test_no_retry_must_hit_the_same_limit(chat_with, reply_format, attempts):
    chat = chat_with(reply_format=reply_format)
    outcome = chat.say((WITH_EGGS, "limit"), retries=3)
    assert (outcome.status, outcome.attempts, chat.text) == ("failed", attempts, BASE)
    assert "limit" in outcome.error


def test_a_reply_that_is_stopped_fails_with_the_back_ends_cause(chat):
    outcome = chat.say(("salt, salt,", "limit", "the reply kept repeating itself"), retries=3)
    assert "could not finish: the reply kept repeating itself." in outcome.error


def test_a_refusal_is_not_retried(chat):
    outcome = chat.say((ADD_EGGS, "refused"), retries=3)
    assert (outcome.status, outcome.attempts, chat.text) == ("failed", 1, BASE)


@pytest.mark.parametrize("wording", ["remember {}", "is it {}?", "path=“{}”!", "记住{}路径"])
def test_backslashes_are_stored_exactly_or_refused(chat, wording):
    request = wording.format(r"C:\new\table")
    chat.say(r'path = "C:\new\table"', r'path = r"C:\new\table"', request=request)
    assert "backslashes" in chat.causes[0]
    assert chat.value("path") == r"C:\new\table"


@pytest.mark.parametrize("written", ["\ud83d", r"\ud83d"])
def test_a_lone_surrogate_is_stored_exactly(chat, written):
    assert chat.say(f'groceries.append("{written}")', request="add \udcff").status == "saved"
    assert chat.value("groceries") == ["apples", "milk", "\ud83d"]


@pytest.mark.parametrize(
    ("source", "old", "new"),
    [
        ('debts = [("Bob", "Ann", 50)]', '"Bob", "Ann"', '"Ann", "Bob"'),
        ('phones = {"Bob": ["1"], "Ann": ["2"]}', '["1"], "Ann": ["2"]', '["2"], "Ann": ["1"]'),
        ("weight = 80", "weight", "age"),
        (
            "xs = [\n    1,  # jan\n    2,  # feb\n]",
            "jan\n    2,  # feb",
            "feb\n    2,  # jan\n    3,",
        ),
        (
            "def f():\n    pass  # slow\ndef g():\n    pass",
            "  # slow\ndef g():",
            "\ndef h():\n    pass\ndef g():  # slow",
        ),
    ],
)
def test_a_rewrite_may_not_scramble_what_it_keeps(chat_with, source, old, new):
    source = f"# Mine.\n\n{source}\n"
    assert "would lose" in chat_with(source).say(source.replace(old, new)).error


def test_a_missing_item_is_pointed_out_where_it_is(chat):
    chat.say('groceries.remove("call dentist")', "todos.pop()", request="I rang the dentist")
    assert 'todos[0] is "call dentist"' in chat.causes[0]


def test_a_local_model_that_loops_is_stopped(chat_with):
    chat = chat_with(stays_local=True)
    chat.say("# I cannot guess.\n" * 10, ADD_EGGS)
    assert ("cut off" in chat.causes[0], chat.text) == (True, WITH_EGGS)
