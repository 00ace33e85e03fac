"""Search by words: BM25 over stems, in an FTS5 index that is held in memory."""

import sqlite3
from collections.abc import Collection, Iterator
from itertools import count, islice

from selfmod.errors import SetupError
from selfmod.recall.entry import Entry
from selfmod.recall.terms import MOST_QUERY_TERMS, plain, query_terms, terms

MOST_AT_ONCE = 12_000  # entries indexed for one search, which keeps the first one short
_SCHEMA = "CREATE VIRTUAL TABLE entries USING fts5(text, labels, tokenize='porter ascii')"
_RANKED = """SELECT rowid, -bm25(entries, 1.0, 0.3) AS score FROM entries WHERE entries MATCH ?
    ORDER BY score DESC, rowid DESC"""
_LEAST_SHARE = 0.1  # of the best score
_CLOSE_SHARE = 0.4
_MOST_CLOSE = 6
_OF_A_COMMON_WORD = 3  # where many match equally, the latest few show what they look like


class WordIndex:
    """The entries' terms. One thread at a time may use it."""

    def __init__(self) -> None:
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        try:
            self._database.execute("PRAGMA temp_store = MEMORY")
            self._database.execute(_SCHEMA)
        except sqlite3.OperationalError as error:
            raise SetupError(
                f"This Python's SQLite cannot search ({error}). Use one that was built with FTS5."
            ) from error
        self._rows: dict[Entry, int] = {}
        self._entries: dict[int, Entry] = {}
        self._waiting: dict[Entry, None] = {}  # not indexed yet
        self._numbers = count()

    def __del__(self) -> None:
        self._database.close()

    def update(self, entries: Collection[Entry]) -> None:
        """Make these the entries, oldest first. Only the new ones will be indexed."""
        gone = [self._rows.pop(entry) for entry in self._rows.keys() - entries]
        with self._database:
            self._database.executemany("DELETE FROM entries WHERE rowid = ?", zip(gone))
        for row in gone:
            del self._entries[row]
        self._waiting = dict.fromkeys(entry for entry in entries if entry not in self._rows)

    def search(self, query: str, groups: Collection[str], most: int) -> list[Entry]:
        """The entries of these groups that share words with the query, best first."""
        wanted = query_terms(query)
        self._index_waiting(wanted or terms(query))
        if wanted:
            # The stems are English, so another language's word may need its other endings.
            foreign = (term for term in wanted if not (term.isascii() and self._count(term, 1)))
            phrases = [*_weighted(wanted), *filter(None, map(_other_endings, foreign))]
        else:  # such as "the who"
            phrases = [_quoted(" ".join(terms(query)[:MOST_QUERY_TERMS]))]
        best = list(islice(self._ranked(" OR ".join(phrases), groups), most))
        return [entry for entry, score in best if score >= best[0][1] * _LEAST_SHARE]

    def close_matches(self, query: str, groups: Collection[str]) -> list[Entry]:
        """The few entries whose own text has the query's rarer words, best first."""
        wanted = query_terms(query)
        self._index_waiting(wanted)
        everywhere = max(len(self._rows), 2)
        telling = [term for term in wanted if self._count(term, everywhere) < everywhere]
        if not telling:
            return []
        expression = f"text: ({' OR '.join(_weighted(telling))})"
        best = list(islice(self._ranked(expression, groups), _MOST_CLOSE))
        if len(best) == _MOST_CLOSE and best[_OF_A_COMMON_WORD][1] == best[-1][1]:
            best = best[:_OF_A_COMMON_WORD]
        return [entry for entry, score in best if score >= best[0][1] * _CLOSE_SHARE]

    def _ranked(self, expression: str, groups: Collection[str]) -> Iterator[tuple[Entry, float]]:
        for row, score in self._database.execute(_RANKED, [expression]):
            if self._entries[row].group in groups:
                yield self._entries[row], score

    def _count(self, term: str, most: int) -> int:
        """How many entries have the term in their text, up to `most`."""
        counting = "SELECT count(*) FROM (SELECT 1 FROM entries WHERE text MATCH ? LIMIT ?)"
        return int(self._database.execute(counting, [_quoted(term), most]).fetchone()[0])

    def _index_waiting(self, wanted: list[str]) -> None:
        chosen = list(self._waiting)
        if len(chosen) > MOST_AT_ONCE:
            chosen = _most_promising(chosen, wanted)
        for entry in chosen:
            del self._waiting[entry]
            self._rows[entry] = row = next(self._numbers)
            self._entries[row] = entry
        labels = {text: " ".join(terms(text)) for text in {entry.labels for entry in chosen}}
        with self._database:
            self._database.executemany(
                "INSERT INTO entries(rowid, text, labels) VALUES (?, ?, ?)",
                (
                    (self._rows[new], " ".join(terms(new.text)), labels[new.labels])
                    for new in chosen
                ),
            )


def _most_promising(entries: list[Entry], wanted: list[str]) -> list[Entry]:
    """As many as are indexed at once: those that may have the rarer terms, then the latest."""
    texts = [entry.text.lower() if entry.text.isascii() else plain(entry.text) for entry in entries]
    starts = {start for term in wanted for start in (term, term[:3])}
    having = [[at for at, text in enumerate(texts) if start in text] for start in sorted(starts)]
    having = [*sorted(having, key=len), list(range(len(entries)))]
    places = dict.fromkeys(at for found in having for at in reversed(found[-MOST_AT_ONCE:]))
    return [entries[at] for at in sorted(islice(places, MOST_AT_ONCE))]


def _quoted(term: str) -> str:
    """A term as an FTS5 string, so that it is never syntax. No term holds a quotation mark."""
    return f'"{term}"'


def _weighted(wanted: list[str]) -> list[str]:
    """The terms, with words twice if there are numbers: a number is as often a new value."""
    words = [term for term in wanted if not term.isdigit()]
    return list(map(_quoted, wanted if words == wanted else wanted + words))


def _other_endings(term: str) -> str:
    """A phrase for the words that differ from a long one only at its end, or ""."""
    least = 5 if term.isascii() else 4
    if len(term) < least or term[-1].isdigit():
        return ""
    return f"{_quoted(term[: max(len(term) - 2, least)])}*"
