"""Changes to data as a terminal shows them: records in tables, and migrations as rules."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from rich.text import Text

from selfmod.source.diff.facts import Change, Place
from selfmod.source.diff.summary import describe, describe_facts, unified
from selfmod.source.values import Value, quote, show
from selfmod.text import count, inert
from selfmod.ui.terminal.markdown import grid, hang, wrap
from selfmod.ui.terminal.values import MOST_COLUMNS, plain, told_apart

_MOST_ROWS = 30  # of one kind of change to one collection, or of one side of a text
_SAMPLE = 3
_LONG = 200  # characters that are still read at a glance
_LONGEST = 800  # characters shown of one value or line
_SIGNS = {"added": "+", "removed": "-"}
_COLOURS = {"+": "green", "-": "red", "~": "yellow"}
_UNFILLED = "None", '""', "[]", "{}"
_DIFF = "(d shows the diff)"


def render(facts: Sequence[Change], width: int) -> Iterator[Text]:
    """The lines that show these changes, none wider than `width`."""
    carried = _carried_over(facts)
    for (source, target), size in Counter(carried.values()).items():
        yield from _line(f"~ {source}: {count(size, 'record')} moved to {target}, as below", width)
    others = (change for at, change in enumerate(facts) if at not in carried)
    for changes in _grouped(others, lambda change: change.place.name):
        rest: list[Change] = []
        for group in _grouped(changes, _kind):
            if rule := _rule(group):
                yield from _migration(rule, group, width)
            else:
                rest += group
        for group in _grouped(rest, _section):
            is_table = _collection(group[0]) and (len(group) > 1 or _whole(group[0]))
            yield from _records(group, width) if is_table else _lines(group, width)


def _carried_over(facts: Sequence[Change]) -> dict[int, tuple[str, str]]:
    """From where to where each removed record went, if it came back whole with more fields."""
    gone: defaultdict[Hashable, list[int]] = defaultdict(list)
    shapes: dict[tuple[Value, ...], None] = {}
    for at, change in enumerate(facts):
        if change.action == "removed" and (record := _whole(change)):
            gone[change.key, record.keys, record.items].append(at)
            shapes[record.keys] = None
    carried = {}
    for change in facts:
        if change.action == "added" and (record := _whole(change)):
            fields = record.entries()
            for keys in islice(shapes, _MOST_ROWS):
                places = gone.get((change.key, keys, tuple(map(fields.get, keys))))
                if places and (source := _collection(facts[places[-1]])) != _collection(change):
                    carried[places.pop()] = source, _collection(change)
                    break
    return carried


def _grouped(changes: Iterable[Change], key: Callable[[Change], Hashable]) -> list[list[Change]]:
    groups: defaultdict[Hashable, list[Change]] = defaultdict(list)
    for change in changes:
        groups[key(change)].append(change)
    return list(groups.values())


def _kind(change: Change) -> Hashable:
    types = change.old and change.new and (change.old.kind, change.new.kind)
    return change.action, change.place.pattern, change.target and change.target.pattern, types


def _section(change: Change) -> Hashable:
    """A key that is equal for changes that share a table, or a run of lines."""
    moved = change.action == "moved" and change.target and change.target.holder
    return _collection(change) or change.action in ("created", "deleted"), moved and moved.label


def _whole(change: Change) -> Value | None:
    """The record, if a whole one came, went or moved."""
    value = change.old or change.new
    is_whole = change.action in ("added", "removed", "moved") and change.place.holder
    return value if is_whole and value and 0 < len(value.keys) <= MOST_COLUMNS else None


def _record(inner: Place) -> Place | None:
    """The record that a place lies within, if any."""
    place = inner.holder
    while place and not place.pattern.endswith("[*]"):
        place = place.holder
    return place


def _collection(change: Change) -> str:
    """The label of the collection in whose table the change is a row, if it is one."""
    record = change.place if _whole(change) else None
    if not record and change.action in ("added", "removed", "changed") and not _is_long(change):
        record = _record(change.place)
    return record.holder.label if record and record.holder else ""


def _is_long(change: Change) -> bool:
    values = [value for value in (change.old, change.new) if value]
    return any(len(plain(value)) > _LONG or "\n" in value.text for value in values)


def _title(record: Place) -> str:
    """A record's name: `Call Bo, 2025-01-05` for the label `todos ("Call Bo", 2025-01-05)`."""
    title = record.label.removeprefix(record.holder.label if record.holder else "")
    return _unquoted(title.strip()[1:-1] if title[-1:] in (")", "]") else title.lstrip("."))


