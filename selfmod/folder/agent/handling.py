"""One file's turn: the folder's `on_file` has it first, and then the model."""

from dataclasses import dataclass, replace
from pathlib import Path

from selfmod.errors import BadReply, SelfmodError, SetupError
from selfmod.folder.agent.effects import ON_FILE, TargetPrograms
from selfmod.folder.agent.figures import FigureCheckingVerbs
from selfmod.folder.agent.ledger import FileRecord, Stamp
from selfmod.folder.agent.manifest import PROGRAM, Manifest
from selfmod.folder.agent.subject import Agent
from selfmod.folder.agent.verbs import AgentVerbs
from selfmod.folder.draft import FolderDraft
from selfmod.folder.files import TextFile, is_local_only_file
from selfmod.folder.interpreter import FolderInterpreter
from selfmod.folder.verbs import AGENT_FILE
from selfmod.models.attachments import (
    ConvertedFile,
    TooLarge,
    decoded,
    notes_on,
    read_attachment,
    read_converted,
)
from selfmod.models.conversion.run import MAX_FILE_BYTES, convertible_format, document_text
from selfmod.models.interface import Attachment, ModelInfo, Notice, prompt_tokens
from selfmod.models.local_only import admit, is_local_only, require_may_send
from selfmod.source.edit import layout
from selfmod.source.reply import Reply
from selfmod.text import inert, megabytes
from selfmod.turn.approval import Policy, settle
from selfmod.turn.builder import Builder
from selfmod.turn.changes import Action
from selfmod.turn.events import Events
from selfmod.turn.loop import Loop
from selfmod.turn.meter import Meter, retrying_if_changed
from selfmod.turn.proposal import Origin, Outcome, Proposal
from selfmod.turn.transcript import Transcript, read_rules

_PROMPT = Path(__file__).with_name("prompts") / "agent.txt"
_MOST_TEXT_FOR_CODE = 1_000_000
_DECLINES = "False", "NotImplemented"


class UnhandleableFile(SelfmodError):
    """The file cannot be handled as it is, however often that is tried."""


class ChangedMeanwhile(Exception):
    """The file changed or vanished during its turn, so nothing was done."""


@dataclass(frozen=True)
class _Built:
    """What a reply would do, what it printed, and the words that came with it."""

    draft: FolderDraft
    output: str
    words: tuple[str, ...] = ()


