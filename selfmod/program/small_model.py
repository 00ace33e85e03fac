"""The extra help that only a model with the `small` profile gets: prompt lines and second tries.

These are guesses, some from English spelling, and only those that were seen to mend a reply are
here (docs/measurements.md).
"""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from itertools import islice

from selfmod.models.interface import Attachment
from selfmod.program.reminders import DONE, DataRecord
from selfmod.program.small_reminders import ASKS_FOR_ONE, TASKS, ReminderHints, task_statement
from selfmod.program.step import ProgramStep
from selfmod.program.version import LoadedVersion
from selfmod.source.diff.facts import Change
from selfmod.source.edit.statements import searches
from selfmod.source.reply import Reply
from selfmod.source.syntax import parsing
from selfmod.source.syntax.outline import Outline
from selfmod.source.values import NUMBERS, Value, quote, show
from selfmod.when import days_named, periods_named, whole_dates

LONGEST_FUNCTION = 350  # characters; reading a longer one costs it more time than it helps
_MOST_NAMES = 12
_MOST_PRINTED = 1_500  # characters
_AMOUNT = re.compile(
    r"\d|\b(one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|"
    r"(twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|million|dozen|half|couple|pair|"
    r"twice|double|same|usual|again|another)\b",
    re.IGNORECASE,
)
_YEAR = re.compile(r"\d{4}|\d/\d+/\d|'\d\d|year|today|tomorrow|yesterday|now\b", re.IGNORECASE)
_MONTH = re.compile(r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)|\d[/-]\d", re.IGNORECASE)
_LONG_REQUEST = 250  # characters
_KEEP = re.compile(
    r"(please )?(note|keep|save|store|remember(?! to))\b([^:\n]{0,20}:(?!\d))?", re.IGNORECASE
)
_IMPORT = re.compile(
    r"\b(import|load|bring)\b|\b(add|put|get|file|enter|record|log|store|save|keep|copy|merge)\b"
    r"( \w+)? (all|every\w*|these|those|them|this|it|"
    r"(the|my) (\w+ )?(file|table|statement|rows))\b",
    re.IGNORECASE,
)
_NOT_ALL = re.compile(
    r"^\W*(what|which|who|when|where|why|how|is|are|did|do|does)\b|n.t\b|"
    r"\b(not|only|just|the (first|last)|one|up|except|without)\b(?! (month|week|year|import))",
    re.IGNORECASE,
)
_NEW_NAME = re.compile(r"\b(?:into|as|called|named) ([^\W\d_]\w*)\W*$")
# What a file may start with, and the collections that it suggests.
_LIKELY_COLLECTIONS = {
    r"begin:vcard": ("people", "contacts"),
    r"begin:vevent": ("events", "agenda", "calendar", "todos"),
    r"amount|debit|balance|betrag|montant|importe|statement": ("expenses", "money", "payments"),
    r"task|priority|\bdue\b": ("todos", "tasks"),
}
_REMOVAL = re.compile(
    r"\b(remove|delete|cancel|clear|drop|scrap|stop|forget|undo|rid|off|out|never|not?)\b|n.t\b",
    re.IGNORECASE,
)
_HOW_TO = re.compile(r"how (to|(do|would|can|could|should) (i|you|one))\b", re.IGNORECASE)
_COMMAND_NAME = re.compile(
    r"\b(?:command|tool)[,:]? (?:(?:called|named) [`'\"]?(\w+)"
    r"|[`'\"]?(\w+)[`'\"]?,? (?:that|which)\b)"
)

_Search = ast.ListComp | ast.Compare


def closing_reminder(version: LoadedVersion) -> str:
    """The prompt's last line, since a small model heeds what it read last.

    Without the names, a 1.7B model starts a new program at some times of day.
    """
    names = ", ".join(f"`{name}`" for name in list(version.data)[:_MOST_NAMES])
    listed = f" ({names})" if names else ""
    return f"Reply as you did in practice: short code, with this program's names{listed}."


def dates_named(request: str, today: date) -> tuple[str, ...]:
    """A line for each day or period that the request names, since a small model miscounts days."""
    text = request.lower()
    days = [f"{name} is {_as_code(day)}." for name, day in days_named(text, today).items()]
    periods = [
        f"{name} is from {_as_code(first)} to {_as_code(last)}."
        for name, (first, last) in periods_named(text, today).items()
    ]
    return tuple(map(str.capitalize, days + periods))


def long_text(request: str, attached: list[Attachment], version: LoadedVersion) -> tuple[str, ...]:
    """A line on how to keep a long text, which a small model would take minutes to retype."""
    if not (order := _KEEP.match(request)):
        return ()
    if len(attached) == 1 and attached[0].text:
        text = "attachment_text()"
    elif len(request) > _LONG_REQUEST:
        text = f"request_text({quote(order[0]) if order[0].endswith(':') else ''})"
    else:
        return ()
    if any(command.name == "remember" for command in version.commands):
        return (f"Hint: Write exactly: remember({text})",)
    return (f"Hint: Never retype the text. Your code gets it from {text}.",)


