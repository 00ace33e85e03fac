"""Erasing a fact from a program, its whole history, and all that selfmod keeps about it."""

import glob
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
from selfmod.git.repository import (
    Repository,
    require_full_history,
    require_no_other_work,
    require_settled,
)
from selfmod.git.tracked_file import Moves
from selfmod.history.redact import HistoryRedactor
from selfmod.models.choose import is_embedded
from selfmod.models.interface import Progress
from selfmod.paths import data_folder, go_cache_folder, runs_folder
from selfmod.program import candidate
from selfmod.program.confined.job import JOB_FILE
from selfmod.program.import_log import ImportRecord
from selfmod.program.languages.blocks import eraser_for
from selfmod.program.resuming import SavedConversation
from selfmod.program.schedules import Agenda, cancel, erase_texts
from selfmod.program.search import clear_index
from selfmod.program.subject import StoredProgram
from selfmod.program.version import LoadedVersion
from selfmod.source.edit.erase import Mention
from selfmod.source.limits import MAX_PROGRAM_BYTES
from selfmod.source.values import show
from selfmod.state.records import Records, is_gone, recorded_programs
from selfmod.storage import replace_file
from selfmod.text import count, one_line, shorten
from selfmod.turn import pending
from selfmod.turn.events import Events
from selfmod.turn.proposal import Proposal

_SHORTEST = 2
_MOST_EXAMPLES = 20
_TYPED = re.compile(r"(?=\n# )")  # prompt_toolkit starts each entry with a comment
_NOT_SEARCHED = (".git", ".venv", "node_modules", "__pycache__")
_MOST_FILES = 2_000


@dataclass(frozen=True)
class LocalCopy:
    """A mention that selfmod keeps outside the program's history, and the means to erase it."""

    what: str
    erase: Callable[[], object]


@dataclass
class Plan:
    """What would be erased."""

    changes: tuple[str, ...] = ()  # to the file as it is now
    versions: int = 0
    messages: int = 0
    earlier: dict[str, None] = field(default_factory=dict)  # some of the lines in those messages
    unreachable: bool = False  # only what git was about to drop has it
    local_copies: list[LocalCopy] = field(default_factory=list)
    longer_words: dict[str, None] = field(default_factory=dict)
    out_of_reach: list[str] = field(default_factory=list)

    @property
    def rewrites(self) -> bool:
        return bool(self.versions or self.messages)

    @property
    def is_empty(self) -> bool:
        return not (self.rewrites or self.unreachable or self.local_copies)


