"""A folder of agents as a whole: its history, its status, and the undo of a file's journey."""

from collections.abc import Generator
from pathlib import Path

from selfmod.app.log import Logged, log, open_history
from selfmod.errors import SetupError
from selfmod.folder.agent.copies import is_undone
from selfmod.folder.agent.journey_undo import JourneyUndo, settled
from selfmod.folder.agent.journeys import Journeys
from selfmod.folder.agent.ledger import Ledger
from selfmod.git.command import require_git
from selfmod.git.versions import History, LogEntry, version_to_undo
from selfmod.turn.approval import Approver
from selfmod.turn.proposal import Proposal


def read_journeys(top: Path) -> Journeys:
    """The journeys below a folder, read with no lock taken and nothing changed."""
    require_git()
    return Journeys(top, Ledger(is_scratch=True))


def log_agents(top: Path, fact: str | None) -> Generator[Logged, None, None]:
    """As `log`, over all the agents below a folder."""
    journeys = read_journeys(top)
    mentions = {
        entry.commit: changes
        for agent in journeys.agents
        if fact is not None and journeys.versions(agent).entries
        for entry, changes, _ in log(open_history(agent), fact)
    }
    for agent, entry in journeys.history:
        if fact is None or entry.commit in mentions:
            yield entry, mentions.get(entry.commit), journeys.named(agent)


def choose_undo(
    top: Path, named: str | None, history: History | None, approver: Approver | None
) -> tuple[JourneyUndo, Proposal] | tuple[Path, LogEntry]:
    """The undo of the journey that is meant, or else an agent's version that is part of none.

    `named` is a version or a file. `history` is that of `top`, if it is an agent itself.
    """
    require_git()
    with settled(ledger := Ledger()):
        journeys = Journeys(top, ledger)
        unfinished = journeys.unfinished_undos()
        if unfinished and not named:
            chosen = next(iter(unfinished.items()))
        elif version := _version(journeys, named, history):
            if not (part := journeys.journey_with(*version)):
                return version
            chosen = part
        else:
            chosen = _latest(journeys, named, unfinished)
        undo = JourneyUndo(top, ledger, *chosen, approver)
        return undo, undo.proposal(journeys)


def _version(
    journeys: Journeys, named: str | None, history: History | None
) -> tuple[Path, LogEntry] | None:
    """The version to undo. None if a file is named, or a folder of agents is given alone."""
    try:
        if history:
            return journeys.top, version_to_undo(history, named)
        if not named:
            return None
        agent, entry = journeys.find(named)
    except SetupError as error:
        if not named:
            raise
        if not journeys.of_file(named):
            raise SetupError(f"{error} Nor has a file of that name been handled.") from error
        return None
    if journeys.of_file(named):
        raise SetupError(
            f"{named} is both a version and the name of a file. "
            f"Say {entry.commit[:7]} for the version, or ./{named} for the file."
        )
    return agent, entry


def _latest(journeys: Journeys, file: str | None, unfinished: dict[str, bool]) -> tuple[str, bool]:
    """The latest journey that can be undone, of that file if one is named."""
    for steps in journeys.of_file(file) if file else journeys.latest():
        if (journey := steps[0].journey) in unfinished:
            return journey, unfinished[journey]
        if any(map(journeys.version_of, steps)) and not is_undone(steps):
            return journey, False
    which = f"of {file}" if file else f"in {journeys.top}"
    raise SetupError(f"No journey {which} is left to undo.")
