"""The rules `dangling-reference`, `stale-reference`, `unreadable` and `front-matter`."""

import re
from collections.abc import Collection, Iterator
from itertools import islice

from selfmod.check.links import renames
from selfmod.check.links.missing import Seriousness, breaks_layout, verdict_on
from selfmod.check.links.ownership import from_home
from selfmod.check.links.resolve import containing, resolve, shortened
from selfmod.check.links.roles import Role, is_sample, role_of
from selfmod.check.markdown.document import Document, loosely
from selfmod.check.markdown.references import Reference, is_literal
from selfmod.check.overlay import EntryKind
from selfmod.check.rules import settings
from selfmod.check.rules.scope import CheckScope, Severity, Violation
from selfmod.check.tree import Tree, UnreadableFile, is_markdown
from selfmod.text import shorten

_NOT_A_HEADING = re.compile(r"L\d+(?:C\d+)?(?:-L?\d+.*)?$|top$|[\^:/!]|.*[<>{}*$=]|\W*$")
_GENERATED = re.compile(r"^(?:::: \w+\.|--8<--|\{%-? ?include|```\{)", re.M)  # a site adds headings
_EXCUSES = Seriousness.EXPECTED, Seriousness.MADE
_MOST_MISSING = 1000


def dangling(scope: CheckScope) -> Iterator[Violation]:
    tree = scope.tree
    yield from settings.missing_specs(scope)
    for path in scope.sources:
        yield from _broken_anchors(tree, path)
    for path, reference, severity in tree.derived(_missing, *scope.sources):
        if not renames.fate(tree, path, reference):
            cure = "Correct the path, create it, or remove the reference."
            name = reference._replace(written=reference.written.split("/")[-1])
            if len(namesakes := shortened(tree, name)) == 1:
                cure = f"If `{namesakes[0]}` is meant, point to that."
            cause = f"{_quoted(reference.path)} does not exist."
            yield Violation(path, reference.line, cause, cure, severity)


def stale(scope: CheckScope) -> Iterator[Violation]:
    for path, reference, severity in scope.tree.derived(_missing, *scope.sources):
        if fate := renames.fate(scope.tree, path, reference):
            yield Violation(
                path, reference.line, *renames.explained(reference.path, fate), severity
            )
    yield from settings.stale(scope)


def broken_front_matter(scope: CheckScope) -> Iterator[Violation]:
    cure = "Make it valid YAML between two `---` lines; put a value that holds `: ` in quotes."
    for document in scope.read(scope.sources):
        if document.head.fault:
            cause = f"The front matter cannot be read: {document.head.fault}."
            yield Violation(document.path, document.head.line, cause, cure)


def unreadable(scope: CheckScope) -> Iterator[Violation]:
    tree = scope.tree
    if scope.touched is None:
        yield from _bad_links_and_folders(tree)
    for path in scope.sources:
        if tree.document(path) is None:
            yield _why_unreadable(tree, path)
        elif len(judged := tree.derived(_judged, path)) == _MOST_MISSING:
            cause = f"{_MOST_MISSING:,} paths here name no file, so the rest were not checked."
            yield Violation(path, judged[-1][0].line, cause, "Split the file.")


def _missing(tree: Tree, *sources: str) -> list[tuple[str, Reference, Severity]]:
    """The references in these files that name no file and are worth reporting."""
    found: list[tuple[str, Reference, Severity]] = []
    doubtful: list[tuple[str, Reference]] = []
    for path in sources:
        judged = tree.derived(_judged, path)
        excused = {reference.path for reference, verdict in judged if verdict in _EXCUSES}
        for reference, verdict in judged:
            if verdict is Seriousness.ERROR:
                found.append((path, reference, "error"))
            elif verdict is Seriousness.WARNING and reference.path not in excused:
                doubtful.append((path, reference))
    made = _made_elsewhere(tree, sources, {reference.path for _, reference in doubtful})
    return found + [
        (path, reference, "error" if breaks_layout(tree, path, reference) else "warning")
        for path, reference in doubtful
        if reference.path not in made
    ]


def _judged(tree: Tree, path: str) -> list[tuple[Reference, Seriousness]]:
    document = None if role_of(tree, path) is Role.JOURNAL else tree.document(path)
    if document is None:
        return []
    named = [*document.references, *document.paths_in_code()]
    if role_of(tree, path) is Role.REPORT:
        named = [
            reference for reference in named if reference.kind == "link" and not reference.wiki
        ]
    unresolved = (from_home(tree, path, r) for r in named if not resolve(tree, path, r))
    literal = (r for r in unresolved if is_literal(r) and not _repeats_its_link(document, r))
    missing = (r for r in literal if not resolve(tree, path, r))
    return [(r, verdict_on(tree, document, r)) for r in islice(missing, _MOST_MISSING)]


def _repeats_its_link(document: Document, reference: Reference) -> bool:
    """Whether it is the text of a link to the same path, which is to be reported only once."""
    links = (f"{tick}]({dot}{reference.written})" for tick in ("", "`") for dot in ("", "./"))
    return document.text.startswith(tuple(links), reference.end)


def _made_elsewhere(tree: Tree, checked: Collection[str], written: set[str]) -> set[str]:
    """Those of the `written` paths that another file says to make."""
    if not written:
        return set()
    is_whole = len(checked) >= len(tree.documents)
    return written & {
        reference.path
        for path in (checked if is_whole else containing(tree, written))
        for reference, verdict in tree.derived(_judged, path)
        if verdict is Seriousness.MADE
    }


def _broken_anchors(tree: Tree, path: str) -> Iterator[Violation]:
    if role_of(tree, path) is Role.JOURNAL:
        return
    document = tree.document(path)
    for reference in document.references if document else ():
        if reference.anchor and not _NOT_A_HEADING.match(reference.anchor):
            found = resolve(tree, path, reference)
            target = tree.document(found.path) if found and is_markdown(found.path) else None
            if target and not _has_anchor(target, reference):
                cause = f"`{target.path}` has no heading for {_quoted('#' + reference.anchor)}."
                cure = "Point to one of its headings, or restore that one."
                severity: Severity = "warning" if is_sample(path) else "error"
                yield Violation(path, reference.line, cause, cure, severity)


def _has_anchor(target: Document, reference: Reference) -> bool:
    anchor = loosely(reference.anchor.removeprefix("user-content-").rpartition("#")[2])
    if anchor in target.anchors:
        return True
    if reference.kind != "link":  # it ends at the first space of the heading
        return any(anchor in known for known in target.anchors)
    return bool(_GENERATED.search(target.text))


def _quoted(text: str) -> str:
    return f"`{shorten(text, renames.LONGEST_QUOTE)}`"


def _bad_links_and_folders(tree: Tree) -> Iterator[Violation]:
    folders = {""}
    for path, kind in tree.walk("", with_folders=True):
        if kind is EntryKind.FOLDER:
            folders.add(path)
        elif kind is EntryKind.LINK:
            try:
                tree.disk.require_sound_link(path)
            except UnreadableFile as fault:
                yield Violation(path, 1, fault.cause, fault.cure)
    for folder in folders & tree.disk.closed:
        yield Violation(folder or ".", 1, "This folder cannot be listed.", "Check its permissions.")


def _why_unreadable(tree: Tree, path: str) -> Violation:
    try:
        tree.read(path)
    except UnreadableFile as fault:
        return Violation(path, 1, fault.cause, fault.cure)
    return Violation(path, 1, "This file is not text.", "Save it as UTF-8, or rename it.")