class Forgetting:
    """One `forget`. `survey` changes nothing, and `erase` follows once a person saw the plan."""

    def __init__(self, program: StoredProgram, text: str) -> None:
        if len(text.strip()) < _SHORTEST and text.isascii():
            raise SetupError(f"Give at least {_SHORTEST} characters to forget.")
        self._program, self._repository = program, program.file.repository
        self._mention = Mention(text, whole_words=True)
        self._plan = Plan()

    def survey(self) -> Events[Plan]:
        program, repository, plan = self._program, self._repository, self._plan
        require_settled(repository)
        require_full_history(repository)
        with program.locked():
            old = self._before = program.current()
            require_no_other_work(repository, program.path)
            redactor = self._redactor = HistoryRedactor(repository, program.path, self._mention)
        new = self._after = self._erased(old)
        plan.changes = new.since(old).summary()
        plan.longer_words |= dict.fromkeys(self._mention.longer_words(new.text))
        plan.versions = yield from redactor.search()
        for text, cleaned in redactor.messages():
            self._search_message(text, cleaned)
        plan.local_copies = _local_copies(program.path, self._mention, redactor.requests)
        plan.unreachable = not plan.rewrites and redactor.is_in_any_object()
        models = {commit.message.model for commit in redactor.commits if commit.message.model}
        elsewhere = _out_of_reach(repository, program.path, self._mention, models)
        plan.out_of_reach = [*self._names_left(), *elsewhere]
        return plan

    def _erased(self, version: LoadedVersion) -> LoadedVersion:
        """The version without the mention. Raises if it would not load, or would still hold it."""
        erased = version
        content = eraser_for(self._program.path, self._mention).erase(version.content)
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

    def _names_left(self) -> Iterator[str]:
        """The names that hold the mention, and that erasing does not change."""
        stamps = (
            part for commit in self._redactor.commits for part in (commit.author, commit.committer)
        )
        people = {stamp.rpartition(b"> ")[0].decode(errors="replace") for stamp in stamps}
        if any(map(self._mention.is_in, people)):
            yield "the names and addresses of the commits' authors, which are left as they are"
        if self._mention.is_in(" ".join([str(self._program.path), *self._redactor.refs])):
            yield "the name of the program, a branch or a tag, which is left as it is"

    def erase(self) -> Events[None]:
        """Carry out the plan. The old history is whole until the refs move, in one step."""
        program, redactor = self._program, self._redactor
        with program.locked():
            if program.current() is not self._before or self._repository.refs() != redactor.refs:
                raise SelfmodError("The program changed meanwhile. Nothing was erased: try again.")
            moves = self._marked((yield from redactor.rewrite())) if self._plan.rewrites else {}
            yield Progress("Erasing the old copies")
            for copy in _local_copies(program.path, self._mention, redactor.requests):
                copy.erase()
            _clear_caches(program.path)
            program.move(self._before.content, self._after.content, moves, erases=True)

    def _marked(self, moves: Moves) -> Moves:
        """The moves with a last commit, which tells `sync` anywhere that this history is clean."""
        branch = current_branch(self._repository)
        message = CommitMessage("forget", "Forget something")
        old, new = moves[branch]
        file = self._program.path, self._after.content
        moves[branch] = old, make_commit(self._repository, [new], message, file)
        return {ref: (old, new) for ref, (old, new) in moves.items() if old != new}


def erase_local_copies(path: Path) -> None:
    """Erase all local copies, for when another computer forgot words that are not known here."""
    records = Records(path)
    records.input_history().unlink(missing_ok=True)
    records.forget_recent()
    for waiting in pending.of_program(path):
        pending.remove(waiting.id)
    erase_texts(path)
    for copy in _in_logs(partial(_is_about, path)):
        copy.erase()
    _clear_caches(path)
    for file in _bytecode(path):
        file.unlink()
    if path.suffix == ".go":
        shutil.rmtree(go_cache_folder(), ignore_errors=True)


def _clear_caches(path: Path) -> None:
    """Delete what is made from the program, and may hold a text in a form that no search finds."""
    clear_index(path)
    Records(path).clear_cache()
    for folder in _folders_of_runs(path):
        shutil.rmtree(folder, ignore_errors=True)


def _local_copies(path: Path, mention: Mention, requests: Collection[str]) -> list[LocalCopy]:
    """The copies of the mention, and of the `requests` that stored it without naming it."""
    records = Records(path)
    return [
        *_kept_under(path, mention, requests),
        *_kept_under_old_paths(mention, requests),
        *_in_logs(lambda entry: mention.is_in(entry) or mention.is_cut_off_in(entry)),
        *_in_caches(path, records, mention),
    ]


def _kept_under(path: Path, mention: Mention, requests: Collection[str]) -> Iterator[LocalCopy]:
    records = Records(path)
    yield from _in_input_history(records, mention, requests)
    yield from _in_recent_exchanges(records, mention, requests)
    yield from _in_saved_conversation(records, mention)
    yield from _in_pending(path, mention)
    yield from _in_schedules(path, mention)


def _kept_under_old_paths(mention: Mention, requests: Collection[str]) -> Iterator[LocalCopy]:
    """The copies of every program that is gone, since nothing says which one was moved here."""
    paths = recorded_programs() | {waiting.program for waiting in pending.readable()}
    for path in sorted(filter(is_gone, paths)):
        for copy in _kept_under(path, mention, requests):
            yield LocalCopy(f"{copy.what}, from {path}, which was moved or deleted", copy.erase)


def _in_input_history(
    records: Records, mention: Mention, requests: Collection[str]
) -> Iterator[LocalCopy]:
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
        yield LocalCopy(
            f"{count(gone, 'line')} that you typed", partial(replace_file, file, content)
        )


