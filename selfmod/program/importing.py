"""An import as a proposal, which is made afresh if the program changes before it is saved."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

from selfmod.errors import SelfmodError, SetupError
from selfmod.models.interface import Progress
from selfmod.program import candidate
from selfmod.program.runner import Run
from selfmod.program.subject import StoredProgram
from selfmod.program.version import LoadedVersion
from selfmod.source.edit.writeback import write_back
from selfmod.source.limits import MAX_PROGRAM_BYTES
from selfmod.source.values import show
from selfmod.tables.adding import Extended, ImportRequest, add_rows
from selfmod.tables.reading import Unclear
from selfmod.tables.table import Remarks
from selfmod.text import count, one_line
from selfmod.turn.approval import Policy, settle
from selfmod.turn.events import Asked, Events, follow
from selfmod.turn.proposal import Origin, Outcome, Proposal
from selfmod.turn.transcript import exchange

_MOST_NOTES = 30


@dataclass(frozen=True)
class Imported:
    """How an import ended, and how many rows it added or would add."""

    outcome: Outcome
    added: int
    skipped: int


def import_file(program: StoredProgram, order: ImportRequest, policy: Policy) -> Events[Imported]:
    """Add a file's rows to a collection, asking about whatever is unclear, and save them."""
    importing = Import(program, order)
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
    """Proposes an import, and stands for the program as its `Subject`.

    It differs only in `rebuilt`, which imports again: a merge would know nothing of the keys.
    """

    def __init__(self, program: StoredProgram, order: ImportRequest) -> None:
        self._program, self._order, self._source = program, order, order.file.name
        self._proposal: Proposal | None = None
        self.added = self.skipped = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._program, name)

    def propose(self) -> Events[Proposal]:
        base, name = self._program.current(), self._order.into
        result, remarks = yield from self._rows_added(base)
        self.added, self.skipped = result.added, result.skipped
        yield Progress("Writing and checking the program")
        version = self._holding(base, result) if result.added else base
        request = f"Import {count(result.added, 'row')} from {one_line(self._source)} into {name}"
        proposal = self._program.becoming(version, Origin(request, "import"))
        notes = list(remarks.notes.values())
        if len(notes) > _MOST_NOTES:
            notes[_MOST_NOTES:] = [f"And {count(len(notes) - _MOST_NOTES, 'more remark')}."]
        if result.added:
            notes.append(f"{count(result.added, 'row')} to add, {result.skipped:,} to skip.")
        needs = proposal.needs | ({"loss"} if remarks.loses and result.added else set())
        self._proposal = replace(proposal, notes=tuple(notes), needs=needs)
        return self._proposal

    def _rows_added(self, base: LoadedVersion) -> Events[tuple[Extended, Remarks]]:
        """Reads the file, and again after each answer."""
        while True:
            order, remarks = self._order, Remarks()
            try:
                return (yield from add_rows(order, base.outline, base.data, remarks)), remarks
            except Unclear as unclear:
                labels = [choice.label for choice in unclear.choices]
                yield (asked := Asked(unclear.question, labels, unclear.sample))
                if asked.answer is None:
                    raise
                answer = unclear.choices[asked.answer].reading
                self._order = replace(order, reading=order.reading.then(answer))

    def rebuilt(self, proposal: Proposal) -> Proposal:
        if proposal is not self._proposal or self._program.current().content == proposal.base:
            return self._program.rebuilt(proposal)
        return follow(self.propose())

    def _holding(self, base: LoadedVersion, result: Extended) -> LoadedVersion:
        """The version that has the imported rows."""
        _require_room(base, result)
        load, name = self._program.runner.load, self._order.into
        data = base.data | {name: result.value}
        if result.is_unfinished:
            # Only running the class tells its defaults. They are written out, so that one such
            # as today's date stays as it was.
            draft = write_back(base.outline, base.data, data)
            data[name] = load(base.encode(draft.text), draft).data[name]
        return candidate.written_back(load, base, Run(data=data))


def _require_room(base: LoadedVersion, result: Extended) -> None:
    """Refuse by an estimate of the size, before the long work. Loading checks the real one."""
    sample = result.value.items[-result.added :: 1 + result.added // 200]
    size = len(base.content) + result.added * median(len(show(item)) for item in sample)
    if size > MAX_PROGRAM_BYTES:
        raise SelfmodError(
            f"It would make the program about {size / 10**6:.0f} MB, and the limit is "
            f"{MAX_PROGRAM_BYTES // 10**6} MB."
        )
