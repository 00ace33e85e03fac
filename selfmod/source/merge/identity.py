"""Which fact is which from one version to the next. Equal facts need not be the same one.

Nothing in the file identifies a fact, so ids are worked out by following the data through its
versions:

    base = Facts.of(data)                 every fact gets an id
    mine = base.then(new_data, "mine")    one that was changed or moved keeps it

So a merge can tell `"milk"` that stayed from `"milk"` that was bought and then listed again, and
can apply a correction to an item that the other side has moved.
"""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from selfmod.source.diff.facts import Sources, align, alike, queues, renamed_names, unused
from selfmod.source.values import MAPPINGS, Data, Value

_MOST_COMPARED = 50  # records that left or arrived, each of which is compared with each


class Coincident(NamedTuple):
    """The id of an item that came as unrelated facts went. In two copies it may be two events."""

    number: int


@dataclass(slots=True, eq=False)
class Fact:
    """A value with an id that it keeps through changes and moves."""

    id: Hashable
    value: Value
    followed_parts: tuple["Fact", ...] | None = None  # None until one of them changes

    @property
    def parts(self) -> tuple["Fact", ...]:
        """The facts that are its items."""
        if self.followed_parts is not None:
            return self.followed_parts
        return tuple(Fact((self.id, at), item) for at, item in enumerate(self.value.items))

    def entries(self) -> dict[Value, "Fact"]:
        return dict(zip(self.value.keys, self.parts, strict=True))

    def holding(self, parts: list["Fact"], keys: tuple[Value, ...] = ()) -> "Fact":
        """The same fact with other items."""
        value = self.value._replace(items=tuple(part.value for part in parts), keys=keys)
        return Fact(self.id, value, tuple(parts))


def is_same(one: Fact | None, other: Fact | None) -> bool:
    """Whether they are equal, and not only by having been removed and added again."""
    if one is other or one is None or other is None:
        return one is other
    if one.id != other.id or one.value != other.value:
        return False
    is_untouched = one.followed_parts is other.followed_parts
    return is_untouched or all(map(is_same, one.parts, other.parts))


@dataclass(frozen=True)
class Facts:
    """The data of one version. `moved` counts, by id, how often an item changed collection."""

    named: dict[str, Fact]
    moved: Counter[Hashable] = field(default_factory=Counter)

    @classmethod
    def of(cls, data: Data) -> "Facts":
        """The facts of a first version."""
        return cls({name: Fact(name, value) for name, value in data.items()})

    @property
    def data(self) -> Data:
        return {name: fact.value for name, fact in self.named.items()}

    def is_same(self, other: "Facts") -> bool:
        names = self.named.keys() | other.named.keys()
        return all(is_same(self.named.get(name), other.named.get(name)) for name in names)

    def then(self, data: Data, version: Hashable) -> "Facts":
        """These facts in the next version, which holds `data`. `version` goes into new ids."""
        step, old = _Step(), dict(self.named)
        for name, new_name in renamed_names(self.data, data).items():
            old[new_name] = old.pop(name)
        named = {name: step.entry(name, old.pop(name, None), data[name]) for name in data}
        for fact in old.values():
            step.drop_entry(fact)
        return Facts(named, self.moved + step.finish(version, self.moved))


