"""What a model is shown of a program, and what its code is given."""

import re
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path

from selfmod.errors import BadReply, SelfmodError
from selfmod.git.versions import LogEntry
from selfmod.models import local_only
from selfmod.models.interface import Attachment, ModelInfo, Prompt, estimate_tokens
from selfmod.program import grants, verbs
from selfmod.program.draft import Undone
from selfmod.program.grants import Secrets
from selfmod.program.hints import Hints
from selfmod.program.interpreter import ProgramInterpreter
from selfmod.program.languages.interface import SUFFIXES
from selfmod.program.subject import StoredProgram
from selfmod.program.version import LoadedVersion
from selfmod.sandbox.access import Access
from selfmod.source.edit.layout import is_local_only
from selfmod.source.fold import View, fold, matching
from selfmod.state.records import Exchange
from selfmod.turn.approval import Approver
from selfmod.turn.events import GrantOffered, Steps
from selfmod.turn.proposal import Outcome
from selfmod.turn.session import Assistant, ReplyFormat, Turn
from selfmod.turn.transcript import Transcript, earlier, landed, read_rules
from selfmod.when import days_named, periods_named

_PROMPTS = Path(__file__).with_name("prompts")
_MOST_NAMES = 12
_IF_TOO_LONG = "Do not retype the program. Reply with only the statements that make the change."


def read_prompt(name: str) -> str:
    return (_PROMPTS / f"{name}.txt").read_text(encoding="utf-8").strip()


def require_may_send(version: LoadedVersion, traits: ModelInfo) -> None:
    local_only.require_may_send(_marked(version), traits)


def _marked(version: LoadedVersion) -> list[str]:
    return ["This program"] if is_local_only(version.outline) else []


