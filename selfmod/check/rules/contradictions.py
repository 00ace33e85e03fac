"""The rule `contradiction`, for what is plain without a model."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import filterfalse, islice, product
from typing import NamedTuple

from selfmod.check.markdown.document import Sentence, quoted, vocabulary, words_of
from selfmod.check.rules.scope import CheckScope, Prose, Violation

_FORCEFUL = vocabulary("always never must should shall don't not avoid mustn't shouldn't")
_QUALIFIERS = vocabulary(
    """if when unless except only without before after until while during once instead rather
    otherwise with for on than but"""
)
_FILLER = vocabulary(
    """a an the any all every each your my our their its his her this that these those to of in
    into by via as at is are be it them you please ever also s first explicit explicitly and
    just both some user's"""
)
_INVOLVED = _FORCEFUL | {"before"}
_SAME = {"respond": "reply", "answer": "reply", "response": "reply", "mail": "email"}
_SAME |= dict.fromkeys(("confirm", "confirmation", "approval", "permission"), "ask")
_SAME |= {"maximum": "max", "minimum": "min", "emojis": "emoji", "whenever": "when"}
_MODAL = re.compile(
    r"(?P<before>.*?)\b(?:(?P<no>(?:must|should|shall|do) (?:not|never)|never|don't|mustn't"
    r"|shouldn't|avoid)|(?:must |should |shall )?(?P<always>always)|must|should|shall) (?P<rest>.+)"
)
_SPEAKER = re.compile(
    r"^(?:important|note|rule|critical|remember)\b|\b(?:the )?(?:agent|assistant)$"
)
_CLAUSES = re.compile(r"[;\u2014]| (?:[-\u2013] |(?:and|but) (?=always|never|do not|don't))")
_REASON = re.compile(
    r" (?:because|since|so that|even|no matter|regardless|(?<=, )(?:so|as|it))\b.*"
)
_ASKS_FIRST = re.compile(
    r"(?:ask|confirm|check with|(?:get|require|wait for|obtain) .{0,30}(?:approval|confirmation"
    r"|permission)).{0,40}? before (.+)"
)
_EVERY_TIME = re.compile(r" in (?:every|all|each) (?:repl|respons|answer|message)")
_UNASKED = re.compile(r" without .{0,30}?(?:ask|confirm|approv|permission|checking).*")
_VALUES = {
    "time": r"\d\d?(?::\d\d)? ?[ap]\.?m\b|\d\d?:\d\d",
    "zone": r"(?:africa|america|asia|australia|europe|pacific)/\w+|utc\b",
    "number": r"\d[\d,]*(?:\.\d+)?(?![\w./:-]\w)",
    "weekday": r"(?:mon|tues|wednes|thurs|fri|satur|sun)day",
    "language": r"(?:english|french|german|spanish|italian|portuguese|chinese|japanese|dutch)\b",
    "units": r"(?:metric|imperial|celsius|fahrenheit)\b",
    "indent": r"(?:tabs|spaces)(?= for indent)",
}
_VALUE = re.compile(
    r"(?<![\w./#-])(?:" + "|".join(f"(?P<{kind}>{form})" for kind, form in _VALUES.items()) + ")"
)
_ORDINAL = re.compile(r"\b(?:stage|step|phase|level|part|tier|round|option|item|week|rule) \d")
_VALUE_WORDS = vocabulary(
    """monday tuesday wednesday thursday friday saturday sunday mondays tuesdays wednesdays
    thursdays fridays saturdays sundays english french german spanish italian portuguese chinese
    japanese dutch metric imperial celsius fahrenheit tabs spaces timezone zone"""
)
_MOST_WORDS = 30
_MOST_COMPARED = 30  # on one topic, which keeps the time linear
_DIGIT = re.compile(r"\d")
_ILLUSTRATES = re.compile(r"example|\b(?:bad|wrong|good|before|after)\W*$|anti-?pattern|don'?ts?\b")
_GENERIC = vocabulary(
    """max min limit length timeout retries retry budget keep under most no more than up run
    schedule time word line item second minute use priority version step output on token bullet"""
)


