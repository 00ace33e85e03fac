"""The rule `copied-instructions`: a passage that two files both hold."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import NamedTuple
from zlib import crc32

from selfmod.check.markdown.document import Paragraph, quoted, words_of
from selfmod.check.rules.routing import is_upkeep
from selfmod.check.rules.scope import CheckScope, Prose, Violation

_FEWEST_WORDS = 15
_KEYS = 10
_SHARE = 0.55  # of the shorter one's pairs


class _Numbers(dict[str, int]):
    """A number for each word. Unlike the hash of a string, it is the same in every run."""

    def __missing__(self, word: str) -> int:
        self[word] = number = crc32(word.encode(errors="replace"))
        return number


class _Passage(NamedTuple):
    path: str
    line: int
    text: str


class Copies:
    """Finds what a file repeats from those that were added before it.

    Each paragraph is indexed by its few lowest-hashed pairs of words, which a light rewording
    mostly keeps. Only paragraphs that share some are compared, so the time is linear.
    """

    def __init__(self, scope: CheckScope) -> None:
        self._checked = set(scope.instructions)
        self._numbers = _Numbers()
        self._passages: list[_Passage] = []
        self._first_with: dict[int, int] = {}
        self._found: list[Violation] = []

    def add(self, prose: Prose) -> None:
        for paragraph in prose.paragraphs:
            for part in _parts(paragraph):
                if original := self._original(prose.path, part):
                    cause = f"{quoted(_text(part))} repeats a passage of `{original.path}`."
                    cure = f"Keep one copy (line {original.line} there), and point to it."
                    self._found.append(Violation(prose.path, part[0].line, cause, cure))
                    break

    def violations(self) -> list[Violation]:
        return [violation for violation in self._found if violation.path in self._checked]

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
        for index, shared in Counter(first for first in firsts if first != own).most_common(2):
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
        if (
            sum([len(sentence.words) for sentence in item if ".md" not in sentence.text])
            >= _FEWEST_WORDS
        ):
            yield item


def _instructs(part: Paragraph) -> bool:
    """Whether it is more than update hooks and pointers, which are meant to recur."""
    plain = [
        sentence for sentence in part if ".md" not in sentence.text and not is_upkeep(sentence)
    ]
    wordy = [sentence for sentence in part if len(sentence.words) > 25 and not is_upkeep(sentence)]
    return bool(wordy) or sum(len(sentence.words) for sentence in plain) >= 12


def _text(part: Paragraph) -> str:
    return " ".join([sentence.text for sentence in part])
