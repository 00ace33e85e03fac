"""In the sandbox a verb is only a question to the parent."""

import json
import os
from collections.abc import Callable
from typing import Any, NoReturn

from selfmod.program.confined.state import Report

DATETIME = "\0datetime"


class Refused(ValueError):
    pass


class Later:
    """A result that the parent does not have yet. Using it ends this run, and another follows."""

    def _used(self, *arguments: object) -> NoReturn:
        os._exit(0)

    __getattr__ = __str__ = __repr__ = __format__ = __bool__ = __eq__ = __hash__ = _used


def connect(names: list[str], report: Report) -> dict[str, Callable[..., object]]:
    """The answers come on standard input, which the statements then find empty."""
    answers = open(os.dup(0), "rb")  # noqa: SIM115 - it is read until the process ends
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def verb(name: str) -> Callable[..., object]:
        def put_to_parent(*words: object, **named: object) -> object:
            report("question", json.dumps([name, words, named], default=str))
            answer = json.loads(answers.readline(), object_hook=_decoded)
            if "error" in answer:
                raise (FileNotFoundError if answer["missing"] else Refused)(answer["error"])
            return answer["value"] if "value" in answer else Later()

        return put_to_parent

    return {name: verb(name) for name in names}


def _decoded(fields: dict[str, Any]) -> object:
    if DATETIME not in fields:
        return fields
    from datetime import date, datetime

    return (datetime if "T" in fields[DATETIME] else date).fromisoformat(fields[DATETIME])
