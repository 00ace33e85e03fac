"""What a draft would really do to each file."""

from selfmod.folder.draft import DraftFile, FolderDraft
from selfmod.folder.textfile import MAX_TEXT_BYTES, lost_lines, readable
from selfmod.turn.changes import FileChange


def compare(draft: FolderDraft, change: DraftFile) -> FileChange:
    before, after = change.before, change.after
    if after and change.content is None:
        return FileChange(before, after)
    size = (draft.root / before).lstat().st_size if before else 0
    if size > MAX_TEXT_BYTES or (size and (draft.root / before).is_symlink()):
        return FileChange(before, after, f"({size:,} bytes)", readable(change.content))
    old = draft.on_disk(before) if size else b""
    return FileChange(before, after, readable(old), readable(change.content))


def loses_much(change: FileChange) -> bool:
    """Most of a file that is more than a jotting. A line that was only corrected counts too."""
    lost = len(lost_lines(change.old, change.new))
    return lost >= 100 or (lost >= 5 and 2 * lost > len(lost_lines(change.old, "")))
