"""The hint for a small model whose reminder is missing, made up, or not at the time asked for.

The time is found in the request by English wording, and the hint dictates the whole statement.
"""

import ast
import re
from collections.abc import Sequence
from datetime import datetime

from selfmod.errors import SetupError
from selfmod.program.reminders import (
    DUE,
    REMIND,
    DataRecord,
    TimeReader,
    UnreadableTime,
    records_with,
)
from selfmod.program.version import LoadedVersion
from selfmod.source.diff.facts import Change
from selfmod.source.syntax import parsing
from selfmod.source.values import Value, quote, show
from selfmod.when import AmbiguousTime, read_spoken, time_named

ASKS_FOR_ONE = re.compile(r"\bremind|\b(forget|remember) to\b", re.IGNORECASE)
TASKS = re.compile(r"to_?do|task|reminder|errand|chore", re.IGNORECASE)
_NEEDS_SUMS = re.compile(r"\b(before|after|earl(y|ier)|later|ahead|prior)\b", re.IGNORECASE)
# Which may give a time in some way that `time_named` does not know.
_MAY_HAVE_TIME = re.compile(
    r"\d|[^\x00-\x7f]|\b(same|then|week|weekend|month|morning|afternoon|evening)\b", re.IGNORECASE
)


class ReminderCheck:
    """Compares a step with the time that the request names."""

    def __init__(self, request: str, now: datetime, version: LoadedVersion) -> None:
        self._request, self._now, self._version = request, now, version
        self._words = time_named(request, now)

    def for_changes(self, changes: Sequence[Change]) -> str:
        """A hint if the step adds one item, and its reminder is not what was asked for."""
        changes = [change for change in changes if change.action != "created"]
        if len(changes) != 1 or changes[0].action != "added" or not (item := changes[0].new):
            return ""
        name, record = changes[0].place.name, DataRecord.of(item)
        text = record.text if item.keys else item.text
        if not self._words:
            due = record.field(DUE)
            has_time = record.has_time or (due is not None and due.kind == "date")
            return self._without_time(text) if has_time else ""
        is_wanted = record.has_time or ASKS_FOR_ONE.search(self._request)
        if not (text and is_wanted) or self._is_on_time(record):
            return ""
        if item.kind == "dict" and name in self._version.data:
            fields = [f"{show(key)}: {show(value)}" for key, value in item.entries().items()]
            kept = [field for field in fields if not field.startswith(quote(REMIND))]
            written = ", ".join([*kept, f"{quote(REMIND)}: {self._call}"])
            return self._dictated(f"{name}.append({{{written}}})")
        return self._dictated(self._statement(text))

    def for_failure(self, code: ast.AST) -> str:
        """A hint if the code, which failed, was to add one reminder."""
        calls = [parsing.called_name(node) for node in ast.walk(code)]
        is_wanted = ASKS_FOR_ONE.search(self._request) or "when" in calls
        adds_one = calls.count("append") == 1 or set(calls) == {"", "when"}
        if not (is_wanted and adds_one and (text := _first_text(code))):
            return ""
        if not self._words:
            return self._without_time(text)
        return self._dictated(self._statement(text))

    @property
    def _call(self) -> str:
        return f"when({quote(self._words)})"

    def _is_on_time(self, record: DataRecord) -> bool:
        reader = TimeReader(self._now)
        try:
            meant = read_spoken(self._words, self._now)
            wanted = meant if isinstance(meant, datetime) else reader.read(Value("str", meant))
            return reader.read(record.remind) == wanted
        except (SetupError, UnreadableTime):
            return False

    def _dictated(self, statement: str) -> str:
        if _NEEDS_SUMS.search(self._request.replace(self._words, "")):
            return ""
        try:
            read_spoken(self._words, self._now)
        except AmbiguousTime as error:
            return f"The time is unclear. Write no code, and reply exactly: {error.question}"
        except SetupError:
            return ""
        return f"Write exactly: {statement}"

    def _without_time(self, text: str) -> str:
        if _MAY_HAVE_TIME.search(self._request) or not (
            code := task_statement(self._version, text)
        ):
            return ""
        return f"The user gives no time, so write exactly: {code}"

    def _statement(self, text: str) -> str:
        """The statement that adds a reminder to the list that has them, or starts such a list."""
        version, call = self._version, self._call
        for name in version.data:
            if (record := _record_class(version, name)) and REMIND in _fields(record):
                return f"{name}.append({record.name}({quote(text)}, {REMIND}={call}))"
        entry = f'{{"what": {quote(text)}, "{REMIND}": {call}}}'
        names = [found.trail[0] for found in records_with(REMIND, version)] + ["reminders"]
        if (held := version.data.get(names[0])) is None:
            return f"{names[0]} = [{entry}]"
        return f"{names[0]}.append({entry})" if held.kind == "list" else f"alarms = [{entry}]"


def task_statement(version: LoadedVersion, text: str) -> str:
    """The statement that adds a task with no time, if the program has a list for tasks."""
    for name, value in version.data.items():
        if value.kind == "list" and TASKS.search(name):
            record = _record_class(version, name)
            return f"{name}.append({f'{record.name}({quote(text)})' if record else quote(text)})"
    return ""


def _record_class(version: LoadedVersion, name: str) -> ast.ClassDef | None:
    """The class of a list's items by its annotation, if one text is enough to make an item."""
    statement = version.outline.data.get(name)
    match statement and statement.node:
        case ast.AnnAssign(annotation=ast.Subscript(ast.Name("list"), ast.Name(item))):
            declared = version.outline.named.get(item)
            if declared and isinstance(node := declared.node, ast.ClassDef):
                required = [field for field in parsing.fields(node) if field.value is None]
                return node if len(required) == 1 else None
    return None


def _fields(record: ast.ClassDef) -> list[str]:
    return [ast.unparse(field.target) for field in parsing.fields(record)]


def _first_text(node: ast.AST) -> str:
    """The first string that the code stores: no key, no argument of `when`, and no test."""
    match node:
        case ast.Constant(str(text)):
            return text
        case ast.Call(ast.Name("when")) | ast.Subscript() | ast.Compare():
            return ""
    parts = node.values if isinstance(node, ast.Dict) else ast.iter_child_nodes(node)
    return next(filter(None, map(_first_text, parts)), "")
