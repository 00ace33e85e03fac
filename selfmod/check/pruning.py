"""Archiving the instructions that nothing reaches."""

import posixpath
from dataclasses import replace
from pathlib import Path

from selfmod.check.moving import free_name
from selfmod.check.reach import unreachable
from selfmod.check.repair import Repair
from selfmod.check.run import findings
from selfmod.check.sweeping import swept
from selfmod.check.tree import ARCHIVE, Tree, folders_above
from selfmod.errors import SetupError


def pruning(root: Path) -> Repair:
    tree = Tree(root)
    reported = {each.path for each in findings(tree) if each.rule == "unreachable"}
    unused = {path for path in unreachable(tree) if path in reported}
    notes = []
    for path in sorted(unused, key=len, reverse=True):
        if _is_needed_by_its_folder(tree, path, unused):
            unused.remove(path)
            folder = posixpath.dirname(path)
            notes.append(
                f"{path} stays, as other files in its folder do. "
                f"To archive them all: selfmod folder mv {folder} {ARCHIVE}/{folder}"
            )
    if not unused:
        return Repair(notes=tuple(notes))
    moves: dict[str, str] = {}
    taken: set[str] = set()
    for path in sorted(unused):
        _require_room(tree, f"{ARCHIVE}/{path}")
        moves[path] = free_name(tree, f"{ARCHIVE}/{path}", taken)
    after = Tree(root, Repair(moves))
    emptied = {each for path in moves for each in folders_above(path) if not after.exists(each)}
    repair = swept(tree, moves, {folder: f"{ARCHIVE}/{folder}" for folder in emptied})
    return replace(repair, notes=(*notes, *repair.notes))


def _is_needed_by_its_folder(tree: Tree, path: str, unused: set[str]) -> bool:
    folder, name = posixpath.split(path)
    if not (tree.has_layout and path.startswith("operations/") and name == "README.md"):
        return False
    return any(each not in unused and "/." not in each for each in tree.files_under(folder))


def _require_room(tree: Tree, path: str) -> None:
    for folder in filter(None, folders_above(path)):
        if tree.disk.entry(folder) and (
            not tree.is_dir(folder) or tree.disk.real(folder) != folder
        ):
            raise SetupError(f"{folder} is not a plain folder, so nothing can be archived in it.")
