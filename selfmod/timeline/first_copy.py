"""The first sync on a computer that does not have the program yet."""

import shutil
from collections.abc import Callable
from pathlib import Path

from selfmod.errors import BadReply, SelfmodError
from selfmod.history.remote import Remote
from selfmod.history.repository import Repository
from selfmod.history.state import require_only_the_program
from selfmod.history.versions import History
from selfmod.languages import SUFFIXES
from selfmod.program.other_languages import runner_for
from selfmod.source.codediff import TextChange
from selfmod.timeline.fork import new_home
from selfmod.turn.changes import ChangeSet
from selfmod.turn.proposal import Origin, Proposal

_SHA256_DIGITS = 64


class _Declined(Exception):
    pass


def first_copy(path: Path, written: str, approves: Callable[[Proposal], bool]) -> Path | None:
    """It keeps the suffix that it has there. None of its code runs until it is approved."""
    try:
        with new_home(path) as repository:
            remote = Remote.choose(repository, written)
            ref, tip = remote.tip()
            if not tip:
                raise SelfmodError(f"There is no program at {path}, and none at {remote}.")
            if len(tip) == _SHA256_DIGITS:
                shutil.rmtree(repository.git_folder)
                Repository.create(repository.root, "--object-format=sha256")
            with remote.fetched(ref) as wider:
                file, content = _program_in(wider, tip, path, remote)
                require_only_the_program(wider, file, tip)
                if not approves(_arrival(file, content, remote)):
                    raise _Declined
                remote.admit(wider, tip)
            repository.git("symbolic-ref", "HEAD", ref)
            repository.git("reset", "--quiet", "--hard", tip)
            remote.met(tip, ref)
    except _Declined:
        return None
    return path.with_name(file.name)


def _program_in(wider: Repository, tip: str, path: Path, remote: Remote) -> tuple[Path, bytes]:
    for suffix in (path.suffix, *SUFFIXES):
        file = wider.root / path.with_suffix(suffix).name
        if (content := History(wider, file).content(tip)) is not None:
            return file, content
    raise SelfmodError(f"{remote} has no file named {path.name}.")


def _arrival(file: Path, content: bytes, remote: Remote) -> Proposal:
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
