"""Keeping reasoning out of a reply, where a server leaves it in the text between tags.

`source.reply` would pass over it too, but it would stay in the transcript. There it fills the
window, and a chat template that drops it makes the server's count look like a cut.
"""

import re
from collections.abc import Iterator

from selfmod.models.interface import ModelEvent, Notice, Progress, ReplyText

_NAMES = "think", "thinking", "thought"
_OPENING = re.compile(rf"\s*<({'|'.join(_NAMES)})>")
# The chat template has written the opening tag itself.
_LONE_CLOSING = re.compile(r"\n</think>(?=\n)")
_TAIL = 16  # characters, enough for a tag that two pieces share


class ReplyWithoutReasoning:
    """A reply as it arrives, less any reasoning at its start."""

    def __init__(self) -> None:
        self.reply = ReplyText()
        self._held = ""  # may be the start of a tag
        self._closing = ""  # the tag that ends the reasoning under way
        self._tail = "\n"  # of the answer so far
        self._has_begun = self._has_reasoned = False

    def add(self, piece: str) -> Iterator[ModelEvent]:
        text, self._held = self._held + piece, ""
        if self._closing:
            _, tag, rest = text.partition(self._closing)
            if tag:
                self._closing = ""
                yield from self.add(rest)
            else:
                self._held = text[-_TAIL:]
        elif self._has_begun:
            yield from self._add_answer(text)
        elif opening := _OPENING.match(text):
            self._closing, self._has_reasoned = f"</{opening[1]}>", True
            yield Progress("Thinking")
            yield from self.add(text[opening.end() :])
        elif len(text) < 1_000 and any(f"<{name}>".startswith(text.lstrip()) for name in _NAMES):
            self._held = text
        else:
            self._has_begun = True
            yield from self._add_answer(text.lstrip("\n") if self._has_reasoned else text)

    def _add_answer(self, text: str) -> Iterator[ModelEvent]:
        recent = self._tail + text
        self._tail = recent[-_TAIL:]
        closing = None if self._has_reasoned else _LONE_CLOSING.search(recent)
        if closing and not self._is_quoted(text, len(recent) - closing.start()):
            self.reply, self._has_begun, self._has_reasoned = ReplyText(), False, True
            yield Notice("That was the model thinking aloud.", restart=True)
            yield from self.add(recent[closing.end() :])
        else:
            yield self.reply.add(text)

    def _is_quoted(self, text: str, from_end: int) -> bool:
        """Whether a closing tag is in a block of code, or has an opening tag in the answer."""
        before = (self.reply.text + text)[:-from_end]
        return "<think>" in before or before.count("```") % 2 == 1

    def end(self) -> Iterator[ModelEvent]:
        """Release what was held back, unless it is reasoning that never ended."""
        if self._held and not self._closing:
            yield self.reply.add(self._held)
