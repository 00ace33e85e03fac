"""Which way each row of a statement moved money. Here money out is positive."""

import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from itertools import product

from selfmod.errors import SelfmodError
from selfmod.tables.reading import Choice, Reading, Unclear
from selfmod.tables.statements.columns import SAMPLE, TEXTS, Statement, balance_moves
from selfmod.tables.statements.words import TextSearch, heading_says, says
from selfmod.tables.table import Remarks, quoted

_SIGNS = {"positive": 1, "negative": -1}  # of spending, as the file writes it
_LETTERS = {"D": 1, "S": 1, "-": 1, "C": -1, "H": -1, "K": -1, "+": -1}
_MARKS = {"DR": 1, "CR": -1}


def clear_sign(numbers: Sequence[Decimal]) -> int:
    """The sign that three quarters of at least four numbers have, or else 0."""
    signs = Counter(1 if number > 0 else -1 for number in numbers if number)
    total = signs.total()
    return next((sign for sign in signs if total >= 4 and 4 * signs[sign] >= 3 * total), 0)


def usual_sign(numbers: Sequence[Decimal]) -> int:
    """The sign that most of the numbers have, or else 0."""
    lead = _lead(numbers)
    return (lead > 0) - (lead < 0)


def _lead(numbers: Sequence[Decimal]) -> int:
    """How many more of the numbers are positive than negative."""
    return sum(1 if number > 0 else -1 for number in numbers if number)


def direction_column(statement: Statement) -> tuple[str, dict[str, int]]:
    """The column that tells money out from money in, with 1 or -1 for each value that is known."""
    found: list[tuple[str, dict[str, int]]] = []
    for column in statement.having("direction", "type", "unknown"):
        is_named = statement.roles[column] == "direction"
        values = statement.values(column)
        ways = {value: way for value in values[:30] if (way := _way_of(value))}
        letters = {value: _LETTERS.get(value.upper(), 0) for value in values[:30]}
        if is_named or set(letters.values()) == {1, -1}:
            ways |= {value: way for value, way in letters.items() if way}
        if is_named:  # of such rows, only refunds are kept
            ways |= {value: -1 for value in values[:30] if says("neither", value)}
        if {value.upper().rstrip(".") for value in values[:3]} in ({"", "CR"}, {"", "DR"}):
            ways[""] = -sum(ways.values())
        if column in statement.given:
            said = re.findall(r"([-+])(.*?)(?:,(?=[-+])|$)", column.partition(":")[2])
            return column, ways | {value: _LETTERS[sign] for sign, value in said}
        if not is_named and heading_says("means of payment", column):
            continue  # debit or credit card
        if len(ways) == len(values):
            found.insert(0, (column, ways))
        elif ways and (is_named or len(set(ways.values())) == 2):
            found.append((column, ways))
    return found[0] if found else ("", {})


def _way_of(value: str) -> int:
    return 1 if says("out", value) else -1 if says("in", value) else 0


