"""A program's data as a person would write it: single values, and collections as rows."""

import re
from collections import Counter
from collections.abc import Sequence
from unicodedata import normalize

from selfmod.source.values import Value, quote, show
from selfmod.text import one_line

MOST_COLUMNS = 20


def plain(value: Value, is_nested: bool = False) -> str:
    """A value as a person would write it. A text has quotes only where they show something."""
    text = value.text
    match value.kind:
        case "str":
            is_clear = text and text.isprintable() and text == one_line(text)
            is_confusing = re.search(r"""^["']|→""", text) or (is_nested and "," in text)
            return text if is_clear and not is_confusing else quote(text)
        case "date" | "Decimal":
            return text
        case "datetime" | "time":
            return re.sub(
                r"^(\S+ )?(\d\d:\d\d):00(?!\.)", r"\1\2", re.sub(r"(?<=\d)T", " ", text, count=1)
            )
        case "timedelta":
            units = re.findall(r"(\w+)s=(-?\d+)", show(value))
            return " ".join(f"{n} {unit}{'s' * (n != '1')}" for unit, n in units) or "0 seconds"
    if not value.items:
        return show(value)
    parts = [plain(item, is_nested=True) for item in value.items]
    if value.keys:
        parts = [f"{plain(key, True)}: {part}" for key, part in zip(value.keys, parts, strict=True)]
    brackets = "({})" if value.keys or value.kind == "tuple" else "[{}]"
    return (brackets if is_nested else "{}").format(", ".join(parts))


def told_apart(values: Sequence[Value]) -> list[str]:
    """Each value plainly, but as Python where it would look like a different one."""
    shown = {value: plain(value) for value in values}
    floats = [value for value in shown if value.kind == "float"]
    if max((len(value.text.partition(".")[2]) for value in floats), default=0) == 2:
        shown |= {value: re.sub(r"\.\d$", r"\g<0>0", value.text) for value in floats}
    for spell in (show, lambda value: show(value).encode("ascii", "backslashreplace").decode()):
        looks = Counter(normalize("NFKC", text) for text in shown.values())
        shown |= {
            value: spell(value)
            for value, text in shown.items()
            if looks[normalize("NFKC", text)] > 1
        }
    return [shown[value] for value in values]


def table_rows(keys: tuple[Value, ...], items: tuple[Value, ...]) -> list[list[str]]:
    """A collection as a header and a row for each item. Records get a column for each field."""
    fields = list(dict.fromkeys(key for item in items for key in item.keys))
    if all(item.keys for item in items) and len(fields) <= MOST_COLUMNS:
        records = (item.entries() for item in items)
        rows = [
            [cell(record[key]) if key in record else "" for key in fields] for record in records
        ]
        rows.insert(0, [cell(key) for key in fields])
    else:
        rows = [[""], *([cell(item)] for item in items)]
    if not keys:
        return rows
    return [[label, *row] for label, row in zip(["", *map(cell, keys)], rows, strict=True)]


def cell(value: Value) -> str:
    """A value for a table, where nothing is blank and a text has no quotes."""
    if value.kind == "None" or (value.is_collection and not value.items):
        return ""
    return value.text if value.kind == "str" else plain(value)
