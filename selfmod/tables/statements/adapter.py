"""The adapter from a bank, card or wallet statement to a list with a day, an amount and a text.

In doubt its parts raise `Unclear`:

    columns   what each column holds, and which have the amounts
    rows      which rows are booked
    signs     which way the money went
    text      a row's words, and what else tells it from an equal one
    words     the vocabulary of them all
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime, time
from decimal import Decimal
from functools import cache, lru_cache
from itertools import repeat

from selfmod.source.values import Value
from selfmod.tables import currencies, dates
from selfmod.tables.reading import Reading
from selfmod.tables.shape import NUMBERS, FieldShape
from selfmod.tables.spelling import ExactNumber, Spelling, amount_in
from selfmod.tables.statements.columns import (
    DATES,
    SAMPLE,
    TEXTS,
    ZERO,
    AmountColumns,
    Statement,
    amount_columns,
    balance_moves,
    is_proved,
)
from selfmod.tables.statements.rows import RowFilter
from selfmod.tables.statements.signs import (
    SignReader,
    clear_sign,
    direction_column,
    looks_positive,
    usual_sign,
)
from selfmod.tables.statements.text import balances, descriptions, references
from selfmod.tables.statements.words import currency_in, heading_says, says
from selfmod.tables.table import (
    BadRow,
    Cell,
    Destination,
    Remarks,
    Table,
    listed,
    matching,
    named_cells,
    quoted,
)
from selfmod.text import count

_MONEY_IN, _NO_CATEGORY = "money in", "uncategorised"
# A spare column with one of these roles has a say in a row's amount, or in its being there.
_TELLING = *AmountColumns._fields, "direction", "fee", "only"
# These have a say too, unless the file is the list's own with a column more.
_TELLING_IN_STATEMENTS = "status", "currency", "payee"


def adapt_statement(
    table: Table, into: Destination, reading: Reading, remarks: Remarks
) -> Table | None:
    """The booked rows under the collection's fields, or None if it is no statement."""
    target = MoneyList(into)
    if not target.fields or table.is_mapping or not isinstance(table.rows[0], dict):
        return None
    spelling = Spelling(table, reading, into.earlier, remarks)
    statement = Statement(table, target.fields, reading, spelling)
    if not target.can_be_filled_from(table):
        return None
    conversion = StatementConversion(statement, target, reading, into.earlier, remarks)
    if conversion.changes_nothing():
        return replace(table, incidental=(target.category,) if target.category else ())
    return conversion.table()


class MoneyList:
    """A collection as a place for a statement's rows.

    `fields` has its field for "day", "amount" and "what", or nothing if it lacks one of them.
    """

    def __init__(self, into: Destination) -> None:
        self._item = into.shape.item
        # What imports have added shows no habit of the user's: it may be all interest and wages.
        self._items = into.items[: max(len(into.items) - into.imported, 0)]
        self.shapes = self._item.fields if into.kind in ("list", "tuple") else {}
        names = into.name, self._item.class_name
        self.is_spending = any(heading_says("spending", name) for name in names)
        self.takes_new_keys = not self._item.class_name
        self.category = self._field(["category"], _is_text)
        self.currency = self._field(["currency"], _is_text)
        fields = {
            "day": self._field(["own date", "date"], _is_day) or self._only(_is_day),
            "amount": self._field(["amount"], lambda field: bool(field.shape.kinds & NUMBERS)),
            "what": self._field(["what", "payee", "name", "memo", "note"], _is_text)
            or self._only(_is_text),
        }
        is_money = self.is_spending or matching(fields["amount"], ["amount", "betrag", "montant"])
        self.fields = fields if is_money and all(fields.values()) else {}

    def _field(self, entries: list[str], fits: Callable[[FieldShape], bool]) -> str:
        names = [
            name for name, field in self.shapes.items() if fits(field) and not field.is_derived
        ]
        return next((name for entry in entries for name in names if heading_says(entry, name)), "")

    def _only(self, fits: Callable[[FieldShape], bool]) -> str:
        names = [name for name in self.shapes if fits(self.shapes[name]) and name != self.category]
        return names[0] if len(names) == 1 else ""

    def needs(self, name: str) -> bool:
        """Whether an item cannot be made without this field."""
        field = self.shapes[name]
        return bool(self._item.class_name) and not (field.may_be_absent or field.shape.takes_none)

    def can_be_filled_from(self, table: Table) -> bool:
        ours = *self.fields.values(), self.category, self.currency
        others = (name for name in self.shapes if name not in ours and self.needs(name))
        return all(matching(name, table.columns) for name in others)

    def held_amounts(self) -> list[Decimal]:
        """The amounts from before its imports, but for those that say that they are money in."""
        if "paid_by" in self.shapes:
            return []  # what someone paid is positive, however much money came in
        key, amounts = Value("str", self.fields["amount"]), []
        for item in self._items[-SAMPLE:]:
            amount = item.entries().get(key) if item.keys else None
            texts = [value.text for value in item.items if value.kind == "str"]
            is_in = any(says("received", text) or says("in", text) for text in texts)
            if amount and amount.kind in NUMBERS and not is_in and _MONEY_IN not in texts:
                amounts.append(Decimal(amount.text))
        return [amount for amount in amounts if amount.is_finite()]


