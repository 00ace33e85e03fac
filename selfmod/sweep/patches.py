"""What a reviewer changed in its copy, as a patch, and how a patch stands with the checkout."""

import os
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from selfmod.errors import explain
from selfmod.git.command import GitError, git_bytes
from selfmod.storage import replace_file
from selfmod.sweep.checkout import Checkout, repository_top
from selfmod.text import one_line, shorten

WAITING = "fits", "conflicts"  # the states of a patch that a person has yet to deal with
LARGEST_FILE = 20_000_000
_LARGEST_PATCH = 1_000_000
_MOST_FILES = 1_000
# No setting of the user's may change a copy's bytes, or the form of a patch.
ISOLATED = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_COUNT": "0",
    "GIT_CONFIG_PARAMETERS": "",
    "GIT_LITERAL_PATHSPECS": "1",
}


@dataclass(frozen=True)
class Patch:
    """A reviewer's change. `note` says what of it could not be kept."""

    content: bytes = b""
    paths: tuple[str, ...] = ()
    note: str = ""


_TOO_LARGE = Patch(note="Its change was not kept: a patch may have 1 MB, in 1,000 files.")


def stated_patch(field: object) -> Patch:
    """The patch in a reply's added field, if that holds a diff."""
    if not isinstance(field, str) or "\n+++ " not in field or "\n@@ " not in field:
        return Patch()
    content = field.removesuffix("\n").encode(errors="backslashreplace") + b"\n"
    return Patch(content) if len(content) <= _LARGEST_PATCH else _TOO_LARGE


@dataclass(frozen=True)
class WorkingCopy:
    """A copy of the checkout in `folder`.

    It is compared by a `git_folder` and an `index` that lie outside it. So nothing that the
    reviewer puts in the copy's own .git is run, and its commits make no difference.
    """

    checkout: Checkout
    folder: Path
    git_folder: Path
    index: Path

    def patch(self) -> Patch:
        """What has changed in it, less what git ignores."""
        try:
            return self._patch()
        except (GitError, OSError) as error:
            return Patch(note=f"Its change could not be read: {one_line(explain(error))}")

    def _patch(self) -> Patch:
        others = self._names("ls-files", "--others", "--exclude-standard")
        new = self.checkout.without_ignored([path for path in others if not path.endswith("/")])
        # A patch cannot make a file that the checkout has and the copy lacked.
        taken = {path for path in new if (self.checkout.root / path).is_file()}
        if len(new) > _MOST_FILES:
            return _TOO_LARGE
        if added := "\0".join(path for path in new if path not in taken):
            options = "--intent-to-add", "--pathspec-from-file=-", "--pathspec-file-nul"
            self._git("add", *options, feed=os.fsencode(added))
        self._git("update-index", "-q", "--ignore-submodules", "--refresh")
        compare = "diff-index", "--ignore-submodules", "HEAD"
        paths = self._names(*compare, "--name-only")
        files = [self.folder / path for path in paths]
        files = [file for file in files if os.path.realpath(file) == str(file) and file.is_file()]
        if len(paths) > _MOST_FILES or sum(file.stat().st_size for file in files) > LARGEST_FILE:
            return _TOO_LARGE
        for file in files:  # here, since a patch holds a binary file compressed
            text = os.fsdecode(file.read_bytes())
            if (scrubbed := self.checkout.scrub(text)) != text:
                replace_file(file, os.fsencode(scrubbed))
        prefix = self.checkout.prefix  # `git apply` counts from the repository's top
        sides = f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}"
        content = self._git(*compare, "--patch", "--binary", *sides) if paths else b""
        if len(content) > _LARGEST_PATCH:
            return _TOO_LARGE
        skipped = shorten(", ".join(sorted(taken | {*filter(_is_repository, others)})), 300)
        note = f"Left out of the patch, as files that the copy lacked or as repositories: {skipped}"
        content = os.fsencode(self.checkout.scrub(os.fsdecode(content)))
        return Patch(content, tuple(paths), note if skipped else "")

    def _names(self, *arguments: str) -> list[str]:
        return os.fsdecode(self._git(*arguments, "-z")).split("\0")[:-1]

    def _git(self, *arguments: str, feed: bytes | None = None) -> bytes:
        places = {
            "GIT_DIR": str(self.git_folder),
            "GIT_WORK_TREE": str(self.folder),
            "GIT_INDEX_FILE": str(self.index),
        }
        return git_bytes(self.folder, *arguments, variables=ISOLATED | places, feed=feed)


def _is_repository(listed: str) -> bool:
    return listed.endswith("/")


def apply_command(checkout: str, patch: Path) -> str:
    """The shell command that applies the patch, from any folder."""
    return shlex.join(["git", *(["-C", checkout] if checkout else []), "apply", str(patch)])


def patch_state(checkout: str, patch: Path) -> Literal["fits", "applied", "conflicts", "gone"]:
    """How a kept patch stands with the checkout's files. Nothing is changed."""
    if not os.path.isfile(patch):
        return "gone"
    if not checkout:
        return "fits"

    def fits(*options: str) -> bool:
        with suppress(GitError):
            top = repository_top(Path(checkout))
            git_bytes(top, "apply", "--check", "--whitespace=nowarn", *options, str(patch))
            return True
        return False

    # Lines that are only added may fit twice, so the reverse is tried first. It always fits a mere
    # change of mode, of which git only warns.
    if re.search(rb"(?m)^(?:index |@@ )", patch.read_bytes()) and fits("--reverse"):
        return "applied"
    return "fits" if fits() else "conflicts"
