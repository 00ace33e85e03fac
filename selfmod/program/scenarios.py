"""Saved scenarios, and the scratch copy of a program on which they are played."""

import tomllib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from selfmod.errors import BadReply, SelfmodError, SetupError
from selfmod.git.versions import History
from selfmod.program.assistant import ProgramAssistant, require_may_send
from selfmod.program.candidate import changed_names
from selfmod.program.subject import StoredProgram
from selfmod.program.version import LoadedVersion
from selfmod.source.syntax import parsing
from selfmod.turn.approval import Policy
from selfmod.turn.events import Steps
from selfmod.turn.kinds import KINDS
from selfmod.turn.meter import Meter
from selfmod.turn.proposal import Proposal
from selfmod.turn.session import Options, Session

# PART: A copy of a program on which turns can be tried. Nothing that they do is kept.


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


# PART: Saved scenarios: a request, and what must then hold. The format is in docs/testing.md.

FORMAT = 1
MAX_BYTES = 1_000_000
_KEYS = ("request", "expect", "changes")


@dataclass(frozen=True)
class Scenario:
    requests: tuple[str, ...]
    expectations: tuple[str, ...]
    changes: tuple[str, ...] | None  # the only names that may change
    spec: str = ""  # of a workspace: the requests go straight to it


def scenarios_file(program: Path) -> Path:
    return program.with_name(f"{program.stem}.scenarios.toml")


def read_scenarios(file: Path, of_workspace: bool = False) -> list[Scenario]:
    if not file.exists():
        return []
    if file.stat().st_size > MAX_BYTES:
        raise SetupError(f"{file} is larger than the limit of 1 MB.")
    try:
        table = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise SetupError(f"Cannot read {file}: {error}. Mend it as UTF-8 TOML.") from error
    if table.pop("format", FORMAT) != FORMAT:
        raise SetupError(f"{file} is not in format {FORMAT}. A newer selfmod may read it.")
    listed = table.pop("scenario", [])
    if table or not isinstance(listed, list) or not all(isinstance(each, dict) for each in listed):
        raise SetupError(f"In {file}: start each scenario with a line `[[scenario]]`.")
    scenarios = []
    for number, fields in enumerate(listed, 1):
        try:
            scenarios.append(_scenario(fields, (*_KEYS, "spec") if of_workspace else _KEYS))
        except ValueError as error:
            raise SetupError(f"In {file}, scenario {number}: {error}.") from error
    return scenarios


def _scenario(fields: dict[str, Any], keys: tuple[str, ...]) -> Scenario:
    if unknown := fields.keys() - set(keys):
        raise ValueError(f"`{min(unknown)}` is not a key; the keys are {', '.join(keys)}")
    requests, expectations, changes = (_texts(fields, key) for key in _KEYS)
    if not requests or not (expectations or "changes" in fields):
        raise ValueError("it needs a `request`, and `expect` or `changes`")
    for expression in expectations:
        try:
            parsing.parse(f"bool({expression}\n)")
        except SyntaxError as error:
            raise ValueError(f"`{expression}` is not a Python expression") from error
    if not isinstance(spec := fields.get("spec", ""), str):
        raise ValueError("`spec` must be a path in quotes")
    return Scenario(requests, expectations, changes if "changes" in fields else None, spec)


def _texts(fields: dict[str, Any], key: str) -> tuple[str, ...]:
    value = fields.get(key, [])
    texts = value if isinstance(value, list) else [value]
    if not all(isinstance(each, str) and each.strip() for each in texts):
        raise ValueError(f"`{key}` must be text in quotes, or a list of such texts")
    return tuple(each.strip() for each in texts)


def play(program: StoredProgram, scenario: Scenario, meter: Meter, options: Options) -> Steps[str]:
    """Once, on a scratch copy. Returns why it fails, or nothing."""
    start = program.current()
    with rehearsal(program, start, meter, options, program.speaker()) as session:
        for request in scenario.requests:
            outcome = yield from session.turn(request)
            if outcome.wrong_setup:
                raise SetupError(outcome.error)
            if outcome.error:
                return outcome.error
    end = session.subject.current()
    changed = changed_names(start.data, end.data)
    if scenario.changes is not None and (unasked := changed.difference(scenario.changes)):
        return f"`{min(unasked)}` changed"
    answer = "\n".join([outcome.output, *outcome.notes]).strip()
    for expression in scenario.expectations:
        try:
            check = f"output = {answer!r}\nprint('holds' if (\n{expression}\n) else 'fails')"
            if not session.subject.runner.look(end, check).endswith("holds\n"):
                return f"`{expression}` does not hold"
        except BadReply as error:
            return f"An expectation cannot be checked: {error}"
    return ""
