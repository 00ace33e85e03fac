"""Search by words: BM25 over stems, with the constants of SQLite's FTS5.

Indexing every word of a large program takes seconds, and a query has only a few words. So a batch's
entries are kept as lines of terms, which are scanned for a term when it is first asked for.
"""

import math
import re
from bisect import bisect
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain, compress, islice, pairwise, repeat
from operator import contains, itemgetter
from typing import NamedTuple

from selfmod.recall.entry import MOST_OF_A_KIND, Batch, Hits, Position, first_hits
from selfmod.recall.stems import Stemmer, shared_start
from selfmod.recall.terms import MOST_QUERY_TERMS, query_terms, term_lines, terms

MOST_RANKED = 500  # entries of one group
_K1, _B = 1.2, 0.75
_LABEL_WEIGHT = 0.3
_LEAST_SHARE = 0.1  # of the best score
_CLOSE_SHARE = 0.4
_MOST_CLOSE = 6
_OF_A_COMMON_WORD = 3  # where many match equally, the latest few show what they look like
_MOST_REMEMBERED = 100  # terms, for each batch


class _Term(NamedTuple):
    """What is looked for: words with this stem, or else with a stem that starts so."""

    stem: str
    is_prefix: bool = False

    def takes(self, stem: str) -> bool:
        return stem.startswith(self.stem) if self.is_prefix else stem == self.stem


class _Matches(NamedTuple):
    """Where a term is in some lines."""

    forms: Collection[str] = ()  # the words that it appears as
    mask: int = 0  # a byte for each line, from the lowest, which is 1 if the line has it


class _Lines:
    """Texts as lines of terms."""

    def __init__(self, texts: list[str]) -> None:
        self._text = term_lines(texts)
        self.size = self._text.count(" ") - len(texts)  # in terms

    @cached_property
    def lines(self) -> list[str]:
        return self._text.split("\n")

    def find(self, term: _Term, stemmer: Stemmer) -> _Matches:
        # Many numbers start alike, and a number's only other form is as in "the 1990s".
        is_number = term.stem.isdigit() and not term.is_prefix
        is_exact = " " in term.stem or (is_number and f" {term.stem}s " not in self._text)
        start = f" {term.stem} " if is_exact else f" {shared_start(term.stem)}"
        if start not in self._text:
            return _Matches()
        having = bytes(map(contains, self.lines, repeat(start)))
        if is_exact:
            return _Matches([term.stem], int.from_bytes(having, "little"))
        found = re.findall(f"{re.escape(start)}[^ ]*", "".join(compress(self.lines, having)))
        stems = stemmer.stems([word[1:] for word in set(found)])
        forms = {word for word, stem in stems.items() if term.takes(stem)}
        if not forms:
            return _Matches()
        if len(forms) < len(stems):  # as where "car" is sought, and "carlos" starts so too
            lines = zip(having, self.lines, strict=True)
            having = bytes([has and not forms.isdisjoint(line.split()) for has, line in lines])
        return _Matches(forms, int.from_bytes(having, "little"))


class _BatchIndex:
    """A batch's terms, and where those are that have been asked for."""

    def __init__(self, batch: Batch, labels: dict[str, _Lines]) -> None:
        self.batch, self.texts = batch, _Lines(batch.texts)
        self.labels = {
            text: labels.get(text) or labels.setdefault(text, _Lines([text]))
            for text in set(batch.labels)
        }
        self.size = self.texts.size + sum(
            lines.size * batch.labels.count(text) for text, lines in self.labels.items()
        )
        self._found: dict[tuple[_Term, bool], _Matches] = {}

    def find(self, term: _Term, stemmer: Stemmer, in_labels: bool) -> _Matches:
        if (found := self._found.get((term, in_labels))) is None:
            if len(self._found) == _MOST_REMEMBERED:
                del self._found[next(iter(self._found))]
            found = self._found[term, in_labels] = (
                self._with_labels(term, stemmer) if in_labels else self.texts.find(term, stemmer)
            )
        return found

    def _with_labels(self, term: _Term, stemmer: Stemmer) -> _Matches:
        forms, mask = found = self.find(term, stemmer, in_labels=False)
        having = {text: lines.find(term, stemmer).forms for text, lines in self.labels.items()}
        if not any(having.values()):
            return found
        labelled = bytes(map(bool, map(having.get, self.batch.labels)))
        return _Matches({*forms}.union(*having.values()), mask | int.from_bytes(labelled, "little"))


