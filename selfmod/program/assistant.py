"""What a model is shown of a program, and what its code is given."""

import hashlib
import re
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from selfmod.errors import BadReply, SelfmodError
from selfmod.git.versions import LogEntry
from selfmod.models import local_only
from selfmod.models.interface import Attachment, ModelInfo, Prompt, estimate_tokens
from selfmod.program import grants, quoting, verbs
from selfmod.program.interpreter import ProgramInterpreter, wants_whole_file
from selfmod.program.languages.interface import SUFFIXES
from selfmod.program.step import Undone
from selfmod.program.subject import StoredProgram
from selfmod.program.version import LoadedVersion
from selfmod.sandbox.access import Access
from selfmod.source.edit.layout import is_local_only
from selfmod.source.fold import View, fold
from selfmod.turn.approval import Approver
from selfmod.turn.events import Events, GrantOffered
from selfmod.turn.proposal import Outcome
from selfmod.turn.session import Assistant, FollowUp, ReplyFormat, Turn
from selfmod.turn.transcript import Transcript, earlier, landed, read_rules

if TYPE_CHECKING:
    from selfmod.program.import_verb import ImportVerb
    from selfmod.program.search import ProgramSearch
    from selfmod.program.small_model import SecondTries
    from selfmod.program.small_reminders import ReminderHints

_PROMPTS = Path(__file__).with_name("prompts")
# The most facts, and characters of them, that go with a request. The embedded model reads about 20
# tokens a second, so each line is a wait.
_RECALL_ROOM = {"full": (25, 5_000), "small": (4, 700)}
_ALWAYS_SENT = 5  # of the best facts, even if they went with an earlier request
_MOST_FOR_AUTHORS = 10  # where the model sees the facts already
_IF_TOO_LONG = "Do not retype the program. Reply with only the statements that make the change."


