"""Paths that a checkout lacks on purpose."""

from contextlib import suppress
from typing import TYPE_CHECKING

from selfmod.check.tree import Tree, folders_above, join

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


def is_ignored(tree: Tree, path: str) -> bool:
    """By a .gitignore in the tree, whether or not there is a repository."""
    for folder in folders_above(path):
        if rules := _rules_of(tree, folder):
            within = path[len(folder) :].lstrip("/")
            as_file, as_folder = rules.check_file(within), rules.check_file(f"{within}/")
            verdict = as_folder if as_file.include is None else as_file
            if verdict.include is not None:
                return verdict.include
    return False


def is_elsewhere(tree: Tree, path: str) -> bool:
    """In a submodule, or left out by a sparse checkout."""
    return not tree.disk.history.elsewhere.isdisjoint((path, *folders_above(path)))


def _known(tree: Tree) -> dict[str, "GitIgnoreSpec | None"]:
    return {}


def _rules_of(tree: Tree, folder: str) -> "GitIgnoreSpec | None":
    known = tree.derived(_known)
    if folder not in known:
        known[folder] = None
        if document := tree.document(join(folder, ".gitignore")):
            from pathspec import GitIgnoreSpec

            with suppress(ValueError):
                known[folder] = GitIgnoreSpec.from_lines(document.text.split("\n"))
    return known[folder]
