"""Two sets of changes to one value, as one."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from selfmod.errors import SelfmodError
from selfmod.source.diff import Place
from selfmod.source.render import show
from selfmod.source.trail import Trail
from selfmod.source.values import MAPPINGS, SETS, Value

Side = Literal["mine", "theirs"]
LINE = "line"  # the kind of a line of instructions: whatever takes its place is a change to it
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Clash:
    """Both sides changed one thing, differently. A side that removed it has None."""

    label: str
    mine: str | None
    theirs: str | None


@dataclass(frozen=True)
class Terms:
    """Who settles a clash, and what is known of each side's way from the base.

    Where `choose` answers None, a fact stays as it was in the base.
    """

    choose: Callable[[Clash], Side | None]
    mine: Trail = field(default_factory=Trail)
    theirs: Trail = field(default_factory=Trail)


class Conflict(SelfmodError):
    pass


def refuse(clash: Clash) -> Side:
    raise Conflict(f"`{clash.label}` was changed in another way meanwhile.")


def merge_named(
    name: str, base: Value | None, mine: Value | None, theirs: Value | None, terms: Terms
) -> Value | None:
    """A whole collection that one side deleted stays for what the other added to it."""
    if base and base.kind in ("list", "set", "dict") and bool(mine) != bool(theirs):
        empty = base.emptied()
        merged = _merge(Place.of(name), base, mine or empty, theirs or empty, terms)
        return None if merged == empty else merged
    return _merge(Place.of(name), base, mine, theirs, terms)


def _merge(
    place: Place, base: Value | None, mine: Value | None, theirs: Value | None, terms: Terms
) -> Value | None:
    if base in (mine, theirs):
        return theirs if mine == base else mine
    if mine and theirs and mine.is_collection and mine.emptied() == theirs.emptied():
        start = base or mine.emptied()
        if start.emptied() == mine.emptied() and _merges_by_item(start, mine, theirs):
            merge = _mappings if start.kind in MAPPINGS else _sequences
            return merge(place, start, mine, theirs, terms)
    if mine == theirs:
        return mine
    shown = (show(value) if value else None for value in (mine, theirs))
    return {"mine": mine, "theirs": theirs, None: base}[terms.choose(Clash(place.label, *shown))]


def _merges_by_item(base: Value, mine: Value, theirs: Value) -> bool:
    """A tuple's length is part of its meaning."""
    return base.kind != "tuple" or len(base.items) == len(mine.items) == len(theirs.items)


def _mappings(place: Place, base: Value, mine: Value, theirs: Value, terms: Terms) -> Value:
    old, my, their = base.entries(), mine.entries(), theirs.entries()
    kept = {}
    for key in interleave(base.keys, mine.keys, theirs.keys):
        sides = old.get(key), my.get(key), their.get(key)
        entry = base._replace(keys=(key,), items=(sides[1] or their[key],))
        if value := _merge(place.inside(entry, 0), *sides, terms):
            kept[key] = value
    return base._replace(keys=tuple(kept), items=tuple(kept.values()))


def _sequences(place: Place, base: Value, mine: Value, theirs: Value, terms: Terms) -> Value:
    their = _by_origin(base, theirs, "theirs", terms.theirs)
    my = _sharing_new_words(base, _by_origin(base, mine, "mine", terms.mine), their)
    items = []
    for key in interleave(range(len(base.items)), list(my), list(their)):
        first, second = my.get(key), their.get(key)
        if not isinstance(key, int):
            items.append(first or second)
        elif base.items[key] in (first, second):
            items.append(second if first == base.items[key] else first)
        else:
            items.append(_merge(place.inside(base, key), base.items[key], first, second, terms))
    kept = [item for item in items if item]
    return base._replace(items=tuple(sorted(set(kept)) if base.kind in SETS else kept))


def _by_origin(base: Value, side: Value, name: Side, trail: Trail) -> dict[Hashable, Value]:
    """Each item under its position in the base, or under a key of its own if it is new."""
    return {
        (name, at) if source is None else source: side.items[at]
        for at, source in enumerate(trail.origins(base, side))
    }


def _sharing_new_words(
    base: Value, mine: dict[Hashable, Value], theirs: dict[Hashable, Value]
) -> dict[Hashable, Value]:
    """A word that both sides added is one fact. Two equal records or numbers may be two events."""
    added: defaultdict[Value, deque[Hashable]] = defaultdict(deque)
    known = {item for key, item in theirs.items() if isinstance(key, int)}
    for key, item in theirs.items():
        if not isinstance(key, int) and item.kind in ("str", LINE) and item not in known:
            added[item].append(key)
    return {
        added[item].popleft() if not isinstance(key, int) and added.get(item) else key: item
        for key, item in mine.items()
    }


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
