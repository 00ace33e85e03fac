"""What each column of a statement holds, going by its heading and by its cells."""

import re
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from functools import cache
from itertools import islice, pairwise, permutations, product
from typing import NamedTuple

from selfmod.errors import SelfmodError
from selfmod.tables import currencies, dates
from selfmod.tables.reading import Choice, Reading, Unclear
from selfmod.tables.spelling import BLANKS, ExactNumber, Spelling, amount_in, looks_like_a_code
from selfmod.tables.statements.words import currency_in, heading_says, says
from selfmod.tables.table import Cell, Table, listed, matching, named_cells

SAMPLE = 5_000  # rows that are enough to judge a column by
# The roles that a row's day may come from, the best first.
DATES = "day", "own date", "date", "booking date", "value date", "unknown date", "unread date"
TEXTS = "type", "payee", "name", "what", "memo", "note", "category", "unknown"
ZERO = Decimal(0)
_PLAIN = re.compile(r"-?[0-9]+(\.[0-9][0-9]?)?")

# The entries of WORDS that are tried on a heading, in this order, for each kind of content.
_OF_DATES = "other date", "value date", "booking date", "own date", "date"
_OF_MONEY = "other", "balance", "foreign", "fee", "debit", "credit", "amount"
_OF_CODES = "other", "id", "account", "code"
_OF_STATES = "direction", "status", "foreign", "currency", "category"
_OF_TEXT = *_OF_CODES, "type", "payer", "payee", "name", "what", "memo", "reference", "note"
# What --column may call a column, besides a field. Some take a value after a colon.
_GIVEN = "day", "amount", "what", "debit", "credit", "fee", "balance", "direction", "only"


class AmountColumns(NamedTuple):
    """Where the amounts are: in one column, or in one for money out and one for money in."""

    amount: str = ""
    debit: str = ""
    credit: str = ""

    @property
    def names(self) -> list[str]:
        return [name for name in self if name]


