"""Values as Python source."""

import datetime
import keyword
from collections.abc import Callable
from decimal import Decimal

from selfmod.source.ready import VALUE_CLASSES
from selfmod.source.values import Value

WIDTH = 100


class Renderer:
    """`spell` gives this file's name for a class such as `date`.

    Scalars are rebuilt from their parsed parts, so no text from the sandbox becomes source.
    A value that is not what its kind says raises ValueError.
    """

    def __init__(self, spell: Callable[[str], str] = str, unit: str = "    ") -> None:
        self._spell = spell
        self.unit = unit
        self.names: set[str] = set()

    def line(self, value: Value) -> str:
        if not value.is_collection:
            return self._scalar(value)
        opening, closing = self._brackets(value)
        parts = [label + self.line(item) for label, item in self._parts(value)]
        lone = "," if value.kind == "tuple" and len(parts) == 1 else ""
        return f"{opening}{', '.join(parts)}{lone}{closing}"

    def block(self, value: Value, indent: str = "") -> str:
        """One item a line where that reads better. Flat records stay on one line."""
        flat = not any(item.items for item in value.items)
        if not value.items or (flat and indent and value.kind in ("dict", "record", "tuple")):
            return self.line(value)
        if (flat or indent) and len(value.items) < WIDTH:
            line = self.line(value)
            if len(line) <= (WIDTH if indent else WIDTH - 30):
                return line
        opening, closing = self._brackets(value)
        inner = indent + self.unit
        lines = [
            f"{inner}{label}{self.block(item, inner)},\n" for label, item in self._parts(value)
        ]
        return f"{opening}\n{''.join(lines)}{indent}{closing}"

    def label(self, holder: Value, key: Value) -> str:
        return f"{self.line(key)}: " if holder.kind == "dict" else f"{_identifier(key.text)}="

    def _parts(self, value: Value) -> list[tuple[str, Value]]:
        if not value.keys:
            return [("", item) for item in value.items]
        return [
            (self.label(value, key), item)
            for key, item in zip(value.keys, value.items, strict=True)
            if value.kind == "dict" or not key.text.startswith(".")
        ]

    def _brackets(self, value: Value) -> tuple[str, str]:
        match value.kind:
            case "list":
                return "[", "]"
            case "tuple":
                return "(", ")"
            case "record":
                return f"{self._name(_identifier(value.text))}(", ")"
            case "set" | "frozenset" if not value.items:
                return f"{self._name(value.kind)}(", ")"
            case "frozenset":
                return f"{self._name(value.kind)}({{", "})"
        return "{", "}"

    def _name(self, name: str) -> str:
        self.names.add(name)
        return name

    def _class(self, name: str) -> str:
        assert name in VALUE_CLASSES
        return self._name(self._spell(name))

    def _scalar(self, value: Value) -> str:
        text = value.text
        match value.kind:
            case "str":
                return quote(text)
            case "float" if text in ("nan", "inf", "-inf"):
                return f'{self._name("float")}("{text}")'
            case "bytes":
                return repr(bytes.fromhex(text))
            case "complex":
                return f'{self._name("complex")}("{complex(text)}")'
            case "member":
                return self._name(".".join(_identifier(part) for part in text.split(".", 1)))
            case "Decimal":
                return f'{self._class("Decimal")}("{_decimal(text)}")'
            case "date":
                day = datetime.date.fromisoformat(text)
                return f"{self._class('date')}({day.year}, {day.month}, {day.day})"
            case "datetime" | "time":
                return self._moment(value)
            case "timedelta":
                return self._duration(*map(int, text.split()))
        return text

    def _moment(self, value: Value) -> str:
        stamp, _, zone = value.text.partition(" ")
        moment: datetime.datetime | datetime.time
        if value.kind == "datetime":
            moment = datetime.datetime.fromisoformat(stamp)
            parts = [moment.year, moment.month, moment.day]
        else:
            moment, parts = datetime.time.fromisoformat(stamp), []
        parts += [moment.hour, moment.minute]
        if moment.second or moment.microsecond:
            parts += [moment.second, moment.microsecond][: 2 if moment.microsecond else 1]
        arguments = ", ".join(map(str, parts))
        offset = moment.utcoffset()
        if zone:
            arguments += f", tzinfo={self._class('ZoneInfo')}({quote(zone)})"
        elif offset:
            seconds = int(offset.total_seconds())
            span = f"hours={seconds // 3600}" if seconds % 3600 == 0 else f"seconds={seconds}"
            arguments += f", tzinfo={self._class('timezone')}({self._class('timedelta')}({span}))"
        elif offset is not None:
            arguments += f", tzinfo={self._name(self._spell('timezone') + '.utc')}"
        return f"{self._class(value.kind)}({arguments})"

    def _duration(self, *amounts: int) -> str:
        days, seconds, microseconds = amounts
        parts = {
            "days": days,
            "hours": seconds // 3600,
            "minutes": seconds // 60 % 60,
            "seconds": seconds % 60,
            "microseconds": microseconds,
        }
        arguments = ", ".join(f"{unit}={amount}" for unit, amount in parts.items() if amount)
        return f"{self._class('timedelta')}({arguments or 0})"


def show(value: Value) -> str:
    return Renderer().line(value)


def quote(text: str) -> str:
    written = repr(text)
    return f'"{written[1:-1]}"' if written[0] == "'" and '"' not in text else written


def _identifier(name: str) -> str:
    if not name.isidentifier() or keyword.iskeyword(name):
        raise ValueError(f"{name!r} is not a name")
    return name


def _decimal(text: str) -> Decimal:
    try:
        return Decimal(text)
    except ArithmeticError as error:
        raise ValueError(f"{text!r} is not a decimal") from error
