"""A sentence reduced to what it orders, forbids or sets, so that two wordings can be compared."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import filterfalse, islice
from typing import NamedTuple

from selfmod.check.sentences import Sentence, vocabulary, words_of

FORCEFUL = vocabulary("always never must should shall don't not avoid mustn't shouldn't")
QUALIFIERS = vocabulary(
    """if when unless except only without before after until while during once instead rather
    otherwise with for on than but"""
)
_FILLER = vocabulary(
    """a an the any all every each your my our their its his her this that these those to of in
    into by via as at is are be it them you please ever also s first explicit explicitly and
    just both some user's"""
)
_INVOLVED = FORCEFUL | {"before"}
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
VALUE_WORDS = vocabulary(
    """monday tuesday wednesday thursday friday saturday sunday mondays tuesdays wednesdays
    thursdays fridays saturdays sundays english french german spanish italian portuguese chinese
    japanese dutch metric imperial celsius fahrenheit tabs spaces timezone zone"""
)


class Directive(NamedTuple):
    verb: str
    object: list[str]  # its first words
    terms: frozenset[str]  # with the verb, and any subject or condition
    force: str  # "never", "always", "must", or "plain" for a bare imperative


class Setting(NamedTuple):
    terms: frozenset[str]
    kind: str
    value: str


def orders_in(text: str) -> Iterator[Directive]:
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
            yield Directive(
                action[0], action[1:3], frozenset(action + _terms(before.split())), force
            )


def topics_of(text: str, words: list[str]) -> list[tuple[bool, tuple[str, str]]]:
    """Whether each order forbids, and its verb with a word of its object.

    Most sentences are simple, and for those this is told without parsing them.
    """
    forceful = words[0] in ("always", "never")
    rest = words[1:] if forceful else words
    if _INVOLVED.isdisjoint(rest):
        verb, *others = map(
            stem, islice(filterfalse(_FILLER.__contains__, [*rest, ""]), 2 + forceful)
        )
        return [(words[0] == "never", (verb, word)) for word in others]
    return [
        (order.force == "never", (order.verb, word))
        for order in orders_in(text)
        for word in order.object
    ]


def setting_in(sentence: Sentence) -> Setting | None:
    """Only where it holds exactly one value."""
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
    return Setting(frozenset(terms), kind, value) if terms else None


def _terms(words: list[str]) -> list[str]:
    return [stem(word) for word in words if word not in _FILLER]


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    if word in QUALIFIERS or word in ("always", "unasked"):
        return word
    word = re.sub(r"'s$|(?<=\w\w[^s])s$", "", re.sub(r"ie[sd]$", "y", word))
    word = re.sub(r"(?<=\w\w)(?:ing|ed|e)$", "", _SAME.get(word, word))
    return re.sub(r"([a-z])\1$", r"\1", word)
