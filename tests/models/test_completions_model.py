"""`openai:NAME`, through the real SDK, against a scripted server."""

import base64
import json
import sys
from contextlib import closing

import httpx2
import pytest
from model_events import chat, finish, first_text, notices, streamed
from model_server import Failure, Raw, Reply, ScriptedServer
from sample_files import png

from selfmod.config import Config
from selfmod.errors import MissingExtra, SetupError
from selfmod.models.attachments import read_converted
from selfmod.models.choose import choose_model
from selfmod.models.endpoint import MissingKey, completions_endpoint
from selfmod.models.interface import (
    MAX_REPLY_CHARACTERS,
    Message,
    ModelChanged,
    ModelError,
    Progress,
    Prompt,
)
from selfmod.models.server import faults
from selfmod.subprocesses import environment_without_keys
from selfmod.turn.meter import Meter


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(faults, "BACKOFF", (0.01, 0.01, 0.01))
    with ScriptedServer() as server:
        yield server


@pytest.fixture
def model(server):
    with closing(choose_model("openai:a/b:7b", server.url, Config())) as model:
        yield model


def chunks(*deltas, reason="stop"):
    choices = [{"delta": delta} for delta in deltas] + [{"finish_reason": reason}]
    return Raw("".join(f"data: {json.dumps({'choices': [c]})}\n\n" for c in choices).encode())


def error(status, body):
    return Raw(json.dumps(body).encode(), status, {"content-type": "application/json"})


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
def test_a_reply_streams_without_its_reasoning(server, model, field):
    server.replies.append(Reply("eggs = 12", thinking="eggs = 0", reasoning_field=field, piece=2))
    events, done = finish(model, chat("example", "answer", "add \ud800"))
    assert (streamed(events), done.text, done.ending) == ("eggs = 12", "eggs = 12", "complete")
    assert Progress("Thinking") in events
    (request,) = server.requests
    assert (request.path, request.body["model"]) == ("/v1/chat/completions", "a/b:7b")
    assert request.texts == ["You keep lists.", "example", "answer", "add \\ud800"]
    assert request.body["max_tokens"] == 8_000
    assert (model.info.name, done.usage.cost, done.usage.estimated) == (
        "openai:a/b:7b",
        None,
        False,
    )


def test_reasoning_among_the_parts_of_the_content(server, model):
    parts = [{"type": "thinking", "thinking": [{"text": "no"}]}, {"type": "text", "text": "yes"}]
    server.replies.append(chunks({"content": parts}))
    assert finish(model)[1].text == "yes"


@pytest.mark.parametrize(
    ("reason", "ending", "detail"),
    [
        ("stop", "complete", ""),
        ("STOP", "complete", ""),
        ("length", "limit", "all the tokens"),
        ("content_filter", "refused", "content filter"),
        ("tool_calls", "cut", "called a tool"),
        ("function_call", "cut", "called a tool"),
        ("recitation", "cut", "recitation"),
        (None, "cut", "stream closed"),
    ],
)
def test_finish_reasons(server, model, reason, ending, detail):
    server.replies.append(Reply("text", stop_reason=reason))
    done = finish(model)[1]
    assert done.ending == ending
    assert detail in done.detail


def test_a_refusal_is_explained(server, model):
    server.replies.append(chunks({"refusal": "I cannot "}, {"refusal": "help."}))
    done = finish(model)[1]
    assert (done.ending, done.detail, done.text) == ("refused", "I cannot help.", "")


@pytest.mark.parametrize(
    ("usage", "counts"),
    [
        ({"prompt_tokens_details": {"cached_tokens": 600}}, (900, 600, 7)),
        ({"prompt_cache_hit_tokens": 600}, (900, 600, 7)),
        ({"prompt_tokens_details": None, "total_tokens": 950}, (900, 0, 50)),
    ],
)
def test_usage(server, model, usage, counts):
    server.replies.append(Reply("ok", usage={"prompt_tokens": 900, "completion_tokens": 7} | usage))
    used = finish(model)[1].usage
    assert (used.input_tokens, used.cached_tokens, used.output_tokens) == counts


def test_an_image_is_sent_and_blamed_if_it_is_refused(server, model, tmp_path):
    (file := tmp_path / "a.png").write_bytes(png())
    prompt = Prompt(
        "", (Message("user", "what is it?", (read_converted(file, "image", model.info, 9_000),)),)
    )
    server.replies += [
        "a square",
        Failure(400, message="bad image"),
        Failure(404, message="No endpoints found that support image input"),
    ]
    assert finish(model, prompt)[1].text == "a square"
    (message,) = server.requests[0].body["messages"]
    url = message["content"][1]["image_url"]["url"]
    assert url == f"data:image/png;base64,{base64.b64encode(png()).decode()}"
    with pytest.raises(ModelError, match="cannot see images, attach text instead"):
        finish(model, prompt)
    with pytest.raises(ModelChanged, match="cannot see images"):
        finish(model, prompt)
    assert model.info.sees == ("text",)


