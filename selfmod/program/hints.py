"""What a model is told, once a turn, about a step that passed every check."""

from dataclasses import dataclass, field

from selfmod.program.draft import Draft
from selfmod.program.version import Version
from selfmod.source.edit import searches
from selfmod.source.matches import matching
from selfmod.source.reply import Reply


@dataclass
class Hints:
    request: str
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
        has_searched = after.step.edit and searches(after.step.edit.reply)
        is_edit = "print(" not in reply.code
        if (
            _did_nothing(before, after, reply)
            and has_searched
            and is_edit
            and self._is_first("nothing")
        ):
            if found := likely_items(self.request, before.version):
                return f"{found.strip()}\nIf so, use no loop: reach the item as named here."
            return (
                "No item met that condition, so nothing happened. Match by one word of the "
                "request alone, with no date."
            )
        if (inputs := after.step.inputs) and self._is_first("workings"):
            return (
                f"A name such as {_listed(inputs)} is saved as a fact. If the user did not ask to "
                f"have it remembered, call it `_{inputs[0]}`, which is not saved."
            )
        return ""

    def advice(self, before: Draft, draft: Draft, reply: Reply) -> str:
        """The step stands, and the model may add another."""
        lines = []
        if _did_nothing(before, draft, reply) and self._is_first("nothing"):
            lines.append("That printed nothing, and changed nothing.")
        if (stale := list(draft.stale_commands())) and self._is_first("shape"):
            lines += [*stale, "Send a new def for each that needs one, with `# CHANGES: name`."]
        if (inputs := draft.step.inputs) and self._is_first("workings"):
            lines.append(
                f"{_listed(inputs)} will be saved as a fact. If the user did not ask to have it "
                f"remembered, `del {', '.join(inputs)}`."
            )
        return "\n".join(lines)


def _did_nothing(before: Draft, after: Draft, reply: Reply) -> bool:
    """So that the turn would end with no answer at all."""
    has_result = after.step.output.strip() or after.is_effect or reply.words or reply.tool_call
    return after.version is before.version and not has_result


def likely_items(request: str, version: Version) -> str:
    found = matching(request, version.outline, version.data, version.wires, version.data, 600)
    return "\n".join(["", "These may be what the user means:", *found]) if found else ""


def _listed(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
