"""Merging two sets of changes to the same facts. What is in doubt is asked, or kept and named.

`merge_facts` takes the facts of a base and of two versions made from it, with the ids that
`identity` gives them:

    base      ["tea", "jam"]             rent = 900
    mine      ["tea", "jam", "rice"]     rent = 950
    theirs    ["jam"]                    rent = 920
    merged    ["jam", "rice"]            a Clash, which `MergeRules.choose` settles

Lists and sets merge item by item, and dicts and records key by key.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from itertools import compress
from typing import Literal, NamedTuple, TypeVar

from selfmod.errors import SelfmodError
from selfmod.source.diff.facts import Place, queues
from selfmod.source.merge.identity import Coincident, Fact, Facts, is_same
from selfmod.source.values import MAPPINGS, NUMBERS, SETS, Value, show
from selfmod.text import count, shorten

Side = Literal["mine", "theirs", "both"]
LINE = "line"  # the kind of a line of instructions: whatever takes its place is a change to it
Key = TypeVar("Key", bound=Hashable)
Default = tuple[str, str, str]  # a class, one of its fields, and the default as `show` writes it
Sides = tuple[Facts, Facts, Facts]  # the base, mine and theirs
Correction = Callable[[Sides], Sides]
_MOST_NOTES = 10
_ID = Value("str", "id")


@dataclass(frozen=True)
class Clash:
    """One thing that both sides changed, as each has it. A side that removed it has None.

    `both` is the result of making one change after the other, where that has a meaning.
    """

    label: str
    mine: str | None
    theirs: str | None
    both: str | None = None


@dataclass(frozen=True)
class MergeRules:
    """The rules of one merge: who settles a clash, and how the two sides are related.

    Where `choose` answers None, a fact stays as it was in the base. If the sides `overlap`, one
    change may have reached both, so equal changes count once. If they are `apart`, as two copies
    are, a change that may have been made twice is a clash. A `correction` puts right what the
    versions alone do not show, such as that both sides imported the same rows.
    """

    choose: Callable[[Clash], Side | None]
    overlap: bool = False
    apart: bool = False
    correction: Correction | None = None
    remarks: dict[str, None] = field(default_factory=dict)  # on what was settled without asking

    def notes(self) -> tuple[str, ...]:
        """The first few remarks, for the user."""
        more = len(self.remarks) - _MOST_NOTES
        rest = [f"And {count(more, 'more case')} like these."] if more > 0 else []
        return (*list(self.remarks)[:_MOST_NOTES], *rest)


class Conflict(SelfmodError):
    """A clash that nobody is there to settle."""


def refuse(clash: Clash) -> Side:
    """The `MergeRules.choose` that settles nothing, and raises Conflict."""
    raise Conflict(f"`{clash.label}` was changed meanwhile too.")


def merge_facts(
    base: Facts, mine: Facts, theirs: Facts, terms: MergeRules, defaults: Collection[Default] = ()
) -> Facts:
    """The facts with both sides' changes. `defaults` are those of the program's classes."""
    merger = _Merger(terms, defaults)
    base, mine, theirs = merger.corrected((base, mine, theirs))
    mine, theirs = merger.settle_moves(base, mine, theirs)
    merged = {
        name: merger.named(name, *(side.named.get(name) for side in (base, mine, theirs)))
        for name in theirs.named | mine.named
    }
    return Facts({name: fact for name, fact in merged.items() if fact}, mine.moved | theirs.moved)


def merge_lines(name: str, base: Value, mine: Value, theirs: Value, terms: MergeRules) -> Value:
    """The merged lines of instructions, which mean the same however often they are given."""
    start = Facts.of({name: base})
    sides = start.then({name: mine}, "mine"), start.then({name: theirs}, "theirs")
    return merge_facts(start, *sides, MergeRules(terms.choose, overlap=True)).data[name]


class _Location(NamedTuple):
    """An item of a list or set, and where it is. `path` tells its holder from any other."""

    fact: Fact
    path: tuple[Hashable, ...]
    holder: Place


class _Merger:
    """One merge of facts, from the names down."""

    def __init__(self, terms: MergeRules, defaults: Collection[Default]) -> None:
        self._terms, self._defaults = terms, defaults
        self._moved: Collection[Hashable] = ()
        self._unplaced: Collection[Hashable] = ()  # items that never had a place in the base
        self._shared: dict[int, tuple[Value, set[tuple[Value, Value]]]] = {}  # by id of the holder

    def corrected(self, sides: Sides) -> Sides:
        """The sides as `MergeRules.correction` has them."""
        if not self._terms.correction:
            return sides
        corrected = self._terms.correction(sides)
        old, new = (
            {part.id for fact in base.named.values() for part in fact.parts}
            for base in (sides[0], corrected[0])
        )
        self._unplaced = new - old
        return corrected

    def settle_moves(self, base: Facts, mine: Facts, theirs: Facts) -> tuple[Facts, Facts]:
        """Both sides, with each moved item in one collection at most, and both changes to it."""
        moved = self._moved = base.moved | mine.moved | theirs.moved
        old, my, their = (dict(_locate(side, moved)) for side in (base, mine, theirs))
        my_edits: dict[Hashable, Fact | None] = {}
        their_edits: dict[Hashable, Fact | None] = {}
        for key in my | their:
            start, first, second = old.get(key), my.get(key), their.get(key)
            paths = {side.path if side else None for side in (first, second)}
            targets = paths - {start.path if start else None}
            if len(targets) == 2:
                fates = (side and f"moved to {side.holder.label}" for side in (first, second))
                found = start or my[key]
                label = f"{found.holder.label}: {_brief(found.fact.value)}"
                loser = my_edits if self._ask(label, *fates) == "theirs" else their_edits
                loser[key] = None
            elif targets and start and first and second:
                place = start.holder.inside(Value.list_of([start.fact.value]), 0)
                merged = self._merge(place, start.fact, first.fact, second.fact)
                for side, edits in ((first, my_edits), (second, their_edits)):
                    wanted = start.fact if side.path == start.path else merged
                    edits |= {} if is_same(side.fact, wanted) else {key: wanted}
        return _edited(mine, my_edits), _edited(theirs, their_edits)

    def named(
        self, name: str, base: Fact | None, mine: Fact | None, theirs: Fact | None
    ) -> Fact | None:
        """One name, merged. A collection that one side deleted stays for what the other added."""
        if base and base.value.kind in ("list", "set", "dict") and bool(mine) != bool(theirs):
            empty = base.holding([])
            merged = self._merge(Place.of(name), base, mine or empty, theirs or empty)
            return None if merged and merged.value == empty.value else merged
        return self._merge(Place.of(name), base, mine, theirs)

    def _merge(
        self,
        place: Place,
        base: Fact | None,
        mine: Fact | None,
        theirs: Fact | None,
        holders: Sequence[Value] = (),
    ) -> Fact | None:
        """One fact merged, or None if it goes. `holders` are both sides' collections around it."""
        if is_same(base, mine) or is_same(base, theirs):
            return theirs if is_same(base, mine) else mine
        if not (mine and theirs):
            kept = mine or theirs
            if not kept:
                return None
            if base and self._only_gains_defaults(base, kept, holders):
                self._remark(f"{place.label} goes, with a field that all records were given.")
                return None
            return self._settle(place, base, mine, theirs)
        start = base or mine.holding([])
        if _merges_by_part(start.value, mine.value, theirs.value):
            merge = self._entries if start.value.kind in MAPPINGS else self._items
            return merge(place, start, mine, theirs)
        both = None
        if base or mine.id != theirs.id:  # else it is one new fact that reached both
            both = _one_after_the_other(base.value if base else None, mine.value, theirs.value)
        if mine.value != theirs.value:
            return self._settle(place, base, mine, theirs, both)
        # A new number is a count only among counts. In a record it is a field that both filled in.
        may_count = base or all(map(_is_tally, holders))
        if both and both != mine.value and may_count and not self._terms.overlap:
            return self._settle(place, base, mine, theirs, both)
        if base and base.value != mine.value:
            self._remark(f"{place.label} became {_brief(mine.value)} twice, which counts once.")
        return theirs

    def _settle(
        self,
        place: Place,
        base: Fact | None,
        mine: Fact | None,
        theirs: Fact | None,
        both: Value | None = None,
    ) -> Fact | None:
        """The side that is chosen in a clash."""
        values = mine and mine.value, theirs and theirs.value, both
        side = self._ask(place.label, *(show(value) if value else None for value in values))
        if side == "both" and mine and both:
            return Fact(mine.id, both)
        return base if side is None else mine if side == "mine" else theirs

    def _ask(
        self, label: str, mine: str | None, theirs: str | None, both: str | None = None
    ) -> Side | None:
        return self._terms.choose(Clash(label, mine, theirs, both))

    def _remark(self, text: str) -> None:
        self._terms.remarks[text] = None

    def _only_gains_defaults(self, old: Fact, new: Fact, holders: Sequence[Value]) -> bool:
        """Whether a record only got fields that every record got, which is no work on this one."""
        if old.value.kind not in MAPPINGS or old.value.emptied() != new.value.emptied():
            return False
        before, after = old.entries(), new.entries()
        for key, fact in after.items():
            if key in before:
                is_kept = is_same(before[key], fact)
                if not (is_kept or self._only_gains_defaults(before[key], fact, ())):
                    return False
            elif (new.value.text, key.text, show(fact.value)) not in self._defaults:
                is_shared = any((key, fact.value) in self._usual(holder) for holder in holders)
                if not (is_shared or fact.value.is_blank or fact.value == Value("bool", "False")):
                    return False
        return before.keys() <= after.keys()

    def _usual(self, holder: Value) -> set[tuple[Value, Value]]:
        """The fields that all of its records have, each with the value that most of them hold."""
        if id(holder) not in self._shared:
            records = [item.entries() for item in holder.items if item.keys]
            keys = Counter(key for record in records for key in record)
            fields = Counter(entry for record in records for entry in record.items())
            usual = {
                entry
                for entry, times in fields.items()
                if keys[entry[0]] == len(records) and times > max(len(records) / 2, 1)
            }
            self._shared[id(holder)] = holder, usual  # holding it keeps its id from being reused
        return self._shared[id(holder)][1]

    def _entries(self, place: Place, base: Fact, mine: Fact, theirs: Fact) -> Fact:
        """A dict or record, merged key by key."""
        old, my, their = base.entries(), mine.entries(), theirs.entries()
        kept = {}
        for key in self._ordered(place, base.value.kind, old, my, their):
            sides = old.get(key), my.get(key), their.get(key)
            entry = base.value._replace(keys=(key,), items=((sides[1] or their[key]).value,))
            if fact := self._merge(place.inside(entry, 0), *sides, (mine.value, theirs.value)):
                kept[key] = fact
        return theirs.holding(list(kept.values()), tuple(kept))

    def _items(self, place: Place, base: Fact, mine: Fact, theirs: Fact) -> Fact:
        """A list, tuple or set, merged item by item."""
        old, my, their = map(_by_id, (base, mine, theirs))
        is_set = base.value.kind in SETS
        my = self._with_twins(place, old, my, their, are_one=is_set or self._terms.overlap)
        items: list[Fact] = []
        for key in self._ordered(place, base.value.kind, old, my, their):
            start, first, second = old.get(key), my.get(key), their.get(key)
            item = first or their[key]
            is_new_on_both = not start and first and second
            if is_new_on_both and not is_set:
                items += self._second_addition(place, key, item)
            if is_same(start, first) or (is_new_on_both and item.value == their[key].value):
                items += filter(None, [second])
            else:
                inner = place.inside(base.value._replace(items=((start or item).value,)), 0)
                holders = mine.value, theirs.value
                items += filter(None, [self._merge(inner, start, first, second, holders)])
        gone = [fact for key, fact in old.items() if key not in my and key not in their]
        items = self._without_second_removals(place, gone, items, old)
        self._remark_on_equal_ids(place, old, my, their)
        if is_set:
            members = {item.value: item for item in items}
            items = [members[value] for value in sorted(members)]
        return theirs.holding(items)

    def _may_repeat(self, key: Hashable) -> bool:
        """Whether the same change to this item on both sides may have been two events."""
        return self._terms.apart and not self._terms.overlap and key not in self._moved

    def _happened_twice(self, place: Place, value: Value, once: str, twice: str) -> bool:
        once, twice = (f"{change} {_brief(value)}" for change in (once, twice))
        return self._ask(place.label, once, once, twice) == "both"

    def _second_addition(self, place: Place, key: Hashable, item: Fact) -> list[Fact]:
        """For an item that is new on both sides: a second one, if those were two events."""
        if not (isinstance(key, Coincident) and self._may_repeat(key)):
            self._remark(f"{place.label} got {_brief(item.value)} twice, which counts once.")
        elif self._happened_twice(place, item.value, "1 more", "2 more"):
            return [Fact((item.id, "twice"), item.value)]
        return []

    def _without_second_removals(
        self, place: Place, gone: list[Fact], items: list[Fact], base: Collection[Hashable]
    ) -> list[Fact]:
        """The items, less an equal of each that is `gone` from both sides if they meant two."""
        left: defaultdict[Value, list[Fact]] = defaultdict(list)
        for item in items if gone else ():
            if item.id in base:
                left[item.value].append(item)
        doubtful = Counter(fact.value for fact in gone if self._may_repeat(fact.id))
        also: set[Fact] = set()
        for value in dict.fromkeys(fact.value for fact in gone if fact.value in left):
            times, more = doubtful[value], left[value][: doubtful[value]]
            if not times:
                self._remark(f"{place.label} lost one {_brief(value)} twice, which counts once.")
            elif self._happened_twice(place, value, f"{times} fewer", f"{times + len(more)} fewer"):
                also.update(more)
        return [item for item in items if item not in also]

    def _remark_on_equal_ids(
        self,
        place: Place,
        base: Collection[Hashable],
        mine: dict[Hashable, Fact],
        theirs: dict[Hashable, Fact],
    ) -> None:
        """Remarks on new records with one `id`. Data may refer to either, so both keep it."""
        my, their = (
            {
                fact.value.entries().get(_ID)
                for key, fact in side.items()
                if key not in base and key not in other and fact.value.keys
            }
            for side, other in ((mine, theirs), (theirs, mine))
        )
        for number in sorted(filter(None, my & their)):
            self._remark(f"{place.label} got two records with the id {_brief(number)}.")

    def _with_twins(
        self,
        place: Place,
        base: dict[Hashable, Fact],
        mine: dict[Hashable, Fact],
        theirs: dict[Hashable, Fact],
        are_one: bool,
    ) -> dict[Hashable, Fact]:
        """My items, where one that they added too takes their id if the two `are_one`."""
        added = queues(
            (fact.value, key) for key, fact in theirs.items() if key not in base and key not in mine
        )
        result = {}
        for key, fact in mine.items():
            equals = None if key in base or key in theirs else added.get(fact.value)
            if equals and not are_one:
                self._remark(f"{place.label} got {_brief(fact.value)} twice, and both are kept.")
            result[equals.popleft() if equals and are_one else key] = fact
        return result

    def _ordered(
        self,
        place: Place,
        kind: str,
        base: dict[Key, Fact],
        mine: dict[Key, Fact],
        theirs: dict[Key, Fact],
    ) -> list[Key]:
        """The keys of both sides, in the order of the side that changed it or is chosen."""
        placed = {key for key, fact in base.items() if fact.id not in self._unplaced}
        shared = placed & mine.keys() & theirs.keys()
        old, my, their = (
            [key if isinstance(key, Value) else base[key].value for key in side if key in shared]
            for side in (base, mine, theirs)
        )
        mine_leads = my != old == their
        if kind in ("list", "dict") and my != old != their:
            label = f"the order of {place.label}"
            if my == their:
                self._remark(f"{place.label} was reordered twice, which counts once.")
            else:
                orders = (shorten(", ".join(map(show, side[:100])), 2_000) for side in (my, their))
                mine_leads = self._ask(label, *orders) == "mine"
        leading, other = (mine, theirs) if mine_leads else (theirs, mine)
        return _interleaved(list(leading), list(other))


