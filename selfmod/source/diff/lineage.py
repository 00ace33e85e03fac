"""Where each item of a program's data stood in an earlier version, from the two texts alone.

`trace` compares two versions, as `ItemCutter` cut them, and gives `Links`; `follow` takes an item's
address through those. Unlike `facts.align` it needs no loaded values, and it reads only the items
whose text differs.

An item is known by its *terms*: its texts, numbers and dates, however they are spelled or arranged.
"""

import ast
import hashlib
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from enum import IntEnum
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

from selfmod.source.diff.facts import queues, shared_ends
from selfmod.source.limits import MAX_NESTING
from selfmod.source.syntax import parsing
from selfmod.source.syntax.items import CutLiteral, ItemCutter, gap_end
from selfmod.source.values import SETS, Value, show

_MOST_CHANGED = 50_000  # items of one version. Past that, only those that are equal are followed
_LONGEST_RECORD = 2_000  # characters. Of a longer item, only the parts that differ are read
_RAREST, _CANDIDATES = 3, 8  # words of an item that are looked up, and old items tried for each
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff"  # a character counts as a word
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")
_FIELD = re.compile(r"(\w+)\s*=\s*")
_PLAIN_STRING = re.compile(r""""[^"\\]*"|'[^'\\]*'""")
_CHECKBOX = re.compile(r"^\[[ xX]\] ")
_NUMBER = re.compile(r"""(?:[\w.]*Decimal\(\s*)?["']?(-?\d[\d_]*(?:\.\d*)?)["']?[\s,]*\)?""")
_MOMENT = re.compile(r"(?:[\w.]*(?:date|time|isoformat)\(|\d{4}-\d\d-\d\d(?:[T ][\d:]+)?\Z)")
_MOMENT_TERM = re.compile(r"\d+-[\d-]+")
_FLAGS = frozenset({"None", "True", "False", ""})


class Kinship(IntEnum):
    """What an item is to an earlier one, the closest first."""

    SAME = 0  # its text, so all that is inside it too
    RESHAPED = 1  # laid out anew, moved, marked done, or given or relieved of a field
    AMENDED = 2  # it says in part the same, and in part something else
    UNCLEAR = 3  # it holds earlier words, but is no one earlier item


class Link(NamedTuple):
    """The `size` items from `start` come from as many in the collection `holder`, from `source`."""

    start: int
    size: int
    holder: str
    source: int
    kinship: Kinship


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


def locate(literal: CutLiteral, value: Value, path: Sequence[int]) -> list[int] | None:
    """Where the item at these positions in a loaded value is written. None if it is not."""
    if not path:
        return [0] if len(literal.items) == 1 else None
    at, size = path[0], len(literal.items)
    item = value.items[at]
    if value.kind == "record":
        keys = [part.key for part in _written("", literal, range(size))]
        if value.keys[at].text in keys:
            at = keys.index(value.keys[at].text)
        elif at >= size or keys[at]:
            return None
    elif value.kind in SETS or size != len(value.items):
        text = f"{show(value.keys[at])}: {show(item)}" if value.keys else show(item)
        if (at := _position_of(text, literal)) < 0:
            return None
    if not literal.brackets:
        return None
    if len(path) == 1:
        return [at]
    inner = locate(_written("", literal, [at])[0].literal, item, path[1:])
    return inner and [at, *inner]


def _position_of(text: str, literal: CutLiteral) -> int:
    """The position of the one item that says this, or -1."""
    if literal.items.count(text) == 1:
        return literal.items.index(text)
    wanted = _Written("", 0, text, literal.brackets).terms
    word = max(_WORD.findall(text), key=len, default="")
    likely = (at for at, item in enumerate(literal.items) if word in item)
    found = [item.at for item in _written("", literal, likely) if item.terms == wanted]
    return found[0] if len(found) == 1 else -1


def trace(old: CutProgram, new: CutProgram, others: Sequence[Links] = ()) -> Links:
    """The links from `new` back to `old`.

    In a merge, `others` are the links to the parents traced before. Of equal items, those that they
    do not account for are `old`'s.
    """
    tracer, nothing = _Tracer(), CutLiteral("", [])
    gone: list[_Written] = []
    came: list[_Written] = []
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
            gone += _written(holder, before, left, name)
            came += _written(holder, after, arrived, name)
    if len(gone) + len(came) > _MOST_CHANGED:
        for item in came if gone else ():
            tracer.link(item, item, Kinship.UNCLEAR)
    elif gone and came:
        tracer.link_changed(gone, came)
        tracer.link_moved()
        tracer.doubt_transfers({address_of(name)[0] for name in old.keys() & new.keys()})
    return tracer.finish()


