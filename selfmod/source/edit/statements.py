"""Reading a reply's statements as an edit: which definitions to place, and which names to keep.

    def total(): ...          is placed in the program, with the imports that it needs
    rent = 950                runs, and its value is written back
    for row in rows: ...      runs, and `row` is not kept

`Edit.plan` decides this before anything runs. A reply that retypes the program is no edit, and
`is_rewrite` tells the two apart.
"""

import ast
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from selfmod.errors import BadReply
from selfmod.source.diff.code import fingerprint
from selfmod.source.edit.layout import Layout
from selfmod.source.edit.temporaries import inputs, scratch_names
from selfmod.source.edit.writeback import Decoration
from selfmod.source.known_names import implicit_imports
from selfmod.source.syntax import parsing
from selfmod.source.syntax.outline import ENTRY, Outline, Statement, import_line, instruction_lines


@dataclass(frozen=True)
class Edit:
    """What a reply's statements do to the program `base`, other than to its values."""

    reply: Outline
    base: Outline
    definitions: list[Statement]  # of the reply: the code to put into the program
    deleted: list[Statement]  # of the program: the code that the reply's `del` takes out
    ignored: frozenset[str]  # names whose values after the statements do not count
    inputs: frozenset[str]  # new names that may be facts, or only workings on the old data

    @classmethod
    def plan(cls, reply: Outline, base: Outline, declared: Collection[str]) -> "Edit":
        """Sorts the reply's names. `declared` are those of its CHANGES. Raises BadReply."""
        code_names = {statement.name for statement in base.code() if statement.name}
        used_by_code = _free_names(reply.of_kind("function", "class")) - base.data.keys()
        candidates = {
            name: statement
            for name, statement in reply.named.items()
            if isinstance(statement.node, parsing.Definition)
            or name == ENTRY
            or (name in used_by_code and _is_library_object(statement, reply, base))
            or (name in code_names and name in declared)
        }
        public = [
            name
            for name, statement in candidates.items()
            if name in code_names or (name[0] != "_" and statement.kind in ("function", "class"))
        ]
        needed = reply.reachable(public)
        deleted = [
            base.named[target.id]
            for node in reply.tree.body
            if isinstance(node, ast.Delete)
            for target in node.targets
            if isinstance(target, ast.Name) and target.id in code_names - candidates.keys()
        ]
        definitions = [statement for name, statement in candidates.items() if name in needed]
        _refuse_a_stray_entry(reply, base, declared)
        steps = [
            statement.node for statement in reply.statements if statement.name not in candidates
        ]
        wanted = _free_names(definitions) | set(declared)
        ignored = scratch_names(steps, base.data.keys(), wanted) | candidates.keys()
        ignored |= {statement.name for statement in deleted}
        doubtful = frozenset(inputs(steps, base.data.keys())) - ignored - wanted
        return cls(reply, base, definitions, deleted, ignored, doubtful)

    @property
    def left_out(self) -> list[str]:
        """The names that the reply binds, and the program will not."""
        kept = {statement.name for statement in (*self.definitions, *self.deleted)} | {ENTRY}
        return sorted(self.ignored - kept)

    @property
    def decorations(self) -> dict[str, Decoration]:
        """How the reply wrote each literal, so that a new name keeps its comments."""
        found = {}
        mentions = Counter(node.id for node in parsing.find_all(ast.Name, self.reply.tree))
        for name, statement in self.reply.data.items():
            literal = self.reply.literal(statement)
            as_written = (
                mentions[name] == 1 and parsing.comments(literal) and not parsing.names_in(literal)
            )
            beside = re.search(r"[ \t]*#[^\n]*\Z", self.reply.after_literal(statement))
            found[name] = Decoration(
                self.reply.comments_above(statement),
                parsing.reindent(literal, self.base.indent) if as_written else "",
                beside[0] if beside else "",
            )
        for node in self.reply.tree.body:
            if isinstance(node, ast.AnnAssign) and (bound := parsing.assigned_name(node)):
                found[bound] = found.get(bound, Decoration())._replace(
                    annotation=ast.unparse(node.annotation)
                )
        return found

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
        """Adds a definition, or replaces the old one unless the two differ only in layout."""
        source = parsing.reindent(self.reply.bare_source(statement), self.base.indent)
        lead = self.reply.comments_above(statement)
        old = self.base.named.get(statement.name)
        if old and old.kind == "data":
            raise BadReply(f"`{old.name}` holds data. Give the {statement.kind} another name.")
        if old and (
            fingerprint(old.node) != fingerprint(statement.node) or self._adds_comments(old, source)
        ):
            layout.replace((old.start, old.end), source)
        elif not old and statement.kind == "class":
            layout.add_class(lead + source, parsing.mentioned([statement.node]))
        elif not old:
            layout.add_function(lead + source)

    def _adds_comments(self, old: Statement, source: str) -> bool:
        before, after = (
            {comment[0] for comment in parsing.comments(text)}
            for text in (self.base.bare_source(old), source)
        )
        return before < after

    def _import(self, layout: Layout) -> None:
        """Adds the imports that the file's code uses, so that a question's import is not kept."""
        offered = self.reply.vocabulary.imports
        new_code = _free_names(self.definitions)
        old_code = self.base.free_names & offered.keys() if offered else set()
        implicit = implicit_imports(statement.node for statement in self.definitions)
        have = self.base.vocabulary
        for name in sorted(new_code | old_code):
            origin = offered.get(name)
            if origin and name in new_code and have.imports.get(name, origin) != origin:
                existing = import_line(name, have.imports[name])
                raise BadReply(
                    f"The program has `{existing}`. Use that, and do not import it anew."
                )
            if name in have.bound or (name in self.reply.named and not origin):
                continue
            if origin:
                layout.add_import(self._import_statement(name, origin))
            elif name in implicit:
                layout.add_import(import_line(name, implicit[name]))
        for line in self._submodule_imports(new_code):
            if f"{line}\n" not in self.base.text:
                layout.add_import(line)

    def _import_statement(self, name: str, origin: str) -> str:
        """The line that imports a name, as the reply wrote it."""
        aliased = [
            f"import {ast.unparse(alias)}" for alias in self._modules() if alias.asname == name
        ]
        return next(iter(aliased or self._submodule_imports({name})), import_line(name, origin))

    def _submodule_imports(self, names: Collection[str]) -> list[str]:
        """The reply's lines such as `import urllib.request`, where `import urllib` would not do."""
        return [
            f"import {alias.name}"
            for alias in self._modules()
            if "." in alias.name and not alias.asname and alias.name.partition(".")[0] in names
        ]

    def _modules(self) -> list[ast.alias]:
        body = self.reply.tree.body
        return [alias for node in body if isinstance(node, ast.Import) for alias in node.names]


