"""Two sets of changes to one state of the data, as one."""

from collections import defaultdict

from selfmod.errors import SelfmodError
from selfmod.source.align import align
from selfmod.source.values import MAPPINGS, SETS, Data, Value


class Conflict(SelfmodError):
    """Both sides changed one fact, differently."""


def merge_data(base: Data, mine: Data, theirs: Data) -> Data:
    merged = {
        name: _merge(name, base.get(name), mine.get(name), theirs.get(name))
        for name in theirs | mine
    }
    return {name: value for name, value in merged.items() if value}


def _merge(name: str, base: Value | None, mine: Value | None, theirs: Value | None) -> Value | None:
    if base in (mine, theirs):
        return theirs if mine == base else mine
    if mine and theirs and mine.is_collection and mine.emptied() == theirs.emptied():
        base = base or mine.emptied()
        if base.emptied() == mine.emptied():
            merge = _mappings if base.kind in MAPPINGS else _sequences
            return merge(name, base, mine, theirs)
    if mine == theirs:
        return mine
    raise Conflict(f"`{name}` was changed in another way meanwhile.")


def _mappings(name: str, base: Value, mine: Value, theirs: Value) -> Value:
    sides = base.entries(), mine.entries(), theirs.entries()
    merged = {key: _merge(name, *(side.get(key) for side in sides)) for key in sides[2] | sides[1]}
    kept = {key: value for key, value in merged.items() if value}
    return base._replace(keys=tuple(kept), items=tuple(kept.values()))


def _sequences(name: str, base: Value, mine: Value, theirs: Value) -> Value:
    """In their order. Each of my additions goes before the item that it preceded, or last."""
    my_sources, their_sources = align(base, mine), align(base, theirs)
    my_items = dict(zip(my_sources, mine.items, strict=True))
    their_items = dict(zip(their_sources, theirs.items, strict=True))
    merged = {
        at: _merge(name, item, my_items.get(at), their_items.get(at))
        for at, item in enumerate(base.items)
    }
    before: defaultdict[int | None, list[Value]] = defaultdict(list)
    following = None
    for source, item in zip(reversed(my_sources), reversed(mine.items), strict=True):
        if source is None:
            before[following].append(item)
        elif source in their_items:
            following = source
    items: list[Value | None] = []
    for source, item in zip(their_sources, theirs.items, strict=True):
        items += [item] if source is None else [*reversed(before[source]), merged[source]]
    kept = [item for item in [*items, *reversed(before[None])] if item]
    return base._replace(items=tuple(sorted(set(kept)) if base.kind in SETS else kept))
