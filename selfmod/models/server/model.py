"""`claude-NAME`, `openai:NAME` and any name with `--base-url`: a model on a server."""

import threading
from collections.abc import Generator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from selfmod.errors import SelfmodError
from selfmod.models.endpoint import Endpoint
from selfmod.models.interface import (
    ASSUMED_WINDOW,
    Completion,
    Model,
    ModelChanged,
    ModelError,
    ModelEvent,
    ModelInfo,
    Notice,
    Progress,
    Prompt,
    Usage,
    model_info,
)
from selfmod.models.prices import CLAUDE_PRICES, claude_window
from selfmod.models.server.faults import ImagesRefused, Retries, SettingRefused, TransientError
from selfmod.models.server.inquiry import ServerInquiry, ServerReport, is_cloud_name
from selfmod.models.server.window import SMALLEST_WINDOW, CutDetector, PromptTooLong, may_overflow

if TYPE_CHECKING:
    from selfmod.models.server.request import ServerRequest

_OPENAI_WINDOW, _OPENAI_REPLY = 128_000, 16_000  # the least that its current models have
_SMALL_WINDOW, _AMPLE_WINDOW = 6_000, 16_384
_MOST_HALVINGS = 2
_LARGER_WINDOW = {
    "Ollama": "restart Ollama with OLLAMA_CONTEXT_LENGTH=16384 or more",
    "LM Studio": "load the model in LM Studio with a context length of 16384 or more",
    "": "raise the server's context length (OLLAMA_CONTEXT_LENGTH for Ollama)",
}


