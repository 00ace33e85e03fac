"""Running every rule but those on references. Each file's prose is read once, and not kept."""

import posixpath
from collections.abc import Collection, Iterator
from itertools import islice

from selfmod.check import (
    agreement,
    boot,
    boot_sequence,
    budget,
    calls,
    cron_payload,
    routing,
    stores,
)
from selfmod.check.conflicts import Conflicts
from selfmod.check.contracts import contract_of
from selfmod.check.copies import Copies
from selfmod.check.cron import CRONTAB
from selfmod.check.document import Document
from selfmod.check.finding import Finding
from selfmod.check.mentions import containing
from selfmod.check.roles import Role, role_of
from selfmod.check.sentences import paragraphs
from selfmod.check.tree import Tree, folders_above, is_checked, join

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
        yield from cron_payload.findings(tree, files if only is None else {*files, *_CRON_FILES})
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
        made = calls.calls_in(tree, document, prose)
        conflicts.add(document.path, sentences)
        yield from agreement.at_spec(tree, document, sentences)
        yield from agreement.at_calls(tree, document, made)
        if tree.has_layout:
            yield from copies.add(document.path, prose)
            yield from stores.in_instructions(document, sentences)
            if document.path.startswith("operations/"):
                yield from calls.callbacks(document, prose, made)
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
            yield from agreement.at_calls(tree, document, calls.calls_in(tree, document, []))


def _binds_anew(tree: Tree, path: str) -> bool:
    """Finding callers means reading every file, so it is done only when they may be affected."""
    document = tree.document(path)
    if document is None:
        return path in tree.gone and path.startswith("operations/")
    if not agreement.has_contract(document):
        return False
    before = tree.unchanged().document(path) if path in tree.change.contents else None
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
    booted = boot.declared(tree) if tree.is_workspace or boot.steps(tree) else []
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
