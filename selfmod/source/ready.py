"""What write-back may import, and what an edit may use without importing."""

import ast
from collections.abc import Iterable

VALUE_CLASSES = {
    "date": "datetime.date",
    "datetime": "datetime.datetime",
    "time": "datetime.time",
    "timedelta": "datetime.timedelta",
    "timezone": "datetime.timezone",
    "Decimal": "decimal.Decimal",
    "ZoneInfo": "zoneinfo.ZoneInfo",
}
READY_NAMES = VALUE_CLASSES | {"dataclass": "dataclasses.dataclass", "field": "dataclasses.field"}
_ONLY_IN_MODULE = {
    "datetime": ("date", "datetime", "time", "timedelta", "timezone", "UTC"),
    "time": ("time", "sleep", "monotonic", "localtime", "strftime"),
}


def ready_names(nodes: Iterable[ast.AST]) -> dict[str, str]:
    """Those that this code mentions. In `datetime.date.today()` the module is meant."""
    parts = [part for node in nodes for part in ast.walk(node)]
    names = {part.id for part in parts if isinstance(part, ast.Name)}
    found = {name: origin for name, origin in READY_NAMES.items() if name in names}
    for part in parts:
        match part:
            case ast.Attribute(ast.Name(name), member) if member in _ONLY_IN_MODULE.get(name, ()):
                found[name] = name
    return found
