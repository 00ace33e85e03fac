"""Two people's copies of a program, and a stand-in for ssh between them and a bare repository."""

import subprocess
import time
from pathlib import Path

from harness import BASE, Chat, git, load
from in_process import ALLOW_ALL, cli, tell

from selfmod.history import auto_sync

URL = "stand-in.invalid:remote.git"
# git calls it with the host and then the command to run there.
_SSH = """#!/bin/sh
cd "$(dirname "$0")"
case "$2" in *receive-pack*) step=push ;; *) step=fetch ;; esac
[ -e down ] && { echo "Network is unreachable" >&2; exit 255; }
[ -e asks ] && { echo "Password:" > /dev/tty; echo "Password:" >&2; exit 255; }
if [ -e "hang-$step" ]; then
    echo $$ > waiting.new; mv waiting.new waiting
    while [ -e "hang-$step" ]; do sleep 0.05; done
fi
exec sh -c "$2"
"""


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def is_running(process):
    """Whether it exists, other than as a zombie."""
    listed = subprocess.run(["ps", "-o", "stat=", "-p", str(process)], capture_output=True)
    return listed.stdout.strip()[:1] not in (b"", b"Z")


class SharedProgram:
    """Ada reaches the remote over the stand-in, and Ben by its path."""

    def __init__(self, folder: Path, monkeypatch):
        self.folder, self.remote = folder, folder / "remote.git"
        (folder / "ssh").write_text(_SSH)
        (folder / "ssh").chmod(0o700)
        monkeypatch.setenv("GIT_SSH", str(folder / "ssh"))
        monkeypatch.setenv("GIT_SSH_VARIANT", "simple")
        git(folder, "init", "--bare", "--initial-branch=main", "remote.git")
        self.ada = Chat(folder / "ada" / "program.py", BASE)
        tell(self.ada, 'phones = {"Bob": "555-1234"}')
        assert cli("sync", self.ada.path, URL).status == 0
        assert cli("sync", folder / "ben" / "program.py", self.remote, *ALLOW_ALL).status == 0
        self.ben = Chat(folder / "ben" / "program.py")
        for chat, name in ((self.ada, "Ada"), (self.ben, "Ben")):
            git(chat.path.parent, "config", "user.name", name)
            git(chat.path.parent, "config", "user.email", "x@example.com")
        self.records = self.ada.program.records

    def ben_sends(self, *turns):
        tell(self.ben, *turns)
        assert cli("sync", self.ben.path, *ALLOW_ALL).status == 0

    def at_remote(self):
        return git(self.remote, "show", "main:program.py")

    def remote_has(self, *groceries):
        return set(groceries) <= set(load(self.at_remote())["groceries"])

    def set_network(self, state=""):
        """`down`, `asks`, `hang-fetch`, `hang-push`, or by default working."""
        for name in ("down", "asks", "hang-fetch", "hang-push", "waiting"):
            (self.folder / name).unlink(missing_ok=True)
        if state:
            (self.folder / state).touch()

    def hung_transport(self):
        """The id of the stand-in's process, once it hangs."""
        wait_until((self.folder / "waiting").exists)
        return int((self.folder / "waiting").read_text())

    def close(self):
        with auto_sync.paused(self.records):
            self.records.set_auto_sync(False)
        self.set_network()
