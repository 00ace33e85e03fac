"""Running an edit's statements on the program's data, with the verbs and earlier steps' names."""

import ast
import binascii
import importlib
import io
import json
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import Any, NoReturn

from selfmod.program.confined.job import EDIT_FILE, MODULE, Report, SandboxJob
from selfmod.program.confined.reporter import is_code
from selfmod.source.known_names import MUTATORS, implicit_imports

DATETIME = "\0datetime"  # the key under which a verb's answer holds a date or a time
Instrument = Callable[[ast.Module], ast.Module]
_Path = tuple[Any, ...]
_MOST_BYTES = 8_000_000  # of all the workings


class Statements:
    """The statements of one edit, and the names that they get besides the program's."""

    def __init__(self, job: SandboxJob, report: Report, instrument: Instrument | None) -> None:
        self._job, self._report, self._instrument = job, report, instrument
        self._verbs = _connect(list(job.verbs), report) if job.verbs else {}
        self._own: set[str] = set()

    def furnish(self, namespace: dict[str, Any]) -> set[str]:
        """Add the verbs and the workings. Returns the workings that this step does not rebind."""
        job, self._own = self._job, set(namespace)
        namespace |= dict(job.names)
        earlier = dict(_unpack(job.workings, namespace, job.has_same_data))
        for name, value in (self._verbs | earlier).items():
            namespace.setdefault(name, value)
        nodes = ast.walk(ast.parse(job.statements)) if earlier else ()
        names = (node for node in nodes if isinstance(node, ast.Name))
        return earlier.keys() - self._own - {n.id for n in names if isinstance(n.ctx, ast.Store)}

    def run(self, namespace: dict[str, Any]) -> None:
        """Run them, with the usual library names at hand and bare expressions printed."""
        job = self._job
        tree = ast.parse(job.statements, EDIT_FILE)
        for name, origin in implicit_imports([tree]).items():
            if name not in namespace:
                module, _, member = origin.partition(".")
                found = importlib.import_module(module)
                namespace[name] = getattr(found, member) if member else found
        tree.body = [_shown(node) for node in tree.body]
        tree = self._instrument(tree) if self._instrument else tree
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

    def report_workings(self, namespace: dict[str, Any]) -> None:
        """Report the names that the program does not have, for the turn's next step."""
        job, given = self._job, self._own | dict(self._job.names).keys()
        new = [name for name in namespace if name not in given and not is_code(namespace[name])]
        if new := [name for name in new if not name.startswith("__")]:
            self._report("workings", _pack(namespace, new, job.data))


def _shown(node: ast.stmt) -> ast.stmt:
    """A bare expression made to print its value, unless it is a mutation or a docstring."""
    match node:
        case ast.Expr(ast.Call(func=ast.Attribute(attr=method))) if method in MUTATORS:
            return node
        case ast.Expr(value) if not isinstance(value, ast.Constant):
            call = ast.Call(ast.Name("__show__", ast.Load()), [value], [])
            return ast.copy_location(ast.Expr(ast.copy_location(call, node)), node)
    return node


def _show(value: object) -> None:
    if value is not None and not isinstance(value, Later):
        print(value)


def _is_record_class(value: object) -> bool:
    return (
        isinstance(value, type)
        and value.__module__ == MODULE
        and hasattr(value, "__dataclass_fields__")
    )


def _migrated(value: Any, successors: dict[type, Any]) -> Any:
    """The value, with instances of a class that the edit redefined turned into the new class."""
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


def _connect(names: list[str], report: Report) -> dict[str, Callable[..., object]]:
    """The verbs, each of which puts a question to the parent and waits.

    The answers come on standard input, which the statements then find empty.
    """
    answers = open(os.dup(0), "rb")  # noqa: SIM115 - it is read until the process ends
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def verb(name: str) -> Callable[..., object]:
        def put_to_parent(*words: object, **named: object) -> object:
            report("question", json.dumps([name, words, named], default=str))
            answer = json.loads(answers.readline(), object_hook=_decoded)
            if "error" in answer:
                raise (FileNotFoundError if answer["missing"] else Refused)(answer["error"])
            return answer["value"] if "value" in answer else Later()

        return put_to_parent

    return {name: verb(name) for name in names}


class Refused(ValueError):
    """A verb's error. The parent knows it by this name, and passes on only its message."""


class Later:
    """A result that the parent does not have yet. Using it ends this run, and another follows."""

    def _used(self, *arguments: object) -> NoReturn:
        os._exit(0)

    __getattr__ = __str__ = __repr__ = __format__ = __bool__ = __eq__ = __hash__ = _used


def _decoded(fields: dict[str, Any]) -> object:
    if DATETIME not in fields:
        return fields
    from datetime import date, datetime

    return (datetime if "T" in fields[DATETIME] else date).fromisoformat(fields[DATETIME])


def _pack(namespace: dict[str, Any], names: Collection[str], data: Collection[str]) -> str:
    """These names' values, as pickles. A model's code shaped them, so only a sandbox opens them.

    What is part of the data is packed as the way to it, so that a change through it counts.
    """
    import pickle

    paths: dict[int, _Path] = {}

    class Packer(pickle.Pickler):
        def persistent_id(self, value: object) -> _Path | None:
            if not _is_mutable(value):
                return None
            if not paths:
                for name in data:
                    paths.update(_paths(namespace.get(name), (name,)))
            return paths.get(id(value))

    packed, room = {}, _MOST_BYTES
    for name in names:
        with suppress(Exception):  # such as a generator; a later step is told that it is undefined
            Packer(stream := io.BytesIO()).dump(namespace[name])
            if stream.tell() <= room:
                packed[name] = binascii.b2a_base64(stream.getvalue()).decode()
                room -= stream.tell()
    return json.dumps(packed)


def _unpack(
    packed: str, namespace: dict[str, Any], has_same_data: bool
) -> Iterator[tuple[str, Any]]:
    if not packed:
        return
    import pickle

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, path: _Path) -> object:
            if not has_same_data:
                raise LookupError(path)
            value = namespace
            for key in path:
                value = _parts(value)[key]
            return value

    for name, text in json.loads(packed).items():
        with suppress(Exception):
            yield name, Unpacker(io.BytesIO(binascii.a2b_base64(text))).load()


def _is_mutable(value: object) -> bool:
    return isinstance(value, list | dict | set) or hasattr(type(value), "__dataclass_fields__")


def _parts(value: Any) -> Any:
    if hasattr(type(value), "__dataclass_fields__"):
        return {name: getattr(value, name, None) for name in value.__dataclass_fields__}
    return value if isinstance(value, dict | list | tuple) else {}


def _paths(value: object, path: _Path) -> Iterator[tuple[int, _Path]]:
    if _is_mutable(value):
        yield id(value), path
    parts = _parts(value)
    for key, part in parts.items() if isinstance(parts, dict) else enumerate(parts):
        if isinstance(part, tuple) or _is_mutable(part):
            yield from _paths(part, (*path, key))
