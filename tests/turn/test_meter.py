import pytest
from harness import ScriptedModel

from selfmod.errors import SetupError
from selfmod.models.interface import Message, Prompt
from selfmod.turn.events import follow
from selfmod.turn.meter import Meter

PRIVATE = Prompt("", (Message("user", "Zelda is ill."),), local_only=frozenset({"health.md"}))


@pytest.mark.parametrize(
    "call", [Meter.warm, lambda *arguments: follow(Meter.complete(*arguments))]
)
def test_a_prompt_that_draws_on_local_only_text_reaches_no_model_elsewhere(call):
    model = ScriptedModel(stays_local=False)
    with pytest.raises(SetupError, match=r"health\.md is marked local-only"):
        call(Meter(model), PRIVATE)
    assert model.prompts == []


def test_it_reaches_a_model_on_this_machine():
    model = ScriptedModel(stays_local=True)
    model.replies.append("Get well.")
    assert follow(Meter(model).complete(PRIVATE)).text == "Get well."
