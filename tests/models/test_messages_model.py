"""The Messages back end, through the real SDK, against a scripted server."""

import json
import socket
import threading

import pytest
from model_events import chat, eventually, finish, first_text, notices, streamed
from model_server import Failure, Raw, Reply, ScriptedServer

from selfmod.config import Config
from selfmod.errors import SetupError
from selfmod.models.choose import choose_model
from selfmod.models.interface import MAX_REPLY_CHARACTERS, ModelError, Progress, Usage
from selfmod.models.server import faults

LONG = chat("apples, pears and 12 plums\n" * 1000)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(faults, "BACKOFF", (0.01, 0.01, 0.01))
    with ScriptedServer() as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        yield server


@pytest.fixture
def claude(server):
    model = choose_model(None, None, Config())
    yield model
    model.close()


@pytest.fixture
def other(server):
    model = choose_model("qwen", f"{server.url}/v1/", Config())
    yield model
    model.close()


def breakpoints(request):
    contents = [request.body["system"], *(m["content"] for m in request.body["messages"])]
    return [blocks[0]["text"] for blocks in contents if "cache_control" in blocks[0]]


def test_a_reply_streams_without_its_thinking(server, claude):
    server.replies.append(Reply('groceries.append("eggs")', thinking="hmm", piece=5))
    events, done = finish(claude)
    assert streamed(events) == done.text == 'groceries.append("eggs")'
    assert done.ending == "complete"
    assert Progress("Thinking") in events
    (request,) = server.requests
    assert request.headers["authorization"] == "Bearer dummy-key"
    assert set(request.body) == {"model", "max_tokens", "system", "messages", "stream"}


def test_cache_breakpoints(server, claude):
    server.replies += ["ok", "ok"]
    finish(claude, chat("example", "answer", "first", "edit", "second", fixed=2))
    finish(claude, chat("first", system="rules"))
    assert list(map(breakpoints, server.requests)) == [["answer", "second"], ["rules", "first"]]


def test_cost(server, claude):
    counts = {
        "input_tokens": 1000,
        "cache_creation_input_tokens": 2000,
        "cache_read_input_tokens": 10_000,
    }
    server.replies += [Reply("x" * 396, usage=counts), "ok"]
    dollars = (1000 * 2 + 2000 * 2.5 + 10_000 * 0.1 + 100 * 10) / 1e6
    assert finish(claude)[1].usage == Usage(13_000, 10_000, 100, pytest.approx(dollars))
    assert claude.most_cost(LONG) > claude.most_cost(chat("hi")) > 0
    unpriced = choose_model("claude-new-9", None, Config())
    assert (finish(unpriced)[1].usage.cost, unpriced.most_cost(LONG)) == (None, None)


@pytest.mark.parametrize(
    ("reason", "ending"),
    [
        ("stop_sequence", "complete"),
        ("max_tokens", "limit"),
        ("model_context_window_exceeded", "limit"),
        ("refusal", "refused"),
        ("tool_use", "cut"),
        ("pause_turn", "cut"),
        ("schema_enforcement_failed", "cut"),
        ("not_yet_invented", "cut"),
        (None, "cut"),
    ],
)
def test_stop_reasons(server, claude, reason, ending):
    server.replies.append(Reply("a = 1\n", stop_reason=reason))
    done = finish(claude)[1]
    assert (done.text, done.ending, len(server.requests)) == ("a = 1\n", ending, 1)


def test_a_refusal_is_explained(server, claude):
    details = {"type": "refusal", "explanation": "Not that."}
    server.replies.append(Reply(stop_reason="refusal", stop_details=details))
    assert finish(claude)[1].detail == "Not that."


def test_surrogates_and_blank_messages_can_be_sent(server, claude):
    server.replies.append("ok")
    finish(claude, chat("lone \udc80", " ", "again"))
    assert server.requests[0].texts[1:] == ["lone \\udc80", "(empty)", "again"]


def test_an_endless_reply_is_stopped(server, claude):
    server.replies.append(Reply("x" * (MAX_REPLY_CHARACTERS + 1), piece=100_000, hang=True))
    done = finish(claude)[1]
    assert (done.ending, len(done.text)) == ("limit", MAX_REPLY_CHARACTERS)


def test_closing_hangs_up(server, claude):
    server.replies.append(Reply("start", hang=True))
    reply = claude.complete(chat("hello"))
    assert first_text(reply) == "start"
    reply.close()
    assert server.hung_up.wait(60)


def test_retries_are_visible_and_restart_the_reply(server, claude):
    usage = {"input_tokens": 100}
    server.replies += [
        Failure(529, "overloaded_error"),
        Reply("void", error="overloaded_error", usage=usage),
        Reply("void", drop=True, usage=usage),
        Reply("good", usage=usage),
    ]
    events, done = finish(claude)
    assert [notice.restart for notice in notices(events)] == [False, True, True]
    assert "overloaded" in notices(events)[1].text
    assert (done.text, done.usage.input_tokens) == ("good", 300)


def test_a_servers_wait_is_taken_from_its_header(server, claude):
    server.replies += [Failure(429, retry_after="0.1"), "ok"]
    assert "trying again in 0.1 s (1 of 3)" in notices(finish(claude)[0])[0].text


def test_retries_are_bounded(server, claude):
    server.replies += [Failure(500)] * 9
    with pytest.raises(ModelError, match="after 4 tries"):
        finish(claude)
    assert len(server.requests) == 4