class _Clue(NamedTuple):
    """A term of a query, as all the entries have it."""

    weight: float
    forms: set[str]
    masks: dict[_BatchIndex, int]
    text_masks: dict[_BatchIndex, int]  # without the entries that have it only as a label


class WordIndex:
    """The entries' terms. One thread at a time may use it."""

    def __init__(self) -> None:
        self._stemmer = Stemmer()
        self._indexes: dict[Batch, _BatchIndex] = {}
        self._count = 0  # of entries

    def update(self, batches: Sequence[Batch]) -> None:
        """Make these the entries, oldest first. Only new batches are read."""
        known = self._indexes
        labels: dict[str, _Lines] = {}
        self._indexes = {batch: known.get(batch) or _BatchIndex(batch, labels) for batch in batches}
        self._count = sum(len(batch.texts) for batch in batches)

    def search(self, query: str, groups: Collection[str], most: int) -> Hits:
        """The entries of these groups that share words with the query, best first."""
        if wanted := query_terms(query):
            # The stems are English, so another language's word may need its other endings.
            foreign = (word for word in wanted if not (word.isascii() and self._frequency(word)))
            starts = filter(None, map(_without_ending, foreign))
            sought = self._weighted(wanted) | {self._term(start, True): 1 for start in starts}
        else:  # such as "the who"
            phrase = " ".join(terms(query)[:MOST_QUERY_TERMS])
            sought = {_Term(phrase) if " " in phrase else self._term(phrase): 1} if phrase else {}
        scores = self._scores(sought, groups, in_labels=True)
        return _near_the_best(first_hits(scores, most), scores, _LEAST_SHARE)

    def close_matches(self, query: str, groups: Collection[str]) -> Hits:
        """The few entries whose own text has the query's rarer words, best first."""
        telling = query_terms(query)
        if self._has_different_texts():
            telling = [word for word in telling if self._frequency(word) < self._count]
        scores = self._scores(self._weighted(telling), groups, in_labels=False)
        hits = first_hits(scores, _MOST_CLOSE)
        best = [scores[positions[0]] for positions in hits.values()]
        if len(best) == _MOST_CLOSE and best[_OF_A_COMMON_WORD] == best[-1]:
            hits = dict(islice(hits.items(), _OF_A_COMMON_WORD))
        return _near_the_best(hits, scores, _CLOSE_SHARE)

    def _has_different_texts(self) -> bool:
        texts = chain.from_iterable(batch.texts for batch in self._indexes)
        return any(one != other for one, other in pairwise(texts))

    def _term(self, word: str, is_prefix: bool = False) -> _Term:
        return _Term(self._stemmer.stems([word])[word], is_prefix)

    def _weighted(self, wanted: list[str]) -> dict[_Term, int]:
        """The terms, with words twice if there are numbers: a number is as often a new value."""
        of_a_word = 1 + any(word.isdigit() for word in wanted)
        times: dict[_Term, int] = {}
        for word in wanted:
            term = self._term(word)
            times[term] = times.get(term, 0) + (1 if word.isdigit() else of_a_word)
        return times

    def _frequency(self, word: str) -> int:
        """How many entries have the word in their text."""
        term, indexes = self._term(word), self._indexes.values()
        return sum(index.find(term, self._stemmer, False).mask.bit_count() for index in indexes)

    def _clue(self, term: _Term, times: int, in_labels: bool) -> _Clue:
        forms: set[str] = set()
        masks, text_masks = {}, {}
        for index in self._indexes.values():
            if (found := index.find(term, self._stemmer, in_labels)).mask:
                forms.update(found.forms)
                masks[index] = found.mask
                text_masks[index] = index.find(term, self._stemmer, in_labels=False).mask
        having = sum(map(int.bit_count, masks.values()))
        rarity = max(math.log((self._count - having + 0.5) / (having + 0.5)), 1e-6)
        return _Clue(times * rarity, forms, masks, text_masks)

    def _scores(
        self, sought: dict[_Term, int], groups: Collection[str], in_labels: bool
    ) -> dict[Position, float]:
        """The scores of the entries that may be the best: highest first, and then latest."""
        clues = [self._clue(term, times, in_labels) for term, times in sought.items()]
        if not (clues := [clue for clue in clues if clue.masks]):
            return {}
        matching: dict[str, list[_BatchIndex]] = {}
        for batch, index in self._indexes.items():
            if batch.group in groups and any(index in clue.masks for clue in clues):
                matching.setdefault(batch.group, []).append(index)
        usual = sum(index.size for index in self._indexes.values()) / self._count
        scorer = _Scorer(clues, usual, _LABEL_WEIGHT * in_labels)
        scored = [
            ((index.batch, at), scorer.score(index, at))
            for indexes in matching.values()
            for index, at in _candidates(indexes, clues)
        ]
        return dict(sorted(scored, key=itemgetter(1))[::-1])


