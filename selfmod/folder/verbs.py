"""The verbs of a reply: each is checked against what the subject permits, and only recorded."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from pathlib import PurePosixPath

from selfmod.errors import BadReply
from selfmod.folder.draft import FolderDraft
from selfmod.folder.files import OWN, lost_lines
from selfmod.models.local_only import MARK, is_local_only
from selfmod.paths import real_path
from selfmod.program.verbs import Missing, Verb
from selfmod.text import count, folded, inert, shorten
from selfmod.turn.changes import Action
from selfmod.turn.events import Events

AGENT_FILE = "AGENT.md"
MAX_ACTIONS = 1_000
_NAMES = "read write append replace move remove ask delegate call"
LONGEST_NAME = 255
_LISTED = 30
_folded = lru_cache(2 * MAX_ACTIONS)(folded)  # a new name is compared with all of a draft's


class Verbs:
    """The verbs for one run of a reply, which act on `draft`.

    A subject narrows `readable` and `writable`, and adds verbs. A refusal is a BadReply.
    """

    def __init__(self, draft: FolderDraft) -> None:
        self.draft = draft
        self.declared: Collection[str] = ()  # the files that the reply means to lose text from
        self.refused: set[str] = set()  # those that the guard protected, in the whole turn
        self.has_read: set[str] = set()
        self.guesses: set[str] = set()  # of the code pages of files that were read
        self.names: dict[str, str] = {}  # what else the statements may use

    def table(self) -> dict[str, Verb]:
        return {name: getattr(self, name) for name in _NAMES.split()}

    def readable(self, written: str) -> str:
        """The draft's path for one that the model wrote, if it may be read."""
        path = self.real(written)
        if path.split("/")[0] == "..":
            raise BadReply(f"{written} is outside this folder, and out of reach.")
        return path

    def writable(self, written: str) -> str:
        return self.readable(written)

    def text_of(self, path: str) -> str:
        """A file's text, for the model to see."""
        file = self.draft.text_file(path)
        if guess := file.saved.guess_note(inert(path)):
            self.guesses.add(guess)
        return file.text

    def is_guarded(self, path: str) -> bool:
        """Whether a blind `write` that loses lines of this file is refused."""
        return True

    @property
    def has_read_only_instructions(self) -> bool:
        return False

    @property
    def is_waiting(self) -> bool:
        """Whether the statements need the results of subagents that have not run."""
        return False

    def wait(self) -> Events[None]:
        """Runs the subagents that the statements are waiting for."""
        yield from ()

    def finish(self) -> None:
        """Called once the step has been taken."""

    def real(self, written: str) -> str:
        """The path relative to the root, with every link followed."""
        try:
            real = real_path(self.draft.root / written)
            is_too_long = max(map(len, os.fsencode(real).split(b"/"))) > LONGEST_NAME
        except (ValueError, UnicodeError) as error:
            raise BadReply(f"{written!a} cannot be the name of a file.") from error
        if is_too_long or not written.strip():
            raise BadReply(f"Give a path, with no name in it longer than {LONGEST_NAME} bytes.")
        path = os.path.relpath(real, self.draft.root)
        for part in (*path.split("/"), *written.split("/")):
            if re.fullmatch(rf"\.git|git~1|{OWN}.*|{AGENT_FILE}", part.rstrip(". "), re.I):
                raise BadReply(f"No verb reaches {part}.")
        if os.path.islink(real):
            raise BadReply(f"{written} is a link that leads round in a loop.")
        return path

    def read(self, path: str) -> str:
        """A file's text, or the names in a folder, one to a line."""
        path = self.readable(path)
        if self.draft.is_folder(path):
            return "\n".join(self._names_in(path))
        self._require_file(path)
        self.has_read.add(path)
        return self.text_of(path)

    def write(self, path: str, text: str) -> None:
        path = self._target(path)
        if self.draft.is_file(path) and self.is_guarded(path):
            self._guard(path, text)
        elif not self.draft.is_file(path):
            self.draft.made.add(path)
        if self.draft.is_file(path):
            self._require_mark_kept(path, text)
        self._record(Action("write", (path, text)))

    def append(self, path: str, text: str) -> None:
        self._record(Action("append", (self._target(path), text)))

    def replace(self, path: str, old: str, new: str) -> None:
        path = self._source(path)
        text = self.text_of(path)  # a failure quotes it
        if old.endswith("\n") and new[-1:].strip():
            new += "\n"  # or the next line would be joined to this one
        self._require_mark_kept(path, text.replace(old.replace("\r\n", "\n"), new))
        self._record(Action("replace", (path, old, new)))

    def move(self, path: str, to: str) -> None:
        source = self._source(path)
        if to.endswith("/") or self.draft.is_folder(self.real(to)):
            to = str(PurePosixPath(to, PurePosixPath(source).name))
        if (target := self.destination(source, to)) != source:
            self._record(Action("move", (source, target)))
        elif PurePosixPath(to).name != PurePosixPath(path).name:
            raise BadReply(f"On this disk, {to} is another name for {source}. Choose a new one.")

    def destination(self, source: str, written: str) -> str:
        return self._target(written, named_before=source)

    def remove(self, path: str) -> None:
        self._record(Action("remove", (self._source(path),)))

    def ask(self, program: str, request: str) -> None:
        raise BadReply("There is no program to ask here.")

    def delegate(self, spec: str, task: str) -> str:
        raise BadReply("There is no spec to delegate to here.")

    def call(self, name: str, *args: str) -> None:
        raise BadReply("There is no outside command to call here.")

    def _target(self, written: str, named_before: str = "") -> str:
        path = self.writable(written)
        require_plain_name(self.draft, path, named_before)
        return path

    def _source(self, written: str) -> str:
        path = self.writable(written)
        self._require_file(path)
        if os.path.islink(self.draft.root / written):
            raise BadReply(f"{written} is a link to {path}. Name that file itself.")
        return path

    def _require_file(self, path: str) -> None:
        if self.draft.is_folder(path):
            raise BadReply(f"{path} is a folder. Name the files in it, one by one.")
        if not self.draft.is_file(path):
            near = next(filter(self.draft.is_folder, map(str, PurePosixPath(path).parents)))
            names = ", ".join(self._names_in(near)[:_LISTED]) or "nothing"
            place = "The top folder" if near == "." else f"{near}/"
            raise Missing(f"There is no {path}. {place} holds {names}.")

    def _names_in(self, folder: str) -> list[str]:
        return [
            name for name in self.draft.names_in(folder) if name[0] != "." and name != AGENT_FILE
        ]

    def _guard(self, path: str, text: str) -> None:
        """Refuses a write that loses lines, unless the file was read, just made, or declared."""
        if (
            path in self.has_read
            or path in self.draft.made
            or path in map(self.real, self.declared)
        ):
            return
        if lost := lost_lines(self.text_of(path), text):
            offer = f" To lose them on purpose, add `# CHANGES: {path}`." * (path in self.refused)
            self.refused.add(path)
            raise BadReply(
                f"That would lose {count(len(lost), 'line')} of {path}, such as "
                f"{shorten(lost[0], 80)!r}. Use append to add, or replace to correct.{offer}"
            )

    def is_local_only(self, path: str) -> bool:
        with suppress(BadReply):  # no model is shown what is too large, or not text
            return is_local_only(self.draft.text_file(path).text)
        return False

    def _require_mark_kept(self, path: str, text: str) -> None:
        if self.is_local_only(path) and not is_local_only(text):
            raise BadReply(f"Keep `{MARK}` in {path}: only a person may take that off.")

    def _record(self, action: Action) -> None:
        if len(self.draft.actions) >= MAX_ACTIONS:
            raise BadReply(f"One turn may do {MAX_ACTIONS:,} things at most.")
        self.draft.do(action)


def require_plain_name(draft: FolderDraft, path: str, named_before: str = "") -> None:
    """Refuses a new name with a control character, or that a Mac takes for another new name.

    A file may keep a control character that it has.
    """
    if draft.is_file(path):
        return
    key = _folded(path)
    for other, file in draft.files.items():
        if file and _folded(other) == key and other not in (file.origin, named_before):
            raise BadReply(f"Some disks take {path} and {other} for one file. Use one spelling.")
    given = os.path.dirname(path) if path.endswith(f"/{os.path.basename(named_before)}") else path
    if inert(given) != given or re.search("[\n\t]", given):
        raise BadReply(f"{path!a} has a control character in it. Choose a plainer name.")
