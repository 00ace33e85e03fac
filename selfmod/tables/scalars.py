"""One cell as a value of the kind that its place takes."""

from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal

from selfmod.source.values import Value
from selfmod.tables import dates
from selfmod.tables.numbers import has_leading_zero, is_whole, looks_like_a_code
from selfmod.tables.shape import NUMBERS, Shape
from selfmod.tables.spelling import Spelling
from selfmod.tables.table import Remarks, UnreadableTable, listed, matching, quoted

NONE = Value("None", "None")
_TRUTHS = dict.fromkeys(("true", "yes", "y", "1", "x", "wahr", "ja", "vrai", "oui"), "True")
_TRUTHS |= dict.fromkeys(("false", "no", "n", "0", "falsch", "nein", "faux", "non"), "False")
_NOT_FINITE = {"nan", "inf", "-inf", "infinity", "-infinity"}
_NOUNS = dict.fromkeys(NUMBERS, "a number") | {
    "bool": "true or false",
    "date": "a date, such as 2025-01-31",
    "datetime": "a date and time, such as 2025-01-31 09:00",
    "time": "a time, such as 09:00",
    "timedelta": "a duration, such as 1:30:00",
    "str": "text",
    "bytes": "hexadecimal",
    "complex": "a complex number",
    "dict": "a JSON object",
    "record": "a JSON object",
}


def misfit(shape: Shape, cell: str) -> UnreadableTable:
    nouns = _NOUNS | {"member": f"one of {listed(dict.fromkeys(shape.members.values()))}"}
    wanted = sorted({nouns.get(kind, "a JSON array") for kind in shape.kinds})
    return UnreadableTable(f"{cell} is not {' or '.join(wanted)}.")


class Scalars:
    def __init__(self, spelling: Spelling, remarks: Remarks) -> None:
        self._spelling, self._remarks = spelling, remarks

    def of_text(self, shape: Shape, text: str, column: str) -> Value:
        kinds, takes_text = shape.kinds, "str" in shape.kinds
        if takes_text and len(kinds) == 1:
            return self.as_text(shape, text, column)
        text = text.strip()
        if kinds & NUMBERS and (value := self._number(shape, text, column)):
            return value
        wants_date = "date" in kinds or "datetime" in kinds
        if wants_date and (value := self._moment(shape, text, column)):
            return value
        is_truth = text.lower() in (("true", "false") if takes_text else _TRUTHS)
        if "bool" in kinds and is_truth:
            return Value("bool", _TRUTHS[text.lower()])
        if value := _rarer(shape, text):
            return value
        if takes_text:
            return Value("str", text)
        raise misfit(shape, quoted(text))

    def as_text(self, shape: Shape, text: str, column: str) -> Value:
        if shape.holds_dates_as_text and dates.looks_like_a_date(text):
            moment = self._spelling.moment(text, column)
            if moment and moment[1] in (None, time()):
                return Value("str", moment[0].isoformat())
        return Value("str", str(text))

    def _number(self, shape: Shape, text: str, column: str) -> Value | None:
        if "str" in shape.kinds and looks_like_a_code(text):
            return None
        if has_leading_zero(text) and text.isdigit():
            if shape.is_declared:
                raise UnreadableTable(f"{quoted(text)} would lose its leading zero as a number.")
            self._remarks.note(
                f"{quoted(text)} stays text for its leading zero, though `{column}` has numbers.",
                f"zero {column}",
            )
            return Value("str", text)
        number = self._spelling.number(text, column)
        if number is None and text.lower() in _NOT_FINITE and shape.kinds <= {"float", "Decimal"}:
            number = Decimal(text)
            note = f"`{column}` gets {quoted(text)}, which is no finite number."
            self._remarks.note(note, f"infinite {column}")
        return None if number is None else of_number(shape, number)

    def _moment(self, shape: Shape, text: str, column: str) -> Value | None:
        moment = self._spelling.moment(text, column)
        if moment is None and "str" not in shape.kinds and (day := dates.serial_day(text)):
            note = f"{text} was read as Excel's number for the day {day}."
            self._remarks.note(note, "serial")
            moment = day, None
        if moment is None:
            return None
        day, clock = moment
        if "datetime" in shape.kinds and (clock is not None or "date" not in shape.kinds):
            return Value("datetime", dates.stamp(datetime.combine(day, clock or time())))
        if clock and clock.replace(tzinfo=None) != time():
            self._remarks.loss(f"`{column}` takes dates, so its times of day are left out.")
        return Value("date", day.isoformat())


def of_number(shape: Shape, number: Decimal) -> Value:
    kinds = shape.kinds
    if "int" in kinds and is_whole(number):
        return Value("int", str(int(number)))
    if "float" in kinds and "Decimal" not in kinds:
        near = repr(float(number))
        if number.is_finite() and Decimal(near) != number:
            raise UnreadableTable(f"{number} has more digits than a float keeps.")
        return Value("float", near)
    if "Decimal" not in kinds:
        if number.is_finite() and number.adjusted() < 1_000 and number == int(number):
            return Value("int", str(int(number)))
        if shape.is_declared:
            raise UnreadableTable(f"{number} is not a whole number.")
    return Value("Decimal", str(number))


def _rarer(shape: Shape, text: str) -> Value | None:
    kinds = shape.kinds
    if "member" in kinds and (written := matching(text, shape.members)):
        return Value("member", f"{shape.class_name}.{shape.members[written]}")
    if "time" in kinds and (clock := dates.time_in(text)):
        return Value("time", dates.stamp(clock))
    if "timedelta" in kinds and (span := dates.duration_in(text)) is not None:
        return Value("timedelta", f"{span.days} {span.seconds} {span.microseconds}")
    with suppress(ValueError):
        if kinds == {"bytes"}:
            return Value("bytes", bytes.fromhex(text).hex())
        if "complex" in kinds:
            return Value("complex", str(complex(text)))
    return None
