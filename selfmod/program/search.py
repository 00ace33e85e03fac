"""The one search of a program's facts: for the prompt, the `recall` verb, `/search` and MCP."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from selfmod.git.lock import claimed
from selfmod.program import grants
from selfmod.program.searchable import Searchable, StoredFact
from selfmod.program.subject import StoredProgram
from selfmod.program.version import LoadedVersion
from selfmod.recall import model
from selfmod.recall.index import Index
from selfmod.source.values import Value
from selfmod.state.records import Records

if TYPE_CHECKING:
    from selfmod.program.provenance import Provenance

MOST_FOUND = 20
_LARGE = 20_000  # characters, from which a search that was asked for gets the model too


@dataclass(frozen=True)
class Recalled:
    """A fact that a search found. `time` and `author` are None if the history cannot tell them."""

    name: str  # of the data that holds it
    where: str  # the expression that reaches it or, for a member of a set, the set
    value: Value
    source: str  # the value as Python, cut short if it is long
    line: str  # `where` and `source`, as a sentence
    is_match: bool  # by its words. If not, it is only near in meaning, and may be unrelated
    time: datetime | None = None
    author: str | None = None

    def noted(self, with_author: bool = True) -> str:
        """The line, with when and by whom the fact was added as a comment."""
        if self.time is None:
            return self.line
        return f"{self.line}  # added {self.time:%Y-%m-%d}" + f" by {self.author}" * with_author


class ProgramSearch:
    """Searches one program. Keep it between searches, and it indexes only what has changed."""

    def __init__(self, program: StoredProgram) -> None:
        self.may_download = True  # which takes someone to show the notice to
        self._program = program
        self._searchable = Searchable()
        self._version: LoadedVersion | None = None  # that is indexed
        self._is_announced = False  # the download, which the next search starts

    @cached_property
    def _index(self) -> Index:
        return Index(_cache_file(self._program.path), self._is_saved)

    @cached_property
    def _provenance(self) -> "Provenance":
        from selfmod.program.provenance import Provenance

        return Provenance(self._program)

    def announce_download(self) -> str:
        """The notice to show if the embedding model is to be downloaded, or else ""."""
        notice = model.download_notice() if self.may_download and not self._is_announced else ""
        self._is_announced |= bool(notice)
        return notice

    def find(
        self,
        version: LoadedVersion,
        text: str,
        most: int = MOST_FOUND,
        names: Collection[str] | None = None,
    ) -> list[Recalled]:
        """The facts that best match the text, best first. `names` keeps it to those names' data."""
        if version is not self._version:
            self._version = None  # in case Ctrl-C comes between the two
            self._searchable.update(version.data)
            self._index.update(self._searchable.batches)
            self._version = version
        if self._is_announced:
            self._is_announced = False
            self._index.download_model()
        hits = self._index.search(text, version.data if names is None else names, most)
        found = [(self._searchable.fact(*position), hits[position]) for position in hits]
        return self._recalled(found) if found else []

    def answer(
        self, version: LoadedVersion, text: str, most: int = MOST_FOUND
    ) -> tuple[list[Recalled], str]:
        """The facts for a search that was asked for, with what to say of how it was made."""
        notice = self.announce_download() if len(version.text) >= _LARGE else ""
        return self.find(version, text, most), notice or self._index.shortfall()

    def _recalled(self, found: list[tuple[StoredFact, bool]]) -> list[Recalled]:
        secrets = grants.Secrets(grants.Grants.read(self._program.records).access.variables)
        mask = secrets.masked_error  # a long value is cut short
        origins = self._provenance.added(
            [(fact.name, fact.values[-1], fact.path) for fact, _ in found]
        )
        return [
            Recalled(
                fact.name,
                mask(fact.where),
                secrets.masked_value(fact.value),
                mask(fact.source),
                mask(str(fact)),
                is_match,
                added.time.astimezone() if added else None,
                added.author if added else None,
            )
            for (fact, is_match), added in zip(found, origins, strict=True)
        ]

    def _is_saved(self) -> bool:
        """Whether what is indexed is the file on disk, with no `forget` under way.

        So a draft is never cached, nor a version that a `forget` has overtaken.
        """
        assert self._version
        program, lock = self._program, self._program.file.repository.git_folder / "selfmod-lock"
        with claimed(lock, is_shared=True) as is_free:
            return is_free and self._version.content == program.path.read_bytes()


def clear_index(path: Path) -> None:
    """Delete all that search keeps of a program. Call it with the program locked."""
    _cache_file(path).unlink(missing_ok=True)


def _cache_file(path: Path) -> Path:
    return Records(path).folder / "vectors-1.bin"
