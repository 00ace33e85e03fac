"""Handing a reminder to a command of the user's, or to the desktop. No shell sees it."""

import html
import os
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from selfmod.errors import SetupError
from selfmod.subprocesses import run_command
from selfmod.text import inert, shorten

PATIENCE_SECONDS = 30
_LONGEST_ARGUMENT = 4_000
_SHELL_WORDS = {"|", "||", "&", "&&", ";", "<", ">", ">>"}
_APPLESCRIPT = 'on run argv\ndisplay notification (item 1 of argv) with title "selfmod"\nend run'


@dataclass(frozen=True)
class Notifier:
    """The command that takes a reminder. With no words, it is the desktop's."""

    words: tuple[str, ...] = ()
    folder: str = ""  # where it was typed

    @classmethod
    def of(cls, command: str, setting: str = "--notify") -> "Notifier":
        """The notifier that a setting names. Raises SetupError if it could not work."""
        try:
            name, *words = [os.path.expanduser(word) for word in shlex.split(command)] or [""]
        except ValueError as error:
            raise SetupError(f"Cannot read {setting}: {str(error).lower()}.") from error
        if not (found := shutil.which(name)):
            raise SetupError(f"There is no command `{name}` for {setting}. Give its path.")
        if not _SHELL_WORDS.isdisjoint(words):
            raise SetupError(
                f"{setting} runs with no shell. Put pipes and redirection in a script."
            )
        if any("{}" in word and word != "{}" for word in words):
            raise SetupError(f"In {setting}, {{}} must be an argument of its own.")
        return cls((os.path.abspath(found), *words), os.getcwd())

    @property
    def exists(self) -> bool:
        return bool(self._command(""))

    def send(self, text: str) -> None:
        """Hand over the text. Raises CommandFailed, or Unanswered if it may have arrived."""
        text = inert(text)
        if command := self._command(text):
            folder = Path(self.folder if os.path.isdir(self.folder) else "/")
            run_command(command, folder, PATIENCE_SECONDS, f"{text}\n")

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
