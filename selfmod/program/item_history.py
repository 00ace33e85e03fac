"""Following each fact through the versions of a program, from their files."""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from contextlib import closing
from typing import NamedTuple

from selfmod.errors import SelfmodError
from selfmod.git import objects
from selfmod.git.objects import Commit, merge_bases
from selfmod.git.versions import History, commit_of
from selfmod.program.candidate import mergeable
from selfmod.program.import_log import ImportLog, LoggedImport, Standing, with_copies
from selfmod.program.runner import Runner
from selfmod.program.subject import Loader, StoredProgram
from selfmod.source.diff.facts import diff_data, shared_ends
from selfmod.source.merge.facts import (
    Clash,
    Correction,
    MergeRules,
    Side,
    Sides,
    merge_facts,
    without,
)
from selfmod.source.merge.identity import Fact, Facts
from selfmod.source.values import Data, Value

# Copies that both change between syncs never have one version that all later ones come from.
_ROUNDS = 3  # of going further back, to where earlier branches began


class ImportedFact(NamedTuple):
    """A row as it was first imported, with its collection's name, empty, and its key if any."""

    name: str
    holder: Fact
    fact: Fact
    keys: tuple[Value, ...]


class ItemHistory:
    """Knows the facts at these `commits`, and at those between them, under the same ids.

    It is exact about the facts under the `names`, and may skip versions that change no such fact.
    """

    def __init__(
        self,
        program: StoredProgram,
        history: History,
        commits: Sequence[str],
        names: Collection[str],
    ) -> None:
        self._names = names
        self._history, self._repository = history, history.repository
        self._loader = Loader(program, None)
        self._tips = commits
        self._root = self._common_ancestor(commits)
        self._undone: dict[str, list[str]] = {}  # for each undo, the versions it goes from and to
        for _ in range(_ROUNDS):
            self._go_further_back()
        self._commits = {commit.hash: commit for commit in self._since(self._root)}
        self.imports = ImportLog(history, *commits)
        self._brought: dict[Hashable, ImportedFact] = {}  # as it was first imported
        self._facts = {self._root: Facts.of(self._data_in(self._root) or {})}
        needed = {*commits, *(end for ends in self._undone.values() for end in ends)}
        for name in self.imports.by_commit.keys() & self._commits.keys():
            needed.update([name, *self._parents(name)])
        skipped = self._amid_insertions() - needed
        for name in self._commits:
            if name not in skipped:
                self._facts[name] = self.at(name)

    def at(self, commit: str) -> Facts:
        """The facts in that version, each with the id that it has had since it was added."""
        if commit in self._facts:
            return self._facts[commit]
        data, expected = self._data_in(commit), self._expected(commit)
        if data is None:  # a version that does not load holds no facts of its own
            return expected[0]
        if len(expected) > 1:
            expected.sort(key=lambda facts: len(diff_data(facts.data, data)))
        facts = expected[0].then(data, commit)
        if commit in self.imports.by_commit:
            facts = self._with_row_ids(self.imports.by_commit[commit], expected[0], facts)
        return facts

    def for_merge(
        self, bases: Sequence[str], mine: Sequence[str], theirs: str
    ) -> tuple[Sides, Correction | None]:
        """The facts for a merge, and what it must know of imports. `mine` may be several bases."""
        bases = bases or [self._root]
        sides = self._common_to(bases), self._common_to(mine), self.at(theirs)
        # After a `forget`, a side need not come from the bases, although it has their changes.
        ends = (), mine, (theirs,), (*mine, theirs)
        return sides, self._correction(*(self.imports.standing(*bases, *tips) for tips in ends))

    def undo_correction(self, after: str, before: str, later: str) -> Correction | None:
        """What an undo must know of imports. It merges `before` into `later`, from `after`."""
        base, mine, theirs = map(self.imports.standing, (after, before, later))
        merged = (theirs - with_copies(base - mine, theirs)) | (mine - base)
        return self._correction(base, mine, theirs, merged)

    def _correction(self, *imports: Standing) -> Correction | None:
        """Keeps a row once while any import of it stands, and takes it away with the last.

        `imports` are those that stand in the base, on either side, and in the result.
        """
        base, mine, theirs, merged = (
            {key for one in standing for key in one.rows} for standing in imports
        )
        both = mine & theirs
        arrived = both - base  # as part of the base, they follow either side's change or removal
        rows = [row for key, row in self._brought.items() if key in arrived]
        staying = (base & merged) - both  # one side undid an import of them, but another stands
        going = both - merged  # each side undid one of their imports

        def corrected(sides: Sides) -> Sides:
            old, my, their = sides
            return _with_rows(rows, without(staying, old)), without(going, my), their

        return corrected if rows or staying or going else None

    def _with_row_ids(self, one: LoggedImport, before: Facts, after: Facts) -> Facts:
        """The facts after an import, its rows having the ids that they have in any other."""
        name = one.record.into
        if not (holder := after.named.get(name)):
            return after
        old = {part.id for part in before.named[name].parts} if name in before.named else set()
        parts, keys = list(holder.parts), holder.value.keys
        added = [at for at, part in enumerate(parts) if part.id not in old]
        for at, key in zip(reversed(added), reversed(one.rows), strict=False):
            parts[at] = Fact(key, parts[at].value)
        for at in added:
            if parts[at].id in one.rows:
                row = ImportedFact(
                    name, Fact(holder.id, holder.value.emptied()), parts[at], keys[at : at + 1]
                )
                self._brought.setdefault(parts[at].id, row)
        return Facts(after.named | {name: holder.holding(parts, keys)}, after.moved)

    def _common_to(self, bases: Sequence[str]) -> Facts:
        """The facts that both sides had. After syncs that crossed, that is the bases' merge."""
        if len(bases) == 1:
            return self.at(bases[0])
        earlier = merge_bases(self._repository, bases[-1], *bases[:-1])
        sides, correction = self.for_merge(earlier, bases[:-1], bases[-1])
        return merge_facts(*sides, MergeRules(lambda clash: None, correction=correction))

    def _expected(self, commit: str) -> list[Facts]:
        """The facts that the commit may have started from.

        A sync or an undo is made again, which tells which of several equal facts it meant.
        """
        parents = self._parents(commit)
        while len(parents) == 1 and parents[0] not in self._facts:
            parents = self._parents(parents[0])
        facts = self._facts[parents[0]]
        if len(parents) > 1:
            bases = merge_bases(self._repository, *parents[:2])
            return _possible_merges(*self.for_merge(bases, parents[:1], parents[1]), apart=True)
        ends = self._undone.get(commit, [])
        match [self._facts.get(end) for end in ends]:
            case [Facts() as after, Facts() as before]:
                correction = self.undo_correction(ends[0], ends[1], parents[0])
                return _possible_merges((after, before, facts), correction, apart=False)
            case [Facts() as restored]:
                return [restored]
        return [facts]

    def _data_in(self, commit: str) -> Data | None:
        self._loader.runner.get_ready()
        try:
            return mergeable(self._loader.load(self._history.content(commit), commit))
        except SelfmodError:
            return None

    def _parents(self, commit: str) -> list[str]:
        parents = self._commits[commit].parents if commit in self._commits else ()
        known = [name for name in parents if name in self._commits or name == self._root]
        return known or [self._root]

    def _since(self, root: str) -> list[Commit]:
        # Two copies that were started apart, from one seed, have a root each.
        are_related = all(self._repository.is_ancestor(root, tip) for tip in self._tips)
        only = ["--ancestry-path"] if are_related else []
        return objects.commits(self._repository, *only, *self._tips, f"^{root}")

    def _common_ancestor(self, commits: Sequence[str]) -> str:
        return self._repository.ask("merge-base", "--octopus", *commits) or commits[0]

    def _go_further_back(self) -> None:
        """Move the root to before what the later versions branch off from, undo or restore."""
        commits = objects.commits(self._repository, *self._tips, f"^{self._root}")
        earlier = {name for commit in commits for name in commit.parents}
        earlier -= {commit.hash for commit in commits}
        for commit in (commit for commit in commits if commit.hash not in self._undone):
            undoes, restores = commit.message.undoes, commit.message.restores
            if target := commit_of(self._repository, undoes or restores, commit.hash):
                before = [self._repository.commit_named(f"{target}^")] if undoes else []
                self._undone[commit.hash] = [target, *before]
                earlier.update(filter(None, self._undone[commit.hash]))
        self._root = self._common_ancestor([self._root, *earlier])

    def _amid_insertions(self) -> set[str]:
        """Versions that only add lines, as the next does too. Loading them would tell nothing."""
        children = Counter(name for commit in self._commits.values() for name in commit.parents)
        inserting = {}
        previous, old = "", b""
        with closing(self._history.blobs(list(self._commits))) as blobs:
            for commit, new in zip(self._commits.values(), blobs, strict=True):
                is_plain = commit.parents == (previous,) and commit.hash not in self._undone
                if is_plain and (
                    _adds_lines(old, new) or _adds_lines(*map(self._part, (old, new)))
                ):
                    inserting[commit.hash] = previous
                previous, old = commit.hash, new
        return {name for name in inserting.values() if name in inserting and children[name] == 1}

    def _part(self, content: bytes) -> bytes:
        """The statements of the `names`, or nothing if one is missing."""
        sources = _sources(self._loader.runner, content)
        is_whole = all(name in sources for name in self._names)
        return "\n".join(sources[name] for name in self._names).encode() if is_whole else b""