def test_a_refused_setting_is_left_out_from_then_on(server, model):
    server.replies += [
        Failure(400, message="'max_tokens' is not supported. Use 'max_completion_tokens' instead."),
        Failure(422, message="Extra inputs are not permitted: stream_options"),
        "one",
        "two",
    ]
    assert [finish(model)[1].text, finish(model)[1].text] == ["one", "two"]
    sent = server.requests[-1].body
    assert sent.keys() == {"model", "messages", "stream", "max_completion_tokens"}


@pytest.mark.parametrize(
    "fault",
    [
        Failure(429),
        Failure(503),
        Reply("half", drop=True),
        Reply("half", error="server_error"),
        Reply("half", stop_reason="error"),
        Reply("half", stop_reason="insufficient_system_resource"),
        error(429, [{"error": {"code": 429, "message": "You exceeded your current quota, please check your plan and billing details."}}]),
    ],
)  # fmt: skip
def test_retries_are_visible_and_bounded(server, model, fault):
    server.replies += [fault, "whole", *[fault] * 9]
    events, done = finish(model)
    (notice,) = notices(events)
    assert (done.text, notice.restart) == ("whole", isinstance(fault, Reply))
    assert "(1 of 3)" in notice.text
    with pytest.raises(ModelError, match="after 4 tries"):
        finish(model)
    assert len(server.requests) == 6


NO_CREDIT = ModelError, "out of credit.*add credit"
WRONG_KEY = SetupError, "did not accept the key.*check SELFMOD_API_KEY"
WRONG_MODEL = SetupError, "does not serve a model called a/b:7b.*check the name"
WRONG_URL = SetupError, "no chat-completions API at that URL.*/v1.*`--model a/b:7b`"
WRONG_STREAM = ModelError, "other than a chat-completions stream; check the URL"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (Failure(401, message="Incorrect API key provided: own-secret"), WRONG_KEY),
        (error(400, [{"error": {"code": 400, "message": "Please pass a valid API key"}}]), WRONG_KEY),
        (error(429, {"error": {"message": "You exceeded your quota", "code": "insufficient_quota"}}), NO_CREDIT),
        (error(402, {"error": {"message": "Insufficient Balance"}}), NO_CREDIT),
        (Raw(b'data: {"error": {"code": 402, "message": "Add more"}}\n\n'), NO_CREDIT),
        (Failure(403, message="Key limit exceeded"), NO_CREDIT),
        (Failure(404, message="The model `a/b:7b` does not exist"), WRONG_MODEL),
        (Failure(400, message="a/b:7b is not a valid model ID"), WRONG_MODEL),
        (Failure(400, message="Model Not Exist"), WRONG_MODEL),
        (Raw(b"404 page not found", 404, {}), WRONG_URL),
        (error(404, {"detail": "Not Found"}), WRONG_URL),
        (Raw(b"<html>Our models</html>", 405, {}), WRONG_URL),
        (Raw(b"", 308, {"location": "/elsewhere"}), (SetupError, "redirects")),
        (Failure(413), (ModelError, "too large.*attach less")),
        (Raw(b"<html>", 200, {"content-type": "text/html"}), WRONG_STREAM),
        (error(200, {"error": "Unexpected endpoint or method."}), WRONG_STREAM),
        (Raw(b'event: message_start\ndata: {"type": "message_start"}\n\n'), WRONG_STREAM),
        (Raw(b"data: {broken\n\n"), WRONG_STREAM),
        (Raw(b"data: [1]\n\n"), WRONG_STREAM),
        (Raw(b"data: \xff\n\n"), WRONG_STREAM),
        (chunks({"content": 5}), WRONG_STREAM),
    ],
)  # fmt: skip
def test_each_failure_names_its_cause_and_cure(server, model, monkeypatch, reply, expected):
    monkeypatch.setenv("SELFMOD_API_KEY", "own-secret")
    server.replies.append(reply)
    with pytest.raises(expected[0], match=expected[1]) as failure:
        finish(model)
    assert len(server.requests) == 1
    assert "own-secret" not in str(failure.value)


@pytest.mark.parametrize(("fault", "counts"), [(Failure(503), False), (Reply(drop=True), True)])
def test_an_outage_does_not_use_up_a_cap_in_tokens(server, model, fault, counts):
    server.replies += [fault] * 4
    with pytest.raises(ModelError):
        finish(meter := Meter(model))
    assert (meter.unpriced_tokens > 0) == counts


