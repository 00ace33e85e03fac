"""A program as the memory of another application's model: all that an MCP client can do."""

from dataclasses import replace

from selfmod.app.programs import submit
from selfmod.errors import BadReply, SetupError
from selfmod.models.interface import ModelInfo
from selfmod.program.assistant import require_may_send
from selfmod.program.interpreter import LossRefused
from selfmod.program.search import ProgramSearch, Recalled
from selfmod.program.subject import StoredProgram
from selfmod.program.version import LoadedVersion
from selfmod.source.syntax.commands import ToolCall
from selfmod.text import one_line, shorten
from selfmod.turn.approval import Policy
from selfmod.turn.events import follow
from selfmod.turn.overwritten import offer_back
from selfmod.turn.proposal import Outcome, Proposal

_ANY_CLIENT = ModelInfo("an MCP client", "its own model", False, 0, 0, 0)


class Memory:
    """A program that a client reads, edits and runs, from one thread at a time.

    No person is present, so whatever the policy does not cover is left pending.
    """

    def __init__(self, program: StoredProgram, policy: Policy) -> None:
        self.path = program.path
        self._program, self._policy = program, policy
        self._search = ProgramSearch(program)
        self._loss_was_refused = False

    def current(self) -> LoadedVersion:
        """The program as it is, unless it is local-only, which it may become while it is served."""
        version = self._program.current()
        try:
            require_may_send(version, _ANY_CLIENT)
        except SetupError:
            raise SetupError(
                "This program is marked local-only, and selfmod cannot tell where an MCP client "
                "sends what it reads. To serve it, take that line out of its header."
            ) from None
        return version

    def recall(self, text: str) -> tuple[list[Recalled], str]:
        """The facts that best match the text, and any remark on how the search was made."""
        return self._search.answer(self.current(), text)

    def edit(self, reply: str, request: str, client: str) -> Outcome:
        """Apply a model's reply. As in a turn, a loss after the guard's refusal needs a person."""
        with self._program.locked():
            self.current()
            try:
                proposal = self._program.submit(reply, request)
            except LossRefused:
                self._loss_was_refused = True
                raise
            if self._loss_was_refused and proposal.changes.losses:
                proposal = replace(proposal, needs=proposal.needs | {"loss"})
            elif not proposal.is_idle:
                self._loss_was_refused = False
            return self._settle(proposal, client)

    def run(self, call: ToolCall, client: str) -> Outcome:
        """Run one of the program's commands."""
        with self._program.locked():
            self.current()
            if problem := self._program.runner.unconfined:  # a command may evaluate its arguments
                raise BadReply(
                    f"Nothing was run, because there is no confinement: {problem}. "
                    "Submit it as an edit, which the user can approve."
                )
            return self._settle(self._program.run(call, guarded=True), client)

    def _settle(self, proposal: Proposal, client: str) -> Outcome:
        origin = replace(proposal.origin, kind="mcp", model=f"mcp:{shorten(one_line(client), 80)}")
        proposal = replace(proposal, origin=origin)
        said = follow(offer_back(self._program, can_ask=False))
        outcome = follow(submit(self._program, proposal, self._policy))
        return replace(outcome, hints=(*said, *outcome.hints))
