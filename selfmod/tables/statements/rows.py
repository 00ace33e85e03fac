"""Which rows of a statement are booked payments."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from functools import cache
from itertools import filterfalse, pairwise

from selfmod.errors import SelfmodError
from selfmod.tables.reading import Reading
from selfmod.tables.statements.columns import TEXTS, ZERO, AmountColumns, Statement
from selfmod.tables.statements.signs import direction_column
from selfmod.tables.statements.words import TextSearch, heading_says, says
from selfmod.tables.table import Remarks, listed, quoted
from selfmod.text import count, one_line

_OTHER_TEXTS = "payer", "reference", "id", "code", "account", "other"
_LONGEST_LABEL = 49
_PENDING = re.compile(r"pending\s*[-:]\s*\S", re.IGNORECASE)  # before a description


class RowFilter:
    """Takes the other rows out of `statement.rows`, with a note for each kind."""

    def __init__(self, statement: Statement, reading: Reading, remarks: Remarks) -> None:
        self._statement, self._reading, self._remarks = statement, reading, remarks
        self._titles = _section_titles(statement)
        self._balances: set[int] = set()  # the rows that were left out as such
        self._labels = cache(self._labels_in)

    def _shown(self, at: int) -> str:
        table = self._statement.table
        cells = filter(None, table.sample([at])[1])
        return f"{table.place(at)}: {quoted(one_line(', '.join(cells)))}"

    def _leave_out(self, rows: Iterable[int], reason: str, is_loss: bool = False) -> None:
        if gone := set(rows):
            statement = self._statement
            statement.rows = [at for at in statement.rows if at not in gone]
            (self._remarks.loss if is_loss else self._remarks.note)(
                f"Left out {count(len(gone), 'row')} {reason}, from {self._shown(min(gone))}."
            )

    def _rows_where(self, columns: Iterable[str], test: Callable[[str], object]) -> set[int]:
        return self._rows_with(columns, lambda column: filter(test, self._statement.values(column)))

    def _rows_saying(self, columns: Iterable[str], entry: str) -> set[int]:
        """The rows with a short text that says this entry of WORDS."""
        return self._rows_with(columns, lambda column: self._labels(column).saying(entry))

    def _labels_in(self, column: str) -> TextSearch:
        texts = self._statement.values(column)
        return TextSearch([text for text in texts if len(text) <= _LONGEST_LABEL])

    def _rows_with(
        self, columns: Iterable[str], wanted: Callable[[str], Iterable[str]]
    ) -> set[int]:
        """The rows that have, in any of these columns, a text that is wanted there."""
        statement, rows = self._statement, set[int]()
        for column in columns:
            if found := set(wanted(column)):
                texts = statement.texts(column)
                rows.update(at for at in statement.rows if texts[at] in found)
        return rows

    def leave_out_unbooked(self, days: list[str]) -> None:
        """Leave out what is pending, declined or only a balance. `days` are the date columns."""
        statement, where = self._statement, self._rows_where
        for column in statement.having("only"):
            others = set(statement.values(column)) - set(column.partition(":")[2].split(","))
            reason = f"with another `{statement.heading(column)}`"
            self._leave_out(where([column], others.__contains__), reason)
        statuses = statement.having("status")
        unbooked = self._rows_saying(statuses, "unbooked")
        unbooked |= where(days, lambda text: text[:1].isalpha() and says("unbooked", text))
        unbooked |= self._rows_saying(statement.having("type", "unknown"), "pending")
        unbooked |= where(statement.having("what", "payee"), _PENDING.match)
        for start, end in pairwise([*self._titles, len(statement.table.rows)]):
            if says("pending section", self._titles[start]):
                unbooked.update(at for at in statement.rows if start < at < end)
        self._leave_out(
            unbooked - self._moving_the_balance(unbooked), "as pending, declined or reverted"
        )
        undated = self._rows_without(days, r"\d")
        columns = [statement.texts(column) for column in statement.roles] if undated else []
        totals = {at for at in undated if any(_may_name_a_sum(texts[at]) for texts in columns)}
        self._balances = self._labelled_balances()
        self._leave_out(totals | self._balances, "with only a balance or a total")
        for column in [] if statuses else statement.having("booking date")[:1]:
            # Rows that wait to be booked are the newest, so they are together at one end.
            waiting = self._rows_without([column], ".") - undated
            dated = [at for at in statement.rows if at not in undated]
            ends = set(dated[: len(waiting)]), set(dated[-len(waiting) :])
            if waiting in ends and len(waiting) < len(dated):
                self._leave_out(waiting, f"as not yet booked, with no `{column}`")
        for column in statuses:
            self._require_known_statuses(column)

    def _labelled_balances(self) -> set[int]:
        """The rows that are called a balance, unless they are a payment that mentions one."""
        statement = self._statement
        rows = self._rows_saying(statement.having(*TEXTS, *_OTHER_TEXTS), "only a balance")
        texts = [statement.texts(name) for name in statement.having("payee", "what", "memo")]
        return {
            at
            for at in rows
            if not any(says("about a balance", column[at]) for column in texts)
            and not self._is_a_step(at)
        }

    def _is_a_step(self, at: int) -> bool:
        """Whether the row's amount leads to its balance from another row's, as a payment's does."""
        statement = self._statement
        names = statement.having("amount", "debit", "credit")
        sizes = {abs(statement.number(name, at) or ZERO) for name in names} - {ZERO}
        near = [row for row in (at - 1, at + 1) if 0 <= row < len(statement.table.rows)]
        for column in statement.having("balance"):
            own, *others = (statement.number(column, row) for row in (at, *near))
            if own is None or abs(own) in sizes:
                continue
            if any(abs(own - other) in sizes for other in others if other is not None):
                return True
        return False

    def leave_out_sums(self, way: AmountColumns) -> None:
        """Leave out the rows that name a balance or a total, and are the sum of the others.

        A row with only one of those signs is kept, and pointed out if it is the first or the last.
        """
        statement = self._statement
        columns = statement.having(*TEXTS)
        named = self._rows_saying(columns, "total") | self._rows_saying(columns, "balance")
        named = {at for at in named if not self._is_a_step(at)}
        rows = sorted({*statement.rows, *self._balances})
        changes = self._changes(way, rows)
        if named:
            sums = self._sums(rows, changes, named) | self._sums(rows[::-1], changes, named)
            self._leave_out(sums, "that the others add up to")
        if len(statement.rows) > 3:
            first, *_, last = statement.rows
            is_sum = 2 * changes[last] == sum(map(changes.__getitem__, statement.rows))
            for at in sorted(named & {first, last} | ({last} if is_sum else set())):
                self._remarks.note(
                    f"This was taken as a payment, from {self._shown(at)}. If it is a balance or "
                    "a total, delete it from the file."
                )

    def _changes(self, way: AmountColumns, rows: list[int]) -> dict[int, Decimal]:
        """Each row's amount, with one sign for money out and the other for money in."""
        statement = self._statement

        def numbers(column: str) -> list[Decimal]:
            return statement.numbers(column, rows) if column else [ZERO] * len(rows)

        if not way.amount:
            both = zip(rows, numbers(way.credit), numbers(way.debit), strict=True)
            return {at: abs(credit) - abs(debit) for at, credit, debit in both}
        amounts = dict(zip(rows, numbers(way.amount), strict=True))
        direction, ways = direction_column(statement)
        if not direction or min(statement.numbers(way.amount), default=0) < 0:
            return amounts
        texts = statement.texts(direction)
        return {at: ways.get(texts[at], 1) * amount for at, amount in amounts.items()}

    def _sums(self, rows: Sequence[int], changes: dict[int, Decimal], named: set[int]) -> set[int]:
        """The named rows that earlier ones add up to, and any opening balance that is in a sum."""
        found: set[int] = set()
        balance, subtotal, payments = ZERO, ZERO, 0
        for at in rows:
            change = changes[at]
            is_sum = at in named and payments > 1 and change in (balance, subtotal)
            if not is_sum and at not in self._balances:
                balance, subtotal, payments = balance + change, subtotal + change, payments + 1
                continue
            if is_sum:
                found.add(at)
            if change == balance and self._says_balance(at) and rows[0] in named:
                found.update([rows[0]] * self._says_balance(rows[0]))
            balance, subtotal = balance if is_sum else change, ZERO
        return found

    def _says_balance(self, at: int) -> bool:
        statement = self._statement
        texts = [statement.texts(name)[at] for name in statement.having(*TEXTS)]
        is_payment = any(says("about a balance", text) for text in texts)
        return not is_payment and any(says("balance", text) for text in texts)

    def _require_known_statuses(self, column: str) -> None:
        """Ask if the rows that are left have several statuses, and one of them is not known."""
        statement = self._statement
        tally = Counter(filter(None, statement.booked(column)))
        if not 1 < len(tally) < 6:  # more are no statuses, but remarks
            return
        values = [value for value, _ in tally.most_common()]
        unknown = [
            value for value in values if not (says("booked", value) or says("unbooked", value))
        ]
        if not unknown or statement.is_renamed(column):
            kept = ", ".join(map(quoted, values))
            self._remarks.note(f"Rows whose `{column}` is any of {kept} are taken as booked.")
            return
        choices = [statement.choice("all of them", {column: column})]
        for value in unknown:
            others = ",".join(other for other in values if other != value)
            choices.append(statement.choice(f"all but {quoted(value)}", {column: f"only:{others}"}))
        question = f"`{column}` is {' or '.join(map(quoted, values))}. Which rows are booked?"
        raise statement.unclear(question, choices, map(statement.texts(column).index, values))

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
            lacking = set(filterfalse(search, set(texts)))
            rows = [at for at in rows if texts[at] in lacking] if lacking else []
        return set(rows)

    def leave_out_incomplete(self, days: list[str], way: AmountColumns) -> None:
        """Leave out the rows that have no amount, no date or no direction."""
        statement = self._statement
        self._require_no_sections_for_signs(way)
        dropped = [name for name, new in self._reading.columns if not new]
        if len(way.names) == 1 and any(heading_says("credit", name) for name in dropped):
            unpaid = (at for at in statement.rows if not statement.number(way.names[0], at))
            self._leave_out(unpaid, "of money in")
        empty = self._rows_without(way.names, "[^-]")
        empty &= self._rows_without(statement.having("fee"), "[1-9]")
        roles = "amount", "debit", "credit", "unknown money"
        others = [name for name in statement.having(*roles) if name not in way]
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
            reason = f"that `{direction}` calls neither money out nor money in"
            self._leave_out(neither - self._refunds(neither, way.amount), reason, is_loss=True)

    def _require_no_sections_for_signs(self, way: AmountColumns) -> None:
        """Refuse amounts whose direction is given only by the title above them."""
        statement = self._statement
        out, back = (
            next((title for title in self._titles.values() if says(entry, title)), "")
            for entry in ("debit", "credit")
        )
        if not (way.amount and out and back) or out == back or direction_column(statement)[0]:
            return
        if min(statement.numbers(way.amount)) >= 0:
            raise SelfmodError(
                f"The amounts under {quoted(out)} and {quoted(back)} have no signs. Save each part "
                "as a file of its own, and import them with --spending."
            )

    def _refunds(self, rows: set[int], column: str) -> set[int]:
        """The refunds among these rows, less those of purchases that were left out as reverted."""
        statement = self._statement
        gone = set(range(len(statement.table.rows))).difference(statement.rows)
        reverted = {statement.number(column, at) for at in gone}
        refunds = self._rows_saying(statement.having("status", *TEXTS), "refunded")
        return {at for at in rows & refunds if statement.number(column, at) not in reverted}


def _section_titles(statement: Statement) -> dict[int, str]:
    """The lines of words alone among the rows, by row, and at -1 the line above such a table."""
    first, *others = map(statement.texts, statement.roles)
    rows = (at for at, text in enumerate(first) if text[:1].isalpha())
    titles = {at: first[at] for at in rows if not any(texts[at] for texts in others)}
    above = statement.table.preamble
    return {-1: above[-1]} | titles if titles and above else titles


def _may_name_a_sum(text: str) -> bool:
    return len(text) <= _LONGEST_LABEL and (says("total", text) or says("balance", text))
