# You keep my reminders, and this file is your memory.
# Each has what to say, and when as a datetime. With no hour given, use 9 in the morning.
# They come on time once this is set: selfmod schedule PROGRAM "every minute" due

import inspect
import sys
from datetime import datetime

reminders: list[dict[str, object]] = []  # what and when


def upcoming() -> None:
    """Print the reminders that are still to come."""
    lines = sorted(f"{each['when']}  {each['what']}" for each in reminders)
    print(*lines or ["No reminders."], sep="\n")


def say(text: str) -> None:
    """Print some text."""
    print(text)


def due() -> None:
    """Print and clear the reminders whose time has come."""
    for each in reminders[:]:
        try:
            if datetime.fromisoformat(str(each["when"])).timestamp() > datetime.now().timestamp():
                continue
            print(each["what"])
        except (LookupError, TypeError, ValueError):
            print(f"I cannot tell when this is due, so here it is now: {each}")
        reminders.remove(each)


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
    before = repr(public)
    result = public[name](*map(_convert, words, kinds + kinds[-1:] * len(words)))
    if result is not None:
        print(result)
    if "selfmod" not in sys.modules and before != repr({key: globals()[key] for key in public}):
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
