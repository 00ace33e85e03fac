"""Erasing a fact from a program, its whole history, and all that selfmod keeps about it."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from selfmod.errors import BadReply, SelfmodError, SetupError
from selfmod.git.message import CommitMessage
from selfmod.git.objects import make_commit
from selfmod.git.remote import Remote, current_branch
from selfmod.git.repository import Repository, require_no_other_work, require_settled, require_whole
from selfmod.git.tracked_file import Moves
from selfmod.history.redact import Scrub
from selfmod.models.interface import Progress
from selfmod.paths import data_folder, go_cache_folder, runs_folder
from selfmod.program import candidate
from selfmod.program.confined.job import JOB_FILE
from selfmod.program.languages.blocks import eraser_for
from selfmod.program.schedules import Agenda, cancel, erase_texts
from selfmod.program.subject import StoredProgram
from selfmod.program.version import LoadedVersion
from selfmod.source.edit.erase import Mention
from selfmod.source.limits import MAX_PROGRAM_BYTES
from selfmod.source.values import show
from selfmod.state.records import Records
from selfmod.storage import replace_file
from selfmod.text import count, one_line, shorten
from selfmod.turn import pending
from selfmod.turn.events import Steps
from selfmod.turn.proposal import Proposal

# PART: What selfmod keeps about a program outside its history, and copies that it cannot reach.

_TYPED = re.compile(r"(?=\n# )")  # prompt_toolkit starts each entry with a comment
_NOT_SEARCHED = (".git", ".venv", "node_modules", "__pycache__")
_MOST_FILES = 2_000


@dataclass(frozen=True)
class Trace:
    what: str
    erase: Callable[[], object]


def traces(path: Path, mention: Mention, requests: Collection[str]) -> list[Trace]:
    """The `requests` go too, which stored what is forgotten without naming it."""
    records = Records(path)
    return [
        *_typed(records, mention, requests),
        *_recent(records, mention, requests),
        *_waiting(path, mention),
        *_scheduled(path, mention),
        *_logged(mention),
        *_caches(path, records, mention),
    ]


def erase_every_trace(path: Path) -> None:
    """For when something was forgotten on another computer, and its words are not known here."""
    records = Records(path)
    records.input_history().unlink(missing_ok=True)
    records.forget_recent()
    for waiting in pending.of_program(path):
        pending.remove(waiting.id)
    erase_texts(path)
    for file in _bytecode(path):
        file.unlink()
    if path.suffix == ".go":
        shutil.rmtree(go_cache_folder(), ignore_errors=True)


def _bytecode(path: Path) -> list[Path]:
    return [
        each for each in path.parent.glob("__pycache__/*") if each.name.startswith(f"{path.stem}.")
    ]


def _typed(records: Records, mention: Mention, requests: Collection[str]) -> Iterator[Trace]:
    file = records.input_history()
    entries = _TYPED.split(_text(file))
    typed = ("\n".join(re.findall(r"\n\+(.*)", entry)).strip() for entry in entries)
    kept = [
        entry
        for entry, text in zip(entries, typed, strict=True)
        if not (mention.is_in(text) or text in requests)
    ]
    if gone := len(entries) - len(kept):
        content = "".join(kept).encode()
        yield Trace(f"{count(gone, 'line')} that you typed", partial(replace_file, file, content))


def _recent(records: Records, mention: Mention, requests: Collection[str]) -> Iterator[Trace]:
    """They are shortened, and lean on each other, so they go together."""
    said = [part for each in records.recent() for part in (each.request, each.outcome)]
    asked = {shorten(one_line(request), 300) for request in requests}
    is_asked = not asked.isdisjoint(shorten(one_line(part), 300) for part in said)
    if is_asked or any(mention.is_in(part) or mention.is_cut_off_in(part) for part in said):
        yield Trace("the recent exchanges kept for follow-ups", partial(records.write, "recent"))


def _waiting(path: Path, mention: Mention) -> Iterator[Trace]:
    for waiting in pending.of_program(path):
        proposal = waiting.proposal
        request = proposal.origin.request
        parts = [request, proposal.reply, proposal.output, str(proposal.call or "")]
        parts += [*proposal.notes, *proposal.warnings]
        parts += [content.decode(errors="replace") for content in (proposal.base, proposal.content)]
        if not mention.is_in("\n".join(parts)):
            continue
        if offer := _offer_without(path, proposal, mention):
            erase = partial(pending.add, path, offer, waiting.id)
            yield Trace(f"its mentions in pending proposal {waiting.id}", erase)
        else:
            asked = "" if mention.is_in(request) else f' ("{request}")'
            yield Trace(
                f"pending proposal {waiting.id}{asked}", partial(pending.remove, waiting.id)
            )


def _offer_without(path: Path, proposal: Proposal, mention: Mention) -> Proposal | None:
    """An offer to bring back what an old copy took has no words of its own, so the rest stays."""
    if proposal.origin.kind != "repair" or mention.is_in(proposal.origin.request):
        return None
    base, content = map(eraser_for(path, mention).erase, (proposal.base, proposal.content))
    is_clean = not mention.is_in((base + content).decode(errors="replace"))
    offer = Proposal(proposal.origin, base=base, content=content, needs=proposal.needs)
    return offer if is_clean and base != content else None


def _scheduled(path: Path, mention: Mention) -> Iterator[Trace]:
    agenda = Agenda.read(path)
    for each in agenda.entries:
        if any(mention.is_in(text) or mention.is_cut_off_in(text) for text in each.texts):
            what = "schedule" if each in agenda.schedules else "undelivered reminder"
            yield Trace(f"{what} {each.id}", partial(cancel, path, each.id))


def _logged(mention: Mention) -> Iterator[Trace]:
    """Reminders, and what agents asked for. An entry's later lines are indented."""
    for file in data_folder().glob("programs/*/watch-1*.log"):
        entries = re.split(r"(?m)^(?=\S)", _text(file))
        kept = [each for each in entries if not mention.is_in(each)]
        if gone := len(entries) - len(kept):
            content = "".join(kept).encode()
            yield Trace(f"{count(gone, 'entry')} of {file}", partial(replace_file, file, content))


