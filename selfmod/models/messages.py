"""`claude-NAME`, and any model behind `--base-url`: the back end for the Messages API."""

import threading
from collections.abc import Generator
from contextlib import suppress
from typing import TYPE_CHECKING

from selfmod.models.endpoint import Endpoint
from selfmod.models.interface import (
    ASSUMED_WINDOW,
    Completion,
    Model,
    ModelError,
    ModelEvent,
    Progress,
    Prompt,
    Usage,
    model_info,
)
from selfmod.models.prices import CLAUDE_PRICES, claude_window
from selfmod.models.server_faults import Retries, TransientError, check_count

if TYPE_CHECKING:
    from anthropic import Anthropic


class MessagesModel(Model):
    """A model on a Messages server. The SDK is loaded at first use, or by `warm`."""

    def __init__(self, name: str, endpoint: Endpoint, window: int | None) -> None:
        self._endpoint = endpoint
        self._client: Anthropic | None = None
        self._connecting = threading.Lock()
        self.info = model_info(
            name,
            endpoint.host,
            # Claude at a loopback address is a relay, not a model on this machine.
            stays_local=endpoint.loopback and not endpoint.is_claude,
            window=window or (claude_window(name) if endpoint.is_claude else ASSUMED_WINDOW),
            # Other servers drop a PDF without saying so.
            sees=("text", "image", "PDF") if endpoint.is_claude else ("text", "image"),
            price=CLAUDE_PRICES.get(name) if endpoint.is_claude else None,
        )

    def warm(self, prompt: Prompt) -> None:
        def connect_quietly() -> None:
            with suppress(Exception):  # `complete` meets the same failure, and reports it
                self._connect()

        if self._client is None:
            threading.Thread(target=connect_quietly, daemon=True).start()

    def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            client.close()

    def complete(self, prompt: Prompt) -> Generator[ModelEvent, None, Completion]:
        try:
            return (yield from self._with_retries(prompt))
        except ModelError as error:
            if self._endpoint.is_claude or not any(sent.media for sent in prompt.messages):
                raise
            raise ModelError(
                f"{error} If {self.info.name} cannot see images, attach text instead."
            ) from None

    def _with_retries(self, prompt: Prompt) -> Generator[ModelEvent, None, Completion]:
        waiting = Progress(f"Waiting for {self._endpoint.host}")
        yield waiting
        client = self._connect()
        from selfmod.models.messages_sdk import MessagesRequest

        spent, retries = Usage(), Retries()
        while True:
            request = MessagesRequest(self._endpoint, self.info, prompt)
            try:
                yield from request.run(client)
                break
            except TransientError as error:
                spent += request.usage() if request.began else Usage()
                yield from retries.wait_after(error, restart=request.began)
            yield waiting
        if not self._endpoint.is_claude and request.stop_reason:
            yield from check_count(request.tokens.prompt, prompt, self._endpoint.host)
        return request.completion(spent)

    def _connect(self) -> "Anthropic":
        with self._connecting:
            if self._client is None:
                from selfmod.models.messages_sdk import make_client

                self._client = make_client(self._endpoint)
            return self._client
