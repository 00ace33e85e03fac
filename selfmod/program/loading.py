"""Loading a version other than the present one."""

from selfmod.errors import BadReply, SelfmodError
from selfmod.history.versions import History, LogEntry
from selfmod.program.runner import Run, Runner
from selfmod.program.subject import StoredProgram
from selfmod.program.version import LoadedVersion
from selfmod.turn.policy import Approver


class Loader:
    """Loading runs code, and an old or received version may hold code that nobody approved."""

    def __init__(self, program: StoredProgram, person: Approver | None) -> None:
        self._present = self._latest = program.current()
        self._person = person
        self._approved: set[str] = set()
        self.runner: Runner = program.runner

    def load(self, content: bytes | None, what: str) -> LoadedVersion:
        if content is None:
            raise SelfmodError(f"The program's file is not in {what}.")
        if content == self._present.content:
            return self._present
        try:
            if self.runner.unconfined:
                self._require_approval(content, what)
            known = Run(data=self._latest.data, wires=self._latest.wires)
            self._latest = self.runner.load(content, known=known)
            return self._latest
        except BadReply as error:
            raise SelfmodError(f"{what[0].upper()}{what[1:]} cannot be used. {error}") from error

    def at(self, history: History, entry: LogEntry) -> LoadedVersion:
        return self.load(history.content(entry.commit), str(entry))

    def before(self, history: History, entry: LogEntry) -> LoadedVersion:
        return self.load(history.content_before(entry), f"the version before {entry}")

    def _require_approval(self, content: bytes, what: str) -> None:
        changes = self.runner.sketch(content).since(self._present).text
        code = [each.source for each in changes if each.source not in {"", *self._approved}]
        problem = self.runner.unconfined
        if code and not (self._person and self._person.lets_run("\n\n".join(code), problem)):
            raise SelfmodError(
                f"There is other code in {what}, and {problem}. "
                "It is loaded only once you have approved it in a terminal."
            )
        self._approved.update(code)
