"""`check --fix`: the repairs that take no judgement."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path

from selfmod.check.findings import Finding, unsuppressed
from selfmod.check.fixes.link_style import (
    LinkEdit,
    edited,
    is_in_prose,
    is_one_word,
    label_edit,
    label_of,
    link_edit,
    path_to,
)
from selfmod.check.fixes.move import into_date_folders
from selfmod.check.links import renames
from selfmod.check.links.pointers import pointers
from selfmod.check.links.resolve import Resolved, readings, resolve, shortened
from selfmod.check.links.roles import Role, role_of
from selfmod.check.markdown.document import Document, loosely
from selfmod.check.markdown.references import Reference
from selfmod.check.overlay import EntryKind
from selfmod.check.paths import join
from selfmod.check.rules import contracts, routing, stores
from selfmod.check.rules.cron import is_cron_file
from selfmod.check.rules.scope import Prose
from selfmod.check.run import findings
from selfmod.check.tree import Repair, Tree, is_markdown

_LINK_RULES = "dangling-reference", "stale-reference", "boot-sequence", "cron-payload"
_BULLET = re.compile(r"([-*+]) .*(?:\n[ \t]+\S.*)*")
_PLAIN_TITLE = re.compile(r"[\w ,'&-]{1,80}")


def fixing(root: Path, layout: bool = False) -> Repair:
    """The repair for all that can be mended: links, then flat memory, then what is lacking.

    Each step works on the tree that the one before leaves. Only what is reported is mended, so a
    suppressed finding stays as it is.
    """
    tree = Tree(root, layout=layout)
    found = findings(tree)
    repair = Repair(contents=_relinked(tree, found))
    if not tree.has_layout:
        return repair
    if reported := {finding.path for finding in found if finding.rule == "flat-memory"}:
        flat = [path for path in sorted(reported) if stores.is_flat(path)]
        repair = into_date_folders(Tree(root, repair.overlay(), layout), flat)
    tree = Tree(root, repair.overlay(), layout)
    added = _additions(tree, findings(tree) if repair.moves or repair.contents else found)
    return replace(repair, contents={**repair.contents, **added})


def _relinked(tree: Tree, findings: list[Finding]) -> dict[str, bytes]:
    """The new content of each file with broken references whose meaning is beyond doubt."""
    lines: dict[str, set[int]] = {}
    for finding in findings:
        if finding.rule in _LINK_RULES:
            lines.setdefault(finding.path, set()).add(finding.line)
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
            yield link_edit(document, reference, path)
            if label := label_of(document, reference):
                yield label_edit(label, reference, path, target.path)
        if target and is_reported and reference.anchor and is_markdown(target.path):
            yield from _anchor(document, reference, tree.document(target.path))


def _is_in_live_code(tree: Tree, document: Document, reference: Reference) -> bool:
    """Whether it is a broken path in a fence or front matter, reported or not."""
    if is_in_prose(document, reference) or "/" not in reference.written:
        return False
    unreported = Finding(document.path, reference.line, "stale-reference", "error", "", "")
    return not resolve(tree, document.path, reference) and bool(unsuppressed(tree, [unreported]))


def _meant(tree: Tree, source: str, reference: Reference, or_case: bool) -> Resolved | None:
    if reference.kind != "link" and shortened(tree, reference):
        return None
    options = list(readings(source, reference))
    fate = renames.fate(tree, source, reference)
    if fate and fate.now:
        return Resolved(
            fate.now, next(reading.base for reading in options if reading.path == fate.was)
        )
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
    near = [heading.text for heading in target.headings if _is_near(reference.anchor, heading.text)]
    written = re.compile(r"""#([^\s)>"'`]+)(?<![.,;:])""").match(document.text, reference.end)
    if len(near) == 1 and written and not reference.wiki:
        slug = re.sub(r"[^\w -]", "", near[0].lower()).replace(" ", "-")
        if loosely(slug) in target.anchors:
            yield LinkEdit(*written.span(1), slug)


