"""Which files might refer to a path: found in their bytes, so that only those need parsing."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from selfmod.check.tree import Tree

_MOST_NAMES = 100  # with more, searching is slower than parsing everything


def containing(tree: Tree, names: Iterable[str]) -> list[str]:
    """The documents that hold one of the names, and perhaps a few more."""
    wanted = set(names)
    if len(wanted) > _MOST_NAMES:
        return tree.documents
    return sorted({path for name in wanted for path in _holding(tree, name)})


def referring_to(tree: Tree, paths: Iterable[str]) -> set[str]:
    """From outside a path's folder, a reference has to name that folder too."""
    wanted = set(paths)
    if len(wanted) > _MOST_NAMES:
        return set(tree.documents)
    found = set()
    for path in wanted:
        folder, _, name = path.rpartition("/")
        whole = _needle("/".join(path.split("/")[-2:]).removesuffix(".md"))
        for source in _holding(tree, name):
            content = tree.derived(_contents)[source]
            if source.startswith(f"{folder}/") or whole in content or b"[[" in content:
                found.add(source)
    return found


def _holding(tree: Tree, name: str) -> Iterator[str]:
    """A wiki link leaves out the suffix."""
    needle, stem = _needle(name), _needle(name.removesuffix(".md"))
    for path, content in tree.derived(_contents).items():
        if stem in content and (needle in content or b"[[" in content):
            yield path


def _needle(name: str) -> bytes:
    """Its longest piece that is the same in any encoding, and when escaped for a link."""
    pieces = re.findall(r"[\w./*{<\[-]+", unicodedata.normalize("NFC", name), re.ASCII)
    return str(max(pieces, key=len, default="")).encode()


def _contents(tree: Tree) -> dict[str, bytes]:
    """Without its zero bytes, the ASCII in UTF-16 is ASCII."""
    return {path: content.replace(b"\0", b"") for path, content in tree.contents().items()}