@pytest.mark.parametrize(
    ("reply", "kind", "message"),
    [
        (Failure(401, message="bad key dummy-key"), SetupError, "check ANTHROPIC_API_KEY"),
        (Failure(403), SetupError, "denied access"),
        (Failure(404), SetupError, "model called claude-sonnet-5-6"),
        (Failure(400, message="prompt is\ntoo long"), ModelError, "prompt is too long"),
        (Failure(402), ModelError, "credit"),
        (Failure(400, message="Your credit balance is too low"), ModelError, "add credit"),
        (
            Failure(400, message="You have reached your specified API usage limits."),
            ModelError,
            "raise the limit",
        ),
        (Failure(413), ModelError, "too large.*attach less"),
        (Failure(429, retry_after="3600"), ModelError, "try again in 60 minutes"),
        (Failure(503, retry_after="Fri, 01 Jan 2100 00:00:00 GMT"), ModelError, "hours"),
        (Failure(429, error_code="enforced_spend_limit_reached"), ModelError, "spend limit"),
        (Reply("a", error="invalid_request_error"), ModelError, "rejected"),
        (Raw(b"", 500, {"x-should-retry": "false"}), ModelError, "HTTP 500"),
        (Raw(b"", 307, {"location": "/elsewhere"}), SetupError, "redirects"),
        (Raw(b"<html>", 200, {"content-type": "text/html"}), ModelError, "other than"),
        (Raw(b"event: message_start\ndata: {broken\n\n"), ModelError, "other than"),
        (Raw(b"event: message_start\ndata: [1]\n\n"), ModelError, "other than"),
        (Raw(b'event: x\ndata: {"type": "content_block_delta"}\n\n'), ModelError, "other than"),
        (Raw(b"event: x\ndata: \xff\n\n"), ModelError, "other than"),
    ],
)
def test_failures_that_are_not_retried(server, claude, reply, kind, message):
    server.replies.append(reply)
    with pytest.raises(kind, match=message) as failure:
        finish(claude)
    assert len(server.requests) == 1
    assert "dummy-key" not in str(failure.value)
    assert "\n" not in str(failure.value)


def test_nothing_listening(server):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        model = choose_model("qwen", f"http://127.0.0.1:{unused.getsockname()[1]}", Config())
        with pytest.raises(ModelError, match=r"connection to 127.* failed.*the server runs"):
            finish(model)


@pytest.mark.parametrize("key", ["secret-key\n", "secret\u2013key"])
def test_a_garbled_key_is_not_shown(claude, monkeypatch, key):
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    with pytest.raises(SetupError, match="copy the key again") as failure:
        finish(claude)
    assert "secret" not in str(failure.value)


def test_a_missing_profile(server, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("ANTHROPIC_PROFILE", "gone")
    with pytest.raises(SetupError, match="credentials cannot be used"):
        finish(choose_model(None, None, Config()))


def test_warming_sends_nothing(server, claude):
    before = set(threading.enumerate())
    claude.warm(chat("hello"))
    assert eventually(lambda: set(threading.enumerate()) <= before)
    assert claude._client is not None
    assert server.requests == []


@pytest.mark.parametrize(("key", "sent"), [("", "no-key"), ("own-key", "own-key")])
def test_another_server_gets_nothing_of_anthropics(server, other, monkeypatch, key, sent):
    monkeypatch.setenv("SELFMOD_API_KEY", key)
    for name in ("API_KEY", "AUTH_TOKEN", "PROFILE"):
        monkeypatch.setenv(f"ANTHROPIC_{name}", "private")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: private\nAuthorization: private")
    server.replies.append("ok")
    done = finish(other, chat("example", "answer", "request", fixed=2))[1]
    (request,) = server.requests
    assert request.path == "/v1/messages"
    assert request.headers["authorization"] == f"Bearer {sent}"
    assert "private" not in json.dumps(request.headers)
    assert "cache_control" not in json.dumps(request.body)
    assert done.usage.cost is None


def test_loopback_is_not_proxied(server, other, monkeypatch):
    with ScriptedServer("by proxy") as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        server.replies.append("direct")
        assert finish(other)[1].text == "direct"


@pytest.mark.parametrize(
    ("prompt", "usage"),
    [
        (LONG, None),
        (LONG, {"input_tokens": 600, "cache_read_input_tokens": 8000}),
        (chat("-" * 50_000 + " " * 50_000), {"input_tokens": 1200}),
    ],
)
def test_an_honest_count_passes(server, other, prompt, usage):
    server.replies.append(Reply("ok", usage=usage))
    events, done = finish(other, prompt)
    assert (notices(events), done.usage.estimated) == ([], False)


def test_thinking_is_turned_off_only_where_it_can_be(server, claude, other):
    relay = choose_model("claude-sonnet-5-6", server.url, Config())
    server.replies += ["ok", "ok", Failure(400, message="thinking cannot be disabled"), "ok"]
    assert [finish(model)[1].text for model in (claude, relay, other)] == ["ok"] * 3
    assert ["thinking" in request.body for request in server.requests] == [
        False,
        False,
        True,
        False,
    ]


def test_a_server_of_the_other_protocol(server, other):
    server.replies.append(Raw(b"404 page not found", 404, {}))
    with pytest.raises(SetupError, match=r"no Messages API at that URL.*`--model openai:qwen`"):
        finish(other)
