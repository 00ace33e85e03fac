"""What went wrong in a confined run, in a sentence that a model or a person can act on."""

import json
import os
import re

from selfmod.errors import BadReply
from selfmod.sandbox.access import Access, Limits
from selfmod.sandbox.run import TaskResult
from selfmod.text import shorten

_WANTS = {
    "network": "It needs the network, which this program has not been granted. Only a `def` "
    "that is run with TOOL_CALL can have it, if the user allows that when asked, or with "
    "`selfmod grant PROGRAM --network`.",
    "process": "It tried to start another process, and the limit on processes is one.",
}
_NOT_FOUND = "KeyError|ValueError.*not in list"
_HINTS = {  # by how the error reads; the first that fits
    "EOFError": "It asked for typed input, and there is none. Take arguments instead of input().",
    "PermissionError": "Code has no files and no network, unless the user runs `selfmod grant`.",
    "OSError.*File too large": "That is past the limit of 100 MB for each file.",
    "ModuleNotFoundError": "Only Python's standard library is available.",
    "InvalidOperation": "Decimal takes a plain number, such as 4.50.",
    "NameError": "Use a name that this program has, or assign the new one first.",
    _NOT_FOUND: "It is not there. Check which collection holds it, and its spelling.",
    "TypeError.*required positional": "Give every argument, or leave the call out.",
    "TypeError.*(Decimal.*float|float.*Decimal)": 'Write the number as in Decimal("4.50").',
    "TypeError.*'[A-Z].*(subscriptable|item assignment)": "Reach a field with a dot: item.field.",
    "AttributeError: 'dict'": 'That is a dict: use name["key"] to read or set an entry.',
    "TypeError: list indices": "That is a list: loop over it to find the item.",
    "TypeError: string indices": "That is text, with no fields. Over a dict, loop with .items().",
}
_STAGES = {"compile": "It does not compile: ", "load": "It fails while loading: "}


class NotFound(BadReply):
    """The code asked a collection for something that it does not hold."""


class Undefined(BadReply):
    """The code used a name that nothing has."""


class NeedsGrant(BadReply):
    def __init__(self, cause: str, access: Access) -> None:
        super().__init__(cause)
        self.access = access


def failure(result: TaskResult, limits: Limits, program: str, statements: str) -> BadReply:
    cause = _explain(result, limits, program, statements)
    if access := _reached_for(result):
        return NeedsGrant(cause, access)
    if cause.startswith("NameError"):
        return Undefined(cause)
    return NotFound(cause) if re.match(_NOT_FOUND, cause) else BadReply(cause)


def _reached_for(result: TaskResult) -> Access:
    paths = filter(os.path.isabs, result.section("denied").values())
    folders = (path if os.path.isdir(path) else os.path.dirname(path) for path in paths)
    variables = tuple(name for name in result.section("unset") if name in os.environ)
    return Access(tuple(folders), result.report.get("wants") == "network", variables)


def remarks_on(result: TaskResult, has_changed_data: bool) -> tuple[str, ...]:
    """What a run that did not fail was refused, or changed in vain."""
    denied, unsaved = list(result.section("denied").values()), result.section("unsaved")
    if not has_changed_data:
        unsaved |= result.section("filled")
    # Confined code has a folder of its own, so it misses what plain Python would find here.
    denied += filter(os.path.lexists, result.section("missed").values())
    withheld = [name for name in result.section("unset") if name in os.environ]
    refused = [
        *(f"`{shorten(path, 200)}`" for path in denied),
        *(f"the variable {name}" for name in withheld),
    ]
    remarks = [
        f"The change to `{name}` is not kept: it is made anew "
        f"{f'in `{function}`' if function else 'by the code'} on every run. "
        f"To keep it, put `{name} = ...` with its data at the top level of the file."
        for name, function in unsaved.items()
    ]
    remarks += [
        f"The program's `{name}` is unchanged: `{function}` sets one of its own. "
        f"To change the data, it needs `global {name}`."
        for name, function in result.section("shadowed").items()
    ]
    if refused:
        remarks.append(
            f"The code was denied {', '.join(refused)} and went on, so its result may be wrong. "
            "`selfmod grant` gives access, to a file by its full path."
        )
    return tuple(remarks)


def _explain(result: TaskResult, limits: Limits, program: str, statements: str) -> str:
    if wanted := result.report.get("wants"):
        return _WANTS.get(wanted, f"It needs a granted {wanted}.")
    try:
        stage, kind, message, where, line = map(str, json.loads(result.report["error"]))
        number = int(line)
    except (KeyError, ValueError, TypeError):
        return f"The run was stopped: {result.stopped or 'it ended the process early'}."
    if kind == "MemoryError":
        megabytes = limits.memory_bytes // 10**6
        return f"The run was stopped: it went past the memory limit of {megabytes:,} MB."
    if kind == "SystemExit":
        said = message if not message.isdigit() else result.output.strip()[-500:]
        return f"{_STAGES.get(stage, '')}It exited with an error: {said or f'status {message}'}"
    lines = (statements if where == "reply" else program).split("\n", number)
    text = shorten(lines[number - 1].strip(), 160) if 0 < number <= len(lines) else ""
    place = f" at `{text}`" if where == "reply" else f" at line {number}, `{text}`" if text else ""
    if kind == "Refused":
        return f"At `{text}`: {message}"
    cause = f"{_STAGES.get(stage, '')}{kind}: {message}{place}."
    hints = (hint for error, hint in _HINTS.items() if re.match(error, f"{kind}: {message}"))
    return f"{cause} {next(hints, '')}".strip()