class _Directive(NamedTuple):
    """What a clause orders or forbids."""

    verb: str
    object: list[str]  # its first words
    terms: frozenset[str]  # with the verb, and any subject or condition
    force: str  # "never", "always", "must", or "plain" for a bare imperative


class _Setting(NamedTuple):
    """A value, such as a time or a language, that a sentence gives to something."""

    terms: frozenset[str]
    kind: str
    value: str


_Topic = tuple[str, str]


class _Place(NamedTuple):
    path: str
    line: int
    text: str
    heading: str


class Conflicts:
    """Finds pairs of sentences that cannot both be obeyed.

    Each sentence is reduced to what it orders, forbids or sets, and indexed by its topic.
    """

    def __init__(self, scope: CheckScope) -> None:
        self._checked = set(scope.instructions)
        self._always_loaded, self._is_one_workspace = scope.always_loaded, scope.tree.has_layout
        self._forbidden: dict[_Topic, list[_Place]] = defaultdict(list)
        self._ordered: dict[_Topic, list[_Place]] = defaultdict(list)
        self._settings: dict[tuple[frozenset[str], str], dict[str, _Place]] = defaultdict(dict)

    def add(self, prose: Prose) -> None:
        lead_in = False
        for sentence in prose.sentences:
            line, text, words, heading, _ = sentence
            # What follows "If X:" or "Never:" does not mean what it says alone.
            governed = lead_in
            introduces = text.endswith((":", ":**"))
            if introduces:
                lead_in = not (_FORCEFUL.isdisjoint(words) and _QUALIFIERS.isdisjoint(words[:1]))
            if (
                governed
                or introduces
                or not 1 < len(words) <= _MOST_WORDS
                or text[0] in '"“'
                or text[-1] in "?|"
            ):
                continue
            place = _Place(prose.path, line, text, heading)
            for forbids, topic in _topics_of(text, words):
                places = (self._forbidden if forbids else self._ordered)[topic]
                if len(places) < _MOST_COMPARED:
                    places.append(place)
            valued = len(words) <= 16 and (
                _DIGIT.search(text) or not _VALUE_WORDS.isdisjoint(words)
            )
            if valued and (setting := _setting_in(sentence)):
                self._settings[setting.terms, setting.kind].setdefault(setting.value, place)

    def violations(self) -> Iterator[Violation]:
        for pair in dict.fromkeys((*self._opposites(), *self._differing())):
            first, second = sorted(pair, key=lambda at: (at.path not in self._always_loaded, at))
            if first.path not in self._checked and second.path not in self._checked:
                continue
            cause = f"{quoted(second.text)} contradicts {quoted(first.text)} in `{first.path}`."
            cure = f"Remove one (line {first.line} there), or say when each applies."
            yield Violation(second.path, second.line, cause, cure)

    def _opposites(self) -> Iterator[tuple[_Place, _Place]]:
        reported = set()
        for topic in filter(self._ordered.__contains__, self._forbidden):
            orders = [(order, at) for at in self._ordered[topic] for order in _orders_in(at.text)]
            bans = [(ban, at) for at in self._forbidden[topic] for ban in _orders_in(at.text)]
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
            shared = one.path in self._always_loaded or other.path in self._always_loaded
            specific = shared or bool(terms.difference(map(_stem, _GENERIC))) or kind == "language"
            listed = alone and (
                one.heading == other.heading or kind == "number" or not self._is_one_workspace
            )
            named = len(terms) > 1 or kind not in ("number", "time", "weekday")
            if specific and named and not listed and self._together(one, other):
                yield one, other

    def _together(self, one: _Place, other: _Place) -> bool:
        """Whether the two sentences can be in force at the same time."""
        if one[:2] == other[:2] or any(_qualifies(place.heading) for place in (one, other)):
            return False
        if (
            self._is_one_workspace
            or one.path in self._always_loaded
            or other.path in self._always_loaded
        ):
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


