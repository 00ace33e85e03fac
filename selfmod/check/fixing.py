"""The repairs that take no judgement. Each step works on the tree that the one before leaves."""

from dataclasses import replace
from pathlib import Path

from selfmod.check import stores
from selfmod.check.additions import additions
from selfmod.check.migration import migrated
from selfmod.check.relinking import relinked
from selfmod.check.repair import Repair
from selfmod.check.run import findings
from selfmod.check.tree import Tree


def fixing(root: Path, layout: bool = False) -> Repair:
    """Only what is reported is mended, so a suppressed finding stays as it is."""
    tree = Tree(root, layout=layout)
    found = findings(tree)
    repair = Repair(contents=relinked(tree, found))
    if not tree.has_layout:
        return repair
    reported = {each.path for each in found if each.rule == "flat-memory"}
    flat = [path for path in stores.flat_memory(tree) if path in reported]
    if reported:
        repair = migrated(Tree(root, repair, layout), flat)
    tree = Tree(root, repair, layout)
    added = additions(tree, findings(tree) if repair.moves or repair.contents else found)
    return replace(repair, contents={**repair.contents, **added})
