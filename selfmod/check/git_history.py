"""What git knows of a tree's files: which it tracks, and which have moved or gone."""

import os
from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from selfmod.errors import SetupError
from selfmod.git.command import GitError, query
from selfmod.git.repository import is_root, require_access, require_unborn

_NAMES = "-z", "--relative", "--no-ext-diff", "--no-textconv", "--no-color", "--name-status"
_SUBMODULE = "160000"


class GitHistory:
    """The history of the files below `root`. Outside a repository it is empty.

    Paths are relative to `root`, which may be anywhere in the repository. Raises SetupError where
    git fails: its silence would turn errors into warnings.
    """

    def __init__(self, root: str) -> None:
        self._root = root
        self._renames: dict[str, dict[str, str]] = {}
        self._top = top_of(Path(root))

    def require_readable(self) -> None:
        """Raises if git fails here, even for a tree whose rules have no question for it."""
        _ = self._has_commits, self._index

    @cached_property
    def tracked(self) -> dict[str, str]:
        """The id of each file's content."""
        return {path: facts[2] for facts, path in self._index}

    @cached_property
    def elsewhere(self) -> set[str]:
        """Submodules, and what a sparse checkout leaves out."""
        return {path for facts, path in self._index if facts[0] == "S" or facts[1] == _SUBMODULE}

    @cached_property
    def deleted(self) -> dict[str, str]:
        """For each path, the commit that last deleted or moved it; "" if that is only staged."""
        if not self._has_commits:
            return {}
        options = *_NAMES, "--no-renames", "--diff-filter=D"
        staged = self._fields("diff-index", "--cached", *options, "HEAD", "--")
        deleted = dict.fromkeys(staged[1::2], "")
        fields = iter(
            self._fields("log", "--format=%H", "--no-follow", *options, "HEAD", "--", ".")
        )
        commit = ""
        for field in fields:
            if field.strip() == "D":
                deleted.setdefault(next(fields, ""), commit)
            else:
                commit = field.strip()
        return deleted

    def renamed(self, path: str) -> str | None:
        """Where the commit that took this path away moved the file, if it did."""
        commit = self.deleted.get(path)
        if commit is None:
            return None
        if commit not in self._renames:
            # Likeness needs the contents, which a partial clone lacks. Sameness does not.
            found = dict(self._renamed_in(commit, "-M")) or dict(self._renamed_in(commit, "-M100%"))
            self._renames[commit] = found
        return self._renames[commit].get(path)

    def _renamed_in(self, commit: str, likeness: str) -> Iterator[tuple[str, str]]:
        command = ("diff-tree", "-r", "--no-commit-id") if commit else ("diff-index", "--cached")
        fields = self._fields(
            *command, *_NAMES, likeness, "--diff-filter=R", commit or "HEAD", "--"
        )
        return zip(fields[1::3], fields[2::3], strict=False)

    @cached_property
    def _has_commits(self) -> bool:
        if self._top is None:
            return False
        if self._ask("rev-parse", "--verify", "--quiet", "HEAD^{commit}"):
            return True
        try:
            require_unborn(self._top, self._ask, "HEAD")
        except GitError as error:
            raise self._unreadable(error) from error
        return False

    @cached_property
    def _index(self) -> list[tuple[list[str], str]]:
        rows = (row.partition("\t") for row in self._fields("ls-files", "-z", "--stage", "-t"))
        return [(facts.split(), path) for facts, _, path in rows]

    @cached_property
    def _is_partial_clone(self) -> bool:
        """Such a clone knows less, and git fails in it where it would have to fetch."""
        return bool(self._ask("config", "--get-regexp", r"^remote\..*\.promisor$", "true"))

    def _fields(self, *arguments: str) -> list[str]:
        """The output of a command that was given `-z`."""
        return self._run(self._root, *arguments).split("\0")[:-1]

    def _ask(self, *arguments: str) -> str:
        """git's answer to a question about the whole repository. Empty if that is no."""
        return self._run(str(self._top), *arguments, may_say_no=True).removesuffix("\n")

    def _run(self, folder: str, *arguments: str, may_say_no: bool = False) -> str:
        if self._top is None:
            return ""
        require_access(self._top)
        try:
            return os.fsdecode(query(self._top, "-C", folder, *arguments))
        except GitError as error:
            may_lack_objects = error.status is not None and arguments[0] != "config"
            if (may_say_no and error.means_no) or (may_lack_objects and self._is_partial_clone):
                return os.fsdecode(error.output)
            raise self._unreadable(error) from error

    def _unreadable(self, error: GitError) -> SetupError:
        return SetupError(f"git cannot tell which files have moved or gone in {self._top}: {error}")


def top_of(folder: Path) -> Path | None:
    """The root of the repository around it, as git would find that."""
    ceilings = os.environ.get("GIT_CEILING_DIRECTORIES", "").split(os.pathsep)
    limits = {Path(os.path.realpath(ceiling)) for ceiling in ceilings if ceiling}
    above = takewhile(lambda parent: parent not in limits, folder.parents)
    return next(filter(is_root, (folder, *above)), None)
