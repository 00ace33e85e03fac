"""Both protocols against the real llama.cpp and the real Ollama, with a real model."""

import json
import os
import shutil
import socket
import subprocess
from contextlib import closing

import pytest
from harness import BASE, FULL
from in_process import cli
from model_events import chat, eventually, finish, streamed

from selfmod.config import Config
from selfmod.errors import SetupError
from selfmod.models.choose import choose_model
from selfmod.models.embedded import weights
from selfmod.models.embedded.server import Server
from selfmod.models.interface import ModelChanged
from selfmod.models.server.inquiry import ServerInquiry, ServerReport

pytestmark = pytest.mark.skipif(
    os.environ.get("REAL_MODEL_TESTS") != "1",
    reason="downloads and runs a real model; set REAL_MODEL_TESTS=1",
)

QUESTION = chat("What is the capital of France?", system="Answer briefly.")
NOTES = "".join(f'    "The plumber on street {n} opens at nine",\n' for n in range(330))


@pytest.fixture(params=["small", "openai:small"])
def name(request):
    return request.param


@pytest.fixture
def gguf():
    pytest.importorskip("xllamacpp", reason="needs the `local` extra")
    found = weights.find_weights("hf:HuggingFaceTB/SmolLM2-135M-Instruct")
    list(weights.fetch(found))
    return found.file


@pytest.fixture
def llama_cpp(gguf, tmp_path, monkeypatch):
    server = Server(gguf, 2_048, tmp_path)
    server.wait_until_loaded()
    monkeypatch.setenv("SELFMOD_API_KEY", server._key)
    yield f"http://127.0.0.1:{server._port}"
    server.stop()


@pytest.fixture
def ollama(gguf, tmp_path):
    """Its URL, and its log."""
    if not (program := shutil.which("ollama")):
        (pytest.fail if FULL else pytest.skip)("ollama is not on the PATH; conda-forge has it")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{probe.getsockname()[1]}"
    variables = {"HOME": str(tmp_path), "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1"}
    variables |= {"OLLAMA_CONTEXT_LENGTH": "4096", "OLLAMA_DEBUG": "1"}
    (tmp_path / "Modelfile").write_text(f"FROM {gguf}\n")
    log = tmp_path / "ollama.log"
    with log.open("w") as output:
        server = subprocess.Popen([program, "serve"], env=variables, stdout=output, stderr=output)
    try:
        assert eventually(lambda: "Listening" in log.read_text())
        create = [program, "create", "small"]
        subprocess.run(create, env=variables, cwd=tmp_path, check=True, capture_output=True)
        yield f"http://{host}", log
    finally:
        server.terminate()
        server.wait()


def test_llama_cpp(llama_cpp, name, monkeypatch):
    with closing(choose_model(name, llama_cpp, Config(context_tokens=80))) as model:
        (events, first), (_, second) = finish(model, QUESTION), finish(model, QUESTION)
    assert streamed(events) == first.text != ""
    assert first.ending in ("complete", "limit")
    assert (first.usage.estimated, first.usage.cached_tokens) == (False, 0)
    assert 0 < second.usage.cached_tokens < second.usage.input_tokens == first.usage.input_tokens

    with closing(choose_model(name, llama_cpp, Config())) as model:
        with pytest.raises(ModelChanged, match="too long"):
            finish(model, chat(NOTES))
        assert model.info.context_tokens == 2_048

    monkeypatch.setenv("SELFMOD_API_KEY", "wrong")
    with pytest.raises(SetupError, match="did not accept the key"):
        finish(choose_model(name, llama_cpp, Config()))


def test_ollama_is_never_sent_more_than_it_reads(ollama, name, tmp_path):
    url, log = ollama
    (file := tmp_path / "program.py").write_text(BASE.replace("todos", f"notes = [{NOTES}]\ntodos"))
    options = "--model", name, "--base-url", url, "--json", "--retries", "0", "--steps", "1"
    ran = cli("ask", file, "hello", *options)
    assert "keeps to 4,096 tokens" in ran.err
    assert 1_500 < json.loads(ran.out)["usage"]["input_tokens"] < 4_096
    assert "truncating" not in log.read_text()
    with pytest.raises(SetupError, match="does not serve a model called smallest"):
        finish(choose_model(f"{name}est", url, Config()))


@pytest.mark.parametrize("prompt", [chat(NOTES), chat(NOTES, "Noted.", "Hello. " * 300)])
def test_ollamas_cut_is_seen_even_if_it_cannot_be_asked(ollama, prompt, monkeypatch):
    url, log = ollama
    monkeypatch.setattr(ServerInquiry, "report", lambda *_, **__: ServerReport())
    model = choose_model("openai:small", url, Config(context_tokens=5_000))
    with pytest.raises(ModelChanged, match="read only"):
        finish(model, prompt)
    assert "truncating" in log.read_text()
    assert model.info.context_tokens == 4_096