def _opposed(ban: _Directive, order: _Directive) -> bool:
    if ban.verb != order.verb or ban.force != "never" or order.force == "never":
        return False
    if ban.terms == order.terms:
        return True
    if ban.terms < order.terms:
        extra = order.terms - ban.terms
        excepted = not (_QUALIFIERS - {"with", "for", "on"}).isdisjoint(extra) or "ask" in extra
        specific = len(ban.terms) > 2 or order.force != "plain"
        return specific and not excepted and len(extra) <= 4
    extra = ban.terms - order.terms
    narrowed = len(extra) <= 2 and "unasked" not in extra and _QUALIFIERS.isdisjoint(extra)
    return order.force == "always" and order.terms < ban.terms and narrowed


def _orders_in(text: str) -> Iterator[_Directive]:
    for clause in _CLAUSES.split(text.lower()):
        said = " ".join(words_of(_REASON.sub("", clause)))
        before, rest, force = "", said, "plain"
        if modal := _MODAL.match(said):
            before, rest = _SPEAKER.sub("", modal["before"].strip()), modal["rest"]
            force = "never" if modal["no"] else "always" if modal["always"] else "must"
        elif _EVERY_TIME.search(said):
            force = "always"
        if asks := _ASKS_FIRST.match(rest):
            rest, force = f"{asks[1]} unasked", "must" if force == "never" else "never"
        action = _terms(_UNASKED.sub(" unasked", rest).split())
        if len(action) > 1:
            yield _Directive(
                action[0], action[1:3], frozenset(action + _terms(before.split())), force
            )


def _topics_of(text: str, words: list[str]) -> list[tuple[bool, tuple[str, str]]]:
    """Whether each order forbids, and its verb with a word of its object.

    Most sentences are simple, and for those this is told without parsing them.
    """
    forceful = words[0] in ("always", "never")
    rest = words[1:] if forceful else words
    if _INVOLVED.isdisjoint(rest):
        verb, *others = map(
            _stem, islice(filterfalse(_FILLER.__contains__, [*rest, ""]), 2 + forceful)
        )
        return [(words[0] == "never", (verb, word)) for word in others]
    return [
        (order.force == "never", (order.verb, word))
        for order in _orders_in(text)
        for word in order.object
    ]


def _setting_in(sentence: Sentence) -> _Setting | None:
    """What the sentence sets, if it holds exactly one value."""
    text = sentence.text.lower()
    found = _VALUE.search(text)
    if not found or _VALUE.search(text, found.end()) or _ORDINAL.search(text):
        return None
    kind, value = found.lastgroup or "", found[0].replace(",", "")
    if kind == "time":
        hour, _, minute = re.sub(r"[^\d:]", "", value).partition(":")
        hours = int(hour) % 12 + 12 * ("p" in value) if "m" in value else int(hour)
        value = f"{hours}:{minute or '00'}"
    rest = f"{text[: found.start()]} {text[found.end() + (kind == 'weekday') :]}"
    terms = set(_terms(words_of(rest))) - {"always", "must", "should", "daily", "day"}
    return _Setting(frozenset(terms), kind, value) if terms else None


def _terms(words: list[str]) -> list[str]:
    return [_stem(word) for word in words if word not in _FILLER]


@lru_cache(maxsize=20_000)
def _stem(word: str) -> str:
    if word in _QUALIFIERS or word in ("always", "unasked"):
        return word
    word = re.sub(r"'s$|(?<=\w\w[^s])s$", "", re.sub(r"ie[sd]$", "y", word))
    word = re.sub(r"(?<=\w\w)(?:ing|ed|e)$", "", _SAME.get(word, word))
    return re.sub(r"([a-z])\1$", r"\1", word)
