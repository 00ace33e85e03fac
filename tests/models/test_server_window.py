"""A reply to a prompt that the server cut is never run, in either protocol."""

import json
from contextlib import closing

import httpx2
import pytest
from harness import ADD_EGGS, BASE, HEADER, YES, load
from in_process import cli
from model_events import chat, finish, notices, streamed
from model_server import Failure, Reply, ScriptedServer

from selfmod.app.session import assistant_for, open_session
from selfmod.config import Config
from selfmod.errors import SelfmodError
from selfmod.models.choose import choose_model
from selfmod.models.interface import ModelChanged, ModelError
from selfmod.program.locate import seeds
from selfmod.program.subject import StoredProgram
from selfmod.turn.events import follow
from selfmod.turn.session import Options

NOTES = "".join(f'    "The plumber on street {n} opens at nine",\n' for n in range(330))
LARGE = BASE.replace("todos =", f"notes = [\n{NOTES}]\ntodos =")
LONG = chat("apples, pears and 12 plums\n" * 1000)


@pytest.fixture
def server():
    with ScriptedServer() as server:
        yield server


@pytest.fixture(params=["qwen", "openai:qwen"])
def name(request):
    return request.param


@pytest.fixture
def model(server, name):
    with closing(choose_model(name, server.url, Config())) as model:
        yield model


@pytest.fixture
def ask(server, name, tmp_path):
    def ask(source, *options, name=name):
        (file := tmp_path / "program.py").write_text(source)
        flags = "--model", name, "--base-url", server.url, "--json", "--yes"
        ran = cli("ask", file, "add eggs", *flags, *options)
        return json.loads(ran.out) | {"said": ran.err, "data": load(file.read_text())}

    return ask


def test_a_cut_is_seen_in_the_count_and_the_program_is_folded_again(server, ask):
    server.window = 4_096
    server.replies += ['groceries.append("blind")', "(only counted)", ADD_EGGS]
    done = ask(LARGE)
    assert server.cut == [True, True, False]
    assert done["data"]["groceries"] == ["apples", "milk", "eggs"]
    assert len(done["data"]["notes"]) == 330
    assert "keeps to 4,096 tokens" in done["said"]
    assert done["usage"]["input_tokens"] > 4_096  # the wasted call is counted


