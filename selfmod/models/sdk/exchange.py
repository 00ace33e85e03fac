"""One request to a Messages server, and the stream that answers it."""

from collections.abc import Generator, Iterator
from typing import Literal

import anthropic
import httpx2
from anthropic.types import RawMessageStreamEvent

from selfmod.models.endpoint import Endpoint
from selfmod.models.interface import (
    Completion,
    ModelError,
    ModelEvent,
    ModelInfo,
    Progress,
    Prompt,
    Usage,
    estimate_tokens,
    prompt_tokens,
)
from selfmod.models.limits import ReplyText, encodable
from selfmod.models.prices import claude_cost
from selfmod.models.sdk.client import unusable_credentials
from selfmod.models.sdk.content import message_params, system_content
from selfmod.models.sdk.failures import connection_failure, status_failure
from selfmod.models.truncation import fewest_tokens

_ENDINGS: dict[str | None, tuple[Literal["complete", "limit", "cut", "refused"], str]] = {
    "end_turn": ("complete", ""),
    "stop_sequence": ("complete", ""),
    "max_tokens": ("limit", "the reply used all the tokens allowed for it"),
    "model_context_window_exceeded": ("limit", "the reply filled the model's context window"),
    "refusal": ("refused", "the model declined to answer"),
    None: ("cut", "the stream closed before the reply ended"),
}
_COUNTS = {
    "fresh": "input_tokens",
    "written": "cache_creation_input_tokens",
    "read": "cache_read_input_tokens",
    "output": "output_tokens",
}


class MessagesRequest:
    def __init__(self, endpoint: Endpoint, traits: ModelInfo, prompt: Prompt) -> None:
        self._endpoint, self._traits, self._prompt = endpoint, traits, prompt
        self._reply = ReplyText()
        self._counts = dict.fromkeys(_COUNTS, 0)
        self._explanation = ""
        self.began = False
        self.stop_reason: str | None = None

    @property
    def counted_input(self) -> int:
        return self._counts["fresh"] + self._counts["written"] + self._counts["read"]

    def run(self, client: anthropic.Anthropic) -> Generator[ModelEvent, None, None]:
        """Raises Setback if another try may succeed."""
        try:
            with self._open(client) as stream:
                for event in stream:
                    self.began = True
                    yield from self._take(event)
                    if self._reply.overflowed or event.type == "message_stop":
                        break
        except anthropic.APIStatusError as error:
            raise status_failure(error, self._endpoint, self._traits.name) from None
        except anthropic.APIConnectionError as error:
            raise connection_failure(error, self._endpoint) from None
        except anthropic.APIError:
            raise self._malformed() from None
        except anthropic.AnthropicError as error:
            raise unusable_credentials(error) from None
        except (ValueError, TypeError, AttributeError, httpx2.HTTPError) as error:
            # The SDK does not validate events, so a wrong one fails wherever it is first used.
            if "authentication method" in str(error):
                raise unusable_credentials(ValueError("none could be loaded")) from None
            raise self._malformed() from None
        if not self.began and "text/event-stream" not in stream.response.headers.get(
            "content-type", ""
        ):
            raise self._malformed()

    def usage(self) -> Usage:
        counts, claude = dict(self._counts), self._endpoint.is_claude
        miscounted = self.counted_input < (1 if claude else fewest_tokens(self._prompt))
        if miscounted:
            counts.update(fresh=prompt_tokens(self._prompt), written=0, read=0)
        if not self.stop_reason:  # the output is counted only at the end
            counts["output"] = max(counts["output"], estimate_tokens(self._reply.text))
        return Usage(
            counts["fresh"] + counts["written"] + counts["read"],
            counts["read"],
            counts["output"],
            claude_cost(self._traits.name, **counts) if claude else None,
            estimated=miscounted or not self.stop_reason,
        )

    def completion(self, spent_before: Usage) -> Completion:
        usage = spent_before + self.usage()
        if self._reply.overflowed:
            return self._reply.too_long(usage)
        ending, detail = _ENDINGS.get(
            self.stop_reason, ("cut", f"the model stopped early ({self.stop_reason})")
        )
        return Completion(self._reply.text, ending, usage, self._explanation or detail)

    def _open(self, client: anthropic.Anthropic) -> anthropic.Stream[RawMessageStreamEvent]:
        prompt, is_claude = self._prompt, self._endpoint.is_claude
        return client.messages.create(
            model=encodable(self._traits.name),
            max_tokens=self._traits.reply_tokens,
            system=system_content(prompt, is_claude) if prompt.system.strip() else anthropic.omit,
            messages=message_params(prompt, is_claude),
            stream=True,
        )

    def _take(self, event: RawMessageStreamEvent) -> Iterator[ModelEvent]:
        if event.type == "message_start":
            self._count(event.message.usage)
        elif event.type == "content_block_start":
            block = event.content_block
            if block.type in ("thinking", "redacted_thinking"):
                yield Progress("Thinking")
            elif block.type == "text" and block.text:
                yield self._reply.add(_text(block.text))
        elif event.type == "content_block_delta" and event.delta.type == "text_delta":
            yield self._reply.add(_text(event.delta.text))
        elif event.type == "message_delta":
            self._count(event.usage)
            if event.delta.stop_reason:
                self.stop_reason = _text(event.delta.stop_reason)
            if details := event.delta.stop_details:
                self._explanation = _text(details.explanation or details.category or "")

    def _count(self, usage: object) -> None:
        for ours, theirs in _COUNTS.items():
            count = getattr(usage, theirs, None)
            if isinstance(count, int) and count > 0:
                self._counts[ours] = count

    def _malformed(self) -> ModelError:
        return ModelError(
            f"{self._endpoint.host} sent something other than a Messages stream; "
            "check that the URL is that of a Messages server, then try again."
        )


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError("expected text")
    return value
