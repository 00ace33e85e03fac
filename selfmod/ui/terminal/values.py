"""The program's data, as tables of plain values."""

import re
from collections import Counter
from collections.abc import Sequence
from unicodedata import normalize

from selfmod.source.values import Data, Value, quote, show
from selfmod.text import count, one_line
from selfmod.ui.chat.screen import Screen

_LATEST = 15
_MOST_COLUMNS = 20


def show_overview(screen: Screen, data: Data) -> None:
    """The latest of each collection."""
    collections = [name for name, value in data.items() if value.is_collection]
    if lone := [[name, _cell(data[name])] for name in data if name not in collections]:
        screen.table([["", ""], *lone])
    for at, name in enumerate(collections):
        if at or lone:
            screen.say("")
        show_collection(screen, name, data[name], _LATEST)
    if not data:
        screen.say("The program has no data yet.")


def show_collection(screen: Screen, name: str, value: Value, latest: int = 0) -> None:
    if not value.is_collection:
        screen.say(f"{name}  {_cell(value)}")
        return
    screen.say(f"{name} ({count(len(value.items), 'item') if value.items else 'empty'})", "bold")
    if value.items:
        screen.table(_rows(value.keys[-latest:], value.items[-latest:]))
    if 0 < latest < len(value.items):
        screen.say(f"These are the last {latest}. `/data {name}` shows all.", "faint")


def _rows(keys: tuple[Value, ...], items: tuple[Value, ...]) -> list[list[str]]:
    fields = list(dict.fromkeys(key for item in items for key in item.keys))
    if all(item.keys for item in items) and len(fields) <= _MOST_COLUMNS:
        entries = (item.entries() for item in items)
        rows = [[_cell(each[key]) if key in each else "" for key in fields] for each in entries]
        rows.insert(0, [_cell(key) for key in fields])
    else:
        rows = [[""], *([_cell(item)] for item in items)]
    if not keys:
        return rows
    return [[label, *row] for label, row in zip(["", *map(_cell, keys)], rows, strict=True)]


def _cell(value: Value) -> str:
    if value.kind == "None" or (value.is_collection and not value.items):
        return ""
    return value.text if value.kind == "str" else plain(value)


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
