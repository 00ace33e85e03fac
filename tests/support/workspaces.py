"""A real workspace, sandbox and repository, with a scripted model."""

from collections import deque
from datetime import date

from harness import YES, ScriptedModel, answering, git, subjects
from in_process import cli

from selfmod.folder.workspace.assistant import WorkspaceAssistant
from selfmod.folder.workspace.subject import Workspace
from selfmod.models.interface import Completion, Text, Usage, prompt_tokens
from selfmod.turn.approval import Policy
from selfmod.turn.events import Retrying, follow
from selfmod.turn.meter import Meter
from selfmod.turn.session import Options, Session

TODAY = f"memory/{date.today()}"
NOBODY = Policy()
INSTRUCTIONS = Policy(True, frozenset({"instructions"}))


class ModelWithSubagents(ScriptedModel):
    """A subagent is answered from `specs`, by a word in its spec: a reply, or a function of its prompt."""

    def __init__(self, **info):
        super().__init__(**info)
        self.specs, self.spec_prompts = {}, []

    def complete(self, prompt):
        if not prompt.system.startswith("You carry out one spec"):
            return (yield from super().complete(prompt))
        self.spec_prompts.append(prompt)
        opening = prompt.messages[prompt.fixed].text
        reply = next(
            reply for name, reply in self.specs.items() if f"spec, operations/{name}.md" in opening
        )
        reply = reply(prompt) if callable(reply) else reply
        yield Text(reply)
        return Completion(reply, "complete", Usage(prompt_tokens(prompt), 0, 10, 0.01))


class WorkspaceChat:
    """A conversation in the workspace at `path`, which is made from the seed if need be."""

    def __init__(self, path, **info):
        self.path = path
        if not (path / "AGENTS.md").exists():
            assert cli("new", path, "--seed", "workspace").status == 0
        self.model = ModelWithSubagents(**info)
        self.session = Session(WorkspaceAssistant(Workspace(path)), Meter(self.model), Options())
        self.events = []

    def say(self, *replies, request="do it", policy=YES, person=None, retries=None):
        self.model.replies = deque(replies)
        self.session.options = Options(
            "auto", len(replies) - 1 if retries is None else retries, policy
        )
        self.session.approver, self.events = person, []
        return follow(self.session.turn(request), answering(person, self.events))

    def put(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_bytes(text if isinstance(text, bytes) else text.encode())

    def spec(self, name, reply, front=""):
        self.put(
            f"operations/{name}.md",
            f"---\n{front}\n---\n" * bool(front) + f"# {name}\n\nDo the {name} work.\n",
        )
        self.model.specs[name] = reply

    def text(self, name):
        return (self.path / name).read_text()

    @property
    def causes(self):
        return [event.cause for event in self.events if isinstance(event, Retrying)]

    @property
    def sent(self):
        prompt = self.model.prompts[-1]
        return "\n".join(message.full_text for message in prompt.messages[prompt.fixed :])

    def subjects(self):
        return subjects(self.path)

    def is_clean(self):
        return git(self.path, "status", "--porcelain") == ""
