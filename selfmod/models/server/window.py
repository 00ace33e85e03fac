"""Telling that a prompt is too long for a server's window, by its error or by its count."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from selfmod.models.endpoint import Endpoint
from selfmod.models.interface import Message, Notice, Prompt, prompt_tokens
from selfmod.models.prices import BilledTokens

SMALLEST_WINDOW = 2_048
_LEAST_KEPT = 256  # tokens that a cut leaves, unless the rules and the last message are fewer
_TEMPLATE_SLACK = 16  # tokens by which a chat template may treat its last message differently

# Tokenizers cut text into pieces like these before they merge, so each costs a token or more.
# All that is not ASCII goes for a letter: `\w` would split a Hindi or Tamil word at each vowel.
_PIECE = re.compile(r"[ -/:-~]?[A-Za-z_\x80-\U0010ffff]+|[0-9]+|[!-/:-@\[-`{-~]+")
# Those of many open models spend a token on each digit, and on each letter of some scripts.
_SMALL_PIECE = re.compile(r" ?(?:[A-Za-z][a-z]{0,7}|[!-/:-@\[-`{-~]{1,2}|[\x80-\u07ff]{1,2})|\s+|.")
_TOO_LONG = re.compile(
    r"context[ _](?:length|size|window)|max_model_len|(?:prompt|input) is too long"
    r"|input token count|maximum prompt length|reduce the length of the messages",
    re.IGNORECASE,
)
_NOT_LOADED = re.compile("failed to load|out of memory")  # cured by a smaller window
_STATED_WINDOW = re.compile(
    r"(?:context (?:length|size|window)|n_ctx|max_model_len|tokens allowed|tokens >)"
    r"(?! \(n_keep)[^\d.,;]{0,20}(\d[\d,]{3,})"
)


class PromptTooLong(Exception):
    """The server did not or would not read the whole prompt. `window` is 0 if it is not known."""

    def __init__(self, cause: str, window: int = 0) -> None:
        super().__init__(cause)
        self.window = window


def window_in_refusal(said: str, prompt: Prompt) -> int | None:
    """The window that an error states or implies, or None if it is not about a prompt's length."""
    if not _TOO_LONG.search(said) or _NOT_LOADED.search(said):
        return None
    if stated := _STATED_WINDOW.search(said):
        return int(stated[1].replace(",", ""))
    return _window_below(prompt)


def may_overflow(prompt: Prompt, window: int) -> bool:
    """Whether a wasteful tokenizer would make more of this prompt than the window holds."""
    texts = prompt.system, *(message.full_text for message in prompt.messages)
    return sum(len(_SMALL_PIECE.findall(text)) + 5 for text in texts) > window


class CutDetector:
    """Judges a server's counts of prompt tokens, which are the only sign of a silent cut."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._latest: tuple[Prompt, int] | None = None  # that was read whole, with its count
        self._has_told = False

    def check(
        self, prompt: Prompt, tokens: BilledTokens, window: int, count: Callable[[Prompt], int]
    ) -> Iterator[Notice]:
        """Raise PromptTooLong if the count shows a cut. `window` is 0 unless the server told it.

        `count` has the server count another prompt.
        """
        host, counted = self._endpoint.host, tokens.prompt
        if counted < min(_LEAST_KEPT, _fewest(prompt.messages[-1:], prompt.system)):
            if not self._has_told and not window:
                self._has_told = True
                yield Notice(
                    f"{host} does not count tokens properly, "
                    "so selfmod cannot tell whether it reads the whole prompt."
                )
            return
        if window and counted + tokens.output >= window:  # the start is dropped to make room
            raise PromptTooLong(f"{host} ran out of room")
        cause = f"{host} read only {counted:,} tokens of the prompt"
        if not window and self._is_a_full_window(counted, prompt, count):
            raise PromptTooLong(cause, counted)
        if counted < self._least_count(prompt, counted):
            raise PromptTooLong(cause, 0 if window else _window_below(prompt))
        self._latest = prompt, counted

    def _is_a_full_window(
        self, counted: int, prompt: Prompt, count: Callable[[Prompt], int]
    ) -> bool:
        if counted < SMALLEST_WINDOW or counted.bit_count() > 1:
            return False
        if counted < fewest_tokens(prompt):
            return True
        # A whole prompt may have a round count by chance, but then a longer one counts for more.
        *earlier, last = prompt.messages
        longer = replace(prompt, messages=(*earlier, replace(last, text=last.text + " 1" * 8)))
        return self._endpoint.is_self_run and count(longer) <= counted

    def _least_count(self, prompt: Prompt, counted: int) -> int:
        """The count below which this prompt was cut: a chat's prompt only grows, as must its count.

        A provider's count may fall all the same, if another of its models answers.
        """
        least = fewest_tokens(prompt)
        if self._latest and self._endpoint.is_self_run:
            earlier, count = self._latest
            shared = len(earlier.messages)
            continues = (prompt.system, prompt.messages[:shared]) == (
                earlier.system,
                earlier.messages,
            )
            if continues and counted != count:
                return max(least, count + _fewest(prompt.messages[shared:]) - _TEMPLATE_SLACK)
        return least


def _window_below(prompt: Prompt) -> int:
    """The largest likely window that this prompt is too long for: they are powers of two."""
    return 1 << (max(prompt_tokens(prompt) - 1, 1).bit_length() - 1)


def fewest_tokens(prompt: Prompt) -> int:
    """A count below what any real tokenizer makes of this prompt."""
    return _fewest(prompt.messages, prompt.system)


def _fewest(messages: Iterable[Message], system: str = "") -> int:
    texts = system, *(message.full_text for message in messages)
    return sum(len(_PIECE.findall(text)) for text in texts) * 3 // 4
