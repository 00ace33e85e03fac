"""Making git drop everything that no branch or tag reaches."""

import shutil
from collections.abc import Sequence

from selfmod.history.repository import Repository

QUARANTINE = "selfmod-incoming"
_LEFTOVERS = (
    "ORIG_HEAD FETCH_HEAD AUTO_MERGE REBASE_HEAD *_EDITMSG *_MSG fast_import_crash_* gc.log "
    f"rr-cache lost-found {QUARANTINE} objects/info/commit-graph* objects/pack/multi-pack-index*"
)


def purge(repository: Repository, keep_open: Sequence[int]) -> None:
    """Safe to stop at any point, and to run again."""
    for path in [path for each in _LEFTOVERS.split() for path in repository.git_folder.glob(each)]:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    for command in (
        "update-index --clear-resolve-undo",
        "reflog expire --expire=now --expire-unreachable=now --all",
        "repack -a -d -l -q",
        "prune --expire=now",
    ):
        repository.git(*command.split(), keep_open=keep_open)