def _label(place: Place) -> str:
    record = _record(place)
    if not (record and record.holder):
        return place.label
    return f"{record.holder.label} ({_title(record)}) {_field(place, record)}".rstrip()


def _field(place: Place, record: Place) -> str:
    steps = place.label.removeprefix(record.label)
    return re.sub(r'\["(\w+)"\]', r".\1", steps).lstrip(". ")


def _unquoted(label: str) -> str:
    def bare(found: re.Match[str]) -> str:
        return found[0] if "\\" in found[0] else plain(Value("str", found[0][1:-1]))

    return re.sub(r'"(?:[^"\\]|\\.)*"' r"|'(?:[^'\\]|\\.)*'", bare, label)


def _rule(group: list[Change]) -> str:
    """What happened to one field of many records, if that was a change to their shape."""
    first, size = group[0], len(group)
    old, new, record = first.old, first.new, _record(first.place)
    records, star, field = first.place.pattern.rpartition("[*]")
    is_all = size == first.place.among
    if not star or size < (2 if is_all else _SAMPLE + 1):
        return ""
    which = f"{'all ' * is_all}{size:,} records"
    if first.action == "converted" and not field and old and new:
        return f"~ {records}: {which} turned from {_type(old)} into {_type(new)}"
    if first.action == "changed" and not field and old and new and new.keys and not old.keys:
        return f"~ {records}: {'all ' * is_all}{size:,} items turned from {old.kind} into records"
    if not (field and record):
        return ""
    field = _field(first.place, record)
    match first.action:
        case "added" if new:
            alike = not _is_long(first) and all(change.new == new for change in group)
            return f"+ {records}: field {field}{f' = {plain(new)}' * alike} added to {which}"
        case "removed":
            return f"- {records}: field {field} removed from {which}"
        case "renamed" if first.target:
            name = _field(first.target, _record(first.target) or record)
            return f"~ {records}: field {field} renamed to {name} in {which}"
        case "changed" if old and new and len({old.kind, new.kind} - {"None"}) == 2:
            return f"~ {records}: field {field} turned from {old.kind} into {new.kind} in {which}"
        case "changed" if old and new and not _is_long(first) and _are_alike(group):
            return f"~ {records}: field {field} changed in {which}"
    return ""


def _are_alike(group: list[Change]) -> bool:
    return len({(change.old, change.new) for change in group}) == 1


def _type(value: Value) -> str:
    return value.text or value.kind


def _migration(rule: str, group: list[Change], width: int) -> Iterator[Text]:
    yield from _line(rule, width)
    if group[0].action == "converted":
        return
    unlike = [alike[0] for alike in _grouped(group, lambda change: (change.old, change.new))]
    sample = unlike[:_SAMPLE] if len(unlike) > 1 else group[:2]
    for change in sample:
        values = f": {_values(change)}" if change.old or change.new else ""
        title = _title(_record(change.place) or change.place)
        yield from _line(f"    {title}{values}" if title else f"    {_values(change)}", width)
    if more := len(group) - len(sample):
        yield from _line(f"    … and {more:,} more {_DIFF}", width)


