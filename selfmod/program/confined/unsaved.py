"""Noticing that a command changes data which is made anew on every run."""

import ast
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import FrameType, FunctionType
from typing import Any

from selfmod.program.confined.job import MODULE, Job
from selfmod.program.confined.state import Report


class Unsaved:
    def __init__(self, job: Job, namespace: dict[str, Any], report: Report) -> None:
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
        """Their defaults, attributes and closures, other than the program's own data."""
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
