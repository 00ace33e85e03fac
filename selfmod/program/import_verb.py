"""The `import_file` verb, by which a model asks for an attached file to be imported.

A step only notes the request. The import runs after the turn, and has a commit of its own.
"""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from selfmod.errors import BadReply, SelfmodError
from selfmod.models.interface import Attachment, Prompt
from selfmod.program import quoting, small_model
from selfmod.program.importable import ImportableFile
from selfmod.program.importing import CANCELLED, import_file
from selfmod.program.retyping import is_retyped
from selfmod.program.step import ProgramStep
from selfmod.program.subject import StoredProgram
from selfmod.program.verbs import Verb
from selfmod.source.values import quote
from selfmod.tables.adding import ImportRequest
from selfmod.tables.formats import FORMATS, format_in
from selfmod.tables.reading import CHOICES, Reading, Unclear
from selfmod.text import inert, one_line
from selfmod.turn.approval import Policy
from selfmod.turn.events import Events, Reported, unless_cancelled
from selfmod.turn.proposal import Outcome
from selfmod.turn.session import Turn

_PROMPT = Path(__file__).with_name("prompts") / "import.txt"
_REQUESTS_KEPT = 4  # for which a file can be named, even if it has left the prompt
_CHOICES = CHOICES | {"format": tuple(FORMATS)}


class ImportVerb:
    """The files that a session's model may import, and all that it is told and given for that."""

    def __init__(self, program: StoredProgram) -> None:
        self._program = program
        self._ages: list[tuple[ImportableFile, int]] = []  # in requests, the latest file last

    @property
    def files(self) -> dict[str, ImportableFile]:
        return {file.name: file for file, _ in self._ages}

    def begin(self, turn: Turn, attached: Sequence[Attachment], so_far: Prompt) -> tuple[str, ...]:
        """Note a new request and its attachments. Returns the lines that go with it."""
        in_prompt = [*so_far.attachments, *attached]
        new = [file for file in attached if isinstance(file, ImportableFile)]
        self._ages = [
            (file, age + 1)
            for file, age in self._ages
            if age + 1 < _REQUESTS_KEPT or file in in_prompt
        ] + [(file, 0) for file in new]
        if not self.files:
            return ()
        if turn.meter.model.info.profile == "small":
            meant = new or [self._ages[-1][0]]
            if "import" not in turn.request.lower():  # to keep a text has a hint of its own
                meant = [file for file in meant if not file.may_be_prose]
            return small_model.import_hint(turn.request, meant, self._program.current())
        lines = [f"Attached, and can be imported: {', '.join(map(quote, self.files))}."]
        if gone := [name for name, file in self.files.items() if file not in in_prompt]:
            lines.append(f"To read {', '.join(map(quote, gone))}, ask for it to be attached again.")
        lines.append(_PROMPT.read_text(encoding="utf-8").strip())
        sent = [message.text for message in so_far.messages[:-1]]
        return tuple(line for line in lines if not any(line in text for text in sent))

    def verb(self, asked: list[ImportRequest]) -> Verb:
        """The verb for one step, which adds to `asked`."""
        return partial(self._ask, asked)

    def _ask(
        self,
        asked: list[ImportRequest],
        name: str,
        into: str,
        columns: object = None,
        dates: str | None = None,
        decimal: str | None = None,
        spending: str | None = None,
        header: object = None,
        sheet: str | None = None,
        key: object = None,
        encoding: str | None = None,
        format: str | None = None,
        all: object = None,
    ) -> None:
        if (file := self.files.get(name.rpartition("/")[2])) is None:
            raise BadReply(f"Only an attached file can be imported: {', '.join(self.files)}.")
        quoting.require_may_store(file, self._program.current())
        if not into.isidentifier():
            raise BadReply('Give the name of a collection in quotes, as in into="expenses".')
        if not isinstance(all, bool | None):
            raise BadReply("`all` is True or False.")
        if isinstance(header, bool):
            header = "yes" if header else "no"
        reading = Reading(
            _renames(columns),
            _one_of("dates", dates),
            _one_of("decimal", decimal),
            _one_of("spending", spending),
            _one_of("header", header),
            sheet or "",
        )
        keys = tuple(map(str, key if isinstance(key, list) else [key] if key else []))
        source = replace(file.file, name=file.name, encoding=encoding or None)
        format = _one_of("format", format) or format_in(source)
        asked.append(ImportRequest(source, format, into, keys, reading, bool(all)))

    def require_not_retyped(self, step: ProgramStep) -> None:
        """Refuse a step that adds an attached table's rows as literals."""
        if not step.edit:
            return
        changes = step.draft.changes.facts
        for name, file in self.files.items():
            if is_retyped(file, step.edit.reply.tree, changes):
                into = next(change.place.name for change in changes if change.action == "added")
                raise BadReply(
                    f"Never retype the rows of {name}. If only some are wanted, pick them out of "
                    "attachment_text() with code. To store them all, write exactly: "
                    f"import_file({quote(name)}, into={quote(into)})"
                )


def _one_of(name: str, value: object) -> str:
    if value and value not in _CHOICES[name]:
        raise BadReply(f"`{name}` is one of: {', '.join(map(quote, _CHOICES[name]))}.")
    return str(value or "")


def _renames(columns: object) -> tuple[tuple[str, str], ...]:
    pairs = (columns or {}).items() if isinstance(columns, dict | None) else None
    if pairs is None or not all(isinstance(new, str | None) for _, new in pairs):
        raise BadReply('Write it as columns={"Old": "field"}, with "" to leave a column out.')
    return tuple((old, new or "") for old, new in pairs)


@dataclass(frozen=True)
class AskedImport:
    """An import that a turn has asked for: a `FollowUp`."""

    program: StoredProgram
    order: ImportRequest

    @property
    def title(self) -> str:
        """What is to be done, with any option that the model gave as the flag that means it."""
        order = self.order
        words = [word for key in order.keys for word in ("--key", key)]
        words += ["--encoding", order.file.encoding] if order.file.encoding else []
        words += ["--format", order.format] if order.format != format_in(order.file) else []
        flags = f"{order.reading} {shlex.join(words + ['--all'] * order.takes_all)}".strip()
        title = f"Import {order.file.name} into {order.into}" + f" with {flags}" * bool(flags)
        return inert(one_line(title))

    def run(self, policy: Policy) -> Events[Outcome]:
        yield Reported(self.title, is_result=False)
        try:
            imported = yield from unless_cancelled(import_file(self.program, self.order, policy))
        except SelfmodError as error:
            if not isinstance(error.__cause__, Unclear):
                raise
            advice = "Say which in your request, or give the flag to `selfmod import`."
            raise SelfmodError(f"{error}\n{advice}") from error
        if imported is None:
            return Outcome("rejected", hints=(CANCELLED,))
        outcome, said = imported.outcome, [f"{self.title}."]
        if outcome.status in ("saved", "unchanged"):
            said.append(imported.closing_line(self.order.into))
            yield Reported(said[-1])
        return replace(outcome, hints=(*outcome.hints, *said))
