"""The rules `boot-sequence` and `context-budget`: what is loaded at the start, and how much."""

import posixpath
from collections.abc import Iterator
from datetime import date
from itertools import pairwise

from selfmod.check import working_memory
from selfmod.check.boot.days import TODAYS_MEMORY
from selfmod.check.boot.sections import BootStep
from selfmod.check.boot_order import LOADER, STANDARD, boot_files, imports, is_written, steps
from selfmod.check.links.resolve import is_ignored
from selfmod.check.links.roles import ENTRY_NAMES, Role, role_of
from selfmod.check.paths import escapes, is_pattern
from selfmod.check.rules.scope import CheckScope, Severity, Violation
from selfmod.check.tree import Tree

_RANKS = dict(zip(STANDARD, (1, 2, 2, 3, 4, 5), strict=True))
_TEMPLATES = (
    "{path}.example", "{path}.template", "{path}.sample", "{stem}.example.md",
    "{stem}.template.md", "templates/{path}", "template/{path}", "examples/{path}",
)  # fmt: skip
# The limits are the defaults of the tools that load these files.
BOOT_CHARACTERS = 60_000
BOOT_FILE_CHARACTERS = 20_000
AGENTS_BYTES = 32 * 1024
CLAUDE_LINES = 200
SKILL_LINES = 500
_SHORTEN = "Move what is not always needed to files that are read on demand"


def sequence(scope: CheckScope) -> Iterator[Violation]:
    tree = scope.tree
    first: dict[str, BootStep] = {}
    for step in steps(tree):
        if step.path not in first:
            first[step.path] = step
            yield from _boot_file(tree, step)
        elif _repeats(step, first[step.path]):
            yield _at(step, f"`{step.path}` is loaded twice.", "Remove one of the two steps.")
    if not tree.has_layout:
        return
    usual = ", ".join(STANDARD)
    if not tree.exists(LOADER):
        cure = f"Create it, with a numbered list of the files to read at the start: {usual}."
        yield Violation(LOADER, 1, f"There is no {LOADER}.", cure, "error")
    elif not is_written(tree):
        cure = f'Under a heading "Boot order", list the files to read at the start: {usual}.'
        yield Violation(LOADER, 1, f"{LOADER} gives no boot order.", cure)
    else:
        yield from _usual_order(tree, list(first.values()))


def _repeats(step: BootStep, earlier: BootStep) -> bool:
    is_certain = not (step.optional or earlier.optional)
    return is_certain and step.line != earlier.line and step.days == earlier.days


def _boot_file(tree: Tree, step: BootStep) -> Iterator[Violation]:
    path = step.path
    if escapes(path):
        if tree.has_layout:
            cause = f"The boot file `{path}` is outside the workspace, and is not loaded."
            yield _at(step, cause, "Move it inside, or remove the step.")
    elif is_pattern(path) or step.optional or tree.is_dir(path):
        return
    elif not tree.exists(path):
        if not _is_made_later(tree, path):
            cure = 'Create it, correct the path, or add "if it exists" to the step.'
            yield _at(step, f"The boot file `{path}` does not exist.", cure, "error")
    elif (document := tree.document(path)) and not working_memory.holds(tree, path):
        cure = "Write its content, or remove its step from the boot order."
        bare = all(line.startswith("#") for _, line in document.prose)
        if not document.text.strip():
            yield _at(step, f"The boot file `{path}` is empty.", cure, "error")
        elif tree.has_layout and bare and "```" not in document.text and not document.front_matter:
            yield _at(step, f"The boot file `{path}` has only headings or comments.", cure)


def _is_made_later(tree: Tree, path: str) -> bool:
    stem = posixpath.splitext(path)[0]
    templated = any(tree.exists(template.format(path=path, stem=stem)) for template in _TEMPLATES)
    state = path.startswith("memory/") or not path.endswith(".md")
    return is_ignored(tree, path) or (not tree.has_layout and (templated or state))


