"""Which file a reference names, which files may refer to a path, and which are left out."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from selfmod.check.markdown.references import Reference, suffix_of
from selfmod.check.paths import folders_above, join
from selfmod.check.tree import ARCHIVE, Tree, is_markdown

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec
_MOST_NAMES = 100  # with more, searching is slower than parsing everything
_MOST_STARS = 6  # each one multiplies the time that a match can take


class Resolved(NamedTuple):
    """What a reference names, as a path from the root."""

    path: str
    base: str  # the folder that the reference is relative to; "" is the root


def resolve(tree: Tree, source: str, reference: Reference) -> Resolved | None:
    """The first of a reference's `readings` that exists. `source` is the file that holds it."""
    if not reference.written:
        return next(readings(source, reference))
    known = tree.derived(_known, source.rpartition("/")[0])
    key = reference.written, reference.kind == "link", reference.wiki
    if key not in known:
        known[key] = _first_that_exists(tree, source, reference)
    return known[key]


def readings(source: str, reference: Reference) -> Iterator[Resolved]:
    """What a reference could mean: from its file's folder, then the root, then those between."""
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


def shortened(tree: Tree, reference: Reference) -> list[str]:
    """The files and folders whose path ends with what is written."""
    *_, reading = Resolved("", ""), *readings("x", reference)
    name = reading.path.rpartition("/")[2]
    # Outside backticks, only the last word of a name with spaces is taken for the path.
    endings = tuple(start + reading.path for start in ("/ " if reference.kind == "bare" else "/"))
    return [path for path in tree.derived(by_name).get(name, ()) if path.endswith(endings)]


def by_name(tree: Tree) -> dict[str, list[str]]:
    """The files and folders of the tree, by their name and by its last word."""
    paths = [path for path, _ in tree.walk("") if not path.startswith(f"{ARCHIVE}/")]
    parents = {path.rpartition("/")[0] for path in paths}
    folders = {above for parent in parents for above in folders_above(f"{parent}/") if above}
    index: dict[str, list[str]] = {}
    for path in sorted([*paths, *folders]):
        name = path.rpartition("/")[2]
        for key in {name, name.rpartition(" ")[2]}:
            index.setdefault(key, []).append(path)
    return index


def containing(tree: Tree, names: Iterable[str]) -> list[str]:
    """The documents that hold one of the names, and perhaps a few more. It parses none."""
    wanted = set(names)
    if len(wanted) > _MOST_NAMES:
        return tree.documents
    return sorted({path for name in wanted for path in _holding(tree, name)})


def referring_to(tree: Tree, paths: Iterable[str]) -> set[str]:
    """The documents that may refer to one of the paths, found in their bytes.

    From outside a path's folder, a reference has to name that folder too.
    """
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


def is_ignored(tree: Tree, path: str) -> bool:
    """Whether a .gitignore in the tree covers the path, with or without a repository."""
    for folder in folders_above(path):
        if rules := tree.derived(_rules_of, folder):
            within = path[len(folder) :].lstrip("/")
            for form in (within, f"{within}/"):
                if (verdict := rules.check_file(form).include) is not None:
                    return verdict
    return False


def is_left_out(tree: Tree, paths: list[str]) -> bool:
    """Whether one of the paths is ignored, in a submodule, or outside a sparse checkout."""
    history = tree.disk.history
    if any(not history.elsewhere.isdisjoint((path, *folders_above(path))) for path in paths):
        return True
    if any(path in history.tracked for path in paths):
        return False
    return any(is_ignored(tree, path) for path in paths)


def _known(tree: Tree, folder: str) -> dict[tuple[str, bool, bool], Resolved | None]:
    """An empty cache for `resolve`, which the files of one folder share."""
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
    """The path as a listing gives it. Names on disk are UTF-8 even where the locale is not."""
    return os.fsdecode(path.encode(errors="surrogateescape"))


def _holding(tree: Tree, name: str) -> Iterator[str]:
    """The documents whose bytes hold a file's name. A wiki link leaves out the suffix."""
    needle, stem = _needle(name), _needle(name.removesuffix(".md"))
    for path, content in tree.derived(_contents).items():
        if stem in content and (needle in content or b"[[" in content):
            yield path


def _needle(name: str) -> bytes:
    """The longest piece of a name that is the same in any encoding, and escaped for a link."""
    pieces = re.findall(r"[\w./*{<\[-]+", unicodedata.normalize("NFC", name), re.ASCII)
    return str(max(pieces, key=len, default="")).encode()


def _contents(tree: Tree) -> dict[str, bytes]:
    """Each document's bytes without the zeros, so that the ASCII in UTF-16 is ASCII."""
    return {path: content.replace(b"\0", b"") for path, content in tree.contents().items()}


def _rules_of(tree: Tree, folder: str) -> "GitIgnoreSpec | None":
    document = tree.document(join(folder, ".gitignore"))
    if document is None:
        return None
    from pathspec import GitIgnoreSpec

    patterns: list[Any] = []
    for line in document.text.split("\n"):
        if line.count("*") <= _MOST_STARS:
            with suppress(ValueError, re.error):  # git passes over a bad line too
                patterns += GitIgnoreSpec.from_lines([line]).patterns
    return GitIgnoreSpec(patterns)
