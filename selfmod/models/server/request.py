"""One try at a prompt: all that is the same in both protocols."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Literal

import httpx2

from selfmod.errors import SetupError
from selfmod.models.endpoint import Endpoint
from selfmod.models.interface import (
    Completion,
    ModelError,
    ModelEvent,
    ModelInfo,
    Prompt,
    Usage,
    encodable,
    estimate_tokens,
    prompt_tokens,
)
from selfmod.models.prices import BilledTokens
from selfmod.models.server.faults import (
    ErrorAnswer,
    other_protocol,
    status_failure,
)
from selfmod.models.server.reasoning import ReplyWithoutReasoning
from selfmod.models.server.window import fewest_tokens

Ending = tuple[Literal["complete", "limit", "cut", "refused"], str]
COMPLETE: Ending = "complete", ""
OUT_OF_TOKENS: Ending = "limit", "the reply used all the tokens allowed for it"
OUT_OF_WINDOW: Ending = "limit", "the reply filled the model's context window"


class ServerRequest(ABC):
    """A request, and the stream that answers it. A subclass speaks one protocol."""

    ENDINGS: ClassVar[dict[str, Ending]]  # by stop reason

    def __init__(
        self,
        endpoint: Endpoint,
        name: str,
        info: ModelInfo,
        prompt: Prompt,
        refused: set[str],
        is_ollama: bool,
    ) -> None:
        self._endpoint, self._name, self._info, self._prompt = endpoint, name, info, prompt
        self._refused, self._is_ollama = set(refused), is_ollama
        self._text = ReplyWithoutReasoning()
        self._explanation = ""  # of a refusal
        self.tokens = BilledTokens()  # as the server counts them
        self.began = False
        self.stop_reason: str | None = None

    @staticmethod
    @abstractmethod
    def connect(endpoint: Endpoint) -> Any:
        """The SDK's client for this server, made with `http_options`. It must not retry."""

    @abstractmethod
    def _optional_settings(self) -> dict[str, object]:
        """The fields of the request that it can do without, should the server refuse them."""

    @abstractmethod
    def _open(self, client: Any, settings: dict[str, object]) -> Any:
        """The SDK's stream of events."""

    @abstractmethod
    def _take(self, event: Any) -> Generator[ModelEvent, None, bool]:
        """Note an event and yield what it shows. Returns whether it is the last."""

    @abstractmethod
    def _translated(self, error: Exception) -> ErrorAnswer | Exception | None:
        """What an error of the SDK's amounts to, or None if it is not one."""

    def run(self, client: Any) -> Generator[ModelEvent, None, None]:
        """Send the prompt and yield the reply. Raises what `status_failure` returns."""
        settings = self._optional_settings()
        settings = {name: settings[name] for name in settings.keys() - self._refused}
        try:
            with self._open(client, settings) as stream:
                for event in stream:
                    self.began = True
                    if (yield from self._take(event)) or self._text.reply.overflowed:
                        break
        except Exception as error:
            failure = self._translated(error)
            if isinstance(failure, ErrorAnswer):
                failure = status_failure(
                    failure, self._endpoint, self._name, self._prompt, settings
                )
            # The SDKs do not validate events, so a wrong one fails wherever it is first used.
            wrong_event = ValueError, TypeError, AttributeError, LookupError, httpx2.HTTPError
            if failure is None and not isinstance(error, wrong_event):
                raise
            raise failure or self._malformed() from None
        content_type = stream.response.headers.get("content-type", "")
        if not self.began and "text/event-stream" not in content_type:
            raise self._malformed()
        yield from self._text.end()

    def usage(self) -> Usage:
        """What this try used, estimated where the server's count is missing or too low."""
        tokens = self.tokens
        miscounted = tokens.prompt < (1 if self._endpoint.provider else fewest_tokens(self._prompt))
        if miscounted:
            tokens = BilledTokens(fresh=prompt_tokens(self._prompt), output=tokens.output)
        uncounted = not (self.stop_reason and tokens.output)  # it is counted only at the end
        if uncounted:
            output = max(tokens.output, estimate_tokens(self._text.reply.text))
            tokens = replace(tokens, output=output)
        cost = self._info.cost(tokens)
        return Usage(tokens.prompt, tokens.read, tokens.output, cost, miscounted or uncounted)

    def completion(self, other_tries: Usage) -> Completion:
        """The reply that `run` streamed, with the usage of other tries added to its own."""
        usage, reply = other_tries + self.usage(), self._text.reply
        if reply.overflowed:
            return reply.too_long(usage)
        if self.stop_reason is None:
            return Completion(reply.text, "cut", usage, "the stream closed before the reply ended")
        unknown: Ending = "cut", f"the model stopped early ({self.stop_reason})"
        ending, detail = self.ENDINGS.get(self.stop_reason, unknown)
        return Completion(reply.text, ending, usage, self._explanation or detail)

    def _malformed(self) -> ModelError:
        endpoint = self._endpoint
        return ModelError(
            f"{endpoint.host} sent something other than a {endpoint.protocol} stream; "
            f"check the URL{other_protocol(endpoint, self._name)}."
        )


def sendable(text: str) -> str:
    """A message's text as servers take it: they reject one that is blank."""
    return encodable(text) if text.strip() else "(empty)"


def as_text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError("expected text")
    return value


def as_count(value: object) -> int:
    return value if isinstance(value, int) and value > 0 else 0


def timeout_for(endpoint: Endpoint) -> httpx2.Timeout:
    return httpx2.Timeout(endpoint.silence_seconds, connect=10.0)


def http_options(endpoint: Endpoint) -> dict[str, Any]:
    """The settings of an SDK's HTTP client, which keep prompts and keys to this one host."""
    hooks = [] if endpoint.provider else [partial(_replace_headers, endpoint, endpoint.key())]
    # A redirect, or a proxy for a loopback address, would belie the banner.
    return {
        "follow_redirects": False,
        "trust_env": not endpoint.loopback,
        "event_hooks": {"request": hooks},
    }


def _replace_headers(endpoint: Endpoint, key: str, request: httpx2.Request) -> None:
    """Send only these headers: the SDKs add others from the environment, and cannot be stopped."""
    headers = {
        "Host": request.url.netloc.decode(),
        "Content-Length": str(len(request.read())),
        "Content-Type": "application/json",
        "User-Agent": "selfmod",
        "Authorization": f"Bearer {key}",
    }
    if endpoint.protocol == "Messages":
        headers |= {"anthropic-version": "2023-06-01", "X-Api-Key": key}
    request.headers = httpx2.Headers(headers)


@contextmanager
def setting_up(endpoint: Endpoint) -> Iterator[None]:
    """Word the failures of making a client."""
    try:
        yield
    except (httpx2.InvalidURL, ValueError, ImportError, OSError) as error:
        raise SetupError(
            f"Cannot set up a connection to {endpoint.host} ({type(error).__name__}); "
            "check the URL, the proxy variables and SSL_CERT_FILE."
        ) from None
