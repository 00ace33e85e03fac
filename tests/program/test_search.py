"""The one search, as the prompt, the `recall` verb, `/search`, MCP and the API give it."""

from datetime import date
from unittest.mock import Mock

import pytest
from harness import YES, git
from in_process import cli, tell

import selfmod
from selfmod.app.memory import Memory
from selfmod.program.search import ProgramSearch
from selfmod.recall.words import WordIndex
from selfmod.ui.mcp import tools

NOTES = ["the car takes 5W-30", *(f"Carlos rang about job {number}" for number in range(900))]
LARGE = f"notes = {NOTES!r}\nrent = 900\n"


def recalled(chat):
    """The lines that came with the last request."""
    return chat.model.last_message.partition("Folded, and perhaps relevant:\n")[2].splitlines()[:-1]


def test_a_request_brings_the_folded_facts_that_have_its_words(chat_with):
    chat = chat_with(LARGE)
    chat.say("Fine.", request="what oil does my car need?")
    (line,) = recalled(chat)
    assert line.startswith('notes[0] is "the car takes 5W-30"')


def test_the_verb_sees_what_earlier_steps_added(chat_with):
    chat = chat_with('notes = ["bike lock 1234"]\n')
    look = 'print([(fact["where"], fact["value"]) for fact in recall("locks")])'
    outcome = chat.say('notes.insert(0, "gym lock 99"); print("ok")', look, "Fine.")
    assert sorted(eval(outcome.output.splitlines()[-1])) == [
        ("notes[0]", '"gym lock 99"'),
        ("notes[1]", '"bike lock 1234"'),
    ]


def test_a_folded_name_that_the_request_spells_is_shown_whole(chat_with):
    chat = chat_with("".join(f'list_{n} = ["thing {n}", "other"]\n' for n in range(1_500)))
    chat.say("Fine.", request="what is in list_1400?")
    assert recalled(chat)[0] == 'list_1400 is ["thing 1400", "other"]'


def test_only_the_best_facts_are_sent_again_in_one_conversation(chat_with):
    chat, sizes = chat_with(LARGE), []
    for is_new in (True, False, True):
        if is_new:
            chat.session.start_afresh()
        chat.say("Fine.", request="did Carlos ring?")
        sizes.append(len(recalled(chat)))
    assert sizes == [25, 5, 25]


def test_a_small_model_is_given_only_a_few_facts(chat_with):
    chat = chat_with(LARGE, profile="small")
    chat.say("Fine.", request="did Carlos ring about a job?")
    assert len(recalled(chat)) == 4


def test_a_fact_comes_with_its_day_and_no_author_if_there_is_one_person(chat_with):
    chat = chat_with(LARGE)
    tell(chat, 'notes.append("the van takes diesel")')
    chat.say("Fine.", request="fuel for the van?")
    assert recalled(chat) == [f'notes[901] is "the van takes diesel"  # added {date.today()}']


@pytest.fixture
def shared(chat_with):
    """A small program with a remote, in which Ada and then Ben have told of an allergy."""
    chat = chat_with('notes = []\npeople = {"Cy": []}\n')
    chat.program.current()
    git(chat.path.parent, "remote", "add", "origin", str(chat.path.parent.parent / "remote.git"))
    git(chat.path.parent, "config", "user.email", "x@example.com")
    for name, food in (("Ada", "nuts"), ("Ben", "fish")):
        git(chat.path.parent, "config", "user.name", name)
        tell(chat, f'notes.append("I am allergic to {food}")')
    chat.session.start_afresh()
    return chat


def test_in_a_shared_program_the_prompt_says_whose_a_fact_is(shared):
    shared.say("Fine.", request="what am I allergic to?")
    for at, (food, name) in enumerate((("nuts", "Ada"), ("fish", "Ben"))):
        line = f'notes[{at}] is "I am allergic to {food}"  # added {date.today()} by {name}\n'
        assert line in shared.model.last_message


