"""Help for a small model with reminders, which it tends to leave out, make up or mistime.

The time is found in the request by its English wording. A second try dictates the whole statement.
"""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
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
from selfmod.state.records import Exchange
from selfmod.when import AmbiguousTime, read_spoken, time_named
from selfmod.when.words import MONTH

ASKS_FOR_ONE = re.compile(r"\bremind|\b(forget|remember) to\b", re.IGNORECASE)
TASKS = re.compile(r"to_?do|task|reminder|errand|chore", re.IGNORECASE)
_ORDER = re.compile(
    r"\bremind(ed| me)? (.* )?(to|about)\b|\b(set|make|add|create|need|give)\b.*\breminder\b", re.I
)
_QUESTION = re.compile(r"\W*(wh|how\b|(did|do|have|is|are) |remind me (wh|how|if))", re.IGNORECASE)
_WHICH_HALF = re.compile(r"Do you mean [\d:]+am or")
_HALF = re.compile(r"\W*(?:at )?[\d: ]*([ap]m)\W*(?:please\W*)?", re.IGNORECASE)
_NEEDS_SUMS = re.compile(r"\b(before|after|earl(y|ier)|later|ahead|prior)\b", re.IGNORECASE)
# Which may give a time in some way that `time_named` does not know.
_MAY_HAVE_TIME = re.compile(
    r"\d|[^\x00-\x7f]|tomorrow|day|night|week|month|year|hour|minute|morning|noon|evening|clock"
    rf"|\b{MONTH}\b|\b(on|for|at) the \w+(st|nd|rd|th)\b"
    r"|\b(same|then|due|by|until|before|after|next|end|daily|every|[ap]m)\b",
    re.IGNORECASE,
)


