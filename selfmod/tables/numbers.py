"""Numbers as people and banks write them."""

import re
from decimal import Decimal
from typing import NamedTuple

PLAIN = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_CURRENCY = (
    r"[A-Z]{0,2}[$£¥\u20a0-\u20bf]|kr\.?|zł|Kč|Ft|Fr\.|Rs\.?|"
    r"USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|INR|BRL|MXN|ZAR|SGD|HKD"
)
_SIGN = r"[-+\u2212\u2013]"
_AMOUNT = re.compile(
    rf"(?P<before>(?:(?:{_CURRENCY}|{_SIGN}|\()\s*){{0,3}})"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,'\u2019 \xa0\u202f\u2009]*[0-9])?)"
    r"(?P<exponent>[eE][-+]?[0-9]{1,3})?"
    rf"(?P<after>(?:\s*(?:{_CURRENCY}|{_SIGN}|\)|(?i:[CD]R)\b)){{0,3}})"
)
_SIGNED = {"": "", "+": "", "CR": "", "-": "-", "\u2212": "-", "\u2013": "-", "()": "-", "DR": "-"}
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | {0xFFE5: ord("¥")}
_LONGEST = 400


def _digits(mark: str, other: str) -> re.Pattern[str]:
    """Thousands in threes, or in twos and a last three as in India."""
    group = rf"[{other}'\u2019 \xa0\u202f\u2009]"
    threes = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+"
    indian = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if other == "," else ""
    return re.compile(rf"(\d*|{threes}{indian})(?:[{mark}](\d+))?")


_MARKS = {"point": _digits(".", ","), "comma": _digits(",", ".")}


class Amount(NamedTuple):
    readings: dict[str, Decimal]  # by decimal mark
    currency: str


def amount_in(text: str) -> Amount | None:
    text = text if text.isascii() else text.translate(_FULL_WIDTH)
    found = _AMOUNT.fullmatch(text) if len(text) <= _LONGEST else None
    if not found:
        return None
    sign, currency = "", ""
    if around := f"{found['before']} {found['after']}".strip():
        currency = "".join(re.findall(_CURRENCY, around))
        written = "".join(re.sub(_CURRENCY, "", around).split()).upper()
        if written not in _SIGNED:
            return None
        sign = _SIGNED[written]
    readings = {}
    for mark, pattern in _MARKS.items():
        if parts := pattern.fullmatch(found["digits"]):
            whole = re.sub(r"\D", "", parts[1]) or "0"
            readings[mark] = Decimal(f"{sign}{whole}.{parts[2] or ''}{found['exponent'] or ''}")
    return Amount(readings, currency) if readings else None


def has_leading_zero(text: str) -> bool:
    return bool(re.match(r"0[0-9]", text))


def looks_like_a_code(text: str) -> bool:
    """A postcode, a telephone number, an IP address, or a part number such as 12E3."""
    return bool(re.match(r"0\d|\+[\d ]{7,}$|\d{16,}$|\d+[eE]\d+$|\d+([ .]\d{3}){2,}$", text))


def is_whole(number: Decimal) -> bool:
    """As written: 3.00 is not."""
    return number.as_tuple().exponent == 0
