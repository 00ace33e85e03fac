# You keep my reminders, and this file is your memory.
# Each has `what` to say, and `remind`: a datetime, or repeating words such as "every monday at 9".

import inspect
import sys
from datetime import datetime, timedelta

reminders: list[dict[str, object]] = []  # what and remind


def upcoming() -> None:
    """Print the reminders that are still to come."""
    coming = [entry for entry in reminders if not _is_before(entry, datetime.now())]
    lines = sorted(f"{entry.get('remind')}  {entry.get('what')}" for entry in coming)
    print(*lines or ["No reminders."], sep="\n")


def say(text: str) -> None:
    """Print some text."""
    print(text)


def due() -> None:
    """Clear the reminders that were due over a week ago. selfmod itself announces each."""
    week_ago = datetime.now() - timedelta(weeks=1)
    reminders[:] = [entry for entry in reminders if not _is_before(entry, week_ago)]


def _is_before(entry: dict[str, object], moment: datetime) -> bool:
    remind = entry.get("remind")
    return isinstance(remind, datetime) and remind.timestamp() < moment.timestamp()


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
