"""The ways in which code changes a collection in place."""

import ast

MUTATORS = frozenset(
    {"add", "append", "clear", "discard", "extend", "insert", "pop", "popitem", "remove"}
    | {"reverse", "setdefault", "sort", "update", "difference_update", "intersection_update"}
)


def filling(node: ast.AST) -> tuple[str | None, list[ast.expr]]:
    """The name that this changes in place, and what it puts there or takes out."""
    match node:
        case ast.Call(ast.Attribute(target, method), arguments, keywords) if method in MUTATORS:
            return root_name(target), [*arguments, *(keyword.value for keyword in keywords)]
        case ast.Assign([ast.Subscript() | ast.Attribute() as target], value):
            return root_name(target), [value]
        case ast.AugAssign(target, _, value):
            return root_name(target), [value]
    return None, []


def root_name(node: ast.AST) -> str | None:
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else None
