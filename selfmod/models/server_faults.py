"""What goes wrong with any model server: failures that pass, and prompts cut in silence."""

import math
import re
import time
from collections.abc import Iterator

from selfmod.models.endpoint import without_secrets
from selfmod.models.interface import ModelError, Notice, Prompt
from selfmod.text import one_line

BACKOFF = (0.5, 2.0, 5.0)  # seconds before each retry
RETRY_SECONDS = 60.0  # from the first failure to the last retry

SMALLEST_WINDOW = 512
# Tokenizers cut text into pieces like these before they merge, so each costs a token or more.
_PIECE = re.compile(r"[^\w\n]?[^\W\d]+|\d+|[^\w\s]+")
_told: set[str] = set()  # the hosts whose counting the user has been told of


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


def check_count(counted: int, prompt: Prompt, host: str) -> Iterator[Notice]:
    """Raise ModelError if the server `counted` so few tokens that it must have cut the prompt.

    A count too small for any window is a server that cannot count, which gets one notice.
    """
    fewest = fewest_tokens(prompt)
    if counted >= fewest:
        return
    if counted >= SMALLEST_WINDOW:
        raise ModelError(
            f"{host} read only {counted:,} tokens of a prompt of at least {fewest:,}, so it "
            "dropped the start; raise its context window (OLLAMA_CONTEXT_LENGTH for Ollama), "
            "or set context_tokens in selfmod's config to the window it has."
        )
    if host not in _told:
        _told.add(host)
        yield Notice(
            f"{host} does not count tokens properly, "
            "so selfmod cannot tell whether it reads the whole prompt."
        )


def fewest_tokens(prompt: Prompt) -> int:
    """A count below what any real tokenizer makes of this prompt."""
    texts = (prompt.system, *(message.full_text for message in prompt.messages))
    return sum(len(_PIECE.findall(text)) for text in texts) * 3 // 4
