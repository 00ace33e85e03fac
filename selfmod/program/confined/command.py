"""Running one of the program's commands, or its tests."""

import ast
import io
import json
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from types import FrameType, FunctionType
from typing import Any

from selfmod.program.confined.job import MODULE, Report, SandboxJob

Namespace = dict[str, Any]
_YES, _NO = ("1", "true", "yes", "y", "on"), ("0", "false", "no", "n", "off", "")


def run_command(job: SandboxJob, report: Report, namespace: Namespace) -> None:
    """Run the job's command through the program's dispatcher, or else by calling its function."""
    name, *words = job.command
    sys.argv = [job.path, *job.command]
    unsaved = Unsaved(job, namespace, report)
    try:
        if job.entry:
            sys.modules["__main__"] = sys.modules[MODULE]
            namespace["__name__"] = "__main__"
            exec(compile(job.entry, job.path, "exec", dont_inherit=True), namespace)
        elif (result := namespace[name](*_arguments(namespace[name], words))) is not None:
            print(result)
    except SystemExit as end:
        if end.code:
            raise
    unsaved.finish()


def _arguments(function: Any, words: list[str]) -> list[object]:
    """The words as the function's arguments. Its last parameter takes any that are left over."""
    import inspect

    parameters = list(inspect.signature(function).parameters.values())
    if parameters and parameters[-1].kind is inspect.Parameter.VAR_POSITIONAL:
        parameters += parameters[-1:] * len(words)
    elif 0 < len(parameters) < len(words):
        words = [*words[: len(parameters) - 1], " ".join(words[len(parameters) - 1 :])]
    converted = [
        _convert(parameter.annotation, word)
        for parameter, word in zip(parameters, words, strict=False)
    ]
    return [*converted, *words[len(converted) :]]


def _convert(annotation: object, word: str) -> object:
    written = getattr(annotation, "__name__", None) or str(annotation)
    match written.partition("|")[0].strip().rpartition(".")[2]:
        case "int":
            return int(word)
        case "float":
            return float(word)
        case "bool":
            if word.lower() not in _YES + _NO:
                raise ValueError(f"{word!r} is neither yes nor no")
            return word.lower() in _YES
        case "Decimal":
            import decimal

            return decimal.Decimal(word)
        case "date" | "datetime" | "time" as kind:
            import datetime

            return getattr(datetime, kind).fromisoformat(word)
    return word


class Unsaved:
    """Notices that a command changes data which is made anew on every run, and so not kept."""

    def __init__(self, job: SandboxJob, namespace: Namespace, report: Report) -> None:
        self._job, self._namespace, self._report = job, namespace, report
        self._loaded = set(namespace)
        self._inside_functions = dict(self._held_by_functions())
        self._functions = {function for function, *_ in (*job.transients, *job.shadows) if function}
        if self._functions:
            sys.settrace(self._called)

    def _called(self, frame: FrameType, event: str, argument: object) -> Any:
        code = frame.f_code
        if code.co_qualname not in self._functions or code.co_filename != self._job.path:
            return None
        frame.f_trace_lines = False
        if event == "return":
            self._compare(code.co_qualname, frame.f_locals)
        return self._called

    def _compare(self, scope: str, names: Mapping[str, Any]) -> None:
        for function, name in self._job.shadows:
            if function == scope and name in names and names[name] != self._namespace.get(name):
                self._report(f"shadowed/{name}", scope)
        for function, name, literal, size in self._job.transients:
            if function != scope or name not in names:
                continue
            with suppress(ValueError, TypeError):  # it may have become anything
                value = names[name]
                if size < 0:
                    held = repr(getattr(value, "__dict__", value))
                    if any(repr(word)[1:-1] in held for word in self._job.command[1:]):
                        self._report(f"filled/{name}", scope)
                elif value != ast.literal_eval(literal) if literal else len(value) != size:
                    self._report(f"unsaved/{name}", scope)

    def finish(self) -> None:
        sys.settrace(None)
        self._compare("", self._namespace)
        own = compile(self._job.entry, "", "exec").co_names  # the dispatcher's variables
        for name in sorted(self._namespace.keys() - self._loaded):
            is_data = isinstance(self._namespace[name], list | dict | set) or not self._job.entry
            is_own = name in own or name.startswith("__")
            if name in self._job.declared_global or (is_data and not is_own):
                self._report(f"unsaved/{name}", "")
        for (function, name), held in self._held_by_functions():
            if held != self._inside_functions.get((function, name)):
                self._report(f"filled/{name}", function)

    def _held_by_functions(self) -> Iterator[tuple[tuple[str, str], str]]:
        """The functions' defaults, attributes and closures, other than the program's own data."""
        data = {id(self._namespace.get(name)) for name in self._job.data}
        for function_name in self._loaded:
            function = self._namespace.get(function_name)
            if isinstance(function, FunctionType) and function.__module__ == MODULE:
                for name, value in _state_of(function).items():
                    is_copy = isinstance(value, str | int | float)
                    if is_copy or (isinstance(value, list | dict | set) and id(value) not in data):
                        yield (function_name, name), repr(value)


def _state_of(function: FunctionType) -> dict[str, object]:
    code = function.__code__
    parameters = reversed(code.co_varnames[: code.co_argcount])
    is_helper = function.__name__.startswith("_")  # its default is a cache, as in `memo={}`
    defaults = () if is_helper else function.__defaults__ or ()
    state = dict(zip(parameters, reversed(defaults), strict=False))
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # the cell is empty
            state[name] = cell.cell_contents
    return state | (function.__kwdefaults__ or {}) | vars(function)


def run_tests(
    job: SandboxJob, load: Callable[[], Namespace], report: Report, first: Namespace
) -> None:
    """Run each test on freshly loaded data, and report its failure if it has one."""
    for at, (name, docstring) in enumerate(job.tests):
        namespace = load() if at else first
        output, sys.stdout = sys.stdout, io.StringIO()
        failure, line = "", 0
        try:
            if docstring:
                failure = _doctest(docstring, namespace)
            elif namespace[name]() is False:
                failure = "it returned False"
        except (Exception, SystemExit) as error:
            failure, line = _describe(error), _line(error, job)
        finally:
            sys.stdout = output
        report(f"test/{name}", json.dumps([failure[:500], line]))


def _doctest(docstring: str, namespace: Namespace) -> str:
    import doctest

    test = doctest.DocTestParser().get_doctest(docstring, {}, "doctest", None, None)
    test.globs = namespace
    try:
        doctest.DebugRunner(verbose=False).run(test, clear_globs=False)
    except doctest.DocTestFailure as wrong:
        example = wrong.example
        return (
            f"`{example.source.strip()}` gave `{wrong.got.strip()[:200]}`, "
            f"not `{example.want.strip()[:200]}`"
        )
    except doctest.UnexpectedException as raised:
        return f"`{raised.example.source.strip()}` raised {_describe(raised.exc_info[1])}"
    return ""


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def _line(error: BaseException, job: SandboxJob) -> int:
    import traceback

    frames = traceback.walk_tb(error.__traceback__)
    return [0, *(line for frame, line in frames if frame.f_code.co_filename == job.path)][-1]
