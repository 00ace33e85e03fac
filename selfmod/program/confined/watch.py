"""Noticing that code reaches for something outside, so that the reason for a refusal is known.

This protects nothing: the kernel does that. It tells an effect from an ordinary call.
"""

import os
import sys
from collections.abc import Iterator
from typing import Any

from selfmod.program.confined.job import Job
from selfmod.program.confined.state import Report

_INTERNET = (2, 10, 30, -1)  # AF_INET, AF_INET6 on Linux and on macOS, and the default
_LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")
_PROCESSES = ("os.fork", "os.forkpty", "os.system", "os.exec", "os.posix_spawn", "subprocess.Popen")
_FILES = ("open", "os.listdir", "os.scandir", "os.mkdir", "os.remove", "os.rename", "os.rmdir")


class MissingVariable(KeyError):
    def __str__(self) -> str:
        return (
            f"{self.args[0]} is not set here. Code sees a variable only after "
            f"`selfmod grant PROGRAM --variable {self.args[0]}`"
        )


class Watch:
    def __init__(self, job: Job, report: Report) -> None:
        self._job, self._report = job, report
        self._running = False
        self._wanted_while_loading = ""
        for name in ("PYTHONHASHSEED", "MALLOC_ARENA_MAX", "LC_CTYPE", "LD_LIBRARY_PATH"):
            os.environ.pop(name, None)
        self._watch_variables()
        sys.addaudithook(self._audit)

    def begin(self) -> None:
        self._running = True
        if self._wanted_while_loading and self._job.command:
            self._want(self._wanted_while_loading)

    def _want(self, what: str) -> None:
        """Ends the process, so that no `except` in the program can hide the need."""
        if self._running:
            self._report("wants", what)
            os._exit(0)
        if what in ("folder", "variable"):
            self._wanted_while_loading = what

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _PROCESSES:
            self._want("process")
        elif event in _LOOKUPS or (event == "socket.__new__" and _is_internet(arguments)):
            if not self._job.granted_network:
                self._want("network")
        elif self._job.watched_folders and (event in _FILES or event == "sqlite3.connect"):
            self._check_path(arguments[0])

    def _check_path(self, path: object) -> None:
        if isinstance(path, str | bytes | os.PathLike):
            real = os.path.realpath(os.fsdecode(path)) + os.sep
            if any(real.startswith(folder + os.sep) for folder in self._job.watched_folders):
                self._want("folder")

    def _watch_variables(self) -> None:
        watched, want = self._job.watched_variables, self._want

        class Watched(type(os.environ)):  # type: ignore[misc]
            def __getitem__(self, name: str) -> str:
                if name in watched:
                    want("variable")
                try:
                    return str(super().__getitem__(name))
                except KeyError:
                    raise MissingVariable(name) from None

            def __iter__(self) -> Iterator[str]:
                if watched:
                    want("variable")
                return iter(list(super().__iter__()))

        os.environ.__class__ = Watched


def _is_internet(arguments: tuple[Any, ...]) -> bool:
    return arguments[1] in _INTERNET
