"""Data as the runtime holds it: immutable, hashable, and equal only in both type and value."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from selfmod.source.limits import LONG_TEXT, MAX_NESTING

SEQUENCES = frozenset({"list", "tuple"})
SETS = frozenset({"set", "frozenset"})
MAPPINGS = frozenset({"dict", "record"})
COLLECTIONS = SEQUENCES | SETS | MAPPINGS
NUMBERS = frozenset({"int", "float", "Decimal"})
_BATCH = 200  # items parsed at once: their JSON takes more memory than their values
_SPELLED = frozenset(
    {"bytes", "complex", "Decimal", "date", "time", "datetime", "timedelta", "member"}
)


class Value(NamedTuple):
    """A scalar has `text`. A mapping has `keys` beside its `items`; a record's text is its class.

    A record's key that starts with a dot is an attribute that its constructor does not take.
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
        """None, zero, or text or a collection with nothing in it."""
        if self.kind in NUMBERS or self.kind == "str":
            return not self.text.strip(" " if self.kind == "str" else "0.")
        return self.kind == "None" or (self.is_collection and not self.items)

    def entries(self) -> dict["Value", "Value"]:
        return dict(zip(self.keys, self.items, strict=True))

    def scalars(self) -> Iterator["Value"]:
        if self.is_collection:
            for item in self.items:
                yield from item.scalars()
        else:
            yield self

    def emptied(self) -> "Value":
        return Value(self.kind, self.text)


Data = dict[str, Value]


def decode(wire: str, earlier: tuple[str, Value] | None = None) -> Value:
    """Read what `wire.encode` wrote. Anything else raises ValueError: confined code can lie.

    Items that an `earlier` wire and its value share are taken from there.
    """
    shell, *texts = wire.split("\t")
    known: dict[str, Value] = {}
    if earlier and earlier[1].kind not in SETS:
        known = dict(zip(earlier[0].split("\t")[1:], earlier[1].items, strict=True))
    fresh = [text for text in texts if text not in known]
    decoder = _Decoder()
    try:
        for start in range(0, len(fresh), _BATCH):
            batch = fresh[start : start + _BATCH]
            nodes = json.loads(f"[{','.join(batch)}]")
            known.update(zip(batch, [decoder.read(node, 1) for node in nodes], strict=True))
        if not texts:
            return decoder.read(json.loads(shell), 0)
        return decoder.collection(json.loads(shell), [known[text] for text in texts], 1)
    except (TypeError, LookupError, RecursionError) as error:
        raise ValueError("not a value") from error


class _Decoder:
    """Shares equal strings and key tuples, which records repeat."""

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
        if node[0] in _SPELLED and type(node[1]) is str:
            return Value(node[0], node[1])
        return self.collection(node, [self.read(item, depth + 1) for item in node[1]], depth + 1)

    def collection(self, node: Any, items: list[Value], depth: int) -> Value:
        tag = node[0]
        if tag not in COLLECTIONS:
            raise ValueError("not a value")
        if tag not in MAPPINGS:
            return Value(tag, "", tuple(sorted(items) if tag in SETS else items))
        written = repr(node[2])
        if written not in self._keys:
            self._keys[written] = tuple([self.read(key, depth) for key in node[2]])
        name = node[3] if tag == "record" else ""
        if len(self._keys[written]) != len(items) or type(name) is not str:
            raise ValueError("not a value")
        return Value(tag, name, tuple(items), self._keys[written])
