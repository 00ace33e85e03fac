"""How large a program, and one change to it, may be.

The sandbox imports this, so it uses only the standard library.
"""

from collections.abc import Collection, Iterable
from itertools import chain
from typing import Any, NamedTuple

MAX_PROGRAM_BYTES = 32_000_000
MAX_CODE_CHARACTERS = 4_000_000  # everything outside the larger literals
MAX_NESTING = 40
LONG_TEXT = 80  # from this length, a string is guarded as a collection is
MAX_REPLY_STATEMENTS = 10_000
MAX_NEW_VALUES = 1_000_000  # in one run of statements or of a command

_SCALARS = frozenset({str, int, float, bool, type(None)})


class Size(NamedTuple):
    """The size of live data: its items, entries and fields at every depth, and their text."""

    values: int
    characters: int


def size_of(data: Iterable[object], most_values: float = float("inf")) -> Size:
    """The size of these objects, counted a level at a time until it passes `most_values`."""
    level, values, characters = list(data), 0, 0
    for _ in range(MAX_NESTING + 1):
        characters += sum([len(value) for value in level if type(value) is str])
        groups = [_contents(value) for value in level if type(value) not in _SCALARS]
        values += sum(map(len, groups))
        if not groups or values > most_values:
            break
        level = list(chain.from_iterable(groups))
    return Size(values, characters)


def _contents(value: Any) -> Collection[object]:
    if type(value) is dict:
        return value.values()
    if isinstance(value, (list, tuple, set, frozenset)):
        return value
    if hasattr(type(value), "__dataclass_fields__"):
        return [getattr(value, name, None) for name in value.__dataclass_fields__]
    return ()


def require_modest_growth(before: Size, data: Iterable[object]) -> None:
    """Raises OverflowError if the data has grown by more than one change may add.

    It counts first because encoding and writing the data would take a hundred times as long.
    """
    most_values = before.values + MAX_NEW_VALUES
    after = size_of(data, most_values)
    if after.values > most_values:
        raise OverflowError(f"one change may add at most {MAX_NEW_VALUES:,} values to the data")
    if after.characters - before.characters > MAX_PROGRAM_BYTES:
        raise OverflowError(f"the program would pass the limit of {MAX_PROGRAM_BYTES // 10**6} MB")
