"""Running the program's own tests, each on freshly loaded data."""

import io
import json
import sys
from collections.abc import Callable
from typing import Any

from selfmod.program.confined.job import Job
from selfmod.program.confined.state import Report

Namespace = dict[str, Any]


def run_tests(job: Job, load: Callable[[], Namespace], report: Report, first: Namespace) -> None:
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


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def _line(error: BaseException, job: Job) -> int:
    import traceback

    frames = traceback.walk_tb(error.__traceback__)
    return [0, *(line for frame, line in frames if frame.f_code.co_filename == job.path)][-1]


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
