"""Which of an edit's names are only its workings, and so are not kept.

A name that a reply binds becomes data in the program, unless it only served the reply:

    birthday = date(1990, 5, 1)     kept: nothing else holds this fact
    row = {"km": 7}                 not kept: the next line hands it to the data
    runs.append(row)
    total = sum(run["km"] for run in runs)    not kept: it is only worked out to be printed
    print(total)

Keeping too much leaves clutter and keeping too little loses a fact, so doubt keeps a name. Here
`steps` are the reply's statements, and `data` the names of the program's data.
"""

import ast
from collections.abc import Collection, Iterable, Iterator

from selfmod.source.diff.facts import diff_data
from selfmod.source.known_names import TAKES_ONE, VALUE_CLASSES, mutation, root_name
from selfmod.source.syntax import parsing
from selfmod.source.values import Data, Value

_OWN_SCOPE = parsing.Definition | ast.Lambda | ast.comprehension
_COLLECTION = ast.List | ast.Dict | ast.Set | ast.Tuple
_BUILDERS = {*VALUE_CLASSES, "list", "dict", "set", "frozenset", "tuple", "sorted", "zip", "items"}
_BUILDERS |= {"when"}  # the verb
_BUILDERS |= {"fromisoformat", "strptime", "fromkeys", "split", "splitlines", "strip", "loads"}
_SAYS_NOTHING = None, "", 0, 1  # what a counter or a flag is set to


def scratch_names(
    steps: list[ast.stmt], data: Collection[str], wanted: Collection[str]
) -> frozenset[str]:
    """The names not to keep: loop variables, `_names`, and new names that lose no fact by going.

    Those are the ones whose value is handed to the data, or is only worked out for later
    statements. A new name that is `wanted` stays.
    """
    parts = list(_walk(*steps))
    new = {name for name in _stored(parts) if name not in data and name not in wanted}
    facts = _written_out(parts) | _filled_from(steps, data)
    worked_out = (new - facts) & _read(parts)
    for part in parts:
        if isinstance(part, ast.Tuple) and worked_out & (unpacked := _stored(ast.walk(part))):
            worked_out |= (unpacked & new) - facts
    private = {name for name in new if name.startswith("_")}
    handed = new.intersection(_handed_to(parts, data))
    return frozenset(private.union(worked_out, handed, *map(_loop_names, parts)))


def inputs(steps: list[ast.stmt], data: Collection[str]) -> set[str]:
    """The new names that are read by a statement which also uses the program's data."""
    new = _stored(_walk(*steps)).difference(data) - _filled_from(steps, data)
    using = (step for step in steps if not parsing.mentioned([step]).isdisjoint(data))
    return new & _read(list(_walk(*using)))


def made_from(
    steps: list[ast.stmt], data: Collection[str], earlier: dict[str, set[str]]
) -> dict[str, set[str]]:
    """For each name that is not data, the data that the statements which bind or fill it use.

    `earlier` is this function's answer for the turn's earlier steps.
    """
    sources = {name: set(used) for name, used in earlier.items() if name not in data}
    for step in steps:
        parts, mentioned = list(_walk(step)), parsing.mentioned([step])
        if isinstance(step, ast.Assign) and not mutation(step)[0]:
            mentioned = _item_sources(step.value)
        used = mentioned.intersection(data).union(*(sources.get(name, ()) for name in mentioned))
        filled = {name for name, _ in map(mutation, parts) if name}
        for name in (_stored(parts) | filled).difference(data):
            sources[name] = used
    return sources


def rebuilt_from(steps: list[ast.stmt], sources: dict[str, set[str]]) -> set[str]:
    """The data that is set to a working which was made from that same data."""
    return {
        name
        for name, value in _bindings(_walk(*steps))
        if any(name in sources.get(working, ()) for working in _item_sources(value))
    }


