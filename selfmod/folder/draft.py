"""A folder as it would be after some actions, and what they would do to each file."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from selfmod.check.overlay import EntryKind, Overlay, OverlayFile
from selfmod.errors import BadReply
from selfmod.folder.files import (
    MAX_TEXT_BYTES,
    TextFile,
    lost_lines,
    mark_of,
    mark_of_content,
    readable,
)
from selfmod.text import shorten
from selfmod.turn.changes import EFFECTS, Action, FileChange


class Clashes(BadReply):
    """The file is not the one that the action was meant for."""


@dataclass(frozen=True)
class DraftChange:
    """What a draft does to one file. It is new if `before` is empty, and removed if `after` is."""

    before: str
    after: str
    content: bytes | None = None  # None: as it was

    @property
    def paths(self) -> list[str]:
        return list(filter(None, dict.fromkeys((self.before, self.after))))


@dataclass
class FolderDraft:
    """The actions of a turn so far, and the overlay that they make. Nothing is written to disk.

    Unlike a `Tree`, it reads the disk afresh each time, so that it can tell when someone else has
    changed a file. Paths are relative to the root and pass through no link. Methods raise BadReply.
    """

    root: Path
    actions: list[Action] = field(default_factory=list)
    files: Overlay = field(default_factory=Overlay)
    marks: dict[str, str] = field(default_factory=dict)  # of the files on disk, when first touched
    made: set[str] = field(default_factory=set)  # the files that `write` began, and may write again
    undone: tuple[str, int] = "", 0  # the id of a version, and how many actions took it back

    def fork(self) -> "FolderDraft":
        """A draft that starts from this one's files, with no actions yet."""
        return FolderDraft(self.root, [], Overlay(self.files), dict(self.marks))

    def copy(self) -> "FolderDraft":
        return replace(
            self.fork(), actions=[*self.actions], made=set(self.made), undone=self.undone
        )

    @property
    def undoes(self) -> str:
        """The id of a version, if this is that version's undo and nothing more."""
        return self.undone[0] if self.undone[1] == len(self.actions) else ""

    def is_file(self, path: str) -> bool:
        if path in self.files:
            return self.files[path] is not None
        return os.path.islink(self.root / path) or os.path.isfile(self.root / path)

    def is_folder(self, path: str) -> bool:
        if path not in self.files and os.path.isdir(self.root / path):
            return True
        return self.files.has_files_in(path)

    def names_in(self, folder: str) -> list[str]:
        """The names in a folder, sorted. That of a subfolder ends in a slash."""
        found = os.scandir(self.root / folder) if os.path.isdir(self.root / folder) else ()
        on_disk = {
            entry.name: EntryKind.FOLDER if os.path.isdir(entry) else EntryKind.FILE
            for entry in found
        }
        entries = self.files.entries("" if folder == "." else folder, on_disk)
        return sorted(name + "/" * (kind is EntryKind.FOLDER) for name, kind in entries.items())

    def content(self, path: str) -> bytes:
        file = self._file(path)
        return self.on_disk(file.origin) if file.content is None else file.content

    def on_disk(self, path: str) -> bytes:
        if (self.root / path).stat().st_size > MAX_TEXT_BYTES:
            raise BadReply(f"{path} is larger than the limit of {MAX_TEXT_BYTES // 10**6} MB.")
        return (self.root / path).read_bytes()

    def text_file(self, path: str) -> TextFile:
        if (file := TextFile.of(self.content(path))) is None:
            raise BadReply(f"{path} is not text.")
        return file

    def mark(self, path: str) -> str:
        """A fingerprint of the file as the draft has it. Empty if nothing is there."""
        file = self.files.file(path)
        if file is None:
            return ""
        if file.content is not None:
            return mark_of_content(file.content)
        if file.origin not in self.marks:
            self.marks[file.origin] = mark_of(self.root / file.origin)
        return self.marks[file.origin]

    def do(self, action: Action) -> None:
        """Takes a new action, and notes in it which version of the file it is meant for."""
        is_blind = action.verb in ("append", "replace", *EFFECTS)
        self.redo(action if is_blind else replace(action, seen=self.mark(action.arguments[0])))

    def put(self, path: str, content: bytes) -> None:
        """Gives a file exactly these bytes."""
        self.do(Action("put", (path, content.decode("latin-1"))))

    def redo(self, action: Action) -> None:
        """Takes an action that `do` recorded. Raises Clashes if its file has changed since."""
        if action.verb not in EFFECTS:
            self._change(action)
        self.actions.append(action)

    def _change(self, action: Action) -> None:
        path, *words = action.arguments
        self._require_plain(path)
        if self.mark(path) != action.seen and action.verb not in ("append", "replace"):
            raise Clashes(f"Someone else has changed {path} meanwhile.")
        match action.verb:
            case "write":
                self._set(path, self._old_text(path).rewritten(words[0]))
            case "append":
                self._set(path, self._old_text(path).appended(words[0]))
            case "replace":
                self._set(path, _replaced(path, self.text_file(path), *words))
            case "put":
                self._set(path, words[0].encode("latin-1"))
            case "move":
                self._move(path, words[0])
            case "remove":
                self._file(path)
                self.files.remove(path)

    def _file(self, path: str) -> OverlayFile:
        file = self.files.file(path)
        if file is None or not self.is_file(path):
            is_there = self.is_folder(path) or (path not in self.files and self.mark(path))
            raise BadReply(f"{path} is not a plain file." if is_there else f"There is no {path}.")
        return file

    def _old_text(self, path: str) -> TextFile:
        return self.text_file(path) if self.is_file(path) else TextFile()

    def _set(self, path: str, content: bytes) -> None:
        if len(content) > MAX_TEXT_BYTES:
            raise BadReply(f"{path} would pass the limit of {MAX_TEXT_BYTES // 10**6} MB.")
        if is_new := not self.is_file(path):
            self._require_free(path)
        self.files.write(path, content, is_new)

    def _move(self, path: str, target: str) -> None:
        self._file(path)
        self._require_plain(target)
        self._require_free(target)
        self.files.move(path, target)

    def _require_free(self, path: str) -> None:
        if self.is_folder(path):
            raise BadReply(f"{path} is a folder. Give the name of a file in it.")
        if self.mark(path):
            raise Clashes(f"{path} exists already. Choose another name.")
        for above in map(str, PurePosixPath(path).parents):
            if self.is_file(above):
                raise BadReply(f"{above} is a file, so nothing can be put in it.")

    def _require_plain(self, path: str) -> None:
        """A link may have appeared since the action was permitted."""
        folder = os.path.dirname(os.path.normpath(self.root / path))
        if os.path.realpath(folder) != folder:
            raise Clashes(f"The way to {path} now passes through a link.")

    def changes(self) -> list[DraftChange]:
        """What differs from the disk. Actions that cancel each other leave nothing here."""
        present = [
            DraftChange(file.origin, path, file.content)
            for path, file in self.files.items()
            if file
        ]
        left = {path for path in self.files if self.marks.get(path)}
        left -= {file.before for file in present}
        changes = []
        for file in present:
            if not file.before and file.after in left:  # removed and written anew
                left.remove(file.after)
                file = replace(file, before=file.after)
            if file.before and self.marks[file.before] == self.mark(file.after):
                file = replace(file, content=None)
            if file.before != file.after or file.content is not None:
                changes.append(file)
        return changes + [DraftChange(path, "") for path in sorted(left)]

    def net_overlay(self) -> Overlay:
        """An overlay of `changes` alone, so that a check sees no file that came and went."""
        changes = self.changes()
        vacated = {change.before: None for change in changes if change.before}
        filled = {
            change.after: OverlayFile(change.before, change.content)
            for change in changes
            if change.after
        }
        return Overlay({**vacated, **filled})

    @property
    def overwritten(self) -> set[str]:
        """The files that lose lines to a `write`, as against a `replace`."""
        written: set[str] = set()
        for action in self.actions:
            if action.verb == "write":
                written.add(action.arguments[0])
            elif action.verb == "move" and action.arguments[0] in written:
                written.add(action.arguments[1])
        return {
            change.after
            for change in self.changes()
            if change.after in written and change.before and change.content is not None
            if lost_lines(readable(self.on_disk(change.before)), readable(change.content))
        }

    @property
    def effects(self) -> list[Action]:
        return [action for action in self.actions if action.verb in EFFECTS]


