"""The rule `copied-instructions`.

Each paragraph is indexed by its few lowest-hashed pairs of words, which a light rewording mostly
keeps. Only paragraphs that share some are compared, so the time is linear.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import NamedTuple
from zlib import crc32

from selfmod.check.finding import Finding
from selfmod.check.routing import is_upkeep
from selfmod.check.sentences import Paragraph, quoted, words_of

_FEWEST_WORDS = 15
_KEYS = 10
_SHARE = 0.55  # of the shorter one's pairs


class _Numbers(dict[str, int]):
    """Unlike the hash of a string, these are the same in every run."""

    def __missing__(self, word: str) -> int:
        self[word] = number = crc32(word.encode(errors="replace"))
        return number


class _Passage(NamedTuple):
    path: str
    line: int
    text: str


class Copies:
    def __init__(self) -> None:
        self._numbers = _Numbers()
        self._passages: list[_Passage] = []
        self._first_with: dict[int, int] = {}

    def add(self, path: str, prose: list[Paragraph]) -> Iterator[Finding]:
        """What this file repeats from those added before it."""
        for paragraph in prose:
            for part in _parts(paragraph):
                if original := self._original(path, part):
                    cause = f"{quoted(_text(part))} repeats a passage of `{original.path}`."
                    cure = f"Keep one copy (line {original.line} there), and point to it."
                    yield Finding(path, part[0].line, "copied-instructions", "warning", cause, cure)
                    break

    def _original(self, path: str, part: Paragraph) -> _Passage | None:
        words = list(chain.from_iterable([sentence.words for sentence in part]))
        if len(words) < _FEWEST_WORDS:
            return None
        pairs = self._pairs(words)
        own = len(self._passages)
        firsts = [self._first_with.setdefault(key, own) for key in sorted(pairs)[:_KEYS]]
        self._passages.append(_Passage(path, part[0].line, _text(part)))
        if len(set(firsts)) > len(firsts) - max(firsts.count(own), 1):
            return None  # no other passage has two of them
        for index, shared in Counter(each for each in firsts if each != own).most_common(2):
            other = self._passages[index]
            if shared > 1 and other.path != path:
                theirs = self._pairs(words_of(other.text))
                enough = max(10, _SHARE * min(len(pairs), len(theirs)))
                if len(pairs & theirs) >= enough and _instructs(part):
                    return other
        return None

    def _pairs(self, words: list[str]) -> set[int]:
        return set(map(hash, pairwise(map(self._numbers.__getitem__, words))))


def _parts(paragraph: Paragraph) -> Iterator[Paragraph]:
    """The whole, and each item of a list, since one may be copied alone."""
    yield paragraph
    starts = [at for at, sentence in enumerate(paragraph) if sentence.opening]
    for start, end in pairwise([*starts, len(paragraph)]) if len(starts) > 1 else ():
        item = paragraph[start:end]
        if sum([len(each.words) for each in item if ".md" not in each.text]) >= _FEWEST_WORDS:
            yield item


def _instructs(part: Paragraph) -> bool:
    """Update hooks and pointers are meant to recur."""
    plain = [each for each in part if ".md" not in each.text and not is_upkeep(each)]
    wordy = [each for each in part if len(each.words) > 25 and not is_upkeep(each)]
    return bool(wordy) or sum(len(each.words) for each in plain) >= 12


def _text(part: Paragraph) -> str:
    return " ".join([sentence.text for sentence in part])