def import_hint(
    request: str, files: Sequence[Attachment], version: LoadedVersion
) -> tuple[str, ...]:
    """A line on how to import the attached files, if the request seems to ask for that."""
    if not (files and _IMPORT.search(request)) or _NOT_ALL.search(request):
        return ()
    calls = [
        f"import_file({quote(file.name)}, into={quote(_collection_for(request, file, version))})"
        for file in files
    ]
    return (f"Hint: Write exactly: {'; '.join(calls)}",)


def _collection_for(request: str, file: Attachment, version: LoadedVersion) -> str:
    """The one that the request names, else one that suits the file, else a new one."""
    names = [name for name, value in version.data.items() if value.is_collection]
    words = re.findall(r"\w+", request.lower().replace(file.name.lower(), ""))
    if named := [name for word in words for name in names if name.lower() in (word, f"{word}s")]:
        return named[-1]
    if new := _NEW_NAME.search(request.lower()):
        return new[1]
    start = f"{file.name} {file.text[:300]}".lower()
    likely = [
        name
        for sign, suggested in _LIKELY_COLLECTIONS.items()
        if re.search(sign, start)
        for name in suggested
    ]
    stem = "_".join(re.findall(r"[^\W\d_]+", file.name.rpartition(".")[0].lower())) or "rows"
    return next((name for name in (stem, *likely) if name in names), stem)


class SecondTries:
    """Hints with which a model is asked again, each kind at most once in a turn.

    A small model cannot mend a step, so the step is dropped. The model is not shown its first
    reply again, so each hint must stand by itself.
    """

    def __init__(self, request: str, reminders: ReminderHints) -> None:
        self._request, self._reminders = request, reminders
        self._given: set[str] = set()

    def for_step(self, reply: Reply, code: Outline, step: ProgramStep) -> str:
        """A hint if the step ran but looks like a mistake, or else nothing."""
        reminder = self._reminders.for_changes(step.earlier.version, step.draft.changes.facts)
        if reminder and self._may_hint_at_reminder():
            return reminder
        mistakes = _Mistakes(self._request, reply, _printed_search(reply, code), step)
        return next((hint for kind, hint in mistakes.hints() if self._is_first(kind)), "")

    def for_failure(self, reply: Reply, code: Outline, version: LoadedVersion) -> str:
        """A hint to give in place of the error, or else nothing."""
        reminder = self._reminders.for_failure(version, code.tree)
        if reminder and self._may_hint_at_reminder():
            return reminder
        hint = _print_it_all(self._request, _printed_search(reply, code), version)
        return hint if hint and self._is_first("print") else ""

    def for_syntax_error(self, reply: Reply) -> str:
        """A hint if one line lacks only its last bracket. Told so, a small model sends it again."""
        if "\n" not in (line := reply.code.strip()) and line.endswith(")"):
            with suppress(SyntaxError):
                parsing.parse(f"{line})")
                return f"Write exactly: {line})" if self._is_first("bracket") else ""
        return ""

    def stop_asking_for_prints(self) -> None:
        """For when the model has read something, and is to answer from that."""
        self._given.add("print")

    def _may_hint_at_reminder(self) -> bool:
        """Twice, since a model that fails at a reminder may then save the task without it."""
        return self._is_first("reminder") or self._is_first("reminder again")

    def _is_first(self, kind: str) -> bool:
        is_first = kind not in self._given
        self._given.add(kind)
        return is_first


