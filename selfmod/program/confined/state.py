"""Reporting a program's values after it has loaded, and again after something has run."""

from collections.abc import Callable, Collection
from types import FunctionType, ModuleType
from typing import Any

from selfmod.program.confined.job import MODULE, Job
from selfmod.source.limits import require_modest_growth, size_of
from selfmod.source.wire import Unstorable, encode

Report = Callable[[str, str], None]


class DataReporter:
    def __init__(self, job: Job, namespace: dict[str, Any], report: Report) -> None:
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
        """For a name that loading alters, the facts are those that its literal holds."""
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
        """Data is always sent; any other name only if it changed or, in an edit, is new."""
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
        return {name: each for name, each in held.items() if name[0] != "_" and not callable(each)}
    return value if isinstance(value, Collection) else None


def is_code(value: object) -> bool:
    if isinstance(value, FunctionType) and value.__name__ == "<lambda>":
        return False
    return isinstance(value, ModuleType) or callable(value)
