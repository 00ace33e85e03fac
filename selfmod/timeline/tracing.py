"""Following each fact through the versions of a program, from their files."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing

from selfmod.errors import SelfmodError
from selfmod.history import objects
from selfmod.history.objects import Commit
from selfmod.history.versions import History, commit_of
from selfmod.program.merging import mergeable
from selfmod.program.subject import Program
from selfmod.source.align import shared_ends
from selfmod.source.identity import Facts
from selfmod.source.merge import Terms, merge_facts
from selfmod.timeline.ground import merge_bases
from selfmod.timeline.loading import Loader

# Copies that both change between syncs never have one version that all later ones come from.
_ROUNDS = 3  # of going further back, to where earlier branches began


class Tracer:
    """Knows the facts at these `commits`, and at those between them, under the same ids."""

    def __init__(self, program: Program, history: History, commits: Sequence[str]) -> None:
        self._history, self._repository = history, history.repository
        self._loader = Loader(program, None)
        self._tips = commits
        self._root = self._common_ancestor(commits)
        self._undone: dict[
            str, list[str]
        ] = {}  # for an undo: the versions that it goes from and to
        for _ in range(_ROUNDS):
            self._root = self._common_ancestor([self._root, *self._leaned_on()])
        self._commits = {commit.hash: commit for commit in self._since(self._root)}
        self._facts = {self._root: self._with_file(Facts({}), self._root)}
        needed = {*commits, *(end for ends in self._undone.values() for end in ends)}
        skipped = self._amid_insertions() - needed
        for name in self._commits:
            if name not in skipped:
                self._facts[name] = self.at(name)

    def at(self, commit: str) -> Facts:
        if commit in self._facts:
            return self._facts[commit]
        return self._with_file(self._expected(commit), commit)

    def common_to(self, bases: Sequence[str]) -> Facts:
        """After syncs that crossed there are several bases, and what both had is their merge."""
        if len(bases) == 1:
            return self.at(bases[0])
        earlier = merge_bases(self._repository, bases[-1], *bases[:-1]) or [self._root]
        sides = self.common_to(earlier), self.common_to(bases[:-1]), self.at(bases[-1])
        return merge_facts(*sides, Terms(lambda clash: None))

    def _expected(self, commit: str) -> Facts:
        """A sync or an undo is made again, which tells which of several equal facts it meant."""
        parents = self._parents(commit)
        while len(parents) == 1 and parents[0] not in self._facts:
            parents = self._parents(parents[0])
        facts = self._facts[parents[0]]
        ends = [self._facts.get(end) for end in self._undone.get(commit, ())]
        if len(parents) > 1:
            bases = merge_bases(self._repository, *parents[:2]) or [self._root]
            ends = [self.common_to(bases), self._facts[parents[1]]]
        match ends:
            case [Facts() as base, Facts() as other]:
                return merge_facts(base, other, facts, Terms(lambda clash: "theirs"))
            case [Facts() as restored]:
                return restored
        return facts

    def _with_file(self, facts: Facts, commit: str) -> Facts:
        """A version that does not load holds no facts of its own."""
        try:
            version = self._loader.load(self._history.content(commit), commit)
        except SelfmodError:
            return facts
        return facts.then(mergeable(version), commit)

    def _parents(self, commit: str) -> list[str]:
        parents = self._commits[commit].parents if commit in self._commits else ()
        known = [name for name in parents if name in self._commits or name == self._root]
        return known or [self._root]

    def _since(self, root: str) -> list[Commit]:
        return objects.commits(self._repository, "--ancestry-path", *self._tips, f"^{root}")

    def _common_ancestor(self, commits: Sequence[str]) -> str:
        return self._repository.ask("merge-base", "--octopus", *commits) or commits[0]

    def _leaned_on(self) -> Iterator[str]:
        """The earlier versions that the later ones branch off from, take back or restore."""
        commits = objects.commits(self._repository, *self._tips, f"^{self._root}")
        inside = {commit.hash for commit in commits}
        for commit in commits:
            yield from set(commit.parents) - inside
            undoes, restores = commit.message.undoes, commit.message.restores
            if target := commit_of(self._repository, undoes or restores, commit.hash):
                before = [self._repository.commit_named(f"{target}^")] if undoes else []
                self._undone[commit.hash] = [target, *before]
                yield from filter(None, self._undone[commit.hash])

    def _amid_insertions(self) -> set[str]:
        """Versions that only add lines, as the next does too. Loading them would tell nothing."""
        children = Counter(name for commit in self._commits.values() for name in commit.parents)
        inserting = {}
        previous, old = "", list[bytes]()
        with closing(self._history.blobs(list(self._commits))) as blobs:
            for commit, content in zip(self._commits.values(), blobs, strict=True):
                new = content.splitlines()
                is_plain = commit.parents == (previous,) and commit.hash not in self._undone
                if is_plain and old and sum(shared_ends(old, new)) == len(old):
                    inserting[commit.hash] = previous
                previous, old = commit.hash, new
        return {name for name in inserting.values() if name in inserting and children[name] == 1}
