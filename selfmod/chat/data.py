"""The program's data, as tables."""

from selfmod.chat.screen import Screen
from selfmod.source.render import show
from selfmod.source.values import Data, Value
from selfmod.text import count

_LATEST = 15
_MOST_COLUMNS = 20
_AS_THEY_READ = ("str", "date", "time", "datetime", "Decimal")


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
    if value.is_collection and not value.keys and not any(item.items for item in value.items):
        return ", ".join(map(_cell, value.items))
    return (
        value.text if value.kind in _AS_THEY_READ else "" if value.kind == "None" else show(value)
    )
