"""Bringing the ledger's steps into line with the agents' histories.

The histories say which steps were undone. They also have the steps that the ledger lacks, such as
those from before it kept any. These are tied together by their files' paths and marks, and to the
programs' versions by the words of their requests.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from selfmod.errors import SelfmodError
from selfmod.folder.agent.ledger import JourneyStep, Ledger
from selfmod.folder.agent.manifest import PROGRAM, Manifest, is_agent, program_path
from selfmod.folder.agent.standing import StandingVersions
from selfmod.folder.agent.trust import store
from selfmod.folder.files import joined
from selfmod.folder.undo import private_files
from selfmod.git.message import new_id
from selfmod.git.versions import LogEntry
from selfmod.text import inert
from selfmod.turn import pending
from selfmod.turn.changes import Action

_HANDLE, _ASK, _RUN = "Handle ", "! ask ", "! save the data of "
ReadVersions = Callable[[Path], StandingVersions]


def effect_lines(entry: LogEntry) -> list[str]:
    """The lines of an agent's version that tell of its effects, in the order of the step's."""
    return [line for line in entry.message.changes if line.startswith((_ASK, _RUN, "! call "))]


def with_neighbours(agents: Iterable[Path]) -> list[Path]:
    """These agents, those beside them, and all that any of them may send files to.

    One that was never trusted has handled nothing here, and its repository may be from an archive.
    """
    queue, found = list(agents), dict[Path, None]()
    for parent in {agent.parent for agent in queue}:
        with suppress(OSError):
            queue += parent.iterdir()
    for folder in queue:
        with suppress(SelfmodError):
            if folder not in found and is_agent(folder) and store(folder).read().code is not None:
                found[folder] = None
                queue += Manifest.read(folder).send_to.values()
    return list(found)


def index_histories(ledger: Ledger, agents: list[Path], read: ReadVersions | None = None) -> None:
    """Mark the agents' steps as undone or standing, and add any that are missing."""
    read, turns = read or cache(StandingVersions), []
    for agent in agents:
        steps = {step.id: step for step in ledger.steps_in(agent)}
        with suppress(SelfmodError):  # whoever needs this agent's history will report it
            versions = read(agent)
            stale = (s for s in steps.values() if s.is_undone != (s.id in versions.undone))
            ledger.add_steps({replace(s, is_undone=not s.is_undone): "" for s in stale})
            missing = (entry for entry in reversed(versions.entries) if entry.id not in steps)
            turns += [_UnindexedTurn.of(agent, entry) for entry in missing if _is_a_turn(entry)]
    turns.sort(key=lambda turn: turn.entry.seconds)
    _link(turns)
    ids = _effect_ids(ledger, turns, read)
    journeys, digests = defaultdict[_UnindexedTurn, str](new_id), {}
    for turn in turns:
        trail, entry = turn.trail(), turn.entry
        journey, at = journeys[trail[-1]], entry.seconds + len(trail) / 1_000
        effects = tuple(
            (next(ids[turn.agent, asked], ""), _program_in(asked)) for asked in turn.requests()
        )
        is_undone = entry.id in read(turn.agent).undone
        rest = turn.file, turn.place, True, effects, is_undone
        digests[JourneyStep(turn.agent, entry.id, journey, at, *rest)] = turn.mark
    for turn in reversed(turns):
        _claim_files(ledger, turn, journeys[turn.trail()[-1]])
    ledger.add_steps(digests)


def _claim_files(ledger: Ledger, turn: "_UnindexedTurn", journey: str) -> None:
    """Give the turn's journey to the records of the files that it left, unless they have one."""
    for path, mark in turn.sent.items():
        if (record := ledger.entry(path)) and record.mark == mark and not record.journey:
            ledger.put(path, replace(record, journey=journey))
    # Of a file that stayed where it was, the history has no mark.
    record = ledger.entry(path := turn.agent / turn.file) if turn.place == turn.file else None
    if record and record.state in ("done", "undone") and not record.journey:
        ledger.put(path, replace(record, journey=journey))
        ledger.add_content(turn.agent, record.mark, journey)


