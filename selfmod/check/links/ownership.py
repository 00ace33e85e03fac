"""Whether a path that names no file was meant for this tree, judged by the tree itself."""

import posixpath
import re
from bisect import bisect_left

from selfmod.check.links.resolve import readings, resolve, shortened
from selfmod.check.links.roles import skill_of, tops
from selfmod.check.markdown.document import Document
from selfmod.check.markdown.references import Reference, is_literal, suffix_of
from selfmod.check.paths import folders_above, join
from selfmod.check.tree import Tree

_HOME = re.compile(
    r"(?:[~/$][\w./${}-]*?/|[/$]\{?)?(?<![\w-])([\w-]*workspace[\w-]*|clawd)\}?/", re.I
)
_ANOTHER_FOLDER = re.compile(
    r"(?<![\w/.:])(?:~|\$HOME|/Users/[\w.-]+|/home/[\w.-]+|/opt|/srv|/var/www)"
    r"/(?![.\w/-]*(?:workspace|clawd)|\.)\w[\w/-]*+(?:(?<=/CLAUDE|/AGENTS)|(?!\.\w))"
    r"|\bgit clone "
)
_SKILL_FOLDERS: tuple[str, ...] = "references/", "scripts/", "assets/"
_WORKSPACE_FOLDERS = "skills/", "scripts/", "tools/"
_NEIGHBOURS = 4  # on each side
_SECTION = 1500


def from_home(tree: Tree, source: str, reference: Reference) -> Reference:
    """The reference without the workspace's own address, such as `/root/clawd/`, before it."""
    home = _HOME.match(reference.written)
    if not home or reference.kind == "link" or not _in_workspace(tree, source):
        return reference
    known = {name for top in tops(tree) for name in tree.derived(_homes_in, top)}
    inner = reference._replace(
        written=reference.written[home.end() :], start=reference.start + home.end()
    )
    if home[1] in known | tree.derived(_homes_in, source):
        return inner
    is_likely = "claw" in home[0] or anchored(tree, source, inner)
    return inner if is_likely and not known else reference  # or it is another agent's workspace


def is_from_home(tree: Tree, document: Document, reference: Reference) -> bool:
    """Whether it was written with the address of this workspace or skill."""
    before = document.text[max(reference.start - 200, 0) : reference.start]
    return before.endswith("/") and (
        _in_workspace(tree, document.path) or "workspace" not in before[-20:]
    )


def _in_workspace(tree: Tree, path: str) -> bool:
    return tree.is_workspace or any("SOUL.md" in tree.entries(top) for top in folders_above(path))


def _homes_in(tree: Tree, path: str) -> set[str]:
    """The names of the folders under which a file names something that is in this tree."""
    text = document.text if (document := tree.document(path)) else ""
    found = re.findall(r"/([\w-]{0,40}workspace[\w-]{0,40}|clawd)/([\w./-]*\w)", text)
    return {home for home, rest in found if tree.exists(rest)}


def anchored(tree: Tree, source: str, reference: Reference) -> list[str]:
    """The readings of a path whose first folder exists."""
    path = reference.path.removeprefix("./").lstrip("/")
    first, _, rest = path.partition("/")
    options = readings(source, reference) if rest else ()
    return [r.path for r in options if first == ".." or tree.is_dir(join(r.base, first))]


def is_in_a_usual_folder(tree: Tree, source: str, reference: Reference) -> bool:
    """Whether it is a file in one of the folders that skills and workspaces have by custom."""
    path = reference.path.removeprefix("./")
    usual = _SKILL_FOLDERS if skill_of(tree, source) is not None else ()
    usual += _WORKSPACE_FOLDERS if _in_workspace(tree, source) else ()
    return path.startswith(usual) and not path.endswith("/")


def has_its_like(tree: Tree, path: str) -> bool:
    """Whether the path's folder exists, and holds a file with the same suffix."""
    suffix = suffix_of(path)
    return any(suffix_of(name) == suffix for name in tree.entries(posixpath.dirname(path)))


def support(tree: Tree, source: str, reference: Reference) -> int:
    """Of the nearest other files named, how many more are here than have no place here."""
    starts, votes = tree.derived(_votes, source)
    at = bisect_left(starts, reference.start)
    near = dict(votes[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS + 1])
    return sum(vote for path, vote in near.items() if path != reference.path)


def _votes(tree: Tree, source: str) -> tuple[list[int], list[tuple[str, int]]]:
    document = tree.document(source)
    assert document
    starts, votes = [], []
    for reference in sorted([*document.references, *document.mentions]):
        if suffix_of(reference.path) and is_literal(reference):
            is_here = resolve(tree, source, reference) or shortened(tree, reference)
            if is_here or ("/" in reference.path and not anchored(tree, source, reference)):
                starts.append(reference.start)
                votes.append((reference.path, 1 if is_here else -1))
    return starts, votes


def follows_another_folder(document: Document, reference: Reference) -> bool:
    """Whether its section has named a folder elsewhere, from which paths may then count."""
    earlier = document.text[max(reference.start - _SECTION, 0) : reference.start]
    return bool(_ANOTHER_FOLDER.search(earlier.rpartition("\n##")[2]))