def _is_day(field: FieldShape) -> bool:
    return bool(field.shape.kinds & {"date", "datetime"}) or field.shape.holds_dates_as_text


def _is_text(field: FieldShape) -> bool:
    return "str" in field.shape.kinds and not field.shape.holds_dates_as_text


class StatementConversion:
    """Turns one statement into rows for one collection, with notes on all that it leaves out."""

    def __init__(
        self,
        statement: Statement,
        target: MoneyList,
        reading: Reading,
        earlier: Reading,
        remarks: Remarks,
    ) -> None:
        self._statement, self._target, self._remarks = statement, target, remarks
        self._reading, self._earlier = reading, earlier
        self._source, self._held = statement.table, target.held_amounts()
        # The sign that the collection gives to money out.
        self._sign = 1 if target.is_spending and clear_sign(self._held) >= 0 else -1
        named = {name: matching(name, statement.roles) for name in target.shapes}
        self._own = {name: column for name, column in named.items() if column}
        statement.is_plain = self._is_plain()
        self._used: dict[str, list[str]] = {}  # the columns that each field comes from

    def _is_plain(self) -> bool:
        """Whether it has the collection's own fields, and besides no column that affects them."""
        statement, target, own = self._statement, self._target, set(self._own.values())
        spare = {name: role for name, role in statement.roles.items() if name not in own}
        lacking = [name for name in target.fields.values() if name not in self._own]
        if lacking:
            return lacking == [target.fields["what"]] and not (spare or target.needs(lacking[0]))
        is_own = statement.may_be_export and (target.takes_new_keys or not target.is_spending)
        telling = _TELLING if is_own else _TELLING + _TELLING_IN_STATEMENTS
        if any(role in telling for role in spare.values()):
            return False
        numbers = statement.numbers(self._own[target.fields["amount"]])
        for name in statement.having("balance"):
            if name in spare and (min(numbers) < 0 or min(balance_moves(statement, name, numbers))):
                return False
        return direction_column(statement)[0] in ("", *own)

    def changes_nothing(self) -> bool:
        """Whether the table has the collection's own fields, and the collection's signs."""
        statement, target = self._statement, self._target
        lacks_category = target.category not in ("", *self._own) and target.needs(target.category)
        if lacks_category or not statement.is_plain:
            return False
        column = self._own[target.fields["amount"]]
        if any(_mark(text) in ("CR", "DR") for text in statement.texts(column)):
            return False
        if flag := self._reading.spending:
            return (flag == "positive") == (self._sign > 0)
        if self._sign < 0 or self._is_like_held(column):
            return True
        numbers = statement.numbers(column)
        return self._earlier.spending != "negative" and looks_positive(statement, numbers)

    def _is_like_held(self, column: str) -> bool:
        """Whether the file is mostly negative, like every one of the few items so far."""
        is_held_negative = bool(self._held) and max(self._held) < 0
        return is_held_negative and usual_sign(self._statement.numbers(column)) < 0

    def table(self) -> Table | None:
        """The new table, or None if this one has no dates or no amounts."""
        statement, fields = self._statement, self._target.fields
        days = self._date_columns()
        has_text = statement.is_named or statement.having(*TEXTS, "payer", "reference")
        if not days or not (has_text or statement.is_plain):
            return None
        booked = RowFilter(statement, self._reading, self._remarks)
        is_export = statement.is_plain and statement.may_be_export
        if not is_export:
            booked.leave_out_unbooked(days)
        way = self._amounts_in()
        if way is None and statement.rows:
            return None
        if way and not statement.is_plain:
            booked.leave_out_incomplete(days, way)
        if way and not is_export:
            booked.leave_out_sums(way)
        if way is None or not statement.rows:
            return Table([])
        columns: dict[str, Iterable[Cell]] = {}
        if not statement.is_plain:
            columns |= self._currencies(way)
        paid = self._money_out(way)
        columns[fields["day"]], clocks = self._days(days)
        columns[fields["amount"]] = [self._sign * amount or abs(amount) for amount in paid]
        columns[fields["what"]] = self._descriptions(paid)
        columns |= self._categories(paid)
        for name, column in self._own.items():
            if name not in columns and name not in fields.values():
                self._used[name] = [column]
                columns[name] = self._cells(column)
        self._note_columns()
        by_row = zip(*columns.values(), strict=True)
        rows: list[Cell] = list(map(dict, map(zip, repeat(columns), by_row)))
        return replace(
            self._source,
            rows=rows,
            lines=[self._source.lines[at] for at in statement.rows] if self._source.lines else (),
            incidental=(self._target.category,) if self._target.category in columns else (),
            references=references(statement, clocks),
            balances=balances(statement),
        )

    def _date_columns(self) -> list[str]:
        statement = self._statement
        if statement.is_plain:
            return [self._own[self._target.fields["day"]]]
        days = statement.having("day") or statement.having(*DATES)
        if not days and (others := statement.having("other date")):
            choices = [statement.choice(f"`{name}`", {name: "day"}) for name in others]
            raise statement.unclear("Which column has the day of each payment?", choices)
        return days

    def _cells(self, column: str) -> list[Cell]:
        return [named_cells(self._source.rows[at]).get(column) for at in self._statement.rows]

    def _amounts_in(self) -> AmountColumns | None:
        statement = self._statement
        if statement.is_plain:
            return AmountColumns(self._own[self._target.fields["amount"]])
        way = amount_columns(statement) if statement.rows else None
        if way is None or len(way.names) > 1 or way.credit:
            return way
        [column] = way.names
        if "CR" in map(_mark, statement.values(column)):
            return AmountColumns(column)
        is_debit = self._target.is_spending and _is_debit(statement.heading(column))
        return AmountColumns(debit=column) if is_debit else way

    def _currencies(self, way: AmountColumns) -> dict[str, list[str]]:
        """The cells for a `currency` field. With no such field, all must be in one currency."""
        statement, field = self._statement, self._target.currency
        if stated := currency_in(statement.heading(way.names[0])):
            codes = [stated] * len(statement.rows)
        elif column := self._currency_column(way):
            codes = statement.booked(column)
            self._require_one_meaning(column, codes, way)
            self._used |= {field: [column]} if field else {}
        elif field:
            rows = zip(*map(statement.booked, way.names), strict=True)
            codes = [next(filter(None, map(_currency, row)), "") for row in rows]
        return {field: codes} if field else {}

    def _currency_column(self, way: AmountColumns) -> str:
        """The one that is chosen or billed in, or else the nearest to the amounts."""
        statement, order = self._statement, list(self._statement.roles)
        for name in statement.having("only"):
            if heading_says("currency", statement.heading(name)) or self._has_codes(name):
                return name
        columns = [name for name in statement.having("currency") if any(statement.values(name))]
        columns = [name for name in columns if heading_says("billed", name)] or columns
        after = order.index(way.names[0]) + 0.1
        return min(columns, key=lambda name: abs(order.index(name) - after), default="")

    def _has_codes(self, column: str) -> bool:
        return set(self._statement.values(column)) <= currencies.CODES

    def _require_one_meaning(self, column: str, codes: list[str], way: AmountColumns) -> None:
        """Ask about several currencies that no field takes, or that may be another amount's."""
        statement, field = self._statement, self._target.currency
        found = sorted(set(codes) - {""})[:8]
        others = [name for name in statement.having("amount", "foreign") if name not in way]
        is_settled = not others or statement.is_renamed(column) or heading_says("billed", column)
        if (is_settled or len(set(codes)) < 2) if field else len(found) < 2:
            return
        choices = [statement.choice("the amounts are all in one currency", {column: ""})]
        if field:
            choices.append(statement.choice("each is in its row's currency", {column: field}))
        for code in [] if field else found:
            choices.append(statement.choice(f"take only {code}", {column: f"only:{code}"}))
        lack = "" if field else ", and there is no `currency` field to keep them apart"
        question = (
            f"`{statement.heading(column)}` has {' and '.join(found)}{lack}. What is to be done?"
        )
        raise statement.unclear(
            question, choices, (statement.rows[codes.index(code)] for code in found)
        )

    def _numbers(self, column: str) -> list[Decimal]:
        """A column's amounts, with zero for an empty cell."""
        if not column:
            return [ZERO] * len(self._statement.rows)
        numbers, read = [], lru_cache(None, typed=True)(self._number)
        for at, text in zip(self._statement.rows, self._statement.booked(column), strict=True):
            try:
                numbers.append(read(text, column))
            except BadRow as error:
                raise self._source.fault(at, column, error) from error
        return numbers

    def _number(self, text: str, column: str) -> Decimal:
        if not text.strip("-") and not self._statement.is_plain:
            return ZERO
        if type(text) is ExactNumber:
            return Decimal(text)
        if self._target.currency and not self._statement.is_plain and (currency := _currency(text)):
            text = text.replace(currency, "").strip()
        number = self._statement.spelling.number(text, column, may_guess=self._statement.is_plain)
        if number is None:
            raise BadRow(f"{quoted(text) if text else 'an empty cell'} is not a number.")
        return number

    def _money_out(self, way: AmountColumns) -> list[Decimal]:
        statement, target = self._statement, self._target
        signs = SignReader(statement, self._reading.spending, self._earlier.spending, self._remarks)
        used = self._used[target.fields["amount"]] = way.names
        if way.amount:
            marks = list(map(_mark, statement.booked(way.amount)))
            paid = signs.of_column(way.amount, self._numbers(way.amount), marks, target.is_spending)
            used += filter(None, [signs.direction])
        else:
            paid = signs.of_pair(way.debit, self._numbers(way.debit), self._numbers(way.credit))
        for column in statement.having("fee"):
            if column not in (*way, *self._own.values()) and self._is_on_top(column, paid):
                paid = _with_fees(paid, self._numbers(column))
                used.append(column)
        if self._is_in_cents(way.names[0]):
            paid = [amount.scaleb(-2) for amount in paid]
        self._note_totals(paid, signs.is_as_written)
        return paid

    def _is_in_cents(self, column: str) -> bool:
        """Whether the amounts count cents, as they may in a file that has a database's headings."""
        statement = self._statement
        if column in statement.given or statement.is_plain:
            return column == "amount:cents"
        is_whole = all(re.fullmatch(r"-?\d{3,}", text) for text in statement.values(column))
        if is_whole and statement.roles[column] == "amount" and "_" in "".join(statement.roles):
            choices = [
                statement.choice("whole units: 1250 is 1,250", {column: "amount"}),
                statement.choice("cents: 1250 is 12.50", {column: "amount:cents"}),
            ]
            raise statement.unclear(f"What do the numbers in `{column}` count?", choices)
        return False

    def _is_on_top(self, column: str, paid: list[Decimal]) -> bool:
        """Whether a column's fees are still to be added to the amounts."""
        statement = self._statement
        charged = [at for at in statement.rows if statement.number(column, at)]
        if not charged or column in statement.given:
            return bool(charged)
        without = [abs(amount) for amount in paid[:SAMPLE]]
        added = [abs(amount) for amount in _with_fees(paid[:SAMPLE], statement.numbers(column))]
        choices = [
            statement.choice("they come on top of the amounts", {column: "fee"}),
            statement.choice("the amounts include them", {column: ""}),
        ]
        for choice, readings in zip(choices, [(added, without), (without, added)], strict=True):
            if is_proved(statement, *readings):
                self._remarks.shown = self._remarks.shown.then(choice.reading)
                return choice is choices[0]
        raise statement.unclear(
            f"Are the fees in `{column}` part of the amounts?", choices, charged
        )

    def _note_totals(self, paid: list[Decimal], is_as_written: bool) -> None:
        def total(amounts: list[Decimal]) -> str:
            return f"{sum(amounts):,} in {count(len(amounts), 'row')}" if amounts else "none"

        out = total([amount for amount in paid if amount > 0])
        back = total([-amount for amount in paid if amount < 0])
        if is_as_written:
            self._remarks.note(f"The signs are kept as written. Negative: {out}. Positive: {back}.")
        else:
            negative = "in" if self._sign > 0 else "out"
            self._remarks.note(
                f"Money out: {out}. Money in: {back}. Money {negative} is stored as negative."
            )

    def _days(self, columns: list[str]) -> tuple[list[str], list[str]]:
        """Each row's date in ISO form, from the first column that has one, and its time of day."""
        statement, field = self._statement, self._target.fields["day"]
        keeps_time = "datetime" in self._target.shapes[field].shape.kinds
        used, days, clocks = {}, [], []

        @cache
        def read(text: str, column: str) -> tuple[str, str]:
            moment = statement.spelling.moment(text, column) or dates.serial_moment(text)
            if moment is None:
                raise BadRow(f"{quoted(text)} is not a date, such as 2025-01-31.")
            day, clock = moment
            if clock is None or clock.replace(tzinfo=None) == time():
                return day.isoformat(), ""
            if keeps_time:
                return datetime.combine(day, clock).isoformat(), clock.isoformat()
            return statement.spelling.own_day(day, clock, column).isoformat(), clock.isoformat()

        texts = {name: statement.texts(name) for name in columns}
        for at in statement.rows:
            column = columns[0]
            if not texts[column][at]:
                column = next((name for name in columns if texts[name][at]), column)
            try:
                day, clock = read(texts[column][at], column)
            except BadRow as error:
                raise self._source.fault(at, column, error) from error
            used[column] = True
            days.append(day)
            clocks.append(clock)
        self._used[field] = list(used)
        return days, clocks

    def _descriptions(self, paid: list[Decimal]) -> list[Cell]:
        """Each row's text. That of a column which the user chose stays as it is."""
        statement, field = self._statement, self._target.fields["what"]
        own = self._own.get(field)
        chosen = [name for name in statement.given if statement.given[name] == "what"]
        for column in [own] if own and statement.is_plain else chosen:
            self._used[field] = [column]
            return [cell or "" for cell in self._cells(column)]

        taken = [column for name, column in self._own.items() if name != field]
        taken += self._used[self._target.fields["amount"]]
        texts, self._used[field] = descriptions(statement, paid, own, taken)
        return list(texts)

    def _categories(self, paid: list[Decimal]) -> dict[str, list[str]]:
        field = self._target.category
        if not field or (self._statement.is_plain and field in self._own):
            return {}
        columns = [self._own[field]] if field in self._own else self._statement.having("category")
        if not columns and self._target.shapes[field].may_be_absent:
            return {}
        self._used[field] = columns[:1]
        texts = self._statement.booked(columns[0]) if columns else [""] * len(paid)
        pairs = zip(texts, paid, strict=True)
        return {field: [text or (_MONEY_IN if out < 0 else _NO_CATEGORY) for text, out in pairs]}

    def _note_columns(self) -> None:
        statement, used = self._statement, self._used
        sources = [
            f"{name} from {listed(map(statement.heading, used[name]))}"
            for name in self._target.shapes
            if used.get(name)
        ]
        taken = {column for columns in used.values() for column in columns}
        spare = [
            name for name in statement.roles if name not in taken and any(statement.texts(name))
        ]
        left_out = f" Left out: {listed(map(statement.heading, spare))}." if spare else ""
        self._remarks.note(f"Read as a statement: {'; '.join(sources)}.{left_out}")


def _is_debit(heading: str) -> bool:
    return heading_says("debit", heading) and not heading_says("credit", heading)


def _mark(text: str) -> str:
    amount = amount_in(text) if "+" in text or "R" in text or "r" in text else None
    return amount.mark if amount else ""


def _currency(text: str) -> str:
    amount = amount_in(text) if re.search(r"[^-+\d., ]", text) else None
    return amount.currency if amount else ""


def _with_fees(paid: list[Decimal], fees: list[Decimal]) -> list[Decimal]:
    sign = usual_sign(fees) or 1
    return [amount + sign * fee if fee else amount for amount, fee in zip(paid, fees, strict=True)]
