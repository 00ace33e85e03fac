"""Changes to facts and code, as the lines that the user reads before approving them.

    + groceries: "eggs"
    ~ rent: 900 → 950
    + runs: field "shoes" = None added to all 40 records
    - command count

Many changes of one kind are counted and not listed; `is_complete` tells whether any were.
"""

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from selfmod.source.diff.code import TextChange
from selfmod.source.diff.facts import Change, shared_ends
from selfmod.source.syntax.outline import ENTRY
from selfmod.source.values import quote, show
from selfmod.text import count

_CONTEXT_LINES = 3
_DIFFLIB_LINES = 2_000  # it takes quadratic time
_MOST_LINES = 30  # of one kind of change to one collection, or of one text
_MOST_TEXT_CHANGES = 200
_ONE_LINE = 200  # characters of a text that are still read at a glance
_CONTEXT = 30  # characters on each side of a change within a long line
_SIGNS = {"added": "+", "removed": "-"}


def describe_facts(changes: Sequence[Change]) -> Iterator[str]:
    """The lines for changes to data, with those of one kind to one collection together."""
    for group in _groups(changes):
        if line := _for_all_records(group):
            yield line
            continue
        for change in group[:_MOST_LINES]:
            if _is_to_a_long_text(change):
                yield from _describe_long_text(change)
            else:
                yield describe(change)
        if (more := len(group) - _MOST_LINES) > 0:
            action, collection = group[0].action, group[0].place.pattern.removesuffix("[*]")
            yield f"{_SIGNS.get(action, '~')} {collection}: and {more:,} more {action}"


def describe(change: Change) -> str:
    """The line for one change to data."""
    label = change.place.label
    has_values = change.action not in ("created", "deleted", "renamed")
    old, new = (show(value) if value and has_values else "" for value in (change.old, change.new))
    match change.action:
        case "added":
            return f"+ {label}: {new}"
        case "removed":
            return f"- {label}: {old}"
        case "changed" if _is_a_long_conversion(change):
            return f"~ {label}: {_opening_of(old)} → {_opening_of(new)}"
        case "changed":
            return f"~ {label}: {old} → {new}"
        case "moved" if change.target:
            return f"~ {old} moved from {label} to {change.target.label}"
        case "renamed" if change.target:
            return f"~ {label} renamed to {change.target.label}"
        case "converted" if change.old and change.new:
            return f"~ {label} turned from {change.old.type_name} into {change.new.type_name}"
        case "created" if change.new:
            return f"+ {label}: a new {change.new.type_name}"
        case "deleted" if change.old:
            return f"- {label}: the {change.old.type_name} itself"
    return f"~ {label} {change.action}"


def describe_texts(changes: Sequence[TextChange]) -> Iterator[str]:
    """The lines for changes to code, instructions and comments.

    A comment in new code is left to the code, which is shown whole.
    """
    in_code = {change.owner for change in changes if change.is_code and change.source}
    lines = [
        describe_text(change)
        for change in changes
        if not (change.what == "comment" and change.action == "added" and change.owner in in_code)
    ]
    yield from lines[:_MOST_TEXT_CHANGES]
    if (more := len(lines) - _MOST_TEXT_CHANGES) > 0:
        yield f"~ and {more:,} more changes to code and comments"


def describe_text(change: TextChange) -> str:
    """The line for one change to code, an instruction or a comment."""
    sign = _SIGNS.get(change.action, "~")
    if change.what == "import":
        return f"{sign} {change.title}"
    if change.what == "comment":
        where = "" if change.owner == ENTRY else f" on {change.owner}"
        return f"{sign} comment{where}: {change.title}"
    if change.what == "instruction":
        return f"{sign} instruction: {change.title}"
    return f"{sign} {change.what} {change.title}" + (f" {change.action}" if sign == "~" else "")


def is_complete(facts: Sequence[Change], text: Sequence[TextChange]) -> bool:
    """Whether every change has a line that gives it whole."""
    return (
        len(text) <= _MOST_TEXT_CHANGES
        and not any(len(group) > _MOST_LINES or _for_all_records(group) for group in _groups(facts))
        and not any(map(_is_to_a_long_text, facts))
        and not any(map(_is_a_long_conversion, facts))
    )


def _groups(changes: Sequence[Change]) -> list[list[Change]]:
    groups: defaultdict[tuple[str, str, str], list[Change]] = defaultdict(list)
    for change in changes:
        target = change.target.pattern if change.target else ""
        groups[change.action, change.place.pattern, target].append(change)
    return list(groups.values())


