"""Making a spec's calls: each once, however often the code that reaches it is run."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime

from selfmod.errors import BadReply, SelfmodError
from selfmod.folder.agent.trust import Untrusted
from selfmod.folder.calls import run_call
from selfmod.folder.workspace.call_trust import require_trusted
from selfmod.folder.workspace.spec import Spec
from selfmod.folder.workspace.subject import Workspace
from selfmod.models.interface import ModelError
from selfmod.text import inert, one_line, shorten
from selfmod.turn.changes import Action
from selfmod.turn.meter import OverCap

MAX_CALLS = 20  # of one subagent
_DEFERRED = "deferred-calls"


@dataclass(frozen=True)
class CallPlace:
    """Where in a turn a call is reached. One that is reached there again is not run again."""

    spec: str
    subagent: int  # counts those of the spec
    words: tuple[str, ...]  # the call's name and arguments
    repeat: int  # how often that subagent has made this call before

    def __str__(self) -> str:
        return shorten(one_line(inert(str(Action("call", self.words)))), 200)


@dataclass(frozen=True)
class CallResult:
    """What a call printed, or why it failed, and at what time."""

    place: CallPlace
    time: str
    output: str = ""
    failure: str = ""


@dataclass(frozen=True)
class _DeferredCalls:
    """The stored record: for each spec whose run waits, that run's task and the calls it made."""

    runs: dict[str, tuple[str, tuple[CallResult, ...]]] = field(default_factory=dict)


class TurnCalls:
    """The calls of one turn, which outlast any new start of it."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.results: dict[CallPlace, CallResult] = {}

    @property
    def failures(self) -> list[str]:
        return [result.failure for result in list(self.results.values()) if result.failure]

    def require_allowed(self, spec: Spec) -> None:
        require_trusted(self._workspace.records, self._workspace.tree(), spec)

    def make(self, spec: Spec, place: CallPlace, tell: Callable[[str], None]) -> CallResult:
        """The result of the call, which is run unless it has been. `tell` reaches the person."""
        if place not in self.results:
            self.require_allowed(spec)
            begun = CallResult(place, f"{datetime.now():%Y-%m-%d %H:%M}")
            self.results[place] = replace(begun, failure=f"This did not end in time: {place}")
            tell(f"{spec.path} runs: {place}")
            try:
                self.results[place] = replace(begun, output=self._run(spec, place.words))
            except SelfmodError as error:
                self.results[place] = replace(begun, failure=f"This failed: {place}\n{error}.")
                tell(self.results[place].failure)
        return self.results[place]

    def _run(self, spec: Spec, words: tuple[str, ...]) -> str:
        return run_call(self._workspace.path, spec.calls[words[0]], words[1:])

    @contextmanager
    def kept_if_deferred(self, spec: str, task: str) -> Iterator[None]:
        """Keeps the results for the next try of a scheduled run that has to wait."""
        records = self._workspace.records
        runs = records.load(_DEFERRED, _DeferredCalls).runs
        if spec in runs:
            deferred_task, results = runs.pop(spec)
            self.results = {result.place: result for result in results if deferred_task == task}
            records.save(_DEFERRED, _DeferredCalls(runs))
        try:
            yield
        except (ModelError, OverCap, Untrusted):
            if self.results:
                runs[spec] = task, tuple(self.results.values())
                records.save(_DEFERRED, _DeferredCalls(runs))
            raise


class StatedCalls(TurnCalls):
    """The calls of a scenario's turn. No command runs: each gives what the scenario states.

    `unstated` gains the name of any for which that states nothing.
    """

    def __init__(
        self, outputs: Mapping[str, str], unstated: list[str], workspace: Workspace
    ) -> None:
        super().__init__(workspace)
        self._outputs, self._unstated = outputs, unstated

    def make(self, spec: Spec, place: CallPlace, tell: Callable[[str], None]) -> CallResult:
        return super().make(spec, place, lambda text: None)

    def require_allowed(self, spec: Spec) -> None:
        """Needs no trust."""

    def _run(self, spec: Spec, words: tuple[str, ...]) -> str:
        if words[0] not in self._outputs:
            self._unstated.append(words[0])
            raise SelfmodError("the scenario states no output for it")
        return self._outputs[words[0]]


class SubagentCalls:
    """The calls of one subagent, counted so that a step which is run again finds their results."""

    def __init__(self, turn: TurnCalls, spec: Spec, number: int) -> None:
        self.spec, self._turn, self._number = spec, turn, number
        self._earlier = Counter[tuple[str, ...]]()  # of the steps that stand
        self._step: list[CallResult] = []
        self._places: set[CallPlace] = set()

    def make(
        self, words: tuple[str, ...], position: int, tell: Callable[[str], None]
    ) -> CallResult:
        """The result of the call at this `position` among those of the present step."""
        if position < len(self._step):
            if self._step[position].place.words != words:
                raise BadReply(
                    "The statements run again after a subagent, so the arguments of a call must "
                    "not hold the time or a random value. Make the call in a step of its own."
                )
            return self._step[position]
        repeat = self._earlier[words] + sum(result.place.words == words for result in self._step)
        place = CallPlace(self.spec.path, self._number, words, repeat)
        if len(self._places | {place}) > MAX_CALLS:
            raise BadReply(f"A subagent may make {MAX_CALLS} calls at most.")
        self._places.add(place)
        self._step.append(self._turn.make(self.spec, place, tell))
        return self._step[-1]

    def end_step(self, stands: bool) -> list[CallResult]:
        """Returns the step's results. Unless it `stands`, its next try gets the same ones."""
        results, self._step = self._step, []
        if stands:
            self._earlier.update(result.place.words for result in results if not result.failure)
        return results
