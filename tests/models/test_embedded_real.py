"""A real model from the real hub: small, but enough to show that conversion keeps its wits."""

import os
from itertools import takewhile

import pytest
from model_events import chat, eventually, finish, first_text

from selfmod.config import Config
from selfmod.models.choose import choose_model
from selfmod.models.interface import Progress
from selfmod.models.server.window import fewest_tokens

SMALLEST = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"

pytestmark = pytest.mark.skipif(
    os.environ.get("REAL_MODEL_TESTS") != "1",
    reason="downloads and runs a real model; set REAL_MODEL_TESTS=1",
)


@pytest.fixture
def model():
    pytest.importorskip("xllamacpp", reason="needs the `local` extra")
    model = choose_model(SMALLEST, None, Config(context_tokens=2048))
    list(model.prepare())
    yield model
    model.close()


def test_it_answers_sensibly(model):
    done = finish(model, chat("What is the capital of France?", system="Answer briefly."))[1]
    assert "Paris" in done.text
    assert done.ending == "complete"


def test_a_request_takes_over_from_warming(model):
    records = "".join(f'{{"day": {n}, "item": "tea"}},\n' for n in range(80))
    model.warm(chat(records))
    assert eventually(lambda: model._warming_progress.done >= 128)
    prompt = chat(records, "Noted.", "Say hello.")
    reply = model.complete(prompt)
    events = list(takewhile(lambda event: isinstance(event, Progress), reply))
    reply.close()
    whole = finish(model, chat(records, "Noted.", "What is 2 + 2?"))[1].usage.input_tokens
    assert events[-1].total < whole - 128
    assert fewest_tokens(prompt) < whole


def test_closing_stops_generation(model):
    story = chat("Write a long story about a dragon, in ten chapters.")
    whole = finish(model, story)[1].usage
    reply = model.complete(story)
    first_text(reply)
    reply.close()
    facts = model._server.call("/slots/0?action=erase", {})  # waits until the server is idle
    assert facts["n_erased"] - whole.input_tokens < whole.output_tokens / 2
