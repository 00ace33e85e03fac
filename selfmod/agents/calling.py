"""Running an outside command for an agent, with no shell."""

import os
import time
from dataclasses import replace
from pathlib import Path

from selfmod.agents.charter import Manifest, owner_of
from selfmod.agents.ledger import FileRecord, Ledger, QueuedEffect, Stamp
from selfmod.errors import SelfmodError
from selfmod.folder.disk import joined, mark_of
from selfmod.outside import run_command

PATIENCE_SECONDS = 120
_CLOCK_SLACK = 0.05  # a file's times come from a coarser clock


def call(charter: Manifest, errand: QueuedEffect, ledger: Ledger) -> str:
    """Returns what it printed."""
    name, *words = errand.words
    if name not in charter.calls:
        raise SelfmodError(f"This agent may no longer call {name}.")
    folder, began = charter.folder, time.time() - _CLOCK_SLACK
    given = {word: path for word in words if Stamp.of(path := joined(folder, word))}
    known = {path: ledger.entry(path) for path in given.values() if _is_unchanged(path, ledger)}
    plain = [f"./{word}" if word in given and word[0] == "-" else word for word in words]
    variables = {"PYTHONSAFEPATH": "1"}  # or a file dropped in the folder could pass for a module
    try:
        return run_command([*charter.calls[name], *plain], folder, PATIENCE_SECONDS, "", variables)
    finally:
        for path, entry in known.items():
            if entry and Stamp.of(path):
                ledger.put_stamped(path, replace(entry, mark=mark_of(path)))
        for word in words:
            if word not in given and Stamp.of(made := joined(folder, word)):
                ledger.put_stamped(made, FileRecord("done", mark_of(made)))
        for path in {folder / errand.file, *given.values()}:
            _count_by_products(path, began, errand.hops + 1, ledger)


def _is_unchanged(path: Path, ledger: Ledger) -> bool:
    entry = ledger.entry(path)
    return entry is not None and entry.stamp == Stamp.of(path)


def _count_by_products(path: Path, since: float, hops: int, ledger: Ledger) -> None:
    """A new file named after this one may be the command's or the user's, so it is handled.

    It counts as a hop, which ends a chain of thumbnails of thumbnails.
    """
    names = os.listdir(path.parent) if path.parent.is_dir() and owner_of(path) else []
    for other in (path.parent / name for name in names if path.stem in name):
        stamp = Stamp.of(other)
        if stamp and stamp.changed >= since * 1e9 and not ledger.entry(other):
            ledger.put(other, FileRecord("passed", hops=hops))
