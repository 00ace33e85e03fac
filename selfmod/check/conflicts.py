"""The rule `contradiction`, for what is plain without a model."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import combinations
from typing import NamedTuple

from selfmod.check.finding import Finding
from selfmod.check.orders import (
    FORCEFUL,
    QUALIFIERS,
    VALUE_WORDS,
    Order,
    orders_in,
    setting_in,
    stem,
)
from selfmod.check.sentences import Sentence, quoted, vocabulary, words_of

_MOST_WORDS = 30
_MOST_COMPARED = 20  # for each order, which keeps the time linear
_DIGIT = re.compile(r"\d")
_ILLUSTRATES = re.compile(r"example|\b(?:bad|wrong|good|before|after)\W*$|anti-?pattern|don'?ts?\b")
_GENERIC = vocabulary(
    """max min limit length timeout retries retry budget keep under most no more than up run
    schedule time word line item second minute use priority version step output on token bullet"""
)
_OF_ANY_SPEC = frozenset(map(stem, _GENERIC))


class _Place(NamedTuple):
    path: str
    line: int
    text: str
    heading: str


class Conflicts:
    """`everywhere` holds the files that are in force whichever other file is being followed."""

    def __init__(self, everywhere: Collection[str], one_program: bool) -> None:
        self._everywhere, self._one_program = everywhere, one_program
        self._forbidden: list[tuple[Order, _Place]] = []
        self._ordered: list[tuple[Order, _Place]] = []
        self._plain: dict[str, list[_Place]] = defaultdict(list)
        self._settings: dict[tuple[frozenset[str], str], dict[str, _Place]] = defaultdict(dict)

    def add(self, path: str, sentences: list[Sentence]) -> None:
        lead_in = False
        for sentence in sentences:
            line, text, words, heading, _ = sentence
            # What follows "If X:" or "Never:" does not mean what it says alone.
            governed = lead_in
            if text.endswith((":", ":**")):
                lead_in = not (FORCEFUL.isdisjoint(words) and QUALIFIERS.isdisjoint(words[:1]))
            if (
                governed
                or not 1 < len(words) <= _MOST_WORDS
                or text[0] in '"“'
                or text[-1] in "?|:"
            ):
                continue
            place = _Place(path, line, text, heading)
            if FORCEFUL.isdisjoint(words):
                self._plain[words[0]].append(place)
            else:
                for order in orders_in(text):
                    side = self._forbidden if order.force == "never" else self._ordered
                    side.append((order, place))
            valued = len(words) <= 16 and (_DIGIT.search(text) or not VALUE_WORDS.isdisjoint(words))
            if valued and (setting := setting_in(sentence)):
                self._settings[setting.terms, setting.kind].setdefault(setting.value, place)

    def findings(self, involving: Collection[str]) -> Iterator[Finding]:
        for pair in dict.fromkeys((*self._opposites(), *self._differing())):
            first, second = sorted(pair, key=lambda at: (at.path not in self._everywhere, at))
            if first.path not in involving and second.path not in involving:
                continue
            cause = f"{quoted(second.text)} contradicts {quoted(first.text)} in `{first.path}`."
            cure = f"Remove one (line {first.line} there), or say when each applies."
            yield Finding(second.path, second.line, "contradiction", "warning", cause, cure)

    def _opposites(self) -> Iterator[tuple[_Place, _Place]]:
        forbidden, ordered = list(self._forbidden), list(self._ordered)
        verbs = {order.verb for order, _ in forbidden} | {"ask"}
        for word, places in self._plain.items():
            for place in places if stem(word) in verbs else ():
                for order in orders_in(place.text):
                    (forbidden if order.force == "never" else ordered).append((order, place))
        index: dict[tuple[str, str], list[tuple[Order, _Place]]] = defaultdict(list)
        exact: dict[frozenset[str], list[tuple[Order, _Place]]] = defaultdict(list)
        for entry in ordered:
            exact[entry[0].terms].append(entry)
            for term in entry[0].terms:
                index[entry[0].verb, term].append(entry)
        for ban, banned_at in forbidden:
            wider = min((index.get((ban.verb, term), []) for term in sorted(ban.terms)), key=len)
            candidates = exact.get(ban.terms, [])[:_MOST_COMPARED] + wider[:_MOST_COMPARED]
            if len(ban.terms) <= 6 and QUALIFIERS.isdisjoint(ban.terms):
                for size in range(max(2, len(ban.terms) - 2), len(ban.terms)):
                    for terms in combinations(sorted(ban.terms), size):
                        candidates += exact.get(frozenset(terms), [])[:3]
            for order, ordered_at in candidates:
                if _opposed(ban, order) and self._together(banned_at, ordered_at):
                    yield banned_at, ordered_at
                    break

    def _differing(self) -> Iterator[tuple[_Place, _Place]]:
        for (terms, kind), values in self._settings.items():
            if len(values) != 2:  # more are a series, or each spec's own parameter
                continue
            one, other = values.values()
            alone = one.path == other.path
            shared = one.path in self._everywhere or other.path in self._everywhere
            specific = len(terms - _OF_ANY_SPEC) >= (1 if shared or kind == "time" else 2)
            listed = alone and (one.heading == other.heading or not self._one_program)
            named = len(terms) > 1 or kind not in ("number", "time", "weekday")
            if specific and named and not listed and self._together(one, other):
                yield one, other

    def _together(self, one: _Place, other: _Place) -> bool:
        if one[:2] == other[:2] or any(_qualifies(place.heading) for place in (one, other)):
            return False
        if self._one_program or one.path in self._everywhere or other.path in self._everywhere:
            return True
        if one.path == other.path:
            return one.heading == other.heading
        names = {posixpath.basename(place.path) for place in (one, other)}
        beside = posixpath.dirname(one.path) == posixpath.dirname(other.path)
        return beside and not names.isdisjoint(("AGENTS.md", "CLAUDE.md", "SKILL.md"))


def _qualifies(heading: str) -> bool:
    words = words_of(heading)
    negative = not {"never", "not", "avoid"}.isdisjoint(words)
    return negative or words[:1] in (["if"], ["when"]) or bool(_ILLUSTRATES.search(heading))


def _opposed(ban: Order, order: Order) -> bool:
    if ban.verb != order.verb:
        return False
    if ban.terms == order.terms:
        return True
    if ban.terms < order.terms:
        extra = order.terms - ban.terms
        excepted = not (QUALIFIERS - {"with", "for", "on"}).isdisjoint(extra) or "ask" in extra
        specific = len(ban.terms) > 2 or order.force != "plain"
        return specific and not excepted and len(extra) <= 4
    return order.force == "always" and order.terms < ban.terms and "unasked" not in ban.terms
