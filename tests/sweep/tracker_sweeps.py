"""A sweep of a tracker through the command line, with a scripted reviewer."""

import json
import shlex
import subprocess
import sys

from in_process import cli

DONE = "This was done long ago."
# It closes what says DONE, with a comment that tries to ping people.
REVIEWER = f"""
import json, os, sys
prompt = sys.stdin.read()
with open(sys.argv[1], "a") as log:
    log.write(prompt + repr(dict(os.environ)))
is_done = {DONE!r} in prompt
print(json.dumps({{
    "reason": "It says so." if is_done else "It is live.",
    "evidence": [{{"source": "item", "quote": {DONE!r}}}] * is_done,
    "decision": "proposed_close" if is_done else "keep_open",
    "confidence": "high",
    "comment": "Thanks, @bystander and &#64;bystander. cc\\n@bystander",
}}))
"""
CRASHING = """
import os
from selfmod.ui.cli.main import main
from selfmod.sweep.sources.tracker import TrackerWriter
TrackerWriter.close = lambda *_: os._exit(9)
main()
"""


class Sweeping:
    def __init__(self, folder, source):
        self.root, self.prompts = folder / "sweep", folder / "prompts.log"
        (script := folder / "reviewer.py").write_text(REVIEWER)
        self._model = "cmd:" + shlex.join([sys.executable, "-S", str(script), str(self.prompts)])
        self.said = ""
        self("init", "--source", source)

    def __call__(self, action, *arguments, status=0):
        ran = cli("sweep", action, self.root, *arguments)
        self.said += ran.said
        assert ran.status == status, ran.said
        return ran

    def review(self, *arguments, status=0):
        return self("review", "--model", self._model, *arguments, status=status)

    def audit(self):
        """Only what it found."""
        found = json.loads(self("audit", "--json").out)
        assert found["complete"]
        return {name: items for name, items in found.items() if items and isinstance(items, list)}

    def apply(self, *arguments):
        items = json.loads(self("apply", "--json", *arguments).out)["items"]
        return {
            applied["item"]: applied["reason"]
            if applied["outcome"] == "kept"
            else applied["outcome"]
            for applied in items
        }

    def crash_before_closing(self):
        command = [sys.executable, "-c", CRASHING, "sweep", "apply", self.root, "--yes"]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 9, done.stdout + done.stderr

    def records(self, folder):
        return {file.stem for file in (self.root / folder).glob("*.md")}
