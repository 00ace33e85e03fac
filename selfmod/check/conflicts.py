"""The rule `contradiction`, for what is plain without a model."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import product
from typing import NamedTuple

from selfmod.check.finding import Finding
from selfmod.check.orders import (
    FORCEFUL,
    QUALIFIERS,
    VALUE_WORDS,
    Directive,
    orders_in,
    setting_in,
    stem,
    topics_of,
)
from selfmod.check.sentences import Sentence, quoted, vocabulary, words_of

_MOST_WORDS = 30
_MOST_COMPARED = 30  # on one topic, which keeps the time linear
_DIGIT = re.compile(r"\d")
_ILLUSTRATES = re.compile(r"example|\b(?:bad|wrong|good|before|after)\W*$|anti-?pattern|don'?ts?\b")
_GENERIC = vocabulary(
    """max min limit length timeout retries retry budget keep under most no more than up run
    schedule time word line item second minute use priority version step output on token bullet"""
)
_OF_ANY_SPEC = frozenset(map(stem, _GENERIC))


_Topic = tuple[str, str]


class _Place(NamedTuple):
    path: str
    line: int
    text: str
    heading: str


class Conflicts:
    """`everywhere` holds the files that are in force whichever other file is being followed."""

    def __init__(self, everywhere: Collection[str], one_program: bool) -> None:
        self._everywhere, self._one_program = everywhere, one_program
        self._forbidden: dict[_Topic, list[_Place]] = defaultdict(list)
        self._ordered: dict[_Topic, list[_Place]] = defaultdict(list)
        self._settings: dict[tuple[frozenset[str], str], dict[str, _Place]] = defaultdict(dict)

    def add(self, path: str, sentences: list[Sentence]) -> None:
        lead_in = False
        for sentence in sentences:
            line, text, words, heading, _ = sentence
            # What follows "If X:" or "Never:" does not mean what it says alone.
            governed = lead_in
            introduces = text.endswith((":", ":**"))
            if introduces:
                lead_in = not (FORCEFUL.isdisjoint(words) and QUALIFIERS.isdisjoint(words[:1]))
            if (
                governed
                or introduces
                or not 1 < len(words) <= _MOST_WORDS
                or text[0] in '"“'
                or text[-1] in "?|"
            ):
                continue
            place = _Place(path, line, text, heading)
            for forbids, topic in topics_of(text, words):
                places = (self._forbidden if forbids else self._ordered)[topic]
                if len(places) < _MOST_COMPARED:
                    places.append(place)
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
        reported = set()
        for topic in filter(self._ordered.__contains__, self._forbidden):
            orders = [(each, at) for at in self._ordered[topic] for each in orders_in(at.text)]
            bans = [(each, at) for at in self._forbidden[topic] for each in orders_in(at.text)]
            for (ban, banned_at), (order, ordered_at) in product(bans, orders):
                opposed = banned_at not in reported and _opposed(ban, order)
                if opposed and self._together(banned_at, ordered_at):
                    reported.add(banned_at)
                    yield banned_at, ordered_at

    def _differing(self) -> Iterator[tuple[_Place, _Place]]:
        for (terms, kind), values in self._settings.items():
            if len(values) != 2:  # more are a series, or each spec's own parameter
                continue
            one, other = values.values()
            alone = one.path == other.path
            shared = one.path in self._everywhere or other.path in self._everywhere
            specific = shared or bool(terms - _OF_ANY_SPEC) or kind == "language"
            listed = alone and (
                one.heading == other.heading or kind == "number" or not self._one_program
            )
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


def _opposed(ban: Directive, order: Directive) -> bool:
    if ban.verb != order.verb or ban.force != "never" or order.force == "never":
        return False
    if ban.terms == order.terms:
        return True
    if ban.terms < order.terms:
        extra = order.terms - ban.terms
        excepted = not (QUALIFIERS - {"with", "for", "on"}).isdisjoint(extra) or "ask" in extra
        specific = len(ban.terms) > 2 or order.force != "plain"
        return specific and not excepted and len(extra) <= 4
    extra = ban.terms - order.terms
    narrowed = len(extra) <= 2 and "unasked" not in extra and QUALIFIERS.isdisjoint(extra)
    return order.force == "always" and order.terms < ban.terms and narrowed
