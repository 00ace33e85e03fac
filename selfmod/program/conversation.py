"""The prompt of a chat: a snapshot, then requests and outcomes, only ever added at the end.

A prompt that repeats the one before is read from the model's cache.
"""

import re
from dataclasses import replace
from datetime import datetime

from selfmod.errors import SelfmodError
from selfmod.models.interface import (
    Attachment,
    Message,
    Prompt,
    Traits,
    estimate_tokens,
    prompt_tokens,
)
from selfmod.program import grants
from selfmod.program.base_session import ReplyFormat
from selfmod.program.fixed_prompt import fixed_prompt, read_prompt
from selfmod.program.records import Exchange
from selfmod.program.version import Version
from selfmod.sandbox.access import Access
from selfmod.source.fold import View, fold
from selfmod.source.matches import matching
from selfmod.turn.attempt import kept_reply

_TAIL_TOKENS = 4_000  # of exchanges after a snapshot, past which a new one is cheaper


class Conversation:
    def __init__(
        self, traits: Traits, reply_format: ReplyFormat, language: str | None = None
    ) -> None:
        self._traits = traits
        self._format = reply_format
        self._language = language
        self._fixed = Prompt(read_prompt(language), ()) if language else fixed_prompt(reply_format)
        self.view = View("")
        self._snapshot = ""
        self._known: tuple[bytes, Access] | None = None
        self._messages: list[Message] = []
        self._unsent: list[str] = []
        self._asking: list[str] = []
        self._answered: tuple[list[str], list[str]] = [], []
        self._request = self._clock = ""
        self._ran_long = False
        self.speaker = ""
        self.attached: tuple[Attachment, ...] = ()  # to the present request
        self.moment: datetime | None = None  # of the request, if that is not now

    def catch_up(self, version: Version, access: Access, recent: list[Exchange]) -> None:
        """Take a new snapshot if the file changed underneath, or the exchanges have piled up."""
        tail = sum(estimate_tokens(each.text) for each in self._messages)
        tail -= estimate_tokens(self._snapshot)
        crowded = prompt_tokens(self.prompt()) > self._traits.prompt_room * 0.75 and tail > 0
        if self._known == (version.content, access) and tail <= _TAIL_TOKENS and not crowded:
            return
        self._known = version.content, access
        self.view = self._view(version)
        opening = "That was practice. " if self._fixed.messages else ""
        parts = [f"{opening}The user's program:\n{self._fenced(self.view.text)}"]
        if access:
            parts.append(f"Commands run by TOOL_CALL may use {grants.describe(access)}.")
        if self.speaker:
            parts.append(f'Several people may share it. In a request, "I" is {self.speaker}.')
        if recent:
            lines = [f"- {each.request} => {each.outcome}" for each in recent]
            parts.append("\n".join(["Earlier requests, already reflected above:", *lines]))
        if self._fixed.messages:  # a small model heeds what it read last
            parts.append("Reply as you did in practice: short code, with this program's names.")
        else:
            parts.append("Reply with one block: the changed file, header and imports too.")
        self._snapshot = "\n".join(parts)
        self._messages, self._unsent, self._clock = [], [self._snapshot], ""

    def _fenced(self, text: str) -> str:
        fence = "`" * (1 + max(map(len, re.findall(r"(?m)^`{3,}", text)), default=2))
        return f"{fence}{self._language or 'python'}\n{text.rstrip()}\n{fence}"

    def _view(self, version: Version) -> View:
        text = version.form.text
        if self._format != "whole":
            return fold(version.outline, version.data, self._characters(text))
        if estimate_tokens(text) > min(self._traits.reply_tokens, self._traits.prompt_room // 2):
            cure = (
                "Only a Python program can be edited in part."
                if self._language
                else "Leave out `--reply-format whole`."
            )
            raise SelfmodError(
                f"The program is too large for {self._traits.name} to retype. {cure}"
            )
        return View(text)

    def _characters(self, text: str) -> int:
        """The budget, in characters such as this program's."""
        sample = text[:: max(len(text) // 5_000, 1)] or "x"
        return self._traits.program_tokens * len(sample) // estimate_tokens(sample)

    def ask(self, request: str, version: Version) -> None:
        self._request, self._ran_long, self._asking = request, False, []
        now = self.moment or datetime.now().astimezone()
        if (clock := f"{now:%A %Y-%m-%d %H:%M %Z (%z)}") != self._clock:
            self._asking.append(f"Now: {clock}")
            self._clock = clock
        if self.view.folded:
            outline, room = version.outline, min(self._traits.program_tokens, 2_500)
            found = matching(request, outline, version.data, version.wires, self.view.folded, room)
            self._asking += ["Folded, and perhaps relevant:", *found] if found else []
        self._asking.append(f"Request: {request}")

    def prompt(self) -> Prompt:
        sent = [each for message in self._messages for each in message.attachments]
        attached = tuple(each for each in self.attached if each not in sent)
        asking = Message("user", "\n".join([*self._unsent, *self._asking]), attached)
        return replace(self._fixed, messages=(*self._fixed.messages, *self._messages, asking))

    def replied(self, reply: str) -> None:
        kept = kept_reply(reply, self.prompt(), self._traits)
        self._messages += [self.prompt().messages[-1], Message("assistant", kept)]
        self._answered = self._unsent, self._asking
        self._unsent, self._asking = [], []

    def retract(self) -> None:
        """Forget the latest reply. Shown its own reply, a small model repeats it."""
        del self._messages[-2:]
        self._unsent, self._asking = self._answered

    def answer(self, text: str) -> None:
        if self._asking:  # after a retraction, the request still stands
            self._asking = [*self._asking, f"Hint: {text}"]
        else:
            self._asking = [text, f"Request: {self._request}"]

    def shorter(self) -> str | None:
        if self._format == "whole" or self._ran_long:
            return None
        self._ran_long = True
        return "Do not retype the program. Reply with only the statements that make the change."

    def ended(self, outcome: str, saved: bytes | None) -> None:
        """`saved` is the new content, if the model's reply alone explains it."""
        if self._asking:  # never answered, so the clock in it was not seen
            self._clock = ""
        if self._messages and not self._unsent:
            self._unsent = [outcome]
        self._asking = []
        if saved is not None and self._known:
            self._known = saved, self._known[1]

    def sizes(self) -> dict[str, int]:
        """Estimated tokens in each part of the prompt."""
        fixed, snapshot = prompt_tokens(self._fixed), estimate_tokens(self._snapshot)
        return {
            "rules and examples": fixed,
            "the program": snapshot,
            "exchanges since": max(prompt_tokens(self.prompt()) - fixed - snapshot, 0),
        }
