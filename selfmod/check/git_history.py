"""What git knows of files that are gone. Outside a repository, that is nothing."""

import os
from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from selfmod.errors import SetupError
from selfmod.git.command import GitError, refusal
from selfmod.git.repository import is_root, require_access, require_unborn

# The checked repository may be anyone's, and its settings can name programs to run. So nothing
# here compares the work tree (filters), shows content (diff drivers) or fetches (partial clones).
_SETTINGS = "core.fsmonitor=false", "core.hooksPath=/dev/null", "log.showSignature=false"
_VARIABLES = {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"}
_VARIABLES |= {"GIT_DISCOVERY_ACROSS_FILESYSTEM": "1", "LC_ALL": "C"}
_KEPT_VARIABLES = "GIT_CONFIG_"  # by which CI may set safe.directory
_NAMES = "-z", "--relative", "--no-ext-diff", "--no-textconv", "--no-color", "--name-status"
_PATIENCE_SECONDS = 300
_SUBMODULE = "160000"


class GitHistory:
    """Paths are relative to `root`, which may be anywhere in the repository.

    Raises SetupError where git fails: its silence would turn errors into warnings.
    """

    def __init__(self, root: str) -> None:
        self._root = root
        self._renames: dict[str, dict[str, str]] = {}
        self._top = _top_of(Path(root))

    def require_readable(self) -> None:
        """For a tree whose rules might have no question for git."""
        _ = self._has_commits, self._index

    def _git(self, *arguments: str) -> list[str]:
        return self._run(self._root, *arguments).split("\0")[:-1]

    def _ask(self, *arguments: str) -> str:
        return self._run(str(self._top), *arguments, may_say_no=True).removesuffix("\n")

    def _run(self, folder: str, *arguments: str, may_say_no: bool = False) -> str:
        """Not through GitPython, whose import alone takes half the time that one write may."""
        if self._top is None:
            return ""
        import subprocess

        require_access(self._top)
        # A hook's GIT_DIR and GIT_INDEX_FILE are relative, or are of another repository.
        kept = {
            n: v for n, v in os.environ.items() if n[:4] != "GIT_" or n.startswith(_KEPT_VARIABLES)
        }
        kept["GIT_CEILING_DIRECTORIES"] = str(self._top.parent)
        settings = [part for setting in _SETTINGS for part in ("-c", setting)]
        try:
            done = subprocess.run(
                ["git", "--no-pager", *settings, "-C", folder, *arguments],
                env=kept | _VARIABLES,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_PATIENCE_SECONDS,
            )
        except OSError as error:
            cause = f"it does not start ({error.strerror}). Install git, and try again."
            raise self._unreadable(cause) from error
        except subprocess.TimeoutExpired:
            cause = f"it took over {_PATIENCE_SECONDS} seconds. Try again, or in a shallow clone."
            raise self._unreadable(cause) from None
        has_failed = done.returncode not in ((0, 1) if may_say_no else (0,))
        if has_failed and (arguments[0] == "config" or not self._is_partial_clone):
            raise self._unreadable(refusal(self._top, done.returncode, os.fsdecode(done.stderr)))
        return os.fsdecode(done.stdout)

    @cached_property
    def _is_partial_clone(self) -> bool:
        """It knows less, and git fails where it would have to fetch."""
        return bool(self._ask("config", "--get-regexp", r"^remote\..*\.promisor$", "true"))

    def _unreadable(self, cause: object) -> SetupError:
        return SetupError(f"git cannot tell which files have moved or gone in {self._top}: {cause}")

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
        rows = (row.partition("\t") for row in self._git("ls-files", "-z", "--stage", "-t"))
        return [(facts.split(), path) for facts, _, path in rows]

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
        staged = self._git("diff-index", "--cached", *options, "HEAD", "--")
        deleted = dict.fromkeys(staged[1::2], "")
        fields = iter(self._git("log", "--format=%H", "--no-follow", *options, "HEAD", "--", "."))
        commit = ""
        for field in fields:
            if field.strip() == "D":
                deleted.setdefault(next(fields, ""), commit)
            else:
                commit = field.strip()
        return deleted

    def days_changed(self, folder: str) -> dict[str, str]:
        """For each file below it, the date of the last commit that changed it."""
        if not self._has_commits:
            return {}
        options = "--format=%x01%as", "--name-only", "--relative", "--no-renames", "--no-follow"
        log = self._run(self._root, "log", *options, "-z", "HEAD", "--", folder)
        commits = (commit.split("\0") for commit in reversed(log.split("\x01")))
        return {path.lstrip("\n"): day for day, *paths in commits for path in paths}

    def renamed(self, path: str) -> str | None:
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
        fields = self._git(*command, *_NAMES, likeness, "--diff-filter=R", commit or "HEAD", "--")
        return zip(fields[1::3], fields[2::3], strict=False)


def _top_of(folder: Path) -> Path | None:
    """The root of the repository around it, as git would find that."""
    ceilings = os.environ.get("GIT_CEILING_DIRECTORIES", "").split(os.pathsep)
    limits = {Path(os.path.realpath(ceiling)) for ceiling in ceilings if ceiling}
    above = takewhile(lambda parent: parent not in limits, folder.parents)
    return next(filter(is_root, (folder, *above)), None)
