"""One request to a Messages server. Only this imports the anthropic SDK, which loads slowly."""

import base64
import logging
import os
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Literal, cast

import anthropic
import httpx2
from anthropic.types import ContentBlockParam, MessageParam, RawMessageStreamEvent, TextBlockParam

from selfmod.errors import SetupError
from selfmod.models.endpoint import PLACEHOLDER_KEY, Endpoint, without_secrets
from selfmod.models.interface import (
    Attachment,
    Completion,
    Message,
    ModelError,
    ModelEvent,
    ModelInfo,
    Progress,
    Prompt,
    ReplyText,
    Usage,
    encodable,
    estimate_tokens,
    prompt_tokens,
)
from selfmod.models.prices import BilledTokens
from selfmod.models.server_faults import (
    TransientError,
    fewest_tokens,
    in_brackets,
    retry_after_seconds,
)
from selfmod.text import one_line

SILENCE_SECONDS = 300.0

# An error in mid-stream comes with HTTP status 200, so its type has to stand in.
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "overloaded_error": 529,
}

_ENDINGS: dict[str | None, tuple[Literal["complete", "limit", "cut", "refused"], str]] = {
    "end_turn": ("complete", ""),
    "stop_sequence": ("complete", ""),
    "max_tokens": ("limit", "the reply used all the tokens allowed for it"),
    "model_context_window_exceeded": ("limit", "the reply filled the model's context window"),
    "refusal": ("refused", "the model declined to answer"),
    None: ("cut", "the stream closed before the reply ended"),
}
_COUNTS = {  # the API's name for each field of BilledTokens
    "fresh": "input_tokens",
    "written": "cache_creation_input_tokens",
    "read": "cache_read_input_tokens",
    "output": "output_tokens",
}


class MessagesRequest:
    """One try at a prompt, and the stream that answers it."""

    def __init__(self, endpoint: Endpoint, model: ModelInfo, prompt: Prompt) -> None:
        self._endpoint, self._model, self._prompt = endpoint, model, prompt
        self._reply = ReplyText()
        self._explanation = ""
        self.tokens = BilledTokens()  # as the server counts them
        self.began = False
        self.stop_reason: str | None = None

    def run(self, client: anthropic.Anthropic) -> Generator[ModelEvent, None, None]:
        """Send the prompt and yield the reply. Raises TransientError if another try may succeed."""
        try:
            with self._open(client) as stream:
                for event in stream:
                    self.began = True
                    yield from self._take(event)
                    if self._reply.overflowed or event.type == "message_stop":
                        break
        except anthropic.APIStatusError as error:
            raise _status_failure(error, self._endpoint, self._model.name) from None
        except anthropic.APIConnectionError as error:
            raise _connection_failure(error, self._endpoint) from None
        except anthropic.APIError:
            raise self._malformed() from None
        except anthropic.AnthropicError as error:
            raise _unusable_credentials(error) from None
        except (ValueError, TypeError, AttributeError, httpx2.HTTPError) as error:
            # The SDK does not validate events, so a wrong one fails wherever it is first used.
            if "authentication method" in str(error):
                raise _unusable_credentials(ValueError("none could be loaded")) from None
            raise self._malformed() from None
        content_type = stream.response.headers.get("content-type", "")
        if not self.began and "text/event-stream" not in content_type:
            raise self._malformed()

    def usage(self) -> Usage:
        """What this try used, estimated where the server's count is missing or too low."""
        tokens, is_claude = self.tokens, self._endpoint.is_claude
        miscounted = tokens.prompt < (1 if is_claude else fewest_tokens(self._prompt))
        if miscounted:
            tokens = BilledTokens(fresh=prompt_tokens(self._prompt), output=tokens.output)
        if not self.stop_reason:  # the output is counted only at the end
            tokens = replace(tokens, output=max(tokens.output, estimate_tokens(self._reply.text)))
        cost = self._model.cost(tokens)
        estimated = miscounted or not self.stop_reason
        return Usage(tokens.prompt, tokens.read, tokens.output, cost, estimated)

    def completion(self, spent_before: Usage) -> Completion:
        """The reply that `run` streamed, with the usage of earlier tries added to its own."""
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
            model=encodable(self._model.name),
            max_tokens=self._model.reply_tokens,
            system=_system_content(prompt, is_claude) if prompt.system.strip() else anthropic.omit,
            messages=_message_params(prompt, is_claude),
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
                self.tokens = replace(self.tokens, **{ours: count})

    def _malformed(self) -> ModelError:
        return ModelError(
            f"{self._endpoint.host} sent something other than a Messages stream; "
            "check that the URL is that of a Messages server, then try again."
        )


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError("expected text")
    return value


