"""Learning which collections and long texts were replaced by a value not made from them.

The code runs with each expression wrapped, so that every use of an old object is seen. What
ends up replaced or wiped without such a use was overwritten, by whatever means.
"""

import ast
import gc
import json
from collections.abc import Iterator
from itertools import islice
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from selfmod.program.confined.job import MODULE, Report, SandboxJob
from selfmod.program.confined.literals import holds_others
from selfmod.program.confined.wire import encode
from selfmod.source.known_names import MUTATORS
from selfmod.source.limits import LONG_TEXT

_LOOKS_ONLY = ("print", "len", "isinstance", "type", "bool", "__show__")
_COPIES = ("deepcopy", "asdict", "astuple", "dumps")
_GROWS = ("append", "extend", "__setitem__")
_Step = tuple[Any, Any]  # a key, index or field before and after


class _Old(NamedTuple):
    """An object before the run, and the guarded objects in it by key, index or field."""

    value: Any
    size: int
    inner: dict[Any, "_Old"]


class Tracer:
    """Watches one run. The wrapped code calls `use`, `copy`, `typed`, `wipe` and `shift`."""

    def __init__(self, job: SandboxJob) -> None:
        self._job = job
        self._used: set[int] = set()
        self._wiped: set[int] = set()
        self._shifted: set[int] = set()
        self._typed: dict[int, tuple[Any, int]] = {}  # holding each keeps its id its own
        self._texts: set[object] = set()

    def instrument(self, tree: ast.Module) -> ast.Module:
        """The code with each use of a value wrapped in a call to this tracer."""
        self._texts |= {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)}
        return ast.fix_missing_locations(
            ast.Module([_Wrap().visit(node) for node in tree.body], [])
        )

    def begin(self, namespace: dict[str, Any]) -> None:
        """Take a snapshot of the data, and swap the program's functions for wrapped ones."""
        names = [name for name in self._job.data if name not in self._job.ignored]
        ends = {name: (head, tail) for name, head, tail in self._job.untraced}
        self._old = {name: _snapshot(namespace.get(name), *ends.get(name, ())) for name in names}
        namespace["__trace__"] = self
        traced = compile(self.instrument(ast.parse(self._job.traced)), self._job.path, "exec")
        codes = {(code.co_qualname, code.co_firstlineno): code for code in _nested(traced)}
        for function in _functions(namespace):
            old = function.__code__
            new = codes.get((old.co_qualname, old.co_firstlineno))
            if new and new.co_freevars == old.co_freevars:
                function.__code__ = new

    def use(self, value: Any) -> Any:
        if id(value) not in self._wiped:
            self._used.add(id(value))
        return value

    def copy(self, value: Any) -> Any:
        for item in _slots(value).values():
            self.copy(item)
        return self.use(value)

    def typed(self, value: Any) -> Any:
        self._typed[id(value)] = value, len(value)
        return value

    def _was_typed(self, value: Any) -> bool:
        """Whether the code spells it out and added nothing since, so it read nothing for it."""
        if isinstance(value, str):
            return value in self._texts
        return id(value) in self._typed and self._typed[id(value)][1] == len(value)

    def wipe(self, value: Any) -> Any:
        self._wiped.add(id(value))
        return value

    def shift(self, value: Any) -> Any:
        self._shifted.add(id(value))
        return value

    def report_overwritten(self, namespace: dict[str, Any], report: Report) -> None:
        found = [
            (name, [[encode(key, MODULE) for key in step] for step in steps])
            for name, old in self._old.items()
            if name in namespace
            for steps in self._overwritten(old, namespace[name], [])
        ]
        report("overwritten", json.dumps(found))

    def _overwritten(self, old: _Old, new: Any, steps: list[_Step]) -> Iterator[list[_Step]]:
        if not _is_guarded(old.value):
            return
        refilled = id(old.value) in self._wiped and bool(new)
        unused = id(old.value) not in self._used
        if (new is not old.value or refilled) and (
            unused or (self._was_typed(new) and not _wraps(new, old))
        ):
            yield steps
            return
        slots = _slots(new) if old.inner else {}
        for key, now in self._successors(old, new, slots).items():
            inner = old.inner[key]
            if slots[now] is not inner.value or inner.inner or id(inner.value) in self._wiped:
                yield from self._overwritten(inner, slots[now], [*steps, (key, now)])

    def _successors(self, old: _Old, new: Any, slots: dict[Any, Any]) -> dict[Any, Any]:
        """For each old slot, the new one that holds the same object or has taken its place."""
        if not isinstance(old.value, list | tuple):
            return {key: key for key in old.inner if key in slots}
        positions = {id(item): at for at, item in slots.items()}
        in_step = id(old.value) not in self._shifted and (
            new is old.value or len(slots) == old.size
        )
        found = {
            at: positions.get(id(item.value), at if in_step else None)
            for at, item in old.inner.items()
        }
        return {at: now for at, now in found.items() if now in slots}


