"""What versions did themselves, as their summaries tell it."""

from collections.abc import Iterable

from selfmod.history.objects import Commit
from selfmod.history.versions import Entry
from selfmod.source.trail import Trail


def trail_of(versions: Iterable[Commit | Entry]) -> Trail:
    """A merge is left out, since it only repeats the changes of its sides."""
    own = (each.message.changes for each in versions if len(each.parents) < 2)
    return Trail.of(line for changes in own for line in changes)
