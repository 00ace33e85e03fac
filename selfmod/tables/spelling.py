"""How one file spells numbers and dates: a cell that could mean two things follows the others."""

import re
from collections.abc import Callable, Mapping
from datetime import date, time
from decimal import Decimal
from functools import cache

from selfmod.tables.dates import moment_in
from selfmod.tables.numbers import PLAIN, amount_in
from selfmod.tables.table import Remarks, Table, UnreadableTable, quoted

BLANKS = frozenset({"", "-", "\u2013", "\u2014", "n/a", "na", "#n/a", "null", "none"})
_Readings = Callable[[str], Mapping[str, object]]


def _number_readings(text: str) -> Mapping[str, object]:
    amount = amount_in(text)
    return amount.readings if amount else {}


def _date_readings(text: str) -> Mapping[str, object]:
    moment = moment_in(text)
    return moment.readings if moment else {}


class Spelling:
    """`dates` and `decimal` are the flags. A method gives None for a cell of another kind."""

    def __init__(
        self, table: Table, dates: str | None, decimal: str | None, remarks: Remarks
    ) -> None:
        self._table, self._dates, self._decimal, self._remarks = table, dates, decimal, remarks
        self._currencies: dict[str, str] = {}
        self._shown_in = cache(self._conventions_in)
        self._shown_anywhere = cache(self._conventions_in_file)

    def number(self, text: str, column: str) -> Decimal | None:
        if self._decimal != "comma" and text[-4:-3] != "." and PLAIN.fullmatch(text):
            return Decimal(text)
        amount = amount_in(text)
        if amount is None:
            return None
        if amount.currency:
            self._leave_out_currency(amount.currency, text, column)
        readings = amount.readings
        if self._decimal and self._decimal not in readings:
            raise UnreadableTable(f"{quoted(text)} is not a number with a decimal {self._decimal}.")
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        if mark := self.decimal_mark(column):
            return readings[mark]
        if self._table.delimiter != ";" and PLAIN.fullmatch(text):
            self._remarks.note(
                f"{quoted(text)} was read with a decimal point. If that point marks thousands, "
                "give --decimal comma.",
                "point",
            )
            return readings["point"]
        raise UnreadableTable(
            f"{quoted(text)} could be {readings['point']} or {readings['comma']}. "
            "Give --decimal point or --decimal comma."
        )

    def decimal_mark(self, column: str) -> str:
        return self._decimal or self._convention(_number_readings, column) or ""

    def _leave_out_currency(self, currency: str, text: str, column: str) -> None:
        if column not in self._currencies:
            self._currencies[column] = currency
            self._remarks.note(f"The amounts in `{column}` are kept without their {currency}.")
        elif currency != self._currencies[column]:
            raise UnreadableTable(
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
            raise UnreadableTable(f"{quoted(text)} is not a date with --dates {self._dates}.")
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
        raise UnreadableTable(
            f"{quoted(text)} could be {readings['dmy']} or {readings['mdy']}. "
            "Give --dates dmy if the day comes first, or --dates mdy if the month does."
        )

    def _convention(self, read: _Readings, column: str) -> str | None:
        """The column's own, or else that of the file's other columns of its kind."""
        shown = self._shown_in(read, column) or self._shown_anywhere(read)
        return next(iter(shown)) if len(shown) == 1 else None

    def _conventions_in_file(self, read: _Readings) -> set[str]:
        columns = (each for each in self._table.columns if all(map(read, self._texts(each))))
        return {convention for each in columns for convention in self._shown_in(read, each)}

    def _conventions_in(self, read: _Readings, column: str) -> set[str]:
        return {
            next(iter(readings))
            for readings in map(read, self._texts(column))
            if len(readings) == 1
        }

    def _texts(self, column: str) -> set[str]:
        texts = {each.strip() for each in self._table.columns.get(column, ()) if type(each) is str}
        return {text for text in texts if text.lower() not in BLANKS}
