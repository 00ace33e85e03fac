"""Every place in a text that may name a file. A move casts a wider net than a check does."""

import posixpath
import re
from collections.abc import Collection, Iterator

from selfmod.check.document import Document
from selfmod.check.references import Kind, Reference, in_asides
from selfmod.check.resolve import resolve
from selfmod.check.tree import Tree, folders_above, is_markdown

_ESCAPE = re.compile(r"""\\[nt"']""")
_ENCLOSED = re.compile(r"""(?<![\w`])([`"'])([^`"'\n#]{1,400}+)(?=\1|#)""")
_MODIFIES = re.compile(r"^modifies:(.*(?:\n[ \t-].*)*)", re.MULTILINE)
_ITEM = re.compile(r"""[^\s,\[\]"'-][^,\[\]"'\n#]*(?<! )""")
_LABEL = re.compile(r"\[[`*]*([^\[\]`*\n]+)[`*]*\]\(<?\Z")
_DRAWN = ("\u2500 ", "|-- ", "`-- ")  # a name in a drawing of a tree is not a path


def pointers(tree: Tree, document: Document, spaced: Collection[str]) -> list[Reference]:
    """In order, and none within another. `spaced` are paths with spaces, to look for by name."""
    whole = [*_whole_names(tree, document), *_by_name(document, spaced), *_modified(document)]
    named = [each for each in whole if resolve(tree, document.path, each)]
    kept: list[Reference] = []
    for each in sorted([*_words(document), *named], key=lambda each: (each.start, -each.end)):
        if each.written and (not kept or each.start >= kept[-1].end):
            kept.append(each)
    return [each for each in kept if not document.text.endswith(_DRAWN, 0, each.start)]


def label_of(document: Document, link: Reference) -> re.Match[str] | None:
    """The text of a link, where that only repeats its path."""
    start = max(link.start - 400, 0)
    found = _LABEL.search(document.text, start, link.start) if link.kind == "link" else None
    if not found or not ("." in found[1] or "/" in found[1]):
        return None
    label, path = f"/{found[1]}", f"/{link.path.lstrip('./')}"
    return found if found[1] == link.path or path.endswith(label) or label.endswith(path) else None


def _words(document: Document) -> Iterator[Reference]:
    text = document.text
    if not is_markdown(document.path):
        yield from in_asides(_ESCAPE.sub("  ", text), [(0, len(text))])
        return
    yield from document.references
    for each in document.mentions:
        yield each._replace(kind="link") if text.endswith("](", 0, each.start) else each


def _at(start: int, written: str, kind: Kind) -> Reference:
    return Reference(0, start, start + len(written), written, "", kind)


def _whole_names(tree: Tree, document: Document) -> Iterator[Reference]:
    """A plain word in backticks is taken for a file, such as `crontab`, but not for a folder."""
    for found in _ENCLOSED.finditer(document.text):
        reference = _at(found.start(2), found[2], "code")
        if "/" in found[2].strip("./") or "." in found[2].strip("./"):
            yield reference
        elif found[1] == "`" and (target := resolve(tree, document.path, reference)):
            yield from [reference] * (not tree.is_dir(target.path))


def _by_name(document: Document, spaced: Collection[str]) -> Iterator[Reference]:
    text, bases = document.text, list(folders_above(document.path))
    for path in spaced:
        for written in {posixpath.relpath(f"/{path}", f"/{base}") for base in bases}:
            if written in text and ("/" in written or "." in written):
                pattern = rf"(?<![\w./-])(?:\./)?{re.escape(written)}(?![\w-]|[./]\w)"
                yield from (
                    _at(each.start(), each[0], "bare") for each in re.finditer(pattern, text)
                )


def _modified(document: Document) -> Iterator[Reference]:
    """In a contract, even a plain word is a path."""
    text = document.text
    if text.startswith("---") and document.asides and document.asides[0][0] == 0:
        for field in _MODIFIES.finditer(text, *document.asides[0]):
            items = _ITEM.finditer(text, *field.span(1))
            yield from (_at(item.start(), item[0], "bare") for item in items)
