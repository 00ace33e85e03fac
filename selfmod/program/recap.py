"""How a turn ended, in the words that the model is given."""

from selfmod.source.diff import Change
from selfmod.source.render import show
from selfmod.source.summary import describe, describe_text
from selfmod.text import one_line, shorten
from selfmod.turn.changes import ChangeSet
from selfmod.turn.proposal import Outcome

INTERRUPTED = "The user interrupted that, and nothing was saved."
_MOST_PLACES = 8


def recap(outcome: Outcome, saved: ChangeSet | None, room: int = 1_200) -> str:
    """With what was `saved`, it says where things landed, so that later indexes are right."""
    changes = "; ".join(outcome.changes)
    if saved and outcome.status == "saved":
        landed = [_landed(each) for each in saved.facts[:_MOST_PLACES] if each.action != "created"]
        more = ["and more"] if len(saved.facts) > _MOST_PLACES else []
        changes = "; ".join([*landed, *more, *map(describe_text, saved.text)]) or changes
    said = {
        "saved": f"Saved: {changes}",
        "rejected": f"The user rejected this, and it was not saved: {changes}",
        "pending": f"Not saved, and waiting for approval: {changes}",
        "failed": "That failed, and nothing was saved.",
        "unchanged": "" if outcome.output.strip() else "Nothing changed.",
    }
    parts = [shorten(said[outcome.status], room)]
    if outcome.output.strip():
        parts.append(f"Output: {shorten(outcome.output.strip(), room)}")
    return "\n".join(filter(None, [*parts, *(shorten(hint, room) for hint in outcome.hints)]))


def brief(outcome: Outcome) -> str:
    """For the list of earlier requests in a snapshot."""
    notes = f" You said: {' '.join(outcome.notes)}" if outcome.notes else ""
    return shorten(one_line(recap(outcome, None, 160) + notes), 300)


def _landed(change: Change) -> str:
    place = change.place
    if change.action in ("added", "changed") and change.new:
        value = shorten(show(change.new), 200)
        in_set = place.holder and place.holder.path == place.path
        return f"{value} is in {place.path}" if in_set else f"{place.path} is {value}"
    if change.action == "removed" and change.old and place.holder and not change.key:
        return f"removed {shorten(show(change.old), 200)} from {place.holder.path}"
    return shorten(describe(change), 300)
