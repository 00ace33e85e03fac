"""What selfmod remembers about a program outside it, where no model, fork or archive can write."""

import hashlib
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from selfmod.paths import data_folder
from selfmod.storage import load_record, save_record

T = TypeVar("T")

FORMAT = 1
RECENT_EXCHANGES = 20


@dataclass(frozen=True)
class Exchange:
    """An earlier request, and what came of it, as a model is told."""

    request: str
    outcome: str


@dataclass(frozen=True)
class _Settings:
    approve_additions: bool = False


@dataclass(frozen=True)
class _Recent:
    exchanges: tuple[tuple[str, str], ...] = ()


class Records:
    """The small JSON files that are kept for one program or folder, each under a name."""

    def __init__(self, program: Path) -> None:
        self._program = program
        key = hashlib.sha256(os.fsencode(program)).hexdigest()[:24]
        self.folder = data_folder() / "programs" / key

    def load(self, name: str, kind: type[T]) -> T:
        """The record as the dataclass `kind`, or that with its defaults if there is none yet."""
        return load_record(self.folder / f"{name}.json", FORMAT, kind) or kind()

    def save(self, name: str, record: object) -> None:
        save_record(self.folder / f"{name}.json", FORMAT, record, program=str(self._program))

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    @property
    def approves_additions(self) -> bool:
        return self.load("settings", _Settings).approve_additions

    def approve_additions(self, always: bool) -> None:
        self.save("settings", _Settings(always))

    def recent(self) -> list[Exchange]:
        return [Exchange(*pair) for pair in self.load("recent", _Recent).exchanges]

    def remember(self, exchange: Exchange) -> None:
        kept = [*self.recent(), exchange][-RECENT_EXCHANGES:]
        self.save("recent", _Recent(tuple((old.request, old.outcome) for old in kept)))

    def forget_recent(self) -> None:
        self.save("recent", _Recent())

    def input_history(self) -> Path:
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        return self.folder / "input-history-1.txt"
