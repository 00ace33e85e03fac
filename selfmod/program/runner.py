"""Loading and running a program in the sandbox. Its code never runs in selfmod's own process."""

import ast
import json
from collections import deque
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from selfmod.errors import BadReply
from selfmod.program import literals
from selfmod.program.chunk_cache import ChunkCache
from selfmod.program.confined.job import (
    BYTECODE_FILE,
    CHUNKS_FILE,
    JOB_FILE,
    LOADED_PART_FILE,
    SOURCE_FILE,
    SandboxJob,
)
from selfmod.program.grants import Secrets
from selfmod.program.literals import Chunked, LargeLiteral, NeedsWholeCheck, with_reported
from selfmod.program.report import WorkerReport
from selfmod.program.verbs import Scope
from selfmod.program.version import LoadedVersion
from selfmod.sandbox.access import Access, Limits
from selfmod.sandbox.run import Child, Task, run_confined
from selfmod.source.edit.patch import shared_entries
from selfmod.source.edit.statements import Edit
from selfmod.source.limits import MAX_PROGRAM_BYTES
from selfmod.source.syntax import parsing
from selfmod.source.syntax.commands import ToolCall, entry_for, loaded_part
from selfmod.source.syntax.encoding import FileEncoding
from selfmod.source.syntax.lint import missing_globals, transients
from selfmod.source.syntax.outline import Outline
from selfmod.source.values import Data, Value, decode

WORKER = "selfmod.program.confined.worker"
_NO_ACCESS = Access()
Runnable = Edit | ToolCall
Route = tuple[str, list[tuple[Value, Value]]]  # a name, then each key or index before and after


@dataclass(frozen=True)
class Run:
    """What statements or a command printed, and the data that they left."""

    output: str = ""
    data: Data = field(default_factory=dict)  # all of it
    wires: dict[str, str] = field(default_factory=dict)  # of each name that changed, if it is small
    needs_grant: bool = False  # the command stopped on reaching for something that is granted
    remarks: tuple[str, ...] = ()  # for the person and the model
    workings: str = ""

    def without(self, names: Collection[str]) -> "Run":
        data = {name: value for name, value in self.data.items() if name not in names}
        wires = {name: wire for name, wire in self.wires.items() if name not in names}
        return replace(self, data=data, wires=wires)


