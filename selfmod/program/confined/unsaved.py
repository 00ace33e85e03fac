"""Noticing that a command changes data which is made anew on every run."""

import ast
import sys
from collections.abc import Mapping
from contextlib import suppress
from types import FrameType
from typing import Any

from selfmod.program.confined.job import Job
from selfmod.program.confined.state import Report


class Unsaved:
    def __init__(self, job: Job, namespace: dict[str, Any], report: Report) -> None:
        self._job, self._namespace, self._report = job, namespace, report
        self._loaded = set(namespace)
        self._functions = {function for function, *_ in job.transients if function}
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
        for name in self._job.declared_global:
            if name in self._namespace and name not in self._loaded:
                self._report(f"unsaved/{name}", "")
