"""When each fact was added and by whom: `git blame` for items in place of lines.

A fact is found in the latest version, and followed back through `VersionLinks` to where it is new.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from selfmod.errors import SelfmodError
from selfmod.git.versions import LogEntry
from selfmod.program.subject import StoredProgram
from selfmod.program.version import LoadedVersion
from selfmod.program.version_links import LinkedVersion, VersionLinks
from selfmod.source.diff.lineage import Address, Kinship, address_of, follow, locate, trace
from selfmod.source.values import Value

AskedFact = tuple[str, Value] | tuple[str, Value, int | Sequence[int]]
_UNKNOWN = "someone"
_MOST_TWINS = 20


@dataclass(frozen=True)
class Added:
    """When a fact came to say what it says, and who told it.

    For one that was told and later changed in part, `time` and `version` are the last change's, and
    `author` names all who had a hand in it, the first teller first: `Ann and Bob`.
    """

    time: datetime
    author: str
    version: int  # as `log` numbers it, so 1 for all from before the file was renamed


class Provenance:
    """Tells where a program's facts came from.

    A call spends about `seconds` at most on versions that are not in the cache, the newest first,
    and the next call goes on from there.
    """

    def __init__(self, program: StoredProgram, seconds: float = 0.5) -> None:
        self._program, self._seconds = program, seconds
        self._links: VersionLinks | None = None
        self._is_too_slow = False  # git is, at listing this history

    def added(self, facts: Sequence[AskedFact]) -> list[Added | None]:
        """For each fact, when and by whom it was added. A history that cannot be read is no error.

        A fact is `(name, value)` or `(name, value, position)`. The value is an item of the
        collection with that name (of a dict, without its key), or all of a scalar. The position is
        the item's index in `items`, which tells equal items apart. For a nested item it is a
        sequence, with the index at each depth.

        None is for a fact that is not saved, that the first version had already, whose origin is
        unclear, or that is older than the versions read so far.
        """
        try:
            if facts and not self._is_too_slow:
                return self._added(facts)
        except TimeoutError:
            self._is_too_slow = True
        except (SelfmodError, OSError):
            pass
        return [None] * len(facts)

    def _added(self, facts: Sequence[AskedFact]) -> list[Added | None]:
        saved = self._program.saved or self._program.current()
        links = self._links = self._links or VersionLinks(self._program)
        written = links.cut(saved.content, saved.data) or {}
        links.update(self._seconds)
        # Another process may have saved since this one last loaded the program.
        committed = links.cut(links.latest_content) or {}
        since = {} if committed == written else trace(committed, written)
        found: list[Added | None] = []
        for fact in facts:
            name, twins = fact[0], []
            for path in _paths(fact, saved) if name in written else ():
                at = locate(written[name], saved.data[name], path)
                step = at and follow(since, address_of(name, *at))
                twins.append(
                    _origin(step[1], links) if step and step[0] < Kinship.AMENDED else None
                )
            found.append(_agreed(twins))
        return found


def _paths(fact: AskedFact, saved: LoadedVersion) -> Iterator[Sequence[int]]:
    """The fact's positions at each depth: as given if it stands there, else of each equal item."""
    name, value, *given = fact
    if (whole := saved.data.get(name)) is None:
        return
    if not whole.is_collection:
        yield from [()] * (whole == value)
        return
    for position in given:
        path = (position,) if isinstance(position, int) else position
        inner: Value | None = whole
        for at in path:
            inner = inner.items[at] if inner and 0 <= at < len(inner.items) else None
        if path and inner == value:
            yield path
            return
    equal = [(at,) for at, item in enumerate(whole.items) if item == value]
    yield from equal if len(equal) <= _MOST_TWINS else ()


def _agreed(twins: list[Added | None]) -> Added | None:
    """The latest of equal facts, if one person told them all."""
    known = [twin for twin in twins if twin]
    if len(known) < len(twins) or len({twin.author for twin in known}) != 1:
        return None
    return max(known, key=lambda twin: twin.version)


def _origin(address: Address, links: VersionLinks) -> Added | None:
    """Follows an item back. It may be on both sides of a merge: then the later telling counts."""
    entries = links.graph.entries
    waiting: defaultdict[str, set[Address]] = defaultdict(set)
    waiting[next(iter(entries))].add(address)
    changes: list[LogEntry] = []
    for commit, entry in entries.items():
        for address in waiting.pop(commit, ()):
            if not (version := links.linked.get(commit)):
                is_first = not entry.parents or commit == next(reversed(entries))
                return _told(changes, None) if is_first else None
            kinship, earlier = _step(version, address)
            if kinship is None:
                return _told(changes, entry if version.is_telling else None)
            if kinship == Kinship.UNCLEAR:
                return _told(changes, None)
            if kinship == Kinship.AMENDED and len(entry.parents) == 1:
                if not version.is_telling:
                    return _told(changes, None)
                changes.append(entry)
            for source, place in earlier:
                waiting[source].add(place)
    return None


def _step(
    version: LinkedVersion, address: Address
) -> tuple[Kinship | None, list[tuple[str, Address]]]:
    """The item's closest kinship to an earlier one, and where those stand."""
    closest = None
    places: list[tuple[str, Address]] = []
    for source, links in version.sources.items():
        if step := follow(links, address):
            if closest is None or step[0] < closest:
                closest, places = step[0], []
            if step[0] == closest:
                places.append((source, step[1]))
    return closest, places


def _told(changes: list[LogEntry], first: LogEntry | None) -> Added | None:
    """The answer for a fact with these changes, newest first, and this first telling if known."""
    if not (last := changes[0] if changes else first):
        return None
    authors = [first.author if first else _UNKNOWN, *(entry.author for entry in reversed(changes))]
    return Added(last.time, " and ".join(dict.fromkeys(authors)), last.number)
