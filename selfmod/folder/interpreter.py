"""Running a model's replies, in the sandbox, on a draft of a folder."""

import ast
import json
import re
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import wraps

from selfmod.errors import BadReply, SetupError
from selfmod.folder.draft import FolderDraft
from selfmod.folder.files import whole_lines
from selfmod.folder.verbs import Verbs
from selfmod.models.interface import Notice
from selfmod.program.confined.job import JOB_FILE, SOURCE_FILE, SandboxJob
from selfmod.program.runner import WORKER, Run, within
from selfmod.program.verbs import Scope, Verb
from selfmod.sandbox.access import Access, Limits
from selfmod.sandbox.run import Task, TaskResult, run_confined
from selfmod.source.edit.statements import Preamble
from selfmod.source.reply import Reply, parse_reply
from selfmod.source.syntax import parsing
from selfmod.text import shorten
from selfmod.turn.approval import Approver, Declined
from selfmod.turn.builder import StepResult
from selfmod.turn.events import Events
from selfmod.turn.proposal import Origin, Proposal

_LIMITS = Limits.for_size(0)
_SLOW_VERBS = "call", "recall"  # whose time is not the code's
_MOST_EXCUSED = 20  # uses of them in one run, so that an endless loop is still stopped
_ONLY_VERBS = "Code has no files, network or processes. Use the verbs."
_HINTS = {  # by how the error reads; the first that fits
    "EOFError": "There is no typed input.",
    r"\w+: \[Errno": _ONLY_VERBS,
    "ModuleNotFoundError": "Only Python's standard library is available.",
    "NameError": "The verbs are {verbs}.",
}
_DECLARED = re.compile(r"^[ \t]*#[ \t]*CHANGES[ \t]*:(.*)", re.MULTILINE)


class Unconfined(Exception):
    """Code was not run, because there is no sandbox. The message says why."""


@dataclass(frozen=True)
class Asides:
    """What the verbs have to say besides their values, until that is passed on."""

    for_model: deque[str] = field(default_factory=deque)
    for_person: deque[str] = field(default_factory=deque)

    def remarks(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(_drained(self.for_model)))

    def notices(self) -> Iterator[Notice]:
        return map(Notice, _drained(self.for_person))


def _drained(lines: deque[str]) -> Iterator[str]:
    while lines:
        yield lines.popleft()


@dataclass
class FolderInterpreter:
    """Runs the replies of one turn, and keeps the draft that they build.

    `verbs` gives those that act on a draft. `check` may refuse a step, or give advice on it.
    """

    draft: FolderDraft
    verbs: Callable[[FolderDraft], Verbs]
    approver: Approver | None = None
    check: Callable[[FolderDraft], str] = lambda draft: ""
    propose: Callable[[], Proposal] = lambda: Proposal(Origin(""))
    refused: set[str] = field(default_factory=set)  # the files that the guard protected
    asides: Asides = field(default_factory=Asides)
    _preamble: Preamble = field(default_factory=Preamble)
    _workings: str = ""

    def proposal(self) -> Proposal:
        return self.propose()

    def parse(self, text: str) -> Reply:
        reply = parse_reply(text)
        if reply.tool_call or reply.instructions or reply.dropped_instructions:
            raise BadReply(
                "There is no TOOL_CALL or INSTRUCTION here. Write statements with the verbs."
            )
        try:
            reads = _only_reads(parsing.parse(reply.code).body)
        except SyntaxError as error:
            raise BadReply(parsing.describe(error)) from error
        declared = {
            path.strip(" `\"'") for line in _DECLARED.findall(text) for path in line.split(",")
        }
        reply = replace(reply, declared=frozenset(declared - {""}))
        return replace(reply, code="", looks=reply.looks + reads) if reads else reply

    def look(self, reply: Reply) -> Events[StepResult]:
        code = "".join(f"print({expression}\n)\n" for expression in reply.looks)
        verbs, run = yield from self._execute(code, frozenset())
        if verbs.draft.actions != self.draft.actions:
            raise BadReply("A LOOK only reads. Write that as a statement.")
        self._workings = run.workings
        return StepResult(
            run.output, self.asides.remarks(), is_trusted=verbs.has_read_only_instructions
        )

    def run(self, reply: Reply) -> Events[StepResult]:
        verbs, run = yield from self._execute(reply.code, reply.declared)
        advice = self.check(verbs.draft)
        verbs.finish()
        has_changed = verbs.draft.actions != self.draft.actions
        self.draft, self._workings = verbs.draft, run.workings
        self._preamble = self._preamble.after(parsing.parse(reply.code), set())
        done = dict.fromkeys(
            f"{action.verb} {action.arguments[0]}" for action in self.draft.actions
        )
        report = [f"Done so far, and not saved yet: {shorten('; '.join(done), 1_000)}"] * bool(done)
        report += self.asides.remarks()
        return StepResult(run.output, tuple(report), advice, has_changed=has_changed)

    def _execute(self, code: str, declared: frozenset[str]) -> Events[tuple[Verbs, Run]]:
        """Runs code on a copy of the draft, again and again until its subagents have all run."""
        code, is_trusted = self._preamble.before(code), False
        while True:
            verbs = self.verbs(self.draft.copy())
            verbs.declared, verbs.refused = declared, self.refused
            try:
                scope = Scope(verbs.table(), verbs.names, self._workings)
                result = run(code, scope, is_trusted)
                if not verbs.is_waiting:
                    yield from map(Notice, sorted(verbs.guesses))
                    yield from self.asides.notices()
                    return verbs, result
            except Unconfined as problem:
                self._require_consent(code, str(problem))
                is_trusted = True
            except BadReply:
                if not verbs.is_waiting:
                    raise
            yield from verbs.wait()

    def _require_consent(self, code: str, problem: str) -> None:
        if self.approver is None:
            raise SetupError(f"Nobody is here to approve the model's code, and {problem}.")
        if not self.approver.lets_run(code.strip(), problem):
            raise Declined("The code was not run.")


