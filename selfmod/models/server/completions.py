"""The chat-completions protocol, through the openai SDK."""

import base64
import logging
from collections.abc import Generator, Iterator
from typing import Any, ClassVar

import openai
from openai.types import CompletionUsage
from openai.types.chat import ChatCompletionChunk
from openai.types.chat.chat_completion_chunk import ChoiceDelta

from selfmod.models.endpoint import Endpoint
from selfmod.models.interface import Message, ModelEvent, Progress, encodable
from selfmod.models.prices import BilledTokens
from selfmod.models.server.faults import ErrorAnswer, TransientError, connection_failure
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

_SERVER_FAULTS = "error", "insufficient_system_resource", "abort"  # as finish reasons
_TOOL_CALL: Ending = "cut", "the model called a tool, and it has none"


class CompletionsRequest(ServerRequest):
    """A request to OpenAI, or to one of the servers that imitate it, each in its own way."""

    ENDINGS: ClassVar[dict[str, Ending]] = {
        **dict.fromkeys(("stop", "eos", "eos_token", "end_turn", "stop_sequence"), COMPLETE),
        "length": OUT_OF_TOKENS,
        "model_length": OUT_OF_WINDOW,
        "content_filter": ("refused", "the provider's content filter stopped the reply"),
        "refusal": ("refused", ""),
        "tool_calls": _TOOL_CALL,
        "function_call": _TOOL_CALL,
    }

    @staticmethod
    def connect(endpoint: Endpoint) -> openai.OpenAI:
        # Without a handler, the SDK's warnings would be printed over the chat.
        logging.getLogger("openai").addHandler(logging.NullHandler())
        key, options = endpoint.key(), http_options(endpoint)
        with setting_up(endpoint):
            client = openai.OpenAI(
                api_key=key,
                base_url=endpoint.url,
                max_retries=0,
                timeout=timeout_for(endpoint),
                http_client=openai.DefaultHttpxClient(**options),
            )
        _ = client.chat.completions  # loaded on first use
        return client

    def _optional_settings(self) -> dict[str, object]:
        # OpenAI has renamed the limit. Ollama and others pass over the new name in silence.
        is_renamed = self._endpoint.provider or "max_tokens" in self._refused
        settings: dict[str, object] = {
            "max_completion_tokens" if is_renamed else "max_tokens": self._info.reply_tokens,
            "stream_options": {"include_usage": True},
        }
        if self._is_ollama:  # which otherwise thinks, and overrides any temperature with 1
            settings |= {"reasoning_effort": "none", "temperature": 0}
        if self._endpoint.host == "openrouter.ai":  # which otherwise cuts to fit a small window
            settings["plugins"] = [{"id": "context-compression", "enabled": False}]
        return settings

    def _open(
        self, client: openai.OpenAI, settings: dict[str, object]
    ) -> openai.Stream[ChatCompletionChunk]:
        system = encodable(self._prompt.system)
        messages: list[Any] = [{"role": "system", "content": system}] if system.strip() else []
        messages += map(_message_param, self._prompt.messages)
        return client.chat.completions.create(
            model=encodable(self._name), messages=messages, stream=True, extra_body=settings
        )

    def _take(self, event: ChatCompletionChunk) -> Generator[ModelEvent, None, bool]:
        if event.choices is None and event.usage is None:
            raise ValueError("an event of another protocol")
        if event.usage:
            self.tokens = _billed(event.usage)
        for choice in (event.choices or [])[:1]:
            if choice.delta:
                yield from self._take_delta(choice.delta)
            if reason := as_text(choice.finish_reason or "").lower():
                if reason in _SERVER_FAULTS:
                    raise TransientError(f"{self._endpoint.host} failed in mid-reply ({reason})")
                self.stop_reason = "refusal" if self._explanation else reason
        return False  # the usage follows the finish reason

    def _take_delta(self, delta: ChoiceDelta) -> Iterator[ModelEvent]:
        if getattr(delta, "reasoning_content", None) or getattr(delta, "reasoning", None):
            yield Progress("Thinking")
        self._explanation = (self._explanation + as_text(delta.refusal or ""))[:1_000]
        content: Any = delta.content
        if isinstance(content, list):  # Mistral's parts, with reasoning among them
            content = "".join(part["text"] for part in content if part["type"] == "text")
        if content:
            yield from self._text.add(as_text(content))

    def _translated(self, error: Exception) -> ErrorAnswer | Exception | None:
        if isinstance(error, openai.APIConnectionError):
            return connection_failure(error.__cause__, self._endpoint)
        if isinstance(error, openai.APIStatusError):
            return ErrorAnswer.of(error.body, error.status_code, error.response.headers)
        if isinstance(error, openai.APIError):  # an event in the stream
            return ErrorAnswer.of(error.body)
        return None


def _message_param(message: Message) -> dict[str, object]:
    text = sendable(message.full_text)
    parts: list[dict[str, object]] = []
    for image in message.media:
        url = f"data:{image.media_type};base64,{base64.b64encode(image.content).decode()}"
        parts.append({"type": "text", "text": encodable(image.presented)})
        parts.append({"type": "image_url", "image_url": {"url": url}})
    content = [*parts, {"type": "text", "text": text}] if parts else text
    return {"role": message.role, "content": content}


def _billed(usage: CompletionUsage) -> BilledTokens:
    prompt, details = as_count(usage.prompt_tokens), usage.prompt_tokens_details
    read = getattr(details, "cached_tokens", 0) or getattr(usage, "prompt_cache_hit_tokens", 0)
    read = min(as_count(read), prompt)
    written = min(as_count(getattr(details, "cache_write_tokens", 0)), prompt - read)
    # Gemini counts reasoning only in the total.
    output = max(as_count(usage.completion_tokens), as_count(usage.total_tokens) - prompt)
    return BilledTokens(prompt - read - written, written, read, output)
