"""Pointing a reference somewhere else, in the style in which it was written."""

import posixpath
import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import quote

from selfmod.check.document import Document
from selfmod.check.references import Reference
from selfmod.check.resolve import resolve
from selfmod.check.tree import Tree, folders_above, is_markdown

_BREAKS_A_LINK = re.compile(r"""[\s()<>#?%"'\\\[\]|\ud800-\udfff]""")
_BREAKS_ANGLES = re.compile(r"[<>#?%\\\n]")
_ONE_WORD = re.compile(r"[\w./*{}<>@+~$%-]*")


class LinkEdit(NamedTuple):
    start: int
    end: int
    text: str


def edited(document: Document, edits: Iterable[LinkEdit]) -> bytes:
    """Of two edits that overlap, the first is made."""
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
    """From `base`, unless the reference would then be read as another file."""
    folder = posixpath.dirname(source)
    if reference.path.startswith("/"):
        return f"/{target}" + "/" * reference.path.endswith("/")
    bases = [base] * (base in folders_above(source)) + ["", folder]
    paths = [_relative(reference, target, each) for each in bases]
    for path in paths:
        found = resolve(tree, source, reference._replace(written=path, kind="code"))
        if found and found.path == target:
            break
    else:
        path = paths[0]
    return path


def _relative(reference: Reference, target: str, base: str) -> str:
    path = posixpath.relpath(f"/{target}", f"/{base}")
    if reference.path.startswith("./") and path.partition("/")[0] not in (".", ".."):
        path = f"./{path}"
    return path + "/" * reference.path.endswith("/")


def spelt(document: Document, reference: Reference, path: str) -> LinkEdit:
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
        reference.kind == "code" and not is_one_word(path) and not is_enclosed(document, reference)
    ):
        path = f'"{path}"'
    return LinkEdit(start, end, path)


def relabelled(label: re.Match[str], link: Reference, path: str, from_root: str) -> LinkEdit:
    """For a link whose text is its path, its path from the root, or its file's name."""
    if label[1] == link.path:
        return LinkEdit(*label.span(1), path)
    return LinkEdit(
        *label.span(1),
        from_root if "/" in label[1].rstrip("/") else posixpath.basename(path.rstrip("/")),
    )


def _as_link(path: str, former: str = "", angled: bool = False) -> str:
    if re.search("%[89A-Fa-f]", former):
        return quote(path, errors="surrogateescape")
    breaking = _BREAKS_ANGLES if angled else _BREAKS_A_LINK
    return breaking.sub(lambda found: quote(found[0], errors="surrogateescape"), path)


def is_in_prose(document: Document, reference: Reference) -> bool:
    return is_markdown(document.path) and not document.visible[reference.start].isspace()


def is_enclosed(document: Document, reference: Reference) -> bool:
    """Whether it is all that a pair of quotes or backticks holds."""
    before = document.text[max(reference.start - 1, 0) : reference.start]
    after = document.text[reference.end : reference.end + 1]
    return before in ("`", '"', "'") and after in (before, "#", ":")
