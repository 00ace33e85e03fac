"""`stale-reference` outside prose: in front matter, scenarios, crontabs, settings and code."""

import posixpath
import re
from collections.abc import Iterator

from selfmod.check.links import renames
from selfmod.check.links.pointers import pointers
from selfmod.check.links.resolve import is_left_out, resolve
from selfmod.check.links.roles import Role, role_of
from selfmod.check.markdown import front_matter
from selfmod.check.markdown.document import Document
from selfmod.check.markdown.references import SCRIPTS, Reference, suffix_of
from selfmod.check.overlay import EntryKind
from selfmod.check.paths import folders_above, is_data, is_pattern
from selfmod.check.rules.cron import CRONTAB, is_cron_file
from selfmod.check.rules.scope import CheckScope, Violation
from selfmod.check.tree import BASELINE_FILE, Tree, is_markdown

_SETTINGS = {"toml", "json", "json5", "jsonc", "yaml", "yml", "txt", "cron", "crontab"}
_CODE = SCRIPTS | {"go", "ini", "cfg", "plist", ""}
_SCENARIOS = "scenarios.toml"
_SPEC_KEY = re.compile(r"""^ *spec *= *["']([^"'\n]+)""", re.MULTILINE)


def is_settings(path: str) -> bool:
    return suffix_of(path) in _SETTINGS or is_cron_file(path)


def is_code(path: str) -> bool:
    return suffix_of(path) in _CODE


def stale(scope: CheckScope) -> Iterator[Violation]:
    """What the change takes away, wherever it is named, and what git shows as moved.

    Only selfmod's own files are held to git's history: other settings may be of another tree.
    """
    tree = scope.tree
    own = [path for path in scope.files if _is_own(path)]
    others = _naming_what_is_gone(tree) if tree.gone else ()
    for document in scope.read(dict.fromkeys([*scope.sources, *own, *others])):
        if role_of(tree, document.path) is not Role.JOURNAL:
            yield from _broken_in(tree, document)
    if tree.gone:
        yield from _broken_links(tree)


def missing_specs(scope: CheckScope) -> Iterator[Violation]:
    """`dangling-reference` for the spec of a scenario."""
    tree = scope.tree
    for document in scope.read(path for path in scope.files if _is_scenarios(path)):
        source = document.path
        for found in _SPEC_KEY.finditer(document.text):
            spec = Reference(0, *found.span(1), found[1], "", "code")
            is_stale = renames.is_taken_by_change(tree, source, spec)
            if not (
                resolve(tree, source, spec) or is_stale or renames.moved_to(tree, source, spec)
            ):
                line = document.text.count("\n", 0, spec.start) + 1
                cure = "Correct the path, or remove the scenario."
                yield Violation(source, line, f"`{spec.path}` does not exist.", cure, "error")


def _is_scenarios(path: str) -> bool:
    return path == _SCENARIOS or (
        path.startswith("operations/") and path.endswith(f"/{_SCENARIOS}")
    )


def _is_own(path: str) -> bool:
    return path == CRONTAB or _is_scenarios(path)


def _naming_what_is_gone(tree: Tree) -> Iterator[str]:
    """The settings and code whose text has the name of a file or folder that the change takes."""
    folders = {top for path in tree.gone for top in folders_above(path) if not tree.exists(top)}
    names = {posixpath.basename(path) for path in tree.gone | folders}
    for path in tree.files:
        is_live = path != BASELINE_FILE and not path.startswith("memory/") and not is_markdown(path)
        content = tree.content(path) if is_live and (is_settings(path) or is_code(path)) else None
        document = Document.of(path, content) if content else None
        if document and any(name in document.text for name in names):
            yield path


def _broken_in(tree: Tree, document: Document) -> Iterator[Violation]:
    source, text = document.path, document.text
    if is_markdown(source):
        text = text[: front_matter.end_of(text)]
    if not text:
        return
    spaced = [path for path in tree.gone if " " in path]
    before = tree.unchanged if tree.gone else tree
    for pointer in pointers(before, Document(source, text), spaced):
        named = _literal_part(tree, pointer)
        if not named.written or resolve(tree, source, named):
            continue
        fate = renames.fate(tree, source, named)
        if fate is None or is_left_out(tree, [fate.was]):
            continue
        if renames.is_taken_by_change(tree, source, named):
            is_emptied = is_data(f"{fate.was}/") and before.is_dir(fate.was)  # a run can refill it
            is_broken = bool(fate.now) or not is_emptied
        else:
            is_read = _is_own(source) or (is_markdown(source) and tree.is_workspace)
            is_broken = is_read and bool(fate.now) and "/" in named.path
        if is_broken:
            line = text.count("\n", 0, pointer.start) + 1
            yield Violation(source, line, *renames.explained(named.path, fate), "error")


def _literal_part(tree: Tree, pointer: Reference) -> Reference:
    """The path from the root if it is absolute, and only its folder if it is a pattern."""
    path = pointer.written.removeprefix(f"{tree.disk.root}/")
    while is_pattern(path):
        path = posixpath.dirname(path)
    return pointer._replace(written=path)


def _broken_links(tree: Tree) -> Iterator[Violation]:
    """The symbolic links whose target the change takes away."""
    for path, kind in tree.walk(""):
        real = tree.disk.real(path) if kind is EntryKind.LINK else None
        if real and tree.unchanged.exists(real) and not tree.exists(real):
            cause = f"This symbolic link leads to `{real}`, which is gone."
            yield Violation(path, 1, cause, "Leave that where it is.", "error")
