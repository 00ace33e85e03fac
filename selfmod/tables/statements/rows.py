"""Which rows of a statement are booked payments."""

import re
from collections import Counter
from collections.abc import Callable, Iterable

from selfmod.tables.reading import Reading
from selfmod.tables.statements.columns import TEXTS, AmountColumns, Statement
from selfmod.tables.statements.signs import direction_column
from selfmod.tables.statements.words import heading_says, says
from selfmod.tables.table import Remarks, listed, quoted
from selfmod.text import count, one_line

_OTHER_TEXTS = "payer", "reference", "id", "code", "account", "other"


class RowFilter:
    """Takes the other rows out of `statement.rows`, with a note for each kind."""

    def __init__(self, statement: Statement, reading: Reading, remarks: Remarks) -> None:
        self._statement, self._reading, self._remarks = statement, reading, remarks

    def _leave_out(self, rows: Iterable[int], reason: str, is_loss: bool = False) -> None:
        if gone := set(rows):
            statement, first = self._statement, min(gone)
            statement.rows = [at for at in statement.rows if at not in gone]
            cells = filter(None, statement.table.sample([first])[1])
            (self._remarks.loss if is_loss else self._remarks.note)(
                f"Left out {count(len(gone), 'row')} {reason}, from "
                f"{statement.table.place(first)}: {quoted(one_line(', '.join(cells)))}."
            )

    def _rows_where(self, columns: Iterable[str], test: Callable[[str], object]) -> set[int]:
        statement, rows = self._statement, set[int]()
        for column in columns:
            if found := set(filter(test, statement.values(column))):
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
        unbooked = where(statuses, _saying("unbooked"))
        unbooked |= where(days, lambda text: text[:1].isalpha() and says("unbooked", text))
        unbooked |= where(statement.having("type", "unknown"), _saying("pending"))
        self._leave_out(
            unbooked - self._moving_the_balance(unbooked), "as pending, declined or reverted"
        )
        undated = self._rows_without(days, r"\d")
        columns = [statement.texts(column) for column in statement.roles] if undated else []
        totals = {at for at in undated if any(says("total", texts[at]) for texts in columns)}
        totals |= where(statement.having(*TEXTS, *_OTHER_TEXTS), _saying("only a balance"))
        self._leave_out(totals, "with only a balance or a total")
        for column in [] if statuses else statement.having("booking date")[:1]:
            # Rows that wait to be booked are the newest, so they are together at one end.
            waiting = self._rows_without([column], ".") - undated
            dated = [at for at in statement.rows if at not in undated]
            ends = set(dated[: len(waiting)]), set(dated[-len(waiting) :])
            if waiting in ends and len(waiting) < len(dated):
                self._leave_out(waiting, f"as not yet booked, with no `{column}`")
        for column in statuses:
            self._require_known_statuses(column)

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
            rows = [at for at in rows if not search(texts[at])]
        return set(rows)

    def leave_out_incomplete(self, days: list[str], way: AmountColumns) -> None:
        """Leave out the rows that have no amount, no date or no direction."""
        statement = self._statement

        dropped = [name for name, new in self._reading.columns if not new]
        if len(way.names) == 1 and any(heading_says("credit", name) for name in dropped):
            unpaid = (at for at in statement.rows if not statement.number(way.names[0], at))
            self._leave_out(unpaid, "of money in")
        empty = self._rows_without(way.names, "[^-]")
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

    def _refunds(self, rows: set[int], column: str) -> set[int]:
        """The refunds among these rows, less those of purchases that were left out as reverted."""
        statement = self._statement
        gone = set(range(len(statement.table.rows))).difference(statement.rows)
        reverted = {statement.number(column, at) for at in gone}
        refunds = self._rows_where(statement.having("status", *TEXTS), _saying("refunded"))
        return {at for at in rows & refunds if statement.number(column, at) not in reverted}


def _saying(entry: str) -> Callable[[str], bool]:
    return lambda text: len(text) < 50 and says(entry, text)
