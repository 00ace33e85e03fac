"""Running an edit's statements against the program's data."""

import ast
import importlib
from collections.abc import Callable
from typing import Any

from selfmod.program.confined import verbs, workings
from selfmod.program.confined.job import EDIT_FILE, MODULE, Job
from selfmod.program.confined.state import Report, is_code
from selfmod.source.mutators import MUTATORS
from selfmod.source.ready import ready_names

Instrument = Callable[[ast.Module], ast.Module]


class Statements:
    def __init__(self, job: Job, report: Report, instrument: Instrument | None) -> None:
        self._job, self._report, self._instrument = job, report, instrument
        self._verbs = verbs.connect(list(job.verbs), report) if job.verbs else {}
        self._own: set[str] = set()

    def furnish(self, namespace: dict[str, Any]) -> set[str]:
        """With the verbs and earlier steps' names. Returns those that this step leaves bound."""
        job, self._own = self._job, set(namespace)
        namespace |= dict(job.names)
        earlier = dict(workings.unpack(job.workings, namespace, job.has_same_data))
        for name, value in (self._verbs | earlier).items():
            namespace.setdefault(name, value)
        nodes = ast.walk(ast.parse(job.statements)) if earlier else ()
        names = (node for node in nodes if isinstance(node, ast.Name))
        return earlier.keys() - self._own - {n.id for n in names if isinstance(n.ctx, ast.Store)}

    def run(self, namespace: dict[str, Any]) -> None:
        _run(self._job, self._instrument, namespace)

    def report_workings(self, namespace: dict[str, Any]) -> None:
        job, given = self._job, self._own | dict(self._job.names).keys()
        new = [name for name in namespace if name not in given and not is_code(namespace[name])]
        if new := [name for name in new if not name.startswith("__")]:
            self._report("workings", workings.pack(namespace, new, job.data))


def _run(job: Job, instrument: Instrument | None, namespace: dict[str, Any]) -> None:
    tree = ast.parse(job.statements, EDIT_FILE)
    for name, origin in ready_names([tree]).items():
        if name not in namespace:
            module, _, member = origin.partition(".")
            found = importlib.import_module(module)
            namespace[name] = getattr(found, member) if member else found
    tree.body = [_shown(node) for node in tree.body]
    tree = instrument(tree) if instrument else tree
    classes = {name: value for name, value in namespace.items() if _is_record_class(value)}
    namespace["__show__"] = _show
    try:
        exec(compile(ast.fix_missing_locations(tree), EDIT_FILE, "exec"), namespace)
    except SystemExit as end:
        if end.code:
            raise
    successors = {
        old: namespace[name]
        for name, old in classes.items()
        if namespace.get(name) is not old and _is_record_class(namespace.get(name))
    }
    if successors and not job.traced:
        for name in [name for name in namespace if not name.startswith("__")]:
            if name not in job.ignored:
                namespace[name] = _migrated(namespace[name], successors)


def _shown(node: ast.stmt) -> ast.stmt:
    """A bare expression shows its value, unless it is there for its effect or is a docstring."""
    match node:
        case ast.Expr(ast.Call(func=ast.Attribute(attr=method))) if method in MUTATORS:
            return node
        case ast.Expr(value) if not isinstance(value, ast.Constant):
            call = ast.Call(ast.Name("__show__", ast.Load()), [value], [])
            return ast.copy_location(ast.Expr(ast.copy_location(call, node)), node)
    return node


def _show(value: object) -> None:
    if value is not None and not isinstance(value, verbs.Later):
        print(value)


def _is_record_class(value: object) -> bool:
    return (
        isinstance(value, type)
        and value.__module__ == MODULE
        and hasattr(value, "__dataclass_fields__")
    )


def _migrated(value: Any, successors: dict[type, Any]) -> Any:
    """Instances of a class that the edit redefined become instances of the new one."""
    kind = type(value)
    if kind in (list, tuple, set, frozenset):
        return kind(_migrated(item, successors) for item in value)
    if kind is dict:
        return {key: _migrated(item, successors) for key, item in value.items()}
    if not _is_record_class(kind):
        return value
    successor = successors.get(kind, kind)
    held = getattr(value, "__dict__", None) or {
        name: getattr(value, name) for name in kind.__dataclass_fields__
    }
    taken = [name for name, field in successor.__dataclass_fields__.items() if field.init]
    return successor(**{name: _migrated(held[name], successors) for name in taken if name in held})
