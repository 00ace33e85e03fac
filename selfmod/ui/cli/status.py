"""`watch --status`: what waits below a folder, or one file's journey."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import islice

from selfmod.daemon.status import FolderStatus, HeldFile, Hold
from selfmod.errors import SetupError
from selfmod.folder.agent.copies import is_undone
from selfmod.folder.agent.journeys import JourneyEffect, Journeys
from selfmod.folder.agent.ledger import JourneyStep, QueuedEffect
from selfmod.folder.agent.manifest import PROGRAM
from selfmod.text import count, one_line, shorten
from selfmod.turn.changes import Action
from selfmod.ui.terminal.lines import Style, style_of

Lines = Iterator[tuple[str, Style]]
_MOST_FILES, _MOST_JOURNEYS = 20, 5
_HEADINGS: dict[Hold, str] = {
    "waiting": "Waiting",
    "parked": "Parked",
    "copy": "Left as a copy",
    "undone": "Undone",
}


def overview(status: FolderStatus) -> Lines:
    journeys = status.journeys
    top, files = shlex.quote(str(journeys.top)), list(status.files())
    yield _daemon_line(status)
    if not journeys.agents:
        yield "No folder here has an AGENT.md yet.", "warning"
    sections = {
        "Not working": [
            line
            for folder, reason in status.stopped.items()
            for line in _with_reason([journeys.named(folder)], reason)
        ],
        **{
            heading: list(_by_reason(journeys, [file for file in files if file.hold == hold]))
            for hold, heading in _HEADINGS.items()
        },
        "Owed": [
            f"{journeys.named(agent / effect.file)}: {Action(effect.verb, effect.words)}"
            f"\n  {_why_owed(effect)}"
            for agent, effect in status.owed()
        ],
        "Pending": [
            f"{waiting.id}  {journeys.named(waiting.program)}: "
            f"{shorten(one_line(waiting.proposal.origin.request), 200)}"
            f"\n  `selfmod pending` shows it. To approve it: selfmod pending approve {waiting.id}"
            for waiting in status.proposals()
        ],
        "Partly undone": [
            f"{_in_brief(journeys, steps)}"
            f"\n  To finish: selfmod undo {shlex.quote(str(steps[0].agent))}"
            for steps in map(journeys.ledger.steps_of, journeys.unfinished_undos())
        ],
    }
    if not (sections["Waiting"] or sections["Parked"] or sections["Owed"] or sections["Pending"]):
        yield "Nothing is waiting, parked or pending.", "plain"
    latest = islice(journeys.latest(), _MOST_JOURNEYS)
    sections["Latest journeys"] = [_in_brief(journeys, steps) for steps in latest]
    for heading, items in sections.items():
        if items:
            yield f"\n{heading}", "bold"
            yield from ((f"  {line}", "plain") for item in items for line in item.split("\n"))
    if files or sections["Latest journeys"]:
        yield f"\nTo follow one file: selfmod watch {top} FILE --status", "faint"


def _daemon_line(status: FolderStatus) -> tuple[str, Style]:
    if status.watched:
        return f"A daemon is watching {', '.join(map(str, status.watched))}.", "plain"
    top = status.journeys.top
    return f"No daemon is watching. To start one: selfmod watch {shlex.quote(str(top))}", "warning"


def _by_reason(journeys: Journeys, files: list[HeldFile]) -> Iterator[str]:
    names = defaultdict[str, list[str]](list)
    for file in files:
        names[file.reason].append(journeys.named(file.path))
    for reason, named in names.items():
        yield from _with_reason(named, reason)


def _with_reason(names: list[str], reason: str) -> Iterator[str]:
    yield from names[:_MOST_FILES]
    if names[_MOST_FILES:]:
        yield f"and {count(len(names) - _MOST_FILES, 'more file')}"
    yield f"  {one_line(reason)}"


def _why_owed(effect: QueuedEffect) -> str:
    if effect.parked:
        return f"It is parked. {one_line(effect.parked)} Trust the folder again to retry."
    if effect.is_started and effect.verb == "call":
        return "It has been started, and is never repeated."
    tried = " It has been tried, and the daemon's log says what happened." * effect.is_started
    return f"It is made as soon as the daemon can.{tried}"


def _in_brief(journeys: Journeys, steps: list[JourneyStep]) -> str:
    first, last = steps[0], steps[-1]
    route = [first.agent / first.file, *(step.agent / step.place for step in steps if step.place)]
    names = [journeys.named(path) for path in route] + ["removed"] * (not last.place)
    way = " -> ".join(name for at, name in enumerate(names) if name not in names[at - 1 : at])
    effects = [effect for step in steps for effect in step.effects]
    asked = dict.fromkeys(name for _, name in effects if name not in ("", PROGRAM))
    endings = (journeys.ledger.ending_of(call) for call, name in effects if not name)
    remarks = [f"asked {', '.join(asked)}"] * bool(asked)
    remarks += dict.fromkeys(f"a call {ending.fate}" for ending in endings if ending)
    remarks += ["undone"] * is_undone(steps)
    remarks += ["left as it is"] * (not any(step.is_saved for step in steps))
    return f"{_when(last)}  {way}" + f" ({'; '.join(remarks)})" * bool(remarks)


def of_file(status: FolderStatus, written: str) -> Lines:
    """The state and the journey of each file that has had this name, the latest first."""
    journeys = status.journeys
    files = [file for file in status.files() if journeys.is_called(str(file.path), written)]
    found = journeys.of_file(written)
    originals = (journeys.ledger.steps_of(file.original) for file in files if file.original)
    found += [steps for steps in originals if steps not in found]
    if not (files or found):
        raise SetupError(f"No file called {written} waits or has a journey in {journeys.top}.")
    yield _daemon_line(status)
    for file in files:
        yield f"\n{_HEADINGS[file.hold]}: {journeys.named(file.path)}", "bold"
        yield f"  {one_line(file.reason)}", "plain"
    for steps in found[:_MOST_JOURNEYS]:
        yield from _in_full(journeys, steps)
    if earlier := found[_MOST_JOURNEYS:]:
        yield f"\nIt is the name in {count(len(earlier), 'earlier journey')} too.", "faint"


def _in_full(journeys: Journeys, steps: list[JourneyStep]) -> Lines:
    yield f"\nThe journey of {journeys.named(steps[0].agent / steps[0].file)}", "bold"
    for step in steps:
        entry = journeys.version_of(step)
        about = [_when(step), journeys.named(step.agent), entry.commit[:7] if entry else ""]
        yield f"  {'  '.join(about).rstrip()}{'  (undone)' * step.is_undone}", "faint"
        if not step.is_saved:
            yield "    Left as it is.", "plain"
        changes = entry.message.changes if entry else ()
        yield from ((f"    {line}", style_of(line)) for line in changes if line[0] != "!")
        for effect in journeys.effects_of(step):
            yield f"    ! {effect.words}", "warning"
            yield from ((f"      {line}", style_of(line)) for line in _result(journeys, effect))
    places = ", ".join(map(journeys.named, journeys.places_of(steps)))
    gone = "It has since been moved away or deleted." if steps[-1].place else "It was removed."
    yield f"  It is now at {places}" if places else f"  {gone}", "plain"


def _result(journeys: Journeys, effect: JourneyEffect) -> Iterator[str]:
    if effect.program and (entry := effect.saved):
        undone = ", since undone" * (effect.id in journeys.versions(effect.program).undone)
        program = journeys.named(effect.program)
        yield f"Saved in {program} as version {entry.number} ({entry.commit[:7]}){undone}:"
        yield from entry.message.changes
    elif effect.pending:
        yield f"It waits for you: selfmod pending approve {effect.pending}"
    elif effect.owed:
        yield _why_owed(effect.owed)
    elif effect.ending:
        yield f"It {effect.ending.fate}. {one_line(effect.ending.cause)}".rstrip()
    elif effect.program:
        yield "It left no entry." if effect.id else "Its entry, if it left one, cannot be found."
    else:
        yield "It succeeded." if effect.id else "Only the daemon's log says how it ended."


def _when(step: JourneyStep) -> str:
    return f"{datetime.fromtimestamp(step.time):%Y-%m-%d %H:%M}"
