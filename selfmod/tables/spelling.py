"""Numbers as people and banks write them, and how one file spells its numbers and dates."""

import re
from collections.abc import Callable, Mapping
from datetime import date, time
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from selfmod.tables import currencies
from selfmod.tables.dates import moment_in
from selfmod.tables.reading import Reading
from selfmod.tables.table import BadRow, Remarks, Table, quoted

_PLAIN = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_CURRENCY = re.compile(rf"{currencies.SIGNS}|[A-Z]{{3}}(?![A-Z$])")
_AROUND = rf"{_CURRENCY.pattern}|[-+\u2212\u2013]|(?i:[CD]R)(?![A-Za-z])\.?"
_AMOUNT = re.compile(
    rf"(?P<before>(?:(?:{_AROUND}|\()\s*){{0,3}})"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,'\u2019 \xa0\u202f\u2009]*[0-9])?)"
    r"(?P<exponent>[eE][-+]?[0-9]{1,3})?"
    rf"(?P<after>(?:\s*(?:{_AROUND}|\))){{0,3}})"
)
# What may stand around the digits, with the sign and the mark that it gives.
_SIGNED = {"": ("", ""), "+": ("", "+"), "CR": ("", "CR"), "+CR": ("", "CR")}
_SIGNED |= dict.fromkeys(("-", "\u2212", "\u2013", "()"), ("-", ""))
_SIGNED |= dict.fromkeys(("DR", "-DR"), ("-", "DR"))
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | {0xFFE5: ord("¥")}
_LONGEST = 400

BLANKS = frozenset({"", "-", "\u2013", "\u2014", "n/a", "na", "#n/a", "null", "none"})
_Readings = Callable[[str], Mapping[str, object]]


class Amount(NamedTuple):
    """A number with what stood around it. `1,234` has two readings."""

    readings: dict[str, Decimal]  # by decimal mark
    currency: str
    mark: str = ""  # CR, DR or +. The readings are negative for DR, and positive for the others


class Spelling:
    """Reads one file's numbers and dates: a cell that could mean two things follows the others.

    The flags come before that, and the `earlier` reading after. A method gives None for a cell of
    another kind.
    """

    def __init__(self, table: Table, reading: Reading, earlier: Reading, remarks: Remarks) -> None:
        self._table, self._earlier, self._remarks = table, earlier, remarks
        self._dates, self._decimal = reading.dates, reading.decimal
        self._currencies: dict[str, str] = {}
        self._shown_in = cache(self._conventions_in)
        self._shown_anywhere = cache(self._conventions_in_file)

    def number(self, text: str, column: str) -> Decimal | None:
        if self._decimal != "comma" and text[-4:-3] != "." and _PLAIN.fullmatch(text):
            return Decimal(text)
        amount = amount_in(text)
        if amount is None:
            return None
        if amount.currency:
            self._leave_out_currency(amount.currency, text, column)
        readings = amount.readings
        if self._decimal and self._decimal not in readings:
            raise BadRow(f"{quoted(text)} is not a number with a decimal {self._decimal}.")
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        if mark := self.decimal_mark(column):
            return readings[mark]
        if self._table.delimiter != ";" and _PLAIN.fullmatch(text):
            self._remarks.note(
                f"{quoted(text)} was read with a decimal point. If that point marks thousands, "
                "give --decimal comma.",
                "point",
            )
            return readings["point"]
        raise BadRow(
            f"{quoted(text)} could be {readings['point']} or {readings['comma']}. "
            "Give --decimal point or --decimal comma."
        )

    def decimal_mark(self, column: str) -> str:
        """ "point" or "comma", or empty if neither a flag nor the file says."""
        return self._decimal or self._convention(_number_readings, column) or ""

    def _leave_out_currency(self, currency: str, text: str, column: str) -> None:
        if column not in self._currencies:
            self._currencies[column] = currency
            self._remarks.note(f"The amounts in `{column}` are kept without their {currency}.")
        elif currency != self._currencies[column]:
            raise BadRow(
                f"{quoted(text)} is in {currency}, but earlier amounts are in "
                f"{self._currencies[column]}. Give the currency a column of its own."
            )

    def moment(self, text: str, column: str) -> tuple[date, time | None] | None:
        moment = moment_in(text)
        if moment is None:
            return None
        day = self._day(moment.readings, text, column)
        if moment.has_short_year:
            self._remarks.note(f"The year of {quoted(text)} was read as {day.year}.", "year")
        return day, moment.clock

    def _day(self, readings: dict[str, date], text: str, column: str) -> date:
        if self._dates and self._dates not in readings:
            raise BadRow(f"{quoted(text)} is not a date with --dates {self._dates}.")
        if self._shown_in(_date_readings, column) >= {"dmy", "mdy"}:
            self._remarks.note(
                f"`{column}` has the day first in some dates, and the month in others."
            )
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        if order := self._dates or self._convention(_date_readings, column):
            return readings[order]
        if re.match(r"\d+\.", text) and not self._shown_in(_date_readings, column):
            self._remarks.note(
                f"{quoted(text)} was read with the day first, as dates with dots are written. "
                "If the month is first, give --dates mdy.",
                "dots",
            )
            return readings["dmy"]
        raise BadRow(
            f"{quoted(text)} could be {readings['dmy']} or {readings['mdy']}. "
            "Give --dates dmy if the day comes first, or --dates mdy if the month does."
        )

    def _convention(self, read: _Readings, column: str) -> str | None:
        """The one convention that the column shows, or else that others of its kind show."""
        shown = self._shown_in(read, column) or self._shown_anywhere(read)
        return next(iter(shown)) if len(shown) == 1 else None

    def _conventions_in_file(self, read: _Readings) -> set[str]:
        columns = (name for name in self._table.columns if all(map(read, self._texts(name))))
        return {convention for name in columns for convention in self._shown_in(read, name)}

    def _conventions_in(self, read: _Readings, column: str) -> set[str]:
        return {
            next(iter(readings))
            for readings in map(read, self._texts(column))
            if len(readings) == 1
        }

    def _texts(self, column: str) -> set[str]:
        texts = {cell.strip() for cell in self._table.columns.get(column, ()) if type(cell) is str}
        return {text for text in texts if text.lower() not in BLANKS}