def _is_near(anchor: str, heading: str) -> bool:
    """Whether the heading has gained words, or one of the two has a slip of the finger."""
    wanted, words = (" ".join(re.findall(r"[^\W_]+", text.lower())) for text in (anchor, heading))
    if wanted and f" {wanted} " in f" {words} ":
        return True
    if abs(len(wanted) - len(words)) > 1 or re.findall(r"\d+", wanted) != re.findall(r"\d+", words):
        return False
    is_lettered = len(wanted.rpartition(" ")[2]) == 1  # option-a is not option-b
    return not is_lettered and SequenceMatcher(None, wanted, words).ratio() > 0.85


def _additions(tree: Tree, findings: list[Finding]) -> dict[str, bytes]:
    """The new content of each file that lacks routes, an update hook or a callback."""
    contents = {}
    for path in sorted({finding.path for finding in findings if finding.rule == "readme-routing"}):
        document = Document(path, "") if _is_vacant(tree, path) else _editable(tree, path)
        if document and (text := _routed(tree, document)) != document.text:
            contents[path] = document.encoded(text)
    uncovered = {
        (finding.path, finding.line) for finding in findings if finding.rule == "update-callback"
    }
    for path in sorted({path for path, _ in uncovered}):
        if document := _editable(tree, path):
            callees = [
                callee
                for line, callee in contracts.without_callback(Prose(tree, document))
                if (path, line) in uncovered
            ]
            document = (Document.of(path, contents[path]) if path in contents else None) or document
            if callees:
                added = "\n".join(map(contracts.callback, callees))
                contents[path] = document.encoded(_appended(document.text, added))
    return contents


def _is_vacant(tree: Tree, path: str) -> bool:
    folder, name = posixpath.split(path)
    return all(other.lower() != name.lower() for other in tree.entries(folder))


def _editable(tree: Tree, path: str) -> Document | None:
    """The document, unless it is a link or what is appended would fall into an open fence."""
    document = None if tree.disk.entry(path) is EntryKind.LINK else tree.document(path)
    if document and Document(path, f"{document.text}\n\nx").visible.endswith("x"):
        return document
    return None


def _routed(tree: Tree, readme: Document) -> str:
    folder, text = posixpath.dirname(readme.path), readme.text
    paths = routing.unrouted(tree, folder)
    if not text.strip():
        others = (f"{folder}/{name}" for name in sorted(tree.entries(folder)) if name[0] != ".")
        paths += [other for other in others if not (tree.is_dir(other) or other.endswith(".md"))]
        text = f"# {_words(posixpath.basename(folder))}\n"
    if routes := [_route(tree, folder, path) for path in paths]:
        if last := _last_route(tree, readme):
            lines = "".join(f"\n{last[1]} {route}" for route in routes)
            text = text[: last.end()] + lines + text[last.end() :]
        else:
            heading = ["## Routes", ""] if readme.text.strip() else []
            text = _appended(text, "\n".join([*heading, *(f"- {route}" for route in routes)]))
    return text if routing.has_hook(readme) else _appended(text, routing.HOOK)


def _last_route(tree: Tree, readme: Document) -> re.Match[str] | None:
    """The last item of a list that points to something else in the folder."""
    below = posixpath.dirname(readme.path) + "/"
    for reference in reversed(readme.references):
        target = resolve(tree, readme.path, reference)
        if target and target.path.startswith(below) and target.path != readme.path:
            start = readme.text.rfind("\n", 0, reference.start) + 1
            if item := _BULLET.match(readme.text, start):
                return item
    return None


def _route(tree: Tree, folder: str, path: str) -> str:
    name = path.removeprefix(f"{folder}/")
    pointer = f"`{path}`" if is_one_word(path) else f"[{name}](<{name}>)"
    if not path.endswith(".md"):
        return pointer
    document = tree.document(path)
    title = document.headings[0].text if document and document.headings else ""
    fallback = _words(name.partition("/")[0].removesuffix(".md"))
    return f"{pointer}: {title if _PLAIN_TITLE.fullmatch(title) else fallback}"


def _words(name: str) -> str:
    words = re.sub(r"[\W_]+", " ", name).strip()
    return words[:1].upper() + words[1:]


def _appended(text: str, paragraph: str) -> str:
    return f"{text.rstrip(chr(10))}\n\n{paragraph}\n"
