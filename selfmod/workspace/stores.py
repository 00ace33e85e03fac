"""Which of a workspace's stores a file is in, and so what changing it needs."""

from datetime import date
from pathlib import PurePosixPath
from typing import Literal

from selfmod.check import boot
from selfmod.check.patterns import covers, is_pattern
from selfmod.check.tree import Tree, is_markdown

Store = Literal["instructions", "code", "docs", "memory"]
DATA = "docs", "memory"
_LOADED_BY_NAME = "agents.md", "claude.md", "skill.md"


class Stores:
    """Whatever is not plainly data counts as instructions, or as code if it is not prose."""

    def __init__(self, tree: Tree) -> None:
        patterns = [each.path for each in boot.steps(tree) if is_pattern(each.path)]
        declared = boot.declared(tree)
        booted = [f"{path}/README.md" if tree.is_dir(path) else path for path in declared]
        self._booted = {path.casefold() for path in booted}
        self._booted |= {
            (tree.disk.real(path) or path).casefold() for path in (*booted, boot.LOADER)
        }
        self._patterns = [each for each in patterns if not each.startswith("memory/")]

    def of(self, path: str) -> Store:
        top, name = path.partition("/")[0], PurePosixPath(path).name.casefold()
        is_booted = path.casefold() in self._booted or covers(self._patterns, path, date.today())
        if is_booted or name in _LOADED_BY_NAME or top == "operations":
            return "instructions"
        if top in DATA and "/" in path:
            return "docs" if top == "docs" else "memory"
        is_prose = is_markdown(path) or name.endswith(".txt") or name == "scenarios.toml"
        return "instructions" if is_prose else "code"

    def is_orders(self, path: str) -> bool:
        """Whether a model is to follow what it says."""
        return self.of(path) == "instructions" and not path.startswith("memory/")
