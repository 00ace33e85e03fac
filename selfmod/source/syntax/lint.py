"""Faults that Python accepts without a word, found by reading the code.

- `literal_faults`: in a reply, literals that do not hold what they seem to, such as 555-1234.
- `structure_faults`: in a program, names that are undefined or hidden, and data that no literal
  could hold.
- `transients` and `missing_globals`: commands whose changes would not be kept.

The first two give sentences for the model, each with its cure.
"""

import ast
import builtins
import re
from collections import Counter
from collections.abc import Collection, Iterator
from decimal import Decimal
from itertools import chain
from typing import NamedTuple

from selfmod.source.known_names import ADDS_MANY, ADDS_ONE, MUTATORS, mutation
from selfmod.source.syntax import parsing
from selfmod.source.syntax.outline import ENTRY, Outline

_SUBSTITUTES = {  # what models take from the library for data, and what serves in its place
    **dict.fromkeys(("Counter", "defaultdict", "OrderedDict"), "a dict"),
    **dict.fromkeys(("Path", "PurePath", "UUID", "uuid1", "uuid4"), "text"),
    "deque": "a list",
    "SimpleNamespace": "a dataclass",
    "Fraction": "a Decimal",
}
_DATE_OR_PHONE = re.compile(r"\d+(-\d+){2,}|\d{3}-\d{4}|\d{4}-\d\d|\d+/\d+/\d+")
_BACKSLASHED = re.compile(r"[^\s\\]\\+[A-Za-z0-9]+|\\+[A-Za-z0-9]{2,}")


def literal_faults(code: str, request: str = "", lists: Collection[str] = ()) -> list[str]:
    """The faults of literals in a reply's code that do not hold what they seem to.

    `request` is what the user wrote, and `lists` names the program's lists.
    """
    tree, positions = parsing.parse(code), parsing.Positions(code)
    nodes = list(ast.walk(tree))
    printed = set(parsing.walk(node for node in nodes if parsing.called_name(node) == "print"))
    faults = [*_swallowed_backslashes(code, request)]
    for node in nodes:
        if isinstance(node, ast.Dict):
            faults += _repeated_keys(node)
        if isinstance(node, ast.List | ast.Set | ast.Tuple):
            faults += _missing_commas(node, positions)
        if any(getattr(item, "value", None) is ... for item in _stored_expressions(node)):
            faults.append(
                "`...` does not stand for existing data. Write statements that add what is new."
            )
        if isinstance(node, ast.BinOp | ast.Constant) and node not in printed:
            faults += _lossy_number(node, positions.source(node))
        if isinstance(node, ast.For) and (name := _deleted_loop_variable(node)):
            faults.append(
                f"`del {name}` removes nothing from the data. Keep the other items instead, "
                "as in `things = [each for each in things if ...]`."
            )
        if _spreads_text(node, lists):
            faults.append("That adds each letter by itself. Use append for one item.")
        if isinstance(node, ast.Call) and parsing.called_name(node) == "Decimal":
            faults += _inexact_decimals(node, positions)
    return list(dict.fromkeys(faults))


def _missing_commas(
    literal: ast.List | ast.Set | ast.Tuple, positions: parsing.Positions
) -> Iterator[str]:
    """A fault for each item such as `"a" "b"`, unless parentheses show that the join is meant."""
    for item in literal.elts:
        start, written = positions.start(item), positions.source(item)
        before = positions.text[max(start - 200, 0) : start].rstrip()
        opens_a_tuple = isinstance(literal, ast.Tuple) and item is literal.elts[0]
        if _is_joined(item, written) and (opens_a_tuple or not before.endswith("(")):
            yield f"A comma is missing in {written}, so Python joins them."


def _is_joined(node: ast.expr, text: str) -> bool:
    """Whether it is adjacent strings that do not plainly continue one text."""
    if not (isinstance(node, ast.Constant) and isinstance(node.value, str)):
        return False
    parts = [part for part in parsing.STRING_OR_COMMENT.findall(text) if part[0] != "#"]
    return len(parts) > 1 and not parts[0].rstrip("\"'").endswith((" ", "\\n"))


def _repeated_keys(node: ast.Dict) -> Iterator[str]:
    seen: dict[object, str] = {}
    for key, value in zip(node.keys, node.values, strict=True):
        if key is None:
            continue
        identity = key.value if isinstance(key, ast.Constant) else (ast.dump(key),)
        if identity in seen and seen[identity] != ast.dump(value):
            yield f"The key {ast.unparse(key)} is in one dict twice, so its first value is lost."
        seen[identity] = ast.dump(value)


