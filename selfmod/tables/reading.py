"""What a file alone may not say about how to read it, and the questions that find it out."""

import shlex
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from selfmod.errors import SelfmodError

CHOICES = {
    "dates": ("dmy", "mdy", "ymd"),
    "decimal": ("point", "comma"),
    "spending": ("negative", "positive"),
    "header": ("yes", "no"),
}
_SETTINGS = *CHOICES, "sheet"


@dataclass(frozen=True)
class Reading:
    """How to read a file, as flags or answers say. What is empty is worked out from the file."""

    columns: tuple[tuple[str, str], ...] = ()  # a column and its new name, or none to drop it
    dates: str = ""
    decimal: str = ""
    spending: str = ""
    header: str = ""
    sheet: str = ""

    def __bool__(self) -> bool:
        return self != Reading()

    @property
    def is_valid(self) -> bool:
        return all(getattr(self, name) in ("", *values) for name, values in CHOICES.items())

    def then(self, later: "Reading") -> "Reading":
        """This reading, with whatever the later one says instead."""
        said = {name: getattr(later, name) for name in _SETTINGS if getattr(later, name)}
        columns = dict(self.columns) | dict(later.columns)
        return replace(self, columns=tuple(columns.items()), **said)

    def __str__(self) -> str:
        """The flags that say this."""
        words = [word for pair in self.columns for word in ("--column", "=".join(pair))]
        for name in _SETTINGS:
            words += [f"--{name}", getattr(self, name)] if getattr(self, name) else []
        return shlex.join(words)


class Choice(NamedTuple):
    """One answer to a question: in a person's words, and as flags."""

    label: str
    reading: Reading


@dataclass
class Unclear(SelfmodError):
    """The file can be read in several ways. A terminal asks, and a script is told the flags.

    `sample` is a few rows of cells, the header first, that help a person to choose.
    """

    question: str
    choices: list[Choice]
    sample: list[list[str]] = field(default_factory=list)

    def __str__(self) -> str:
        flags = (f"\n  {choice.reading}  ({choice.label})" for choice in self.choices)
        return f"{self.question} Give one of:{''.join(flags)}"
