"""Reading and writing JSON and JSON Lines."""

import json
import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from datetime import timedelta
from decimal import Decimal

from selfmod.errors import SelfmodError
from selfmod.models.interface import Progress
from selfmod.source.values import MAPPINGS, Value
from selfmod.tables.dates import duration_text
from selfmod.tables.input_file import InputFile
from selfmod.tables.reading import Reading
from selfmod.tables.shape import NUMBERS
from selfmod.tables.table import (
    Cell,
    Destination,
    Remarks,
    Table,
    listed,
    matching,
    quoted,
    require_few_enough,
)
from selfmod.text import inert

_SPACE = re.compile(r"\s*")
_SEPARATOR = re.compile(r"\s*,?\s*")

_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_NOT_PLAIN = re.compile(r"[^\0-\x7e]")
_encode_string = json.JSONEncoder(ensure_ascii=False).encode


def read_json(
    file: InputFile, into: Destination, reading: Reading, remarks: Remarks, *, is_lines: bool
) -> Generator[Progress, None, Table]:
    """The rows of JSON or JSON Lines. Either is read, whichever `is_lines` expects."""
    text = file.table_text(remarks)
    if comments := re.match(r"(\s*//.*)+", text):
        text = "\n" * comments[0].count("\n") + text[comments.end() :]
    is_array = text.lstrip().startswith("[") and not (is_lines and _is_array_a_line(text))
    rows: list[Cell] = []
    lines, total = [], text.count("\n")
    for line, row in _values(text, is_array):
        rows.append(row)
        lines.append(line)
        if len(rows) % 2_000 == 0:
            require_few_enough(len(rows))
            yield Progress("Reading", line, total)
    table = Table(rows, lines if is_lines or total > 1 else ())
    if not (is_array or is_lines) and len(rows) == 1 and isinstance(rows[0], dict):
        has_its_fields = into.fields and all(matching(key, into.fields) for key in rows[0])
        if into.kind == "dict" or not has_its_fields:
            table = _of_object(rows[0], into.kind, remarks)
    require_few_enough(len(table.rows))
    return table


def _is_array_a_line(text: str) -> bool:
    """Whether each line is an array, rather than the file one array of records."""
    line, _, rest = text.strip().partition("\n")
    first = nested_in(line)
    return first is not None and bool(rest or not re.match(r"\[\s*\{", line))


def _values(text: str, is_array: bool) -> Iterator[tuple[int, Cell]]:
    """Each row with its line, which is why they are decoded one at a time."""
    at = _past(_SPACE, text, text.index("[") + 1 if is_array else 0)
    line, counted = 1, 0
    while at < len(text) and not (is_array and text[at] == "]"):
        line, counted = line + text.count("\n", counted, at), at
        try:
            value, end = _DECODER.raw_decode(text, at)
        except json.JSONDecodeError as error:
            raise _malformed(text, error.pos, error.msg.removesuffix(" at")) from error
        except ValueError as error:
            raise _malformed(text, at, str(error).partition(";")[0]) from error
        except (ArithmeticError, RecursionError) as error:
            raise _malformed(text, at, "a number or the nesting is beyond all bounds") from error
        yield line, value
        at = _past(_SEPARATOR, text, end)
        if is_array and "," not in text[end:at] and text[at : at + 1] != "]":
            raise _malformed(text, at, "expecting , or ]")
        if not is_array and text[at : at + 1] not in "[{" and "\n" not in text[end:at]:
            raise _malformed(text, at, "expecting one value a line")
    if is_array and text[at:].strip() != "]":
        raise _malformed(text, at, "expecting the file to end with one ]")


