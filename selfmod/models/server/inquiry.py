"""Asking Ollama and LM Studio what neither protocol tells: the window, and where a model runs.

Both cut a long prompt in silence. Only the server that the user named is asked.
"""

import re
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import urlsplit

from selfmod.models.endpoint import Endpoint
from selfmod.models.server.faults import TransientError, connection_failure

_ANSWER_SECONDS = 3.0
# The parts of a name that Ollama leaves out of its lists.
_IMPLIED = re.compile(r"^(?:\w+://)?(?:registry\.ollama\.ai/)?(?:library/)?|:local$")


@dataclass(frozen=True)
class ServerReport:
    """What a server has said about itself and one model."""

    program: Literal["Ollama", "LM Studio", ""] = ""
    window: int = 0  # known once the model is loaded
    remote_host: str = ""  # where it passes prompts on to


def is_cloud_name(name: str) -> bool:
    """Whether Ollama would pass a request for this name to its cloud."""
    return name.strip().lower().endswith((":cloud", "-cloud"))


class ServerInquiry:
    """The questions about one model. A server that is neither program is asked only once."""

    def __init__(self, endpoint: Endpoint, name: str) -> None:
        self._endpoint, self._name = endpoint, name
        # Either may stand behind a proxy for TLS. Most companies' URLs have a longer path.
        is_at_root = urlsplit(endpoint.url).path in ("", "/v1") and not endpoint.provider
        self._is_worth_asking = endpoint.is_self_run or is_at_root

    def report(self, loads: bool = False) -> ServerReport:
        """What it says now. With `loads`, Ollama first loads the model. Raises TransientError."""
        if not self._is_worth_asking:
            return ServerReport()
        report = self._of_ollama(loads) or self._of_lm_studio() or ServerReport()
        self._is_worth_asking = bool(report.program)
        return report

    def _of_ollama(self, loads: bool) -> ServerReport | None:
        if (loaded := self._list("/api/ps", "models")) is None:
            return None
        if (models := self._list("/api/tags", "models")) is None:
            raise TransientError(f"{self._endpoint.host} does not say where its models run")
        installed = self._named(models)
        if remote := installed.get("remote_host"):
            return ServerReport("Ollama", remote_host=urlsplit(str(remote)).hostname or str(remote))
        if not (loads and installed):
            return ServerReport("Ollama", _least([self._named(loaded).get("context_length")]))
        # With no prompt, this only loads. A model that another client has loaded with a window of
        # its own is loaded again, as it would be for the request.
        self._send("/api/generate", {"model": self._name})
        loaded = self._list("/api/ps", "models") or []
        # Models that share their weights are listed under the name that loaded them.
        alike = [model for model in loaded if _family(model) == _family(installed)]
        candidates = [self._named(loaded)] if self._named(loaded) else alike or loaded
        return ServerReport("Ollama", _least([model.get("context_length") for model in candidates]))

    def _named(self, models: list[dict[str, Any]]) -> dict[str, Any]:
        name = _IMPLIED.sub("", self._name.lower())
        names = name, f"{name}:latest"
        return next((model for model in models if str(model.get("name")).lower() in names), {})

    def _of_lm_studio(self) -> ServerReport | None:
        if (models := self._list("/api/v0/models", "data")) is None:
            return None
        # It answers a name that it does not know with whichever model is loaded.
        candidates = [model for model in models if model.get("id") == self._name]
        candidates = candidates or [model for model in models if model.get("type") != "embeddings"]
        windows = [model.get("loaded_context_length") for model in candidates]
        return ServerReport("LM Studio", _least(windows))

    def _list(self, path: str, key: str) -> list[dict[str, Any]] | None:
        """The objects under that key of the answer, or None if there is no such answer."""
        answer = self._send(path)
        found = answer.get(key) if isinstance(answer, dict) else None
        return [row for row in found if isinstance(row, dict)] if isinstance(found, list) else None

    def _send(self, path: str, body: dict[str, str] | None = None) -> object:
        import httpx2

        endpoint = self._endpoint
        try:
            response = httpx2.request(
                "POST" if body else "GET",
                endpoint.url.removesuffix("/v1") + path,
                json=body,
                headers={"Authorization": f"Bearer {endpoint.key()}"},
                timeout=endpoint.silence_seconds if body else _ANSWER_SECONDS,
                trust_env=not endpoint.loopback,
            )
            return response.json() if response.is_success else None
        except httpx2.HTTPError as error:
            raise connection_failure(error, endpoint) from None
        except (ValueError, httpx2.InvalidURL, ImportError, OSError):
            return None


def _family(model: dict[str, Any]) -> object:
    details = model.get("details")
    return details.get("family") if isinstance(details, dict) else None


def _least(windows: list[Any]) -> int:
    return min((size for size in windows if isinstance(size, int) and size > 0), default=0)
