import pytest
from harness import BASE, Chat
from sample_files import png

RECIPE = 'Flatbread\n\n  200 g flour, a "pinch" of salt \\ 1 egg\n```\nKnead; rest 30′.'  # noqa: RUF001


def attach(chat, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    chat.session.attach(tmp_path / name)


def test_the_request_is_stored_exactly_from_some_words_on(chat):
    chat.say('recipe = request_text("keep this:")', request=f"Keep  this:\n{RECIPE}")
    assert chat.value("recipe") == RECIPE
    chat.say("groceries.append(request_text())", request="a dozen eggs")
    assert chat.value("groceries")[-1] == "a dozen eggs"


def test_an_attachment_is_stored_exactly_even_a_turn_later(chat, tmp_path):
    attach(chat, tmp_path, "bread.txt", RECIPE)
    chat.say("It is a flatbread.")
    assert chat.say("recipe = attachment_text()").status == "saved"
    assert chat.value("recipe") == RECIPE


def test_one_of_several_files_is_named_and_the_latest_of_that_name_is_meant(chat, tmp_path):
    for name, text in [("a.txt", "old"), ("b.txt", "other"), ("a.txt", "new")]:
        attach(chat, tmp_path, name, text)
        chat.say("Read.")
    chat.say("kept = attachment_text()", 'kept = attachment_text("a.txt")')
    assert "a.txt, b.txt" in chat.causes[0]
    assert chat.value("kept") == "new"


@pytest.mark.parametrize(
    ("call", "cause"),
    [('request_text("absent")', "no text after `absent`"), ("attachment_text()", "No file")],
)
def test_text_that_is_not_there_is_refused(chat, call, cause):
    chat.say(f"kept = {call}", "Sorry.")
    assert cause in chat.causes[0] and chat.text == BASE


def test_an_image_has_no_text(tmp_path):
    chat = Chat(tmp_path / "memory" / "program.py", BASE, sees=("text", "image"))
    (tmp_path / "receipt.png").write_bytes(png())
    chat.session.attach(tmp_path / "receipt.png")
    chat.say("kept = attachment_text()", "Sorry.")
    assert "no text file" in chat.causes[0]


@pytest.mark.parametrize("header", ["", "# selfmod: local-only\n"])
def test_a_local_only_file_goes_only_into_a_local_only_program(tmp_path, header):
    chat = Chat(tmp_path / "memory" / "program.py", header + BASE, stays_local=True)
    attach(chat, tmp_path, "diary.txt", "selfmod: local-only\nmy secret")
    chat.say("kept = attachment_text()", "Sorry.")
    assert ("my secret" in chat.text) == bool(header)


@pytest.mark.parametrize(
    ("asked", "is_attached", "hint"),
    [
        ("Note this: " + "dal " * 80, False, 'remember(request_text("Note this:"))'),
        ("remember that " + "dal " * 80, False, "remember(request_text())"),
        ("keep this", True, "remember(attachment_text())"),
        ("note this: dal", False, ""),
        ("summarise this: " + "dal " * 80, True, ""),
    ],
)
def test_a_small_model_is_told_how_to_keep_a_long_text(tmp_path, asked, is_attached, hint):
    source = "notes = []\ndef remember(fact):\n    notes.append(fact)\n"
    chat = Chat(tmp_path / "memory" / "program.py", source, profile="small")
    if is_attached:
        attach(chat, tmp_path, "dal.txt", "dal")
    chat.say(hint or "Fine.", request=asked)
    assert chat.model.last_message.partition("exactly: ")[2].partition("\n")[0] == hint
    assert len(chat.value("notes")) == bool(hint)