class _Written:
    """One item as it is written, and what can be read from that. `key` is a field or a dict's."""

    def __init__(self, holder: str, at: int, text: str, brackets: str, name: str = "") -> None:
        self.holder, self.at, self.address = holder, at, f"{holder}/{at}"
        self.key, self.text = ("", text) if brackets else (name, text)
        self._key_terms: tuple[str, ...] = ()
        if field := brackets and _FIELD.match(text):
            self.key, self.text = field[1], text[field.end() :]
        elif brackets == "{":
            for first, last in parsing.tokens(text, 0, len(text)):
                if text[first] == ":":
                    self.key, self.text = _term(text[:first]), text[gap_end(text, last) :]
                    self._key_terms = (self.key,)
                    break

    @cached_property
    def literal(self) -> CutLiteral:
        if self.text[:1] not in "\"'" and self.holder.count("/") < MAX_NESTING:
            with suppress(SyntaxError):
                return ItemCutter().literal(self.text)[0]
        return CutLiteral("", [])

    @cached_property
    def parts(self) -> list["_Written"]:
        size = len(self.literal.items) if self.literal.brackets else 0
        return _written(self.address, self.literal, range(size))

    @cached_property
    def inner_terms(self) -> tuple[str, ...]:
        """What it gives to the terms of a record around it: neither its key nor a flag."""
        if self.literal.brackets:
            return tuple(term for part in self.parts for term in part.inner_terms)
        return () if (term := _term(self.text)) in _FLAGS else (term,)

    @cached_property
    def terms(self) -> tuple[str, ...]:
        is_flag = not (self.inner_terms or self.literal.brackets)
        return self._key_terms + ((_term(self.text),) if is_flag else self.inner_terms)

    @cached_property
    def words(self) -> frozenset[str]:
        return _words(self.terms)

    @property
    def clues(self) -> set[str]:
        return {*self.terms, *self.words}

    def with_all_parts(self) -> Iterator["_Written"]:
        yield self
        for part in self.parts:
            yield from part.with_all_parts()


class _Tracer:
    """Collects the links of one version."""

    def __init__(self) -> None:
        self.links: defaultdict[str, list[Link]] = defaultdict(list)
        self._pairs: dict[str, tuple[_Written, _Written, Kinship]] = {}  # by the new one's address
        self._lost: list[_Written] = []  # old items with no successor, at any depth
        self._fresh: list[_Written] = []  # and new ones with no predecessor

    def link(self, old: _Written, new: _Written, kinship: Kinship) -> None:
        self._pairs[new.address] = old, new, kinship

    def finish(self) -> Links:
        for old, new, kinship in self._pairs.values():
            self.links[new.holder].append(Link(new.at, 1, old.holder, old.at, kinship))
        return {holder: _joined(links) for holder, links in self.links.items()}

    def link_equal(
        self, old_holder: str, old: list[str], holder: str, new: list[str]
    ) -> tuple[list[int], list[int]]:
        """Links the items whose text is equal. Returns the positions of the others on each side."""
        if len(new) < len(old):  # of equal neighbours the first went, as with `remove`
            tail, head = shared_ends(old[::-1], new[::-1])
        else:
            head, tail = shared_ends(old, new)
        ends = (0, head, 0), (len(new) - tail, tail, len(old) - tail)
        links = [Link(at, size, old_holder, source, Kinship.SAME) for at, size, source in ends]
        waiting = queues((old[at], at) for at in range(head, len(old) - tail))
        arrived = []
        for at in range(head, len(new) - tail):
            if sources := waiting.get(new[at]):
                links.append(Link(at, 1, old_holder, sources.popleft(), Kinship.SAME))
            elif new[at]:
                arrived.append(at)
        self.links[holder] += [link for link in links if link.size]
        return sorted(chain.from_iterable(waiting.values())), arrived

    def link_changed(self, gone: list[_Written], came: list[_Written]) -> None:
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

    def _link_pair(self, old: _Written, new: _Written, given: Counter[str]) -> None:
        if not (old.literal.brackets and new.literal.brackets):
            self._link_scalar(old, new)
            return
        left, arrived = self.link_equal(
            old.address, old.literal.items, new.address, new.literal.items
        )
        gone = _written(old.address, old.literal, left)
        came = _written(new.address, new.literal, arrived)
        self.link(old, new, _kinship(old, new, gone, came, given))
        if gone and came:
            self._link_parts(gone, came)
        else:
            self._lost += gone
            self._fresh += came

    def _link_parts(self, gone: list[_Written], came: list[_Written]) -> None:
        for old, new in _take_pairs(gone, came, lambda part: part.key):
            self._link_pair(old, new, Counter())
        self.link_changed(gone, came)

    def _link_scalar(self, old: _Written, new: _Written) -> None:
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
        phrases = {term for item in lost for term in item.terms if _is_phrase(term)}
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

    def _note_grouping(self, old: _Written, new: _Written) -> None:
        """Marks as unclear each item around `new` that has taken it in from elsewhere."""
        address = new.holder
        while "/" in address:
            if pair := self._pairs.get(address):
                before, around, _ = pair
                if not f"{old.address}/".startswith(f"{before.address}/"):
                    self.link(before, around, Kinship.UNCLEAR)
            address = address.rpartition("/")[0]


