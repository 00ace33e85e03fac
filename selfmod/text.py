"""Small helpers for the text of messages: making it inert and short, counts and amounts."""

import re
import unicodedata

# Control characters but for tab and newline, bidi controls, line separators, lone surrogates.
_ACTIVE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def inert(text: str) -> str:
    """Spell out whatever a terminal would act on instead of showing."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text)


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def one_line(text: str) -> str:
    return " ".join(text.split())


def shown_path(path: str) -> str:
    """A path on one line. Its spaces stay as they are, so that it can be pasted back."""
    return inert(path).replace("\n", r"\n").replace("\t", r"\t")


def folded(name: str) -> str:
    """A file's name as a Mac's disk compares it: without case, and with accents composed.

    HFS+ also overlooks invisible characters, such as a zero-width joiner.
    """
    if name.isascii():
        return name.lower()
    letters = unicodedata.normalize("NFC", unicodedata.normalize("NFD", name).casefold())
    return "".join(letter for letter in letters if unicodedata.category(letter) != "Cf")


def count(number: int, noun: str) -> str:
    """A number with its noun, as in "1 row" and "1,200 entries"."""
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + "s"
    return f"{number:,} {noun if number == 1 else plural}"


def megabytes(size: int) -> str:
    """A size for a message, rounded up so that one past a limit never looks equal to it."""
    return f"{-(-size // 100_000) / 10:,g} MB"


def dollars(text: str) -> float:
    """The amount in "0.5" or "$0.5". Raises ValueError unless it is above zero."""
    amount = float(text.removeprefix("$"))
    if not 0 < amount < float("inf"):
        raise ValueError(text)
    return amount
