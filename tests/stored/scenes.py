"""Puts back what a release left on disk. tests/fixtures/format-1/README.md describes a scene."""

import hashlib
import json
import re
import sqlite3
import subprocess
import zlib
from contextlib import closing
from pathlib import Path

import platformdirs
from harness import git, load
from in_process import cli

from selfmod.turn import pending

SCENES = Path(__file__).parents[1] / "fixtures" / "format-1" / "scenes"


class Scene:
    def __init__(self, name, place, **swaps):
        self.place = place.resolve()
        text = (SCENES / f"{name}.txt").read_bytes().decode()
        _, *parts = re.split(r"\n=== (\w+) (.*)\n", text)
        self._swaps = {"PLACE": str(self.place), **swaps}
        self._proposals = {}
        for kind, path, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            if kind == "digest":
                self._work_out(body)
                continue
            target = self / self._here(path)
            target.parent.mkdir(parents=True, exist_ok=True)
            getattr(self, f"_{kind}")(target, self._here(body))

    def __truediv__(self, name):
        folders = {
            "DATA": platformdirs.user_data_path("selfmod"),
            "CACHE": platformdirs.user_cache_path("selfmod"),
            "CONFIG": platformdirs.user_config_path("selfmod"),
        }
        first, _, rest = name.partition("/")
        return folders[first] / rest if first in folders else self.place / name

    def _here(self, text):
        for neutral, real in self._swaps.items():
            text = text.replace(neutral, real)
        return text

    def _work_out(self, neutral):
        texts = neutral, self._here(neutral)
        old, new = (hashlib.sha256(each.encode()).hexdigest() for each in texts)
        self._swaps |= {old[:digits]: new[:digits] for digits in (64, 32, 24)}

    def _file(self, path, body):
        path.write_bytes(body.encode())
        if path.parent == self / "DATA/pending":
            self._proposals[json.loads(body)["request"]] = path.stem

    def _gone(self, path, _):
        path.unlink()

    def _zlib(self, path, body):
        path.write_bytes(zlib.compress(body.encode()))

    def _sqlite(self, path, body):
        with closing(sqlite3.connect(path)) as database:
            database.executescript(body)

    def _bare(self, path, body):
        self._import(path, body, "--bare")

    def _git(self, path, body):
        self._import(path, body)
        if body:
            git(path, "reset", "--hard")

    def _import(self, path, body, *options):
        git(self.place, "init", "--initial-branch=main", *options, path)
        importer = ["git", "-C", path, "fast-import", "--quiet"]
        subprocess.run(importer, input=body.encode(), check=True)
        for ref in git(path, "for-each-ref", "--format=%(refname)", "refs/loose").split():
            git(path, "update-ref", "-d", ref)

    def proposal(self, request):
        """The ID under which the release stored the one whose request starts so."""
        [found] = (each for asked, each in self._proposals.items() if asked.startswith(request))
        return found

    def listed(self, request):
        """What `pending` says of that one."""
        ran = cli("pending")
        assert ran.status == 0 and not ran.err, ran.said
        rest = ran.out[ran.out.index(self.proposal(request)) + 1 :]
        return re.split("|".join(self._proposals.values()), rest)[0]

    def approve(self, request):
        return cli("pending", "approve", self.proposal(request))

    def text(self, name):
        return (self / name).read_text()

    def value(self, program, name):
        return load((self / program).read_bytes())[name]

    def versions(self, name):
        """Oldest first."""
        return json.loads(ok("log", self / name, "--json"))["versions"][::-1]


def ok(*arguments):
    ran = cli(*arguments)
    assert ran.status == 0, ran.said
    return ran.said


def waiting():
    return pending.identifiers()


def assert_shows(text, *facts):
    assert [each for each in facts if each not in text] == [], text
