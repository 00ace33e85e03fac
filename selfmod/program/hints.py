"""What a model is told about a step, other than an error. Each kind is told once a turn."""

from dataclasses import dataclass, field

from selfmod.program.draft import ProgramDraft
from selfmod.program.second_tries import SecondTry, plain_print
from selfmod.program.version import LoadedVersion
from selfmod.source.reply import Reply


@dataclass
class Hints:
    request: str
    has_second_tries: bool
    _given: set[str] = field(default_factory=set)

    def _is_first(self, kind: str) -> bool:
        is_first = kind not in self._given
        self._given.add(kind)
        return is_first

    def instead(self, before: LoadedVersion, draft: ProgramDraft, reply: Reply) -> str:
        """A small model cannot mend a step, so the step is dropped and the model asked again."""
        if not self.has_second_tries:
            return ""
        hints = SecondTry(self.request, reply, before, draft).hints()
        return next((hint for kind, hint in hints if self._is_first(kind)), "")

    def instead_of_failure(self, before: LoadedVersion, reply: Reply) -> str:
        hint = plain_print(self.request, reply, before) if self.has_second_tries else ""
        return hint if hint and self._is_first("print") else ""

    def advice(self, draft: ProgramDraft) -> str:
        """The step stands, and the model may add another."""
        if draft.step.output:  # the model has read something, and is to answer from it
            self._given.add("print")
        lines = []
        if (stale := list(draft.stale_commands())) and self._is_first("shape"):
            lines += [*stale, "Send a new def for each that needs one, with `# CHANGES: name`."]
        if (inputs := draft.step.inputs) and self._is_first("workings"):
            listed = ", ".join(f"`{name}`" for name in inputs)
            lines.append(
                f"{listed} will be saved as a fact. If the user did not ask to have it "
                f"remembered, `del {', '.join(inputs)}`."
            )
        return "\n".join(lines)
