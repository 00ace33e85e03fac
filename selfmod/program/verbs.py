"""Verbs: the functions, such as `when` and `history`, that a model's statements can call.

In the sandbox a verb is only a question to this process, which `Scope.answer` answers.
"""

import inspect
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, NamedTuple

from selfmod.errors import BadReply, SelfmodError, SetupError, explain
from selfmod.git.versions import History, LogEntry
from selfmod.program.confined.statements import DATETIME
from selfmod.program.report import read_json

Verb = Callable[..., object]
UNDO_AFTER_CHANGES = (
    "undo() takes back a saved version, and this turn's changes are not saved yet. "
    "Reverse them with statements, or give the number of the version that you mean."
)


class NotYet(Exception):
    """The verb's value will be known in a later run."""


class Missing(BadReply):
    """A verb was asked for a file that is not there. The statements get a FileNotFoundError."""


class _Question(NamedTuple):
    verb: str
    positional: list[object]
    named: dict[str, object]


@dataclass(frozen=True)
class Scope:
    """What statements have besides a program's own names, for one run of them."""

    verbs: Mapping[str, Verb] = field(default_factory=dict)
    names: Mapping[str, str] = field(default_factory=dict)
    workings: str = ""  # of the earlier steps, as the sandbox packed them
    has_same_data: bool = True  # as when they were packed
    used: set[str] = field(default_factory=set)
    refusals: list[str] = field(default_factory=list)

    def answer(self, question: str) -> str:
        """Call the verb that a line of JSON asks for, and return the answer as such a line."""
        answer: dict[str, object] = {}
        try:
            answer["value"] = self._call(question)
        except NotYet:
            pass
        except SetupError:  # only the person can mend it
            raise
        except (SelfmodError, OSError) as error:
            answer |= {"error": explain(error), "missing": isinstance(error, Missing)}
            if not isinstance(error, Missing):  # which is how statements ask whether a file exists
                self.refusals.append(explain(error))
        return json.dumps(answer, default=lambda moment: {DATETIME: moment.isoformat()})

    def _call(self, asked: str) -> object:
        question = read_json(asked, _Question)
        if question is None or question.verb not in self.verbs:
            raise BadReply("That is not a verb.")
        name = question.verb
        signature = inspect.signature(self.verbs[name])
        try:
            given = signature.bind(*question.positional, **question.named)
            for key, value in given.arguments.items():
                given.arguments[key] = _argument(signature.parameters[key], value)
        except TypeError as error:
            wanted = ", ".join(signature.parameters)
            raise BadReply(f"Write it as {name}({wanted}), with text for each.") from error
        self.used.add(name)
        return self.verbs[name](*given.args, **given.kwargs)


def _argument(parameter: inspect.Parameter, value: Any) -> object:
    """What a verb gets: text, unless it takes any `object`, or None where that is its default."""
    if parameter.annotation is object or (value is None and parameter.default is None):
        return value
    if parameter.kind is parameter.VAR_POSITIONAL:
        return tuple(map(_text, value))
    return _text(value)


def _text(value: object) -> str:
    """An argument as text. A dict gives the fields of a task, one to a line."""
    if isinstance(value, dict):
        return "\n".join(f"{key}: {item}" for key, item in value.items())
    if value is None or isinstance(value, list):
        raise TypeError(value)
    return str(value)


@contextmanager
def model_at_fault() -> Iterator[None]:
    """Turn what would be wrong usage on the command line into an error that a model can mend."""
    try:
        yield
    except SelfmodError as error:
        raise BadReply(str(error)) from error


def when(now: datetime, words: str) -> date | str:
    """The `when` verb: the day or time that these words mean, by this machine's clock.

    A repeat comes back as words to store, with the date that it counts from if it needs one.
    """
    from selfmod.when import AmbiguousTime, day_gone, read_spoken

    with model_at_fault():
        try:
            meant = day_gone(words, _local(now).date()) or read_spoken(words, now)
        except AmbiguousTime as error:
            raise SetupError(
                f"`{words}` could mean two times. Do not choose one. Reply with no code, and ask "
                f"the user: {error.question}"
            ) from error
    if not isinstance(meant, datetime):
        return meant
    # When the clocks go back, only its offset tells an hour's second passing from its first.
    return _local(meant) if _local(meant).astimezone() == meant else meant.astimezone()


def history(
    versions: Callable[[], History],
    shown: Callable[[LogEntry], tuple[str, ...] | None],
    now: datetime,
    text: str = "",
    since: str | None = None,
) -> list[dict[str, object]]:
    """The `history` verb: the versions that mention every word of `text`, newest first.

    `shown` gives a version's request and changes, or None to withhold them.
    """
    from selfmod.when import read_since

    with model_at_fault():
        start = read_since(since, now).timestamp() if since else 0
    words, found = text.casefold().split(), []
    with closing(versions().entries()) as entries:
        for entry in entries:
            if entry.seconds < start or entry.message.kind == "new":
                continue
            request, *changes = shown(entry) or ("(left out, as local-only)",)
            if all(word in "\n".join([request, *changes]).casefold() for word in words):
                about = {"number": entry.number, "time": _local(entry.time), "author": entry.author}
                found.append(about | {"request": request, "changes": changes})
    return found


def _local(moment: datetime) -> datetime:
    return moment.astimezone().replace(tzinfo=None)
