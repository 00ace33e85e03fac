"""A small model's reminders, from its faulty reply to the statement that it is told to write."""

from datetime import datetime

import pytest
from harness import Chat

from selfmod.paths import seeds_folder

SEED = (seeds_folder() / "assistant.py").read_text()
PLAIN = 'todos: list[str] = ["rent"]\nnotes: list[str] = []\n'
DICTS = 'calendar = [{"what": "yoga"}]\n'
TIMED = "remind me tomorrow at 9 to call Ann"
AS_TODO = 'todos.append(Todo("call Ann", remind=when("tomorrow at 9")))'
ENTRY = '{"what": "call Ann", "remind": when("tomorrow at 9")}'


def hint(tmp_path, source, request, reply):
    chat = Chat(tmp_path / "memory" / "program.py", source, profile="small")
    chat.session.moment = datetime(2027, 3, 10, 11, 20).astimezone()
    chat.say(reply, "Fine.", request=request)
    return chat, chat.model.last_message.partition("Hint: ")[2]


@pytest.mark.parametrize(
    ("source", "reply", "statement"),
    [
        (SEED, 'todos.append(Todo("call Ann"))', AS_TODO),
        (SEED, 'todos.append(Todo("call Ann", remind=when("tomorrow at 9pm")))', AS_TODO),
        (SEED, 'todos.append(Todo("call Ann", when("tomorrow at 9")))', AS_TODO),
        (SEED, f"```python\n{AS_TODO[:-1]}\n```", AS_TODO),
        (SEED, 'remember("call Ann tomorrow at 9")', AS_TODO),
        (SEED, f"reminders = [{ENTRY}]", AS_TODO),
        (SEED, f"reminders.append({ENTRY})", AS_TODO),
        (PLAIN, 'todos.append("call Ann")', f"reminders = [{ENTRY}]"),
        (PLAIN, AS_TODO, f"reminders = [{ENTRY}]"),
        (PLAIN + 'reminders = ["x"]', 'todos.append("call Ann")', f"reminders.append({ENTRY})"),
        (PLAIN + 'chores = [{"remind": None}]', AS_TODO, f"chores.append({ENTRY})"),
        (DICTS, 'calendar.append({"what": "call Ann"})', f"calendar.append({ENTRY})"),
    ],
)
def test_the_statement_that_it_is_given_sets_the_reminder(tmp_path, source, reply, statement):
    chat, given = hint(tmp_path, source, TIMED, reply)
    assert given == f"Write exactly: {statement}"
    assert chat.say(statement, request=TIMED).status == "saved"
    assert "datetime(2027, 3, 11, 9, 0)" in chat.text


@pytest.mark.parametrize(
    ("source", "reply", "statement"),
    [
        (SEED, 'todos.append(Todo("run", remind=when("9am")))', 'todos.append(Todo("run"))'),
        (SEED, 'todos.append(Todo("run", date(2027, 3, 11)))', 'todos.append(Todo("run"))'),
        (SEED, 'todos.append(Todo("run", remind=when("soon")))', 'todos.append(Todo("run"))'),
        (SEED, 'remember("run")', 'todos.append(Todo("run"))'),
        (PLAIN, 'reminders = [{"what": "run", "remind": when("9am")}]', 'todos.append("run")'),
    ],
)
def test_a_plain_task_gets_no_time(tmp_path, source, reply, statement):
    assert hint(tmp_path, source, "remind me to run", reply)[1].endswith(f"exactly: {statement}")


def test_a_due_day_that_was_left_out_is_dictated(tmp_path):
    _, given = hint(tmp_path, SEED, "tax is due end of the month", 'todos.append(Todo("tax"))')
    assert given == 'Write exactly: todos.append(Todo("tax", due=date(2027, 3, 31)))'


@pytest.mark.parametrize(
    ("asked", "is_hinted"), [("I paid the tax", True), ("drop the tax", False)]
)
def test_a_todo_that_is_done_is_finished_and_not_deleted(tmp_path, asked, is_hinted):
    source = SEED.replace("list[Todo] = []", 'list[Todo] = [Todo("pay tax")]')
    assert (
        hint(tmp_path, source, asked, "todos.pop()")[1].endswith('finish("pay tax")') == is_hinted
    )


def test_an_ambiguous_time_becomes_a_question_even_if_the_model_chose(tmp_path):
    reply = 'todos.append(Todo("run", remind=when("tomorrow at 5pm")))'
    chat, given = hint(tmp_path, SEED, "remind me tomorrow at 5 to run", reply)
    assert given.endswith("reply exactly: Do you mean 5am or 5pm?") and chat.text == SEED


@pytest.mark.parametrize("answer", ["pm", "5pm", "5 PM, please"])
def test_the_answer_to_that_question_keeps_the_day(tmp_path, answer):
    asked = "remind me at 5 on friday to run"
    chat, _ = hint(tmp_path, SEED, asked, "Do you mean 5am or 5pm?")
    chat.say('todos.append(Todo("run", remind=when("5pm")))', "Fine.", request=answer)
    chat.say(chat.model.last_message.partition("Write exactly: ")[2], request="that")
    assert chat.value("todos")[0].remind == datetime(2027, 3, 12, 17)


@pytest.mark.parametrize(
    ("asked", "line"),
    [
        (TIMED, 'A reminder goes in `todos`, with `remind=when("tomorrow at 9")`.'),
        ("remind me to run", "A task with no time is added with `todos.append`."),
        ("did I set a reminder to run tomorrow?", ""),
        ("remind me what I wanted to buy", ""),
    ],
)
def test_an_order_to_remind_comes_with_a_line_on_how(tmp_path, asked, line):
    chat, _ = hint(tmp_path, SEED, asked, "Fine.")
    lines = chat.model.last_message.splitlines()
    assert [found for found in lines if found.startswith("A ")] == [line] * bool(line)


@pytest.mark.parametrize(
    ("asked", "reply"),
    [
        (TIMED, AS_TODO),
        (TIMED, 'todos.append(Todo("call Ann", remind=datetime(2027, 3, 11, 9)))'),
        ("remind me to run every monday", 'todos.append(Todo("run", remind=when("every monday")))'),
        ("remind me an hour before my 3pm call", 'todos.append(Todo("call", remind=when("2pm")))'),
        ("the rent is due on friday", 'todos.append(Todo("rent", date(2027, 3, 12)))'),
        (f"{TIMED}, and add milk", 'todos.append(Todo("call Ann"))\ngroceries.append("milk")'),
        (
            "set a reminder for tomorrows talk",
            'todos.append(Todo("talk", remind=when("tomorrow")))',
        ),
        ("Ann comes tomorrow at 9", 'remember("Ann comes tomorrow at 9")'),
    ],
)
def test_a_fitting_step_is_left_alone(tmp_path, asked, reply):
    chat, given = hint(tmp_path, SEED, asked, reply)
    assert given == "" and chat.text != SEED