class Statement:
    """A table with a role for each column, and the rows that are still taken to be booked.

    A role is an entry of WORDS, a name in _GIVEN, "time", or "unknown" with the kind of content.
    `fields` gives the collection's field for "day", "amount" and "what".
    """

    def __init__(
        self, table: Table, fields: dict[str, str], reading: Reading, spelling: Spelling
    ) -> None:
        self.table, self.spelling = table, spelling
        self.rows: Sequence[int] = range(len(table.rows))
        self.texts = cache(self._texts)
        self._number_in = cache(self._read_number)
        self._renames = Reading(reading.columns)
        self._old_names = {name: column for column, name in reading.columns if name}
        self.given: dict[str, str] = {}  # the roles that --column gave
        for name in self._old_names.keys() & table.columns.keys():
            role = next((role for role in fields if matching(name, [fields[role]])), name)
            if role.partition(":")[0] in _GIVEN:
                self.given[name] = role.partition(":")[0]
        self.is_named = all(matching(name, table.columns) for name in fields.values())
        self.is_plain = False  # it is a table of the collection's own fields
        self.may_be_export = set(fields.values()) <= table.columns.keys() - self._old_names.keys()
        self.roles = {
            name: self.given.get(name) or _role(name, cells)
            for name, cells in table.columns.items()
        }

    def having(self, *roles: str) -> list[str]:
        """The columns with these roles, in the order of the roles."""
        return [name for role in roles for name, own in self.roles.items() if own == role]

    def heading(self, column: str) -> str:
        """What the file calls a column that --column may have renamed."""
        return self._old_names.get(column, column)

    def is_renamed(self, column: str) -> bool:
        return column in self._old_names

    def has_heading(self, entry: str) -> bool:
        return any(heading_says(entry, self.heading(column)) for column in self.roles)

    def booked(self, column: str) -> list[str]:
        """A column's texts in the booked rows."""
        texts = self.texts(column)
        return texts.copy() if len(texts) == len(self.rows) else [texts[at] for at in self.rows]

    def values(self, column: str) -> list[str]:
        """The different texts that a column has in the booked rows, an empty one too."""
        return list(dict.fromkeys(self.booked(column)))

    def number(self, column: str, at: int) -> Decimal | None:
        """A cell's number, read well enough to compare columns by, with no note or question."""
        return self._number_in(self.texts(column)[at], column)

    def numbers(self, column: str, rows: Sequence[int] | None = None) -> list[Decimal]:
        """A column's numbers in these rows or else the first, with zero for any other cell."""
        texts, rows = self.texts(column), self.rows[:SAMPLE] if rows is None else rows
        return [self._number_in(texts[at], column) or ZERO for at in rows]

    def choice(self, label: str, names: dict[str, str], spending: str = "") -> Choice:
        """The answer that gives columns these names, and drops any that has one of them now."""
        taken = (matching(name, self.roles) for name in names.values() if name)
        names = {column: "" for column in taken if column} | names
        columns = tuple((self.heading(column), name) for column, name in names.items())
        reading = Reading(columns, spending=spending)
        # Any --column replaces all the remembered ones, so those are said again.
        return Choice(label, self._renames.then(reading) if columns else reading)

    def unclear(self, question: str, choices: list[Choice], rows: Iterable[int] = ()) -> Unclear:
        """A question, with these rows in its sample and then the first ones."""
        shown = list(dict.fromkeys([*islice(rows, 4), *self.rows[:5]]))[:5]
        sample = self.table.sample(sorted(shown))
        return Unclear(question, choices, [list(map(self.heading, sample[0])), *sample[1:]])

    def _texts(self, column: str) -> list[str]:
        cells = self.table.columns.get(column, [])
        if len(cells) < len(self.table.rows):
            cells = [named_cells(row).get(column) for row in self.table.rows]
        return list(map(_text, cells))

    def _read_number(self, text: str, column: str) -> Decimal | None:
        if _PLAIN.fullmatch(text):
            return Decimal(text)
        amount = amount_in(text)
        if amount is None:
            return None
        readings = amount.readings
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        return readings[self.spelling.decimal_mark(column) or "point"]


def _role(heading: str, column: list[Cell]) -> str:
    cells = list(islice((text for text in map(_text, column) if text.strip("-")), 200))

    def mostly(test: Callable[[str], object]) -> bool:
        return 2 * sum(map(bool, map(test, cells))) > len(cells)

    def first(*entries: str) -> str:
        return next((entry for entry in entries if heading_says(entry, heading)), "")

    if mostly(_is_date) or (first("date") and not first("amount") and mostly(dates.serial_moment)):
        return first("id", *_OF_DATES) or "unknown date"
    if mostly(dates.time_in):
        return "time"
    if first("date") and not first(*_OF_STATES, *_OF_TEXT) and not mostly(_is_money):
        has_digits = not cells or mostly(lambda cell: re.search(r"\d", cell))
        return "unread date" if has_digits else "other"
    has_both_ways = first("debit") and first("credit")
    money = first(*_OF_MONEY)
    money = "amount" if has_both_ways and money == "debit" else money
    is_numeric = mostly(amount_in)
    is_paid = first("debit", "credit") and not first("card account")
    is_misspelt = mostly(_is_money) and not first("what", "payee")
    if is_misspelt or ((is_numeric or is_paid) and any(map(_is_money, cells))):
        return money or "unknown money"
    if is_numeric or not cells:
        unknown = "code" if any(map(_is_code, cells)) else "unknown number" if cells else "unknown"
        code = "" if (is_paid and unknown != "code") or first("amount") else first(*_OF_CODES)
        is_currency = not cells and first("currency")
        return code or is_currency or money or first(*_OF_STATES, *_OF_TEXT) or unknown
    if all(cell in currencies.CODES for cell in cells) and not first("foreign", "other"):
        return "currency"
    if has_both_ways:
        return "direction"
    party = first("payer", "payee") if first("named") else ""
    return first(*_OF_STATES) or party or first("what", *_OF_TEXT) or "unknown"


