"""Writing a live value as a wire: the type-tagged JSON in which it leaves the sandbox."""

import json
from collections.abc import Collection
from itertools import chain
from operator import itemgetter
from typing import Any

from selfmod.source.limits import MAX_NESTING

_NATIVE = frozenset({str, int, float, bool, type(None)})
_MANY = 8  # items
_dumps = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


class Unstorable(Exception):
    """A value cannot be written as a literal. The message says what it holds that is in the way."""


def encode(value: object, module: str) -> str:
    """The value's wire, which `source.values.decode` reads.

    `module` is the program's name: only its own classes can be written into it. Many items that
    are alike are written together, rows by column, which spares both sides a call for each field.
    """
    try:
        return _dumps(_tag(value, module, 1))
    except ValueError as error:
        raise Unstorable("a whole number of more than 4,300 digits") from error


def _tag(value: Any, module: str, depth: int) -> object:
    kind = type(value)
    if kind in _NATIVE:
        return value
    if kind is list or kind is tuple:
        return [kind.__name__, _tag_all(value, module, depth)]
    if kind is dict:
        return ["dict", _tag_all(value.values(), module, depth), _tag_all(value, module, depth)]
    if kind is set or kind is frozenset:
        return [kind.__name__, sorted(_tag_each(value, module, depth), key=_dumps)]
    if kind.__module__ == module:
        return _own(value, module, depth)
    return [kind.__name__, _spell(value)]


def _tag_all(items: Collection[Any], module: str, depth: int) -> object:
    if len(items) >= _MANY and depth <= MAX_NESTING and len(kinds := set(map(type, items))) == 1:
        kind = kinds.pop()
        if kind in (str, int, float):
            return {"kind": kind.__name__, "texts": list(items)}
        if (kind.__module__, kind.__name__) in (("datetime", "date"), ("decimal", "Decimal")):
            return {"kind": kind.__name__, "texts": list(map(str, items))}
        if rows := _tag_rows(kind, list(items), module, depth + 1):
            return {"rows": rows}
    return _tag_each(items, module, depth)


def _tag_each(items: Collection[Any], module: str, depth: int) -> list[object]:
    if depth > MAX_NESTING:
        raise Unstorable(f"itself, or collections nested more than {MAX_NESTING} deep")
    return [item if type(item) in _NATIVE else _tag(item, module, depth + 1) for item in items]


def _tag_rows(kind: type, items: list[Any], module: str, depth: int) -> list[object] | None:
    """One mapping with a column for each item, if these are dicts or records with the same keys."""
    is_record = kind.__module__ == module and hasattr(kind, "__dataclass_fields__")
    if kind is not dict and not (is_record and not issubclass(kind, tuple) and not _is_enum(kind)):
        return None
    rows = items if kind is dict else list(map(held_by, items))
    if len(set(map(tuple, rows))) != 1 or set(map(type, chain.from_iterable(rows))) != {str}:
        return None
    keys = {key: key for key in rows[0]} if kind is dict else _keys(kind, rows[0])
    columns = [_tag_all(list(map(itemgetter(name), rows)), module, depth) for name in keys]
    tag = "dict" if kind is dict else "record"
    return [tag, columns, list(keys.values()), kind.__name__] if columns else None


def _is_enum(kind: type) -> bool:
    return hasattr(kind, "__members__")


def _own(value: Any, module: str, depth: int) -> object:
    kind = type(value)
    if _is_enum(kind):
        return ["member", f"{kind.__name__}.{value.name}"]
    if isinstance(value, tuple) and hasattr(kind, "_fields"):
        return ["record", _tag_all(value, module, depth), list(kind._fields), kind.__name__]
    if not hasattr(kind, "__dataclass_fields__"):
        raise Unstorable(f"a {kind.__name__}, whose class is not a dataclass")
    held = held_by(value)
    keys = _keys(kind, held)
    items = _tag_all([held[name] for name in keys], module, depth)
    return ["record", items, list(keys.values()), kind.__name__]


def held_by(record: Any) -> dict[str, Any]:
    """The attributes of a dataclass's instance."""
    try:
        held: dict[str, Any] = record.__dict__
    except AttributeError:  # it has slots
        fields = record.__dataclass_fields__
        held = {name: getattr(record, name) for name in fields if hasattr(record, name)}
    return held


def _keys(kind: Any, held: dict[str, Any]) -> dict[str, str]:
    """The key for each of a record's attributes that counts as data."""
    fields = kind.__dataclass_fields__
    names = [name for name in fields if name in held]
    names += [name for name in held if name not in fields and not hasattr(kind, name)]
    return {name: name if name in fields and fields[name].init else f".{name}" for name in names}


def _spell(value: Any) -> str:
    kind = type(value)
    match kind.__module__, kind.__name__:
        case "datetime", "date":
            return str(value.isoformat())
        case "datetime", "datetime" | "time":
            return f"{value.isoformat()} {getattr(value.tzinfo, 'key', None) or ''}".strip()
        case "datetime", "timedelta":
            return f"{value.days} {value.seconds} {value.microseconds}"
        case ("decimal", "Decimal") | ("builtins", "complex"):
            return str(value)
        case "builtins", "bytes":
            return str(value.hex())
    raise Unstorable("`...`" if value is ... else f"a {kind.__name__}")
