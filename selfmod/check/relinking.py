"""Mending broken references whose meaning is beyond doubt."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from selfmod.check import past
from selfmod.check.cron import is_cron_file
from selfmod.check.document import Document
from selfmod.check.finding import Finding
from selfmod.check.headings import loosely
from selfmod.check.pointers import label_of, pointers
from selfmod.check.references import Reference
from selfmod.check.resolve import Resolved, readings, resolve, shortened
from selfmod.check.roles import Role, role_of
from selfmod.check.spelling import LinkEdit, edited, is_in_prose, path_to, relabelled, spelt
from selfmod.check.suppression import unsuppressed
from selfmod.check.tree import Tree, is_markdown, join

_RULES = "dangling-reference", "stale-reference", "boot-sequence", "cron-payload"


def relinked(tree: Tree, findings: list[Finding]) -> dict[str, bytes]:
    lines: dict[str, set[int]] = {}
    for each in findings:
        if each.rule in _RULES:
            lines.setdefault(each.path, set()).add(each.line)
    instructions = [path for path in tree.documents if role_of(tree, path) is Role.INSTRUCTION]
    contents = {}
    for path in sorted({*lines, *instructions}):
        document = tree.document(path)
        if document and (edits := list(_edits(tree, document, lines.get(path, set())))):
            contents[path] = edited(document, edits)
    return contents


def _edits(tree: Tree, document: Document, lines: set[int]) -> Iterator[LinkEdit]:
    source = document.path
    for reference in document.references if lines and is_markdown(source) else ():
        if reference.line in lines and not reference.written:
            yield from _anchor(document, reference, document)
    for reference in pointers(tree, document, ()):
        is_reported = reference.line in lines or (bool(lines) and is_cron_file(source))
        if not (is_reported or _is_in_live_code(tree, document, reference)):
            continue
        target = resolve(tree, source, reference)
        if not target and (target := _meant(tree, source, reference, is_reported)):
            path = path_to(tree, source, reference, target.path, target.base)
            yield spelt(document, reference, path)
            if label := label_of(document, reference):
                yield relabelled(label, reference, path, target.path)
        if target and is_reported and reference.anchor and is_markdown(target.path):
            yield from _anchor(document, reference, tree.document(target.path))


def _is_in_live_code(tree: Tree, document: Document, reference: Reference) -> bool:
    """Fences and front matter are never reported, but a moved file is missed there too."""
    if is_in_prose(document, reference) or "/" not in reference.written:
        return False
    unreported = Finding(document.path, reference.line, "stale-reference", "error", "", "")
    return not resolve(tree, document.path, reference) and bool(unsuppressed(tree, [unreported]))


def _meant(tree: Tree, source: str, reference: Reference, or_case: bool) -> Resolved | None:
    if reference.kind != "link" and shortened(tree, reference):
        return None
    options = list(readings(source, reference))
    fate = past.fate(tree, source, reference)
    if fate and fate.now:
        return Resolved(fate.now, next(each.base for each in options if each.path == fate.was))
    for reading in options if or_case else ():
        if path := _in_another_case(tree, reading.path):
            return Resolved(path, reading.base)
    return None


def _in_another_case(tree: Tree, path: str) -> str | None:
    found = ""
    for part in path.split("/"):
        names = tree.entries(found)
        alike = [part] if part in names else [n for n in names if n.casefold() == part.casefold()]
        if len(alike) != 1:
            return None
        found = join(found, alike[0])
    return found if tree.exists(found) else None


def _anchor(
    document: Document, reference: Reference, target: Document | None
) -> Iterator[LinkEdit]:
    if not target or not reference.anchor or loosely(reference.anchor) in target.anchors:
        return
    near = [each.text for each in target.headings if _is_near(reference.anchor, each.text)]
    written = re.compile(r"""#([^\s)>"'`]+)(?<![.,;:])""").match(document.text, reference.end)
    if len(near) == 1 and written and not reference.wiki:
        slug = re.sub(r"[^\w -]", "", near[0].lower()).replace(" ", "-")
        if loosely(slug) in target.anchors:
            yield LinkEdit(*written.span(1), slug)


def _is_near(anchor: str, heading: str) -> bool:
    """The heading has gained words, or one of the two has a slip of the finger."""
    wanted, words = (" ".join(re.findall(r"[^\W_]+", each.lower())) for each in (anchor, heading))
    if wanted and f" {wanted} " in f" {words} ":
        return True
    if abs(len(wanted) - len(words)) > 1 or re.findall(r"\d+", wanted) != re.findall(r"\d+", words):
        return False
    is_lettered = len(wanted.rpartition(" ")[2]) == 1  # option-a is not option-b
    return not is_lettered and SequenceMatcher(None, wanted, words).ratio() > 0.85
