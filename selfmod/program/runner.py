"""Loading and running a program in the sandbox, and reading its data or its failure."""

import ast
import json
import os
import re
from collections import deque
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from selfmod.errors import BadReply
from selfmod.program.confined import job as files
from selfmod.program.confined.job import Job
from selfmod.program.grants import Secrets
from selfmod.program.verbs import Scope
from selfmod.program.version import LoadedVersion
from selfmod.sandbox.access import Access, Limits
from selfmod.sandbox.run import Child, Task, TaskResult, run_confined
from selfmod.source.edit.statements import Edit
from selfmod.source.limits import MAX_PROGRAM_BYTES
from selfmod.source.syntax import parsing
from selfmod.source.syntax.commands import ToolCall, entry_for, loaded_part
from selfmod.source.syntax.encoding import FileEncoding
from selfmod.source.syntax.lint import shadows, transients
from selfmod.source.syntax.outline import Outline
from selfmod.source.values import Data, Value, decode
from selfmod.text import shorten

# PART: What went wrong in a confined run, in a sentence that a model or a person can act on.

_WANTS = {
    "network": "It needs the network, which this program has not been granted. Only a `def` "
    "that is run with TOOL_CALL can have it, if the user allows that when asked, or with "
    "`selfmod grant PROGRAM --network`.",
    "process": "It tried to start another process, and the limit on processes is one.",
}
_NOT_FOUND = "KeyError|ValueError.*not in list"
_HINTS = {  # by how the error reads; the first that fits
    "EOFError": "It asked for typed input, and there is none. Take arguments instead of input().",
    "PermissionError": "Code has no files and no network, unless the user runs `selfmod grant`.",
    "OSError.*File too large": "That is past the limit of 100 MB for each file.",
    "ModuleNotFoundError": "Only Python's standard library is available.",
    "InvalidOperation": "Decimal takes a plain number, such as 4.50.",
    "NameError": "Use a name that this program has, or assign the new one first.",
    _NOT_FOUND: "It is not there. Check which collection holds it, and its spelling.",
    "TypeError.*required positional": "Give every argument, or leave the call out.",
    "TypeError.*(Decimal.*float|float.*Decimal)": 'Write the number as in Decimal("4.50").',
    "TypeError.*'[A-Z].*(subscriptable|item assignment)": "Reach a field with a dot: item.field.",
    "AttributeError: 'dict'": 'That is a dict: use name["key"] to read or set an entry.',
    "TypeError: list indices": "That is a list: loop over it to find the item.",
    "TypeError: string indices": "That is text, with no fields. Over a dict, loop with .items().",
}
_STAGES = {"compile": "It does not compile: ", "load": "It fails while loading: "}


class NotFound(BadReply):
    """The code asked a collection for something that it does not hold."""


class Undefined(BadReply):
    """The code used a name that nothing has."""


class NeedsGrant(BadReply):
    def __init__(self, cause: str, access: Access) -> None:
        super().__init__(cause)
        self.access = access


def failure(result: TaskResult, limits: Limits, program: str, statements: str) -> BadReply:
    cause = _explain(result, limits, program, statements)
    if access := _reached_for(result):
        return NeedsGrant(cause, access)
    if cause.startswith("NameError"):
        return Undefined(cause)
    return NotFound(cause) if re.match(_NOT_FOUND, cause) else BadReply(cause)


def _reached_for(result: TaskResult) -> Access:
    paths = filter(os.path.isabs, result.section("denied").values())
    folders = (path if os.path.isdir(path) else os.path.dirname(path) for path in paths)
    variables = tuple(name for name in result.section("unset") if name in os.environ)
    return Access(tuple(folders), result.report.get("wants") == "network", variables)


