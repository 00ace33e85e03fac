"""Proposals that wait for a person. One file each: see docs/formats.md."""

import base64
import json
import os
import re
import zlib
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from selfmod.errors import BadReply, SetupError
from selfmod.git.message import undone_by_subject
from selfmod.paths import data_folder
from selfmod.source.syntax.commands import ToolCall
from selfmod.storage import load_record, save_record
from selfmod.turn.changes import Action, ChangeSet, Verb
from selfmod.turn.proposal import Origin, Proposal

FORMAT = 2


@dataclass(frozen=True)
class Pending:
    """A stored proposal. The subject's `restored` works out its changes from its files."""

    id: str
    program: Path
    made: datetime
    proposal: Proposal


@dataclass(frozen=True)
class _Record:
    """A pending proposal as its file has it."""

    program: str
    made: str
    origin: Origin
    base: str
    content: str
    actions: tuple[tuple[Verb, tuple[str, ...], str], ...]
    reply: str
    call: tuple[str, ...]
    is_effect: bool
    unrun: bool
    needs: tuple[str, ...]
    output: str
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    hints: tuple[str, ...]


def folder() -> Path:
    return data_folder() / "pending"


def add(program: Path, proposal: Proposal, identifier: str = "") -> str:
    """Store the proposal and return its ID. With an `identifier`, it takes that one's place."""
    record = _Record(
        program=str(program),
        made=datetime.now().astimezone().isoformat(),
        origin=proposal.origin,
        base=_packed(proposal.base),
        content=_packed(proposal.content),
        actions=tuple((action.verb, action.arguments, action.seen) for action in proposal.actions),
        reply=proposal.reply,
        call=(proposal.call.name, *proposal.call.arguments) if proposal.call else (),
        is_effect=proposal.is_effect,
        unrun=proposal.unrun,
        needs=tuple(sorted(proposal.needs)),
        output=proposal.output,
        warnings=proposal.warnings,
        notes=proposal.notes,
        hints=proposal.hints,
    )
    identifier = identifier or os.urandom(4).hex()
    save_record(_path(identifier), FORMAT, record)
    return identifier


def identifiers() -> list[str]:
    """The IDs of all pending proposals, oldest first."""
    times = {}
    for path in folder().glob("*.json"):
        with suppress(FileNotFoundError):  # another process has just decided on it
            times[path.stem] = os.path.getmtime(path)
    return sorted(times, key=times.__getitem__)


def readable() -> list[Pending]:
    found = []
    for identifier in identifiers():
        with suppress(SetupError):  # `selfmod pending` reports a damaged one
            found.append(read(identifier))
    return found


def of_program(program: Path) -> list[Pending]:
    return [entry for entry in readable() if entry.program == program]


def read(identifier: str) -> Pending:
    import msgspec

    path = _path(identifier)
    fields = load_record(path, FORMAT, dict[str, Any])
    if fields is None:
        raise _missing(identifier)
    try:
        fields = fields if "origin" in fields else _migrated(fields, identifier)
        record = msgspec.convert(fields, _Record)
        made = datetime.fromisoformat(record.made)
        return Pending(identifier, Path(record.program), made, _proposal(record))
    except (LookupError, TypeError, ValueError, zlib.error, BadReply) as error:
        raise SetupError(f"{path} is damaged. Restore it or delete it.") from error


def remove(identifier: str, must_exist: bool = False) -> None:
    try:
        _path(identifier).unlink(missing_ok=not must_exist)
    except FileNotFoundError:
        raise _missing(identifier) from None


def _proposal(record: _Record) -> Proposal:
    call = ToolCall(record.call[0], record.call[1:]) if record.call else None
    return Proposal(
        record.origin,
        ChangeSet(effects=(call,) if call and record.is_effect else ()),
        base=_unpacked(record.base),
        content=_unpacked(record.content),
        actions=tuple(Action(*fields) for fields in record.actions),
        reply=record.reply,
        call=call,
        unrun=record.unrun,
        needs=frozenset(record.needs),
        output=record.output,
        warnings=record.warnings,
        notes=record.notes,
        hints=record.hints,
    )


def _migrated(old: dict[str, Any], identifier: str) -> dict[str, Any]:
    """Fields of format 1 as format 2. It kept its warnings in its summary, and had no id."""
    origin = {name: old[name] for name in ("request", "kind", "model", "usage", "remote")}
    undoes, restores = undone_by_subject(old["request"]) if old["kind"] == "undo" else ("", "")
    call = ToolCall.parse(old["tool_call"]) if old["tool_call"] else None
    return old | {
        "origin": origin | {"id": identifier, "undoes": undoes, "restores": restores},
        "actions": json.loads(old.get("actions") or "[]"),
        "call": [call.name, *call.arguments] if call else [],
        "warnings": [line[2:] for line in old["changes"] if line.startswith("! ")],
        "hints": old.get("hints", []),
    }


def _packed(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content, 1)).decode()


def _unpacked(text: str) -> bytes:
    return zlib.decompress(base64.b64decode(text))


def _missing(identifier: str) -> SetupError:
    return SetupError(f"No proposal {identifier} is pending. `selfmod pending` lists them.")


def _path(identifier: str) -> Path:
    if not re.fullmatch(r"\w{1,64}", identifier):
        raise _missing(identifier)
    return folder() / f"{identifier}.json"
