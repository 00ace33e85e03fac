# You are my personal assistant, and this file is your memory.
# Put each thing that I tell you in one place only. A plain fact goes in notes, in my words.
# When I have bought something, take it off groceries. When I have done a todo, `finish` it.
# Work answers out with code, and tell me when you had to guess.

import inspect
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal


@dataclass
class Todo:
    what: str  # with the hour, if it is an appointment
    due: date | None = None
    remind: datetime | str | None = None  # a time, or repeating words: "every monday at 9"
    done: date | None = None


@dataclass
class Note:
    text: str
    day: date  # when I told you


@dataclass
class Person:
    name: str
    about: str = ""  # who they are to me
    birthday: tuple[int, int] | None = None  # month and day
    born: int | None = None  # the year

    def __post_init__(self) -> None:
        date(2000, *self.birthday or (1, 1))  # refuses a day that no year has


@dataclass
class Payment:
    what: str
    amount: Decimal  # what it cost; a refund to `paid_by` counts against that
    day: date
    paid_by: str = "me"
    shared_by: list[str] = field(default_factory=list)  # equally, as in ["me", "Sam"]
    currency: str = ""  # if it is not my usual one
    loan: bool = False  # lent or paid back, not spent: `shared_by` is whoever got it


groceries: list[str] = []  # food and supplies still to buy
shops: dict[str, str] = {}  # where I buy an item, if that matters
todos: list[Todo] = []  # whatever I need to do
notes: list[Note] = []
people: list[Person] = []
money: list[Payment] = []  # if people share this file, put names for "me", in old ones too


def agenda(day: date | None = None) -> None:
    """Print what is due today or on another day, the birthdays ahead, and what repeats."""
    day, lines = day or date.today(), []
    to_do = [todo for todo in todos if not todo.done]
    for todo in sorted(to_do, key=lambda todo: str(todo.due or todo.remind)):
        if todo.due and todo.due <= day:
            lines.append(f"{'Due' if todo.due == day else f'Due since {todo.due}'}: {todo.what}")
        elif todo.remind and not _repeats(todo) and str(todo.remind)[:10] <= str(day):
            lines.append(f"{str(todo.remind)[:16]}: {todo.what}")
    for soon in (day + timedelta(days) for days in range(8)):
        eve = soon - timedelta(1)  # so that 29 February comes every year
        dates = [(soon.month, soon.day), (eve.month, eve.day + 1)]
        names = [person.name for person in people if tuple(person.birthday or ()) in dates]
        lines += [f"Birthday on {soon:%a %d %b}: {name}" for name in names]
    print(*lines or ["Nothing is due."], sep="\n")
    for todo in to_do:
        if _repeats(todo):
            print(f"Repeats {todo.remind}: {todo.what}")


def finish(words: str) -> None:
    """Mark as done the todo that has these words. One that repeats also stays open."""
    found = [todo for todo in todos if not todo.done and words.lower() in todo.what.lower()]
    found = [todo for todo in found if todo.what.lower() == words.lower()][:1] or found
    if not found:
        sys.exit(f'No open todo has the words "{words}". It may be done already.')
    if len(found) > 1:
        sys.exit(f"Several open todos have those words: {'; '.join(t.what for t in found)}")
    if _repeats(found[0]):
        todos.append(Todo(found[0].what, found[0].due, done=date.today()))
        found[0].due = None
    else:
        found[0].done = date.today()


def shopping(shop: str = "") -> None:
    """Print the grocery list, one item a line: all of it, or what one shop may have."""
    where = {item.lower(): name for item, name in shops.items()}
    items = [(where.get(item.lower(), ""), item) for item in groceries]
    items = [(at, item) for at, item in items if not at or shop.lower() in at.lower()]
    lines = [f"{item} ({at})" if at else item for at, item in sorted(items, key=lambda it: it[0])]
    print(*lines or ["Nothing to buy."], sep="\n")


def owed() -> None:
    """Print who owes whom, as a few payments that would settle everything."""
    shared, lines = [payment for payment in money if payment.shared_by], []
    names = [name for payment in shared for name in (payment.paid_by, *payment.shared_by)]
    spelt = {name.lower(): name for name in reversed(names)}  # "sam" is Sam
    for currency in sorted({payment.currency or "" for payment in shared}):
        credit: defaultdict[str, Decimal] = defaultdict(Decimal)
        for payment in [payment for payment in shared if (payment.currency or "") == currency]:
            for name in payment.shared_by:
                share = Decimal(payment.amount) / len(payment.shared_by)
                credit[spelt[payment.paid_by.lower()]] += share
                credit[spelt[name.lower()]] -= share
        while credit:
            debtor, creditor = min(credit, key=credit.get), max(credit, key=credit.get)
            if not round(amount := min(-credit[debtor], credit[creditor]), 2):
                break
            credit[debtor] += amount
            credit[creditor] -= amount
            owes = "I owe" if debtor.lower() == "me" else f"{debtor} owes"
            lines.append(f"{owes} {creditor} {amount:.2f} {currency}".strip())
    print(*lines or ["Nobody owes anything."], sep="\n")


def remember(fact: str) -> None:
    """Keep a fact, with today's date. A task goes in `todos` instead."""
    notes.append(Note(fact, date.today()))


def search(text: str) -> None:
    """Print the entries that mention some text."""
    lines = [line for name in _collections() for line in _lines(name)]
    print(*[line for line in lines if text.lower() in line.lower()] or ["Nothing found."], sep="\n")


def show() -> None:
    """Print every list."""
    for name in _collections():
        print(f"{name}:", *_lines(name), sep="\n  ")


def _repeats(todo: Todo) -> bool:
    return isinstance(todo.remind, str) and not todo.remind[:4].isdigit()


def _collections() -> list[str]:
    public = [name for name in globals() if name[0] != "_"]
    return [name for name in public if isinstance(globals()[name], list | dict | set)]


def _lines(name: str) -> list[str]:
    """A line for each entry. A record's has its first field, then the others that are filled."""
    if isinstance(entries := globals()[name], dict):
        return [f"{key}: {value}" for key, value in entries.items()]
    lines = []
    for entry in entries:
        (_, first), *others = getattr(entry, "__dict__", {"": entry}).items()
        lines.append(", ".join([str(first), *(f"{key} {value}" for key, value in others if value)]))
    return lines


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
