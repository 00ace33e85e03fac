"""Moving a file or a folder, with every reference to it."""

import os
import posixpath
from dataclasses import replace
from pathlib import Path

from selfmod.check.disk import EntryKind
from selfmod.check.repair import Repair
from selfmod.check.sweeping import swept
from selfmod.check.tree import Tree, folders_above, join
from selfmod.errors import SetupError

_PRIVATE = ".git", ".selfmod"


def moving(root: Path, source: str, target: str) -> Repair:
    """As with `mv`, a target that is a folder, or ends in a slash, is what the source goes into."""
    tree = Tree(root)
    old, new = _inside(tree, source), _inside(tree, target)
    entry = tree.disk.entry(old)
    if not old:
        raise SetupError(f"{source} is the folder itself. Name something in it.")
    if entry is None:
        raise SetupError(f"There is no {source} in {root}.")
    if tree.is_dir(new) or (target.endswith("/") and entry is not EntryKind.FOLDER):
        new = _inside(tree, join(new, posixpath.basename(old)))
    _require_free(tree, old, new)
    if entry is not EntryKind.FOLDER:
        return swept(tree, {_ordinary(old, entry): new}, {}, with_baseline=True)
    files = [_ordinary(*each) for each in sorted(tree.walk(old))]
    if not files:
        raise SetupError(f"{old} holds no files, so there is nothing to move.")
    left = _left_behind(tree, old, files)
    repair = swept(
        tree, {path: new + path[len(old) :] for path in files}, {old: new}, with_baseline=True
    )
    return replace(repair, notes=(*repair.notes, *left))


def _inside(tree: Tree, given: str) -> str:
    """Links are followed up to the last name, so that a link itself can be moved."""
    if not given or "\0" in given:
        raise SetupError("Give a path to move, and a path to move it to.")
    folder, name = os.path.split(os.path.normpath(os.path.join(tree.disk.root, given)))
    whole = Path(os.path.realpath(folder), name)
    if not whole.is_relative_to(tree.disk.root):
        raise SetupError(f"{given} is outside {tree.root}. Only what is inside can be moved.")
    parts = whole.relative_to(tree.disk.root).parts
    for part in parts:
        if part.lower() in _PRIVATE:
            raise SetupError(f"Nothing is moved into or out of {part}.")
    return "/".join(parts)


def _require_free(tree: Tree, old: str, new: str) -> None:
    if new == old:
        raise SetupError(f"{old} is already there.")
    if new.startswith(f"{old}/"):
        raise SetupError(f"{old} cannot be moved into itself.")
    if tree.disk.entry(new):
        raise SetupError(f"{new} already exists. Choose another name, or move that first.")
    for folder in folders_above(new):
        if tree.disk.entry(folder) and not tree.is_dir(folder):
            raise SetupError(f"{folder} is a file, so nothing can go into it.")


def _ordinary(path: str, entry: EntryKind) -> str:
    if entry is EntryKind.SPECIAL:
        raise SetupError(f"{path} is not an ordinary file. Move it by hand.")
    return path


def _left_behind(tree: Tree, top: str, files: list[str]) -> list[str]:
    """Such as node_modules, and empty folders."""
    moved = {*files, *(folder for path in files for folder in folders_above(path))}
    folders = sorted(each for each in moved - {*files} if f"{each}/".startswith(f"{top}/"))
    left = [join(each, name) for each in folders for name in tree.entries(each)]
    for path in left:
        if path.endswith("/.git"):
            raise SetupError(f"{posixpath.dirname(path)} is a git repository. Move it by hand.")
    return [f"{path} stays where it is." for path in left if path not in moved]


def free_name(tree: Tree, wanted: str, taken: set[str]) -> str:
    """`wanted`, or else with -2, -3 and so on. It is added to `taken`."""
    stem, suffix = posixpath.splitext(wanted)
    path, number = wanted, 1
    while path.lower() in taken or tree.disk.entry(path):
        number += 1
        path = f"{stem}-{number}{suffix}"
    taken.add(path.lower())
    return path
