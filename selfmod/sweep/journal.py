"""What was done to the source, written down before and after. One JSON object to a line."""

import json
import os
import time
from pathlib import Path
from typing import Literal

import msgspec

from selfmod.errors import SetupError

NAME = "journal.jsonl"
FORMAT = 1


class JournalEntry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One step of an item's close. `dropped` is a close that was begun and given up."""

    item: str
    step: Literal["begun", "closed", "dropped", "reopened"]
    leans_on: list[str] = msgspec.field(default_factory=list)
    kept: str = ""  # what reopening needs
    time: float = msgspec.field(default_factory=time.time)


class Journal:
    """The journal as it was when it was opened, and since. `latest` has each item's last entry."""

    def __init__(self, root: Path) -> None:
        self._path = root / NAME
        content = self._path.read_bytes() if self._path.exists() else b""
        last = content.rpartition(b"\n")[2]
        content = content.removesuffix(last) if _is_torn(last) else content
        self._whole, self._lacks_newline = len(content), content[-1:] not in (b"", b"\n")
        lines = content.splitlines()
        self._entries = [self._decode(line, at) for at, line in enumerate(lines, 1) if line.strip()]
        self.latest = {entry.item: entry for entry in self._entries}

    def _decode(self, line: bytes, number: int) -> JournalEntry:
        try:
            fields = json.loads(line)
            if fields.pop("format") > FORMAT:
                raise SetupError(f"{self._path} was written by a newer selfmod. Upgrade selfmod.")
            # A person may have left the ids in a record unquoted.
            fields["leans_on"] = list(map(str, fields.get("leans_on", ())))
            return msgspec.convert(fields, JournalEntry)
        except (msgspec.ValidationError, ValueError, TypeError, KeyError, AttributeError) as error:
            raise SetupError(f"Line {number} of {self._path} is damaged. Restore it.") from error

    def add(self, entry: JournalEntry) -> None:
        """Append it durably, in place of any line that a crash left torn."""
        fields = {"format": FORMAT, **msgspec.to_builtins(entry)}
        line = "\n" * self._lacks_newline + json.dumps(fields) + "\n"
        with self._path.open("ab") as file:
            file.truncate(self._whole)
            self._whole += file.write(line.encode())
            self._lacks_newline = False
            file.flush()
            os.fsync(file.fileno())
        self._entries.append(entry)
        self.latest[entry.item] = entry

    def standing(self) -> dict[str, JournalEntry]:
        """The closes that have been made, or may have been."""
        return {
            item: entry for item, entry in self.latest.items() if entry.step in ("begun", "closed")
        }

    def closes_in_a_day(self) -> int:
        since = time.time() - 86_400
        return sum(entry.step == "closed" and entry.time > since for entry in self._entries)


def _is_torn(line: bytes) -> bool:
    """Whether a crash left only a part of it. An editor may leave a whole one with no newline."""
    try:
        json.loads(line)
    except ValueError:
        return True
    return False