def remarks_on(result: TaskResult, has_changed_data: bool) -> tuple[str, ...]:
    """What a run that did not fail was refused, or changed in vain."""
    denied, unsaved = list(result.section("denied").values()), result.section("unsaved")
    if not has_changed_data:
        unsaved |= result.section("filled")
    # Confined code has a folder of its own, so it misses what plain Python would find here.
    denied += filter(os.path.lexists, result.section("missed").values())
    withheld = [name for name in result.section("unset") if name in os.environ]
    refused = [
        *(f"`{shorten(path, 200)}`" for path in denied),
        *(f"the variable {name}" for name in withheld),
    ]
    remarks = [
        f"The change to `{name}` is not kept: it is made anew "
        f"{f'in `{function}`' if function else 'by the code'} on every run. "
        f"To keep it, put `{name} = ...` with its data at the top level of the file."
        for name, function in unsaved.items()
    ]
    remarks += [
        f"The program's `{name}` is unchanged: `{function}` sets one of its own. "
        f"To change the data, it needs `global {name}`."
        for name, function in result.section("shadowed").items()
    ]
    if refused:
        remarks.append(
            f"The code was denied {', '.join(refused)} and went on, so its result may be wrong. "
            "`selfmod grant` gives access, to a file by its full path."
        )
    return tuple(remarks)


def _explain(result: TaskResult, limits: Limits, program: str, statements: str) -> str:
    if wanted := result.report.get("wants"):
        return _WANTS.get(wanted, f"It needs a granted {wanted}.")
    try:
        stage, kind, message, where, line = map(str, json.loads(result.report["error"]))
        number = int(line)
    except (KeyError, ValueError, TypeError):
        return f"The run was stopped: {result.stopped or 'it ended the process early'}."
    if kind == "MemoryError":
        megabytes = limits.memory_bytes // 10**6
        return f"The run was stopped: it went past the memory limit of {megabytes:,} MB."
    if kind == "SystemExit":
        said = message if not message.isdigit() else result.output.strip()[-500:]
        return f"{_STAGES.get(stage, '')}It exited with an error: {said or f'status {message}'}"
    lines = (statements if where == "reply" else program).split("\n", number)
    text = shorten(lines[number - 1].strip(), 160) if 0 < number <= len(lines) else ""
    place = f" at `{text}`" if where == "reply" else f" at line {number}, `{text}`" if text else ""
    if kind == "Refused":
        return f"At `{text}`: {message}"
    cause = f"{_STAGES.get(stage, '')}{kind}: {message}{place}."
    hints = (hint for error, hint in _HINTS.items() if re.match(error, f"{kind}: {message}"))
    return f"{cause} {next(hints, '')}".strip()


# PART: Loading and running a program in the sandbox, and reading what comes back.

WORKER = "selfmod.program.confined.worker"
Step = Edit | ToolCall
Route = tuple[str, list[tuple[Value, Value]]]  # a name, then each key or index before and after


@dataclass(frozen=True)
class Run:
    """`data` is all of the data afterwards; `wires` holds only the names that changed."""

    output: str = ""
    data: Data = field(default_factory=dict)
    wires: dict[str, str] = field(default_factory=dict)
    needs_grant: bool = False
    remarks: tuple[str, ...] = ()  # for the person and the model
    workings: str = ""

    def without(self, names: Collection[str]) -> "Run":
        data = {name: value for name, value in self.data.items() if name not in names}
        wires = {name: wire for name, wire in self.wires.items() if name not in names}
        return replace(self, data=data, wires=wires)


