"""A real program, sandbox and repository, with a scripted model and person."""

import json
import os
import shlex
import subprocess
import sys
from collections import deque
from pathlib import Path

from selfmod.models.interface import Completion, ModelInfo, Text, Usage, prompt_tokens
from selfmod.program.assistant import ProgramAssistant
from selfmod.program.subject import StoredProgram
from selfmod.turn.approval import Policy
from selfmod.turn.events import GrantOffered, Proposed, Retrying, follow
from selfmod.turn.kinds import KINDS
from selfmod.turn.meter import Meter
from selfmod.turn.session import Options, Session

HEADER = "# You are my assistant.\n# Never forget a birthday.\n"
BASE = f"""{HEADER}
import sys

groceries = ["apples", "milk"]
todos = ["call dentist"]


def count():
    print(len(groceries))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
"""
WITH_EGGS = BASE.replace('"milk"]', '"milk", "eggs"]')
ADD_EGGS = 'groceries.append("eggs")'
YES = Policy(yes=True)
ANYTHING = Policy(yes=True, allow=frozenset(KINDS))
FULL = os.environ.get("FULL_TESTS") == "1"
SELFMOD = [sys.executable, "-m", "selfmod"]


class ScriptedModel:
    """Once its replies run out, it repeats the last."""

    def __init__(self, **info):
        defaults = {"context_tokens": 200_000, "reply_tokens": 32_000, "program_tokens": 5_000}
        self.info = ModelInfo("scripted", "a test", **{"stays_local": False} | defaults | info)
        self.replies = deque()
        self.prompts = []

    def complete(self, prompt):
        self.prompts.append(prompt)
        reply = self.replies.popleft() if len(self.replies) > 1 else self.replies[0]
        reply, ending, *detail = reply if isinstance(reply, tuple) else (reply, "complete")
        yield Text(reply)
        return Completion(reply, ending, Usage(prompt_tokens(prompt), 0, 10, 0.01), *detail)

    def warm(self, prompt):
        pass

    def most_cost(self, prompt):
        return 0.01

    @property
    def last_message(self):
        return self.prompts[-1].messages[-1].text


class ScriptedPerson:
    """A decision may be a function, which runs while the proposal waits."""

    def __init__(self, *decisions):
        self.decisions = deque(decisions)
        self.shown = []

    def decide(self, proposal):
        self.shown.append(proposal)
        decision = self.decisions.popleft()
        return decision() if callable(decision) else decision

    chooses = grants = decide


def answering(person, events=None):
    """A listener that puts the kernel's questions to the person, and keeps the events."""

    def listen(event):
        if events is not None:
            events.append(event)
        if person and isinstance(event, Proposed) and event.needs_decision:
            event.decision = person.decide(event.proposal)
        if person and isinstance(event, GrantOffered):
            event.is_granted = person.grants(event.access)

    return listen


class Chat:
    def __init__(self, path, source=None, reply_format="auto", **info):
        self.path = Path(path)
        if source is not None:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.write_bytes(source if isinstance(source, bytes) else source.encode())
        self.model = ScriptedModel(**info)
        self.program = StoredProgram(self.path.resolve())
        self.session = Session(
            ProgramAssistant(self.program), Meter(self.model), Options(reply_format)
        )
        self.events = []

    def say(self, *replies, request="add eggs", policy=YES, person=None, retries=None, steps=8):
        """By default there are just enough retries to reach the last reply."""
        self.model.replies = deque(replies)
        retries = len(replies) - 1 if retries is None else retries
        self.session.options = Options(self.session.options.reply_format, retries, policy, steps)
        self.session.approver = person
        self.events = []
        return follow(self.session.turn(request), answering(person, self.events))

    @property
    def causes(self):
        return [event.cause for event in self.events if isinstance(event, Retrying)]

    @property
    def text(self):
        return self.path.read_text()

    def value(self, name):
        return load(self.path.read_bytes())[name]

    def subjects(self):
        return subjects(self.path.resolve().parent)


def load(source):
    """The program's names, by plain Python and none of selfmod."""
    namespace = {"__name__": __name__}
    exec(compile(source, "program", "exec", dont_inherit=True), namespace)
    return namespace


def git(folder, *arguments):
    command = ["git", "-C", folder, "-c", "user.name=T", "-c", "user.email=t@example.com"]
    return subprocess.run([*command, *arguments], capture_output=True, text=True, check=True).stdout


def subjects(folder):
    return git(folder, "log", "--format=%s").splitlines()


def selfmod(*arguments, **options):
    options.setdefault("input", "")
    command = [*SELFMOD, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def says(reply):
    """A --model that always gives this reply."""
    return "cmd:" + shlex.join(["printf", "%s", reply])


def ask(program, reply, *options, request="add eggs"):
    done = selfmod("ask", program, request, "--json", "--model", says(reply), *options)
    assert "Traceback" not in done.stderr, done.stderr
    return {**json.loads(done.stdout), "exit": done.returncode}
