"""Saved scenarios: reading them, and playing one on a scratch copy of a program or a workspace.

A scenario is some requests, and what must then hold. Its format is in docs/formats.md.
"""

import tomllib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, Protocol

from selfmod.errors import BadReply, SelfmodError, SetupError
from selfmod.git.versions import History
from selfmod.program.assistant import ProgramAssistant, require_may_send
from selfmod.program.candidate import changed_names
from selfmod.program.subject import StoredProgram
from selfmod.program.version import LoadedVersion
from selfmod.source.syntax import parsing
from selfmod.turn.approval import Policy
from selfmod.turn.events import Events
from selfmod.turn.kinds import KINDS
from selfmod.turn.meter import Meter
from selfmod.turn.proposal import Outcome, Proposal
from selfmod.turn.session import Options, Session

FORMAT = 1
MAX_BYTES = 1_000_000
_KEYS = "request", "expect", "changes"
_TEXTS = "text in quotes, or a list of such texts"
_WORKSPACE_KEYS = {"spec": "a path in quotes", "calls": 'a table such as { weather = "Rain" }'}


@dataclass(frozen=True)
class Scenario:
    """Requests to make in turn, and the Python expressions that must be true afterwards."""

    requests: tuple[str, ...]
    expectations: tuple[str, ...]
    changes: tuple[str, ...] | None  # the only names that may change
    spec: str = ""  # of a workspace: the requests go straight to it
    calls: tuple[tuple[str, str], ...] = ()  # of a workspace: each name, and what that call prints


@dataclass(frozen=True)
class _WrittenScenario:
    request: str | list[str] = field(default_factory=list)
    expect: str | list[str] = field(default_factory=list)
    changes: str | list[str] | None = None
    spec: str = ""
    calls: dict[str, str] = field(default_factory=dict)


def scenarios_file(program: Path) -> Path:
    return program.with_name(f"{program.stem}.scenarios.toml")


def read_scenarios(file: Path, of_workspace: bool = False) -> list[Scenario]:
    """The scenarios in a file, or none if it does not exist. Raises SetupError."""
    if not file.exists():
        return []
    scenarios = []
    for number, table in enumerate(_tables_in(file), 1):
        try:
            scenarios.append(
                _scenario(table, (*_KEYS, *_WORKSPACE_KEYS) if of_workspace else _KEYS)
            )
        except ValueError as error:
            raise SetupError(f"In {file}, scenario {number}: {error}.") from error
    return scenarios


def _tables_in(file: Path) -> list[dict[str, Any]]:
    import msgspec

    if file.stat().st_size > MAX_BYTES:
        raise SetupError(f"{file} is larger than the limit of 1 MB.")
    try:
        top = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise SetupError(f"Cannot read {file}: {error}. Mend it as UTF-8 TOML.") from error
    if top.pop("format", FORMAT) != FORMAT:
        raise SetupError(f"{file} is not in format {FORMAT}. A newer selfmod may read it.")
    try:
        tables = msgspec.convert(top, dict[Literal["scenario"], list[dict[str, Any]]])
    except msgspec.ValidationError as error:
        raise SetupError(f"In {file}: start each scenario with a line `[[scenario]]`.") from error
    return tables.get("scenario", [])


def _scenario(table: dict[str, Any], keys: tuple[str, ...]) -> Scenario:
    """Raises ValueError, which names the key at fault."""
    import msgspec

    if unknown := table.keys() - set(keys):
        raise ValueError(f"`{min(unknown)}` is not a key; the keys are {', '.join(keys)}")
    try:
        written = msgspec.convert(table, _WrittenScenario)
    except msgspec.ValidationError as error:
        key = next(key for key in keys if f"`$.{key}" in str(error))
        raise ValueError(f"`{key}` must be {_WORKSPACE_KEYS.get(key, _TEXTS)}") from error
    requests, expectations = _texts("request", written.request), _texts("expect", written.expect)
    changes = None if written.changes is None else _texts("changes", written.changes)
    if not requests or (not expectations and changes is None):
        raise ValueError("it needs a `request`, and `expect` or `changes`")
    for expression in expectations:
        try:
            parsing.parse(f"bool({expression}\n)")
        except SyntaxError as error:
            raise ValueError(f"`{expression}` is not a Python expression") from error
    return Scenario(requests, expectations, changes, written.spec, tuple(written.calls.items()))


def _texts(key: str, value: str | list[str]) -> tuple[str, ...]:
    texts = tuple(text.strip() for text in ([value] if isinstance(value, str) else value))
    if not all(texts):
        raise ValueError(f"`{key}` must be {_TEXTS}")
    return texts


