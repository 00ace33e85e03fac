"""A new program that starts with another's history: a fork, or the first copy of a remote one."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from selfmod.errors import BadReply, SelfmodError, SetupError
from selfmod.git import objects
from selfmod.git.lock import exclusive
from selfmod.git.objects import make_commit, rewriting
from selfmod.git.remote import Remote
from selfmod.git.repository import (
    Repository,
    other_file,
    require_full_history,
    require_only_the_program,
)
from selfmod.git.versions import History, LogEntry
from selfmod.history.merge_base import last_forgetting
from selfmod.program.language_runner import runner_for
from selfmod.program.languages.interface import SUFFIXES
from selfmod.program.reminder_marks import track
from selfmod.source.diff.code import TextChange
from selfmod.state.records import Records
from selfmod.storage import make_folder
from selfmod.timing import real_clock
from selfmod.turn.changes import ChangeSet
from selfmod.turn.proposal import Origin, Proposal

_SHA256_DIGITS = 64


def fork(source: History, entry: LogEntry, path: Path) -> None:
    """Make a program at `path` with the history up to `entry`, and no grants or remotes."""
    require_full_history(source.repository)
    if source.content(entry.commit) is None:
        raise SelfmodError(f"The program's file is not in {entry}.")
    object_format = source.repository.git("rev-parse", "--show-object-format")
    with _new_repository(path, f"--object-format={object_format}") as repository:
        tip = source.head if entry.number == source.size else entry.commit
        forgetting = last_forgetting(source.repository, source.head)
        if source.relative == path.name and not other_file(source.repository, path.name, tip):
            repository.git("fetch", "--quiet", "--no-tags", "--", str(source.repository.root), tip)
        else:
            tip = _copy_one_file(source, tip, repository, path.name)
        if forgetting and not last_forgetting(repository, tip):  # `sync` must know of it
            message = objects.commits(source.repository, "-1", forgetting)[0].message
            tip = make_commit(repository, [tip], message)
        repository.git("reset", "--quiet", "--hard", tip)


def first_copy(path: Path, written: str, approves: Callable[[Proposal], bool]) -> Path | None:
    """Fetch a program that this computer lacks. Returns its file, or None if it is declined.

    It keeps the suffix that it has there. None of its code runs until it is approved.
    """
    try:
        with _new_repository(path) as repository:
            remote = Remote.choose(repository, written)
            ref, tip = remote.tip()
            if not tip:
                raise SelfmodError(f"There is no program at {path}, and none at {remote}.")
            if len(tip) == _SHA256_DIGITS:
                shutil.rmtree(repository.git_folder)
                Repository.create(repository.root, "--object-format=sha256")
            with remote.fetched(ref) as fetched:
                file, content = _program_in(fetched, tip, path, remote)
                require_only_the_program(fetched, file, tip)
                if not approves(_arrival(file, content, remote)):
                    raise _Declined
                remote.admit(fetched, tip)
            repository.git("symbolic-ref", "HEAD", ref)
            repository.git("reset", "--quiet", "--hard", tip)
            remote.note_synced(tip, ref)
    except _Declined:
        return None
    return path.with_name(file.name)


class _Declined(Exception):
    """Leaves `_new_repository` without moving anything in."""


@contextmanager
def _new_repository(path: Path, *options: str) -> Iterator[Repository]:
    """A repository to check the program out in. It is built aside, and moved in once whole."""
    folder = path.parent
    is_new = not folder.exists()
    make_folder(folder)
    aside = folder / ".selfmod-new-program"
    with exclusive(folder):
        if (folder / ".git").exists():
            raise SetupError(
                f"{folder / '.git'} already exists. Give the copy a folder of its own."
            )
        shutil.rmtree(aside, ignore_errors=True)
        make_folder(aside)
        try:
            yield Repository.create(aside, *options)
            (file,) = (entry for entry in aside.iterdir() if entry.name != ".git")
            if (folder / file.name).exists():
                raise SetupError(f"{folder / file.name} already exists. Choose another name.")
            Records(folder / file.name).clear()
            (aside / ".git").rename(folder / ".git")
            file.rename(folder / file.name)
            track(folder / file.name, None, real_clock())
        finally:
            shutil.rmtree(aside, ignore_errors=True)
            if is_new and not any(folder.iterdir()):
                folder.rmdir()


def _copy_one_file(source: History, tip: str, target: Repository, name: str) -> str:
    """Copy only the program's versions, under this file name, and return the last commit."""
    selection = "--full-history", "--simplify-merges", tip, "--", source.pathspec
    listed = objects.commits(source.repository, *selection)
    files = objects.files(source.repository, source.pathspec, listed)
    blobs = list(dict.fromkeys(blob for _, blob in files.values()))
    with rewriting(target, name) as rewriter:
        with closing(objects.contents(source.repository, blobs)) as contents:
            for blob, content in zip(blobs, contents, strict=True):
                rewriter.blob(blob, content)
        for commit in listed:
            rewriter.commit(commit, commit.text, files.get(commit.hash))
    return rewriter.hashes[listed[-1].hash]


def _program_in(fetched: Repository, tip: str, path: Path, remote: Remote) -> tuple[Path, bytes]:
    for suffix in (path.suffix, *SUFFIXES):
        file = fetched.root / path.with_suffix(suffix).name
        if (content := History(fetched, file).content(tip)) is not None:
            return file, content
    raise SelfmodError(f"{remote} has no file named {path.name}.")


def _arrival(file: Path, content: bytes, remote: Remote) -> Proposal:
    """The proposal that shows the program's code and the names of its data."""
    runner = runner_for(file)
    try:
        version = runner.sketch(content)
    except BadReply as error:
        raise SelfmodError(f"The version at {remote} cannot be used. {error}") from error
    code = ChangeSet(text=version.since(runner.sketch(b"")).text)
    names = [
        TextChange("added", "data", name, name) for name in version.data or version.outline.data
    ]
    changes, needs = ChangeSet(text=(*names, *code.text)), code.needs(has_grants=True)
    return Proposal(Origin(f"Sync with {remote}"), changes, content=content, needs=needs)
