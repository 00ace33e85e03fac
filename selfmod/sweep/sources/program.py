"""`program:PROGRAM:LIST`. An entry is an item, and closing removes it, as a commit."""

import json
import re
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

from selfmod.errors import SelfmodError, explain
from selfmod.program import candidate
from selfmod.program.reminders import DataRecord
from selfmod.program.runner import Run, Runner
from selfmod.program.subject import StoredProgram
from selfmod.program.version import LoadedVersion
from selfmod.source.edit.layout import is_local_only
from selfmod.source.merge.programs import comments_on_items
from selfmod.source.values import Value, show
from selfmod.sweep.sources.interface import Item, Listed, Listing, SourceDown, digest
from selfmod.text import one_line, shorten
from selfmod.turn.approval import Policy, settle
from selfmod.turn.events import follow
from selfmod.turn.proposal import Origin


class ProgramSource:
    """The entries of the list `name` in a Python program."""

    def __init__(self, path: Path, name: str) -> None:
        self._path, self._name = path, name

    def reader(self) -> "_ProgramReader":
        return _ProgramReader(self._path, self._name)

    def writer(self) -> "_ProgramWriter":
        return _ProgramWriter(self._path, self._name)


def _entries(version: LoadedVersion, name: str) -> tuple[Value, ...]:
    if version.language:
        raise SourceDown("Only a Python program's list can be swept.")
    lists = [key for key, value in version.data.items() if value.kind == "list"]
    if name not in lists:
        raise SourceDown(f"The program has no list `{name}`. It has {', '.join(lists) or 'none'}.")
    return version.data[name].items


def _id(entry: Value) -> str:
    """A digest of its content, so equal entries are one item and an edited one is a new item."""
    return digest(entry)[:10]


class _ProgramReader:
    def __init__(self, path: Path, name: str) -> None:
        self._path, self._name, self._lock = path, name, threading.Lock()
        self._content: bytes | None = None
        self._items: dict[str, Item] = {}
        self._is_marked = False

    def _now(self) -> dict[str, Item]:
        with self._lock:
            try:
                if (content := self._path.read_bytes()) != self._content:
                    self._items, self._content = self._read(content), content
            except (SelfmodError, OSError) as error:
                raise SourceDown(f"{self._path} cannot be swept. {explain(error)}") from error
            return self._items

    def _read(self, content: bytes) -> dict[str, Item]:
        version, changed = Runner(self._path).load(content), self._path.stat().st_mtime
        same: dict[str, list[Value]] = {}
        for entry in _entries(version, self._name):
            if not DataRecord.of(entry).is_done:
                same.setdefault(_id(entry), []).append(entry)
        items, self._is_marked = {}, is_local_only(version.outline)
        literal = version.outline.text[slice(*version.outline.data[self._name].value)]
        comments = comments_on_items((literal, version.data[self._name]))
        for key, entries in same.items():
            comment = comments.get(entries[0], "").strip()
            text = entries[0].text if entries[0].kind == "str" else show(entries[0])
            title = shorten(one_line(text), 200)
            twins = f"It stands for {len(entries)} equal entries, and proof may cover only one."
            items[key] = Item(
                key,
                title,
                f"{text * (text != title)}\n{comment}".strip(),
                key,
                changed,
                changed,
                kind=f"entry of `{self._name}` in {self._path.name}",
                revision=json.dumps(entries),
                is_locked=bool(comment),  # reopening would not bring that back
                is_local_only=self._is_marked,
                obstacle=twins if len(entries) > 1 else "",
            )
        return items

    def listing(self) -> Listing:
        try:
            items = self._now().values()
        except SourceDown as error:
            return Listing({}, str(error))
        return Listing(
            {
                item.id: Listed(item.id, item.title, item.id, item.created, item.updated)
                for item in items
            }
        )

    def fetch(self, item: str) -> Item | None:
        """An entry that has left the list, or is marked done, is closed."""
        items = self._now()
        gone = Item(item, "", "", "", 0, 0, "closed", is_local_only=self._is_marked)
        return items.get(item, gone if re.fullmatch("[0-9a-f]{10}", item) else None)

    def reopened_since(self, item: str, moment: float) -> bool:
        return False


class _ProgramWriter:
    def __init__(self, path: Path, name: str) -> None:
        self._program, self._name = StoredProgram(path), name

    def comment(self, item: Item, text: str, may_add: bool = True) -> None:
        """The reason goes in the commit instead."""

    def close(self, item: Item, reason: str) -> str:
        with self._program.locked():
            entries = _entries(self._program.current(), self._name)
            kept = tuple(entry for entry in entries if _id(entry) != item.id)
            if len(entries) - len(kept) > 1:
                raise SelfmodError("An equal entry was added just as it was being closed.")
            self._save(kept, f"Sweep: close {item.title}", reason)
        return item.revision

    def reopen(self, item: str, kept: str) -> None:
        with self._program.locked():
            entries = _entries(self._program.current(), self._name)
            if missing := json.loads(kept)[[*map(_id, entries)].count(item) :]:
                self._save((*entries, *map(_value, missing)), f"Sweep: reopen {item}", "")

    def _save(self, entries: tuple[Value, ...], request: str, note: str) -> None:
        program, base = self._program, self._program.current()
        data = base.data | {self._name: Value("list", "", entries)}
        version = candidate.written_back(program.runner.load, base, Run(data=data))
        proposal = replace(program.becoming(version, Origin(request)), notes=(note,) * bool(note))
        if proposal.needs - {"loss"}:
            raise SelfmodError(f"The program would not allow it: {'; '.join(proposal.summary())}")
        follow(settle(program, proposal, Policy(True, frozenset({"loss"}))))


def _value(stored: list[Any]) -> Value:
    kind, text, items, keys = stored
    return Value(kind, text, tuple(map(_value, items)), tuple(map(_value, keys)))