def contested_names(runner: Runner, history: History, *sides: list[Commit]) -> set[str]:
    """The names that versions of every side changed, and those that changed along with them."""
    touched = []
    for commits in sides:
        ends = [name for commit in commits for name in (commit.hash, *commit.parents[:1])]
        with closing(history.blobs(ends := list(dict.fromkeys(ends)))) as blobs:
            marks = {
                end: {(name, hash(text)) for name, text in _sources(runner, blob).items()}
                for end, blob in zip(ends, blobs, strict=True)
            }
        steps = (
            marks[commit.hash] ^ marks[commit.parents[0]] for commit in commits if commit.parents
        )
        touched.append([{name for name, _ in step} for step in steps])
    shared = set.intersection(*(set().union(*steps) for steps in touched))
    return shared.union(*(names for steps in touched for names in steps if names & shared))


def _sources(runner: Runner, content: bytes) -> dict[str, str]:
    """Each name's data as it is written. No code runs for this."""
    try:
        version = runner.sketch(content)
    except SelfmodError:
        return {}
    outline, blocks = version.outline, (block for block in version.blocks if block.value)
    written = {name: outline.source(statement) for name, statement in outline.data.items()}
    return written | {block.name: block.source for block in blocks}


def _possible_merges(sides: Sides, correction: Correction | None, apart: bool) -> list[Facts]:
    """The merge for each way of settling its clashes: only the file tells which was taken."""
    clashes = []

    def keep(clash: Clash) -> Side:
        clashes.append(clash)
        return "both" if clash.both else "mine" if clash.theirs is None else "theirs"

    kept = merge_facts(*sides, MergeRules(keep, apart=apart, correction=correction))
    one_sided = (
        MergeRules(lambda clash: "mine", correction=correction),
        MergeRules(lambda clash: "theirs", correction=correction),
    )
    return [kept, *(merge_facts(*sides, terms) for terms in one_sided if clashes)]


def _with_rows(rows: list[ImportedFact], facts: Facts) -> Facts:
    """The facts with these rows at the ends of their collections."""
    named = dict(facts.named)
    for name in {row.name for row in rows}:
        own = [row for row in rows if row.name == name]
        holder = named.get(name, own[0].holder)
        if holder.value.kind == own[0].holder.value.kind:
            keys = (*holder.value.keys, *(key for row in own for key in row.keys))
            named[name] = holder.holding([*holder.parts, *(row.fact for row in own)], keys)
    return Facts(named, facts.moved)


def _adds_lines(old: bytes, new: bytes) -> bool:
    before, after = old.splitlines(), new.splitlines()
    return bool(old) and sum(shared_ends(before, after)) == len(before)
