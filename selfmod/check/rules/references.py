"""The rules `dangling-reference`, `stale-reference`, `unreadable` and `front-matter`."""

import re
from collections.abc import Collection, Iterator
from itertools import islice

from selfmod.check.findings import Finding, Severity
from selfmod.check.links import renames
from selfmod.check.links import resolve as mentions
from selfmod.check.links.missing import Seriousness, is_literal, verdict_on
from selfmod.check.links.resolve import resolve, shortened
from selfmod.check.links.roles import Role, is_sample, role_of
from selfmod.check.links.wording import Wording
from selfmod.check.markdown.document import Document, loosely
from selfmod.check.markdown.references import Reference
from selfmod.check.overlay import EntryKind
from selfmod.check.tree import Tree, UnreadableFile, is_checked, is_markdown
from selfmod.text import shorten

# PART: The rules `dangling-reference` and `stale-reference`.

_NOT_A_HEADING = re.compile(r"L\d+(?:C\d+)?(?:-L?\d+.*)?$|top$|[\^:/!]|.*[<>{}*$=]|\W*$")
_GENERATED = "\n:::", "--8<--", "{%", "{{", "```{"
_LONGEST_QUOTE = 200
_MOST_MISSING = 1000


def dangling_findings(tree: Tree, paths: Collection[str]) -> Iterator[Finding]:
    doubtful: list[tuple[str, Reference]] = []
    for path in paths:
        yield from _broken_anchors(tree, path)
        judged = tree.derived(_judged, path)
        if len(judged) == _MOST_MISSING:
            cause = f"{_MOST_MISSING:,} paths here name no file, so the rest were not checked."
            yield Finding(
                path, judged[-1][0].line, "unreadable", "warning", cause, "Split the file."
            )
        expected = {each.path for each, verdict in judged if verdict is Seriousness.EXPECTED}
        for reference, verdict in judged:
            if verdict is Seriousness.ERROR:
                yield _missing(tree, path, reference, "error")
            elif verdict is Seriousness.WARNING and reference.path not in expected:
                doubtful.append((path, reference))
    made = _made_elsewhere(tree, paths, {reference.path for _, reference in doubtful})
    for path, reference in doubtful:
        if reference.path not in made:
            yield _missing(tree, path, reference, "warning")


def _judged(tree: Tree, path: str) -> list[tuple[Reference, Seriousness]]:
    role = role_of(tree, path)
    document = None if role is Role.JOURNAL else tree.document(path)
    if document is None:
        return []
    missing = (r for r in document.references if is_literal(r) and not resolve(tree, path, r))
    return [(r, verdict_on(tree, document, r, role)) for r in islice(missing, _MOST_MISSING)]


def _made_elsewhere(tree: Tree, checked: Collection[str], written: set[str]) -> set[str]:
    """Those that another file says to make."""
    wanted = {path for path in written if "/" in path}
    if not wanted:
        return set()
    is_whole = len(checked) >= len(tree.documents)
    made = set()
    for path in checked if is_whole else mentions.containing(tree, wanted):
        for reference, verdict in tree.derived(_judged, path):
            if verdict is Seriousness.EXPECTED and reference.path in wanted:
                document = tree.document(path)
                if document and Wording(document, reference).is_output():
                    made.add(reference.path)
    return made


def _missing(tree: Tree, source: str, reference: Reference, severity: Severity) -> Finding:
    named = _quoted(reference.path)
    fate = renames.fate(tree, source, reference)
    if fate and fate.now:
        cause, cure = f"{named} was moved to `{fate.now}`.", "Point to the new place."
    elif fate:
        cause, cure = f"{named} was deleted.", "Remove the reference, or restore the file."
    else:
        cause, cure = (
            f"{named} does not exist.",
            "Correct the path, create it, or remove the reference.",
        )
        namesakes = shortened(tree, reference._replace(written=reference.written.split("/")[-1]))
        if len(namesakes) == 1:
            cure = f"If `{namesakes[0]}` is meant, point to that."
    rule = "stale-reference" if fate else "dangling-reference"
    return Finding(source, reference.line, rule, severity, cause, cure)


def _broken_anchors(tree: Tree, path: str) -> Iterator[Finding]:
    if role_of(tree, path) in (Role.JOURNAL, Role.SITE) or is_sample(path):
        return
    document = tree.document(path)
    for reference in document.references if document else ():
        if reference.anchor and not _NOT_A_HEADING.match(reference.anchor):
            found = resolve(tree, path, reference)
            target = tree.document(found.path) if found and is_markdown(found.path) else None
            if target and not _has_anchor(tree, target, reference):
                cause = f"`{target.path}` has no heading for {_quoted('#' + reference.anchor)}."
                cure = "Point to one of its headings, or restore that one."
                yield Finding(path, reference.line, "dangling-reference", "error", cause, cure)


def _has_anchor(tree: Tree, target: Document, reference: Reference) -> bool:
    anchor = loosely(reference.anchor.removeprefix("user-content-").rpartition("#")[2])
    if anchor in target.anchors:
        return True
    if reference.kind != "link":  # it ends at the first space of the heading
        return any(anchor in each for each in target.anchors)
    return role_of(tree, target.path) is Role.SITE and any(m in target.text for m in _GENERATED)


def _quoted(text: str) -> str:
    return f"`{shorten(text, _LONGEST_QUOTE)}`"


# PART: The rules `unreadable` and `front-matter`.


def readability_findings(tree: Tree, only: Collection[str] | None) -> Iterator[Finding]:
    if only is None:
        yield from _links_and_folders(tree)
    for path in tree.documents if only is None else only:
        if is_checked(path) and tree.exists(path):
            yield from _of_document(tree, path)


def _links_and_folders(tree: Tree) -> Iterator[Finding]:
    for path, entry in tree.walk(""):
        if entry is EntryKind.LINK:
            try:
                tree.disk.require_sound_link(path)
            except UnreadableFile as fault:
                yield _unreadable(path, fault.cause, fault.cure)
    for folder in tree.disk.closed:
        yield _unreadable(folder or ".", "This folder cannot be listed.", "Check its permissions.")


def _of_document(tree: Tree, path: str) -> Iterator[Finding]:
    document = tree.document(path)
    if document is None:
        try:
            tree.read(path)
        except UnreadableFile as fault:
            yield _unreadable(path, fault.cause, fault.cure)
        else:
            yield _unreadable(path, "This file is not text.", "Save it as UTF-8, or rename it.")
        return
    if document.head.fault:
        cause = f"The front matter cannot be read: {document.head.fault}."
        cure = "Make it valid YAML between two `---` lines; put a value that holds `: ` in quotes."
        yield Finding(path, document.head.line, "front-matter", "warning", cause, cure)


def _unreadable(path: str, cause: str, cure: str) -> Finding:
    return Finding(path, 1, "unreadable", "warning", cause, cure)
