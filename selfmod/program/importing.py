"""An import as a proposal, which is checked for repeats again if the program changes meanwhile."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import dropwhile
from statistics import median
from typing import Any

from selfmod.errors import BadReply, SelfmodError, SetupError
from selfmod.models.interface import Progress
from selfmod.program import candidate
from selfmod.program.import_log import ImportLog, ImportRecord
from selfmod.program.runner import Run
from selfmod.program.subject import StoredProgram
from selfmod.program.version import LoadedVersion
from selfmod.source.diff.facts import align
from selfmod.source.edit.writeback import write_back
from selfmod.source.limits import MAX_PROGRAM_BYTES
from selfmod.source.values import SETS, Value, show
from selfmod.tables.adding import Addition, ImportRequest, PastImports, extended, rows_to_add
from selfmod.tables.fingerprints import Fingerprint, pair
from selfmod.tables.reading import Unclear
from selfmod.tables.repeats import NewRow
from selfmod.tables.rows import Row
from selfmod.tables.table import Remarks
from selfmod.text import count, one_line
from selfmod.turn.approval import CannotRebuild, Policy, settle
from selfmod.turn.events import Asked, Events, follow
from selfmod.turn.proposal import Origin, Outcome, Proposal
from selfmod.turn.transcript import exchange

CANCELLED = "Cancelled: nothing was imported."
_MOST_NOTES = 30


@dataclass(frozen=True)
class Imported:
    """How an import ended, and how many rows it added or would add."""

    outcome: Outcome
    added: int
    skipped: int

    def closing_line(self, into: str) -> str:
        """The line that ends an import, which scripts may read."""
        return f"Added {count(self.added, 'row')} to {into}, skipped {self.skipped:,}."


def import_file(program: StoredProgram, order: ImportRequest, policy: Policy) -> Events[Imported]:
    """Add a file's rows to a collection, asking about whatever is unclear, and save them."""
    importing = FileImport(program, order)
    with naming(order.file.name):
        proposal = yield from importing.propose()
    yield Progress("Saving")
    outcome = yield from settle(importing, proposal, policy)
    if outcome.commit:  # so that the model knows of it in the next turn
        program.records.remember(exchange(proposal.origin.request, outcome))
    return Imported(outcome, importing.added, importing.skipped)


@contextmanager
def naming(source: str) -> Iterator[None]:
    """Makes a failure say that nothing was imported, and from where."""
    try:
        yield
    except SetupError:
        raise
    except SelfmodError as error:
        raise SelfmodError(f"Nothing was imported from {source}. {error}") from error


class Import:
    """Stands for the program as the `Subject` of an import, with no need of the file.

    It keeps the fingerprints in step with the rows when the proposal is edited or made again.
    """

    def __init__(self, program: StoredProgram) -> None:
        self._program = program

    def __getattr__(self, name: str) -> Any:
        return getattr(self._program, name)

    def rebuilt(self, proposal: Proposal) -> Proposal:
        """The proposal without the rows that have come meanwhile."""
        origin, base = proposal.origin, self._program.current()
        log, record = ImportLog(self._program.history()), ImportRecord.parse(origin.imported)
        if record is None or (base.content == proposal.base and origin.knew in (None, _ids(log))):
            return self._program.rebuilt(proposal)
        before, after = map(self._program.runner.load, (proposal.base, proposal.content))
        name, now = record.into, base.data.get(record.into)
        rows = _appended(record, before, after)
        if rows is None or (now.kind != after.data[name].kind if now else name in before.data):
            return self._program.rebuilt(replace(proposal, origin=replace(origin, imported="")))
        empty = after.data[name].emptied()
        old, now = before.data.get(name, empty), now or empty
        left = rows if origin.knew is None else _not_come(rows, old, now, origin.knew, log, name)
        taken = set(now.items if record.is_set else now.keys)
        left = [new for new in left if (new.row.key or new.row.item) not in taken]
        try:
            version = _holding(self._program, base, name, now, left, is_unfinished=True)
        except BadReply as error:
            raise CannotRebuild(f"Its rows no longer fit `{name}`. {error}") from error
        origin = replace(
            origin,
            request=re.sub(r"\S+ rows?", count(len(left), "row"), origin.request, count=1),
            imported=str(record.with_rows([new.fingerprint for new in left])),
            knew=None if origin.knew is None else _ids(log),
        )
        came = len(rows) - len(left)
        notes = [f"Skipped {count(came, 'more row')}, added meanwhile."] if came else []
        if not set(proposal.origin.knew or ()) <= set(_ids(log)):
            notes.append(
                "An import was undone meanwhile. For rows that were skipped, import again."
            )
        fresh = self._program.becoming(version, origin)
        return replace(fresh, notes=(*proposal.notes, *notes), needs=fresh.needs | proposal.needs)

    def revised(self, proposal: Proposal, content: bytes) -> Proposal:
        revised, load = self._program.revised(proposal, content), self._program.runner.load
        if not (record := ImportRecord.parse(proposal.origin.imported)):
            return revised
        old, new = (load(text).data.get(record.into) for text in (proposal.content, content))
        rows = []
        if old and new and not record.is_set:
            known = dict(
                zip(reversed(range(len(old.items))), reversed(record.fingerprints()), strict=False)
            )
            followed = (
                known.get(-1 if at is None else at, Fingerprint()) for at in align(old, new)
            )
            rows = list(dropwhile(lambda row: not row.content, followed))
        return replace(
            revised, origin=replace(revised.origin, imported=str(record.with_rows(rows)))
        )


