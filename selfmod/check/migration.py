"""Putting flat memory files into date folders."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date

from selfmod.check import boot
from selfmod.check.document import Document
from selfmod.check.history import GitHistory
from selfmod.check.moving import free_name
from selfmod.check.patterns import TODAY, dated
from selfmod.check.repair import Repair
from selfmod.check.roles import Role, role_of
from selfmod.check.spelling import LinkEdit, edited
from selfmod.check.sweeping import swept
from selfmod.check.tree import Tree, folders_above
from selfmod.text import count

_DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_./]?)(\d\d)\2(\d\d)(?!\d)")
_TEMPLATE = re.compile(
    r"(?<![\w-])memory/(?P<before>[\w-]+[-_/])??"
    r"(?P<day>(?i:yyyy-mm-dd)|\$?[{<\[]+[\w -]{1,20}[}>\]]+|\$\(date[^)\n]{0,40}\)|\$[A-Za-z]+|\*)"
    r"(?P<after>[-_][\w{}<>\[\]*-]{1,60})?(?P<suffix>\.(?:md|txt|jsonl?|log))\b"
)


def migrated(tree: Tree, flat: Sequence[str]) -> Repair:
    """`tree.change`, and then the moves of these files."""
    undated = [path for path in flat if not _by_name(path)]
    days = _days(tree, undated) if undated else {}
    moves: dict[str, str] = {}
    taken: set[str] = set()
    for path in flat:
        wanted = _by_name(path) or f"memory/{days[_topic(path)]}/{path.removeprefix('memory/')}"
        if all(tree.is_dir(each) or not tree.exists(each) for each in folders_above(wanted)):
            moves[path] = free_name(tree, wanted, taken)
    folders = {
        topic: f"memory/{day}/{topic.removeprefix('memory/')}"
        for topic, day in days.items()
        if tree.is_dir(topic)
    }
    whole = {
        old: new
        for old, new in folders.items()
        if all(moves.get(path) == new + path[len(old) :] for path in tree.files_under(old))
    }
    note = f"{count(len(undated), 'file')} without a date in the name went by the last change."
    change = Repair({}, {**tree.change.contents, **_templates(tree)}, (note,) if undated else ())
    return swept(Tree(tree.root, change), moves, whole) if moves else change


def _by_name(path: str) -> str | None:
    rest = path.removeprefix("memory/")
    for found in _DATE.finditer(rest):
        with suppress(ValueError):
            day = date(int(found[1]), int(found[3]), int(found[4]))
            after, suffix = posixpath.splitext(f"_{rest[found.end() :]}")
            return f"memory/{day}/{_name(rest[: found.start()], after)}{suffix}"
    return None


def _name(before: str, after: str) -> str:
    parts = filter(None, (part.strip("-_/. ") for part in (before, after)))
    return ("/" if "/" in after else "-").join(parts) or "notes"


def _topic(path: str) -> str:
    return "/".join(path.split("/")[:2])


def _days(tree: Tree, undated: list[str]) -> dict[str, str]:
    """The files of one folder stay together, under the day that the last of them changed."""
    # A clone's files all have the time of the cloning, so git knows better.
    committed = GitHistory(str(tree.root)).days_changed("memory")
    days: dict[str, str] = {}
    for path in undated:
        day = committed.get(path) or str(date.fromtimestamp(os.lstat(tree.root / path).st_mtime))
        days[_topic(path)] = max(day, days.get(_topic(path), ""))
    return days


def _templates(tree: Tree) -> dict[str, bytes]:
    """Instructions that say `memory/YYYY-MM-DD.md` would have flat files made again."""
    contents = {}
    for path in tree.documents:
        document = (
            None if role_of(tree, path) in (Role.JOURNAL, Role.REPORT) else tree.document(path)
        )
        if document and (edits := list(_template_edits(tree, document))):
            contents[path] = edited(document, edits)
    return contents


def _template_edits(tree: Tree, document: Document) -> Iterator[LinkEdit]:
    loading = {step.line for step in boot.steps(tree)} if document.path == boot.LOADER else set()
    for found in _TEMPLATE.finditer(document.text):
        day, before, after = found["day"], found["before"] or "", found["after"] or ""
        if _is_forbidden(document.text, found.start()) or dated(before).startswith(TODAY):
            continue
        if dated(day) == TODAY or "yesterday" in day.lower():
            is_loaded = document.text.count("\n", 0, found.start()) + 1 in loading
            name = _name(before, after) + found["suffix"]
            whole_day = is_loaded and not (before or after)
            yield LinkEdit(*found.span(), f"memory/{day}/{'' if whole_day else name}")
        elif day == "*" and not (before or after):
            yield LinkEdit(*found.span(), f"memory/*/*{found['suffix']}")


def _is_forbidden(text: str, position: int) -> bool:
    """An order never to write such a file is right as it stands."""
    clause = re.split(r"[\n.;] ?", text[max(position - 60, 0) : position].lower())[-1]
    return bool(re.search(r"\b(?:never|not|no|don't|instead of|rather than|flat|old)\b", clause))
