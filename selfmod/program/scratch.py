"""A copy of a program on which turns can be tried. Nothing that they do is kept."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from selfmod.errors import SelfmodError, SetupError
from selfmod.history.versions import History
from selfmod.program.assistant import ProgramAssistant, require_may_send
from selfmod.program.session import Options, Session
from selfmod.program.subject import StoredProgram
from selfmod.program.version import LoadedVersion
from selfmod.turn.kinds import KINDS
from selfmod.turn.meter import Meter
from selfmod.turn.policy import Policy
from selfmod.turn.proposal import Proposal


class _ScratchProgram(StoredProgram):
    """It has no file, no history and no grants."""

    def __init__(self, path: Path, version: LoadedVersion, records: Path, speaker: str) -> None:
        super().__init__(path)
        self.records.folder = records
        self.saved = version
        self._speaker = speaker

    def locked(self) -> AbstractContextManager[None]:
        return nullcontext()

    def current(self, edited_from: LoadedVersion | None = None) -> LoadedVersion:
        assert self.saved
        return self.saved

    def speaker(self) -> str:
        return self._speaker

    def history(self) -> History:
        raise SelfmodError("This is a scratch copy, which has no history.")

    def defer(self, proposal: Proposal) -> str:
        return "scratch"

    def commit(self, proposal: Proposal) -> str:
        self.saved = self._load(proposal.content)
        return "scratch"


@contextmanager
def rehearsal(
    program: StoredProgram, start: LoadedVersion, meter: Meter, options: Options, speaker: str = ""
) -> Iterator[Session[StoredProgram]]:
    """Every proposal that passes the checks is taken."""
    require_may_send(program.current(), meter.model.traits)
    if problem := program.runner.unconfined:
        raise SetupError(f"This runs a model's code with nobody approving it, and {problem}.")
    with TemporaryDirectory(prefix="selfmod-") as folder:
        scratch = _ScratchProgram(program.path, start, Path(folder), speaker)
        anything = replace(options, policy=Policy(True, frozenset(KINDS)))
        yield Session(ProgramAssistant(scratch), meter, anything)
