"""The first sync on a computer that does not have the program yet."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from selfmod.errors import SelfmodError, Unusable
from selfmod.history.remote import Remote
from selfmod.history.state import require_only_the_program
from selfmod.history.versions import History
from selfmod.program.runner import read_source
from selfmod.source.codediff import diff_code
from selfmod.source.guard import needed_kinds
from selfmod.source.outline import Outline
from selfmod.source.summary import Difference
from selfmod.timeline.fork import new_home
from selfmod.turn.proposal import Proposal


class _Declined(Exception):
    pass


def first_copy(path: Path, written: str, approves: Callable[[Proposal], bool]) -> bool:
    """None of its code runs until it is approved."""
    try:
        with new_home(path) as repository:
            remote, file = Remote.choose(repository, written), repository.root / path.name
            ref, tip = remote.tip()
            if not tip:
                raise SelfmodError(f"There is no program at {path}, and none at {remote}.")
            with remote.fetched(ref) as wider:
                content = History(wider, file).content(tip)
                if content is None:
                    raise SelfmodError(f"{remote} has no file named {path.name}.")
                require_only_the_program(wider, file, tip)
                if not approves(replace(_arrival(content, remote), remote=remote.name)):
                    raise _Declined
                remote.admit(wider, tip)
            repository.git("symbolic-ref", "HEAD", ref)
            repository.git("reset", "--quiet", "--hard", tip)
            remote.met(tip, ref)
    except _Declined:
        return False
    return True


def _arrival(content: bytes, remote: Remote) -> Proposal:
    try:
        outline = read_source(content)[1]
    except Unusable as error:
        raise SelfmodError(f"The version at {remote} cannot be used. {error}") from error
    difference = Difference([], diff_code(Outline(""), outline))
    return Proposal(
        f"Sync with {remote}",
        b"",
        content,
        (*(f"+ data {name}" for name in outline.data), *difference.lines()),
        difference.new_code,
        frozenset(needed_kinds(difference, [], has_grants=True)),
    )
