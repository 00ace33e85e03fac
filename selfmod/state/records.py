"""What selfmod remembers about a program outside it, where no model, fork or archive can write."""

import hashlib
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from selfmod.paths import data_folder
from selfmod.storage import read_record, write_record

FORMAT = 1
RECENT_EXCHANGES = 20


@dataclass(frozen=True)
class Exchange:
    request: str
    outcome: str


class Records:
    def __init__(self, program: Path) -> None:
        self._program = program
        key = hashlib.sha256(os.fsencode(program)).hexdigest()[:24]
        self.folder = data_folder() / "programs" / key

    def read(self, name: str) -> dict[str, Any]:
        return read_record(self.folder / f"{name}.json", FORMAT) or {}

    def write(self, name: str, **fields: Any) -> None:
        write_record(
            self.folder / f"{name}.json", FORMAT, {"program": str(self._program), **fields}
        )

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    @property
    def approves_additions(self) -> bool:
        return self.read("settings").get("approve_additions") is True

    def approve_additions(self, always: bool) -> None:
        self.write("settings", approve_additions=always)

    def recent(self) -> list[Exchange]:
        return [Exchange(*pair) for pair in self.read("recent").get("exchanges", [])]

    def remember(self, exchange: Exchange) -> None:
        kept = [*self.recent(), exchange][-RECENT_EXCHANGES:]
        self.write("recent", exchanges=[[each.request, each.outcome] for each in kept])

    def input_history(self) -> Path:
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        return self.folder / "input-history-1.txt"
