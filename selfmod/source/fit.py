"""New values that are not what their annotation says, where that would break commands later."""

import ast
from collections.abc import Iterator

from selfmod.source import syntax
from selfmod.source.outline import Outline
from selfmod.source.render import show
from selfmod.source.values import Data, Value
from selfmod.text import shorten

UNFIT = {
    "Decimal": (("float", "str"), 'Decimal("4.50")'),
    "date": (("str", "int", "datetime", "Decimal"), "date(2025, 1, 31)"),
    "datetime": (("str", "int", "date"), "datetime(2025, 1, 31, 9, 0)"),
    "int": (("str",), "3"),
    "float": (("str",), "4.5"),
}


def misfits(outline: Outline, before: Data, after: Data) -> list[str]:
    """A kind of misfit that the name's other items already have is the file's own habit."""
    fields = {
        each.name: {
            ast.unparse(part.target): part.annotation
            for part in ast.iter_child_nodes(each.node)
            if isinstance(part, ast.AnnAssign)
        }
        for each in outline.of_kind("class")
    }
    faults: dict[str, str] = {}
    for name, value in after.items():
        old, annotation = before.get(name), getattr(outline.data[name].node, "annotation", None)
        if value is old or not (fields or annotation):
            continue
        known = set(map(id, old.items)) if old else set()
        fresh = value._replace(items=tuple(item for item in value.items if id(item) not in known))
        found = dict(_check(fields, name, annotation, value if value.kind == "record" else fresh))
        habits = dict(_check(fields, name, annotation, old)) if old and found else {}
        faults |= {kind: fault for kind, fault in found.items() if kind not in habits}
    return list(faults.values())


def _check(
    fields: dict[str, dict[str, ast.expr]], where: str, annotation: ast.expr | None, value: Value
) -> Iterator[tuple[str, str]]:
    if annotation and _has_another_shape(annotation, value):
        declared_as, held = ast.unparse(annotation), shorten(show(value), 60)
        advice = "If its type is to change, write the class anew, and the commands that use it."
        yield f"{where} {value.kind}", f"`{where}` takes {declared_as}, not {held}. {advice}"
    elif value.kind == "record":
        for key, item in zip(value.keys, value.items, strict=True):
            declared = fields.get(value.text, {}).get(key.text)
            yield from _check(fields, f"{value.text}.{key.text}", declared, item)
    elif value.is_collection:
        inner = _item_annotation(annotation) if value.kind != "tuple" else None
        for item in value.items:
            yield from _check(fields, where, inner, item)
    elif annotation and (wanted := syntax.last_name(annotation)) in UNFIT:
        kinds, example = UNFIT[wanted]
        if value.kind in kinds:
            fault = f"`{where}` takes {wanted}, as in {example}, not {shorten(show(value), 60)}."
            yield f"{where} {value.kind}", fault


def _has_another_shape(annotation: ast.expr, value: Value) -> bool:
    """A collection for a single value, or the reverse."""
    wanted = syntax.last_name(getattr(annotation, "value", annotation))
    if value.is_collection:
        return wanted in (*UNFIT, "str", "bool")
    return wanted in ("list", "set", "dict", "tuple") and value.kind != "None"


def _item_annotation(annotation: ast.expr | None) -> ast.expr | None:
    match annotation:
        case ast.Subscript(slice=ast.Tuple([_, item]) | item):
            return item
    return None
