"""The words that times are made of, put in one spelling, and the two ways of refusing them."""

import re
import unicodedata
from collections.abc import Callable

from selfmod.errors import SetupError

WEEKDAYS = "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"
MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)


def _or_abbreviated(names: tuple[str, ...]) -> str:
    return "|".join(name[:length] for name in names for length in range(len(name), 2, -1))


WEEKDAY = rf"(?:{'s?|'.join(WEEKDAYS)}s?|weds|{_or_abbreviated(WEEKDAYS)})"
MONTH = f"(?:{_or_abbreviated(MONTHS)})"
TH = "(?:st|nd|rd|th)"

_SMALL = (
    *("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven"),
    *("twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"),
)
_TENS = "twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"
_ORDINALS = (
    *("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth"),
    *("tenth", "eleventh", "twelfth", *(f"{word}th" for word in _SMALL[12:]), "twentieth"),
)
_NUMBERS = {
    **{word: str(value) for value, word in enumerate(_SMALL, 1)},
    **{word: f"{value}0" for value, word in enumerate(_TENS, 2)},
    **{word: f"{value}th" for value, word in enumerate(_ORDINALS, 1)},
    "first": "1st",
    "second": "2nd",
    "third": "3rd",
    "thirtieth": "30th",
}
_DIGIT = "|".join([*_SMALL[:9], *_ORDINALS[:9]])
_NUMBER = rf"\b(?:({'|'.join(_TENS)}|oh)[ -]({_DIGIT})|({'|'.join(_NUMBERS)}))\b"


def _in_digits(found: re.Match[str]) -> str:
    tens, digit, alone = found.groups()
    return _NUMBERS[alone] if alone else _NUMBERS.get(tens, "0")[0] + _NUMBERS[digit]


_SPELLINGS: tuple[tuple[str, str | Callable[[re.Match[str]], str]], ...] = (
    (r"(?<![a-z])([ap])\. ?m\b\.?", r"\1m"),
    (rf"(?<=[a-z])[.!?]+$|[!?]+$|\b({WEEKDAY}|{MONTH})\.(?!\d)", r"\1"),
    (r" ?(?<![a-z])o[' ]?clock\b", " oclock"),
    (r"@ ?", " at "),
    (rf"&|/(?={WEEKDAY}\b)", " and "),
    (r" or so$", ""),
    (r"\bthe (morning|afternoon|evening|night) of (.+)", r"\2 in the \1"),
    (r"\bthe (morning|afternoon|evening|night) (before|after) (.+)", r"the day \2 \3 in the \1"),
    (r"^(?:at )?(?:this|(?:the )?same) time next (week|month|year)$", r"in 1 \1"),
    (r"^(?:at )?(?:this|(?:the )?same) time tomorrow$", "in 1 day"),
    (r"\b(?:tmrw?|tomm?orr?ow)\b", "tomorrow"),
    (r"\btonite\b", "tonight"),
    (r"\beach\b|\bevery single\b", "every"),
    (r"\b(?:this |the )?(?:up)?coming\b", "coming"),
    (r"\b(?:a )?couple(?: of)?\b", "2"),
    (r"\bfirst thing(?: in the morning)?\b(?!.*\bmorning)", "morning"),
    (r"\bfirst thing\b", ""),
    (rf"\b(a|every|\d+|{'|'.join(_SMALL)}) second(?=$| from| starting)", r"\1 sec"),  # not 2nd
    (_NUMBER, _in_digits),
    (r"\b2 thousand (?:and )?(\d\d)\b", r"20\1"),
)


class Unreadable(Exception):
    """The words are in none of the forms that are known."""


class AmbiguousTime(SetupError):
    """The words could mean two times. `question` asks the person which, in plain words."""

    def __init__(self, question: str, cure: str = "Write the one that you mean.") -> None:
        super().__init__(f"{question} {cure}")
        self.question = question


def respelled(written: str) -> str:
    """The words in lower case, with numbers in digits and one spelling of each word."""
    text = (
        unicodedata.normalize("NFKC", written)
        .lower()
        .replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    )
    text = " ".join(text.replace(",", " ").split())
    for pattern, spelling in _SPELLINGS:
        text = re.sub(pattern, spelling, text)
    return " ".join(text.split())


def weekday_of(word: str) -> int:
    """The number of a word that matches WEEKDAY. Monday is 0."""
    return [name[:3] for name in WEEKDAYS].index(word[:3])


def month_of(word: str) -> int:
    """The number of a word that matches MONTH. January is 1."""
    return [name[:3] for name in MONTHS].index(word[:3]) + 1
