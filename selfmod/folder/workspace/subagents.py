"""The subagents of one caller in one turn. Each has a context and a draft of its own."""

import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from queue import Empty, SimpleQueue

from selfmod.check.rules.contracts import contract_of, missing_fields
from selfmod.check.tree import Tree
from selfmod.errors import BadReply, SelfmodError, SetupError, explain
from selfmod.folder.draft import FolderDraft
from selfmod.folder.interpreter import FolderInterpreter
from selfmod.folder.verbs import Verbs
from selfmod.folder.workspace.boot import PROMPTS
from selfmod.folder.workspace.subject import Workspace, require_no_errors
from selfmod.models.interface import Progress, Prompt, Text, prompt_tokens
from selfmod.models.local_only import admit
from selfmod.source.reply import Reply
from selfmod.text import count
from selfmod.turn.builder import Builder
from selfmod.turn.changes import Action
from selfmod.turn.events import Event, Replied, Steps, follow
from selfmod.turn.loop import Done, Failed, Loop, Result
from selfmod.turn.meter import Meter, OverCap
from selfmod.turn.transcript import Transcript, read_rules

MAX_SUBAGENTS = 32  # in a turn, at every depth together
AT_ONCE = 8
RESULT_CHARACTERS = 20_000
_USUAL = {"tokens": 100_000, "seconds": 600, "depth": 2}
_UNSTATED_SCOPE = ("memory/",)


class OverBudget(SelfmodError):
    pass


@dataclass(frozen=True)
class Spec:
    """`depth` is how many levels of subagents it may have below it."""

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
        if not isinstance(stated, Mapping) or not all(map(_is_allowance, stated.items())):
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
            **_USUAL | dict(stated),
        )

    def require_expected(self, task: str) -> None:
        if missing := missing_fields(self.expects, task):
            raise BadReply(f"{self.path} expects {_lines(missing)} in its task.")

    def require_returned(self, result: str) -> None:
        if missing := missing_fields(self.returns, result):
            raise BadReply(f"The spec returns {_lines(missing)}. Print that as well.")


def _is_allowance(stated: tuple[object, object]) -> bool:
    name, amount = stated
    return name in _USUAL and type(amount) is int and 0 <= amount < 10**9


def _lines(fields: list[str]) -> str:
    return " and ".join(f"a line `{name}: ...`" for name in fields)


@dataclass(frozen=True)
class SubagentTask:
    spec: Spec
    task: str
    repeat: int = 0  # how often the reply has already given this spec this task


@dataclass
class SubagentBudget:
    """What a subagent spends counts against each of its callers too."""

    spec: Spec
    above: "SubagentBudget | None"
    began: float = field(default_factory=time.monotonic)
    spent: list[int] = field(default_factory=list)
    is_dropped: bool = False

    @property
    def chain(self) -> list["SubagentBudget"]:
        return [self, *(self.above.chain if self.above else ())]

    def spend(self, tokens: int) -> None:
        for each in self.chain:
            each.spent.append(tokens)

    def require(self, more_tokens: int = 0) -> None:
        for each in self.chain:
            spec = each.spec
            if sum(each.spent) + more_tokens > spec.tokens:
                raise OverBudget(
                    f"It needs more than the {spec.tokens:,} tokens in the budget of {spec.path}."
                )
            if each.is_dropped or time.monotonic() > each.began + spec.seconds:
                raise OverBudget(
                    f"It ran past the {spec.seconds:,} seconds in the budget of {spec.path}."
                )


@dataclass(frozen=True)
class Finished:
    result: str = ""
    actions: tuple[Action, ...] = ()
    failure: str = ""


