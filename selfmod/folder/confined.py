"""In the sandbox: run a reply's statements. Each verb is only a question to the parent."""

import ast
import importlib
import json
import os
import sys
import warnings
from collections.abc import Callable
from typing import Any, NoReturn

from selfmod.source.ready import ready_names

JOB_FILE = "job.json"
REPLY_FILE = "<reply>"
Report = Callable[[str, str], None]


class Refused(Exception):
    pass


class _Later:
    """A subagent's result, before it has run. Using it ends this run, and another follows."""

    def __init__(self, stop: Callable[[], NoReturn]) -> None:
        vars(self)["stop"] = stop

    def _used(self, *arguments: object) -> NoReturn:
        vars(self)["stop"]()
        raise AssertionError

    __getattr__ = __str__ = __repr__ = __format__ = __bool__ = __eq__ = __hash__ = _used


def prepare(report: Report) -> Callable[[], None]:
    warnings.simplefilter("ignore")
    with open(JOB_FILE, "rb") as file:
        job = json.load(file)
    answers = open(os.dup(0), "rb")  # noqa: SIM115 - it is read until the process ends
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def stop() -> NoReturn:
        os._exit(0)

    def verb(name: str) -> Callable[..., object]:
        def put_to_parent(*words: object, **named: object) -> object:
            report("question", json.dumps([name, words, named], default=str))
            answer = json.loads(answers.readline())
            if "error" in answer:
                raise (FileNotFoundError if answer["missing"] else Refused)(answer["error"])
            return answer["value"] if "value" in answer else _Later(stop)

        return put_to_parent

    def run() -> None:
        try:
            _run(job["code"], job["names"] | {name: verb(name) for name in job["verbs"]})
            sys.stdout.flush()
            report("done", "")
        except BaseException as error:
            _fail(report, error)

    return run


def _run(code: str, namespace: dict[str, Any]) -> None:
    tree = ast.parse(code, REPLY_FILE)
    for name, origin in ready_names([tree]).items():
        module, _, member = origin.partition(".")
        found = importlib.import_module(module)
        namespace.setdefault(name, getattr(found, member) if member else found)
    for node in tree.body:
        if isinstance(node, ast.Expr) and not isinstance(node.value, ast.Constant):
            shown = ast.Call(ast.Name("__show__", ast.Load()), [node.value], [])
            node.value = ast.copy_location(shown, node.value)
    namespace |= {"__name__": "__main__", "__show__": _show}
    try:
        exec(compile(ast.fix_missing_locations(tree), REPLY_FILE, "exec"), namespace)
    except SystemExit as end:
        if end.code:
            raise


def _show(value: object) -> None:
    if value is not None and not isinstance(value, _Later):
        print(value)


def _fail(report: Report, error: BaseException) -> None:
    line, frame = 0, error.__traceback__
    while frame:
        line = frame.tb_lineno if frame.tb_frame.f_code.co_filename == REPLY_FILE else line
        frame = frame.tb_next
    error.__traceback__ = None  # frees what a MemoryError was holding
    report("error", json.dumps([type(error).__name__, str(error)[:2_000], line]))
