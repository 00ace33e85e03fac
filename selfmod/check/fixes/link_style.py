"""Pointing a reference elsewhere, in the style in which it was written."""

import posixpath
import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import quote

from selfmod.check.links.resolve import resolve
from selfmod.check.markdown.document import Document
from selfmod.check.markdown.references import Reference
from selfmod.check.paths import folders_above
from selfmod.check.tree import Tree, is_markdown

_LABEL = re.compile(r"\[[`*]*([^\[\]`*\n]+)[`*]*\]\(<?\Z")
_BREAKS_A_LINK = re.compile(r"""[\s()<>#?%"'\\\[\]|\ud800-\udfff]""")
_BREAKS_ANGLES = re.compile(r"[<>#?%\\\n]")
_ONE_WORD = re.compile(r"[\w./*{}<>@+~$%-]*")


class LinkEdit(NamedTuple):
    """New text for a span of a document."""

    start: int
    end: int
    text: str


def label_of(document: Document, link: Reference) -> re.Match[str] | None:
    """The text of a link, where that only repeats its path."""
    start = max(link.start - 400, 0)
    found = _LABEL.search(document.text, start, link.start) if link.kind == "link" else None
    if not found or not ("." in found[1] or "/" in found[1]):
        return None
    label, path = f"/{found[1]}", f"/{link.path.lstrip('./')}"
    return found if found[1] == link.path or path.endswith(label) or label.endswith(path) else None


def edited(document: Document, edits: Iterable[LinkEdit]) -> bytes:
    """The document's bytes after the edits. Of two that overlap, the first is made."""
    pieces: list[str] = []
    position = 0
    for start, end, text in sorted(set(edits)):
        if start >= position:
            pieces += document.text[position:start], text
            position = end
    return document.encoded("".join([*pieces, document.text[position:]]))


def is_one_word(path: str) -> bool:
    return bool(_ONE_WORD.fullmatch(path))


def path_to(tree: Tree, source: str, reference: Reference, target: str, base: str) -> str:
    """The path to write for `target`: from `base`, unless that would be read as another file."""
    folder = posixpath.dirname(source)
    if reference.path.startswith("/"):
        return f"/{target}" + "/" * reference.path.endswith("/")
    bases = [base] * (base in folders_above(source)) + ["", folder]
    paths = [_relative(reference, target, folder) for folder in bases]
    for path in paths:
        found = resolve(tree, source, reference._replace(written=path, kind="code"))
        if found and found.path == target:
            break
    else:
        path = paths[0]
    return path


def link_edit(document: Document, reference: Reference, path: str) -> LinkEdit:
    """The edit that has the reference say `path`, escaped as its place requires."""
    start, end = reference.start, reference.end
    if reference.wiki:
        path = path if is_markdown(reference.written) else path.removesuffix(".md")
    elif reference.kind == "link":
        path = _as_link(path, reference.written, angled=document.text[start - 1 : start] == "<")
    elif reference.kind == "import":
        path = path.replace(" ", "\\ ")
    elif reference.kind == "bare" and not is_one_word(path) and is_in_prose(document, reference):
        anchor = f"#{reference.anchor}" if reference.anchor else ""
        if is_one_word(reference.written):
            return LinkEdit(start, end + len(anchor), f"`{path}{anchor}`")
    elif (
        reference.kind == "code" and not is_one_word(path) and not _is_enclosed(document, reference)
    ):
        path = f'"{path}"'
    return LinkEdit(start, end, path)


def label_edit(label: re.Match[str], link: Reference, path: str, from_root: str) -> LinkEdit:
    """The edit for a link's text that is its path, its path from the root, or its file's name."""
    if label[1] == link.path:
        return LinkEdit(*label.span(1), path)
    return LinkEdit(
        *label.span(1),
        from_root if "/" in label[1].rstrip("/") else posixpath.basename(path.rstrip("/")),
    )


def is_in_prose(document: Document, reference: Reference) -> bool:
    return is_markdown(document.path) and not document.visible[reference.start].isspace()


def _relative(reference: Reference, target: str, base: str) -> str:
    path = posixpath.relpath(f"/{target}", f"/{base}")
    if reference.path.startswith("./") and path.partition("/")[0] not in (".", ".."):
        path = f"./{path}"
    return path + "/" * reference.path.endswith("/")


def _as_link(path: str, former: str = "", angled: bool = False) -> str:
    if re.search("%[89A-Fa-f]", former):
        return quote(path, errors="surrogateescape")
    breaking = _BREAKS_ANGLES if angled else _BREAKS_A_LINK
    return breaking.sub(lambda found: quote(found[0], errors="surrogateescape"), path)


def _is_enclosed(document: Document, reference: Reference) -> bool:
    """Whether it is all that a pair of quotes or backticks holds."""
    before = document.text[max(reference.start - 1, 0) : reference.start]
    after = document.text[reference.end : reference.end + 1]
    return before in ("`", '"', "'") and after in (before, "#", ":")