class ProgramAssistant(Assistant[StoredProgram]):
    NOUN = "program"

    def __init__(self, program: StoredProgram) -> None:
        super().__init__(program)
        self.view = View("")
        self._language = SUFFIXES.get(program.path.suffix)
        self._shown: tuple[bytes, Access] | None = None  # as far as the model knows
        self._interpreter: ProgramInterpreter | None = None

    def require_may_send(self, traits: ModelInfo) -> None:
        require_may_send(self.subject.current(), traits)

    def catch_up(self, traits: ModelInfo) -> bool:
        self.subject.runner.get_ready()
        version = self.subject.current()
        require_may_send(version, traits)
        return self._shown != (version.content, self.subject.runner.grants)

    def transcript(self, traits: ModelInfo, reply_format: ReplyFormat) -> Transcript:
        program, version = self.subject, self.subject.current()
        is_whole = bool(self._language) or reply_format == "whole"
        rules = self._rules(traits, reply_format)
        self.view = self._whole(version, traits) if is_whole else _folded(version, traits)
        parts = [f"The user's program:\n{self._fenced(self.view.text)}"]
        if access := program.runner.grants:
            parts.append(f"Commands run by TOOL_CALL may use {grants.describe(access)}.")
        if speaker := program.speaker():
            parts.append(f'Several people may share it. In a request, "I" is {speaker}.')
        mask = self._secrets().masked
        recent = [
            Exchange(mask(old.request), mask(old.outcome)) for old in program.records.recent()
        ]
        if recent:
            parts += ["Earlier requests, already reflected above:", earlier(recent, traits)]
        if rules.messages:  # a small model heeds what it read last
            parts.append(_reminder(version))
        elif is_whole:
            parts.append("To change it, reply with one block: the file, header and imports too.")
        self._shown = version.content, access
        transcript = Transcript(traits, rules, "\n".join(parts), None if is_whole else _IF_TOO_LONG)
        transcript.local_only.update(_marked(version))
        return transcript

    def _secrets(self) -> Secrets:
        """A variable may have been granted, and so become a secret, after its value was printed."""
        return Secrets(grants.Grants.read(self.subject.records).access.variables)

    def _rules(self, traits: ModelInfo, reply_format: ReplyFormat) -> Prompt:
        if self._language or reply_format == "whole":
            return Prompt(read_prompt(self._language or "whole"), ())
        rules = read_rules(_PROMPTS / f"{traits.profile}.txt", with_practice=True)
        return replace(rules, system=rules.system.replace("{forms}", read_prompt(reply_format)))

    def _fenced(self, text: str) -> str:
        fence = "`" * (1 + max(map(len, re.findall(r"(?m)^`{3,}", text)), default=2))
        return f"{fence}{self._language or 'python'}\n{text.rstrip()}\n{fence}"

    def _whole(self, version: LoadedVersion, traits: ModelInfo) -> View:
        if estimate_tokens(version.form.text) > min(traits.reply_tokens, traits.prompt_room // 2):
            cure = (
                "Only a Python program can be edited in part."
                if self._language
                else "Leave out `--reply-format whole`."
            )
            raise SelfmodError(f"The program is too large for {traits.name} to retype. {cure}")
        return View(version.form.text)

    def sizes(self, transcript: Transcript) -> dict[str, int]:
        return {"the program": estimate_tokens(transcript.opening)}

    def context(self, turn: Turn, attached: list[Attachment]) -> tuple[str, ...]:
        traits = turn.meter.model.traits
        dates = _dates(turn) if traits.profile == "small" else ()
        return (*self._folded_matches(turn.request, traits), *dates)

    def _folded_matches(self, request: str, traits: ModelInfo) -> tuple[str, ...]:
        if not self.view.folded:
            return ()
        version, room = self.subject.current(), min(traits.program_tokens, 2_500)
        outline, folded = version.outline, self.view.folded
        found = matching(request, outline, version.data, version.wires, folded, room)
        return ("Folded, and perhaps relevant:", *found) if found else ()

    def interpreter(self, turn: Turn) -> ProgramInterpreter:
        program, is_small = self.subject, turn.meter.model.traits.profile == "small"
        # A second try dictates Python statements, which a whole rewrite may not be.
        is_whole = bool(self._language) or turn.options.reply_format == "whole"
        hints = Hints(turn.request, has_second_tries=is_small and not is_whole)
        self._interpreter = ProgramInterpreter(
            program.runner,
            program.current(),
            turn.request,
            turn.options.reply_format,
            bool(self.view.folded),
            turn.person,
            verbs={
                "history": partial(self._history, turn),
                "when": partial(verbs.when, turn.now),
            },
            undo=partial(self._undone, turn.person),
            hints=hints if turn.may_advise and not turn.is_wary else None,
            on_step=program.expect,
            refused=turn.refused,
        )
        return self._interpreter

    def _told(self, traits: ModelInfo, secrets: Secrets, entry: LogEntry) -> tuple[str, ...] | None:
        message = entry.message
        if message.is_local_only and not traits.stays_local:
            return None
        self.has_seen_local_only |= message.is_local_only
        return tuple(map(secrets.masked, (message.request, *message.changes)))

    def _history(self, turn: Turn, text: str = "", since: str | None = None) -> object:
        told = partial(self._told, turn.meter.model.traits, self._secrets())
        return verbs.history(self.subject.history, told, turn.now, text, since)

    def _undone(self, person: Approver | None, version: str | None) -> Undone:
        from selfmod.program.undo import Undoer

        mask = self._secrets().masked_error  # a title is cut short
        try:
            undone = Undoer(self.subject, person).undone(version)
        except SelfmodError as error:
            raise BadReply(mask(str(error))) from error
        return replace(undone, title=mask(undone.title), notes=tuple(map(mask, undone.notes)))

    def offer_grant(self, access: Access) -> Steps[bool]:
        program = self.subject
        outline, held = program.current().outline, program.runner.grants
        wanted = grants.grantable(access, program.path, program.file.repository.git_folder) - held
        if not wanted:
            return False
        yield (question := GrantOffered(grants.describe(wanted)))
        if not question.is_granted:
            return False
        with program.locked():  # if the code has changed meanwhile, the grant is suspended
            grants.pin(program.records, program.runner.grants | wanted, outline)
        return True

    def ended(self, outcome: Outcome) -> Outcome:
        """The model is told where things landed, which spares it a new snapshot."""
        if self._interpreter and self._shown and outcome.status == "saved":
            draft = self._interpreter.draft
            if draft.version is self.subject.saved and draft.base.content == self._shown[0]:
                self._shown = draft.version.content, self._shown[1]
                return replace(outcome, changes=(landed(draft.changes),))
        return outcome


def _reminder(version: LoadedVersion) -> str:
    """Without the names, a 1.7B model starts a new program at some times of day."""
    names = ", ".join(f"`{name}`" for name in list(version.data)[:_MOST_NAMES])
    listed = f" ({names})" if names else ""
    return f"Reply as you did in practice: short code, with this program's names{listed}."


def _dates(turn: Turn) -> tuple[str, ...]:
    """A small model miscounts days."""
    text, today = turn.request.lower(), turn.now.date()
    days = [f"{name} is {_as_code(day)}." for name, day in days_named(text, today).items()]
    periods = [
        f"{name} is from {_as_code(first)} to {_as_code(last)}."
        for name, (first, last) in periods_named(text, today).items()
    ]
    return tuple(map(str.capitalize, days + periods))


def _as_code(day: date) -> str:
    return f"date({day.year}, {day.month}, {day.day})"


def _folded(version: LoadedVersion, traits: ModelInfo) -> View:
    text = version.form.text
    sample = text[:: max(len(text) // 5_000, 1)] or "x"
    characters = traits.program_tokens * len(sample) // estimate_tokens(sample)
    return fold(version.outline, version.data, characters)
