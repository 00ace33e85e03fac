"""The tests that a program holds: its doctests and its `test_` functions."""

import ast
from collections.abc import Iterator

from selfmod.source import syntax
from selfmod.source.outline import Outline


def tests_in(outline: Outline) -> dict[str, str]:
    """By name, each with its docstring if it is a doctest."""
    found = dict(_doctests("the header", outline.tree))
    for statement in outline.of_kind("function", "class"):
        found |= dict(_doctests(statement.name, statement.node))
        if statement.name.startswith("test_") and _takes_nothing(statement.node):
            found[statement.name] = ""
    return found


def _doctests(name: str, node: ast.AST) -> Iterator[tuple[str, str]]:
    assert isinstance(node, ast.Module | syntax.Definition)
    if ">>> " in (text := ast.get_docstring(node) or ""):
        yield f"the doctest of {name}", text
    for member in node.body if isinstance(node, ast.ClassDef) else ():
        if isinstance(member, syntax.Definition):
            yield from _doctests(f"{name}.{member.name}", member)


def _takes_nothing(node: ast.stmt) -> bool:
    if not isinstance(node, ast.FunctionDef):
        return False
    taken = node.args
    return len(taken.posonlyargs + taken.args) == len(taken.defaults) and all(taken.kw_defaults)