@dataclass
class Subagents:
    """`start` is the caller's draft before its reply, and `budget` its own, if it is a subagent."""

    workspace: Workspace
    meter: Meter
    retries: int
    start: FolderDraft
    make_verbs: Callable[["Subagents", FolderDraft], Verbs]
    budget: SubagentBudget | None = None
    started: list[SubagentTask] = field(default_factory=list)
    refused: set[str] = field(default_factory=set)  # by the guard
    finished: dict[SubagentTask, Finished] = field(default_factory=dict)
    local_only: set[str] = field(default_factory=set)  # the files shown, at any depth

    @property
    def callers(self) -> list[Spec]:
        """The nearest first."""
        return [each.spec for each in self.budget.chain] if self.budget else []

    def interpreter(self) -> FolderInterpreter:
        verbs = partial(self.make_verbs, self)
        return FolderInterpreter(self.start.fork(), verbs, refused=self.refused)

    def show(self, path: str, text: str) -> None:
        """Call this before a model gets a file's text. Raises SetupError if it may not."""
        admit(self.local_only, path, text, self.meter.model.traits)

    def job(self, path: str, task: str) -> SubagentTask:
        """From the spec as it is saved, whatever this turn would make of it."""
        tree = self.workspace.tree()
        path = f"{path}/README.md" if tree.is_dir(path) else path
        if not self.workspace.stores.is_orders(path):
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

    def run(self, jobs: Mapping[SubagentTask, FolderDraft]) -> Steps[None]:
        waiting, running = deque(jobs), dict[SubagentTask, SubagentBudget]()
        ends = SimpleQueue[tuple[SubagentTask, Finished | BaseException]]()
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
        ends: SimpleQueue[tuple[SubagentTask, Finished | BaseException]],
    ) -> None:
        """One that is past its time is not waited for: its model may never answer."""
        try:
            job, end = ends.get(timeout=0.2)
        except Empty:
            for job, budget in list(running.items()):
                try:
                    budget.require()
                except OverBudget as error:
                    self.finished[job] = Finished(failure=str(error))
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
        ends: SimpleQueue[tuple[SubagentTask, Finished | BaseException]],
    ) -> None:
        try:
            if number > MAX_SUBAGENTS:
                raise OverBudget(f"A turn may have {MAX_SUBAGENTS} subagents at most.")
            team = replace(self, start=start, budget=budget, finished={})
            ends.put((job, _Subagent(team, job, budget).finish()))
        except (SetupError, OverCap) as error:
            ends.put((job, error))
        except (SelfmodError, OSError) as error:
            ends.put((job, Finished(failure=explain(error))))
        except BaseException as error:
            ends.put((job, error))


class _Subagent:
    def __init__(self, team: Subagents, job: SubagentTask, budget: SubagentBudget) -> None:
        spec, traits = job.spec, team.meter.model.traits
        opening = f"Your spec, {spec.path}:\n\n{spec.text.strip()}\n"
        opening += f"\nYou may modify only: {', '.join(spec.modifies) or 'nothing'}."
        rules = read_rules(PROMPTS / "subagent.txt", with_practice=traits.profile == "small")
        self._transcript = Transcript(traits, rules, opening)
        self._transcript.local_only = team.local_only
        self._transcript.ask(job.task)
        self._team, self._spec, self._budget = team, spec, budget
        self._interpreter = team.interpreter()
        self._builder = Builder(self._interpreter, self._transcript, output_is_answer=True)
        self._under_way = 0  # tokens of the call that has not ended

    def finish(self) -> Finished:
        team = self._team
        loop = Loop(team.meter, self._transcript, team.retries, before_call=self._require_budget)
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

    def _step(self, text: str) -> Steps[Result[Finished]]:
        if not isinstance(result := (yield from self._builder.step(text)), Done):
            return result
        try:
            return Done(self._finished(self._interpreter.parse(text)))
        except BadReply as error:
            self._interpreter = self._team.interpreter()
            self._builder = Builder(self._interpreter, self._transcript, output_is_answer=True)
            return Failed(str(error))

    def _finished(self, reply: Reply) -> Finished:
        """Words beside code only say what it does."""
        draft, words = self._interpreter.draft, reply.notes if reply.acts else reply.words
        result = "\n".join([self._builder.output.strip(), *words]).strip()
        self._spec.require_returned(result)
        if len(result) > RESULT_CHARACTERS:
            raise BadReply(
                f"A result may have {RESULT_CHARACTERS:,} characters, and that has "
                f"{len(result):,}. Print less, or write it to a file and print the path."
            )
        if draft.actions:
            require_no_errors(self._team.workspace.new_findings(draft, self._team.start))
        return Finished(result, tuple(draft.actions))
