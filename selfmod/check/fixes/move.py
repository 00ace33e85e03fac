"""Moving files with every reference to them: on request, into date folders, or into the archive."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from selfmod.check import boot_order
from selfmod.check.fixes.link_style import LinkEdit, edited
from selfmod.check.fixes.rewrite_links import with_links_mended
from selfmod.check.links.roles import Role, role_of
from selfmod.check.markdown.document import Document
from selfmod.check.overlay import EntryKind
from selfmod.check.paths import TODAY, dated, folders_above, join
from selfmod.check.rules.reach import unreachable
from selfmod.check.rules.stores import is_flat, named_day
from selfmod.check.run import findings
from selfmod.check.tree import ARCHIVE, Repair, Tree
from selfmod.errors import SetupError
from selfmod.paths import real_path
from selfmod.text import count

_PRIVATE = ".git", ".selfmod"
_TEMPLATE = re.compile(
    r"(?<![\w-])memory/(?P<before>[\w-]+[-_/])??"
    r"(?P<day>(?i:yyyy-mm-dd)|\$?[{<\[]+[\w -]{1,20}[}>\]]+|\$\(date[^)\n]{0,40}\)|\$[A-Za-z]+|\*)"
    r"(?P<after>[-_][\w{}<>\[\]*-]{1,60})?(?P<suffix>\.(?:md|txt|jsonl?|log))\b"
)


def moving(root: Path, source: str, target: str) -> Repair:
    """The repair that moves a file or a folder, with every reference to it.

    As with `mv`, a target that is a folder, or ends in a slash, is what the source goes into.
    """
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
        return with_links_mended(tree, {_ordinary(old, entry): new}, {}, with_baseline=True)
    files = [_ordinary(path, kind) for path, kind in sorted(tree.walk(old))]
    if not files:
        raise SetupError(f"{old} holds no files, so there is nothing to move.")
    left = _left_behind(tree, old, files)
    repair = with_links_mended(
        tree, {path: new + path[len(old) :] for path in files}, {old: new}, with_baseline=True
    )
    return replace(repair, notes=(*repair.notes, *left))


def pruning(root: Path) -> Repair:
    """The repair that archives the instructions that no route reaches."""
    tree = Tree(root)
    reported = {finding.path for finding in findings(tree) if finding.rule == "unreachable"}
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
        moves[path] = _free_name(tree, f"{ARCHIVE}/{path}", taken)
    after = Tree(root, Repair(moves).overlay())
    emptied = {
        folder for path in moves for folder in folders_above(path) if not after.exists(folder)
    }
    repair = with_links_mended(tree, moves, {folder: f"{ARCHIVE}/{folder}" for folder in emptied})
    return replace(repair, notes=(*notes, *repair.notes))


def into_date_folders(tree: Tree, flat: Sequence[str]) -> Repair:
    """What the tree's overlay writes, and then the moves of the dated files into date folders.

    A file with no date in its name may be in daily use, so it stays.
    """
    moves: dict[str, str] = {}
    taken: set[str] = set()
    for path in flat:
        wanted = _by_name(path)
        if wanted and all(tree.is_dir(up) or not tree.exists(up) for up in folders_above(wanted)):
            moves[path] = _free_name(tree, wanted, taken)
    staying = [path for path in tree.files_under("memory") if is_flat(path) and path not in moves]
    repair = Repair(contents=tree.overlay.contents() | _templates(tree, with_globs=not staying))
    if moves:
        repair = with_links_mended(Tree(tree.root, repair.overlay()), moves, {})
    if undated := sum(not named_day(path) for path in flat):
        note = f"Left in memory/, with no date in the name: {count(undated, 'file')}."
        return replace(repair, notes=(note, *repair.notes))
    return repair


def _inside(tree: Tree, given: str) -> str:
    """The path from the root. Its last name is not followed, so that a link itself can move."""
    if not given or "\0" in given:
        raise SetupError("Give a path to move, and a path to move it to.")
    folder, name = os.path.split(os.path.normpath(os.path.join(tree.disk.root, given)))
    whole = real_path(folder) / name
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
    """A note for each thing that stays in the folder, such as node_modules or an empty folder."""
    moved = {*files, *(folder for path in files for folder in folders_above(path))}
    folders = sorted(folder for folder in moved - {*files} if f"{folder}/".startswith(f"{top}/"))
    left = [join(folder, name) for folder in folders for name in tree.entries(folder)]
    for path in left:
        if path.endswith("/.git"):
            raise SetupError(f"{posixpath.dirname(path)} is a git repository. Move it by hand.")
    return [f"{path} stays where it is." for path in left if path not in moved]


def _free_name(tree: Tree, wanted: str, taken: set[str]) -> str:
    """`wanted`, or else with -2, -3 and so on. It is added to `taken`."""
    stem, suffix = posixpath.splitext(wanted)
    path, number = wanted, 1
    while path.lower() in taken or tree.disk.entry(path):
        number += 1
        path = f"{stem}-{number}{suffix}"
    taken.add(path.lower())
    return path


def _by_name(path: str) -> str | None:
    rest = path.removeprefix("memory/")
    if not (named := named_day(rest)):
        return None
    day, found = named
    after, suffix = posixpath.splitext(f"_{rest[found.end() :]}")
    return f"memory/{day}/{_name(rest[: found.start()], after)}{suffix}"


def _name(before: str, after: str) -> str:
    parts = filter(None, (part.strip("-_/. ") for part in (before, after)))
    return ("/" if "/" in after else "-").join(parts) or "notes"


def _templates(tree: Tree, with_globs: bool) -> dict[str, bytes]:
    """Mends instructions that say `memory/YYYY-MM-DD.md`, which would make flat files again.

    `memory/*.md` is mended only `with_globs`, since it would no longer match a file that stays.
    """
    contents = {}
    for path in tree.documents:
        document = (
            None if role_of(tree, path) in (Role.JOURNAL, Role.REPORT) else tree.document(path)
        )
        if document and (edits := list(_template_edits(tree, document, with_globs))):
            contents[path] = edited(document, edits)
    return contents


def _template_edits(tree: Tree, document: Document, with_globs: bool) -> Iterator[LinkEdit]:
    loading = (
        {step.line for step in boot_order.steps(tree)}
        if document.path == boot_order.LOADER
        else set()
    )
    for found in _TEMPLATE.finditer(document.text):
        day, before, after = found["day"], found["before"] or "", found["after"] or ""
        if _is_forbidden(document.text, found.start()) or dated(before).startswith(TODAY):
            continue
        if dated(day) == TODAY or "yesterday" in day.lower():
            is_loaded = document.text.count("\n", 0, found.start()) + 1 in loading
            name = _name(before, after) + found["suffix"]
            whole_day = is_loaded and not (before or after)
            yield LinkEdit(*found.span(), f"memory/{day}/{'' if whole_day else name}")
        elif day == "*" and with_globs and not (before or after):
            yield LinkEdit(*found.span(), f"memory/*/*{found['suffix']}")


def _is_forbidden(text: str, position: int) -> bool:
    """Whether it is in an order never to write such a file, which is right as it stands."""
    clause = re.split(r"[\n.;] ?", text[max(position - 60, 0) : position].lower())[-1]
    return bool(re.search(r"\b(?:never|not|no|don't|instead of|rather than|flat|old)\b", clause))


def _is_needed_by_its_folder(tree: Tree, path: str, unused: set[str]) -> bool:
    folder, name = posixpath.split(path)
    if not (tree.has_layout and path.startswith("operations/") and name == "README.md"):
        return False
    return any(file not in unused and "/." not in file for file in tree.files_under(folder))


def _require_room(tree: Tree, path: str) -> None:
    for folder in filter(None, folders_above(path)):
        if tree.disk.entry(folder) and (
            not tree.is_dir(folder) or tree.disk.real(folder) != folder
        ):
            raise SetupError(f"{folder} is not a plain folder, so nothing can be archived in it.")
