"""What selfmod keeps about a program outside its history, and copies that it cannot reach."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from selfmod.history.remote import Remote
from selfmod.history.repository import Repository
from selfmod.languages.erase import eraser_for
from selfmod.places import data_folder, go_cache_folder, runs_folder
from selfmod.program import pending
from selfmod.program.confined.job import JOB_FILE
from selfmod.program.records import Records
from selfmod.schedule.agenda import Agenda, cancel, erase_texts
from selfmod.source.limits import MAX_PROGRAM_BYTES
from selfmod.source.mention import Mention
from selfmod.storage import replace_file
from selfmod.text import count, one_line, shorten
from selfmod.turn.proposal import Proposal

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
    records.write("recent")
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
