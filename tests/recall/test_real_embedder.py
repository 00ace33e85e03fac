"""The real embedding model, from the real hub."""

import os
import shlex
import time

import pytest
from harness import selfmod

from selfmod.recall import model, vectors
from selfmod.state.records import Records

pytestmark = pytest.mark.skipif(
    os.environ.get("REAL_MODEL_TESTS") != "1",
    reason="downloads and runs a real model; set REAL_MODEL_TESTS=1",
)
NOTES = [
    "I am allergic to penicillin.",
    "パスポートは寝室の引き出しにある。",
    *(f"Carlos rang about job {number}" for number in range(900)),
]


@pytest.fixture(autouse=True)
def wanted(home, monkeypatch):
    pytest.importorskip("ctranslate2", reason="needs the `recall` extra")
    monkeypatch.delenv("SELFMOD_RECALL")


def test_one_ask_leaves_the_model_and_an_index_for_the_next(chat_with, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_ASSETS_CACHE", str(tmp_path / "assets"))
    path, prompt = chat_with(f"notes = {NOTES!r}\n").path, tmp_path / "prompt"
    recorder = "cmd:" + shlex.join(["sh", "-c", 'cat > "$0"; echo Fine.', str(prompt)])

    def ask(request):
        done = selfmod("ask", path, request, "--model", recorder)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr, prompt.read_text().rpartition("relevant:")[2]

    assert model.REPO in ask("hello")[0]
    deadline = time.monotonic() + 900
    while len(vectors.read(Records(path).folder / "vectors-1.bin")) < len(NOTES):
        assert time.monotonic() < deadline and "could not" not in model.why_absent()
        time.sleep(0.2)
    said, recalled = ask("which antibiotics must the doctor avoid?")
    assert model.REPO not in said and NOTES[0] in recalled
    assert NOTES[1] in ask("where is my travel document?")[1]


def test_the_converted_model_gives_the_similarities_on_its_card():
    from selfmod.recall.embedder import Embedder
    from selfmod.recall.fetch import fetch

    fetch()
    texts = [
        "富士山は、静岡県と山梨県にまたがる活火山で、標高3776.12 mで日本最高峰の独立峰である。",
        "What is the tallest mountain in Japan?",
        "Wer hat das Lied Achy Breaky Heart geschrieben?",
        "ドイツの首都はどこですか\uff1f",
        "\0\x01\ud800 \U0010ffff <|endoftext|>" * 999,  # bytes that it has no token for
        "",
    ]
    found = Embedder(model.folder()).embed(texts)
    assert list(found[1:4] @ found[0]) == pytest.approx([0.8869, 0.6792, 0.7534], abs=0.015)
    assert list((found**2).sum(axis=1)) == pytest.approx([1] * len(texts), abs=0.001)


def test_a_short_text_has_the_vector_that_the_whole_vocabulary_gives():
    from selfmod.recall.embedder import Embedder
    from selfmod.recall.fetch import fetch

    fetch()
    embedder = Embedder(model.folder())
    texts = ["Where's my passport,  12345?\n", "ドイツの首都", "ключи 🔑\0", ""]
    first = [embedder.embed([text]).tolist() for text in texts]
    embedder.embed(["a long text " * 99])
    assert [embedder.embed([text]).tolist() for text in texts] == first
