"""The change set: all that a proposal would do, as one typed value.

The summary, the kinds of approval and the commit message are derived from it, and nothing is
read back out of them.
"""

import shlex
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Literal

from selfmod.source.diff import guard, summary
from selfmod.source.diff.code import TextChange, diff_code, diff_comments
from selfmod.source.diff.facts import Change, diff_data
from selfmod.source.diff.guard import Loss, Losses
from selfmod.source.diff.summary import unified
from selfmod.source.syntax.commands import ToolCall
from selfmod.source.syntax.outline import Outline
from selfmod.source.values import Data
from selfmod.text import one_line, shorten, shown_path
from selfmod.turn.reminders import NewReminder, describe_reminders

Verb = Literal["write", "append", "replace", "move", "remove", "put", "ask", "call", "run", "undo"]
EFFECTS = "ask", "call", "run"
_BRIEF_LINES = 12


@dataclass(frozen=True)
class Action:
    """What was asked of a folder, in a form that can be stored and done again on a later version.

    `seen` is the mark of the file that a write, move or removal was meant for.
    `put` is the runtime's own: it writes exact bytes, held here as Latin-1. So is `run`, which
    saves what an agent's `on_file` did to its program, and `undo`, which takes back a journey.
    """

    verb: Verb
    arguments: tuple[str, ...]
    seen: str = ""

    def __str__(self) -> str:
        name, *words = self.arguments
        match self.verb:
            case "run":
                told = f"save the data of {name}"
            case "ask":
                told = f"ask {name}: {words[0]}"
            case "undo":
                told = name
            case "put":
                told = shlex.join(
                    ["write", name, words[0].encode("latin-1").decode(errors="replace")]
                )
            case _:
                told = shlex.join([self.verb, name, *words])
        return shorten(one_line(told), 500)


@dataclass(frozen=True)
class FileChange:
    """One file's change, from the path `before` and the text `old` to `after` and `new`.

    A new file has no `before`, and a removed one no `after`.
    """

    before: str
    after: str
    old: str = ""
    new: str = ""
    detail: Literal["title", "brief", "full"] = "brief"  # how much of it the summary shows

    @property
    def paths(self) -> list[str]:
        return list(filter(None, dict.fromkeys((self.before, self.after))))

    def summary(self) -> Iterator[str]:
        before, after = shown_path(self.before), shown_path(self.after)
        if before and after:
            yield f"~ {before}" if before == after else f"~ {before} moves to {after}"
        else:
            yield f"+ {after}" if after else f"- {before}"
        if self.detail != "title":
            most = _BRIEF_LINES if self.detail == "brief" else None
            yield from summary.differing_lines(self.old, self.new, most)

    def diff(self) -> Iterator[str]:
        yield f"--- {self.before or '(nothing)'}"
        yield f"+++ {self.after or '(nothing)'}"
        yield from unified(self.old, self.new)


@dataclass(frozen=True)
class ChangeSet:
    """What would change in the facts, the code and instructions, the files, and outside.

    `overwrites` are the losses to new values that were not made from the old ones.
    An effect reaches outside once the rest is saved: a command with grants, or an agent's action.
    """

    facts: tuple[Change, ...] = ()
    text: tuple[TextChange, ...] = ()  # code, comments and instructions
    files: tuple[FileChange, ...] = ()
    effects: tuple[ToolCall | Action, ...] = ()
    overwrites: tuple[Change, ...] = ()
    reminders: tuple[NewReminder, ...] = ()  # that the facts set

    @classmethod
    def between(cls, old: Outline, before: Data, new: Outline, after: Data) -> "ChangeSet":
        text = [] if old is new else diff_code(old, new) + diff_comments(old, new)
        return cls(tuple(diff_data(before, after)), tuple(text))

    def __bool__(self) -> bool:
        return bool(self.facts or self.text or self.files or self.effects)

    @property
    def only_adds_data(self) -> bool:
        return (
            not (self.files or self.effects)
            and all(change.action in ("added", "created") for change in self.facts)
            and all(change.action == "added" and change.what == "comment" for change in self.text)
        )

    @property
    def new_code(self) -> tuple[str, ...]:
        return tuple(change.source for change in self.text if change.source)

    @property
    def losses(self) -> frozenset[Loss]:
        return Losses.of([*self.facts, *self.overwrites], self.text).marks()

    def needs(self, has_grants: bool) -> frozenset[str]:
        """The kinds of approval. With grants, any new code can use them."""
        is_needed = {
            "instructions": any(change.what == "instruction" for change in self.text),
            "code": any(
                change.alters_behaviour or (has_grants and change.is_code) for change in self.text
            ),
            "loss": guard.loses_much(self.facts, self.overwrites),
            "effects": any(isinstance(effect, ToolCall) for effect in self.effects),
        }
        return frozenset(kind for kind, needed in is_needed.items() if needed)

    def summary(self, is_kept: bool = False) -> tuple[str, ...]:
        """The lines that a person reads, now or, if it `is_kept`, on a later day.

        A command that is an effect is shown apart from these.
        """
        return (
            *summary.describe_facts(self.facts),
            *summary.describe_texts(self.text),
            *(line for change in self.files for line in change.summary()),
            *(f"! {effect}" for effect in self.effects if isinstance(effect, Action)),
            *describe_reminders(self.reminders, is_kept),
        )

    @property
    def is_summarised_in_full(self) -> bool:
        return not self.files and summary.is_complete(self.facts, self.text)

    def does_the_same_as(self, other: "ChangeSet") -> bool:
        """Whether both make the same changes, wherever in a collection or file they land."""
        return self is other or self._essentials() == other._essentials()

    def _essentials(self) -> Counter[Hashable]:
        files = (
            (change.before, change.after, *summary.differing_lines(change.old, change.new, None))
            for change in self.files
        )
        return Counter([*map(_essential, self.facts), *self.text, *files, *self.effects])


def _essential(change: Change) -> Hashable:
    is_about_the_name = change.action in ("created", "deleted", "renamed")
    values = () if is_about_the_name else (change.old, change.new)
    return change.action, change.place.label, change.target and change.target.label, *values