def _text(cell: Cell) -> str:
    if type(cell) is str:
        text = cell.strip()
    elif type(cell) in (int, Decimal, ExactNumber):
        return ExactNumber(cell)
    else:
        text = "" if cell is None or isinstance(cell, list | dict) else str(cell).strip()
    return "" if len(text) < 5 and text != "-" and text.lower() in BLANKS else text


def _is_date(text: str) -> bool:
    if text.isdigit():
        return text.startswith(("19", "20")) and dates.moment_in(text) is not None
    return dates.looks_like_a_date(text) or says("pending", text)


def _is_money(text: str) -> bool:
    """Whether it is a number with cents, even in a spelling that cannot be read."""
    return bool(
        re.fullmatch(r"\D{0,6}(\d[\d.,'\u2019\s]{0,20})?[.,]\d\d?[^\d.,]{0,6}\.?", text)
    ) and (not dates.looks_like_a_date(text))


def _is_code(text: str) -> bool:
    return text.isdigit() and (looks_like_a_code(text) or len(text) >= 10)


def amount_columns(statement: Statement) -> AmountColumns | None:
    """The columns with the amounts, or None if there are no numbers. Asks if several may be."""
    given = {role: name for name, role in statement.given.items() if role in AmountColumns._fields}
    unknown = _filled(statement, statement.having("unknown money", "unknown number"))
    if "amount" in given and not _missed(statement, AmountColumns(given["amount"])):
        return AmountColumns(given["amount"])
    if "debit" in given and "credit" in given:
        return AmountColumns("", given["debit"], given["credit"])
    ways = _ways_by_heading(statement, given)
    if ways and not _filled(statement, [name for way in ways for name in way.names]):
        _require_header_to_fit(statement, ways[0], unknown)
    ways = [way for way in ways if not _missed(statement, way) and not _overlaps(statement, way)]
    if not ways and (found := _way_by_content(statement, unknown)):
        ways = [found]
    if not ways:
        return None
    if len({tuple(_sizes(statement, way)) for way in ways}) > 1:
        ways = _best(statement, ways)
    if len({tuple(_sizes(statement, way)) for way in ways}) > 1:
        raise _which(statement, ways)
    if not given:
        _require_explained(statement, ways[0], unknown)
    return ways[0]


def _filled(statement: Statement, columns: list[str]) -> list[str]:
    """Those of the columns that hold something other than zeros, in the file's order."""
    return [name for name in statement.roles if name in columns and _filled_rows(statement, name)]


def _filled_rows(statement: Statement, column: str) -> list[int]:
    texts = statement.texts(column)
    return [at for at in statement.rows[:SAMPLE] if re.search("[1-9]", texts[at])]


def _ways_by_heading(statement: Statement, given: dict[str, str]) -> list[AmountColumns]:
    """A pair comes first, since it leaves no doubt about signs."""
    debits, credits = (
        [given[role]] if role in given else statement.having(role) for role in ("debit", "credit")
    )
    amounts = [] if given else statement.having("amount")
    amounts.sort(key=lambda name: not heading_says("billed", name))
    if not debits and not given:  # such as `Credit card amount`
        credits, amounts = [], [*amounts, *credits]
    if len(debits) == len(credits):
        pairs = list(zip(debits, credits, strict=True))
    else:
        pairs = [(debit, credit) for debit in debits or [""] for credit in credits or [""]]
    ways = [*(AmountColumns("", *pair) for pair in pairs), *map(AmountColumns, amounts)]
    return [way for way in ways if _filled(statement, way.names)] or ways


