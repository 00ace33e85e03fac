"""The running model, spoken to over loopback HTTP."""

import json
import secrets
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse
from pathlib import Path
from urllib.parse import urlsplit

from selfmod.errors import SetupError
from selfmod.models.embedded.child import Json, ModelProcess
from selfmod.models.interface import ModelError
from selfmod.storage import make_folder

_SILENCE_SECONDS = 600


class ServerError(ModelError):
    """The server is well, but would not do this."""


class Server:
    def __init__(self, model: Path, window: int, prompts: Path) -> None:
        """Starts loading the model, and returns at once."""
        self.model, self.prompts = model, prompts
        self.version = ""
        self._port: int | None = None
        self._key = secrets.token_urlsafe(32)
        with suppress(OSError):  # a read-only cache only means that no prompt is saved
            make_folder(prompts)
        settings = {"model": str(model), "window": window, "prompts": f"{prompts}/"}
        self._child = ModelProcess("runner", {**settings, "key": self._key})

    @property
    def running(self) -> bool:
        return self._child.running

    @property
    def loaded(self) -> bool:
        return self._port is not None

    def wait_until_loaded(self) -> None:
        if self.loaded:
            return
        if (message := self._child.receive()) is None:
            raise SetupError(
                f"Cannot load {self.model} ({self._child.last_words()}); check that it is a "
                "whole GGUF chat model that fits in memory, or delete it if selfmod fetched it."
            )
        self.version = message["version"]
        self._port = urlsplit(message["address"]).port

    def call(self, path: str, body: Json | None = None) -> Json:
        with self._request(path, body) as response:
            answer: Json = json.load(response)
        return answer

    def stream(self, path: str, body: Json) -> Generator[Json, None, None]:
        """Closing the generator closes the connection, and the server drops the request."""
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
    reason = " ".join(str(answer.get("error", {}).get("message")).split())[:300]
    return ServerError(f"The embedded model could not answer ({reason}); try again or try another.")