def _usual_order(tree: Tree, steps: list[BootStep]) -> Iterator[Violation]:
    ranked = [step for step in steps if step.path in _RANKS]
    for before, after in pairwise(ranked):
        if _RANKS[before.path] > _RANKS[after.path]:
            cause = f"`{before.path}` is loaded before `{after.path}`, which it builds on."
            yield _at(before, cause, f"Load them in this order: {', '.join(STANDARD)}.")
    loaded = {step.path for step in steps}
    for path in STANDARD:
        if path not in loaded and path != TODAYS_MEMORY and tree.exists(path):
            yield _at(steps[0], f"The boot order leaves out `{path}`.", "Add a step to read it.")


def _at(step: BootStep, cause: str, cure: str, severity: Severity = "warning") -> Violation:
    return Violation(LOADER, step.line, cause, cure, severity)


def budget(scope: CheckScope) -> Iterator[Violation]:
    tree = scope.tree
    if tree.has_layout or steps(tree):
        yield from _boot_size(tree)
    for path in scope.documents:
        name = posixpath.basename(path)
        if name not in ENTRY_NAMES or role_of(tree, path) is Role.JOURNAL:
            continue
        if name == "AGENTS.md":
            yield from _agents_size(tree, path)
        elif name in ("CLAUDE.md", "CLAUDE.local.md"):
            yield from _claude_size(tree, path)
        elif name == "SKILL.md" and (lines := _lines(tree, path)) > SKILL_LINES:
            cause = f"The skill is over {SKILL_LINES} lines, the most that its format advises."
            yield Violation(path, 1, cause, f"{_SHORTEN}: it has {lines:,}.")


def _boot_size(tree: Tree) -> Iterator[Violation]:
    paths = [LOADER] * tree.exists(LOADER) + boot_files(tree, date.today())
    sizes = {path: _characters(tree, path) for path in paths}
    if (total := sum(sizes.values())) > BOOT_CHARACTERS:
        cause = f"The files loaded at the start are over {BOOT_CHARACTERS:,} characters in all."
        yield Violation(LOADER, 1, cause, f"{_SHORTEN}: they have {total:,} ({_largest(sizes)}).")
    for path, size in sizes.items():
        if size > BOOT_FILE_CHARACTERS:
            cause = (
                f"This is loaded at every start, and is over {BOOT_FILE_CHARACTERS:,} characters."
            )
            yield Violation(path, 1, cause, f"{_SHORTEN}: it has {size:,}.")


def _agents_size(tree: Tree, path: str) -> Iterator[Violation]:
    parts = path.split("/")
    chain = ["/".join([*parts[:depth], "AGENTS.md"]) for depth in range(len(parts))]
    sizes = {file: len(tree.content(file) or b"") for file in chain if tree.exists(file)}
    total = sum(sizes.values())
    if total > AGENTS_BYTES >= total - sizes.get(path, 0):
        subject = "With the AGENTS.md files above it, this" if len(sizes) > 1 else "This"
        cause = f"{subject} is over 32 KiB, where Codex by default stops reading."
        yield Violation(path, 1, cause, f"{_SHORTEN}: there are {total:,} bytes.")


def _claude_size(tree: Tree, path: str) -> Iterator[Violation]:
    sizes = {file: _lines(tree, file) for file in imports(tree, path)}
    if (total := sum(sizes.values())) > CLAUDE_LINES:
        subject = "With its imports, this" if len(sizes) > 1 else "This"
        detail = f" ({_largest(sizes)})" if len(sizes) > 1 else ""
        cause = f"{subject} is over {CLAUDE_LINES} lines, the most that Claude Code advises."
        yield Violation(path, 1, cause, f"{_SHORTEN}: it has {total:,}{detail}.")


def _characters(tree: Tree, path: str) -> int:
    document = tree.document(path)
    return len(document.text) if document else 0


def _lines(tree: Tree, path: str) -> int:
    document = tree.document(path)
    return document.text.rstrip("\n").count("\n") + 1 if document else 0


def _largest(sizes: dict[str, int]) -> str:
    largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:5]
    return ", ".join(f"{path} {sizes[path]:,}" for path in largest)