def _caches(path: Path, records: Records, mention: Mention) -> Iterator[Trace]:
    """Python's bytecode, and what a run that was killed left behind."""
    for file in [
        *_bytecode(path),
        *records.folder.glob(".*.tmp"),
        *pending.folder().glob(".*.tmp"),
    ]:
        if mention.text.casefold() in _text(file).casefold():
            yield Trace(str(file), partial(file.unlink, missing_ok=True))
    if path.suffix == ".go" and go_cache_folder().exists():
        yield Trace("selfmod's cache of Go builds", partial(shutil.rmtree, go_cache_folder(), True))
    for job in Path(tempfile.gettempdir()).glob(f"selfmod-*/task/{JOB_FILE}"):
        with suppress(OSError, ValueError, LookupError):
            is_ours = json.loads(job.read_bytes())[0] == str(path)
            if is_ours and any(
                mention.text.casefold() in _text(each).casefold() for each in job.parent.iterdir()
            ):
                yield Trace(str(job.parents[1]), partial(shutil.rmtree, job.parents[1], True))


def out_of_reach(
    repository: Repository, path: Path, mention: Mention, models: set[str]
) -> Iterator[str]:
    for name in repository.git("remote").splitlines():
        remote = Remote.choose(repository, name)
        yield f"{remote} and its clones, until `selfmod sync` has run here and then on each"
    if hosted := sorted(
        each for each in models if each != "local" and not each.startswith(("hf:", "gguf:"))
    ):
        yield f"whatever was kept by those who run the models that saw it: {', '.join(hosted)}"
    store = repository.git_folder / "objects"
    if (store / "info" / "alternates").exists() or any(store.glob("pack/*.keep")):
        yield f"objects that {store} borrows or has marked `.keep`"
    others = [*_files_in(path.parent), *runs_folder().glob("*/program.*")]
    others += Path(tempfile.gettempdir()).glob("selfmod-*/pro*.*")
    for file in dict.fromkeys(others):
        if file.resolve() != path and mention.is_in(_text(file)):
            yield str(file)
    for root in _sweeps_of(path):
        yield f"the records and journal of the sweep in {root}, which may quote it"
    yield "backups, forks, chats that are still open, your shell's history and terminal scrollback"


def _sweeps_of(path: Path) -> Iterator[str]:
    """The folders of the sweeps that have the program as their source, or in their checkout."""
    for file in sorted(data_folder().glob("programs/*/sweep.json")):
        with suppress(ValueError, LookupError, TypeError):
            pinned = json.loads(_text(file))
            is_source = pinned["source"].rpartition(":")[0] == f"program:{path}"
            is_evidence = pinned["checkout"] and path.is_relative_to(pinned["checkout"])
            if (is_source or is_evidence) and os.path.isdir(pinned["program"]):
                yield pinned["program"]


def _files_in(folder: Path) -> list[Path]:
    found: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [
            each for each in folders if each not in _NOT_SEARCHED and len(found) < _MOST_FILES
        ]
        found += [Path(parent, name) for name in names]
    return found[:_MOST_FILES]


def _text(file: Path) -> str:
    with suppress(OSError):
        if file.is_file() and file.stat().st_size <= MAX_PROGRAM_BYTES:
            return file.read_bytes().decode(errors="replace")
    return ""


# PART: Erasing a fact from a program and its whole history.

_SHORTEST = 2
_MOST_EXAMPLES = 20


