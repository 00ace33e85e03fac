"""The type of a name's value: whether it has changed, and the annotation that says it."""

import ast
from collections.abc import Callable, Sequence
from contextlib import suppress

from selfmod.source import syntax
from selfmod.source.diff import Change
from selfmod.source.fit import UNFIT
from selfmod.source.ready import VALUE_CLASSES
from selfmod.source.values import COLLECTIONS, NUMBERS, Value

_KINDS = {*COLLECTIONS, *NUMBERS, *VALUE_CLASSES, "str", "bytes", "bool"} - {"record"}
_ALSO = {"float": ("int",), "int": ("bool",), "Decimal": ("int",), "date": ("datetime",)}


def fits(annotation: ast.expr, value: Value, classes: Sequence[str]) -> bool:
    """True also where that is unknown, or where `misfits` refuses the value as a slip."""
    match annotation:
        case ast.Constant(None):
            return value.kind == "None"
        case ast.Constant(str(quoted)):
            with suppress(SyntaxError):
                return fits(ast.parse(quoted, mode="eval").body, value, classes)
        case ast.Subscript(outer, inner) if _kind(outer) == "Optional":
            return value.kind == "None" or fits(inner, value, classes)
        case ast.Subscript(outer, ast.Tuple(options)) if _kind(outer) == "Union":
            return any(fits(option, value, classes) for option in options)
        case ast.BinOp(left, ast.BitOr(), right):
            return fits(left, value, classes) or fits(right, value, classes)
        case ast.Subscript(outer, inner) if _kind(outer) in COLLECTIONS:
            if value.kind != _kind(outer) or value.kind == "tuple":
                return value.kind == _kind(outer)
            types = inner.elts if isinstance(inner, ast.Tuple) else [inner]
            sides = zip(reversed(types), (value.items, value.keys), strict=False)
            return all(fits(wanted, part, classes) for wanted, parts in sides for part in parts)
    name = _kind(annotation)
    if name in classes:
        return value.kind == "record" and value.text == name
    is_slip = name in UNFIT and value.kind in UNFIT[name][0]
    return name not in _KINDS or is_slip or value.kind in (name, *_ALSO.get(name, ()))


def _kind(annotation: ast.expr) -> str:
    name = syntax.last_name(annotation)
    return name.lower() if name.lower() in COLLECTIONS else name


def reshaped(old: Value, new: Value) -> tuple[str, str] | None:
    """Both shapes, if code that was written for the old one may not work on the new."""
    before, after = ({_shape(item) for item in value.items} for value in (old, new))
    if _shape(old) != _shape(new) and "None" not in (old.kind, new.kind):
        return _shape(old), _shape(new)
    if (
        old.kind != "record"
        and before
        and after
        and before.isdisjoint(after)
        and "None" not in before | after
    ):
        first, second = (f"{old.kind} of {' or '.join(sorted(items))}" for items in (before, after))
        return first, second
    return None


def reshaped_part(change: Change) -> tuple[str, str] | None:
    """Both shapes, where a single value within the data becomes a collection, or the reverse."""
    old, new = change.old, change.new
    if change.action != "changed" or not old or not new or "None" in (old.kind, new.kind):
        return None
    return (_shape(old), _shape(new)) if old.is_collection != new.is_collection else None


def _shape(value: Value) -> str:
    return (
        "number" if value.kind in NUMBERS else value.text if value.kind == "record" else value.kind
    )


def annotation_for(values: Sequence[Value], spell: Callable[[str], str]) -> str:
    """The type of all of these. `spell` gives the file's name for a class such as `date`."""
    kinds: dict[str, list[Value]] = {}
    for value in values:
        own = value.text.partition(".")[0] if value.kind in ("record", "member") else value.kind
        kinds.setdefault(own, []).append(value)
    types = []
    for kind, alike in sorted(kinds.items(), key=lambda entry: entry[0] == "None"):
        keys = [key for value in alike for key in value.keys]
        items = [item for value in alike for item in value.items]
        if kind in ("list", "set", "frozenset", "dict") and items:
            inner = [annotation_for(parts, spell) for parts in (keys, items) if parts]
            types.append(f"{kind}[{', '.join(inner)}]")
        else:
            types.append(spell(kind) if kind in VALUE_CLASSES else kind)
    return " | ".join(types)
