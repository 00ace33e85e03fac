"""The change summary: what a person approves."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from selfmod.source.codediff import TextChange, diff_code
from selfmod.source.comments import diff_comments
from selfmod.source.diff import Change, diff_data
from selfmod.source.outline import ENTRY, Outline
from selfmod.source.render import show
from selfmod.source.values import Data, Value
from selfmod.text import count

_MOST_LINES = 30  # of one kind of change to one collection
_SIGNS = {"added": "+", "removed": "-"}


@dataclass(frozen=True)
class Difference:
    data: list[Change]
    text: list[TextChange]

    @classmethod
    def between(cls, old: Outline, before: Data, new: Outline, after: Data) -> "Difference":
        text = [] if old is new else diff_code(old, new) + diff_comments(old, new)
        return cls(diff_data(before, after), text)

    @property
    def only_adds_data(self) -> bool:
        return all(change.action in ("added", "created") for change in self.data) and all(
            change.action == "added" and change.what == "comment" for change in self.text
        )

    @property
    def new_code(self) -> tuple[str, ...]:
        return tuple(change.source for change in self.text if change.source)

    def lines(self) -> tuple[str, ...]:
        in_code = {change.owner for change in self.text if change.is_code and change.source}
        text = [
            describe_text(change)
            for change in self.text
            if not (
                change.what == "comment" and change.action == "added" and change.owner in in_code
            )
        ]
        return (*describe_all(self.data), *_capped(text, "~", "changes to code and comments", 200))


def describe_all(changes: list[Change]) -> Iterator[str]:
    groups: defaultdict[tuple[str, str, str], list[Change]] = defaultdict(list)
    for change in changes:
        target = change.target.pattern if change.target else ""
        groups[change.action, change.place.pattern, target].append(change)
    for group in groups.values():
        if line := _for_all_records(group):
            yield line
        else:
            first = group[0]
            lines = [describe(change) for change in group[:_MOST_LINES]]
            yield from filter(None, lines)
            if more := len(group) - len(lines):
                sign = _SIGNS.get(first.action, "~")
                yield f"{sign} {_collection(first)}: and {more:,} more {first.action}"


def _capped(lines: list[str], sign: str, what: str, most: int) -> list[str]:
    more = len(lines) - most
    return lines if more <= 0 else [*lines[:most], f"{sign} and {more:,} more {what}"]


def _collection(change: Change) -> str:
    return change.place.pattern.removesuffix("[*]")


def _for_all_records(group: list[Change]) -> str | None:
    """One line where the same thing happened to one field of every record, or of very many."""
    first = group[0]
    records, star, field = first.place.pattern.rpartition("[*]")
    every = len(group) == first.place.among
    if not star or len(group) < 2 or not (every or len(group) > _MOST_LINES):
        return None
    which = f"all {len(group):,} records" if every else count(len(group), "record")
    if first.action == "converted" and not field and first.old and first.new:
        return f"~ {records}: {which} turned from {_type(first.old)} into {_type(first.new)}"
    if not field:
        return None
    field = _field(field)
    if first.action == "renamed" and first.target:
        renamed = _field(first.target.pattern.rpartition("[*]")[2])
        return f"~ {records}: field {field} renamed to {renamed} in {which}"
    if first.action == "added" and first.new:
        alike = all(change.new == first.new for change in group)
        value = f"= {show(first.new)}" if alike else f"(such as {show(first.new)})"
        return f"+ {records}: field {field} {value} added to {which}"
    if first.action == "removed" and first.old:
        return f"- {records}: field {field} (such as {show(first.old)}) removed from {which}"
    if first.action == "changed" and first.old and first.new and len(group) > _MOST_LINES:
        example = f"{show(first.old)} → {show(first.new)}"
        return f"~ {records}: field {field} changed in {which} (such as {example})"
    return None


def _field(step: str) -> str:
    return step.removeprefix(".").removeprefix("[").removesuffix("]")


def _type(value: Value) -> str:
    return value.text or value.kind


def describe(change: Change) -> str:
    label = change.place.label
    old, new = (
        show(value) if value and _is_shown(change) else "" for value in (change.old, change.new)
    )
    match change.action:
        case "added":
            return f"+ {label}: {new}"
        case "removed":
            return f"- {label}: {old}"
        case "changed":
            return f"~ {label}: {old} → {new}"
        case "moved" if change.target:
            return f"~ {old} moved from {label} to {change.target.label}"
        case "renamed" if change.target:
            return f"~ {label} renamed to {change.target.label}"
        case "converted" if change.old and change.new:
            return f"~ {label} turned from {_type(change.old)} into {_type(change.new)}"
        case "created" if change.new:
            return f"+ {label}: a new {_type(change.new)}"
        case "deleted" if change.old:
            return f"- {label}: the {_type(change.old)} itself"
    return f"~ {label} {change.action}"


def _is_shown(change: Change) -> bool:
    return change.action not in ("created", "deleted", "renamed")


def describe_text(change: TextChange) -> str:
    sign = _SIGNS.get(change.action, "~")
    if change.what == "import":
        return f"{sign} {change.title}"
    if change.what == "comment":
        where = "" if change.owner == ENTRY else f" on {change.owner}"
        return f"{sign} comment{where}: {change.title}"
    if change.what == "instruction":
        return f"{sign} instruction: {change.title}"
    return f"{sign} {change.what} {change.title}" + (f" {change.action}" if sign == "~" else "")
