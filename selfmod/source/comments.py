"""What happened to the comments below a program's header."""

import re
from collections import Counter
from collections.abc import Iterator

from selfmod.source import scan
from selfmod.source.codediff import TextChange
from selfmod.source.outline import ENTRY, Outline

_ITEM = re.compile(rf"{scan.STRING}|{scan.COMMENT}|\b\d[\d.]*", re.DOTALL)
_Owned = Counter[tuple[str, str]]


def diff_comments(old: Outline, new: Outline) -> list[TextChange]:
    """A comment that only moved is no change."""
    before, after = _owned(old), _owned(new)
    return [
        *(TextChange("removed", "comment", owner, text) for text, owner in _missing(before, after)),
        *(TextChange("added", "comment", owner, text) for text, owner in _missing(after, before)),
    ]


def _words(comment: str) -> str:
    return " ".join(comment.lstrip("#").split())


def _owned(outline: Outline) -> _Owned:
    """A comment belongs to the statement that it is in, or else to the next."""
    ends = [(each.name or ENTRY, each.end) for each in outline.statements]
    found: _Owned = Counter()
    start = outline.header_end
    for owner, end in [*ends, (ENTRY, len(outline.text))]:
        found.update((_words(each[0]), owner) for each in scan.comments(outline.text[start:end]))
        start = end
    return found


def _missing(mine: _Owned, theirs: _Owned) -> Iterator[tuple[str, str]]:
    elsewhere = Counter(text for text, _ in (theirs - mine).elements())
    for text, owner in (mine - theirs).elements():
        if elsewhere[text] > 0:
            elsewhere[text] -= 1
        elif text:
            yield text, owner


def strayed_comments(old: Outline, new: Outline) -> Iterator[TextChange]:
    """Comments that a rewrite left beside something else, though what they described is there."""
    before, after = _anchored(old), _anchored(new)
    kept = {text for text, _, _ in after}
    for text, owner, anchor in before - after:
        statement = new.named.get(owner)
        if text in kept and statement and anchor in new.source(statement).replace("'", '"'):
            yield TextChange("replaced", "comment", owner, f"{text} (now beside something else)")


def _anchored(outline: Outline) -> set[tuple[str, str, str]]:
    """Each comment, with its statement's name and, inside data, the item that it describes."""
    found = set()
    for name, statement in outline.named.items():
        start, end = statement.value
        for comment in scan.comments(outline.source(statement)):
            at = statement.lead + comment.start()
            inside = statement.kind == "data" and start < at < end
            found.add((_words(comment[0]), name, _anchor(outline.text, at, end) if inside else ""))
    return found


def _anchor(text: str, comment: int, end: int) -> str:
    """The first string or number on the comment's line, or after it if it stands alone."""
    line = text[scan.line_start(text, comment) : comment]
    tokens = _ITEM.findall(line if line.strip() else text[comment : min(end, comment + 2_000)])
    return next((str(token).replace("'", '"') for token in tokens if token[0] != "#"), "")
