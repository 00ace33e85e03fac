"""`local`, `hf:REPO` and `gguf:FILE`: the back end for a model that runs on this machine."""

import threading
from collections.abc import Generator
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from selfmod.models.embedded import weights
from selfmod.models.interface import Completion, Model, ModelEvent, Progress, Prompt, model_info

if TYPE_CHECKING:
    from selfmod.models.embedded.prompting import PromptRunner
    from selfmod.models.embedded.server import Server

_LOADING = Progress("Loading the model")


class EmbeddedModel(Model):
    """A GGUF model in a llama.cpp server that starts at first use, and again after a crash.

    One thread at a time uses the server: each tells the one before to stop, and waits.
    """

    def __init__(self, name: str, window: int | None) -> None:
        self._weights = weights.find_weights(name)
        self.info = model_info(
            name,
            "this machine",
            stays_local=True,
            window=window or 12_288,
            reply=1500,
            program=2400,
            profile="small",
        )
        self.resumes_from: Path | None = None  # a folder that `save_state` may have written in
        self._server: Server | None = None
        self._prompt_runner: PromptRunner | None = None
        self._warming: threading.Thread | None = None
        self._stop_warming = threading.Event()
        self._warming_progress: ModelEvent = _LOADING
        self._starting = threading.Lock()
        self._replying = threading.Lock()

    def download_notice(self) -> str | None:
        weights.require_extra()
        return weights.download_notice(self._weights)

    def prepare(self) -> Generator[ModelEvent, None, None]:
        weights.require_extra()
        yield from weights.fetch(self._weights)

    def warm(self, prompt: Prompt) -> None:
        if not self._weights.present:
            return
        self._stop_warming.set()
        self._stop_warming = threading.Event()
        arguments = (prompt, self._warming, self._stop_warming)
        self._warming = threading.Thread(target=self._read_ahead, args=arguments, daemon=True)
        self._warming.start()

    def complete(self, prompt: Prompt) -> Generator[ModelEvent, None, Completion]:
        while not self._replying.acquire(timeout=0.5):
            yield Progress("Waiting for the model to be free")
        try:
            return (yield from self._complete(prompt))
        finally:
            self._replying.release()

    def _complete(self, prompt: Prompt) -> Generator[ModelEvent, None, Completion]:
        yield from self.prepare()
        self._stop_warming.set()
        while self._warming and self._warming.is_alive():
            yield self._warming_progress
            self._warming.join(0.5)
        server = self._start()
        if not server.loaded:
            yield _LOADING
        return (yield from self._prompt_runner_of(server).reply(prompt, self.info.reply_tokens))

    def save_state(self, prompt: Prompt, folder: Path) -> bool:
        """Spare a later process the reading of all but the prompt's last message, if possible.

        The file holds the user's text, so the folder must be one that `forget` clears.
        """
        with self._replying:
            if not (self._prompt_runner and self._server and self._server.running):
                return False
            return self._prompt_runner.save_state(prompt, folder)

    def most_cost(self, prompt: Prompt) -> float | None:
        return 0.0

    def close(self) -> None:
        with self._starting:
            self._stop_warming.set()
            if self._server:
                self._server.stop()
            self._server = None

    def _read_ahead(
        self, prompt: Prompt, earlier: threading.Thread | None, stop: threading.Event
    ) -> None:
        if earlier:
            earlier.join()
        with suppress(Exception):  # `complete` meets the same failure, and reports it
            with self._starting:
                if stop.is_set():
                    return
                server = self._start()
            self._warming_progress = Progress("Reading the prompt") if server.loaded else _LOADING
            with closing(self._prompt_runner_of(server).read_ahead(prompt)) as steps:
                while not stop.is_set() and (step := next(steps, None)):
                    self._warming_progress = step

    def _start(self) -> "Server":
        from selfmod.models.embedded.server import Server

        if self._server is None or not self._server.running:
            if self._server:
                self._server.stop()
            self._prompt_runner = None
            window = self.info.context_tokens
            self._server = Server(self._weights.file, window, weights.prompts_folder())
        return self._server

    def _prompt_runner_of(self, server: "Server") -> "PromptRunner":
        from selfmod.models.embedded.prompting import PromptRunner

        if self._prompt_runner is None:
            server.wait_until_loaded()
            self._prompt_runner = PromptRunner(server, self.resumes_from)
        return self._prompt_runner
