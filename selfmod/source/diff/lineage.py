"""Where each item of a program's data stood in an earlier version, from the two texts alone.

`trace` compares two versions, as `ItemCutter` cut them, and gives `Links`; `follow` takes an item's
address through those. Unlike `facts.align` it needs no loaded values, and it reads only the items
whose text differs.
"""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from enum import IntEnum
from itertools import chain, islice, pairwise
from typing import NamedTuple

from selfmod.source.diff.facts import queues
from selfmod.source.diff.written import WrittenItem, is_phrase, spelling, words_in, written_items
from selfmod.source.syntax.items import ChunkedItems, CutLiteral, shared_items

_MOST_CHANGED = 25_000  # items of one version. Past that, only equal ones are followed
_LONGEST_RECORD = 2_000  # characters. Of a longer item, only the parts that differ are read
_RAREST, _CANDIDATES = 3, 8  # words of an item that are looked up, and old items tried for each
_MOST_SOUGHT = 100  # changed items that are looked for in the chunks that did not change
_MOMENT_TERM = re.compile(r"\d+-[\d-]+")


class Kinship(IntEnum):
    """What an item is to an earlier one, the closest first."""

    SAME = 0  # its text, layout aside, so all that is inside it too
    RESHAPED = 1  # spelled anew, moved, marked done, or given or relieved of a field
    AMENDED = 2  # it says in part the same, and in part something else
    UNCLEAR = 3  # it holds earlier words, but is no one earlier item


class Link(NamedTuple):
    """The `size` items from `start` come from as many in the collection `holder`, from `source`."""

    start: int
    size: int
    holder: str
    source: int
    kinship: Kinship


class _Run(NamedTuple):
    """`size` items that are equal, from these positions in the old collection and the new."""

    old: int
    new: int
    size: int

    def precedes(self, other: "_Run") -> bool:
        return self.old + self.size <= other.old and self.new + self.size <= other.new


Address = tuple[str, ...]  # `address_of` a name, then a position at each depth
Links = dict[str, list[Link]]  # by collection. A name that is not among them has not changed
CutProgram = Mapping[str, CutLiteral]


def address_of(name: str, *positions: int) -> Address:
    """An item's address. The name is a digest, so that links hold nothing that the program says."""
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:10]
    return digest, *map(str, positions)


def follow(links: Links, address: Address) -> tuple[Kinship, Address] | None:
    """What the item is to an earlier one, and that one's address. None if it is new."""
    if address[0] not in links:
        return Kinship.SAME, address
    for depth in range(1, len(address)):
        at, inner = int(address[depth]), address[depth + 1 :]
        for start, size, holder, source, kinship in links.get("/".join(address[:depth]), ()):
            if start <= at < start + size and (kinship == Kinship.SAME or not inner):
                return kinship, (*holder.split("/"), str(source + at - start), *inner)
    return None


def unmoved(links: Links, name: str) -> int:
    """How many items at the start of a changed collection are as they were."""
    match links[name][:1]:
        case [Link(0, size, holder, 0, Kinship.SAME)] if holder == name:
            return size
    return 0


def trace(old: CutProgram, new: CutProgram, others: Sequence[Links] = ()) -> Links:
    """The links from `new` back to `old`.

    In a merge, `others` are the links to the parents traced before. Of equal items, those that they
    do not account for are `old`'s.
    """
    tracer, nothing = _Tracer(), CutLiteral("", [])
    gone: list[WrittenItem] = []
    came: list[WrittenItem] = []
    for name in dict.fromkeys([*new, *old]):
        before, after = old.get(name, nothing), new.get(name, nothing)
        if before.items != after.items:
            holder = address_of(name)[0]
            tracer.links[holder] = []
            items = after.items
            for other in others:
                unchanged = [Link(0, len(items), holder, 0, Kinship.SAME)]
                items = _without_claimed_twins(before.items, items, other.get(holder, unchanged))
            left, arrived = tracer.link_equal(holder, before.items, holder, items)
            gone += written_items(holder, before, left, name)
            came += written_items(holder, after, arrived, name)
    if len(gone) + len(came) > _MOST_CHANGED:
        for item in came if gone else ():
            tracer.link(item, item, Kinship.UNCLEAR)
    elif gone and came:
        tracer.link_changed(gone, came)
        tracer.link_moved()
        tracer.doubt_transfers({address_of(name)[0] for name in old.keys() & new.keys()})
    return tracer.finish()


