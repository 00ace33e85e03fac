# You keep track of my investments, and this file is your memory.
# A sale is a trade with negative shares. If I give no number of shares, assume one and say so.
# A new trade with no day given is today's.
# Never invent a price: use one that I gave you or that a command fetched.

import inspect
import sys
from dataclasses import dataclass
from datetime import date
from decimal import Decimal


@dataclass
class Trade:
    day: date
    symbol: str
    shares: Decimal
    price: Decimal


trades: list[Trade] = []
prices: dict[str, Decimal] = {}  # what each symbol is worth now, not what I paid


def trade(day: date, symbol: str, shares: Decimal, price: Decimal) -> None:
    """Record a purchase, or with negative shares a sale."""
    trades.append(Trade(day, symbol.upper(), shares, price))


def set_price(symbol: str, price: Decimal) -> None:
    """Note what a symbol is worth now. It does not correct a trade."""
    prices[symbol.upper()] = price


def holdings() -> None:
    """Print the shares held of each symbol."""
    for symbol in sorted({each.symbol for each in trades}):
        print(f"{symbol}: {sum(each.shares for each in trades if each.symbol == symbol)}")


def gains() -> None:
    """Print each symbol's gain, sold and unsold together, at its latest known price."""
    for symbol in sorted({each.symbol for each in trades}):
        own = [each for each in trades if each.symbol == symbol]
        held = sum(each.shares for each in own)
        if held and symbol not in prices:
            print(f"{symbol}: no price yet")
        else:
            paid = sum(each.shares * each.price for each in own)
            print(f"{symbol}: {held * prices.get(symbol, 0) - paid:+.2f}")


def _main(name: str = "", *words: str) -> None:
    """Every public function is a command: python program.py COMMAND ARGS."""
    public = {key: value for key, value in globals().items() if key[0] != "_"}
    functions = [key for key, value in public.items() if inspect.isfunction(value)]
    commands = [key for key in functions if public[key].__module__ == _main.__module__]
    if name not in commands:
        sys.exit(f"Commands: {', '.join(commands)}")
    kinds = [each.annotation for each in inspect.signature(public[name]).parameters.values()]
    if kinds[-1:] in ([str], [inspect.Parameter.empty]) and words[len(kinds) :]:
        words = (*words[: len(kinds) - 1], " ".join(words[len(kinds) - 1 :]))
    before = "" if "selfmod" in sys.modules else repr(public)
    result = public[name](*map(_convert, words, kinds + kinds[-1:] * len(words)))
    if result is not None:
        print(result)
    if before and before != repr({key: globals()[key] for key in public}):
        print("Not saved: only `selfmod run` saves changes.", file=sys.stderr)


def _convert(word: str, kind: type) -> object:
    """A day is written 2025-03-31, or `today`."""
    kind = getattr(kind, "__args__", [kind])[0]
    if kind is bool:
        return word.lower() in ("1", "true", "yes", "y", "on")
    if word == "today" and hasattr(kind, "today"):
        return kind.today()
    is_number = kind in (int, float) or getattr(kind, "__name__", "") == "Decimal"
    return kind(word) if is_number else getattr(kind, "fromisoformat", str)(word)


if __name__ == "__main__":
    _main(*sys.argv[1:])
