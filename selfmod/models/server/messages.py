"""The Messages protocol, through the anthropic SDK."""

import base64
import logging
from collections.abc import Generator
from dataclasses import replace
from typing import Any, ClassVar, cast

import anthropic
from anthropic.types import ContentBlockParam, MessageParam, RawMessageStreamEvent, TextBlockParam

from selfmod.errors import SetupError
from selfmod.models.endpoint import Endpoint, without_secrets
from selfmod.models.interface import Media, Message, ModelEvent, Progress, Prompt, encodable
from selfmod.models.server.faults import ErrorAnswer, connection_failure
from selfmod.models.server.request import (
    COMPLETE,
    OUT_OF_TOKENS,
    OUT_OF_WINDOW,
    Ending,
    ServerRequest,
    as_count,
    as_text,
    http_options,
    sendable,
    setting_up,
    timeout_for,
)
from selfmod.text import one_line

_COUNTS = {  # the API's name for each field of BilledTokens
    "fresh": "input_tokens",
    "written": "cache_creation_input_tokens",
    "read": "cache_read_input_tokens",
    "output": "output_tokens",
}


class MessagesRequest(ServerRequest):
    """A request to Claude, or to another server that speaks its protocol."""

    ENDINGS: ClassVar[dict[str, Ending]] = {
        "end_turn": COMPLETE,
        "stop_sequence": COMPLETE,
        "max_tokens": OUT_OF_TOKENS,
        "model_context_window_exceeded": OUT_OF_WINDOW,
        "refusal": ("refused", "the model declined to answer"),
    }

    @staticmethod
    def connect(endpoint: Endpoint) -> anthropic.Anthropic:
        # Without a handler, the SDK's warnings would be printed over the chat.
        logging.getLogger("anthropic").addHandler(logging.NullHandler())
        key, options = endpoint.key(), http_options(endpoint)
        try:
            with setting_up(endpoint):
                client = anthropic.Anthropic(
                    api_key=None if endpoint.provider else key,  # the SDK finds Claude's
                    base_url=endpoint.url,
                    max_retries=0,
                    timeout=timeout_for(endpoint),
                    http_client=anthropic.DefaultHttpxClient(**options),
                )
        except anthropic.AnthropicError as error:
            raise _unusable_credentials(error) from None
        _ = client.messages  # loaded on first use, and a large part of the import time
        return client

    def _optional_settings(self) -> dict[str, object]:
        """Ollama thinks unless it is told not to, and Claude cannot be told."""
        may_be_ollama = self._endpoint.is_self_run and not self._name.startswith("claude-")
        return {"thinking": {"type": "disabled"}} if self._is_ollama or may_be_ollama else {}

    def _open(
        self, client: anthropic.Anthropic, settings: dict[str, object]
    ) -> anthropic.Stream[RawMessageStreamEvent]:
        prompt, is_claude = self._prompt, bool(self._endpoint.provider)
        return client.messages.create(
            model=encodable(self._name),
            max_tokens=self._info.reply_tokens,
            system=_system_content(prompt, is_claude) if prompt.system.strip() else anthropic.omit,
            messages=_message_params(prompt, is_claude),
            stream=True,
            extra_body=settings,
        )

    def _take(self, event: RawMessageStreamEvent) -> Generator[ModelEvent, None, bool]:
        if event.type == "message_start":
            self._count(event.message.usage)
        elif event.type == "content_block_start":
            block = event.content_block
            if block.type in ("thinking", "redacted_thinking"):
                yield Progress("Thinking")
            elif block.type == "text" and block.text:
                yield from self._text.add(as_text(block.text))
        elif event.type == "content_block_delta" and event.delta.type == "text_delta":
            yield from self._text.add(as_text(event.delta.text))
        elif event.type == "message_delta":
            self._count(event.usage)
            if event.delta.stop_reason:
                self.stop_reason = as_text(event.delta.stop_reason)
            if details := event.delta.stop_details:
                self._explanation = as_text(details.explanation or details.category or "")
        return event.type == "message_stop"

    def _count(self, usage: object) -> None:
        for ours, theirs in _COUNTS.items():
            if count := as_count(getattr(usage, theirs, None)):
                self.tokens = replace(self.tokens, **{ours: count})

    def _translated(self, error: Exception) -> ErrorAnswer | Exception | None:
        if isinstance(error, anthropic.APIConnectionError):
            return connection_failure(error.__cause__, self._endpoint)
        if isinstance(error, anthropic.APIStatusError):
            return ErrorAnswer.of(error.body, error.status_code, error.response.headers)
        if isinstance(error, anthropic.APIError):
            return self._malformed()
        if isinstance(error, anthropic.AnthropicError):
            return _unusable_credentials(error)
        if isinstance(error, TypeError) and "authentication method" in str(error):
            return _unusable_credentials(ValueError("none could be loaded"))
        return None


def _system_content(prompt: Prompt, is_claude: bool) -> str | list[TextBlockParam]:
    block = _text_block(prompt.system, cached=prompt.fixed == 0)
    return [block] if is_claude else block["text"]


def _message_params(prompt: Prompt, is_claude: bool) -> list[MessageParam]:
    breakpoints = _breakpoints(prompt) if is_claude else set()
    params: list[MessageParam] = []
    for number, message in enumerate(prompt.messages, 1):
        content = _content(message, is_claude, cached=number in breakpoints)
        if message.role == "user":
            params.append({"role": "user", "content": content})
        else:
            params.append({"role": "assistant", "content": content})
    return params


def _breakpoints(prompt: Prompt) -> set[int]:
    """The numbers, from 1, of the messages up to which the prompt is to be cached."""
    last = len(prompt.messages)
    # The cache is searched only 20 blocks back, and images can put the last request beyond that.
    earlier = [last - 2] if prompt.messages[-1].media else []
    return {prompt.fixed, *earlier, last}


def _content(message: Message, is_claude: bool, cached: bool) -> str | list[ContentBlockParam]:
    text = _text_block(message.full_text, cached)
    if not is_claude and not message.media:
        return text["text"]
    return [*(block for file in message.media for block in _media_blocks(file)), text]


def _text_block(text: str, cached: bool = False) -> TextBlockParam:
    block: TextBlockParam = {"type": "text", "text": sendable(text)}
    if cached:
        block["cache_control"] = {"type": "ephemeral"}
    return block


def _media_blocks(media: Media) -> list[ContentBlockParam]:
    data = base64.b64encode(media.content).decode()
    block: dict[str, Any] = {
        "type": "image" if media.kind == "image" else "document",
        "source": {"type": "base64", "media_type": media.media_type, "data": data},
    }
    return [_text_block(media.presented), cast(ContentBlockParam, block)]


def _unusable_credentials(error: Exception) -> SetupError:
    reason = one_line(without_secrets(str(error))).rstrip(".")
    return SetupError(
        f"The Claude credentials cannot be used ({reason}); mend them, or set ANTHROPIC_API_KEY."
    )
