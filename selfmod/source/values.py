"""`Value`: a program's data as the runtime holds it, and how it is written as Python source.

Live objects never leave the sandbox. It sends each as text, which `decode` reads into a `Value`;
`show` and `Renderer` turn one into source:

    ["eggs", 2]  is  Value("list", items=(Value("str", "eggs"), Value("int", "2")))

A value is immutable and hashable, and equals another only in both type and content, so `1`, `1.0`
and `True` all differ.
"""

import datetime
import json
import keyword
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from functools import lru_cache, partial
from itertools import repeat
from operator import add, attrgetter
from typing import Any, NamedTuple

from selfmod.source.known_names import VALUE_CLASSES
from selfmod.source.limits import LONG_TEXT, MAX_NESTING

SEQUENCES = frozenset({"list", "tuple"})
SETS = frozenset({"set", "frozenset"})
MAPPINGS = frozenset({"dict", "record"})
COLLECTIONS = SEQUENCES | SETS | MAPPINGS
NUMBERS = frozenset({"int", "float", "Decimal"})
_TEXT_ENCODED = frozenset(
    {"bytes", "complex", "Decimal", "date", "time", "datetime", "timedelta", "member"}
)
_ZEROS = {"str": "", "int": "0", "float": "0.0", "Decimal": "0", "bool": "False"}
WIDTH = 100


class Value(NamedTuple):
    """A scalar, which has `text`, or a collection, which has `items`.

    `kind` is the name of its type, or `record` for a dataclass or named tuple, or `member` for an
    enum's. A dict or record has `keys` beside its `items`, and a record's `text` is its class. A
    record's key that starts with a dot is an attribute that its constructor does not take.
    """

    kind: str
    text: str = ""
    items: tuple["Value", ...] = ()
    keys: tuple["Value", ...] = ()

    @property
    def is_collection(self) -> bool:
        return self.kind in COLLECTIONS

    @property
    def is_long_text(self) -> bool:
        return self.kind == "str" and (len(self.text) >= LONG_TEXT or "\n" in self.text)

    @property
    def is_blank(self) -> bool:
        """Whether it is None, zero, or text or a collection with nothing in it."""
        if self.kind in NUMBERS or self.kind == "str":
            return not self.text.strip(" " if self.kind == "str" else "0.")
        return self.kind == "None" or (self.is_collection and not self.items)

    def entries(self) -> dict["Value", "Value"]:
        return dict(zip(self.keys, self.items, strict=True))

    def key_at(self, at: int) -> "Value | None":
        """The key of an item, or None in a collection that has no keys."""
        return self.keys[at] if self.keys else None

    @property
    def type_name(self) -> str:
        """A collection's kind or, for a record, its class."""
        return self.text or self.kind

    @classmethod
    def list_of(cls, items: Iterable["Value"]) -> "Value":
        return cls("list", "", tuple(items))

    def scalars(self) -> Iterator["Value"]:
        """The scalars in it at any depth, keys aside."""
        if self.is_collection:
            for item in self.items:
                yield from item.scalars()
        else:
            yield self

    def without_ends(self, head: int, tail: int) -> "Value":
        """The collection without that many of its first and last items."""
        part = slice(head, len(self.items) - tail)
        return self._replace(items=self.items[part], keys=self.keys[part])

    def emptied(self) -> "Value":
        """A collection of the same type with no items. A scalar stays as it is."""
        return Value(self.kind, self.text)

    def blanked(self) -> "Value":
        """A value that tells nothing of this one, and has its type if that has a zero."""
        if self.kind == "record":
            return self._replace(items=tuple(item.blanked() for item in self.items))
        if self.is_collection:
            return self.emptied()
        return Value(self.kind, _ZEROS[self.kind]) if self.kind in _ZEROS else Value("None", "None")


Data = dict[str, Value]  # all of a program's data, by name
Written = tuple[str, Value]  # a literal as the source has it, and its value


def decode(wire: str) -> Value:
    """The value that the sandbox's `encode` wrote.

    Anything else raises ValueError: confined code can lie.
    """
    try:
        return _Decoder().read(json.loads(wire), 0)
    except (TypeError, LookupError, RecursionError) as error:
        raise ValueError("not a value") from error


