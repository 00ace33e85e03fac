"""The confined process: it loads a program, runs something against it, and reports its data."""

import gc
import io
import json
import marshal
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FrameType, ModuleType
from typing import Any

from selfmod.program.confined.job import (
    BYTECODE_FILE,
    EDIT_FILE,
    JOB_FILE,
    LITERAL,
    LOADED_PART_FILE,
    MODULE,
    SOURCE_FILE,
    Report,
    SandboxJob,
)
from selfmod.program.confined.literals import LargeLiterals
from selfmod.program.confined.reporter import DataReporter
from selfmod.text import folded

_INTERNET = (2, 10, 30, -1)  # AF_INET, AF_INET6 on Linux and on macOS, and the default
_LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")
_PROCESSES = ("os.fork", "os.forkpty", "os.system", "os.exec", "os.posix_spawn", "subprocess.Popen")
_FILES = ("open", "os.listdir", "os.scandir", "os.mkdir", "os.remove", "os.rename", "os.rmdir")
_WRITING = os.O_WRONLY | os.O_RDWR
_MOST_DENIALS = 20
_PYC_HEADER = 16
# The functions that stand between a variable and the code that asks for it.
_GO_BETWEENS = "<genexpr> _asker __getitem__ __contains__ get getenv expanduser home"


def prepare(report: Report) -> Callable[[], None]:
    """Read the job and compile the program, and return the function that runs them confined.

    Nothing of the program runs here. selfmod cannot be imported once this has returned.
    """
    warnings.simplefilter("ignore")
    gc.set_threshold(1_000_000, 10, 10)  # data has no cycles, and scanning it is slow
    job = SandboxJob(*json.loads(_read(JOB_FILE)))
    try:
        code = _compiled(job)
    except (SyntaxError, MemoryError, RecursionError, ValueError) as error:
        return partial(_fail, report, "compile", error, job)
    large = LargeLiterals(job, report)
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
        from selfmod.program.confined.command import run_tests

        step = partial(run_tests, job, partial(_load, code, job, large), report)

    def run() -> None:
        stage = "load"
        try:
            watch = Watch(job, report)
            namespace = _load(code, job, large)
            reporter = DataReporter(job, namespace, report, large)
            if statements:
                reporter.ignored |= statements.furnish(namespace)
            if step:
                stage = "run"
                watch.begin()
                if tracer:
                    tracer.begin(namespace)
                step(namespace)
                sys.stdout.flush()
                if not job.is_look:
                    reporter.report_changes()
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


def _compiled(job: SandboxJob) -> CodeType:
    if not os.path.exists(BYTECODE_FILE):
        import py_compile

        try:
            py_compile.compile(SOURCE_FILE, BYTECODE_FILE, job.path, doraise=True)
        except py_compile.PyCompileError as error:
            raise error.exc_value from None
    if os.path.exists(LOADED_PART_FILE):
        return compile(_read(LOADED_PART_FILE), job.path, "exec", dont_inherit=True)
    code: CodeType = marshal.loads(_read(BYTECODE_FILE)[_PYC_HEADER:])
    return code


def _load(code: CodeType, job: SandboxJob, large: LargeLiterals) -> dict[str, Any]:
    """Run the program's top level and return its names. What it prints meanwhile is dropped."""
    module = sys.modules[MODULE] = ModuleType(MODULE)
    module.__file__ = job.path
    vars(module)[LITERAL] = large.evaluate
    sys.argv = [job.path]
    output = sys.stdout
    assert isinstance(output, io.TextIOWrapper)
    output.reconfigure(errors="backslashreplace")
    sys.stdout = sys.stderr = _Discard()
    try:
        exec(code, vars(module))
    finally:
        sys.stdout = sys.stderr = output
        vars(module).pop(LITERAL, None)
    return vars(module)


class _Discard(io.TextIOBase):
    def write(self, text: str) -> int:
        return len(text)

    def reconfigure(self, **options: object) -> None:
        pass


def _fail(report: Report, stage: str, error: BaseException, job: SandboxJob) -> None:
    """Report the exception, with the innermost line of the program or the reply that it passed."""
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