@dataclass(frozen=True)
class _Mistakes:
    """A small model's usual mistakes. Each method yields a hint if the step makes its mistake."""

    request: str
    reply: Reply
    printed_search: _Search | None
    step: ProgramStep

    @property
    def before(self) -> LoadedVersion:
        return self.step.earlier.version

    def hints(self) -> Iterator[tuple[str, str]]:
        """Pairs of a kind and a hint, the most pressing first."""
        checks = {
            "how-to": self._acted_on_a_how_to(),
            "search": self._vain_search(),
            "print": self._vain_print(),
            "task": self._misplaced_task(),
            "done": self._deleted_when_done(),
            "name": self._misnamed_command(),
            "amount": self._invented_amount(),
            "year": self._other_year(),
            "day": self._other_day(),
        }
        return ((kind, hint) for kind, hints in checks.items() for hint in hints)

    def _acted_on_a_how_to(self) -> Iterator[str]:
        if _HOW_TO.match(self.request) and self.step.draft.changes:
            yield (
                "This is not about the user's data. Explain it in a sentence, "
                "and show any code in a block tagged `example`."
            )

    def _vain_search(self) -> Iterator[str]:
        step = self.step
        has_result = step.has_changed or step.draft.is_effect or self.reply.notes
        is_question = step.output or "print(" in self.reply.code
        if has_result or is_question or not (step.edit and searches(step.edit.reply)):
            return
        if found := self.before.likely_items(self.request):
            yield f"{found.strip()}\nIf so, use no loop: reach the item as named here."
        else:
            yield (
                "No item met that condition, so nothing happened. Match by one word of the "
                "request alone, with no date."
            )

    def _vain_print(self) -> Iterator[str]:
        if self.step.has_changed:  # as by `print(remember(x) == x)`
            is_vain = isinstance(self.printed_search, ast.Compare)
        else:
            is_vain = self.step.output.strip() in ("[]", "False")
        if is_vain and (hint := _print_it_all(self.request, self.printed_search, self.before)):
            yield hint

    def _misplaced_task(self) -> Iterator[str]:
        facts = self.step.draft.changes.facts
        tasks = [
            DataRecord.of(change.new).text if change.new.kind == "record" else change.new.text
            for change in facts
            if change.action == "added" and change.new and change.new.kind in ("str", "record")
            if not TASKS.search(change.place.name)
        ]
        if tasks and len(tasks) == len(facts) and ASKS_FOR_ONE.search(self.request):
            statements = [task_statement(self.before, task) for task in tasks]
            if all(statements):
                yield f"This is a task, so write exactly: {'; '.join(statements)}"

    def _deleted_when_done(self) -> Iterator[str]:
        can_finish = any(command.name == "finish" for command in self.before.commands)
        match self.step.draft.changes.facts:
            case [Change(action="removed", old=Value() as item)] if can_finish:
                task = DataRecord.of(item)
                if task.field(DONE) and not task.is_done and not _REMOVAL.search(self.request):
                    yield f"Keep what is done, so write exactly: finish({quote(task.text)})"

    def _misnamed_command(self) -> Iterator[str]:
        defined = [
            change.title for change in self.step.draft.changes.text if change.what == "command"
        ]
        if defined and (found := _COMMAND_NAME.search(self.request)):
            name = found[1] or found[2]
            if name not in defined:
                yield f"The user named the command `{name}`, so write `def {name}`."

    def _invented_amount(self) -> Iterator[str]:
        if _AMOUNT.search(self.request):
            return
        for name, record in self._new_records():
            amounts = (part.text for part in record.items if part.kind in NUMBERS)
            if any(amount != "1" and amount in self.reply.code for amount in amounts):
                # Shown several, it may remove the wrong one.
                found = self.before.likely_items(self.request, most=1)
                advice = f"take what is done off its list.{found}" if found else "make none up."
                yield f"The user names no amount, so leave `{name}` alone, and {advice}"

    def _other_year(self) -> Iterator[str]:
        for change in () if _YEAR.search(self.request) else self.step.draft.changes.facts:
            match change.old, change.new:
                case Value("date", was), Value("date", now):
                    old, new = date.fromisoformat(was), date.fromisoformat(now)
                    if old.year != new.year and abs(new - old).days > 183:
                        month = f"month={new.month}, " if _MONTH.search(self.request) else ""
                        path = change.place.path
                        yield (
                            "The user gives no year, so write exactly: "
                            f"{path} = {path}.replace({month}day={new.day})"
                        )

    def _other_day(self) -> Iterator[str]:
        given = whole_dates(self.request.lower())
        stored = {
            date.fromisoformat(part.text[:10])
            for _, record in self._new_records()
            for part in record.items
            if part.kind in ("date", "datetime")
        }
        if len(given) == 1 and stored and (day := given[0]) not in stored:
            yield f"The user gives the day. Write it as {_as_code(day)}."

    def _new_records(self) -> Iterator[tuple[str, Value]]:
        for change in self.step.draft.changes.facts:
            if change.action == "added" and change.new and change.new.keys:
                yield change.place.name, change.new


def _printed_search(reply: Reply, code: Outline) -> _Search | None:
    """The filter or test that the reply prints, if that is all it does."""
    if replace(reply, code="").acts:
        return None
    match code.tree.body:
        case [ast.Expr(ast.Call(ast.Name("print"), [ast.ListComp() | ast.Compare() as search]))]:
            return search
    return None


def _print_it_all(request: str, search: _Search | None, version: LoadedVersion) -> str:
    """A hint to print the data whole. A small model reads short lists better than it searches."""
    data = version.data
    used = parsing.mentioned([search]) if search else set()
    if used.isdisjoint(data) or used & {"date", "datetime"}:  # it misreads a list of dates
        return ""
    matched = {fact.name for fact in version.close_matches(request)}
    names = [name for name in data if name in used | matched]
    if not _are_short([data[name] for name in names]):
        return ""
    return f"Read it all first, so write exactly: print({', '.join(names)})"


def _are_short(values: list[Value]) -> bool:
    """Every scalar takes a character, so a large collection is told without rendering it."""
    scalars = (scalar for value in values for scalar in value.scalars())
    if next(islice(scalars, _MOST_PRINTED, None), None):
        return False
    return sum(len(show(value)) for value in values) <= _MOST_PRINTED


def _as_code(day: date) -> str:
    return f"date({day.year}, {day.month}, {day.day})"
