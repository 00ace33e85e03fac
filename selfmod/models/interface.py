"""What every back end offers, and what passes between it and a turn."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Literal, Protocol

from selfmod.errors import SelfmodError

MAX_REPLY_CHARACTERS = 1_000_000


class ModelError(SelfmodError):
    """The model gave no reply, and the back end has done what retrying is useful."""


@dataclass(frozen=True)
class Message:
    role: Literal["user", "assistant"]
    text: str


@dataclass(frozen=True)
class Prompt:
    """Messages alternate, and start and end with the user's.

    `system` and the first `fixed` messages are the same in every chat and hold no user data.
    """

    system: str
    messages: tuple[Message, ...]
    fixed: int = 0


@dataclass(frozen=True)
class Usage:
    """`input_tokens` is the whole prompt, of which `cached_tokens` came from a cache."""

    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0  # dollars; None where the price is unknown
    estimated: bool = False  # the back end did not count tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.cached_tokens + other.cached_tokens,
            self.output_tokens + other.output_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
            self.estimated or other.estimated,
        )


@dataclass(frozen=True)
class Text:
    """The next piece of the reply."""

    text: str


@dataclass(frozen=True)
class Progress:
    """What the back end is busy with. Each replaces the one before."""

    activity: str
    done: int = 0
    total: int | None = None
    in_bytes: bool = False


@dataclass(frozen=True)
class Notice:
    """Something the user should read, such as a wait before a retry.

    With `restart`, the text streamed so far is void and the reply begins again.
    """

    text: str
    restart: bool = False


@dataclass(frozen=True)
class Completion:
    """`ending` is "limit" when the reply ran out of tokens, "cut" when it stopped otherwise."""

    text: str
    ending: Literal["complete", "limit", "cut", "refused"]
    usage: Usage
    detail: str = ""


ModelEvent = Text | Progress | Notice


@dataclass(frozen=True)
class Traits:
    name: str
    destination: str  # where a prompt goes, for the banner: "api.anthropic.com", "this machine"
    stays_local: bool
    context_tokens: int  # prompt and reply together
    reply_tokens: int
    program_tokens: int  # a program larger than this is folded


class Model(Protocol):
    """Making one is instant: it imports nothing heavy and contacts nothing."""

    @property
    def traits(self) -> Traits: ...

    def download_notice(self) -> str | None:
        """What `prepare` would download and how large it is, or None if nothing."""

    def prepare(self) -> Generator[ModelEvent, None, None]:
        """Download and convert what is missing. `complete` does this too."""

    def warm(self, prompt: Prompt) -> None:
        """Get ready, in the background, for a prompt that starts like this one. Never raises."""

    def complete(self, prompt: Prompt) -> Generator[ModelEvent, None, Completion]:
        """Stream one reply. Closing the generator stops the work."""

    def most_cost(self, prompt: Prompt) -> float | None:
        """The dollars that reading this prompt could cost, or None if the price is unknown."""

    def close(self) -> None: ...


def estimate_tokens(text: str) -> int:
    """On the high side for prose and code, and about right for records full of digits."""
    return len(text.encode("utf-8", "backslashreplace")) * 2 // 5 + 1


def prompt_tokens(prompt: Prompt) -> int:
    return estimate_tokens(prompt.system) + sum(
        estimate_tokens(message.text) + 4 for message in prompt.messages
    )
