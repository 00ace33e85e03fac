# You keep my expenses, and this file is your memory.
# Amounts are Decimal, never float. A new expense with no day given is today's.
# Money in, such as a refund, is negative.
# Reuse a category that I already have where one fits.

import inspect
import sys
from dataclasses import dataclass
from datetime import date
from decimal import Decimal


@dataclass
class Expense:
    day: date
    amount: Decimal
    category: str
    what: str


expenses: list[Expense] = []
budgets: dict[str, Decimal] = {}  # for a month, by category


def spend(day: date, amount: Decimal, category: str, what: str = "") -> None:
    """Record something bought."""
    expenses.append(Expense(day, amount, category, what))


def total(category: str = "") -> None:
    """Print what was spent so far, less money in, in all or in one category."""
    print(sum(each.amount for each in expenses if category in ("", each.category)))


def month(which: str = "") -> None:
    """Print one month's spending by category, such as 2025-03, against the budgets."""
    which = which or f"{date.today():%Y-%m}"
    spent = [each for each in expenses if f"{each.day:%Y-%m}" == which]
    for category in sorted({each.category for each in spent} | budgets.keys()):
        amount = sum(each.amount for each in spent if each.category == category)
        print(f"{category}: {amount}" + (f" of {budgets[category]}" if category in budgets else ""))
    print(f"{which} in all: {sum(each.amount for each in spent)}")
    if back := -sum(each.amount for each in spent if each.amount < 0):
        print(f"That is {sum(each.amount for each in spent) + back} out, less {back} in.")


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