class Trial(Protocol):
    """One run of a scenario on a scratch copy: the part that programs and workspaces do apart."""

    def turn(self, request: str) -> Events[Outcome]: ...

    def changed_besides(self, allowed: Collection[str]) -> Iterable[str]:
        """The names or paths that the turns have changed, and that `allowed` does not cover."""

    def output_of(self, code: str, answer: str) -> str:
        """What `code` prints on the copy, with `answer` as its `output`. Raises BadReply."""

    def uncheckable(self, expression: str, error: BadReply) -> str:
        """The failure to report for an expectation that could not be run."""


def run_trial(trial: Trial, scenario: Scenario) -> Events[str]:
    """Plays the scenario once. Returns why it fails, or nothing."""
    for request in scenario.requests:
        outcome = yield from trial.turn(request)
        if outcome.wrong_setup:
            raise SetupError(outcome.error)
        if outcome.error:
            return outcome.error
    if scenario.changes is not None and (
        unasked := sorted(trial.changed_besides(scenario.changes))
    ):
        return f"`{unasked[0]}` changed"
    answer = "\n".join([outcome.output, *outcome.notes]).strip()
    for expression in scenario.expectations:
        try:
            said = trial.output_of(f"print('holds' if (\n{expression}\n) else 'fails')", answer)
        except BadReply as error:
            return trial.uncheckable(expression, error)
        if not said.endswith("holds\n"):
            return f"`{expression}` does not hold"
    return ""


class Scratch:
    """Mixed into a subject to make a scratch copy, which has no lock, history or pending list."""

    @contextmanager
    def locked(self) -> Iterator[None]:
        yield

    def history(self) -> History:
        raise SelfmodError("This is a scratch copy, which has no history.")

    def defer(self, proposal: Proposal) -> str:
        return "scratch"


@contextmanager
def scratch_setup(options: Options) -> Iterator[tuple[Path, Options]]:
    """A folder for a scratch copy's records, and options that approve all that passes."""
    with TemporaryDirectory(prefix="selfmod-") as records:
        yield Path(records), replace(options, policy=Policy(True, frozenset(KINDS)))


def play(program: StoredProgram, scenario: Scenario, meter: Meter, options: Options) -> Events[str]:
    """Plays the scenario once on a scratch copy of a program. Returns why it fails, or nothing."""
    start = program.current()
    with scratch_session(program, start, meter, options, program.speaker()) as session:
        return (yield from run_trial(_ProgramTrial(session, start), scenario))


@contextmanager
def scratch_session(
    program: StoredProgram, start: LoadedVersion, meter: Meter, options: Options, speaker: str = ""
) -> Iterator[Session[StoredProgram]]:
    """A session on a scratch copy of a program, as it is at `start`. Nothing of it is kept."""
    require_may_send(program.current(), meter.model.info)
    if problem := program.runner.unconfined:
        raise SetupError(f"This runs a model's code with nobody approving it, and {problem}.")
    with scratch_setup(options) as (records, approving):
        scratch = _ScratchProgram(program.path, start, records, speaker)
        yield Session(ProgramAssistant(scratch), meter, approving)


class _ScratchProgram(Scratch, StoredProgram):
    """A program that is held in memory. It has no grants."""

    def __init__(self, path: Path, version: LoadedVersion, records: Path, speaker: str) -> None:
        super().__init__(path)
        self.records.folder = records
        self.saved = version
        self._speaker = speaker

    def current(self, edited_from: LoadedVersion | None = None) -> LoadedVersion:
        assert self.saved
        return self.saved

    def speaker(self) -> str:
        return self._speaker

    def commit(self, proposal: Proposal) -> str:
        self.saved = self._load(proposal.content)
        return "scratch"


@dataclass(frozen=True)
class _ProgramTrial:
    session: Session[StoredProgram]
    start: LoadedVersion

    def turn(self, request: str) -> Events[Outcome]:
        return self.session.turn(request)

    def changed_besides(self, allowed: Collection[str]) -> Iterable[str]:
        end = self.session.subject.current()
        return changed_names(self.start.data, end.data).difference(allowed)

    def output_of(self, code: str, answer: str) -> str:
        program = self.session.subject
        return program.runner.look(program.current(), f"output = {answer!r}\n{code}")

    def uncheckable(self, expression: str, error: BadReply) -> str:
        return f"An expectation cannot be checked: {error}"
