"""Paths that a checkout lacks on purpose."""

import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from selfmod.check.tree import Tree, folders_above, join

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_MOST_STARS = 6  # each one multiplies the time that a match can take


def is_ignored(tree: Tree, path: str) -> bool:
    """By a .gitignore in the tree, whether or not there is a repository."""
    for folder in folders_above(path):
        if rules := tree.derived(_rules_of, folder):
            within = path[len(folder) :].lstrip("/")
            for form in (within, f"{within}/"):
                if (verdict := rules.check_file(form).include) is not None:
                    return verdict
    return False


def is_left_out(tree: Tree, paths: list[str]) -> bool:
    """One of them is ignored, in a submodule, or outside a sparse checkout."""
    history = tree.disk.history
    if any(not history.elsewhere.isdisjoint((path, *folders_above(path))) for path in paths):
        return True
    if any(path in history.tracked for path in paths):
        return False
    return any(is_ignored(tree, path) for path in paths)


def _rules_of(tree: Tree, folder: str) -> "GitIgnoreSpec | None":
    document = tree.document(join(folder, ".gitignore"))
    if document is None:
        return None
    from pathspec import GitIgnoreSpec

    patterns: list[Any] = []
    for line in document.text.split("\n"):
        if line.count("*") <= _MOST_STARS:
            with suppress(ValueError, re.error):  # git passes over a bad line too
                patterns += GitIgnoreSpec.from_lines([line]).patterns
    return GitIgnoreSpec(patterns)
