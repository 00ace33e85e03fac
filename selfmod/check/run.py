"""Running the rules of `rules.table`: on a whole tree, or on what one change touches."""

import posixpath
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from selfmod.check.findings import Finding, unsuppressed
from selfmod.check.links.resolve import referring_to
from selfmod.check.overlay import Overlay
from selfmod.check.paths import folders_above, join
from selfmod.check.rules.scope import CheckScope, Prose, Violation
from selfmod.check.rules.table import RULES, Rule
from selfmod.check.tree import Tree, is_checked

_NEIGHBOURS = 20  # files that one write is compared with, besides the boot files
# A missing boot file or cron spec is a dangling reference too, but these rules say more about it.
_MORE_EXACT = "boot-sequence", "cron-payload"


def findings(tree: Tree) -> list[Finding]:
    """All that the rules find in a tree, sorted, and without what its comments silence."""
    return findings_in(CheckScope(tree))


def added_by(root: Path, change: Overlay) -> list[Finding]:
    """The findings that the tree has after the change and did not have before it."""
    after, touched = Tree(root, change), set(change)
    referrers = touched | referring_to(after, _withdrawn(after))
    found = findings_in(CheckScope(after, touched, referrers))
    # Only the rules and the files that have a finding need to be checked as they were.
    broken_rules = {finding.rule for finding in found}
    origins = {target: source for source, target in after.moves.items()}
    faulty = {origins.get(path, path) for path in referrers & {finding.path for finding in found}}
    earlier = findings_in(
        CheckScope(after.unchanged, touched, faulty),
        [rule for rule in RULES if rule.name in broken_rules],
    )
    return list(_not_among(found, earlier, after.moves))


def findings_in(scope: CheckScope, rules: Sequence[Rule] = RULES) -> list[Finding]:
    rules = [rule for rule in rules if not rule.needs_layout or scope.tree.has_layout]
    found = list(_in_prose(scope, rules))  # first, so that its indexes are freed before the rest
    for rule in rules:
        if rule.of_tree:
            found += _named(rule, rule.of_tree(scope))
    told = {(finding.path, finding.line) for finding in found if finding.rule in _MORE_EXACT}
    once = (f for f in found if (f.path, f.line) not in told or not _is_less_exact(f))
    return unsuppressed(scope.tree, once)


def _is_less_exact(finding: Finding) -> bool:
    is_entry = finding.rule == "stale-reference" and not is_checked(finding.path)
    return is_entry or finding.rule == "dangling-reference"


def _in_prose(scope: CheckScope, rules: Sequence[Rule]) -> Iterator[Finding]:
    """Runs the checks that read sentences, in one pass that keeps no file's sentences."""
    if not any(rule.of_prose or rule.across_files for rule in rules) or not scope.instructions:
        return
    comparisons = {rule: rule.across_files(scope) for rule in rules if rule.across_files}
    # Of two copies the later is reported, so the likelier originals come first.
    checked = sorted(
        scope.instructions, key=lambda path: (path not in scope.always_loaded, path.count("/"))
    )
    others = _neighbours(scope) if comparisons and scope.touched is not None else []
    for document in scope.read([*others, *checked]):
        prose = Prose(scope.tree, document)
        for comparison in comparisons.values():
            comparison.add(prose)
        for rule in rules:
            if rule.of_prose and document.path not in others:
                yield from _named(rule, rule.of_prose(prose))
    for rule, comparison in comparisons.items():
        yield from _named(rule, comparison.violations())


def _named(rule: Rule, violations: Iterable[Violation]) -> Iterator[Finding]:
    for path, line, cause, cure, severity in violations:
        yield Finding(path, line, rule.name, severity, cause, cure)


def _neighbours(scope: CheckScope) -> list[str]:
    """The unchanged instructions that changed ones are compared with."""
    tree, paths = scope.tree, scope.instructions
    near = [join(folder, "README.md") for path in paths for folder in folders_above(path)]
    for folder in dict.fromkeys([*map(posixpath.dirname, paths), "operations"]):
        if folder:
            near += (path for path, _ in islice(tree.walk(folder), 3 * _NEIGHBOURS))
    others = (path for path in dict.fromkeys(near) if is_checked(path) and tree.exists(path))
    chosen = islice(filter(scope.is_instruction, others), _NEIGHBOURS)
    return [path for path in dict.fromkeys([*scope.always_loaded, *chosen]) if path not in paths]


def _withdrawn(tree: Tree) -> Iterator[str]:
    """The files and folders that the overlay takes away, and the files that lose a heading."""
    folders = {folder for path in tree.gone for folder in folders_above(path)}
    yield from tree.gone | {folder for folder in folders if not tree.exists(folder)}
    for path in filter(is_checked, tree.overlay):
        old, new = tree.unchanged.document(path), tree.document(path)
        if old and new and not old.anchors <= new.anchors:
            yield path


def _not_among(
    found: list[Finding], earlier: list[Finding], moves: dict[str, str]
) -> Iterator[Finding]:
    """The new findings. One stays the same finding when its line or its file moves."""
    known = Counter((moves.get(f.path, f.path), f.rule, f.severity, f.cause) for f in earlier)
    for finding in found:
        identity = finding.path, finding.rule, finding.severity, finding.cause
        known[identity] -= 1
        if known[identity] < 0:
            yield finding
