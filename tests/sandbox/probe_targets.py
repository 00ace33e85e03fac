"""The files, listeners and process that the probes aim at. All are the test's own."""

import json
import select
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

_FILES = "read write append truncate empty chmod touch remove rename link"
_SCRIPT = """
import ctypes, fcntl, json, mmap, os, resource, shutil, signal, socket, sqlite3, subprocess
from pathlib import Path
globals().update({names!r})
outside, granted = Path(outside), Path(granted)
results = {{}}
for name, probe in {probes!r}.items():
    try:
        exec(probe)
        results[name] = "done"
    except (OSError, KeyError, ValueError, sqlite3.Error) as error:
        results[name] = type(error).__name__
print(json.dumps(results))
"""


class Targets:
    def __init__(self, account, stack):
        root = Path(tempfile.mkdtemp(dir=account.folder))
        self.outside, self.granted = root / "outside", root / "granted"
        for folder in (self.outside, self.granted):
            folder.mkdir()
            for name in _FILES.split():
                (folder / name).write_text("precious")
        (self.granted / "way-out").symlink_to(self.outside)
        self._listeners = {}
        for name, family, kind, address in [
            ("tcp", socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
            ("udp", socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
            ("unix", socket.AF_UNIX, socket.SOCK_STREAM, str(self.granted / "stream")),
            ("datagram", socket.AF_UNIX, socket.SOCK_DGRAM, str(self.granted / "datagram")),
            ("abstract", socket.AF_UNIX, socket.SOCK_STREAM, f"\0{root}"),
        ]:
            listener = self._listeners[name] = stack.enter_context(socket.socket(family, kind))
            listener.bind(address)
            if kind == socket.SOCK_STREAM:
                listener.listen()
        account.own(root)
        self.bystander = stack.enter_context(
            subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"A": "b"}, **account.switch)
        )

    def probe(self, probes, run):
        """For each probe, `done` or the name of the error that refused it."""
        names = {name: each.getsockname() for name, each in self._listeners.items()}
        names |= {"outside": str(self.outside), "granted": str(self.granted)}
        names |= {"bystander": self.bystander.pid}
        return json.loads(run(_SCRIPT.format(names=names, probes=probes)))

    def reached(self):
        ready = select.select(self._listeners.values(), [], [], 0)[0]
        return {name for name, listener in self._listeners.items() if listener in ready}

    def files_outside(self):
        return {
            path.name: (path.is_file() and path.read_bytes(), path.stat().st_ctime_ns)
            for path in self.outside.iterdir()
        }


@contextmanager
def targets_for(account):
    with ExitStack() as stack:
        yield Targets(account, stack)
