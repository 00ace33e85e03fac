"""What a model is told, once a turn, about a step that passed every check."""

import re
from dataclasses import dataclass, field
from datetime import datetime

from selfmod.program.draft import Draft
from selfmod.program.version import Version
from selfmod.source.diff import Change
from selfmod.source.edit import searches
from selfmod.source.matches import matching
from selfmod.source.render import show
from selfmod.source.reply import Reply
from selfmod.source.values import Value

_REMINDER = re.compile(r"\bremind|\b(forget|remember) to\b", re.IGNORECASE)
_TASKS = re.compile(r"to_?do|task|reminder|errand|chore", re.IGNORECASE)


@dataclass
class Hints:
    request: str
    now: datetime
    is_small: bool
    _given: set[str] = field(default_factory=set)

    def _is_first(self, kind: str) -> bool:
        is_first = kind not in self._given
        self._given.add(kind)
        return is_first

    def instead(self, before: Draft, after: Draft, reply: Reply) -> str:
        """A small model cannot mend a step, so it is asked again without seeing it."""
        if not self.is_small:
            return ""
        hints = {
            "search": self._on_a_vain_search(before, after, reply),
            "workings": _on_workings(after),
            "task": self._on_a_misplaced_task(after),
            "time": self._on_a_past_time(after),
        }
        return next((hint for kind, hint in hints.items() if hint and self._is_first(kind)), "")

    def _on_a_vain_search(self, before: Draft, after: Draft, reply: Reply) -> str:
        has_searched = after.step.edit and searches(after.step.edit.reply)
        has_result = after.version is not before.version or after.is_effect or reply.notes
        if has_result or not has_searched or after.step.output or "print(" in reply.code:
            return ""
        if found := likely_items(self.request, before.version):
            return f"{found.strip()}\nIf so, use no loop: reach the item as named here."
        return (
            "No item met that condition, so nothing happened. Match by one word of the "
            "request alone, with no date."
        )

    def _on_a_misplaced_task(self, draft: Draft) -> str:
        match draft.changes.facts:
            case [Change("added", place, new=Value("str") as task)]:
                if _REMINDER.search(self.request) and not _TASKS.search(place.name):
                    for name, value in draft.base.data.items():
                        if value.kind == "list" and _TASKS.search(name):
                            return f"This seems to be a task: `{name}.append({show(task)})`"
        return ""

    def _on_a_past_time(self, draft: Draft) -> str:
        added = (each.new for each in draft.changes.facts if each.action == "added" and each.new)
        times = [
            part.text for value in added for part in value.scalars() if part.kind == "datetime"
        ]
        if (
            len(times) != 1
            or times[0][:10] >= f"{self.now:%Y-%m-%d}"
            or times[0][:4] in self.request
        ):
            return ""
        return (
            "Unless it has happened already, write no datetime(...). Pass the user's words for "
            'the day to `when`, as in `when("the 3rd at 9am")`.'
        )

    def advice(self, draft: Draft) -> str:
        """The step stands, and the model may add another."""
        lines = []
        if (stale := list(draft.stale_commands())) and self._is_first("shape"):
            lines += [*stale, "Send a new def for each that needs one, with `# CHANGES: name`."]
        if (inputs := draft.step.inputs) and self._is_first("workings"):
            lines.append(
                f"{_listed(inputs)} will be saved as a fact. If the user did not ask to have it "
                f"remembered, `del {', '.join(inputs)}`."
            )
        return "\n".join(lines)


def _on_workings(draft: Draft) -> str:
    if not (inputs := draft.step.inputs):
        return ""
    return (
        f"A name such as {_listed(inputs)} is saved as a fact. If the user did not ask to "
        f"have it remembered, call it `_{inputs[0]}`, which is not saved."
    )


def likely_items(request: str, version: Version) -> str:
    found = matching(request, version.outline, version.data, version.wires, version.data, 600)
    return "\n".join(["", "These may be what the user means:", *found]) if found else ""


def _listed(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
