"""What changed between two states of the data, fact by fact.

`diff_data` takes the old and the new data, and gives a `Change` for each fact:

    todo = ["call Ann", "pay rent"]      todo = ["call Anna"]
    done = []                            done = ["pay rent"]

is `"call Ann"` changed to `"call Anna"`, and `"pay rent"` moved from `todo` to `done`.

It rests on `align`, which says which old item each new item is. The summary, write-back and merging
all use that, so a comment follows the very item that the summary names.
"""

import sys
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from itertools import compress, count, pairwise, repeat
from operator import is_, ne
from typing import Literal, NamedTuple, TypeVar

from selfmod.source.values import MAPPINGS, NUMBERS, SETS, Data, Value, quote, show
from selfmod.text import shorten

Sources = list[int | None]  # for each new item, its old position, or None if it was added
_Key = TypeVar("_Key", bound=Hashable)
_Item = TypeVar("_Item")
Action = Literal[
    "added",
    "removed",
    "changed",
    "moved",
    "renamed",
    "reordered",
    "converted",
    "created",
    "deleted",
]


class Place(NamedTuple):
    """Where a fact stands in the data. The comments show one field of one record."""

    name: str  # people
    label: str  # for the user: people ("Ann")["age"]
    path: str  # in Python: people[3]["age"]
    pattern: str  # alike for this field of all records: people[*]["age"]
    among: int = 1  # the number of those records
    holder: "Place | None" = None  # the collection around it
    size: int = 1  # the number of items in that

    @classmethod
    def of(cls, name: str) -> "Place":
        """The place of a top-level name."""
        return cls(name, name, name, name)

    def inside(self, holder: Value, at: int, position: int | None = None) -> "Place":
        """The place of `holder`'s item `at`, which now stands at `position`."""
        if holder.kind not in MAPPINGS:
            item = holder.items[at]
            label = f"{self.label} ({_title(item)})" if item.is_collection else self.label
            return self.at_index(holder, at if position is None else position, label)
        key, size = holder.keys[at], len(holder.items)
        step = f".{key.text.lstrip('.')}" if holder.kind == "record" else f"[{show(key)}]"
        if holder.kind == "record" or self.pattern.endswith("[*]") or self.among > size:
            pattern, among = self.pattern + step, self.among
        else:
            pattern, among = f"{self.pattern}[*]", size
        return Place(self.name, self.label + step, self.path + step, pattern, among, self, size)

    def at_index(self, holder: Value, index: int, label: str) -> "Place":
        """The place of an item in a collection that has no keys."""
        size = len(holder.items)
        path = self.path if holder.kind in SETS else f"{self.path}[{index}]"
        return Place(self.name, label, path, sys.intern(f"{self.pattern}[*]"), size, self, size)


@dataclass(frozen=True, slots=True)
class Change:
    """What happened to one fact.

    `created` and `deleted` are about a whole collection's name, and its items have changes of their
    own. `converted` is a change of its type, as from a list to a set.
    """

    action: Action
    place: Place
    old: Value | None = None
    new: Value | None = None
    key: Value | None = None  # of an entry that came, went or was renamed
    target: Place | None = None  # of a move or a rename

    @property
    def loses(self) -> bool:
        """Whether something that was known is gone. Adding to a long text loses nothing."""
        if self.action == "changed" and self.old and self.new:
            if self.old.is_long_text and self.new.kind == "str":
                return self.old.text not in self.new.text
            return not (self.new.is_collection and self.old in self.new.items)
        if self.action == "renamed":
            return self.key is not None
        return self.action in ("removed", "deleted")


def diff_data(old: Data, new: Data) -> list[Change]:
    """The changes that lead from `old` to `new`."""
    renames = renamed_names(old, new)
    changes: list[Change] = []
    for name, value in old.items():
        place = Place.of(name)
        if name in renames:
            target = Place.of(renames[name])
            changes.append(Change("renamed", place, value, target=target))
            changes += diff_values(target, value, new[target.name])
        elif name in new:
            changes += diff_values(place, value, new[name])
        elif value.is_collection:
            changes += diff_values(place, value, value.emptied())
            changes.append(Change("deleted", place, value))
        else:
            changes.append(Change("removed", place, value))
    for name, value in new.items():
        if name in old or name in renames.values():
            continue
        if value.is_collection:
            changes.append(Change("created", Place.of(name), new=value))
            changes += diff_values(Place.of(name), value.emptied(), value)
        else:
            changes.append(Change("added", Place.of(name), new=value))
    return _with_moves(changes)


def renamed_names(old: Data, new: Data) -> dict[str, str]:
    """The new name for each that went, where one came that holds the same, or that and more."""
    fresh = [name for name in new if name not in old]
    renames = {}
    for name in [name for name in old if name not in new]:
        value = old[name]
        equal = (other for other in fresh if new[other] == value)
        grown = (other for other in fresh if _extends(new[other], value))
        if match := next(equal, None) or next(grown, None):
            renames[name] = match
            fresh.remove(match)
    return renames


