"""Running the rules: on a whole tree, or on what one change touches."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from selfmod.check import dangling, layout, readability
from selfmod.check.finding import Finding
from selfmod.check.repair import Repair
from selfmod.check.suppression import unsuppressed
from selfmod.check.tree import Tree


def check(root: Path, layout: bool = False) -> list[Finding]:
    return findings(Tree(root, layout=layout))


def findings(tree: Tree) -> list[Finding]:
    found = [*readability.findings(tree, None), *dangling.findings(tree, tree.documents)]
    return unsuppressed(tree, [*found, *layout.findings(tree, None)])


def added_by(root: Path, change: Repair) -> list[Finding]:
    before = Counter(replace(each, line=0) for each in findings(Tree(root)))
    return [each for each in findings(Tree(root, change)) if not before[replace(each, line=0)]]
