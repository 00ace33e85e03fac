"""A reply's statements: which definitions to place, and which names to keep."""

import ast
from collections.abc import Collection
from dataclasses import dataclass

from selfmod.errors import Unusable
from selfmod.source import scan, syntax
from selfmod.source.codediff import meaning
from selfmod.source.instructions import instruction_lines
from selfmod.source.layout import Layout
from selfmod.source.literals import import_line
from selfmod.source.outline import Outline, Statement
from selfmod.source.ready import READY_NAMES
from selfmod.source.scratch import scratch_names


def is_rewrite(reply: Outline, base: Outline) -> bool:
    """It restates the header, or most of the definitions."""
    header = set(instruction_lines(base.header))
    restated = header & set(instruction_lines(reply.header))
    if header and 2 * len(restated) >= len(header):
        return True
    scalars = {
        name
        for name, each in base.data.items()
        if isinstance(syntax.assigned_value(each.node), ast.Constant)
    }
    defined = base.named.keys() - scalars
    again = [name for name in defined if name in reply.named and not _derives(reply.named[name])]
    return len(again) >= 2 and 2 * len(again) > len(defined)


def _derives(statement: Statement) -> bool:
    if statement.kind != "computed":
        return False
    return statement.name in syntax.mentioned([syntax.assigned_value(statement.node)])


@dataclass(frozen=True)
class Edit:
    reply: Outline
    base: Outline
    definitions: list[Statement]
    deleted: list[Statement]
    ignored: frozenset[str]  # names whose values after the statements do not count

    @classmethod
    def plan(cls, reply: Outline, base: Outline, declared: Collection[str]) -> "Edit":
        code_names = {each.name for each in base.code() if each.name}
        candidates = {
            name: each
            for name, each in reply.named.items()
            if isinstance(each.node, syntax.Definition)
            or name == "__main__"
            or (name in code_names and name in declared)
        }
        public = [name for name in candidates if not name.startswith("_") or name in code_names]
        needed = reply.reachable(public)
        deleted = [
            base.named[target.id]
            for node in reply.tree.body
            if isinstance(node, ast.Delete)
            for target in node.targets
            if isinstance(target, ast.Name) and target.id in code_names - candidates.keys()
        ]
        definitions = [each for name, each in candidates.items() if name in needed]
        steps = [each.node for each in reply.statements if each not in candidates.values()]
        wanted = _free_names(definitions) | set(declared)
        ignored = scratch_names(steps, base.data.keys(), wanted) | candidates.keys()
        return cls(reply, base, definitions, deleted, ignored | {each.name for each in deleted})

    @property
    def leads(self) -> dict[str, str]:
        """The comments right above each literal."""
        return {
            name: self.reply.text[each.lead : each.start] for name, each in self.reply.data.items()
        }

    def placed(self) -> Outline:
        """The program with the definitions in it and its data as before."""
        layout = Layout(self.base)
        for statement in self.deleted:
            layout.remove(statement)
        for statement in self.definitions:
            self._place(layout, statement)
        self._import(layout)
        return layout.outline()

    def _place(self, layout: Layout, statement: Statement) -> None:
        source = scan.reindent(self.reply.text[statement.start : statement.end], self.base.indent)
        lead = self.reply.text[statement.lead : statement.start]
        old = self.base.named.get(statement.name)
        if old and old.kind == "data":
            raise Unusable(f"`{old.name}` holds data. Give the {statement.kind} another name.")
        if old and meaning(old.node) != meaning(statement.node):
            layout.replace((old.start, old.end), source)
        elif not old and statement.kind == "class":
            layout.add_class(lead + source, syntax.mentioned([statement.node]))
        elif not old:
            layout.add_function(lead + source)

    def _import(self, layout: Layout) -> None:
        """Only what the file's code uses: a question that imports something changes nothing."""
        offered = self.reply.vocabulary.imports
        new_code = _free_names(self.definitions)
        old_code = _free_names(self.base.code()) & offered.keys() if offered else set()
        have = self.base.vocabulary
        for name in sorted(new_code | old_code):
            origin = offered.get(name)
            if origin and name in new_code and have.imports.get(name, origin) != origin:
                existing = import_line(name, have.imports[name])
                raise Unusable(
                    f"The program has `{existing}`. Use that, and do not import it anew."
                )
            if name in have.bound or (name in self.reply.named and not origin):
                continue
            if origin:
                layout.add_import(self._import_statement(name, origin))
            elif name in READY_NAMES:
                layout.add_import(import_line(name, READY_NAMES[name]))
        for line in self._submodule_imports(new_code):
            if f"{line}\n" not in self.base.text:
                layout.add_import(line)

    def _import_statement(self, name: str, origin: str) -> str:
        return next(iter(self._submodule_imports({name})), import_line(name, origin))

    def _submodule_imports(self, names: Collection[str]) -> list[str]:
        """`import urllib.request` binds `urllib`, yet `import urllib` would not do."""
        return [
            f"import {alias.name}"
            for node in self.reply.tree.body
            if isinstance(node, ast.Import)
            for alias in node.names
            if "." in alias.name and not alias.asname and alias.name.partition(".")[0] in names
        ]


def _free_names(statements: list[Statement]) -> set[str]:
    """What this code takes from the top level."""
    free = set()
    for statement in statements:
        parts = list(ast.walk(statement.node))
        local = {part.arg for part in parts if isinstance(part, ast.arg)}
        if isinstance(statement.node, syntax.Function):
            names = (part for part in parts if isinstance(part, ast.Name))
            local |= {name.id for name in names if isinstance(name.ctx, ast.Store)}
            local |= {name for part in parts for name in syntax.imported(part)}
        shared = {name for part in parts if isinstance(part, ast.Global) for name in part.names}
        annotations = [part.annotation for part in parts if isinstance(part, ast.arg)]
        free |= (syntax.mentioned([statement.node]) - local) | shared
        free |= syntax.mentioned(each for each in annotations if each)
    return free
