"""The command line, run in this process, and a quick way to a history."""

import io
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest.mock import patch

from harness import ANYTHING, git

from selfmod.errors import SelfmodError, SetupError
from selfmod.ui.cli.invocation import Invocation
from selfmod.ui.cli.parser import parse

ALLOW_ALL = "--allow", "instructions,code,loss"


@dataclass
class Ran:
    """A command's exit status, standard output and standard error."""

    status: int
    out: str
    err: str

    @property
    def said(self):
        return self.out + self.err


def cli(*arguments, input=None):
    """Run a command as a script would, with `input` on its standard input."""
    stdin = sys.stdin if input is None else io.TextIOWrapper(io.BytesIO(input.encode()), "utf-8")
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), patch("sys.stdin", stdin):
        try:
            status = Invocation(parse(list(map(str, arguments)))).carry_out()
        except SelfmodError as error:
            err.write(str(error))
            status = 2 if isinstance(error, SetupError) else 1
    return Ran(status, out.buffer.getvalue().decode(), err.getvalue())


def tell(chat, *turns):
    """Save a version for each turn, which is a reply, or a request and its reply."""
    for turn in turns:
        request, reply = turn if isinstance(turn, tuple) else (turn, turn)
        outcome = chat.say(reply, request=request, policy=ANYTHING)
        assert outcome.status == "saved", outcome


def commit_by_hand(path, text, subject="By hand"):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    git(path.parent, "add", path.name)
    git(path.parent, "commit", "-m", subject)


def head(path):
    return git(path.parent, "rev-parse", "HEAD").strip()


def copies_of(text, *folders):
    """Every file and every git object, reachable or not, that holds the text."""
    wanted, found = text.lower().encode(), []
    for folder in folders:
        files = [path for path in folder.rglob("*") if path.is_file()]
        found += [str(file) for file in files if wanted in file.read_bytes().lower()]
        heads = [file for file in files if file.name == "HEAD"]
        for git_folder in (file.parent for file in heads if (file.parent / "objects").is_dir()):
            command = ["git", "--git-dir", git_folder, "cat-file", "--batch-all-objects", "--batch"]
            if wanted in subprocess.run(command, capture_output=True, check=True).stdout.lower():
                found.append(f"objects of {git_folder}")
    return found


def assert_sound(path):
    assert git(path.parent, "status", "--porcelain") == ""
    git(path.parent, "fsck", "--strict")
