"""Getting a prompt into a loaded model at the least cost, and the reply out."""

import re
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from selfmod.errors import SetupError
from selfmod.models.embedded.saved_prompts import SavedPrompts
from selfmod.models.embedded.server import Json, Server
from selfmod.models.interface import (
    Completion,
    ModelError,
    ModelEvent,
    Progress,
    Prompt,
    ReplyText,
    Usage,
    encodable,
)

_MARK = re.compile(r"@@(\d+)@@")
# Templates that print today's date would spoil the saved prompt at midnight.
_TEMPLATE_OPTIONS = {"enable_thinking": False, "date_string": "not given"}
_SMOLLM3_PLAIN = "/system_override/no_think"
_REASONING = {  # the marks that open and close it
    "<think>": "</think>",
    "[THINK]": "[/THINK]",
    "<seed:think>": "</seed:think>",
}

_LEAST_REPLY = 64
_LONGEST_REPEAT = 600  # characters
_GREEDY = {"temperature": 0, "top_k": 1, "samplers": ["top_k"]}


@dataclass(frozen=True)
class Tokens:
    """A prompt as the model's own tokens."""

    all: list[int]
    fixed: int  # this many are the same in every chat
    settled: int  # this many come before the text of the last message
    given: int  # the rest only close the last message and open the reply


class PromptRunner:
    """Feeds prompts to a loaded server, and streams its replies.

    The server remembers the last tokens that it read, even of a dropped request, and skips them.
    """

    def __init__(self, server: Server, resumes_from: Path | None = None) -> None:
        facts = server.call("/props")
        self._server = server
        self._window: int = facts["default_generation_settings"]["n_ctx"]
        self._template = Template(server, facts.get("chat_template", ""))
        self._saved = SavedPrompts(server)
        self._fixed_part: list[int] | None = None  # the one the server holds
        self._blank = True
        self._resumes_from = resumes_from

    def read_ahead(self, prompt: Prompt) -> Generator[ModelEvent, None, None]:
        """Have the server read the start of a prompt that is yet to be finished."""
        tokens = self._tokens(prompt)
        yield from self._read_fixed_part(tokens)
        yield from self._read(tokens.all[: tokens.given], tokens.given)

    def reply(self, prompt: Prompt, most_tokens: int) -> Generator[ModelEvent, None, Completion]:
        tokens = self._tokens(prompt)
        size = len(tokens.all)
        is_resumed = self._resume(tokens)
        read_first = yield from self._read_fixed_part(tokens)
        reply = ReplyText()
        cached = 0
        with closing(self._request(tokens.all, min(most_tokens, self._window - size))) as events:
            for event in events:
                if progress := event.get("prompt_progress"):
                    if is_resumed and progress["cache"] < tokens.fixed:
                        # The rules have changed, or this model cannot take back what it has read.
                        events.close()
                        self._fixed_part = None
                        return (yield from self.reply(prompt, most_tokens))
                    cached = max(0, progress["cache"] - read_first)
                    yield _progress(progress["processed"], cached, size)
                elif not reply.text.strip() and self._template.skip_reasoning(event["content"]):
                    events.close()
                    return (yield from self.reply(prompt, most_tokens))
                elif event["content"]:
                    yield reply.add(event["content"])
                if reply.overflowed or _is_looping(reply.text):
                    break
        usage = Usage(size, cached, event["tokens_predicted"], cost=0.0)
        if reply.overflowed:
            return reply.too_long(usage)
        if _is_looping(reply.text):
            return Completion(reply.text, "limit", usage, "the reply kept repeating itself")
        if event["stop_type"] == "limit":
            detail = f"the reply reached {usage.output_tokens:,} tokens"
            return Completion(reply.text, "limit", usage, detail)
        return Completion(reply.text, "complete", usage)

    def save_state(self, prompt: Prompt, folder: Path) -> bool:
        """Save the state before the prompt's last message, and return whether that worked."""
        tokens = self._tokens(prompt)
        settled = tokens.all[: tokens.settled]
        for _ in self._read(settled, tokens.settled):
            pass
        return self._saved.save_private(settled, folder)

    def _tokens(self, prompt: Prompt) -> Tokens:
        tokens = self._template.tokens(prompt)
        if len(tokens.all) + _LEAST_REPLY > self._window:
            raise ModelError(
                f"The prompt has {len(tokens.all):,} tokens, which leaves no room for a reply in "
                f"the model's window of {self._window:,}; shorten the request, "
                "or raise context_tokens in selfmod's config."
            )
        return tokens

    def _resume(self, tokens: Tokens) -> bool:
        """Restore an earlier process's state, once, and presume that it has the fixed part."""
        folder, self._resumes_from = self._resumes_from, None
        if not (folder and self._saved.restore_private(folder)):
            return False
        self._fixed_part = tokens.all[: tokens.fixed]
        return True

    def _read_fixed_part(self, tokens: Tokens) -> Generator[ModelEvent, None, int]:
        """Restore or read the part that every chat shares. Returns how many tokens were read."""
        fixed = tokens.all[: tokens.fixed]
        if not fixed or fixed == self._fixed_part:
            return 0
        self._fixed_part = None
        blank, self._blank = self._blank, False
        read = 0
        if not self._saved.restore(fixed):
            if blank:
                self._saved.restore_latest()
            read = yield from self._read(fixed, len(tokens.all))
            self._saved.save(fixed)
        self._fixed_part = fixed
        return read

    def _read(self, tokens: list[int], whole: int) -> Generator[ModelEvent, None, int]:
        cached = 0
        with closing(self._request(tokens, 0)) as events:
            for event in events:
                if progress := event.get("prompt_progress"):
                    cached = progress["cache"]
                    yield _progress(progress["processed"], cached, whole)
        return len(tokens) - cached

    def _request(self, tokens: list[int], reply_tokens: int) -> Generator[Json, None, None]:
        request = {
            "prompt": tokens,
            "n_predict": reply_tokens,
            "return_progress": True,
            # The server hides special tokens. Without its marks, reasoning would pass for a reply.
            "preserved_tokens": [*_REASONING, *_REASONING.values()],
        }
        return self._server.stream("/completion", {**request, **_GREEDY, "cache_prompt": True})


