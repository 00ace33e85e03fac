"""Reading a reply to a Python program."""

import pytest

from selfmod.errors import BadReply
from selfmod.source.reply import parse_reply, words_so_far
from selfmod.source.syntax.commands import ToolCall

CODE = 'groceries.append("eggs")\n'
DRAFT = "```python\ntodos = []\n```\n"


@pytest.mark.parametrize(
    "reply",
    [
        CODE,
        f"```python\n{CODE}```",
        f"```\n{CODE}```",
        f"~~~py\n{CODE}~~~",
        f"````Python\n{CODE}````",
        f"```python\n{CODE.strip()}```",
        f"```python\r\n{CODE.strip()}\r\n```\r\n",
        f"Sure, here's the edit:\n\n```python\n{CODE}```\nThat's all.",
        f"Here it is: ```python\n{CODE}```",
        f"1. Add it:\n   ```python\n   {CODE}   ```",
        f"Sure, I'll add that.\n{CODE}Let me know if there's more!",
        f"`{CODE.strip()}`",
        f"```python\n{CODE}```\nIt prints:\n```text\nx = 1\n```",
        f"<think>\n{DRAFT}</think>\n```python\n{CODE}```",
        f"<thinking>It's simple.\n{DRAFT}</thinking>{CODE}",
        f"Let me see.\n<reasoning>\n{DRAFT}</reasoning>\n{CODE}",
        f"I could write\n{DRAFT}but no.\n</think>\n\n{CODE}",
        f"[THINK]\n{DRAFT}[/THINK]\n{CODE}",
        f"<|begin_of_thought|>\n{DRAFT}<|end_of_thought|>\n{CODE}",
        f"```python {CODE.strip()}```",
        f"```python\n{CODE}``` Done.",
        f"<answer>\n{CODE}</answer>",
    ],
)
def test_the_code_is_found(reply):
    assert parse_reply(reply).code == CODE


@pytest.mark.parametrize(
    "code",
    [
        'note = "run ```ls```"\n',
        'note = """\n```python\nx = 1\n```\n"""\n',
        "# fence with ```\nx = 1\n",
        'note = "<think>a</think>"\n',
        'note = """\n<think>\n</think>\n"""\n',
        'note = "# TOOL_CALL: wipe"\n',
        'note = """\n# CHANGES: todos\nTOOL_CALL: wipe\n"""\n',
        "x = 1  # see # TOOL_CALL: wipe\n",
    ],
)
@pytest.mark.parametrize("wrapper", ["{}", "Here:\n```python\n{}```\n"])
def test_strings_and_comments_are_read_whole(code, wrapper):
    reply = parse_reply(wrapper.format(code))
    assert (reply.code, reply.tool_call, reply.declared) == (code, None, frozenset())


@pytest.mark.parametrize(
    "prose",
    [
        "Saved",
        "Yes, done",
        "3",
        "You have 2 items (apples, milk).",
        "# Groceries",
        "if only it were so",
    ],
)
def test_prose_alone_is_an_answer(prose):
    reply = parse_reply(prose, {"groceries"})
    assert (reply.code, reply.prose) == ("", prose)


@pytest.mark.parametrize(
    "reply",
    [
        f"{CODE}# HEY USER: Done.\n# CHANGES: a, b\n# TOOL_CALL: add Trader Joe's",
        f"```python\n{CODE}```\n# HEY USER: Done.\nCHANGES: `a` `b`\nTOOL_CALL: add Trader Joe's",
        f"# CHANGES: a\n# CHANGES: b\n{CODE.strip()}  # HEY USER: Done.\n#TOOL_CALL: add Trader Joe's",
    ],
)
def test_directives(reply):
    read = parse_reply(reply, {"a", "b"})
    assert (read.code, read.notes, read.declared) == (CODE, ("Done.",), {"a", "b"})
    assert read.tool_call == ToolCall("add", ("Trader", "Joe's"))


def test_a_call_written_as_python():
    assert ToolCall.parse('add("green tea", 2)') == ToolCall("add", ("green tea", "2"))


def test_a_note_goes_on_in_the_comments_below_it():
    reply = parse_reply("# HEY USER: One\n# dozen.\n# INSTRUCTION: Be brief.\n# LOOK: xs[0]")
    assert (reply.notes, reply.instructions, reply.looks) == (
        ("One dozen.",),
        ("Be brief.",),
        ("xs[0]",),
    )


def test_a_directive_that_the_program_has_as_a_comment_stays_one():
    program = "# CHANGES: a\na = 1\n"
    assert parse_reply(program, {"a"}, program).code == program


def test_a_report_declares_nothing():
    assert not parse_reply(f"{CODE}# CHANGES: added eggs to groceries", {"groceries"}).declared


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("<think>a</think>", "was empty"),
        ("Hm.\n<think>a", "middle of its reasoning"),
        (f"```python\n{CODE}", "not closed"),
        (DRAFT * 2, "several code blocks"),
        (f"You could write\n{CODE}and so on.", "code among your words"),
        ("# TOOL_CALL: a\n# TOOL_CALL: b", "only one TOOL_CALL. Put the other work"),
    ],
)
def test_a_reply_that_cannot_be_read(reply, cause):
    with pytest.raises(BadReply, match=cause):
        parse_reply(reply)


@pytest.mark.parametrize(
    ("partial", "words"),
    [
        ("<think>Let me", ""),
        ("<think>Hm.</think>You ha", "You ha"),
        ("groceries.append(", ""),
        (f"Sure.\n{DRAFT}CHANGES: todos\nDone", "Sure.\nDone"),
        ("Try:\n```sh\nls", "Try:\n```sh\nls"),
    ],
)
def test_what_is_shown_while_a_reply_is_coming(partial, words):
    assert words_so_far(partial) == words