def _written(
    holder: str, literal: CutLiteral, positions: Iterable[int], name: str = ""
) -> list[_Written]:
    return [_Written(holder, at, literal.items[at], literal.brackets, name) for at in positions]


def _without_claimed_twins(old: list[str], new: list[str], claims: list[Link]) -> list[str]:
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
    old: _Written, new: _Written, gone: list[_Written], came: list[_Written], given: Counter[str]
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
        or any(_is_phrase(term) and given[term] < 2 for term in added)
        or any(
            fields.get(part.key, part.inner_terms) != part.inner_terms
            for part in came
            if part.inner_terms and not part.literal.brackets
        )
    )
    return Kinship.AMENDED if is_amended else Kinship.RESHAPED


def _take_pairs(
    gone: list[_Written], came: list[_Written], key: Callable[[_Written], Hashable]
) -> list[tuple[_Written, _Written]]:
    """Takes out of both lists the items with equal keys, paired in order. A blank key is none."""
    if not (gone and came):
        return []
    waiting = queues((key(old), old) for old in gone if key(old))
    pairs = [(waiting[key(new)].popleft(), new) for new in came if waiting.get(key(new))]
    return _taken(gone, came, pairs)


def _take_similar(
    gone: list[_Written], came: list[_Written], is_match: Callable[[_Written, _Written], bool]
) -> list[tuple[_Written, _Written]]:
    """Takes out the pairs that match. A new item is tried on a few that have its rarest words."""
    if not (gone and came):
        return []
    having: defaultdict[str, dict[_Written, None]] = defaultdict(dict)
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
    gone: list[_Written], came: list[_Written], pairs: list[tuple[_Written, _Written]]
) -> list[tuple[_Written, _Written]]:
    paired = set(chain.from_iterable(pairs))
    for items in (gone, came):
        items[:] = [item for item in items if item not in paired]
    return pairs


def _is_within(old: _Written, new: _Written) -> bool:
    """Whether one has all the terms of the other."""
    fewer, more = sorted((set(old.terms), set(new.terms)), key=len)
    return bool(fewer) and fewer <= more


def _is_alike(old: _Written, new: _Written) -> bool:
    shared = set(old.terms).intersection(new.terms)
    return any(map(_is_phrase, shared)) or _share_most(old.terms, new.terms)


def _share_most(old: Iterable[str], new: Iterable[str]) -> bool:
    """Whether over half of the words of the shorter are in the longer."""
    before, after = _words(old), _words(new)
    return 2 * len(before & after) > min(len(before), len(after))


def _words(terms: Iterable[str]) -> frozenset[str]:
    return frozenset(_WORD.findall(" ".join(term for term in terms if term[:1] == '"').casefold()))


def _is_phrase(term: str) -> bool:
    return len(_words([term])) > 1


def _term(written: str) -> str:
    """A scalar in one spelling, so `12.5` for `Decimal("12.50")`. A text starts with a quote."""
    written, text = written.strip(), None
    if _PLAIN_STRING.fullmatch(written):
        text = written[1:-1]
    elif not written.endswith(")"):
        with (
            suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError),
            warnings.catch_warnings(action="ignore"),
        ):
            value = ast.literal_eval(f"({written}\n)")
            text, written = (value, written) if isinstance(value, str) else (None, repr(value))
    plain = written if text is None else _CHECKBOX.sub("", " ".join(text.split()))
    if number := _NUMBER.fullmatch(plain):
        digits = number[1].replace("_", "")
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    if _MOMENT.match(plain):
        return "-".join(part.lstrip("0") for part in re.findall(r"\d+", plain)).rstrip("-")
    return "".join(plain.split()).replace("'", '"') if text is None else plain and f'"{plain}'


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
