"""Telling when a step has copied an attached table's rows into its code, where slips go unseen."""

import ast
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from selfmod.program.importable import ImportableFile
from selfmod.source.diff.facts import Change
from selfmod.source.values import Value

_ALWAYS_TOO_MANY = 10  # rows
_MOST_ITEMS, _MOST_ROWS = 50, 5_000  # that are compared
_Words = frozenset[str]


def is_retyped(table: ImportableFile, code: ast.AST, changes: Sequence[Change]) -> bool:
    """Whether the code's literals add more than half of the rows shown, or many. One is fine."""
    added = [change for change in changes if change.action == "added"]
    if len(added) < 2 or table.is_prose:
        return False
    literals = (node.value for node in ast.walk(code) if isinstance(node, ast.Constant))
    typed = _words(" ".join(map(str, literals)))
    items = [{part for part in _parts(change) if part <= typed} for change in added[:_MOST_ITEMS]]
    rows = [
        (_words(" ".join(cells)), min(2, sum(map(bool, cells))))
        for cells in table.rows[:_MOST_ROWS]
        if any(cells)
    ]
    distinct = set(map(frozenset, items))  # a loop may give every row the same few literals
    copied = sum(
        any(sum(part <= words for part in item) >= needed for words, needed in rows)
        for item in distinct
    )
    shown = len(table.rows) * len(table.text) / len(table.whole_text or table.text)
    return copied >= _ALWAYS_TOO_MANY or (copied >= 2 and copied > shown / 2)


def _parts(change: Change) -> Iterator[_Words]:
    """The words of each text, number and date in what was added."""
    values: Iterator[Value] = filter(None, (change.key, change.new))
    scalars = (scalar for value in values for scalar in value.scalars())
    return filter(None, (_words(scalar.text) for scalar in islice(scalars, 100)))


def _words(text: str) -> _Words:
    """Its words and numbers, so that 4.5 is in `4,50` and 2026-01-05 in `5/1/2026`."""
    words = re.findall(r"\d+|[^\W\d]+", text.casefold())
    return frozenset(word.strip("0") for word in words) - {""}