class Runner:
    """Every method raises Unusable with the cause. `grants` are noticed, and used by `deliver`."""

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
        while self._started:
            self._started.pop().close()

    def load(
        self, content: bytes, outline: Outline | None = None, known: Run | None = None
    ) -> LoadedVersion:
        """`outline` and `known` spare work where the content turns out to match them."""
        return self.load_and_call(content, outline, known, None)[0]

    def sketch(self, content: bytes) -> LoadedVersion:
        """What can be known of it without running it: for Python, not its data."""
        return LoadedVersion(*_read(content, None), {})

    def load_and_call(
        self, content: bytes, outline: Outline | None, known: Run | None, call: ToolCall | None
    ) -> tuple[LoadedVersion, Run]:
        """In one process. The data is reported before the command starts."""
        form, outline = _read(content, outline)
        job = self._job(outline, call)._replace(report_loaded=True)
        result = self._run(job, outline, {files.SOURCE_FILE: content}, Access())
        wires = result.section("loaded")
        data = {name: _decoded(name, wires.get(name, ""), known or Run()) for name in outline.data}
        altered = frozenset(name for name in data if f"altered/{name}" in result.report)
        computed = result.section("computed")
        version = LoadedVersion(form, outline, data, wires, computed, altered, result.product)
        return version, _read_run(version, result)

    def run(self, version: LoadedVersion, step: Step, scope: Scope | None = None) -> Run:
        job = self._job(version.outline, step)
        return _read_run(version, self._run_on(version, job, Access(), scope))

    def deliver(self, version: LoadedVersion, call: ToolCall) -> Run:
        job = self._job(version.outline, call)._replace(
            watched_folders=(),
            watched_variables=(),
            transients=(),
            granted_network=self.grants.network,
        )
        run = _read_run(version, self._run_on(version, job, self.grants))
        return _without_secrets(run, Secrets(self.grants.variables, version.form.text))

    def look(self, version: LoadedVersion, expression: str, scope: Scope | None = None) -> str:
        job = self._job(version.outline)._replace(statements=expression, is_look=True)
        result = self._run_on(version, job, Access(), scope)
        return "\n".join([result.output, *remarks_on(result, False)])

    def test(self, version: LoadedVersion, tests: dict[str, str]) -> tuple[dict[str, str], str]:
        """Why each test that came to an end fails, if it does, and what stopped the rest."""
        outline = version.outline
        job = self._job(outline)._replace(tests=list(tests.items()), is_look=True)
        result, limits = self._confined(
            job, outline, {files.BYTECODE_FILE: version.bytecode}, Access()
        )
        reports = result.section("test")
        finished = {
            name: _test_failure(reports[name], outline.text) for name in tests if name in reports
        }
        return finished, "" if finished else str(failure(result, limits, outline.text, ""))

    def overwritten(
        self, version: LoadedVersion, step: Step, scope: Scope | None = None
    ) -> list[Route]:
        """Where the step replaces something with a value not made from it."""
        job = self._job(version.outline, step)._replace(traced=version.outline.skeleton)
        report = self._run_on(version, job, Access(), scope).report
        try:
            places = json.loads(report["overwritten"])
            return [
                (name, [(decode(old), decode(new)) for old, new in keys]) for name, *keys in places
            ]
        except (KeyError, ValueError, TypeError) as error:
            raise BadReply("It does something different each time it runs.") from error

    def _job(self, outline: Outline, step: Step | None = None) -> Job:
        job = Job(
            path=str(self._path),
            data=list(outline.data),
            computed=outline.computed_names,
            literals={
                name: outline.text[slice(*each.value)]
                for name, each in outline.data.items()
                if name in outline.used_while_loading
            },
            report_loaded=False,
            watched_folders=self.grants.folders,
            watched_variables=self.grants.variables,
        )
        if isinstance(step, Edit):
            return job._replace(statements=step.reply.text, ignored=list(step.ignored))
        if isinstance(step, ToolCall):
            entry = entry_for(outline, step.name)
            parts = (part for each in outline.of_kind("function") for part in ast.walk(each.node))
            declared = [
                name for part in parts if isinstance(part, ast.Global) for name in part.names
            ]
            return job._replace(
                command=[step.name, *step.arguments],
                entry=entry,
                transients=transients(outline),
                shadows=list(shadows(outline)),
                declared_global=declared,
            )
        return job

    def _run_on(
        self, version: LoadedVersion, job: Job, access: Access, scope: Scope | None = None
    ) -> TaskResult:
        given = {files.BYTECODE_FILE: version.bytecode}
        return self._run(job, version.outline, given, access, scope)

    def _confined(
        self,
        job: Job,
        outline: Outline,
        given: dict[str, bytes],
        access: Access,
        scope: Scope | None = None,
    ) -> tuple[TaskResult, Limits]:
        """The first run loads the user's own file, and tells whether there is confinement."""
        trusted = not self._has_run or bool(self.unconfined)
        answer = scope.answer if scope and scope.verbs else None
        given[files.JOB_FILE] = json.dumps(within(scope, job) if scope else job).encode()
        if part := loaded_part(outline):
            given[files.LOADED_PART_FILE] = part.encode()
        limits = Limits.for_size(len(outline.text), granted=bool(access))
        product = files.BYTECODE_FILE if job.report_loaded else ""
        result = run_confined(
            Task(WORKER, given, limits, access, trusted, product, answer=answer),
            None if self._has_run else self._during_first_run,
            self._started.popleft() if self._started and not access else None,
        )
        if result.unconfined and not trusted:
            raise BadReply(f"Confinement has stopped working: {result.unconfined}.")
        self._has_run, self.unconfined = True, result.unconfined
        if access.variables:
            result = _masked(result, Secrets(access.variables))
        return result, limits

    def _run(
        self,
        job: Job,
        outline: Outline,
        given: dict[str, bytes],
        access: Access,
        scope: Scope | None = None,
    ) -> TaskResult:
        result, limits = self._confined(job, outline, given, access, scope)
        wanted = result.report.get("wants")
        if wanted in ("folder", "variable") or (wanted == "network" and self.grants.network):
            if job.command:
                return result
            raise BadReply(
                "Statements cannot use what was granted. Put that work in a `def`, "
                "and run it with TOOL_CALL."
            )
        if "done" not in result.report or result.stopped:
            raise failure(result, limits, outline.text, job.statements)
        for name, held in result.section("unstorable").items():
            raise BadReply(
                f"`{name}` holds {held}, which cannot be saved. Data is made of text, numbers, "
                "dates, Decimal, list, tuple, set, dict and the program's own dataclasses."
            )
        return result