def _is_guarded(value: object) -> bool:
    if isinstance(value, str):
        return len(value) >= LONG_TEXT or "\n" in value
    kind: type = type(value)
    return holds_others(kind)


def _wraps(new: Any, old: _Old) -> bool:
    return any(item is old.value for item in _slots(new).values())


def _is_record(value: object) -> bool:
    return hasattr(type(value), "__dataclass_fields__")


def _slots(value: Any) -> dict[Any, Any]:
    if isinstance(value, dict):
        return value
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    if _is_record(value):
        return {name: getattr(value, name, None) for name in value.__dataclass_fields__}
    return {}


def _snapshot(value: Any, head: int = 0, tail: int = 0) -> _Old:
    """The value with what is inside it, but for that many of its first and last items."""
    slots = _slots(value)
    middle = islice(slots.items(), head, max(len(slots) - tail, 0))
    inner = {key: _snapshot(item) for key, item in middle if _is_guarded(item)}
    return _Old(value, len(slots), inner)


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)


def _functions(namespace: dict[str, Any]) -> Iterator[FunctionType]:
    for referrer in gc.get_referrers(namespace):
        if isinstance(referrer, FunctionType):
            yield referrer


def _traced(method: str, node: ast.expr) -> ast.expr:
    function = ast.Attribute(ast.Name("__trace__", ast.Load()), method, ast.Load())
    return ast.copy_location(ast.Call(function, [node], []), node)


class _Wrap(ast.NodeTransformer):
    """Wraps each use of a value. To test, print or mutate something is not to use it."""

    def visit(self, node: ast.AST) -> Any:
        match node:
            case ast.pattern() | ast.arg() | ast.Constant():
                return node
            case ast.If() | ast.While() | ast.IfExp() | ast.Assert():
                test, node.test = node.test, ast.Constant(True)
                self.generic_visit(node)
                node.test = test
                return node
            case ast.AnnAssign(value=value):
                node.value = value and self.visit(value)
                return node
            case ast.AugAssign(target=ast.Name(id=name), value=value):
                node.value = ast.Subscript(
                    ast.Tuple(
                        [_traced("use", ast.Name(name, ast.Load())), self.visit(value)], ast.Load()
                    ),
                    ast.Constant(1),
                    ast.Load(),
                )
                return node
            case (
                ast.Subscript(ctx=ast.Store() | ast.Del())
                | ast.Attribute(ctx=ast.Store() | ast.Del())
            ):
                return self._target(node)
            case ast.List() | ast.Set() | ast.Tuple() | ast.Dict() if _is_spelled_out(node):
                self.generic_visit(node)
                return _traced("typed", node)
            case ast.Call():
                return self._call(node)
            case ast.Name(ctx=ast.Load()) | ast.Subscript() | ast.Attribute():
                self.generic_visit(node)
                return _traced("use", node)
        return self.generic_visit(node)

    def _target(self, node: ast.Subscript | ast.Attribute) -> ast.expr:
        part = node.slice if isinstance(node, ast.Subscript) else None
        if isinstance(part, ast.Slice) and _reaches_the_ends(part):
            node.value = _traced("wipe", node.value)
        elif isinstance(part, ast.Slice) or isinstance(node.ctx, ast.Del):
            node.value = _traced("shift", node.value)
        return node

    def _call(self, node: ast.Call) -> ast.expr:
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
        if isinstance(node.func, ast.Name) and name in _LOOKS_ONLY:
            return node
        node.args = [self.visit(argument) for argument in node.args]
        node.keywords = [self.visit(keyword) for keyword in node.keywords]
        if name in _COPIES and node.args and not isinstance(node.args[0], ast.Starred):
            node.args[0] = _traced("copy", node.args[0])
        if isinstance(node.func, ast.Attribute):
            receiver = node.func.value
            if name in ("clear", "__init__"):
                node.func.value = _traced("wipe", receiver)
            elif name not in _GROWS:
                mutates = name in MUTATORS
                node.func.value = _traced("shift", receiver) if mutates else self.visit(receiver)
        return _traced("use", node)


def _is_spelled_out(node: ast.expr) -> bool:
    """Whether it is a display with items, none of which is taken out of something else."""
    takes = (
        ast.Starred
        | ast.Subscript
        | ast.Attribute
        | ast.Slice
        | ast.Store
        | ast.Del
        | ast.comprehension
    )
    has_items = bool(getattr(node, "elts", None) or getattr(node, "keys", None))
    spreads = isinstance(node, ast.Dict) and None in node.keys
    return has_items and not spreads and not any(isinstance(part, takes) for part in ast.walk(node))


def _reaches_the_ends(part: ast.Slice) -> bool:
    from_start = part.lower is None or getattr(part.lower, "value", None) == 0
    return from_start and (
        part.upper is None or not isinstance(part.upper, ast.Constant | ast.UnaryOp)
    )
