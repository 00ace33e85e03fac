"""Code that would put into the data what no literal can hold, found before it ever runs."""

import ast
from collections import Counter
from collections.abc import Iterator
from itertools import chain

from selfmod.source import syntax
from selfmod.source.mutators import filling
from selfmod.source.outline import Outline

_STAND_INS = {  # what models take from the library for data, and what serves in its place
    **dict.fromkeys(("Counter", "defaultdict", "OrderedDict"), "a dict"),
    **dict.fromkeys(("Path", "PurePath", "UUID", "uuid1", "uuid4"), "text"),
    "deque": "a list",
    "SimpleNamespace": "a dataclass",
    "Fraction": "a Decimal",
}


def storage_faults(outline: Outline) -> list[str]:
    stored, only_used = _uses(outline)
    faults: list[str] = []
    for name, statement in outline.named.items():
        node = statement.node
        if isinstance(node, ast.ClassDef) and name in outline.vocabulary.records:
            if name in stored or name not in only_used:
                faults += _field_faults(node, outline)
        elif _is_for_records(name, node, outline, name in stored, name in only_used):
            faults.append(
                f"`{name}` is not a dataclass, so its instances can never be stored. "
                "Write it with `@dataclass`, and a line such as `amount: int` for each field."
            )
    faults += [
        f"What `{maker}` makes can never be stored. Put {stand_in} in the data."
        for maker in sorted(stored)
        if (stand_in := _stand_in(maker, outline))
    ]
    return faults + list(_collection_faults(outline))


def _uses(outline: Outline) -> tuple[set[str], set[str]]:
    """The makers of what functions store, and the names used by functions that store nothing."""
    stored: set[str] = set()
    only_used: set[str] = set()
    for statement in outline.of_kind("function"):
        parts = list(ast.walk(statement.node))
        times = Counter(map(syntax.assigned_name, parts))
        bound = {
            name: syntax.assigned_value(part)
            for part in parts
            if (name := syntax.assigned_name(part)) and times[name] == 1
        }
        stores = [part for part in parts if filling(part)[0] in outline.data]
        for value in chain.from_iterable(map(_put_whole, stores)):
            stored.update(_makers(value, bound, outline))
        if not stores:
            only_used |= syntax.mentioned([statement.node])
    return stored, only_used


def _put_whole(store: ast.AST) -> list[ast.expr]:
    """`extend` and `+=` copy the items of what they are given, so its own type does not count."""
    values = filling(store)[1]
    if isinstance(store, ast.AugAssign) or syntax.called_name(store) in ("update", "extend"):
        return [value for value in values if not isinstance(value, ast.Call | ast.Name)]
    return values


def _makers(node: ast.expr, bound: dict[str, ast.expr], outline: Outline) -> Iterator[str]:
    """`Book`, for `Book(title)`, `Book.parse(line)` or a display or record that holds one."""
    inner: list[ast.expr] = []
    match node:
        case ast.Name(name) if name in bound:
            yield from _makers(bound[name], {}, outline)
        case ast.Call(ast.Attribute(ast.Name(head), name)):
            yield name if head in outline.vocabulary.imports and head.islower() else head
        case ast.Call(ast.Name(name), arguments, keywords):
            yield name
            if name in outline.vocabulary.records or name == "dict":
                inner = [*(arguments if name != "dict" else ()), *(k.value for k in keywords)]
        case ast.List(items) | ast.Tuple(items) | ast.Set(items) | ast.Dict(values=items):
            inner = items
    for part in inner:
        yield from _makers(part, bound, outline)


def _stand_in(name: str, outline: Outline) -> str | None:
    """None for a name that the program defines itself."""
    return None if name in outline.named else _STAND_INS.get(name)


def _field_faults(record: ast.ClassDef, outline: Outline) -> Iterator[str]:
    for field in record.body:
        if isinstance(field, ast.AnnAssign) and "ClassVar" not in ast.unparse(field.annotation):
            for kind in map(syntax.last_name, ast.walk(field.annotation)):
                if stand_in := _stand_in(kind, outline):
                    yield _fault(f"{record.name}.{ast.unparse(field.target)}", kind, stand_in)


def _collection_faults(outline: Outline) -> Iterator[str]:
    """Such as `seen = Counter()`, where a command fills it."""
    commands = (each for each in outline.of_kind("function") if not each.name.startswith("_"))
    filled = {filling(part)[0] for command in commands for part in ast.walk(command.node)}
    for statement in outline.of_kind("computed"):
        if statement.name in filled and syntax.assigned_name(statement.node):
            kind = syntax.called_name(syntax.assigned_value(statement.node))
            if stand_in := _stand_in(kind, outline):
                yield _fault(statement.name, kind, stand_in)


def _fault(name: str, kind: str, stand_in: str) -> str:
    return f"`{name}` is a {kind}, which can never be stored. Make it {stand_in}."


def _is_for_records(
    name: str, node: ast.stmt, outline: Outline, is_stored: bool, is_only_used: bool
) -> bool:
    """A plain class that the code puts into the data, or that has only fields and no other use."""
    if not isinstance(node, ast.ClassDef):
        return is_stored and "namedtuple" in map(syntax.called_name, ast.walk(node))
    is_enum = any(member.startswith(f"{name}.") for member in outline.vocabulary.members)
    is_dict = "TypedDict" in map(syntax.last_name, node.bases)
    return (is_stored and not (is_enum or is_dict)) or (not is_only_used and _has_only_fields(node))


def _has_only_fields(node: ast.ClassDef) -> bool:
    methods = [part.name for part in node.body if isinstance(part, syntax.Function)]
    declares = any(isinstance(part, ast.AnnAssign) and not part.value for part in node.body)
    is_plain = not node.decorator_list and syntax.mentioned(node.bases) <= {"object"}
    shows = {"__init__", "__repr__", "__str__", "__eq__", "__lt__", "__hash__"}
    return is_plain and (declares or "__init__" in methods) and shows.issuperset(methods)
