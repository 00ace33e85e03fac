"""Reporting a program's data from the sandbox: what it loads with, and what has changed since."""

from collections.abc import Collection
from itertools import chain
from types import FunctionType, ModuleType
from typing import Any

from selfmod.program.confined.job import MODULE, Report, SandboxJob
from selfmod.program.confined.literals import LargeLiterals, Piece, pieces_wire
from selfmod.program.confined.wire import Unstorable, encode
from selfmod.source.limits import require_modest_growth, size_of


class DataReporter:
    """Reports a program's values once it has loaded, and again after something has run."""

    def __init__(
        self, job: SandboxJob, namespace: dict[str, Any], report: Report, large: LargeLiterals
    ) -> None:
        self._job, self._namespace, self._report, self._large = job, namespace, report, large
        self._large_names = dict(job.large).keys()
        self._small = [name for name in job.data if name not in self._large_names]
        self._loaded = dict(namespace)
        self.ignored = set(job.ignored)
        watched = [name for name in job.computed if name in namespace]
        self._before = {name: self._fingerprint(name) for name in [*watched, *job.literals]}
        self._size = size_of(
            map(namespace.get, self._small if job.statements or job.command else ())
        )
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
        self._large.require_unaltered(self._namespace)
        for name in self._small:
            if name not in self._job.literals:
                self._send("loaded", name, self._namespace.get(name))
                continue
            written = eval(f"({self._job.literals[name]}\n)", self._namespace)
            if self._send("loaded", name, written) != self._before[name]:
                self._report(f"altered/{name}", "")
        for name in computed:
            self._report(f"computed/{name}", self._before[name].partition("\n")[0])
        self._report("ready", "")

    def _send(self, stage: str, name: str, value: Any) -> str | None:
        try:
            wire = pieces_wire(value) if stage == "pieces" else encode(value, MODULE)
        except Unstorable as error:
            self._report(f"unstorable/{name}", str(error))
            return None
        self._report(f"{stage}/{name}", wire)
        return wire

    def report_changes(self) -> None:
        """Report all of the data, and any other name that changed or, in an edit, is new."""
        data, ignored = set(self._job.data), self.ignored
        kept = data | {n for n, value in self._namespace.items() if self._is_newly_bound(n, value)}
        self._large.require_unused(self._namespace)
        in_pieces = {
            name: pieces
            for name in self._large_names - ignored
            if (pieces := self._large.pieces(name, self._namespace.get(name))) is not None
        }
        self._require_modest_growth(kept - ignored, in_pieces)
        for name in data - ignored - self._namespace.keys():
            self._report(f"deleted/{name}", "")
        for name, value in list(self._namespace.items()):
            if name in ignored or not name.isidentifier():
                continue
            if name in in_pieces:
                self._send("pieces", name, in_pieces[name])
                continue
            if name in self._before:
                wanted = self._fingerprint(name) != self._before[name]
            else:
                wanted = name in data or self._is_newly_bound(name, value)
            if wanted:
                self._send("after", name, value)

    def _require_modest_growth(self, names: set[str], in_pieces: dict[str, list[Piece]]) -> None:
        """Chunks that are unchanged are counted on neither side."""
        before = self._size.values + sum(
            self._large.values_left_out(name, in_pieces.get(name, [])) for name in self._large_names
        )
        whole = map(self._namespace.get, names - in_pieces.keys())
        require_modest_growth(self._size._replace(values=before), chain(whole, *in_pieces.values()))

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
