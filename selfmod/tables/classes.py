"""What a program's own classes declare, read from their source."""

import ast
from typing import NamedTuple

from selfmod.source import syntax
from selfmod.source.outline import Outline


class Declared(NamedTuple):
    annotation: ast.expr
    has_default: bool
    is_derived: bool  # the constructor does not take it


def definition(outline: Outline, name: str) -> ast.ClassDef | None:
    statement = outline.named.get(name)
    return statement.node if statement and isinstance(statement.node, ast.ClassDef) else None


def kind_of_class(outline: Outline, name: str) -> str | None:
    if name in outline.vocabulary.records:
        return "record"
    bases = " ".join(ast.unparse(base) for each in _lineage(outline, name) for base in each.bases)
    return "member" if "Enum" in bases else "dict" if "TypedDict" in bases else None


def fields_of(outline: Outline, name: str) -> dict[str, Declared]:
    fields = {}
    for each in _lineage(outline, name):
        is_partial = any(ast.unparse(part) == "total=False" for part in each.keywords)
        for part in each.body:
            if isinstance(part, ast.AnnAssign) and isinstance(part.target, ast.Name):
                written = ast.unparse(part.annotation)
                if "ClassVar" not in written and "KW_ONLY" not in written:
                    fields[part.target.id] = _declared(part, is_partial or "NotRequired" in written)
    return fields


def _declared(part: ast.AnnAssign, is_optional: bool) -> Declared:
    if not (isinstance(part.value, ast.Call) and syntax.called_name(part.value) == "field"):
        return Declared(part.annotation, is_optional or part.value is not None, False)
    options = {each.arg: ast.unparse(each.value) for each in part.value.keywords}
    is_derived = options.get("init") == "False"
    has_default = is_derived or "default" in options or "default_factory" in options
    return Declared(part.annotation, has_default, is_derived)


def has_post_init(outline: Outline, name: str) -> bool:
    parts = (part for each in _lineage(outline, name) for part in each.body)
    return any(getattr(part, "name", "") == "__post_init__" for part in parts)


def members_of(outline: Outline, name: str) -> dict[str, str]:
    """An enum's members, by their names and by their values."""
    parts = [part for each in _lineage(outline, name) for part in each.body]
    members = {member: part for part in parts if (member := syntax.assigned_name(part))}
    values = {member: syntax.assigned_value(part) for member, part in members.items()}
    by_value = {
        str(value.value): member
        for member, value in values.items()
        if isinstance(value, ast.Constant)
    }
    return by_value | {member: member for member in members}


def _lineage(outline: Outline, name: str) -> list[ast.ClassDef]:
    """Its bases first."""
    node = definition(outline, name)
    if node is None:
        return []
    bases = [syntax.last_name(base) for base in reversed(node.bases)]
    earlier = [
        base for base in bases if (each := definition(outline, base)) and each.lineno < node.lineno
    ]
    return [*(each for base in earlier for each in _lineage(outline, base)), node]