def _in_recent_exchanges(
    records: Records, mention: Mention, requests: Collection[str]
) -> Iterator[LocalCopy]:
    """All of them or none, since they are shortened and lean on each other."""
    said = [part for exchange in records.recent() for part in (exchange.request, exchange.outcome)]
    asked = {shorten(one_line(request), 300) for request in requests}
    is_asked = not asked.isdisjoint(shorten(one_line(part), 300) for part in said)
    if is_asked or any(mention.is_in(part) or mention.is_cut_off_in(part) for part in said):
        yield LocalCopy("the recent exchanges kept for follow-ups", records.forget_recent)


def _in_saved_conversation(records: Records, mention: Mention) -> Iterator[LocalCopy]:
    conversation = SavedConversation(records)
    if conversation.may_hold(lambda text: mention.is_in(text) or mention.is_cut_off_in(text)):
        yield LocalCopy("the conversation kept for the embedded model", conversation.erase)


def _in_pending(path: Path, mention: Mention) -> Iterator[LocalCopy]:
    for waiting in pending.of_program(path):
        proposal = waiting.proposal
        request = proposal.origin.request
        parts = [request, proposal.reply, proposal.output, str(proposal.call or "")]
        parts += [*proposal.notes, *proposal.warnings]
        if record := ImportRecord.parse(proposal.origin.imported):
            parts += record.names
        parts += [content.decode(errors="replace") for content in (proposal.base, proposal.content)]
        if not mention.is_in("\n".join(parts)):
            continue
        if offer := _offer_without(path, proposal, mention):
            erase = partial(pending.add, path, offer, waiting.id)
            yield LocalCopy(f"its mentions in pending proposal {waiting.id}", erase)
        else:
            asked = "" if mention.is_in(request) else f' ("{request}")'
            yield LocalCopy(
                f"pending proposal {waiting.id}{asked}", partial(pending.remove, waiting.id)
            )


def _offer_without(path: Path, proposal: Proposal, mention: Mention) -> Proposal | None:
    """An offer to bring back what an old copy took, without the mention. None for any other.

    Such an offer has no words of its own, so the rest of it can stay.
    """
    if proposal.origin.kind != "repair" or mention.is_in(proposal.origin.request):
        return None
    base, content = map(eraser_for(path, mention).erase, (proposal.base, proposal.content))
    is_clean = not mention.is_in((base + content).decode(errors="replace"))
    offer = Proposal(proposal.origin, base=base, content=content, needs=proposal.needs)
    return offer if is_clean and base != content else None


def _in_schedules(path: Path, mention: Mention) -> Iterator[LocalCopy]:
    agenda = Agenda.read(path)
    for entry in agenda.entries:
        if any(mention.is_in(text) or mention.is_cut_off_in(text) for text in entry.texts):
            what = "schedule" if entry in agenda.schedules else "undelivered reminder"
            yield LocalCopy(f"{what} {entry.id}", partial(cancel, path, entry.id))


def _in_logs(is_copy: Callable[[str], bool]) -> Iterator[LocalCopy]:
    """Entries on reminders, and on what agents asked for. An entry's later lines are indented."""
    for file in data_folder().glob("programs/*/watch-1*.log"):
        entries = re.split(r"(?m)^(?=\S)", _text(file))
        kept = [entry for entry in entries if not is_copy(entry)]
        if gone := len(entries) - len(kept):
            content = "".join(kept).encode()
            yield LocalCopy(
                f"{count(gone, 'entry')} of {file}", partial(replace_file, file, content)
            )


def _is_about(path: Path, entry: str) -> bool:
    """Whether a log's entry is the program's. It names it in full, or from the watched folder."""
    names = (Path(*path.parts[at:]) for at in range(len(path.parts)))
    return entry.split(" ", 2)[-1].startswith(tuple(f"{name}: " for name in names))


