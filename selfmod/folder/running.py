"""Running a folder's statements in the sandbox, as an edit to a program with nothing in it."""

import json
import re

from selfmod.errors import BadReply
from selfmod.folder.textfile import whole_lines
from selfmod.program.confined.job import JOB_FILE, SOURCE_FILE, Job
from selfmod.program.runner import WORKER, Run, within
from selfmod.program.verbs import Scope
from selfmod.sandbox.access import Access, Limits
from selfmod.sandbox.run import Task, TaskResult, run_confined
from selfmod.text import shorten

_LIMITS = Limits.for_size(0)
_ONLY_VERBS = "Code has no files, network or processes. Use the verbs."
_HINTS = {  # by how the error reads; the first that fits
    "EOFError": "There is no typed input.",
    r"\w+: \[Errno": _ONLY_VERBS,
    "ModuleNotFoundError": "Only Python's standard library is available.",
    "NameError": "The verbs are {verbs}.",
}


class Unconfined(Exception):
    """Nothing was run. The message says why there is no confinement."""


def run(code: str, scope: Scope, trusted: bool = False) -> Run:
    """Its output ends with each refusal that the statements caught.

    Raises Unusable, or Unconfined unless it is `trusted`.
    """
    job = within(scope, Job(SOURCE_FILE, (), (), {}, False, code, is_look=True))
    job = job._replace(names=[*job.names, ("__name__", "__main__")])
    files = {JOB_FILE: json.dumps(job).encode(), SOURCE_FILE: b""}
    result = run_confined(Task(WORKER, files, _LIMITS, Access(), trusted, answer=scope.answer))
    if result.unconfined and not trusted:
        raise Unconfined(result.unconfined)
    if "done" not in result.report or result.stopped:
        raise BadReply(_cause(result, code, ", ".join(scope.verbs)))
    caught = "".join(f"[refused, and not done] {each}\n" for each in dict.fromkeys(scope.refusals))
    output = whole_lines(result.output) + caught if caught else result.output
    return Run(output, workings=result.report.get("workings", ""))


def _cause(result: TaskResult, code: str, verbs: str) -> str:
    if "wants" in result.report:
        return _ONLY_VERBS
    try:
        _, kind, message, _, line = map(str, json.loads(result.report["error"]))
        source = code.split("\n")[int(line) - 1].strip() if int(line) else ""
    except (KeyError, ValueError, TypeError, IndexError):
        return f"The run was stopped: {result.stopped or 'it ended the process early'}."
    if kind == "MemoryError":
        megabytes = _LIMITS.memory_bytes // 10**6
        return f"The run was stopped: it went past the memory limit of {megabytes:,} MB."
    place = f"At `{shorten(source, 100)}`: " if source else ""
    if kind in ("Refused", "FileNotFoundError") and not message.startswith("[Errno"):
        return place + message
    hints = (hint for error, hint in _HINTS.items() if re.match(error, f"{kind}: {message}"))
    return f"{place}{kind}: {message}. {next(hints, '').format(verbs=verbs)}".strip()
