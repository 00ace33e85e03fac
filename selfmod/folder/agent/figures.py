"""An agent's verbs for a model that may make a figure up, since nobody reads its requests first."""

import calendar
import re
import unicodedata
from typing import Any

from selfmod.errors import BadReply
from selfmod.folder.agent.verbs import AgentVerbs
from selfmod.folder.verbs import AGENT_FILE

_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_FIGURE = re.compile(r"(?<![\w.])\.\d+|\d+(?:[.,'\u2019€]\d+)*")
_SPACED_FIGURE = re.compile(r"\d{1,3}(?: \d{3})+(?:[.,]\d+)?")
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_MONTH = f"(?:{'|'.join([*calendar.month_name[1:], *calendar.month_abbr[1:]])})"
_DATE_OR_TIME = re.compile(
    rf"""(?<![\d.])(?:
        \d{{4}}[-/.]\d\d?[-/.]\d\d? | \d\d?([-/.])\d\d?\1\d\d(?:\d\d)? | \d\d?:\d\d(?::\d\d)?
        | (?:(?<!,){_DAY}\ {_MONTH}|\b{_MONTH}\ {_DAY})(?:,?\ 20\d\d)?\b
    )(?!\.?\d)""",
    re.IGNORECASE | re.VERBOSE,
)


class FigureCheckingVerbs(AgentVerbs):
    """Verbs that refuse a request whose figures do not come from what the model was shown.

    `shown` grows as it reads. A model that `is_blind` to the file may give no other figure. One
    that has read the file may work some out, as long as it also gives one that it read.
    """

    def __init__(self, shown: list[str], is_blind: bool, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._shown, self._is_blind = shown, is_blind

    def text_of(self, path: str) -> str:
        self._shown.append(text := super().text_of(path))
        return text

    def ask(self, program: str, request: str) -> None:
        if self._is_blind:
            self._require_all_shown(request)
        else:
            self._require_one_shown(request)
        super().ask(program, request)

    def _require_all_shown(self, request: str) -> None:
        if guesses := _absent(_FIGURE.findall(request), [*self._shown, *self.names.values()]):
            raise BadReply(
                f"You could not see the file, so {guesses[0]} is a guess. Enter nothing, and "
                f"treat it as your {AGENT_FILE} says for a file that you cannot read."
            )

    def _require_one_shown(self, request: str) -> None:
        figures = _FIGURE.findall(_DATE_OR_TIME.sub(";", request))
        undated = [_DATE_OR_TIME.sub(";", text) for text in (*self._shown, self.names["FILE"])]
        if figures and _absent(figures, undated) == figures:
            raise BadReply(
                f"The file does not say {figures[0]}, so it is not what you took it for. Do not "
                f"use ask. Treat it as your {AGENT_FILE} says for a file that you cannot read."
            )


def _absent(figures: list[str], texts: list[str]) -> list[str]:
    """The figures that none of the texts has, even rounded."""
    text = unicodedata.normalize("NFKC", "\n".join(texts))
    written = {*_NUMBER.findall(text), *_FIGURE.findall(text), *_SPACED_FIGURE.findall(text)}
    known = {float(number) for figure in written for number in _readings(figure)}

    def is_known(number: str) -> bool:
        places = len(number.partition(".")[2])
        return any(round(other, places) == float(number) for other in known)

    return [figure for figure in figures if not any(map(is_known, _readings(figure)))]


def _readings(figure: str) -> list[str]:
    """The plain numbers that it may stand for. The last mark in 1,200 can be of either kind."""
    *groups, last = re.split(r"\D", figure)
    if not groups:
        return [last]
    whole = "".join(groups)
    return [f"{whole}.{last}", whole + last] if len(last) == 3 else [f"{whole}.{last}"]