class _Tracer:
    """Collects the links of one version."""

    def __init__(self) -> None:
        self.links: defaultdict[str, list[Link]] = defaultdict(list)
        self._pairs: dict[str, tuple[WrittenItem, WrittenItem, Kinship]] = {}  # by new address
        self._lost: list[WrittenItem] = []  # old items with no successor, at any depth
        self._fresh: list[WrittenItem] = []  # and new ones with no predecessor

    def link(self, old: WrittenItem, new: WrittenItem, kinship: Kinship) -> None:
        self._pairs[new.address] = old, new, kinship

    def finish(self) -> Links:
        for old, new, kinship in self._pairs.values():
            self.links[new.holder].append(Link(new.at, 1, old.holder, old.at, kinship))
        return {holder: _joined(links) for holder, links in self.links.items()}

    def link_equal(
        self, old_holder: str, old: Sequence[str], holder: str, new: Sequence[str]
    ) -> tuple[list[int], list[int]]:
        """Links the items that are equal but for layout. Returns the others' positions."""
        runs = _equal_runs(old, new)
        links = [Link(at, size, old_holder, source, Kinship.SAME) for source, at, size in runs]
        gaps = _gaps(runs)
        left = [at for gap, _ in gaps for at in gap]
        arrived = [at for _, gap in gaps for at in gap if new[at]]
        for form in (str, lambda text: spelling(text) if len(text) < _LONGEST_RECORD else text):
            if left and arrived:
                waiting, unpaired = queues((form(old[at]), at) for at in left), []
                for at in arrived:
                    if sources := waiting.get(form(new[at])):
                        links.append(Link(at, 1, old_holder, sources.popleft(), Kinship.SAME))
                    else:
                        unpaired.append(at)
                left, arrived = sorted(chain.from_iterable(waiting.values())), unpaired
        self.links[holder] += [link for link in links if link.size]
        return left, arrived

    def link_changed(self, gone: list[WrittenItem], came: list[WrittenItem]) -> None:
        """Links the items whose text differs, and then what is inside them."""
        pairs = _take_pairs(gone, came, lambda item: item.key and (item.holder, item.key))
        pairs += _take_pairs(gone, came, lambda item: item.terms)
        for is_match in (_is_within, _is_alike):
            pairs += _take_similar(gone, came, is_match)
        self._lost += gone
        self._fresh += came
        records = (new for _, new in pairs if len(new.text) < _LONGEST_RECORD)
        given = Counter(term for new in records for term in set(new.inner_terms))
        for old, new in pairs:
            self._link_pair(old, new, given)

    def _link_pair(self, old: WrittenItem, new: WrittenItem, given: Counter[str]) -> None:
        if not (old.literal.brackets and new.literal.brackets):
            self._link_scalar(old, new)
            return
        left, arrived = self.link_equal(
            old.address, old.literal.items, new.address, new.literal.items
        )
        gone = written_items(old.address, old.literal, left)
        came = written_items(new.address, new.literal, arrived)
        self.link(old, new, _kinship(old, new, gone, came, given))
        if gone and came:
            self._link_parts(gone, came)
        else:
            self._lost += gone
            self._fresh += came

    def _link_parts(self, gone: list[WrittenItem], came: list[WrittenItem]) -> None:
        for old, new in _take_pairs(gone, came, lambda part: part.key):
            self._link_pair(old, new, Counter())
        self.link_changed(gone, came)

    def _link_scalar(self, old: WrittenItem, new: WrittenItem) -> None:
        """Links two items of which at least one has no parts."""
        is_recast = bool(old.literal.brackets or new.literal.brackets)
        has_all = _is_within(old, new) or (bool(old.words) and old.words <= new.words)
        is_equal = old.terms in (new.terms, new.inner_terms) or new.terms == old.inner_terms
        if is_equal or (is_recast and has_all):
            self.link(old, new, Kinship.RESHAPED)
        elif old.key != new.key or not old.key or _share_most(old.inner_terms, new.inner_terms):
            self.link(old, new, Kinship.AMENDED)
        else:  # another value under the same key
            self._lost.append(old)
            self._fresh.append(new)
            return
        if is_recast:
            self._lost += old.parts or [old]
            self._fresh += new.parts

    def link_moved(self) -> None:
        """Links what went from one depth or record to another."""
        if not (self._lost and self._fresh):
            return
        lost, fresh = (
            [part for item in items for part in item.with_all_parts() if part.words]
            for items in (self._lost, self._fresh)
        )
        phrases = {term for item in lost for term in item.terms if is_phrase(term)}
        for old, new in _take_pairs(lost, fresh, lambda item: item.terms):
            self.link(old, new, Kinship.RESHAPED)
            self._note_grouping(old, new)
        for item in fresh:
            if not phrases.isdisjoint(item.inner_terms):
                self.link(item, item, Kinship.UNCLEAR)

    def doubt_transfers(self, lasting: set[str]) -> None:
        """Marks as unclear what left one of these names for another, and gained more than a date.

        That may be a move, or another event: `"milk"` is bought, and `Payment("milk", 3)` noted.
        """
        for old, new, _ in list(self._pairs.values()):
            if old.holder in lasting and "/" not in new.holder and new.holder != old.holder:
                gained = set(new.terms).difference(old.terms)
                if not all(map(_MOMENT_TERM.fullmatch, gained)):
                    self.link(old, new, Kinship.UNCLEAR)

    def _note_grouping(self, old: WrittenItem, new: WrittenItem) -> None:
        """Marks as unclear each item around `new` that has taken it in from elsewhere."""
        address = new.holder
        while "/" in address:
            if pair := self._pairs.get(address):
                before, around, _ = pair
                if not f"{old.address}/".startswith(f"{before.address}/"):
                    self.link(before, around, Kinship.UNCLEAR)
            address = address.rpartition("/")[0]


