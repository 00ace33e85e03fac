"""The reviewer's side by itself, and what of it goes over Temporal's wire."""

import json
from contextlib import closing
from dataclasses import replace

import pytest
from harness import ScriptedModel
from sweeps import KEEP, close

from selfmod.errors import SelfmodError
from selfmod.models.interface import prompt_tokens
from selfmod.sweep.protocol import (
    Afford,
    Decision,
    Excerpt,
    Read,
    ReviewRequest,
    ReviewResponse,
    Search,
    Verify,
)
from selfmod.sweep.reviewer import LocalReviewers

REQUEST = ReviewRequest("one", "Review.", "Item 1", "Zelda pays late.", "{}", 0)
MARKED = frozenset({"private.md"})


@pytest.fixture
def model():
    model = ScriptedModel(stays_local=False)
    model.close = lambda: None
    return model


@pytest.fixture
def reviewers(model, monkeypatch):
    monkeypatch.setattr("selfmod.sweep.reviewer.choose_model", lambda *_: model)
    with closing(LocalReviewers(["one"], None)) as reviewers:
        yield reviewers


@pytest.fixture
def wire():
    return pytest.importorskip("selfmod.sweep.temporal.wire")


def test_each_call_is_paid_for_first_and_each_look_is_a_question(model, reviewers):
    model.replies += map(json.dumps, [{"read": 7, "line": "top"}, {"search": "late"}, KEEP])
    asked = []
    response = reviewers.respond(REQUEST, lambda question: asked.append(question) or Excerpt(""))
    assert asked[::2] == [Afford(0.01, prompt_tokens(prompt)) for prompt in model.prompts]
    assert asked[1::2] == [Read("7"), Search("late")]
    assert (json.loads(response.reply), response.cost) == (KEEP, pytest.approx(0.03))


def test_a_marked_request_reaches_no_model_elsewhere(model, reviewers):
    response = reviewers.respond(replace(REQUEST, local_only=MARKED), lambda _: Excerpt(""))
    assert "private.md is marked local-only" in response.error and model.prompts == []


def test_nor_does_a_marked_answer_to_a_look(model, reviewers):
    def channel(question):
        return Excerpt("A secret.", MARKED) if isinstance(question, Read) else Excerpt("")

    model.replies.append('{"read": "private.md"}')
    response = reviewers.respond(REQUEST, channel)
    assert "private.md is marked local-only" in response.error and len(model.prompts) == 1


def test_nothing_marked_is_packed_for_a_worker(wire):
    with pytest.raises(SelfmodError, match="is marked local-only"):
        wire.pack(replace(REQUEST, local_only=MARKED))
    with pytest.raises(SelfmodError, match="is marked local-only"):
        wire.pack_answer(Excerpt("A secret.", MARKED))


@pytest.mark.parametrize(
    ("question", "fields"),
    [
        (Afford(None, 9), {"afford": None, "tokens": 9}),
        (Afford(0.25, 9), {"afford": 0.25, "tokens": 9}),
        (Read("a\ud800", 3), {"read": "a\ud800", "line": 3}),
        (Search("zebra"), {"search": "zebra"}),
        (Verify(Decision.of(close("\ud800"))), {"verify": close("\ud800")}),
    ],
)
def test_a_question_keeps_its_form_on_the_wire(wire, question, fields):
    packed = wire.pack_question(question)
    assert json.loads(json.loads(packed)) == fields and wire.unpack_question(packed) == question


def test_so_do_a_request_and_a_response(wire):
    packed = wire.pack(REQUEST)
    assert [*json.loads(packed)] == ["model", "system", "opening", "text", "schema", "retries"]
    assert wire.unpack(packed, ReviewRequest) == REQUEST
    signed = b'{"worker": "w", "opinion": {"model": "one", "cost": 1, "fault": "cap"}}'
    assert wire.unpack(signed, wire.Signed).opinion == ReviewResponse("one", cost=1, fault="cap")


def test_a_worker_may_say_no_tokens_or_say_more(wire):
    assert wire.unpack_question(wire.pack('{"afford": null}')) == Afford(None, 8_000)
    assert wire.unpack_question(wire.pack('{"afford": 1, "tokens": 2, "new": 3}')) == Afford(1, 2)


def test_a_message_from_another_version_is_not_taken_on_trust(wire):
    assert wire.unpack_question(wire.pack('{"browse": "a"}')) is None
    with pytest.raises(wire.UNREADABLE):
        wire.unpack(b'{"worker": "w", "opinion": {"model": "one", "fault": "?"}}', wire.Signed)