def _stored_expressions(node: ast.AST) -> list[ast.expr]:
    """The expressions that this node puts into data."""
    match node:
        case ast.List(elts=items) | ast.Set(elts=items) | ast.Dict(values=items):
            return items
        case ast.Assign(value=value) | ast.keyword(value=value):
            return [value]
        case ast.Call(ast.Attribute(attr=method), items) if method in ADDS_ONE:
            return items
    return []


def _lossy_number(node: ast.BinOp | ast.Constant, text: str) -> Iterator[str]:
    """A fault for a date or phone number without quotes, or for more digits than a float holds."""
    if isinstance(node, ast.BinOp):
        if _DATE_OR_PHONE.fullmatch(text):
            yield f"{text} is arithmetic in Python. Put it in quotes, or use date(...) for a date."
    elif isinstance(node.value, float) and not _is_exact(text, node.value):
        yield f'{text} does not fit in a float. Write Decimal("{text}").'


def _is_exact(text: str, value: float) -> bool:
    try:
        return Decimal(text) == Decimal(repr(value))
    except ArithmeticError:  # inside an f-string, where positions are unreliable before 3.12
        return True


def _inexact_decimals(call: ast.Call, positions: parsing.Positions) -> Iterator[str]:
    for argument in call.args:
        match argument:
            case ast.Constant(float(number)) if Decimal(number) != Decimal(repr(number)):
                written = positions.source(argument)
                yield f'Decimal({written}) is not exact. Write Decimal("{written}").'


def _deleted_loop_variable(loop: ast.For) -> str | None:
    """The loop's own variable, if it is deleted as though that took the item out."""
    targets = [target for node in parsing.find_all(ast.Delete, loop) for target in node.targets]
    names = {target.id for target in targets if isinstance(target, ast.Name)}
    return loop.target.id if isinstance(loop.target, ast.Name) and loop.target.id in names else None


def _spreads_text(node: ast.AST, lists: Collection[str]) -> bool:
    """Whether it extends a list with a string, and so with each of its letters."""
    match node:
        case ast.Call(ast.Attribute(attr="extend"), [ast.Constant(str(text))]):
            return len(text) > 1
        case ast.AugAssign(ast.Name(name), ast.Add(), ast.Constant(str(text))):
            return len(text) > 1 and name in lists
    return False


def _swallowed_backslashes(code: str, request: str) -> Iterator[str]:
    r"""A fault where the user wrote `C:\new`, and the reply made a newline of its `\n`."""
    words = set(_BACKSLASHED.findall(request))
    for found in parsing.STRING_OR_COMMENT.finditer(code) if words else ():
        prefix = re.search(r"[a-zA-Z]*\Z", code[max(found.start() - 2, 0) : found.start()])
        if found[0][0] == "#" or (prefix and "r" in prefix[0].lower()):
            continue
        for word in words:
            if word in found[0] and word not in _read_string(found[0]):
                yield f"Python reads the backslashes in {found[0]} as escapes. Write r{found[0]}."


def _read_string(token: str) -> str:
    try:
        match parsing.parse(token).body:
            case [ast.Expr(ast.Constant(value=str(text)))]:
                return text
    except SyntaxError:
        pass
    return token


def structure_faults(outline: Outline) -> list[str]:
    """The faults in a program that a compiler for a stricter language would refuse."""
    faults = [
        f"`{name}` is used but not defined. Define or import it." for name in _undefined(outline)
    ]
    names = Counter(
        node.name if isinstance(node, parsing.Definition) else _plain_binding(node)
        for node in outline.tree.body
    )
    faults += [
        f"`{name}` is defined {times} times, and only the last counts. Define it once."
        for name, times in names.items()
        if name and name != "_" and times > 1
    ]
    imports = {name for node in outline.tree.body for name in parsing.imported(node)}
    faults += [
        f"`{name}` hides a name of Python's that the program uses. Choose another name."
        for name, statement in outline.named.items()
        if (hasattr(builtins, name) or name in imports) and name in outline.free_names
        if statement.kind != "computed" and not name.startswith("__")
    ]
    faults += _storage_faults(outline)
    if guard := outline.named.get(ENTRY):
        faults += [
            f'`{statement.name}` must stand above `if __name__ == "__main__":`.'
            for statement in outline.of_kind("data", "function", "class")
            if statement.start > guard.start
        ]
    return faults


def _undefined(outline: Outline) -> list[str]:
    from pyflakes import checker, messages

    found = checker.Checker(parsing.parse(outline.skeleton)).messages
    kinds = messages.UndefinedName, messages.UndefinedLocal
    names = (message.message_args[0] for message in found if isinstance(message, kinds))
    return list(dict.fromkeys(names))


