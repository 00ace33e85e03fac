"""Which old item each new item is, in time linear in their number.

The summary and write-back share this, so a comment follows the item that the summary names.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Sequence, Set
from itertools import compress, count
from operator import ne

from selfmod.source.values import MAPPINGS, NUMBERS, SETS, Value

Sources = list[int | None]


def align(old: Value, new: Value) -> Sources:
    """For each item of `new`, its position in `old`, or None if it was added."""
    if old.kind in MAPPINGS:
        return _by_key(old, new)
    if old.kind == new.kind == "tuple" and len(old.items) == len(new.items):
        return list(range(len(old.items)))  # in a tuple, position is meaning
    sources = _equal_items(old.items, new.items)
    if None in sources and old.kind not in SETS and (free := unused(sources, len(old.items))):
        if _is_arithmetic(old.items, new.items, len(free)):
            return list(range(len(old.items)))
        for marks_of in (_field_marks, _marks):
            if free := unused(sources, len(old.items)):
                _pair_by_content(old.items, new.items, sources, free, marks_of)
        _pair_by_position(old.items, new.items, sources)
    return sources


def unused(sources: Sources, size: int) -> list[int]:
    return sorted(set(range(size)).difference(sources))


def shared_ends(old: Sequence[object], new: Sequence[object]) -> tuple[int, int]:
    """How many items are the same at the start, and then at the end."""
    shorter = min(len(old), len(new))
    head = next(compress(count(), map(ne, old, new)), shorter)
    tail = next(compress(count(), map(ne, reversed(old), reversed(new))), shorter)
    return head, min(tail, shorter - head)


def _equal_items(old: Sequence[Value], new: Sequence[Value]) -> Sources:
    head, tail = shared_ends(old, new)
    waiting: defaultdict[Value, deque[int]] = defaultdict(deque)
    for at in range(head, len(old) - tail):
        waiting[old[at]].append(at)
    middle = [
        places.popleft() if (places := waiting.get(item)) else None
        for item in new[head : len(new) - tail]
    ]
    return [*range(head), *middle, *range(len(old) - tail, len(old))]


def _by_key(old: Value, new: Value) -> Sources:
    """A key that went and a key that came, with one value, are a rename."""
    sources = _equal_items(old.keys, new.keys)
    if None in sources:
        gone: defaultdict[Value, deque[int]] = defaultdict(deque)
        for at in unused(sources, len(old.keys)):
            gone[old.items[at]].append(at)
        times = Counter(old.items)
        for at, source in enumerate(sources):
            places = gone.get(new.items[at]) if source is None else None
            if places and (
                times[new.items[at]] == 1
                or alike(old.keys[places[0]], new.keys[at])
                or (len(places) == 1 and len({item.kind for item in times}) > 1)  # a record's field
            ):
                sources[at] = places.popleft()
    return sources


def _marks(item: Value) -> set[str]:
    return {part.text.strip().casefold() for part in item.scalars()}


def _field_marks(item: Value) -> set[tuple[Value | int, Value]]:
    return set(zip(item.keys or range(len(item.items)), item.items, strict=True))


def _is_arithmetic(old: Sequence[Value], new: Sequence[Value], unmatched: int) -> bool:
    """Many items changed in one number each, so a match with another's old value is chance."""
    if len(old) != len(new) or unmatched < 3:
        return False
    changed = [pair for pair in zip(old, new, strict=True) if pair[0] != pair[1]]
    return len(changed) <= 10 * unmatched and all(_differs_in_one_number(*pair) for pair in changed)


def _differs_in_one_number(old: Value, new: Value) -> bool:
    if not old.is_collection:
        return old.kind in NUMBERS and new.kind in NUMBERS
    if (old.kind, old.keys, len(old.items)) != (new.kind, new.keys, len(new.items)):
        return False
    parts = [pair for pair in zip(old.items, new.items, strict=True) if pair[0] != pair[1]]
    return len(parts) == 1 and _differs_in_one_number(*parts[0])


def _pair_by_content(
    old: Sequence[Value],
    new: Sequence[Value],
    sources: Sources,
    free: list[int],
    marks_of: Callable[[Value], Set[Hashable]],
) -> None:
    """Pair items that share most of their content, some of which no other old item has."""
    marks = {at: marks_of(old[at]) for at in free}
    seen = Counter(mark for at, item in enumerate(old) for mark in marks.get(at) or marks_of(item))
    owner = {mark: at for at in free for mark in marks[at] if seen[mark] == 1}
    for at, source in enumerate(sources):
        if source is not None:
            continue
        mine = marks_of(new[at])
        owners = {owner[mark] for mark in mine if mark in owner} & marks.keys()
        best = max(sorted(owners), key=lambda place: len(marks[place] & mine), default=None)
        if best is not None and 2 * len(marks[best] & mine) >= len(marks[best]):
            sources[at] = best
            del marks[best]


def _pair_by_position(old: Sequence[Value], new: Sequence[Value], sources: Sources) -> None:
    free = set(unused(sources, len(old)))
    previous = -1
    for at, source in enumerate(sources):
        place = previous + 1
        if source is None and place in free and alike(old[place], new[at]):
            free.remove(place)
            sources[at] = source = place
        previous = source if source is not None else place if len(old) == len(new) else previous


def alike(old: Value, new: Value) -> bool:
    if old.is_collection or new.is_collection:
        return bool(_marks(old) & _marks(new)) or (old.keys == new.keys and len(old.items) <= 1)
    if old.kind != "str" or new.kind != "str":
        return (old.kind == "str") == (new.kind == "str") or old.text == new.text
    first, second = sorted((old.text.casefold(), new.text.casefold()), key=len)
    return first in second or first.startswith(second[: len(second) // 2 + 1])
