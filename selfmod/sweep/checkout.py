"""The files that a review may search and read: those that git tracks, and none that is hidden."""

import os
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path

from selfmod.folder.local_only import is_local_only_file
from selfmod.history.git import GitError, git_process
from selfmod.history.repository import Repository
from selfmod.models.attachments.texts import decoded
from selfmod.sweep.sweep import Sweep
from selfmod.text import count, shorten

_LARGEST = 2_000_000
_MOST_HITS = 12
_HITS_IN_A_FILE = 3


@dataclass(frozen=True)
class Excerpt:
    """Text for a reviewer, and whether its source is marked local-only."""

    text: str
    is_local_only: bool = False


class Checkout:
    def __init__(self, sweep: Sweep, may_show_private: bool) -> None:
        self._root, self._may_show_private = Path(sweep.settings.checkout), may_show_private
        self._scrub = sweep.tokens.scrub
        # A record is no evidence, and an item must be cited as one.
        own = sweep.shelf.open, sweep.shelf.closed, sweep.settings.source.removeprefix("folder:")
        self._left_out = tuple(f"{each}/" for each in own)

    @cached_property
    def _repository(self) -> Repository | None:
        return Repository.find(self._root)

    @cached_property
    def files(self) -> set[str]:
        listed = self._listed()
        return {each for each in listed if not f"{self._root}/{each}".startswith(self._left_out)}

    def _listed(self) -> set[str]:
        """Where there is no repository, every file."""
        if repository := self._repository:
            listed = repository.git("ls-files", "-z", "--", repository.pathspec(self._root))
            paths = (repository.root / each for each in listed.split("\0") if each)
            return set(filter(_is_shown, (str(each.relative_to(self._root)) for each in paths)))
        found = set()
        for folder, below, names in os.walk(self._root):
            below[:] = filter(_is_shown, below)
            found |= {os.path.relpath(f"{folder}/{name}", self._root) for name in names}
        return set(filter(_is_shown, found))

    def text(self, path: str) -> str | None:
        file = self._root / path
        if path not in self.files or file.resolve() != file or not file.is_file():
            return None
        with suppress(OSError), file.open("rb") as stream:
            text = decoded(stream.read(_LARGEST))
            if text is None or (not self._may_show_private and self.is_local_only(path)):
                return None
            return text + "\n[the rest of this file cannot be read]" * bool(stream.read(1))
        return None

    def is_local_only(self, path: str) -> bool:
        return is_local_only_file(self._root / path)

    def search(self, words: list[str]) -> list[Excerpt]:
        """Names, and then lines, that hold all of the words. Raises GitError."""
        named = sorted(each for each in self.files if all(word in each.lower() for word in words))
        found = [*map(Excerpt, named[:_MOST_HITS])]
        if more := named[_MOST_HITS:]:
            found.append(Excerpt(f"[{count(len(more), 'more file')} with such a name]"))
        with closing(self._matches(words)) as matches:
            lines = list(islice(self._lines(matches), _MOST_HITS + 1))
        if lines[_MOST_HITS:]:
            lines[_MOST_HITS] = Excerpt("[more lines match: add a word to narrow the search]")
        return found + lines

    def _lines(self, matches: Iterator[list[str]]) -> Iterator[Excerpt]:
        for path, group in groupby(matches, itemgetter(0)):
            if self.text(path) is None:
                continue
            hits, is_private = list(islice(group, _HITS_IN_A_FILE + 1)), self.is_local_only(path)
            lines = [
                f"{path}:{number}: {shorten(self._scrub(line.strip()), 200)}"
                for _, number, line in hits[:_HITS_IN_A_FILE]
            ]
            if hits[_HITS_IN_A_FILE:]:
                lines[-1] += f"\n[more lines of {path} match]"
            yield from (Excerpt(line, is_private) for line in lines)

    def _matches(self, words: list[str]) -> Generator[list[str], None, None]:
        """Each is a path, a line's number and the line."""
        patterns = [part for word in words for part in ("--and", "-e", word)][1:]
        options = ["--no-color", "--no-column", "--no-full-name", "-InizF", *patterns]
        if repository := self._repository:
            options = ["-C", str(self._root), "grep", *options]
            folder, variables = repository.root, repository.variables
        else:
            options = ["grep", "--no-index", *options]
            folder, variables = self._root, {}
        try:
            with git_process(folder, *options, variables=variables, feed=b"") as process:
                assert process.stdout
                parts = (os.fsdecode(each).split("\0", 2) for each in process.stdout)
                yield from (each for each in parts if len(each) == 3)
        except GitError as error:
            if not error.means_no:
                raise


def _is_shown(path: str) -> bool:
    return bool(path) and all(part[0] != "." or part == ".github" for part in path.split("/"))