def _plain_binding(node: ast.stmt) -> str | None:
    """The name that it assigns, unless the value is made from that same name."""
    name = parsing.assigned_name(node)
    return None if not name or name in parsing.mentioned([parsing.assigned_value(node)]) else name


def _storage_faults(outline: Outline) -> list[str]:
    """The faults of code that would put into the data what no literal can hold."""
    stored, only_used = _stored_and_used(outline)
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
        f"What `{constructor}` makes can never be stored. Put {substitute} in the data."
        for constructor in sorted(stored)
        if (substitute := _substitute(constructor, outline))
    ]
    return faults + list(_collection_faults(outline))


def _stored_and_used(outline: Outline) -> tuple[set[str], set[str]]:
    """The constructors of what functions store, and the names in functions that store nothing."""
    stored: set[str] = set()
    only_used: set[str] = set()
    for statement in outline.of_kind("function"):
        parts = list(ast.walk(statement.node))
        times = Counter(map(parsing.assigned_name, parts))
        bound = {
            name: parsing.assigned_value(part)
            for part in parts
            if (name := parsing.assigned_name(part)) and times[name] == 1
        }
        stores = [part for part in parts if mutation(part)[0] in outline.data]
        for value in chain.from_iterable(map(_stored_whole, stores)):
            stored.update(_constructors(value, bound, outline))
        if not stores:
            only_used |= parsing.mentioned([statement.node])
    return stored, only_used


def _stored_whole(store: ast.AST) -> list[ast.expr]:
    """The values that a change stores as they are. `extend` and `+=` only copy their items."""
    values = mutation(store)[1]
    if isinstance(store, ast.AugAssign) or parsing.called_name(store) in ADDS_MANY:
        return [value for value in values if not isinstance(value, ast.Call | ast.Name)]
    return values


def _constructors(node: ast.expr, bound: dict[str, ast.expr], outline: Outline) -> Iterator[str]:
    """What makes a value: `Book`, for `Book(title)`, `Book.parse(line)` or a list of them."""
    inner: list[ast.expr] = []
    match node:
        case ast.Name(name) if name in bound:
            yield from _constructors(bound[name], {}, outline)
        case ast.Call(ast.Attribute(ast.Name(head), name)):
            yield name if head in outline.vocabulary.imports and head.islower() else head
        case ast.Call(ast.Name(name), arguments, keywords):
            yield name
            if name in outline.vocabulary.records or name == "dict":
                inner = [*(arguments if name != "dict" else ()), *(k.value for k in keywords)]
        case ast.List(items) | ast.Tuple(items) | ast.Set(items) | ast.Dict(values=items):
            inner = items
    for part in inner:
        yield from _constructors(part, bound, outline)


def _is_for_records(
    name: str, node: ast.stmt, outline: Outline, is_stored: bool, is_only_used: bool
) -> bool:
    """Whether it is a plain class that the code stores, or one of only fields and no other use."""
    if not isinstance(node, ast.ClassDef):
        return is_stored and "namedtuple" in map(parsing.called_name, ast.walk(node))
    is_enum = any(member.startswith(f"{name}.") for member in outline.vocabulary.members)
    is_dict = "TypedDict" in map(parsing.last_name, node.bases)
    return (is_stored and not (is_enum or is_dict)) or (not is_only_used and _has_only_fields(node))


def _has_only_fields(node: ast.ClassDef) -> bool:
    methods = [part.name for part in node.body if isinstance(part, parsing.Function)]
    declares = any(not field.value for field in parsing.fields(node))
    is_plain = not node.decorator_list and parsing.mentioned(node.bases) <= {"object"}
    shows = {"__init__", "__repr__", "__str__", "__eq__", "__lt__", "__hash__"}
    return is_plain and (declares or "__init__" in methods) and shows.issuperset(methods)


def _field_faults(record: ast.ClassDef, outline: Outline) -> Iterator[str]:
    for field in parsing.fields(record):
        if "ClassVar" not in ast.unparse(field.annotation):
            for kind in map(parsing.last_name, ast.walk(field.annotation)):
                if substitute := _substitute(kind, outline):
                    name = f"{record.name}.{ast.unparse(field.target)}"
                    yield _unstorable(name, kind, substitute)


def _collection_faults(outline: Outline) -> Iterator[str]:
    """A fault for a name such as `seen = Counter()`, where a command fills it."""
    commands = (function.node for function in outline.public_functions())
    filled = {mutation(part)[0] for part in parsing.walk(commands)}
    for statement in outline.of_kind("computed"):
        if statement.name in filled and parsing.assigned_name(statement.node):
            kind = parsing.called_name(parsing.assigned_value(statement.node))
            if substitute := _substitute(kind, outline):
                yield _unstorable(statement.name, kind, substitute)


