"""Search by words, in several scripts."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from selfmod.recall import words
from selfmod.recall.entry import Entry
from selfmod.recall.terms import query_terms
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


def index_of(texts):
    index = WordIndex()
    index.update([Entry("notes", text) for text in texts])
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


def test_an_update_drops_what_has_gone_and_indexes_only_what_is_new(monkeypatch):
    index = index_of(["red apple", "green apple"])
    assert len(found(index, "apple")) == 2
    split, terms = [], words.terms
    monkeypatch.setattr(words, "terms", lambda text: split.append(text) or terms(text))
    index.update([Entry("notes", "green apple"), Entry("notes", "sour apple")])
    assert found(index, "apple") == ["sour apple", "green apple"]
    assert "green apple" not in split


def test_among_more_than_are_indexed_at_once_an_old_entry_is_found(monkeypatch):
    monkeypatch.setattr(words, "MOST_AT_ONCE", 10)
    index = index_of(["paid Zoë", "two runs", *(f"paid {number}" for number in range(100))])
    assert found(index, "paid zoe")[0] == "paid Zoë"
    assert found(index, "running") == ["two runs"]


def test_close_matches_leave_out_labels_and_words_that_tell_nothing():
    index = WordIndex()
    index.update([Entry("runs", f"park {name}", "runs km") for name in ("Ash", "Elm", "Oak")])
    assert index.close_matches("km in the park", {"runs"}) == []
    assert [entry.text for entry in index.close_matches("Elm park", {"runs"})] == ["park Elm"]
    assert index.close_matches("Elm park", {"notes"}) == []
