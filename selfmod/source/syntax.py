"""Parsing, and small questions about syntax trees."""

import ast
import warnings
from collections.abc import Iterable
from itertools import accumulate

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
Import = ast.Import | ast.ImportFrom


def parse(text: str) -> ast.Module:
    """Raises SyntaxError for every kind of text that cannot be parsed."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (RecursionError, MemoryError) as error:
        raise SyntaxError("it is nested too deeply") from error
    except ValueError as error:
        raise SyntaxError(str(error)) from error
    _refuse_deep(tree)
    return tree


def _refuse_deep(tree: ast.Module) -> None:
    """Everything that walks a tree recursively can then do so safely."""
    level: list[ast.AST] = [node for node in tree.body if not _is_short(node)]
    for _ in range(199):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
        if not level:
            return
    raise SyntaxError("it is nested too deeply")


def _is_short(node: ast.stmt) -> bool:
    """Too short to be deep. A definition's position leaves out its decorators."""
    is_one_line = node.lineno == node.end_lineno and not isinstance(node, Definition)
    return is_one_line and (node.end_col_offset or 0) - node.col_offset < 90


def describe(error: SyntaxError) -> str:
    where = f"line {error.lineno}: " if error.lineno else ""
    shown = (error.text or "").strip()[:120]
    return f"It does not compile: {where}{error.msg}" + (f" (`{shown}`)." if shown else ".")


class Positions:
    """Turns the lines and byte columns of `ast` into offsets in a text."""

    def __init__(self, text: str) -> None:
        self._lines = text.split("\n")
        self._starts = [0, *accumulate(len(line) + 1 for line in self._lines)]

    def start(self, node: ast.stmt | ast.expr) -> int:
        if isinstance(node, Definition) and node.decorator_list:
            line = node.decorator_list[0].lineno
            while line > 1 and not self._lines[line - 1].lstrip().startswith("@"):
                line -= 1
            return self._starts[line - 1]
        return self._offset(node.lineno, node.col_offset)

    def end(self, node: ast.stmt | ast.expr) -> int:
        return self._offset(node.end_lineno or node.lineno, node.end_col_offset or 0)

    def _offset(self, number: int, column: int) -> int:
        line = self._lines[number - 1]
        if not line.isascii():
            column = len(line.encode()[:column].decode(errors="ignore"))
        return self._starts[number - 1] + column


def assigned_name(node: ast.AST) -> str | None:
    match node:
        case ast.Assign(targets=[ast.Name(id=name)]):
            return name
        case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr()):
            return name
    return None


def assigned_value(node: ast.AST) -> ast.expr:
    assert isinstance(node, ast.Assign | ast.AnnAssign) and node.value
    return node.value


def mentioned(nodes: Iterable[ast.AST]) -> set[str]:
    return {each.id for node in nodes for each in _names(node)}


def imported(node: ast.AST) -> dict[str, str]:
    """Each name that an import binds, with the dotted name that it stands for."""
    if isinstance(node, ast.ImportFrom):
        module = "." * node.level + (node.module or "")
        return {each.asname or each.name: f"{module}.{each.name}" for each in node.names}
    if isinstance(node, ast.Import):
        tops = [(each, each.name.partition(".")[0]) for each in node.names]
        return {each.asname or top: each.name if each.asname else top for each, top in tops}
    return {}


def is_main_guard(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and "__name__" in mentioned([node.test])


def is_docstring(node: ast.AST) -> bool:
    match node:
        case ast.Expr(value=ast.Constant(value=str())):
            return True
    return False


def last_name(node: ast.AST) -> str:
    """`append` in `rows.append`."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return ""


def called_name(node: ast.AST) -> str:
    return last_name(node.func) if isinstance(node, ast.Call) else ""


def free_names(nodes: Iterable[ast.AST]) -> set[str]:
    """What these statements take from the top level, or put there."""
    free = set()
    for node in nodes:
        if isinstance(node, ast.ClassDef):
            fields = {
                ast.unparse(each.target) for each in node.body if isinstance(each, ast.AnnAssign)
            }
            loaded = {each.id for each in _names(node) if isinstance(each.ctx, ast.Load)}
            free |= free_names(ast.iter_child_nodes(node)) - (fields - loaded)
        elif isinstance(node, Function):
            parts = list(ast.walk(node))
            local = {part.arg for part in parts if isinstance(part, ast.arg)}
            local |= {each.id for each in _names(node) if isinstance(each.ctx, ast.Store)}
            local |= {name for part in parts for name in imported(part)}
            free |= (mentioned(node.body) - local) | mentioned(evaluated_parts(node))
            free |= {name for part in parts if isinstance(part, ast.Global) for name in part.names}
        else:
            free |= mentioned([node])
    return free


def _names(node: ast.AST) -> list[ast.Name]:
    return [part for part in ast.walk(node) if isinstance(part, ast.Name)]


def evaluated_parts(node: ast.AST) -> list[ast.AST]:
    """What runs when the statement does: for a function, all but its body."""
    if isinstance(node, Function):
        return [*node.decorator_list, node.args, *([node.returns] if node.returns else [])]
    if isinstance(node, ast.ClassDef):
        inner = [part for member in node.body for part in evaluated_parts(member)]
        return [*node.decorator_list, *node.bases, *node.keywords, *inner]
    return [node]


def has_call(node: ast.AST) -> bool:
    return any(isinstance(part, ast.Call) for part in ast.walk(node))
