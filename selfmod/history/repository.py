"""Finding or making the repository that holds a file's versions."""

import errno
import os
import tempfile
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from selfmod.errors import SetupError
from selfmod.history.git import GitError, git, literal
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
        folder = file.parent
        if not _is_home(folder) and (folder / ".git" / "HEAD").is_file():
            return cls(folder, folder / ".git")
        if not any((each / ".git").exists() for each in file.parents):
            return None
        try:
            found = git(folder, "rev-parse", "--show-toplevel", "--absolute-git-dir")
            tracked = git(folder, "ls-files", "--", literal(file.name))
        except GitError as error:
            raise SetupError(f"git cannot read the repository around {file}: {error}") from error
        root, git_folder = map(Path, found.split("\n"))
        return cls(root, git_folder) if tracked or (root == folder and not _is_home(root)) else None

    @classmethod
    def create(cls, folder: Path) -> "Repository":
        """It is made aside and moved in, so an interruption leaves no half-made `.git`."""
        refuse_home(folder)
        with tempfile.TemporaryDirectory(prefix=".selfmod-", dir=folder) as aside:
            git(Path(aside), "init", "--quiet", "--initial-branch=main")
            made = Path(aside, ".git")
            (made / "info").mkdir(exist_ok=True)
            (made / "info" / "attributes").write_text("* -text\n")  # keep line endings as saved
            try:
                os.rename(made, folder / ".git")
            except OSError as error:
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):  # another start was faster
                    raise
        return cls(folder, folder / ".git")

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


def _is_home(folder: Path) -> bool:
    return folder == Path.home().resolve()


def refuse_home(folder: Path) -> None:
    if _is_home(folder):
        raise SetupError(
            "selfmod will not make your home folder a git repository. "
            "Put the program in a folder of its own."
        )