def _item_sources(node: ast.expr) -> set[str]:
    """The names whose items a value is made of, as against one item or a count of them."""
    match node:
        case ast.Name(name):
            return {name}
        case ast.BinOp(left, _, right):
            inner = [left, right]
        case ast.Subscript(value, ast.Slice()) | ast.Attribute(value) | ast.Starred(value):
            inner = [value]
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            inner = [item for item in items if isinstance(item, ast.Starred)]
        case ast.Dict(keys, values):
            inner = [value for key, value in zip(keys, values, strict=True) if key is None]
        case ast.Call(function, arguments) if parsing.last_name(function) != "len":
            inner = [function, *arguments]
        case _:
            inner = [loop.iter for loop in getattr(node, "generators", ())]
    return set().union(*map(_item_sources, inner))


def consumed(names: Collection[str], before: Data, after: Data) -> set[str]:
    """The names whose every item the edit took out of the data or, for a collection, put in."""
    old = {name: value for name, value in after.items() if name in before}
    changes = diff_data(before, old) if names else []
    went = {text for change in changes if change.old for text in _texts(change.old)}
    came = {text for change in changes if change.new for text in _texts(change.new)}
    came |= {text for change in changes if change.key for text in _texts(change.key)}
    return {
        name
        for name in names
        if name in after and (held := _texts(after[name]))
        if held <= went or (after[name].is_collection and held <= came)
    }


def _texts(value: Value) -> set[str]:
    return {part.text.casefold() for part in value.scalars()}


def _walk(*nodes: ast.AST) -> Iterator[ast.AST]:
    """Like `ast.walk`, but it stays out of what has a scope of its own, such as a function."""
    for node in nodes:
        yield node
        children = ast.iter_child_nodes(node)
        yield from _walk(*(child for child in children if not isinstance(child, _OWN_SCOPE)))


