"""A program's data as facts that can be found, each with the expression that reaches it.

A fact is an item, a dict's entry or a single value. One that is too long for a line is taken apart:
a collection into its items, and a text into passages.

    notes[3] is "the Skoda takes 5W-30"
    people[0].gifts[41] is "a teapot"
    lease[880:1170] is "The tenant may keep one cat. ..."
"""

import re
import threading
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import groupby, pairwise, repeat
from operator import attrgetter
from typing import NamedTuple, cast

from selfmod.recall.entry import Batch
from selfmod.recall.terms import query_terms
from selfmod.recall.words import WordIndex
from selfmod.source.syntax.outline import Outline
from selfmod.source.values import COLLECTIONS, NUMBERS, SETS, Data, Value, show
from selfmod.text import shorten

LONGEST = 400  # characters of a fact's text
_MOST_PARTS = 24  # items of a collection that is one fact
_LONGEST_SHOWN = 600
_LONGEST_TITLE = 60
_MOST_NAMED = 4
_SLICE = 512  # items of a long collection that are one batch
_KNOWN_BY = 3  # first items, by which an earlier version's slice is looked up
_AS_WRITTEN = NUMBERS | {"str"}  # kinds that are found by their `text`
_LEFT_OUT = Value("None", "...")
_MONTHS = """January February March April May June July August September October November
    December""".split()  # noqa: SIM905
# Where a passage may end, best first: a paragraph, a line or sentence, a word.
_BREAKS = [re.compile(pattern) for pattern in (r"\n\s*\n", r"\n|[.!?]\s|[。\uff01\uff1f।]", r"\s")]
_per_thread = threading.local()


class StoredFact(NamedTuple):
    """Something in a program's data, by the positions that lead to it from a top-level name."""

    name: str
    root: Value
    path: tuple[int, ...] = ()
    span: tuple[int, int] | None = None  # of a passage

    @property
    def values(self) -> list[Value]:
        """The values along the path, from the root to the fact's own."""
        found = [self.root]
        for at in self.path:
            found.append(found[-1].items[at])
        return found

    @property
    def where(self) -> str:
        """The expression for it or, if it is a member of a set, for the set."""
        steps = "".join(map(_step, self.values, self.path))
        return self.name + steps + (f"[{self.span[0]}:{self.span[1]}]" if self.span else "")

    @property
    def value(self) -> Value:
        whole = self.values[-1]
        return Value("str", whole.text[slice(*self.span)]) if self.span else whole

    @property
    def source(self) -> str:
        """Its value as Python, with `...` for the fields that are facts of their own."""
        value = self.value
        if _is_record(value):
            fields = (_LEFT_OUT if _words(field) is None else field for field in value.items)
            value = value._replace(items=tuple(fields))
        return shorten(show(value), _LONGEST_SHOWN)

    @property
    def about(self) -> str:
        """The titles of the records that it is part of, where only a number leads to them."""
        titles = (_title(item) for holder, item in pairwise(self.values[:-1]) if not holder.keys)
        return ", ".join(filter(None, titles))

    def __str__(self) -> str:
        if self.path and self.values[-2].kind in SETS:
            return f"{self.source} is in {self.where}"
        about = f" (of {show(Value('str', self.about))})" if self.about else ""
        return f"{self.where}{about} is {self.source}"


class _Found(NamedTuple):
    """A fact's entry and its place."""

    text: str
    labels: str
    path: tuple[int, ...]
    span: tuple[int, int] | None = None


class _Long(NamedTuple):
    """A long collection. `lead` has the keys and titles on the way to it."""

    value: Value
    path: tuple[int, ...]
    lead: str


class _Slice(NamedTuple):
    """Some items of a long collection, as a collection of their own, and their facts."""

    value: Value
    lead: str
    batch: Batch
    found: list[_Found] | None  # or None if each item is one fact


class _Part(NamedTuple):
    """A slice that starts at `start` in the collection at `path`, or facts that are in no slice."""

    slice: _Slice
    path: tuple[int, ...] = ()
    start: int = 0


class Searchable:
    """The facts of some data, in `batches` for an index."""

    def __init__(self) -> None:
        self._data: Data = {}
        self._by_name: dict[str, list[_Part]] = {}
        self._parts: dict[Batch, _Part] = {}

    @property
    def batches(self) -> list[Batch]:
        return list(self._parts)

    def update(self, data: Data) -> None:
        """Make this the data. What has not changed keeps its batch, even if it has moved."""
        by_name = {}
        for name, value in data.items():
            old, known = self._data.get(name), self._by_name.get(name, [])
            by_name[name] = known if old is value or old == value else _parts(name, value, known)
        self._data, self._by_name = dict(data), by_name
        self._parts = {part.slice.batch: part for parts in by_name.values() for part in parts}

    def fact(self, batch: Batch, at: int) -> StoredFact:
        part, root = self._parts[batch], self._data[batch.group]
        found = part.slice.found[at] if part.slice.found else _Found("", "", (at,))
        path = found.path and (*part.path, part.start + found.path[0], *found.path[1:])
        return StoredFact(batch.group, root, path, found.span)


