"""What git knows of files that are gone. Without git or a repository, that is nothing."""

import os
from collections.abc import Iterator
from functools import cached_property

# The checked repository may be anyone's, and its settings can name programs to run. So nothing
# here compares the work tree (filters), shows content (diff drivers) or fetches (partial clones).
_SETTINGS = "core.fsmonitor=false", "core.hooksPath=/dev/null", "log.showSignature=false"
_VARIABLES = {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"}
_KEPT_VARIABLES = "GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM", "GIT_CEILING_DIRECTORIES"
_NAMES = "-z", "--relative", "--no-ext-diff", "--no-textconv", "--no-color", "--name-status"
_PATIENCE_SECONDS = 20
_SUBMODULE = "160000"


class History:
    """Paths are relative to `root`, which may be anywhere in the repository."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._renames: dict[str, dict[str, str]] = {}
        folders = [root]
        while (above := os.path.dirname(folders[-1])) != folders[-1]:
            folders.append(above)
        self._works = any(os.path.exists(f"{folder}/.git") for folder in folders)

    def _git(self, *arguments: str) -> list[str]:
        """Not through GitPython, whose import alone takes half the time that one write may."""
        if not self._works:
            return []
        import subprocess

        # A hook's GIT_DIR and GIT_INDEX_FILE are relative, or are of another repository.
        kept = {n: v for n, v in os.environ.items() if n[:4] != "GIT_" or n in _KEPT_VARIABLES}
        settings = [part for setting in _SETTINGS for part in ("-c", setting)]
        try:
            done = subprocess.run(
                ["git", "--no-pager", *settings, "-C", self._root, *arguments],
                env=kept | _VARIABLES,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_PATIENCE_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired):
            self._works = False
            return []
        return os.fsdecode(done.stdout).split("\0")[:-1]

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
