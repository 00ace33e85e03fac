"""One search, by words and by meaning, with places kept for each method."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from selfmod.recall import model
from selfmod.recall.entry import Batch, Hits, Position, in_turns
from selfmod.recall.words import WordIndex
from selfmod.text import one_line, shorten

if TYPE_CHECKING:
    from selfmod.recall.meaning import MeaningIndex


class Index:
    """Entries that can be searched. Whatever keeps search by meaning from working, words serve.

    `cache` is the file for their vectors, which is written only while `may_store` says so.
    """

    def __init__(self, cache: Path, may_store: Callable[[], bool]) -> None:
        self._cache, self._may_store = cache, may_store
        self._batches: Sequence[Batch] = ()
        self._words = WordIndex()
        self._meaning: MeaningIndex | None = None
        self._fault = ""  # that ended search by meaning

    def update(self, batches: Sequence[Batch]) -> None:
        """Make these the entries, oldest first."""
        self._batches = batches
        self._words.update(batches)
        if self._meaning:
            self._meaning.update(batches)

    def search(self, query: str, groups: Collection[str], most: int) -> dict[Position, bool]:
        """The entries of these groups that the query is most likely about, best first.

        With each is whether words found it. If not, it is only among the nearest in meaning.
        """
        by_words = self._words.search(query, groups, most)
        by_meaning: Hits = {}
        if query.strip() and self._has_meaning():
            try:
                by_meaning = self._meaning_index().search(query, groups, most)
            except ImportError as error:
                self._note_fault(error)
            except model.DAMAGED as error:
                self._note_fault(error)
                model.discard()
        # Summed ranks would let chance word matches crowd out a paraphrase.
        best, hits = dict.fromkeys(in_turns([by_words, by_meaning])), by_meaning | by_words
        found = [(position, entry in by_words) for entry in best for position in hits[entry]]
        return dict(found[:most])

    def download_model(self) -> None:
        """Start to download the model and then to index, in the background."""
        self._fault = ""
        try:
            self._meaning_index().download_model()
        except ImportError as error:
            self._note_fault(error)

    def shortfall(self) -> str:
        """A sentence on what the last search did not compare by meaning, or "" if nothing."""
        if not (self._meaning and self._has_meaning()):
            why = self._fault or model.why_absent()
            return why and f"This search was by words alone. {why}"
        covered, total = self._meaning.covered, sum(len(batch.texts) for batch in self._batches)
        if covered == total:
            return ""
        return f"All was searched by words, and {covered:,} of {total:,} facts by meaning."

    def _has_meaning(self) -> bool:
        return not self._fault and model.is_wanted() and model.is_present()

    def _meaning_index(self) -> "MeaningIndex":
        if self._meaning is None:
            from selfmod.recall.meaning import MeaningIndex

            self._meaning = MeaningIndex(self._cache, self._may_store)
            self._meaning.update(self._batches)
        return self._meaning

    def _note_fault(self, error: Exception) -> None:
        self._fault = f"The embedding model does not run: {shorten(one_line(str(error)), 200)}"
