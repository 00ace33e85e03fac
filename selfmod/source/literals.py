"""Which names a literal may use in a given file."""

import ast
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from selfmod.source import syntax
from selfmod.source.ready import VALUE_CLASSES

_BUILTIN = frozenset(
    {"True", "False", "None", "set", "frozenset", "list", "dict", "tuple", "float", "complex"}
)
_CONSTRUCTORS = frozenset(
    {*VALUE_CLASSES.values(), "datetime.UTC", "datetime.timezone.utc"}
    | {f"datetime.{name}.fromisoformat" for name in ("date", "datetime", "time")}
)


@dataclass(frozen=True)
class Vocabulary:
    imports: dict[str, str]
    bound: frozenset[str]
    records: frozenset[str]
    members: frozenset[str]  # of enums, and constants in capitals

    @classmethod
    def of(cls, body: Sequence[ast.stmt]) -> "Vocabulary":
        imports = {name: origin for node in body for name, origin in syntax.imported(node).items()}
        defined = {node.name for node in body if isinstance(node, syntax.Definition)}
        defined |= {name for node in body if (name := syntax.assigned_name(node))}
        records, members = set(), set()
        for node in body:
            name = syntax.assigned_name(node) or ""
            if name.isupper() and isinstance(syntax.assigned_value(node), ast.Constant):
                members.add(name)
            if not isinstance(node, ast.ClassDef):
                continue
            marks = " ".join(ast.unparse(part) for part in [*node.decorator_list, *node.bases])
            if "dataclass" in marks or "NamedTuple" in marks:
                records.add(node.name)
            elif "Enum" in marks:
                members |= {f"{node.name}.{syntax.assigned_name(part)}" for part in node.body}
        return cls(
            {name: origin for name, origin in imports.items() if name not in defined},
            frozenset(defined | imports.keys()),
            frozenset(records),
            frozenset(members),
        )

    def covers(self, names: Iterable[str]) -> bool:
        return all(self._allows(name) for name in names)

    def _allows(self, name: str) -> bool:
        head, dot, rest = name.partition(".")
        if head in self.imports:
            return self.imports[head] + dot + rest in _CONSTRUCTORS
        if head in self.bound:
            return name in self.records or name in self.members
        return name in _BUILTIN


def import_line(name: str, origin: str) -> str:
    module, dot, member = origin.rpartition(".")
    line = f"from {module} import {member}" if dot else f"import {member}"
    return line if name == member else f"{line} as {name}"
