"""The rule `context-budget`. The limits are the defaults of the tools that load these files."""

import posixpath
from collections.abc import Iterable, Iterator
from datetime import date

from selfmod.check import boot
from selfmod.check.finding import Finding
from selfmod.check.patterns import escapes
from selfmod.check.roles import ENTRY_NAMES, Role, role_of
from selfmod.check.tree import Tree

BOOT_CHARACTERS = 60_000
BOOT_FILE_CHARACTERS = 20_000
AGENTS_BYTES = 32 * 1024
CLAUDE_LINES = 200
SKILL_LINES = 500
_IMPORT_HOPS = 4
_SHORTEN = "Move what is not always needed to files that are read on demand"


def budget_findings(tree: Tree, paths: Iterable[str]) -> Iterator[Finding]:
    if tree.has_layout or boot.steps(tree):
        yield from _boot(tree)
    for path in paths:
        name = posixpath.basename(path)
        if name not in ENTRY_NAMES or role_of(tree, path) is Role.JOURNAL:
            continue
        if name == "AGENTS.md":
            yield from _agents(tree, path)
        elif name in ("CLAUDE.md", "CLAUDE.local.md"):
            yield from _claude(tree, path)
        elif name == "SKILL.md" and (lines := _lines(tree, path)) > SKILL_LINES:
            cause = f"The skill is over {SKILL_LINES} lines, the most that its format advises."
            yield _budget_finding(path, cause, f"{_SHORTEN}: it has {lines:,}.")


def imports(tree: Tree, path: str) -> list[str]:
    """The file, and those that its `@path` lines bring in."""
    loaded, newest = {path: None}, [path]
    for _ in range(_IMPORT_HOPS):
        targets = [target for source in newest for target in _imported(tree, source)]
        newest = [target for target in dict.fromkeys(targets) if target not in loaded]
        loaded |= dict.fromkeys(newest)
    return list(loaded)


def _imported(tree: Tree, path: str) -> Iterator[str]:
    document = tree.document(path)
    for reference in document.references if document else ():
        if reference.kind == "import":
            joined = posixpath.join(posixpath.dirname(path), reference.written.removeprefix("@"))
            target = posixpath.normpath(joined)
            if not escapes(target) and tree.exists(target) and not tree.is_dir(target):
                yield target


def _boot(tree: Tree) -> Iterator[Finding]:
    paths = [boot.LOADER] * tree.exists(boot.LOADER) + boot.boot_files(tree, date.today())
    sizes = {path: _characters(tree, path) for path in paths}
    if (total := sum(sizes.values())) > BOOT_CHARACTERS:
        cause = f"The files loaded at the start are over {BOOT_CHARACTERS:,} characters in all."
        yield _budget_finding(
            boot.LOADER, cause, f"{_SHORTEN}: they have {total:,} ({_largest(sizes)})."
        )
    for path, size in sizes.items():
        if size > BOOT_FILE_CHARACTERS:
            cause = (
                f"This is loaded at every start, and is over {BOOT_FILE_CHARACTERS:,} characters."
            )
            yield _budget_finding(path, cause, f"{_SHORTEN}: it has {size:,}.")


def _agents(tree: Tree, path: str) -> Iterator[Finding]:
    parts = path.split("/")
    chain = ["/".join([*parts[:depth], "AGENTS.md"]) for depth in range(len(parts))]
    sizes = {each: len(tree.content(each) or b"") for each in chain if tree.exists(each)}
    total = sum(sizes.values())
    if total > AGENTS_BYTES >= total - sizes.get(path, 0):
        subject = "With the AGENTS.md files above it, this" if len(sizes) > 1 else "This"
        cause = f"{subject} is over 32 KiB, where Codex by default stops reading."
        yield _budget_finding(path, cause, f"{_SHORTEN}: there are {total:,} bytes.")


def _claude(tree: Tree, path: str) -> Iterator[Finding]:
    sizes = {each: _lines(tree, each) for each in imports(tree, path)}
    if (total := sum(sizes.values())) > CLAUDE_LINES:
        subject = "With its imports, this" if len(sizes) > 1 else "This"
        detail = f" ({_largest(sizes)})" if len(sizes) > 1 else ""
        cause = f"{subject} is over {CLAUDE_LINES} lines, the most that Claude Code advises."
        yield _budget_finding(path, cause, f"{_SHORTEN}: it has {total:,}{detail}.")


def _characters(tree: Tree, path: str) -> int:
    document = tree.document(path)
    return len(document.text) if document else 0


def _lines(tree: Tree, path: str) -> int:
    document = tree.document(path)
    return document.text.rstrip("\n").count("\n") + 1 if document else 0


def _largest(sizes: dict[str, int]) -> str:
    largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:5]
    return ", ".join(f"{path} {sizes[path]:,}" for path in largest)


def _budget_finding(path: str, cause: str, cure: str) -> Finding:
    return Finding(path, 1, "context-budget", "warning", cause, cure)
