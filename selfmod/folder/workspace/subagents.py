"""Subagents: their budgets, running several at once, and each one's dialogue with the model."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count as numbers
from pathlib import Path
from queue import Empty, SimpleQueue

from selfmod.errors import BadReply, SelfmodError, SetupError, explain
from selfmod.folder.draft import FolderDraft
from selfmod.folder.interpreter import Asides, FolderInterpreter
from selfmod.folder.verbs import Verbs
from selfmod.folder.workspace.boot import Boot
from selfmod.folder.workspace.heartbeat import HEARTBEAT, HOW_TO_ANSWER, NOT_AGAIN, sent_lately
from selfmod.folder.workspace.search import WorkspaceSearch
from selfmod.folder.workspace.spec import Spec
from selfmod.folder.workspace.spec_calls import CallResult, SubagentCalls, TurnCalls
from selfmod.folder.workspace.subject import Workspace, require_no_errors
from selfmod.models.interface import (
    ModelError,
    Notice,
    Progress,
    Prompt,
    Text,
    as_data,
    prompt_tokens,
)
from selfmod.models.local_only import admit, marked
from selfmod.source.reply import Reply
from selfmod.text import count, one_line, shorten
from selfmod.timing import real_clock
from selfmod.turn.builder import Builder
from selfmod.turn.changes import Action
from selfmod.turn.events import Event, Events, Ran, Replied, follow
from selfmod.turn.loop import Done, Failed, Loop, Observed, Result
from selfmod.turn.meter import Meter, OverCap
from selfmod.turn.session import Options
from selfmod.turn.transcript import Transcript, read_rules

MAX_SUBAGENTS = 32  # in a turn, at every depth together
AT_ONCE = 8
_PROMPT = Path(__file__).with_name("prompts") / "subagent.txt"
_GO_ON = "Your changes so far stand. Go on, or if the work is done give your result in words."


class OverBudget(SelfmodError):
    """A subagent has used up its tokens or its time."""


@dataclass(frozen=True)
class Tools:
    """What `call` and `recall` work with, for all the subagents of a turn and their caller."""

    calls: TurnCalls
    search: WorkspaceSearch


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

    `start` is the caller's draft before its reply, and `budget` and `calls` its own, if it is a
    subagent.
    """

    workspace: Workspace
    meter: Meter
    options: Options
    tools: Tools
    start: FolderDraft
    make_verbs: Callable[["Subagents", FolderDraft], Verbs]
    budget: SubagentBudget | None = None
    calls: SubagentCalls | None = None
    remarks: deque[str] = field(default_factory=deque)  # for the caller's model
    notices: deque[str] = field(default_factory=deque)  # for the person, from any depth
    started: list[SubagentTask] = field(default_factory=list)
    refused: set[str] = field(default_factory=set)  # by the guard
    finished: dict[SubagentTask, SubagentResult] = field(default_factory=dict)
    local_only: set[str] = field(default_factory=set)  # the files shown, at any depth
    _numbers: dict[tuple[str, int], SubagentBudget] = field(default_factory=dict)

    @property
    def callers(self) -> list[Spec]:
        """The specs of the subagents that these work for, the nearest first."""
        return [budget.spec for budget in self.budget.chain] if self.budget else []

    @property
    def asides(self) -> Asides:
        """The caller's. Only the turn's own thread reaches the person."""
        return Asides(self.remarks, deque() if self.budget else self.notices)

    def interpreter(self) -> FolderInterpreter:
        verbs = partial(self.make_verbs, self)
        return FolderInterpreter(self.start.fork(), verbs, refused=self.refused, asides=self.asides)

    def show(self, path: str, text: str) -> None:
        """Admits a file's text, before a model gets it. Raises SetupError if it may not."""
        admit(self.local_only, path, text, self.meter.model.info)

    def job(self, path: str, task: str) -> SubagentTask:
        """A task for the spec as that is saved, whatever this turn would make of it."""
        tree = self.workspace.tree()
        path = f"{path}/README.md" if tree.is_dir(path) else path
        if not (self.workspace.stores.is_instruction(path) or path == HEARTBEAT):
            raise BadReply(f"{path} is not a spec. Only instructions, as in operations/, are run.")
        for below, caller in enumerate(self.callers):
            if below >= caller.depth:
                raise BadReply(
                    f"{caller.path} allows a depth of {caller.depth}. Do the work yourself."
                )
        spec = Spec.read(tree, path)
        self.show(path, spec.text)
        spec.require_expected(task)
        self.tools.calls.require_allowed(spec)  # or the model might make up what they would say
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
                    own = self._for_subagent(running[job], jobs[job])
                    arguments = job, own, running[job], len(self.started), ends
                    threading.Thread(target=_work, args=arguments, daemon=True).start()
                done = len(jobs) - len(waiting) - len(running)
                yield Progress(
                    f"Waiting for {count(len(jobs) - done, 'subagent')}", done, len(jobs)
                )
                failure = self._collect(running, ends)
                yield from self.asides.notices()
                if failure:
                    raise failure
        finally:
            for budget in running.values():
                budget.is_dropped = True

    def _for_subagent(self, budget: SubagentBudget, start: FolderDraft) -> "Subagents":
        """Those of a subagent that starts. It takes over the calls of one that was dropped."""
        path = budget.spec.path
        taken = {key for key, holder in list(self._numbers.items()) if not holder.is_dropped}
        number = next(number for number in numbers() if (path, number) not in taken)
        self._numbers[path, number] = budget
        calls = SubagentCalls(self.tools.calls, budget.spec, number)
        return replace(self, start=start, budget=budget, calls=calls, remarks=deque(), finished={})

    def _collect(
        self,
        running: dict[SubagentTask, SubagentBudget],
        ends: SimpleQueue[tuple[SubagentTask, SubagentResult | BaseException]],
    ) -> BaseException | None:
        """Waits a moment for a result, and drops those past their time: they may never answer.

        Returns an error that ends the whole turn.
        """
        try:
            job, end = ends.get(timeout=0.2)
        except Empty:
            for job, budget in list(running.items()):
                try:
                    budget.require()
                except OverBudget as error:
                    self.finished[job] = SubagentResult(failure=str(error))
                    running.pop(job).is_dropped = True
            return None
        if isinstance(end, BaseException):
            return end
        if ended := running.pop(job, None):
            self.finished[job], ended.is_dropped = end, bool(end.failure)
        return None