def _by_id(holder: Fact) -> dict[Hashable, Fact]:
    """A collection's items by id. Should two ever have one id, neither is lost."""
    found: dict[Hashable, Fact] = {}
    for part in holder.parts:
        key = part.id
        while key in found:
            key = key, "again"
        found[key] = part
    return found


def _brief(value: Value) -> str:
    return shorten(show(value), 100)


def _merges_by_part(base: Value, mine: Value, theirs: Value) -> bool:
    """Whether all three are collections of one type. A tuple's length is part of its type."""
    if not (base.is_collection and base.emptied() == mine.emptied() == theirs.emptied()):
        return False
    return base.kind != "tuple" or len(base.items) == len(mine.items) == len(theirs.items)


def _is_tally(holder: Value) -> bool:
    return holder.kind == "dict" and all(item.kind in NUMBERS for item in holder.items)


def _one_after_the_other(base: Value | None, mine: Value, theirs: Value) -> Value | None:
    """The sum of both additions to a number, a duration or the end of a long text; else None."""
    kinds = {value.kind for value in (base, mine, theirs) if value}
    if kinds <= NUMBERS:
        old, my, their = (Decimal(value.text if value else 0) for value in (base, mine, theirs))
        if not all(number.is_finite() for number in (old, my, their)):
            return None
        if kinds == {"int"}:
            return Value("int", str(int(my) + int(their) - int(old)))
        if "Decimal" in kinds:
            return Value("Decimal", str(my + their - old))
        return Value("float", repr(float(my + their - old)))
    if kinds == {"timedelta"}:
        start, first, second = (
            timedelta(*map(int, value.text.split() if value else ()))
            for value in (base, mine, theirs)
        )
        total = first + second - start
        return Value("timedelta", f"{total.days} {total.seconds} {total.microseconds}")
    is_log = kinds == {"str"} and mine.is_long_text and theirs.is_long_text
    if is_log and base and mine.text.startswith(base.text) and theirs.text.startswith(base.text):
        return Value("str", theirs.text + mine.text.removeprefix(base.text))
    return None


