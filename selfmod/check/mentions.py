"""Which files might refer to a path: found in their bytes, so that only those need parsing."""

import re
import unicodedata
from collections.abc import Iterable

from selfmod.check.tree import Tree

_MOST_NAMES = 100  # with more, searching is slower than parsing everything


def containing(tree: Tree, names: Iterable[str]) -> list[str]:
    """The documents that hold one of the names, and perhaps a few more."""
    needles = {_needle(name) for name in names}
    if len(needles) > _MOST_NAMES:
        return tree.documents
    contents = tree.derived(_contents).items() if needles else ()
    return [path for path, content in contents if any(each in content for each in needles)]


def referring_to(tree: Tree, paths: Iterable[str]) -> set[str]:
    """From outside a path's folder, a reference has to name that folder too."""
    wanted = set(paths)
    if len(wanted) > _MOST_NAMES:
        return set(tree.documents)
    found = set()
    for path in wanted:
        folder, _, name = path.rpartition("/")
        stem, parent = _needle(name.removesuffix(".md")), _needle(folder.rpartition("/")[2])
        for source, content in tree.derived(_contents).items():
            if stem in content and (parent in content or source.startswith(folder)):
                found.add(source)
    return found


def _needle(name: str) -> bytes:
    """Its longest piece that is the same in any encoding, and when escaped for a link."""
    pieces = re.findall(r"[\w./*{<-]+", unicodedata.normalize("NFC", name), re.ASCII)
    return str(max(pieces, key=len, default="")).encode()


def _contents(tree: Tree) -> dict[str, bytes]:
    """Without its zero bytes, the ASCII in UTF-16 is ASCII."""
    return {path: (tree.content(path) or b"").replace(b"\0", b"") for path in tree.documents}