class ServerModel(Model):
    """A model on a server. Its protocol's SDK is loaded at first use, or by `warm`.

    `info` follows what the server tells of itself, and what its answers show.
    """

    def __init__(self, name: str, endpoint: Endpoint, window: int | None) -> None:
        self._name, self._endpoint = name, endpoint  # the name is the server's own
        self._client: Any = None
        self._connecting = threading.Lock()
        self._refused: set[str] = set()  # the optional settings that the server does not take
        self._inquiry, self._report = ServerInquiry(endpoint, name), ServerReport()
        self._cuts = CutDetector(endpoint)
        self._stated_window = window  # in the config
        self._shown_window = 0  # by an error or a cut
        self._halvings = 0  # of the program's budget
        is_claude = endpoint.provider == "Claude"
        self.info = model_info(
            f"openai:{name}" if endpoint.protocol == "chat-completions" else name,
            endpoint.host,
            stays_local=False,
            window=ASSUMED_WINDOW,
            # Other servers drop a PDF without saying so.
            sees=("text", "image", "PDF") if is_claude else ("text", "image"),
            price=CLAUDE_PRICES.get(name) if is_claude else None,
        )
        self._describe()

    def _describe(self) -> None:
        """Bring `info` up to date with where prompts go, and with the window."""
        endpoint, report = self._endpoint, self._report
        is_cloud = endpoint.is_self_run and is_cloud_name(self._name)
        cloud = report.remote_host or ("ollama.com" if is_cloud else "")
        usual = {"Claude": claude_window(self._name), "OpenAI": _OPENAI_WINDOW}
        real = report.window or self._shown_window
        wanted = self._stated_window or report.window or usual.get(endpoint.provider)
        window = min(filter(None, (wanted or ASSUMED_WINDOW, real)))
        if window < _SMALL_WINDOW:  # over half of it goes to the rules
            info = self.info.with_window(window, reply=window // 8, program=window // 8)
        elif endpoint.provider == "OpenAI":
            info = self.info.with_window(window, reply=_OPENAI_REPLY)
        else:
            info = self.info.with_window(window)
        is_raisable = self._is_own and window == real < _AMPLE_WINDOW
        self.info = replace(
            info,
            destination=f"{cloud}, through {endpoint.host}" if cloud else endpoint.host,
            # Claude at a loopback address is a relay, not a model on this machine.
            stays_local=endpoint.loopback and not endpoint.provider and not cloud,
            program_tokens=max(info.program_tokens >> self._halvings, 1),
            larger_window=_LARGER_WINDOW[report.program] if is_raisable else "",
        )

    def prepare(self) -> Generator[ModelEvent, None, None]:
        with suppress(TransientError):
            self._report = self._inquiry.report()
            self._describe()
        if self.info.larger_window:
            yield Notice(self._about_window(self._limited))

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
        tries: list[ServerRequest] = []
        try:
            return (yield from self._with_retries(prompt, tries))
        except ModelError as error:
            error.may_be_billed = any(request.began for request in tries)
            raise

    def _with_retries(
        self, prompt: Prompt, tries: "list[ServerRequest]"
    ) -> Generator[ModelEvent, None, Completion]:
        retries, assumed = Retries(), self.info
        while True:
            yield Progress(f"Waiting for {self._endpoint.host}")
            client, request = self._connect(), None
            try:
                self._inquire(prompt, assumed)
                tries.append(request := self._request(prompt, self.info))
                yield from request.run(client)
                if self._report.program and not self._report.window:  # it has only now loaded
                    self._inquire(prompt, assumed)
                if request.stop_reason and not self._endpoint.provider:
                    count = partial(self._count, tries=tries)
                    yield from self._cuts.check(prompt, request.tokens, self._report.window, count)
                return request.completion(_used([other for other in tries if other is not request]))
            except SettingRefused as refusal:
                self._refused.add(refusal.setting)
            except ImagesRefused:
                self.info = replace(self.info, sees=("text",))
                raise ModelChanged(f"{self.info.name} cannot see images.") from None
            except TransientError as error:
                yield from retries.wait_after(error, restart=bool(request and request.began))
            except PromptTooLong as error:
                raise self._narrowed(error, assumed, _used(tries)) from None

    def _count(self, prompt: Prompt, tries: "list[ServerRequest]") -> int:
        """The server's count of a prompt, at the cost of a reply of one token."""
        tries.append(request := self._request(prompt, replace(self.info, reply_tokens=1)))
        for _ in request.run(self._connect()):
            pass
        return request.tokens.prompt

    def _inquire(self, prompt: Prompt, assumed: ModelInfo) -> None:
        """Ask the server about the model, and raise if this prompt must not go to it as it is."""
        try:
            self._report = self._inquiry.report(loads=True)
        except TransientError:
            if prompt.local_only:  # it may be a relay
                raise
        self._describe()
        program, window = self._report.program, self._report.window
        if not self.info.stays_local and (assumed.stays_local or prompt.local_only):
            raise ModelChanged(f"{self.info.name} runs at {self.info.destination}.")
        if 0 < window < assumed.context_tokens:
            raise PromptTooLong(self._limited, window)
        if window and may_overflow(prompt, window):
            raise PromptTooLong(f"{program} might cut this prompt")

    def _narrowed(self, error: PromptTooLong, assumed: ModelInfo, usage: Usage) -> SelfmodError:
        """Send less from now on. Returns the error that asks for a new prompt, or that gives up.

        The latter is no ModelError, which a daemon or a sweep would take for an outage.
        """
        if SMALLEST_WINDOW <= error.window < assumed.context_tokens:
            self._shown_window = min(error.window, self._shown_window or error.window)
            self._describe()
            is_routine = self._report.window >= _AMPLE_WINDOW and not usage.input_tokens
            return ModelChanged(self._about_window(str(error)), usage, is_routine)
        # The window is as assumed, so it is the estimate of this text's tokens that was too low.
        may_fit = self._halvings < _MOST_HALVINGS and not 0 < error.window < SMALLEST_WINDOW
        self._halvings = self._halvings + 1 if may_fit else 0
        self._describe()
        if may_fit:
            return ModelChanged(f"{error}, so selfmod folds more.", usage)
        cure = _LARGER_WINDOW[self._report.program] if self._is_own else ""
        return SelfmodError(f"{error}; send less, or {cure or 'use a larger model'}.")

    @property
    def _is_own(self) -> bool:
        """Whether the user is likely to be able to change the server's settings."""
        return self._endpoint.is_self_run or bool(self._report.program)

    @property
    def _limited(self) -> str:
        return (
            f"{self._report.program or self._endpoint.host} has limited the window of {self._name}"
        )

    def _about_window(self, cause: str) -> str:
        cure = f" For more room, {self.info.larger_window}." * bool(self.info.larger_window)
        return f"{cause}, so selfmod keeps to {self.info.context_tokens:,} tokens.{cure}"

    def _request(self, prompt: Prompt, info: ModelInfo) -> "ServerRequest":
        is_ollama = self._report.program == "Ollama"
        protocol = self._protocol()
        return protocol(self._endpoint, self._name, info, prompt, self._refused, is_ollama)

    def _protocol(self) -> "type[ServerRequest]":
        if self._endpoint.protocol == "Messages":
            from selfmod.models.server.messages import MessagesRequest

            return MessagesRequest
        from selfmod.models.server.completions import CompletionsRequest

        return CompletionsRequest

    def _connect(self) -> Any:
        with self._connecting:
            if self._client is None:
                self._client = self._protocol().connect(self._endpoint)
            return self._client


def _used(tries: "list[ServerRequest]") -> Usage:
    return sum((request.usage() for request in tries if request.began), Usage())
