"""Who a commit is by."""

import getpass
from contextlib import suppress

from selfmod.history.git import GitError, GitKilled
from selfmod.history.repository import Repository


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
