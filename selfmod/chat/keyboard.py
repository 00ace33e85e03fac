"""Reading requests from a terminal."""

from collections.abc import Callable, Iterator
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from selfmod.chat.commands import COMMANDS


class _SlashCommands(Completer):
    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        typed = document.text_before_cursor
        for name, command in COMMANDS.items():
            if typed.startswith("/") and name.startswith(typed):
                yield Completion(name, -len(typed), display_meta=command.purpose)


class _History(FileHistory):
    def store_string(self, string: str) -> None:
        try:
            super().store_string(string)
        except (OSError, UnicodeError):  # a full disk should not end the chat
            return


def keyboard(history: Path) -> Callable[[], str]:
    """The reader raises EOFError on Ctrl-D and KeyboardInterrupt on Ctrl-C."""
    keys = KeyBindings()

    @keys.add("escape", "enter")
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    session: PromptSession[str] = PromptSession(
        [("bold", "> ")],
        history=_History(history),
        completer=_SlashCommands(),
        complete_while_typing=False,
        reserve_space_for_menu=0,
        key_bindings=keys,
    )
    return session.prompt
