"""Loading and running a program in the sandbox. Its code never runs in selfmod's own process."""

import ast
import json
from collections import deque
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from selfmod.errors import BadReply
from selfmod.program.confined.job import (
    BYTECODE_FILE,
    JOB_FILE,
    LOADED_PART_FILE,
    SOURCE_FILE,
    SandboxJob,
)
from selfmod.program.grants import Secrets
from selfmod.program.report import WorkerReport
from selfmod.program.verbs import Scope
from selfmod.program.version import LoadedVersion
from selfmod.sandbox.access import Access, Limits
from selfmod.sandbox.run import Child, Task, run_confined
from selfmod.source.edit.statements import Edit
from selfmod.source.limits import MAX_PROGRAM_BYTES
from selfmod.source.syntax import parsing
from selfmod.source.syntax.commands import ToolCall, entry_for, loaded_part
from selfmod.source.syntax.encoding import FileEncoding
from selfmod.source.syntax.lint import missing_globals, transients
from selfmod.source.syntax.outline import Outline
from selfmod.source.values import Data, Value, decode

WORKER = "selfmod.program.confined.worker"
Runnable = Edit | ToolCall
Route = tuple[str, list[tuple[Value, Value]]]  # a name, then each key or index before and after


@dataclass(frozen=True)
class Run:
    """What statements or a command printed, and the data that they left."""

    output: str = ""
    data: Data = field(default_factory=dict)  # all of it
    wires: dict[str, str] = field(default_factory=dict)  # only of the names that changed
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

    def __init__(self, path: Path, during_first_run: Callable[[], object] | None = None) -> None:
        self._path = path
        self._during_first_run = during_first_run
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
        return LoadedVersion(*_parse(content, None), {})

    def load(
        self, content: bytes, outline: Outline | None = None, known: Run | None = None
    ) -> LoadedVersion:
        """The version with this content. `outline` and `known` spare work where they match it."""
        return self.load_and_call(content, outline, known, None)[0]

    def load_and_call(
        self, content: bytes, outline: Outline | None, known: Run | None, call: ToolCall | None
    ) -> tuple[LoadedVersion, Run]:
        """`load` and `run` in one process. The data is reported before the command starts."""
        encoding, outline = _parse(content, outline)
        job = self._job(outline, call)._replace(report_loaded=True)
        report = self._execute(job, outline, {SOURCE_FILE: content}, Access())
        self._require_success(report, job, outline)
        wires = report.loaded
        data = {name: _decoded(name, wires.get(name, ""), known or Run()) for name in outline.data}
        altered = report.altered.intersection(data)
        version = LoadedVersion(
            encoding, outline, data, wires, report.computed, altered, report.bytecode
        )
        return version, _run_of(report, version)

    def run(self, version: LoadedVersion, step: Runnable, scope: Scope | None = None) -> Run:
        """Run statements or a command on the version's data."""
        job = self._job(version.outline, step)
        return _run_of(self._run_on(version, job, Access(), scope), version)

    def deliver(self, version: LoadedVersion, call: ToolCall) -> Run:
        """Run an approved effect, with the grants."""
        job = self._job(version.outline, call)._replace(
            watched_folders=(),
            watched_variables=(),
            transients=(),
            granted_network=self.grants.network,
        )
        run = _run_of(self._run_on(version, job, self.grants), version)
        return _without_secrets(run, Secrets(self.grants.variables, version.text))

    def look(self, version: LoadedVersion, expression: str, scope: Scope | None = None) -> str:
        """What this code prints. Whatever it changes is dropped."""
        job = self._job(version.outline)._replace(statements=expression, is_look=True)
        report = self._run_on(version, job, Access(), scope)
        return "\n".join([report.output, *report.remarks(has_changed_data=False)])

    def test(self, version: LoadedVersion, tests: dict[str, str]) -> tuple[dict[str, str], str]:
        """Why each test that came to an end fails, if it does; or else what stopped the first."""
        outline = version.outline
        job = self._job(outline)._replace(tests=list(tests.items()), is_look=True)
        report = self._execute(job, outline, {BYTECODE_FILE: version.bytecode}, Access())
        failures = report.test_failures(outline.text)
        finished = {name: failures[name] for name in tests if name in failures}
        return finished, "" if finished else str(report.failure(outline.text))

    def overwritten(
        self, version: LoadedVersion, step: Runnable, scope: Scope | None = None
    ) -> list[Route]:
        """Where the step replaces something with a value not made from it."""
        job = self._job(version.outline, step)._replace(traced=version.outline.skeleton)
        places = self._run_on(version, job, Access(), scope).overwritten
        if places is not None:
            with suppress(ValueError):
                return [
                    (name, [(decode(old), decode(new)) for old, new in keys])
                    for name, keys in places
                ]
        raise BadReply("It does something different each time it runs.")

    def _job(self, outline: Outline, step: Runnable | None = None) -> SandboxJob:
        job = SandboxJob(
            path=str(self._path),
            data=list(outline.data),
            computed=outline.computed_names,
            literals={
                name: outline.text[slice(*statement.value)]
                for name, statement in outline.data.items()
                if name in outline.used_while_loading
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
        self, version: LoadedVersion, job: SandboxJob, access: Access, scope: Scope | None = None
    ) -> WorkerReport:
        """The report of a job that succeeds on a loaded version."""
        files = {BYTECODE_FILE: version.bytecode}
        report = self._execute(job, version.outline, files, access, scope)
        self._require_success(report, job, version.outline)
        return report

    def _execute(
        self,
        job: SandboxJob,
        outline: Outline,
        files: dict[str, bytes],
        access: Access,
        scope: Scope | None = None,
    ) -> WorkerReport:
        """Give the job to a confined process, and wait for its report.

        The first run loads the user's own file, and tells whether there is confinement.
        """
        files[JOB_FILE] = json.dumps(within(scope, job) if scope else job).encode()
        if part := loaded_part(outline):
            files[LOADED_PART_FILE] = part.encode()
        task = Task(
            WORKER,
            files,
            Limits.for_size(len(outline.text), granted=bool(access)),
            access,
            trusted=not self._has_run or bool(self.unconfined),
            product=BYTECODE_FILE if job.report_loaded else "",
            answer=scope.answer if scope and scope.verbs else None,
        )
        meanwhile = None if self._has_run else self._during_first_run
        started = self._started.popleft() if self._started and not access else None
        result = run_confined(task, meanwhile, started)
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


def _parse(content: bytes, outline: Outline | None) -> tuple[FileEncoding, Outline]:
    if len(content) > MAX_PROGRAM_BYTES:
        raise BadReply(f"It is larger than the limit of {MAX_PROGRAM_BYTES // 10**6} MB.")
    try:
        encoding = FileEncoding.read(content)
        if outline is None or outline.text != encoding.text:
            outline = Outline(encoding.text)
    except SyntaxError as error:
        raise BadReply(parsing.describe(error)) from error
    return encoding, outline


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
    data = {name: value for name, value in version.data.items() if name not in report.deleted}
    data |= {name: _decoded(name, wire, version) for name, wire in wires.items()}
    remarks = report.remarks(has_changed_data=bool(wires))
    return Run(report.output, data, wires, remarks=remarks, workings=report.workings)


def _decoded(name: str, wire: str, known: Run | LoadedVersion) -> Value:
    """The value of a reported wire. What `known` has under that name is not decoded again."""
    earlier = (known.wires[name], known.data[name]) if name in known.wires else None
    if earlier and earlier[0] == wire:
        return earlier[1]
    try:
        if not name.isidentifier():
            raise ValueError(name)
        return decode(wire, earlier)
    except ValueError as error:
        raise BadReply(f"`{name}` cannot be read.") from error


def _without_secrets(run: Run, secrets: Secrets) -> Run:
    changed = {name: secrets.masked_value(run.data[name]) for name in run.wires}
    masked = {name: value for name, value in changed.items() if value != run.data[name]}
    wires = {name: wire for name, wire in run.wires.items() if name not in masked}
    remarks = (f"A granted variable's value is masked in `{name}`." for name in masked)
    return Run(run.output, run.data | masked, wires, run.needs_grant, (*run.remarks, *remarks))