def _is_looping(text: str) -> bool:
    """Whether the reply repeats itself. Greedy decoding would go on so for minutes."""
    return len(text) > _LONGEST_REPEAT and text[-_LONGEST_REPEAT:] in text[:-1]


def _progress(processed: int, cached: int, size: int) -> Progress:
    return Progress("Reading the prompt", processed - cached, size - cached)


class Template:
    """The model's chat template, which turns a prompt into tokens.

    Messages are tokenized apart from its markup. So text such as <|im_end|> in a message stays
    text, and a message's tokens never depend on what comes after it.
    """

    def __init__(self, server: Server, source: str) -> None:
        self._server = server
        self._switches = _SMOLLM3_PLAIN if "/system_override" in source else ""
        self._tokenize = lru_cache(512)(self._ask_for_tokens)

    def tokens(self, prompt: Prompt) -> Tokens:
        texts = [prompt.system, *(message.full_text for message in prompt.messages)]
        markup = self._markup(["system", *(message.role for message in prompt.messages)])
        tokens: list[int] = []
        fixed = settled = 0
        for number, text in enumerate(texts):
            tokens += self._tokenize(markup[number], markup=True, first=number == 0)
            if number <= prompt.fixed + 1:
                fixed = len(tokens)
            settled = len(tokens)
            tokens += self._tokenize(encodable(text))
        opening = self._tokenize(self._opening, markup=True)
        return Tokens(tokens + opening, fixed, settled, len(tokens))

    def skip_reasoning(self, first: str) -> bool:
        """Whether a reply's first token opens reasoning that prompts will close from here on."""
        close = _REASONING.get(first.strip())
        if close is None or self._opening.rstrip().endswith(close):
            return False
        self._opening += first.strip() + close
        return True

    @cached_property
    def _opening(self) -> str:
        """The markup between the last request and the first word of the answer."""
        _, _, earlier, _, opening = self._markup(["system", "user", "assistant", "user"])
        if opening.strip() != earlier.strip():
            # It may stop short of the answer. llama.cpp knows what leads up to one that is begun.
            opening = self._markup(["system", "user", "assistant"])[2]
        for mark, close in _REASONING.items():
            if opening.rstrip().endswith(mark):
                return opening + close
        return opening

    def _markup(self, roles: list[str]) -> list[str]:
        """What the template puts before each message, and after the last."""
        messages = [{"role": role, "content": f"@@{n}@@"} for n, role in enumerate(roles)]
        messages[0]["content"] = self._switches + messages[0]["content"]
        request = {"messages": messages, "chat_template_kwargs": _TEMPLATE_OPTIONS}
        parts = _MARK.split(self._server.call("/apply-template", request)["prompt"])
        if parts[1::2] != [str(number) for number in range(len(roles))]:
            raise SetupError(
                f"The chat template of {self._server.model} drops or reorders messages; "
                "choose another model."
            )
        return parts[::2]

    def _ask_for_tokens(self, text: str, markup: bool = False, first: bool = False) -> list[int]:
        request = {"content": text, "parse_special": markup, "add_special": first}
        return list(self._server.call("/tokenize", request)["tokens"])
