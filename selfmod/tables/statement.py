"""The adapter from a bank, card or wallet statement to a list with a day, an amount and a text.

`statement_columns` finds what each column holds, `statement_signs` which way the money went, and
`statement_words` has the vocabulary of both. None of them guesses: in doubt they raise `Unclear`.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime, time
from decimal import Decimal
from functools import cache

from selfmod.source.values import Value
from selfmod.tables import currencies, dates
from selfmod.tables.reading import Reading
from selfmod.tables.shape import NUMBERS, FieldShape
from selfmod.tables.spelling import ExactNumber, Spelling, amount_in
from selfmod.tables.statement_columns import (
    DATES,
    SAMPLE,
    ZERO,
    AmountColumns,
    Statement,
    amount_columns,
    is_proved,
)
from selfmod.tables.statement_signs import (
    TEXTS,
    SignReader,
    clear_sign,
    direction_column,
    looks_positive,
    usual_sign,
)
from selfmod.tables.statement_words import currency_in, heading_says, says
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
from selfmod.text import count, one_line

_MONEY_IN, _NO_CATEGORY = "money in", "uncategorised"
# A spare column with one of these roles has a say in a row's amount or text, or in its being there.
_TELLING = *AmountColumns._fields, "direction", "fee", "status", "currency", "payee", "only"
_ACCOUNT = re.compile(
    r"(?:\b(?:account|card|konto|iban|compte|cuenta|conto|rekening)(?: ?(?:number|no|nr|nummer))?"
    r"|[卡账]号)[\W_]{1,6}(?!\d{4}-\d\d-\d\d)([A-Z]{0,2}\d[\d*X -]{5,}\d)(?![.,/]?\d\d?\b[.,/]|\d)",
    re.IGNORECASE,
)


def adapt_statement(
    table: Table, into: Destination, reading: Reading, remarks: Remarks
) -> Table | None:
    """The booked rows under the collection's fields, or None to take the table as it is."""
    target = MoneyList(into)
    if not target.fields or table.is_mapping or not isinstance(table.rows[0], dict):
        return None
    spelling = Spelling(table, reading, into.earlier, remarks)
    statement = Statement(table, target.fields, reading, spelling)
    if not target.can_be_filled_from(table):
        return None
    conversion = StatementConversion(statement, target, reading, into.earlier, remarks)
    return None if conversion.changes_nothing() else conversion.table()


