"""What a draft would really change, in lines for a person."""

from collections.abc import Iterator
from dataclasses import dataclass

from selfmod.folder.draft import Change, Draft
from selfmod.folder.textfile import MAX_TEXT_BYTES, lost_lines, readable
from selfmod.source.linediff import unified
from selfmod.text import count

_SHOWN_LINES = 12


@dataclass(frozen=True)
class Comparison:
    change: Change
    old: str = ""
    new: str = ""

    @classmethod
    def of(cls, draft: Draft, change: Change) -> "Comparison":
        if change.after and change.content is None:
            return cls(change)
        size = (draft.root / change.before).lstat().st_size if change.before else 0
        if size > MAX_TEXT_BYTES or (size and (draft.root / change.before).is_symlink()):
            return cls(change, f"({size:,} bytes)", readable(change.content))
        old = draft.on_disk(change.before) if size else b""
        return cls(change, readable(old), readable(change.content))

    @property
    def title(self) -> str:
        before, after = self.change.before, self.change.after
        if before and after:
            return f"~ {before}" if before == after else f"~ {before} moves to {after}"
        return f"+ {after}" if after else f"- {before}"

    def lines(self, in_full: bool) -> Iterator[str]:
        yield self.title
        hunks = (line for line in unified(self.old, self.new) if line[0] in "+-")
        differing = [f"{line[0]}   {line[1:]}" for line in hunks if line[1:].strip()]
        shown = differing if in_full else differing[:_SHOWN_LINES]
        yield from shown
        if rest := differing[len(shown) :]:
            removed = sum(line[0] == "-" for line in rest)
            yield f"    and {count(len(rest) - removed, 'line')} more added, {removed:,} removed"

    def diff(self) -> Iterator[str]:
        yield f"--- {self.change.before or '(nothing)'}"
        yield f"+++ {self.change.after or '(nothing)'}"
        yield from unified(self.old, self.new)

    @property
    def loses_much(self) -> bool:
        """Most of a file that is more than a jotting. A line that was only corrected counts too."""
        lost = len(lost_lines(self.old, self.new))
        return lost >= 100 or (lost >= 5 and 2 * lost > len(lost_lines(self.old, "")))
