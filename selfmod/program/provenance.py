"""When each fact was added and by whom: `git blame` for items in place of lines.

A fact is found in the latest version, and followed back through `VersionLinks` to where it is new.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from selfmod.errors import SelfmodError
from selfmod.git.versions import local_time
from selfmod.program.subject import StoredProgram
from selfmod.program.version import LoadedVersion
from selfmod.program.version_links import LinkedVersion, VersionLinks
from selfmod.source.diff.lineage import Address, Kinship, Links, address_of, follow, trace, unmoved
from selfmod.source.diff.written import Locator
from selfmod.source.values import Value
from selfmod.text import inert

AskedFact = tuple[str, Value] | tuple[str, Value, int | Sequence[int]]
_UNKNOWN = "someone"
_MOST_TWINS = 20
_PAUSE_SECONDS = 600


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
    and the next call goes on from there. It finishes the version that it has begun, which takes
    seconds if that reshaped thousands of records.
    """

    def __init__(self, program: StoredProgram, seconds: float = 0.5) -> None:
        self._program, self._seconds = program, seconds
        self._links: VersionLinks | None = None
        self._paused_until = 0.0  # after git was too slow to list the history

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
            if facts and time.monotonic() >= self._paused_until:
                return self._added(facts)
        except TimeoutError:
            self._paused_until = time.monotonic() + _PAUSE_SECONDS
        except (SelfmodError, OSError, ValueError, LookupError, RecursionError):
            pass  # the history and the cache may hold anything
        return [None] * len(facts)

    def _added(self, facts: Sequence[AskedFact]) -> list[Added | None]:
        saved = self._program.saved or self._program.current()
        links = self._links = self._links or VersionLinks(self._program)
        written, committed = links.update(saved, self._seconds)
        # Another process may have saved since this one last loaded the program.
        since = {} if committed == written else trace(committed, written)
        locators = {
            name: Locator(written[name], value)
            for name, value in saved.data.items()
            if name in written
        }
        searches = [
            [_Search(address) for address in _addresses(fact, saved, locators, since)]
            for fact in facts
        ]
        _follow_back([search for twins in searches for search in twins], links.versions)
        return [_agreed([search.found for search in twins]) for twins in searches]


def _addresses(
    fact: AskedFact, saved: LoadedVersion, locators: dict[str, Locator], since: Links
) -> Iterator[Address | None]:
    """Where the fact, or each that is equal to it, stands in the latest version."""
    name = fact[0]
    for path in _paths(fact, saved) if name in locators else ():
        positions = locators[name].positions(path)
        step = follow(since, address_of(name, *positions)) if positions else None
        yield step[1] if step and step[0] < Kinship.AMENDED else None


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


@dataclass(eq=False)
class _Search:
    """One fact on its way back. It may be on both sides of a merge: the later telling counts."""

    start: Address | None
    changes: list[LinkedVersion] = field(default_factory=list)  # the newest first
    found: Added | None = None

    def step(self, version: LinkedVersion, address: Address) -> list[tuple[str, Address]]:
        """The commits that the fact came to this version from, and its address in each."""
        steps = [
            (step[0], source, step[1])
            for source, links in (version.sources or {}).items()
            if (step := follow(links, address))
        ]
        closest = min(steps)[0] if steps else None
        is_changed = closest == Kinship.AMENDED and not version.is_merge
        if closest in (None, Kinship.UNCLEAR) or (is_changed and not version.is_telling):
            self._end(version if closest is None and version.is_telling else None)
            return []
        if is_changed:
            self.changes.append(version)
        return [(source, place) for kinship, source, place in steps if kinship == closest]

    def _end(self, first: LinkedVersion | None) -> None:
        if last := self.changes[0] if self.changes else first:
            changers = (version.author for version in reversed(self.changes))
            authors = dict.fromkeys([first.author if first else _UNKNOWN, *changers])
            self.found = Added(local_time(last.seconds), inert(" and ".join(authors)), last.number)


def _follow_back(searches: list[_Search], versions: list[LinkedVersion]) -> None:
    """Takes the searches through the versions, newest first, as far as those are compared."""
    starts = {(search, search.start) for search in searches if search.start}
    waiting = {versions[0].commit: starts} if versions else {}
    ended: set[_Search] = set()
    for version in versions:
        if version.sources is None or not waiting:
            return
        here = waiting.pop(version.commit, set())
        if len(version.sources) == 1:  # most versions leave most facts where they are
            [(source, links)] = version.sources.items()
            limits = {name: unmoved(links, name) for name in links}
            moved = {
                (search, address)
                for search, address in here
                if address[0] in limits and int(address[1]) >= limits[address[0]]
            }
            if stayed := here - moved:
                waiting.setdefault(source, set()).update(stayed)
            here = moved
        for search, address in here:
            earlier = [] if search in ended else search.step(version, address)
            for source, place in earlier:
                waiting.setdefault(source, set()).add((search, place))
            if not earlier:
                ended.add(search)