def _extends(new: Value, old: Value) -> bool:
    return (
        new.kind == old.kind
        and bool(old.items)
        and new.items[: len(old.items)] == old.items
        and new.keys[: len(old.keys)] == old.keys
    )


def diff_values(place: Place, old: Value, new: Value) -> Iterator[Change]:
    """The changes within one value, at any depth. Moves are left as removals and additions."""
    if old == new:
        return
    if old.is_collection and new.is_collection and (old.kind in MAPPINGS) == (new.kind in MAPPINGS):
        if (old.kind, old.text) != (new.kind, new.text):
            yield Change("converted", place, old.emptied(), new.emptied())
        yield from _diff_items(place, old, new)
    else:
        yield Change("changed", place, old, new)


def _diff_items(place: Place, old: Value, new: Value) -> Iterator[Change]:
    if old.keys and old.keys == new.keys:
        for at in compress(count(), map(ne, old.items, new.items)):
            yield from diff_values(place.inside(old, at), old.items[at], new.items[at])
        return
    head, tail = _unchanged_ends(old, new)
    sources = align(old, new)[head : len(new.items) - tail]
    for at in sorted(set(range(head, len(old.items) - tail)).difference(sources)):
        yield _whole_item("removed", place, old, at)
    for at, source in enumerate(sources, head):
        if source is None:
            yield _whole_item("added", place, new, at)
        elif old.keys and old.keys[source] != new.keys[at]:
            target = place.inside(new, at)
            yield Change("renamed", place.inside(old, source), key=old.keys[source], target=target)
        elif old.items[source] != new.items[at]:
            yield from diff_values(place.inside(old, source, at), old.items[source], new.items[at])
    kept = [
        source
        for at, source in enumerate(sources, head)
        if source is not None and (not old.keys or old.keys[source] == new.keys[at])
    ]
    ordered = not {old.kind, new.kind} & {*SETS, "record"}
    if ordered and any(first > second for first, second in pairwise(kept)):
        yield Change("reordered", place)


def _unchanged_ends(old: Value, new: Value) -> tuple[int, int]:
    """How many items at the start and at the end `align` pairs with an equal one in their place."""
    if old.kind not in MAPPINGS:
        return shared_ends(old.items, new.items)
    head, tail = shared_ends(old.keys, new.keys)
    return (
        head if old.items[:head] == new.items[:head] else 0,
        tail if old.items[-tail:] == new.items[-tail:] else 0,
    )


def _whole_item(action: Action, place: Place, holder: Value, at: int) -> Change:
    item, key = holder.items[at], holder.key_at(at)
    inner = place.inside(holder, at) if key else place.at_index(holder, at, place.label)
    old, new = (item, None) if action == "removed" else (None, item)
    return Change(action, inner, old, new, key)


def _with_moves(changes: list[Change]) -> list[Change]:
    """The changes, with an item that left one collection and entered another as one move."""
    if not any(change.action == "removed" for change in changes):
        return changes
    arrivals = queues(
        ((change.key, change.new), at)
        for at, change in enumerate(changes)
        if change.action == "added" and change.place.holder
    )
    result: list[Change | None] = list(changes)
    for at, change in enumerate(changes):
        places = arrivals.get((change.key, change.old)) if change.action == "removed" else None
        if places and change.place.holder not in (None, changes[places[0]].place.holder):
            arrival = places.popleft()
            result[at] = replace(change, action="moved", target=changes[arrival].place)
            result[arrival] = None
    return [change for change in result if change]


def _title(item: Value) -> str:
    """What a person would call a record: its first words and dates, or else its first value."""
    parts = [part for part in item.items[:8] if part.kind in ("str", "date")][:3]
    shown = (quote(shorten(part.text, 40)) if part.kind == "str" else part.text for part in parts)
    return ", ".join(shown) or shorten(show(next(item.scalars(), item)), 40)


def align(old: Value, new: Value) -> Sources:
    """For each item of `new`, its position in `old`, or None if it was added.

    From `["tea", "jam", "call Ann"]` to `["jam", "call Anna", "rice"]` it is `[1, 2, None]`. Equal
    items are paired first, then those that share most of their content, then those that are alike
    and in the same place. The time is linear in the number of items.
    """
    if old.kind in MAPPINGS:
        return _by_key(old, new)
    if old.kind == new.kind == "tuple" and len(old.items) == len(new.items):
        return list(range(len(old.items)))  # in a tuple, position is meaning
    sources = _equal_items(old.items, new.items)
    if None in sources and old.kind not in SETS and (free := unused(sources, len(old.items))):
        if _is_arithmetic(old.items, new.items, len(free)):
            return list(range(len(old.items)))
        if len(free) == sources.count(None) == 1:
            # Only these two can be paired, and their place is the quickest way to tell.
            _pair_by_position(old.items, new.items, sources)
            if None not in sources:
                return sources
        for content_of in (_field_content, _content):
            if free := unused(sources, len(old.items)):
                _pair_by_content(old.items, new.items, sources, free, content_of)
        _pair_by_position(old.items, new.items, sources)
    return sources


