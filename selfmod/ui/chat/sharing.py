"""Keeping a shared program's chat in step with its remote."""

from selfmod.program.subject import StoredProgram
from selfmod.ui.chat.commands import Chat


class AutoSync:
    def __init__(self, chat: Chat, program: StoredProgram) -> None:
        self._chat, self._program = chat, program

    def open(self) -> None:
        pass

    def has_news(self) -> bool:
        return False

    def catch_up(self) -> None:
        pass

    def close(self) -> None:
        pass
