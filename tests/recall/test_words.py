"""Search by words, in several scripts."""

import sqlite3

import pytest
from hypothesis import given
from hypothesis import strategies as st

from selfmod.recall import words
from selfmod.recall.entry import Batch
from selfmod.recall.stems import Stemmer, shared_start
from selfmod.recall.terms import query_terms, term_lines, terms
from selfmod.recall.words import WordIndex

NOTES = [
    "Carlos is coming on Friday",
    "the cars take 5W-30",
    "Zoë moved to Łódź",
    "she was running late",
    "Straße gesperrt",
    "die Schlüssel liegen im Flur",
    "ключи от машины в ящике",
    "我的车需要全合成机油",
    "妈妈的生日是三月五日",
    "歯医者の予約は火曜日です",
    "パスポートは引き出しの中",
    "กุญแจอยู่ในลิ้นชัก",
    "여권은 서랍에 있다",
    "차가 고장났다",
    "किताब मेज़ पर है",
    "कातिब कल आएगा",
    "שָׁלוֹם לכולם",
    "saw The Who in 2007",
    "Will owes me lunch",
    "gate code 0451 🔑",
]


def batch(texts, group="notes", labels=""):
    return Batch(group, list(texts), [labels] * len(texts))


def index_of(texts):
    index = WordIndex()
    index.update([batch(texts)])
    return index


def found(index, query):
    return [entry.text for entry in index.search(query, {"notes"}, 10)]


@pytest.mark.parametrize(
    ("query", "note"),
    [
        ("what oil does my car need?", "the cars take 5W-30"),
        ("ZOE", "Zoë moved to Łódź"),
        ("zoe\u0308", "Zoë moved to Łódź"),
        ("lodz", "Zoë moved to Łódź"),
        ("who runs?", "she was running late"),
        ("STRASSE", "Straße gesperrt"),
        ("wo ist der Bund mit den Schlüsseln?", "die Schlüssel liegen im Flur"),
        ("где машина?", "ключи от машины в ящике"),
        ("我的车用什么油", "我的车需要全合成机油"),
        ("歯医者はいつですか", "歯医者の予約は火曜日です"),
        ("ﾊﾟｽﾎﾟｰﾄ", "パスポートは引き出しの中"),
        ("กุญแจ", "กุญแจอยู่ในลิ้นชัก"),
        ("여권이 어디?", "여권은 서랍에 있다"),
        ("차는?", "차가 고장났다"),
        ("किताब", "किताब मेज़ पर है"),
        ("שלום", "שָׁלוֹם לכולם"),
        ("the who", "saw The Who in 2007"),
        ("what about Will?", "Will owes me lunch"),
        ("\uff10\uff14\uff15\uff11", "gate code 0451 🔑"),
        ("🔑", "gate code 0451 🔑"),
        ('text: "lunch* NEAR(', "Will owes me lunch"),
    ],
)
def test_a_query_finds_its_note_and_no_other(query, note):
    assert found(index_of(NOTES), query) == [note]


@given(st.text(st.characters() | st.sampled_from('"*:^(){}-+\0\ud800')))
def test_any_text_is_a_query_and_finds_itself(text):
    index = index_of([text])
    assert len(index.close_matches(text, {"notes"})) <= len(found(index, text))
    assert found(index, text) == [text] or not query_terms(text)


def test_common_words_are_not_searched_for():
    assert query_terms("Did I go to the US with Ann on 05 May?") == ["go", "us", "ann", "5", "may"]


@given(
    st.lists(
        st.text(st.sampled_from("aZ0 09.=\u0338Σ\uff10\n\0-é字ß\u0301\u00a0🔑\ud800")), min_size=1
    )
)
def test_the_quick_split_gives_the_same_terms(texts):
    assert term_lines(texts).split("\n") == [" ".join(["", *terms(text), ""]) for text in texts]


ENDINGS = "s ies ed ing y e ly ility ibility ational ization ator ency ness ful ical ous ll".split()  # noqa: SIM905


@given(
    st.text("abeilnosty", min_size=1, max_size=6), st.lists(st.sampled_from(ENDINGS), max_size=2)
)
def test_a_word_has_the_start_that_its_stem_is_sought_by(root, endings):
    word = root + "".join(endings)
    assert word.startswith(shared_start(Stemmer().stems([word])[word]))


