"""Loading a Markdown or Go program and running its commands."""

from dataclasses import replace
from pathlib import Path

from selfmod.errors import BadReply
from selfmod.program.languages.interface import Language, language_of
from selfmod.program.runner import Route, Run, Runnable, Runner
from selfmod.program.verbs import Scope
from selfmod.program.version import LoadedVersion
from selfmod.source.syntax.commands import ToolCall
from selfmod.source.syntax.encoding import FileEncoding
from selfmod.source.syntax.outline import Outline
from selfmod.source.values import Data
from selfmod.text import inert

MAX_BYTES = 2_000_000


class LanguageRunner(Runner):
    """The runner for a Markdown or Go program. Running one never changes its data."""

    def __init__(self, path: Path, language: Language) -> None:
        super().__init__(path)
        self.language = language

    def get_ready(self) -> None:
        pass

    def sketch(self, content: bytes) -> LoadedVersion:
        if len(content) > MAX_BYTES:
            raise BadReply(f"It is larger than the limit of {MAX_BYTES // 10**6} MB.")
        file = FileEncoding.of_utf8(content)
        blocks = tuple(self.language.blocks(file.text)) if content else ()
        lines = [line for block in blocks if block.kind == "instructions" for line in block.words]
        outline = Outline("".join(f"# {inert(line)}\n" for line in lines))
        data = {block.name: block.value for block in blocks if block.value}
        return LoadedVersion(file, outline, data, language=self.language, blocks=blocks)

    def load_and_call(
        self, content: bytes, outline: Outline | None, call: ToolCall | None, is_whole: bool = False
    ) -> tuple[LoadedVersion, Run]:
        if self.language.RUNS and not self._has_run:
            # An empty Python program, to learn whether there is confinement.
            super().load_and_call(b"", Outline(""), None)
        version = self.sketch(content)
        version = replace(
            version, bytecode=self.language.build(version.encoding.text) if content else b""
        )
        return version, self.run(version, call) if call else Run(data=version.data)

    def run(self, version: LoadedVersion, step: Runnable, scope: Scope | None = None) -> Run:
        assert isinstance(step, ToolCall)
        version.require_command(step.name)
        output = self.language.run(version.bytecode, step, bool(self.unconfined))
        remarks = tuple(self.language.remarks(version.blocks, step.name))
        return Run(output, version.data, remarks=remarks)

    def look(self, version: LoadedVersion, expression: str, scope: Scope | None = None) -> str:
        raise BadReply("Only a Python program can work out an expression.")

    def overwritten(
        self, version: LoadedVersion, step: Runnable, after: Data, scope: Scope | None = None
    ) -> list[Route]:
        return []


def runner_for(path: Path) -> Runner:
    """The runner for a program's file, by its suffix."""
    language = language_of(path)
    return LanguageRunner(path, language) if language else Runner(path)