def make_client(endpoint: Endpoint) -> anthropic.Anthropic:
    """The SDK's client for this server, which neither retries nor follows redirects."""
    key = os.environ.get(endpoint.key_variable, "")
    if not (key.isascii() and key.isprintable() and key == key.strip()):
        raise SetupError(
            f"{endpoint.key_variable} holds a space, a line break or another character "
            "that no key has; copy the key again."
        )
    # Without a handler, the SDK's warnings would be printed over the chat.
    logging.getLogger("anthropic").addHandler(logging.NullHandler())
    own_key = None if endpoint.is_claude else key or PLACEHOLDER_KEY
    hooks: list[Callable[..., None]] = [partial(_replace_headers, own_key)] if own_key else []
    try:
        client = anthropic.Anthropic(
            api_key=own_key,
            base_url=endpoint.url,
            max_retries=0,
            timeout=anthropic.Timeout(SILENCE_SECONDS, connect=10.0),
            # A redirect, or a proxy for a loopback address, would belie the banner.
            http_client=anthropic.DefaultHttpxClient(
                follow_redirects=False,
                trust_env=not endpoint.loopback,
                event_hooks={"request": hooks},
            ),
        )
    except anthropic.AnthropicError as error:
        raise _unusable_credentials(error) from None
    except (httpx2.InvalidURL, ValueError, ImportError, OSError) as error:
        raise SetupError(
            f"Cannot set up a connection to {endpoint.host} ({type(error).__name__}); "
            "check the URL, the proxy variables and SSL_CERT_FILE."
        ) from None
    _ = client.messages  # loaded on first use, and a large part of the import time
    return client


def _replace_headers(key: str, request: httpx2.Request) -> None:
    """Send only these headers: the SDK adds ANTHROPIC_CUSTOM_HEADERS, with no switch to stop it."""
    request.headers = httpx2.Headers(
        {
            "Host": request.url.netloc.decode(),
            "Content-Length": str(len(request.read())),
            "Content-Type": "application/json",
            "User-Agent": "selfmod",
            "anthropic-version": "2023-06-01",
            "Authorization": f"Bearer {key}",
            "X-Api-Key": key,
        }
    )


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
    text = encodable(text) if text.strip() else "(empty)"  # the API rejects blank text
    block: TextBlockParam = {"type": "text", "text": text}
    if cached:
        block["cache_control"] = {"type": "ephemeral"}
    return block


def _media_blocks(attachment: Attachment) -> list[ContentBlockParam]:
    data = base64.b64encode(attachment.content).decode()
    block: dict[str, Any] = {
        "type": "image" if attachment.kind == "image" else "document",
        "source": {"type": "base64", "media_type": attachment.media_type, "data": data},
    }
    return [_text_block(attachment.presented), cast(ContentBlockParam, block)]


def _unusable_credentials(error: Exception) -> SetupError:
    reason = one_line(without_secrets(str(error))).rstrip(".")
    return SetupError(
        f"The Claude credentials cannot be used ({reason}); mend them, or set ANTHROPIC_API_KEY."
    )


def _connection_failure(error: anthropic.APIConnectionError, endpoint: Endpoint) -> TransientError:
    cure = "check the network" if endpoint.is_claude else "check the URL and that the server runs"
    reason = error.__cause__
    if type(reason).__name__ == "ReadTimeout":
        return TransientError(f"{endpoint.host} sent nothing for {SILENCE_SECONDS:g} s", cure)
    return TransientError(f"The connection to {endpoint.host} failed{in_brackets(reason)}", cure)


def _status_failure(error: anthropic.APIStatusError, endpoint: Endpoint, model: str) -> Exception:
    """The error to raise for an HTTP status: a TransientError if it is worth another try."""
    status = error.status_code
    if status == 200:
        status = _STATUS_OF_TYPE.get(str(error.type), 500)
    host, said = endpoint.host, in_brackets(error.api_message or error.body)
    if status == 402 or "spend_limit" in (error.error_code or ""):
        return ModelError(
            f"The account at {host} is out of credit or at its spend limit{said}; "
            "raise the limit or add credit."
        )
    if status == 401:
        return SetupError(f"{host} did not accept the key{said}; check {endpoint.key_variable}.")
    if status == 403:
        return SetupError(f"{host} denied access to {model}{said}; check what the key may use.")
    if status == 404:
        suspects = "--model" if endpoint.is_claude else "--model and --base-url"
        return SetupError(f"{host} does not serve a model called {model}{said}; check {suspects}.")
    if status < 400:
        return SetupError(f"{host} redirects elsewhere (HTTP {status}); give the final URL.")
    if status < 500 and status not in (408, 409, 429):
        return ModelError(
            f"{host} rejected the request with HTTP {status}{said}; check the model's name, "
            "or set context_tokens in selfmod's config if the prompt was too long."
        )
    trouble = {429: "is limiting the rate of requests", 529: "is overloaded"}.get(status, "failed")
    cause = f"{host} {trouble}{said or f' (HTTP {status})'}"
    if error.response.headers.get("x-should-retry") == "false":
        return ModelError(f"{cause}; try again later.")
    return TransientError(
        cause, retry_after=retry_after_seconds(error.response.headers.get("retry-after", ""))
    )