class FileHandler:
    """Handles one file. `entry` is what the ledger will say of it once that is done."""

    def __init__(
        self,
        agent: Agent,
        manifest: Manifest,
        programs: TargetPrograms,
        name: str,
        entry: FileRecord,
    ) -> None:
        self._agent, self._manifest, self._programs = agent, manifest, programs
        self._name, self._path, self._entry = name, agent.path / name, entry
        self._local_only: set[str] = set()  # the marked files that a request may draw on

    def turn(self) -> Events[Outcome]:
        origin = Origin(f"Handle {self._name}", "run")
        self._programs.prepared.clear()
        if not (built := (yield from self._by_code())):
            meter = self._programs.meter()
            built = yield from retrying_if_changed(lambda: self._by_model(meter))
            origin = replace(origin, kind="", model=meter.model.info.name, usage=meter.total())
        for effect in built.draft.effects:
            if effect.verb == "ask":
                self._require_may_reach_model()
                yield from self._programs.prepare(self._manifest, effect.verb, effect.arguments)
        if Stamp.of(self._path) != self._entry.stamp:
            raise ChangedMeanwhile
        agent = self._agent
        agent.handling = self._name, self._entry
        try:
            asked = Proposal(origin, output=built.output)
            outcome = yield from settle(agent, agent.propose(built.draft, asked), Policy())
        finally:
            agent.handling = None
        if not outcome.commit:
            agent.ledger.put(self._path, self._entry)
        # Only for the log: the model's words may quote the file, which a commit must not hold.
        return replace(outcome, notes=(*built.words, *outcome.notes))

    def _require_may_reach_model(self) -> None:
        """Refuse every call elsewhere on behalf of a marked file.

        `admit` sees only text that is shown. The mark also counts in a PDF or an image, and where
        a request is made from the file's name alone.
        """
        if self._path.stat().st_size <= MAX_FILE_BYTES and is_local_only_file(self._path):
            require_may_send([self._path.name], self._programs.meter().model.info)

    def _interpreter(
        self, model: ModelInfo | None, shown: list[str] | None = None, is_blind: bool = False
    ) -> FolderInterpreter:
        """`shown` is what the model is shown, if the figures in its requests are to be checked."""

        def verbs(draft: FolderDraft) -> AgentVerbs:
            given = draft, self._manifest, self._name, model, self._local_only
            return FigureCheckingVerbs(shown, is_blind, *given) if shown else AgentVerbs(*given)

        return FolderInterpreter(FolderDraft(self._manifest.folder), verbs)

    def _by_code(self) -> Events[_Built | None]:
        """What `on_file` makes of the file, if it takes it. What it prints stands for a reply."""
        if not (path := self._agent.path / PROGRAM).exists():
            return None
        version = self._programs.program(path).current()
        if not (
            command := next((found for found in version.commands if found.name == ON_FILE), None)
        ):
            return None
        texts = [(yield from self._text())] if command.parameters[1:] else []
        words = (ON_FILE, self._name, *texts)
        proposal = yield from self._programs.prepare(self._manifest, "run", words)
        reply = proposal.output.strip()
        if reply in _DECLINES or (not reply and proposal.is_idle):
            return None
        if layout.is_local_only(version.outline):
            self._local_only.add(PROGRAM)
        if any(map(is_local_only, words[2:])):
            self._local_only.add(self._name)
        interpreter = self._interpreter(None)
        try:
            result = yield from interpreter.run(Reply(reply))
        except BadReply as error:
            raise SelfmodError(f"What `{ON_FILE}` printed failed. {error}") from error
        if any(effect.verb == "ask" for effect in interpreter.draft.effects):
            admit(
                self._local_only,
                self._name,
                document_text(self._path),
                self._programs.meter().model.info,
            )
        if not proposal.is_idle:
            interpreter.draft.do(Action("run", words))
        return _Built(interpreter.draft, result.output)

    def _text(self) -> Events[str]:
        """The file's text, or none if it is binary. A text that is too long is refused."""
        with self._path.open("rb") as stream:
            content, is_whole = stream.read(_MOST_TEXT_FOR_CODE), not stream.read(1)
        if is_whole:
            file = TextFile.of(content) or TextFile()
            if guess := file.saved.guess_note(inert(self._name)):
                yield Notice(guess)
            return file.text
        if not self._starts_as_text():
            return ""
        most = megabytes(_MOST_TEXT_FOR_CODE)
        raise UnhandleableFile(
            f"It is too large: `{ON_FILE}` takes a text of up to {most}. Split it."
        )

    def _starts_as_text(self) -> bool:
        if convertible_format(self._path):
            return False
        with self._path.open("rb") as stream:
            return decoded(stream.read(_MOST_TEXT_FOR_CODE)) is not None

    def _by_model(self, meter: Meter) -> Events[_Built]:
        self._require_may_reach_model()
        model = meter.model.info
        admit(self._local_only, AGENT_FILE, self._manifest.text, model)
        rules = read_rules(_PROMPT, with_practice=model.profile == "small")
        transcript = Transcript(model, rules, _boot_text(self._manifest))
        transcript.local_only = self._local_only
        request = f'Handle FILE, which is "{inert(self._name)}", as your {AGENT_FILE} says.'
        if attached := (yield from self._attached(model, transcript.room)):
            transcript.ask(request, (attached,))
            is_blind = isinstance(attached, ConvertedFile) and attached.is_unseen
            is_checked = is_blind or (model.profile == "small" and not attached.media)
            shown = [self._manifest.instructions, attached.text] if is_checked else None
        else:
            size = self._path.stat().st_size
            unseen = f"It has {size:,} bytes, which cannot be shown to you. Never guess them."
            transcript.ask(f"{request} {unseen}")
            shown, is_blind = [self._manifest.instructions, f"{size} {size:,}"], True
        needed, room = prompt_tokens(transcript.prompt()), model.prompt_room
        if needed > room:
            raise UnhandleableFile(
                f"It is too large: the prompt needs about {needed:,} tokens, and {model.name} "
                f"has room for {room:,}."
            )
        builder = Builder(interpreter := self._interpreter(model, shown, is_blind), transcript)
        yield from Loop(meter, transcript, self._programs.retries).run(builder.step)
        return _Built(
            interpreter.draft, builder.output, (*builder.proposal().hints, *builder.words)
        )

    def _attached(self, model: ModelInfo, room: int) -> Events[Attachment | None]:
        """The file as the model can take it, if it can. A text that is too long is refused."""
        attached: Attachment
        try:
            if format := convertible_format(self._path):
                attached = read_converted(self._path, format, model, room)
            else:
                attached = read_attachment(self._path)
        except SetupError as error:
            if isinstance(error, TooLarge) and self._starts_as_text():
                raise UnhandleableFile(f"It is too large: {error.cause}.") from error
            yield Notice(f"The model gets only its name. {error}")
            return None
        admit(self._local_only, self._name, attached.text, model)
        yield from map(Notice, notes_on(attached))
        return attached


def _boot_text(manifest: Manifest) -> str:
    rights = {
        "send files to": [*manifest.send_to],
        "ask": [*manifest.ask],
        "call": [*manifest.calls],
    }
    lines = [f"You may {verb}: {', '.join(names)}" for verb, names in rights.items() if names]
    return "\n".join([f"Your {AGENT_FILE}:", manifest.instructions, "", *lines])
