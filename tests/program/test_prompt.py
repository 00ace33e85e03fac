"""What the model is sent, as the program and the chat grow."""

import re
from datetime import date
from itertools import pairwise

import pytest
from harness import ADD_EGGS, BASE, WITH_EGGS, Chat

from selfmod.models.interface import prompt_tokens
from selfmod.source.syntax.outline import Outline


def ledger(records):
    rows = "".join(
        f'    {{"id": {n}, "who": "person {n}", "paid": {n % 50}}},\n' for n in range(records)
    )
    rows = rows.replace('person 77"', 'Zoë Quill"')
    return f"# Keep my ledger.\n\n# amounts in euros\nrows = [\n{rows}]\ntodos = ['mow']\n"


def whole(prompt):
    return "\n".join([prompt.system, *(message.text for message in prompt.messages)])


def test_a_small_program_is_sent_whole_with_the_date(chat):
    chat.say("Fine.")
    assert BASE.partition("if __name__")[0].strip() in chat.model.last_message
    assert re.search(rf"{date.today()} \d\d:\d\d \S+", chat.model.last_message)


def test_a_large_collection_is_folded_and_still_whole_in_the_file(chat_with):
    chat = chat_with(ledger(3_000))
    outcome = chat.say('print(sum(row["id"] for row in rows))', request="what did zoë pay?")
    sent = chat.model.prompts[0].messages[-1].text
    for part in (
        "Keep my ledger.",
        "amounts in euros",
        "3,000 items",
        "who (str)",
        "todos = ['mow']",
    ):
        assert part in sent
    assert 'rows[2999] is {"id": 2999' in sent
    assert 'rows[77] is {"id": 77, "who": "Zoë Quill"' in sent
    assert "person 1500" not in sent
    assert outcome.output == f"{sum(range(3_000))}\n"


def test_the_prompt_does_not_grow_with_the_data(tmp_path):
    sizes = []
    for records in (1_000, 10_000):
        chat = Chat(tmp_path / str(records) / "program.py", ledger(records))
        chat.say('rows.append({"id": -1})', request="add a payment of 12 from Ann")
        assert chat.text == ledger(records).replace("\n]\n", '\n    {"id": -1},\n]\n')
        sizes.append(prompt_tokens(chat.model.prompts[0]))
    assert sizes[1] <= min(1.2 * sizes[0], 8_000)


def test_many_small_names_and_functions_fold_too(chat_with):
    names = "".join(f'list_{n} = ["thing {n}", "other"]\n' for n in range(1_500))
    functions = "".join(f"def tool_{n}():\n    print({n}, 'is the answer')\n" for n in range(600))
    chat = chat_with(f"# Mine.\n\n{names}{functions}")
    chat.say("# LOOK: tool_9", "Fine.", request="what is in list_1400?")
    first = chat.model.prompts[0]
    assert prompt_tokens(first) < 8_000
    assert "thing 1400" in first.messages[-1].text
    assert "print(9, 'is the answer')" in chat.model.last_message


def test_look_is_read_only_and_bounded(chat_with):
    chat = chat_with(ledger(3_000))
    outcome = chat.say("# LOOK: rows.pop(5)", "# LOOK: rows", "print(len(rows))", retries=0)
    assert "'who': 'person 5'" in chat.model.prompts[1].messages[-1].text
    cut = chat.model.prompts[2].messages[-1].text
    assert "more characters" in cut and len(cut) < 20_000
    assert (outcome.status, outcome.output) == ("unchanged", "3000\n")


def test_a_folded_program_is_never_rewritten(chat_with):
    retyped = "# Keep my ledger.\nrows = []\ntodos = ['mow']\n# CHANGES: rows"
    assert "folded" in chat_with(ledger(3_000)).say(retyped).error
    chat = chat_with(ledger(3_000), reply_format="whole")
    assert "too large" in chat.say(retyped).error
    assert chat.model.prompts == []


@pytest.mark.parametrize(
    ("source", "request_"),
    [(BASE, "word " * 20_000), ("# A rule.\n" * 5_000 + "xs = []\n", "hi")],
    ids=["request", "instructions"],
)
def test_overflowing_the_window_is_refused_before_the_call(chat_with, source, request_):
    chat = chat_with(source, context_tokens=8_000, reply_tokens=1_000)
    assert "has room for 7,000" in chat.say("Fine.", request=request_).error
    assert chat.model.prompts == []


def test_the_prompt_only_grows_at_its_end(chat):
    chat.say(ADD_EGGS)
    chat.say("x = (", 'groceries.remove("milk")')
    chat.say("print(len(groceries))")
    chat.say("nonsense(")
    chat.say("Fine.")
    for earlier, later in pairwise(chat.model.prompts):
        assert whole(later).startswith(whole(earlier))
    assert 'groceries[2] is "eggs"' in chat.model.prompts[1].messages[-1].text


def test_a_change_underneath_takes_a_new_snapshot(chat):
    chat.say('todos.append("mow")', request="remind me to mow")
    chat.path.write_text(WITH_EGGS)
    chat.say("Fine.")
    assert '"milk", "eggs"]' in chat.model.last_message
    assert "remind me to mow" in chat.model.last_message


def test_a_long_chat_takes_new_snapshots_and_stays_within_the_window(chat_with):
    chat = chat_with(context_tokens=5_000, reply_tokens=500)
    for turn in range(12):
        assert chat.say("Fine. " * 200, request=f"turn {turn}").error is None
    assert len(chat.model.prompts[-1].messages) < len(chat.model.prompts[0].messages) + 12


def test_the_spending_cap_stops_the_next_call(chat):
    chat.session.meter.cap = 0.025
    outcome = chat.say("x = (", retries=5)
    assert (outcome.attempts, "spending cap" in outcome.error) == (2, True)


@pytest.mark.parametrize(
    "decoy",
    [
        'text = """\nrows = [{}]\n"""\n',
        "def f():\n    rows = [{}]\n",
        "rows = [{}] + [len]\n",
        "rows = [{}, missing()]\n",
    ],
)
def test_only_a_true_literal_is_left_out_of_the_syntax_tree(decoy):
    text = decoy.format("1, " * 1_000 + "1")
    outline = Outline(text)
    assert ("rows" in outline.data, outline.skeleton) == (False, text)


def test_tables_fold_before_prose(chat_with):
    notes = [f"note {n}: something that only a reader understands" for n in range(200)]
    chat = chat_with(f"{ledger(150)}notes = {notes!r}\n")
    chat.say("Fine.")
    assert "FOLDED: rows" in chat.model.last_message and notes[100] in chat.model.last_message


def test_the_dispatcher_is_folded_and_survives_a_rewrite_that_leaves_it_out(chat):
    chat.say(WITH_EGGS.partition("\n\nif __name__")[0])
    assert "globals()" not in chat.model.last_message and chat.text == WITH_EGGS


def test_a_request_from_another_day_has_its_date(chat):
    records = chat.program.records
    records.save(
        "recent", {"exchanges": [["undated", "ok"], ["old", "ok"]], "days": ["2020-01-31"]}
    )
    chat.say("Fine.", request="today's")
    chat.session.start_afresh()
    chat.say("Fine.")
    assert "- undated => ok\n- (2020-01-31) old => ok\n- today's =>" in chat.model.last_message