def _require_header_to_fit(statement: Statement, way: AmountColumns, unknown: list[str]) -> None:
    """Refuse numbers that are not under their heading, as the other columns may not be either."""
    if way.amount and unknown and not any(statement.values(way.amount)):
        raise SelfmodError(
            f"`{way.amount}` is empty and there are numbers under {listed(unknown)}, so the header "
            "may not fit the rows. Mend it, or name the columns with --column OLD=FIELD."
        )


def _sizes(statement: Statement, way: AmountColumns) -> list[Decimal]:
    """The size of each row's amount, if the amounts are in these columns."""
    first, *others = ([abs(number) for number in statement.numbers(name)] for name in way.names)
    return (
        [abs(one - other) for one, other in zip(first, *others, strict=True)] if others else first
    )


def _missed(statement: Statement, way: AmountColumns) -> list[str]:
    """The other columns that seem to have the amounts of the rows where these have none."""
    roles = "amount", "debit", "credit", "unknown money", "unknown number"
    others = [name for name in _filled(statement, statement.having(*roles)) if name not in way]
    own = {at for name in way.names for at in _filled_rows(statement, name)}
    return [name for name in others if own.isdisjoint(_filled_rows(statement, name))]


def _overlaps(statement: Statement, way: AmountColumns) -> bool:
    """Whether most rows have something in both columns of a pair, which is then none."""
    if not (way.debit and way.credit):
        return False
    debits, credits = (set(_filled_rows(statement, name)) for name in way.names)
    return 2 * len(debits & credits) > len(debits | credits)


def _best(statement: Statement, ways: list[AmountColumns]) -> list[AmountColumns]:
    """Of ways that disagree, the one that the balance proves, or else the ones that are billed."""
    sizes = {way: _sizes(statement, way) for way in ways}
    for way in ways:
        rivals = (rival for rival in sizes.values() if rival != sizes[way])
        if all(is_proved(statement, sizes[way], rival) for rival in rivals):
            return [way]
    converts = bool(statement.having("currency"))  # from that currency to the one in a heading
    billed = [
        way
        for way in ways
        if all(
            heading_says("billed", name) or (converts and currency_in(name)) for name in way.names
        )
        if all(size or not any(row) for size, *row in zip(sizes[way], *sizes.values(), strict=True))
    ]
    return billed or ways


def is_proved(statement: Statement, sizes: list[Decimal], rival: list[Decimal]) -> bool:
    """Whether, in the rows where two readings differ, the balance follows only the first."""
    for balance in statement.having("balance"):
        own, other = (_steps(statement, balance, reading) for reading in (sizes, rival))
        if own - other and not other - own:
            return True
    return False


def _steps(statement: Statement, balance: str, sizes: list[Decimal]) -> set[int]:
    """The rows whose amount is the step from the balance above or below them."""
    totals = statement.numbers(balance)
    return {
        at
        for at, size in enumerate(sizes)
        if size and any(abs(totals[at] - near) == size for near in totals[max(at - 1, 0) : at + 2])
    }


def balance_moves(statement: Statement, balance: str, changes: list[Decimal]) -> tuple[int, int]:
    """How often the balance moves by a row's change, and how often by its opposite."""
    totals = statement.numbers(balance)
    steps = [later - earlier for earlier, later in pairwise(totals)]
    counts = []
    for moves in (changes[1:], [-change for change in changes]):  # oldest first, or newest
        pairs = [(step, move) for step, move in zip(steps, moves, strict=False) if move]
        counts.append((sum(a == b for a, b in pairs), sum(a == -b for a, b in pairs)))
    return max(counts, key=sum)


def _is_balance(statement: Statement, column: str, way: AmountColumns) -> bool:
    sizes = _sizes(statement, way)
    steps = len(_steps(statement, column, sizes))
    is_full = all(statement.texts(column)[at] for at in statement.rows[:SAMPLE])
    return is_full and steps >= max(2, sum(map(bool, sizes)) / 2)


