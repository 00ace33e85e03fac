"""The rules `dangling-reference` and `stale-reference`."""

from collections.abc import Iterable, Iterator

from selfmod.check.finding import Finding
from selfmod.check.resolve import resolve
from selfmod.check.tree import Tree


def findings(tree: Tree, paths: Iterable[str]) -> Iterator[Finding]:
    for path in paths:
        if document := tree.document(path):
            for each in document.references:
                if each.kind == "link" and not resolve(tree, path, each):
                    cause = f"`{each.written}` does not exist."
                    yield Finding(path, each.line, "dangling-reference", "error", cause, "Mend it.")