class _Step:
    """Follows the facts into one version. Arrivals get ids last, once all that left is known."""

    def __init__(self) -> None:
        self._gone: set[Hashable] = set()
        self._left: list[Fact] = []  # of those, the items of lists and sets
        self._dropped: list[Fact] = []  # and the entries of dicts and records
        self._shrunk: set[Hashable] = set()  # the collections that items left
        self._arrived: list[Fact] = []  # each with the id of its holder, for now
        self._entered: list[Fact] = []  # values under a new name or key

    def entry(self, place: Hashable, old: Fact | None, value: Value) -> Fact:
        """The fact under a name or key. `place` is its id if it is new."""
        if old:
            return self._follow(old, value)
        if value.is_collection:
            return self._follow(Fact(place, value.emptied(), ()), value)
        self._entered.append(Fact(place, value))
        return self._entered[-1]

    def drop_entry(self, fact: Fact) -> None:
        self._gone.add(fact.id)
        self._dropped.append(fact)
        for part in fact.parts:
            (self.drop_entry if fact.value.kind in MAPPINGS else self._drop_item)(part)

    def _drop_item(self, fact: Fact) -> None:
        self._gone.add(fact.id)
        self._left.append(fact)

    def _follow(self, old: Fact, value: Value) -> Fact:
        """The old fact with a new value, and its parts followed likewise."""
        if old.value is value or old.value == value:
            return old
        if (old.value.kind in MAPPINGS) != (value.kind in MAPPINGS):
            self.drop_entry(old)
            old = Fact(old.id, value.emptied(), ())
        follow = self._entries if value.kind in MAPPINGS else self._items
        return Fact(old.id, value, tuple(follow(old, value)))

    def _entries(self, old: Fact, value: Value) -> Iterator[Fact]:
        before = old.entries()
        for key, item in value.entries().items():
            yield self.entry((old.id, key), before.pop(key, None), item)
        for fact in before.values():
            self.drop_entry(fact)

    def _items(self, old: Fact, value: Value) -> Iterator[Fact]:
        before, sources = old.parts, _sources(old.value, value)
        for at in unused(sources, len(before)):
            self._drop_item(before[at])
            self._shrunk.add(old.id)
        for item, source in zip(value.items, sources, strict=True):
            if source is None:
                self._arrived.append(Fact(old.id, item))
            yield self._arrived[-1] if source is None else self._follow(before[source], item)

    def finish(self, version: Hashable, moved: Counter[Hashable]) -> Counter[Hashable]:
        """Gives ids to what arrived, and returns the ids that moved.

        What takes the place of some facts is named after them, and not after its version: two
        copies that each remove one fact and add an equal thing have recorded one event.
        """
        moves = self._moves()
        for new, old in moves.items():
            new.id, new.followed_parts = old.id, self._follow(old, new.value).followed_parts
        event = hash(frozenset((key, moved[key]) for key in self._gone)) if self._gone else version
        seen: Counter[Hashable] = Counter()
        unrelated = self._unrelated([fact for fact in self._arrived if fact not in moves])
        for fact in (*self._arrived, *self._entered):
            if fact not in moves:
                seen[place := (fact.id, fact.value)] += 1
                number = hash((event, place, seen[place]))
                fact.id = Coincident(number) if fact in unrelated else number
        return Counter(old.id for old in moves.values())

    def _unrelated(self, arrived: list[Fact]) -> set[Fact]:
        """The arrivals that share neither a collection nor a word with anything that went."""
        if not (arrived and self._gone):
            return set()
        went = {word for fact in (*self._left, *self._dropped) for word in _words(fact.value)}
        elsewhere = (fact for fact in arrived if fact.id not in self._shrunk)
        return {fact for fact in elsewhere if went.isdisjoint(_words(fact.value))}

    def _moves(self) -> dict[Fact, Fact]:
        """For each item that came out of another collection, what it was there."""
        waiting = queues((fact.value, fact) for fact in self._left)
        moves = {
            new: waiting[new.value].popleft() for new in self._arrived if waiting.get(new.value)
        }
        left = [old for equals in waiting.values() for old in equals if old.value.keys]
        arrived = [new for new in self._arrived if new.value.keys and new not in moves]
        for new in arrived if max(len(left), len(arrived)) <= _MOST_COMPARED else ():
            if old := next((old for old in left if _is_amended(old.value, new.value)), None):
                left.remove(old)
                moves[new] = old
        return moves


def _words(value: Value) -> Iterator[str]:
    return (word for part in value.scalars() for word in part.text.casefold().split())


def _sources(old: Value, new: Value) -> Sources:
    """A stricter `align`: taking a new record for an old one would mix their fields."""
    sources = align(old, new)
    common: Counter[Value] | None = None
    for at, source in enumerate(sources):
        if source is None or old.kind == "tuple" or old.items[source] == new.items[at]:
            continue
        if old.items[source].keys:
            common = common or Counter(part for item in old.items for part in item.scalars())
            if not _is_one_record(old.items[source], new.items[at], common):
                sources[at] = None
    if old.kind == "list" and unused(sources, len(old.items)):
        _drop_the_first_of_equals(old, new, sources)
    return sources


def _drop_the_first_of_equals(old: Value, new: Value, sources: Sources) -> None:
    """Realigns so that of equal neighbours it is the first that went, as with `remove`.

    The files cannot tell which it was. The first is also the one that another copy may have
    removed, so the doubt never costs a fact.
    """
    position = {source: at for at, source in enumerate(sources) if source is not None}
    for item, run in groupby(range(len(old.items)), old.items.__getitem__):
        equals = [at for at in run if at not in position or new.items[position[at]] == item]
        kept = [position[at] for at in equals if at in position]
        for at, source in zip(reversed(kept), reversed(equals), strict=False):
            sources[at] = source


def _kept_fields(old: Value, new: Value) -> list[Value]:
    fields = new.entries() if new.keys else {}
    return [item for key, item in old.entries().items() if fields.get(key) == item]


def _is_one_record(old: Value, new: Value, common: Counter[Value]) -> bool:
    """Whether most fields agree, or half that say something, or a text that no other record has.

    A text that was only reworded counts as agreeing.
    """
    kept, fields = _kept_fields(old, new), new.entries() if new.keys else {}
    kept += [
        item
        for key, item in old.entries().items()
        if item.kind == "str" and fields.get(key, item) != item and alike(item, fields[key])
    ]
    telling = any(item.kind != "bool" and not item.is_blank for item in kept)
    return 2 * len(kept) + telling > len(old.keys) or any(
        item.kind == "str" and common[item] == 1 for item in kept
    )


def _is_amended(old: Value, new: Value) -> bool:
    """Whether all of the old record's texts are there, and all of its other fields but one."""
    kept = _kept_fields(old, new)
    texts, kept_texts = (
        [item for item in items if item.kind == "str" and item.text] for items in (old.items, kept)
    )
    return bool(texts) and texts == kept_texts and len(kept) + 1 >= len(old.keys)
