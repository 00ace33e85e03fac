"""What the meter refuses to send, and how it counts what it does send."""

import pytest
from harness import ScriptedModel

from selfmod.errors import SetupError
from selfmod.models.interface import (
    Message,
    Model,
    ModelChanged,
    ModelError,
    Notice,
    Prompt,
    Text,
    Usage,
    estimate_tokens,
    prompt_tokens,
)
from selfmod.models.prices import Price
from selfmod.turn.events import follow
from selfmod.turn.meter import Meter, OverCap

PRIVATE = Prompt("", (Message("user", "Zelda is ill."),), local_only=frozenset({"health.md"}))
PLAIN = Prompt("", (Message("user", "Hello."),))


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


@pytest.fixture
def model():
    """Each of its calls costs a cent."""
    model = ScriptedModel()
    model.replies.append("Hello.")
    return model


def test_no_call_is_made_that_could_pass_the_cap(model):
    meter = Meter(model, cap=0.015)
    follow(meter.complete(PLAIN))
    with pytest.raises(OverCap, match=r"cap of \$0.015 \(\$0.0100 spent\)"):
        follow(meter.complete(PLAIN))
    meter.cap = None
    follow(meter.complete(PLAIN))
    assert (len(model.prompts), meter.total().cost) == (2, 0.02)


def test_a_call_under_way_holds_its_price_and_is_charged_if_it_is_dropped(model):
    meter = Meter(model, cap=0.015)
    next(under_way := meter.complete(PLAIN))
    with pytest.raises(OverCap, match=r"\$0.0000 spent"):
        follow(meter.using(model, None).complete(PLAIN))
    under_way.close()
    assert (meter.total().cost, meter.total().estimated) == (0.01, True)


def test_a_call_that_reaches_no_model_gives_its_price_back(model, monkeypatch):
    def down(prompt):
        error = ModelError("No connection.")
        error.may_be_billed = False
        raise error

    meter = Meter(model, cap=0.015)
    with monkeypatch.context() as patch, pytest.raises(ModelError):
        patch.setattr(model, "complete", down)
        follow(meter.complete(PLAIN))
    assert follow(meter.complete(PLAIN)).text == "Hello."


def test_a_commands_own_cap_is_on_top_of_what_the_chat_has_spent(model):
    follow((chat := Meter(model)).complete(PLAIN))
    follow((command := chat.using(model, 0.015)).complete(PLAIN))
    with pytest.raises(OverCap, match=r"cap of \$0.025 \(\$0.0200 spent\)"):
        follow(command.complete(PLAIN))
    assert len(chat.calls) == 2


def test_a_cap_refuses_a_model_whose_price_is_not_known(model):
    model.most_cost = lambda prompt: None
    with pytest.raises(SetupError, match="the price of scripted is not known"):
        follow(Meter(model, cap=5).complete(PLAIN))


def test_a_cap_cannot_be_held_after_a_call_whose_cost_is_not_known(model):
    meter = Meter(model, cap=5)
    meter.calls.append(Usage(cost=None))
    with pytest.raises(SetupError, match="an earlier call is not known"):
        follow(meter.complete(PLAIN))


class Breaking(Model):
    """It raises `error` after its events."""

    def __init__(self, events, error, price=None):
        self.info, self._events, self._error = ScriptedModel(price=price).info, events, error

    def complete(self, prompt):
        yield from self._events
        raise self._error


PIECE, SENT = Text("x" * 250), prompt_tokens(PLAIN)


@pytest.mark.parametrize(
    ("events", "error", "tokens"),
    [
        ([], ModelError, SENT + estimate_tokens("")),
        ([], SetupError, 0),
        ([], ModelChanged("A smaller window."), 0),
        ([PIECE], ModelChanged("It was cut.", Usage(5, 0, 90, None)), 95),
        ([PIECE], KeyboardInterrupt, SENT + estimate_tokens(PIECE.text)),
        (
            [PIECE, Notice("Again.", restart=True), PIECE],
            ModelError,
            2 * SENT + estimate_tokens(2 * PIECE.text),
        ),
    ],
)
def test_a_call_with_no_price_counts_its_tokens_though_it_fails(events, error, tokens):
    meter = Meter(Breaking(events, error))
    with pytest.raises((ModelError, SetupError, KeyboardInterrupt)):
        follow(meter.complete(PLAIN))
    assert meter.unpriced_tokens == tokens


@pytest.mark.parametrize("error", [ModelError, KeyboardInterrupt])
def test_a_reply_that_breaks_off_is_charged_as_far_as_it_came(error):
    meter = Meter(Breaking([PIECE], error, Price(0, 1_000, 0)))
    with pytest.raises(error):
        follow(meter.complete(PLAIN))
    assert (meter.total().cost, meter.unpriced_tokens) == (estimate_tokens(PIECE.text) / 1_000, 0)


def test_tries_that_fail_before_any_text_count_against_a_cap_in_dollars():
    """As when a model reasons, and its stream then breaks."""
    model = Breaking([Notice("Again.", restart=True)], ModelError, Price(1_000_000, 0, 0, 1))
    meter = Meter(model, cap=2 * SENT)
    with pytest.raises(ModelError):
        follow(meter.complete(PLAIN))
    assert meter.total().cost == 2 * SENT
    with pytest.raises(OverCap):
        follow(meter.complete(PLAIN))
