"""States of a repository in which some work would be unsafe."""

import os
import shlex
from contextlib import closing
from pathlib import Path

from selfmod.errors import SetupError
from selfmod.history.repository import Repository

_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


def git_command(repository: Repository, arguments: str) -> str:
    """For a message."""
    return f"`git -C {shlex.quote(str(repository.root))} {arguments}`"


def unsettled(repository: Repository) -> str:
    """Why nothing should be committed now, if so."""
    for marker, work in _UNFINISHED.items():
        if (repository.git_folder / marker).exists():
            abort = git_command(repository, f"{work} --abort")
            return f"A git {work} is in progress. Finish it, or drop it with {abort}."
    head = repository.git_folder / "HEAD"
    if head.is_file() and not head.is_symlink() and not head.read_bytes().startswith(b"ref:"):
        return (
            "HEAD is detached, so a new version would be on no branch and could be lost. "
            f"Go back with {git_command(repository, 'switch -')}."
        )
    return ""


def require_settled(repository: Repository) -> None:
    if problem := unsettled(repository):
        raise SetupError(f"{problem} Meanwhile, nothing was saved.")


def shallowness(repository: Repository) -> str:
    if not (repository.shared_folder / "shallow").exists():
        return ""
    cure = git_command(repository, "fetch --unshallow")
    return f"This is a shallow clone, so its earlier versions are missing. Get them with {cure}."


def require_whole(repository: Repository) -> None:
    if problem := shallowness(repository):
        raise SetupError(problem)


def other_file(repository: Repository, own: str, *commits: str) -> str:
    """A path besides `own` that these commits touch, if there is one."""
    options = (
        "--format=",
        "--name-only",
        "-z",
        "-m",
        "--root",
        "--no-renames",
        "--no-show-signature",
    )
    arguments = "-c", "log.diffMerges=separate", "log", *options, *commits, "--"
    with closing(repository.records(*arguments, end=b"\0")) as records:
        names = (os.fsdecode(record) for record in records)
        return next((name for name in names if name not in ("", own)), "")


def require_only_the_program(repository: Repository, path: Path, *commits: str) -> None:
    if other := other_file(repository, repository.relative(path), *commits):
        raise SetupError(
            f"The versions to be exchanged also touch {other}, and selfmod syncs only the program. "
            "Exchange those with git, or give the program a repository of its own with "
            "`selfmod new NAME --from PROGRAM`."
        )


def require_no_other_work(repository: Repository, path: Path) -> None:
    """Rewriting history changes every later hash, and drops whatever no branch reaches."""
    if found := _other_work(repository, repository.relative(path)):
        raise SetupError(
            f"{repository.root} holds other work ({found}), and selfmod will not rewrite its "
            "history. Give the program a repository of its own with `selfmod new NAME --from "
            "PROGRAM`, and forget it there. The old repository will still have it."
        )


def _other_work(repository: Repository, own: str) -> str:
    if repository.commit_named("refs/stash"):
        return "a stash"
    if repository.git("worktree", "list", "--porcelain").count("\nHEAD ") > 1:
        return "another worktree"
    kinds = repository.git("for-each-ref", "--format=%(objecttype) %(*objecttype)").splitlines()
    if any(kind.split()[-1] != "commit" for kind in kinds):
        return "a tag of something other than a commit"
    staged = (name for name in repository.git("ls-files", "-z").split("\0") if name != own)
    return next(staged, "") or other_file(repository, own, "--all")
