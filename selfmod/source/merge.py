"""Two sets of changes to one value, as one."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from selfmod.errors import SelfmodError
from selfmod.source.align import align
from selfmod.source.diff import Place
from selfmod.source.render import show
from selfmod.source.values import MAPPINGS, SETS, Value

Side = Literal["mine", "theirs"]
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Clash:
    """Both sides changed one thing, differently. A side that removed it has None."""

    label: str
    mine: str | None
    theirs: str | None


Choose = Callable[[Clash], Side]


class Conflict(SelfmodError):
    pass


def refuse(clash: Clash) -> Side:
    raise Conflict(f"`{clash.label}` was changed in another way meanwhile.")


def merge_named(
    name: str, base: Value | None, mine: Value | None, theirs: Value | None, choose: Choose
) -> Value | None:
    """A whole collection that one side deleted stays for what the other added to it."""
    if base and base.kind in ("list", "set", "dict") and bool(mine) != bool(theirs):
        empty = base.emptied()
        merged = _merge(Place.of(name), base, mine or empty, theirs or empty, choose)
        return None if merged == empty else merged
    return _merge(Place.of(name), base, mine, theirs, choose)


def _merge(
    place: Place, base: Value | None, mine: Value | None, theirs: Value | None, choose: Choose
) -> Value | None:
    if base in (mine, theirs):
        return theirs if mine == base else mine
    if mine and theirs and mine.is_collection and mine.emptied() == theirs.emptied():
        start = base or mine.emptied()
        if start.emptied() == mine.emptied() and _merges_by_item(start, mine, theirs):
            merge = _mappings if start.kind in MAPPINGS else _sequences
            return merge(place, start, mine, theirs, choose)
    if mine == theirs:
        return mine
    shown = (show(value) if value else None for value in (mine, theirs))
    return mine if choose(Clash(place.label, *shown)) == "mine" else theirs


def _merges_by_item(base: Value, mine: Value, theirs: Value) -> bool:
    """A tuple's length is part of its meaning."""
    return base.kind != "tuple" or len(base.items) == len(mine.items) == len(theirs.items)


def _mappings(place: Place, base: Value, mine: Value, theirs: Value, choose: Choose) -> Value:
    old, my, their = base.entries(), mine.entries(), theirs.entries()
    kept = {}
    for key in interleave(base.keys, mine.keys, theirs.keys):
        sides = old.get(key), my.get(key), their.get(key)
        entry = base._replace(keys=(key,), items=(sides[1] or their[key],))
        if value := _merge(place.inside(entry, 0), *sides, choose):
            kept[key] = value
    return base._replace(keys=tuple(kept), items=tuple(kept.values()))


def _sequences(place: Place, base: Value, mine: Value, theirs: Value, choose: Choose) -> Value:
    my, their = _by_origin(base, mine, "mine"), _by_origin(base, theirs, "theirs")
    _drop_repeated_words(base, my, their)
    items = []
    for key in interleave(range(len(base.items)), list(my), list(their)):
        old, first, second = (
            base.items[key] if isinstance(key, int) else None,
            my.get(key),
            their.get(key),
        )
        if old in (first, second):
            items.append(second if first == old else first)
        else:
            assert isinstance(key, int)
            items.append(_merge(place.inside(base, key), old, first, second, choose))
    kept = [item for item in items if item]
    return base._replace(items=tuple(sorted(set(kept)) if base.kind in SETS else kept))


def _by_origin(base: Value, side: Value, name: Side) -> dict[Hashable, Value]:
    """Each item under its position in the base, or under a key of its own if it is new."""
    return {
        (name, at) if source is None else source: side.items[at]
        for at, source in enumerate(align(base, side))
    }


def _drop_repeated_words(
    base: Value, mine: dict[Hashable, Value], theirs: dict[Hashable, Value]
) -> None:
    """ "milk" from both sides is one fact. Two equal records or numbers may be two events."""
    added = Counter(item for key, item in theirs.items() if not isinstance(key, int))
    for key, item in list(mine.items()):
        is_repeat = not isinstance(key, int) and item.kind == "str" and added[item] > 0
        if is_repeat and item not in base.items:
            added[item] -= 1
            del mine[key]


def interleave(base: Sequence[Key], mine: Sequence[Key], theirs: Sequence[Key]) -> list[Key]:
    """The keys of both sides in their order, or in mine if only I changed it.

    A key that only the other side has goes before the key that it preceded there, or last.
    """
    shared = set(mine).intersection(theirs)
    known = shared.intersection(base)
    old, my, their = ([key for key in side if key in known] for side in (base, mine, theirs))
    leading, other = (mine, theirs) if my != old == their else (theirs, mine)
    before: defaultdict[Key | None, list[Key]] = defaultdict(list)
    following = None
    for key in reversed(other):
        if key in shared:
            following = key
        else:
            before[following].append(key)
    keys = [each for key in leading for each in (*reversed(before.get(key, [])), key)]
    return [*keys, *reversed(before[None])]