def _require_explained(statement: Statement, way: AmountColumns, unknown: list[str]) -> None:
    """Ask about a column of money that may be a fee, or the amount that was really paid."""
    sizes = _sizes(statement, way)
    has_cents = any(_is_money(text) for name in way.names for text in statement.texts(name))
    for column in unknown:
        if _is_balance(statement, column, way):
            statement.roles[column] = "balance"
    proved = {at for name in statement.having("balance") for at in _steps(statement, name, sizes)}
    for column in statement.having("unknown money", *([] if has_cents else ["unknown number"])):
        numbers = [abs(number) for number in statement.numbers(column) if column not in way]
        differing = {at for at, number in enumerate(numbers) if number not in (0, sizes[at])}
        if differing and 2 * len(differing & proved) <= len(differing):
            choices = [
                statement.choice("something else, to leave out", {column: ""}),
                statement.choice("a fee on top of the amount", {column: "fee"}),
                statement.choice("the amount that was paid", {column: "amount"}),
            ]
            rows = (statement.rows[at] for at in sorted(differing))
            question = f"The amounts seem to be in {listed(way.names)}. What is `{column}`?"
            raise statement.unclear(question, choices, rows)


def _way_by_content(statement: Statement, unknown: list[str]) -> AmountColumns | None:
    """The amounts' columns where the headings do not tell."""
    named = statement.having("amount", "debit", "credit")
    others = [name for name in statement.having("fee", "foreign") if name not in statement.given]
    columns = _filled(statement, [*unknown, *named, *others])[:8]
    pairs = [
        AmountColumns("", debit, credit)
        for debit, credit in permutations(columns, 2)
        if set(_filled_rows(statement, debit)).isdisjoint(_filled_rows(statement, credit))
    ]
    ways = [*pairs, *map(AmountColumns, columns)]
    if not ways:
        return None
    if not named and set(columns) <= set(unknown):
        for way, balance in product(ways, [*statement.having("balance"), *unknown]):
            is_whole = balance not in way and not _missed(statement, way)
            if is_whole and _is_proved_by(statement, balance, way):
                statement.roles[balance] = "balance"
                return way
        money = [name for name in columns if statement.roles[name] == "unknown money"]
        signed = [name for name in columns if min(statement.numbers(name)) < 0]
        if len(columns) == 1 or (len(money) == 1 and money == signed and not pairs):
            return AmountColumns((money or columns)[0])
    raise _which(statement, ways)


def _is_proved_by(statement: Statement, balance: str, way: AmountColumns) -> bool:
    """A card's balance rises with its debits, so a pair must also be in the usual order."""
    if len(statement.rows) < 3 or not _is_balance(statement, balance, way):
        return False
    if way.amount:
        return True
    debits, credits = statement.numbers(way.debit), statement.numbers(way.credit)
    changes = [abs(credit) - abs(debit) for debit, credit in zip(debits, credits, strict=True)]
    along, against = balance_moves(statement, balance, changes)
    order = list(statement.roles)
    return along >= 2 and not against and order.index(way.debit) < order.index(way.credit)


def _which(statement: Statement, ways: list[AmountColumns]) -> Unclear:
    choices = []
    for way in ways:
        amount, debit, credit = map(statement.heading, way)
        parts = (
            f"money out under `{debit}`" * bool(debit),
            f"money in under `{credit}`" * bool(credit),
        )
        label = f"under `{amount}`" if amount else ", ".join(filter(None, parts))
        names = {name: role for role, name in way._asdict().items() if name}
        if missed := _missed(statement, way):
            label += f", without the rows in {listed(map(statement.heading, missed))}"
        choices.append(statement.choice(label, dict.fromkeys(missed, "") | names))
    columns = _filled(statement, [name for way in ways for name in way.names])
    firsts = (_filled_rows(statement, name)[0] for name in columns)
    return statement.unclear("Where are the amounts?", choices, firsts)
