"""List prices and windows of Claude models, as of December 2026."""

from dataclasses import dataclass

CACHE_WRITE = 1.25  # times the price of input


@dataclass(frozen=True)
class Price:
    """Dollars for a million tokens."""

    input: float
    output: float
    cache_read: float  # as a share of `input`
    long_prompt: float = 1.0  # multiplies everything when the prompt passes 100,000 tokens


_PRICES = {
    "claude-fable-5-2": Price(8, 40, 0.025),
    "claude-opus-5-6": Price(4, 20, 0.05),
    "claude-sonnet-5-6": Price(2, 10, 0.05),
    "claude-haiku-5-5": Price(0.10, 0.50, 0.1, long_prompt=5),
    "claude-haiku-4-5": Price(1, 5, 0.1),
    "claude-haiku-4-5-20251001": Price(1, 5, 0.1),
}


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


def claude_window(model: str) -> int:
    large = model in _PRICES and not model.startswith("claude-haiku-4-5")
    return 1_000_000 if large else 200_000


def claude_cost(model: str, tokens: BilledTokens) -> float | None:
    """The dollars that these tokens cost, or None if the model's price is not known."""
    if (price := _PRICES.get(model)) is None:
        return None
    prompt = tokens.fresh + tokens.written * CACHE_WRITE + tokens.read * price.cache_read
    factor = price.long_prompt if tokens.prompt > 100_000 else 1
    return (prompt * price.input + tokens.output * price.output) * factor / 1_000_000