def _locate(facts: Facts, wanted: Collection[Hashable]) -> Iterator[tuple[Hashable, _Location]]:
    """Each item that has one of the `wanted` ids, at any depth."""

    def within(fact: Fact, path: tuple[Hashable, ...], place: Place) -> Iterator[_Location]:
        keys = fact.value.keys
        for at, part in enumerate(fact.parts):
            if not keys and part.id in wanted:
                yield _Location(part, path, place)
            if any(item.items for item in part.value.items) or (
                part.value.items and not part.value.keys
            ):
                step = keys[at] if keys else part.id
                yield from within(part, (*path, step), place.inside(fact.value, at))

    for name, fact in facts.named.items() if wanted else ():
        yield from ((found.fact.id, found) for found in within(fact, (name,), Place.of(name)))


def without(ids: Collection[Hashable], facts: Facts) -> Facts:
    """The facts without the items that have these ids."""
    return _edited(facts, dict.fromkeys(ids))


def _edited(facts: Facts, edits: dict[Hashable, Fact | None]) -> Facts:
    """The facts with these items replaced, or dropped for None."""

    def edit(fact: Fact) -> Fact:
        if not fact.value.items:
            return fact
        parts = [edits[part.id] if part.id in edits else edit(part) for part in fact.parts]
        return fact.holding(list(filter(None, parts)), tuple(compress(fact.value.keys, parts)))

    named = {name: edit(fact) for name, fact in facts.named.items()} if edits else facts.named
    return Facts(named, facts.moved)


def interleave(base: Sequence[Key], mine: Sequence[Key], theirs: Sequence[Key]) -> list[Key]:
    """The keys of both sides, in the order of theirs, or of mine if only that was reordered."""
    known = set(mine).intersection(theirs, base)
    old, my, their = ([key for key in side if key in known] for side in (base, mine, theirs))
    return _interleaved(mine, theirs) if my != old == their else _interleaved(theirs, mine)


def _interleaved(leading: Sequence[Key], other: Sequence[Key]) -> list[Key]:
    """The leading keys, with each of the other's before the key that it preceded there, or last."""
    shared = set(leading).intersection(other)
    before: defaultdict[Key | None, list[Key]] = defaultdict(list)
    following = None
    for key in reversed(other):
        if key in shared:
            following = key
        else:
            before[following].append(key)
    keys = [placed for key in leading for placed in (*reversed(before.get(key, [])), key)]
    return [*keys, *reversed(before[None])]
