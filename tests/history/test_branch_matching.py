"""Telling the same version on two sides of a sync, after its hash has changed."""

from selfmod.git.message import CommitMessage
from selfmod.git.objects import Commit
from selfmod.history.merge_base import Branch


def branch(side, *texts):
    """A line of commits, named `side` and a number from 1."""
    return Branch(
        [
            Commit(f"{side}{number}", (f"{side}{number - 1}",), b"Ann <a@b> 1 +0000", b"", text)
            for number, text in enumerate(texts, 1)
        ]
    )


def version(identifier, kind="turn", **fields):
    return CommitMessage(kind, "a request", id=identifier, **fields).text()


def test_the_latest_shared_version_is_found_by_its_id():
    mine = branch("m", version("a"), version("b"), version("c"))
    theirs = branch("t", version("a"), version("b"), version("f", "forget"), version("d"))
    assert (mine.latest_shared_with(theirs), theirs.latest_shared_with(mine)) == (["m2"], ["t2"])
    assert (mine.forgettings, theirs.forgettings) == (set(), {"f"})
    assert theirs.known == {"a", "b", "d"}


def test_a_version_that_was_absorbed_counts_as_shared():
    mine = branch("m", version("a"), version("b"))
    theirs = branch("t", version("s", "sync", absorbs=("a", "b")))
    assert (mine.latest_shared_with(theirs), theirs.latest_shared_with(mine)) == (["m2"], [])


def test_commits_made_by_hand_in_one_second_are_matched_in_order():
    mine, theirs = branch("m", "one", "two", "three"), branch("t", "[forgotten]", "two")
    assert mine.latest_shared_with(theirs) == ["m2"]
