"""Which instructions no route leads to."""

from selfmod.check.resolve import resolve
from selfmod.check.tree import Tree


def unreachable(tree: Tree) -> list[str]:
    seen, waiting = set(), ["AGENTS.md", "operations/README.md", "operations/MEMORY.md"]
    while waiting:
        path = waiting.pop()
        if path not in seen and (document := tree.document(path)):
            waiting += [r.path for e in document.references if (r := resolve(tree, path, e))]
        seen.add(path)
    return [p for p in tree.documents if p.startswith("operations/") and p not in seen]
