"""Load a program, run something against it, and report its data."""

import gc
import io
import json
import marshal
import os
import sys
import warnings
from collections.abc import Callable
from functools import partial
from types import CodeType, ModuleType
from typing import Any

from selfmod.program.confined import job as files
from selfmod.program.confined.job import EDIT_FILE, MODULE, Job
from selfmod.program.confined.state import DataReporter, Report
from selfmod.program.confined.watch import Watch

_PYC_HEADER = 16


def prepare(report: Report) -> Callable[[], None]:
    """Compiling runs none of the program. selfmod cannot be imported once this has returned."""
    warnings.simplefilter("ignore")
    gc.set_threshold(1_000_000, 10, 10)  # data has no cycles, and scanning it is slow
    job = Job(*json.loads(_read(files.JOB_FILE)))
    try:
        code = _compiled(job)
    except (SyntaxError, MemoryError, RecursionError, ValueError) as error:
        return partial(_fail, report, "compile", error, job)
    step: Callable[[dict[str, Any]], None] | None = None
    tracer = None
    if job.traced:
        from selfmod.program.confined.trace import Tracer

        tracer = Tracer(job)
    statements = None
    if job.statements:
        from selfmod.program.confined.statements import Statements

        statements = Statements(job, report, tracer.instrument if tracer else None)
        step = statements.run
    elif job.command:
        from selfmod.program.confined.command import run_command

        step = partial(run_command, job, report)
    elif job.tests:
        from selfmod.program.confined.tests import run_tests

        step = partial(run_tests, job, partial(_load, code, job), report)

    def run() -> None:
        stage = "load"
        try:
            watch = Watch(job, report)
            namespace = _load(code, job)
            state = DataReporter(job, namespace, report)
            if statements:
                state.ignored |= statements.furnish(namespace)
            if step:
                stage = "run"
                watch.begin()
                if tracer:
                    tracer.begin(namespace)
                step(namespace)
                sys.stdout.flush()
                if not job.is_look:
                    state.report_changes()
                if tracer:
                    tracer.report_overwritten(namespace, report)
                elif statements:
                    statements.report_workings(namespace)
            report("done", "")
        except BaseException as error:
            _fail(report, stage, error, job)

    return run


def _read(name: str) -> bytes:
    with open(name, "rb") as file:
        return file.read()


def _compiled(job: Job) -> CodeType:
    if not os.path.exists(files.BYTECODE_FILE):
        import py_compile

        try:
            py_compile.compile(files.SOURCE_FILE, files.BYTECODE_FILE, job.path, doraise=True)
        except py_compile.PyCompileError as error:
            raise error.exc_value from None
    if os.path.exists(files.LOADED_PART_FILE):
        return compile(_read(files.LOADED_PART_FILE), job.path, "exec", dont_inherit=True)
    code: CodeType = marshal.loads(_read(files.BYTECODE_FILE)[_PYC_HEADER:])
    return code


class _Discard(io.TextIOBase):
    def write(self, text: str) -> int:
        return len(text)

    def reconfigure(self, **options: object) -> None:
        pass


def _load(code: CodeType, job: Job) -> dict[str, Any]:
    """What the program prints while it loads is no answer to anything."""
    module = sys.modules[MODULE] = ModuleType(MODULE)
    module.__file__ = job.path
    sys.argv = [job.path]
    output = sys.stdout
    assert isinstance(output, io.TextIOWrapper)
    output.reconfigure(errors="backslashreplace")
    sys.stdout = sys.stderr = _Discard()
    try:
        exec(code, vars(module))
    finally:
        sys.stdout = sys.stderr = output
    return vars(module)


def _fail(report: Report, stage: str, error: BaseException, job: Job) -> None:
    where, line = "", 0
    if isinstance(error, SyntaxError) and stage == "compile":
        where, line = "program", error.lineno or 0
    frame = error.__traceback__
    while frame:
        name = frame.tb_frame.f_code.co_filename
        if name in (job.path, EDIT_FILE):
            where, line = "reply" if name == EDIT_FILE else "program", frame.tb_lineno
        frame = frame.tb_next
    error.__traceback__ = None  # frees what a MemoryError was holding
    message = error.msg if isinstance(error, SyntaxError) else str(error)
    try:
        sys.stdout.flush()
    finally:
        report("error", json.dumps([stage, type(error).__name__, message[:2_000], where, line]))
