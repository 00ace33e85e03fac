"""How much it matters that a reference names no file. docs/references.md gives the same order."""

import os
from enum import Enum, auto

from selfmod.check import intent, past
from selfmod.check.document import Document
from selfmod.check.ignored import is_left_out
from selfmod.check.references import SUFFIXES, Reference, suffix_of
from selfmod.check.resolve import readings, shortened
from selfmod.check.roles import DATE, ENTRY_NAMES, Role, is_archived, is_sample
from selfmod.check.tree import Tree, is_markdown
from selfmod.check.wording import Wording


class Seriousness(Enum):
    ERROR = auto()
    WARNING = auto()
    HARMLESS = auto()
    EXPECTED = auto()  # the text allows for its absence, which holds for other mentions of it too


def verdict_on(tree: Tree, document: Document, reference: Reference, role: Role) -> Seriousness:
    source = document.path
    is_import = reference.kind == "import" and os.path.basename(source) in ENTRY_NAMES
    is_link = (reference.kind == "link" and not reference.wiki) or is_import
    if role in (Role.SITE, Role.REPORT) and not is_link:
        return Seriousness.HARMLESS
    if document.is_in_sample(reference.start):
        return Seriousness.HARMLESS
    paths = [reading.path for reading in readings(source, reference)]
    if (
        not is_link
        and not tree.is_workspace
        and document.text.endswith("workspace/", 0, reference.start)
    ):
        return Seriousness.HARMLESS
    if not is_link and reference.path.startswith(".") and f"~/{reference.path}" in document.text:
        return Seriousness.HARMLESS
    if paths[0].partition("/")[0] == "..":
        is_broken = is_markdown(paths[0]) and not os.path.lexists(tree.root / paths[0])
        is_own = is_link and role is Role.INSTRUCTION and not is_sample(source)
        return Seriousness.WARNING if is_broken and is_own else Seriousness.HARMLESS
    judge = _on_link if is_link else _on_path
    verdict = judge(tree, source, reference, role, Wording(document, reference))
    is_fault = verdict in (Seriousness.ERROR, Seriousness.WARNING)
    if is_fault and is_left_out(tree, intent.anchored(tree, source, reference) or paths[:2]):
        return Seriousness.HARMLESS
    return verdict


def _on_link(tree: Tree, source: str, link: Reference, role: Role, wording: Wording) -> Seriousness:
    if wording.is_optional():
        return Seriousness.EXPECTED
    if past.fate(tree, source, link):
        return (
            Seriousness.ERROR
            if role is not Role.SITE or is_markdown(link.path)
            else Seriousness.HARMLESS
        )
    if role is Role.SITE or is_sample(source) or intent.is_placeholder(link):
        return Seriousness.HARMLESS
    path = link.path
    is_file = suffix_of(path) in SUFFIXES - {"html"} or path in ("LICENSE", "Makefile")
    if not is_file or path.startswith("/") or (link.kind == "import" and not is_markdown(path)):
        page = link._replace(written=f"{link.written.rstrip('/')}.md")
        if not intent.is_anchored(tree, source, link) or shortened(tree, page):
            return Seriousness.HARMLESS  # a page of a site, or a stand-in such as `url`
    return Seriousness.WARNING if wording.is_example() else Seriousness.ERROR


def _on_path(tree: Tree, source: str, path: Reference, role: Role, wording: Wording) -> Seriousness:
    if wording.is_optional() or wording.is_of_the_past():
        return Seriousness.EXPECTED
    is_output = intent.is_made_later(tree, path, wording)
    if past.is_taken_by_change(tree, source, path):
        is_emptied = is_output and not past.moved_to(tree, source, path)
        return Seriousness.WARNING if is_emptied else Seriousness.ERROR
    is_short = bool(shortened(tree, path))
    if is_short and (path.wiki or not is_markdown(path.path)):
        return Seriousness.HARMLESS
    if wording.is_example():
        return Seriousness.EXPECTED
    fate = past.fate(tree, source, path)
    is_moved = bool(fate and fate.now and not is_archived(fate.now))
    is_needed = fate and is_markdown(path.path) and not wording.is_output()
    if is_output and not is_moved and not (is_needed and not DATE.search(path.path)):
        return Seriousness.EXPECTED
    if intent.is_foreign(tree, source, path, wording):
        return (
            Seriousness.WARNING if fate and "/" in path.path.strip("./") else Seriousness.EXPECTED
        )
    if fate and "/" in path.path.strip("./"):
        is_sure = role is Role.INSTRUCTION or (
            is_markdown(path.path) and not DATE.search(path.path)
        )
        return Seriousness.ERROR if is_sure else Seriousness.HARMLESS
    is_sibling = fate and os.path.dirname(fate.was) == os.path.dirname(source)
    if is_sibling and role is Role.INSTRUCTION and intent.is_distinctive(path):
        return Seriousness.ERROR if not is_short or wording.is_pointer() else Seriousness.HARMLESS
    if is_short or is_output or intent.is_placeholder(path):
        return Seriousness.HARMLESS
    if role is Role.INSTRUCTION:
        is_meant = intent.is_meant(tree, source, path, wording)
    else:
        is_meant = wording.is_pointer() and intent.is_anchored(tree, source, path)
    return Seriousness.WARNING if is_meant else Seriousness.HARMLESS