def _for_all_records(group: list[Change]) -> str | None:
    """One line where the same thing happened to one field of every record, or of very many."""
    first = group[0]
    records, star, field = first.place.pattern.rpartition("[*]")
    every = len(group) == first.place.among
    if not star or len(group) < 2 or not (every or len(group) > _MOST_LINES):
        return None
    which = f"all {len(group):,} records" if every else count(len(group), "record")
    if first.action == "converted" and not field and first.old and first.new:
        return f"~ {records}: {which} turned from {first.old.type_name} into {first.new.type_name}"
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
    return step.removeprefix(".").removeprefix("[").removesuffix("]").replace("][", ".")


def _is_to_a_long_text(change: Change) -> bool:
    values = [value for value in (change.old, change.new) if value]
    if change.action not in ("added", "removed", "changed"):
        return False
    return all(value.kind == "str" for value in values) and any(
        len(value.text) > _ONE_LINE and ("\n" in value.text or change.action == "changed")
        for value in values
    )


def _describe_long_text(change: Change) -> Iterator[str]:
    """A long text's size and the lines that differ or, in one long line, the part that does."""
    old, new = (value.text if value else "" for value in (change.old, change.new))
    label = change.place.label
    sizes = [count(len(text.splitlines()), "line") for text in (old, new)]
    if change.action != "changed":
        yield f"{_SIGNS[change.action]} {label}: a text of {sizes[bool(new)]}"
    elif "\n" in old + new:
        yield f"~ {label}: a text of {sizes[0]} → {sizes[1]}"
    else:
        head, tail = (max(size - _CONTEXT, 0) for size in shared_ends(old, new))
        first, second = (_excerpt(text, head, len(text) - tail) for text in (old, new))
        yield f"~ {label}: {first} → {second}"
        return
    lines = list(differing_lines(old, new, None))
    for action in ("removed", "added"):
        side = [line for line in lines if line[0] == _SIGNS[action]]
        yield from side[:_MOST_LINES]
        if (more := len(side) - _MOST_LINES) > 0:
            yield f"{_SIGNS[action]}   and {count(more, 'more line')} {action}"


def _excerpt(text: str, start: int, end: int) -> str:
    more = end - start - 2 * _ONE_LINE
    if more > _ONE_LINE:
        first, last = text[start : start + _ONE_LINE], text[end - _ONE_LINE : end]
        shown = f"{quote(first)} and {more:,} more characters, to {quote(last)}"
    else:
        shown = quote(text[start:end])
    return "…" * (start > 0) + shown + "…" * (end < len(text))


def _is_a_long_conversion(change: Change) -> bool:
    """Whether a long value changes its type, as a text does that becomes a list of its lines."""
    if not (change.action == "changed" and change.old and change.new):
        return False
    is_converted = change.old.kind != change.new.kind
    return is_converted and max(len(show(change.old)), len(show(change.new))) > 10 * _ONE_LINE


def _opening_of(shown: str) -> str:
    more = len(shown) - _ONE_LINE
    return f"{shown[:_ONE_LINE]}… and {more:,} more characters" if more > _ONE_LINE else shown


def differing_lines(old: str, new: str, most: int | None) -> Iterator[str]:
    """The lines that went and came, at most `most` of them and then a count of the rest."""
    hunks = (line for line in unified(old, new) if line[0] in "+-")
    differing = [f"{line[0]}   {line[1:]}" for line in hunks if line[1:].strip()]
    shown = differing[:most]
    yield from shown
    if rest := differing[len(shown) :]:
        removed = sum(line[0] == "-" for line in rest)
        yield f"    and {count(len(rest) - removed, 'line')} more added, {removed:,} removed"


def unified(old_text: str, new_text: str) -> Iterator[str]:
    """A unified diff without its file names. Where much differs, it only lists the lines."""
    old, new = (
        text.removesuffix("\n").split("\n") if text else [] for text in (old_text, new_text)
    )
    head, tail = shared_ends(old, new)
    head, tail = max(head - _CONTEXT_LINES, 0), max(tail - _CONTEXT_LINES, 0)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if len(old) + len(new) > _DIFFLIB_LINES:
        yield f"@@ from line {head + 1}: the lines that differ, order aside @@"
        yield from (f"-{line}" for line in (Counter(old) - Counter(new)).elements())
        yield from (f"+{line}" for line in (Counter(new) - Counter(old)).elements())
        return
    for line in list(difflib.unified_diff(old, new, lineterm="", n=_CONTEXT_LINES))[2:]:
        if line.startswith("@@"):
            line = re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + head), line)
        yield line
