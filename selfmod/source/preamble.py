"""The imports and helpers of a turn's earlier steps, which are not saved and cannot be pickled."""

import ast
from collections.abc import Collection
from dataclasses import dataclass, field

from selfmod.source import syntax


@dataclass(frozen=True)
class Preamble:
    statements: dict[str, ast.stmt] = field(default_factory=dict)  # by the name that each binds

    def after(self, tree: ast.Module, saved: Collection[str]) -> "Preamble":
        """`saved` are the names that the program now has itself."""
        statements = dict(self.statements)
        for node in tree.body:
            for name in _bound_code(node):
                statements[name] = node
            if (rebound := syntax.assigned_name(node)) and not _bound_code(node):
                statements.pop(rebound, None)
        return Preamble({name: node for name, node in statements.items() if name not in saved})

    def before(self, code: str) -> str:
        """The code, below those statements that it needs."""
        if not self.statements:
            return code
        body = syntax.parse(code).body
        own = {name for node in body for name in _bound_code(node)}
        needed: dict[ast.stmt, None] = {}
        while more := [
            self.statements[name]
            for name in syntax.mentioned([*body, *needed]) - own
            if name in self.statements and self.statements[name] not in needed
        ]:
            needed |= dict.fromkeys(more)
        in_order = (node for node in dict.fromkeys(self.statements.values()) if node in needed)
        return "".join(f"{ast.unparse(node)}\n" for node in in_order) + code


def _bound_code(node: ast.stmt) -> list[str]:
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return [name]
        case ast.Assign([ast.Name(name)], ast.Lambda()):
            return [name]
    return list(syntax.imported(node))
