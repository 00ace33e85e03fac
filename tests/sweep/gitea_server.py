"""A real Gitea on loopback, with SQLite, no network and two users."""

import base64
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest
from harness import FULL

PATIENCE = 90  # seconds
SETTINGS = """\
RUN_MODE = prod
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[log]
LEVEL = Warn
"""


class User:
    def __init__(self, url, name, token):
        self.name, self.token = name, token
        headers = {"Authorization": f"token {token}"}
        self.http = httpx2.Client(
            base_url=f"{url}/api/v1", headers=headers, timeout=PATIENCE, trust_env=False
        )

    def __call__(self, method, path, **fields):
        answer = self.http.request(method, path, json=fields or None)
        assert answer.is_success, f"{method} {path}: {answer.status_code} {answer.text}"
        return answer.json() if answer.content else None


class Repository:
    """It is private. The sweeper's user owns it, and a person works in it."""

    def __init__(self, server, name):
        self.sweeper, self.person = server.sweeper, server.person
        self.path, self.url = f"/repos/sweeper/{name}", f"{server.url}/sweeper/{name}"
        self.sweeper("POST", "/user/repos", name=name, private=True, auto_init=True)
        self.sweeper("PUT", f"{self.path}/collaborators/person", permission="admin")

    def __call__(self, method, path, **fields):
        return self.person(method, self.path + path, **fields)

    def issue(self, title, body=""):
        return str(self("POST", "/issues", title=title, body=body)["number"])

    def pull(self, title, body, branch):
        self.push(f"{branch}.txt", "a first line\n", new_branch=branch)
        made = self("POST", "/pulls", title=title, body=body, head=branch, base="main")
        return str(made["number"])

    def push(self, name, text, **where):
        content = base64.b64encode(text.encode()).decode()
        return self("POST", f"/contents/{name}", content=content, **where)["commit"]["sha"]

    def say(self, item, text):
        return self("POST", f"/issues/{item}/comments", body=text)["id"]

    def state(self, item):
        return self("GET", f"/issues/{item}")["state"]

    def said_by_sweeper(self, item):
        comments = self("GET", f"/issues/{item}/comments")
        return [comment["body"] for comment in comments if comment["user"]["login"] == "sweeper"]


class Gitea:
    def __init__(self, folder, program):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        (folder / "app.ini").write_text(SETTINGS.format(folder=folder, port=port))
        self._log = folder / "log"
        self._options = {"cwd": folder, "env": {"HOME": str(folder), "PATH": os.environ["PATH"]}}
        account = pwd.getpwuid(os.geteuid())
        if account.pw_uid == 0:  # Gitea refuses root, and root's folders may be closed to others
            account = pwd.getpwnam("nobody")
            program = shutil.copy(program, folder / "gitea")
            for path in folder, folder / "app.ini":
                os.chown(path, account.pw_uid, account.pw_gid)
            self._options |= {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
        self._options["env"]["USER"] = account.pw_name
        self._command = [program, "--config", folder / "app.ini", "--work-path", folder]
        self._run("migrate")
        self.sweeper, self.person, self.bystander = map(
            self._user, ["sweeper", "person", "bystander"]
        )

    def _run(self, *words):
        done = subprocess.run(
            [*self._command, *words], capture_output=True, text=True, **self._options
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def _user(self, name):
        said = self._run(
            *("admin", "user", "create", "--username", name, "--email", f"{name}@example.invalid"),
            *("--random-password", "--must-change-password=false", "--access-token"),
        )
        line = next(line for line in said.splitlines() if "Access token" in line)
        return User(self.url, name, line.split()[-1])

    def token(self, name, scopes):
        return self._run(
            *("admin", "user", "generate-access-token", "--username", name, "--raw"),
            *("--token-name", scopes, "--scopes", scopes),
        ).split()[-1]

    @contextmanager
    def serving(self):
        with self._log.open("wb") as log:
            process = subprocess.Popen(
                [*self._command, "web"], stdout=log, stderr=log, **self._options
            )
        try:
            until(lambda: process.poll() is not None or self._answers())
            assert process.poll() is None, self._log.read_text()
            yield self
        finally:
            process.kill()
            process.wait()

    def _answers(self):
        try:
            return self.person.http.get("/version").is_success
        except httpx2.TransportError:
            return False


def until(condition):
    """Gitea does much of its work in queues, after it has answered."""
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "Gitea did not get there in time"
        time.sleep(0.1)
    return found


@contextmanager
def running():
    program = shutil.which("gitea")
    if not program:
        stop = pytest.fail if FULL else pytest.skip
        stop("gitea is not on the PATH; conda-forge has it")
    # Not pytest's folder, which only its owner may enter.
    with (
        tempfile.TemporaryDirectory(prefix="selfmod-gitea-", dir="/tmp") as folder,
        Gitea(Path(folder), program).serving() as server,
    ):
        yield server
