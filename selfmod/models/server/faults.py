"""What goes wrong with a model server: each failure's cause and cure, and the retries."""

import math
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from selfmod.errors import SetupError
from selfmod.models.endpoint import Endpoint, without_secrets
from selfmod.models.interface import ModelError, Notice, Prompt
from selfmod.models.server.window import PromptTooLong, window_in_refusal
from selfmod.text import one_line

BACKOFF = (0.5, 2.0, 5.0)  # seconds before each retry
RETRY_SECONDS = 60.0  # from the first failure to the last retry

# An error in mid-stream comes with HTTP status 200, so its type has to stand in.
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "exceed_context_size_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "overloaded_error": 529,
}
# Providers give these causes under several statuses, and often with no code.
_NO_CREDIT_CODE = re.compile("spend_limit|insufficient_quota|billing_hard_limit")
_NO_CREDIT = re.compile(
    r"credit balance|api usage limit|spend(?:ing)? limit|key limit"
    r"|(?:insufficient|out of|any) (?:balance|credit|funds)"
)
_WRONG_KEY = re.compile(r"api[ _-]key")
_WRONG_MODEL = re.compile(
    r"(?:invalid|not a valid|unknown|no such) model|no models? loaded"
    r"|model.{0,80}not[ _](?:exist|found)"
)
_NO_VISION = re.compile(
    r"(?:not|n't|that) support.{0,30}(?:image(?! format| type)|vision|multimodal)"
    r"|(?:image(?:s|_url| input)|vision|multimodal).{0,20}(?:not|only) supported"
    r"|not a (?:multimodal|vision)|required for image input|unknown variant .image"
)


class ImagesRefused(Exception):
    """The server says that its model sees no images."""


class SettingRefused(Exception):
    """The server does not take one of the request's optional settings."""

    def __init__(self, setting: str) -> None:
        super().__init__(setting)
        self.setting = setting


class TransientError(Exception):
    """A failure that may pass if the request is sent again."""

    def __init__(
        self, cause: str, cure: str = "try again later", retry_after: float | None = None
    ) -> None:
        super().__init__(cause)
        self.cause, self.cure, self.retry_after = cause, cure, retry_after


class Retries:
    """The waits between the tries of one request: few, bounded in time, and told to the user."""

    def __init__(self) -> None:
        self._made = 0
        self._deadline = math.inf

    def wait_after(self, error: TransientError, *, restart: bool) -> Iterator[Notice]:
        """Announce the next try and wait for it, or raise ModelError if it is time to give up.

        `restart` says that a part of the reply has been streamed.
        """
        self._deadline = min(self._deadline, time.monotonic() + RETRY_SECONDS)
        wait = self._next_wait(error)
        self._made += 1
        plan = f"trying again in {round(wait, 1):g} s ({self._made} of {len(BACKOFF)})"
        yield Notice(f"{error.cause}; {plan}.", restart)
        time.sleep(wait)

    def _next_wait(self, error: TransientError) -> float:
        if self._made < len(BACKOFF):
            wait = BACKOFF[self._made] if error.retry_after is None else error.retry_after
            if time.monotonic() + wait < self._deadline:
                return wait
        cure = f"try again in {_span(error.retry_after)}" if error.retry_after else error.cure
        tries = f", after {self._made + 1} tries" if self._made else ""
        raise ModelError(f"{error.cause}{tries}; {cure}.") from None


def _span(seconds: float) -> str:
    if seconds < 120:
        return f"{math.ceil(seconds)} s"
    if seconds < 7200:
        return f"{math.ceil(seconds / 60)} minutes"
    return f"{math.ceil(seconds / 3600)} hours"


def retry_after_seconds(retry_after: str) -> float | None:
    """The wait that a Retry-After header asks for, as a number or as a date."""
    from email.utils import parsedate_to_datetime

    try:
        seconds = float(retry_after)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(retry_after).timestamp() - time.time()
        except ValueError:
            return None
    return max(seconds, 0.0) if math.isfinite(seconds) else None


def in_brackets(said: object) -> str:
    """What a server said, short and without keys, to follow a cause. Empty if it said nothing."""
    text = one_line(without_secrets(str(said or ""))).rstrip(".")
    return f" ({text[:300]})" if text else ""


@dataclass(frozen=True)
class ErrorAnswer:
    """An error as a server has sent it."""

    status: int
    message: str
    codes: str  # the rest of its body, where each provider has its own fields
    headers: Mapping[str, str]

    @classmethod
    def of(
        cls, body: object, status: int = 200, headers: Mapping[str, str] | None = None
    ) -> "ErrorAnswer":
        if isinstance(body, list) and body:  # Gemini's
            body = body[0]
        if isinstance(body, dict):
            body = body.get("error") or body
        fields = dict(body) if isinstance(body, dict) else {"message": body}
        message = str(fields.pop("message", "") or fields.pop("detail", "") or "")
        if status == 200:
            code = str(fields.get("code"))
            by_type = _STATUS_OF_TYPE.get(str(fields.get("type")), 500)
            status = int(code) if re.fullmatch("[45][0-9][0-9]", code) else by_type
        is_a_page = message.lstrip().startswith("<")
        return cls(status, "" if is_a_page else message, str(fields), headers or {})


