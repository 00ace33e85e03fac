"""Handing a reminder to a command of the user's, or to the desktop. No shell sees it."""

import html
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

from selfmod.errors import SelfmodError, SetupError
from selfmod.text import inert, one_line, shorten

PATIENCE_SECONDS = 30
_LONGEST_ARGUMENT = 4_000
_SHELL_WORDS = {"|", "||", "&", "&&", ";", "<", ">", ">>"}
_APPLESCRIPT = 'on run argv\ndisplay notification (item 1 of argv) with title "selfmod"\nend run'


class Refused(SelfmodError):
    """The notifier did not start, or said that it failed. It may be tried again."""


class Unanswered(SelfmodError):
    """The notifier was stopped, and may have done its work."""


@dataclass(frozen=True)
class Notifier:
    """With no words, it is the desktop's."""

    words: tuple[str, ...] = ()
    folder: str = ""  # where it was typed

    @classmethod
    def of(cls, command: str) -> "Notifier":
        try:
            name, *words = [os.path.expanduser(word) for word in shlex.split(command)] or [""]
        except ValueError as error:
            raise SetupError(f"Cannot read --notify: {str(error).lower()}.") from error
        if not (found := shutil.which(name)):
            raise SetupError(f"There is no command `{name}` for --notify. Give its path.")
        if not _SHELL_WORDS.isdisjoint(words):
            raise SetupError("--notify runs with no shell. Put pipes and redirection in a script.")
        if any("{}" in word and word != "{}" for word in words):
            raise SetupError("In --notify, {} must be an argument of its own.")
        return cls((os.path.abspath(found), *words), os.getcwd())

    @property
    def exists(self) -> bool:
        return bool(self._command(""))

    def send(self, text: str) -> None:
        text = inert(text)
        if not (command := self._command(text)):
            return
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as said:
            given.write(f"{text}\n".encode())
            given.seek(0)
            status = self._run(command, given, said)
            said.seek(0)
            complaint = shorten(one_line(said.read(2_000).decode(errors="replace")), 200)
        if status < 0:
            raise Unanswered(f"{command[0]} was stopped by signal {-status}")
        if status:
            raise Refused(f"{command[0]} ended with status {status}. {complaint}".rstrip(". "))

    def _command(self, text: str) -> list[str]:
        argument = shorten(text, _LONGEST_ARGUMENT)
        if argument.startswith(("-", "+", "@")):  # an option, or to curl a file's name
            argument = f" {argument}"
        if self.words:
            return [argument if word == "{}" else word for word in self.words]
        if found := shutil.which("notify-send"):  # which reads markup and backslash escapes
            return [found, "selfmod", html.escape(argument, quote=False).replace("\\", "\\\\")]
        if found := shutil.which("osascript"):
            return [found, "-e", _APPLESCRIPT, argument]
        return []

    def _run(self, command: list[str], given: IO[bytes], said: IO[bytes]) -> int:
        folder = self.folder if os.path.isdir(self.folder) else "/"
        try:
            child = subprocess.Popen(
                command, stdin=given, stdout=said, stderr=said, cwd=folder, start_new_session=True
            )
        except OSError as error:
            raise Refused(f"{command[0]} did not start: {error.strerror}") from error
        try:
            return child.wait(PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
            raise Unanswered(f"{command[0]} took more than {PATIENCE_SECONDS} seconds") from None