class SignReader:
    """Turns a statement's numbers into money out, by the flag, the file or the earlier import."""

    def __init__(self, statement: Statement, flag: str, earlier: str, remarks: Remarks) -> None:
        self._statement, self._remarks = statement, remarks
        self._flag, self._earlier = _SIGNS.get(flag, 0), _SIGNS.get(earlier, 0)
        self.direction, self._ways = ("", {}) if statement.is_plain else direction_column(statement)
        self.is_as_written = False

    def of_pair(self, column: str, debits: list[Decimal], credits: list[Decimal]) -> list[Decimal]:
        """Money out from two columns. A number against its column's usual sign is a reversal."""
        sign = usual_sign(debits)
        if min(debits) < 0 < max(debits) and not clear_sign(debits):
            sign = self._flag or self._earlier
            if not sign:
                raise self._which_sign(column, debits)
            self._show(sign)
        credit_sign = -1 if sign >= 0 and usual_sign(credits) < 0 else 1
        pairs = list(zip(debits, credits, strict=True))
        paid = [sign * debit - credit_sign * credit for debit, credit in pairs]
        if sign < 0 or credit_sign < 0:  # in a short file, a column may have only reversals
            as_written = [debit - credit for debit, credit in pairs]
            for balance in self._statement.having("balance"):
                usual, written = (
                    balance_moves(self._statement, balance, amounts[:SAMPLE])
                    for amounts in (paid, as_written)
                )
                if min(usual) and not written[0]:
                    return as_written
        return paid

    def of_column(
        self, column: str, numbers: list[Decimal], marks: list[str], is_spending: bool
    ) -> list[Decimal]:
        """Money out from one column. `marks` has CR, DR, + or nothing for each number."""
        bare = [number for number, mark in zip(numbers, marks, strict=True) if number and not mark]
        if "+" in marks and bare and min(bare) > 0 and not self.direction:
            marks = ["CR" if mark == "+" else mark for mark in marks]
        is_marked = not _MARKS.keys().isdisjoint(marks)
        if self.direction and not is_marked:
            texts = self._statement.texts(self.direction)
            ways = [self._ways.get(texts[at], 0) for at in self._statement.rows]
            if min(numbers) >= 0 or _has_unsigned_rows(numbers, ways):
                return self._by_direction(numbers, ways)
            shown = _sign_by_direction(numbers, ways)
        else:
            shown = _sign_by_marks(bare, set(marks) - {""})
        if shown and not self._flag:
            self._show(shown)
        sign = self._flag or shown
        if not sign and not is_marked and any(numbers):
            sign = self._unmarked_sign(column, numbers, is_spending)
        elif not sign and (bare or "+" in marks) and not (sign := self._earlier):
            raise self._which_sign(column, numbers)
        return [
            _MARKS[mark] * abs(number) if mark in _MARKS else sign * number
            for number, mark in zip(numbers, marks, strict=True)
        ]

    def _by_direction(self, numbers: list[Decimal], ways: list[int]) -> list[Decimal]:
        statement, column = self._statement, self.direction
        rows = list(zip(statement.rows, numbers, ways, strict=True))
        if unsaid := [at for at, number, way in rows if number and not way]:
            firsts = {statement.texts(column)[at]: at for at in reversed(unsaid)}
            values = sorted(firsts, key=firsts.__getitem__)[:2]
            if not self._flag:
                raise statement.unclear(
                    f"Which way does the money go where `{statement.heading(column)}` is "
                    f"{' or '.join(map(quoted, values))}?",
                    self._value_choices(column, values, self._ways),
                    (firsts[value] for value in values),
                )
            self._remarks.note(
                f"Rows with no known direction, such as {quoted(values[0])}, follow --spending."
            )
        return [(way or self._flag) * number for _, number, way in rows]

    def _unmarked_sign(self, column: str, numbers: list[Decimal], is_spending: bool) -> int:
        statement = self._statement
        is_unsigned = min(numbers) >= 0
        if is_unsigned and not statement.is_plain:
            self._require_one_way(column, numbers)
        if not is_spending:
            self.is_as_written = True
            return -1
        clear, votes = clear_sign(numbers), votes_by_words(statement, numbers)
        if shown := self._sign_by_content(numbers, clear, votes):
            self._show(shown)
            return shown
        doubt = votes or (0 if clear > 0 and statement.having("balance") else clear)
        if (
            self._earlier
            and doubt * self._earlier >= 0
            and not (statement.is_plain and is_unsigned)
        ):
            word = "positive" if self._earlier > 0 else "negative"
            self._remarks.note(f"Spending was taken to be {word}, as it was the last time.")
            return self._earlier
        is_trusted = statement.is_plain or (statement.is_named and is_unsigned)
        if is_trusted and self._earlier >= 0 and looks_positive(statement, numbers):
            return 1
        raise self._which_sign(column, numbers)

    def _sign_by_content(self, numbers: list[Decimal], clear: int, votes: int) -> int:
        """The sign of spending that the file shows, or else 0."""
        statement = self._statement
        if statement.is_plain and statement.may_be_export:
            return 0  # or its refunds would silently become spending
        repaid = usual_sign(_numbers_saying(statement, numbers, "repaid"))
        if repaid and repaid != usual_sign(numbers) and repaid * votes <= 0:
            return -repaid
        negative = [number for number in numbers[:SAMPLE] if number < 0]
        refunds = sum(number < 0 for number in _numbers_saying(statement, numbers, "refunded"))
        cards = [
            name
            for name in statement.roles
            if heading_says("card account", statement.heading(name))
        ]
        is_bank = statement.has_heading("bank account") and not cards
        if 2 * refunds < len(negative) and votes <= 0 and clear <= 0:
            is_likely = usual_sign(numbers) < 0 and (votes < 0 or statement.having("balance"))
            is_all = max(numbers) <= 0 and len(numbers) > 2
            return -1 if clear or is_all or is_bank or is_likely or votes < -1 else 0
        # Most amounts are positive in a savings account too, and in a shop's. There, a column for
        # the card is empty in most rows.
        is_card = any(2 * statement.booked(name).count("") < len(numbers) for name in cards)
        is_doubted = votes < 0 or self._earlier < 0 or statement.having("balance", "fee")
        return 1 if clear > 0 and is_card and not is_doubted else 0

    def _require_one_way(self, column: str, numbers: list[Decimal]) -> None:
        """Ask if amounts with no signs may go both ways, as another column would then say."""
        statement = self._statement
        for name in self._possible_directions():
            if statement.roles[name] == "direction" or len(numbers) > 2:
                raise self._which_sign(column, numbers)
        for balance in statement.having("balance"):
            if min(balance_moves(statement, balance, numbers[:SAMPLE])) > 0:
                raise SelfmodError(
                    f"`{column}` has no signs, but `{balance}` goes both up and down. Name the "
                    "column that tells money out from money in with `--column NAME=direction`."
                )

    def _possible_directions(self) -> list[str]:
        """The columns that may tell money out from money in, in words that are not known."""
        statement, columns = self._statement, []
        has_text = statement.having("payee", "name", "what", "memo")
        only_text = [] if has_text else statement.having("unknown")
        for name in statement.having("direction", "type", "unknown", "unknown number", "code"):
            values, role = statement.values(name), statement.roles[name]
            is_cleared = statement.is_renamed(name) and name not in statement.given
            if is_cleared or [name] == only_text or len(values) > 12 or max(map(len, values)) > 30:
                continue
            if role == "direction":
                may_tell = any(values)
            elif role == "type":
                may_tell = len(values) > 1 or _is_money_in(values[0])
            elif role == "unknown":
                may_tell = 1 < len(values) <= max(2, min(4, len(statement.rows) // 2))
            else:
                may_tell = len(values) == 2 and "" not in values
            columns += [name] if may_tell else []
        return columns

    def _value_choices(self, column: str, values: list[str], known: dict[str, int]) -> list[Choice]:
        """Each way to call these values of a column money out or money in."""
        choices = []
        for ways in product((1, -1), repeat=len(values)):
            new = dict(zip(values, ways, strict=True))
            words = [
                f"{quoted(value)} is money {'out' if new[value] > 0 else 'in'}" for value in new
            ]
            said = (f"{'-' if way > 0 else '+'}{value}" for value, way in (known | new).items())
            name = f"direction:{','.join(said)}"
            choices.append(self._statement.choice(" and ".join(words), {column: name}))
        return choices

    def _which_sign(self, column: str, numbers: list[Decimal]) -> Unclear:
        statement = self._statement
        rows = list(zip(statement.rows, numbers, strict=True))
        negative = [at for at, number in rows if number < 0][:2]
        positive = [at for at, number in rows if number > 0][:2]
        others = [] if negative or statement.is_plain else self._possible_directions()
        # The answer is remembered: next time these columns are not to be asked about again,
        # so they are given their own names, and amounts that turn up in another column are not to
        # get this one's sign.
        names = {name: statement.heading(name) for name in others if len(rows) > 2}
        if statement.roles[column].startswith("unknown"):
            names[column] = "amount"
        labels = {
            "negative": "negative amounts are spending" if negative else "all of it is money in",
            "positive": "positive amounts are spending" if positive else "all of it is money in",
        }
        choices = [statement.choice(label, names, sign) for sign, label in labels.items()]
        for name in others:
            values = statement.values(name)
            positive += map(statement.texts(name).index, values)
            if len(values) == 2:
                choices += self._value_choices(name, values, {})[1:3]
            else:
                label = f"`{statement.heading(name)}` tells money out from money in"
                choices.append(statement.choice(label, {name: "direction"}))
        question = f"Which amounts in `{statement.heading(column)}` are spending?"
        return statement.unclear(question, choices, dict.fromkeys(negative + positive))

    def _show(self, sign: int) -> None:
        spending = "positive" if sign > 0 else "negative"
        self._remarks.shown = self._remarks.shown.then(Reading(spending=spending))
        self._remarks.note(f"Spending is {spending} in this file.")


def looks_positive(statement: Statement, numbers: list[Decimal]) -> bool:
    """Whether nothing suggests that the spending among these numbers is negative."""
    lead = usual_sign(numbers)
    return lead > 0 or (lead == 0 and votes_by_words(statement, numbers) >= 0)


def votes_by_words(statement: Statement, numbers: list[Decimal]) -> int:
    """By how many rows words such as "salary" suggest that spending is positive, not negative."""
    spent = _numbers_saying(statement, numbers, "spent")
    received = _numbers_saying(statement, numbers, "received", "repaid")
    return _lead(spent) - _lead(received)


def _numbers_saying(statement: Statement, numbers: list[Decimal], *entries: str) -> list[Decimal]:
    """The numbers of those among the first rows whose words say any of these entries."""
    rows, found = statement.rows[:SAMPLE], set[int]()
    for texts in map(statement.texts, statement.having(*TEXTS)):
        search = TextSearch(list({texts[at] for at in rows}))
        said = {text for entry in entries for text in search.saying(entry)}
        found.update(at for at in rows if texts[at] in said)
    return [number for at, number in zip(rows, numbers, strict=False) if at in found]


def _is_money_in(value: str) -> bool:
    return any(says(entry, value) for entry in ("in", "received", "refunded", "repaid"))


def _has_unsigned_rows(numbers: list[Decimal], ways: list[int]) -> bool:
    """Whether money out and money in are both positive as a rule, so that a minus is a reversal."""
    return all(usual_sign(_going(numbers, ways, way)) > 0 for way in (1, -1))


def _sign_by_direction(numbers: list[Decimal], ways: list[int]) -> int:
    return usual_sign(_going(numbers, ways, 1)) or -usual_sign(_going(numbers, ways, -1))


def _going(numbers: list[Decimal], ways: list[int], way: int) -> list[Decimal]:
    return [number for number, own in zip(numbers, ways, strict=True) if own == way]


def _sign_by_marks(bare: list[Decimal], marks: set[str]) -> int:
    """The sign of spending among the numbers with no mark, which go the other way."""
    if marks == {"DR"}:
        return -1
    is_one_way = bare and (min(bare) > 0 or max(bare) < 0)
    return usual_sign(bare) if is_one_way and marks and "DR" not in marks else 0
