"""A new program that starts with another's history."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from selfmod.errors import SelfmodError, SetupError
from selfmod.history import objects
from selfmod.history.commits import make_commit
from selfmod.history.lineage import last_forgetting
from selfmod.history.lock import exclusive
from selfmod.history.repository import Repository
from selfmod.history.rewrite import rewriting
from selfmod.history.state import other_file, require_whole
from selfmod.history.versions import History, LogEntry
from selfmod.program.records import Records
from selfmod.storage import make_folder


def fork(source: History, entry: LogEntry, path: Path) -> None:
    """Only that file's versions are copied, and none of its grants or remotes."""
    require_whole(source.repository)
    if source.content(entry.commit) is None:
        raise SelfmodError(f"The program's file is not in {entry}.")
    object_format = source.repository.git("rev-parse", "--show-object-format")
    with new_home(path, f"--object-format={object_format}") as repository:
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


def _copy_one_file(source: History, tip: str, target: Repository, name: str) -> str:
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


@contextmanager
def new_home(path: Path, *options: str) -> Iterator[Repository]:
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
            (file,) = (each for each in aside.iterdir() if each.name != ".git")
            if (folder / file.name).exists():
                raise SetupError(f"{folder / file.name} already exists. Choose another name.")
            Records(folder / file.name).clear()
            (aside / ".git").rename(folder / ".git")
            file.rename(folder / file.name)
        finally:
            shutil.rmtree(aside, ignore_errors=True)
            if is_new and not any(folder.iterdir()):
                folder.rmdir()
