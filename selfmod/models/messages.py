"""Claude, and any other server of the Messages API."""

import math
import threading
import time
from collections.abc import Generator
from contextlib import suppress
from typing import TYPE_CHECKING

from selfmod.models.endpoint import Endpoint
from selfmod.models.interface import (
    ASSUMED_WINDOW,
    Completion,
    ModelError,
    ModelEvent,
    Notice,
    Progress,
    Prompt,
    Usage,
    prompt_tokens,
    sized_traits,
)
from selfmod.models.prices import claude_cost, claude_window
from selfmod.models.server_faults import check_count

if TYPE_CHECKING:
    from anthropic import Anthropic

    from selfmod.models.messages_sdk import TransientError

BACKOFF = (0.5, 2.0, 5.0)
RETRY_SECONDS = 60.0


class MessagesModel:
    def __init__(self, name: str, endpoint: Endpoint, window: int | None) -> None:
        self._endpoint = endpoint
        self._client: Anthropic | None = None
        self._connecting = threading.Lock()
        self.traits = sized_traits(
            name,
            endpoint.host,
            # Claude at a loopback address is a relay, not a model on this machine.
            stays_local=endpoint.loopback and not endpoint.is_claude,
            window=window or (claude_window(name) if endpoint.is_claude else ASSUMED_WINDOW),
            # Other servers drop a PDF without saying so.
            sees=("text", "image", "PDF") if endpoint.is_claude else ("text", "image"),
        )

    def download_notice(self) -> str | None:
        return None

    def prepare(self) -> Generator[ModelEvent, None, None]:
        yield from ()

    def warm(self, prompt: Prompt) -> None:
        def connect_quietly() -> None:
            with suppress(Exception):  # `complete` meets the same failure, and reports it
                self._connect()

        if self._client is None:
            threading.Thread(target=connect_quietly, daemon=True).start()

    def most_cost(self, prompt: Prompt) -> float | None:
        if not self._endpoint.is_claude:
            return None
        return claude_cost(self.traits.name, written=prompt_tokens(prompt))

    def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            client.close()

    def complete(self, prompt: Prompt) -> Generator[ModelEvent, None, Completion]:
        try:
            return (yield from self._with_retries(prompt))
        except ModelError as error:
            if self._endpoint.is_claude or not any(each.media for each in prompt.messages):
                raise
            raise ModelError(
                f"{error} If {self.traits.name} cannot see images, attach text instead."
            ) from None

    def _with_retries(self, prompt: Prompt) -> Generator[ModelEvent, None, Completion]:
        waiting = Progress(f"Waiting for {self._endpoint.host}")
        yield waiting
        client = self._connect()
        from selfmod.models.messages_sdk import MessagesRequest, TransientError

        spent, retries, deadline = Usage(), 0, math.inf
        while True:
            exchange = MessagesRequest(self._endpoint, self.traits, prompt)
            try:
                yield from exchange.run(client)
                break
            except TransientError as setback:
                deadline = min(deadline, time.monotonic() + RETRY_SECONDS)
                wait = _wait_before_retry(setback, retries, deadline)
                retries += 1
                spent += exchange.usage() if exchange.began else Usage()
                plan = f"trying again in {round(wait, 1):g} s ({retries} of {len(BACKOFF)})"
                yield Notice(f"{setback.cause}; {plan}.", restart=exchange.began)
            time.sleep(wait)
            yield waiting
        if not self._endpoint.is_claude and exchange.stop_reason:
            yield from check_count(exchange.counted_input, prompt, self._endpoint.host)
        return exchange.completion(spent)

    def _connect(self) -> "Anthropic":
        with self._connecting:
            if self._client is None:
                from selfmod.models.messages_sdk import make_client

                self._client = make_client(self._endpoint)
            return self._client


def _wait_before_retry(setback: "TransientError", retries: int, deadline: float) -> float:
    """Raises ModelError when it is time to give up."""
    if retries < len(BACKOFF):
        wait = BACKOFF[retries] if setback.retry_after is None else setback.retry_after
        if time.monotonic() + wait < deadline:
            return wait
    cure = f"try again in {_span(setback.retry_after)}" if setback.retry_after else setback.cure
    tries = f", after {retries + 1} tries" if retries else ""
    raise ModelError(f"{setback.cause}{tries}; {cure}.") from None


def _span(seconds: float) -> str:
    if seconds < 120:
        return f"{math.ceil(seconds)} s"
    if seconds < 7200:
        return f"{math.ceil(seconds / 60)} minutes"
    return f"{math.ceil(seconds / 3600)} hours"
