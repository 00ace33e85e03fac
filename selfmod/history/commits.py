"""Making a commit with chosen parents, which `git commit` cannot do. No branch moves here."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from selfmod.history.identity import stand_in_identity
from selfmod.history.message import CommitMessage
from selfmod.history.repository import Repository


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
