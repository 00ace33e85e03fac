"""Which file a reference names."""

import os
import posixpath
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from selfmod.check.references import Reference, suffix_of
from selfmod.check.tree import ARCHIVE, Tree, folders_above, is_markdown, join


class Resolved(NamedTuple):
    path: str
    base: str  # the folder that the reference is relative to; "" is the root


def readings(source: str, reference: Reference) -> Iterator[Resolved]:
    """What it could mean, likeliest first: from the file's folder, the root, or one between."""
    written = reference.path
    if not written:
        yield Resolved(source, source.rpartition("/")[0])
        return
    if reference.wiki and not is_markdown(written) and not suffix_of(written).isalpha():
        written += ".md"
    if written.startswith("/"):
        bases = [""] if reference.kind == "link" else []
    else:
        bases = list(folders_above(source))
        if written.startswith("../") or (written.startswith("./") and reference.kind == "link"):
            del bases[1:]
        elif len(bases) > 2:
            bases.insert(1, bases.pop())
    is_plain = "./" not in written and "//" not in written and written[-1] != "."
    for base in bases:
        path = join(base, written.strip("/"))
        path = path if is_plain else posixpath.normpath(path)
        yield Resolved("" if path == "." else path, base)


def resolve(tree: Tree, source: str, reference: Reference) -> Resolved | None:
    if not reference.written:
        return next(readings(source, reference))
    known = tree.derived(_known, source.rpartition("/")[0])
    key = reference.written, reference.kind == "link", reference.wiki
    if key not in known:
        known[key] = _first_that_exists(tree, source, reference)
    return known[key]


def _known(tree: Tree, folder: str) -> dict[tuple[str, bool, bool], Resolved | None]:
    return {}


def _first_that_exists(tree: Tree, source: str, reference: Reference) -> Resolved | None:
    for reading in readings(source, reference):
        if tree.exists(reading.path):
            return reading
        if not reading.path.isascii():  # macOS saves accents in names decomposed
            for form in ("NFC", "NFD"):
                if tree.exists(path := _as_listed(unicodedata.normalize(form, reading.path))):
                    return Resolved(path, reading.base)
    return None


def _as_listed(path: str) -> str:
    """Names on disk are UTF-8 even where the locale is not."""
    return os.fsdecode(path.encode(errors="surrogateescape"))


def shortened(tree: Tree, reference: Reference) -> list[str]:
    """The files and folders whose path ends with what is written."""
    *_, reading = Resolved("", ""), *readings("x", reference)
    name = reading.path.rpartition("/")[2]
    # Outside backticks, only the last word of a name with spaces is taken for the path.
    endings = tuple(start + reading.path for start in ("/ " if reference.kind == "bare" else "/"))
    return [path for path in tree.derived(by_name).get(name, ()) if path.endswith(endings)]


def by_name(tree: Tree) -> dict[str, list[str]]:
    paths = [path for path, _ in tree.walk("") if not path.startswith(f"{ARCHIVE}/")]
    parents = {path.rpartition("/")[0] for path in paths}
    folders = {above for parent in parents for above in folders_above(f"{parent}/") if above}
    index: dict[str, list[str]] = {}
    for path in sorted([*paths, *folders]):
        name = path.rpartition("/")[2]
        for key in {name, name.rpartition(" ")[2]}:
            index.setdefault(key, []).append(path)
    return index
