"""A program's data as ordinary Python values, made without running any of it."""

from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from selfmod.source.values import Value

_SCALARS: dict[str, Callable[[str], object]] = {
    "None": lambda text: None,
    "bool": lambda text: text == "True",
    "int": int,
    "float": float,
    "complex": complex,
    "Decimal": Decimal,
    "str": str,
    "member": str,
    "source": str,
    "bytes": bytes.fromhex,
    "date": date.fromisoformat,
    "timedelta": lambda text: timedelta(*map(int, text.split())),
}


def plain(value: Value, hashable: bool = False) -> Any:
    """A record is a dict, or the tuple of its values where a dict cannot be: in a set or a key."""
    if value.kind in ("datetime", "time"):
        return _moment(value)
    if not value.is_collection:
        return _SCALARS[value.kind](value.text)
    if value.kind in ("set", "frozenset"):
        members = {plain(item, hashable=True) for item in value.items}
        return members if value.kind == "set" and not hashable else frozenset(members)
    items = [plain(item, hashable) for item in value.items]
    if hashable or value.kind == "tuple":
        return tuple(items)
    if value.kind == "record":
        return dict(zip((key.text.removeprefix(".") for key in value.keys), items, strict=True))
    if value.kind == "dict":
        return dict(zip((plain(key, hashable=True) for key in value.keys), items, strict=True))
    return items


def _moment(value: Value) -> datetime | time:
    stamp, _, zone = value.text.partition(" ")
    moment = (
        datetime.fromisoformat(stamp) if value.kind == "datetime" else time.fromisoformat(stamp)
    )
    if not zone:
        return moment
    zoned = moment.replace(tzinfo=ZoneInfo(zone))
    # In the hour that a clock repeats, only the offset tells which of the two is meant.
    return zoned if zoned.utcoffset() == moment.utcoffset() else zoned.replace(fold=1)
