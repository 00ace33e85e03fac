"""Finding or making the repository that holds a file's versions."""

import os
import shutil
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from selfmod.errors import SetupError
from selfmod.history.git import GitError, git, literal
from selfmod.history.lock import exclusive
from selfmod.history.message import without_trailers


@dataclass(frozen=True)
class Entry:
    commit: str
    time: datetime
    subject: str
    body: str


@dataclass(frozen=True)
class Repository:
    root: Path
    git_folder: Path

    @classmethod
    def find(cls, file: Path) -> "Repository | None":
        """The one that starts in the file's folder or tracks it, not one that only encloses it."""
        root = next(filter(_is_root, file.parents), None)
        if root is None:
            return None
        is_own = root == file.parent and not _is_home(root)
        if is_own and (root / ".git").is_dir():
            return cls(root, root / ".git")
        try:
            if is_own or git(root, "ls-files", "--", literal(file.relative_to(root).as_posix())):
                return cls(root, Path(git(root, "rev-parse", "--absolute-git-dir")))
        except GitError as error:
            raise SetupError(f"git cannot read the repository around {file}: {error}") from error
        return None

    @classmethod
    def create(cls, folder: Path) -> "Repository":
        """It is made aside and moved in, so an interruption leaves no half-made `.git`."""
        refuse_home(folder)
        aside = folder / ".selfmod-new-repository"
        with exclusive(folder) as held:
            if not _is_root(folder):  # another start may have been faster
                shutil.rmtree(aside, ignore_errors=True)
                aside.mkdir()
                try:
                    git(aside, "init", "--quiet", "--initial-branch=main", keep_open=[held])
                    info = aside / ".git" / "info"
                    info.mkdir(exist_ok=True)
                    (info / "attributes").write_text("* -text\n")  # keep line endings as saved
                    os.rename(aside / ".git", folder / ".git")
                finally:
                    shutil.rmtree(aside, ignore_errors=True)
        return cls(folder, folder / ".git")

    def git_locks(self) -> list[Path]:
        """Those that a commit takes. A linked worktree shares its branches and objects."""
        shared, pointer = self.git_folder, self.git_folder / "commondir"
        if pointer.exists():
            shared /= os.fsdecode(pointer.read_bytes()).removesuffix("\n")
        return [
            *self.git_folder.glob("*.lock"),
            *shared.glob("refs/heads/**/*.lock"),
            *shared.glob("reftable/*.lock"),
            *shared.glob("objects/*.lock"),
        ]

    def pathspec(self, file: Path) -> str:
        return literal(file.relative_to(self.root).as_posix())

    def log(self, file: Path, most: int = -1) -> list[Entry]:
        """Newest first."""
        try:
            git(self.root, "rev-parse", "--verify", "--quiet", "HEAD")
        except GitError:
            return []
        options = (
            f"--max-count={most}",
            "-z",
            "--no-show-signature",
            "--encoding=UTF-8",
            "--format=%H%n%at%n%B",
        )
        entries = []
        for record in git(self.root, "log", *options, "--", self.pathspec(file)).split("\0"):
            if record:
                commit, seconds, subject, body = f"{record}\n".split("\n", 3)
                time = datetime.fromtimestamp(int(seconds)).astimezone()
                entries.append(Entry(commit, time, subject, without_trailers(body.strip())))
        return entries


def _is_root(folder: Path) -> bool:
    """A damaged repository counts, and an empty `.git` does not."""
    marker = folder / ".git"
    return os.path.isfile(marker) or any(os.path.exists(marker / each) for each in ("HEAD", "refs"))


def _is_home(folder: Path) -> bool:
    return folder == Path.home().resolve()


def refuse_home(folder: Path) -> None:
    if _is_home(folder):
        raise SetupError(
            "selfmod will not make your home folder a git repository. "
            "Put the program in a folder of its own."
        )
