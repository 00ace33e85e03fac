"""Another copy of the repository, reached through git."""

import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from urllib.parse import unquote, urlsplit

from selfmod.errors import SelfmodError, SetupError
from selfmod.git.command import GitError, git, transfer
from selfmod.git.objects import QUARANTINE
from selfmod.git.repository import Repository
from selfmod.storage import make_folder, user_umask

PATIENCE_SECONDS = 60
_NO_STALLS = "-c", "http.lowSpeedLimit=1", "-c", f"http.lowSpeedTime={PATIENCE_SECONDS}"


class Unreachable(SelfmodError):
    """The remote did not answer, or did not let this user in."""


@dataclass(frozen=True)
class Remote:
    """A repository to sync with. `name` is one that git knows, or else a URL or absolute path."""

    repository: Repository
    name: str
    url: str

    @classmethod
    def choose(cls, repository: Repository, written: str | None) -> "Remote":
        """The remote that the user wrote, or with None the usual one."""
        names = repository.git("remote").splitlines()
        urls = {name: repository.ask("config", "--get", f"remote.{name}.url") for name in names}
        if written is None:
            upstream = repository.ask("config", f"branch.{_branch(repository)}.remote")
            usual = (name for name in (upstream, "origin") if name in urls)
            written = next(usual, names[0] if len(names) == 1 else None)
        if not written or written.startswith("-"):
            raise SetupError(
                f"Say which remote: {', '.join(names)}."
                if names
                else "Say where to sync, once: the URL or path of a git repository. "
                "`git init --bare -b main PATH` makes an empty one."
            )
        if written in urls:
            return cls(repository, written, urls[written])
        url = os.path.abspath(os.path.expanduser(written)) if _is_path(written) else written
        return cls(repository, next((name for name in urls if urls[name] == url), url), url)

    def __str__(self) -> str:
        return re.sub(r"(?<=//)[^/]*@", "", self.url)  # a URL may hold a password

    @property
    def is_on_this_machine(self) -> bool:
        return _is_path(self.url) or self.url.startswith("file://")

    @property
    def synced_ref(self) -> str:
        """The ref to the version that both sides had after their last sync."""
        return f"refs/selfmod/synced/{hashlib.sha256(os.fsencode(self.url)).hexdigest()[:12]}"

    def tip(self) -> tuple[str, str]:
        """The branch there that matches this one, and its commit if it has one."""
        heads = self._list("--heads")
        branch = _branch(self.repository)
        wanted = self.repository.ask("config", f"branch.{branch}.merge") or f"refs/heads/{branch}"
        if wanted not in heads and len(heads) == 1 and branch in ("main", "master"):
            (wanted,) = heads
        return wanted, heads.get(wanted, "")

    def other_refs(self, ref: str) -> tuple[str, ...]:
        return tuple(sorted(self._list("--refs").keys() - {ref}))

    def _list(self, option: str) -> dict[str, str]:
        arguments = *_NO_STALLS, "ls-remote", option, "--", self.name
        try:
            with self.repository.process(*arguments, feed=b"") as process:
                listed = os.fsdecode(process.communicate(timeout=PATIENCE_SECONDS)[0])
            return {ref: commit for commit, ref in map(str.split, listed.splitlines())}
        except subprocess.TimeoutExpired:
            raise self._unreachable(f"no answer in {PATIENCE_SECONDS} seconds") from None
        except GitError as error:
            raise self._unreachable(error) from error

    def _unreachable(self, cause: object) -> Unreachable:
        return Unreachable(f"Cannot reach {self}, so nothing changed. git says:\n{cause}")

    @contextmanager
    def fetched(self, ref: str) -> Iterator[Repository]:
        """The repository with the remote's objects too. They stay only if they are admitted."""
        folder, own = self.repository.git_folder / QUARANTINE, self.repository.shared_folder
        shutil.rmtree(folder, ignore_errors=True)
        for part in ("pack", "info"):
            make_folder(folder / part)
        (folder / "info" / "alternates").write_text(os.path.relpath(own / "objects", folder) + "\n")
        fetched = replace(self.repository, variables={"GIT_OBJECT_DIRECTORY": str(folder)})
        options = "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--refmap="
        try:
            try:
                settings = *_NO_STALLS, "-c", "fetch.writeCommitGraph=false"
                arguments = *settings, "fetch", *options, "--", self.name, ref
                transfer(fetched.root, *arguments, variables=fetched.variables)
            except GitError as error:
                raise self._unreachable(error) from error
            yield fetched
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def admit(self, fetched: Repository, commit: str) -> None:
        """Keep the fetched objects that this commit needs."""
        packs = self.repository.shared_folder / "objects" / "pack"
        packs.mkdir(exist_ok=True)
        options = "--quiet", "--revs", "--local", "--non-empty"
        fetched.git("pack-objects", *options, str(packs / "pack"), feed=f"{commit}\n".encode())

    def push(self, commit: str, ref: str, expected: str) -> None:
        """Point the branch there at this commit, provided that it is still at `expected`."""
        options = "--quiet", "--no-follow-tags", f"--force-with-lease={ref}:{expected}"
        arguments = *_NO_STALLS, "push", *options, "--", self.name, f"{commit}:{ref}"
        # A remote on this machine is written by a child of this git, and others may share it.
        repository = self.repository
        transfer(repository.root, *arguments, variables=repository.variables, umask=user_umask())
        if self.is_on_this_machine:
            with suppress(GitError):  # the versions are there, and `sync` does not go by HEAD
                self._give_default_branch(ref)

    def _give_default_branch(self, ref: str) -> None:
        """Point a bare repository's HEAD at this branch if it names none, or clones are empty."""
        path = self.url if _is_path(self.url) else unquote(urlsplit(self.url).path)
        there = self.repository.root / path
        there = there if there.is_dir() else there.with_name(f"{there.name}.git")  # as git does
        is_bare = git(there, "rev-parse", "--is-bare-repository") == "true"
        if is_bare and not git(there, "for-each-ref", git(there, "symbolic-ref", "HEAD")):
            git(there, "symbolic-ref", "HEAD", ref, umask=user_umask())

    def note_synced(self, commit: str, ref: str) -> None:
        """Record that both sides have this commit. The first remote used becomes `origin`."""
        repository, name = self.repository, self.name
        repository.git("update-ref", self.synced_ref, commit)
        if not repository.git("remote"):
            name = "origin"
            repository.git("remote", "add", "--", name, self.url)
        if name != self.url:
            repository.git("update-ref", ref.replace("heads", f"remotes/{name}", 1), commit)


def current_branch(repository: Repository) -> str:
    return repository.git("symbolic-ref", "HEAD")


def _branch(repository: Repository) -> str:
    return current_branch(repository).removeprefix("refs/heads/")


def _is_path(url: str) -> bool:
    """Whether it is a path by git's rule: `host:path` has its colon before any slash."""
    return ":" not in url.partition("/")[0]
