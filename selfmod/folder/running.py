"""Running statements in the sandbox, and answering the verbs that they use."""

import inspect
import json
import re
from collections.abc import Callable, Mapping

from selfmod.errors import Unusable, explain
from selfmod.folder import confined
from selfmod.folder.textfile import whole_lines
from selfmod.sandbox.access import Access, Limits
from selfmod.sandbox.run import Result, Task, run_confined
from selfmod.text import shorten

Verb = Callable[..., object]
_LIMITS = Limits.for_size(0)
_HINTS = {  # by how the error reads; the first that fits
    "EOFError": "There is no typed input.",
    r"\w+: \[Errno": "Code has no files, network or processes. Use the verbs.",
    "ModuleNotFoundError": "Only Python's standard library is available.",
    "NameError": "The verbs are {verbs}.",
}


class NotYet(Exception):
    """The verb's value will be known in a later run."""


class Missing(Unusable):
    """To the statements it is a FileNotFoundError."""


class Unconfined(Exception):
    """Nothing was run. The message says why there is no confinement."""


def run(
    code: str, verbs: Mapping[str, Verb], names: Mapping[str, str], trusted: bool = False
) -> str:
    """Returns what was printed, and then each refusal that the statements caught.

    Raises Unusable, or Unconfined unless it is `trusted`.
    """
    refusals: list[str] = []
    job = json.dumps({"code": code, "verbs": list(verbs), "names": dict(names)})
    task = Task(
        confined.__name__,
        {confined.JOB_FILE: job.encode()},
        _LIMITS,
        Access(),
        trusted,
        answer=lambda question: json.dumps(_answer(verbs, question, refusals)),
    )
    result = run_confined(task)
    if result.unconfined and not trusted:
        raise Unconfined(result.unconfined)
    if "done" not in result.report or result.stopped:
        raise Unusable(_cause(result, code, ", ".join(verbs)))
    caught = "".join(f"[refused, and not done] {each}\n" for each in dict.fromkeys(refusals))
    return whole_lines(result.output) + caught if caught else result.output


def _answer(verbs: Mapping[str, Verb], question: str, refusals: list[str]) -> dict[str, object]:
    try:
        return {"value": _call(verbs, question)}
    except NotYet:
        return {}
    except (Unusable, OSError) as error:
        if not isinstance(error, Missing):  # which is how statements ask whether a file exists
            refusals.append(explain(error))
        return {"error": explain(error), "missing": isinstance(error, Missing)}


def _call(verbs: Mapping[str, Verb], question: str) -> object:
    try:
        name, words, named = json.loads(question)
        signature = inspect.signature(verbs[name])
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise Unusable("That is not a verb.") from error
    try:
        given = signature.bind(*map(_text, words), **{key: _text(named[key]) for key in named})
    except TypeError as error:
        wanted = ", ".join(signature.parameters)
        raise Unusable(f"Write it as {name}({wanted}), with text for each.") from error
    return verbs[name](*given.args, **given.kwargs)


def _text(value: object) -> str:
    """A dict gives the fields of a task, one to a line."""
    if isinstance(value, dict):
        return "\n".join(f"{key}: {each}" for key, each in value.items())
    if value is None or isinstance(value, list):
        raise TypeError(value)
    return str(value)


def _cause(result: Result, code: str, verbs: str) -> str:
    try:
        kind, message, line = map(str, json.loads(result.report["error"]))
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
