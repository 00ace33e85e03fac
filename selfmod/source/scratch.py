"""Which of an edit's names are only its workings."""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from selfmod.source import syntax
from selfmod.source.mutators import MUTATORS

_OWN_SCOPE = syntax.Definition | ast.Lambda | ast.comprehension
_COLLECTION = ast.List | ast.Dict | ast.Set | ast.Tuple
_FRESH = _COLLECTION | ast.ListComp | ast.DictComp | ast.SetComp | ast.Constant


def scratch_names(
    steps: list[ast.stmt], data: Collection[str], wanted: Collection[str]
) -> frozenset[str]:
    """Loop variables, `_names`, and new names that feed later statements, unless `wanted`."""
    parts = [part for step in steps for part in _walk(step)]
    uses: defaultdict[str, list[ast.stmt]] = defaultdict(list)
    for step in steps:
        for name in syntax.mentioned([step]):
            uses[name].append(step)
    new = {name for name in _stored(parts) if name not in data and name not in wanted}
    scratch = {name for name in new if name.startswith("_") or _feeds(name, uses[name], data)}
    for part in parts:
        if isinstance(part, ast.Tuple) and scratch & (unpacked := _stored(ast.walk(part))):
            scratch |= unpacked & new
    return frozenset(scratch.union(*map(_passing_names, parts)))


def _walk(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, _OWN_SCOPE):
            yield from _walk(child)


def _stored(nodes: Iterable[ast.AST]) -> set[str]:
    names = (node for node in nodes if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _passing_names(node: ast.AST) -> set[str]:
    """Bound on the way, never in order to be remembered."""
    match node:
        case ast.For(target) | ast.NamedExpr(target) | ast.withitem(_, ast.expr() as target):
            return _stored(ast.walk(target))
        case ast.MatchAs(name=str(name)) | ast.MatchStar(name=str(name)):
            return {name}
    return set()


def _feeds(name: str, uses: list[ast.stmt], data: Collection[str]) -> bool:
    """Filling `pets = []` with `pets.append(...)`, or reporting what it holds, is not feeding."""
    parts = [part for step in uses for part in _walk(step)]
    values = [syntax.assigned_value(part) for part in parts if syntax.assigned_name(part) == name]
    harmless: set[ast.AST] = set()
    if not any(not isinstance(value, _FRESH) and _mentions([value], data) for value in values):
        harmless.update(*(_filling(part, name) for part in parts))
    if values and all(isinstance(value, _COLLECTION) for value in values):
        if not _mentions(uses, data) or any(_takes_from(part, data) for part in parts):
            harmless.update(*(_shown(step, whole_only=False) for step in uses))
    elif len(values) == 1 and isinstance(values[0], ast.Constant) and not _mentions(uses, data):
        harmless.update(*(_shown(step, whole_only=True) for step in uses))
    return any(
        isinstance(part, ast.Name) and part.id == name and isinstance(part.ctx, ast.Load)
        for step in uses
        for part in ast.walk(step)
        if part not in harmless
    )


def _mentions(nodes: Iterable[ast.AST], names: Collection[str]) -> bool:
    return any(name in names for name in syntax.mentioned(nodes))


def _takes_from(node: ast.AST, data: Collection[str]) -> bool:
    """A collection filled by such a statement may be the only place where those facts remain."""
    return syntax.called_name(node) in ("pop", "remove") and _root(node) in data


def _filling(node: ast.AST, name: str) -> Iterable[ast.AST]:
    """All of a statement that only changes `name` itself."""
    match node:
        case ast.Expr(ast.Call(ast.Attribute(target, method))) if method in MUTATORS:
            return ast.walk(node) if _root(target) == name else ()
        case ast.Assign([target]) | ast.AugAssign(target):
            return ast.walk(node) if _root(target) == name else ()
    return ()


def _root(node: ast.AST) -> str | None:
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else None


def _shown(step: ast.stmt, whole_only: bool) -> list[ast.expr]:
    """What a statement prints as it is or, for a collection, prints the length or an item of.

    `print(message)` alone does not count for a scalar: that is a message, not a fact.
    """
    match step:
        case ast.Expr(ast.Call(ast.Name("print"), arguments)):
            fields = [part.value for part in ast.walk(step) if isinstance(part, ast.FormattedValue)]
            shown = fields + ([] if whole_only and len(arguments) == 1 else arguments)
        case ast.Expr(value) if not whole_only:
            shown = [value]
        case _:
            return []
    return shown if whole_only else list(map(_measured, shown))


def _measured(node: ast.expr) -> ast.expr:
    match node:
        case ast.Subscript(inner) | ast.Call(ast.Name("len"), [inner]):
            return _measured(inner)
    return node
