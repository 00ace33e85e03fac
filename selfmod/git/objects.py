"""git's objects: reading and making commits, and how two histories are related."""

import hashlib
import tempfile
from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

from selfmod.git.command import GitError, damage_cure
from selfmod.git.message import CommitMessage
from selfmod.git.repository import Repository, stand_in_identity

# PART: git's objects as it stores them.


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


# PART: Making a commit with chosen parents, which `git commit` cannot do. No branch moves here.


def make_commit(
    repository: Repository,
    parents: Sequence[str],
    message: CommitMessage,
    file: tuple[Path, bytes] | None = None,
) -> str:
    """It holds what its first parent does, but for `file`."""
    tree = _tree(repository, parents[0], *file) if file else f"{parents[0]}^{{tree}}"
    signs = repository.ask("config", "--bool", "commit.gpgSign") == "true"
    return repository.git(
        *("-c", "i18n.commitEncoding=UTF-8", *stand_in_identity(repository)),
        *("commit-tree", tree, *["-S"] * signs),
        *(part for parent in parents for part in ("-p", parent)),
        feed=message.text().encode(),
    )


def _tree(repository: Repository, parent: str, path: Path, content: bytes) -> str:
    relative = repository.relative(path)
    blob = repository.git("hash-object", "-w", "--stdin", f"--path={relative}", feed=content)
    mode = "100755" if path.stat().st_mode & 0o100 else "100644"
    with tempfile.TemporaryDirectory(prefix="selfmod-") as folder:
        variables = {**repository.variables, "GIT_INDEX_FILE": f"{folder}/index"}
        aside = replace(repository, variables=variables)
        aside.git("read-tree", parent)
        aside.git("update-index", "--add", "--cacheinfo", mode, blob, relative)
        return aside.git("write-tree")


# PART: How two histories are related, when either may have been rewritten.


@dataclass(frozen=True)
class Branch:
    """The commits that only one of the two histories has, oldest first."""

    commits: list[Commit]

    @cached_property
    def by_id(self) -> dict[str, Commit]:
        """A commit made by hand has no id, so its author and time stand for one."""
        seen: Counter[bytes] = Counter()
        found = {}
        for each in self.commits:
            seen[each.author] += not each.message.id
            stand_in = hashlib.sha256(b"%s %d" % (each.author, seen[each.author])).hexdigest()[:12]
            if each.message.kind != "forget":
                found[each.message.id or stand_in] = each
        return found

    @cached_property
    def known(self) -> set[str]:
        """The ids of the versions that it has, or has absorbed."""
        return {*self.by_id, *(name for each in self.commits for name in each.message.absorbs)}

    @property
    def forgettings(self) -> set[str]:
        return {each.message.id for each in self.commits if each.message.kind == "forget"}

    def latest_shared_with(self, other: "Branch") -> list[str]:
        """Its last commits that the other has too, under another hash."""
        shared = [commit for name, commit in self.by_id.items() if name in other.known]
        earlier = {parent for each in shared for parent in each.parents}
        return [each.hash for each in shared if each.hash not in earlier]


def branches(repository: Repository, mine: str, theirs: str) -> tuple[Branch, Branch]:
    return Branch(commits(repository, mine, f"^{theirs}")), Branch(
        commits(repository, theirs, f"^{mine}")
    )


def last_forgetting(repository: Repository, *selection: str) -> str:
    return repository.git("rev-list", "-1", "--grep=^Selfmod-Kind: forget$", *selection, "--")


def brings_back_rewritten(repository: Repository, head: str, arriving: Branch) -> bool:
    """Whether any of its versions is one that a `forget` has replaced."""
    forgetting = last_forgetting(repository, head)
    replaced = (
        {each.message.id for each in commits(repository, forgetting)} if forgetting else set()
    )
    return not replaced.isdisjoint(arriving.by_id)


def merge_bases(repository: Repository, one: str, *others: str) -> list[str]:
    return repository.ask("merge-base", "--all", one, *others).split()