class Runner:
    """Runs the versions of one Python program, each time in a new confined process.

    A failure raises BadReply with its cause. Only `deliver` uses the `grants`; any other run
    stops when it reaches for one, which is how a command is known to be an effect.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self.cache = ChunkCache(path)
        self.grants = Access()
        self.unconfined = ""  # why there is no confinement; known from the first load on
        self._has_run = False
        self._started: deque[Child] = deque()

    def get_ready(self) -> None:
        """Start the processes that an edit takes: to load, to run it, and to load the result."""
        while len(self._started) < (2 if self._has_run else 3):
            self._started.append(Child(WORKER, Access()))

    def stop_waiting(self) -> None:
        """End the processes that `get_ready` started and nothing has used."""
        while self._started:
            self._started.pop().close()

    def sketch(self, content: bytes) -> LoadedVersion:
        """What can be known of a version without running it: for Python, not its data."""
        return LoadedVersion(*self._parse(content, None), {})

    def load(self, content: bytes, outline: Outline | None = None) -> LoadedVersion:
        """The version with this content. `outline` spares work if it matches that."""
        return self.load_and_call(content, outline, None)[0]

    def load_and_call(
        self, content: bytes, outline: Outline | None, call: ToolCall | None, is_whole: bool = False
    ) -> tuple[LoadedVersion, Run]:
        """`load` and `run` in one process. The data is reported before the command starts.

        A large program is loaded in chunks, unless it is to be compiled as a whole.
        """
        encoding, outline = self._parse(content, outline)
        if not is_whole and len(outline.text) >= literals.LARGE_PROGRAM:
            with suppress(NeedsWholeCheck):
                large = literals.compiled(outline, self.cache.known())
                return self._load(encoding, outline, large, call)
        return self._load(encoding, outline, {}, call)

    def _parse(self, content: bytes, outline: Outline | None) -> tuple[FileEncoding, Outline]:
        if len(content) > MAX_PROGRAM_BYTES:
            raise BadReply(f"It is larger than the limit of {MAX_PROGRAM_BYTES // 10**6} MB.")
        try:
            encoding = FileEncoding.read(content)
            if outline and outline.text == encoding.text:
                return replace(encoding, text=outline.text), outline
            known = self.cache.known() if len(content) >= literals.LARGE_PROGRAM else ()
            return encoding, Outline(encoding.text, (old.chunk for old in known))
        except SyntaxError as error:
            raise BadReply(parsing.describe(error)) from error

    def _load(
        self, encoding: FileEncoding, outline: Outline, large: Chunked, call: ToolCall | None
    ) -> tuple[LoadedVersion, Run]:
        job = self._job(outline, large, call)._replace(report_loaded=True)
        source = encoding.content
        if large:
            text = outline.between(0, len(outline.text), literals.stand_ins(outline, large))
            source = text.encode(encoding.encoding)
        report = self._execute(job, outline, large, {SOURCE_FILE: source})
        loaded = self._loaded_literals(large, report)
        self._require_success(report, job, outline)
        wires = report.loaded
        data = {
            name: loaded[name].value if name in loaded else _decoded(name, wires.get(name, ""))
            for name in outline.data
        }
        altered = report.altered.intersection(data)
        version = LoadedVersion(
            encoding, outline, data, wires, report.computed, altered, report.bytecode, large=loaded
        )
        return version, _run_of(report, version)

    def _loaded_literals(self, large: Chunked, report: WorkerReport) -> dict[str, LargeLiteral]:
        """Raises NeedsWholeCheck for whatever went wrong, since that gives the cause its line."""
        if large and not (report.has_loaded or report.stopped):
            raise NeedsWholeCheck
        try:
            return {
                name: self.cache.literal(with_reported(chunks, report.chunks.get(name, {})))
                for name, chunks in (large.items() if report.has_loaded else ())
            }
        except ValueError as error:
            raise NeedsWholeCheck from error

    def run(self, version: LoadedVersion, step: Runnable, scope: Scope | None = None) -> Run:
        """Run statements or a command on the version's data."""
        job = self._job(version.outline, version.large, step)
        return _run_of(self._run_on(version, job, scope), version)

    def deliver(self, version: LoadedVersion, call: ToolCall) -> Run:
        """Run an approved effect, with the grants."""
        job = self._job(version.outline, version.large, call)._replace(
            watched_folders=(),
            watched_variables=(),
            transients=(),
            granted_network=self.grants.network,
        )
        run = _run_of(self._run_on(version, job, None, self.grants), version)
        return _without_secrets(run, Secrets(self.grants.variables, version.text))

    def look(self, version: LoadedVersion, expression: str, scope: Scope | None = None) -> str:
        """What this code prints. Whatever it changes is dropped."""
        job = self._job(version.outline, version.large)._replace(
            statements=expression, is_look=True
        )
        report = self._run_on(version, job, scope)
        return "\n".join([report.output, *report.remarks(has_changed_data=False)])

    def test(self, version: LoadedVersion, tests: dict[str, str]) -> tuple[dict[str, str], str]:
        """Why each test that came to an end fails, if it does; or else what stopped the first."""
        outline = version.outline
        job = self._job(outline, version.large)._replace(tests=list(tests.items()), is_look=True)
        report = self._execute_on(version, job)
        failures = report.test_failures(outline.text)
        finished = {name: failures[name] for name in tests if name in failures}
        return finished, "" if finished else str(report.failure(outline.text))

    def overwritten(
        self, version: LoadedVersion, step: Runnable, after: Data, scope: Scope | None = None
    ) -> list[Route]:
        """Where the step, which leaves `after`, replaces something by a value not made from it."""
        untraced = [
            (name, *shared_entries(old, after[name]))
            for name, old in version.data.items()
            if name in after and old.kind == after[name].kind in ("list", "dict")
        ]
        job = self._job(version.outline, version.large, step)._replace(
            traced=version.outline.skeleton
        )
        places = self._run_on(version, job._replace(untraced=untraced), scope).overwritten
        if places is not None:
            with suppress(ValueError):
                return [
                    (name, [(decode(old), decode(new)) for old, new in keys])
                    for name, keys in places
                ]
        raise BadReply("It does something different each time it runs.")

    def _job(
        self, outline: Outline, large: Collection[str], step: Runnable | None = None
    ) -> SandboxJob:
        job = SandboxJob(
            path=str(self._path),
            data=list(outline.data),
            computed=outline.computed_names,
            literals={
                name: outline.text[slice(*statement.value)]
                for name, statement in outline.data.items()
                if name in outline.used_while_loading and name not in large
            },
            report_loaded=False,
            watched_folders=self.grants.folders,
            watched_variables=self.grants.variables,
        )
        if isinstance(step, Edit):
            return job._replace(statements=step.reply.text, ignored=list(step.ignored))
        if isinstance(step, ToolCall):
            return job._replace(
                command=[step.name, *step.arguments],
                entry=entry_for(outline, step.name),
                transients=transients(outline),
                shadows=list(missing_globals(outline)),
                declared_global=_declared_global(outline),
            )
        return job

    def _run_on(
        self,
        version: LoadedVersion,
        job: SandboxJob,
        scope: Scope | None,
        access: Access = _NO_ACCESS,
    ) -> WorkerReport:
        """The report of a job that succeeds on a loaded version."""
        report = self._execute_on(version, job, access, scope)
        self._require_success(report, job, version.outline)
        return report

    def _execute_on(
        self,
        version: LoadedVersion,
        job: SandboxJob,
        access: Access = _NO_ACCESS,
        scope: Scope | None = None,
    ) -> WorkerReport:
        large = {name: literal.chunks for name, literal in version.large.items()}
        files = {BYTECODE_FILE: version.bytecode}
        return self._execute(job, version.outline, large, files, access, scope)

    def _execute(
        self,
        job: SandboxJob,
        outline: Outline,
        large: Chunked,
        files: dict[str, bytes],
        access: Access = _NO_ACCESS,
        scope: Scope | None = None,
    ) -> WorkerReport:
        """Run the job without the large data that it seems not to use, and with all if that fails.

        What may reach outside has all from the start, since it must not run twice.
        """
        if part := loaded_part(outline, literals.stand_ins(outline, large)):
            files[LOADED_PART_FILE] = part.encode()
        limits = Limits.for_size(len(outline.text), granted=bool(access))
        unloaded = [] if access or self.unconfined else literals.unneeded(outline, large, job)
        while True:
            attempt, files[CHUNKS_FILE] = literals.with_chunks(job, large, unloaded)
            report = self._in_sandbox(attempt, files, limits, access, scope)
            has_ended = report.is_done or report.stopped or report.wants
            if not unloaded or (has_ended and not report.unstorable):
                return report
            unloaded = []

    def _in_sandbox(
        self,
        job: SandboxJob,
        files: dict[str, bytes],
        limits: Limits,
        access: Access,
        scope: Scope | None,
    ) -> WorkerReport:
        """Give the job to a confined process, and wait for its report.

        The first run loads the user's own file, and tells whether there is confinement.
        """
        files[JOB_FILE] = json.dumps(within(scope, job) if scope else job).encode()
        task = Task(
            WORKER,
            files,
            limits,
            access,
            trusted=not self._has_run or bool(self.unconfined),
            product=BYTECODE_FILE if job.report_loaded else "",
            answer=scope.answer if scope and scope.verbs else None,
        )
        started = self._started.popleft() if self._started and not access else None
        result = run_confined(task, started)
        if result.unconfined and not task.trusted:
            raise BadReply(f"Confinement has stopped working: {result.unconfined}.")
        self._has_run, self.unconfined = True, result.unconfined
        report = WorkerReport.of(result, task.limits)
        return report.masked(Secrets(access.variables)) if access.variables else report

    def _require_success(self, report: WorkerReport, job: SandboxJob, outline: Outline) -> None:
        """A command that stopped on reaching for a grant has not failed: it is an effect."""
        wants = report.wants
        if wants in ("folder", "variable") or (wants == "network" and self.grants.network):
            if job.command:
                return
            raise BadReply(
                "Statements cannot use what was granted. Put that work in a `def`, "
                "and run it with TOOL_CALL."
            )
        if not report.is_done:
            raise report.failure(outline.text, job.statements)
        for name, held in report.unstorable.items():
            raise BadReply(
                f"`{name}` holds {held}, which cannot be saved. Data is made of text, numbers, "
                "dates, Decimal, list, tuple, set, dict and the program's own dataclasses."
            )


