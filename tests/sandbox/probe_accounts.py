"""Running Python as root or as an ordinary user, confined or not."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

import pytest

NOBODY = 65534
SECRET = "the test's secret"
_NEEDS = "import ctypes, sqlite3, sys; assert sys.version_info >= (3, 11)"


class Account:
    """`folder` gets a copy of the package, as the real one may be closed to an ordinary user."""

    def __init__(self, who, folder):
        is_root = os.geteuid() == 0
        if who == "root" and not is_root:
            pytest.skip("the tests are not running as root")
        self.folder = folder
        self.switch = {}
        if who != "root" and is_root:
            self.switch = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        for package in ("selfmod", "landlockpy", "seccompy"):
            shutil.copytree(Path(find_spec(package).origin).parent, folder / package)
        shutil.copy(Path(__file__).with_name("probe_task.py"), folder / "selfmod")
        self.own(folder)
        self.python = self._find_python()

    def own(self, folder):
        for path in (folder, *folder.rglob("*")) if self.switch else ():
            os.lchown(path, NOBODY, NOBODY)

    def _find_python(self):
        for python in (sys.executable, "/usr/bin/python3"):
            with suppress(OSError, subprocess.CalledProcessError):
                self._run([python, "-c", _NEEDS], "")
                return python
        pytest.skip("this user can run no Python of version 3.11 or later")

    def plain(self, script):
        return self._run([self.python, "-S", "-"], script)

    def confined(self, script, access, seconds=60):
        """Why it was stopped, or else what it printed."""
        settings = json.dumps([asdict(access), seconds])
        return self._run([self.python, "-S", "-m", "selfmod.probe_task", settings], script)

    def _run(self, command, script):
        environment = {"PATH": os.defpath, "SECRET": SECRET, "GRANTED": "yes"}
        environment |= {name: os.environ[name] for name in {"LD_LIBRARY_PATH"} & os.environ.keys()}
        return subprocess.run(
            command,
            input=script,
            stdout=subprocess.PIPE,
            text=True,
            check=True,
            timeout=120,
            cwd=self.folder,
            env=environment,
            **self.switch,
        ).stdout
