"""The boot order: the files that AGENTS.md has loaded at the start."""

import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from itertools import islice

from selfmod.check.boot.days import TODAYS_MEMORY
from selfmod.check.boot.sections import BootStep, WrittenBoot, injected, read_boot
from selfmod.check.paths import TODAY, covers, escapes, is_pattern
from selfmod.check.tree import Tree, is_markdown

LOADER = "AGENTS.md"
STANDARD = (
    "SOUL.md",
    "USER.md",
    "IDENTITY.md",
    "operations/MEMORY.md",
    TODAYS_MEMORY,
    "operations/README.md",
)
_FIRST_RUN = "BOOTSTRAP.md"
_IMPORT_HOPS = 4


def steps(tree: Tree) -> list[BootStep]:
    """The boot order as it is written, with any repeats. Empty where AGENTS.md gives none."""
    return tree.derived(_written).steps


def is_written(tree: Tree) -> bool:
    """Whether AGENTS.md gives an order, and does not only add a file to the usual ones."""
    return tree.derived(_written).is_complete


def declared(tree: Tree) -> list[str]:
    """The boot paths that are not patterns, such as the daily notes, existing or not."""
    return list(dict.fromkeys(step.path for step in _order(tree) if not is_pattern(step.path)))


def boot_files(tree: Tree, today: date) -> list[str]:
    """The boot files that exist, in load order, without AGENTS.md."""
    return list(dict.fromkeys(path for step in _order(tree) for path in _files(tree, step, today)))


def untaken(tree: Tree) -> list[int]:
    """The lines of the steps that loading files does not carry out, such as one to run a script."""
    lines = {step.line for step in steps(tree) if _is_out_of_reach(tree, step.path)}
    return sorted({*lines, *tree.derived(_written).untaken})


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


def _written(tree: Tree) -> WrittenBoot:
    document = tree.document(LOADER) if tree.exists(LOADER) else None
    boot = read_boot(document) if document else WrittenBoot()
    boot.steps = [replace(step, path=_from_root(tree, step.path)) for step in boot.steps]
    return boot


def _from_root(tree: Tree, path: str) -> str:
    """The path from the root, for one that leads into the tree from `/` or `~`."""
    whole = os.path.expanduser(path)
    roots = (f"{root}/" for root in (tree.disk.root, tree.root.absolute()))
    return next((whole.removeprefix(root) for root in roots if whole.startswith(root)), path)


def _order(tree: Tree) -> list[BootStep]:
    """The steps to take: the usual ones, unless an order is written, and those that are written."""
    boot = tree.derived(_written)
    is_openclaw = tree.is_workspace and not tree.has_layout
    usual = injected(0) if is_openclaw else [BootStep(path, 0) for path in STANDARD]
    if boot.is_complete:
        # OpenClaw's template names this apart from the order, to be followed while it exists.
        loader = tree.document(LOADER)
        is_named = is_openclaw and loader and _FIRST_RUN in loader.text
        usual = [step for step in usual if is_named and step.path == _FIRST_RUN]
    order = [step for step in usual if not step.path.startswith(tuple(boot.deferred))] + boot.steps
    return [step for step in order if step.path != LOADER and not escapes(step.path)]


def _is_out_of_reach(tree: Tree, path: str) -> bool:
    """Whether it is outside, too vague to load, or a hidden file that may hold secrets."""
    if escapes(path) or (tree.exists(path) and tree.disk.real(path) is None):
        return True
    if is_pattern(path.partition("/")[0]):
        return True
    if tree.is_dir(path):
        return not tree.exists(f"{path}/README.md")
    return "/." in f"/{path}" and not is_markdown(path)


def _files(tree: Tree, step: BootStep, today: date) -> list[str]:
    if _is_out_of_reach(tree, step.path):
        return []
    if tree.is_dir(step.path):
        files = [f"{step.path}/README.md"]
    elif is_pattern(step.path):
        files = [path for day in _days(tree, step, today) for path in _of_day(tree, step.path, day)]
    else:
        return [step.path] * tree.exists(step.path)
    return [path for path in files if "/." not in path and tree.document(path)]


def _days(tree: Tree, step: BootStep, today: date) -> list[date]:
    if not step.days.skips_gaps:
        return [today - timedelta(back) for back in step.days.back]
    year = (today - timedelta(back) for back in range(366))
    noted = (day for day in year if _of_day(tree, step.path, day))
    return list(islice(noted, len(step.days.back)))


def _of_day(tree: Tree, pattern: str, day: date) -> list[str]:
    """The files that a pattern stands for on a day."""
    if pattern == TODAYS_MEMORY:
        flat = f"memory/{day}.md"
        return [flat] * tree.exists(flat) + tree.files_under(f"memory/{day}")
    folder = posixpath.dirname(re.split(r"[*?{<]", pattern.replace(TODAY, str(day)))[0])
    near = tree.files_under(folder) if folder else ()
    of_day = [path for path in near if TODAY not in pattern or str(day) in path]
    return [path for path in of_day if covers([pattern], path, day)]
