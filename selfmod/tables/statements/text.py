"""The words of a statement's rows, and what else tells them apart.

Headings decide the columns, and each cell is judged alone, so that two exports of one account give
the same result for a row that they share.
"""

import re
from collections.abc import Callable
from decimal import Decimal

from selfmod.tables import currencies
from selfmod.tables.statements.columns import Statement
from selfmod.tables.statements.words import heading_says, says
from selfmod.text import one_line

# An account's number in a line above the table, without any date or balance that follows it.
_ACCOUNT = re.compile(
    r"(?:\b(?:account|card|konto|iban|compte|cuenta|conto|rekening)(?: ?(?:number|no|nr|nummer))?"
    r"|[卡账]号)[\W_]{1,6}(?!\d{2,4}-\d\d-\d{2,4}(?![-\d]))"
    r"((?:[A-Z]{2}\d\d|\d{4})(?: [\dA-Z*]{4}){3,7}(?: \d\d)?|[A-Z]{0,2}\d[\dA-Z*-]{5,34})"
    r"(?![.,/:-]?\w)",
    re.IGNORECASE,
)


def descriptions(
    statement: Statement, paid: list[Decimal], own: str | None, taken: list[str]
) -> tuple[list[str], list[str]]:
    """Each row's other party and description, and the columns that they came from.

    `own` is any column with the text field's name, and `taken` are those that other fields take.
    """

    def having(*roles: str) -> list[str]:
        return [column for column in statement.having(*roles) if column not in taken]

    payers, payees, names = having("payer"), having("payee"), having("name")
    main = having("what", "memo")
    main += [own] if own and own not in [*payers, *payees, *names, *main] else []
    named = [name for name in having("unknown") if heading_says("named", name)]
    commented = [name for name in having("code") if heading_says("note", name)]
    loose = having("reference") + named + commented + ([] if having("what") else having("note"))
    loose += [] if payees or names else having("unknown")  # one of them may be the payee
    loose += [] if payees or names or main else having("type")
    spare = [*payers, *payees, *having("type", "note", "unknown", "category")]
    texts = {name: statement.booked(name) for name in [*names, *main, *loose, *spare]}
    used: set[str] = set()

    def parts(columns: list[str], at: int, test: Callable[[str], object] = _is_said) -> list[str]:
        found = []
        for name in columns:
            if (text := texts[name][at]) and test(text):
                used.add(name)
                found.append(text)
        return found

    joined = []
    for at, amount in enumerate(paid):
        theirs, ours = (payers, payees) if amount < 0 else (payees, payers)
        found = parts(theirs, at, _is_prose) or parts(names, at) or parts(ours, at, _is_prose)
        found += parts(main, at) + parts(loose, at, _is_prose)
        joined.append(_joined(found or parts(spare, at)))
    return joined, [name for name in texts if name in used]


def references(statement: Statement, clocks: list[str]) -> list[str]:
    """What tells each row from an equal one. A short id may be only the row's number."""
    parts = [clocks, *map(statement.booked, statement.having("account", "time"))]
    for column in statement.having("id", "reference"):
        parts.append([text * (len(text) > 6) for text in statement.booked(column)])
    found = next(filter(None, map(_ACCOUNT.search, statement.table.preamble)), None)
    account = [found[1]] if found else []
    if not (account or any(map(any, parts))):
        return clocks
    return [" ".join(filter(None, (*account, *row))) for row in zip(*parts, strict=True)]


def balances(statement: Statement) -> list[str]:
    """Each row's running balance, in one spelling."""
    for column in statement.having("balance")[:1]:
        numbers = (statement.number(column, at) for at in statement.rows)
        return ["" if number is None else f"{number.normalize():f}" for number in numbers]
    return [""] * len(statement.rows)


def _is_said(text: str) -> bool:
    """Whether a cell has more than a filler such as `/`."""
    return text[:1].isalnum() or any(map(str.isalnum, text))


def _is_prose(text: str) -> bool:
    """Whether a cell of a column that may hold anything has words, and not a code."""
    if text[0] == "+" and re.fullmatch(r"\+\d{8,15}", text):  # the telephone number that was paid
        return True
    is_code = (
        " " not in text and text.isascii() and sum(map(str.isdigit, text)) > min(len(text) / 2, 4)
    )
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
