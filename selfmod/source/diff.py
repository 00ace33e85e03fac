"""What changed between two states of the data, fact by fact."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, NamedTuple

from selfmod.source.align import align, unused
from selfmod.source.render import quote, show
from selfmod.source.values import MAPPINGS, SETS, Data, Value
from selfmod.text import shorten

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
    """`label` is for people, `path` is Python, and `pattern` is alike for one field of all records.

    `among` is the number of those records. `holder` is the collection around it, of `size` items.
    """

    name: str
    label: str
    path: str
    pattern: str
    among: int = 1
    holder: "Place | None" = None
    size: int = 1

    @classmethod
    def of(cls, name: str) -> "Place":
        return cls(name, name, name, name)

    def inside(self, holder: Value, at: int, position: int | None = None) -> "Place":
        """The place of `holder`'s item `at`, which now stands at `position`."""
        size = len(holder.items)
        if holder.kind not in MAPPINGS:
            index = at if position is None else position
            path = self.path if holder.kind in SETS else f"{self.path}[{index}]"
            item = holder.items[at]
            label = f"{self.label} ({_title(item)})" if item.is_collection else self.label
            return Place(self.name, label, path, f"{self.pattern}[*]", size, self, size)
        key = holder.keys[at]
        step = f".{key.text.lstrip('.')}" if holder.kind == "record" else f"[{show(key)}]"
        if holder.kind == "record" or self.pattern.endswith("[*]") or self.among > size:
            pattern, among = self.pattern + step, self.among
        else:
            pattern, among = f"{self.pattern}[*]", size
        return Place(self.name, self.label + step, self.path + step, pattern, among, self, size)


@dataclass(frozen=True)
class Change:
    action: Action
    place: Place
    old: Value | None = None
    new: Value | None = None
    key: Value | None = None  # of an entry that came, went or was renamed
    target: Place | None = None  # of a move or a rename

    @property
    def loses(self) -> bool:
        if self.action == "changed" and self.old and self.new:
            if self.old.is_long_text and self.new.kind == "str":
                return self.old.text not in self.new.text
            return not (self.new.is_collection and self.old in self.new.items)
        if self.action == "renamed":
            return self.key is not None
        return self.action in ("removed", "deleted")


def diff_data(old: Data, new: Data) -> list[Change]:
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
    """A name that went and one that came, holding the same value or the same and more."""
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
    if old == new:
        return
    if old.is_collection and new.is_collection and (old.kind in MAPPINGS) == (new.kind in MAPPINGS):
        if (old.kind, old.text) != (new.kind, new.text):
            yield Change("converted", place, old.emptied(), new.emptied())
        yield from _diff_items(place, old, new)
    else:
        yield Change("changed", place, old, new)


def _diff_items(place: Place, old: Value, new: Value) -> Iterator[Change]:
    sources = align(old, new)
    for at in unused(sources, len(old.items)):
        yield _whole_item("removed", place, old, at)
    for at, source in enumerate(sources):
        if source is None:
            yield _whole_item("added", place, new, at)
        elif old.keys and old.keys[source] != new.keys[at]:
            target = place.inside(new, at)
            yield Change("renamed", place.inside(old, source), key=old.keys[source], target=target)
        elif old.items[source] != new.items[at]:
            yield from diff_values(place.inside(old, source, at), old.items[source], new.items[at])
    kept = [
        source
        for at, source in enumerate(sources)
        if source is not None and (not old.keys or old.keys[source] == new.keys[at])
    ]
    ordered = not {old.kind, new.kind} & {*SETS, "record"}
    if ordered and any(first > second for first, second in pairwise(kept)):
        yield Change("reordered", place)


def _whole_item(action: Action, place: Place, holder: Value, at: int) -> Change:
    inner, item = place.inside(holder, at), holder.items[at]
    key = holder.keys[at] if holder.keys else None
    if key is None:
        inner = inner._replace(label=place.label)
    old, new = (item, None) if action == "removed" else (None, item)
    return Change(action, inner, old, new, key)


def _with_moves(changes: list[Change]) -> list[Change]:
    arrivals: defaultdict[tuple[Value | None, Value | None], deque[int]] = defaultdict(deque)
    for at, change in enumerate(changes):
        if change.action == "added" and change.place.holder:
            arrivals[change.key, change.new].append(at)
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
