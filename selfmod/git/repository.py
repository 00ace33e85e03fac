"""The repository that holds a file's versions: finding or making it, its state, and who commits."""

import getpass
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from selfmod.errors import SetupError
from selfmod.git.command import (
    GitError,
    GitKilled,
    Variables,
    damage_cure,
    git,
    git_process,
    literal,
)
from selfmod.git.lock import exclusive
from selfmod.paths import real_path
from selfmod.storage import PRIVATE_UMASK, is_exposed, make_folder, tighten_tree, write_private

_RESOLVE = "rev-parse", "--verify", "--quiet", "--end-of-options"
_ATTRIBUTES = b"* -text\n"  # keep line endings as saved
_OWNER_ONLY = "0600"
_SHARING_LINE = re.compile(r"^\s*sharedRepository\s*=?[ \t]*(\w*)", re.IGNORECASE | re.MULTILINE)
_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


@dataclass(frozen=True)
class Repository:
    """A git repository, and the means to run git in it with these environment `variables`."""

    root: Path
    git_folder: Path
    variables: Variables = field(default_factory=dict)

    @classmethod
    def find(cls, file: Path) -> "Repository | None":
        """The one that starts in the file's folder or tracks it, not one that only encloses it.

        For a folder, the one that starts in it or tracks any of its files.
        """
        folder = file if file.is_dir() else file.parent
        root = next(filter(is_root, (folder, *folder.parents)), None)
        if root is None:
            return None
        require_access(root)
        tighten_repository(root)
        is_own = root == folder and not is_home(root)
        if is_own and _is_our_folder(root / ".git"):
            return cls(root, root / ".git")
        try:
            if is_own or git(root, "ls-files", "--", literal(file.relative_to(root).as_posix())):
                return cls(root, Path(git(root, "rev-parse", "--absolute-git-dir")))
        except GitError as error:
            raise SetupError(f"git cannot read the repository around {file}: {error}") from error
        return None

    @classmethod
    def create(cls, folder: Path, *options: str) -> "Repository":
        """Make one in this folder. It is made aside and moved in, so `.git` is never half made."""
        refuse_home(folder)
        aside = folder / ".selfmod-new-repository"
        with exclusive(folder) as held:
            if not is_root(folder):  # another start may have been faster
                shutil.rmtree(aside, ignore_errors=True)
                make_folder(aside)
                try:
                    _init(aside, options, held)
                    os.rename(aside / ".git", folder / ".git")
                finally:
                    shutil.rmtree(aside, ignore_errors=True)
        require_access(folder)
        tighten_repository(folder)
        if not _is_our_folder(folder / ".git"):
            git(folder, "rev-parse", "--git-dir")  # its refusal, before anything is written there
        return cls(folder, folder / ".git")

    def git(self, *arguments: str, **options: Any) -> str:
        return git(self.root, *arguments, variables=self.variables, **options)

    def ask(self, *arguments: str) -> str:
        """git's answer to a question, or nothing if it says no with status 1."""
        try:
            return self.git(*arguments)
        except GitError as error:
            if error.means_no:
                return ""
            raise

    def process(
        self, *arguments: str, feed: bytes | None = None
    ) -> AbstractContextManager["subprocess.Popen[bytes]"]:
        return git_process(self.root, *arguments, variables=self.variables, feed=feed)

    def records(
        self, *arguments: str, end: bytes = b"\n", feed: bytes = b""
    ) -> Generator[bytes, None, None]:
        """git's output, a piece at a time."""
        with self.process(*arguments, feed=feed) as process:
            assert process.stdout
            pieces: list[bytes] = []
            while chunk := os.read(process.stdout.fileno(), 1 << 16):
                *whole, rest = chunk.split(end)
                for piece in whole:
                    yield b"".join([*pieces, piece])
                    pieces = []
                pieces.append(rest)
            if any(pieces):
                yield b"".join(pieces)

    def commit_named(self, name: str) -> str:
        """The hash for this name, or nothing. Raises GitError for a ref whose commit is lost."""
        commit = self.ask(*_RESOLVE, f"{name}^{{commit}}")
        if not commit and (name == "HEAD" or name.startswith("refs/")):
            require_unborn(self.root, self.ask, name)
        return commit

    def refs(self, *patterns: str) -> dict[str, str]:
        """The hash of each ref, except of those that only point to another ref."""
        listed = self.git("for-each-ref", "--format=%(refname) %(objectname) %(symref)", *patterns)
        return {ref: name for ref, name, *link in map(str.split, listed.splitlines()) if not link}

    def is_ancestor(self, older: str, newer: str) -> bool:
        """Whether `newer` comes from `older`. False too where either has not been fetched."""
        try:
            return self.ask("merge-base", older, newer) == older
        except GitError as error:
            if error.status and not (self.commit_named(older) and self.commit_named(newer)):
                return False
            raise

    @property
    def shared_folder(self) -> Path:
        """The folder of the branches and objects, which a linked worktree shares."""
        pointer = self.git_folder / "commondir"
        if not pointer.exists():
            return self.git_folder
        return self.git_folder / os.fsdecode(pointer.read_bytes()).removesuffix("\n")

    def git_locks(self) -> list[Path]:
        """The lock files, of the kinds that git takes for selfmod's own work."""
        patterns = "refs/**/*.lock", "reftable/*.lock", "objects/*.lock"
        shared = [lock for pattern in patterns for lock in self.shared_folder.glob(pattern)]
        return [*self.git_folder.glob("*.lock"), *shared]

    def clear_locks(self, since: Path) -> None:
        """Delete git's locks made since that file. Their git held our lock too, so it is dead."""
        with suppress(FileNotFoundError):
            moment = since.stat().st_mtime_ns
            for lock in self.git_locks():
                with suppress(FileNotFoundError):
                    if lock.stat().st_mtime_ns >= moment:
                        self._clear_lock(lock)

    def _clear_lock(self, lock: Path) -> None:
        shared = self.shared_folder
        if lock.is_relative_to(shared / "refs"):
            ref = lock.relative_to(shared).with_suffix("").as_posix()
            if _is_half_made(shared, ref):  # with no lock, its reflog would tell of a lost branch
                (shared / "logs" / ref).unlink()
        lock.unlink()

    def relative(self, file: Path) -> str:
        return file.relative_to(self.root).as_posix()

    def pathspec(self, file: Path) -> str:
        return literal(self.relative(file))


