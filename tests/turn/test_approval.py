import pytest
from harness import ADD_EGGS, BASE, WITH_EGGS, YES, Chat, ScriptedPerson, git

from selfmod.turn.approval import Policy
from selfmod.turn.events import Approve, Edited, Proposed, Reject, follow

ASK = Policy()
NEW_COUNT = "def count():\n    print(0)\n# CHANGES: count"


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        ("# INSTRUCTION: Speak French.", "instructions"),
        (BASE.replace("birthday.", "birthday.\n# Speak French."), "instructions"),
        (NEW_COUNT, "code"),
        ("del count", "code"),
        (BASE.replace("def count", "print(1)\ndef count"), "code"),
        ("groceries.clear()", "loss"),
        ('for at in (0, 1):\n    groceries[at] = ""', "loss"),
        ("groceries = [g for g in groceries if False]", "loss"),
        ('groceries = ["eggs"]\n# CHANGES: groceries', "loss"),
        ('groceries = ["Apples!", "Milk!"]\n# CHANGES: groceries', "loss"),
    ],
)
def test_yes_alone_does_not_cover(chat, reply, kind):
    others = frozenset({"instructions", "code", "loss", "effects"} - {kind})
    assert chat.say(reply, policy=Policy(True, others)).status == "pending"
    assert chat.text == BASE
    assert chat.say(reply, policy=Policy(True, frozenset({kind}))).status == "saved"


def test_a_loss_refused_earlier_in_the_turn_needs_a_person(chat):
    retyped = 'groceries = ["apples", "eggs"]'
    assert chat.say(retyped, f"{retyped}\n# CHANGES: groceries").status == "pending"
    assert chat.say(retyped, 'groceries.remove("milk")').status == "pending"
    assert chat.say(f"{retyped}\n# CHANGES: groceries").status == "saved"


def test_changes_covers_only_the_names_that_it_gives(chat):
    assert "call dentist" in chat.say('todos = ["x"]\n# CHANGES: groceries').error


def test_a_rejection_leaves_no_commit_and_reaches_the_next_prompt(chat):
    outcome = chat.say(ADD_EGGS, policy=ASK, person=ScriptedPerson(Reject("brown ones")))
    assert (outcome.status, outcome.comment, chat.text) == ("rejected", "brown ones", BASE)
    assert len(chat.subjects()) == 1
    for later in (chat, Chat(chat.path)):
        later.say("Fine.")
        assert "rejected" in later.model.last_message
        assert '+ groceries: "eggs"' in later.model.last_message


def test_always_is_remembered_and_covers_only_additions(chat):
    chat.say(ADD_EGGS, policy=ASK, person=ScriptedPerson(Approve(always=True)))
    later = Chat(chat.path)
    assert later.say('todos.append("mow")', policy=ASK).status == "saved"
    assert later.say('todos.remove("mow")', policy=ASK).status == "pending"
    assert later.say("def new():\n    pass", policy=ASK).status == "pending"


def test_an_edit_by_the_person_is_checked_and_shown_again(chat):
    mended = WITH_EGGS.replace("eggs", "brown eggs")
    person = ScriptedPerson(Edited(b"groceries = ["), Edited(mended.encode()), Approve())
    chat.say(ADD_EGGS, policy=ASK, person=person)
    assert [each.summary()[0][13:] for each in person.shown] == ['"eggs"', '"eggs"', '"brown eggs"']
    assert chat.text == mended


def then_approve(action):
    def decide():
        action()
        return Approve()

    return decide


@pytest.mark.parametrize("reply", [ADD_EGGS, WITH_EGGS])
def test_a_second_chat_commits_while_approval_waits(chat, reply):
    other = then_approve(lambda: Chat(chat.path).say('groceries.append("tea")', request="add tea"))
    assert chat.say(reply, policy=ASK, person=ScriptedPerson(other)).status == "saved"
    assert chat.value("groceries") == ["apples", "milk", "tea", "eggs"]
    assert chat.subjects()[:2] == ["add eggs", "add tea"]


@pytest.mark.parametrize("reply", [ADD_EGGS, WITH_EGGS])
def test_a_hand_edit_while_approval_waits(chat, reply):
    def by_hand(text):
        return text.replace('dentist"]', 'dentist", "mow"]  # soon')

    person = ScriptedPerson(then_approve(lambda: chat.path.write_text(by_hand(BASE))))
    chat.say(reply, policy=ASK, person=person)
    assert chat.text == by_hand(WITH_EGGS)
    assert chat.subjects()[:2] == ["add eggs", "Edited by hand"]
    assert git(chat.path.parent, "status", "--porcelain") == ""


def test_a_rebuilt_proposal_that_differs_is_asked_again(chat):
    shift = then_approve(lambda: Chat(chat.path).say('groceries.insert(0, "tea")'))
    person = ScriptedPerson(shift, Reject())
    assert chat.say("del groceries[0]", policy=ASK, person=person).status == "rejected"
    assert [each.summary() for each in person.shown] == [
        ('- groceries: "apples"',),
        ('- groceries: "tea"',),
    ]


def test_yes_does_not_cover_a_rebuilt_proposal_that_loses_something_else(chat):
    def interfere(event):
        if isinstance(event, Proposed) and "tea" not in chat.text:
            Chat(chat.path).say('groceries.insert(0, "tea")')

    chat.say("del groceries[9]", policy=YES)
    chat.model.replies[0] = "del groceries[0]"
    assert follow(chat.session.turn("drop apples"), interfere).status == "pending"
    assert chat.value("groceries") == ["tea", "apples", "milk"]


def test_a_proposal_that_no_longer_applies_goes_back_to_the_model(chat):
    remove = 'groceries.remove("milk")'
    person = ScriptedPerson(then_approve(lambda: Chat(chat.path).say(remove)))
    outcome = chat.say(remove, "It is gone already.", policy=ASK, person=person)
    assert (outcome.status, outcome.notes) == ("unchanged", ("It is gone already.",))


def test_a_local_only_program_is_not_sent_elsewhere(chat_with):
    chat = chat_with(f"# selfmod: local-only\n{BASE}")
    assert "local-only" in chat.say(ADD_EGGS).error
    assert chat.model.prompts == []


def test_a_front_end_may_put_the_turn_aside_and_answer_later(chat):
    chat.say("Nothing to do.", policy=Policy())
    chat.model.replies[0] = ADD_EGGS
    steps = chat.session.turn("add eggs")
    question = next(event for event in steps if isinstance(event, Proposed))
    assert question.needs_decision and "eggs" not in chat.text

    Chat(chat.path).say('todos.append("sleep")')  # no lock is held meanwhile
    question.decision = Approve()
    assert follow(steps).status == "saved"
    assert "eggs" in chat.value("groceries") and "sleep" in chat.value("todos")
