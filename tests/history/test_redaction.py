"""What `forget` takes out of a commit message."""

from dataclasses import replace

import pytest

from selfmod.git.message import CommitMessage
from selfmod.history.redact import FORGOTTEN, ErasedWords, redacted
from selfmod.source.edit.erase import Mention

PIN = Mention("4711", whole_words=True)
MESSAGE = CommitMessage(
    "turn", "add tea", ('+ groceries: "tea"',), ("Done.",), tool_call="add tea", is_complete=True
)
ERASED = ErasedWords.between(b'a = "tea"\nsafe = "tea 4711"\n', b'a = "tea"\n')


def after(message, **options):
    return CommitMessage.parse(redacted(message.text(), PIN, **options))


def test_a_message_without_the_mention_keeps_every_byte():
    text = replace(MESSAGE, request="add 47110 teas").text() + "Signed-off-by: Ann\n"
    assert redacted(text, PIN) == text


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ({"request": "my pin is 4711"}, {"request": FORGOTTEN}),
        ({"notes": ("It is 4711.", "Done.")}, {}),
        ({"tool_call": "pin 4711"}, {"tool_call": ""}),
        ({"changes": ("+ pin: 4711", *MESSAGE.changes)}, {"is_complete": False}),
    ],
)
def test_the_part_that_has_the_mention_goes_whole(written, kept):
    assert after(replace(MESSAGE, **written)) == replace(MESSAGE, **kept)


def test_a_mention_that_was_cut_short_goes_too():
    text = replace(MESSAGE, request="call Bartholom…").text()
    assert redacted(text, Mention("Bartholomew", whole_words=True)).startswith(FORGOTTEN)


def test_the_revealing_words_are_those_that_the_version_has_nowhere_else():
    assert ERASED.words == {"safe": 1, "tea": 1, "4711": 1}
    assert ERASED.revealing == {"safe", "4711"}


def test_a_version_about_the_erased_fact_loses_its_words_without_naming_it():
    message = replace(MESSAGE, changes=("+ safe: ...", *MESSAGE.changes))
    assert after(message, about=[ERASED]) == replace(
        MESSAGE, request=FORGOTTEN, notes=(), tool_call="", is_complete=False
    )


def test_a_request_that_selfmod_wrote_stays():
    message = CommitMessage("hand-edit", "Edited by hand")
    assert after(message, about=[ERASED]) == message


def test_an_undo_loses_its_quote_of_an_erased_request():
    message = CommitMessage("undo", 'Undo version 2 (abc1234, "the code")', undoes="ab")
    assert after(message, quotes=['"the code"']) == replace(message, request=FORGOTTEN)


def test_a_commit_made_by_hand_is_redacted_by_the_line():
    text = "Tidy up\n\nThe pin is 4711.\nNothing else.\n"
    assert redacted(text, PIN) == f"Tidy up\n\n{FORGOTTEN}\nNothing else.\n"
    assert redacted(text, PIN, about=[ERASED]) == f"{FORGOTTEN}\n"
