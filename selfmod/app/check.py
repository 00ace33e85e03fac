"""`check`: the faults in a tree of Markdown. The rules are in `selfmod.check`.

Imports stay light, since it runs as a commit hook: only repairs and a model need a turn's parts.
"""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from selfmod.check import findings, run
from selfmod.check.findings import Finding
from selfmod.check.git_history import GitHistory
from selfmod.check.tree import BASELINE_FILE, Repair, Tree, is_markdown
from selfmod.errors import SetupError
from selfmod.folder.locate import place_of
from selfmod.paths import real_path

if TYPE_CHECKING:
    from selfmod.folder.workspace.contradictions import ContradictionReport
    from selfmod.turn.events import Events
    from selfmod.turn.meter import Meter

_TOPS = ".git", BASELINE_FILE, "SOUL.md"
_LOADERS = "AGENTS.md", "CLAUDE.md", "SKILL.md"


@dataclass(frozen=True)
class CheckReport:
    """The findings that are new, and how many others the baseline accepts."""

    new: list[Finding]
    accepted: int

    @property
    def has_errors(self) -> bool:
        return any(finding.severity == "error" for finding in self.new)


class Check:
    """One check of the tree at `root`, which reports on one `file` in it or on all.

    The tree is read when it is first needed, so a repair that is saved before then counts.
    """

    def __init__(
        self,
        root: Path,
        file: str | None = None,
        layout: bool = False,
        write_baseline: bool = False,
    ) -> None:
        GitHistory(str(root)).require_readable()
        self.root, self.file, self._layout = root, file, layout
        self._baseline = None if write_baseline else findings.read_baseline(root)

    @cached_property
    def tree(self) -> Tree:
        return Tree(self.root, layout=self._layout)

    @cached_property
    def _found(self) -> list[Finding]:
        return run.findings(self.tree)

    def plan_fix(self) -> Repair:
        """The repairs that are mechanical, for `folders.repair` to save."""
        from selfmod.check.fixes.fix import fixing

        return fixing(self.root, self._layout)

    def ask_model(self, meter: "Meter", retries: int) -> "Events[ContradictionReport]":
        """Have a model look for contradictions, and add those that the rules did not find."""
        from selfmod.folder.workspace.contradictions import review

        known = [finding for finding in self._found if finding.rule == "contradiction"]
        reviewed = yield from review(self.tree, meter, retries)
        more = [new for new in reviewed.findings if not any(_repeats(new, old) for old in known)]
        self._found = sorted([*self._found, *more])
        return reviewed

    def report(self) -> CheckReport:
        """The findings against the baseline. With `write_baseline` they become the baseline."""
        found = [finding for finding in self._found if self.file in (None, finding.path)]
        if self._baseline is None:
            findings.write_baseline(self.root, found)
            return CheckReport([], len(found))
        new = findings.new_among(found, self._baseline)
        return CheckReport(new, len(found) - len(new))


def locate(name: str) -> tuple[Path, str | None]:
    """The root of the tree that the user named, and the file to report on if that was a file."""
    path = Path(name) if os.path.exists(name) else place_of(name)
    if not name or not os.path.exists(path):
        raise SetupError(f"There is no folder, workspace or Markdown file `{name}`.")
    path = real_path(path)
    if path.is_dir():
        if not os.access(path, os.R_OK | os.X_OK):
            raise SetupError(f"{path} cannot be read. Check its permissions.")
        programs = [path / "program.py", path / "program.go"]
        if not any(map(Path.exists, programs)) or Tree(path).documents:
            return path, None
    elif is_markdown(path.name):
        root = root_of(path)
        return root, path.relative_to(root).as_posix()
    raise SetupError(
        f"check reads Markdown, and `{name}` has none. "
        f"If it is a program, `selfmod test {name}` loads it and runs its tests."
    )


def root_of(file: Path) -> Path:
    """The nearest repository or workspace, else the farthest folder that has instructions."""
    home = real_path(Path.home())
    folders = [folder for folder in file.parents if not home.is_relative_to(folder)]
    for marks, order in ((_TOPS, folders), (_LOADERS, folders[::-1])):
        for folder in order:
            if any(os.path.exists(folder / mark) for mark in marks):
                return folder
    return file.parent


def _repeats(new: Finding, old: Finding) -> bool:
    """Whether either side of the model's contradiction is where the old one is."""
    return (old.path, old.line) == (new.path, new.line) or f" {old.path}:{old.line}," in new.cure