WORDS = st.lists(st.sampled_from("run runs running rune car cars carlos tea happy".split()))  # noqa: SIM905


@given(st.lists(WORDS.map(" ".join), min_size=1, unique=True), WORDS.filter(bool))
def test_scores_are_those_of_fts5(texts, query):
    database = sqlite3.connect(":memory:")
    database.execute("CREATE VIRTUAL TABLE t USING fts5(text, labels, tokenize='porter ascii')")
    database.executemany("INSERT INTO t VALUES (?, 'runs km')", zip(texts))
    ranked = "SELECT text, -bm25(t, 1.0, 0.3) FROM t WHERE t MATCH ?"
    scores = dict(database.execute(ranked, [" OR ".join(set(query))]))
    database.close()
    index = WordIndex()
    index.update([batch([text], labels="runs km") for text in texts])
    best = sorted(scores.values(), reverse=True)[:10]
    expected = [score for score in best if score >= best[0] * 0.1]
    assert [scores[text] for text in found(index, " ".join(query))] == pytest.approx(expected)


def test_an_update_drops_what_has_gone_and_reads_only_what_is_new(monkeypatch):
    index, red, green = WordIndex(), batch(["red apple"]), batch(["green apple"])
    index.update([red, green])
    assert len(found(index, "apple")) == 2
    read = []
    monkeypatch.setattr(words, "term_lines", lambda texts: read.extend(texts) or term_lines(texts))
    index.update([green, batch(["sour apple"])])
    assert found(index, "apple") == ["sour apple", "green apple"]
    assert "sour apple" in read and "green apple" not in read


def test_among_more_matches_than_are_ranked_an_old_entry_is_found(monkeypatch):
    monkeypatch.setattr(words, "MOST_RANKED", 10)
    many = [f"paid {('rent', 'Ann', 'gas')[number % 3]} {number}" for number in range(100)]
    index = index_of(["paid Zoë", "two runs", "paid Ann rent", *many])
    assert found(index, "paid zoe")[0] == "paid Zoë"
    assert found(index, "running") == ["two runs"]
    assert found(index, "Ann's rent")[0] == "paid Ann rent"


def test_repeats_of_one_text_leave_room_for_another(monkeypatch):
    monkeypatch.setattr(words, "MOST_RANKED", 10)
    hits = index_of(["tea with Ann", *["tea"] * 50]).search("tea", {"notes"}, 5)
    assert [[at for _, at in positions] for positions in hits.values()] == [[50, 49, 48], [0]]


def test_a_huge_group_does_not_crowd_out_a_small_one(monkeypatch):
    monkeypatch.setattr(words, "MOST_RANKED", 10)
    index = WordIndex()
    index.update([batch(["tea"]), batch([f"tea {number}" for number in range(99)], "rows")])
    assert next(iter(index.search("tea", {"notes", "rows"}, 5))).text == "tea"


def test_close_matches_leave_out_labels_and_words_that_tell_nothing():
    index = WordIndex()
    index.update([batch([f"park {name}" for name in ("Ash", "Elm", "Oak")], "runs", "runs km")])
    assert not index.close_matches("km in the park", {"runs"})
    assert [entry.text for entry in index.close_matches("Elm park", {"runs"})] == ["park Elm"]
    assert not index.close_matches("Elm park", {"notes"})


@pytest.mark.parametrize("query", ["1990s", "1990"])
def test_a_number_is_found_with_its_plural(query):
    texts = ["music of the 1990s", "born in 1990", "room 19901"]
    assert set(found(index_of(texts), query)) == set(texts[:2])


def test_a_long_number_is_sought_as_the_start_of_a_word():
    assert found(index_of(["order 123456xy", "tea"]), "123456ab") == ["order 123456xy"]


def test_an_old_entry_is_found_by_a_word_that_all_have_as_a_label():
    texts = ["late payment fee", *(f"shop till {number}" for number in range(words.MOST_RANKED))]
    index = WordIndex()
    index.update([batch(texts, labels="payments what")])
    assert found(index, "payment")[0] == "late payment fee"


def test_close_matches_have_a_text_that_is_all_there_is_however_often():
    index = index_of(["milk", "milk"])
    assert [entry.text for entry in index.close_matches("drop a milk", {"notes"})] == ["milk"]
