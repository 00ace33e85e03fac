"""What became of a file that a reference still names."""

import os
from bisect import bisect_left
from typing import NamedTuple

from selfmod.check.links.resolve import by_name, readings
from selfmod.check.markdown.references import Reference
from selfmod.check.tree import Tree
from selfmod.text import shorten

LONGEST_QUOTE = 200
_SAMPLE = 20  # of a folder's files, to see where the folder went
_MOST_MOVES = 20


class Rename(NamedTuple):
    """A path that is gone, and where its file or folder is."""

    was: str
    now: str | None  # None if it was deleted


def fate(tree: Tree, source: str, reference: Reference) -> Rename | None:
    """What became of the target of a broken reference. None if it is not known to have existed."""
    paths = [reading.path for reading in readings(source, reference)]
    for former in (_taken_by_change, _known_to_git):
        for path in paths:
            if files := _at(tree.derived(former), path):
                return Rename(path, _new_place(tree, path, files))
    return None


def explained(written: str, rename: Rename) -> tuple[str, str]:
    """The cause and the cure of a finding on a path that is gone."""
    named = f"`{shorten(written, LONGEST_QUOTE)}`"
    if rename.now:
        return f"{named} was moved to `{rename.now}`.", "Point to the new place."
    return f"{named} was deleted.", "Remove the reference, or restore the file."


def moved_to(tree: Tree, source: str, reference: Reference) -> str | None:
    found = fate(tree, source, reference)
    return found.now if found else None


def is_taken_by_change(tree: Tree, source: str, reference: Reference) -> bool:
    """Whether it is the tree's overlay that takes the target away."""
    taken = tree.derived(_taken_by_change)
    return any(_at(taken, reading.path) for reading in readings(source, reference))


def _taken_by_change(tree: Tree) -> list[str]:
    return sorted(tree.gone)


def _known_to_git(tree: Tree) -> list[str]:
    history = tree.disk.history
    return sorted({*history.tracked, *history.deleted})


def _at(files: list[str], path: str) -> list[str]:
    """That one among the sorted files, or else the first few in that folder."""
    start = bisect_left(files, path)
    if files[start : start + 1] == [path]:
        return [path]
    start = bisect_left(files, f"{path}/")
    return [file for file in files[start : start + _SAMPLE] if file.startswith(f"{path}/")]


def _new_place(tree: Tree, path: str, files: list[str]) -> str | None:
    if path in files:
        return _followed(tree, path)
    places = set()
    for file in files:
        now, rest = _followed(tree, file), file[len(path) :]
        if now and now.endswith(rest):
            places.add(now.removesuffix(rest))
    return places.pop() if len(places) == 1 else None


def _followed(tree: Tree, path: str) -> str | None:
    for _ in range(_MOST_MOVES):
        if path in tree.gone:
            later = tree.moves.get(path)
        else:
            later = tree.disk.history.renamed(path) or _moved_by_hand(tree, path)
        if later is None or tree.exists(later):
            return later
        path = later
    return None


def _moved_by_hand(tree: Tree, path: str) -> str | None:
    """A move that git has not been told of: the one new file with the same content or name."""
    tracked = tree.disk.history.tracked
    if path not in tracked or tree.exists(path):
        return None
    namesakes = tree.derived(by_name).get(os.path.basename(path), [])
    same = tree.derived(_untracked_by_id).get(tracked[path])
    found = same if same and len(same) == 1 else [p for p in namesakes if p not in tracked]
    return found[0] if len(found) == 1 else None


def _untracked_by_id(tree: Tree) -> dict[str, list[str]]:
    import hashlib

    tracked = tree.disk.history.tracked
    algorithm = "sha1" if len(next(iter(tracked.values()))) == 40 else "sha256"
    found: dict[str, list[str]] = {}
    for path in tree.files:
        if path not in tracked and (content := tree.content(path)):
            blob = b"blob %d\0%b" % (len(content), content)
            found.setdefault(hashlib.new(algorithm, blob).hexdigest(), []).append(path)
    return found