def _replaced(path: str, file: TextFile, old: str, new: str) -> bytes:
    old = old.replace("\r\n", "\n")
    times = file.text.count(old) if old else 0
    if times == 0:
        raise BadReply(
            f"{path} does not hold {shorten(old, 80)!r}. Copy the text exactly from this:\n"
            f"{shorten(file.text, 1_500)}"
        )
    if times > 1:
        raise BadReply(f"{path} holds {shorten(old, 80)!r} {times} times. Give more of the text.")
    return file.replaced(old, new)


def compare(draft: FolderDraft, change: DraftChange) -> FileChange:
    """The change as a person is shown it, with the old and the new text."""
    before, after = change.before, change.after
    if after and change.content is None:
        return FileChange(before, after)
    size = (draft.root / before).lstat().st_size if before else 0
    if size > MAX_TEXT_BYTES or (size and (draft.root / before).is_symlink()):
        return FileChange(before, after, f"({size:,} bytes)", readable(change.content))
    old = draft.on_disk(before) if size else b""
    return FileChange(before, after, readable(old), readable(change.content))


def loses_much(change: FileChange) -> bool:
    """Whether it loses many lines, or most of a file that is not tiny. A corrected line counts."""
    lost = len(lost_lines(change.old, change.new))
    return lost >= 100 or (lost >= 5 and 2 * lost > len(lost_lines(change.old, "")))
