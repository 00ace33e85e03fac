"""The copies of a fact that selfmod keeps outside a program's history, for `forget`."""

import glob
import json
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from selfmod.errors import SetupError
from selfmod.paths import data_folder, go_cache_folder
from selfmod.program.confined.job import JOB_FILE
from selfmod.program.import_log import ImportRecord
from selfmod.program.languages.blocks import eraser_for
from selfmod.program.resuming import SavedConversation
from selfmod.program.schedules import Agenda, cancel, erase_texts
from selfmod.program.search import clear_index
from selfmod.source.edit.erase import Mention
from selfmod.source.limits import MAX_PROGRAM_BYTES
from selfmod.state.records import Records, is_gone, recorded_programs
from selfmod.storage import replace_file
from selfmod.text import count, one_line, shorten
from selfmod.turn import pending
from selfmod.turn.pending import Pending
from selfmod.turn.proposal import Proposal

_TYPED = re.compile(r"(?=\n# )")  # prompt_toolkit starts each entry with a comment


@dataclass(frozen=True)
class LocalCopy:
    """A mention that selfmod keeps outside the program's history, and the means to erase it."""

    what: str
    erase: Callable[[], object]


def erase_local_copies(path: Path) -> None:
    """Erase all local copies, for when another computer forgot words that are not known here."""
    records = Records(path)
    records.typed_requests.unlink(missing_ok=True)
    records.forget_recent()
    for waiting in pending.of_program(path):
        pending.remove(waiting.id)
    erase_texts(path)
    for copy in _in_logs(partial(_is_about, path)):
        copy.erase()
    clear_caches(path)
    for file in _bytecode(path):
        file.unlink()
    if path.suffix == ".go":
        shutil.rmtree(go_cache_folder(), ignore_errors=True)


def clear_caches(path: Path) -> None:
    """Delete what is made from the program, and may hold a text in a form that no search finds."""
    for program in (path, *_earlier_paths(path, _known_paths())):
        clear_index(program)
    Records(path).clear_cache()
    for folder in _folders_of_runs(path):
        shutil.rmtree(folder, ignore_errors=True)


def local_copies(path: Path, mention: Mention, requests: Collection[str]) -> list[LocalCopy]:
    """The copies of the mention, and of the `requests` that stored it without naming it."""
    known = _known_paths()
    copies = list(_kept_under(path, known.get(path, []), mention, requests))
    for old in _earlier_paths(path, known):
        with suppress(SetupError):  # `kept_for_others` names a record that cannot be read
            for copy in _kept_under(old, known[old], mention, requests):
                what = f"{copy.what}, from {old}, which was moved or deleted"
                copies.append(LocalCopy(what, copy.erase))
    copies += _in_logs(lambda entry: mention.is_in(entry) or mention.is_cut_off_in(entry))
    return [*copies, *_in_caches(path, mention)]


def kept_for_others(path: Path, mention: Mention) -> Iterator[str]:
    """The records of other programs and folders that have the mention, and that stay."""
    known = _known_paths()
    earlier = _earlier_paths(path, known)
    for other in sorted(known.keys() - {path}):
        try:
            copies = list(_kept_under(other, known[other], mention, ()))
        except SetupError as error:
            yield f"what is kept for {other}, since {error}"
            continue
        if other not in earlier:
            yield from (f"{copy.what}, for {other}" for copy in copies)


def _known_paths() -> dict[Path, list[Pending]]:
    """Each path that has records or pending proposals, with those proposals."""
    known: dict[Path, list[Pending]] = {path: [] for path in recorded_programs()}
    for waiting in pending.readable():
        known.setdefault(waiting.program, []).append(waiting)
    return known


def _earlier_paths(path: Path, known: Iterable[Path]) -> list[Path]:
    """The gone programs of its language, since nothing says which of them was moved here."""
    return sorted(old for old in known if old.suffix == path.suffix and is_gone(old))


def _kept_under(
    path: Path, proposals: list[Pending], mention: Mention, requests: Collection[str]
) -> Iterator[LocalCopy]:
    records = Records(path)
    yield from _in_files(records.folder.glob(".*.tmp"), mention)
    yield from _in_input_history(records, mention, requests)
    yield from _in_pending(path, proposals, mention)
    yield from _in_saved_conversation(records, mention)
    yield from _in_recent_exchanges(records, mention, requests)
    yield from _in_schedules(path, mention)


def _in_input_history(
    records: Records, mention: Mention, requests: Collection[str]
) -> Iterator[LocalCopy]:
    file = records.typed_requests
    entries = _TYPED.split(searchable_text(file))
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


def _in_pending(path: Path, proposals: list[Pending], mention: Mention) -> Iterator[LocalCopy]:
    for waiting in proposals:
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
        entries = re.split(r"(?m)^(?=\S)", searchable_text(file))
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


def _in_files(files: Iterable[Path], mention: Mention) -> Iterator[LocalCopy]:
    for file in files:
        if mention.text.casefold() in searchable_text(file).casefold():
            yield LocalCopy(str(file), partial(file.unlink, missing_ok=True))


def _in_caches(path: Path, mention: Mention) -> Iterator[LocalCopy]:
    """Python's bytecode, and what a run that was killed left behind."""
    yield from _in_files([*_bytecode(path), *pending.folder().glob(".*.tmp")], mention)
    if path.suffix == ".go" and go_cache_folder().exists():
        yield LocalCopy(
            "selfmod's cache of Go builds", partial(shutil.rmtree, go_cache_folder(), True)
        )
    for folder in _folders_of_runs(path):
        with suppress(OSError):
            if any(_in_files((folder / "task").iterdir(), mention)):
                yield LocalCopy(str(folder), partial(shutil.rmtree, folder, True))


def _folders_of_runs(path: Path) -> Iterator[Path]:
    """The temporary folders in which the program is running, or was when selfmod was killed."""
    for job in temporary_files(f"task/{JOB_FILE}"):
        with suppress(OSError, ValueError, LookupError):
            if json.loads(job.read_bytes())[0] == str(path):  # `SandboxJob.path`
                yield job.parents[1]


def _bytecode(path: Path) -> list[Path]:
    cached = path.parent.glob("__pycache__/*")
    return [file for file in cached if file.name.startswith(f"{path.stem}.")]


def temporary_files(pattern: str) -> list[Path]:
    """The files in selfmod's temporary folders that match."""
    # Not `Path.glob`, which fails if another process removes its folder meanwhile.
    top = tempfile.gettempdir()
    return [Path(top, name) for name in glob.glob(f"selfmod-*/{pattern}", root_dir=top)]


def searchable_text(file: Path) -> str:
    with suppress(OSError):
        if file.is_file() and file.stat().st_size <= MAX_PROGRAM_BYTES:
            return file.read_bytes().decode(errors="replace")
    return ""
