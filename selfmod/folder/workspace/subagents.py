"""Subagents: the specs that they run, their budgets, and running several at once."""

import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue

from selfmod.check.rules.contracts import contract_of, missing_fields
from selfmod.check.tree import Tree
from selfmod.errors import BadReply, SelfmodError, SetupError, explain
from selfmod.folder.draft import FolderDraft
from selfmod.folder.interpreter import FolderInterpreter
from selfmod.folder.verbs import Verbs
from selfmod.folder.workspace.subject import Workspace, require_no_errors
from selfmod.models.interface import ModelChanged, Progress, Prompt, Text, prompt_tokens
from selfmod.models.local_only import admit
from selfmod.source.reply import Reply
from selfmod.text import count
from selfmod.turn.builder import Builder
from selfmod.turn.changes import Action
from selfmod.turn.events import Event, Events, Replied, follow
from selfmod.turn.loop import Done, Failed, Loop, Result
from selfmod.turn.meter import Meter, OverCap
from selfmod.turn.transcript import Transcript, read_rules

MAX_SUBAGENTS = 32  # in a turn, at every depth together
AT_ONCE = 8
RESULT_CHARACTERS = 20_000
_DEFAULT_BUDGET = {"tokens": 100_000, "seconds": 600, "depth": 2}
_PROMPT = Path(__file__).with_name("prompts") / "subagent.txt"
_UNSTATED_SCOPE = ("memory/",)


class OverBudget(SelfmodError):
    """A subagent has used up its tokens or its time."""


@dataclass(frozen=True)
class Spec:
    """A spec as a subagent runs it: its text, its contract and its budget.

    `depth` is how many levels of subagents it may have below it.
    """

    path: str
    text: str
    expects: tuple[str, ...]
    returns: tuple[str, ...]
    modifies: tuple[str, ...]
    tokens: int
    seconds: int
    depth: int

    @classmethod
    def read(cls, tree: Tree, path: str) -> "Spec":
        document = tree.document(path)
        if document is None:
            raise BadReply(f"There is no spec {path}. Give the path that a route names.")
        contract = contract_of(document)
        problems = [*contract.problems, *filter(None, [document.head.fault])]
        stated = document.front_matter.get("budget", {})
        if not isinstance(stated, Mapping) or not all(map(_is_limit, stated.items())):
            problems.append("`budget` takes `tokens`, `seconds` and `depth`, each a whole number.")
        if problems or not isinstance(stated, Mapping):
            raise BadReply(f"The front matter of {path} cannot be used. {problems[0]}")
        modifies = _UNSTATED_SCOPE if contract.modifies is None else contract.modifies
        return cls(
            path,
            document.text,
            contract.expects,
            contract.returns,
            modifies,
            **_DEFAULT_BUDGET | dict(stated),
        )

    def require_expected(self, task: str) -> None:
        if missing := missing_fields(self.expects, task):
            raise BadReply(f"{self.path} expects {_lines(missing)} in its task.")

    def require_returned(self, result: str) -> None:
        if missing := missing_fields(self.returns, result):
            raise BadReply(f"The spec returns {_lines(missing)}. Print that as well.")


@dataclass(frozen=True)
class SubagentTask:
    """One call of `delegate`."""

    spec: Spec
    task: str
    repeat: int = 0  # how often the reply has already given this spec this task


@dataclass
class SubagentBudget:
    """What a subagent has spent, which counts against each of its callers too."""

    spec: Spec
    above: "SubagentBudget | None"
    began: float = field(default_factory=time.monotonic)
    spent: list[int] = field(default_factory=list)
    is_dropped: bool = False

    @property
    def chain(self) -> list["SubagentBudget"]:
        return [self, *(self.above.chain if self.above else ())]

    def spend(self, tokens: int) -> None:
        for budget in self.chain:
            budget.spent.append(tokens)

    def require(self, more_tokens: int = 0) -> None:
        for budget in self.chain:
            spec = budget.spec
            if sum(budget.spent) + more_tokens > spec.tokens:
                raise OverBudget(
                    f"It needs more than the {spec.tokens:,} tokens in the budget of {spec.path}."
                )
            if budget.is_dropped or time.monotonic() > budget.began + spec.seconds:
                raise OverBudget(
                    f"It ran past the {spec.seconds:,} seconds in the budget of {spec.path}."
                )


