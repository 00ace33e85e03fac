"""What a search brings to the prompt and to the `recall` verb."""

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