class _Scorer:
    """BM25 for one query. `usual` is the mean number of terms in an entry."""

    def __init__(self, clues: list[_Clue], usual: float, label_weight: float) -> None:
        self._clues, self._usual, self._label_weight = clues, usual, label_weight
        self._forms = {form for clue in clues for form in clue.forms}
        self._phrase = next((form for form in self._forms if " " in form), "")
        self._known: dict[tuple[object, ...], float] = {}  # records are much alike

    def score(self, index: _BatchIndex, at: int) -> float:
        line, labels = index.texts.lines[at], index.labels[index.batch.labels[at]]
        size, found = line.count(" ") - 1 + labels.size, self._found_in(line)
        if (key := (labels, size, *found)) not in self._known:
            self._known[key] = self._bm25(size, found, self._found_in(labels.lines[0]))
        return self._known[key]

    def _found_in(self, line: str) -> list[str]:
        if self._phrase:  # which is all of its query
            return [self._phrase] * line.count(f" {self._phrase} ")
        return list(filter(self._forms.__contains__, line.split()))

    def _bm25(self, size: int, in_text: list[str], in_labels: list[str]) -> float:
        damping = _K1 * (1 - _B + _B * size / self._usual)
        score = 0.0
        for weight, forms, *_ in self._clues:
            times: float = sum(map(forms.__contains__, in_text))
            times += self._label_weight * sum(map(forms.__contains__, in_labels))
            score += weight * times * (_K1 + 1) / (times + damping)
        return score


def _candidates(indexes: list[_BatchIndex], clues: list[_Clue]) -> list[tuple[_BatchIndex, int]]:
    """The entries whose terms weigh most and, of equal ones, the latest. They come in order."""
    # With weights that add up to a byte at most, a sum of masks has each entry's sum in its byte.
    scale = (255 - len(clues)) / sum(clue.weight for clue in clues)
    weighted = []
    for clue in clues:  # a label has half of the weight
        weight = math.ceil(clue.weight * scale)
        weighted += [(weight - weight // 2, clue.masks), (weight // 2, clue.text_masks)]
    sizes = [len(index.batch.texts) for index in indexes]
    sums = b"".join(
        sum([weight * masks.get(index, 0) for weight, masks in weighted]).to_bytes(size, "little")
        for index, size in zip(indexes, sizes, strict=True)
    )
    starts = [0, *accumulate(sizes)]
    chosen: list[tuple[int, int]] = []
    times: dict[str, int] = {}  # of each text, so that its repeats leave room for others
    for at in islice(_highest_first(sums), 20 * MOST_RANKED):
        number = bisect(starts, at) - 1
        text = indexes[number].batch.texts[at - starts[number]]
        times[text] = times.get(text, 0) + 1
        if times[text] <= MOST_OF_A_KIND:
            chosen.append((number, at - starts[number]))
            if len(chosen) == MOST_RANKED:
                break
    return [(indexes[number], at) for number, at in sorted(chosen)]


def _highest_first(numbers: bytes) -> Iterator[int]:
    """The positions of all but the zeros. Of equal numbers, the last comes first."""
    for number in sorted(set(numbers.replace(b"\0", b"")), reverse=True):
        at = len(numbers)
        while (at := numbers.rfind(number, 0, at)) >= 0:
            yield at


def _near_the_best(hits: Hits, scores: dict[Position, float], share: float) -> Hits:
    least = share * next(iter(scores.values()), 0)
    return {entry: positions for entry, positions in hits.items() if scores[positions[0]] >= least}


def _without_ending(word: str) -> str:
    """The start of the words that differ from a long one only at its end, or ""."""
    least = 5 if word.isascii() else 4
    return "" if len(word) < least or word[-1].isdigit() else word[: max(len(word) - 2, least)]
