"""Reading a request at the prompt, with recall and the completion of slash commands."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.application import run_in_terminal
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from selfmod.errors import SelfmodError
from selfmod.text import inert
from selfmod.ui.chat.background import Background
from selfmod.ui.chat.commands import Chat, available

_POLL_SECONDS = 1
_NOT_KEPT = re.compile(r"\s*/(forget|(model|.*--base-url)\b.*@)", re.IGNORECASE | re.DOTALL)


def read_request(chat: Chat, history: Path, background: Sequence[Background]) -> str:
    """The next request. Raises EOFError on Ctrl-D and KeyboardInterrupt on Ctrl-C.

    Earlier requests are read anew each time, so that nothing forgotten can be recalled.
    """
    keys = KeyBindings()

    @keys.add("escape", "enter")
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    prompt: PromptSession[str] = PromptSession(
        [("bold", "> ")],
        history=_History(history),
        completer=_SlashCommands(chat),
        complete_while_typing=False,
        key_bindings=keys,
    )

    def start_polling() -> None:
        prompt.app.create_background_task(_show_news(background))

    return prompt.prompt(pre_run=start_polling)


async def _show_news(background: Sequence[Background]) -> None:
    """Show news above the prompt as it comes. What is being typed stays as it is."""
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        for work in background:
            if work.has_news():
                await run_in_terminal(work.catch_up)


class _SlashCommands(Completer):
    def __init__(self, chat: Chat) -> None:
        self._chat, self._commands = chat, available(chat)

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        *earlier, typed = document.text_before_cursor.split(" ")
        with suppress(SelfmodError, OSError):
            for word, meaning in self._candidates(list(filter(None, earlier)), typed):
                if word.startswith(typed):
                    yield Completion(word, -len(typed), display_meta=inert(meaning))

    def _candidates(self, earlier: list[str], typed: str) -> Iterator[tuple[str, str]]:
        if not earlier and typed.startswith("/"):
            yield from ((name, command.summary) for name, command in self._commands.items())
        elif earlier and (command := self._commands.get(earlier[0])):
            yield from command.suggestions(self._chat, earlier[1:])
            if command.takes_file and not typed.startswith("-"):
                yield from _paths(typed)


def _paths(typed: str) -> Iterator[tuple[str, str]]:
    for found in PathCompleter(expanduser=True).get_completions(Document(typed), CompleteEvent()):
        yield typed + found.text + "/" * found.display_text.endswith("/"), ""


class _History(FileHistory):
    """The requests to recall, among which is no text to be forgotten, and no server's password."""

    def append_string(self, string: str) -> None:
        if not _NOT_KEPT.match(string):
            with suppress(OSError, UnicodeError):  # a full disk should not end the chat
                super().append_string(string)
