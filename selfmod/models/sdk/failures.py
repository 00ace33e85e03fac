"""The SDK's exceptions, as sentences and as a decision whether to try again."""

import math
import time
from email.utils import parsedate_to_datetime

import anthropic

from selfmod.errors import SetupError
from selfmod.models.endpoint import Endpoint, without_secrets
from selfmod.models.interface import ModelError
from selfmod.models.sdk.client import SILENCE_SECONDS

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


class TransientError(Exception):
    """A failure that may pass if the request is sent again."""

    def __init__(
        self, cause: str, cure: str = "try again later", retry_after: float | None = None
    ) -> None:
        super().__init__(cause)
        self.cause, self.cure, self.retry_after = cause, cure, retry_after


def connection_failure(error: anthropic.APIConnectionError, endpoint: Endpoint) -> TransientError:
    cure = "check the network" if endpoint.is_claude else "check the URL and that the server runs"
    reason = error.__cause__
    if type(reason).__name__ == "ReadTimeout":
        return TransientError(f"{endpoint.host} sent nothing for {SILENCE_SECONDS:g} s", cure)
    return TransientError(f"The connection to {endpoint.host} failed{_quote(reason)}", cure)


def status_failure(error: anthropic.APIStatusError, endpoint: Endpoint, model: str) -> Exception:
    status = error.status_code
    if status == 200:
        status = _STATUS_OF_TYPE.get(str(error.type), 500)
    host, said = endpoint.host, _quote(error.api_message or error.body)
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
        cause, retry_after=_seconds(error.response.headers.get("retry-after", ""))
    )


def _quote(said: object) -> str:
    text = " ".join(without_secrets(str(said or "")).split()).rstrip(".")
    return f" ({text[:300]})" if text else ""


def _seconds(retry_after: str) -> float | None:
    try:
        seconds = float(retry_after)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(retry_after).timestamp() - time.time()
        except ValueError:
            return None
    return max(seconds, 0.0) if math.isfinite(seconds) else None