@dataclass(frozen=True)
class SubagentResult:
    """A subagent's answer and actions, or why it failed."""

    result: str = ""
    actions: tuple[Action, ...] = ()
    failure: str = ""


@dataclass
class Subagents:
    """The subagents of one caller in one turn. Each has a context and a draft of its own.

    `start` is the caller's draft before its reply, and `budget` its own, if it is a subagent.
    """

    workspace: Workspace
    meter: Meter
    retries: int
    start: FolderDraft
    make_verbs: Callable[["Subagents", FolderDraft], Verbs]
    budget: SubagentBudget | None = None
    started: list[SubagentTask] = field(default_factory=list)
    refused: set[str] = field(default_factory=set)  # by the guard
    finished: dict[SubagentTask, SubagentResult] = field(default_factory=dict)
    local_only: set[str] = field(default_factory=set)  # the files shown, at any depth

    @property
    def callers(self) -> list[Spec]:
        """The specs of the subagents that these work for, the nearest first."""
        return [budget.spec for budget in self.budget.chain] if self.budget else []

    def interpreter(self) -> FolderInterpreter:
        verbs = partial(self.make_verbs, self)
        return FolderInterpreter(self.start.fork(), verbs, refused=self.refused)

    def show(self, path: str, text: str) -> None:
        """Admits a file's text, before a model gets it. Raises SetupError if it may not."""
        admit(self.local_only, path, text, self.meter.model.info)

    def job(self, path: str, task: str) -> SubagentTask:
        """A task for the spec as that is saved, whatever this turn would make of it."""
        tree = self.workspace.tree()
        path = f"{path}/README.md" if tree.is_dir(path) else path
        if not self.workspace.stores.is_instruction(path):
            raise BadReply(f"{path} is not a spec. Only instructions, as in operations/, are run.")
        for below, caller in enumerate(self.callers):
            if below >= caller.depth:
                raise BadReply(
                    f"{caller.path} allows a depth of {caller.depth}. Do the work yourself."
                )
        spec = Spec.read(tree, path)
        self.show(path, spec.text)
        spec.require_expected(task)
        return SubagentTask(spec, task)

    def require_room(self) -> None:
        if len(self.started) >= MAX_SUBAGENTS:
            raise BadReply(
                f"A turn may have {MAX_SUBAGENTS} subagents at most. The statements run again "
                "after each, so a task must not hold the time or a random value."
            )

    def run(self, jobs: Mapping[SubagentTask, FolderDraft]) -> Events[None]:
        """Runs each task from its draft, several at once, and keeps the results in `finished`."""
        waiting, running = deque(jobs), dict[SubagentTask, SubagentBudget]()
        ends = SimpleQueue[tuple[SubagentTask, SubagentResult | BaseException]]()
        try:
            while waiting or running:
                while waiting and len(running) < AT_ONCE:
                    job = waiting.popleft()
                    running[job] = SubagentBudget(job.spec, self.budget)
                    self.started.append(job)
                    arguments = job, jobs[job], running[job], len(self.started), ends
                    threading.Thread(target=self._work, args=arguments, daemon=True).start()
                done = len(jobs) - len(waiting) - len(running)
                yield Progress(
                    f"Waiting for {count(len(jobs) - done, 'subagent')}", done, len(jobs)
                )
                self._collect(running, ends)
        finally:
            for budget in running.values():
                budget.is_dropped = True

    def _collect(
        self,
        running: dict[SubagentTask, SubagentBudget],
        ends: SimpleQueue[tuple[SubagentTask, SubagentResult | BaseException]],
    ) -> None:
        """Waits a moment for a result, and drops those past their time: they may never answer."""
        try:
            job, end = ends.get(timeout=0.2)
        except Empty:
            for job, budget in list(running.items()):
                try:
                    budget.require()
                except OverBudget as error:
                    self.finished[job] = SubagentResult(failure=str(error))
                    del running[job]
            return
        if isinstance(end, BaseException):
            raise end
        if running.pop(job, None):
            self.finished[job] = end

    def _work(
        self,
        job: SubagentTask,
        start: FolderDraft,
        budget: SubagentBudget,
        number: int,
        ends: SimpleQueue[tuple[SubagentTask, SubagentResult | BaseException]],
    ) -> None:
        try:
            if number > MAX_SUBAGENTS:
                raise OverBudget(f"A turn may have {MAX_SUBAGENTS} subagents at most.")
            subagents = replace(self, start=start, budget=budget, finished={})
            ends.put((job, _Subagent(subagents, job, budget).finish()))
        except (SetupError, OverCap, ModelChanged) as error:  # these concern the whole turn
            ends.put((job, error))
        except (SelfmodError, OSError) as error:
            ends.put((job, SubagentResult(failure=explain(error))))
        except BaseException as error:
            ends.put((job, error))