def close_matches(request: str, data: Data) -> list[StoredFact]:
    """The few facts that have the request's rarer words. It reads what changed since last asked."""
    if not hasattr(_per_thread, "search"):
        _per_thread.search = Searchable(), WordIndex()
    searchable, index = _per_thread.search
    searchable.update(data)
    index.update(searchable.batches)
    hits = index.close_matches(request, data)
    return [searchable.fact(*position) for positions in hits.values() for position in positions]


def named_lines(
    request: str, outline: Outline, data: Data, names: Collection[str]
) -> dict[str, str]:
    """A line for each of these names that the request spells, if it is short enough to show."""
    words = {term.rstrip("s") for term in query_terms(request)}
    spelled = set(re.findall(r"\w+", request.lower()))
    lines = {}
    for name, statement in outline.named.items():
        if name not in names or statement.end - statement.lead > 1_000:
            continue
        parts = {part.rstrip("s") for part in name.lower().split("_")}
        if name.lower() in spelled or parts <= words:
            lines[name] = (
                f"{name} is {shorten(show(data[name]), 1_000)}"
                if name in data
                else outline.source(statement)
            )
            if len(lines) == _MOST_NAMED:
                break
    return lines


def fitting(lines: list[str], room: int) -> list[str]:
    """The lines that fit in `room` characters in all, the earlier ones first."""
    kept = []
    for line in lines:
        if len(line) <= room:
            kept.append(line)
            room -= len(line)
    return kept


def _parts(name: str, root: Value, earlier: list[_Part]) -> list[_Part]:
    """A name's facts: each long collection's in slices, and those between them together."""
    known = {  # a short slice is made anew, so that it joins its neighbour
        part.slice.value.items[:_KNOWN_BY]: part.slice
        for part in earlier
        if len(part.slice.value.items) >= _SLICE // 4
    }
    lead = "" if root.is_collection else f"{name.replace('_', ' ')}: "
    parts: list[_Part] = []
    for kind, group in groupby(_facts(name, root, (), lead, may_defer=True), type):
        if kind is _Found:
            found = cast("list[_Found]", list(group))
            parts.append(_Part(_Slice(_LEFT_OUT, "", _batch(name, found), found)))
        else:
            for long in cast("Iterator[_Long]", group):
                parts += _slices(name, long, known)
    return [part for part in parts if part.slice.batch.texts]


def _slices(name: str, long: _Long, known: dict[tuple[Value, ...], _Slice]) -> Iterator[_Part]:
    """A long collection in slices. Those that it has of the `known` are taken from there."""
    (kind, text, items, keys), start = long.value, 0

    def between(start: int, end: int) -> Value:
        return Value(kind, text, items[start:end], keys[start:end])

    while start < len(items):
        old = known.pop(items[start : start + _KNOWN_BY], None)
        same = between(start, start + len(old.value.items) if old else start)
        if old and (old.value, old.lead) == (same, long.lead):
            new = old._replace(value=same)  # so that the old version's items can be freed
        else:
            end = min(start + _SLICE, len(items))
            later = range(start + 1, end) if known else ()
            end = next((at for at in later if items[at : at + _KNOWN_BY] in known), end)
            new = _slice(name, between(start, end), long.lead)
        yield _Part(new, long.path, start)
        start += len(new.value.items)


def _slice(name: str, value: Value, lead: str) -> _Slice:
    if not (value.keys or value.kind in SETS):
        texts: list[str] = []
        labels: list[str] = []
        for keys, group in groupby(value.items, attrgetter("keys")):
            alike = list(group)
            texts += _row_texts(alike)
            labels += [_labels(name, keys)] * len(alike)
        if len(texts) == len(labels):
            texts = [lead + text for text in texts] if lead else texts
            return _Slice(value, lead, Batch(name, texts, labels), None)
    found = cast("list[_Found]", list(_facts(name, value, (), lead, may_defer=False)))
    return _Slice(value, lead, _batch(name, found), found)


def _row_texts(rows: list[Value]) -> list[str]:
    """The `_words` of a list's items that have the same keys, or fewer if one is too long.

    Records are read a field at a time, which is far quicker.
    """
    fields = list(map(attrgetter("items"), rows))
    size, *other_sizes = set(map(len, fields))
    if other_sizes or not 0 < size <= _MOST_PARTS:
        return [text for row in rows if (text := _words(row, is_row=True)) is not None]
    columns: list[list[str | None]] = []
    for column in zip(*fields, strict=True):
        if _AS_WRITTEN.issuperset(map(attrgetter("kind"), column)):
            columns.append(list(map(attrgetter("text"), column)))
        else:
            columns.append(list(map(_words, column, repeat(not rows[0].keys))))
            if None in columns[-1]:
                return []
    texts = [", ".join(filter(None, parts)) for parts in zip(*columns, strict=True)]
    return texts if max(map(len, texts)) <= LONGEST else []