def run(code: str, scope: Scope, trusted: bool = False) -> Run:
    """Runs statements in the sandbox, as an edit to a program with nothing in it.

    The output ends with each refusal that they caught. Raises BadReply, or Unconfined unless they
    are `trusted`.
    """
    job = within(scope, SandboxJob(SOURCE_FILE, (), (), {}, False, code, is_look=True))
    job = job._replace(names=[*job.names, ("__name__", "__main__")])
    files = {JOB_FILE: json.dumps(job).encode(), SOURCE_FILE: b""}
    waits: list[float] = []
    slow = {name: _timed(verb, waits) for name, verb in scope.verbs.items() if name in _SLOW_VERBS}
    answer = replace(scope, verbs={**scope.verbs, **slow}).answer
    task = Task(WORKER, files, _LIMITS, Access(), trusted, answer=answer)
    result = run_confined(replace(task, excused=lambda: sum(waits[:_MOST_EXCUSED])))
    if result.unconfined and not trusted:
        raise Unconfined(result.unconfined)
    if "done" not in result.report or result.stopped:
        raise BadReply(_cause(result, code, ", ".join(scope.verbs)))
    caught = "".join(
        f"[refused, and not done] {refusal}\n" for refusal in dict.fromkeys(scope.refusals)
    )
    output = whole_lines(result.output) + caught if caught else result.output
    return Run(output, workings=result.report.get("workings", ""))


def _timed(verb: Verb, waits: list[float]) -> Verb:
    """The verb, which adds the seconds that each use takes to `waits`."""

    @wraps(verb)
    def timed(*positional: object, **named: object) -> object:
        began = time.monotonic()
        try:
            return verb(*positional, **named)
        finally:
            waits.append(time.monotonic() - began)

    return timed


def _cause(result: TaskResult, code: str, verbs: str) -> str:
    """Why a run failed, worded for the model."""
    if "wants" in result.report:
        return _ONLY_VERBS
    try:
        _, kind, message, _, line = map(str, json.loads(result.report["error"]))
        source = code.split("\n")[int(line) - 1].strip() if int(line) else ""
    except (KeyError, ValueError, TypeError, IndexError):
        return f"The run was stopped: {result.stopped or 'it ended the process early'}."
    if kind == "MemoryError":
        megabytes = _LIMITS.memory_bytes // 10**6
        return f"The run was stopped: it went past the memory limit of {megabytes:,} MB."
    place = f"At `{shorten(source, 100)}`: " if source else ""
    if kind in ("Refused", "FileNotFoundError") and not message.startswith("[Errno"):
        return place + message
    hints = (hint for error, hint in _HINTS.items() if re.match(error, f"{kind}: {message}"))
    return f"{place}{kind}: {message}. {next(hints, '').format(verbs=verbs)}".strip()


def _only_reads(body: list[ast.stmt]) -> tuple[str, ...]:
    """The statements as expressions, if all that they do is `read` or `recall`, unprinted."""
    reads = []
    for node in body:
        match node:
            case ast.Assign([ast.Name(name)], value) if _is_read(value):
                reads.append(f"({name} := {ast.unparse(value)})")
            case ast.Expr(value) if _is_read(value):
                reads.append(ast.unparse(value))
    return tuple(reads) if len(reads) == len(body) else ()


def _is_read(node: ast.expr) -> bool:
    inner = node.value if isinstance(node, ast.Subscript) else node
    return parsing.called_name(inner) in ("read", "recall")
