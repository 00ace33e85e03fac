"""What became of a file that a reference still names."""

import os
from typing import NamedTuple

from selfmod.check.references import Reference
from selfmod.check.resolve import by_name, readings
from selfmod.check.tree import Tree, folders_above

_SAMPLE = 20  # of a folder's files, to see where the folder went
_MOST_MOVES = 20


class Fate(NamedTuple):
    was: str
    now: str | None  # None if it was deleted


def fate(tree: Tree, source: str, reference: Reference) -> Fate | None:
    """For a reference that does not resolve. None if its target is not known to have existed."""
    paths = [reading.path for reading in readings(source, reference)]
    for former in (taken_by_change, _known_to_git):
        for path in paths:
            if files := tree.derived(former).get(path):
                return Fate(path, _new_place(tree, path, files))
    return None


def moved_to(tree: Tree, source: str, reference: Reference) -> str | None:
    found = fate(tree, source, reference)
    return found.now if found else None


def is_taken_by_change(tree: Tree, source: str, reference: Reference) -> bool:
    return any(each.path in tree.derived(taken_by_change) for each in readings(source, reference))


def taken_by_change(tree: Tree) -> dict[str, list[str]]:
    return _with_folders(sorted(tree.gone))


def _known_to_git(tree: Tree) -> dict[str, list[str]]:
    history = tree.disk.history
    lost = (path for path in history.tracked if not tree.exists(path))
    return _with_folders([*(p for p in lost if p not in history.elsewhere), *history.deleted])


def _with_folders(files: list[str]) -> dict[str, list[str]]:
    held: dict[str, list[str]] = {}
    for file in files:
        for path in (file, *folders_above(file)):
            held.setdefault(path, []).append(file)
    return held


def _new_place(tree: Tree, path: str, files: list[str]) -> str | None:
    if path in files:
        return _followed(tree, path)
    places = set()
    for file in files[:_SAMPLE]:
        now, rest = _followed(tree, file), file[len(path) :]
        if now and now.endswith(rest):
            places.add(now.removesuffix(rest))
    return places.pop() if len(places) == 1 else None


def _followed(tree: Tree, path: str) -> str | None:
    for _ in range(_MOST_MOVES):
        if path in tree.gone:
            later = tree.change.moves.get(path)
        else:
            later = tree.disk.history.renamed(path) or _moved_by_hand(tree, path)
        if later is None or tree.exists(later):
            return later
        path = later
    return None


def _moved_by_hand(tree: Tree, path: str) -> str | None:
    """git has not been told yet. The one new file with the same content, or else the same name."""
    tracked = tree.disk.history.tracked
    if path not in tracked:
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
