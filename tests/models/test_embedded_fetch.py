"""Downloading and converting a model, from a stand-in for the hub."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from model_events import chat, eventually, finish
from stand_in_hub import COMMIT, StandInHub, tiny_model

from selfmod.config import Config
from selfmod.errors import SetupError
from selfmod.models.choose import choose_model
from selfmod.models.embedded import weights
from selfmod.models.embedded.weights import model_file
from selfmod.models.interface import ModelError

READY = "ggml-org/SmolLM3-3B-GGUF"
GGUF = {"SmolLM3-Q4_K_M.gguf": b"GGUF" * 500_000}


@pytest.fixture
def hub(monkeypatch, tmp_path):
    for module in ("xllamacpp", "huggingface_hub", "gguf"):
        pytest.importorskip(module, reason="needs the `local` extra")
    for name in ("HF_HUB_CACHE", "HF_ASSETS_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    with StandInHub() as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield hub


def model(name="local"):
    return choose_model(name, None, Config())


def test_a_missing_extra_names_the_install_command(monkeypatch):
    monkeypatch.setattr(weights, "find_spec", lambda name: None)
    with pytest.raises(SetupError, match=r"pip install .*\[local\]"):
        finish(model())


def test_a_fetcher_that_dies_is_told(hub, monkeypatch):
    start = weights.ModelProcess
    monkeypatch.setattr(weights, "ModelProcess", lambda _, settings: start("absent", settings))
    with pytest.raises(ModelError, match=r"Fetching a/b failed .*No module named"):
        list(model("hf:a/b").prepare())


def test_a_ready_gguf_is_announced_then_fetched_once(hub, capfd):
    hub.repos[READY] = GGUF
    local = model()
    local.warm(chat("hello"))
    assert "2 MB" in local.download_notice()
    assert hub.downloads == []
    last = list(local.prepare())[-1]
    assert (last.done, last.total, last.in_bytes) == (2_000_000, 2_000_000, True)
    assert model_file(weights.LOCAL_REPO).read_bytes() == GGUF["SmolLM3-Q4_K_M.gguf"]
    hub.repos.clear()
    assert (model().download_notice(), list(model().prepare())) == (None, [])
    assert capfd.readouterr() == ("", "")


def test_without_a_ready_gguf_the_safetensors_are_converted(hub):
    hub.repos.update({READY: 403, weights.LOCAL_REPO: tiny_model()})
    activities = {event.activity.split()[0] for event in model().prepare()}
    assert {"Downloading", "Converting"} <= activities
    file = model_file(weights.LOCAL_REPO)
    assert file.read_bytes().startswith(b"GGUF")
    assert not list(file.parent.rglob("*.safetensors"))


def test_safetensors_in_the_hubs_cache_need_no_network(hub, tmp_path):
    cache = tmp_path / "hub/models--a--b"
    (cache / "snapshots" / COMMIT).mkdir(parents=True)
    (cache / "refs").mkdir()
    (cache / "refs/main").write_text(COMMIT)
    for name, content in tiny_model().items():
        (cache / "snapshots" / COMMIT / name).write_bytes(content)
    list(model("hf:a/b").prepare())
    assert model_file("a/b").is_file()


@pytest.mark.parametrize(
    ("best", "others"),
    [
        ("m-Q4_K_M", "m-f16 m-Q4_0 m-Q8_0 a-mmproj-q4_k_m"),
        ("m-MXFP4", "mtp-m-Q4_0 eagle3-m-Q8_0 dflash-m-Q8_0 mmproj-m-Q8_0"),
    ],
)
def test_the_best_gguf_of_a_repository_is_taken(hub, best, others):
    names = [f"{name}.gguf" for name in (best, *others.split())]
    hub.repos["a/b"] = dict.fromkeys(names, b"GGUF")
    list(model("hf:a/b").prepare())
    assert hub.downloads == [f"{best}.gguf"]


def test_an_interrupted_download_leaves_no_model_and_a_waiting_process_takes_over(hub):
    hub.repos[READY] = GGUF
    hub.flowing.clear()
    first, second = model().prepare(), model().prepare()
    next(event for event in first if event.in_bytes)
    assert eventually(lambda: hub.downloads)
    assert any("Waiting for another" in event.activity for event in second)
    first.close()
    file = model_file(weights.LOCAL_REPO)
    assert not file.exists()
    hub.flowing.set()
    list(second)
    assert file.stat().st_size == 2_000_000
    assert {path.suffix for path in file.parent.iterdir()} == {".gguf", ".lock"}


def test_two_processes_download_once(hub):
    hub.repos[READY] = GGUF
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(list, [model().prepare(), model().prepare()]))
    assert len(hub.downloads) == 1


def test_too_little_disk(hub):
    hub.repos[READY] = GGUF
    hub.sizes["SmolLM3-Q4_K_M.gguf"] = 10**17
    with pytest.raises(SetupError, match="make room"):
        list(model().prepare())
    assert hub.downloads == []


def test_an_unknown_architecture_is_refused_before_its_weights(hub):
    hub.repos["a/b"] = tiny_model(model_type="mamba")
    with pytest.raises(SetupError, match="architecture is mamba"):
        list(model("hf:a/b").prepare())
    assert "model.safetensors" not in hub.downloads


def test_an_unknown_repository(hub):
    with pytest.raises(SetupError, match="does not serve a/b"):
        model("hf:a/b").download_notice()


def test_offline(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(ModelError, match="check the network"):
        list(model().prepare())
