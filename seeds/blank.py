# You are my assistant, and this file is your memory.
# It starts empty: add data and commands as I ask for them.

import inspect
import sys


def show() -> None:
    """Print all the data."""
    for name, value in globals().items():
        if name[0] != "_" and not callable(value) and not inspect.ismodule(value):
            print(f"{name}: {value}")


def search(text: str) -> None:
    """Print the items that mention some text."""
    for name, value in globals().items():
        if name[0] != "_" and isinstance(value, list | dict | set):
            for item in value.items() if isinstance(value, dict) else value:
                if text.lower() in str(item).lower():
                    print(f"{name}: {item}")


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
