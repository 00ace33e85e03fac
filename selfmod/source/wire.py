"""Live objects to type-tagged JSON. This runs inside the sandbox, so it imports little."""

import json
from typing import Any

from selfmod.source.limits import MAX_NESTING

_NATIVE = frozenset({str, int, float, bool, type(None)})
_dumps = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


class Unstorable(Exception):
    """The message says what the value holds that a literal cannot."""


def encode(value: object, module: str) -> str:
    """`module` is the program's name: only its own classes can be written into it.

    A collection is its empty shell and then each item after a tab, which JSON never holds raw,
    so that a reader can skip the items that it has seen.
    """
    try:
        node = _tag(value, module, 1)
        if type(node) is not list or type(node[1]) is not list:
            return _dumps(node)
        return "\t".join(map(_dumps, [[node[0], [], *node[2:]], *node[1]]))
    except ValueError as error:
        raise Unstorable("a whole number of more than 4,300 digits") from error


def _tag(value: Any, module: str, depth: int) -> object:
    kind = type(value)
    if kind in _NATIVE:
        return value
    if kind is list or kind is tuple:
        return [kind.__name__, _each(value, module, depth)]
    if kind is dict:
        return ["dict", _each(value.values(), module, depth), _each(value, module, depth)]
    if kind is set or kind is frozenset:
        return [kind.__name__, sorted(_each(value, module, depth), key=_dumps)]
    if kind.__module__ == module:
        return _own(value, module, depth)
    return [kind.__name__, _spell(value)]


def _each(items: Any, module: str, depth: int) -> list[object]:
    if depth > MAX_NESTING:
        raise Unstorable(f"itself, or collections nested more than {MAX_NESTING} deep")
    if _NATIVE.issuperset(map(type, items)):
        return list(items)
    return [item if type(item) in _NATIVE else _tag(item, module, depth + 1) for item in items]


def _own(value: Any, module: str, depth: int) -> object:
    kind = type(value)
    if hasattr(kind, "__members__"):
        return ["member", f"{kind.__name__}.{value.name}"]
    if isinstance(value, tuple) and hasattr(kind, "_fields"):
        return ["record", _each(value, module, depth), list(kind._fields), kind.__name__]
    if not hasattr(kind, "__dataclass_fields__"):
        raise Unstorable(f"a {kind.__name__}, whose class is not a dataclass")
    fields = kind.__dataclass_fields__
    held = getattr(value, "__dict__", None)
    if held is None:
        held = {name: getattr(value, name) for name in fields if hasattr(value, name)}
    names = [name for name in fields if name in held]
    names += [name for name in held if name not in fields and not hasattr(kind, name)]
    keys = [name if name in fields and fields[name].init else f".{name}" for name in names]
    return ["record", _each([held[name] for name in names], module, depth), keys, kind.__name__]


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
