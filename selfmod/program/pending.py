"""Proposals that wait for a person. One file each: see docs/formats.md."""

import base64
import os
import re
import zlib
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path

from selfmod.errors import SetupError
from selfmod.models.interface import Usage
from selfmod.places import data_folder
from selfmod.storage import read_record, write_record
from selfmod.turn.proposal import Proposal

FORMAT = 1
_PLAIN = "request only_adds output tool_call is_effect reply unrun model kind remote"
_LISTS = "changes", "new_code", "notes"
_SETS = "needs", "losses"
_FILES = "base", "content"
_OF_FOLDERS = "actions", "hints"


@dataclass(frozen=True)
class Pending:
    id: str
    program: Path
    made: datetime
    proposal: Proposal


def folder() -> Path:
    return data_folder() / "pending"


def add(program: Path, proposal: Proposal) -> str:
    fields = {name: getattr(proposal, name) for name in (*_PLAIN.split(), *_LISTS, *_OF_FOLDERS)}
    fields |= {name: sorted(getattr(proposal, name)) for name in _SETS}
    for name in _FILES:
        fields[name] = base64.b64encode(zlib.compress(getattr(proposal, name), 1)).decode()
    made = datetime.now().astimezone().isoformat()
    fields |= {"usage": asdict(proposal.usage), "program": str(program), "made": made}
    identifier = os.urandom(4).hex()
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
    return [each for each in found if each.program == program]


def _missing(identifier: str) -> SetupError:
    return SetupError(f"No proposal {identifier} is pending. `selfmod pending` lists them.")


def _path(identifier: str) -> Path:
    if not re.fullmatch(r"\w{1,64}", identifier):
        raise _missing(identifier)
    return folder() / f"{identifier}.json"


def read(identifier: str) -> Pending:
    path = _path(identifier)
    fields = read_record(path, FORMAT)
    if fields is None:
        raise _missing(identifier)
    try:
        parts = {name: fields[name] for name in _PLAIN.split()}
        parts |= {name: tuple(fields[name]) for name in _LISTS}
        parts |= {name: frozenset(fields[name]) for name in _SETS}
        parts |= {name: zlib.decompress(base64.b64decode(fields[name])) for name in _FILES}
        parts |= {"actions": fields.get("actions", ""), "hints": tuple(fields.get("hints", ()))}
        proposal = Proposal(**parts, usage=Usage(**fields["usage"]))
        made = datetime.fromisoformat(fields["made"])
        return Pending(identifier, Path(fields["program"]), made, proposal)
    except (KeyError, TypeError, ValueError, zlib.error) as error:
        raise SetupError(f"{path} is damaged. Restore it or delete it.") from error


def remove(identifier: str, must_exist: bool = False) -> None:
    try:
        _path(identifier).unlink(missing_ok=not must_exist)
    except FileNotFoundError:
        raise _missing(identifier) from None