class MoneyList:
    """A collection as a place for a statement's rows.

    `fields` has its field for "day", "amount" and "what", or nothing if it lacks one of them.
    """

    def __init__(self, into: Destination) -> None:
        self._item, self._items = into.shape.item, into.items
        self.shapes = self._item.fields if into.kind in ("list", "tuple") else {}
        names = into.name, self._item.class_name
        self.is_spending = any(heading_says("spending", name) for name in names)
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
        """The latest amounts that it has, but for those that say that they are money in."""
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
        own = set(self._own.values())
        spare = [role for name, role in statement.roles.items() if name not in own]
        if statement.is_named and not any(role in _TELLING for role in spare):
            is_signed = min(statement.numbers(self._own[target.fields["amount"]])) < 0
            is_account = is_signed and "balance" in spare
            statement.is_plain = not is_account and direction_column(statement)[0] in ("", *own)
        self._used: dict[str, list[str]] = {}  # the columns that each field comes from

    def changes_nothing(self) -> bool:
        """Whether the table has the collection's own fields, and the collection's signs."""
        statement, target = self._statement, self._target
        if not statement.is_plain or (
            target.category not in ("", *self._own) and self._needs_category
        ):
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

    @property
    def _needs_category(self) -> bool:
        return self._target.needs(self._target.category)

    def _is_like_held(self, column: str) -> bool:
        """Whether the file is mostly negative, like every one of the few items so far."""
        is_held_negative = bool(self._held) and max(self._held) < 0
        return is_held_negative and usual_sign(self._statement.numbers(column)) < 0

    def table(self) -> Table | None:
        """The new table, or None if this one has no dates or no amounts."""
        statement, fields = self._statement, self._target.fields
        days = self._date_columns()
        if not days or not (statement.is_named or statement.having(*TEXTS, "payer", "reference")):
            return None
        if not statement.is_plain:
            self._leave_out_unbooked(days)
        way = self._amounts_in()
        if way is None and statement.rows:
            return None
        if way and not statement.is_plain:
            self._leave_out_incomplete(days, way)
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
        rows: list[Cell] = [
            dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)
        ]
        return replace(
            self._source,
            rows=rows,
            lines=[self._source.lines[at] for at in statement.rows] if self._source.lines else (),
            incidental=(self._target.category,) if self._target.category in columns else (),
            references=self._references(clocks),
            balances=self._balances(),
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

    def _texts(self, column: str) -> list[str]:
        return list(map(self._statement.texts(column).__getitem__, self._statement.rows))

    def _leave_out(self, rows: Iterable[int], reason: str, is_loss: bool = False) -> None:
        if gone := set(rows):
            statement, first = self._statement, min(gone)
            statement.rows = [at for at in statement.rows if at not in gone]
            cells = filter(None, self._source.sample([first])[1])
            (self._remarks.loss if is_loss else self._remarks.note)(
                f"Left out {count(len(gone), 'row')} {reason}, from {self._source.place(first)}: "
                f"{quoted(one_line(', '.join(cells)))}."
            )

    def _rows_where(self, columns: Iterable[str], test: Callable[[str], object]) -> set[int]:
        statement, rows = self._statement, set[int]()
        for column in columns:
            if found := set(filter(test, statement.values(column))):
                texts = statement.texts(column)
                rows.update(at for at in statement.rows if texts[at] in found)
        return rows

    def _leave_out_unbooked(self, days: list[str]) -> None:
        statement, where = self._statement, self._rows_where
        for column in statement.having("only"):
            others = set(statement.values(column)) - set(column.partition(":")[2].split(","))
            reason = f"with another `{statement.heading(column)}`"
            self._leave_out(where([column], others.__contains__), reason)
        statuses = statement.having("status")
        unbooked = where(statuses, _saying("unbooked"))
        unbooked |= where(days, lambda text: text[:1].isalpha() and says("unbooked", text))
        unbooked |= where(statement.having("type", "unknown"), _saying("pending"))
        self._leave_out(
            unbooked - self._moving_the_balance(unbooked), "as pending, declined or reverted"
        )
        undated = self._rows_without(days, r"\d")
        columns = [statement.texts(column) for column in statement.roles] if undated else []
        totals = {at for at in undated if any(says("total", texts[at]) for texts in columns)}
        totals |= where(statement.having(*TEXTS), _saying("only a balance"))
        self._leave_out(totals, "with only a balance or a total")
        for column in [] if statuses else statement.having("booking date")[:1]:
            # Rows that wait to be booked are the newest, so they are together at one end.
            waiting = self._rows_without([column], ".") - undated
            dated = [at for at in statement.rows if at not in undated]
            ends = set(dated[: len(waiting)]), set(dated[-len(waiting) :])
            if waiting in ends and len(waiting) < len(dated):
                self._leave_out(waiting, f"as not yet booked, with no `{column}`")
        for column in statuses:
            if 1 < len(values := [*filter(None, statement.values(column))]) < 6:
                kept = ", ".join(map(quoted, values))
                self._remarks.note(f"Rows whose `{column}` is any of {kept} are taken as booked.")

    def _moving_the_balance(self, rows: set[int]) -> set[int]:
        """Those that lie among booked rows with a balance of their own, as PayPal's holds do."""
        statement = self._statement
        booked = [at for at in statement.rows if at not in rows]
        for column in statement.having("balance")[:1] if booked else ():
            totals = statement.texts(column)
            inner = (at for at in rows if booked[0] < at < booked[-1])
            return {at for at in inner if totals[at] not in ("", totals[at - 1], totals[at + 1])}
        return set()

    def _rows_without(self, columns: list[str], pattern: str) -> set[int]:
        """The rows in which none of the columns has a match."""
        rows, search = self._statement.rows, re.compile(pattern).search
        for texts in map(self._statement.texts, columns):
            rows = [at for at in rows if not search(texts[at])]
        return set(rows)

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

    def _leave_out_incomplete(self, days: list[str], way: AmountColumns) -> None:
        statement = self._statement

        dropped = [name for name, new in self._reading.columns if not new]
        if len(way.names) == 1 and any(heading_says("credit", name) for name in dropped):
            unpaid = (at for at in statement.rows if not statement.number(way.names[0], at))
            self._leave_out(unpaid, "of money in")
        empty = self._rows_without(way.names, "[^-]")
        others = [name for name in statement.having("unknown money") if name not in way]
        has_money = any(statement.number(name, at) for name in others for at in empty)
        self._leave_out(empty, f"with nothing in {listed(way.names)}", is_loss=has_money)
        self._leave_out(
            self._rows_without(days, "[^-]"), "with an amount but no date", is_loss=True
        )
        direction, _ = direction_column(statement)
        if way.amount and direction and statement.roles[direction] == "direction":
            neither = self._rows_where(
                [direction], lambda text: text == "/" or says("neither", text)
            )
            self._leave_out(neither, f"that `{direction}` calls neither money out nor money in")

    def _currencies(self, way: AmountColumns) -> dict[str, list[str]]:
        """The cells for a `currency` field. With no such field, all must be in one currency."""
        statement, field = self._statement, self._target.currency
        if stated := currency_in(statement.heading(way.names[0])):
            codes = [stated] * len(statement.rows)
        elif column := self._currency_column(way):
            codes = self._texts(column)
            self._require_one_meaning(column, codes, way)
            self._used |= {field: [column]} if field else {}
        elif field:
            rows = zip(*map(self._texts, way.names), strict=True)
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
        numbers = []
        for at, text in zip(self._statement.rows, self._texts(column), strict=True):
            try:
                numbers.append(self._number(text, column))
            except BadRow as error:
                raise self._source.fault(at, column, error) from error
        return numbers

    def _number(self, text: str, column: str) -> Decimal:
        if text in ("", "-") and not self._statement.is_plain:
            return ZERO
        if type(text) is ExactNumber:
            return Decimal(text)
        if self._target.currency and not self._statement.is_plain and (currency := _currency(text)):
            text = text.replace(currency, "").strip()
        number = self._statement.spelling.number(text, column)
        if number is None:
            raise BadRow(f"{quoted(text) if text else 'an empty cell'} is not a number.")
        return number

    def _money_out(self, way: AmountColumns) -> list[Decimal]:
        statement, target = self._statement, self._target
        signs = SignReader(statement, self._reading.spending, self._earlier.spending, self._remarks)
        used = self._used[target.fields["amount"]] = way.names
        if way.amount:
            marks = list(map(_mark, self._texts(way.amount)))
            paid = signs.of_column(way.amount, self._numbers(way.amount), marks, target.is_spending)
            used += filter(None, [signs.direction])
        else:
            paid = signs.of_pair(way.debit, self._numbers(way.debit), self._numbers(way.credit))
        for column in statement.having("fee"):
            if column not in (*way, *self._own.values()) and self._is_on_top(column, paid):
                paid = _with_fees(paid, self._numbers(column))
                used.append(column)
        self._note_totals(paid, signs.is_as_written)
        return paid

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

        for at in statement.rows:
            column = next((name for name in columns if statement.texts(name)[at]), columns[0])
            try:
                day, clock = read(statement.texts(column)[at], column)
            except BadRow as error:
                raise self._source.fault(at, column, error) from error
            used[column] = True
            days.append(day)
            clocks.append(clock)
        self._used[field] = list(used)
        return days, clocks

    def _descriptions(self, paid: list[Decimal]) -> list[Cell]:
        """Each row's text. Headings decide the columns, so that two exports give the same text."""
        statement, field = self._statement, self._target.fields["what"]
        own = self._own.get(field)
        chosen = [name for name in statement.given if statement.given[name] == "what"]
        for column in [own] if own and statement.is_plain else chosen:
            self._used[field] = [column]
            return [cell or "" for cell in self._cells(column)]

        def having(*roles: str) -> list[str]:
            taken = [column for name, column in self._own.items() if name != field]
            return [column for column in statement.having(*roles) if column not in taken]

        payers, payees, names = having("payer"), having("payee"), having("name")
        main = having("what", "memo")
        main += [own] if own and own not in [*payers, *payees, *names, *main] else []
        loose = having("reference") + ([] if having("what") else having("note"))
        loose += [] if payees or names else having("unknown")  # one of them may be the payee
        spare = [*payers, *payees, *having("type", "note", "unknown", "category")]
        texts = {name: self._texts(name) for name in [*names, *main, *loose, *spare]}
        used: set[str] = set()

        def parts(
            columns: list[str], at: int, test: Callable[[str], object] = _is_said
        ) -> list[str]:
            found = {name: text for name in columns if (text := texts[name][at]) and test(text)}
            used.update(found)
            return list(found.values())

        descriptions: list[Cell] = []
        for at, amount in enumerate(paid):
            theirs, ours = (payers, payees) if amount < 0 else (payees, payers)
            found = parts(theirs, at, _is_prose) or parts(names, at) or parts(ours, at, _is_prose)
            found += parts(main, at) + parts(loose, at, _is_prose)
            descriptions.append(_joined(found or parts(spare, at)))
        self._used[field] = [name for name in texts if name in used]
        return descriptions

    def _categories(self, paid: list[Decimal]) -> dict[str, list[str]]:
        field = self._target.category
        if not field or (self._statement.is_plain and field in self._own):
            return {}
        columns = [self._own[field]] if field in self._own else self._statement.having("category")
        if not columns and self._target.shapes[field].may_be_absent:
            return {}
        self._used[field] = columns[:1]
        texts = self._texts(columns[0]) if columns else [""] * len(paid)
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

    def _references(self, clocks: list[str]) -> list[str]:
        """What tells each row from an equal one. A short id may be only the row's number."""
        statement = self._statement
        parts = [clocks, *map(self._texts, statement.having("account", "time"))]
        for column in statement.having("id", "reference"):
            parts.append([text * (len(text) > 6) for text in self._texts(column)])
        found = next(filter(None, map(_ACCOUNT.search, self._source.preamble)), None)
        account = [found[1]] if found else []
        return [" ".join(filter(None, (*account, *row))) for row in zip(*parts, strict=True)]

    def _balances(self) -> list[str]:
        statement = self._statement
        for column in statement.having("balance")[:1]:
            numbers = (statement.number(column, at) for at in statement.rows)
            return ["" if number is None else f"{number.normalize():f}" for number in numbers]
        return [""] * len(statement.rows)


def _saying(entry: str) -> Callable[[str], bool]:
    return lambda text: len(text) < 50 and says(entry, text)


def _is_debit(heading: str) -> bool:
    return heading_says("debit", heading) and not heading_says("credit", heading)


def _mark(text: str) -> str:
    amount = amount_in(text) if re.search(r"[+Rr]", text) else None
    return amount.mark if amount else ""


def _currency(text: str) -> str:
    amount = amount_in(text) if re.search(r"[^-+\d., ]", text) else None
    return amount.currency if amount else ""


def _with_fees(paid: list[Decimal], fees: list[Decimal]) -> list[Decimal]:
    sign = usual_sign(fees) or 1
    return [amount + sign * fee if fee else amount for amount, fee in zip(paid, fees, strict=True)]


def _is_said(text: str) -> bool:
    """Whether a cell has more than a filler such as `/`."""
    return any(map(str.isalnum, text))


def _is_prose(text: str) -> bool:
    """Whether a cell of a column that may hold anything has words, and not a code."""
    is_code = " " not in text and sum(map(str.isdigit, text)) > len(text) / 2
    is_direction = len(text) < 12 and (says("out", text) or says("in", text))
    is_other = text in currencies.CODES or text.lower() in ("yes", "no", "true", "false")
    return any(map(str.isalpha, text)) and not (is_code or is_direction or is_other)


def _joined(parts: list[str]) -> str:
    """The texts on one line, without those that another one repeats."""
    if len(parts) == 1:
        return one_line(parts[0])
    kept: list[str] = []
    for part in map(one_line, parts):
        if not any(part.casefold() in other.casefold() for other in kept):
            kept = [other for other in kept if other.casefold() not in part.casefold()] + [part]
    return ", ".join(kept)
