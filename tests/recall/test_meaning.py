"""Search by meaning and its cache, with a stand-in for the model that knows a few synonyms."""

import os
import threading
import time
import zlib
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from harness import Chat, git
from in_process import ALLOW_ALL, cli, tell

from selfmod.models.interface import Notice
from selfmod.program.search import ProgramSearch
from selfmod.recall import indexer, model, vectors
from selfmod.recall.entry import Batch
from selfmod.recall.terms import query_terms

pytest.importorskip("ctranslate2", reason="needs the `recall` extra")

import numpy as np

from selfmod.recall import embedder, meaning

SYNONYMS = {"lubricant": "oil", "code": "pin"}
OIL, PIN = "the Skoda takes 5W-30 oil", "my bank card has the pin zq4921"
SMALL = f"notes = {[OIL, PIN]!r}\n"
LARGE = f"notes = {[OIL, PIN, *(f'Carlos rang about job {n}' for n in range(900))]!r}\n"


class Refusing(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_error(403)

    do_GET = do_HEAD


@pytest.fixture(scope="module")
def hub():
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(autouse=True)
def no_model(home, hub, tmp_path, monkeypatch):
    """The extra is in use, the model is missing, and the hub refuses to give it."""
    monkeypatch.setenv("HF_ENDPOINT", hub)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    for name in ("SELFMOD_RECALL", "HF_HUB_OFFLINE", "HF_ASSETS_CACHE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def fake(monkeypatch):
    """The stand-in. It lists the texts that it has `embedded`, and the `indexers` yet to run."""
    state = SimpleNamespace(embedded=[], indexers=[])

    def embed(texts):
        state.embedded += texts
        rows = np.zeros((len(texts), model.DIMENSIONS), np.float32)
        for row, text in zip(rows, texts, strict=True):
            for term in filter(str.isalpha, query_terms(text)):
                row[zlib.crc32(SYNONYMS.get(term, term).encode()) % len(row)] += 1
        return embedder.unit(rows)

    def start(texts, cache, may_download):
        inherited = open(os.dup(cache.fileno()), "ab", buffering=0)  # noqa: SIM115

        def run():
            with inherited:
                indexer.add_vectors(texts, inherited)

        state.indexers.append(run)

    model.folder().mkdir(parents=True)
    for module in (embedder, meaning):
        monkeypatch.setattr(module, "Embedder", lambda folder: SimpleNamespace(embed=embed))
    monkeypatch.setattr(indexer, "start", start)
    return state


def best(chat, text, search=None):
    """The best match, by a new search as in a new process, unless one is given."""
    found = (search or ProgramSearch(chat.program)).find(chat.program.current(), text)
    return found[0].value.text if found else None


def cache_of(chat):
    return chat.program.records.folder / "vectors-1.bin"


def is_cached(chat, text):
    return cache_of(chat).exists() and vectors.key_of(text) in cache_of(chat).read_bytes()


def test_only_what_is_new_is_embedded_and_the_cache_is_private(chat_with, fake):
    chat = chat_with(SMALL)
    assert best(chat, "lubricant") == OIL
    tell(chat, 'notes.append("the boiler was serviced in May")')
    fake.embedded.clear()
    assert best(chat, "code") == PIN
    assert fake.embedded == ["the boiler was serviced in May", "code"]
    assert cache_of(chat).stat().st_mode & 0o777 == 0o600
    assert b"zq4921" not in cache_of(chat).read_bytes()


def test_words_serve_until_the_indexer_has_run(chat_with, fake):
    chat = chat_with(LARGE)
    search, version = ProgramSearch(chat.program), chat.program.current()
    assert search.answer(version, "lubricant") == (
        [],
        "All was searched by words, and 0 of 902 facts by meaning.",
    )
    assert best(chat, "Skoda", search) == OIL and fake.embedded == []
    (run,) = fake.indexers
    run()
    assert best(chat, "lubricant", search) == best(chat, "lubricant") == OIL
    assert search.answer(version, "lubricant")[1] == ""


def test_chance_word_matches_leave_a_place_for_the_paraphrase(chat_with, fake, monkeypatch):
    monkeypatch.setattr(meaning, "CHARACTERS_AT_ONCE", 10**6)
    chat = chat_with(LARGE, profile="small")
    chat.say("Fine.", request="lubricant for 1, 2, 3, 4 or 5?")
    assert OIL in chat.model.last_message.partition("relevant:")[2]


def test_the_slash_command_sets_matches_apart_from_what_is_only_near(chat_with, fake, monkeypatch):
    monkeypatch.setattr(meaning, "CHARACTERS_AT_ONCE", 10**6)
    path = chat_with(LARGE).path

    def shown(text):
        out = cli("chat", path, "--model", "cmd:false", input=f"/search {text}").out
        return out.split("Near in meaning, and perhaps unrelated:")

    matches, nearest = shown("Skoda")
    assert OIL in matches and (matches.count("notes["), nearest.count("notes[")) == (1, 3)
    matches, nearest = shown("lubricant")
    assert "No fact has those words." in matches and "notes[" not in matches
    assert OIL in nearest and nearest.count("notes[") == 10
    assert shown("Carlos")[0].count("notes[") == 10


def test_after_an_addition_few_facts_are_read_again(chat_with, fake, monkeypatch):
    monkeypatch.setattr(meaning, "CHARACTERS_AT_ONCE", 10**6)
    chat = chat_with(f"notes = {[OIL, *(f'Carlos rang about job {n}' for n in range(4_000))]!r}\n")
    search, read, key_of = ProgramSearch(chat.program), [], vectors.key_of
    assert best(chat, "lubricant", search) == OIL
    tell(chat, f"notes.append({PIN!r})")
    monkeypatch.setattr(vectors, "key_of", lambda text: read.append(text) or key_of(text))
    assert (best(chat, "code", search), best(chat, "lubricant", search)) == (PIN, OIL)
    assert len(read) < 1_500 and is_cached(chat, PIN)


def test_the_order_is_that_of_centred_vectors_in_any_batches(tmp_path, monkeypatch):
    rows = embedder.unit(np.random.default_rng(1).normal(1, 1, (61, 384)).astype(np.float32))
    stand_in = SimpleNamespace(embed=lambda texts: rows[[int(text[-2:]) for text in texts]])
    monkeypatch.setattr(meaning, "Embedder", lambda folder: stand_in)
    index, texts = meaning.MeaningIndex(tmp_path / "cache", bool), [f"{n:02}" for n in range(60)]
    index.update([Batch("notes", part, part) for part in (texts[:7], texts[7:])])
    mean = rows[:60].mean(axis=0)
    nearest = np.argsort(-(embedder.unit(rows[:60] - mean) @ (rows[60] - mean)))
    assert [int(entry.text) for entry in index.search("60", {"notes"}, 10)] == list(nearest[:10])


def test_a_huge_collection_does_not_crowd_out_a_small_one(chat_with, fake, monkeypatch):
    monkeypatch.setattr(meaning, "MOST_ENTRIES", 10)
    assert best(chat_with(f"{SMALL}rows = {list(range(500))}\n"), "lubricant") == OIL


@pytest.mark.parametrize(
    "damage", [lambda content: content[:-9], lambda content: b"\xff" * 50 + content[50:], None]
)
def test_a_damaged_or_deleted_cache_is_mended(chat_with, fake, damage):
    chat = chat_with(SMALL)
    best(chat, "lubricant")
    whole, cache = vectors.read(cache_of(chat)), cache_of(chat)
    cache.write_bytes(damage(cache.read_bytes())) if damage else cache.unlink()
    assert best(chat, "lubricant") == OIL
    assert vectors.read(cache) == whole and len(whole) == 2


def test_a_cache_that_is_held_or_cannot_be_written_stops_nothing(chat_with, fake):
    chat = chat_with(SMALL)
    with vectors.writing(cache_of(chat)):
        assert best(chat, "lubricant") == OIL
    assert not is_cached(chat, OIL)
    cache_of(chat).unlink()
    cache_of(chat).mkdir()
    assert best(chat, "lubricant") == OIL


def test_the_cache_does_not_keep_growing(chat_with, fake):
    chat = chat_with(SMALL)
    with vectors.writing(cache_of(chat)) as file:
        vectors.append(file, {vectors.key_of(str(n)): bytes(768) for n in range(200)})
    best(chat, "lubricant")
    assert vectors.read(cache_of(chat)).keys() == {vectors.key_of(OIL), vectors.key_of(PIN)}


def test_a_draft_is_searched_and_not_cached(chat_with, fake):
    chat = chat_with("notes = []\n")
    steps = f"notes.append({PIN!r}); print(1)", 'print(recall("code")); notes.clear()', "Fine."
    assert PIN in chat.say(*steps).output
    assert not is_cached(chat, PIN)


def test_forget_clears_it_and_an_open_chat_does_not_write_it_back(chat_with, fake):
    chat = chat_with(SMALL)
    search, before = ProgramSearch(chat.program), chat.program.current()
    assert best(chat, "code", search) == PIN and is_cached(chat, PIN)
    assert cli("forget", chat.path, "zq4921", "--allow", "loss").status == 0
    assert not cache_of(chat).exists()
    search.find(before, "code")  # by a turn that began before the forget
    assert not is_cached(chat, PIN)
    assert best(chat, "code", search) == OIL
    assert is_cached(chat, OIL) and not is_cached(chat, PIN)


def test_nothing_is_cached_while_a_forget_may_be_under_way(chat_with, fake):
    chat = chat_with(SMALL)
    with chat.program.locked():
        assert best(chat, "code") == PIN
    assert not is_cached(chat, PIN)


def test_a_forget_stops_the_indexer(chat_with, fake):
    chat = chat_with(LARGE)
    best(chat, "code")
    cli("forget", chat.path, "zq4921", "--allow", "loss")
    fake.indexers[0]()
    assert fake.embedded == [] and not cache_of(chat).exists()


def test_a_forget_that_arrives_by_sync_clears_it(chat_with, fake, tmp_path):
    ada, other = chat_with(SMALL), tmp_path / "other" / "program.py"
    git(tmp_path, "init", "--bare", "remote.git")
    cli("sync", ada.path, tmp_path / "remote.git")
    cli("sync", other, tmp_path / "remote.git", *ALLOW_ALL)
    ben = Chat(other)
    assert best(ben, "code") == PIN and is_cached(ben, PIN)
    cli("forget", ada.path, "zq4921", "--allow", "loss")
    for chat in (ada, ben):
        assert cli("sync", chat.path, "--allow", "loss").status == 0
    assert not cache_of(ben).exists()


def test_a_damaged_model_is_set_aside_and_words_serve(chat_with):
    model.folder().mkdir(parents=True)
    (model.folder() / embedder.VOCABULARY_FILE).write_text("not that")
    assert best(chat_with(SMALL), "Skoda") == OIL
    assert not model.is_present() and model.download_notice()


def notices(chat):
    chat.say("Fine.", request="what does the Skoda take?")
    return [event.text for event in chat.events if isinstance(event, Notice)]


@pytest.mark.parametrize("has_cache", [True, False])
def test_a_download_that_fails_is_announced_and_tried_once(chat_with, has_cache):
    chat = chat_with(LARGE)
    if not has_cache:
        cache_of(chat).mkdir(parents=True)
    (notice,) = notices(chat)
    assert model.REPO in notice and OIL in chat.model.last_message
    deadline = time.monotonic() + 120
    while "could not be downloaded" not in model.why_absent():
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert notices(chat) == notices(Chat(chat.path)) == []
    _, remark = ProgramSearch(chat.program).answer(chat.program.current(), "oil")
    assert remark.startswith("This search was by words alone. The model")


@pytest.mark.parametrize(
    ("source", "variables"),
    [(SMALL, {}), (LARGE, {"SELFMOD_RECALL": "words"}), (LARGE, {"HF_HUB_OFFLINE": "1"})],
    ids=["not folded", "not wanted", "offline"],
)
def test_no_download_is_tried(chat_with, monkeypatch, source, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    chat = chat_with(source)
    assert notices(chat) == [] and not cache_of(chat).exists()


def test_a_search_says_that_being_offline_keeps_the_model_away(chat_with, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    program = chat_with(LARGE).program
    facts, remark = ProgramSearch(program).answer(program.current(), "oil")
    assert facts[0].value.text == OIL and "HF_HUB_OFFLINE" in remark
