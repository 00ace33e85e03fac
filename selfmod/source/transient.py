"""Data that a script makes anew on every run, so that a command's change to it cannot be kept."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from selfmod.source import syntax
from selfmod.source.mutators import MUTATORS, filling
from selfmod.source.outline import Outline


class Transient(NamedTuple):
    function: str  # empty under `if __name__ == "__main__":`
    name: str
    literal: str  # empty if it takes more than reading to know its value
    size: int  # -1 if that is not known either


def transients(outline: Outline) -> list[Transient]:
    """Where the dispatcher runs, any such name. Elsewhere, one that nothing makes use of."""
    entries = [statement.node for statement in outline.of_kind("entry")]
    blocks = [node.body if isinstance(node, ast.If) else [node] for node in entries]
    found = [*_bound("", [node for block in blocks for node in block])]
    for statement in outline.of_kind("function"):
        function = statement.node
        assert isinstance(function, syntax.Function)
        dispatches = function.name == "main" or any(
            syntax.last_name(part) in ("argv", "parse_args") for part in ast.walk(function)
        )
        found += [
            transient
            for transient in _bound(function.name, function.body)
            if dispatches or _is_only_changed(transient.name, function)
        ]
    return found


def shadows(outline: Outline) -> Iterator[tuple[str, str]]:
    """Each function that forgets `global`, with the name of the data that it means to set."""
    for statement in outline.of_kind("function"):
        parts = list(ast.walk(statement.node))
        given = {part.arg for part in parts if isinstance(part, ast.arg)}
        shown = [part.value for part in parts if isinstance(part, ast.FormattedValue)]
        calls = (part for part in parts if isinstance(part, ast.Call))
        shown += [
            value for call in calls if syntax.called_name(call) == "print" for value in call.args
        ]
        for part in parts:
            if (name := syntax.assigned_name(part)) and name in outline.data:
                uses = [use for use in parts if _is_load(use, name)]
                is_given = _is_as_given(syntax.assigned_value(part), given)
                if not uses or (is_given and all(use in shown for use in uses)):
                    yield statement.name, name


def _is_load(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load)


def _is_as_given(value: ast.expr, parameters: set[str]) -> bool:
    """A constant or an argument, at most converted."""
    match value:
        case ast.Call(ast.Name("int" | "float" | "Decimal"), [inner]):
            value = inner
    return isinstance(value, ast.Constant) or ast.unparse(value) in {*parameters, "[]", "{}"}


def _bound(function: str, body: list[ast.stmt]) -> Iterator[Transient]:
    """To a collection, or to a number that is counted up outside any loop."""
    filled = {filling(part)[0] for node in body for part in ast.walk(node)}
    for node in body:
        if name := syntax.assigned_name(node):
            value = syntax.assigned_value(node)
            parts = getattr(value, "elts", None) or getattr(value, "keys", [])
            is_count = isinstance(value, ast.Constant) and name in _stepped(body)
            is_display = isinstance(value, ast.List | ast.Dict | ast.Set) and not any(
                part is None or isinstance(part, ast.Starred) for part in parts
            )
            if is_count or is_display or ast.unparse(value) in ("set()", "list()", "dict()"):
                literal = "" if syntax.mentioned([value]) else ast.unparse(value)
                yield Transient(function, name, literal, len(parts))
            elif name in filled and not re.search("argv|parse|Parser", ast.unparse(value)):
                yield Transient(function, name, "", -1)


def _stepped(nodes: list[ast.stmt]) -> Iterator[str]:
    for node in nodes:
        match node:
            case ast.AugAssign(ast.Name(name)):
                yield name
            case ast.If(_, body, otherwise):
                yield from _stepped(body + otherwise)
            case ast.Match(_, cases):
                yield from _stepped([inner for case in cases for inner in case.body])


def _is_only_changed(name: str, function: ast.AST) -> bool:
    """It is at most counted or tested besides, as in `print("Added!", len(items))`."""
    harmless: list[ast.AST] = []
    for part in ast.walk(function):
        match part:
            case ast.Call(ast.Attribute(target, method)) if method in MUTATORS:
                harmless.append(target)
            case ast.Call(ast.Name("len"), [target]) | ast.Compare(comparators=[target]):
                harmless.append(target)
            case ast.Subscript(target, _, ast.Store() | ast.Del()):
                harmless.append(target)
    return all(
        part in harmless
        for part in ast.walk(function)
        if isinstance(part, ast.Name) and part.id == name and isinstance(part.ctx, ast.Load)
    )
