"""Markdown programs, through whole turns."""

import pytest
from harness import ANYTHING, Chat, git
from in_process import ALLOW_ALL, cli, copies_of, tell

RULES = "You are my assistant.\n\n## INSTRUCTIONS\nNever forget a birthday.\n"
BASE = f"{RULES}\n## DATA: Grocery List\n- Apples\n- Milk\n  - oat, not cow\n\n## DATA: Todo List\n1. Call XYZ\n"


def adding(item, text=BASE):
    return text.replace("\n\n## DATA: Todo", f"\n- {item}\n\n## DATA: Todo")


WITH_EGGS = adding("Eggs")


@pytest.fixture
def notes(tmp_path):
    return Chat(tmp_path / "memory" / "program.md", BASE)


@pytest.mark.parametrize(
    "reply",
    [
        WITH_EGGS,
        f"```markdown\n{WITH_EGGS}```",
        f"Sure! Here it is:\n\n```\n{WITH_EGGS}```\n\nAnything else?",
        f"Sure! Here it is:\n\n{WITH_EGGS}\nAnything else?",
        f"<think>\n## DATA: Todo List\n</think>{WITH_EGGS}".replace("\n", "\r\n"),
    ],
)
def test_a_reply_in_any_wrapping(notes, reply):
    outcome = notes.say(f"{reply}\nHEY USER: Free range?", request="add eggs")
    assert (outcome.changes, outcome.notes[-1]) == (('+ Grocery List: "Eggs"',), "Free range?")
    assert (notes.text, notes.subjects()[0]) == (WITH_EGGS, "add eggs")
    assert "Markdown file" in notes.model.prompts[0].system and BASE in notes.model.last_message


@pytest.mark.parametrize(
    ("reply", "lost"),
    [
        (WITH_EGGS.replace("- Apples\n", ""), '- Grocery List: "Apples"'),
        (WITH_EGGS.replace("  - oat, not cow\n", ""), "oat, not cow"),
        (WITH_EGGS.partition("## DATA: Todo")[0], '- Todo List: "Call XYZ"'),
        (
            WITH_EGGS.replace(RULES, "[...same instructions as before...]\n"),
            "Never forget a birthday",
        ),
        (WITH_EGGS.replace("Never", "Do not"), "Never forget a birthday"),
        ("## DATA: Grocery List\n- Eggs\n", "Apples"),
        (f"```markdown\n{WITH_EGGS}", "not closed"),
        (f"{WITH_EGGS}TOOL_CALL: count", "no command"),
        ("", "empty"),
    ],
)
def test_what_would_be_lost_goes_back_to_the_model(notes, reply, lost):
    assert notes.say(reply, WITH_EGGS, policy=ANYTHING).status == "saved"
    assert (
        lost in notes.causes[0] and "# CHANGES" not in notes.causes[0] and notes.text == WITH_EGGS
    )


def test_a_meant_removal_and_a_new_section(notes):
    new = BASE.replace("- Apples\n", "") + "\n## DATA: Shops\n- Yogurt: IGA only\n"
    outcome = notes.say(f"{new}\nCHANGES: DATA: grocery list")
    assert outcome.changes == (
        '- Grocery List: "Apples"',
        "+ Shops: a new list",
        '+ Shops: "Yogurt: IGA only"',
    )
    assert notes.text == new


def test_instructions_need_approval_and_prose_is_an_answer(notes):
    assert (
        notes.say(BASE.replace("birthday.\n", "birthday.\nNOTE: be brief.\n")).status == "pending"
    )
    outcome = notes.say("You have two things to buy.")
    assert (outcome.status, outcome.notes) == ("unchanged", ("You have two things to buy.",))
    assert notes.say(BASE.replace("- ", "* ").replace("1.", "-")).status == "unchanged"


def test_a_fence_in_the_file_hides_headings_and_directives(tmp_path):
    text = f"{BASE}\n## DATA: Snippets\n```\n## DATA: Not one\nCHANGES: Todo List\n```\n"
    notes = Chat(tmp_path / "m" / "notes.md", ("\ufeff" + text).replace("\n", "\r\n"))
    assert list(notes.program.current().data) == ["Grocery List", "Todo List", "Snippets"]
    assert notes.say(f"```markdown\n{adding('Eggs', text)}```").status == "saved"
    assert (
        notes.path.read_bytes() == ("\ufeff" + adding("Eggs", text)).replace("\n", "\r\n").encode()
    )


def test_another_encoding_is_named(tmp_path):
    assert "UTF-8" in Chat(tmp_path / "m" / "notes.md", BASE.encode("utf-16")).say("x").error