@dataclass
class Plan:
    """What would be erased."""

    changes: tuple[str, ...] = ()  # to the file as it is now
    versions: int = 0
    messages: int = 0
    earlier: dict[str, None] = field(default_factory=dict)  # some of the lines in those messages
    unreachable: bool = False  # only what git was about to drop has it
    traces: list[Trace] = field(default_factory=list)
    longer_words: dict[str, None] = field(default_factory=dict)
    out_of_reach: list[str] = field(default_factory=list)

    @property
    def rewrites(self) -> bool:
        return bool(self.versions or self.messages)

    @property
    def is_empty(self) -> bool:
        return not (self.rewrites or self.unreachable or self.traces)


class Forgetting:
    """`survey` changes nothing. `erase` follows it, once a person has seen the plan."""

    def __init__(self, program: StoredProgram, text: str) -> None:
        if len(text.strip()) < _SHORTEST and text.isascii():
            raise SetupError(f"Give at least {_SHORTEST} characters to forget.")
        self._program, self._repository = program, program.file.repository
        self._mention = Mention(text, whole_words=True)
        self._plan = Plan()

    def survey(self) -> Steps[Plan]:
        program, repository, plan = self._program, self._repository, self._plan
        require_settled(repository)
        require_whole(repository)
        with program.locked():
            old = self._before = program.current()
            require_no_other_work(repository, program.path)
            scrub = self._scrub = Scrub(repository, program.path, self._mention)
        new = self._after = self._erased(old)
        plan.changes = new.since(old).summary()
        plan.longer_words |= dict.fromkeys(self._mention.longer_words(new.form.text))
        plan.versions = yield from scrub.search()
        for text, cleaned in scrub.messages():
            self._search_message(text, cleaned)
        plan.traces = traces(program.path, self._mention, scrub.requests)
        plan.unreachable = not plan.rewrites and scrub.is_in_any_object()
        models = {each.message.model for each in scrub.commits if each.message.model}
        elsewhere = out_of_reach(repository, program.path, self._mention, models)
        plan.out_of_reach = [*self._names(), *elsewhere]
        return plan

    def _erased(self, version: LoadedVersion) -> LoadedVersion:
        erased, content = (
            version,
            eraser_for(self._program.path, self._mention).erase(version.content),
        )
        try:
            if content != version.content:
                erased = self._program.runner.load(content)
                candidate.require_no_new_faults(version.outline, erased.outline)
        except BadReply as error:
            raise SelfmodError(
                "The program would not work without those words, so nothing was erased. "
                "Give more of the text, or take it out of the code by hand first."
            ) from error
        for name, value in erased.data.items():
            if self._mention.is_in(show(value)):
                raise SelfmodError(
                    f"`{name}` holds it in a spelling that cannot be searched for in old versions. "
                    "Nothing changed. Give the text as the file spells it."
                )
        return erased

    def _search_message(self, text: str, cleaned: str) -> None:
        plan = self._plan
        written = cleaned.partition("\nSelfmod-Format: ")[0]
        plan.longer_words |= dict.fromkeys(self._mention.longer_words(written))
        if cleaned != text:
            plan.messages += 1
            lines = text.partition("\nSelfmod-Format: ")[0].split("\n")
            gone = [line for line in lines if line not in cleaned.split("\n")]
            plan.earlier |= dict.fromkeys(gone[: max(_MOST_EXAMPLES - len(plan.earlier), 0)])

    def _names(self) -> Iterator[str]:
        stamps = (part for each in self._scrub.commits for part in (each.author, each.committer))
        people = {stamp.rpartition(b"> ")[0].decode(errors="replace") for stamp in stamps}
        if any(map(self._mention.is_in, people)):
            yield "the names and addresses of the commits' authors, which are left as they are"
        if self._mention.is_in(" ".join([str(self._program.path), *self._scrub.refs])):
            yield "the name of the program, a branch or a tag, which is left as it is"

    def erase(self) -> Steps[None]:
        """Until the branches move, in one journalled step, the old history is untouched."""
        program = self._program
        with program.locked():
            if program.current() is not self._before or self._repository.refs() != self._scrub.refs:
                raise SelfmodError("The program changed meanwhile. Nothing was erased: try again.")
            moves = self._marked((yield from self._scrub.rewrite())) if self._plan.rewrites else {}
            yield Progress("Erasing the old copies")
            for trace in traces(program.path, self._mention, self._scrub.requests):
                trace.erase()
            program.move(self._before.content, self._after.content, moves, erases=True)

    def _marked(self, moves: Moves) -> Moves:
        """A last commit tells `sync`, on any computer, which history is the clean one."""
        branch, message = (
            current_branch(self._repository),
            CommitMessage("forget", "Forget something"),
        )
        old, new = moves[branch]
        file = self._program.path, self._after.content
        moves[branch] = old, make_commit(self._repository, [new], message, file)
        return {ref: (old, new) for ref, (old, new) in moves.items() if old != new}
