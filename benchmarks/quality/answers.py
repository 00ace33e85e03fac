"""Reading an answer, in which a sentence may write a number or a date in its own way."""

import calendar
import re

_NUMBERS = (  # noqa: SIM905
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen twenty"
).split()
_SPELLED = "|".join(word for word in _NUMBERS if word != "one")
# "One" is more often a pronoun, and "twenty-four" or "four hundred" is not 4.
_NUMBER_WORD = re.compile(
    rf"(?<!-)(?<!ty )(?<!hundred )(?<!hundred and )"
    rf"\b({_SPELLED}|(?:(?<=have )|(?<=only )|(?<=there is ))one)\b"
    rf"(?!-| (?:hundred|thousand|one|{_SPELLED})\b)",
    re.IGNORECASE,
)
_MONTHS = [name.lower() for name in calendar.month_abbr]
_MONTH = rf"(?P<month>{'|'.join([*calendar.month_name[1:], *_MONTHS[1:], 'sept'])})\b"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?:,? (?P<year>\d{4}))?"
_DATES = [
    rf"\b{_DAY} (?:of )?{_MONTH}{_YEAR}",
    rf"\b{_MONTH}\.? (?:the )?{_DAY}{_YEAR}",
    r"(?P<year>\d{4})-(?P<month>0[1-9]|1[0-2])-(?P<day>\d\d)",
    r"\((?P<year>\d{4}), (?P<month>1[0-2]|[1-9]), (?P<day>\d\d?)",
]
_REPR = re.compile(
    r"""[\[{(]['"].*['"][,:\]}]|\[\]|\{\}|\w\((\d+, \d|\w+=|['"])|<\w+ .*>"""
    r"|^\s*(True|False|None|\[.*\]|\{.*\})\s*$",
    re.DOTALL,
)
_CLAUSE = (
    r"\b(yes|no|none|nothing|you|your|it|there|here|is|are|was|were|has|have|had)\b"
    r"|\b(and|at|on|in|to|for|of|by|with)\b[^\n]*[.!]\s*$"
    r"|^\w+ \w+ \w[\w ]*\.$"
)


def has(pattern: str, text: str) -> bool:
    return re.search(pattern, text, re.IGNORECASE | re.DOTALL) is not None


def says(pattern: str, answer: str) -> bool:
    """Whether the answer has the pattern, as written or with its numbers and dates respelled."""
    spellings = [answer, _with_plain_numbers(answer)]
    if has(rf"\d\d-\d\d|\b{_MONTH}", pattern):  # or December would pass for a count of 12
        spellings += _dates(answer)
    return any(has(pattern, spelling) for spelling in spellings)


def is_in_words(answer: str) -> bool:
    """Whether it reads as speech: not a bare number or list, and with no Python value in it."""
    return has(_CLAUSE, answer) and not _REPR.search(answer)


def _with_plain_numbers(text: str) -> str:
    """In digits, with no thousands' commas, no `.00` and no full stop after them."""
    text = _NUMBER_WORD.sub(lambda word: str(_NUMBERS.index(word[0].lower())), text)
    return re.sub(r"(?<=\d)(,(?=\d{3}\b)|\.0*(?!\d))", "", text)


def _dates(text: str) -> list[str]:
    """Each date in the text, in the three ways that a pattern may write it."""
    spellings = []
    for form in _DATES:
        for found in re.finditer(form, text, re.IGNORECASE):
            written, day, year = found["month"], int(found["day"]), found["year"] or ""
            month = int(written) if written.isdigit() else _MONTHS.index(written[:3].lower())
            name = calendar.month_name[month]
            spellings += [f"{year}-{month:02}-{day:02}", f"{day} {name}", f"{name} {day}"]
    return spellings
