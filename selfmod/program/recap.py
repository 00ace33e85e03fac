"""How a turn ended, in the words that the model is given."""

from selfmod.models.interface import ModelInfo, as_data, estimate_tokens
from selfmod.program.records import Exchange
from selfmod.source.diff import Change
from selfmod.source.render import show
from selfmod.source.summary import describe, describe_text
from selfmod.text import one_line, shorten
from selfmod.turn.changes import ChangeSet
from selfmod.turn.proposal import Outcome
from selfmod.turn.transcript import Transcript

INTERRUPTED = "The user interrupted that, and what was not yet saved was dropped."
_MOST_PLACES = 8
_ROOM = 1_200  # characters for the changes, or for a hint
_MOST_ON_RECORD = 8_000  # characters of a request, of the model's words, or of output
_BRIEF = 300
_ALWAYS_LISTED = 6  # exchanges


def recap(outcome: Outcome, transcript: Transcript) -> str:
    output = f"Output:\n{transcript.as_output(outcome.output)}" if outcome.output.strip() else ""
    hints = (shorten(hint, _ROOM) for hint in outcome.hints)
    return "\n".join(filter(None, [_status(outcome), output, *hints])) or "Nothing changed."


def _status(outcome: Outcome) -> str:
    changes = "; ".join(outcome.changes)
    said = {
        "saved": f"Saved: {changes}",
        "rejected": f"The user rejected this, and it was not saved: {changes}",
        "pending": f"Not saved, and waiting for approval: {changes}",
        "failed": "That failed, and nothing was saved.",
        "unchanged": "",
    }
    has_run = outcome.delivered is not None and outcome.status in ("rejected", "pending")
    return "The command has run. " * has_run + shorten(said[outcome.status], _ROOM)


def exchange(request: str, outcome: Outcome, ending: str = "") -> Exchange:
    """For the record, from which a later transcript learns of it."""
    words, output = "\n".join(outcome.notes), outcome.output.strip()
    parts = [
        _status(outcome),
        words and f"You said: {shorten(words, _MOST_ON_RECORD)}",
        output and f"Output: {shorten(output, _ROOM if words else _MOST_ON_RECORD)}",
        ending,
    ]
    told = "\n".join(filter(None, parts)) or "Nothing changed."
    return Exchange(shorten(request, _MOST_ON_RECORD), told)


def earlier(recent: list[Exchange], traits: ModelInfo) -> str:
    """The latest are whole while there is room. A few more are cut short, and the rest left out."""
    room, lines = traits.program_tokens // 3, list[str]()
    for old in reversed(recent):
        line = f"- {old.request} => {old.outcome}"
        if estimate_tokens(line) > room:
            if len(lines) >= _ALWAYS_LISTED:
                break
            size = max(_BRIEF, room)
            line = f"- {shorten(one_line(old.request), size)} => {shorten(old.outcome, size)}"
        room -= estimate_tokens(line)
        lines.append(line)
    return as_data("\n".join(reversed(lines)))


def landed(changes: ChangeSet) -> str:
    """Where each change is, so that the model's later indexes are right."""
    facts = changes.facts
    places = [_landed(change) for change in facts[:_MOST_PLACES] if change.action != "created"]
    more = ["and more"] if len(facts) > _MOST_PLACES else []
    told = "; ".join([*places, *more, *map(describe_text, changes.text)])
    return shorten(told or "; ".join(changes.summary()), _ROOM)


def _landed(change: Change) -> str:
    place = change.place
    if change.action in ("added", "changed") and change.new:
        value = shorten(show(change.new), 200)
        in_set = place.holder and place.holder.path == place.path
        return f"{value} is in {place.path}" if in_set else f"{place.path} is {value}"
    if change.action == "removed" and change.old and place.holder and not change.key:
        return f"removed {shorten(show(change.old), 200)} from {place.holder.path}"
    return shorten(describe(change), 300)
