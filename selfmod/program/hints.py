"""What a model is told about a step other than an error, and when a small one is asked again."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date

from selfmod.program.draft import ProgramDraft
from selfmod.program.version import LoadedVersion
from selfmod.source.edit.statements import searches
from selfmod.source.fold import best_items, keywords, matching
from selfmod.source.reply import Reply
from selfmod.source.syntax import parsing
from selfmod.source.values import NUMBERS, Value, show
from selfmod.when import whole_dates

# PART: Why a small model is asked again about a step.
#
# These are guesses, some from English spelling, so only the `small` profile has them, and only
# those that were seen to mend a reply (docs/quality.md). The model is not shown its first reply
# again, so each hint must stand by itself.

_AMOUNT = re.compile(
    r"\d|\b(one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|"
    r"(twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|million|dozen|half|couple|pair|"
    r"twice|double|same|usual|again|another)\b",
    re.IGNORECASE,
)
_YEAR = re.compile(r"\d{4}|\d/\d+/\d|'\d\d|year|today|tomorrow|yesterday|now\b", re.IGNORECASE)
_MONTH = re.compile(r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)|\d[/-]\d", re.IGNORECASE)
_REMINDER = re.compile(r"\bremind|\b(forget|remember) to\b", re.IGNORECASE)
_HOW_TO = re.compile(r"how (to|(do|would|can|could|should) (i|you|one))\b", re.IGNORECASE)
_TASKS = re.compile(r"to_?do|task|reminder|errand|chore", re.IGNORECASE)
_MOST_PRINTED = 1_500  # characters
_COMMAND_NAME = re.compile(
    r"\b(?:command|tool)[,:]? (?:(?:called|named) [`'\"]?(\w+)"
    r"|[`'\"]?(\w+)[`'\"]?,? (?:that|which)\b)"
)


@dataclass(frozen=True)
class SecondTry:
    request: str
    reply: Reply
    before: LoadedVersion
    draft: ProgramDraft

    def hints(self) -> Iterator[tuple[str, str]]:
        """Each with its kind."""
        checks = {
            "how-to": self._acted_on_a_how_to(),
            "search": self._vain_search(),
            "print": self._vain_print(),
            "task": self._misplaced_task(),
            "name": self._misnamed_command(),
            "amount": self._invented_amount(),
            "year": self._other_year(),
            "day": self._other_day(),
        }
        return ((kind, hint) for kind, hints in checks.items() for hint in hints)

    def _acted_on_a_how_to(self) -> Iterator[str]:
        if _HOW_TO.match(self.request) and self.draft.changes:
            yield (
                "This is not about the user's data. Explain it in a sentence, "
                "and show any code in a block tagged `example`."
            )

    def _vain_search(self) -> Iterator[str]:
        draft, step = self.draft, self.draft.step
        has_result = draft.version is not self.before or draft.is_effect or self.reply.notes
        is_question = step.output or "print(" in self.reply.code
        if has_result or is_question or not (step.edit and searches(step.edit.reply)):
            return
        if found := likely_items(self.request, self.before):
            yield f"{found.strip()}\nIf so, use no loop: reach the item as named here."
        else:
            yield (
                "No item met that condition, so nothing happened. Match by one word of the "
                "request alone, with no date."
            )

    def _vain_print(self) -> Iterator[str]:
        found_nothing = self.draft.step.output.strip() in ("[]", "False")
        is_test = isinstance(_printed_search(self.reply), ast.Compare)
        has_changed = self.draft.version is not self.before  # as `print(remember(x) == x)` has
        is_vain = is_test if has_changed else found_nothing
        if is_vain and (hint := plain_print(self.request, self.reply, self.before)):
            yield hint

    def _misplaced_task(self) -> Iterator[str]:
        facts = self.draft.changes.facts
        tasks = [
            show(change.new)
            for change in facts
            if change.action == "added" and change.new and change.new.kind == "str"
            if not _TASKS.search(change.place.name)
        ]
        if tasks and len(tasks) == len(facts) and _REMINDER.search(self.request):
            for name, value in self.before.data.items():
                if value.kind == "list" and _TASKS.search(name):
                    code = "; ".join(f"{name}.append({task})" for task in tasks)
                    yield f"This is a task, so write exactly: {code}"

    def _misnamed_command(self) -> Iterator[str]:
        defined = [each.title for each in self.draft.changes.text if each.what == "command"]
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
                found = likely_items(self.request, self.before, most=1)
                advice = f"take what is done off its list.{found}" if found else "make none up."
                yield f"The user names no amount, so leave `{name}` alone, and {advice}"

    def _other_year(self) -> Iterator[str]:
        for change in () if _YEAR.search(self.request) else self.draft.changes.facts:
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
            yield f"The user gives the day. Write it as date({day.year}, {day.month}, {day.day})."

    def _new_records(self) -> Iterator[tuple[str, Value]]:
        for change in self.draft.changes.facts:
            if change.action == "added" and change.new and change.new.keys:
                yield change.place.name, change.new


def plain_print(request: str, reply: Reply, version: LoadedVersion) -> str:
    """In place of a filter or a test. A small model reads short lists better than it searches."""
    data, search = version.data, _printed_search(reply)
    used = parsing.mentioned([search]) if search else set()
    if used.isdisjoint(data) or used & {"date", "datetime"}:  # it misreads a list of dates
        return ""
    matched = {name for name, _ in best_items(keywords(request), data, version.wires)}
    names = [name for name in data if name in used | matched]
    if sum(len(show(data[name])) for name in names) > _MOST_PRINTED:
        return ""
    return f"Read it all first, so write exactly: print({', '.join(names)})"


def _printed_search(reply: Reply) -> ast.ListComp | ast.Compare | None:
    """If printing it is all that the reply does."""
    if replace(reply, code="").acts:
        return None
    match parsing.parse(reply.code).body:
        case [ast.Expr(ast.Call(ast.Name("print"), [ast.ListComp() | ast.Compare() as search]))]:
            return search
    return None


def likely_items(request: str, version: LoadedVersion, most: int | None = None) -> str:
    found = matching(request, version.outline, version.data, version.wires, version.data, 600)
    return "\n".join(["", "These may be what the user means:", *found[:most]]) if found else ""


# PART: What a model is told about a step, other than an error. Each kind is told once a turn.


@dataclass
class Hints:
    request: str
    has_second_tries: bool
    _given: set[str] = field(default_factory=set)

    def _is_first(self, kind: str) -> bool:
        is_first = kind not in self._given
        self._given.add(kind)
        return is_first

    def instead(self, before: LoadedVersion, draft: ProgramDraft, reply: Reply) -> str:
        """A small model cannot mend a step, so the step is dropped and the model asked again."""
        if not self.has_second_tries:
            return ""
        hints = SecondTry(self.request, reply, before, draft).hints()
        return next((hint for kind, hint in hints if self._is_first(kind)), "")

    def instead_of_failure(self, before: LoadedVersion, reply: Reply) -> str:
        hint = plain_print(self.request, reply, before) if self.has_second_tries else ""
        return hint if hint and self._is_first("print") else ""

    def advice(self, draft: ProgramDraft) -> str:
        """The step stands, and the model may add another."""
        if draft.step.output:  # the model has read something, and is to answer from it
            self._given.add("print")
        lines = []
        if (stale := list(draft.stale_commands())) and self._is_first("shape"):
            lines += [*stale, "Send a new def for each that needs one, with `# CHANGES: name`."]
        if (inputs := draft.step.inputs) and self._is_first("workings"):
            listed = ", ".join(f"`{name}`" for name in inputs)
            lines.append(
                f"{listed} will be saved as a fact. If the user did not ask to have it "
                f"remembered, `del {', '.join(inputs)}`."
            )
        return "\n".join(lines)
