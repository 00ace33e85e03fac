"""List prices and windows of Claude models, as of December 2026."""

from dataclasses import dataclass

CACHE_WRITE = 1.25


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


def claude_window(model: str) -> int:
    large = model in _PRICES and not model.startswith("claude-haiku-4-5")
    return 1_000_000 if large else 200_000


def claude_cost(
    model: str, *, fresh: int = 0, written: int = 0, read: int = 0, output: int = 0
) -> float | None:
    """`written` and `read` are the prompt's tokens that went to and came from the cache."""
    if (price := _PRICES.get(model)) is None:
        return None
    prompt = fresh + written * CACHE_WRITE + read * price.cache_read
    factor = price.long_prompt if fresh + written + read > 100_000 else 1
    return (prompt * price.input + output * price.output) * factor / 1_000_000