def test_a_later_step_that_loses_the_whole_program(server, ask):
    server.window = 4_096
    source = LARGE.replace(NOTES, NOTES[: len(NOTES) // 330 * 150].rpartition("\n")[0] + "\n")
    server.replies += ["print(notes)", 'groceries.append("blind")', ADD_EGGS, ADD_EGGS]
    done = ask(source)
    assert server.cut[:2] == [False, True]
    assert (server.cut[-1], done["data"]["groceries"]) == (False, ["apples", "milk", "eggs"])


@pytest.mark.parametrize("window", [3_500, 4_096])
@pytest.mark.parametrize("is_ollama", [True, False])
def test_no_reply_to_a_cut_prompt_is_saved_in_a_long_chat(
    server, model, tmp_path, window, is_ollama
):
    server.window = window
    if is_ollama:
        server.act_as_ollama("qwen:latest", window)
    (file := tmp_path / "program.py").write_text(BASE)
    server.replies += [
        f"{'Well then. ' * 60}\n```python\ntodos.append('{n}')\n```" for n in range(60)
    ]
    with open_session(assistant_for(StoredProgram(file)), model, Options(policy=YES)) as session:
        statuses = {follow(session.turn(f"note {'this and that ' * 30}")).status for _ in range(12)}
    saved = list(map(int, load(file.read_text())["todos"][1:]))
    assert not any(server.cut[number] for number in saved)
    assert (statuses, len(saved)) == ({"saved"}, 12)
    assert not (is_ollama and any(server.cut))


def test_an_ample_window_goes_without_saying(server, ask):
    server.act_as_ollama("qwen:latest", 16_384)
    server.replies.append(ADD_EGGS)
    assert "window" not in ask(BASE)["said"]
    assert server.requests[0].body["max_tokens"] == 4_096


def test_a_full_memory_is_usable_in_ollamas_default_window(server, model, tmp_path):
    server.act_as_ollama("qwen:latest", 4_096)
    seed = seeds()["assistant"].read_text()
    (file := tmp_path / "program.py").write_text(
        seed.replace("\ngroceries:", f"\nstreets = [\n{NOTES}]\ngroceries:", 1)
    )
    with open_session(assistant_for(StoredProgram(file)), model, Options(policy=YES)) as session:
        for _ in range(8):
            server.replies += ["```python\nprint(streets)\n```", "It opens at nine. " * 20]
            outcome = follow(session.turn("when does the plumber on street 7 open?"))
            assert (outcome.error, "street 0" in outcome.output) == (None, True)
    assert not any(server.cut)


def test_ollama_is_asked_for_its_window_and_told_not_to_think(server, ask, name):
    server.act_as_ollama("qwen:latest", 4_096)
    server.replies.append(ADD_EGGS)
    done = ask(LARGE)
    assert (server.cut, done["status"], done["attempts"]) == ([False], "saved", 1)
    assert "OLLAMA_CONTEXT_LENGTH=16384" in done["said"]
    body = server.requests[0].body
    if name.startswith("openai:"):
        assert (body["reasoning_effort"], body["temperature"]) == ("none", 0)
    else:
        assert body["thinking"] == {"type": "disabled"}


@pytest.mark.parametrize(("stated", "real", "used"), [(None, 65_536, 65_536), (9_000, 65_536, 9_000), (65_536, 8_192, 8_192)])  # fmt: skip
def test_the_smaller_of_the_stated_and_the_real_window_holds(server, stated, real, used):
    server.pages["/api/v0/models"] = {"data": [{"id": "qwen", "loaded_context_length": real}]}
    model = choose_model("openai:qwen", server.url, Config(context_tokens=stated))
    assert len(list(model.prepare())) == (real == 8_192)  # a notice of a small window
    assert (model.info.context_tokens, server.requests) == (used, [])


def test_ollama_behind_a_proxy_for_tls_is_asked_too(server, name, monkeypatch):
    send = httpx2.HTTPTransport.handle_request

    def proxy(transport, request):
        request.url = httpx2.URL(server.url + request.url.path)
        return send(httpx2.HTTPTransport(), request)

    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", proxy)
    server.act_as_ollama("qwen:latest", 4_096)
    with pytest.raises(ModelChanged, match=r"4,096 tokens.*OLLAMA_CONTEXT_LENGTH"):
        finish(choose_model(name, "https://ollama.example", Config()))


def test_lm_studio_tells_its_window_once_the_request_has_loaded_the_model(server, model):
    listed = {"id": "qwen"}
    server.pages["/api/v0/models"] = {"data": [listed]}
    server.replies.append("ok")
    with pytest.raises(ModelChanged, match=r"4,096 tokens.*LM Studio"):
        for _ in model.complete(chat("hello")):
            if server.requests:
                listed["loaded_context_length"] = 4_096


def test_digits_that_might_overflow_are_not_sent(server, ask, tmp_path):
    server.act_as_ollama("qwen:latest", 8_192)
    (file := tmp_path / "numbers.log").write_text("1234567890" * 800)
    done = ask(BASE, "--attach", file)
    assert (done["status"], server.requests) == ("failed", [])
    assert "send less, or restart Ollama" in done["error"]


def test_instructions_that_cannot_fit_name_the_cure(server, ask):
    server.act_as_ollama("qwen:latest", 4_096)
    done = ask(BASE.replace(HEADER, HEADER * 120))
    assert (done["status"], server.requests) == ("failed", [])
    assert "has room for 3,584" in done["error"]
    assert "OLLAMA_CONTEXT_LENGTH" in done["error"]


@pytest.mark.parametrize(
    ("said", "window"),
    [
        ("request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it", 8_192),
        ("This model's maximum context length is 6000 tokens. However, you requested 17000 tokens", 6_000),
        ("'max_tokens' is too large: 8000. This model's maximum context length is 4096 tokens", 4_096),
        ("max_tokens=8000 cannot be greater than max_model_len=max_total_tokens=4096.", 4_096),
        ("The number of tokens to keep is greater than the context length (n_keep: 9000>= n_ctx: 4096)", 4_096),
        ("prompt is too long: 21000 tokens > 20000 maximum", 20_000),
        ("The input token count (21000) exceeds the maximum number of tokens allowed (20,000).", 20_000),
        ("Your input exceeds the context window of this model.", 8_192),
    ],
)  # fmt: skip
def test_the_window_is_read_from_an_error(server, model, said, window):
    server.replies.append(Failure(400, message=said))
    with pytest.raises(ModelChanged):
        finish(model, LONG)
    assert model.info.context_tokens == window


def test_a_server_that_always_finds_it_too_long_is_given_up_on(server, ask):
    server.replies += [Failure(400, message="maximum context length is 32000 tokens")] * 9
    done = ask(BASE)
    assert (done["status"], len(server.requests)) == ("failed", 3)
    assert "found the prompt too long" in done["error"]


def test_a_count_as_low_as_the_rules_alone_is_a_cut(server, model):
    server.replies.append(Reply("ok", usage={"input_tokens": 416, "prompt_tokens": 416}))
    with pytest.raises(ModelChanged, match="read only 416 tokens"):
        finish(model, chat(LONG.messages[0].text, "noted", "again"))


def test_a_reply_that_fills_the_window_has_lost_its_start(server, model):
    server.act_as_ollama("qwen:latest", 32_000)
    usage = {"input_tokens": 31_999, "prompt_tokens": 31_999}
    server.replies.append(Reply("ok", usage=usage))
    with pytest.raises(ModelChanged, match="ran out of room"):
        finish(model, LONG)


def test_a_made_up_count_gets_one_notice(server, model):
    server.replies += [Reply("ok", usage={"input_tokens": 10, "prompt_tokens": 10})] * 2
    (first, done), (second, _) = finish(model, LONG), finish(model, LONG)
    assert (len(notices(first)), len(notices(second))) == (1, 0)
    assert (done.ending, done.usage.estimated) == ("complete", True)


LOCAL_ONLY = f"# selfmod: local-only\n{BASE}"


@pytest.mark.parametrize("tag", [":cloud", ":120b-cloud", ":CLOUD"])
def test_a_cloud_name_is_not_local(server, ask, name, tag):
    done = ask(LOCAL_ONLY, name=name + tag)
    assert "would send it to ollama.com, through 127.0.0.1" in done["error"]
    assert server.requests == []


def test_a_cloud_model_under_another_name_is_not_local(server, model, tmp_path):
    server.act_as_ollama("qwen:latest", 4_096, remote_host="https://ollama.com:443")
    (file := tmp_path / "program.py").write_text(LOCAL_ONLY)
    with open_session(assistant_for(StoredProgram(file)), model, Options(policy=YES)) as session:
        outcome = follow(session.turn("add eggs"))
    assert "would send it to ollama.com" in outcome.error
    assert (server.requests, "/api/generate" in server.asked) == ([], False)


def test_another_server_is_asked_about_itself_once(server, model):
    server.replies += ["one", "two"]
    finish(model), finish(model)
    assert server.asked == ["/api/ps", "/api/v0/models"]


def counted(tokens):
    return Reply("ok", usage={"input_tokens": tokens, "prompt_tokens": tokens})


def test_a_round_count_by_chance_is_no_cut(server, model):
    server.replies += [counted(2_048), counted(2_056)]
    events, done = finish(model, chat("apples and pears " * 500))
    assert (streamed(events), done.text, model.info.context_tokens) == ("ok", "ok", 32_000)
    assert (server.requests[1].body["max_tokens"], done.usage.input_tokens) == (1, 4_104)


def test_a_round_count_that_does_not_grow_is_a_cut(server, model):
    server.replies += [counted(2_048)] * 2
    with pytest.raises(ModelChanged, match="keeps to 2,048"):
        finish(model, chat("apples and pears " * 500))


def test_words_with_vowel_signs_are_not_taken_for_many_tokens(server, model):
    server.replies.append(counted(1_000))  # XLM-RoBERTa makes 10 tokens of the sentence
    tamil = "நாளை காலை கடைக்குச் சென்று புத்தகங்கள் வாங்க வேண்டும்\n"
    assert finish(model, chat(tamil * 100))[1].text == "ok"


def test_a_table_is_shortened_for_a_window_that_is_learnt_late(server, ask, tmp_path):
    server.act_as_ollama("qwen:latest", 4_096)
    server.replies.append(ADD_EGGS)
    (file := tmp_path / "shops.csv").write_text("what,where\n" + "apples and pears,shop\n" * 600)
    done = ask(BASE, "--attach", file)
    assert (done["status"], server.cut) == ("saved", [False])
    assert "shown only its start" in done["said"]


def test_a_prompt_that_cannot_fit_is_no_outage(server, model):
    server.replies.append(Failure(400, message="maximum context length is 1024 tokens"))
    with pytest.raises(SelfmodError, match="send less") as raised:
        finish(model, LONG)
    assert not isinstance(raised.value, ModelError)


def test_a_window_that_another_client_chose_is_not_relied_on(server, ask):
    server.act_as_ollama("qwen:latest", 4_096)
    server.pages["/api/ps"] = {"models": [{"name": "qwen:latest", "context_length": 32_768}]}
    server.replies.append(ADD_EGGS)
    assert (ask(LARGE)["status"], server.cut) == ("saved", [False])


def test_shared_weights_have_the_window_of_their_own_family(server, model):
    server.act_as_ollama("qwen:latest", 32_000, details={"family": "qwen3"}, loaded_as="base:9b")
    embedder = {"name": "nomic:latest", "context_length": 2_048, "details": {"family": "bert"}}
    server.pages["/api/ps"]["models"].append(embedder)
    server.replies.append("ok")
    assert (finish(model)[1].text, model.info.context_tokens) == ("ok", 32_000)


@pytest.mark.parametrize("spelt", ["library/Qwen", "registry.ollama.ai/library/qwen:latest"])
def test_a_cloud_model_is_known_by_its_full_name(server, ask, spelt):
    server.act_as_ollama("qwen:latest", 4_096, remote_host="https://ollama.com:443")
    assert "would send it to ollama.com" in ask(LOCAL_ONLY, name=f"openai:{spelt}")["error"]
    assert server.requests == []


def test_nothing_local_only_goes_to_an_ollama_that_does_not_list_its_models(
    server, ask, monkeypatch
):
    monkeypatch.setattr("selfmod.models.server.faults.BACKOFF", ())
    server.pages["/api/ps"] = {"models": []}
    assert "does not say where its models run" in ask(LOCAL_ONLY)["error"]
    assert server.requests == []


def test_a_model_that_cannot_load_tells_nothing_of_its_window(server, model):
    server.replies.append(Failure(400, message="Failed to load model; reduce the context length"))
    with pytest.raises(ModelError, match="rejected the request"):
        finish(model, LONG)
    assert model.info.context_tokens == 32_000
