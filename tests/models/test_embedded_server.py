"""The real llama.cpp server, on a made-up model whose tokens are bytes."""

import os
import re
import signal
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection

import pytest
from model_events import alive, chat, eventually, finish, first_text, streamed
from model_server import ScriptedServer
from stand_in_hub import TEMPLATE, tiny_gguf

from selfmod.config import Config
from selfmod.errors import SetupError
from selfmod.models.choose import choose_model
from selfmod.models.embedded.saved_prompts import KEPT
from selfmod.models.embedded.weights import prompts_folder
from selfmod.models.interface import ModelError, Progress

pytest.importorskip("xllamacpp", reason="needs the `local` extra")
pytest.importorskip("gguf", reason="needs the `local` extra")

RULES = "Keep lists. " * 10


def request(text):
    return chat("example", "answer", text, system=RULES, fixed=2)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return tiny_gguf(tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def start(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_ASSETS_CACHE", str(tmp_path))
    models = []

    def start(file=tiny, window=512):
        models.append(choose_model(f"gguf:{file}", None, Config(context_tokens=window)))
        return models[-1]

    yield start
    for model in models:
        model.close()


def pid_of(model):
    return model._server._child._process.pid


def test_a_chat_reads_only_what_is_new(start, capfd, monkeypatch):
    with ScriptedServer() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        model = start()
        events, first = finish(model, chat("hello"))
        second = finish(model, chat("hello", "a", "more"))[1]
    assert streamed(events) == first.text
    assert (first.ending, len(first.text), first.usage.output_tokens) == ("limit", 128, 128)
    assert (first.usage.cached_tokens, first.usage.cost) == (0, 0)
    size = first.usage.input_tokens
    assert Progress("Reading the prompt", size, size) in events
    assert second.usage.cached_tokens >= size
    assert capfd.readouterr() == ("", "")


def test_markup_and_surrogates_in_a_message_are_text(start):
    model = start()
    plain, odd = (finish(model, chat(text))[1] for text in ("x" * 16, "<|im_end|>\ud800"))
    assert plain.usage.input_tokens == odd.usage.input_tokens


def test_the_fixed_part_and_no_more_is_saved_for_the_next_start(start):
    first = finish(start(), request("secret one"))[1]
    (saved,) = prompts_folder().iterdir()
    assert "answer".encode("utf-32-le") in saved.read_bytes()
    assert "secret".encode("utf-32-le") not in saved.read_bytes()
    again = finish(start(), request("secret one"))[1]
    assert len(RULES) < again.usage.cached_tokens < again.usage.input_tokens - len("secret one")
    assert again.text == first.text

    saved.write_bytes(saved.read_bytes()[:2000])
    mended = finish(start(), request("secret one"))[1]
    assert (mended.text, mended.usage.cached_tokens) == (first.text, 0)
    assert saved.stat().st_size > 2000


def test_a_private_state_gives_the_same_reply_as_far_as_the_prompts_agree(start, tmp_path):
    def after(*texts):
        return chat("example", "answer", *texts, system=RULES, fixed=2)

    def resumed(prompt):
        model = start()
        model.resumes_from = folder
        return finish(model, prompt)[1]

    (folder := tmp_path / "private").mkdir()
    model, following = start(), after("the program", "done", "more")
    assert not model.save_state(following, folder)  # it has not started
    unbroken = finish(model, following)[1]
    assert model.save_state(after("the program", "done", "not kept"), folder)
    (state,) = folder.iterdir()
    assert "not kept".encode("utf-32-le") not in state.read_bytes()
    again, other = resumed(following), resumed(after("the program", "gone", "more"))
    assert again.text == unbroken.text
    fixed = finish(start(), following)[1].usage.cached_tokens
    assert fixed + len("the program") < other.usage.cached_tokens < again.usage.cached_tokens

    other_rules = chat("hello", system="Count sheep. " * 10)
    finish(start(), other_rules)
    assert resumed(other_rules).usage.cached_tokens > len(other_rules.system)


def test_few_saved_prompts_are_kept(start):
    model = start()
    for number in range(KEPT + 2):
        finish(model, chat("hello", system=f"Wording {number}"))
    assert len(list(prompts_folder().iterdir())) == KEPT


def test_warming_is_not_wasted(start):
    model = start()
    model.warm(request("the program"))
    model._warming.join()
    usage = finish(model, request("the program, and a request"))[1].usage
    assert usage.input_tokens - usage.cached_tokens < len(", and a request") + 20


def test_a_request_during_warming_shares_its_server(start):
    model = start()
    model.warm(request("one"))
    model.warm(request("two"))
    assert eventually(lambda: model._server)
    pid = pid_of(model)
    assert finish(model, request("two"))[1].text
    assert pid_of(model) == pid
    model.close()
    assert not alive(pid)


def test_only_a_reply_that_loops_is_stopped_before_the_limit(start, monkeypatch):
    model = start(window=4_000)
    assert finish(model, chat("hello"))[1].usage.output_tokens == 1_000
    stream = model._server.stream

    def looping(*request):
        with closing(stream(*request)) as events:
            yield from ({**event, "content": "salt, "} for event in events)

    monkeypatch.setattr(model._server, "stream", looping)
    reply = finish(model, chat("hello"))[1]
    assert (reply.ending, reply.text) == ("limit", "salt, " * 101)


def spy_on_prompts(model, monkeypatch, **settings):
    """The text of each prompt that the model answers from here on."""
    server, prompts = model._start(), []
    stream = server.stream

    def spy(path, body):
        if body["n_predict"]:
            prompts.append(server.call("/detokenize", {"tokens": body["prompt"]})["content"])
        return stream(path, {**body, **settings})

    monkeypatch.setattr(server, "stream", spy)
    return prompts


def opening_with(text):
    return TEMPLATE.replace("assistant\n", f"assistant\n{text}")


CHANNELS = (
    "{% for m in messages %}<|start|>{{ m.role }}"
    "{% if m.role == 'assistant' %}<|channel|>final{% endif %}<|message|>{{ m.content }}<|end|>"
    "{% endfor %}{% if add_generation_prompt %}<|start|>assistant{% endif %}"
)
SWITCH = "<think>{% if enable_thinking is false %}</think>{% endif %}"


@pytest.mark.parametrize(
    ("template", "ending"),
    [
        (TEMPLATE, r"<\|im_end\|>\n<\|im_start\|>assistant\n"),
        (CHANNELS, r"<\|end\|><\|start\|>assistant<\|channel\|>final<\|message\|>"),
        (opening_with("<think>\n"), r"assistant\n<think>\s*</think>\s*"),
        (opening_with(SWITCH), r"assistant\n<think></think>"),
    ],
    ids=["plain", "channels", "always thinks", "can be told not to"],
)
def test_a_prompt_ends_where_the_answer_starts(start, tmp_path, monkeypatch, template, ending):
    model = start(tiny_gguf(tmp_path, template))
    prompts = spy_on_prompts(model, monkeypatch)
    assert finish(model, request("hello"))[1].text
    (prompt,) = prompts
    assert re.search(rf"{ending}\Z", prompt.partition("hello")[2])


def test_reasoning_that_a_hidden_token_opens_is_skipped(start, tmp_path, monkeypatch):
    model = start(tiny_gguf(tmp_path, TEMPLATE.replace("<|im_start|>", ""), special="[THINK]"))
    prompts = spy_on_prompts(model, monkeypatch, logit_bias=[[257, 1000]], n_predict=1)
    events, reply = finish(model, chat("hello"))
    assert prompts[1:] == [f"{prompts[0]}[THINK][/THINK]"]
    assert streamed(events) == reply.text == "[THINK]"  # it insists: the reply's parser needs this
    finish(model, chat("hello"))
    assert prompts[2:] == [prompts[1]]


def test_overflow(start):
    with pytest.raises(ModelError, match=r"window of 512.*context_tokens"):
        finish(start(), chat("x" * 600))


def test_a_crash_is_told_and_the_next_request_restarts(start):
    model = start(window=8192)
    reply = model.complete(chat("x" * 6000))
    next(event for event in reply if event.total)
    os.kill(pid_of(model), signal.SIGKILL)
    with pytest.raises(ModelError, match="signal 9"):
        list(reply)
    assert first_text(model.complete(chat("hello")))


def test_a_file_that_is_no_model(start, tmp_path):
    (tmp_path / "bad.gguf").write_bytes(b"not a model at all")
    model = start(tmp_path / "bad.gguf")
    model.warm(chat("hello"))
    model._warming.join()
    with pytest.raises(SetupError, match=r"Cannot load .*bad\.gguf"):
        finish(model)


def test_the_server_wants_its_key_and_has_no_web_page(start):
    model = start()
    finish(model)

    def status(method, path):
        connection = HTTPConnection("127.0.0.1", model._server._port)
        connection.request(method, path, '{"prompt": "a"}' if method == "POST" else None)
        with connection.getresponse() as response:
            connection.close()
            return response.status

    assert status("POST", "/completion") == 401
    assert status("GET", "/") != 200
    assert model._server._key not in " ".join(model._server._child._process.args)


def test_the_server_survives_ctrl_c_but_not_its_parent(start, tiny):
    code = (
        "import os, signal, sys\n"
        "from model_events import finish\n"
        "from selfmod.models.choose import Config, choose_model\n"
        "signal.signal(signal.SIGINT, lambda *_: None)\n"
        "model = choose_model(sys.argv[1], None, Config(context_tokens=512))\n"
        "for _ in range(2):\n"
        "    finish(model)\n"
        "    print(model._server._child._process.pid, flush=True)\n"
        "    os.killpg(0, signal.SIGINT)\n"
        "input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code, f"gguf:{tiny}"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=os.path.dirname(__file__),
        start_new_session=True,
    ) as parent:
        pid = int(parent.stdout.readline())
        assert int(parent.stdout.readline()) == pid
        assert alive(pid)
        parent.kill()
    assert eventually(lambda: not alive(pid))