def _init(folder: Path, options: Sequence[str], lock: int) -> None:
    """Run `git init`. Not with `--shared=0600`, which also refuses a rewritten history."""
    arguments = "init", "--quiet", "--initial-branch=main", "--shared=umask", *options
    git(folder, *arguments, keep_open=[lock], umask=PRIVATE_UMASK)
    _keep_private(folder, lock)
    make_folder(folder / ".git" / "info")
    write_private(folder / ".git" / "info" / "attributes", _ATTRIBUTES)


def _keep_private(root: Path, *locks: int) -> None:
    """Have every git command, the user's too, make private files, if the disk keeps modes."""
    if not (root / ".git").stat().st_mode & PRIVATE_UMASK:
        git(root, "config", "core.sharedRepository", _OWNER_ONLY, keep_open=locks)


def is_meant_private(git_folder: Path) -> bool:
    """Whether selfmod made it, and its owner has not told git to share it.

    Every release has written these attributes, which neither `init` nor `clone` does.
    """
    try:
        if (git_folder / "info" / "attributes").read_bytes() != _ATTRIBUTES:
            return False
        settings = (git_folder / "config").read_text(errors="replace")
    except OSError:
        return False
    return set(_SHARING_LINE.findall(settings)) <= {_OWNER_ONLY}


def tighten_repository(root: Path) -> None:
    """Make private one that an earlier release made, or that has lost its modes in a copy."""
    git_folder = root / ".git"
    if is_exposed(git_folder) and is_meant_private(git_folder):
        tighten_tree(git_folder)
        with suppress(GitError, SetupError):  # the work that follows reports a git that fails
            _keep_private(root)


def require_unborn(root: Path, ask: Callable[..., str], ref: str) -> None:
    """Raises GitError if a ref that names no commit once had one. git fails alike for both."""
    branch = ask("symbolic-ref", "--quiet", "HEAD") if ref == "HEAD" else ""
    last = branch and _last_commit(root / ask("rev-parse", "--git-common-dir"), branch)
    if named := ask(*_RESOLVE, ref):  # asked last, since another process may be making it now
        if not ask(*_RESOLVE, f"{named}^{{commit}}"):
            raise GitError(
                f"{ref} in {root} names commit {named[:12]}, which is missing. {damage_cure(root)}"
            )
    elif last and ask(*_RESOLVE, f"{last}^{{commit}}"):
        restore = shlex.join(["git", "-C", str(root), "update-ref", branch, last])
        raise GitError(f"The branch {branch} is lost. `{restore}` brings it back.")


def _last_commit(git_folder: Path, branch: str) -> str:
    """The last commit that the branch had, by its reflog, or nothing."""
    entries = _reflog(git_folder, branch)
    if not entries or _is_half_made(git_folder, branch):
        return ""
    return "".join(entries[-1].split()[1:2])


def _is_half_made(git_folder: Path, ref: str) -> bool:
    """Whether git has logged the ref's first commit, and not yet renamed its lock to the ref."""
    try:
        locked = (git_folder / f"{ref}.lock").read_text(errors="replace").split()
    except FileNotFoundError:
        return False
    match _reflog(git_folder, ref):
        case [only]:
            return only.split()[1:2] == locked and "\tcommit (initial): " in only
    return False


def _reflog(git_folder: Path, ref: str) -> list[str]:
    """The ref's updates, each as its old hash, its new hash, who made it, a tab and why."""
    file = git_folder / "logs" / ref
    lines = file.read_bytes().splitlines() if file.is_file() else []
    return [line.decode(errors="replace") for line in lines]