def test_a_key_that_was_never_set_is_asked_for(server, model):
    server.replies.append(Failure(401))
    with pytest.raises(SetupError, match=r"needs a key.*set SELFMOD_API_KEY"):
        finish(model)


def test_https_to_a_plain_server(server):
    model = choose_model("openai:m", server.url.replace("http:", "https:"), Config())
    with pytest.raises(ModelError, match="start its URL with http://"):
        finish(model)


def test_an_endless_reply_is_stopped_and_closing_hangs_up(server, model):
    server.replies += [Reply("x" * 2 * MAX_REPLY_CHARACTERS, piece=100_000), Reply("a", hang=True)]
    done = finish(model)[1]
    assert (done.ending, len(done.text)) == ("limit", MAX_REPLY_CHARACTERS)
    server.hung_up.clear()
    reply = model.complete(chat("hello"))
    assert first_text(reply) == "a"
    reply.close()
    assert server.hung_up.wait(30)


@pytest.mark.parametrize("source", ["flag", "config", "environment"])
@pytest.mark.parametrize(("key", "sent"), [("", "no-key"), ("own-key", "own-key")])
def test_another_host_gets_nothing_of_openais(server, monkeypatch, source, key, sent):
    monkeypatch.setenv("SELFMOD_API_KEY", key)
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: private\nAuthorization: private")
    if source == "environment":
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    config = Config(base_url=server.url if source == "config" else None)
    server.replies.append("ok")
    finish(choose_model("openai:m", server.url if source == "flag" else None, config))
    assert server.requests[0].headers["authorization"] == f"Bearer {sent}"
    assert "private" not in json.dumps(server.requests[0].headers)
    assert "private" not in environment_without_keys().values()


@pytest.fixture
def sent(monkeypatch):
    """The requests to any host. They are answered here, and never reach a socket."""
    requests = []

    def answer(transport, request):
        requests.append(request)
        reply = chunks({"content": "ok"})
        return httpx2.Response(200, headers=reply.headers, content=reply.body)

    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", answer)
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv("OPENAI_API_KEY", "openai-key")
    monkeypatch.setenv("SELFMOD_API_KEY", "own-key")
    return requests


def test_openai_gets_its_own_key(sent):
    model = choose_model("openai:gpt", None, Config())
    assert finish(model)[1].text == "ok"
    (request,) = sent
    assert request.url == "https://api.openai.com/v1/chat/completions"
    assert request.headers["authorization"] == "Bearer openai-key"
    assert json.loads(request.content)["max_completion_tokens"] == 16_000
    assert (model.info.context_tokens, model.info.stays_local) == (128_000, False)


def test_openrouter_is_told_not_to_cut(sent):
    finish(choose_model("openai:a/b", "https://openrouter.ai/api/v1", Config()))
    (request,) = sent
    assert request.headers["authorization"] == "Bearer own-key"
    assert json.loads(request.content)["plugins"] == [
        {"id": "context-compression", "enabled": False}
    ]


@pytest.mark.parametrize(
    ("url", "variable"),
    [
        ("https://api.openai.com", "OPENAI_API_KEY"),
        ("https://EU.api.openai.com:443/v1/", "OPENAI_API_KEY"),
        ("http://api.openai.com/v1", "SELFMOD_API_KEY"),
        ("https://api.openai.com:8443/v1", "SELFMOD_API_KEY"),
        ("https://api.openai.com.example.com/v1", "SELFMOD_API_KEY"),
        ("https://api.openai.com@example.com/v1", "SELFMOD_API_KEY"),
        ("https://example.com/api.openai.com", "SELFMOD_API_KEY"),
        ("https://myapi.openai.com/v1", "SELFMOD_API_KEY"),
    ],
)
def test_which_host_is_openais(monkeypatch, url, variable):
    monkeypatch.setenv("OPENAI_API_KEY", "openai-key")
    assert completions_endpoint(url).key_variable == variable


@pytest.mark.parametrize(
    ("given", "used"),
    [
        ("http://localhost:1234", "http://localhost:1234/v1"),
        ("http://localhost:1234/v1/", "http://localhost:1234/v1"),
        ("http://localhost:1234/v1/chat/completions", "http://localhost:1234/v1"),
        ("https://example.com/v1beta/openai/", "https://example.com/v1beta/openai"),
    ],
)
def test_urls_as_people_paste_them(given, used):
    assert completions_endpoint(given).url == used


def test_what_is_missing_is_named(monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    with pytest.raises(MissingKey, match="set OPENAI_API_KEY"):
        choose_model("openai:gpt", None, Config())
    with pytest.raises(SetupError, match="needs the model's name"):
        choose_model("openai:", None, Config())
    monkeypatch.setitem(sys.modules, "openai", None)
    with pytest.raises(MissingExtra, match="`openai` extra"):
        choose_model("openai:gpt", None, Config())
