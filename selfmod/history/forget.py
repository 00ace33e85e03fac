"""Erasing a fact from a program, its whole history, and all that selfmod keeps about it."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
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
from selfmod.history.local_copies import (
    LocalCopy,
    clear_caches,
    kept_for_others,
    local_copies,
    searchable_text,
    temporary_files,
)
from selfmod.history.redact import HistoryRedactor
from selfmod.models.choose import is_embedded
from selfmod.models.interface import Progress
from selfmod.paths import data_folder, runs_folder
from selfmod.program import candidate
from selfmod.program.languages.blocks import eraser_for
from selfmod.program.subject import StoredProgram
from selfmod.program.version import LoadedVersion
from selfmod.source.edit.erase import Mention
from selfmod.source.values import show
from selfmod.turn.events import Events

_SHORTEST = 2
_MOST_EXAMPLES = 20
_NOT_SEARCHED = (".git", ".venv", "node_modules", "__pycache__")
_MOST_FILES = 2_000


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
        plan.local_copies = local_copies(program.path, self._mention, redactor.requests)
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
            for copy in local_copies(program.path, self._mention, redactor.requests):
                copy.erase()
            clear_caches(program.path)
            program.move(self._before.content, self._after.content, moves, erases=True)

    def _marked(self, moves: Moves) -> Moves:
        """The moves with a last commit, which tells `sync` anywhere that this history is clean."""
        branch = current_branch(self._repository)
        message = CommitMessage("forget", "Forget something")
        old, new = moves[branch]
        file = self._program.path, self._after.content
        moves[branch] = old, make_commit(self._repository, [new], message, file)
        return {ref: (old, new) for ref, (old, new) in moves.items() if old != new}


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
    others += temporary_files("pro*.*")
    for file in dict.fromkeys(others):
        if file.resolve() != path and mention.is_in(searchable_text(file)):
            yield str(file)
    yield from kept_for_others(path, mention)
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
            sweep = msgspec.convert(json.loads(searchable_text(file)), _SweepRecord)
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