def _records(changes: list[Change], width: int) -> Iterator[Text]:
    label, target = _collection(changes[0]), changes[0].target
    whole = _grouped(filter(_whole, changes), lambda change: change.action)
    edits = _grouped(
        (change for change in changes if not _whole(change)), lambda change: _record(change.place)
    )
    counts = [f"{len(group):,} {group[0].action}" for group in whole]
    counts += [f"{len(edits):,} changed"] * bool(edits)
    where = f" to {target.holder.label}" if target and target.holder else ""
    yield from _line(f"{label}: {', '.join(counts)}{where}", width, "bold")
    if whole:
        yield from _table([change for group in whole for change in group[:_MOST_ROWS]], width)
    for group in whole:
        yield from _left_out(group, width)
    yield from _edits(edits[:_MOST_ROWS], width)
    if hidden := [change for edit in edits[_MOST_ROWS:] for change in edit]:
        removed = sum(change.action == "removed" for change in hidden)
        losses = f", with {count(removed, 'value')} removed" * bool(removed)
        yield from _line(f"~ … and {len(edits) - _MOST_ROWS:,} more changed{losses} {_DIFF}", width)


def _table(changes: list[Change], width: int) -> Iterator[Text]:
    wholes = [record for record in map(_whole, changes) if record]
    records, fields = [record.entries() for record in wholes], _columns(wholes)
    columns = [
        [name, *_cells([record.get(field) for record in records])]
        for field, name in zip(fields, _cells(fields), strict=True)
    ]
    if any(change.key for change in changes):
        columns.insert(0, ["", *_cells([change.key for change in changes])])
    shared: list[list[str]] = []
    if len(changes) > 2 and sum(max(map(len, column)) + 2 for column in columns) > width:
        shared = [column for column in columns[1:] if len(set(column[1:])) == 1]
    rows = zip(
        *(column for column in columns if not any(column is one for one in shared)), strict=True
    )
    cells = [
        [Text(inert(cell), "" if at else "dim") for cell in row] for at, row in enumerate(rows)
    ]
    signs = [" ", *(_SIGNS.get(change.action, "~") for change in changes)]
    for sign, lines in zip(signs, grid(cells, width - 2), strict=True):
        yield from _signed(sign, lines) if lines else ()
    if shared:
        yield from _line(f"  each with {' · '.join(': '.join(one[:2]) for one in shared)}", width)


def _columns(records: list[Value]) -> list[Value]:
    """The records' fields, less those of a class that none of them fills. A dict keeps its keys."""
    fields = list(dict.fromkeys(field for record in records for field in record.keys))
    filled = {
        field
        for record in records
        for field, value in record.entries().items()
        if record.kind != "record" or show(value) not in _UNFILLED
    }
    return [field for field in fields if field in filled] or fields


def _edits(edits: list[list[Change]], width: int) -> Iterator[Text]:
    records = [_record(edit[0].place) or edit[0].place for edit in edits]
    titles = Counter(map(_title, records))
    rows = []
    for record, edit in zip(records, edits, strict=True):
        title = _title(record)
        title += f" ({record.path})" * (titles[title] > 1)
        for at, values in enumerate(_shown(edit[:_MOST_ROWS])):
            change = edit[at]
            field = f"{_SIGNS.get(change.action, '')} {_field(change.place, record)}".strip()
            colon = ":" * (field not in _SIGNS.values() and bool(field))
            rows.append(["" if at else title, f"{field}{colon} {values}".lstrip()])
        for rest in _grouped(edit[_MOST_ROWS:], lambda change: change.action):
            rows.append(["", f"… and {len(rest):,} more {rest[0].action} {_DIFF}"])
    cells = [[Text(inert(cell)) for cell in row] for row in [["", ""], *rows]]
    for (title, _), lines in zip(rows, grid(cells, width - 2)[1:], strict=True):
        yield from _signed("~" if title else " ", lines, "~")


def _lines(changes: list[Change], width: int) -> Iterator[Text]:
    groups = _grouped(changes, lambda change: (change.action, change.place.pattern))
    shown = [change for group in groups for change in group[:_MOST_ROWS]]
    cells = dict(zip(shown, _shown(shown), strict=True))
    for group in groups:
        for change in group[:_MOST_ROWS]:
            for line in _describe(change, cells[change]):
                yield from _line(line, width)
        yield from _left_out(group, width)