class _Decoder:
    """Turns parsed JSON into values, sharing the strings and key tuples that records repeat."""

    def __init__(self) -> None:
        self._strings: dict[str, Value] = {}
        self._keys: dict[str, tuple[Value, ...]] = {}

    def read(self, node: Any, depth: int) -> Value:
        kind = type(node)
        if kind is str:
            return self._strings.get(node) or self._strings.setdefault(node, Value("str", node))
        if kind is dict or depth > MAX_NESTING:
            raise ValueError("not a value")
        if kind is not list:
            return Value("None" if node is None else kind.__name__, repr(node))
        if node[0] in _TEXT_ENCODED and type(node[1]) is str:
            return Value(node[0], node[1])
        if node[0] not in COLLECTIONS:
            raise ValueError("not a value")
        items = self._items(node[1], depth + 1)
        if node[0] not in MAPPINGS:
            return Value(node[0], "", tuple(sorted(items) if node[0] in SETS else items))
        name, keys = self._heading(node, len(items), depth + 1)
        return Value(node[0], name, tuple(items), keys)

    def _heading(self, node: Any, size: int, depth: int) -> tuple[str, tuple[Value, ...]]:
        """The class and the keys of a mapping of this size."""
        written = repr(node[2])
        if written not in self._keys:
            self._keys[written] = tuple(self._items(node[2], depth))
        name = node[3] if node[0] == "record" else ""
        if len(self._keys[written]) != size or type(name) is not str:
            raise ValueError("not a value")
        return name, self._keys[written]

    def _items(self, node: Any, depth: int) -> list[Value]:
        """A collection's items. Many that are alike come as one object: see `encode`."""
        if type(node) is list:
            return [self.read(item, depth) for item in node]
        if depth > MAX_NESTING:
            raise ValueError("not a value")
        if "texts" in node:
            return _scalars(node["kind"], node["texts"])
        shell = node["rows"]
        if shell[0] not in MAPPINGS:
            raise ValueError("not a value")
        columns = [self._items(column, depth + 1) for column in shell[1]]
        name, keys = self._heading(shell, len(columns), depth + 1)
        rows = zip(repeat(shell[0]), repeat(name), zip(*columns, strict=True), repeat(keys))
        return list(map(_from_fields, rows))


def _scalars(kind: str, given: list[Any]) -> list[Value]:
    """Scalars of one kind. A number's text is made here, so that it is nothing but a number."""
    native = {"int": int, "float": float}.get(kind)
    if set(map(type, given)) != {native or str} or not (native or kind in {"str", *_TEXT_ENCODED}):
        raise ValueError("not a value")
    texts = list(map(repr, given)) if native else given
    distinct = dict.fromkeys(texts)
    values = map(_from_fields, zip(repeat(kind), distinct, repeat(()), repeat(())))
    return list(map(dict(zip(distinct, values, strict=True)).__getitem__, texts))


_from_fields = partial(tuple.__new__, Value)  # three times as fast as the constructor


def show(value: Value) -> str:
    """The value as one line of Python."""
    return Renderer().line(value)


def quote(text: str) -> str:
    """The text as a string literal, in double quotes unless it holds one."""
    written = repr(text)
    return f'"{written[1:-1]}"' if written[0] == "'" and '"' not in text else written


_items_of = attrgetter("items")