def _equal_items(old: Sequence[Value], new: Sequence[Value]) -> Sources:
    """The alignment of only those items that are equal."""
    head, tail = shared_ends(old, new)
    waiting = queues((old[at], at) for at in range(head, len(old) - tail))
    middle = [
        places.popleft() if (places := waiting.get(item)) else None
        for item in new[head : len(new) - tail]
    ]
    return [*range(head), *middle, *range(len(old) - tail, len(old))]


def _by_key(old: Value, new: Value) -> Sources:
    """The alignment of a mapping, where a value that passes to a new key is a rename."""
    sources = _equal_items(old.keys, new.keys)
    if None in sources and (free := unused(sources, len(old.keys))):
        gone = queues((old.items[at], at) for at in free)
        times = Counter(old.items)
        for at in _unpaired(sources):
            places = gone.get(new.items[at])
            if places and (
                times[new.items[at]] == 1
                or alike(old.keys[places[0]], new.keys[at])
                or (len(places) == 1 and len({item.kind for item in times}) > 1)  # a record's field
            ):
                sources[at] = places.popleft()
    return sources


def _is_arithmetic(old: Sequence[Value], new: Sequence[Value], unmatched: int) -> bool:
    """Whether many items changed in one number each, so that a match of values is only chance."""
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
    content_of: Callable[[Value], Set[Hashable]],
) -> None:
    """Pairs items that share most of their content, some of which no other old item has."""
    contents = {at: content_of(old[at]) for at in free}
    if len(free) == 1 and all(
        contents[free[0]].isdisjoint(content_of(new[at])) for at in _unpaired(sources)
    ):
        return  # without a look at all the other items
    seen = Counter(
        piece for at, item in enumerate(old) for piece in contents.get(at) or content_of(item)
    )
    owner = {piece: at for at in free for piece in contents[at] if seen[piece] == 1}
    for at in _unpaired(sources):
        mine = content_of(new[at])
        owners = {owner[piece] for piece in mine if piece in owner} & contents.keys()
        best = max(sorted(owners), key=lambda place: len(contents[place] & mine), default=None)
        if best is not None and 2 * len(contents[best] & mine) >= len(contents[best]):
            sources[at] = best
            del contents[best]


def _pair_by_position(old: Sequence[Value], new: Sequence[Value], sources: Sources) -> None:
    """Pairs an item with the one that followed its predecessor, if the two are alike."""
    free = set(unused(sources, len(old)))
    previous = -1
    for at in _unpaired(sources):
        if at and (source := sources[at - 1]) is not None:
            previous = source
        place = previous + 1
        if place in free and alike(old[place], new[at]):
            free.remove(place)
            sources[at] = place
        elif len(old) == len(new):
            previous = place


def _unpaired(sources: Sources) -> Iterator[int]:
    """The positions of the new items that come from no old one."""
    return compress(count(), map(is_, sources, repeat(None)))


def alike(old: Value, new: Value) -> bool:
    """Whether `new` could be a correction of `old`, and not another thing altogether."""
    if old.is_collection or new.is_collection:
        return bool(_content(old) & _content(new)) or (old.keys == new.keys and len(old.items) <= 1)
    if old.kind != "str" or new.kind != "str":
        return (old.kind == "str") == (new.kind == "str") or old.text == new.text
    first, second = sorted((old.text.casefold(), new.text.casefold()), key=len)
    return first in second or first.startswith(second[: len(second) // 2 + 1])


def _content(item: Value) -> set[str]:
    return {part.text.strip().casefold() for part in item.scalars()}


def _field_content(item: Value) -> set[tuple[Value | int, Value]]:
    return set(zip(item.keys or range(len(item.items)), item.items, strict=True))


def queues(pairs: Iterable[tuple[_Key, _Item]]) -> dict[_Key, deque[_Item]]:
    """The items under each key, in order, so that equal things are paired first with first."""
    found: defaultdict[_Key, deque[_Item]] = defaultdict(deque)
    for key, item in pairs:
        found[key].append(item)
    return found


def unused(sources: Sources, size: int) -> list[int]:
    """The positions among `size` old items that no new item comes from."""
    return sorted(set(range(size)).difference(sources))


def shared_ends(old: Sequence[object], new: Sequence[object]) -> tuple[int, int]:
    """How many items are the same at the start, and then at the end."""
    shorter = min(len(old), len(new))
    head = next(compress(count(), map(ne, old, new)), shorter)
    tail = next(compress(count(), map(ne, reversed(old), reversed(new))), shorter)
    return head, min(tail, shorter - head)
