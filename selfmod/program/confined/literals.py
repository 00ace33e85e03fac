"""Large literals in the sandbox: evaluating their chunks, and finding which of those a run kept.

The program's text has a call to `evaluate` where each large literal stood.
"""

import json
import marshal
import os
import sys
from collections.abc import Iterator
from functools import cache
from itertools import chain
from operator import is_
from typing import Any, NamedTuple, NoReturn

from selfmod.program.confined.job import CHUNKS_FILE, MODULE, Report, SandboxJob
from selfmod.program.confined.wire import encode, held_by
from selfmod.source.limits import MAX_NESTING, MAX_NEW_VALUES

Piece = int | list[Any] | dict[Any, Any]  # the number of a chunk that is unchanged, or other items
_Level = tuple[list[object], list[object]]  # objects, and the types and sizes of what holds them


class _Snapshot(NamedTuple):
    """A chunk as it was evaluated: its entries, and every object inside them."""

    entries: list[object]
    levels: list[_Level]

    def stands_at(self, entries: list[object], at: int) -> bool:
        """Whether these very objects are there. Equal ones would not do, since 1 equals True."""
        levels = _levels(entries[at : at + len(self.entries)])
        for objects, shape in self.levels:
            now, shape_now = next(levels, ([], []))
            if shape_now != shape or not all(map(is_, objects, now)):
                return False
        return True


class LargeLiterals:
    """The large literals of one job."""

    def __init__(self, job: SandboxJob, report: Report) -> None:
        self._job, self._report = job, report
        self._reported = dict(job.large)
        self.unloaded = {name: _unloaded(bracket) for name, bracket in job.unloaded}
        self._snapshots: dict[str, tuple[type, list[_Snapshot]]] = {}
        if job.large:
            with open(CHUNKS_FILE, "rb") as file:
                self._bytecode: dict[str, list[bytes]] = marshal.loads(file.read())

    def evaluate(self, name: str) -> object:
        """The value of the name's literal. Its chunks' values are reported as the job asks."""
        namespace, bytecode = sys._getframe(1).f_globals, self._bytecode[name]
        if name in self.unloaded:
            for at in self._reported[name]:
                self._report_chunk(name, at, eval(marshal.loads(bytecode[at]), namespace))
            return self.unloaded[name]
        parts = [eval(marshal.loads(code), namespace) for code in bytecode]
        for at in self._reported[name]:
            self._report_chunk(name, at, parts[at])
        if not self._job.is_look:
            snapshots = [_Snapshot(found, list(_levels(found))) for found in map(_entries, parts)]
            self._snapshots[name] = type(parts[0]), snapshots
        if type(parts[0]) is dict:
            return dict(chain.from_iterable(map(dict.items, parts)))
        return list(chain.from_iterable(parts))

    def _report_chunk(self, name: str, at: int, value: object) -> None:
        self._report(f"chunk/{name}/{at}", encode(value, MODULE))

    def require_unaltered(self, namespace: dict[str, Any]) -> None:
        """End the run if loading has changed a large literal's value."""
        self.require_unused(namespace)
        for name, (_, snapshots) in self._snapshots.items():
            filled = [at for at, snapshot in enumerate(snapshots) if snapshot.entries]
            if self.pieces(name, namespace.get(name)) != filled:
                give_up()

    def require_unused(self, namespace: dict[str, Any]) -> None:
        """End the run if a name that was not loaded has been deleted or bound anew."""
        if any(namespace.get(name) is not held for name, held in self.unloaded.items()):
            give_up()

    def pieces(self, name: str, value: Any) -> list[Piece] | None:
        """The value as chunks of the name's literal and other items. None if that cannot serve."""
        kind, snapshots = self._snapshots.get(name, (None, []))
        if kind is None or type(value) is not kind:
            return None
        entries, pieces = _entries(value), list[Piece]()
        if len(entries) > 2 * MAX_NEW_VALUES + sum(len(old.entries) for old in snapshots):
            return None  # it will be refused, and this would take long
        waiting: dict[int, list[int]] = {}  # the chunks that start with each object, the first last
        for number in reversed(range(len(snapshots))):
            if snapshots[number].entries:
                waiting.setdefault(id(snapshots[number].entries[0]), []).append(number)
        at = done = 0
        while at < len(entries):
            numbers = waiting.get(id(entries[at]))
            if numbers and snapshots[number := numbers.pop()].stands_at(entries, at):
                pieces += [*_collected(kind, entries[done:at]), number]
                at = done = at + len(snapshots[number].entries)
            else:
                at += 2 if kind is dict else 1
        return pieces + _collected(kind, entries[done:])

    def values_left_out(self, name: str, pieces: list[Piece]) -> int:
        """About how many values the name's literal has in chunks that are not among the pieces."""
        kept = {piece for piece in pieces if isinstance(piece, int)}
        _, snapshots = self._snapshots.get(name, (None, []))
        gone = (snapshot for number, snapshot in enumerate(snapshots) if number not in kept)
        return sum(len(objects) for snapshot in gone for objects, _ in snapshot.levels)


def pieces_wire(pieces: list[Piece]) -> str:
    """The pieces, each after a tab, which JSON never holds raw."""
    return "".join(
        f"\t{json.dumps(piece) if isinstance(piece, int) else encode(piece, MODULE)}"
        for piece in pieces
    )


def _entries(value: Any) -> list[object]:
    """A list's items, or a dict's keys and values in turns."""
    return list(chain.from_iterable(value.items())) if type(value) is dict else value


def _collected(kind: type, entries: list[object]) -> list[Piece]:
    if not entries:
        return []
    return [dict(zip(entries[::2], entries[1::2], strict=True)) if kind is dict else entries]


def _levels(objects: list[Any]) -> Iterator[_Level]:
    """These objects, then those that they hold, and so on, with no Python call for each."""
    shape: list[object] = [len(objects)]
    for _ in range(MAX_NESTING + 1):
        yield objects, shape
        kinds, inner, shape = set(map(type, objects)), list[Any](), []
        for kind in filter(holds_others, kinds):
            holders: list[Any] = objects
            if len(kinds) > 1:
                holders = [holder for holder in objects if type(holder) is kind]
            is_record = hasattr(kind, "__dataclass_fields__") and not issubclass(kind, tuple)
            holders = list(map(held_by, holders)) if is_record else holders
            shape += [kind, *map(len, holders)]
            inner += chain.from_iterable(holders)
            if is_record or issubclass(kind, dict):
                inner += chain.from_iterable(map(dict.values, holders))
        if not shape:
            return
        objects = inner


@cache
def holds_others(kind: type) -> bool:
    """Whether it is a collection or a record."""
    is_collection = issubclass(kind, list | tuple | set | frozenset | dict)
    return is_collection or hasattr(kind, "__dataclass_fields__")


def give_up(*arguments: object) -> NoReturn:
    """End the process, upon which the parent does the job again in a slower way."""
    os._exit(0)


def _unloaded(bracket: str) -> object:
    """What a name holds in place of data that was not loaded. Any use of it gives up."""
    kind = list if bracket == "[" else dict
    special = {*dir(list), *dir(dict), "__bool__", "__radd__"}
    special -= {"__class__", "__new__", "__init__", "__init_subclass__", "__doc__"}
    methods: dict[str, Any] = dict.fromkeys(special, give_up)
    # A dispatcher asks of every name whether it is a function, which is no use of the data.
    methods["__getattribute__"] = lambda _, name: kind if name == "__class__" else give_up()
    return type("Unloaded", (), methods)()