def test_the_verb_gives_the_time_and_author_of_what_is_saved(shared):
    look = (
        'print([(f["where"], f["author"], f["time"] and f["time"] <= datetime.now())'
        ' for f in recall("nuts")])'
    )
    outcome = shared.say('notes.insert(0, "buy nuts"); print(1)', look, "Fine.")
    assert sorted(eval(outcome.output[2:])) == [("notes[0]", None, None), ("notes[1]", "Ada", True)]


def test_the_slash_command(shared):
    typed = "/search nuts\n/search zebra\n/search"
    done = cli("chat", shared.path, "--model", "cmd:false", input=typed)
    assert f"notes[0]  {date.today()}  Ada  I am allergic to nuts\n" in done.out
    assert "Nothing was found." in done.out and "Say what to look for" in done.err


def test_a_long_note_moves_no_column(shared):
    tell(shared, f"notes.append({'nuts, and so on. ' * 20!r})")
    out = cli("chat", shared.path, "--model", "cmd:false", input="/search nuts").out
    rows = [line for line in out.splitlines() if line.startswith("notes[")]
    assert [row.index(str(date.today())) for row in rows] == [10, 10]


def test_the_slash_command_shows_a_record_by_its_first_text(chat_with):
    path = chat_with(
        "from dataclasses import dataclass\n@dataclass\nclass Todo:\n"
        "    what: str\n    who: str\n    done: bool\n"
        "todos = [Todo('mow \\x1b[2J', 'Bo', False)]\n"
    ).path
    done = cli("chat", path, "--model", "cmd:false", input="/search mowing")
    assert "todos[0]  mow \\x1b[2J (who: Bo)\n" in done.out


def test_mcp_and_the_api(shared):
    result = tools.call_tool(Memory(shared.program, YES), "recall", {"text": "fish"}, "test")
    line = f'notes[1] is "I am allergic to fish"  # added {date.today()} by Ben'
    assert [part.text for part in result.content] == [line]
    with selfmod.Program(shared.path) as program:
        (fact,) = program.search("fish")
    assert (fact.where, fact.value, fact.author) == ("notes[1]", "I am allergic to fish", "Ben")


def test_over_mcp_a_command_called_recall_keeps_its_name(chat_with):
    memory = Memory(chat_with('notes = ["tea"]\ndef recall():\n    print("own")\n').program, YES)
    assert "own\n" in [part.text for part in tools.call_tool(memory, "recall", {}, "test").content]
    found = tools.call_tool(memory, "recall_facts", {"text": "tea"}, "test")
    assert found.content[0].text == 'notes[0] is "tea"'


def test_mcp_does_not_search_a_local_only_program(chat_with):
    memory = Memory(chat_with('# selfmod: local-only\nnotes = ["tea"]\n').program, YES)
    result = tools.call_tool(memory, "recall", {"text": "tea"}, "test")
    assert result.is_error and "local-only" in result.content[0].text


def test_a_granted_variable_is_masked(chat_with, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "the-Shop-key-4921")
    chat = chat_with(LARGE.replace("5W-30", "the-Shop-key-4921"))
    cli("grant", chat.path, "--variable", "SHOP_KEY")
    chat.say('print(recall("car"))', "Fine.", request="what does the car take?")
    first, second = (prompt.messages[-1].text for prompt in chat.model.prompts)
    assert "the car takes [SHOP_KEY]" in first and "the car takes [SHOP_KEY]" in second
    assert "the-Shop" not in first + second


def test_a_search_that_was_interrupted_leaves_the_next_one_right(chat_with, monkeypatch):
    chat = chat_with('notes = ["tea"]\n')
    search, before = ProgramSearch(chat.program), chat.program.current()
    search.find(before, "tea")
    tell(chat, 'notes.insert(0, "rent")')
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(WordIndex, "update", Mock(side_effect=KeyboardInterrupt))
        search.find(chat.program.current(), "tea")
    assert [fact.where for fact in search.find(before, "tea")] == ["notes[0]"]