class _Subagent:
    """One subagent's dialogue with the model."""

    def __init__(self, subagents: Subagents, job: SubagentTask, budget: SubagentBudget) -> None:
        spec, info = job.spec, subagents.meter.model.info
        opening = f"Your spec, {spec.path}:\n\n{spec.text.strip()}\n"
        opening += f"\nYou may modify only: {', '.join(spec.modifies) or 'nothing'}."
        rules = read_rules(_PROMPT, with_practice=info.profile == "small")
        self._transcript = Transcript(info, rules, opening)
        self._transcript.local_only = subagents.local_only
        self._transcript.ask(job.task)
        self._subagents, self._spec, self._budget = subagents, spec, budget
        self._interpreter = subagents.interpreter()
        self._builder = Builder(self._interpreter, self._transcript, output_is_answer=True)
        self._under_way = 0  # tokens of the call that has not ended

    def finish(self) -> SubagentResult:
        subagents = self._subagents
        loop = Loop(
            subagents.meter, self._transcript, subagents.retries, before_call=self._require_budget
        )
        return follow(loop.run(self._step), self._count)

    def _require_budget(self, prompt: Prompt) -> None:
        self._under_way = prompt_tokens(prompt)
        self._budget.require(self._under_way)

    def _count(self, event: Event) -> None:
        if isinstance(event, Text):
            self._under_way += len(event.text) // 4
        elif isinstance(event, Replied):
            self._under_way = 0
            self._budget.spend(event.usage.input_tokens + event.usage.output_tokens)
        self._budget.require(self._under_way)

    def _step(self, text: str) -> Events[Result[SubagentResult]]:
        if not isinstance(result := (yield from self._builder.step(text)), Done):
            return result
        try:
            return Done(self._finished(self._interpreter.parse(text)))
        except BadReply as error:
            self._interpreter = self._subagents.interpreter()
            self._builder = Builder(self._interpreter, self._transcript, output_is_answer=True)
            return Failed(str(error))

    def _finished(self, reply: Reply) -> SubagentResult:
        """The result of the last reply. Words beside code, which only explain it, are left out."""
        draft, words = self._interpreter.draft, reply.notes if reply.acts else reply.words
        result = "\n".join([self._builder.output.strip(), *words]).strip()
        self._spec.require_returned(result)
        if len(result) > RESULT_CHARACTERS:
            raise BadReply(
                f"A result may have {RESULT_CHARACTERS:,} characters, and that has "
                f"{len(result):,}. Print less, or write it to a file and print the path."
            )
        if draft.actions:
            require_no_errors(self._subagents.workspace.new_findings(draft, self._subagents.start))
        return SubagentResult(result, tuple(draft.actions))


def _is_limit(stated: tuple[object, object]) -> bool:
    name, amount = stated
    return name in _DEFAULT_BUDGET and type(amount) is int and 0 <= amount < 10**9


def _lines(fields: list[str]) -> str:
    return " and ".join(f"a line `{name}: ...`" for name in fields)
