"""Running one of the program's commands."""

import sys
from typing import Any

from selfmod.program.confined.job import MODULE, Job
from selfmod.program.confined.state import Report
from selfmod.program.confined.unsaved import Unsaved

_YES, _NO = ("1", "true", "yes", "y", "on"), ("0", "false", "no", "n", "off", "")


def run_command(job: Job, report: Report, namespace: dict[str, Any]) -> None:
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
    import inspect

    parameters = list(inspect.signature(function).parameters.values())
    if parameters and parameters[-1].kind is inspect.Parameter.VAR_POSITIONAL:
        parameters += parameters[-1:] * len(words)
    elif 0 < len(parameters) < len(words):
        words = [*words[: len(parameters) - 1], " ".join(words[len(parameters) - 1 :])]
    converted = [
        _convert(each.annotation, word) for each, word in zip(parameters, words, strict=False)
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
