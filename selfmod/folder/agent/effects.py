"""An agent's effects outside its folder: requests to programs, and outside commands."""

import os
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from selfmod.errors import BadReply, SelfmodError, SetupError
from selfmod.folder.agent.copies import digest_of
from selfmod.folder.agent.ledger import FileRecord, Ledger, QueuedEffect, Stamp
from selfmod.folder.agent.manifest import PROGRAM, Manifest, owner_of
from selfmod.folder.calls import run_call
from selfmod.folder.files import joined, mark_of
from selfmod.program.assistant import ProgramAssistant
from selfmod.program.subject import StoredProgram
from selfmod.source.syntax.commands import ToolCall
from selfmod.text import one_line, shorten
from selfmod.turn import pending
from selfmod.turn.approval import Policy, settle
from selfmod.turn.events import Events
from selfmod.turn.meter import Meter
from selfmod.turn.proposal import Origin, Outcome, Proposal
from selfmod.turn.session import Options, Session

ON_FILE = "on_file"
_CLOCK_SLACK = 0.05  # a file's times come from a coarser clock
Words = tuple[str, ...]


class TargetPrograms:
    """The programs that agents change: those that they ask, and their own.

    A proposal is prepared before the file moves, so that a failure leaves the file where it was.
    """

    def __init__(self, meter: Callable[[], Meter], retries: int, ledger: Ledger) -> None:
        self.meter, self.retries, self._ledger = meter, retries, ledger
        self.prepared: dict[tuple[Path, Words], Proposal] = {}
        self._programs: dict[Path, StoredProgram] = {}

    def program(self, path: Path) -> StoredProgram:
        if not path.is_file():
            raise SetupError(f"Its program {path} is missing. Make it with `selfmod new`.")
        if (
            path not in self._programs
            or not self._programs[path].file.repository.git_folder.exists()
        ):
            self._programs[path] = StoredProgram(path)
        return self._programs[path]

    def prepare(self, manifest: Manifest, verb: str, words: Words) -> Events[Proposal]:
        """Work out the change that a `run` or an `ask` makes, and keep it for `change`."""
        path = path_for(manifest, verb, words)
        if verb == "run":
            proposal = _on_file(self.program(path), ToolCall(words[0], words[1:]))
        else:
            proposal = yield from self._ask(self.program(path), words[1], words[2:])
            proposal = replace(
                proposal, notes=(*proposal.notes, f"Asked by {manifest.folder.name}")
            )
        self.prepared[path, words] = proposal
        return proposal

    def _ask(self, program: StoredProgram, request: str, local_only: Words) -> Events[Proposal]:
        """The proposal for a request. A file may have dictated it, so new code needs approval."""
        meter = self.meter()
        session = Session(ProgramAssistant(program), meter, Options(retries=self.retries))
        proposal = yield from session.propose(request, local_only)
        needs = proposal.needs | ({"code"} if proposal.changes.new_code else set())
        return replace(proposal, needs=needs)

    def change(self, manifest: Manifest, verb: str, words: Words, version: str) -> Events[Outcome]:
        """Save the change under the id `version`, or leave it pending if it needs a person."""
        path = path_for(manifest, verb, words)
        if (path, words) not in self.prepared:
            yield from self.prepare(manifest, verb, words)
        proposal = self.prepared.pop((path, words))
        proposal = replace(proposal, origin=replace(proposal.origin, id=version))
        with self._ledger.locked():
            if not self._ledger.is_owed(version):
                return Outcome("unchanged", notes=("Its file's journey was undone meanwhile.",))
            return (yield from settle(self.program(path), proposal, Policy(yes=True)))

    def has_taken(self, manifest: Manifest, verb: str, words: Words, version: str) -> bool:
        """Whether a change that was interrupted got as far as the history, or `pending`."""
        program = self.program(path_for(manifest, verb, words))
        waiting = {entry.proposal.origin.id for entry in pending.of_program(program.path)}
        return version in waiting or program.has_saved(version)


def path_for(manifest: Manifest, verb: str, words: Words) -> Path:
    """The program that a `run` or an `ask` changes."""
    if verb == "run":
        return manifest.folder / PROGRAM
    if words[0] not in manifest.ask:
        raise SelfmodError(f"This agent may no longer ask {words[0]}.")
    return manifest.ask[words[0]]


def _on_file(program: StoredProgram, call: ToolCall) -> Proposal:
    """What `on_file` proposes, less its call: the file's text must not reach the history."""
    try:
        proposal = program.run(call, guarded=True)
    except BadReply as error:
        raise SelfmodError(f"`{ON_FILE}` failed. {error}") from error
    if proposal.is_effect:
        raise SelfmodError(f"`{ON_FILE}` cannot use grants. Name a command under `calls:` instead.")
    return replace(proposal, origin=Origin(f"{ON_FILE} {call.arguments[0]}"), call=None)


def call(manifest: Manifest, effect: QueuedEffect, ledger: Ledger) -> str:
    """Run an outside command with no shell, and return what it printed.

    What it does to the files that it is given is entered in the ledger, so as to set nothing off.
    """
    name, *words = effect.words
    if name not in manifest.calls:
        raise SelfmodError(f"This agent may no longer call {name}.")
    folder, began = manifest.folder, time.time() - _CLOCK_SLACK
    given = {word: path for word in words if Stamp.of(path := joined(folder, word))}
    known = {path: ledger.entry(path) for path in given.values() if _is_unchanged(path, ledger)}
    try:
        variables = {"PYTHONSAFEPATH": "1"}  # or a file put in the folder could pass for a module
        return shorten(one_line(run_call(folder, manifest.calls[name], words, variables)), 200)
    finally:
        for path, entry in known.items():
            if entry and Stamp.of(path):
                ledger.put_stamped(path, replace(entry, mark=(mark := mark_of(path))))
                if mark != entry.mark and entry.journey:
                    for digest in {mark, digest_of(path, mark)}:
                        ledger.add_content(folder, digest, entry.journey)
        for word in words:
            if word not in given and Stamp.of(made := joined(folder, word)):
                ledger.put_stamped(made, FileRecord("done", mark_of(made)))
        for path in {folder / effect.file, *given.values()}:
            _count_by_products(path, began, effect.hops + 1, ledger)


def _is_unchanged(path: Path, ledger: Ledger) -> bool:
    entry = ledger.entry(path)
    return entry is not None and entry.stamp == Stamp.of(path)


def _count_by_products(path: Path, since: float, hops: int, ledger: Ledger) -> None:
    """Count a hop for each new file named after this one, to end thumbnails of thumbnails.

    Such a file is still handled, since it may be the user's and not the command's.
    """
    names = os.listdir(path.parent) if path.parent.is_dir() and owner_of(path) else []
    for other in (path.parent / name for name in names if path.stem in name):
        stamp = Stamp.of(other)
        if stamp and stamp.changed >= since * 1e9 and not ledger.entry(other):
            ledger.put(other, FileRecord("passed", hops=hops))
