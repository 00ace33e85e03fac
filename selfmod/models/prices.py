"""What tokens cost, and the list prices and windows of Claude models as of December 2026."""

from dataclasses import dataclass

from selfmod.config import StatedPrice, price_line
from selfmod.paths import config_file, from_home


@dataclass(frozen=True)
class BilledTokens:
    """A call's tokens, by how they are priced."""

    fresh: int = 0
    written: int = 0  # to the prompt cache
    read: int = 0  # from it
    output: int = 0

    @property
    def prompt(self) -> int:
        return self.fresh + self.written + self.read


@dataclass(frozen=True)
class Price:
    """Dollars for a million tokens."""

    input: float
    output: float
    cache_read: float  # as a share of `input`
    cache_write: float = 1.25  # likewise
    long_prompt: float = 1.0  # multiplies everything when the prompt passes 100,000 tokens

    @classmethod
    def stated(cls, price: StatedPrice) -> "Price":
        return cls(price.input, price.output, price.cached_input / (price.input or 1))

    def cost(self, tokens: BilledTokens) -> float:
        prompt = tokens.fresh + tokens.written * self.cache_write + tokens.read * self.cache_read
        factor = self.long_prompt if tokens.prompt > 100_000 else 1
        return (prompt * self.input + tokens.output * self.output) * factor / 1_000_000


CLAUDE_PRICES = {
    "claude-fable-5-2": Price(8, 40, 0.025),
    "claude-fable-5-1": Price(10, 50, 0.025),
    "claude-fable-5": Price(10, 50, 0.1),
    "claude-mythos-5-2": Price(8, 40, 0.025),
    "claude-mythos-5-1": Price(10, 50, 0.025),
    "claude-mythos-5": Price(10, 50, 0.1),
    "claude-opus-5-6": Price(4, 20, 0.05),
    "claude-opus-5-5": Price(4, 20, 0.05),
    "claude-opus-5": Price(5, 25, 0.1),
    "claude-opus-4-8": Price(5, 25, 0.1),
    "claude-opus-4-7": Price(5, 25, 0.1),
    "claude-opus-4-6": Price(5, 25, 0.1),
    "claude-opus-4-5": Price(5, 25, 0.1),
    "claude-opus-4-5-20251101": Price(5, 25, 0.1),
    "claude-sonnet-5-6": Price(2, 10, 0.05),
    "claude-sonnet-5-5": Price(2, 10, 0.05),
    "claude-sonnet-5": Price(2, 10, 0.1),
    "claude-sonnet-4-6": Price(3, 15, 0.1),
    "claude-haiku-5-5": Price(0.10, 0.50, 0.1, long_prompt=5),
    "claude-haiku-4-5": Price(1, 5, 0.1),
    "claude-haiku-4-5-20251001": Price(1, 5, 0.1),
}


def claude_window(model: str) -> int:
    large = model in CLAUDE_PRICES and not model.startswith(("claude-haiku-4-5", "claude-opus-4-5"))
    return 1_000_000 if large else 200_000


def how_to_state_price(model: str, file: str = "") -> str:
    """The cure for an unknown price, for the config `file` or else this machine's.

    It may reach a sweep's README, so it spells out neither the home folder nor a command, whose
    arguments may hold a key.
    """
    is_command = model.startswith("cmd:")
    return (
        "To state its price, in dollars for a million tokens (0 if it is free), put this line at "
        f"the top of {file or from_home(config_file())}"
        + ", with the whole command as you typed it" * is_command
        + f", and start again:\n{price_line('cmd:COMMAND' if is_command else model)}"
    )
