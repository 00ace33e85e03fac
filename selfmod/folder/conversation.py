"""The prompt for a folder: an opening, then requests and outcomes, only added at the end."""

import re
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from selfmod.models.interface import Attachment, Message, Prompt, Traits, message_tokens
from selfmod.turn.attempt import kept_reply


def fixed_prompt(file: Path) -> Prompt:
    """The file has the system text, then examples, each after a line `=== user` or the like."""
    system, *texts = re.split(r"^=== \w+\n", file.read_text(encoding="utf-8"), flags=re.MULTILINE)
    examples = (
        Message("assistant" if at % 2 else "user", text.strip()) for at, text in enumerate(texts)
    )
    return Prompt(system.strip(), tuple(examples), fixed=len(texts))


class Conversation:
    def __init__(self, traits: Traits, fixed: Prompt, opening: str) -> None:
        self._traits, self._fixed = traits, fixed
        self._messages: list[Message] = []
        self._unsent = [opening]
        self._asking: list[str] = []
        self._request = ""
        self._attached: tuple[Attachment, ...] = ()

    def ask(self, request: str, attached: tuple[Attachment, ...] = ()) -> None:
        now = datetime.now().astimezone()
        self._request, self._attached = f"Request: {request}", attached
        self._asking = [f"Now: {now:%A %Y-%m-%d %H:%M %Z (%z)}", self._request]

    def prompt(self) -> Prompt:
        """For a call to the model, which a subagent counts against its budget."""
        return self._prompt()

    def _prompt(self) -> Prompt:
        return replace(self._fixed, messages=(*self._fixed.messages, *self._messages, self._next()))

    def _next(self) -> Message:
        return Message("user", "\n".join([*self._unsent, *self._asking]), self._attached)

    def replied(self, reply: str) -> None:
        kept = kept_reply(reply, self._prompt(), self._traits)
        self._messages += [self._next(), Message("assistant", kept)]
        self._unsent, self._asking, self._attached = [], [], ()

    def answer(self, text: str) -> None:
        self._asking = [text, self._request]

    def shorter(self) -> str | None:
        return None

    def ended(self, outcome: str) -> None:
        if self._messages and not self._unsent:
            self._unsent = [outcome]
        self._asking, self._attached = [], ()

    @property
    def exchanged_tokens(self) -> int:
        """Since the opening."""
        return sum(map(message_tokens, self._messages[1:]))
