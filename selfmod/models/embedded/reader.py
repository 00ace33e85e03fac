"""Getting a prompt into a loaded model at the least cost, and the reply out."""

from collections.abc import Generator
from contextlib import closing

from selfmod.models.embedded.child import Json
from selfmod.models.embedded.saved_prompts import SavedPrompts
from selfmod.models.embedded.server import Server
from selfmod.models.embedded.template import Template, Tokens
from selfmod.models.interface import Completion, ModelError, ModelEvent, Progress, Prompt, Usage
from selfmod.models.limits import ReplyText

_LEAST_REPLY = 64
_LONGEST_REPEAT = 600  # characters
_GREEDY = {"temperature": 0, "top_k": 1, "samplers": ["top_k"]}


class PromptRunner:
    """The server remembers the last tokens it read, even of a dropped request, and skips them."""

    def __init__(self, server: Server) -> None:
        facts = server.call("/props")
        self._server = server
        self._window: int = facts["default_generation_settings"]["n_ctx"]
        self._template = Template(server, facts.get("chat_template", ""))
        self._saved = SavedPrompts(server)
        self._fixed_part: list[int] | None = None  # the one the server holds
        self._blank = True

    def read_ahead(self, prompt: Prompt) -> Generator[ModelEvent, None, None]:
        tokens = self._tokens(prompt)
        yield from self._read_fixed_part(tokens)
        yield from self._read(tokens.all[: tokens.given], tokens.given)

    def reply(self, prompt: Prompt, most_tokens: int) -> Generator[ModelEvent, None, Completion]:
        tokens = self._tokens(prompt)
        size = len(tokens.all)
        read_first = yield from self._read_fixed_part(tokens)
        reply = ReplyText()
        cached = 0
        with closing(self._request(tokens.all, min(most_tokens, self._window - size))) as events:
            for event in events:
                if progress := event.get("prompt_progress"):
                    cached = max(0, progress["cache"] - read_first)
                    yield _progress(progress["processed"], cached, size)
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

    def _tokens(self, prompt: Prompt) -> Tokens:
        tokens = self._template.tokens(prompt)
        if len(tokens.all) + _LEAST_REPLY > self._window:
            raise ModelError(
                f"The prompt has {len(tokens.all):,} tokens, which leaves no room for a reply in "
                f"the model's window of {self._window:,}; shorten the request, "
                "or raise context_tokens in selfmod's config."
            )
        return tokens

    def _read_fixed_part(self, tokens: Tokens) -> Generator[ModelEvent, None, int]:
        """Returns how many tokens had to be read."""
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
        request = {"prompt": tokens, "n_predict": reply_tokens, "return_progress": True}
        return self._server.stream("/completion", {**request, **_GREEDY, "cache_prompt": True})


def _is_looping(text: str) -> bool:
    """Greedy decoding does not leave a loop, and would take minutes to reach the limit."""
    return len(text) > _LONGEST_REPEAT and text[-_LONGEST_REPEAT:] in text[:-1]


def _progress(processed: int, cached: int, size: int) -> Progress:
    return Progress("Reading the prompt", processed - cached, size - cached)