def within(scope: Scope, job: SandboxJob) -> SandboxJob:
    """The job, with the scope's verbs, names and workings."""
    return job._replace(
        verbs=list(scope.verbs),
        names=list(scope.names.items()),
        workings=scope.workings,
        has_same_data=scope.has_same_data,
    )


def why_unconfined(path: Path) -> str:
    """Why this system cannot confine code, or nothing if it can."""
    probe = Runner(path)
    probe.load(b"")  # a runner loads its first file even without confinement
    return probe.unconfined


def _declared_global(outline: Outline) -> list[str]:
    nodes = (node for function in outline.of_kind("function") for node in ast.walk(function.node))
    return [name for node in nodes if isinstance(node, ast.Global) for name in node.names]


def _run_of(report: WorkerReport, version: LoadedVersion) -> Run:
    if report.wants:
        return Run(data=version.data, needs_grant=True)
    wires = {
        name: wire
        for name, wire in report.after.items()
        if wire != version.wires.get(name) or name in version.altered
    }
    changed = {name: _decoded(name, wire) for name, wire in wires.items()}
    for name in report.pieces.keys() & version.large.keys():
        try:
            value = version.large[name].after(report.pieces[name], report.chunks.get(name, {}))
        except ValueError as error:
            raise BadReply(f"`{name}` cannot be read.") from error
        changed |= {} if value is version.data[name] else {name: value}
    data = {name: value for name, value in version.data.items() if name not in report.deleted}
    remarks = report.remarks(has_changed_data=bool(changed))
    wires = {name: wires.get(name, "") for name in changed}
    return Run(report.output, data | changed, wires, remarks=remarks, workings=report.workings)


def _decoded(name: str, wire: str) -> Value:
    try:
        if not name.isidentifier():
            raise ValueError(name)
        return decode(wire)
    except ValueError as error:
        raise BadReply(f"`{name}` cannot be read.") from error


def _without_secrets(run: Run, secrets: Secrets) -> Run:
    changed = {name: secrets.masked_value(run.data[name]) for name in run.wires}
    masked = {name: value for name, value in changed.items() if value != run.data[name]}
    wires = {name: wire for name, wire in run.wires.items() if name not in masked}
    remarks = (f"A granted variable's value is masked in `{name}`." for name in masked)
    return Run(run.output, run.data | masked, wires, run.needs_grant, (*run.remarks, *remarks))
