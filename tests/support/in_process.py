"""The command line, run in this process, and a quick way to a history."""

import io
import subprocess
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

from harness import ANYTHING, git

from selfmod.errors import SelfmodError, SetupError
from selfmod.ui.cli.invocation import Invocation
from selfmod.ui.cli.parser import parse

ALLOW_ALL = "--allow", "instructions,code,loss"


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def said(self):
        return self.out + self.err


def cli(*arguments):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        try:
            status = Invocation(parse(list(map(str, arguments)))).carry_out()
        except SelfmodError as error:
            err.write(str(error))
            status = 2 if isinstance(error, SetupError) else 1
    return Ran(status, out.buffer.getvalue().decode(), err.getvalue())


def tell(chat, *turns):
    """Each turn is a reply, or a request and its reply."""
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
        files = [each for each in folder.rglob("*") if each.is_file()]
        found += [str(each) for each in files if wanted in each.read_bytes().lower()]
        for marker in (
            each for each in files if each.name == "HEAD" and (each.parent / "objects").is_dir()
        ):
            command = [
                "git",
                "--git-dir",
                marker.parent,
                "cat-file",
                "--batch-all-objects",
                "--batch",
            ]
            if wanted in subprocess.run(command, capture_output=True, check=True).stdout.lower():
                found.append(f"objects of {marker.parent}")
    return found


def assert_sound(path):
    assert git(path.parent, "status", "--porcelain") == ""
    git(path.parent, "fsck", "--strict")
