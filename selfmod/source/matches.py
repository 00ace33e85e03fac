"""The folded facts that a request seems to be about."""

import heapq
import re
from collections import defaultdict
from collections.abc import Collection, Mapping

from selfmod.source.fold import item_line, shape
from selfmod.source.outline import Outline
from selfmod.source.render import show
from selfmod.source.values import SETS, Data, Value
from selfmod.text import shorten

_MOST_WORDS = 12
_MOST_RECORDS = 6
_OF_A_COMMON_WORD = 3  # where many match equally, the latest few show what they look like
_FILLER = frozenset(
    """add and are been but can change delete did does for from had has have how list many much not
    now off please remove should tell that the them then there they this was were what when where
    which who why will with you your""".split()  # noqa: SIM905
)


def matching(
    request: str,
    outline: Outline,
    data: Data,
    wires: Mapping[str, str],
    folded: Collection[str],
    room: int,
) -> list[str]:
    """Lines of at most `room` characters in all."""
    words = keywords(request)[:_MOST_WORDS]
    named = [
        name
        for name in outline.named
        if name in folded and _is_named(name, words) and _is_small(outline, name)
    ]
    others = {name: data[name] for name in data if name in folded and name not in named}
    lines = [_named(outline, data, name) for name in named[:4]]
    lines += [item_line(name, data[name], at) for name, at in best_items(words, others, wires)]
    kept = []
    for line in lines:
        room -= len(line)
        if room >= 0:
            kept.append(line)
    return kept


def keywords(text: str) -> list[str]:
    """In lower case. A short word counts only if it looks like a code, as UK does."""
    useful = [
        word.lower()
        for word in re.findall(r"\w[\w.@-]*\w|[^\W\x00-\x7f]", text)
        if len(word) > 2 or word.isupper() or not word.isalpha() or not word.isascii()
    ]
    return [word for word in dict.fromkeys(useful) if word not in _FILLER]


def best_items(words: list[str], data: Data, wires: Mapping[str, str]) -> list[tuple[str, int]]:
    """Names and positions, the best first. Rare words count for more than common ones."""
    scored = [
        (score, at, name)
        for name in data
        for at, score in _scores(data[name], wires[name], words[:_MOST_WORDS]).items()
    ]
    best = heapq.nlargest(_MOST_RECORDS, scored)
    if len(best) == _MOST_RECORDS and best[_OF_A_COMMON_WORD][0] == best[-1][0]:
        best = best[:_OF_A_COMMON_WORD]
    return [(name, at) for score, at, name in best if score >= best[0][0] / 10]


def _is_named(name: str, words: list[str]) -> bool:
    parts = name.lower().split("_")
    stems = {word.rstrip("s") for word in words}
    return name.lower() in words or all(part.rstrip("s") in stems for part in parts)


def _is_small(outline: Outline, name: str) -> bool:
    statement = outline.named[name]
    return statement.end - statement.lead <= 1_000


def _named(outline: Outline, data: Data, name: str) -> str:
    if name not in data:
        return outline.source(outline.named[name])
    return f"{name} is {shorten(show(data[name]), 1_000) or shape(data[name])}"


def _scores(value: Value, wire: str, words: list[str]) -> dict[int, float]:
    """The wire has each item's text ready. A word that is in every item tells nothing."""
    lowered = wire.lower()
    present = [word for word in words if word.removesuffix("s") in lowered]
    if not present:
        return {}
    texts = (
        [show(item).lower() for item in value.items]
        if value.kind in SETS
        else lowered.split("\t")[1:]
    )
    if value.kind == "dict":
        pairs = zip(value.keys, texts, strict=True)
        texts = [f"{(key.text or show(key)).lower()} {text}" for key, text in pairs]
    scores: defaultdict[int, float] = defaultdict(float)
    for word in present:
        stem = word.removesuffix("s") if len(word) > 3 else word
        places = [at for at, text in enumerate(texts) if stem in text]
        if stem.isdigit():
            whole = re.compile(rf"(?<!\d){stem}(?!\d)")
            places = [at for at in places if whole.search(texts[at])]
        weight = 0.5 if stem.isdigit() else 1  # a number is as often the new value
        for at in places if len(places) < max(len(texts), 2) else ():
            scores[at] += weight / len(places)
    return scores
