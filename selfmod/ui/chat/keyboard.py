"""Reading requests from a terminal."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from selfmod.errors import SelfmodError
from selfmod.text import inert
from selfmod.ui.chat.commands import Command

_TAKE_FILES = ("/attach", "/import")


class _SlashCommands(Completer):
    def __init__(self, commands: Mapping[str, Command]) -> None:
        self._commands = commands

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        *earlier, typed = document.text_before_cursor.split(" ")
        with suppress(SelfmodError, OSError):
            for word, meaning in self._candidates(list(filter(None, earlier)), typed):
                if word.startswith(typed):
                    yield Completion(word, -len(typed), display_meta=inert(meaning))

    def _candidates(self, earlier: list[str], typed: str) -> Iterator[tuple[str, str]]:
        if not earlier and typed.startswith("/"):
            yield from ((name, command.summary) for name, command in self._commands.items())
        elif earlier and (command := self._commands.get(earlier[0])) and command.suggest:
            yield from command.suggest(earlier[1:])
        if earlier and earlier[0] in _TAKE_FILES and not typed.startswith("-"):
            found = PathCompleter(expanduser=True).get_completions(Document(typed), CompleteEvent())
            yield from (
                (typed + each.text + "/" * each.display_text.endswith("/"), "") for each in found
            )


class _History(FileHistory):
    def append_string(self, string: str) -> None:
        if not string.lstrip().lower().startswith("/forget"):
            with suppress(OSError, UnicodeError):  # a full disk should not end the chat
                super().append_string(string)


def read_request(history: Path, commands: Mapping[str, Command]) -> str:
    """Raises EOFError on Ctrl-D and KeyboardInterrupt on Ctrl-C.

    Earlier requests are read anew each time, so that nothing forgotten can be recalled.
    """
    keys = KeyBindings()

    @keys.add("escape", "enter")
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    prompt: PromptSession[str] = PromptSession(
        [("bold", "> ")],
        history=_History(history),
        completer=_SlashCommands(commands),
        complete_while_typing=False,
        key_bindings=keys,
    )
    return prompt.prompt()