@dataclass(frozen=True)
class Preamble:
    """The imports and helpers of a turn's earlier steps, which are neither saved nor pickled."""

    statements: dict[str, ast.stmt] = field(default_factory=dict)  # by the name that each binds

    def after(self, tree: ast.Module, saved: Collection[str]) -> "Preamble":
        """The preamble once this step has run. `saved` are the names that the program has."""
        statements = dict(self.statements)
        for node in tree.body:
            for name in _bound_code(node):
                statements[name] = node
            if (rebound := parsing.assigned_name(node)) and not _bound_code(node):
                statements.pop(rebound, None)
        return Preamble({name: node for name, node in statements.items() if name not in saved})

    def before(self, code: str) -> str:
        """The code, below those statements that it needs."""
        if not self.statements:
            return code
        body = parsing.parse(code).body
        own = {name for node in body for name in _bound_code(node)}
        needed: dict[ast.stmt, None] = {}
        while more := [
            self.statements[name]
            for name in parsing.mentioned([*body, *needed]) - own
            if name in self.statements and self.statements[name] not in needed
        ]:
            needed |= dict.fromkeys(more)
        in_order = (node for node in dict.fromkeys(self.statements.values()) if node in needed)
        return "".join(f"{ast.unparse(node)}\n" for node in in_order) + code


def is_rewrite(reply: Outline, base: Outline) -> bool:
    """Whether the reply retypes the program: it restates the header, or most of the definitions."""
    shared = [
        name for name in base.named if name in reply.named and not _derives(reply.named[name])
    ]
    header = set(instruction_lines(base.header))
    restated = header & set(instruction_lines(reply.header))
    only_uses_the_program = not shared and not reply.free_names.isdisjoint(base.named)
    if header and 2 * len(restated) >= len(header) and not only_uses_the_program:
        return True
    defined = {name for name in base.named if not _is_ordinary_to_assign(base, name)}
    again = defined.intersection(shared)
    return len(again) >= 2 and 2 * len(again) > len(defined)


def _is_ordinary_to_assign(base: Outline, name: str) -> bool:
    """Whether the name holds a scalar or an empty collection."""
    statement = base.data.get(name)
    if statement is None:
        return False
    start, end = statement.value
    is_scalar = isinstance(parsing.assigned_value(statement.node), ast.Constant)
    return is_scalar or (end - start < 6 and base.text[start:end] in ("[]", "{}", "set()"))


def _derives(statement: Statement) -> bool:
    """Whether it makes a name's new value from the old, as `rows = rows + [1]` does."""
    if statement.kind != "computed":
        return False
    return statement.name in parsing.mentioned([parsing.assigned_value(statement.node)])


def searches(reply: Outline) -> bool:
    """Whether the reply has a loop or a filter that looks for items by equality."""
    steps = reply.nodes("computed", "other")
    loops = (node for node in parsing.walk(steps) if isinstance(node, ast.For | ast.comprehension))
    return any(isinstance(part, ast.Eq | ast.NotEq | ast.In) for part in parsing.walk(loops))


def _free_names(statements: list[Statement]) -> set[str]:
    return parsing.free_names(statement.node for statement in statements)


def _is_library_object(statement: Statement, reply: Outline, base: Outline) -> bool:
    """Whether it is like `PATTERN = re.compile(...)`, which is code and not a value to store."""
    if statement.kind != "computed":
        return False
    imports = base.vocabulary.imports | reply.vocabulary.imports
    match parsing.assigned_value(statement.node):
        case ast.Call(ast.Name(head) | ast.Attribute(ast.Name(head))):
            module = imports.get(head, "datetime").partition(".")[0]
            return module not in ("datetime", "decimal", "copy")
    return False


def _refuse_a_stray_entry(reply: Outline, base: Outline, declared: Collection[str]) -> None:
    new, old = reply.named.get(ENTRY), base.named.get(ENTRY)
    if new and not (old and (ENTRY in declared or fingerprint(old.node) == fingerprint(new.node))):
        raise BadReply(
            'Leave out `if __name__ == "__main__":`. Every function is a command already. '
            "To run one, end with `# TOOL_CALL: name`."
        )


def _bound_code(node: ast.stmt) -> list[str]:
    """The names that the statement binds to code: by a definition, a lambda or an import."""
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return [name]
        case ast.Assign([ast.Name(name)], ast.Lambda()):
            return [name]
    return list(parsing.imported(node))
