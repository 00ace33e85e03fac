"""An agent's verbs for a model that may make a figure up, since nobody reads its requests first."""

import re
from typing import Any

from selfmod.errors import BadReply
from selfmod.folder.agent.verbs import AgentVerbs
from selfmod.folder.verbs import AGENT_FILE

_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_DATE_OR_TIME = re.compile(r"\d{4}-\d\d-\d\d|\d\d?:\d\d(?::\d\d)?")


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
        if guesses := _absent(_NUMBER.findall(request), [*self._shown, *self.names.values()]):
            raise BadReply(
                f"You could not see the file, so {guesses[0]} is a guess. Enter nothing, and "
                f"treat it as your {AGENT_FILE} says for a file that you cannot read."
            )

    def _require_one_shown(self, request: str) -> None:
        figures = _NUMBER.findall(_DATE_OR_TIME.sub(" ", request))
        if figures and _absent(figures, [*self._shown, self.names["FILE"]]) == figures:
            raise BadReply(
                f"The file does not say {figures[0]}, so it is not what you took it for. Do not "
                f"use ask. Treat it as your {AGENT_FILE} says for a file that you cannot read."
            )


def _absent(numbers: list[str], texts: list[str]) -> list[str]:
    """The numbers that none of the texts has, even rounded."""
    text = " ".join(texts)
    # As written, and as if it were 1,234.50 or 1.234,50.
    readings = text, text.replace(",", ""), text.replace(".", "").replace(",", ".")
    known = set(map(float, _NUMBER.findall(" ".join(readings))))

    def is_known(number: str) -> bool:
        places = len(number.partition(".")[2])
        return any(round(other, places) == float(number) for other in known)

    return [number for number in numbers if not is_known(number)]