class ReminderHints:
    """What to tell a small model about the reminder that one request may ask for.

    A request such as "5pm" may answer a question about the `last` one, and then stands for that.
    """

    def __init__(self, request: str, now: datetime, last: Exchange | None = None) -> None:
        self._request, self._now, self._words = request, now, time_named(request, now)
        self._is_order = bool(_ORDER.search(request)) and not _QUESTION.match(request)
        if last and _WHICH_HALF.search(last.outcome) and (half := _HALF.fullmatch(request)):
            self._request, self._is_order = last.request, True
            self._words = _with_half(time_named(last.request, now), half[1], now)
        elif last and "Do you mean" in last.outcome and not ASKS_FOR_ONE.search(request):
            self._request = ""  # half of the time is in the last request: leave it to the model

    def before_reply(self, version: LoadedVersion) -> tuple[str, ...]:
        """A line to go with the request, which spares most reminders a second try."""
        if not (self._request and self._is_order):
            return ()
        if not self._words:
            name = _task_list(version)
            is_plain = name and not _MAY_HAVE_TIME.search(self._request)
            return (f"A task with no time is added with `{name}.append`.",) if is_plain else ()
        name = _reminder_list(version)
        label = f"{REMIND}=" if _record_class(version, name) else f'"{REMIND}": '
        line = f"A reminder goes in `{name}`, with `{label}{self._call}`."
        return tuple(filter(None, [self._if_clear(line)]))

    def for_changes(self, version: LoadedVersion, changes: Sequence[Change]) -> str:
        """A hint if the step adds one item, and its reminder is not what was asked for.

        A step that does more gets none, since the dictated statement would drop the rest.
        """
        match [change for change in changes if change.action != "created"]:
            case [Change(action="added", new=Value() as item) as change] if self._request:
                name, record = change.place.name, DataRecord.of(item)
            case _:
                return ""
        text = record.text if record.value.keys else record.value.text
        if not self._words:
            due = record.field(DUE)
            is_dated = record.has_time or (due is not None and due.kind == "date")
            return self._without_time(version, text) if is_dated else ""
        if not text:
            return ""
        if not (record.has_time or ASKS_FOR_ONE.search(self._request)):
            return self._with_due_day(version, name, record)
        is_misplaced = name not in version.data and _reminder_list(version) in version.data
        if self._is_on_time(record) and not is_misplaced:
            return ""
        if record.value.kind == "dict" and name in version.data:
            fields = {show(key): show(value) for key, value in record.value.entries().items()}
            fields[quote(REMIND)] = self._call
            written = ", ".join(f"{key}: {value}" for key, value in fields.items())
            return self._if_clear(f"Write exactly: {name}.append({{{written}}})")
        return self._with_time(version, text)

    def for_failure(self, version: LoadedVersion, code: ast.Module) -> str:
        """A hint if the code, which failed, is one statement that was to add a reminder."""
        calls = [parsing.called_name(node) for node in ast.walk(code)]
        is_wanted = self._is_order or ("when" in calls and "append" in calls)
        is_single = len(code.body) == 1 and calls.count("when") < 2
        if not (self._request and is_wanted and is_single and (text := _first_text(code))):
            return ""
        return (self._with_time if self._words else self._without_time)(version, text)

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

    def _if_clear(self, hint: str) -> str:
        """The hint if the time is beyond doubt, or else the question to ask, or nothing."""
        if _NEEDS_SUMS.search(self._request.replace(self._words, "")):
            return ""
        try:
            read_spoken(self._words, self._now)
        except AmbiguousTime as error:
            return f"The time is unclear. Write no code, and reply exactly: {error.question}"
        except SetupError:
            return ""
        return hint

    def _with_time(self, version: LoadedVersion, text: str) -> str:
        name = _reminder_list(version)
        what = quote(" ".join(text.replace(self._words, " ").split()) or text)
        entry = f'{{"what": {what}, "{REMIND}": {self._call}}}'
        if record := _record_class(version, name):
            entry = f"{record.name}({what}, {REMIND}={self._call})"
        code = f"{name}.append({entry})" if name in version.data else f"{name} = [{entry}]"
        return self._if_clear(f"Write exactly: {code}")

    def _with_due_day(self, version: LoadedVersion, name: str, record: DataRecord) -> str:
        """A hint if the record's `due` is empty, though the request names a day."""
        due, declared = record.field(DUE), _record_class(version, name)
        with suppress(SetupError):
            day = read_spoken(self._words, self._now)
            if declared and due and due.is_blank and isinstance(day, datetime):
                written = show(Value("date", str(day.astimezone().date())))
                item = f"{declared.name}({quote(record.text)}, {DUE}={written})"
                return self._if_clear(f"Write exactly: {name}.append({item})")
        return ""

    def _without_time(self, version: LoadedVersion, text: str) -> str:
        if _MAY_HAVE_TIME.search(self._request) or not (code := task_statement(version, text)):
            return ""
        return f"The user gives no time, so write exactly: {code}"


def task_statement(version: LoadedVersion, text: str) -> str:
    """The statement that adds a task with no time, if the program has a list for tasks."""
    if not (name := _task_list(version)):
        return ""
    record = _record_class(version, name)
    return f"{name}.append({f'{record.name}({quote(text)})' if record else quote(text)})"


def _task_list(version: LoadedVersion) -> str:
    lists = (name for name, value in version.data.items() if value.kind == "list")
    return next(filter(TASKS.search, lists), "")


def _reminder_list(version: LoadedVersion) -> str:
    """The name of the list that takes reminders, or of the one to start for them."""
    for name in version.data:
        if (record := _record_class(version, name)) and REMIND in _fields(record):
            return name
    for name in [*(found.trail[0] for found in records_with(REMIND, version)), "reminders"]:
        held = version.data.get(name)
        if held is None or (held.kind == "list" and not _record_class(version, name)):
            return name
    return "timed_reminders"


def _with_half(words: str, half: str, now: datetime) -> str:
    """The words with "am" or "pm" where that makes them a time, or nothing."""
    parts = words.split()
    for at in range(len(parts), 0, -1):
        with suppress(SetupError):
            read_spoken(clear := " ".join([*parts[:at], half.lower(), *parts[at:]]), now)
            return clear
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
