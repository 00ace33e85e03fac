"""A real sweep of a folder, through the command line, with models that answer by item."""

import json
import re

from harness import ScriptedModel, git
from in_process import cli

from selfmod.models.interface import Completion, Text, Usage

KIM = "-c", "user.name=Kim", "-c", "user.email=kim@example.com"
KEEP = {
    "reason": "Still open.",
    "evidence": [],
    "decision": "keep_open",
    "confidence": "medium",
    "comment": "",
}


def close(quote="fixed now", source="item", **changes):
    evidence = [{"source": source, "quote": quote}]
    sure = {"decision": "proposed_close", "confidence": "high", "comment": "Done."}
    return {"reason": "It is done.", "evidence": evidence, **sure, **changes}


class Reviewer(ScriptedModel):
    """`rules` has for each item a reply, a list of them, or a function of the prompt's text."""

    def __init__(self, box, name):
        super().__init__()
        self._box, self._name = box, name

    def complete(self, prompt):
        text = "\n".join([prompt.system, *(message.text for message in prompt.messages)])
        item = json.loads(re.search(r"^The item: (.*)", prompt.messages[0].text)[1])["id"]
        self._box.calls.append((self._name, item, text))
        reply = self._box.rules.get((self._name, item), self._box.rules.get(item, KEEP))
        reply = reply.pop(0) if isinstance(reply, list) else reply
        reply = reply(text) if callable(reply) else reply
        reply = reply if isinstance(reply, str) else json.dumps(reply)
        yield Text(reply)
        return Completion(reply, "complete", Usage(100, 0, 10, 0.01))

    def download_notice(self):
        return None

    def prepare(self):
        yield from ()

    def close(self):
        pass


class Box:
    def __init__(self, top, monkeypatch, source=None):
        self.root, self.inbox, self.checkout = top / "sweep", top / "inbox", top / "code"
        self.rules, self.calls = {}, []
        self.inbox.mkdir()
        self.checkout.mkdir()
        monkeypatch.setattr(
            "selfmod.sweep.reviewer.choose_model", lambda name, *_: Reviewer(self, name)
        )
        options = (
            ("--source", source)
            if source
            else ("--source", f"folder:{self.inbox}", "--checkout", self.checkout)
        )
        assert self.do("init", *options).status == 0

    def do(self, action, *options):
        return cli("sweep", action, self.root, *options)

    def put(self, item, text="It is fixed now.", reply=None):
        (path := self.inbox / f"{item}.txt").write_text(text)
        if reply:
            self.rules[item] = reply
        return path

    def review(self, *options):
        """Returns the items that went to a model, once for each call."""
        before = len(self.calls)
        model = () if "--model" in options else ("--model", "one")
        self.last = self.do("review", *model, *options)
        return sorted(item for _, item, _ in self.calls[before:])

    def json(self, action, *options):
        self.last = self.do(action, "--json", *options)
        return json.loads(self.last.out)

    def found(self):
        return {
            key: value
            for key, value in self.json("audit").items()
            if value and isinstance(value, list)
        }

    def apply(self):
        """Returns what was closed."""
        done = self.json("apply", "--yes")["items"]
        self.reasons = {applied["item"]: applied["reason"] for applied in done}
        return sorted(applied["item"] for applied in done if applied["outcome"] == "closed")

    def record(self, item):
        return self.root / "items" / f"{item}.md"

    def edit(self, path, old, new):
        text = (self.root / path).read_text()
        assert old in text
        (self.root / path).write_text(text.replace(old, new))

    def open_items(self):
        return sorted(file.stem for file in self.inbox.glob("*.txt"))

    def write(self, files):
        """Write files in the checkout. None deletes one."""
        for name, content in files.items():
            (path := self.checkout / name).parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, files, message="Work"):
        if not (self.checkout / ".git").exists():
            git(self.checkout, "init")
        self.write(files)
        git(self.checkout, "add", "--all")
        git(self.checkout, *KIM, "commit", "--allow-empty", "-m", message)

    def readme(self):
        return (self.root / "README.md").read_text()