def _in_caches(path: Path, records: Records, mention: Mention) -> Iterator[LocalCopy]:
    """Python's bytecode, and what a run that was killed left behind."""

    def has_it(file: Path) -> bool:
        return mention.text.casefold() in _text(file).casefold()

    unfinished = [*records.folder.glob(".*.tmp"), *pending.folder().glob(".*.tmp")]
    for file in filter(has_it, [*_bytecode(path), *unfinished]):
        yield LocalCopy(str(file), partial(file.unlink, missing_ok=True))
    if path.suffix == ".go" and go_cache_folder().exists():
        yield LocalCopy(
            "selfmod's cache of Go builds", partial(shutil.rmtree, go_cache_folder(), True)
        )
    for folder in _folders_of_runs(path):
        with suppress(OSError):
            if any(map(has_it, (folder / "task").iterdir())):
                yield LocalCopy(str(folder), partial(shutil.rmtree, folder, True))


def _folders_of_runs(path: Path) -> Iterator[Path]:
    """The temporary folders in which the program is running, or was when selfmod was killed."""
    for job in _temporary_files(f"task/{JOB_FILE}"):
        with suppress(OSError, ValueError, LookupError):
            if json.loads(job.read_bytes())[0] == str(path):  # `SandboxJob.path`
                yield job.parents[1]


def _bytecode(path: Path) -> list[Path]:
    cached = path.parent.glob("__pycache__/*")
    return [file for file in cached if file.name.startswith(f"{path.stem}.")]


def _temporary_files(pattern: str) -> list[Path]:
    """The files in selfmod's temporary folders that match."""
    # Not `Path.glob`, which fails if another process removes its folder meanwhile.
    top = tempfile.gettempdir()
    return [Path(top, name) for name in glob.glob(f"selfmod-*/{pattern}", root_dir=top)]


def _out_of_reach(
    repository: Repository, path: Path, mention: Mention, models: set[str]
) -> Iterator[str]:
    """The places that may keep the mention, and that `forget` cannot change."""
    for name in repository.git("remote").splitlines():
        remote = Remote.choose(repository, name)
        yield f"{remote} and its clones, until `selfmod sync` has run here and then on each"
    if hosted := sorted(model for model in models if not is_embedded(model)):
        yield f"whatever was kept by those who run the models that saw it: {', '.join(hosted)}"
    store = repository.git_folder / "objects"
    if (store / "info" / "alternates").exists() or any(store.glob("pack/*.keep")):
        yield f"objects that {store} borrows or has marked `.keep`"
    others = [*_files_in(path.parent), *runs_folder().glob("*/program.*")]
    others += _temporary_files("pro*.*")
    for file in dict.fromkeys(others):
        if file.resolve() != path and mention.is_in(_text(file)):
            yield str(file)
    for root in _sweeps_of(path):
        yield f"the records and journal of the sweep in {root}, which may quote it"
    yield "backups, forks, chats that are still open, your shell's history and terminal scrollback"


@dataclass(frozen=True)
class _SweepRecord:
    """What `sweep init` records of a sweep."""

    program: str  # its folder
    source: str
    checkout: str | None = None


def _sweeps_of(path: Path) -> Iterator[str]:
    """The folders of the sweeps that have the program as their source, or in their checkout."""
    import msgspec

    for file in sorted(data_folder().glob("programs/*/sweep.json")):
        with suppress(ValueError, msgspec.ValidationError):
            sweep = msgspec.convert(json.loads(_text(file)), _SweepRecord)
            is_source = sweep.source.rpartition(":")[0] == f"program:{path}"
            is_evidence = sweep.checkout and path.is_relative_to(sweep.checkout)
            if (is_source or is_evidence) and os.path.isdir(sweep.program):
                yield sweep.program


def _files_in(folder: Path) -> list[Path]:
    found: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [
            name for name in folders if name not in _NOT_SEARCHED and len(found) < _MOST_FILES
        ]
        found += [Path(parent, name) for name in names]
    return found[:_MOST_FILES]


def _text(file: Path) -> str:
    with suppress(OSError):
        if file.is_file() and file.stat().st_size <= MAX_PROGRAM_BYTES:
            return file.read_bytes().decode(errors="replace")
    return ""