def _work(
    job: SubagentTask,
    subagents: Subagents,
    budget: SubagentBudget,
    number: int,
    ends: SimpleQueue[tuple[SubagentTask, SubagentResult | BaseException]],
) -> None:
    try:
        if number > MAX_SUBAGENTS:
            raise OverBudget(f"A turn may have {MAX_SUBAGENTS} subagents at most.")
        ends.put((job, _Subagent(subagents, job, budget).finish()))
    except (SetupError, OverCap, ModelError) as error:  # these concern the whole turn
        ends.put((job, error))
    except (SelfmodError, OSError) as error:
        ends.put((job, SubagentResult(failure=explain(error))))
    except BaseException as error:
        ends.put((job, error))


class _Subagent:
    """One subagent's dialogue with the model."""

    def __init__(self, subagents: Subagents, job: SubagentTask, budget: SubagentBudget) -> None:
        self._subagents, self._spec, self._budget = subagents, job.spec, budget
        info = subagents.meter.model.info
        rules = read_rules(_PROMPT, with_practice=info.profile == "small")
        self._transcript = Transcript(info, rules, "\n\n".join(self._opening()))
        self._transcript.local_only = subagents.local_only
        self._transcript.ask(job.task)
        self._interpreter = replace(subagents.interpreter(), check=self._check)
        self._builder = Builder(self._interpreter, self._transcript, may_advise=True)
        self._printed = ""  # by the latest step
        self._stated = ""  # what a step last printed under the names of the fields to return
        self._under_way = 0  # tokens of the call that has not ended

    def _opening(self) -> Iterator[str]:
        spec, subagents = self._spec, self._subagents
        if spec.path == HEARTBEAT:
            boot = Boot(subagents.workspace.tree())
            boot.require_may_send(subagents.meter.model.info)
            subagents.local_only.update(marked(boot.parts.items()))
            yield boot.text
        yield f"Your spec, {spec.path}:\n\n{spec.text.strip()}"
        if spec.modifies != ("**",):
            yield f"You may modify only: {', '.join(spec.modifies) or 'nothing'}."
        if spec.calls:
            yield f"Your calls: {', '.join(f'call({name!r})' for name in spec.calls)}."
        if spec.path == HEARTBEAT:
            yield HOW_TO_ANSWER
            yield from self._earlier_alerts()

    def _earlier_alerts(self) -> Iterator[str]:
        subagents, lines = self._subagents, []
        for sent in sent_lately(subagents.workspace.records, real_clock()):
            if sent.alert and (subagents.meter.model.info.stays_local or not sent.is_local_only):
                subagents.local_only.update(["an earlier alert"] * sent.is_local_only)
                alert = shorten(one_line(sent.alert), 500)
                lines.append(f"{sent.time.astimezone():%Y-%m-%d %H:%M}: {alert}")
        if lines:
            yield "\n".join(["Your alerts of the last day:", as_data("\n".join(lines)), NOT_AGAIN])

    def finish(self) -> SubagentResult:
        meter, options = self._subagents.meter, self._subagents.options
        loop = Loop(meter, self._transcript, options.retries, options.steps, self._require_budget)
        return follow(loop.run(self._step), self._listen)

    def _require_budget(self, prompt: Prompt) -> None:
        self._under_way = prompt_tokens(prompt)
        self._budget.require(self._under_way)

    def _listen(self, event: Event) -> None:
        match event:
            case Text(text):
                self._under_way += len(text) // 4
            case Replied(usage):
                self._under_way = 0
                self._budget.spend(usage.input_tokens + usage.output_tokens)
            case Ran(_, output, kind) if kind != "look":
                self._printed = output.strip()
            case Notice(text, restart=False):
                self._subagents.notices.append(text)
        self._budget.require(self._under_way)

    def _check(self, draft: FolderDraft) -> str:
        if draft.actions != self._interpreter.draft.actions:
            require_no_errors(self._subagents.workspace.new_findings(draft, self._subagents.start))
        return ""

    def _step(self, text: str) -> Events[Result[SubagentResult]]:
        assert self._subagents.calls
        self._builder.has_repeated = False
        result = yield from self._builder.step(text)
        called = self._subagents.calls.end_step(stands=not isinstance(result, Failed))
        if isinstance(result, Failed):
            return Failed("\n".join([result.cause, *self._reports(called, "")]))
        reply = self._interpreter.parse(text)
        if is_stated := self._states_result(reply):
            self._stated = self._printed
        if not called and is_stated:
            return self._done(self._stated)
        if not called and isinstance(result, Done):
            return self._ending(reply)
        observed = result if isinstance(result, Observed) else Observed("")
        lines = filter(None, [*self._reports(called, observed.text), observed.text])
        return Observed("\n".join(lines), observed.kind)

    def _reports(self, called: list[CallResult], seen: str) -> Iterator[str]:
        """What the model is told of these calls, beside the text that it has `seen`."""
        for result in called:
            said = (result.failure or result.output).strip()
            yield f"This ran at {result.time}, and need not run again: {result.place}"
            if not said or said not in seen:
                yield self._transcript.as_output(said or "(it printed nothing)")

    def _states_result(self, reply: Reply) -> bool:
        """Whether the step itself wrote out the fields to return, which spares a further reply."""
        fields = self._spec.returns
        is_meant = bool(fields) and all(f"{name}:" in reply.code for name in fields)
        return is_meant and not reply.looks and not self._spec.fault_of(self._printed)

    def _ending(self, reply: Reply) -> Result[SubagentResult]:
        """What follows a reply that leaves the model nothing to read."""
        words = "\n".join(reply.words).strip()
        if reply.acts and not self._builder.has_repeated:  # words beside code only explain it
            return Observed(_GO_ON) if words or self._spec.returns else self._done("")
        result = (self._printed or words) if reply.acts or reply.looks else (words or self._printed)
        if not (fault := self._spec.fault_of(result)):
            return self._done(result)
        return self._done(self._stated) if self._stated else Failed(fault)

    def _done(self, result: str) -> Done[SubagentResult]:
        return Done(SubagentResult(result, tuple(self._interpreter.draft.actions)))