class FileImport(Import):
    """Proposes the import of a file, and reads it again if the program changes meanwhile."""

    def __init__(self, program: StoredProgram, order: ImportRequest) -> None:
        super().__init__(program)
        self._order = order
        self._proposal: Proposal | None = None
        self.added = self.skipped = 0

    def propose(self) -> Events[Proposal]:
        base, name = self._program.current(), self._order.into
        log = ImportLog(self._program.history())
        past = PastImports(list(log.rows(log.standing(), name).values()), log.readings(name))
        addition, remarks = yield from self._addition(base, past)
        rows, is_set = addition.rows, addition.kind in SETS
        rows = sorted(rows, key=lambda new: new.row.item) if is_set else rows
        self.added, self.skipped = len(rows), addition.skipped
        yield Progress("Writing and checking the program")
        old = base.data.get(name, Value(addition.kind))
        version = _holding(self._program, base, name, old, rows, addition.is_unfinished)
        prints = [row.fingerprint for row in rows]
        is_statement = any(row.layout for row in prints)
        record = ImportRecord(name, addition.layout, addition.reading, "", is_statement, is_set)
        origin = Origin(
            f"Import {count(len(rows), 'row')} from {one_line(self._order.file.name)} into {name}",
            "import",
            imported=str(record.with_rows(prints)),
            knew=None if self._order.takes_all else _ids(log),
        )
        proposal = self._program.becoming(version, origin)
        notes = list(remarks.notes.values())
        if len(notes) > _MOST_NOTES:
            notes[_MOST_NOTES:] = [f"And {count(len(notes) - _MOST_NOTES, 'more remark')}."]
        if rows:
            notes.append(f"{count(len(rows), 'row')} to add, {self.skipped:,} to skip.")
        needs = proposal.needs | ({"loss"} if remarks.loses and rows else set())
        self._proposal = replace(proposal, notes=tuple(notes), needs=needs)
        return self._proposal

    def _addition(self, base: LoadedVersion, past: PastImports) -> Events[tuple[Addition, Remarks]]:
        """Reads the file, and again after each answer."""
        while True:
            order, remarks = self._order, Remarks()
            try:
                addition = yield from rows_to_add(order, base.outline, base.data, past, remarks)
                return addition, remarks
            except Unclear as unclear:
                labels = [choice.label for choice in unclear.choices]
                yield (asked := Asked(unclear.question, labels, unclear.sample))
                if asked.answer is None:
                    raise
                answer = unclear.choices[asked.answer].reading
                self._order = replace(order, reading=order.reading.then(answer))

    def rebuilt(self, proposal: Proposal) -> Proposal:
        if proposal is not self._proposal:  # the user has edited it
            return super().rebuilt(proposal)
        if self._program.current().content == proposal.base:
            return self._program.rebuilt(proposal)
        return follow(self.propose())


def _ids(log: ImportLog) -> tuple[str, ...]:
    return tuple(sorted(one.id for one in log.standing()))


def _appended(
    record: ImportRecord, before: LoadedVersion, after: LoadedVersion
) -> list[NewRow] | None:
    """The rows that an import appends, or None if an edit has made it do anything else."""
    changes, new = after.since(before), after.data.get(record.into)
    if not new or changes.text or any(fact.place.name != record.into for fact in changes.facts):
        return None
    old = before.data.get(record.into, new.emptied())
    if record.is_set:
        rows = list(map(Row, sorted(set(new.items) - set(old.items))))
    else:
        rows = [Row(new.items[at], new.key_at(at)) for at in range(len(old.items), len(new.items))]
    prints = [Fingerprint()] * len(rows) + record.fingerprints()
    added = list(map(NewRow, rows, prints[len(prints) - len(rows) :]))
    return added if extended(old, rows) == new else None


def _not_come(
    rows: list[NewRow], old: Value, now: Value, knew: tuple[str, ...], log: ImportLog, into: str
) -> list[NewRow]:
    """The rows that no later import has brought, and that nobody has added by other means."""
    known = frozenset(one for one in log.by_commit.values() if one.id in knew)
    arrived = list(log.unknown_rows(log.standing(), known, into).values())
    pairs = pair([new.fingerprint for new in rows], arrived)
    added, imported = (
        Counter(now.items) - Counter(old.items),
        Counter(row.content for row in arrived),
    )
    left = []
    for new in (new for at, new in enumerate(rows) if at not in pairs):
        if added[new.row.item] > imported[new.fingerprint.content] and not now.keys:
            added[new.row.item] -= 1
        else:
            left.append(new)
    return left


def _holding(
    program: StoredProgram,
    base: LoadedVersion,
    name: str,
    old: Value,
    rows: list[NewRow],
    is_unfinished: bool,
) -> LoadedVersion:
    """The version in which the collection has these rows too."""
    if not rows:
        return base
    _require_room(base, rows)
    load = program.runner.load
    data = base.data | {name: extended(old, [new.row for new in rows])}
    if is_unfinished:
        # Only running the class tells its defaults. They are written out, so that one such
        # as today's date stays as it was.
        draft = write_back(base.outline, base.data, data)
        data[name] = load(base.encode(draft.text), draft).data[name]
    return candidate.written_back(load, base, Run(data=data))


def _require_room(base: LoadedVersion, rows: list[NewRow]) -> None:
    """Refuse by an estimate of the size, before the long work. Loading checks the real one."""
    sample = rows[:: 1 + len(rows) // 200]
    size = len(base.content) + len(rows) * median(len(show(new.row.item)) for new in sample)
    if size > MAX_PROGRAM_BYTES:
        raise SelfmodError(
            f"It would make the program about {size / 10**6:.0f} MB, and the limit is "
            f"{MAX_PROGRAM_BYTES // 10**6} MB."
        )
