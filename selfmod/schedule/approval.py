"""What typing a schedule approved: that command, with the code and the grants that it had then."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

from selfmod.errors import SelfmodError
from selfmod.program.grants import code_texts
from selfmod.program.runner import why_unconfined
from selfmod.program.subject import StoredProgram
from selfmod.program.version import LoadedVersion
from selfmod.sandbox.access import Access
from selfmod.source import syntax
from selfmod.source.limits import MAX_PROGRAM_BYTES
from selfmod.turn.kinds import KINDS
from selfmod.turn.policy import Policy
from selfmod.turn.proposal import Proposal

_CURE = "Read the program, then type the same schedule again to approve that."


@dataclass(frozen=True)
class Approval:
    command_code: str  # a digest of the code that the command reaches
    program_code: str
    access: Access

    @classmethod
    def of(cls, program: StoredProgram, command: str) -> "Approval":
        version = program.current()
        return cls(_command_code(version, command), _program_code(version), program.runner.grants)

    def require_loadable(self, program: StoredProgram) -> None:
        """Loading a program runs it, so this comes first."""
        with program.path.open("rb") as file:
            sketch = program.runner.sketch(file.read(MAX_PROGRAM_BYTES + 1))
        if _program_code(sketch) != self.program_code and why_unconfined(program.path):
            raise SelfmodError(f"The code has changed, and would run unconfined. {_CURE}")

    def policy_for(self, program: StoredProgram, command: str, proposal: Proposal) -> Policy:
        """Changed code gets what `--yes` gives. Raises if the proposal needs more."""
        if proposal.is_effect and program.runner.grants - self.access:
            raise SelfmodError(f"The program has been granted more since. {_CURE}")
        if _command_code(program.current(), command) == self.command_code:
            return Policy(yes=True, allow=frozenset(KINDS))
        if proposal.needs:
            does = "use the grants" if proposal.is_effect else "remove or replace much"
            raise SelfmodError(f"Its code has changed, and it would {does}. {_CURE}")
        return Policy(yes=True)


def _command_code(version: LoadedVersion, command: str) -> str:
    """A new command beside it is no change."""
    if version.language:
        return _program_code(version)
    outline = version.outline
    code = [each for each in outline.code() if each.kind != "import"]
    always = [each.node for each in code if each.kind != "function"]
    named = [each.name for each in code if f"_{each.name}".endswith(f"_{command}")]
    reached = outline.reachable([*named, *syntax.mentioned(always)])
    used = [each for each in code if each.kind != "function" or each.name in reached]
    return _digest(outline.text[each.start : each.end] for each in used)


def _program_code(version: LoadedVersion) -> str:
    other = [each.source for each in version.blocks if each.kind not in ("data", "instructions")]
    return _digest([*code_texts(version.outline), *other])


def _digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="backslashreplace")).hexdigest()
