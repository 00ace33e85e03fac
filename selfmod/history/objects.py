"""git's objects as it stores them."""

from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from selfmod.history.git import GitError, damage_cure
from selfmod.history.message import CommitMessage
from selfmod.history.repository import Repository


@dataclass(frozen=True)
class Commit:
    """`author` and `committer` are each a name, an address and a time."""

    hash: str
    parents: tuple[str, ...]
    author: bytes
    committer: bytes
    text: str

    @cached_property
    def message(self) -> CommitMessage:
        return CommitMessage.parse(self.text)


def contents(repository: Repository, names: Iterable[str] | None) -> Generator[bytes, None, None]:
    """Of these objects in turn, or of every object that the repository has."""
    feed = "".join(f"{name}\n" for name in names or ()).encode()
    options = ["--batch-all-objects", "--unordered"] if names is None else []
    with repository.process("cat-file", "--batch", "--buffer", *options, feed=feed) as process:
        assert process.stdout
        while header := process.stdout.readline().split():
            if not header[-1].isdigit():
                name, cure = header[0].decode(), damage_cure(repository.root)
                raise GitError(f"The repository is damaged: {name} is missing. {cure}")
            yield process.stdout.read(int(header[-1]) + 1)[:-1]


def commits(repository: Repository, *selection: str) -> list[Commit]:
    """Parents before their children. `selection` is as for `git rev-list`."""
    listed = repository.git("rev-list", "--parents", "--date-order", "--reverse", *selection)
    families = [line.split() for line in listed.splitlines()]
    with closing(contents(repository, (family[0] for family in families))) as raw:
        return [_read(family, body) for family, body in zip(families, raw, strict=True)]


def _read(family: list[str], raw: bytes) -> Commit:
    head, _, body = raw.partition(b"\n\n")
    fields = dict(line.partition(b" ")[::2] for line in head.split(b"\n"))
    try:
        text = body.decode(fields.get(b"encoding", b"utf-8").decode(), "surrogateescape")
    except (LookupError, UnicodeError):
        text = body.decode(errors="surrogateescape")
    return Commit(family[0], tuple(family[1:]), fields[b"author"], fields[b"committer"], text)


def files(
    repository: Repository, pathspec: str, listed: list[Commit]
) -> dict[str, tuple[str, str]]:
    """For each commit that has the file: its mode and its blob. Parents must be listed first."""
    feed = "".join(f"{' '.join(chain([each.hash], each.parents[:1]))}\n" for each in listed)
    options = "--stdin", "-r", "--root", "--no-renames", "--no-abbrev"
    changed: dict[str, tuple[str, str]] = {}
    commit = ""
    for line in repository.git("diff-tree", *options, "--", pathspec, feed=feed.encode()).split(
        "\n"
    ):
        if line.startswith(":"):
            _, mode, _, blob, _ = line.split(" ", 4)
            changed[commit] = mode, blob
        else:
            commit = line
    found: dict[str, tuple[str, str]] = {}
    for each in listed:
        file = changed.get(each.hash) or (found.get(each.parents[0]) if each.parents else None)
        if file and int(file[0]):
            found[each.hash] = file
    return found
