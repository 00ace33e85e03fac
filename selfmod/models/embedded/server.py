"""The running model, spoken to over loopback HTTP."""

import json
import secrets
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException, HTTPResponse
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from selfmod.errors import SetupError
from selfmod.models.embedded.child import ChildDied, ModelProcess
from selfmod.models.interface import ModelError
from selfmod.storage import make_folder
from selfmod.text import one_line

Json = dict[str, Any]  # a request or an answer in llama.cpp's API
_SILENCE_SECONDS = 600


@dataclass(frozen=True)
class RunnerSettings:
    """What `runner` is started with."""

    model: str
    window: int
    prompts: str  # the folder of saved prompts
    key: str


@dataclass(frozen=True)
class Listening:
    """What `runner` sends once the model is loaded."""

    address: str
    version: str


class ServerError(ModelError):
    """The server is well, but would not do this."""


class Server:
    """llama.cpp's server in a child process. Making one starts the loading, and does not wait."""

    def __init__(self, model: Path, window: int, prompts: Path) -> None:
        self.model, self.prompts = model, prompts
        self.version = ""
        self._port: int | None = None
        self._key = secrets.token_urlsafe(32)
        with suppress(OSError):  # a read-only cache only means that no prompt is saved
            make_folder(prompts)
        settings = RunnerSettings(str(model), window, f"{prompts}/", self._key)
        self._child = ModelProcess("runner", settings)

    @property
    def running(self) -> bool:
        return self._child.running

    @property
    def loaded(self) -> bool:
        return self._port is not None

    def wait_until_loaded(self) -> None:
        if self.loaded:
            return
        try:
            listening = self._child.receive(Listening)
        except ChildDied as cause:
            raise SetupError(
                f"Cannot load {self.model} ({cause}); check that it is a "
                "whole GGUF chat model that fits in memory, or delete it if selfmod fetched it."
            ) from None
        assert listening  # the runner's work is never done
        self.version = listening.version
        self._port = urlsplit(listening.address).port

    def call(self, path: str, body: Json | None = None) -> Json:
        """The answer to a POST of `body`, or to a GET if there is none."""
        with self._request(path, body) as response:
            answer: Json = json.load(response)
        return answer

    def stream(self, path: str, body: Json) -> Generator[Json, None, None]:
        """The events of a streamed answer. Closing the generator makes the server drop it."""
        with self._request(path, {**body, "stream": True}) as response:
            for line in response:
                if line.startswith(b"data: {"):
                    event = json.loads(line.removeprefix(b"data: "))
                    if "error" in event:
                        raise _refused(event)
                    yield event
                    if event.get("stop"):
                        return
            raise HTTPException("the stream ended early")

    def stop(self) -> None:
        self._child.stop()

    @contextmanager
    def _request(self, path: str, body: Json | None) -> Iterator[HTTPResponse]:
        # http.client, unlike urllib, takes no notice of proxy variables.
        connection = HTTPConnection("127.0.0.1", self._port, timeout=_SILENCE_SECONDS)
        headers = {"Authorization": f"Bearer {self._key}", "Content-Type": "application/json"}
        method, data = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        try:
            with closing(connection):
                connection.request(method, path, data, headers)
                with connection.getresponse() as response:
                    if response.status != 200:
                        raise _refused(json.load(response))
                    yield response
        except (OSError, HTTPException, json.JSONDecodeError) as error:
            cause = self._child.last_words()
            self.stop()
            raise ModelError(
                f"The embedded model stopped ({cause}); ask again to restart it, "
                "and check that the machine has memory to spare."
            ) from error


def _refused(answer: Json) -> ServerError:
    reason = one_line(str(answer.get("error", {}).get("message")))[:300]
    return ServerError(f"The embedded model could not answer ({reason}); try again or try another.")