def _batch(name: str, found: list[_Found]) -> Batch:
    return Batch(name, [fact.text for fact in found], [fact.labels for fact in found])


def _facts(
    name: str, value: Value, path: tuple[int, ...], lead: str, may_defer: bool, is_row: bool = False
) -> Iterator[_Found | _Long]:
    """The facts in a value or, if it `may_defer` them, a long collection in place of its own."""
    if (path or not value.is_collection) and (text := _words(value, is_row)) is not None:
        yield _Found(lead + text, _labels(name, value.keys), path)
    elif not value.is_collection:
        for start, end in passages(value.text) if value.kind == "str" else ():
            yield _Found(lead + value.text[start:end], name, path, (start, end))
    elif path and _is_record(value):
        fields = list(map(_words, value.items))
        if text := ", ".join(filter(None, fields)):
            yield _Found(lead + text, _labels(name, value.keys), path)
        lead += f"{title}, " if (title := _title(value)) else ""
        for at in (at for at, field in enumerate(fields) if field is None):
            yield from _facts(name, value.items[at], (*path, at), lead + _key(value, at), may_defer)
    elif may_defer and _is_long(value):
        yield _Long(value, path, lead)
    elif value.kind in SETS:  # no expression reaches into a member
        for at, member in enumerate(value.items):
            text = ", ".join(scalar.text for scalar in member.scalars())
            yield _Found(lead + text, name, (*path, at))
    else:
        for at, item in enumerate(value.items):
            inner = lead + _key(value, at)
            yield from _facts(name, item, (*path, at), inner, may_defer, not value.keys)


def _is_long(value: Value) -> bool:
    """Whether it has many items. Of a few dozen long lists, those are the ones to slice."""
    size = len(value.items)
    return size > _SLICE or size > _MOST_PARTS >= max(len(item.items) for item in value.items)


def _words(value: Value, is_row: bool = False) -> str | None:
    """The text by which a value is found, or None if it is too long for one fact.

    A dict's keys are part of it, unless it is a row of a list, whose rows all have those keys.
    """
    kind, text, items, keys = value
    if kind in COLLECTIONS:
        if len(items) > _MOST_PARTS:
            return None
        parts = [_words(item, is_row=not keys) for item in items]
        if None in parts:
            return None
        if kind == "dict" and not is_row:
            parts = [f"{_key(value, at)}{part}" for at, part in enumerate(parts)]
        text = ", ".join(filter(None, parts))
    elif kind in ("date", "datetime"):
        return _day(text)
    elif kind in ("None", "bool", "bytes"):
        return ""
    return text if len(text) <= LONGEST else None


@lru_cache(maxsize=1_000)
def _day(stamp: str) -> str:
    """A date or a datetime, with its month's name."""
    month = _MONTHS[(int(stamp[5:7]) - 1) % 12] if stamp[5:7].isdecimal() else ""
    return f"{stamp[:16].replace('T', ' ')} {month}"


def _labels(name: str, keys: tuple[Value, ...]) -> str:
    return " ".join([name, *[key.text for key in keys]])


def _key(holder: Value, at: int) -> str:
    return f"{(_words(holder.keys[at]) or '').replace('_', ' ')}: " if holder.keys else ""


def _is_record(value: Value) -> bool:
    """Whether it is a record, or a dict that is used as one."""
    has_fields = len(value.keys) <= _MOST_PARTS and all(key.kind == "str" for key in value.keys)
    if value.kind != "record" and not (value.kind == "dict" and has_fields):
        return False
    return sum(len(_words(field) or "") for field in value.items) <= LONGEST


def _title(value: Value) -> str:
    """A record's first short text, such as a person's name."""
    fields = value.items if _is_record(value) else ()
    texts = (field.text for field in fields if field.kind == "str")
    return next((text for text in texts if 0 < len(text) <= _LONGEST_TITLE), "")


def _step(holder: Value, at: int) -> str:
    if holder.kind == "record":
        return f".{holder.keys[at].text.removeprefix('.')}"
    if holder.kind == "dict":
        return f"[{shorten(show(holder.keys[at]), _LONGEST_SHOWN)}]"
    return "" if holder.kind in SETS else f"[{at}]"


def passages(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each passage of a long text. Together they cover it."""
    start = 0
    while len(text) - start > LONGEST:
        window = start + LONGEST // 4, start + LONGEST
        ends = ([found.end() for found in pattern.finditer(text, *window)] for pattern in _BREAKS)
        end = next(filter(None, ends), [window[1]])[-1]
        yield start, end
        start = end
    yield start, len(text)