class Renderer:
    """Writes values as Python source, and notes in `names` the classes that this needs.

    `spell` gives the file's name for a class such as `date`, and `unit` is its indent. Scalars are
    rebuilt from their parsed parts, so no text from the sandbox becomes source. A value that is not
    what its kind says raises ValueError.
    """

    def __init__(self, spell: Callable[[str], str] = str, unit: str = "    ") -> None:
        self._spell = spell
        self._spelled: dict[str, str] = {}
        self.unit = unit
        self.names: set[str] = set()
        self._last_labels: tuple[str, tuple[Value, ...], list[str]] = "", (), []

    def line(self, value: Value) -> str:
        """The value on one line."""
        kind = value.kind
        if kind == "str":
            return quote(value.text)
        if kind not in COLLECTIONS:
            return self._scalar(value)
        opening, closing = self._brackets(value)
        labels, items = self._parts(value)
        lone = "," if kind == "tuple" and len(items) == 1 else ""
        return f"{opening}{', '.join(map(add, labels, map(self.line, items)))}{lone}{closing}"

    def block(self, value: Value, indent: str = "") -> str:
        """The value with one item a line, where that reads better. Flat records take one line."""
        flat = not any(map(_items_of, value.items))
        if not value.items or (flat and indent and value.kind in ("dict", "record", "tuple")):
            return self.line(value)
        if (flat or indent) and len(value.items) < WIDTH:
            line = self.line(value)
            if len(line) <= (WIDTH if indent else WIDTH - 30):
                return line
        opening, closing = self._brackets(value)
        inner = indent + self.unit
        parts = zip(*self._parts(value), strict=True)
        lines = [f"{inner}{label}{self.block(item, inner)},\n" for label, item in parts]
        return f"{opening}\n{''.join(lines)}{indent}{closing}"

    def label(self, holder: Value, key: Value) -> str:
        """What stands before an item: `"key": ` in a dict, and `field=` in a record."""
        return f"{self.line(key)}: " if holder.kind == "dict" else f"{_identifier(key.text)}="

    def _parts(self, value: Value) -> tuple[Sequence[str], Sequence[Value]]:
        """The labels, and the items that are written."""
        kind, _, items, keys = value
        if not keys:
            return [""] * len(items), items
        if len(keys) != len(items):
            raise ValueError("not a value")
        if self._last_labels[:2] == (kind, keys):
            return self._last_labels[2], items
        written = [at for at, key in enumerate(keys) if kind == "dict" or key.text[:1] != "."]
        labels = [self.label(value, keys[at]) for at in written]
        if len(written) == len(keys) and all(key.kind == "str" for key in keys):
            self._last_labels = kind, keys, labels  # the next record will have the same
        return labels, [items[at] for at in written]

    def _brackets(self, value: Value) -> tuple[str, str]:
        match value.kind:
            case "record":
                return f"{self._name(_identifier(value.text))}(", ")"
            case "list":
                return "[", "]"
            case "tuple":
                return "(", ")"
            case "set" | "frozenset" if not value.items:
                return f"{self._name(value.kind)}(", ")"
            case "frozenset":
                return f"{self._name(value.kind)}({{", "})"
        return "{", "}"

    def _name(self, name: str) -> str:
        self.names.add(name)
        return name

    def _class(self, name: str) -> str:
        if name not in self._spelled:
            assert name in VALUE_CLASSES
            self._spelled[name] = self._spell(name)
        return self._name(self._spelled[name])

    def _scalar(self, value: Value) -> str:
        text = value.text
        match value.kind:
            case "Decimal":
                return f'{self._class("Decimal")}("{_decimal(text)!s}")'
            case "date":
                return self._class("date") + _date_arguments(text)
            case "float" if text in ("nan", "inf", "-inf"):
                return f'{self._name("float")}("{text}")'
            case "bytes":
                return repr(bytes.fromhex(text))
            case "complex":
                return f'{self._name("complex")}("{complex(text)}")'
            case "member":
                return self._name(".".join(_identifier(part) for part in text.split(".", 1)))
            case "datetime" | "time":
                return self._moment(value)
            case "timedelta":
                return self._duration(*map(int, text.split()))
        return text

    def _moment(self, value: Value) -> str:
        """A datetime or a time, with its zone."""
        stamp, _, zone = value.text.partition(" ")
        moment: datetime.datetime | datetime.time
        if value.kind == "datetime":
            moment = datetime.datetime.fromisoformat(stamp)
            parts = [moment.year, moment.month, moment.day]
        else:
            moment, parts = datetime.time.fromisoformat(stamp), []
        parts += [moment.hour, moment.minute]
        if moment.second or moment.microsecond:
            parts += [moment.second, moment.microsecond][: 2 if moment.microsecond else 1]
        arguments = ", ".join(map(str, parts))
        offset = moment.utcoffset()
        if zone:
            arguments += f", tzinfo={self._class('ZoneInfo')}({quote(zone)})"
        elif offset:
            seconds = int(offset.total_seconds())
            span = f"hours={seconds // 3600}" if seconds % 3600 == 0 else f"seconds={seconds}"
            arguments += f", tzinfo={self._class('timezone')}({self._class('timedelta')}({span}))"
        elif offset is not None:
            arguments += f", tzinfo={self._name(self._spell('timezone') + '.utc')}"
        return f"{self._class(value.kind)}({arguments})"

    def _duration(self, *amounts: int) -> str:
        days, seconds, microseconds = amounts
        parts = {
            "days": days,
            "hours": seconds // 3600,
            "minutes": seconds // 60 % 60,
            "seconds": seconds % 60,
            "microseconds": microseconds,
        }
        arguments = ", ".join(f"{unit}={amount}" for unit, amount in parts.items() if amount)
        return f"{self._class('timedelta')}({arguments or 0})"


def _identifier(name: str) -> str:
    if not name.isidentifier() or keyword.iskeyword(name):
        raise ValueError(f"{name!r} is not a name")
    return name


@lru_cache(maxsize=1024)
def _date_arguments(text: str) -> str:
    day = datetime.date.fromisoformat(text)
    return f"({day.year}, {day.month}, {day.day})"


def _decimal(text: str) -> Decimal:
    try:
        return Decimal(text)
    except ArithmeticError as error:
        raise ValueError(f"{text!r} is not a decimal") from error
