"""The names that an edit may use without importing, and the methods that change a collection.

The sandbox imports this, so it uses only the standard library.
"""

import ast
from collections.abc import Iterable

VALUE_CLASSES = {  # the classes that data may hold, each with where it is imported from
    "date": "datetime.date",
    "datetime": "datetime.datetime",
    "time": "datetime.time",
    "timedelta": "datetime.timedelta",
    "timezone": "datetime.timezone",
    "Decimal": "decimal.Decimal",
    "ZoneInfo": "zoneinfo.ZoneInfo",
}
IMPLICIT_IMPORTS = VALUE_CLASSES | {
    "dataclass": "dataclasses.dataclass",
    "field": "dataclasses.field",
}
_ONLY_IN_MODULE = {  # attributes which show that the module is meant, and not its class
    "datetime": ("date", "datetime", "time", "timedelta", "timezone", "UTC"),
    "time": ("time", "sleep", "monotonic", "localtime", "strftime"),
}
# The methods that change a collection in place.
ADDS_ONE = frozenset({"add", "append", "insert"})
ADDS_MANY = frozenset({"extend", "update"})
TAKES_ONE = frozenset({"pop", "remove"})
MUTATORS = frozenset(
    {*ADDS_ONE, *ADDS_MANY, *TAKES_ONE, "clear", "discard", "popitem", "reverse", "setdefault"}
    | {"sort", "difference_update", "intersection_update"}
)


def implicit_imports(nodes: Iterable[ast.AST]) -> dict[str, str]:
    """The implicit imports that this code uses: each name, with the dotted name it stands for.

    In `datetime.date.today()` the module is meant, and not the class.
    """
    parts = [part for node in nodes for part in ast.walk(node)]
    names = {part.id for part in parts if isinstance(part, ast.Name)}
    found = {name: origin for name, origin in IMPLICIT_IMPORTS.items() if name in names}
    for part in parts:
        match part:
            case ast.Attribute(ast.Name(name), member) if member in _ONLY_IN_MODULE.get(name, ()):
                found[name] = name
    return found


def mutation(node: ast.AST) -> tuple[str | None, list[ast.expr]]:
    """The name that this node changes in place, and what it puts there or takes out.

    `rows[0].tags.append(tag)` gives `"rows"` and `[tag]`. Any other node gives None and `[]`.
    """
    match node:
        case ast.Call(ast.Attribute(target, method), arguments, keywords) if method in MUTATORS:
            return root_name(target), [*arguments, *(keyword.value for keyword in keywords)]
        case ast.Assign([ast.Subscript() | ast.Attribute() as target], value):
            return root_name(target), [value]
        case ast.AugAssign(target, _, value):
            return root_name(target), [value]
    return None, []


def root_name(node: ast.AST) -> str | None:
    """The name at the start of a chain: `rows` in `rows[0].tags.pop()`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else None
