"""Numbers as people and banks write them, and how one file spells its numbers and dates."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple

from selfmod.tables import currencies
from selfmod.tables.dates import Moment, moment_in, serial_moment
from selfmod.tables.reading import Choice, Reading
from selfmod.tables.table import BadRow, Remarks, Table, quoted
from selfmod.timing import machine_zone

_PLAIN = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_WITH_CENTS = re.compile(r"-?[0-9]{1,20}([.,])[0-9]{2}")  # the usual case of _AMOUNT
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
_ORDERS = {"dmy": "the day first", "mdy": "the month first", "ymd": "the year first"}
_WHOLE_DAY = time(), time(12), time(23, 59, 59)  # what banks write when they know only the day


class ExactNumber(str):
    """A number that its file stores as one, so that its point is a decimal point."""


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
        self._spending = reading.spending or earlier.spending
        self._seen: set[tuple[str, str]] = set()
        self._shown_in = cache(self._conventions_in)
        self._shown_anywhere = cache(self._conventions_in_file)
        self._exact = cache(self._exact_in)
        self._marks = cache(self._marks_in)
        self._may_start_with_year = cache(self._has_year_first)
        self._has_no_times = cache(self._has_only_whole_days)
        self._zone = cache(machine_zone)

    def number(self, text: str, column: str, may_guess: bool = True) -> Decimal | None:
        """The number as it is written, where DR is a minus and CR a plus.

        With `may_guess`, a point that nothing settles can be taken for a decimal point.
        """
        if text in self._exact(column):
            return Decimal(text)
        if self._decimal != "comma" and text[-4:-3] != "." and _PLAIN.fullmatch(text):
            if "." in text:
                self._show("decimal", "point")
            return Decimal(text)
        amount = amount_in(text)
        if amount is None:
            return None
        if amount.currency:
            self._leave_out_currency(amount.currency, text, column)
        readings = amount.readings
        if self._decimal and self._decimal not in readings:
            raise BadRow(f"{quoted(text)} is not a number with a decimal {self._decimal}.")
        if len(readings) == 1:
            self._show("decimal", next(iter(readings)))
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        return readings[self._settle_decimal(readings, text, column, may_guess)]

    def _settle_decimal(
        self, readings: dict[str, Decimal], text: str, column: str, may_guess: bool
    ) -> str:
        if mark := self._decimal or self._convention(_number_readings, column):
            return mark
        if mark := self._earlier.decimal:
            self._remarks.note(
                f"{quoted(text)} was read with a decimal {mark}, as in the last file with this "
                "header. --decimal says otherwise.",
                "point",
            )
            return mark
        if may_guess and self._table.delimiter != ";" and _PLAIN.fullmatch(text):
            self._remarks.note(
                f"{quoted(text)} was read with a decimal point. If that point marks thousands, "
                "give --decimal comma.",
                "point",
            )
            return "point"
        raise BadRow(
            f"{quoted(text)} could be {readings['point']} or {readings['comma']}.",
            [Choice(str(number), Reading(decimal=mark)) for mark, number in readings.items()],
        )

    def signed_number(self, text: str, column: str) -> Decimal | None:
        """The number, with CR as a minus in a column whose debits have no sign or mark."""
        number = self.number(text, column)
        if not number or "cr" not in text.lower():
            return number
        amount = amount_in(text)
        if not amount or amount.mark != "CR" or self._marks(column) & {"DR", "-"}:
            return number
        if "" in self._marks(column) and self._spending != "negative":
            self._show("spending", "positive")
        elif self._spending != "positive":
            return number
        self._remarks.note(
            f"{quoted(text)} was read as {-number}, the opposite of an amount without CR.",
            f"credit {column}",
        )
        return -number

    def _marks_in(self, column: str) -> set[str]:
        """How the column's amounts are marked, with - for any other negative one."""
        amounts = filter(None, map(amount_in, self._texts(column) | self._exact(column)))
        signs = ((amount.mark, max(amount.readings.values())) for amount in amounts)
        return {mark or "-" * (number < 0) for mark, number in signs if number}

    def decimal_mark(self, column: str) -> str:
        """ "point" or "comma", or empty if no flag, this file or an earlier one says."""
        return self._decimal or self._convention(_number_readings, column) or self._earlier.decimal

    def _show(self, setting: str, value: str) -> None:
        """Record what a cell shows for the next file, unless another cell showed otherwise."""
        if (setting, value) not in self._seen:
            is_alone = all(setting != other for other, _ in self._seen)
            self._seen.add((setting, value))
            shown: dict[str, Any] = {setting: value if is_alone else ""}
            self._remarks.shown = replace(self._remarks.shown, **shown)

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
        if moment.year_first and self._is_year_first(moment, text, column):
            return moment.year_first, moment.clock
        day = self._day(moment.readings, text, column)
        if moment.has_short_year:
            self._remarks.note(f"The year of {quoted(text)} was read as {day.year}.", "year")
        return day, moment.clock

    def serial_moment(self, text: str) -> tuple[date, time | None] | None:
        """The day and time that Excel's number stands for, with a note that it was read so."""
        if moment := serial_moment(text):
            note = f"{text} was read as Excel's number for the day {moment[0]}."
            self._remarks.note(note, "serial")
        return moment

    def own_day(self, day: date, clock: time | None, column: str) -> date:
        """The day that it was for the user. A time that stands for a whole day is not moved."""
        if clock is None or clock.tzinfo is None or not 1 < day.year < 9999:
            return day
        moment = datetime.combine(day, clock)
        if (moment.time() == time() and moment.utcoffset()) or self._has_no_times(column):
            return day
        own = moment.astimezone(self._zone()).date()
        if own != day:
            self._remarks.note(
                f"{moment.isoformat()} was read as {own}, the day that it was in {self._zone()}.",
                "zone",
            )
        return own

    def _has_only_whole_days(self, column: str) -> bool:
        moments = filter(None, map(moment_in, self._texts(column)))
        clocks = {moment.clock.replace(tzinfo=None) for moment in moments if moment.clock}
        return len(clocks) == 1 and clocks <= set(_WHOLE_DAY)

    def _is_year_first(self, moment: Moment, text: str, column: str) -> bool:
        if self._dates or not self._may_start_with_year(column):
            return self._dates == "ymd"
        if self._earlier.dates:
            self._note_earlier_order(text)
            return self._earlier.dates == "ymd"
        raise _unclear_date(text, {"ymd": moment.year_first or date.min} | moment.readings)

    def _has_year_first(self, column: str) -> bool:
        """Whether dates such as 25/01/31 are as likely with the year first as with it last.

        They are if that puts them in the past, and the other way they would lie years apart, years
        ahead, or long ago.
        """
        texts = self._texts(column)
        moments = [moment for moment in map(moment_in, texts) if moment]
        days = [moment.year_first for moment in moments if moment.year_first]
        today, year = date.today(), timedelta(366)
        if not days or len(days) < len(moments) or max(days) > today + year / 12:
            return False
        if any(map(str.isdigit, texts)) or self._earlier.dates == "ymd":
            return True
        others = [min(moment.readings.values()) for moment in moments]
        is_closer = max(days) - min(days) <= year and max(others) - min(others) > 3 * year
        is_newer = min(days) > today - 2 * year and max(others) < today - 10 * year
        is_ahead = max(others) > today + 2 * year
        return min(days) > today - 20 * year and (is_closer or is_newer or is_ahead)

    def _day(self, readings: dict[str, date], text: str, column: str) -> date:
        is_plain = len(readings) > 1 and len(set(readings.values())) == 1
        if self._dates and self._dates not in readings and not is_plain:
            raise BadRow(f"{quoted(text)} is not a date with --dates {self._dates}.")
        if self._shown_in(_date_readings, column) >= {"dmy", "mdy"}:
            self._remarks.note(
                f"`{column}` has the day first in some dates, and the month in others."
            )
        if len(readings) == 1:
            self._show("dates", next(iter(readings)))
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        if order := self._dates or self._convention(_date_readings, column):
            return readings[order]
        if self._shown_in(_date_readings, column):
            raise _unclear_date(text, readings)
        if self._earlier.dates in readings:
            self._note_earlier_order(text)
            return readings[self._earlier.dates]
        if re.match(r"\d+\.", text):
            self._remarks.note(
                f"{quoted(text)} was read with the day first, as dates with dots are written. "
                "If the month is first, give --dates mdy.",
                "order",
            )
            return readings["dmy"]
        raise _unclear_date(text, readings)

    def _note_earlier_order(self, text: str) -> None:
        self._remarks.note(
            f"{quoted(text)} was read with {_ORDERS[self._earlier.dates]}, as in the last file "
            "with this header. --dates says otherwise.",
            "order",
        )

    def _convention(self, read: _Readings, column: str) -> str | None:
        """The one convention that the column shows, or else that others of its kind show."""
        shown = self._shown_in(read, column) or self._shown_anywhere(read)
        return next(iter(shown)) if len(shown) == 1 else None

    def _conventions_in_file(self, read: _Readings) -> set[str]:
        columns = (name for name in self._table.columns if all(map(read, self._texts(name))))
        if read is _date_readings:  # a reference such as 130125 is no evidence
            columns = (name for name in columns if not any(map(str.isdigit, self._texts(name))))
        return {convention for name in columns for convention in self._shown_in(read, name)}

    def _conventions_in(self, read: _Readings, column: str) -> set[str]:
        return {
            next(iter(readings))
            for readings in map(read, self._texts(column))
            if len(readings) == 1
        }

    def _texts(self, column: str) -> set[str]:
        cells = {cell for cell in self._table.columns.get(column, ()) if type(cell) is str}
        return {text for text in map(str.strip, cells) if text.lower() not in BLANKS}

    def _exact_in(self, column: str) -> set[str]:
        return {cell for cell in self._table.columns.get(column, ()) if type(cell) is ExactNumber}


def _unclear_date(text: str, readings: dict[str, date]) -> BadRow:
    choices = [
        Choice(f"{day.day} {day:%B %Y}, with {_ORDERS[order]}", Reading(dates=order))
        for order, day in readings.items()
    ]
    days = " or ".join(map(str, dict.fromkeys(readings.values())))
    return BadRow(f"{quoted(text)} could be {days}.", choices)


def _number_readings(text: str) -> Mapping[str, object]:
    amount = amount_in(text)
    return amount.readings if amount else {}


def _date_readings(text: str) -> Mapping[str, object]:
    moment = moment_in(text)
    return moment.readings if moment else {}


def amount_in(text: str) -> Amount | None:
    """The amount that the whole text spells, with any sign, currency and grouping."""
    if type(text) is ExactNumber:
        return Amount(dict.fromkeys(_MARKS, Decimal(text)), "")
    if cents := _WITH_CENTS.fullmatch(text):
        name = "comma" if cents[1] == "," else "point"
        return Amount({name: Decimal(text.replace(",", "."))}, "")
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