class Watch:
    """Notices that code reaches for something outside, and reports what.

    It protects nothing: the kernel does that. It tells an effect from an ordinary call, and gives
    a refusal its reason.
    """

    def __init__(self, job: SandboxJob, report: Report) -> None:
        self._job, self._report = job, report
        self._running = False
        self._wanted_while_loading = ""
        self._probed: set[str] = set()
        self._missed: set[object] = set()
        self._denials = 0
        for name in ("PYTHONHASHSEED", "MALLOC_ARENA_MAX", "LC_CTYPE", "LD_LIBRARY_PATH"):
            os.environ.pop(name, None)
        self._watch_variables()
        self._watch_stat()
        sys.addaudithook(self._audit)

    def begin(self) -> None:
        """Mark the end of loading. From here on, a want ends the run."""
        self._running = True
        if self._wanted_while_loading and self._job.command:
            self._want(self._wanted_while_loading)

    def _want(self, what: str) -> None:
        """Report it and end the process, so that no `except` in the program can hide the need."""
        if self._running:
            self._report("wants", what)
            os._exit(0)
        if what in ("folder", "variable"):
            self._wanted_while_loading = what

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _PROCESSES:
            self._want("process")
        elif event in _LOOKUPS or (event == "socket.__new__" and arguments[1] in _INTERNET):
            if not self._job.granted_network:
                self._want("network")
        elif event in _FILES or event == "sqlite3.connect":
            path = "." if arguments[0] is None else arguments[0]
            if isinstance(path, str | bytes | os.PathLike) and path != ":memory:":
                writes = event == "open" and bool(arguments[2] & _WRITING)
                self._check_path(
                    os.fsdecode(path), writes or event in ("os.mkdir", "sqlite3.connect")
                )

    def _check_path(self, path: str, may_create: bool) -> None:
        if self._job.watched_folders:
            real = folded(os.path.realpath(path)) + os.sep  # a Mac takes any spelling
            folders = map(folded, self._job.watched_folders)
            if any(real.startswith(folder + os.sep) for folder in folders):
                self._want("folder")
        if path in self._probed or self._denials >= _MOST_DENIALS or _is_importing():
            return
        self._check_relative(path)
        probed = path if os.path.lexists(path) or not may_create else os.path.dirname(path) or "."
        self._probed |= {path, probed}
        if _is_denied(probed):  # told now, since the program may catch the error
            self._denials += 1
            self._report(f"denied/{self._denials}", ascii(path)[1:-1])

    def _check_relative(self, path: object) -> None:
        text = os.fspath(path) if isinstance(path, os.PathLike) else path
        is_relative = isinstance(text, str) and not os.path.isabs(text) and text.isprintable()
        if is_relative and text not in self._missed and len(self._missed) < _MOST_DENIALS:
            self._missed.add(text)
            self._report(f"missed/{len(self._missed)}", str(text))

    def _watch_stat(self) -> None:
        """Wrap `os.stat`, since `os.path.exists` raises no audit event."""
        stat = os.stat

        def watched(path: Any, **options: Any) -> os.stat_result:
            if not _is_importing():
                self._check_relative(path)
            return stat(path, **options)

        os.stat = watched

    def _watch_variables(self) -> None:
        job, want, report = self._job, self._want, self._report
        watched = job.watched_variables

        class Watched(type(os.environ)):  # type: ignore[misc]
            def __getitem__(self, name: str) -> str:
                if name in watched:
                    want("variable")
                try:
                    return str(super().__getitem__(name))
                except KeyError:
                    if str(name).isidentifier() and _asker() in (job.path, EDIT_FILE):
                        report(f"unset/{name}", "")
                    raise MissingVariable(name) from None

            def __iter__(self) -> Iterator[str]:
                if watched:
                    want("variable")
                return iter(list(super().__iter__()))

        os.environ.__class__ = Watched


class MissingVariable(KeyError):
    """What `os.environ` raises here, which names the cure."""

    def __str__(self) -> str:
        return (
            f"{self.args[0]} is not set here. Code sees a variable only after "
            f"`selfmod grant PROGRAM --variable {self.args[0]}`"
        )


def _callers() -> Iterator[FrameType]:
    frame = sys._getframe().f_back
    while frame:
        yield frame
        frame = frame.f_back


def _is_importing() -> bool:
    return any("importlib._bootstrap" in frame.f_code.co_filename for frame in _callers())


def _asker() -> str:
    """The file on whose behalf a variable is read."""
    skipped = _GO_BETWEENS.split()
    codes = (frame.f_code for frame in _callers())
    return next(code.co_filename for code in codes if code.co_name not in skipped)


def _is_denied(path: str) -> bool:
    if os.path.isfile(path) or os.path.isdir(path):
        with suppress(OSError):
            try:
                os.close(os.open(path, os.O_RDONLY))
            except PermissionError:
                return True
    return False
