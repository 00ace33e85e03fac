"""English stems, from the Porter stemmer in SQLite's FTS5."""

import sqlite3
from collections.abc import Collection

from selfmod.errors import SetupError

_SCHEMA = """PRAGMA temp_store = MEMORY;
    CREATE VIRTUAL TABLE words USING fts5(word, tokenize='porter ascii');
    CREATE VIRTUAL TABLE stems USING fts5vocab(words, instance)"""


class Stemmer:
    """Stems terms, each only once. One thread at a time may use it."""

    def __init__(self) -> None:
        self._known: dict[str, str] = {}
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        try:
            self._database.executescript(_SCHEMA)
        except sqlite3.OperationalError as error:
            raise SetupError(
                f"This Python's SQLite cannot search ({error}). Use one that was built with FTS5."
            ) from error

    def __del__(self) -> None:
        self._database.close()

    def stems(self, words: Collection[str]) -> dict[str, str]:
        # Only a Latin letter ends a suffix, which spares stemming thousands like `ref10482`.
        if new := [word for word in words if "a" <= word[-1] <= "z" and word not in self._known]:
            adding = "INSERT INTO words(rowid, word) VALUES (?, ?)"
            try:
                self._database.executemany(adding, enumerate(new))
                stems = dict(self._database.execute("SELECT doc, CAST(term AS BLOB) FROM stems"))
            finally:
                self._database.rollback()
            for at, word in enumerate(new):  # it works on bytes, and may split a character
                self._known[word] = stems.get(at, b"").decode(errors="ignore") or word
        return {word: self._known.get(word, word) for word in words}


def shared_start(stem: str) -> str:
    """How all words with this stem start: "happi" is also "happy", and "hope" also "hoping"."""
    return stem[:-1] if len(stem) > 1 and stem[-1] in "eil" else stem