def status_failure(
    answer: ErrorAnswer, endpoint: Endpoint, model: str, prompt: Prompt, settings: Iterable[str]
) -> Exception:
    """The error to raise: a TransientError, a PromptTooLong or a SettingRefused leads to a retry.

    `settings` are the optional ones that the request had.
    """
    status, host, said = answer.status, endpoint.host, in_brackets(answer.message)
    words = f"{answer.message} {answer.codes}".lower()
    is_rejection = 400 <= status < 500 and status not in (408, 409, 429)
    if (
        status == 402
        or _NO_CREDIT_CODE.search(words)
        or (is_rejection and _NO_CREDIT.search(words))
    ):
        return ModelError(
            f"The account at {host} is out of credit or at its spend limit{said}; "
            "raise the limit or add credit."
        )
    if status != 429 and (window := window_in_refusal(words, prompt)) is not None:
        return PromptTooLong(f"{host} found the prompt too long{said}", window)
    if _if_it_cannot_see(endpoint, model, prompt) and _NO_VISION.search(words):
        return ImagesRefused()
    if status < 400:
        return SetupError(f"{host} redirects elsewhere (HTTP {status}); give the final URL.")
    if is_rejection:
        if refused := next((name for name in sorted(settings) if name in words), None):
            return SettingRefused(refused)
        return _rejection(answer, words, endpoint, model, prompt)
    trouble = {429: "is limiting the rate of requests", 529: "is overloaded"}.get(status, "failed")
    cause = f"{host} {trouble}{said or f' (HTTP {status})'}"
    cure = "try again later" + _if_it_cannot_see(endpoint, model, prompt) * (status == 500)
    if answer.headers.get("x-should-retry") == "false":
        return ModelError(f"{cause}; {cure}.")
    return TransientError(cause, cure, retry_after_seconds(answer.headers.get("retry-after", "")))


def _rejection(
    answer: ErrorAnswer, words: str, endpoint: Endpoint, model: str, prompt: Prompt
) -> Exception:
    status, host, said = answer.status, endpoint.host, in_brackets(answer.message)
    if status == 401 or (status == 400 and _WRONG_KEY.search(words)):
        if not endpoint.has_key:
            return SetupError(f"{host} needs a key{said}; set {endpoint.key_variable}.")
        return SetupError(f"{host} did not accept the key{said}; check {endpoint.key_variable}.")
    if status == 403:
        return SetupError(f"{host} denied access to {model}{said}; check what the key may use.")
    if status == 413:
        return ModelError(
            f"{host} found the request too large{said}; attach less, "
            "or set a smaller context_tokens in selfmod's config."
        )
    is_about_model = "model" in words or model.lower() in words or endpoint.provider
    if "image" not in words and (_WRONG_MODEL.search(words) or (status == 404 and is_about_model)):
        also = "" if endpoint.provider else ", and that this is the right server"
        return SetupError(
            f"{host} does not serve a model called {model}{said}; check the name{also}."
        )
    if status in (404, 405) and "image" not in words:
        return SetupError(
            f"{host} has no {endpoint.protocol} API at that URL{said or f' (HTTP {status})'}; "
            f"check the URL{other_protocol(endpoint, model)}."
        )
    cure = "mend that, or try another model" if said else "check the model's name and the URL"
    cure += _if_it_cannot_see(endpoint, model, prompt)
    return ModelError(f"{host} rejected the request with HTTP {status}{said}; {cure}.")


def _if_it_cannot_see(endpoint: Endpoint, model: str, prompt: Prompt) -> str:
    if endpoint.provider == "Claude" or not any(sent.media for sent in prompt.messages):
        return ""
    return f". If {model} cannot see images, attach text instead"


def other_protocol(endpoint: Endpoint, model: str) -> str:
    """The end of a cure, for a server that may speak the protocol that was not tried."""
    if endpoint.provider:
        return ""
    if endpoint.protocol == "Messages":
        return f", or use `--model openai:{model}` if the server speaks chat-completions"
    return f", which often ends in /v1, or use `--model {model}` if the server speaks Messages"


def connection_failure(reason: BaseException | None, endpoint: Endpoint) -> TransientError:
    host, said = endpoint.host, in_brackets(reason)
    cure = "check the URL and that the server runs"
    if not endpoint.is_self_run:
        cure = "check the network" if endpoint.provider else "check the URL and the network"
    if re.search("WRONG_VERSION_NUMBER|RECORD_LAYER_FAILURE", said):
        cure = "if the server does not use TLS, start its URL with http://"
    elif "CERTIFICATE_VERIFY_FAILED" in said:
        cure = "if you trust its certificate, name the issuer's in SSL_CERT_FILE"
    match type(reason).__name__:
        case "ReadTimeout":
            return TransientError(f"{host} has stopped answering", cure)
        case "ReadError" | "RemoteProtocolError":
            return TransientError(f"The connection to {host} broke off{said}", cure)
    return TransientError(f"The connection to {host} failed{said}", cure)
