"""Proposals that wait for a person. One file each: see docs/formats.md."""

import base64
import json
import os
import re
import zlib
from contextlib import suppress
from dataclasses import asdict, astuple, dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from selfmod.errors import BadReply, SetupError
from selfmod.git.message import undone_by_subject
from selfmod.models.interface import Usage
from selfmod.paths import data_folder
from selfmod.source.syntax.commands import ToolCall
from selfmod.storage import read_record, write_record
from selfmod.turn.changes import Action, ChangeSet
from selfmod.turn.proposal import Origin, Proposal

FORMAT = 2


@dataclass(frozen=True)
class Pending:
    """The changes are not stored: the subject's `restored` works them out from the files."""

    id: str
    program: Path
    made: datetime
    proposal: Proposal


def folder() -> Path:
    return data_folder() / "pending"


def add(program: Path, proposal: Proposal, identifier: str = "") -> str:
    """With an `identifier`, it takes that proposal's place."""
    fields = {
        "program": str(program),
        "made": datetime.now().astimezone().isoformat(),
        "origin": asdict(proposal.origin),
        "base": _packed(proposal.base),
        "content": _packed(proposal.content),
        "actions": [astuple(action) for action in proposal.actions],
        "reply": proposal.reply,
        "call": [proposal.call.name, *proposal.call.arguments] if proposal.call else [],
        "is_effect": proposal.is_effect,
        "unrun": proposal.unrun,
        "needs": sorted(proposal.needs),
        "output": proposal.output,
        "warnings": proposal.warnings,
        "notes": proposal.notes,
        "hints": proposal.hints,
    }
    identifier = identifier or os.urandom(4).hex()
    write_record(_path(identifier), FORMAT, fields)
    return identifier


def identifiers() -> list[str]:
    """Oldest first."""
    return [path.stem for path in sorted(folder().glob("*.json"), key=os.path.getmtime)]


def of_program(program: Path) -> list[Pending]:
    found = []
    for identifier in identifiers():
        with suppress(SetupError):  # `selfmod pending` reports a damaged one
            found.append(read(identifier))
    return [entry for entry in found if entry.program == program]


def read(identifier: str) -> Pending:
    path = _path(identifier)
    fields = read_record(path, FORMAT)
    if fields is None:
        raise _missing(identifier)
    try:
        proposal = _proposal(fields if "origin" in fields else _migrated(fields, identifier))
        made = datetime.fromisoformat(fields["made"])
        return Pending(identifier, Path(fields["program"]), made, proposal)
    except (LookupError, TypeError, ValueError, zlib.error, BadReply) as error:
        raise SetupError(f"{path} is damaged. Restore it or delete it.") from error


def remove(identifier: str, must_exist: bool = False) -> None:
    try:
        _path(identifier).unlink(missing_ok=not must_exist)
    except FileNotFoundError:
        raise _missing(identifier) from None


def _proposal(fields: dict[str, Any]) -> Proposal:
    origin, words = fields["origin"], fields["call"]
    call = ToolCall(words[0], tuple(words[1:])) if words else None
    return Proposal(
        Origin(**origin | {"usage": Usage(**origin["usage"])}),
        ChangeSet(effects=(call,) if call and fields["is_effect"] else ()),
        base=_unpacked(fields["base"]),
        content=_unpacked(fields["content"]),
        actions=tuple(Action(verb, tuple(rest), seen) for verb, rest, seen in fields["actions"]),
        reply=fields["reply"],
        call=call,
        unrun=fields["unrun"],
        needs=frozenset(fields["needs"]),
        output=fields["output"],
        warnings=tuple(fields["warnings"]),
        notes=tuple(fields["notes"]),
        hints=tuple(fields["hints"]),
    )


def _migrated(old: dict[str, Any], identifier: str) -> dict[str, Any]:
    """From format 1, which kept its warnings in its summary, and had no id for the version."""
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
