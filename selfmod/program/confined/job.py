"""What passes between selfmod and the confined process: the job, and the values that it reports."""

import json
from collections.abc import Callable, Collection, Sequence
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from selfmod.source.limits import MAX_NESTING, require_modest_growth, size_of

MODULE = "program"
JOB_FILE, SOURCE_FILE, BYTECODE_FILE, LOADED_PART_FILE = "job", "program.py", "bytecode", "loaded"
EDIT_FILE = "<reply>"
Report = Callable[[str, str], None]  # sends a key and a line of text, for `program.report` to read

_NATIVE = frozenset({str, int, float, bool, type(None)})
_dumps = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


class SandboxJob(NamedTuple):
    """What the parent asks: load the program, then run its `statements`, `command` or `tests`.

    It travels as a JSON array, so the fields go by position.
    """

    path: str
    data: Sequence[str]  # the names that are bound to literals
    computed: Sequence[str]  # and those that the file works out
    literals: dict[str, str]  # of the data that loading might alter
    report_loaded: bool
    statements: str = ""
    ignored: Sequence[str] = ()  # names that the statements bind and the program does not keep
    is_look: bool = False  # the data is not reported afterwards
    verbs: Sequence[str] = ()
    names: Sequence[tuple[str, str]] = ()
    workings: str = ""
    has_same_data: bool = True  # as when the workings were packed
    command: Sequence[str] = ()
    entry: str = ""  # the code that dispatches the command; without it, the function is called
    traced: str = ""  # the program's code, to learn what was overwritten without being read
    watched_folders: Sequence[str] = ()
    watched_variables: Sequence[str] = ()
    granted_network: bool = False
    transients: Sequence[tuple[str, str, str, int]] = ()  # see `lint.transients`
    shadows: Sequence[tuple[str, str]] = ()  # see `lint.shadows`
    declared_global: Sequence[str] = ()
    tests: Sequence[tuple[str, str]] = ()  # each a name, and a docstring if it is a doctest


class DataReporter:
    """Reports a program's values once it has loaded, and again after something has run."""

    def __init__(self, job: SandboxJob, namespace: dict[str, Any], report: Report) -> None:
        self._job, self._namespace, self._report = job, namespace, report
        self._loaded = dict(namespace)
        self.ignored = set(job.ignored)
        watched = [name for name in job.computed if name in namespace]
        self._before = {name: self._fingerprint(name) for name in [*watched, *job.literals]}
        self._size = size_of(map(namespace.get, job.data if job.statements or job.command else ()))
        if job.report_loaded:
            self._report_loaded(watched)

    def _fingerprint(self, name: str) -> str:
        value = self._namespace.get(name)
        try:
            return encode(value, MODULE)
        except Unstorable:
            return f"?{_contents(value)!r}"

    def _report_loaded(self, computed: list[str]) -> None:
        """Report the data. For a name that loading alters, that is what its literal holds."""
        for name in self._job.data:
            if name not in self._job.literals:
                self._send("loaded", name, self._namespace.get(name))
                continue
            written = eval(f"({self._job.literals[name]}\n)", self._namespace)
            if self._send("loaded", name, written) != self._before[name]:
                self._report(f"altered/{name}", "")
        for name in computed:
            self._report(f"computed/{name}", self._before[name].partition("\n")[0])

    def _send(self, stage: str, name: str, value: object) -> str | None:
        try:
            wire = encode(value, MODULE)
        except Unstorable as error:
            self._report(f"unstorable/{name}", str(error))
            return None
        self._report(f"{stage}/{name}", wire)
        return wire

    def report_changes(self) -> None:
        """Report all of the data, and any other name that changed or, in an edit, is new."""
        data, ignored = set(self._job.data), self.ignored
        kept = data | {n for n, value in self._namespace.items() if self._is_newly_bound(n, value)}
        require_modest_growth(self._size, map(self._namespace.get, kept - ignored))
        for name in data - ignored - self._namespace.keys():
            self._report(f"deleted/{name}", "")
        for name, value in list(self._namespace.items()):
            if name in ignored or not name.isidentifier():
                continue
            if name in self._before:
                wanted = self._fingerprint(name) != self._before[name]
            else:
                wanted = name in data or self._is_newly_bound(name, value)
            if wanted:
                self._send("after", name, value)

    def _is_newly_bound(self, name: str, value: object) -> bool:
        if not self._job.statements or name.startswith("__"):
            return False
        if name in self._loaded:
            return value is not self._loaded[name] and not is_code(value)
        return not is_code(value)


