"""Running the rules: on a whole tree, or on what one change touches."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from selfmod.check import dangling, layout, mentions, reach, readability
from selfmod.check.finding import Finding
from selfmod.check.repair import Repair
from selfmod.check.suppression import unsuppressed
from selfmod.check.tree import Tree, folders_above, is_checked

_MORE_EXACT = "boot-sequence", "cron-payload"


def check(root: Path, layout: bool = False) -> list[Finding]:
    """Sorted, and without what comments in the files silence."""
    return findings(Tree(root, layout=layout))


def findings(tree: Tree) -> list[Finding]:
    return _settled(
        tree,
        *layout._layout_findings(
            tree, None
        ),  # first, so that its indexes are freed before more is parsed
        *readability.readability_findings(tree, None),
        *dangling.dangling_findings(tree, tree.documents),
        *reach.findings(tree, reach.unreachable(tree)),
    )


def added_by(root: Path, change: Repair) -> list[Finding]:
    """The findings that the tree has after the change and did not have before it."""
    after = Tree(root, change)
    before = after.unchanged()
    touched = {*change.contents, *change.moves, *change.moves.values()}
    sources = touched | mentions.referring_to(after, _withdrawn(before, after, touched))
    of_layout = list(layout._layout_findings(after, touched))
    cut_off = reach.findings(after, reach.cut_off(before, after, touched))
    found = _settled(after, *_of_files(after, sources), *cut_off, *of_layout)
    origins = {target: source for source, target in change.moves.items()}
    faulty = sources & {finding.path for finding in found}
    earlier = _settled(
        before,
        *_of_files(before, {origins.get(path, path) for path in faulty}),
        *(layout._layout_findings(before, touched) if of_layout else ()),
    )
    return list(_beyond(found, earlier, change))


def _of_files(tree: Tree, paths: Iterable[str]) -> Iterator[Finding]:
    documents = sorted(path for path in paths if is_checked(path) and tree.exists(path))
    yield from readability.readability_findings(tree, documents)
    yield from dangling.dangling_findings(tree, documents)


def _withdrawn(before: Tree, after: Tree, touched: Iterable[str]) -> Iterator[str]:
    """The files and folders that are gone, and the files that have lost a heading."""
    folders = {folder for path in after.gone for folder in folders_above(path)}
    yield from after.gone | {folder for folder in folders if not after.exists(folder)}
    for path in filter(is_checked, touched):
        old, new = before.document(path), after.document(path)
        if old and new and not old.anchors <= new.anchors:
            yield path


def _beyond(found: list[Finding], earlier: list[Finding], change: Repair) -> Iterator[Finding]:
    """A finding stays the same one when its line or its file moves."""
    known = Counter(
        (change.moves.get(f.path, f.path), f.rule, f.severity, f.cause) for f in earlier
    )
    for finding in found:
        identity = finding.path, finding.rule, finding.severity, finding.cause
        known[identity] -= 1
        if known[identity] < 0:
            yield finding


def _settled(tree: Tree, *found: Finding) -> list[Finding]:
    """A missing boot file or cron spec is reported once, by the rule that says more."""
    told = {(each.path, each.line) for each in found if each.rule in _MORE_EXACT}
    once = (f for f in found if f.rule != "dangling-reference" or (f.path, f.line) not in told)
    return unsuppressed(tree, once)
