"""The paths that a sentence orders to be written."""

import re

from selfmod.check.patterns import paths_in
from selfmod.check.sentences import Sentence

_RECORDING = "write|save|append|log|record|store|put"
_ALTERING = f"{_RECORDING}|add|update|edit|overwrite|create|delete|remove|modify|rewrite"
RECORDS = frozenset(verb + ending for verb in _RECORDING.split("|") for ending in ("", "s"))
ALTERS = frozenset(verb + ending for verb in _ALTERING.split("|") for ending in ("", "s"))
_WRITE_ORDER = re.compile(rf"(?i)(?<![\w/.-])(?<!the )(?<!\ba )({_ALTERING})s?(?= )")
_FORBIDS = re.compile(r"\b(?:never|not|no|don't|cannot|without)\b")
_SOURCE = re.compile(
    r"\b(?:from|of|per|using|see|like|(?:described|listed|given|shown|format|template) in) \S+"
)
_DESTINATION = re.compile(r"\b(?:to|into|in|under|as|at):? (?=[`\[]|\S+/|\S+\.md)")


def written_by(sentence: Sentence, verbs: frozenset[str]) -> list[str]:
    if verbs.isdisjoint(sentence.words):
        return []
    found = []
    for clause in re.split(r";|,? (?:and|then|but) (?=[a-z]+ )", sentence.text):
        if order := _WRITE_ORDER.search(clause):
            before = clause[: order.start()].lower()
            if order[1].lower() in verbs and not _FORBIDS.search(before):
                rest = _SOURCE.sub(" ", clause[order.end() :])
                aim = _DESTINATION.search(rest)
                if aim or re.match(r"\s*(?:the file )?(?:[`\[]|\S+/)", rest):
                    found += paths_in(rest[aim.start() if aim else 0 :])[:1]
    return found
