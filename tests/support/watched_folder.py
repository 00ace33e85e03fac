"""Real folders, sandbox, ledger and git, with a model that answers by what it is shown."""

import io
import threading
import time

from harness import ScriptedModel, load
from in_process import cli

from selfmod.daemon.budget import DailyLimits
from selfmod.daemon.log import Log
from selfmod.daemon.loop import Daemon
from selfmod.models.interface import Completion, Text, Usage
from selfmod.turn.approval import Policy
from selfmod.ui.terminal.screen import PlainScreen

BOOKS = "entries = []\n"
# A script that runs selfmod, which dies at the call that its first three arguments name.
DYING = """
import os, pkgutil, sys
owner, name, when = pkgutil.resolve_name(sys.argv.pop(1)), sys.argv.pop(1), sys.argv.pop(1)
real = getattr(owner, name)
def dying(*arguments, **named):
    if when == "after":
        real(*arguments, **named)
    os.kill(os.getpid(), 9)
setattr(owner, name, dying)
from selfmod.ui.cli.main import main
main()
"""


class AgentsModel(ScriptedModel):
    """A model with a reply, or a function of the last message, in `rules` for each agent."""

    def __init__(self, **info):
        super().__init__(**info)
        self.rules = {"books": lambda text: f"entries.append({text.rpartition('Request: ')[2]!r})"}

    def complete(self, prompt):
        self.prompts.append(prompt)
        opening = prompt.messages[prompt.fixed].text
        name = next((name for name in self.rules if f"You are {name}." in opening), "books")
        reply = self.rules[name]
        reply = reply(prompt.messages[-1].full_text) if callable(reply) else reply
        yield Text(reply)
        return Completion(reply, "complete", Usage(100, 0, 10, 0.01))


class WatchedFolder:
    """A folder of agents, and a daemon to run over it. `said` is the log of its last run."""

    def __init__(self, path):
        self.path, self.model, self.said = path, AgentsModel(), ""

    def agent(self, name, reply="pass", front="", program=None, trust=True):
        self.put(f"{name}/AGENT.md", f"---\n{front}\n---\n" * bool(front) + f"You are {name}.\n")
        if program:
            self.put(f"{name}/program.py", program)
        self.model.rules[name] = reply
        if trust:
            self.trust(name)

    def trust(self, name):
        ran = cli("folder", "trust", self.path / name)
        assert ran.status == 0, ran.said
        return ran.said

    def put(self, name, content=None):
        """By default each name gets content of its own, or the file would count as a copy."""
        content = f"some text {name!a}\n" if content is None else content
        (path := self.path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def daemon(self, stop=None, **limits):
        self._screen = io.StringIO()
        caps = {"daily_cap": 5, "daily_tokens": 2_000_000, "run_cap": None}
        limits = {"settle": 0, "rate": 100, "retries": 0} | caps | limits
        log = Log(self.path, PlainScreen(self._screen).say)
        stop = stop or threading.Event()
        return Daemon(self.path, self.model, DailyLimits(**limits), Policy(), False, log, stop)

    def once(self, **limits):
        """Handle all that is waiting, and return how many calls the model had."""
        before = len(self.model.prompts)
        self.daemon(**limits).once()
        self.said = self._screen.getvalue()
        return len(self.model.prompts) - before

    def files(self):
        paths = (path.relative_to(self.path) for path in self.path.rglob("*") if path.is_file())
        return {
            str(path)
            for path in paths
            if "/." not in f"/{path}" and path.name not in ("AGENT.md", "program.py")
        }

    def books(self):
        self.put("books/program.py", BOOKS)

    def chain(self, receipts='ask("../books", read(FILE))\nmove(FILE, "entered/")'):
        """inbox -> gallery -> receipts -> books. The gallery also keeps an index."""
        self.books()
        self.agent("receipts", receipts, "ask: [../books]\nignore: [entered/]")
        indexed = 'append("index.md", FILE)\nmove(FILE, "../receipts/")'
        self.agent("gallery", indexed, "send_to: [../receipts]")
        self.agent("inbox", 'move(FILE, "../gallery/")', "send_to: [../gallery]")
        return self

    def drop(self, name, content=None):
        """Put a file there and have it handled. Returns how many calls the model had."""
        self.put(name, content)
        return self.once()

    def entries(self, folder="books"):
        return load((self.path / folder / "program.py").read_bytes())["entries"]


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
