"""A program's data as facts that can be found, each with the expression that reaches it.

A fact is an item, a dict's entry or a single value. One that is too long for a line is taken apart:
a collection into its items, and a text into passages.

    notes[3] is "the Skoda takes 5W-30"
    people[0].gifts[41] is "a teapot"
    lease[880:1170] is "The tenant may keep one cat. ..."
"""

import re
from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import NamedTuple

from selfmod.recall.entry import Entry
from selfmod.recall.terms import query_terms
from selfmod.recall.words import WordIndex
from selfmod.source.syntax.outline import Outline
from selfmod.source.values import SETS, Data, Value, show
from selfmod.text import shorten

LONGEST = 400  # characters of a fact's text
_MOST_PARTS = 24  # items of a collection that is one fact
_LONGEST_SHOWN = 600
_LONGEST_TITLE = 60
_MOST_NAMED = 4
_MOST_OF_A_KIND = 3  # facts with the very same text
_LEFT_OUT = Value("None", "...")
_MONTHS = """January February March April May June July August September October November
    December""".split()  # noqa: SIM905
# Where a passage may end, best first: a paragraph, a line or sentence, a word.
_BREAKS = [re.compile(pattern) for pattern in (r"\n\s*\n", r"\n|[.!?]\s|[。\uff01\uff1f।]", r"\s")]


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


class Searchable:
    """The facts of some data, by the entry that an index has for each."""

    def __init__(self) -> None:
        self.entries: dict[Entry, list[StoredFact]] = {}
        self._by_name: dict[str, tuple[Value, list[tuple[Entry, StoredFact]]]] = {}

    def update(self, data: Data) -> None:
        """Make this the data. Only the names that have changed are taken apart again."""
        known, self._by_name, self.entries = self._by_name, {}, {}
        for name, value in data.items():
            is_known = name in known and known[name][0] == value
            self._by_name[name] = known[name] if is_known else (value, list(_facts(name, value)))
            for entry, fact in self._by_name[name][1]:
                self.entries.setdefault(entry, []).append(fact)

    def facts(self, entries: list[Entry]) -> list[StoredFact]:
        """The facts that have these entries. Of many that are the same, the latest."""
        return [fact for entry in entries for fact in self.entries[entry][::-1][:_MOST_OF_A_KIND]]


def close_matches(request: str, data: Data) -> list[StoredFact]:
    """The few facts that have the request's rarer words."""
    searchable, index = Searchable(), WordIndex()
    searchable.update(data)
    index.update(searchable.entries)
    return searchable.facts(index.close_matches(request, data))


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


def _facts(name: str, root: Value) -> Iterator[tuple[Entry, StoredFact]]:
    def found(
        value: Value, path: tuple[int, ...], lead: str, is_row: bool = False
    ) -> Iterator[tuple[Entry, StoredFact]]:
        """The facts in a value. `lead` has the keys and titles on the way to it."""
        if (path or not value.is_collection) and (text := _words(value, is_row)) is not None:
            yield Entry(name, lead + text, _labels(name, value.keys)), StoredFact(name, root, path)
        elif not value.is_collection:
            for start, end in passages(value.text) if value.kind == "str" else ():
                fact = StoredFact(name, root, path, (start, end))
                yield Entry(name, lead + value.text[start:end], name), fact
        elif path and _is_record(value):
            fields = list(map(_words, value.items))
            if text := ", ".join(filter(None, fields)):
                fact = StoredFact(name, root, path)
                yield Entry(name, lead + text, _labels(name, value.keys)), fact
            lead += f"{title}, " if (title := _title(value)) else ""
            for at in (at for at, field in enumerate(fields) if field is None):
                yield from found(value.items[at], (*path, at), lead + _key(value, at))
        elif value.kind in SETS:  # no expression reaches into a member
            for at, member in enumerate(value.items):
                text = ", ".join(scalar.text for scalar in member.scalars())
                yield Entry(name, lead + text, name), StoredFact(name, root, (*path, at))
        else:
            for at, item in enumerate(value.items):
                yield from found(item, (*path, at), lead + _key(value, at), not value.keys)

    return found(root, (), "" if root.is_collection else f"{name.replace('_', ' ')}: ")


def _words(value: Value, is_row: bool = False) -> str | None:
    """The text by which a value is found, or None if it is too long for one fact.

    A dict's keys are part of it, unless it is a row of a list, whose rows all have those keys.
    """
    if value.is_collection:
        if len(value.items) > _MOST_PARTS:
            return None
        parts = [_words(item, is_row=not value.keys) for item in value.items]
        if None in parts:
            return None
        if value.kind == "dict" and not is_row:
            parts = [f"{_key(value, at)}{part}" for at, part in enumerate(parts)]
        text = ", ".join(filter(None, parts))
    elif value.kind in ("date", "datetime"):
        text = f"{value.text[:16].replace('T', ' ')} {_month(value.text[5:7])}"
    else:
        text = "" if value.kind in ("None", "bool", "bytes") else value.text
    return text if len(text) <= LONGEST else None


def _month(number: str) -> str:
    return _MONTHS[(int(number) - 1) % 12] if number.isdecimal() else ""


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
