"""One file's turn: the folder's `on_file` has it first, and then the model."""

from dataclasses import dataclass, replace
from pathlib import Path

from selfmod.errors import BadReply, SelfmodError, SetupError
from selfmod.folder.agent.effects import ON_FILE, TargetPrograms
from selfmod.folder.agent.ledger import FileRecord, Stamp
from selfmod.folder.agent.manifest import PROGRAM, Manifest
from selfmod.folder.agent.subject import Agent
from selfmod.folder.agent.verbs import AgentVerbs
from selfmod.folder.draft import FolderDraft
from selfmod.folder.files import TextFile
from selfmod.folder.interpreter import FolderInterpreter
from selfmod.folder.verbs import AGENT_FILE
from selfmod.models.attachments import Attachment, TooLarge, decoded, megabytes, read_attachment
from selfmod.models.interface import ModelInfo, Notice, prompt_tokens
from selfmod.models.local_only import admit, is_local_only
from selfmod.source.edit import layout
from selfmod.source.reply import Reply
from selfmod.text import inert
from selfmod.turn.approval import Policy, settle
from selfmod.turn.builder import Builder
from selfmod.turn.changes import Action
from selfmod.turn.events import Steps
from selfmod.turn.loop import Loop
from selfmod.turn.proposal import Origin, Outcome, Proposal
from selfmod.turn.transcript import Transcript, read_rules

_PROMPT = Path(__file__).with_name("prompts") / "agent.txt"
_MOST_TEXT_FOR_CODE = 1_000_000
_DECLINES = "False", "NotImplemented"


class UnhandleableFile(SelfmodError):
    """The file cannot be handled as it is, however often that is tried."""


class ChangedMeanwhile(Exception):
    pass


@dataclass(frozen=True)
class _Built:
    draft: FolderDraft
    output: str
    words: tuple[str, ...] = ()


class FileHandler:
    """`entry` is the file's, as it will be once this is done."""

    def __init__(
        self, agent: Agent, charter: Manifest, callees: TargetPrograms, name: str, entry: FileRecord
    ) -> None:
        self._agent, self._charter, self._callees = agent, charter, callees
        self._name, self._path, self._entry = name, agent.path / name, entry
        self._local_only: set[str] = set()  # the marked files that a request may draw on

    def turn(self) -> Steps[Outcome]:
        origin = Origin(f"Handle {self._name}", "run")
        self._callees.prepared.clear()
        if not (built := (yield from self._by_code())):
            meter = self._callees.meter()
            built = yield from self._by_model()
            origin = replace(origin, kind="", model=meter.model.traits.name, usage=meter.total())
        for each in built.draft.effects:
            if each.verb == "ask":
                yield from self._callees.prepare(self._charter, each.verb, each.arguments)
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

    def _interpreter(self, traits: ModelInfo | None) -> FolderInterpreter:
        return FolderInterpreter(
            FolderDraft(self._charter.folder),
            lambda draft: AgentVerbs(draft, self._charter, self._name, traits, self._local_only),
        )

    def _by_code(self) -> Steps[_Built | None]:
        """What `on_file` prints stands for a reply."""
        if not (path := self._agent.path / PROGRAM).exists():
            return None
        version = self._callees.program(path).current()
        if not (command := next((each for each in version.commands if each.name == ON_FILE), None)):
            return None
        words = (ON_FILE, self._name, *([self._text()] if command.parameters[1:] else []))
        proposal = yield from self._callees.prepare(self._charter, "run", words)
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
        if not proposal.is_idle:
            interpreter.draft.do(Action("run", words))
        return _Built(interpreter.draft, result.output)

    def _text(self) -> str:
        """Empty for a binary file. Raises Unfit for a long text, which must not pass for one."""
        with self._path.open("rb") as stream:
            content, is_whole = stream.read(_MOST_TEXT_FOR_CODE), not stream.read(1)
        if is_whole:
            return file.text if (file := TextFile.of(content)) else ""
        if decoded(content) is None:
            return ""
        most = megabytes(_MOST_TEXT_FOR_CODE)
        raise UnhandleableFile(
            f"It is too large: `{ON_FILE}` takes a text of up to {most}. Split it."
        )

    def _by_model(self) -> Steps[_Built]:
        meter = self._callees.meter()
        traits = meter.model.traits
        admit(self._local_only, AGENT_FILE, self._charter.text, traits)
        rules = read_rules(_PROMPT, with_practice=traits.profile == "small")
        transcript = Transcript(traits, rules, _opening(self._charter))
        transcript.local_only = self._local_only
        request = f'Handle FILE, which is "{inert(self._name)}", as your {AGENT_FILE} says.'
        if attached := (yield from self._attached(traits)):
            transcript.ask(request, (attached,))
        else:
            size = self._path.stat().st_size
            transcript.ask(f"{request} It has {size:,} bytes, which cannot be shown to you.")
        needed, room = prompt_tokens(transcript.prompt()), traits.prompt_room
        if needed > room:
            raise UnhandleableFile(
                f"It is too large: the prompt needs about {needed:,} tokens, and {traits.name} "
                f"has room for {room:,}."
            )
        builder = Builder(interpreter := self._interpreter(traits), transcript)
        yield from Loop(meter, transcript, self._callees.retries).run(builder.step)
        return _Built(
            interpreter.draft, builder.output, (*builder.proposal().hints, *builder.words)
        )

    def _attached(self, traits: ModelInfo) -> Steps[Attachment | None]:
        try:
            attached = read_attachment(self._path)
        except TooLarge as error:
            raise UnhandleableFile(f"It is too large: {error.cause}.") from error
        except SetupError as error:
            yield Notice(f"The model gets only its name. {error}")
            return None
        if attached.kind not in traits.sees:
            yield Notice(f"The model gets only its name: {traits.name} sees no {attached.kind}s.")
            return None
        admit(self._local_only, self._name, attached.text, traits)
        return attached


def _opening(charter: Manifest) -> str:
    rights = {"send files to": [*charter.send_to], "ask": [*charter.ask], "call": [*charter.calls]}
    lines = [f"You may {verb}: {', '.join(names)}" for verb, names in rights.items() if names]
    return "\n".join([f"Your {AGENT_FILE}:", charter.instructions, "", *lines])