def test_undo_sync_forks_and_forget(notes, tmp_path, home):
    tell(notes, ("add eggs", WITH_EGGS), ("add tea", adding("Tea", WITH_EGGS)))
    assert cli("undo", notes.path, "2", "--yes").status == 0 and notes.text == adding("Tea")
    git(tmp_path, "init", "--bare", "remote.git")
    cli("sync", notes.path, tmp_path / "remote.git")
    cli("sync", "other", tmp_path / "remote.git", *ALLOW_ALL)
    other = Chat(home / "runs" / "other" / "program.md")
    tell(notes, ("jam", adding("Jam", notes.text) + "\n## DATA: Films\n- Up\n"))
    tell(other, ("rice", adding("Rice", other.text) + "\n## DATA: Films\n- Heat\n"))
    assert [cli("sync", copy).status for copy in (notes.path, "other", notes.path)] == [0, 0, 0]
    assert (
        notes.text
        == other.text
        == adding("Tea\n- Jam\n- Rice") + "\n## DATA: Films\n- Up\n- Heat\n"
    )
    assert cli("new", "copy", "--from", "other@2").status == 0
    assert (home / "runs" / "copy" / "program.md").read_text() == WITH_EGGS
    assert cli("forget", notes.path, "milk", "--allow", "loss").status == 0
    assert copies_of("oat, not cow", notes.path.parent) == [] and "- Apples\n- Tea\n" in notes.text


def test_the_seed(home):
    assert cli("new", "list", "--seed", "markdown").status == 0
    notes = Chat(home / "runs" / "list" / "program.md")
    assert notes.say(notes.text.replace("Groceries\n", "Groceries\n- eggs\n")).changes == (
        '+ Groceries: "eggs"',
    )
    assert cli("new", "list").status == cli("grant", "list", "--network").status == 2
    assert "should end in .md" in cli("new", home / "x" / "a.py", "--seed", "markdown").err


ALLERGIES = "Be kind.\n\n## DATA: Allergies\n### Ann\n- nuts\n\n### Bob\n- fish\n"


def test_a_lesser_heading_owns_its_items(tmp_path, home):
    notes = Chat(tmp_path / "m" / "program.md", ALLERGIES)
    git(tmp_path, "init", "--bare", "remote.git")
    cli("sync", notes.path, tmp_path / "remote.git")
    cli("sync", "other", tmp_path / "remote.git", *ALLOW_ALL)
    other = Chat(home / "runs" / "other" / "program.md")
    films, cy = "\n## DATA: Films\n- Up\n", "\n### Cy\n- egg\n"
    assert (
        notes.say(ALLERGIES.replace("nuts", "nuts\n- egg") + films).changes[0]
        == '+ Allergies / Ann: "egg"'
    )
    tell(other, ("more", f"{ALLERGIES}- egg\n{cy}"))
    assert [cli("sync", copy).status for copy in (notes.path, "other")] == [0, 0]
    assert other.text == ALLERGIES.replace("nuts", "nuts\n- egg") + f"- egg\n{cy}{films}"
    assert other.say(other.text.replace("- nuts\n", "") + "CHANGES: Allergies").status == "saved"
    cli("forget", other.path, "Bob", "--allow", "loss")
    assert "fish" not in other.text


def test_nesting_counts_and_a_tables_padding_does_not(tmp_path):
    text = "## DATA: Kin\n- Family\n  - Ann\n  - Bob\n\n## DATA: Rent\n| a | b |\n|---|---|\n"
    notes = Chat(tmp_path / "m" / "program.md", text)
    assert "would lose" in notes.say(text.replace("  - Bob", "    - Bob")).error
    padded = text.replace("| a | b |\n|---|---|", "| a    | b |\n|------|---|\n| long | 2 |")
    assert notes.say(padded).changes == ('+ Rent: "| long | 2 |"',)


@pytest.mark.parametrize(
    "reply",
    [
        f"```markdown\n{WITH_EGGS}```\n\nSee it with:\n```\ncat p.md\n```",
        f"{WITH_EGGS}\nI added eggs.\n\nAnything else?",
    ],
)
def test_chatter_is_no_fact(notes, reply):
    assert (notes.say(reply).status, notes.text) == ("saved", WITH_EGGS)


def test_a_fact_may_look_like_a_directive_and_dots_are_no_fact(notes):
    assert "does not stand for" in notes.say(adding("...")).error
    text = BASE.replace("- Apples", "CHANGES: the bus leaves at 9\n- Apples")
    assert (notes.say(text).status, notes.text) == ("saved", text)
