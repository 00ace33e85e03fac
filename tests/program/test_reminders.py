"""Reading reminders from data, and what a proposal may set and says of them."""

from datetime import UTC, datetime

import pytest
from harness import HEADER, ask, git, selfmod
from in_process import cli

from selfmod.errors import BadReply
from selfmod.program.interpreter import ProgramInterpreter
from selfmod.program.reminders import TimeReader, timed_records

NOW = datetime(2027, 1, 2, 13, 0, tzinfo=UTC)  # a Saturday, 14:00 in Paris
IMPORTS = f"""{HEADER}
from dataclasses import dataclass
from datetime import date, datetime, timezone
from zoneinfo import ZoneInfo

"""
OLD = '{"what": "old", "remind": datetime(2020, 1, 1, 9, 0), "done": False}'
TODOS = f"{IMPORTS}todos = [{OLD}]\n"


@pytest.fixture(autouse=True)
def in_paris(monkeypatch):
    monkeypatch.setenv("TZ", "Europe/Paris")


def propose(chat, reply):
    program = chat.program
    return ProgramInterpreter(program.runner, program.current(), "remind me", now=NOW).submit(reply)


def add(remind, what="call"):
    return f'todos.append({{"what": "{what}", "remind": {remind}}})'


def test_records_of_any_shape_say_what_a_person_would_call_them(chat_with):
    source = f"""{IMPORTS}
@dataclass
class Person:
    name: str
    remind: str | None = None


people = [Person("Ann", "every friday at 9"), Person("Bo")]
bills = {{"rent": {{"amount": 900, "remind": date(2027, 2, 1)}}}}
projects = [{{"name": "kitchen", "tasks": [{{"id": "a", "title": "paint", "remind": "2027-02-01"}}]}}]
passport = {{"remind": date(2027, 3, 1)}}
lists = {{"work": [{{"what": "file\\n taxes", "remind": date(2027, 3, 1)}}, {{"remind": " "}}]}}
"""
    texts = [record.text for record in timed_records(chat_with(source).program.current())]
    assert texts == ["people: Ann", "bills: rent", "kitchen: paint", "passport", "work: file taxes"]


@pytest.mark.parametrize(
    ("remind", "utc"),
    [
        ("datetime(2027, 3, 27, 9, 0)", "2027-03-27 08:00"),
        ("datetime(2027, 3, 28, 9, 0)", "2027-03-28 07:00"),
        ("datetime(2027, 3, 28, 2, 30)", "2027-03-28 01:00"),  # the clock skips it
        ("datetime(2027, 10, 31, 2, 30)", "2027-10-31 00:30"),  # the clock passes it twice
        ("datetime(2027, 3, 1, 9, 0, tzinfo=ZoneInfo('Asia/Tokyo'))", "2027-03-01 00:00"),
        ("date(2027, 3, 1)", "2027-03-01 08:00"),
        ("'2027-03-01 17:30'", "2027-03-01 16:30"),
        ("'every monday at 9'", "2027-01-04 08:00"),
    ],
)
def test_the_moment_of_a_remind(chat_with, remind, utc):
    [record] = timed_records(
        chat_with(f"{IMPORTS}a = [{{'remind': {remind}}}]\n").program.current()
    )
    assert f"{TimeReader(NOW).first(record.remind):%Y-%m-%d %H:%M}" == utc


@pytest.mark.parametrize(
    ("remind", "cause"),
    [
        ("'tomorrow at 9'", r"does not repeat.* when\(words\)"),
        ("'whenever'", "Cannot read `whenever`"),
        ("'every other friday'", "needs the date from which it counts"),
        ("True", "no time to remind at"),
        ("datetime(2027, 1, 2, 9, 0)", "past: it is now Saturday 2 January 2027 at 14:00"),
        ("date(2027, 1, 2)", "later today"),
        ("datetime(2020, 1, 1, 9, 0)", "past"),  # though another record has that time
        ("datetime.max", "out of reach"),
    ],
)
def test_a_time_that_is_unreadable_or_past_is_refused(chat_with, remind, cause):
    with pytest.raises(BadReply, match=cause):
        propose(chat_with(TODOS), add(remind))


@pytest.mark.parametrize(
    "reply",
    [
        'todos[0]["what"] = todos[0]["what"] + " and new"',
        "archive = [todos.pop()]",
        'todos.append({"what": "did", "remind": datetime(2021, 1, 1), "done": date(2021, 1, 2)})',
        add(None),
    ],
)
def test_an_old_time_stays_in_the_way_of_nothing(chat_with, reply):
    changes = propose(chat_with(TODOS), reply).changes
    assert changes.facts and not changes.reminders


@pytest.mark.parametrize(
    ("data", "reply"),
    [
        ("todos = [{'what': 'a', 'remind': False}]", add(True)),
        ("todos = [{'what': 'a', 'remind': 'by post'}]", add("'by phone'")),
        ("@dataclass\nclass T:\n    remind: int\n\n\ntodos = []", "todos.append(T(3))"),
        ("french = {'dog': 'chien'}", "french['remind'] = 'rappeler'"),
    ],
)
def test_a_program_in_which_remind_means_something_else_stays_usable(chat_with, data, reply):
    changes = propose(chat_with(f"{IMPORTS}{data}\n"), reply).changes
    assert changes.facts and not changes.reminders


def test_the_summary_says_when_and_a_commit_has_no_tomorrow(chat_with):
    chat = chat_with(TODOS)
    proposal = propose(chat, add("datetime(2027, 1, 3, 9, 0)"))
    assert proposal.summary()[-1] == "Reminds you tomorrow, Sunday 3 January, at 09:00"
    assert proposal.message().changes[-1] == "Reminds you on Sunday 3 January 2027 at 09:00"
    both = f"{add('date(2028, 5, 1)')}\n{add(repr('every monday at 9'), 'bins')}"
    assert propose(chat, both).summary()[-2:] == (
        "Reminds you on Monday 1 May 2028 at 09:00: call",
        "Reminds you every monday at 9, first on Monday 4 January at 09:00: bins",
    )


def test_the_model_is_told_and_mends_it(chat_with):
    chat = chat_with(TODOS)
    outcome = chat.say(add("'in 2 hours'"), add("when('in 2 hours')"))
    assert outcome.status == "saved" and "when(words)" in chat.causes[0]
    assert "Reminds you on " in git(chat.path.parent, "log", "-1")


def test_an_undo_may_bring_back_a_past_time(chat_with):
    chat = chat_with(TODOS)
    chat.say("todos.pop()")
    assert (
        chat.say("undo()").changes[-1] == "Was to remind you on Wednesday 1 January 2020 at 09:00"
    )


def test_an_edit_from_elsewhere_is_checked_and_an_import_is_not(chat_with, tmp_path):
    chat = chat_with(TODOS)
    with pytest.raises(BadReply, match="past"):
        chat.program.submit(add("datetime(2021, 1, 1)"), "by MCP")
    (tmp_path / "old.csv").write_text("what,remind\ncall,2021-01-01 09:00\n")
    ran = cli("import", chat.path, tmp_path / "old.csv", "--into", "old", "--yes")
    assert ran.status == 0 and "Was to remind you on Friday 1 January 2021" in ran.out


def test_json_and_pending_say_when(chat_with):
    path = chat_with(TODOS).path
    result = ask(path, add("when('every monday at 9')"))
    assert result["status"] == "pending" and "Reminds you every " in result["changes"][-1]
    assert result["changes"][-1] in selfmod("pending").stdout
