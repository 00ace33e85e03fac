"""What the confined process reported, as typed values, and what that means in a sentence.

The code that it ran can write to the report too, so nothing here is trusted: a line that does not
have its shape counts as missing.
"""

import json
import os
import re
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from selfmod.errors import BadReply
from selfmod.program.grants import Secrets
from selfmod.sandbox.access import Access, Limits
from selfmod.sandbox.run import TaskResult
from selfmod.text import shorten

T = TypeVar("T")
_Places = list[tuple[str, list[tuple[str, str]]]]  # a name, and each key's wire before and after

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
    """The code failed, and had reached for this `access`."""

    def __init__(self, cause: str, access: Access) -> None:
        super().__init__(cause)
        self.access = access


class Raised(NamedTuple):
    """The exception that ended a run."""

    stage: str  # compile, load or run
    kind: str  # the name of its class
    message: str
    where: str  # program, reply, or nothing
    line: int


class _TestResult(NamedTuple):
    cause: str  # nothing if it passed
    line: int


@dataclass(frozen=True)
class WorkerReport:
    """One run of `confined.worker`. A wire is a value as `confined.wire.encode` writes it."""

    limits: Limits
    output: str
    bytecode: bytes
    has_loaded: bool  # and reported all its data
    is_done: bool  # it came to its end by itself
    stopped: str  # why the sandbox ended it, if so
    raised: Raised | None
    wants: str  # network, folder, variable or process, if it ended on reaching for one

    loaded: dict[str, str]  # the wires of the data, once the program has loaded
    computed: dict[str, str]  # and of the names that the file works out
    altered: frozenset[str]  # data that loading changes
    after: dict[str, str]  # the wires once the statements or the command have run
    pieces: dict[str, str]  # in place of those, for large literals
    chunks: dict[str, dict[str, str]]  # the wires of their chunks, by name and number
    deleted: frozenset[str]
    unstorable: dict[str, str]  # names, each with what it holds that a literal cannot
    workings: str

    denied: tuple[str, ...]  # paths
    missed: tuple[str, ...]  # relative paths that it looked for
    unset: tuple[str, ...]  # variables that it asked for
    unsaved: dict[str, str]  # changed names that are made anew on every run, each with its function
    filled: dict[str, str]  # likewise, but only a guess
    shadowed: dict[str, str]  # data, each with the function that sets a local of its name

    tests: dict[str, _TestResult | None]  # those that came to an end
    overwritten: _Places | None  # by a traced run

    @classmethod
    def of(cls, result: TaskResult, limits: Limits) -> "WorkerReport":
        lines, section = result.report, result.section
        chunks: dict[str, dict[str, str]] = {}
        for key, wire in section("chunk").items():
            name, _, number = key.partition("/")
            chunks.setdefault(name, {})[number] = wire
        return cls(
            limits=limits,
            output=result.output,
            bytecode=result.product,
            has_loaded="ready" in lines,
            is_done="done" in lines and not result.stopped,
            stopped=result.stopped,
            raised=read_json(lines.get("error"), Raised),
            wants=lines.get("wants", ""),
            loaded=section("loaded"),
            computed=section("computed"),
            altered=frozenset(section("altered")),
            after=section("after"),
            pieces=section("pieces"),
            chunks=chunks,
            deleted=frozenset(section("deleted")),
            unstorable=section("unstorable"),
            workings=lines.get("workings", ""),
            denied=tuple(section("denied").values()),
            missed=tuple(section("missed").values()),
            unset=tuple(section("unset")),
            unsaved=section("unsaved"),
            filled=section("filled"),
            shadowed=section("shadowed"),
            tests={name: read_json(text, _TestResult) for name, text in section("test").items()},
            overwritten=read_json(lines.get("overwritten"), _Places),
        )

    def masked(self, secrets: Secrets) -> "WorkerReport":
        """The report without the secrets in its output, its paths and its exception."""
        raised = self.raised
        if raised:
            stage, kind, message, where = map(secrets.masked_error, raised[:4])
            raised = Raised(stage, kind, message, where, raised.line)
        denied = tuple(map(secrets.masked, self.denied))
        return replace(self, output=secrets.masked(self.output), denied=denied, raised=raised)

    def failure(self, program: str, statements: str = "") -> BadReply:
        """The error for a run that is not done. It quotes the line at fault from these texts."""
        cause = self._cause(program, statements)
        paths = filter(os.path.isabs, self.denied)
        folders = tuple(path if os.path.isdir(path) else os.path.dirname(path) for path in paths)
        if access := Access(folders, self.wants == "network", self._withheld_variables()):
            return NeedsGrant(cause, access)
        if cause.startswith("NameError"):
            return Undefined(cause)
        return NotFound(cause) if re.match(_NOT_FOUND, cause) else BadReply(cause)

    def remarks(self, has_changed_data: bool) -> tuple[str, ...]:
        """What a run that did not fail was refused, or changed in vain."""
        unsaved = self.unsaved if has_changed_data else self.unsaved | self.filled
        remarks = [
            f"The change to `{name}` is not kept: it is made anew "
            f"{f'in `{function}`' if function else 'by the code'} on every run. "
            f"To keep it, put `{name} = ...` with its data at the top level of the file."
            for name, function in unsaved.items()
        ]
        remarks += [
            f"The program's `{name}` is unchanged: `{function}` sets one of its own. "
            f"To change the data, it needs `global {name}`."
            for name, function in self.shadowed.items()
        ]
        # Confined code has a folder of its own, so it misses what plain Python would find here.
        paths = [*self.denied, *filter(os.path.lexists, self.missed)]
        refused = [f"`{shorten(path, 200)}`" for path in paths]
        refused += [f"the variable {name}" for name in self._withheld_variables()]
        if refused:
            remarks.append(
                f"The code was denied {', '.join(refused)} and went on, so its result may be "
                "wrong. `selfmod grant` gives access, to a file by its full path."
            )
        return tuple(remarks)

    def test_failures(self, program: str) -> dict[str, str]:
        """For each test that came to an end: why it fails, or nothing if it passes."""
        return {name: _test_failure(result, program) for name, result in self.tests.items()}

    def _withheld_variables(self) -> tuple[str, ...]:
        return tuple(name for name in self.unset if name in os.environ)

    def _cause(self, program: str, statements: str) -> str:
        if self.wants:
            return _WANTS.get(self.wants, f"It needs a granted {self.wants}.")
        if self.raised is None:
            return f"The run was stopped: {self.stopped or 'it ended the process early'}."
        stage, kind, message, where, line = self.raised
        if kind == "MemoryError":
            megabytes = self.limits.memory_bytes // 10**6
            return f"The run was stopped: it went past the memory limit of {megabytes:,} MB."
        if kind == "SystemExit":
            said = message if not message.isdigit() else self.output.strip()[-500:]
            return f"{_STAGES.get(stage, '')}It exited with an error: {said or f'status {message}'}"
        text = _quoted_line(statements if where == "reply" else program, line)
        if kind == "Refused":
            return f"At `{text}`: {message}"
        if where == "reply":
            place = f" at `{text}`"
        else:
            place = f" at line {line}, `{text}`" if text else ""
        hints = (hint for error, hint in _HINTS.items() if re.match(error, f"{kind}: {message}"))
        return f"{_STAGES.get(stage, '')}{kind}: {message}{place}. {next(hints, '')}".strip()


def read_json(text: str | None, kind: type[T]) -> T | None:
    """JSON from confined code as this type, or None if it is anything else."""
    if text is None:
        return None
    import msgspec

    try:
        # json does the text, since msgspec refuses the lone surrogates that a message may have.
        return msgspec.convert(json.loads(text), kind)
    except (ValueError, RecursionError, msgspec.ValidationError):
        return None


def _test_failure(result: _TestResult | None, program: str) -> str:
    if result is None:
        return "its result cannot be read"
    source = _quoted_line(program, result.line)
    return f"{result.cause} at `{source}`" if source else result.cause


def _quoted_line(text: str, number: int) -> str:
    """That line, counted from 1 and shortened, or nothing if the text has no such line."""
    if not 0 < number <= text.count("\n") + 1:
        return ""
    return shorten(text.split("\n", number)[number - 1].strip(), 160)