def _equal_runs(old: Sequence[str], new: Sequence[str]) -> list[_Run]:
    """The equal items at the start and at the end and, between those, the chunks that both have."""
    head, tail = shared_items(old, new), shared_items(old, new, at_end=True)
    if len(new) < len(old):  # of equal neighbours the first went, as with `remove`
        head = min(head, len(new) - tail)
    else:
        tail = min(tail, len(old) - head)
    first, last = _Run(0, 0, head), _Run(len(old) - tail, len(new) - tail, tail)
    if not (isinstance(old, ChunkedItems) and isinstance(new, ChunkedItems)):
        return [first, last]
    runs, shared = [first], []
    numbers = {chunk.text: number for number, chunk in enumerate(old.chunks)}
    for chunk, (start, end) in zip(new.chunks, pairwise(new.starts), strict=True):
        if (number := numbers.get(chunk.text)) is not None:
            run = _Run(old.starts[number], start, end - start)
            if runs[-1].precedes(run) and run.precedes(last):
                runs.append(run)
                shared.append(number)
    # Equal items are paired in order, so one that came or went would move its twins in a chunk.
    changed: set[str] = set()
    for gone, came in _gaps([*runs, last]) if shared else ():
        counts = Counter(old[at] for at in gone)
        counts.subtract(new[at] for at in came)
        changed.update(item for item, count in counts.items() if count)
    if len(changed) > _MOST_SOUGHT or any(old.chunk_has(number, changed) for number in shared):
        return [first, last]
    return [*runs, last]


def _gaps(runs: list[_Run]) -> list[tuple[range, range]]:
    """The old and the new positions between each run and the next."""
    return [
        (range(run.old + run.size, after.old), range(run.new + run.size, after.new))
        for run, after in pairwise(runs)
    ]


def _without_claimed_twins(old: Sequence[str], new: Sequence[str], claims: list[Link]) -> list[str]:
    """`new` with blanks for items that came from elsewhere, if it has more like them than `old`."""
    spare = Counter(new) - Counter(old)
    claimed = {
        at
        for link in claims
        if link.kinship == Kinship.SAME
        for at in range(link.start, link.start + link.size)
    }
    unclaimed = {item for at, item in enumerate(new) if at not in claimed}
    blanked = list(new)
    for at in sorted(claimed, reverse=True):
        if spare[new[at]] > 0:
            blanked[at] = ""
            spare[new[at]] -= new[at] in unclaimed
    return blanked


