"""Which of an edit's names are only its workings."""

import ast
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
    bound = _stored(part for step in steps for part in _walk(step))
    new = {name for name in bound if name not in data and name not in wanted}
    looping = {name for step in steps for part in _walk(step) for name in _loop_variables(part)}
    return frozenset(
        looping | {name for name in new if name.startswith("_") or _feeds(name, steps, data)}
    )


def _walk(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, _OWN_SCOPE):
            yield from _walk(child)


def _stored(nodes: Iterable[ast.AST]) -> set[str]:
    names = (node for node in nodes if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _loop_variables(node: ast.AST) -> set[str]:
    match node:
        case ast.For(target=target) | ast.withitem(optional_vars=ast.expr() as target):
            return _stored(ast.walk(target))
    return set()


def _feeds(name: str, steps: list[ast.stmt], data: Collection[str]) -> bool:
    """Filling `pets = []` with `pets.append(...)`, or printing it, is not feeding."""
    uses = [step for step in steps if name in syntax.mentioned([step])]
    values = [
        syntax.assigned_value(part)
        for step in uses
        for part in _walk(step)
        if syntax.assigned_name(part) == name
    ]
    typed_in = all(isinstance(value, _COLLECTION) for value in values) and not any(
        syntax.mentioned([step]).intersection(data) for step in uses
    )
    is_alias = any(
        not isinstance(value, _FRESH) and syntax.mentioned([value]).intersection(data)
        for value in values
    )
    for step in uses:
        harmless = set() if is_alias else _filling(step, name)
        if values and typed_in:
            harmless |= _printing(step)
        for part in ast.walk(step):
            is_read = isinstance(part, ast.Name) and isinstance(part.ctx, ast.Load)
            if is_read and getattr(part, "id", None) == name and part not in harmless:
                return True
    return False


def _filling(step: ast.stmt, name: str) -> set[ast.AST]:
    """The mentions in statements that only change `name` itself."""
    found: set[ast.AST] = set()
    for part in ast.walk(step):
        match part:
            case ast.Expr(value=ast.Call(func=ast.Attribute(value=target, attr=method))):
                if method not in MUTATORS:
                    continue
            case ast.Assign(targets=[target]) | ast.AugAssign(target=target):
                pass
            case _:
                continue
        if _root(target) == name:
            found.update(ast.walk(part))
    return found


def _root(node: ast.expr) -> str | None:
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else None


def _printing(step: ast.stmt) -> set[ast.AST]:
    """The mentions that show a value as it is."""
    match step:
        case ast.Expr(value=ast.Name() as shown):
            return {shown}
        case ast.Expr(value=ast.Call(func=ast.Name(id="print"), args=arguments)):
            fields = (part for part in ast.walk(step) if isinstance(part, ast.FormattedValue))
            return {*arguments, *(field.value for field in fields)}
    return set()