def _is_a_turn(entry: LogEntry) -> bool:
    message = entry.message
    return message.request.startswith(_HANDLE) and bool(message.files or effect_lines(entry))


@dataclass(eq=False)
class _UnindexedTurn:
    """A version in which an agent handled a file. `sender` is the turn that sent it that file."""

    agent: Path
    entry: LogEntry
    file: str
    place: str
    mark: str
    sent: dict[Path, str] = field(repr=False)  # the marks of the files that it put somewhere
    sender: "_UnindexedTurn | None" = None

    @classmethod
    def of(cls, agent: Path, entry: LogEntry) -> "_UnindexedTurn":
        file, files = entry.message.request.removeprefix(_HANDLE), private_files(entry)
        own = (listed for listed in files if inert(listed[0]) == file)  # as a commit spells it
        file, place, mark = next(own, (file, file, ""))
        sent = {joined(agent, new): mark for old, new, mark in files if new not in ("", old)}
        return cls(agent, entry, file, place, mark, sent)

    def trail(self) -> list["_UnindexedTurn"]:
        """This turn, and those that led to it, back to the first."""
        return [self, *self.sender.trail()] if self.sender else [self]

    def requests(self) -> list[str]:
        """Its effects, in words that tell them from the agent's others."""
        return [
            line + f" {inert(self.file)}" * line.startswith(_RUN)
            for line in effect_lines(self.entry)
        ]


def _link(turns: list[_UnindexedTurn]) -> None:
    """Give each turn its sender: the last to put a file of that name and mark there before it."""
    at_path = defaultdict[Path, list[_UnindexedTurn]](list)
    for turn in turns:
        at_path[turn.agent / turn.file].append(turn)
    for sender in reversed(turns):
        for path, mark in sender.sent.items():
            for turn in at_path[path]:
                fits = turn.entry.seconds >= sender.entry.seconds and turn.mark in ("", mark)
                is_free = not turn.sender and turn.agent != sender.agent
                if fits and is_free and turn not in sender.trail():
                    turn.sender, turn.mark = sender, mark
                    break


def _program_in(request: str) -> str:
    if request.startswith(_ASK):
        return request.removeprefix(_ASK).partition(": ")[0]
    return PROGRAM if request.startswith(_RUN) else ""


def _effect_ids(
    ledger: Ledger, turns: list[_UnindexedTurn], read: ReadVersions
) -> defaultdict[tuple[Path, str], Iterator[str]]:
    """For each agent and request, the ids under which it was made, the oldest first.

    There are none where they cannot be paired one for one with the times that it was asked.
    """
    asked = defaultdict[Path, list[str]](list)
    for turn in turns:
        asked[turn.agent] += turn.requests()
    ids = defaultdict[tuple[Path, str], Iterator[str]](lambda: iter(()))
    for agent, requests in asked.items():
        made = defaultdict[str, list[str]](list)
        taken = {version for step in ledger.steps_in(agent) for version, _ in step.effects}
        with suppress(SelfmodError):  # a program's damaged history must not stop the agent
            for version, request in dict(_made(ledger, agent, requests, read)).items():
                made[request] += [version] * (version not in taken)
        for request, times in Counter(requests).items():
            if len(made[request]) == times:
                ids[agent, request] = iter(made[request])
    return ids


def _made(
    ledger: Ledger, agent: Path, requests: list[str], read: ReadVersions
) -> Iterator[tuple[str, str]]:
    """The id and words of each of an agent's requests that is saved, pending or owed."""
    for name in set(map(_program_in, requests)) - {""}:
        program = program_path(agent, name)
        messages = [entry.message for entry in reversed(read(program).entries)]
        messages += [waiting.proposal.message() for waiting in pending.of_program(program)]
        for message in messages:
            if f"Asked by {agent.name}" in message.notes:
                yield message.id, f"! {Action('ask', (name, message.request))}"
            elif name == PROGRAM:
                yield message.id, f"{_RUN}{message.request}"
    for effect in ledger.queued_effects(agent):
        file = f" {inert(effect.file)}" * (effect.verb == "run")
        yield effect.id, f"! {Action(effect.verb, effect.words)}{file}"
