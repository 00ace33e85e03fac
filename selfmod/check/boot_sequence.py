"""The rule `boot-sequence`."""

import posixpath
from collections.abc import Iterator
from itertools import pairwise

from selfmod.check import boot
from selfmod.check.boot import LOADER, STANDARD, TODAYS_MEMORY, BootStep
from selfmod.check.finding import Finding, Severity
from selfmod.check.ignored import is_ignored
from selfmod.check.patterns import escapes, is_pattern
from selfmod.check.tree import Tree

_RANKS = dict(zip(STANDARD, (1, 2, 2, 3, 4, 5), strict=True))
_TEMPLATES = (
    "{path}.example", "{path}.template", "{path}.sample", "{stem}.example.md",
    "{stem}.template.md", "templates/{path}", "template/{path}", "examples/{path}",
)  # fmt: skip


def sequence_findings(tree: Tree) -> Iterator[Finding]:
    steps = boot.steps(tree)
    first: dict[str, BootStep] = {}
    for step in steps:
        if step.path not in first:
            first[step.path] = step
            yield from _loaded(tree, step)
        elif not step.optional:
            yield _sequence_finding(
                step, f"`{step.path}` is loaded twice.", "Remove one of the two steps."
            )
    if not tree.has_layout:
        return
    usual = ", ".join(STANDARD)
    if not tree.exists(LOADER):
        cure = f"Create it, with a numbered list of the files to read at the start: {usual}."
        yield _sequence_finding(BootStep("", 1), f"There is no {LOADER}.", cure, "error")
    elif not steps:
        cure = f'Under a heading "Boot order", list the files to read at the start: {usual}.'
        yield _sequence_finding(BootStep("", 1), f"{LOADER} gives no boot order.", cure)
    else:
        yield from _order_findings(tree, list(first.values()))


def _loaded(tree: Tree, step: BootStep) -> Iterator[Finding]:
    path = step.path
    if escapes(path):
        if tree.has_layout:
            cause = f"The boot file `{path}` is outside the workspace, and is not loaded."
            yield _sequence_finding(step, cause, "Move it inside, or remove the step.")
    elif is_pattern(path) or step.optional or tree.is_dir(path):
        return
    elif not tree.exists(path):
        if not _made_later(tree, path):
            cure = 'Create it, correct the path, or add "if it exists" to the step.'
            yield _sequence_finding(step, f"The boot file `{path}` does not exist.", cure, "error")
    elif document := tree.document(path):
        cure = "Write its content, or remove its step from the boot order."
        bare = all(line.startswith("#") for _, line in document.prose)
        if not document.text.strip():
            yield _sequence_finding(step, f"The boot file `{path}` is empty.", cure, "error")
        elif tree.has_layout and bare and "```" not in document.text and not document.front_matter:
            yield _sequence_finding(
                step, f"The boot file `{path}` has only headings or comments.", cure
            )


def _made_later(tree: Tree, path: str) -> bool:
    stem = posixpath.splitext(path)[0]
    templated = any(tree.exists(each.format(path=path, stem=stem)) for each in _TEMPLATES)
    state = path.startswith("memory/") or not path.endswith(".md")
    return is_ignored(tree, path) or (not tree.has_layout and (templated or state))


def _order_findings(tree: Tree, steps: list[BootStep]) -> Iterator[Finding]:
    ranked = [step for step in steps if step.path in _RANKS]
    for before, after in pairwise(ranked):
        if _RANKS[before.path] > _RANKS[after.path]:
            cause = f"`{before.path}` is loaded before `{after.path}`, which it builds on."
            yield _sequence_finding(
                before, cause, f"Load them in this order: {', '.join(STANDARD)}."
            )
    loaded = {step.path for step in steps}
    for path in STANDARD:
        if path not in loaded and path != TODAYS_MEMORY and tree.exists(path):
            yield _sequence_finding(
                steps[0], f"The boot order leaves out `{path}`.", "Add a step to read it."
            )


def _sequence_finding(
    step: BootStep, cause: str, cure: str, severity: Severity = "warning"
) -> Finding:
    return Finding(LOADER, step.line, "boot-sequence", severity, cause, cure)