def _substitute(name: str, outline: Outline) -> str | None:
    """What to store in place of a library's class, or None. The program's own names have none."""
    return None if name in outline.named else _SUBSTITUTES.get(name)


def _unstorable(name: str, kind: str, substitute: str) -> str:
    return f"`{name}` is a {kind}, which can never be stored. Make it {substitute}."


class Transient(NamedTuple):
    """Data that a script makes anew on every run, so that a command's change to it is lost."""

    function: str  # empty under `if __name__ == "__main__":`
    name: str
    literal: str  # empty if it takes more than reading to know its value
    size: int  # -1 if that is not known either


def transients(outline: Outline) -> list[Transient]:
    """Every such name where the dispatcher runs, and elsewhere those that nothing makes use of."""
    blocks = [node.body if isinstance(node, ast.If) else [node] for node in outline.nodes("entry")]
    found = [*_transients_in("", [node for block in blocks for node in block])]
    for statement in outline.of_kind("function"):
        function = statement.node
        assert isinstance(function, parsing.Function)
        dispatches = function.name == "main" or any(
            parsing.last_name(part) in ("argv", "parse_args") for part in ast.walk(function)
        )
        found += [
            transient
            for transient in _transients_in(function.name, function.body)
            if dispatches or _is_only_changed(transient.name, function)
        ]
    return found


def _transients_in(function: str, body: list[ast.stmt]) -> Iterator[Transient]:
    """The names that a body binds to a collection, or to a number that it counts up."""
    filled = {mutation(part)[0] for part in parsing.walk(body)}
    for node in body:
        if name := parsing.assigned_name(node):
            value = parsing.assigned_value(node)
            parts = getattr(value, "elts", None) or getattr(value, "keys", [])
            is_count = isinstance(value, ast.Constant) and name in _incremented(body)
            is_display = isinstance(value, ast.List | ast.Dict | ast.Set) and not any(
                part is None or isinstance(part, ast.Starred) for part in parts
            )
            if is_count or is_display or ast.unparse(value) in ("set()", "list()", "dict()"):
                literal = "" if parsing.mentioned([value]) else ast.unparse(value)
                yield Transient(function, name, literal, len(parts))
            elif name in filled and not re.search("argv|parse|Parser", ast.unparse(value)):
                yield Transient(function, name, "", -1)


def _incremented(nodes: list[ast.stmt]) -> Iterator[str]:
    """The names that `+=` and its like change outside any loop."""
    for node in nodes:
        match node:
            case ast.AugAssign(ast.Name(name)):
                yield name
            case ast.If(_, body, otherwise):
                yield from _incremented(body + otherwise)
            case ast.Match(_, cases):
                yield from _incremented([inner for case in cases for inner in case.body])


def _is_only_changed(name: str, function: ast.AST) -> bool:
    """Whether the function only fills, counts or tests it, as in `print("Added!", len(items))`."""
    harmless: list[ast.AST] = []
    for part in ast.walk(function):
        match part:
            case ast.Call(ast.Attribute(target, method)) if method in MUTATORS:
                harmless.append(target)
            case ast.Call(ast.Name("len"), [target]) | ast.Compare(comparators=[target]):
                harmless.append(target)
            case ast.Subscript(target, _, ast.Store() | ast.Del()):
                harmless.append(target)
    return all(part in harmless for part in ast.walk(function) if _is_load(part, name))


def missing_globals(outline: Outline) -> Iterator[tuple[str, str]]:
    """Each function that forgets `global`, with the name of the data that it means to set."""
    for statement in outline.of_kind("function"):
        parts = list(ast.walk(statement.node))
        given = {part.arg for part in parts if isinstance(part, ast.arg)}
        shown = [part.value for part in parts if isinstance(part, ast.FormattedValue)]
        calls = (part for part in parts if isinstance(part, ast.Call))
        shown += [
            value for call in calls if parsing.called_name(call) == "print" for value in call.args
        ]
        for part in parts:
            if (name := parsing.assigned_name(part)) and name in outline.data:
                uses = [use for use in parts if _is_load(use, name)]
                is_given = _is_constant_or_argument(parsing.assigned_value(part), given)
                if not uses or (is_given and all(use in shown for use in uses)):
                    yield statement.name, name


def _is_load(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load)


def _is_constant_or_argument(value: ast.expr, parameters: set[str]) -> bool:
    """Whether it is a constant or an argument, at most converted to a number."""
    match value:
        case ast.Call(ast.Name("int" | "float" | "Decimal"), [inner]):
            value = inner
    return isinstance(value, ast.Constant) or ast.unparse(value) in {*parameters, "[]", "{}"}
