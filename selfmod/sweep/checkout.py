"""The files that a review may search and read: those that git tracks, and none that is hidden."""

import os
from contextlib import closing, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

from selfmod.folder.local_only import is_local_only
from selfmod.history.git import GitError
from selfmod.history.repository import Repository
from selfmod.models.attachments.texts import decoded
from selfmod.sweep.sweep import Sweep
from selfmod.text import shorten

_LARGEST = 2_000_000
_MOST_HITS = 12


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
            return text if self._may_show_private or not is_local_only(text or "") else None
        return None

    def search(self, words: list[str]) -> list[str]:
        """Names, and then lines, that hold all of the words."""
        named = sorted(each for each in self.files if all(word in each.lower() for word in words))
        patterns = [part for word in words for part in ("--and", "-e", word)][1:]
        options = "--no-index", "--exclude-standard", "--no-color", "-InizF", "--max-count=3"
        searcher = Repository(self._root, self._root / ".git")
        lines: list[str] = []
        with suppress(GitError), closing(searcher.records("grep", *options, *patterns)) as hits:
            parts = (os.fsdecode(each).split("\0", 2) for each in hits)
            shown = (each for each in parts if len(each) == 3 and self.text(each[0]) is not None)
            for path, number, line in islice(shown, _MOST_HITS):
                lines.append(f"{path}:{number}: {shorten(self._scrub(line.strip()), 200)}")
        return [*named[:_MOST_HITS], *lines]


def _is_shown(path: str) -> bool:
    return bool(path) and all(part[0] != "." or part == ".github" for part in path.split("/"))