def _describe(change: Change, value: str) -> Iterator[str]:
    sign, label = _SIGNS.get(change.action, "~"), _label(change.place)
    texts = [value for value in (change.old, change.new) if value]
    if change.action == "moved" and change.target:
        yield f"~ {value} moved from {label} to {_label(change.target)}"
    elif change.action not in ("added", "removed", "changed"):
        yield describe(change)
    elif all(text.kind == "str" for text in texts) and any("\n" in text.text for text in texts):
        yield from _changed_lines(change)
    elif change.action == "changed" and _is_long(change):
        yield from describe_facts([replace(change, place=change.place._replace(label=label))])
    else:
        yield f"{sign} {label}: {value}"


def _changed_lines(change: Change) -> Iterator[str]:
    old, new = (value.text if value else "" for value in (change.old, change.new))
    sizes = (
        count(len(value.text.splitlines()), "line") for value in (change.old, change.new) if value
    )
    yield f"{_SIGNS.get(change.action, '~')} {_label(change.place)}: a text of {' → '.join(sizes)}"
    seen: Counter[str] = Counter()
    for line in unified(old, new):
        sign, text = line[0], line[1:]
        seen[sign] += 1
        if sign in "+-" and seen[sign] <= _MOST_ROWS:
            is_clear = text.isprintable() and text == text.rstrip()
            yield f"{sign}   {_cut(text if is_clear else quote(text))}"
    for action, sign in _SIGNS.items():
        if seen[sign] > _MOST_ROWS:
            yield f"{sign}   … and {count(seen[sign] - _MOST_ROWS, 'more line')} {action} {_DIFF}"
    if not (seen["+"] or seen["-"]):
        yield f"    only the order of its lines or its last line break differs {_DIFF}"


def _values(change: Change) -> str:
    values = [value for value in (change.old, change.new) if value]
    shown = [plain(value) for value in values]
    if len({value.kind for value in values} - {"None"}) == 2:
        shown = [quote(one.text) if one.kind == "str" else plain(one, True) for one in values]
    if len({value.kind for value in values}) == 1 or len(set(shown)) == 1:
        shown = told_apart(values)
    return " → ".join(map(_cut, shown))


def _shown(changes: list[Change]) -> list[str]:
    """The values of each change, such that one that went never looks like another that came."""
    cells = _cells(
        [None if change.new and change.old else change.old or change.new for change in changes]
    )
    return [cell or _values(change) for change, cell in zip(changes, cells, strict=True)]


def _cells(values: Sequence[Value | None]) -> list[str]:
    shown = iter(told_apart([value for value in values if value]))
    return [_cut(next(shown)) if value else "" for value in values]


def _cut(text: str) -> str:
    more = len(text) - _LONGEST
    return f"{text[:_LONGEST]}… and {more:,} more characters {_DIFF}" if more > _LONG else text


def _left_out(group: list[Change], width: int) -> Iterator[Text]:
    if (more := len(group) - _MOST_ROWS) > 0:
        action = group[0].action
        yield from _line(f"{_SIGNS.get(action, '~')} … and {more:,} more {action} {_DIFF}", width)


def _line(line: str, width: int, style: str = "") -> Iterator[Text]:
    """One line, wrapped so that no later row starts where a sign would."""
    lead = found[0] if (found := re.match(r"[-+~ ](   | )", line)) else ""
    style = style or _COLOURS.get(lead[:1], "")
    rows = wrap(Text(inert(line[len(lead) :]), style), width - (len(lead) or 2), fold=True)
    return hang(rows, Text(lead, style), Text(" " * (len(lead) or 2)))


def _signed(sign: str, lines: list[Text], like: str = "") -> Iterator[Text]:
    for line in hang(lines, Text(f"{sign} ")):
        line.stylize_before(_COLOURS.get(like or sign, ""))
        yield line
