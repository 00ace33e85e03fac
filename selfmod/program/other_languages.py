"""Loading a Markdown or Go program, and making a proposal from a model's copy of it."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from selfmod.errors import Unusable
from selfmod.languages.interface import Language, language_of
from selfmod.languages.reply import read_reply
from selfmod.program.builder import Builder
from selfmod.program.draft import Draft
from selfmod.program.runner import Route, Run, Runner, Step
from selfmod.program.version import Version
from selfmod.source.commands import UnknownCommand
from selfmod.source.form import Form
from selfmod.source.outline import Outline
from selfmod.source.reply import Reply
from selfmod.source.toolcall import ToolCall
from selfmod.text import inert
from selfmod.turn.proposal import Origin, Proposal

MAX_BYTES = 2_000_000


class LanguageRunner(Runner):
    """Running such a program never changes its data."""

    def __init__(self, path: Path, language: Language) -> None:
        super().__init__(path)
        self.language = language

    def get_ready(self) -> None:
        pass

    def sketch(self, content: bytes) -> Version:
        if len(content) > MAX_BYTES:
            raise Unusable(f"It is larger than the limit of {MAX_BYTES // 10**6} MB.")
        form = Form.of_utf8(content)
        blocks = tuple(self.language.blocks(form.text)) if content else ()
        lines = [line for each in blocks if each.kind == "instructions" for line in each.words]
        outline = Outline("".join(f"# {inert(line)}\n" for line in lines))
        data = {each.name: each.value for each in blocks if each.value}
        return Version(form, outline, data, language=self.language, blocks=blocks)

    def load_and_call(
        self, content: bytes, outline: Outline | None, known: Run | None, call: ToolCall | None
    ) -> tuple[Version, Run]:
        if self.language.RUNS and not self._has_run:
            super().load_and_call(
                b"", Outline(""), None, None
            )  # tells whether there is confinement
        version = self.sketch(content)
        version = replace(
            version, bytecode=self.language.build(version.form.text) if content else b""
        )
        return version, self.run(version, call) if call else Run(data=version.data)

    def run(self, version: Version, step: Step) -> Run:
        assert isinstance(step, ToolCall)
        version.require_command(step.name)
        output = self.language.run(version.bytecode, step, bool(self.unconfined))
        remarks = tuple(self.language.remarks(version.blocks, step.name))
        return Run(output, version.data, remarks=remarks)

    def look(self, version: Version, expression: str) -> str:
        raise Unusable("Only a Python program can work out an expression.")

    def overwritten(self, version: Version, step: Step) -> list[Route]:
        return []


class RetypingBuilder(Builder):
    def build(self, text: str) -> Proposal:
        assert self.base.language
        self.reply_format = "whole"
        try:
            return self._from_file(self.base.language, text)
        except UnknownCommand as error:
            raise Unusable(f"{error} Add it, or leave out the TOOL_CALL.") from error

    def _from_file(self, language: Language, text: str) -> Proposal:
        base = self.base
        names = [each.name.removeprefix("command ") for each in base.blocks]
        reply = read_reply(language, text, base.form.text, list(filter(None, names)))
        if not self._may_run(reply if reply.tool_call else Reply()):
            return self._unrun(text)
        draft = self.draft = Draft(self.runner, base, reply.tool_call)
        if reply.code:
            draft.rewrite(reply)
        draft.call()
        self._guard(draft, reply, True)
        for change in draft.changes.facts:
            if change.action == "added" and change.new and change.new.text in ("...", "…"):
                raise Unusable("`...` does not stand for existing items. Leave it out.")
        notes = tuple(filter(None, (reply.prose, *reply.notes)))
        return replace(draft.proposal(Origin(self.request), self.refused), notes=notes)


def runner_for(path: Path, during_first_run: Callable[[], object] | None = None) -> Runner:
    language = language_of(path)
    return LanguageRunner(path, language) if language else Runner(path, during_first_run)


def builder_for(version: Version) -> type[Builder]:
    return RetypingBuilder if version.language else Builder
