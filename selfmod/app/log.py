"""Reading a history: `log`, `show` and `replay`.

None of the program runs, so it need not even compile. Imports stay light, for a quick `log`.
"""

from collections.abc import Generator, Iterable
from contextlib import closing
from pathlib import Path

from selfmod.errors import SelfmodError, SetupError
from selfmod.git.command import require_git
from selfmod.git.repository import Repository, shallowness, unsettled
from selfmod.git.tracked_file import TrackedFile
from selfmod.git.versions import History, LogEntry
from selfmod.storage import private_opener

# A version, those of its changes that mention the fact if one was looked for, and in a folder of
# agents the name of its agent.
Logged = tuple[LogEntry, list[str] | None, str]


class NoVersions(SetupError):
    """The program or folder is not in a repository yet."""


def open_history(path: Path) -> History:
    """The history of a program or a folder, once any interrupted save is finished."""
    require_git()
    repository = Repository.find(path)
    if repository is None:
        raise NoVersions(f"{path} has no versions yet. Its first chat starts its history.")
    if not path.is_dir():
        TrackedFile(repository, path).finish_interrupted()
    return History(repository, path)


def history_warnings(history: History) -> list[str]:
    """Why the history may mislead: a shallow clone, or a merge or rebase that is under way."""
    return list(filter(None, (shallowness(history.repository), unsettled(history.repository))))


def log(history: History, fact: str | None = None) -> Generator[Logged, None, None]:
    """The versions, newest first: all of them, or those that mention the `fact`."""
    if fact is None:
        return ((entry, None, "") for entry in history.entries())
    if not fact.strip():
        raise SetupError("Give --fact some text to look for.")
    from selfmod.history.log import mentioning, mentions

    found = mentioning(history, fact) if _is_of_folder(history) else mentions(history, fact)
    return ((entry, changes, "") for entry, changes in found)


def write_page(history: History, name: str, file: Path) -> None:
    """Write a program's history as one web page, with `name` as its title."""
    from selfmod.history.page import page

    if file.is_file() and file.suffix.lower() not in (".html", ".htm") and file.stat().st_size:
        raise SetupError(f"{file} exists and is no web page. Choose another name.")
    pieces = page(history, name)
    head = next(pieces)  # which may fail, before the file is touched
    with open(file, "w", encoding="utf-8", opener=private_opener) as stream:
        stream.write(head)
        stream.writelines(pieces)


def diff(history: History, entry: LogEntry) -> Iterable[str]:
    """What a version changed, as the lines of a unified diff."""
    if _is_of_folder(history):
        from selfmod.history.log import patch

        return patch(history, entry)
    from selfmod.source.diff.summary import unified
    from selfmod.source.syntax.encoding import readable

    return unified(readable(history.content_before(entry)), readable(history.content(entry.commit)))


def file_at(history: History, entry: LogEntry) -> bytes:
    """A program's file as it was in that version."""
    if _is_of_folder(history):
        raise SetupError(f"--file is for a program. For a folder: git show {entry.commit[:7]}:PATH")
    content = history.content(entry.commit)
    if content is None:
        raise SelfmodError(f"The program's file is not in {entry}.")
    return content


def growth(history: History, first: LogEntry) -> Generator[tuple[LogEntry, int], None, None]:
    """Each version from `first` on, with its size in bytes."""
    with closing(history.entries(oldest_first=True)) as entries:
        yield from history.with_sizes(entry for entry in entries if entry.number >= first.number)


def _is_of_folder(history: History) -> bool:
    return (history.repository.root / history.relative).is_dir()