def within(scope: Scope, job: Job) -> Job:
    return job._replace(
        verbs=list(scope.verbs),
        names=list(scope.names.items()),
        workings=scope.workings,
        has_same_data=scope.has_same_data,
    )


def why_unconfined(path: Path) -> str:
    """A runner loads its first file even without confinement, so this one gets an empty file."""
    probe = Runner(path)
    probe.load(b"")
    return probe.unconfined


def _test_failure(report: str, program: str) -> str:
    try:
        cause, line = json.loads(report)
        source = program.split("\n", line)[line - 1].strip() if line else ""
        return f"{cause} at `{shorten(source, 160)}`" if source else str(cause)
    except (ValueError, TypeError, IndexError):
        return "its result cannot be read"


def _read(content: bytes, outline: Outline | None) -> tuple[FileEncoding, Outline]:
    if len(content) > MAX_PROGRAM_BYTES:
        raise BadReply(f"It is larger than the limit of {MAX_PROGRAM_BYTES // 10**6} MB.")
    try:
        form = FileEncoding.read(content)
        return form, outline if outline and outline.text == form.text else Outline(form.text)
    except SyntaxError as error:
        raise BadReply(parsing.describe(error)) from error


def _decoded(name: str, wire: str, known: Run | LoadedVersion) -> Value:
    earlier = (known.wires[name], known.data[name]) if name in known.wires else None
    if earlier and earlier[0] == wire:
        return earlier[1]
    try:
        if not name.isidentifier():
            raise ValueError(name)
        return decode(wire, earlier)
    except ValueError as error:
        raise BadReply(f"`{name}` cannot be read.") from error


def _read_run(version: LoadedVersion, result: TaskResult) -> Run:
    if "wants" in result.report:
        return Run(data=version.data, needs_grant=True)
    after = result.section("after")
    wires = {
        name: wire
        for name, wire in after.items()
        if wire != version.wires.get(name) or name in version.altered
    }
    deleted = result.section("deleted")
    data = {name: value for name, value in version.data.items() if name not in deleted}
    data |= {name: _decoded(name, wires[name], version) for name in wires}
    remarks, workings = remarks_on(result, bool(wires)), result.report.get("workings", "")
    return Run(result.output, data, wires, remarks=remarks, workings=workings)


def _masked(result: TaskResult, secrets: Secrets) -> TaskResult:
    """In the parts that are shown."""
    told = {f"denied/{key}": secrets.masked(path) for key, path in result.section("denied").items()}
    with suppress(KeyError, ValueError, TypeError):  # then `failure` cannot read it either
        parts = json.loads(result.report["error"])
        told["error"] = json.dumps([secrets.masked_error(str(part)) for part in parts])
    return replace(result, output=secrets.masked(result.output), report=result.report | told)


def _without_secrets(run: Run, secrets: Secrets) -> Run:
    changed = {name: secrets.masked_value(run.data[name]) for name in run.wires}
    masked = {name: value for name, value in changed.items() if value != run.data[name]}
    wires = {name: wire for name, wire in run.wires.items() if name not in masked}
    remarks = (f"A granted variable's value is masked in `{name}`." for name in masked)
    return Run(run.output, run.data | masked, wires, run.needs_grant, (*run.remarks, *remarks))