def _contents(value: object) -> object:
    """What a value that cannot be saved holds, so that a change to it is not dropped in silence."""
    if getattr(value, "__module__", None) == MODULE and not isinstance(value, FunctionType):
        held = getattr(value, "__dict__", {})
        return {name: part for name, part in held.items() if name[0] != "_" and not callable(part)}
    return value if isinstance(value, Collection) else None


def is_code(value: object) -> bool:
    """Whether it is a module, a class or a named function. A lambda counts as data."""
    if isinstance(value, FunctionType) and value.__name__ == "<lambda>":
        return False
    return isinstance(value, ModuleType) or callable(value)


class Unstorable(Exception):
    """A value cannot be written as a literal. The message says what it holds that is in the way."""


def encode(value: object, module: str) -> str:
    """The value's wire: type-tagged JSON, which `source.values.decode` reads.

    `module` is the program's name: only its own classes can be written into it. A collection is
    its empty shell and then each item after a tab, which JSON never holds raw, so that a reader
    can skip the items that it has seen.
    """
    try:
        node = _tag(value, module, 1)
        if type(node) is not list or type(node[1]) is not list:
            return _dumps(node)
        return "\t".join(map(_dumps, [[node[0], [], *node[2:]], *node[1]]))
    except ValueError as error:
        raise Unstorable("a whole number of more than 4,300 digits") from error


def _tag(value: Any, module: str, depth: int) -> object:
    kind = type(value)
    if kind in _NATIVE:
        return value
    if kind is list or kind is tuple:
        return [kind.__name__, _tag_all(value, module, depth)]
    if kind is dict:
        return ["dict", _tag_all(value.values(), module, depth), _tag_all(value, module, depth)]
    if kind is set or kind is frozenset:
        return [kind.__name__, sorted(_tag_all(value, module, depth), key=_dumps)]
    if kind.__module__ == module:
        return _own(value, module, depth)
    return [kind.__name__, _spell(value)]


def _tag_all(items: Any, module: str, depth: int) -> list[object]:
    if depth > MAX_NESTING:
        raise Unstorable(f"itself, or collections nested more than {MAX_NESTING} deep")
    if _NATIVE.issuperset(map(type, items)):
        return list(items)
    return [item if type(item) in _NATIVE else _tag(item, module, depth + 1) for item in items]


def _own(value: Any, module: str, depth: int) -> object:
    kind = type(value)
    if hasattr(kind, "__members__"):
        return ["member", f"{kind.__name__}.{value.name}"]
    if isinstance(value, tuple) and hasattr(kind, "_fields"):
        return ["record", _tag_all(value, module, depth), list(kind._fields), kind.__name__]
    if not hasattr(kind, "__dataclass_fields__"):
        raise Unstorable(f"a {kind.__name__}, whose class is not a dataclass")
    fields = kind.__dataclass_fields__
    held = getattr(value, "__dict__", None)
    if held is None:
        held = {name: getattr(value, name) for name in fields if hasattr(value, name)}
    names = [name for name in fields if name in held]
    names += [name for name in held if name not in fields and not hasattr(kind, name)]
    keys = [name if name in fields and fields[name].init else f".{name}" for name in names]
    return ["record", _tag_all([held[name] for name in names], module, depth), keys, kind.__name__]


def _spell(value: Any) -> str:
    kind = type(value)
    match kind.__module__, kind.__name__:
        case "datetime", "date":
            return str(value.isoformat())
        case "datetime", "datetime" | "time":
            return f"{value.isoformat()} {getattr(value.tzinfo, 'key', None) or ''}".strip()
        case "datetime", "timedelta":
            return f"{value.days} {value.seconds} {value.microseconds}"
        case ("decimal", "Decimal") | ("builtins", "complex"):
            return str(value)
        case "builtins", "bytes":
            return str(value.hex())
    raise Unstorable("`...`" if value is ... else f"a {kind.__name__}")