def is_root(folder: Path) -> bool:
    """Whether a repository starts here. A damaged one counts, and an empty `.git` does not."""
    marker = folder / ".git"
    parts = "HEAD", "refs", "objects"
    return (
        os.path.isfile(marker)
        or any(os.path.exists(marker / part) for part in parts)
        or _is_closed(marker)
    )


def _is_closed(folder: Path) -> bool:
    return os.path.isdir(folder) and not os.access(folder, os.R_OK | os.X_OK)


def require_access(root: Path) -> None:
    """Refuse an unreadable repository, of which git would say only that it is none."""
    if _is_closed(root / ".git"):
        raise SetupError(
            f"You have no permission to read {root / '.git'}. "
            "Run selfmod as its owner, or have them give you access or a copy."
        )


def _is_our_folder(git_folder: Path) -> bool:
    """Whether this user owns it. Only git knows whether it will work in another user's."""
    return git_folder.is_dir() and git_folder.stat().st_uid == os.geteuid()


def is_home(folder: Path) -> bool:
    return folder == real_path(Path.home())


def refuse_home(folder: Path) -> None:
    if is_home(folder):
        raise SetupError(
            "selfmod will not make your home folder a git repository. "
            "Put the program in a folder of its own."
        )


def _git_command(repository: Repository, arguments: str) -> str:
    """The command, quoted for a message."""
    return f"`git -C {shlex.quote(str(repository.root))} {arguments}`"


def unsettled(repository: Repository) -> str:
    """Why nothing should be committed now, if so."""
    for marker, work in _UNFINISHED.items():
        if (repository.git_folder / marker).exists():
            abort = _git_command(repository, f"{work} --abort")
            return f"A git {work} is in progress. Finish it, or drop it with {abort}."
    head = repository.git_folder / "HEAD"
    if head.is_file() and not head.is_symlink() and not head.read_bytes().startswith(b"ref:"):
        return (
            "HEAD is detached, so a new version would be on no branch and could be lost. "
            f"Go back with {_git_command(repository, 'switch -')}."
        )
    return ""


def require_settled(repository: Repository) -> None:
    if problem := unsettled(repository):
        raise SetupError(f"{problem} Meanwhile, nothing was saved.")


def shallowness(repository: Repository) -> str:
    """What to tell the user if this is a shallow clone, or else nothing."""
    if not (repository.shared_folder / "shallow").exists():
        return ""
    cure = _git_command(repository, "fetch --unshallow")
    return f"This is a shallow clone, so its earlier versions are missing. Get them with {cure}."


def require_full_history(repository: Repository) -> None:
    if problem := shallowness(repository):
        raise SetupError(problem)


def other_file(repository: Repository, own: str, *commits: str) -> str:
    """A path besides `own` that these commits touch, if there is one."""
    options = "--format=", "--name-only", "-z", "-m", "--root", "--no-renames"
    log = "-c", "log.diffMerges=separate", "log", "--no-show-signature"
    with closing(repository.records(*log, *options, *commits, "--", end=b"\0")) as records:
        names = (os.fsdecode(record) for record in records)
        return next((name for name in names if name not in ("", own)), "")


def require_only_the_program(repository: Repository, path: Path, *commits: str) -> None:
    """Refuse to sync commits that touch any other file."""
    if other := other_file(repository, repository.relative(path), *commits):
        raise SetupError(
            f"The versions to be exchanged also touch {other}, and selfmod syncs only the program. "
            "Exchange those with git, or give the program a repository of its own with "
            "`selfmod new NAME --from PROGRAM`."
        )


def require_no_other_work(repository: Repository, path: Path) -> None:
    """Refuse to rewrite the history of a repository that holds more than the program.

    Rewriting changes every later hash, and drops whatever no branch reaches.
    """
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


def stand_in_identity(repository: Repository) -> tuple[str, ...]:
    """Options that give git a name, for someone who has never told it theirs."""
    if _has_identity(repository):
        return ()
    login = "selfmod"
    with suppress(KeyError, OSError):
        login = getpass.getuser()
    settings: list[str] = []
    for key, stand_in in (("user.name", login), ("user.email", f"{login}@localhost")):
        settings += ["-c", f"{key}={repository.ask('config', '--get', key) or stand_in}"]
    return tuple(settings)


def _has_identity(repository: Repository) -> bool:
    try:
        return all(repository.git("var", f"GIT_{role}_IDENT") for role in ("AUTHOR", "COMMITTER"))
    except GitKilled:
        raise
    except GitError:  # any other cause stops the commit too
        return False


def author_if_shared(repository: Repository) -> str:
    """The name that the next commit will carry, where other people may commit too."""
    settings = repository.shared_folder / "config"
    if not settings.is_file() or b'[remote "' not in settings.read_bytes():
        return ""
    identity = repository.git(*stand_in_identity(repository), "var", "GIT_AUTHOR_IDENT")
    return identity.partition(" <")[0]