def _kinship(
    old: WrittenItem,
    new: WrittenItem,
    gone: list[WrittenItem],
    came: list[WrittenItem],
    given: Counter[str],
) -> Kinship:
    """What one collection or record is to another, from the parts in which they differ.

    A phrase in a new field is somebody's word, unless other records were `given` it too.
    """
    before, after = (
        Counter(term for part in parts for term in part.inner_terms) for parts in (gone, came)
    )
    removed, added = before - after, after - before
    fields = {part.key: part.inner_terms for part in gone if part.key and part.inner_terms}
    is_amended = (
        (removed and added)
        or ((removed or added) and old.literal.brackets == new.literal.brackets == "[")
        or any(is_phrase(term) and given[term] < 2 for term in added)
        or any(
            fields.get(part.key, part.inner_terms) != part.inner_terms
            for part in came
            if part.inner_terms and not part.literal.brackets
        )
    )
    return Kinship.AMENDED if is_amended else Kinship.RESHAPED


def _take_pairs(
    gone: list[WrittenItem], came: list[WrittenItem], key: Callable[[WrittenItem], Hashable]
) -> list[tuple[WrittenItem, WrittenItem]]:
    """Takes out of both lists the items with equal keys, paired in order. A blank key is none."""
    if not (gone and came):
        return []
    waiting = queues((key(old), old) for old in gone if key(old))
    pairs = [(waiting[key(new)].popleft(), new) for new in came if waiting.get(key(new))]
    return _taken(gone, came, pairs)


def _take_similar(
    gone: list[WrittenItem],
    came: list[WrittenItem],
    is_match: Callable[[WrittenItem, WrittenItem], bool],
) -> list[tuple[WrittenItem, WrittenItem]]:
    """Takes out the pairs that match. A new item is tried on a few that have its rarest words."""
    if not (gone and came):
        return []
    having: defaultdict[str, dict[WrittenItem, None]] = defaultdict(dict)
    for old in gone:
        for clue in old.clues:
            having[clue][old] = None
    pairs = []
    for new in came:
        clues = new.clues
        rarest = sorted((len(having[clue]), clue) for clue in clues if having.get(clue))[:_RAREST]
        tried = {old for _, clue in rarest for old in islice(having[clue], _CANDIDATES)}
        if matches := [old for old in tried if is_match(old, new)]:
            best = min(matches, key=lambda old: (len(old.clues ^ clues), old.at, old.holder))
            pairs.append((best, new))
            for clue in best.clues:
                del having[clue][best]
    return _taken(gone, came, pairs)


def _taken(
    gone: list[WrittenItem], came: list[WrittenItem], pairs: list[tuple[WrittenItem, WrittenItem]]
) -> list[tuple[WrittenItem, WrittenItem]]:
    paired = set(chain.from_iterable(pairs))
    for items in (gone, came):
        items[:] = [item for item in items if item not in paired]
    return pairs


def _is_within(old: WrittenItem, new: WrittenItem) -> bool:
    """Whether one has all the terms of the other."""
    fewer, more = sorted((set(old.terms), set(new.terms)), key=len)
    return bool(fewer) and fewer <= more


def _is_alike(old: WrittenItem, new: WrittenItem) -> bool:
    shared = set(old.terms).intersection(new.terms)
    return any(map(is_phrase, shared)) or _share_most(old.terms, new.terms)


def _share_most(old: Iterable[str], new: Iterable[str]) -> bool:
    """Whether over half of the words of the shorter are in the longer."""
    before, after = words_in(old), words_in(new)
    return 2 * len(before & after) > min(len(before), len(after))


def _joined(links: list[Link]) -> list[Link]:
    """The links in order, with those that continue each other as one."""
    joined: list[Link] = []
    for link in sorted(links):
        last = joined[-1] if joined else link
        follows = (last.start + last.size, last.holder, last.source + last.size, last.kinship)
        if follows == (link.start, link.holder, link.source, link.kinship):
            joined[-1] = last._replace(size=last.size + link.size)
        else:
            joined.append(link)
    return joined