def _past(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at


def _malformed(text: str, at: int, cause: str) -> SelfmodError:
    line = text.count("\n", 0, at) + 1
    rest = text[at : at + 40].partition("\n")[0].strip()
    where = f"at {quoted(rest)}" if rest else "at its end"
    return SelfmodError(f"Line {line:,} is not JSON, {where}: {cause[:1].lower()}{cause[1:]}.")


def _of_object(entries: dict[str, Cell], kind: str | None, remarks: Remarks) -> Table:
    """The rows of a lone object: those that it wraps, or its entries, or itself as one record."""
    arrays = {key: cell for key, cell in entries.items() if isinstance(cell, list)}
    tables = [key for key, cells in arrays.items() if cells and isinstance(cells[0], dict)]
    if kind not in ("dict", None) and len(entries) == 1:
        tables = list(arrays)
    if kind != "dict" and len(tables) == 1:
        others = [key for key in entries if key not in tables]
        without = f", without {listed(others)}" if others else ""
        say = remarks.loss if any(arrays.get(key) for key in others) else remarks.note
        say(f"The rows are those under `{tables[0]}`{without}.")
        return Table(arrays[tables[0]])
    if kind in ("dict", None):
        rows: list[Cell] = [{"key": key, "value": cell} for key, cell in entries.items()]
        return Table(rows, is_mapping=True)
    return Table([entries])


def nested_in(text: str) -> list[Cell] | dict[str, Cell] | None:
    """The array or object that a cell's text holds, if it holds one."""
    try:
        return _DECODER.decode(text) if text[:1] in "[{" else None
    except (ValueError, ArithmeticError, RecursionError):
        return None


def _without_repeated_keys(pairs: list[tuple[str, Cell]]) -> dict[str, Cell]:
    entries = dict(pairs)
    if len(entries) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"an object has the key {quoted(key)} twice")
    return entries


_DECODER = json.JSONDecoder(
    parse_float=Decimal, object_pairs_hook=_without_repeated_keys, strict=False
)


def write_json(name: str, collection: Value) -> Iterator[str]:
    """An array or an object, with a line for each item."""
    opening, closing = "{}" if collection.kind in MAPPINGS else "[]"
    for at, entry in enumerate(_json_entries(collection)):
        yield f"{',' if at else opening}\n  {entry}"
    yield f"\n{closing}\n" if collection.items else f"{opening}{closing}\n"


def write_json_lines(name: str, collection: Value) -> Iterator[str]:
    """A line for each item. A dict's entries become objects with a `key` and a `value`."""
    items: Iterable[Value] = collection.items
    if collection.kind in MAPPINGS:
        names = Value("str", "key"), Value("str", "value")
        items = (
            Value("dict", "", pair, names) for pair in zip(collection.keys, items, strict=True)
        )
    return (f"{_json(item)}\n" for item in items)


def cell_text(value: Value) -> str:
    """A value as the text of one cell, in any format. A collection is JSON."""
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


def key_text(holder: Value, key: Value) -> str:
    """A key of this dict or record, as the name of a column or a member."""
    return key.text.removeprefix(".") if holder.kind == "record" else cell_text(key)


def is_number(value: Value) -> bool:
    """Whether a value is a number that JSON can hold: not NaN or infinity."""
    return value.kind in NUMBERS and bool(_NUMBER.fullmatch(value.text))


def _json_entries(value: Value) -> Iterator[str]:
    if value.kind not in MAPPINGS:
        return map(_json, value.items)
    labels = [key_text(value, key) for key in value.keys]
    if len(set(labels)) < len(labels):
        twice = Counter(labels).most_common(1)[0][0]
        raise SelfmodError(
            f"Two keys of one dict would both be {_json_string(twice)} in JSON, and a reader "
            "would keep only one. Give the keys one type, and export it again."
        )
    pairs = zip(labels, value.items, strict=True)
    return (f"{_json_string(label)}: {_json(item)}" for label, item in pairs)


def _json(value: Value) -> str:
    """A value as JSON. Written by hand, since `json` cannot keep a Decimal's digits intact."""
    if value.is_collection:
        opening, closing = "{}" if value.kind in MAPPINGS else "[]"
        return f"{opening}{', '.join(_json_entries(value))}{closing}"
    if value.kind == "None":
        return "null"
    return (
        cell_text(value)
        if value.kind == "bool" or is_number(value)
        else _json_string(cell_text(value))
    )


def _json_string(text: str) -> str:
    """A JSON string, with escapes for what a terminal would act on or UTF-8 cannot hold."""
    return _NOT_PLAIN.sub(_escaped_if_active, _encode_string(text))


def _escaped_if_active(found: re.Match[str]) -> str:
    return found[0] if inert(found[0]) == found[0] else f"\\u{ord(found[0]):04x}"
