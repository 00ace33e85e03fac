"""Running the rules: on a whole tree, or on what one change touches."""

import posixpath
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path

from selfmod.check import boot_order
from selfmod.check.findings import Finding, unsuppressed
from selfmod.check.links import resolve
from selfmod.check.links.resolve import containing
from selfmod.check.links.roles import Role, role_of
from selfmod.check.markdown.document import Document, paragraphs
from selfmod.check.overlay import Overlay
from selfmod.check.paths import folders_above, join
from selfmod.check.rules import boot as boot_sequence
from selfmod.check.rules import boot as budget
from selfmod.check.rules import contracts, cron, reach, references, routing, stores
from selfmod.check.rules.contracts import contract_of
from selfmod.check.rules.contradictions import Conflicts, Copies
from selfmod.check.rules.cron import CRONTAB
from selfmod.check.tree import Tree, is_checked

# PART: Running every rule but those on references. Each file's prose is read once, and not kept.

_ALWAYS_LOADED = "AGENTS.md", "CLAUDE.md", "GEMINI.md", "SOUL.md", "TOOLS.md", "HEARTBEAT.md"
_CRON_FILES = CRONTAB, "cron/jobs.json"  # looked for without listing the tree
_NEIGHBOURS = 20  # files that one write is compared with, besides the boot files


def _layout_findings(tree: Tree, only: Collection[str] | None) -> Iterator[Finding]:
    """With `only`, every error that those paths can cause, and the warnings near them."""
    files = tree.files if only is None else [path for path in sorted(only) if tree.exists(path)]
    documents = tree.documents if only is None else [path for path in files if is_checked(path)]
    yield from boot_sequence.sequence_findings(tree)
    yield from budget.budget_findings(tree, documents)
    if tree.has_layout:
        yield from routing.findings(tree, only)
        yield from stores.placed(tree, files)
        yield from cron.findings(tree, files if only is None else {*files, *_CRON_FILES})
        for document in _read(tree, [path for path in documents if _is_data(path)]):
            if document.path not in tree.derived(_everywhere):
                yield from stores.in_data(document)
    instructions = [path for path in documents if _instructs(tree, path)]
    if only is None:
        yield from _wording(tree, instructions, [])
    else:
        if instructions:
            yield from _wording(tree, instructions, _neighbours(tree, instructions))
        yield from _callers(tree, only)


def _wording(tree: Tree, paths: list[str], compared_with: list[str]) -> Iterator[Finding]:
    everywhere = tree.derived(_everywhere)
    copies, conflicts = Copies(), Conflicts(everywhere, tree.has_layout)
    for document in _read(tree, compared_with):
        prose = paragraphs(document)
        conflicts.add(document.path, [each for paragraph in prose for each in paragraph])
        list(copies.add(document.path, prose))
    # Of two copies the later is reported, so the likelier originals come first.
    for document in _read(tree, sorted(paths, key=lambda p: (p not in everywhere, p.count("/")))):
        prose = paragraphs(document)
        sentences = [each for paragraph in prose for each in paragraph]
        made = contracts.calls_in(tree, document, prose)
        conflicts.add(document.path, sentences)
        yield from contracts.at_spec(tree, document, sentences)
        yield from contracts.at_calls(tree, document, made)
        if tree.has_layout:
            yield from copies.add(document.path, prose)
            yield from stores.in_instructions(document, sentences)
            if document.path.startswith("operations/"):
                yield from contracts.callbacks(document, prose, made)
    yield from conflicts.findings(set(paths))


def _callers(tree: Tree, touched: Collection[str]) -> Iterator[Finding]:
    specs = [path for path in touched if is_checked(path) and _binds_anew(tree, path)]
    names = {
        posixpath.basename(path.removesuffix("/README.md")).removesuffix(".md") for path in specs
    }
    if not names:
        return
    for path in containing(tree, ["delegate"]):
        document = tree.document(path) if path not in touched else None
        if document and any(name in document.text for name in names) and _instructs(tree, path):
            yield from contracts.at_calls(tree, document, contracts.calls_in(tree, document, []))