class ProgramAssistant(Assistant[StoredProgram]):
    """A program's side of a session. The methods stand in the order in which a turn uses them."""

    NOUN = "program"

    def __init__(self, program: StoredProgram) -> None:
        super().__init__(program)
        self.view = View("")  # the program as the prompt has it
        self._language = SUFFIXES.get(program.path.suffix)  # None for Python
        self._shown: tuple[bytes, Access] | None = None  # the file and grants, as the model knows
        self._speaker = ""  # if several people may share the program
        self._transcript: Transcript | None = None
        self._interpreter: ProgramInterpreter | None = None
        self._importer: ImportVerb | None = None  # once a file has been attached

    @cached_property
    def search(self) -> "ProgramSearch":
        from selfmod.program.search import ProgramSearch

        return ProgramSearch(self.subject)

    def require_may_send(self, info: ModelInfo) -> None:
        require_may_send(self.subject.current(), info)

    def catch_up(self, info: ModelInfo) -> bool:
        self.subject.runner.get_ready()
        version = self.subject.current()
        require_may_send(version, info)
        return self._shown != (version.content, self.subject.runner.grants)

    def transcript(self, info: ModelInfo, reply_format: ReplyFormat) -> Transcript:
        version = self.subject.current()
        is_whole = wants_whole_file(version, reply_format)
        if is_whole:
            rules = Prompt(read_prompt(self._language or "whole"), ())
            self.view = self._whole_view(version, info)
        else:
            rules = _rules_for_edits(info, reply_format)
            self.view = _folded_view(version, info)
        if self.view.folded and (notice := self.search.announce_download()):
            self.notices.append(notice)
        self._speaker = self.subject.speaker()
        parts = self._opening(info)
        if is_whole:
            parts.append("To change it, reply with one block: the file, header and imports too.")
        elif rules.messages:  # the practice exchanges
            from selfmod.program import small_model

            parts.append(small_model.closing_reminder(version))
        self._shown = version.content, self.subject.runner.grants
        transcript = Transcript(info, rules, "\n".join(parts), None if is_whole else _IF_TOO_LONG)
        transcript.local_only.update(_local_only_parts(version))
        self._transcript = transcript
        return transcript

    def sizes(self, transcript: Transcript) -> dict[str, int]:
        return {"the program": estimate_tokens(transcript.opening)}

    def attachment(self, path: Path, room: int, reply_format: ReplyFormat) -> Attachment:
        if wants_whole_file(self.subject.current(), reply_format):  # such replies have no verbs
            return super().attachment(path, room, reply_format)
        from selfmod.program.import_verb import ImportVerb
        from selfmod.program.importable import read_importable

        self._importer = self._importer or ImportVerb(self.subject)
        return read_importable(path, room)

    def context(self, turn: Turn, attached: list[Attachment]) -> tuple[str, ...]:
        info = turn.meter.model.info
        lines = self._matches(turn.request, info)
        if self._importer and self._transcript:
            so_far = self._transcript.prompt()
            if on_files := self._importer.begin(turn, attached, so_far):
                return *lines, *on_files
        if info.profile == "small":
            from selfmod.program import small_model

            version = self.subject.current()
            lines += (
                small_model.long_text(turn.request, attached, version)
                or self._reminder_hints(turn).before_reply(version)
                or small_model.dates_named(turn.request, turn.now.date())
            )
        return lines

    def interpreter(self, turn: Turn) -> ProgramInterpreter:
        program, version = self.subject, self.subject.saved or self.subject.current()
        reply_format = turn.options.reply_format
        may_advise = turn.may_advise and not turn.has_attachments
        # A second try dictates Python statements, which a whole rewrite may not be.
        has_second_tries = (
            may_advise
            and turn.meter.model.info.profile == "small"
            and not wants_whole_file(version, reply_format)
        )
        self._interpreter = ProgramInterpreter(
            program.runner,
            version,
            turn.request,
            reply_format,
            is_folded=bool(self.view.folded),
            approver=turn.approver,
            verbs={
                "history": partial(self._history, turn),
                "recall": self._recall,
                "when": partial(verbs.when, turn.now),
                **quoting.verbs(turn, version),
            },
            undo=partial(self._undo, turn.approver),
            may_advise=may_advise,
            second_tries=self._second_tries(turn) if has_second_tries else None,
            on_step=program.expect,
            refused=turn.refused,
            now=turn.now,
            importer=self._importer if self._importer and self._importer.files else None,
        )
        return self._interpreter

    def follow_ups(self) -> list[FollowUp]:
        if not (self._interpreter and (orders := self._interpreter.draft.imports)):
            return []
        from selfmod.program.import_verb import AskedImport

        return [AskedImport(self.subject, order) for order in orders]

    def offer_grant(self, access: Access) -> Events[bool]:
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
        """The outcome with where each change landed, which spares the model a new snapshot."""
        if self._interpreter and self._shown and outcome.status == "saved":
            draft, (content, access) = self._interpreter.draft, self._shown
            if draft.version is self.subject.saved and draft.base.content == content:
                self._shown = draft.version.content, access
                return replace(outcome, changes=(landed(draft.changes),))
        return outcome

    def resumable(self) -> tuple[Transcript, str] | None:
        """The transcript, if another process could go on with it, and a digest of its sources.

        It may do so as long as a new transcript would have the same digest.
        """
        transcript, shown, saved = self._transcript, self._shown, self.subject.saved
        if not (transcript and shown and saved) or shown[0] != saved.content:
            return None
        if transcript.prompt().attachments or self.has_seen_local_only:
            return None
        content, access = shown
        recent, folded = self.subject.records.recent(), sorted(self.view.folded)
        sources = transcript.info, transcript.rules, access, self._speaker, folded, recent
        return transcript, hashlib.sha256(ascii(sources).encode() + content).hexdigest()

    def _second_tries(self, turn: Turn) -> "SecondTries":
        from selfmod.program.small_model import SecondTries

        return SecondTries(turn.request, self._reminder_hints(turn))

    def _reminder_hints(self, turn: Turn) -> "ReminderHints":
        from selfmod.program.small_reminders import ReminderHints

        return ReminderHints(turn.request, turn.now, *self.subject.records.recent()[-1:])

    def _whole_view(self, version: LoadedVersion, info: ModelInfo) -> View:
        if estimate_tokens(version.text) > min(info.reply_tokens, info.prompt_room // 2):
            cure = (
                "Only a Python program can be edited in part."
                if self._language
                else "Leave out `--reply-format whole`."
            )
            raise SelfmodError(f"The program is too large for {info.name} to retype. {cure}")
        return View(version.text)

    def _opening(self, info: ModelInfo) -> list[str]:
        """The program, its grants, who is speaking, and the recent exchanges."""
        program = self.subject
        parts = [f"The user's program:\n{_fenced(self.view.text, self._language or 'python')}"]
        if access := program.runner.grants:
            parts.append(f"Commands run by TOOL_CALL may use {grants.describe(access)}.")
        if self._speaker:
            parts.append(f'Several people may share it. In a request, "I" is {self._speaker}.')
        mask = self._secrets().masked
        recent = [
            replace(old, request=mask(old.request), outcome=mask(old.outcome))
            for old in program.records.recent()
        ]
        if recent:
            parts += [
                "Earlier requests. What they saved is in the program above:",
                earlier(recent, info),
            ]
        return parts

    def _matches(self, request: str, info: ModelInfo) -> tuple[str, ...]:
        """What the request may be about: what is folded and, in a shared program, whose it is."""
        folded, is_shared = self.view.folded, bool(self._speaker)
        if not (folded or is_shared):
            return ()
        from selfmod.program.searchable import fitting, named_lines

        version = self.subject.saved or self.subject.current()  # as it has just been shown
        most, room = _RECALL_ROOM[info.profile]
        named = named_lines(request, version.outline, version.data, folded)
        most = most if folded else min(most, _MOST_FOR_AUTHORS)
        names = None if is_shared else folded - named.keys()
        facts = self.search.find(version, request, most, names)
        has_authors = is_shared or len({fact.author for fact in facts} - {None}) > 1
        lines = [fact.noted(has_authors) for fact in facts if fact.name in folded or fact.author]
        lines[_ALWAYS_SENT:] = self._not_yet_sent(lines[_ALWAYS_SENT:])
        found = fitting([*named.values(), *lines], min(info.program_tokens, room))
        title = "Folded, and perhaps relevant:" if folded else "Perhaps relevant, and who added it:"
        return (title, *found) if found else ()

    def _not_yet_sent(self, lines: list[str]) -> list[str]:
        messages = self._transcript.prompt().messages[:-1] if self._transcript else ()
        return [line for line in lines if not any(f"\n{line}\n" in old.text for old in messages)]

    def _recall(self, text: str) -> list[dict[str, object]]:
        """The `recall` verb, on the data as the turn's earlier steps have left it."""
        assert self._interpreter
        return [
            {
                "where": fact.where,
                "value": fact.source,
                "time": fact.time and fact.time.replace(tzinfo=None),
                "author": fact.author,
            }
            for fact in self.search.find(self._interpreter.draft.version, text)
        ]

    def _history(self, turn: Turn, text: str = "", since: str | None = None) -> object:
        """The `history` verb."""
        stays_local, secrets = turn.meter.model.info.stays_local, self._secrets()

        def shown(entry: LogEntry) -> tuple[str, ...] | None:
            message = entry.message
            if message.is_local_only and not stays_local:
                return None
            self.has_seen_local_only |= message.is_local_only
            return tuple(map(secrets.masked, (message.request, *message.changes)))

        return verbs.history(self.subject.history, shown, turn.now, text, since)

    def _undo(self, approver: Approver | None, version: str | None) -> Undone:
        """The `undo` verb."""
        from selfmod.program.undo import Undoer

        mask = self._secrets().masked_error  # a title is cut short
        try:
            undone = Undoer(self.subject, approver).undone(version)
        except SelfmodError as error:
            raise BadReply(mask(str(error))) from error
        return replace(undone, title=mask(undone.title), notes=tuple(map(mask, undone.notes)))

    def _secrets(self) -> grants.Secrets:
        """The values to mask in old text: a variable may be granted after it was printed."""
        return grants.Secrets(grants.Grants.read(self.subject.records).access.variables)


def read_prompt(name: str) -> str:
    return (_PROMPTS / f"{name}.txt").read_text(encoding="utf-8").strip()


def require_may_send(version: LoadedVersion, info: ModelInfo) -> None:
    """Refuse a program that is marked local-only to a model on another machine."""
    local_only.require_may_send(_local_only_parts(version), info)


def _local_only_parts(version: LoadedVersion) -> list[str]:
    return ["This program"] if is_local_only(version.outline) else []


def _rules_for_edits(info: ModelInfo, reply_format: ReplyFormat) -> Prompt:
    rules = read_rules(_PROMPTS / f"{info.profile}.txt", with_practice=True)
    return replace(rules, system=rules.system.replace("{forms}", read_prompt(reply_format)))


def _folded_view(version: LoadedVersion, info: ModelInfo) -> View:
    """The program, with as much folded away as the model's room for it demands."""
    sample = version.text[:: max(len(version.text) // 5_000, 1)] or "x"
    characters = info.program_tokens * len(sample) // estimate_tokens(sample)
    longest = None
    if info.profile == "small":
        from selfmod.program.small_model import LONGEST_FUNCTION

        longest = LONGEST_FUNCTION
    return fold(version.outline, version.data, characters, longest)


def _fenced(text: str, language: str) -> str:
    """The text as a code block, with a fence longer than any inside it."""
    fence = "`" * (1 + max(map(len, re.findall(r"(?m)^`{3,}", text)), default=2))
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