def _number_readings(text: str) -> Mapping[str, object]:
    amount = amount_in(text)
    return amount.readings if amount else {}


def _date_readings(text: str) -> Mapping[str, object]:
    moment = moment_in(text)
    return moment.readings if moment else {}


def amount_in(text: str) -> Amount | None:
    """The amount that the whole text spells, with any sign, currency and grouping."""
    text = text if text.isascii() else text.translate(_FULL_WIDTH)
    found = _AMOUNT.fullmatch(text) if len(text) <= _LONGEST else None
    if not found:
        return None
    sign, mark, currency = "", "", ""
    if around := f"{found['before']} {found['after']}".strip():
        currency = "".join(dict.fromkeys(named := _CURRENCY.findall(around)))
        written = "".join(_CURRENCY.sub("", around).split()).upper().rstrip(".")
        if written not in _SIGNED or not all(map(_is_currency, named)):
            return None
        if re.match(r"(?i)[CD]R\.?\d", text):
            return None  # a reference, such as CR1042
        sign, mark = _SIGNED[written]
    readings = {}
    for name, pattern in _MARKS.items():
        if parts := pattern.fullmatch(found["digits"]):
            whole = re.sub(r"\D", "", parts[1]) or "0"
            readings[name] = Decimal(f"{sign}{whole}.{parts[2] or ''}{found['exponent'] or ''}")
    return Amount(readings, currency, mark) if readings else None


def _is_currency(written: str) -> bool:
    return written in currencies.CODES or not re.fullmatch("[A-Z]{3}", written)


def _digits(mark: str, other: str) -> re.Pattern[str]:
    """A pattern for digits with this decimal mark, grouped in threes or as in India."""
    group = rf"[{other}'\u2019 \xa0\u202f\u2009]"
    threes = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+"
    indian = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if other == "," else ""
    return re.compile(rf"(\d*|{threes}{indian})(?:[{mark}](\d+))?")


_MARKS = {"point": _digits(".", ","), "comma": _digits(",", ".")}


def has_leading_zero(text: str) -> bool:
    return bool(re.match(r"0[0-9]", text))


def looks_like_a_code(text: str) -> bool:
    """Whether it is a postcode, a telephone number, an IP address, or a name such as TOP 10."""
    if not text[-1:].isdigit() or not text[:1].isdigit():
        letters = re.sub(r"[^A-Za-z]", "", text)
        if letters in currencies.ALSO_WORDS or letters.upper() in ("CR", "DR"):
            return not re.search(r"[.,]\d\d", text) and not text.upper().endswith(("CR", "DR"))
    codes = r"0\d|\+[\d ]{7,}$|\d{16,}$|\d+[eE]\d+$|\d+([ .]\d{3}){2,}$|[A-Z]{3}(-\d+|0\d+|\d{4,})$"
    return bool(re.match(codes, text))


def is_whole(number: Decimal) -> bool:
    """Whether it was written as a whole number: 3.00 was not."""
    return number.as_tuple().exponent == 0
