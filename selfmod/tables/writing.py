"""A collection as CSV, TSV, JSON or JSON Lines."""

import json
import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from datetime import timedelta

from selfmod.errors import SelfmodError
from selfmod.models.interface import Progress
from selfmod.source.values import MAPPINGS, SEQUENCES, Value
from selfmod.tables.dates import duration_text
from selfmod.tables.shape import NUMBERS
from selfmod.tables.table import marked, matching
from selfmod.text import inert

_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_NEEDS_QUOTES = re.compile(r'[,;|\t"\r\n]|^ID|^sep=')  # Excel takes a file from ID on for SYLK
_UNWRITABLE = re.compile("[\0\ud800-\udfff]")
_NOT_PLAIN = re.compile(r"[^\0-\x7e]")
_string = json.JSONEncoder(ensure_ascii=False).encode


def written(name: str, value: Value, format: str) -> Generator[Progress, None, str]:
    if format == "json":
        lines = _json_entries(value)
    elif format == "jsonl":
        lines = map(_json, _entries(value) if value.kind in MAPPINGS else value.items)
    else:
        lines = _delimited(name, value, "\t" if format == "tsv" else ",")
    done: list[str] = []
    for line in lines:
        if len(done) % 2_000 == 0:
            yield Progress("Writing the rows", len(done), len(value.items))
        done.append(line)
    if format == "json":
        opening, closing = "{}" if value.kind in MAPPINGS else "[]"
        body = "\n  " + ",\n  ".join(done) + "\n" if done else ""
        return f"{opening}{body}{closing}\n"
    return "".join(line + ("\n" if format == "jsonl" else "\r\n") for line in done)


def _json_entries(value: Value) -> Iterator[str]:
    if value.kind not in MAPPINGS:
        return map(_json, value.items)
    labels = [_label(value, key) for key in value.keys]
    if len(set(labels)) < len(labels):
        twice = Counter(labels).most_common(1)[0][0]
        raise SelfmodError(
            f"Two keys of one dict would both be {_json_string(twice)} in JSON, and a reader "
            "would keep only one. Give the keys one type, and export it again."
        )
    pairs = zip(labels, value.items, strict=True)
    return (f"{_json_string(label)}: {_json(item)}" for label, item in pairs)


def _json(value: Value) -> str:
    """By hand, since `json` cannot write a Decimal as a number with its digits intact."""
    if value.is_collection:
        opening, closing = "{}" if value.kind in MAPPINGS else "[]"
        return f"{opening}{', '.join(_json_entries(value))}{closing}"
    if value.kind == "None":
        return "null"
    return _text(value) if value.kind == "bool" or _is_number(value) else _json_string(_text(value))


def _json_string(text: str) -> str:
    """What a terminal would act on, or UTF-8 cannot hold, is escaped."""
    return _NOT_PLAIN.sub(_escaped_if_active, _string(text))


def _escaped_if_active(found: re.Match[str]) -> str:
    return found[0] if inert(found[0]) == found[0] else f"\\u{ord(found[0]):04x}"


def _is_number(value: Value) -> bool:
    return value.kind in NUMBERS and bool(_NUMBER.fullmatch(value.text))


def _label(holder: Value, key: Value) -> str:
    return key.text.removeprefix(".") if holder.kind == "record" else _text(key)


def _text(value: Value) -> str:
    match value.kind:
        case "str":
            return value.text
        case "None":
            return ""
        case "bool":
            return value.text.lower()
        case "member":
            return value.text.partition(".")[2]
        case "datetime" | "time":
            stamp, _, zone = value.text.partition(" ")
            return f"{stamp}[{zone}]" if zone else stamp
        case "timedelta":
            return duration_text(timedelta(*map(int, value.text.split())))
    return _json(value) if value.is_collection else value.text


def _entries(mapping: Value) -> Iterator[Value]:
    names = Value("str", "key"), Value("str", "value")
    return (
        Value("dict", "", pair, names) for pair in zip(mapping.keys, mapping.items, strict=True)
    )


def _delimited(name: str, value: Value, delimiter: str) -> Iterator[str]:
    if not value.items:
        return
    is_mapping = value.kind in MAPPINGS
    header, rows = _grid("value" if is_mapping else name, value.items)
    if is_mapping:
        header = [f"{name} key" if matching("key", header) else "key", *header]
        rows = ([key, *row] for key, row in zip(value.keys, rows, strict=True))
    yield delimiter.join(_cell(Value("str", each)) for each in header)
    for number, row in enumerate(rows, 1):
        cells = [_cell(each) for each in row]
        if not any(cells) and Value("str") in row:
            cells[row.index(Value("str"))] = "'"  # an empty row would not be read back
        line = delimiter.join(cells)
        if _UNWRITABLE.search(line):
            raise SelfmodError(
                f"Row {number:,} of `{name}` has a character that a table cannot hold. "
                "Export it as JSON."
            )
        yield line


def _grid(name: str, items: tuple[Value, ...]) -> tuple[list[str], Iterable[list[Value]]]:
    """Records and tuples are spread over columns. Anything else takes one."""
    is_named = all(item.kind in MAPPINGS for item in items)
    labels = {key: _label(item, key) for item in items for key in item.keys} if is_named else {}
    if labels and all(key.kind == "str" for key in labels):
        absent = Value("None")
        rows = (
            [entries.get(key, absent) for key in labels] for entries in map(Value.entries, items)
        )
        return list(labels.values()), rows
    width = len(items[0].items)
    if width > 1 and all(item.kind in SEQUENCES and len(item.items) == width for item in items):
        return [f"column {at + 1}" for at in range(width)], (list(item.items) for item in items)
    return [name], ([item] for item in items)


def _cell(value: Value) -> str:
    if _is_number(value):
        return value.text
    text = marked(_text(value))
    if value.kind == "datetime":
        text = text.replace("T", " ", 1)  # or a spreadsheet takes it for text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