def _binds_anew(tree: Tree, path: str) -> bool:
    """Finding callers means reading every file, so it is done only when they may be affected."""
    document = tree.document(path)
    if document is None:
        return path in tree.gone and path.startswith("operations/")
    if not contracts.has_contract(document):
        return False
    file = tree.overlay.get(path)
    before = tree.unchanged().document(path) if file and file.content is not None else None
    return before is None or contract_of(before) != contract_of(document)


def _neighbours(tree: Tree, paths: list[str]) -> list[str]:
    near = [join(folder, "README.md") for path in paths for folder in folders_above(path)]
    for folder in dict.fromkeys([*map(posixpath.dirname, paths), "operations"]):
        if folder:
            near += (path for path, _ in islice(tree.walk(folder), 3 * _NEIGHBOURS))
    others = (path for path in dict.fromkeys(near) if is_checked(path) and tree.exists(path))
    chosen = islice((path for path in others if _instructs(tree, path)), _NEIGHBOURS)
    return [
        path for path in dict.fromkeys([*tree.derived(_everywhere), *chosen]) if path not in paths
    ]


def _everywhere(tree: Tree) -> list[str]:
    booted = boot_order.declared(tree) if tree.is_workspace or boot_order.steps(tree) else []
    paths = dict.fromkeys([*_ALWAYS_LOADED, *booted, *budget.imports(tree, "CLAUDE.md")])
    plain = (path for path in paths if tree.exists(path) and not path.startswith("memory/"))
    return [path for path in plain if is_checked(path) and tree.disk.real(path) in (path, None)]


def _instructs(tree: Tree, path: str) -> bool:
    if path in tree.derived(_everywhere):
        return True
    if tree.has_layout and (_is_data(path) or path == "README.md"):
        return False
    return role_of(tree, path) is Role.INSTRUCTION


def _is_data(path: str) -> bool:
    return path.startswith(("docs/", "memory/"))


def _read(tree: Tree, paths: list[str]) -> Iterator[Document]:
    return (document for path in paths if (document := tree.document(path)))


_MORE_EXACT = "boot-sequence", "cron-payload"


def check(root: Path, layout: bool = False) -> list[Finding]:
    """Sorted, and without what comments in the files silence."""
    return findings(Tree(root, layout=layout))


def findings(tree: Tree) -> list[Finding]:
    return _settled(
        tree,
        *_layout_findings(tree, None),  # first, so that its indexes are freed before more is parsed
        *references.readability_findings(tree, None),
        *references.dangling_findings(tree, tree.documents),
        *reach.findings(tree, reach.unreachable(tree)),
    )


def added_by(root: Path, change: Overlay) -> list[Finding]:
    """The findings that the tree has after the change and did not have before it."""
    after = Tree(root, change)
    before = after.unchanged()
    touched = set(change)
    sources = touched | resolve.referring_to(after, _withdrawn(before, after, touched))
    of_layout = list(_layout_findings(after, touched))
    cut_off = reach.findings(after, reach.cut_off(before, after, touched))
    found = _settled(after, *_of_files(after, sources), *cut_off, *of_layout)
    origins = {target: source for source, target in after.moves.items()}
    faulty = sources & {finding.path for finding in found}
    earlier = _settled(
        before,
        *_of_files(before, {origins.get(path, path) for path in faulty}),
        *(_layout_findings(before, touched) if of_layout else ()),
    )
    return list(_beyond(found, earlier, after))


def _of_files(tree: Tree, paths: Iterable[str]) -> Iterator[Finding]:
    documents = sorted(path for path in paths if is_checked(path) and tree.exists(path))
    yield from references.readability_findings(tree, documents)
    yield from references.dangling_findings(tree, documents)


def _withdrawn(before: Tree, after: Tree, touched: Iterable[str]) -> Iterator[str]:
    """The files and folders that are gone, and the files that have lost a heading."""
    folders = {folder for path in after.gone for folder in folders_above(path)}
    yield from after.gone | {folder for folder in folders if not after.exists(folder)}
    for path in filter(is_checked, touched):
        old, new = before.document(path), after.document(path)
        if old and new and not old.anchors <= new.anchors:
            yield path


def _beyond(found: list[Finding], earlier: list[Finding], change: Tree) -> Iterator[Finding]:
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
