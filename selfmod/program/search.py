"""The one search of a program's facts: for the prompt, the `recall` verb, `/search` and MCP."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from selfmod.program import grants
from selfmod.program.searchable import Searchable
from selfmod.program.subject import StoredProgram
from selfmod.program.version import LoadedVersion

MOST_FOUND = 20


@dataclass(frozen=True)
class Recalled:
    """A fact that a search found. `time` and `author` are None if the history cannot tell them."""

    where: str  # the expression that reaches it or, for a member of a set, the set
    value: str  # as Python source
    line: str  # both, as a sentence
    time: datetime | None = None
    author: str | None = None

    def noted(self, with_author: bool = True) -> str:
        """The line, with when and by whom the fact was added as a comment."""
        if self.time is None:
            return self.line
        return f"{self.line}  # {self.time:%Y-%m-%d}" + f", {self.author}" * with_author


class ProgramSearch:
    """Searches one program. Keep it between searches, and it indexes only what has changed."""

    def __init__(self, program: StoredProgram) -> None:
        self._program = program
        self._searchable: Searchable | None = None

    def find(
        self,
        version: LoadedVersion,
        text: str,
        most: int = MOST_FOUND,
        names: Collection[str] | None = None,
    ) -> list[Recalled]:
        """The facts that best match the text, best first. `names` keeps it to those names' data."""
        if self._searchable is None:
            self._searchable = Searchable(version.data)
        searchable = self._searchable
        searchable.update(version.data)
        entries = searchable.words.search(text, version.data if names is None else names, most)
        variables = grants.Grants.read(self._program.records).access.variables
        mask = grants.Secrets(variables).masked_error  # a long value is cut short
        return [
            Recalled(mask(fact.where), mask(fact.source), mask(str(fact)))
            for fact in searchable.facts(entries)[:most]
        ]
