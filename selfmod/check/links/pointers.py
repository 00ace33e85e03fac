"""Every place that may name a file: in prose, and in front matter, settings, crontabs and code."""

import posixpath
import re
from collections.abc import Collection, Iterator

from selfmod.check.links.resolve import resolve
from selfmod.check.markdown.document import Document
from selfmod.check.markdown.references import Kind, Reference, in_asides
from selfmod.check.paths import folders_above
from selfmod.check.tree import Tree, is_markdown

_ESCAPE = re.compile(r"""\\[nt"']""")
_ENCLOSED = re.compile(r"""(?<![\w`])([`"'])([^`"'\n#]{1,400}+)(?=\1|#)""")
_MODIFIES = re.compile(r"^modifies:(.*(?:\n[ \t-].*)*)", re.MULTILINE)
_ITEM = re.compile(r"""[^\s,\[\]"'-][^,\[\]"'\n#]*(?<! )""")
_DRAWN = ("\u2500 ", "|-- ", "`-- ")  # a name in a drawing of a tree is not a path


def pointers(tree: Tree, document: Document, spaced: Collection[str]) -> list[Reference]:
    """Every place in a document that may name a file: in order, and none within another.

    A move casts a wider net than a check does. `spaced` are paths with spaces, to look for by name.
    """
    whole = [*_whole_names(tree, document), *_by_name(document, spaced), *_modified(document)]
    named = [reference for reference in whole if resolve(tree, document.path, reference)]
    kept: list[Reference] = []
    for reference in sorted(
        [*_words(document), *named], key=lambda reference: (reference.start, -reference.end)
    ):
        if reference.written and (not kept or reference.start >= kept[-1].end):
            kept.append(reference)
    return [
        reference for reference in kept if not document.text.endswith(_DRAWN, 0, reference.start)
    ]


def _words(document: Document) -> Iterator[Reference]:
    text = document.text
    if not is_markdown(document.path):
        yield from in_asides(_ESCAPE.sub("  ", text), [(0, len(text))])
        return
    yield from document.references
    for mention in document.mentions:
        yield mention._replace(kind="link") if text.endswith("](", 0, mention.start) else mention


def _at(start: int, written: str, kind: Kind) -> Reference:
    return Reference(0, start, start + len(written), written, "", kind)


def _whole_names(tree: Tree, document: Document) -> Iterator[Reference]:
    """Names in quotes. A plain word in backticks may be a file, as `crontab` is, but no folder."""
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
                    _at(found.start(), found[0], "bare") for found in re.finditer(pattern, text)
                )


def _modified(document: Document) -> Iterator[Reference]:
    """The items of a contract's `modifies`, where even a plain word is a path."""
    text = document.text
    if text.startswith("---") and document.asides and document.asides[0][0] == 0:
        for field in _MODIFIES.finditer(text, *document.asides[0]):
            items = _ITEM.finditer(text, *field.span(1))
            yield from (_at(item.start(), item[0], "bare") for item in items)
