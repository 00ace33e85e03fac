"""The checkout: which of its files a review may see, and reading and searching them."""

import os
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from functools import cached_property
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path

from selfmod.folder.files import is_local_only_file
from selfmod.git.command import GitError, git_process, query
from selfmod.git.repository import Repository, is_root
from selfmod.models.attachments import decoded
from selfmod.models.local_only import is_local_only
from selfmod.sweep.protocol import Excerpt
from selfmod.sweep.sweep import README, Sweep
from selfmod.text import count, shorten

_LARGEST = 2_000_000
_MOST_HITS = 12
_HITS_IN_A_FILE = 3
_LOCAL_ONLY_TRAILER = "\nSelfmod-Local-Only: yes"
_CREDENTIALS = re.compile(
    r"(?:^|/)\.(?:env(?![^/]*\.(?:example|sample|template)$)|dev\.vars|my\.cnf|mcp\.json|lfsconfig"
    r"|(?:net|npm|yarn|pypi)rc|(?:ssh|aws|azure|gnupg|docker|kube|config/(?:gh|gcloud))/"
    r"|.*(?:secret|credential|pass|token|key|auth|history))",
    re.IGNORECASE,
)


class Checkout:
    """The project's files, as a review sees them."""

    def __init__(self, sweep: Sweep, shows_local_only: bool = False) -> None:
        self.root, self._shows_local_only = Path(sweep.settings.checkout), shows_local_only
        self.scrub = sweep.tokens.scrub
        # A record is no evidence, and an item must be cited as one.
        inbox = sweep.settings.source.removeprefix("folder:")
        own = sweep.records.open, sweep.records.closed, sweep.root / README, inbox
        self._left_out = tuple(f"{path}/" for path in own)

    @cached_property
    def repository(self) -> Repository | None:
        return Repository.find(self.root)

    @cached_property
    def head(self) -> str:
        """The commit that is checked out, if there is one."""
        return self.repository.commit_named("HEAD") if self.repository else ""

    @cached_property
    def prefix(self) -> str:
        """Its path in the repository around it, with a last slash. Empty at the top."""
        return "".join(f"{name}/" for name in self.root.relative_to(self._top).parts)

    @cached_property
    def _top(self) -> Path:
        return repository_top(self.root)

    @cached_property
    def files(self) -> set[str]:
        """Those of the `listed` files that a review may ask for: all that are not hidden."""
        return set(filter(_is_shown, self.listed))

    @cached_property
    def listed(self) -> set[str]:
        """The files that a copy may have, and a review may quote.

        A hidden one is among them only if git tracks it, and its name does not suggest a password.
        """
        if repository := self.repository:
            listed = repository.git("ls-files", "-z", "--", repository.pathspec(self.root))
            tracked = filter(None, map(self.path_of, listed.split("\0")))
            return {path for path in tracked if _is_shown(path) or not _CREDENTIALS.search(path)}
        found = set[str]()
        for folder, below, names in os.walk(self.root):
            below[:] = filter(_is_shown, below)
            paths = (os.path.relpath(f"{folder}/{name}", self._top) for name in names)
            found |= set(map(self.path_of, paths))
        return {path for path in found if _is_shown(path.replace(".gitignore", "gitignore"))}

    def path_of(self, name: str) -> str:
        """The path here of a file of the repository. Empty if it is outside, or the sweep's."""
        is_inside = name.startswith(self.prefix) and not self.is_the_sweeps(name)
        return name.removeprefix(self.prefix) if is_inside else ""

    def is_the_sweeps(self, name: str) -> bool:
        """Whether a file of the repository is a record, an item or the sweep's README."""
        return f"{self._top}/{name}/".startswith(self._left_out)

    def query(self, *arguments: str) -> str:
        return os.fsdecode(query(self._top, *arguments))

    def without_ignored(self, paths: list[str]) -> list[str]:
        """Those of the paths that git would not ignore here. Raises GitError."""
        if not (paths and self.repository):
            return paths
        names = {f"./{self.prefix}{path}": path for path in paths}
        options, feed = ("--no-index", "--stdin", "-z"), os.fsencode("\0".join(names))
        try:
            ignored = set(self.repository.git("check-ignore", *options, feed=feed).split("\0"))
        except GitError as error:
            if not error.means_no:
                raise
            return paths
        return [path for name, path in names.items() if name not in ignored]

    def text(self, path: str, is_quoted: bool = False) -> str | None:
        """The file's text, or None if a review may not read it, or may not quote it."""
        file, allowed = self.root / path, self.listed if is_quoted else self.files
        if path not in allowed or file.resolve() != file or not file.is_file():
            return None
        with suppress(OSError), file.open("rb") as stream:
            text = decoded(stream.read(_LARGEST))
            if text is None or (not self._shows_local_only and self.local_only(path)):
                return None
            return text + "\n[the rest of this file cannot be read]" * bool(stream.read(1))
        return None

    def local_only(self, path: str) -> frozenset[str]:
        """The path, if that file has the mark."""
        file = self.root / path
        return frozenset([path] if file.is_file() and is_local_only_file(file) else [])

    def search(self, words: list[str]) -> list[Excerpt]:
        """Names, and then lines, that hold all of the words. Raises GitError."""
        named = sorted(path for path in self.files if all(word in path.lower() for word in words))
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
            hits, marked = list(islice(group, _HITS_IN_A_FILE + 1)), self.local_only(path)
            lines = [
                f"{path}:{number}: {shorten(self.scrub(line.strip()), 200)}"
                for _, number, line in hits[:_HITS_IN_A_FILE]
            ]
            if hits[_HITS_IN_A_FILE:]:
                lines[-1] += f"\n[more lines of {path} match]"
            yield from (Excerpt(line, marked) for line in lines)

    def _matches(self, words: list[str]) -> Generator[list[str], None, None]:
        """The matches of `git grep`, each a path, a line's number and the line."""
        patterns = [part for word in words for part in ("--and", "-e", word)][1:]
        options = ["--no-color", "--no-column", "--no-full-name", "-InizF", *patterns]
        if repository := self.repository:
            options = ["-C", str(self.root), "grep", *options]
            folder, variables = repository.root, repository.variables
        else:
            options = ["grep", "--no-index", *options]
            folder, variables = self.root, {}
        try:
            with git_process(folder, *options, variables=variables, feed=b"") as process:
                assert process.stdout
                parts = (os.fsdecode(line).split("\0", 2) for line in process.stdout)
                yield from (match for match in parts if len(match) == 3)
        except GitError as error:
            if not error.means_no:
                raise


def repository_top(folder: Path) -> Path:
    """The top of the repository that git finds from the folder, or else the folder."""
    return next(filter(is_root, (folder, *folder.parents)), folder)


def is_private(content: bytes, scrub: Callable[[str], str]) -> bool:
    """Whether a file or a commit is local-only, or holds a token that `scrub` would remove."""
    text = content.replace(b"\0", b"").decode("ascii", "ignore")
    return is_local_only(text) or _LOCAL_ONLY_TRAILER in text or scrub(text) != text


def _is_shown(path: str) -> bool:
    return bool(path) and all(part[0] != "." or part == ".github" for part in path.split("/"))