def _stored(nodes: Iterable[ast.AST]) -> set[str]:
    """The names that these nodes bind."""
    names = (node for node in nodes if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _loop_names(node: ast.AST) -> set[str]:
    """The names that `for`, `with`, `match` or `:=` binds, which are never meant to be kept."""
    match node:
        case ast.For(target) | ast.NamedExpr(target) | ast.withitem(_, ast.expr() as target):
            return _stored(ast.walk(target))
        case ast.MatchAs(name=str(name)) | ast.MatchStar(name=str(name)):
            return {name}
    return set()


def _bindings(nodes: Iterable[ast.AST]) -> Iterator[tuple[str, ast.expr]]:
    """Each name that these nodes bind, with the expression that it is bound from."""
    for node in nodes:
        match node:
            case ast.Assign(targets, value):
                yield from ((name, value) for one in targets for name in _stored(ast.walk(one)))
            case ast.AnnAssign(target, _, ast.expr() as value) | ast.For(target, value):
                yield from ((name, value) for name in _stored(ast.walk(target)))


def _written_out(parts: list[ast.AST]) -> set[str]:
    """The names that hold something which the reply spells out."""
    bindings = list(_bindings(parts))
    aliases = _aliases(parts)
    fillings = [
        (name, value)
        for part in parts
        if (name := mutation(part)[0]) and name not in aliases
        for value in (*mutation(part)[1], *_key_of_a_constant(part))
    ]
    changed = [name for name, _ in bindings + fillings]
    once = {name for name, value in bindings if _is_plain(value) and changed.count(name) == 1}
    counters = {name for name, value in bindings if _starts_a_count(value)} - once
    written: set[str] = set()
    while more := {
        name
        for name, value in bindings + fillings
        if name not in written and name not in counters and _is_written(value, written)
    }:
        written |= more
    return written | once


def _aliases(parts: list[ast.AST]) -> set[str]:
    """The names for something that is held elsewhere, to which a change through them belongs."""
    return {
        name
        for name, value in _bindings(parts)
        if isinstance(value, ast.Subscript | ast.Attribute | ast.Name)
        or parsing.called_name(value) in ("next", "get", "min", "max", "pop", "setdefault")
    }


def _key_of_a_constant(node: ast.AST) -> list[ast.expr]:
    """The key in `seen["Ann"] = True`, which is then the fact."""
    match node:
        case ast.Assign([ast.Subscript(slice=key)], ast.Constant()):
            return [key]
    return []


def _is_plain(node: ast.expr) -> bool:
    """Whether it is like `0` or `[]`: a fact, unless it only starts a count."""
    return isinstance(node, ast.Constant) or ast.unparse(node) in ("[]", "{}", "set()")


def _starts_a_count(node: ast.expr) -> bool:
    return ast.unparse(node) in ("0", "0.0", "1", "-1", "Decimal(0)", "Decimal('0')", "Decimal()")


def _is_written(node: ast.AST, written: Collection[str]) -> bool:
    """Whether the expression holds something spelled out, itself or through a `written` name."""
    match node:
        case ast.Constant(value):
            return value not in _SAYS_NOTHING
        case ast.Name(name):
            return name in written
        case ast.Dict(keys, values) if all(_is_plain(value) for value in values):
            inner: list[ast.AST] = [*filter(None, keys), *values]
        case ast.Dict(values=items) | ast.List(items) | ast.Set(items) | ast.Tuple(items):
            if items and all(isinstance(item, ast.Constant) for item in items):
                return True
            inner = [*items]
        case ast.UnaryOp(operand=value) | ast.Starred(value):
            inner = [value]
        case ast.BinOp(left, _, right):
            is_constant = parsing.mentioned([node]) <= VALUE_CLASSES.keys()
            inner = [side for side in (left, right) if is_constant or isinstance(side, _COLLECTION)]
        case ast.Call(function, arguments, keywords) if _builds(parsing.last_name(function)):
            inner = [*arguments, *(keyword.value for keyword in keywords)]
            if parsing.last_name(function).startswith(("split", "strip", "items")):
                inner = list(ast.iter_child_nodes(function))
        case ast.ListComp(ast.Name()) | ast.SetComp(ast.Name()):
            return False  # a choice among facts that are elsewhere too
        case ast.ListComp(generators=loops) | ast.DictComp(generators=loops):
            inner = [loop.iter for loop in loops]
        case _:
            return False
    return any(_is_written(part, written) for part in inner)


def _builds(function: str) -> bool:
    return function in _BUILDERS or function[:1].isupper()


def _filled_from(steps: list[ast.stmt], data: Collection[str]) -> set[str]:
    """The names filled by a statement that takes from the data: perhaps all that is left of it."""
    filled: set[str] = set()
    for parts in map(list, map(_walk, steps)):
        calls = (part for part in parts if parsing.called_name(part) in TAKES_ONE)
        if any(root_name(call) in data for call in calls):
            filled.update(name for name, _ in map(mutation, parts) if name)
    return filled


def _read(parts: list[ast.AST]) -> set[str]:
    """The names that are used, other than to fill them."""
    own = {
        inner
        for part in parts
        if (name := mutation(part)[0])
        for inner in parsing.find_all(ast.Name, part)
        if inner.id == name
    }
    aliases = _aliases(parts)
    statements = (part for part in parts if isinstance(part, ast.stmt))
    return {
        node.id
        for node in parsing.find_all(ast.Name, *statements)
        if isinstance(node.ctx, ast.Load) and (node not in own or node.id in aliases)
    }


def _handed_to(parts: list[ast.AST], data: Collection[str]) -> set[str]:
    """The names whose whole value is put into the data or taken out of it, at once or by item."""
    handed = {
        value.id
        for name, values in map(mutation, parts)
        for value in values
        if name in data and isinstance(value, ast.Name)
    }
    for part in parts:
        match part:
            case ast.For(ast.Name(item), ast.Name(name)) if item in handed:
                handed.add(name)
    return handed
